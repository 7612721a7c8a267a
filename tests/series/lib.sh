# shellcheck shell=bash
# What the tests of the exported series share. Source it.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../../scripts/lib.sh"
# shellcheck source=tests/tap.sh
. "$TOP/tests/tap.sh"

export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=test
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mails=$scratch/mails

# Exports the series, and makes a repository with only the files of Linux that they change.
export_series() {
	"$TOP/scripts/export-series" "$mails" && mkdir "$scratch/linux" && cd "$scratch/linux" || return
	patched_files "$mails"/*.patch | while read -r file; do
		[ ! -e "$STOCK_TREE/$file" ] || echo "$file"
	done | tar -cC "$STOCK_TREE" -T - | tar -x
	git init -q && git add -f . && git commit -qm Linux
}
