# The papers' experiments, and what the model's tests run.

SMALL_WORKLOADS := $(addprefix build/$(ARCH)/workloads/,annealing bfs btree hashjoin lookups pagerank)
EXPERIMENT_WORKLOADS := $(SMALL_WORKLOADS) $(addprefix build/$(ARCH)/workloads/,neighbours stores traverse)

.PHONY: experiments experiment-packages

experiments: ## Rerun the papers' experiments into build/experiments.html [ARCH= FLAVOUR= ONLY=]
experiments: experiment-packages tool-$(HOST_ARCH) tool-$(ARCH) workloads $(EXPERIMENT_WORKLOADS) \
		guest-root kernel-$(ARCH)-$(FLAVOUR)
	@$(MAKE) -s ARCH=$(HOST_ARCH) build/$(HOST_ARCH)/workloads/updates
	@build/$(HOST_ARCH)/ptlocal-experiments --arch $(ARCH) --flavour $(FLAVOUR) $(ONLY)

experiment-packages:
	@scripts/install-packages build $(if $(CROSS),cross) kernel lab demo databases model programs ledger

vpath %.c bench/workloads bench/workloads/small
$(SMALL_WORKLOADS): driver.c $(wildcard bench/workloads/small/*.h)
$(addprefix build/$(ARCH)/workloads/,locality snapshot): bench/workloads/hold.c bench/workloads/hold.h

build/$(HOST_ARCH)/lab-%.so: crates/lab/plugin/%.c $(LAB_PLUGIN)
	@$(build_plugin) $<

workloads: build/$(ARCH)/workloads/snapshot build/$(HOST_ARCH)/lab-accesses.so
bench: experiments
guest-programs: packages-model build/$(ARCH)/workloads/updates
slow-guest-programs: $(EXPERIMENT_WORKLOADS)
