# The workloads, what the lab needs to run them, and the comparison with stock Linux.

WORKLOADS := $(addprefix build/$(ARCH)/workloads/,bgsave bystander cost crowd everyday flat flushes forked gups heir holdvm hop \
	leavers locality memcached ordinary pinpages placed preload refault servers serving shootdown split stalls tally turns vm vmm watched writer)
TEAM_WORKLOADS := $(addprefix build/$(ARCH)/workloads/,allocate guarded storm webserver)
LAB_PLUGIN := build/$(HOST_ARCH)/lab-plugin.so
workload_flags := -O2 -Wall -Wextra -Wno-unused-parameter -Werror -D_GNU_SOURCE

.PHONY: demo bench bench-vms bench-programs bench-daemon bench-ledger workloads guest-root

BENCH := build/$(HOST_ARCH)/ptlocal-bench --arch $(ARCH)
demo_needs := demo-packages tool-$(HOST_ARCH) tool-$(ARCH) workloads guest-root kernel-$(ARCH)-default

demo: $(demo_needs) ## Compare four emulated nodes with ptlocal off and on [ARCH=]
	@build/$(HOST_ARCH)/ptlocal-demo --arch $(ARCH)

bench: $(demo_needs) selftests kernel-$(ARCH)-stock packages-programs packages-databases packages-ledger ## Measure the tables of docs/results/, but for the ledger [ARCH=]
	@$(BENCH) $(filter-out ledger,$(basename $(notdir $(wildcard bench/*.toml))))

ROUNDS ?= 2
bench-ledger: $(demo_needs) kernel-$(ARCH)-stock packages-programs packages-databases packages-ledger ## Measure docs/results/ledger.md [ROUNDS= ONLY=]
	@$(BENCH) ledger --rounds $(ROUNDS) $(ONLY:%=--only %)

bench-vms: $(demo_needs) selftests kernel-$(ARCH)-stock ## Only those of docs/results/vms.md [ARCH=]
	@$(BENCH) vms reserve

bench-programs: $(demo_needs) kernel-$(ARCH)-stock packages-programs ## Only those of docs/results/programs.md [ONLY=]
	@$(if $(CROSS)$(filter arm64,$(ARCH)),echo "skipped: it measures x86_64 on x86_64",$(BENCH) programs $(ONLY:%=--only %))

bench-daemon: tool-$(HOST_ARCH) build/$(HOST_ARCH)/workloads/crowd build/$(HOST_ARCH)/workloads/watched ## Only the daemon's cost
	@$(BENCH) daemon

# All at once, so that sudo asks for a password at the start or not at all.
.PHONY: demo-packages
demo-packages:
	@scripts/install-packages build $(if $(CROSS),cross) kernel lab demo

workloads: $(WORKLOADS) $(TEAM_WORKLOADS) $(LAB_PLUGIN) $(patsubst %,build/$(HOST_ARCH)/lab-%.so,turns profile vmexit) ## Build build/ARCH/workloads/ and the lab's QEMU plugin [ARCH=]

guest-root: ## Fetch Debian's programs for a guest of another architecture [ARCH=]
	@$(if $(CROSS),scripts/guest-root $(ARCH),:)

# Position-independent, because the lab tells processes apart by their addresses.
linkage := -static-pie
build/$(ARCH)/workloads/%: %.c bench/workloads/lib.c bench/workloads/lib.h | $(call compiler,$(ARCH))
	@mkdir -p $(@D)
	@$(CROSS)gcc $(workload_flags) $(linkage) -pthread -o $@ $(filter %.c,$^) -lm

$(TEAM_WORKLOADS): bench/workloads/team.c bench/workloads/team.h

# Linked dynamically, so that LD_PRELOAD can choose the allocator.
build/$(ARCH)/workloads/allocate: linkage := -pie

build/$(ARCH)/workloads/%: bench/workloads/%.sh
	@install -D $< $@

build_plugin = gcc $(workload_flags) -shared -fPIC -o $@ \
	-DQEMU_MAJOR=$$(qemu-system-x86_64 --version | sed -n '1s/[^0-9]*\([0-9]*\).*/\1/p')

$(LAB_PLUGIN): $(addprefix crates/lab/plugin/,pages.c vmrun.c vmrun.h origin.h qemu.h running.h) \
		$(shell command -v qemu-system-x86_64) | packages-build packages-lab
	@mkdir -p $(@D)
	@$(build_plugin) $(filter %.c,$^)

# The plugin runs on this machine, but lies where a benchmark for ARCH can name it.
workloads: $(addprefix build/$(ARCH)/workloads/,fillcache full reserving sharing.so)
build/$(ARCH)/workloads/reserving: crates/lab/plugin/sharing.h
build/$(ARCH)/workloads/sharing.so: $(addprefix crates/lab/plugin/,sharing.c sharing.h) $(LAB_PLUGIN)
	@mkdir -p $(@D)
	@$(build_plugin) $<

guest-programs: workloads guest-root
slow-guest-programs: packages-databases
