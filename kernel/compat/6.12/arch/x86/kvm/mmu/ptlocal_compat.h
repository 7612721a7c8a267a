/* SPDX-License-Identifier: GPL-2.0 */
/* What ptlocal needs of the TDP MMU in a form that differs between versions. */
#ifndef __KVM_X86_MMU_PTLOCAL_COMPAT_H
#define __KVM_X86_MMU_PTLOCAL_COMPAT_H

#define ptlocal_iter_start(iter, root, level, gfn)	tdp_iter_start(iter, root, level, gfn)
#define ptlocal_free_unused_sp(sp)		tdp_mmu_free_sp(sp)
#define ptlocal_track_nx_huge_page(kvm, sp)	track_possible_nx_huge_page(kvm, sp)
#define ptlocal_exchange_spte(kvm, iter, spte)	((void)(kvm), __tdp_mmu_set_spte_atomic(iter, spte))

/* The entry for @gfn in @sp, which hung from @iter, held @spte until it was frozen. */
#define ptlocal_handle_frozen(kvm, iter, sp, gfn, spte)						\
	handle_changed_spte(kvm, (iter)->as_id, gfn, spte, FROZEN_SPTE, (sp)->role.level,	\
			    true, (iter)->sptep)

/* KVM marks a page as accessed and dirty when its entry goes, in whichever tree. */
static inline void ptlocal_mark_mapped(const struct kvm_page_fault *fault)
{
}

static inline void ptlocal_keep_young(u64 spte)
{
}

#endif /* __KVM_X86_MMU_PTLOCAL_COMPAT_H */
