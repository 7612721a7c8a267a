// SPDX-License-Identifier: GPL-2.0
/*
 * Trees of stage-2 tables. All share the VM's VMID, because a guest's broadcast
 * TLBI reaches no other. The root is therefore the CPU's and not the vCPU's: a
 * vCPU that moves finds its new node's already loaded, and the rare CPU that
 * does change its root flushes its own TLB.
 *
 * A tree's root stays until the VM is destroyed. ptlocal_fill.c adds the entries.
 */
#include "ptlocal.h"

const char *kvm_arch_ptlocal_refusal(struct kvm *kvm)
{
	if (!has_vhe())
		return "without VHE, or under pKVM";
	if (test_bit(KVM_ARM_VCPU_HAS_EL2, kvm->arch.vcpu_features))
		return "on a VM with nested virtualization";
	/* Its CPU interface is mapped once and for all, and no fault would bring it back. */
	if (kvm->arch.vgic.vgic_model == KVM_DEV_TYPE_ARM_VGIC_V2)
		return "on a VM with a GICv2";
	return NULL;
}

struct kvm_mmu_memory_cache *kvm_arch_ptlocal_cache(struct kvm_vcpu *vcpu)
{
	return &vcpu->arch.mmu_page_cache;
}

/* Tree 0 goes when the process exits, so its description is read under mmu_lock. */
static bool install_root(struct kvm *kvm, unsigned int tree, struct kvm_pgtable *pgt, void *root)
{
	write_lock(&kvm->mmu_lock);
	if (kvm->arch.mmu.pgt) {
		*pgt = *kvm->arch.mmu.pgt;
		pgt->pgd = (kvm_pteref_t)root;
		kvm->ptlocal.trees[tree].arch = pgt;
	}
	write_unlock(&kvm->mmu_lock);
	return kvm->ptlocal.trees[tree].arch;
}

