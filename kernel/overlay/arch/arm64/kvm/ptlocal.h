/* SPDX-License-Identifier: GPL-2.0 */
/* What ptlocal.c and ptlocal_fill.c share. */
#ifndef __ARM64_KVM_PTLOCAL_TREES_H
#define __ARM64_KVM_PTLOCAL_TREES_H

#include <linux/kvm_host.h>

#include <asm/kvm_asm.h>
#include <asm/kvm_emulate.h>
#include <asm/kvm_mmu.h>
#include <asm/ptlocal_compat.h>

#define TABLE_ENTRY	PMD_TYPE_TABLE

static inline struct kvm_pgtable *tables_of(struct kvm *kvm, unsigned int tree)
{
	return tree ? kvm->ptlocal.trees[tree].arch : kvm->arch.mmu.pgt;
}

static inline bool is_table(kvm_pte_t pte, s8 level)
{
	return level < KVM_PGTABLE_LAST_LEVEL && (pte & TABLE_ENTRY) == TABLE_ENTRY;
}

static inline kvm_pte_t *table_under(kvm_pte_t pte)
{
	return __va(kvm_pte_to_phys(pte));
}

/**
 * struct spot - an entry of a tree
 * @ptep: where it is
 * @pte: what it held
 * @level: its level
 */
struct spot {
	kvm_pte_t *ptep;
	kvm_pte_t pte;
	s8 level;
};

/* The lowest entry for @ipa, down to @level. Under mmu_lock, and RCU if that is shared. */
static inline struct spot seek_to(struct kvm_pgtable *pgt, u64 ipa, s8 level)
{
	struct spot spot = { .level = pgt->start_level };

	/* The root's pages are contiguous. */
	spot.ptep = rcu_dereference_raw(pgt->pgd) + (ipa >> kvm_granule_shift(spot.level));
	spot.pte = READ_ONCE(*spot.ptep);
	while (spot.level < level && is_table(spot.pte, spot.level)) {
		spot.level++;
		spot.ptep = table_under(spot.pte) +
			    (ipa >> kvm_granule_shift(spot.level)) % PTRS_PER_PTE;
		spot.pte = READ_ONCE(*spot.ptep);
	}
	return spot;
}

static inline struct spot seek(struct kvm_pgtable *pgt, u64 ipa)
{
	return seek_to(pgt, ipa, KVM_PGTABLE_LAST_LEVEL);
}

/* The size of the page or block that @spot maps, or 0. */
static inline u64 mapped_size(struct spot spot)
{
	return kvm_pte_valid(spot.pte) ? kvm_granule_size(spot.level) : 0;
}

#endif /* __ARM64_KVM_PTLOCAL_TREES_H */
