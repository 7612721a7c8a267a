#!/bin/sh
# Looks at a VM from the machine that runs it, as a `host` request.
#   vmm faults          the second-level faults since the last call; arm64 needs trace_event=kvm:kvm_guest_fault
#   vmm mark NODE       notes how often vCPUs have changed to the node's tables
#   vmm await NODE      waits two minutes at most for four more such changes
#   vmm trees N         waits as long for the VM to have so many trees
set -eu
cd /sys/kernel/debug/kvm

counter() { sed -n "s/^$1 //p" "/proc/$VMM/ptlocal_stat"; }

reaches() {
	for _ in $(seq 120); do
		[ "$(counter "$1")" -lt "$2" ] || break
		sleep 1
	done
}

faults() {
	[ ! -e pf_taken ] || exec cat pf_taken
	all=$(sed -n 's|.*entries-written: [0-9]*/\([0-9]*\).*|\1|p;4q' ../../tracing/trace)
	echo $((all - $(cat mmio_exit_user) - $(cat mmio_exit_kernel)))
}

case $1 in
faults)
	before=$(cat /dev/shm/faults 2>/dev/null || echo 0)
	echo "faults $(($(faults | tee /dev/shm/faults) - before))"
	;;
mark) counter "node$2_kvm_switches" >/dev/shm/switches ;;
await) reaches "node$2_kvm_switches" $(($(cat /dev/shm/switches) + 4)) ;;
trees) reaches kvm_replicas "$2" ;;
esac
