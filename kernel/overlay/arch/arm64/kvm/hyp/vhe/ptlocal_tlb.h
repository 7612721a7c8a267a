/* SPDX-License-Identifier: GPL-2.0 */
/* A part of tlb.c, which alone can enter a VMID's context. */
#ifndef __ARM64_KVM_PTLOCAL_TLB_H
#define __ARM64_KVM_PTLOCAL_TLB_H

#ifdef CONFIG_PTLOCAL_KVM
/* Loads this CPU's root, and empties only this CPU's TLB of both stages. The root stays loaded. */
void __kvm_ptlocal_flush_cpu(struct kvm_s2_mmu *mmu)
{
	struct tlb_inv_context cxt;

	enter_vmid_context(mmu, &cxt);
	__tlbi(vmalls12e1);
	dsb(nsh);
	isb();
	exit_vmid_context(&cxt);
}
#endif

#ifdef CONFIG_PTLOCAL_DEBUG
#include <linux/debugfs.h>

static atomic_t broadcasts;

static inline void kvm_ptlocal_count_broadcast(void)
{
	atomic_inc(&broadcasts);
}

static int __init show_broadcasts(void)
{
	struct dentry *dir = debugfs_lookup("ptlocal", NULL);

	if (dir)
		debugfs_create_atomic_t("vm_broadcasts", 0400, dir, &broadcasts);
	dput(dir);
	return 0;
}
late_initcall_sync(show_broadcasts);
#else
static inline void kvm_ptlocal_count_broadcast(void) { }
#endif

#endif /* __ARM64_KVM_PTLOCAL_TLB_H */
