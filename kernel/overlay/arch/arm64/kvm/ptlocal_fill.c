// SPDX-License-Identifier: GPL-2.0
/*
 * Adds entries to trees of stage-2 tables, for a fault or for the worker. All of this runs
 * under mmu_lock for reading. The page of a table counts its entries, as in KVM's walker.
 */
#include "ptlocal.h"

/* A vCPU may fault in a tree that has just been dropped, before it leaves that. */
static unsigned int tree_of(struct kvm_vcpu *vcpu)
{
	struct kvm_ptlocal *state = &vcpu->kvm->ptlocal;

	return state->live & BIT(vcpu->ptlocal.tree) ? vcpu->ptlocal.tree : state->primary;
}

/**
 * kvm_ptlocal_pgt() - find the tables in which a vCPU's fault is handled
 * @vcpu: the vCPU
 *
 * Return: its tree's tables, or a nested guest's.
 */
struct kvm_pgtable *kvm_ptlocal_pgt(struct kvm_vcpu *vcpu)
{
	unsigned int tree = tree_of(vcpu);

	return tree ? tables_of(vcpu->kvm, tree) : vcpu->arch.hw_mmu->pgt;
}

/**
 * kvm_ptlocal_is_stale() - whether a permission fault was on an entry that has gone
 * @vcpu: the vCPU that faulted
 *
 * If its tree was dropped meanwhile, a block may stand where the fault saw a page.
 * KVM would make all of the block writable, and log only the page.
 *
 * Return: true if the guest should try again.
 */
bool kvm_ptlocal_is_stale(struct kvm_vcpu *vcpu)
{
	if (READ_ONCE(vcpu->kvm->ptlocal.nr_trees) == 1 || !kvm_vcpu_trap_is_permission_fault(vcpu))
		return false;
	guard(rcu)();
	return mapped_size(seek(kvm_ptlocal_pgt(vcpu), kvm_vcpu_get_fault_ipa(vcpu))) !=
	       kvm_vcpu_trap_get_perm_fault_granule(vcpu);
}

/* Returns the zeroed @table, or a better page for the table under an entry at @level. */
static void *place(struct kvm *kvm, unsigned int tree, s8 level, u64 ipa, void *table)
{
	void *better = kvm_ptlocal_better_table(kvm, tree, KVM_PGTABLE_LAST_LEVEL - 1 - level, ipa,
						table);

	if (!better)
		return table;
	free_page((unsigned long)table);
	clear_page(better);
	return better;
}

/**
 * kvm_ptlocal_place() - put a new table on its tree's node, or in its place in the order
 * @cache: where KVM took it from
 * @table: the new table
 *
 * The walker does not say what the table is for, but a vCPU's own cache serves
 * only its fault, and that needs the first table that is missing. If another vCPU
 * adds that one meanwhile, the walker fails to link this one and hands it back.
 *
 * Return: a zeroed table. If that is another, @table has been freed.
 */
void *kvm_ptlocal_place(struct kvm_mmu_memory_cache *cache, void *table)
{
	struct kvm_vcpu *vcpu = kvm_get_running_vcpu();
	unsigned int tree;
	u64 ipa;

	if (!vcpu || cache != &vcpu->arch.mmu_page_cache ||
	    READ_ONCE(vcpu->kvm->ptlocal.home) == NUMA_NO_NODE)
		return table;
	tree = vcpu->ptlocal.target;
	ipa = kvm_vcpu_get_fault_ipa(vcpu);
	return place(vcpu->kvm, tree, seek(tables_of(vcpu->kvm, tree), ipa).level, ipa, table);
}

static bool add_entry(kvm_pte_t *ptep, kvm_pte_t pte)
{
	if (READ_ONCE(*ptep))
		return false;
	page_ref_inc(virt_to_page(ptep));
	if (!cmpxchg(ptep, 0, pte))
		return true;
	page_ref_dec(virt_to_page(ptep));
	return false;
}

/* The first write through a copy must be logged, whatever the other tree has seen. */
static kvm_pte_t copy_of(kvm_pte_t pte, const struct kvm_memory_slot *slot)
{
	return kvm_slot_dirty_track_enabled(slot) ? pte & ~KVM_PTE_LEAF_ATTR_LO_S2_S2AP_W : pte;
}

/* A page's caches were maintained when the other tree got the entry. */
static unsigned int copy_entries(const struct kvm_memory_slot *slot, kvm_pte_t *to,
				 kvm_pte_t *from, unsigned int count)
{
	unsigned int i, copied = 0;

	for (i = 0; i < count; i++) {
		kvm_pte_t pte = smp_load_acquire(&from[i]);	/* pairs with stage2_make_pte() */

		if (kvm_pte_valid(pte))
			copied += add_entry(&to[i], copy_of(pte, slot));
	}
	/* Hardware must see them before the guest runs again. */
	dsb(ishst);
	return copied;
}

/* Finds the heir's entry at @level, or a block above it. Returns false after a lost race. */
static bool reach(struct kvm *kvm, u64 ipa, s8 level, struct kvm_ptlocal_supply *supply,
		  struct spot *spot)
{
	struct kvm_pgtable *pgt = tables_of(kvm, kvm->ptlocal.heir);
	void *table;

	for (;;) {
		*spot = seek_to(pgt, ipa, level);
		if (spot->level == level || kvm_pte_valid(spot->pte))
			return true;
		if (!supply->tables.nobjs)
			return false;
		table = place(kvm, kvm->ptlocal.heir, spot->level, ipa,
			      kvm_mmu_memory_cache_alloc(&supply->tables));
		kvm_account_pgtable_pages(table, 1);
		if (!add_entry(spot->ptep, kvm_phys_to_pte(__pa(table)) | TABLE_ENTRY)) {
			pgt->mm_ops->put_page(table);
			return false;
		}
	}
}

