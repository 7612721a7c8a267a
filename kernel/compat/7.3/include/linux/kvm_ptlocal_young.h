/* SPDX-License-Identifier: GPL-2.0 */
/* The hook for KVM's ageing, which may do without mmu_lock and pass over invalid roots. */
#ifndef _LINUX_KVM_PTLOCAL_YOUNG_H
#define _LINUX_KVM_PTLOCAL_YOUNG_H

#include <linux/kvm_host.h>

/**
 * kvm_ptlocal_moves_young() - whether a VM's accessed bits may move from tree to tree
 * @kvm: the VM
 *
 * A fill copies them, and a dropped tree holds them until it is freed. Ageing must
 * then take mmu_lock and include the invalid roots, or a page in use would look idle.
 *
 * Return: true if the VM has ever had a second tree.
 */
static inline bool kvm_ptlocal_moves_young(struct kvm *kvm)
{
#ifdef CONFIG_PTLOCAL_KVM
	return READ_ONCE(kvm->ptlocal.nr_trees) > 1;
#else
	return false;
#endif
}

#endif /* _LINUX_KVM_PTLOCAL_YOUNG_H */
