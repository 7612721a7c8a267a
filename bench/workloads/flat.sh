#!/bin/sh
# In a VM that sees one node: takes groups of CPUs as given and from the host, and then reserves.
# The groups come first, as they need memory that is untouched.
#   flat --pinned       only asks the host, after it has pinned a fifth of the VM's pages
set -eu

use() { echo "$2" >"/sys/kernel/mm/ptlocal/$1"; }
walk() { printf '# %s\nrecord\nmeasure\n' "$*" | writer --megabytes 4; }

if [ "${1-}" = --pinned ]; then
	# shellcheck disable=SC2016 # the machine's shell expands it
	vm host 'pinpages $VMM'
	use domains host && use replicate eager && walk pinned
	exit
fi

# Only x86-64 can ask its host.
for groups in 0/1/2/3 $(uname -m | sed -n s/x86_64/host/p); do
	use domains "$groups"
	use replicate lazy && walk "$groups" lazy
	use replicate eager && walk "$groups" eager
done
use replicate off && use domains nodes && walk off
for reserve in off on; do
	use reserve $reserve
	echo "# $reserve upwards" && turns
	echo "# $reserve shuffled" && turns --shuffled
done