/* Breaks before it makes, as a vCPU may walk the heir. */
static bool replace_table(struct kvm_pgtable *pgt, struct spot spot, u64 ipa, kvm_pte_t block)
{
	u64 size = kvm_granule_size(spot.level);

	if (cmpxchg(spot.ptep, spot.pte, PTLOCAL_S2_LOCKED) != spot.pte)
		return false;
	kvm_tlb_flush_vmid_range(pgt->mmu, ALIGN_DOWN(ipa, size), size);
	smp_store_release(spot.ptep, block);	/* as stage2_make_pte() does */
	dsb(ishst);
	pgt->mm_ops->free_unlinked_table(table_under(spot.pte), spot.level);
	return true;
}

unsigned int kvm_arch_ptlocal_copy(struct kvm *kvm, const struct kvm_memory_slot *slot, gfn_t *gfn,
				   struct kvm_ptlocal_supply *supply)
{
	struct kvm_pgtable *primary = tables_of(kvm, kvm->ptlocal.primary);
	u64 ipa = gfn_to_gpa(*gfn);
	unsigned int copied = 0;
	struct spot from, to;
	bool small;
	gfn_t end;

	guard(rcu)();
	from = seek(primary, ipa);
	small = from.level == KVM_PGTABLE_LAST_LEVEL;
	end = min(slot->base_gfn + slot->npages,
		  gpa_to_gfn(round_up(ipa + 1, kvm_granule_size(from.level - small))));
	if (small ? page_count(virt_to_page(from.ptep)) == 1 : !kvm_pte_valid(from.pte))
		goto out;

	if (!reach(kvm, ipa, from.level, supply, &to))
		return 0;
	if (to.level != from.level)
		goto out;
	if (small) {
		copied = copy_entries(slot, to.ptep, from.ptep, end - *gfn);
	} else if (!kvm_pte_valid(to.pte)) {
		if (!add_entry(to.ptep, copy_of(from.pte, slot)))
			return 0;
		copied = 1;
	} else if (is_table(to.pte, to.level) && !kvm_slot_dirty_track_enabled(slot)) {
		/* In a logged memslot this would race with kvm_ptlocal_is_stale(). */
		if (!replace_table(primary, to, ipa, from.pte))
			return 0;
		copied = 1;
	}
out:
	*gfn = end;
	return copied;
}

static void copy_neighbours(struct kvm_vcpu *vcpu, struct kvm_memory_slot *slot, u64 ipa,
			    kvm_pte_t *from)
{
	struct spot to = seek(kvm_ptlocal_pgt(vcpu), ipa);
	gfn_t first, end;
	long back;

	if (kvm_vcpu_trap_is_permission_fault(vcpu) || to.level != KVM_PGTABLE_LAST_LEVEL ||
	    !kvm_ptlocal_fill_range(vcpu->kvm, slot, gpa_to_gfn(ipa), &first, &end))
		return;
	back = gpa_to_gfn(ipa) - first;
	kvm_ptlocal_count_fill(vcpu->kvm, tree_of(vcpu),
			       copy_entries(slot, to.ptep - back, from - back, end - first));
}

/**
 * kvm_ptlocal_map() - map a page or block in the heir, the primary and the vCPU's tree
 * @vcpu: the vCPU that faulted
 * @slot: the memslot of @ipa
 * @ipa: the guest's address
 * @size: of the page or block
 * @phys: the host's address
 * @prot: the permissions
 * @flags: for the walker
 *
 * The vCPU's tree comes last, so that the guest faults again if another was missed.
 *
 * Return: as kvm_pgtable_stage2_map().
 */
int kvm_ptlocal_map(struct kvm_vcpu *vcpu, struct kvm_memory_slot *slot, u64 ipa, u64 size,
		    u64 phys, enum kvm_pgtable_prot prot, enum kvm_pgtable_walk_flags flags)
{
	struct kvm_mmu_memory_cache *cache = &vcpu->arch.mmu_page_cache;
	struct kvm *kvm = vcpu->kvm;
	unsigned int i, own = tree_of(vcpu), others[] = { kvm->ptlocal.heir, kvm->ptlocal.primary };
	enum kvm_pgtable_prot theirs = prot;
	struct spot spot = { };
	int err;

	/* KVM logs the page only if the whole fault succeeds. */
	if (kvm_slot_dirty_track_enabled(slot))
		theirs &= ~KVM_PGTABLE_PROT_W;

	guard(rcu)();
	for (i = others[0] == others[1]; i < ARRAY_SIZE(others); i++) {
		struct kvm_pgtable *pgt = tables_of(kvm, others[i]);

		spot = others[i] == own ? (struct spot){ } : seek(pgt, ipa);
		if (others[i] == own || mapped_size(spot) >= size)
			continue;
		vcpu->ptlocal.target = others[i];
		err = kvm_pgtable_stage2_map(pgt, ipa, size, phys, theirs, cache, flags);
		if (err)
			return err;
		if (cache->nobjs < kvm_mmu_cache_min_pages(vcpu->arch.hw_mmu))
			return -EAGAIN;
		flags |= KVM_PGTABLE_WALK_SKIP_CMO;
	}

	vcpu->ptlocal.target = own;
	err = kvm_pgtable_stage2_map(kvm_ptlocal_pgt(vcpu), ipa, size, phys, prot, cache, flags);
	if (mapped_size(spot) == PAGE_SIZE)
		copy_neighbours(vcpu, slot, ipa, spot.ptep);
	return err;
}
