/* SPDX-License-Identifier: GPL-2.0 */
/* Filling and freeing trees. This is a part of tdp_mmu.c, whose private functions it uses. */
#ifndef __KVM_X86_MMU_PTLOCAL_TDP_H
#define __KVM_X86_MMU_PTLOCAL_TDP_H

#ifdef CONFIG_PTLOCAL_KVM

#include "ptlocal_compat.h"

/**
 * kvm_ptlocal_count_pages() - count the entries that map a page, so that KVM counts it once
 * @kvm: the VM
 * @sptep: any entry of their tree
 * @level: their level
 * @count: how many more there are
 */
void kvm_ptlocal_count_pages(struct kvm *kvm, tdp_ptep_t sptep, int level, int count)
{
	unsigned int tree = sptep_to_sp(rcu_dereference_raw(sptep))->role.ptlocal_tree;

	atomic_long_add(count, &kvm->ptlocal.pages[tree].count[level - 1]);
	if (tree == kvm->ptlocal.primary)
		kvm_update_page_stats(kvm, level, count);
}

static struct kvm_mmu_page *take_table(struct kvm_mmu_memory_cache *headers,
				       struct kvm_mmu_memory_cache *tables)
{
	struct kvm_mmu_page *sp = kvm_mmu_memory_cache_alloc(headers);

	sp->spt = kvm_mmu_memory_cache_alloc(tables);
	return sp;
}

static struct kvm_mmu_page *find_root(struct kvm *kvm, union kvm_mmu_page_role role)
{
	struct kvm_mmu_page *root;

	list_for_each_entry_rcu(root, &kvm->arch.tdp_mmu_roots, link) {
		if (root->role.word == role.word)
			return root;
	}
	return NULL;
}

/* The root of @tree that has @role otherwise, made if need be. It lasts as mmu_lock is held. */
static struct kvm_mmu_page *twin_root(struct kvm *kvm, union kvm_mmu_page_role role,
				      unsigned int tree, struct kvm_mmu_memory_cache *headers,
				      struct kvm_mmu_memory_cache *tables)
{
	struct kvm_mmu_page *root;

	role.ptlocal_tree = tree;
	root = find_root(kvm, role);
	if (root)
		return root;

	spin_lock(&kvm->arch.tdp_mmu_pages_lock);
	root = find_root(kvm, role);
	if (!root) {
		root = take_table(headers, tables);
		kvm_ptlocal_place_root(kvm, root, role);
		tdp_mmu_init_sp(root, NULL, 0, role);
		/* The TDP MMU's own reference. */
		refcount_set(&root->tdp_mmu_root_count, 1);
		list_add_rcu(&root->link, &kvm->arch.tdp_mmu_roots);
	}
	spin_unlock(&kvm->arch.tdp_mmu_pages_lock);
	return root;
}

/* Leaves @iter at the lowest entry for @gfn. Returns true if that maps it. */
static bool seek(struct tdp_iter *iter, struct kvm_mmu_page *root, gfn_t gfn)
{
	ptlocal_iter_start(iter, root, PG_LEVEL_4K, gfn);
	while (is_shadow_present_pte(iter->old_spte) &&
	       !is_last_spte(iter->old_spte, iter->level)) {
		int level = iter->level;

		tdp_iter_next(iter);
		/* The table went meanwhile, and the iterator has moved on. */
		if (iter->level >= level || !iter->valid)
			ptlocal_iter_start(iter, root, PG_LEVEL_4K, gfn);
	}
	return is_shadow_present_pte(iter->old_spte);
}

/* The first write through a copy must be logged, whatever the other tree has seen. */
static u64 copy_of(u64 spte, const struct kvm_memory_slot *slot)
{
	return kvm_slot_dirty_track_enabled(slot) ? spte & ~PT_WRITABLE_MASK : spte;
}

