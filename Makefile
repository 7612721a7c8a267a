# `make help` lists the targets. The work is done in scripts/ and mk/.

HOST_ARCH := $(patsubst aarch64,arm64,$(shell uname -m))
ARCH ?= $(HOST_ARCH)
FLAVOUR ?= default
VERSIONS := $(shell awk '/^[0-9]/ { print $$1 }' kernel/versions)

# Scripts and tools go by PTLOCAL_LINUX. A LINUX in the environment may be meant for something else.
ifeq ($(origin LINUX),command line)
export PTLOCAL_LINUX := $(LINUX)
ifneq ($(words $(LINUX)) $(filter $(VERSIONS),$(LINUX)),1 $(LINUX))
$(error LINUX is one of $(VERSIONS), not '$(LINUX)')
endif
endif

ARCHES := x86_64 arm64
ifneq ($(words $(ARCH)) $(filter $(ARCHES),$(ARCH)),1 $(ARCH))
$(error ARCH is x86_64 or arm64, not '$(ARCH)')
endif

# The prefix of ARCH's compiler, and what must be installed to compile for $(1)
CROSS := $(if $(filter $(HOST_ARCH),$(ARCH)),,$(subst arm64,aarch64,$(ARCH))-linux-gnu-)
compiler = packages-build $(if $(filter $(HOST_ARCH),$(1)),,packages-cross)

MAKEFLAGS += --no-print-directory
.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
.PHONY: help tool kernel tree patches clean FORCE

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
	@echo "ARCH is x86_64 or arm64. FLAVOUR is one of:" $$(awk '/^[^#]/ { print $$1 }' kernel/configs/flavours)
	@echo "LINUX, for any target, is one of: $(VERSIONS)"

tool: tool-$(ARCH) ## Build build/ARCH/ptlocal, statically linked [ARCH=]

kernel: kernel-$(ARCH)-$(FLAVOUR) ## Build build/[LINUX/]ARCH[-FLAVOUR]/kernel [ARCH= FLAVOUR= LINUX=]

tree: | packages-kernel ## Unpack and patch Linux, and print where it is
	@scripts/linux-tree patched

patches: ## Save edits of that tree in kernel/patches [PATCH= FILES=]
	$(if $(FILES),$(if $(PATCH),,$(error FILES needs PATCH, the patch to add them to)))
	@scripts/save-patches $(PATCH) $(FILES)

clean: ## Remove build/ and target/; Linux's trees and the caches stay
	rm -rf build target

packages-%: FORCE
	@scripts/install-packages $*

define architecture_rules
.PHONY: tool-$(1)
tool-$(1): | $(call compiler,$(1))
	@scripts/build-tool $(1)

kernel-$(1)-%: FORCE | $(call compiler,$(1)) packages-kernel
	@scripts/build-kernel $(1) $$*
endef
$(foreach arch,$(ARCHES),$(eval $(call architecture_rules,$(arch))))

include mk/*.mk