bool kvm_arch_ptlocal_build(struct kvm *kvm, unsigned int tree, struct kvm_ptlocal_supply *supply)
{
	int order = get_order(kvm_pgtable_stage2_pgd_size(kvm->arch.mmu.vtcr));
	struct kvm_ptlocal *state = &kvm->ptlocal;
	struct kvm_pgtable *pgt;
	struct page *root;

	if (!tree || state->trees[tree].arch)
		return true;
	if (!state->roots) {
		phys_addr_t __percpu *roots;

		roots = alloc_percpu_gfp(phys_addr_t, GFP_KERNEL | __GFP_NOWARN);
		if (!roots)
			return false;
		smp_store_release(&state->roots, roots);	/* after they were zeroed */
	}

	pgt = kmalloc(sizeof(*pgt), GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
	root = pgt ? ptlocal_vm_alloc(&state->vm, state->trees[tree].node, order) : NULL;
	if (!root || !install_root(kvm, tree, pgt, page_address(root))) {
		if (root)
			__free_pages(root, order);
		kfree(pgt);
		return false;
	}
	/* The walker counts each table's entries in its own page. */
	split_page(root, order);
	kvm_account_pgtable_pages(page_address(root), 1 << order);
	/* Hardware must see it zeroed. */
	dsb(ishst);
	return true;
}

void kvm_arch_ptlocal_promote(struct kvm *kvm, unsigned int tree)
{
}

/* The root changes in __kvm_ptlocal_load(), where the CPU is certain. */
void kvm_arch_ptlocal_switch(struct kvm_vcpu *vcpu)
{
	/* The vCPU has seen that the tree is ready, and must see its root too. */
	smp_rmb();
}

void __kvm_ptlocal_load(struct kvm_vcpu *vcpu)
{
	phys_addr_t *loaded = this_cpu_ptr(vcpu->kvm->ptlocal.roots);
	unsigned int tree = vcpu->ptlocal.tree;
	phys_addr_t root = tree ? __pa(tables_of(vcpu->kvm, tree)->pgd) : 0;

	if (*loaded == root)
		return;
	*loaded = root;
	__kvm_ptlocal_flush_cpu(vcpu->arch.hw_mmu);
}

/* Clears @count entries at @level, and puts the tables under them on @unlinked. */
static void unlink_entries(kvm_pte_t *ptep, unsigned int count, s8 level,
			   struct list_head *unlinked)
{
	for (; count; count--, ptep++) {
		kvm_pte_t pte = READ_ONCE(*ptep);

		if (!pte)
			continue;
		WRITE_ONCE(*ptep, 0);
		page_ref_dec(virt_to_page(ptep));
		if (is_table(pte, level)) {
			struct page *page = virt_to_page(table_under(pte));

			set_page_private(page, (unsigned long)(level + 1));
			list_add(&page->lru, unlinked);
		}
	}
}

/*
 * Empties the roots, with one flush for all. The primary still maps every page, so none
 * needs cleaning to the point of coherency, and nothing will read the old entries again.
 */
void kvm_arch_ptlocal_drop(struct kvm *kvm, unsigned long trees)
{
	size_t entries = kvm_pgtable_stage2_pgd_size(kvm->arch.mmu.vtcr) / sizeof(kvm_pte_t);
	unsigned int tree;

	/* The process has exited, and kvm_arch_ptlocal_destroy() is next. */
	if (!kvm->arch.mmu.pgt)
		return;
	for_each_set_bit(tree, &trees, KVM_PTLOCAL_TREES) {
		struct kvm_pgtable *pgt = tables_of(kvm, tree);

		unlink_entries(rcu_dereference_raw(pgt->pgd), entries, pgt->start_level,
			       &kvm->ptlocal.unlinked);
	}
	kvm_call_hyp(__kvm_tlb_flush_vmid, &kvm->arch.mmu);
}

void kvm_arch_ptlocal_free_dropped(struct kvm *kvm)
{
	LIST_HEAD(unlinked);

	write_lock(&kvm->mmu_lock);
	list_splice_init(&kvm->ptlocal.unlinked, &unlinked);
	write_unlock(&kvm->mmu_lock);

	while (!list_empty(&unlinked)) {
		struct page *page = list_first_entry(&unlinked, struct page, lru);

		list_del(&page->lru);
		unlink_entries(page_address(page), PTRS_PER_PTE, (s8)page_private(page), &unlinked);
		kvm_account_pgtable_pages(page_address(page), -1);
		if (!kvm_ptlocal_takes_back(page))
			put_page(page);
		cond_resched();
	}
}

/* The MMU notifier is gone, so nobody walks or flushes. */
void kvm_arch_ptlocal_destroy(struct kvm *kvm)
{
	struct kvm_ptlocal *state = &kvm->ptlocal;
	unsigned int tree;

	kvm_arch_ptlocal_free_dropped(kvm);
	free_percpu(state->roots);
	state->roots = NULL;
	for (tree = 1; tree < state->nr_trees; tree++) {
		if (state->trees[tree].arch)
			kvm_pgtable_stage2_destroy(state->trees[tree].arch);
		kfree(state->trees[tree].arch);
		state->trees[tree].arch = NULL;
	}
}

/**
 * kvm_ptlocal_primary() - find the tree that maps all of a VM's pages
 * @first: tree 0
 *
 * Context: Under mmu_lock.
 * Return: its tables.
 */
struct kvm_pgtable *kvm_ptlocal_primary(struct kvm_pgtable *first)
{
	struct kvm *kvm = kvm_s2_mmu_to_kvm(first->mmu);

	return tables_of(kvm, kvm->ptlocal.primary);
}

/* Whether KVM's unmapping flushes its whole range. If not, it flushes and cleans each entry. */
static bool unmap_flushes_range(void)
{
	return system_supports_tlb_range() && cpus_have_final_cap(ARM64_HAS_STAGE2_FWB);
}

static int clear_leaf(const struct kvm_pgtable_visit_ctx *ctx, enum kvm_pgtable_walk_flags visit)
{
	struct kvm_pgtable *primary = ctx->arg;

	if (!kvm_pte_valid(ctx->old))
		return 0;
	/* A flush of the primary's entry names its level. */
	if (!unmap_flushes_range() &&
	    mapped_size(seek(primary, ctx->addr)) != kvm_granule_size(ctx->level))
		return -EEXIST;
	WRITE_ONCE(*ctx->ptep, 0);
	ctx->mm_ops->put_page(ctx->ptep);
	return 0;
}

/*
 * Clears the entries of @trees, ahead of KVM's unmapping of the primary, whose flushes go
 * by address and so serve for all. Tables stay, as freeing one would take another flush.
 */
static void unmap_others(struct kvm *kvm, unsigned long trees, u64 start, u64 end)
{
	struct kvm_pgtable *primary = tables_of(kvm, kvm->ptlocal.primary);
	struct kvm_pgtable_walker walker = {
		.cb = clear_leaf,
		.arg = primary,
		.flags = KVM_PGTABLE_WALK_LEAF,
	};
	unsigned int tree;

	/* A block goes whole, and no tree may keep a page that the primary would not clean. */
	if (!unmap_flushes_range()) {
		start = ALIGN_DOWN(start, mapped_size(seek(primary, start)) ?: PAGE_SIZE);
		end = ALIGN(end, mapped_size(seek(primary, end - 1)) ?: PAGE_SIZE);
	}
	for_each_set_bit(tree, &trees, KVM_PTLOCAL_TREES) {
		if (kvm_pgtable_walk(tables_of(kvm, tree), start, end - start, &walker))
			kvm_pgtable_stage2_unmap(tables_of(kvm, tree), start, end - start);
	}
}

/**
 * kvm_ptlocal_apply() - apply a change to a range in every tree
 * @first: tree 0, or a nested guest's tables, which have no other trees
 * @fn: makes the change in one tree
 * @addr: the start of the range
 * @size: its length
 *
 * Return: 0, or an error of @fn.
 */
int kvm_ptlocal_apply(struct kvm_pgtable *first, kvm_ptlocal_range_fn fn, u64 addr, u64 size)
{
	struct kvm *kvm = kvm_s2_mmu_to_kvm(first->mmu);
	unsigned long others = kvm->ptlocal.live & ~BIT(kvm->ptlocal.primary);
	unsigned int tree;
	int err = 0;

	if (first != kvm->arch.mmu.pgt)
		return fn(first, addr, size);
	if (fn == kvm_pgtable_stage2_unmap) {
		if (others && size)
			unmap_others(kvm, others, addr, addr + size);
	} else if (fn != kvm_pgtable_stage2_flush) {
		for_each_set_bit(tree, &others, KVM_PTLOCAL_TREES)
			err = fn(tables_of(kvm, tree), addr, size) ?: err;
	}
	return fn(kvm_ptlocal_primary(first), addr, size) ?: err;
}

/**
 * kvm_ptlocal_test_clear_young() - test the accessed bits of a range in every tree
 * @first: tree 0
 * @addr: the start of the range
 * @size: its length
 * @mkold: also clear them
 *
 * Return: true if any was set.
 */
bool kvm_ptlocal_test_clear_young(struct kvm_pgtable *first, u64 addr, u64 size, bool mkold)
{
	struct kvm *kvm = kvm_s2_mmu_to_kvm(first->mmu);
	bool young = false;
	unsigned int tree;

	for_each_set_bit(tree, &kvm->ptlocal.live, KVM_PTLOCAL_TREES)
		young |= kvm_pgtable_stage2_test_clear_young(tables_of(kvm, tree), addr, size,
							     mkold);
	return young;
}

/**
 * kvm_ptlocal_stock_split() - get the tables that split huge pages from the primary's node
 * @kvm: the VM
 * @cache: where KVM takes them from, and tops up next
 * @pages: its capacity
 *
 * Only the primary is split ahead of dirty logging. Faults split any other tree.
 */
void kvm_ptlocal_stock_split(struct kvm *kvm, struct kvm_mmu_memory_cache *cache, int pages)
{
	unsigned int tree = READ_ONCE(kvm->ptlocal.primary);

	if (tree)
		kvm_ptlocal_stock_cache(kvm, cache, kvm->ptlocal.trees[tree].node, pages, pages);
}

static phys_addr_t find_in(struct kvm_pgtable *pgt, int level, gpa_t addr)
{
	struct spot spot;

	guard(rcu)();
	if (level == PTLOCAL_VM_ROOT)
		return __pa(rcu_dereference(pgt->pgd));
	spot = seek_to(pgt, addr, KVM_PGTABLE_LAST_LEVEL - level);
	return spot.level == KVM_PGTABLE_LAST_LEVEL - level ? __pa(spot.ptep) & PAGE_MASK : 0;
}

phys_addr_t kvm_arch_ptlocal_find(struct kvm *kvm, unsigned int tree, int level, gpa_t addr)
{
	phys_addr_t table = 0;

	read_lock(&kvm->mmu_lock);
	if (kvm->arch.mmu.pgt && (kvm->ptlocal.live & BIT(tree)))
		table = find_in(tables_of(kvm, tree), level, addr);
	read_unlock(&kvm->mmu_lock);
	return table;
}