/* A table that is being removed has frozen entries, so nothing is added behind its remover. */
static unsigned int copy_entries(struct kvm *kvm, const struct kvm_memory_slot *slot,
				 tdp_ptep_t to, tdp_ptep_t from, unsigned int count)
{
	u64 *target = rcu_dereference(to), *source = rcu_dereference(from);
	unsigned int i, copied = 0;

	for (i = 0; i < count; i++) {
		u64 spte = READ_ONCE(source[i]), old = READ_ONCE(target[i]);

		if (is_shadow_present_pte(spte) && !is_shadow_present_pte(old) &&
		    !is_frozen_spte(old))
			copied += try_cmpxchg64(&target[i], &old, copy_of(spte, slot));
	}
	kvm_ptlocal_count_pages(kvm, to, PG_LEVEL_4K, copied);
	return copied;
}

/* Hangs a new table from @to, for the same addresses as @model. */
static bool add_table(struct kvm *kvm, struct tdp_iter *to, struct kvm_mmu_page *model,
		      struct kvm_ptlocal_supply *supply)
{
	struct kvm_mmu_page *sp = take_table(&supply->headers, &supply->tables);

	kvm_ptlocal_place(kvm, sp, to);
	tdp_mmu_init_child_sp(sp, to);
	sp->nx_huge_page_disallowed = READ_ONCE(model->nx_huge_page_disallowed);
	if (tdp_mmu_link_sp(kvm, to, sp, true)) {
		ptlocal_free_unused_sp(sp);
		return false;
	}
	if (!list_empty(&model->possible_nx_huge_page_link)) {
		spin_lock(&kvm->arch.tdp_mmu_pages_lock);
		if (sp->nx_huge_page_disallowed)
			ptlocal_track_nx_huge_page(kvm, sp);
		spin_unlock(&kvm->arch.tdp_mmu_pages_lock);
	}
	return true;
}

/* Moves @to down to the level of @from or to a huge page. Returns false after a lost race. */
static bool reach(struct kvm *kvm, struct tdp_iter *to, struct kvm_mmu_page *root,
		  struct tdp_iter *from, struct kvm_ptlocal_supply *supply)
{
	gfn_t gfn = from->next_last_level_gfn;

	ptlocal_for_each_spte(to, root, from->level, gfn, gfn + 1) {
		bool present = is_shadow_present_pte(to->old_spte);

		if (is_frozen_spte(to->old_spte))
			break;
		if (to->level == from->level || (present && is_large_pte(to->old_spte)))
			return true;
		if (!present &&
		    !add_table(kvm, to, sptep_to_sp(rcu_dereference(from->pt_path[to->level - 2])),
			       supply))
			break;
	}
	return false;
}

/* Returns how many entries it added, or -EBUSY. */
static int copy_huge(struct kvm *kvm, struct tdp_iter *to, u64 spte)
{
	bool table = is_shadow_present_pte(to->old_spte);

	if (table && (is_large_pte(to->old_spte) ||
		      spte_to_child_sp(to->old_spte)->nx_huge_page_disallowed))
		return 0;
	if (tdp_mmu_set_spte_atomic(kvm, to, spte))
		return -EBUSY;
	if (table)
		kvm_flush_remote_tlbs_gfn(kvm, to->gfn, to->level);
	return 1;
}

static bool has_entry(tdp_ptep_t sptep, unsigned int count)
{
	while (count && !is_shadow_present_pte(kvm_tdp_mmu_read_spte(sptep++)))
		count--;
	return count;
}

unsigned int kvm_arch_ptlocal_copy(struct kvm *kvm, const struct kvm_memory_slot *slot, gfn_t *gfn,
				   struct kvm_ptlocal_supply *supply)
{
	gfn_t end = slot->base_gfn + slot->npages;
	struct kvm_mmu_page *root;
	struct tdp_iter from, to;
	int copied = 0;

