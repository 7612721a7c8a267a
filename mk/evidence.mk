# The random tester's long run, and Linux's own mm and KVM selftests.

MINUTES ?= 30

.PHONY: soak upstream-tests upstream-kvm-tests

soak: tool-$(HOST_ARCH) tool-$(ARCH) kernel-$(ARCH)-kasan | packages-lab ## Run the random tester under KASAN [MINUTES=30 SEED= ARCH=]
	@$(MAKE) selftests PROGRAMS="random run"
	@scripts/soak $(ARCH) '$(MINUTES)' $(SEED)

upstream-tests upstream-kvm-tests: | $(call compiler,$(ARCH)) packages-kernel
	@tests/upstream/build $(ARCH) $(findstring kvm,$@)

# Each version of Linux runs its own.
.PHONY: upstream-tests-of-each-version
upstream-tests-of-each-version:
	@for linux in $(or $(PTLOCAL_LINUX),$(VERSIONS)); do \
		$(MAKE) upstream-tests upstream-kvm-tests LINUX=$$linux || exit; done

slow-guest-programs: upstream-tests-of-each-version
