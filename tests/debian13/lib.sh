# shellcheck shell=bash
# For tests with Debian 13 in a folder, from debootstrap. Source it. It skips the test where that cannot work.

# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib.sh"
# shellcheck source=tests/tap.sh
. "$TOP/tests/tap.sh"
cd "$TOP" || exit
PATH=$PATH:/usr/sbin

[ "$(uname -m)" = x86_64 ] || exec echo "1..0 # SKIP this needs an x86-64 machine"
unshare --mount true 2>/dev/null || exec echo "1..0 # SKIP debootstrap and chroot need root, with the right to mount"

# A check without which the rest makes no sense.
need() {
	check "$@"
	all_passed || exit
}

# Makes the folder $1 a minimal Debian 13, unless it is one.
bootstrap() {
	[ ! -d "$1" ] || return 0
	rm -rf "$1.new"
	mkdir -p "$CACHE/downloads/debian13" "$1.new"
	debootstrap --variant=minbase --include=make --cache-dir="$CACHE/downloads/debian13" trixie "$1.new" >&2 || return
	# What this machine trusts, for a network that has its own authority.
	cp -rL /usr/local/share/ca-certificates "$1.new/usr/local/share/" 2>/dev/null
	printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$1.new/usr/sbin/policy-rc.d"
	mv "$1.new" "$1"
}

# Runs the shell's command $2 in the checkout of the folder $1, with nothing of this machine's environment.
# No mount or process outlasts it.
inside() {
	# shellcheck disable=SC2016 # the inner shell expands it
	unshare --mount --pid --fork --kill-child sh -ec '
		mount --bind "$0" "$0"
		for folder in dev sys; do mount --rbind /$folder "$0/$folder"; done
		mount -t proc proc "$0/proc"
		exec chroot "$0" env -i HOME=/root PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive bash -ec "cd /root/ptlocal; $1"' "$1" "$2"
}

# Copies the checkout's files into the folder $1, as /root/ptlocal.
copy_checkout() {
	rsync -rlpc --delete --exclude=/{.git,build,target} "$TOP/" "$1/root/ptlocal/"
}
