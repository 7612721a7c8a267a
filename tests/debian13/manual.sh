# shellcheck shell=bash
# Takes commands from the manual, so that a test runs what a reader would. Source it at the top of a checkout.

# Prints the lines with TEXT, or all, of the Nth block of code under a heading. It fails if there are none.
#   block PAGE HEADING [N [TEXT]]
block() {
	awk -v heading="$2" -v wanted="${3:-1}" '
		/^```/ { open = !open; n += open; next }
		!open && sub(/^#+ /, "") { here = $0 == heading; n = 0 }
		open && here && n == wanted' "$1" | grep -F -- "${4:-}"
}

# Prints the Nth piece of code in the row of a table that starts with LABEL. It fails if there is none.
#   cell PAGE LABEL [N]
cell() {
	grep -F "| $2 |" "$1" | cut -d'`' -f$((2 * ${3:-1})) | grep .
}

# Runs what one of those prints. Whatever the commands ask, the answer is "y", which also serves as a password.
#   follow block|cell ARGUMENT...
follow() {
	local commands

	commands=$("$@") && bash -ec "$commands" < <(yes 2>&-)
}