	guard(rcu)();
	root = kvm_ptlocal_ordinary_root(kvm, kvm->ptlocal.primary);
	/* A memslot may lie beyond the root's reach, where the iterator would wrap. */
	if (!root || *gfn >= KVM_PAGES_PER_HPAGE(root->role.level + 1))
		goto out;
	seek(&from, root, *gfn);
	end = min(end, round_up(*gfn + 1, KVM_PAGES_PER_HPAGE(max(from.level, PG_LEVEL_2M))));
	if (from.level == PG_LEVEL_4K ? !has_entry(from.sptep, end - *gfn) :
					!is_shadow_present_pte(from.old_spte))
		goto out;

	root = twin_root(kvm, root->role, kvm->ptlocal.heir, &supply->headers, &supply->tables);
	if (!reach(kvm, &to, root, &from, supply))
		return 0;
	if (to.level == PG_LEVEL_4K)
		copied = copy_entries(kvm, slot, to.sptep, from.sptep, end - *gfn);
	else
		copied = copy_huge(kvm, &to, copy_of(from.old_spte, slot));
	if (copied < 0)
		return 0;
out:
	*gfn = end;
	return copied;
}

/* Whether the vCPU's caches would last for a root and all the tables under it. */
static bool can_map(struct kvm_vcpu *vcpu)
{
	return vcpu->arch.mmu_page_header_cache.nobjs >= PT64_ROOT_MAX_LEVEL &&
	       vcpu->arch.mmu_shadow_page_cache.nobjs >= PT64_ROOT_MAX_LEVEL;
}

/* Sees to it that @tree maps the page. Returns 0 if it did already, else 1 or -EAGAIN. */
static int map_elsewhere(struct kvm_vcpu *vcpu, const struct kvm_page_fault *fault,
			 unsigned int tree, struct tdp_iter *iter)
{
	/* Mapping changes its level and frame. */
	struct kvm_page_fault copy = *fault;
	struct kvm_mmu_page *root;
	int ret;

	root = twin_root(vcpu->kvm, vcpu->arch.mmu->root_role, tree,
			 &vcpu->arch.mmu_page_header_cache, &vcpu->arch.mmu_shadow_page_cache);
	if (seek(iter, root, fault->gfn))
		return 0;
	vcpu->ptlocal.target_root = root;
	ret = kvm_tdp_mmu_map(vcpu, &copy);
	vcpu->ptlocal.target_root = NULL;
	if (ret != RET_PF_RETRY)
		ptlocal_mark_mapped(fault);
	return ret == RET_PF_RETRY ? -EAGAIN : 1;
}

static void copy_neighbours(struct kvm_vcpu *vcpu, struct kvm_page_fault *fault,
			    struct tdp_iter *from)
{
	struct kvm_mmu_page *root = root_to_sp(vcpu->arch.mmu->root.hpa);
	struct kvm *kvm = vcpu->kvm;
	struct tdp_iter to;
	gfn_t first, end;
	long back;

	if (fault->present || from->level != PG_LEVEL_4K || !seek(&to, root, fault->gfn) ||
	    to.level != PG_LEVEL_4K ||
	    !kvm_ptlocal_fill_range(kvm, fault->slot, fault->gfn, &first, &end))
		return;
	back = fault->gfn - first;
	kvm_ptlocal_count_fill(kvm, root->role.ptlocal_tree,
			       copy_entries(kvm, fault->slot, to.sptep - back, from->sptep - back,
					    end - first));
}

