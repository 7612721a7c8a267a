# shellcheck shell=bash
# What ./build and ./compare share. Source it.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../../scripts/lib.sh"

# shellcheck disable=SC2034
LISTS=$TOP/tests/upstream

# Prints the lines of a list that hold for ARCH and this version of Linux, without their first word.
# That word is an architecture or "all", and may end in @VERSION.
#   lines_for ARCH FILE
lines_for() {
	sed -En "s/^(all|$1)(@${LINUX/./\\.})? +//p" "$2"
}

# Prints the KVM selftests that this version of Linux has for ARCH, with their folders.
kvm_programs() {
	local names='x86_64|x86'

	[ "$1" = x86_64 ] || names='aarch64|arm64'
	sed -En "s/^TEST_(GEN_)?PROGS_(COMMON|$names) \+?= ([^$])/\3/p" \
		"$("$TOP/scripts/linux-tree" stock)"/tools/testing/selftests/kvm/Makefile*
}
