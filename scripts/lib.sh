# shellcheck shell=bash
# Paths and helpers that the build scripts share. Source it.
# shellcheck disable=SC2034

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${PTLOCAL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ptlocal}

say() { printf '==> %s\n' "$*" >&2; }

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# The version of Linux, its hooks, and the files that only it has.
DEFAULT_LINUX=6.12
LINUX=${PTLOCAL_LINUX:-$DEFAULT_LINUX}
PATCHES=$TOP/kernel/patches/$LINUX
COMPAT=$TOP/kernel/compat/$LINUX

# Each checkout has its own Linux trees and objects for each version. They are
# laid out alike, so that ccache serves all of them.
WORK=$CACHE/work/$(printf %s "$TOP" | sha256sum | cut -c1-12)
KERNELS=$TOP/build
if [ "$LINUX" != $DEFAULT_LINUX ]; then
	[[ $LINUX =~ ^[0-9]+\.[0-9]+$ && -d $PATCHES ]] || die "kernel/patches has no hooks for Linux '$LINUX'"
	WORK+=-$LINUX
	KERNELS+=/$LINUX
fi
STOCK_TREE=$WORK/stock
PATCHED_TREE=$WORK/linux
DEVTOOL=$TOP/build/$(uname -m | sed s/aarch64/arm64/)/ptlocal-devtool

# Holds the lock called $1 until this shell exits.
lock() {
	local fd
	mkdir -p "$WORK"
	exec {fd}>"$WORK/$1.lock"
	flock "$fd"
}

# The files of Linux that the given patches change.
patched_files() {
	[ $# -eq 0 ] || sed -n 's|^+++ b/||p' "$@" | sort -u
}

# Prints each of ptlocal's own files for this version: its path in Linux, and its path here.
overlay_files() {
	find "$TOP/kernel/overlay" "$COMPAT" -type f -printf '%P %p\n'
}

# Copies those files into the tree $1.
copy_overlay() {
	cp -rp --remove-destination "$TOP/kernel/overlay/." "$COMPAT/." "$1"
}

# Prints a kernel's configuration fragments as one, where a later line overrides an earlier.
#   wanted_options ARCH FLAVOUR
wanted_options() {
	local configs=$TOP/kernel/configs fragments fragment

	read -r _ _ fragments < <(awk -v name="$2" '$1 == name' "$configs/flavours") || return
	{
		for fragment in lab "$1" $fragments; do
			cat "$configs/$fragment.config"
		done
		[ ! -e "$configs/linux-$LINUX.config" ] || cat "$configs/linux-$LINUX.config"
	} | awk 'match($0, /^(# )?CONFIG_[A-Za-z0-9_]+/) {
		option = substr($0, 1, RLENGTH); sub(/^# /, "", option); line[option] = $0
	} END { for (option in line) print line[option] }' | sort
}

series_digest() {
	find "$PATCHES" -name '*.patch' -print0 | sort -z | xargs -0r cat | sha256sum
}

# Records that the patched tree and the series agree.
mark_applied() {
	find "$PATCHES" -name '*.patch' -exec sed -n 's|^+++ b/||p' {} + >"$WORK/applied-files"
	series_digest >"$WORK/applied"
}

# The files of Linux that were edited since the tree and the series last agreed.
edited_files() {
	find "$PATCHED_TREE" -type f -newer "$WORK/applied" -printf '%P\n' | while read -r file; do
		[ ! -e "$STOCK_TREE/$file" ] || echo "$file"
	done
}
