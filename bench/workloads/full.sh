#!/bin/sh
# In a VM: runs turns with and without reservations, each time with memory full of clean page cache.
set -eu

vm host truncate -s 512M /tmp/holes
step() {
	fillcache </tmp/holes
	echo "$1" >/sys/kernel/mm/ptlocal/reserve
	echo "# $1 $2"
	shift 2
	turns "$@"
}

step off shuffled --shuffled
step on upwards --settle 4
step on shuffled --shuffled --settle 4
step on sparse --sparse
