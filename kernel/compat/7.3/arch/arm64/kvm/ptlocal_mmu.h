/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks in mmu.c that must leave pKVM alone, whose tables are the hypervisor's. */
#ifndef __ARM64_KVM_PTLOCAL_MMU_H
#define __ARM64_KVM_PTLOCAL_MMU_H

#include <asm/kvm_mmu.h>
#include <asm/kvm_pkvm.h>

/* kvm_ptlocal_map() for @pfn, of which the fault holds @page unless that is NULL. */
static inline int kvm_ptlocal_map_fault(struct kvm_vcpu *vcpu, struct kvm_memory_slot *slot,
					gfn_t gfn, u64 size, kvm_pfn_t pfn, struct page *page,
					enum kvm_pgtable_prot prot, void *memcache,
					enum kvm_pgtable_walk_flags flags)
{
	int err;

	if (is_protected_kvm_enabled())
		return pkvm_pgtable_stage2_map(vcpu->arch.hw_mmu->pgt, gfn_to_gpa(gfn), size,
					       __pfn_to_phys(pfn), prot, memcache, flags);
	err = kvm_ptlocal_map(vcpu, slot, gfn_to_gpa(gfn), size, __pfn_to_phys(pfn), prot, flags);
#ifdef CONFIG_PTLOCAL_KVM
	/* KVM takes the page of a failed fault for unused, but another tree may map it. */
	if (err && page && (prot & KVM_PGTABLE_PROT_W) &&
	    hweight_long(vcpu->kvm->ptlocal.live) > 1) {
		get_page(page);
		kvm_release_page_dirty(page);
	}
#endif
	return err;
}

static inline bool kvm_ptlocal_age(struct kvm_pgtable *first, u64 addr, u64 size, bool mkold)
{
	if (is_protected_kvm_enabled())
		return pkvm_pgtable_stage2_test_clear_young(first, addr, size, mkold);
	return kvm_ptlocal_test_clear_young(first, addr, size, mkold);
}

#endif /* __ARM64_KVM_PTLOCAL_MMU_H */