/* The vCPU's tree comes last, so that the guest faults again if another was missed. */
static noinline int map_in_each(struct kvm_vcpu *vcpu, struct kvm_page_fault *fault)
{
	unsigned int own = vcpu->arch.mmu->root_role.ptlocal_tree;
	struct kvm_ptlocal *state = &vcpu->kvm->ptlocal;
	struct tdp_iter iter;
	int ret, added = 1;

	/* The vCPU made this root just after the tree was dropped, and is about to leave it. */
	if (!(state->live & BIT(own)))
		return RET_PF_RETRY;

	guard(rcu)();
	if (state->heir != state->primary && state->heir != own &&
	    (map_elsewhere(vcpu, fault, state->heir, &iter) < 0 || !can_map(vcpu)))
		return RET_PF_RETRY;
	if (state->primary != own)
		added = map_elsewhere(vcpu, fault, state->primary, &iter);
	if (added < 0 || !can_map(vcpu))
		return RET_PF_RETRY;

	ret = kvm_tdp_mmu_map(vcpu, fault);
	if (!added)
		copy_neighbours(vcpu, fault, &iter);
	return ret;
}

/**
 * kvm_ptlocal_map() - map a page in the heir, the primary and the vCPU's tree
 * @vcpu: the vCPU that faulted
 * @fault: the fault, which is not stale
 *
 * Context: Under mmu_lock for reading.
 * Return: as kvm_tdp_mmu_map().
 */
int kvm_ptlocal_map(struct kvm_vcpu *vcpu, struct kvm_page_fault *fault)
{
	unsigned int own = vcpu->arch.mmu->root_role.ptlocal_tree;

	if (likely(vcpu->kvm->ptlocal.live == BIT(own)) || !fault->slot)
		return kvm_tdp_mmu_map(vcpu, fault);
	return map_in_each(vcpu, fault);
}

/* The primary's leaf table for @gfn, or NULL. */
static u64 *primary_table(struct kvm *kvm, gfn_t gfn)
{
	struct kvm_mmu_page *root = kvm_ptlocal_ordinary_root(kvm, kvm->ptlocal.primary);
	struct tdp_iter iter;

	if (!root)
		return NULL;
	seek(&iter, root, gfn);
	return iter.level == PG_LEVEL_4K ? rcu_dereference(iter.sptep) : NULL;
}

/* Whoever has frozen an entry for a moment will write it again, so that is waited for. */
static u64 freeze(u64 *sptep)
{
	u64 spte;

	while (is_frozen_spte(spte = xchg(sptep, FROZEN_SPTE)))
		cpu_relax();
	return spte;
}

/*
 * Removes a table as KVM does, but passes over its empty entries. A page that the primary
 * maps too is only counted, as that one still shows it to be accessed and dirty. Write access
 * may differ: where that stands for the dirty bit, its loss has marked the page.
 */
static int remove_table(struct kvm *kvm, struct tdp_iter *iter)
{
	struct kvm_mmu_page *sp = spte_to_child_sp(iter->old_spte);
	int i, shared = 0, level = iter->level - 1;
	u64 *twins = level == PG_LEVEL_4K ? primary_table(kvm, iter->gfn) : NULL;

	if (ptlocal_exchange_spte(kvm, iter, SHADOW_NONPRESENT_VALUE))
		return -EBUSY;

	trace_kvm_mmu_prepare_zap_page(sp);
	tdp_mmu_unlink_sp(kvm, sp);
	for (i = 0; i < SPTE_ENT_PER_PAGE; i++) {
		u64 spte = freeze(&sp->spt[i]);

		if (!is_shadow_present_pte(spte))
			continue;
		if (twins && !((spte ^ READ_ONCE(twins[i])) & ~PT_WRITABLE_MASK)) {
			shared++;
			continue;
		}
		if (is_last_spte(spte, level))
			ptlocal_keep_young(spte);
		ptlocal_handle_frozen(kvm, iter, sp, iter->gfn + i * KVM_PAGES_PER_HPAGE(level),
				      spte);
	}
	kvm_ptlocal_count_pages(kvm, iter->sptep, PG_LEVEL_4K, -shared);
	call_rcu(&sp->rcu_head, tdp_mmu_free_sp_rcu_callback);
	return 0;
}

