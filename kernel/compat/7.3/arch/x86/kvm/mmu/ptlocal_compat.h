/* SPDX-License-Identifier: GPL-2.0 */
/* What ptlocal needs of the TDP MMU in a form that differs between versions. */
#ifndef __KVM_X86_MMU_PTLOCAL_COMPAT_H
#define __KVM_X86_MMU_PTLOCAL_COMPAT_H

#include <linux/swap.h>

#include "spte.h"

/* Only a VM with protected state has other bits in its addresses, and it has one tree. */
#define ptlocal_iter_start(iter, root, level, gfn)	tdp_iter_start(iter, root, level, gfn, 0)
#define ptlocal_free_unused_sp(sp)		tdp_mmu_free_unused_sp(sp)
#define ptlocal_track_nx_huge_page(kvm, sp)	track_possible_nx_huge_page(kvm, sp, KVM_TDP_MMU)
#define ptlocal_exchange_spte(kvm, iter, spte)	__tdp_mmu_set_spte_atomic(kvm, iter, spte)

/* The entry for @gfn in @sp, which hung from @iter, held @spte until it was frozen. */
#define ptlocal_handle_frozen(kvm, iter, sp, gfn, spte) \
	handle_changed_spte(kvm, sp, gfn, spte, FROZEN_SPTE, (iter)->level - 1, true)

/*
 * KVM marks a page as dirty when a fault has mapped it, and not when its entry goes. The
 * fault may still fail in the vCPU's own tree, after another tree has got the page.
 */
static inline void ptlocal_mark_mapped(const struct kvm_page_fault *fault)
{
	if (fault->refcounted_page && fault->map_writable) {
		get_page(fault->refcounted_page);
		kvm_release_page_dirty(fault->refcounted_page);
	}
}

/*
 * KVM forgets the accessed bit of an entry that goes, but a dropped tree's pages stay in use.
 * They cannot be unmapped under mmu_lock, and only those on an LRU list are ever aged.
 */
static inline void ptlocal_keep_young(u64 spte)
{
	struct folio *folio;

	if (!is_accessed_spte(spte) || !pfn_to_online_page(spte_to_pfn(spte)))
		return;
	folio = pfn_folio(spte_to_pfn(spte));
	if (folio_test_lru(folio) && folio_try_get(folio)) {
		folio_mark_accessed(folio);
		folio_put(folio);
	}
}

#endif /* __KVM_X86_MMU_PTLOCAL_COMPAT_H */
