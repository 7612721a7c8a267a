# SPDX-License-Identifier: GPL-2.0

obj-y := init.o
obj-y += $(addprefix core/,count.o detach.o dirty.o domain.o everyone.o evict.o expiry.o \
	   fallback.o fill.o gather.o one_node.o pass.o populate.o process.o prune.o reclaim.o \
	   refill.o replica.o root.o scan.o settings.o shortage.o storm.o sync.o table.o tree.o)
obj-$(CONFIG_MEMCG) += core/cgroup.o interface/cgroup.o
obj-$(CONFIG_X86) += core/shootdown.o
obj-$(CONFIG_PT_RECLAIM) += core/emptied.o
obj-$(CONFIG_PTLOCAL_DEBUG) += core/check.o core/check_trees.o core/debug.o \
			       $(if $(CONFIG_X86),core/check_tlb.o)
obj-y += $(addprefix interface/,control.o counters.o settings.o sysfs.o tables.o)

obj-$(CONFIG_PTLOCAL_MIGRATE) += migrate/batch.o migrate/migrate.o migrate/rmaps.o
obj-$(CONFIG_PTLOCAL_KVM) += kvm/vm.o $(if $(CONFIG_X86),kvm/hypercall.o)
obj-$(CONFIG_PTLOCAL_GUEST) += guest/groups.o guest/pool.o
obj-$(CONFIG_PTLOCAL_SPARE) += spare/limit.o spare/spare.o
obj-$(CONFIG_PTLOCAL_RESERVE) += $(addprefix reserve/,block.o map.o regroup.o reserve.o)
obj-$(CONFIG_PTLOCAL_ORDERED) += ordered/extent.o ordered/ordered.o ordered/replace.o \
				 $(if $(CONFIG_PTLOCAL_KVM),ordered/vm.o)

obj-$(CONFIG_PTLOCAL_KUNIT_TEST) += tests/parsers.o tests/ranges.o
