# Debian packages and the exported series, and what their tests need.

.PHONY: packages tool-package kernel-package series operator-programs

# The kernel takes long, so the tool goes first, and all that apt must install before that.
packages: ## Build build/packages/*.deb: the tool and a kernel [ARCH= CONFIG=]
	@scripts/install-packages build $(if $(CROSS),cross) tool-deb kernel kernel-deb
	@$(MAKE) tool-package
	@$(MAKE) kernel-package

PACKED := tool-$(HOST_ARCH) tool-$(ARCH) $(addprefix build/$(ARCH)/workloads/,gups placed shootdown)

tool-package: $(PACKED) | packages-tool-deb ## Build only the tool's package [ARCH=]
	@scripts/package-tool $(ARCH)

kernel-package: | $(call compiler,$(ARCH)) packages-kernel packages-kernel-deb ## Build only the kernel's [ARCH= CONFIG=]
	@scripts/package-kernel $(ARCH) '$(CONFIG)'

series: | packages-build packages-kernel packages-series ## Write build/[LINUX/]series/*.patch by feature, for git am
	@scripts/export-series

# Apart from build/packages/, which has only what a user asked for.
operator-programs: $(PACKED) | packages-tool-deb packages-series packages-operator
	@PACKAGES_DIR=build/$(ARCH)/test-packages scripts/package-tool $(ARCH) >/dev/null

guest-programs: operator-programs
slow-guest-programs: packages-kernel-deb packages-debian13