static int remove_entry(struct kvm *kvm, struct tdp_iter *iter)
{
	if (!is_last_spte(iter->old_spte, iter->level))
		return remove_table(kvm, iter);
	ptlocal_keep_young(iter->old_spte);
	return tdp_mmu_set_spte_atomic(kvm, iter, SHADOW_NONPRESENT_VALUE);
}

/* One pass over a root, for the entries of one level. */
struct zap_pass {
	int level;
	gfn_t next;
	gfn_t end;
	gfn_t used_end;		/* no entry that it has met begins here or later */
};

/*
 * Removes about a table's worth of @root's entries, and returns false at the end of the
 * pass. A memslot's deletion passes over a table that has been unlinked here, so SRCU
 * makes it wait until that table's pages are no longer touched.
 */
static bool zap_some(struct kvm *kvm, struct kvm_mmu_page *root, struct zap_pass *pass)
{
	int budget = SPTE_ENT_PER_PAGE;
	int index = srcu_read_lock(&kvm->srcu);
	struct tdp_iter iter;
	bool more = false;

	read_lock(&kvm->mmu_lock);
	rcu_read_lock();
	ptlocal_for_each_spte(&iter, root, pass->level, pass->next, pass->end) {
		if (budget-- <= 0) {
			pass->next = iter.gfn;
			more = true;
			break;
		}
		if (is_shadow_present_pte(iter.old_spte))
			pass->used_end = max(pass->used_end, iter.gfn + 1);
		while (iter.level == pass->level && is_shadow_present_pte(iter.old_spte)) {
			budget -= is_large_pte(iter.old_spte) ? 1 : SPTE_ENT_PER_PAGE;
			if (!remove_entry(kvm, &iter))
				break;
		}
	}
	rcu_read_unlock();
	read_unlock(&kvm->mmu_lock);
	srcu_read_unlock(&kvm->srcu, index);
	return more;
}

/* The last pass covers everything, as a fault may have been under way during the first. */
static void zap_root(struct kvm *kvm, struct kvm_mmu_page *root)
{
	struct zap_pass pass = { };

	for (pass.level = PG_LEVEL_2M; pass.level <= root->role.level; pass.level++) {
		bool is_whole = pass.level == PG_LEVEL_2M || pass.level == root->role.level;

		pass.next = 0;
		pass.end = is_whole ? tdp_mmu_max_gfn_exclusive() : pass.used_end;
		while (zap_some(kvm, root, &pass))
			cond_resched();
	}
}

/* A reference to a root that waits to be zapped, or NULL. */
static struct kvm_mmu_page *get_dropped_root(struct kvm *kvm)
{
	struct kvm_mmu_page *root;

	read_lock(&kvm->mmu_lock);
	for_each_tdp_mmu_root_yield_safe(kvm, root) {
		if (READ_ONCE(root->tdp_mmu_scheduled_root_to_zap))
			break;
	}
	read_unlock(&kvm->mmu_lock);
	return root;
}

/*
 * KVM's own zap needs slots_lock, and may keep mmu_lock until its time slice ends. A root
 * stays marked until it is empty, so that a memslot's deletion meanwhile zaps it too.
 * Whoever clears the mark puts the TDP MMU's reference; KVM does so under mmu_lock as well.
 */
void kvm_arch_ptlocal_free_dropped(struct kvm *kvm)
{
	struct kvm_mmu_page *root;

	while ((root = get_dropped_root(kvm))) {
		zap_root(kvm, root);

		write_lock(&kvm->mmu_lock);
		if (root->tdp_mmu_scheduled_root_to_zap) {
			root->tdp_mmu_scheduled_root_to_zap = false;
			kvm_tdp_mmu_put_root(kvm, root);
		}
		kvm_tdp_mmu_put_root(kvm, root);
		write_unlock(&kvm->mmu_lock);
	}
}

#endif /* CONFIG_PTLOCAL_KVM */
#endif /* __KVM_X86_MMU_PTLOCAL_TDP_H */
