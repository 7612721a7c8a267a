# The QEMU plugin behind `ptlocal lab --shootdowns`, and the workloads that ask it.

build/$(HOST_ARCH)/lab-watch.so: $(wildcard crates/lab/plugin/watch/*) $(LAB_PLUGIN)
	@gcc $(workload_flags) -shared -fPIC -flto -Wl,-Bsymbolic -fno-semantic-interposition -o $@ $(filter %.c,$^) \
		-DQEMU_MAJOR=$$(qemu-system-x86_64 --version | sed -n '1s/[^0-9]*\([0-9]*\).*/\1/p')

$(TEAM_WORKLOADS) $(addprefix build/$(ARCH)/workloads/,needless tally): \
	bench/workloads/watch.c bench/workloads/watch.h crates/lab/plugin/watch/request.h

workloads: build/$(ARCH)/workloads/needless build/$(HOST_ARCH)/lab-watch.so

.PHONY: bench-shootdowns
bench-shootdowns: $(demo_needs) kernel-$(ARCH)-stock packages-programs packages-ledger ## Only those of docs/results/shootdowns.md [ARCH= ONLY=]
	@$(BENCH) shootdowns shootdowns-ledger $(ONLY:%=--only %)
