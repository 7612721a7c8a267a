# shellcheck shell=bash
# What the tests that compile only a part of Linux share. Source it after tap.sh.

# Prints make's targets for those of ptlocal's own files that the tree has.
#   own_objects TREE ARCH
own_objects() (
	cd "$1" || exit
	for file in mm/ptlocal/Makefile fs/proc/ptlocal.c "arch/${2%_64}"/mm/ptlocal*.c; do
		[ ! -e "$file" ] || sed 's/Makefile$//; s/\.c$/.o/' <<<"$file"
	done
)

# Requires that the targets, which are objects or folders, leave no symbol of ours undefined.
#   all_defined NM OBJECT-FOLDER TARGET...
all_defined() {
	local targets=("${@:3}") symbols

	symbols=$(cd "$2" && "$1" -g "${targets[@]/%\//\/built-in.a}") || return
	same "" "$(awk '$NF ~ /ptlocal/ { if ($1 == "U") wanted[$2]; else defined[$3] }
		END { for (name in wanted) if (!(name in defined)) print name }' <<<"$symbols")"
}
