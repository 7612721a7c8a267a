#!/bin/sh
# Runs the selftests that count what a guest and its VMM wait for, with `ptlocal lab --icount`.
#   stalls MEGABYTES [CASE...]
set -eu
here=$(dirname "$0")
export PTLOCAL_TEST_VM_MB="$1" PTLOCAL_TEST_COUNTER="$here/vm instructions"
shift
[ $# -gt 0 ] || set -- full_node 'move*' 'logging*' freeing ordering

# TAP's own lines are no figures.
status=0
output=$("$here/holdvm" "$here/../selftests/vm" "$@") || status=$?
echo "$output" | grep -E '^[a-z_]+ -?[0-9]+$'
[ "$status" -eq 0 ] || echo "$output" >&2
exit "$status"
