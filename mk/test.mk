# The linters and the suite. ONLY=TEXT selects guests by name, and ARCH on the
# command line by architecture.

SUITE := build/$(HOST_ARCH)/ptlocal-suite
TEST_ARCHES := $(if $(filter command line,$(origin ARCH)),$(ARCH),$(ARCHES))
suite_filter = --tier $(tier) $(addprefix --arch ,$(TEST_ARCHES)) $(ONLY)

.PHONY: test test-all lint guest-programs slow-guest-programs

test: tier := quick
test: programs := guest-programs
test-all: tier := all
test-all: programs := guest-programs slow-guest-programs

test: ## Build what is needed, then run the linters and the quick tests [ARCH= ONLY=]
test-all: ## The same, with the slow tests and every configuration

test test-all: test-packages tool-$(HOST_ARCH)
	@$(SUITE) --list $(suite_filter) >/dev/null
	@for arch in $(TEST_ARCHES); do $(MAKE) ARCH=$$arch tool $(programs) || exit; done
	@for kernel in $$($(SUITE) --kernels $(suite_filter)); do \
		$(MAKE) kernel-$$(echo $$kernel | sed 's/@/ LINUX=/') || exit; done
	@$(SUITE) $(suite_filter)

# All at once, so that sudo asks for a password at the start or not at all.
.PHONY: test-packages
test-packages:
	@scripts/install-packages build cross kernel lab bochs demo lint test

lint: | packages-build packages-cross packages-kernel packages-lint ## Run the linters only [ONLY=]
	@scripts/lint $(ONLY)

# Other files add what their guests run on ARCH as prerequisites of these.
guest-programs slow-guest-programs:
	@:
