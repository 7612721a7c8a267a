// SPDX-License-Identifier: GPL-2.0
/*
 * Which tree of second-level tables each vCPU walks.
 *
 * Tree 0 is KVM's as it always was, and each other one is bound to a node. Every
 * change that KVM makes to a range goes to all trees, under mmu_lock. A fault maps
 * its page in the vCPU's tree and in the primary one, which therefore lacks nothing.
 * So any other tree may be dropped at any time, and its vCPUs go on without a fault.
 *
 * Under kvm=replicate a vCPU wishes for the tree of the node where it runs. Under
 * kvm=migrate all wish for that of the node where most of them run. Each stays where
 * it is until the worker has filled that tree.
 *
 * This file is what vCPUs and the VMM run. Nothing in it waits for the worker, or
 * takes longer for a larger VM.
 */
#include <linux/sizes.h>

#include "ptlocal.h"

/* A fault needs at most five tables in a tree. One that runs short is repeated. */
#define CACHE_LOW		10
#define CACHE_HIGH		16

/* More than this is a migration. Less may be a frame buffer, which is logged for good. */
#define FEW_LOGGED_PAGES	(SZ_512M >> PAGE_SHIFT)

static void look_now(struct kvm_ptlocal *state)
{
	mod_delayed_work(ptlocal_unbound_wq, &state->work, 0);
}

/* Returns the tree of @node, added if need be, or tree 0 if there are too many. */
unsigned int kvm_ptlocal_tree_on(struct kvm_ptlocal *state, int node)
{
	unsigned int tree, known = smp_load_acquire(&state->nr_trees);	/* see below */

	for (tree = 0; tree < known; tree++) {
		if (state->trees[tree].node == node)
			return tree;
	}
	if (tree == KVM_PTLOCAL_TREES)
		return 0;

	spin_lock(&state->lock);
	while (tree < state->nr_trees && state->trees[tree].node != node)
		tree++;
	if (tree == KVM_PTLOCAL_TREES) {
		tree = 0;
	} else if (tree == state->nr_trees) {
		state->trees[tree].node = node;
		smp_store_release(&state->nr_trees, tree + 1);	/* after its node */
	}
	spin_unlock(&state->lock);
	return tree;
}

/* Tree 0 has no node of its own. What the worker makes for it goes where the VM started. */
int kvm_ptlocal_node_of(struct kvm_ptlocal *state, unsigned int tree)
{
	int node = state->trees[tree].node;

	if (node == NUMA_NO_NODE)
		node = READ_ONCE(state->vm.route[state->home]);
	if (node == NUMA_NO_NODE)
		node = first_node(state->vm.allowed);
	/* A cpuset may be rewriting the mask. */
	return node < MAX_NUMNODES ? node : state->home;
}

bool kvm_ptlocal_is_routed(struct kvm_ptlocal *state, int node)
{
	int from;

	for_each_node(from) {
		if (READ_ONCE(state->vm.route[from]) == node)
			return true;
	}
	return false;
}

/* Fills @cache up to @pages, from @node if it can. Returns false if some were not to be had. */
bool kvm_ptlocal_stock_cache(struct kvm *kvm, struct kvm_mmu_memory_cache *cache, int node,
			     int capacity, int pages)
{
	if (!cache->objects) {
		cache->objects = kvmalloc_array(capacity, sizeof(void *),
						GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
		if (!cache->objects)
			return false;
		cache->capacity = capacity;
	}

	while (cache->nobjs < min(pages, cache->capacity)) {
		struct page *page = ptlocal_vm_alloc(&kvm->ptlocal.vm, node, 0);

		if (!page)
			return false;
		if (cache->init_value)
			memset64(page_address(page), cache->init_value, PAGE_SIZE / sizeof(u64));
		cache->objects[cache->nobjs++] = page_address(page);
	}
	return true;
}

/* Gets the tables for one fault, or for one step of a fill. */
bool kvm_ptlocal_provide(struct kvm *kvm, struct kvm_mmu_memory_cache *cache, int node)
{
	return cache->nobjs >= CACHE_LOW ||
	       kvm_ptlocal_stock_cache(kvm, cache, node, KVM_ARCH_NR_OBJS_PER_MEMORY_CACHE,
				       CACHE_HIGH);
}

/*
 * A page that suits a new table of @tree better than @table does, or NULL: its place
 * in the order, or else one on the tree's node. The caller clears it and frees @table.
 * @level counts from 0 for the leaves, and is PTLOCAL_VM_ROOT for no order. It does not sleep.
 */
void *kvm_ptlocal_better_table(struct kvm *kvm, unsigned int tree, int level, gpa_t addr,
			       void *table)
{
	struct ptlocal_vm *vm = &kvm->ptlocal.vm;
	int node = kvm->ptlocal.trees[tree].node;
	struct page *page = NULL;

	if (READ_ONCE(vm->ordered) && level >= 0 && level < PTLOCAL_VM_LEVELS)
		page = ptlocal_vm_borrow(vm, tree, level, addr);
	if (!page && tree && page_to_nid(virt_to_page(table)) != node)
		page = ptlocal_vm_alloc_instead(vm, node);
	return page ? page_address(page) : NULL;
}

/*
 * Whether entries for these pages may be copied from tree to tree. The caller holds
 * SRCU, and mmu_lock for reading. An invalidation or a change of a memslot goes through
 * the trees in turn and lets go of the lock, so a copy could bring back what it removed.
 */
bool kvm_ptlocal_may_copy(struct kvm *kvm, gfn_t first, gfn_t end)
{
	if (READ_ONCE(kvm->ptlocal.changing))
		return false;
	return !kvm->mmu_invalidate_in_progress || end <= kvm->mmu_invalidate_range_start ||
	       first >= kvm->mmu_invalidate_range_end;
}

/* Gives the pages around @gfn that a fault may copy, all in one leaf table, or returns false. */
bool kvm_ptlocal_fill_range(struct kvm *kvm, const struct kvm_memory_slot *slot, gfn_t gfn,
			    gfn_t *first, gfn_t *end)
{
	unsigned long pages = BIT(READ_ONCE(kvm->ptlocal.vm.prefetch));

	*first = max(round_down(gfn, pages), slot->base_gfn);
	*end = min(round_down(gfn, pages) + pages, slot->base_gfn + slot->npages);
	return kvm_ptlocal_may_copy(kvm, *first, *end);
}

/* A fault in @tree was on a page that the primary maps, and has copied @entries more. */
void kvm_ptlocal_count_fill(struct kvm *kvm, unsigned int tree, unsigned int entries)
{
	struct kvm_ptlocal *state = &kvm->ptlocal;
	int node = kvm_ptlocal_node_of(state, tree);

	ptlocal_vm_count(&state->vm, node, PTLOCAL_VM_FILLS, 1);
	ptlocal_vm_count(&state->vm, node, PTLOCAL_VM_ENTRIES_FILLED, entries);
}

void kvm_ptlocal_count_trees(struct kvm_ptlocal *state, unsigned long trees, long change)
{
	unsigned int tree = 1;

	for_each_set_bit_from(tree, &trees, KVM_PTLOCAL_TREES)
		ptlocal_vm_count(&state->vm, state->trees[tree].node, PTLOCAL_VM_REPLICAS, change);
}

/* Gives up @trees, but never the primary. The worker must then free their tables. */
void kvm_ptlocal_drop(struct kvm *kvm, unsigned long trees)
{
	struct kvm_ptlocal *state = &kvm->ptlocal;

	write_lock(&kvm->mmu_lock);
	trees &= state->live & ~BIT(state->primary);
	if (trees) {
		kvm_ptlocal_count_trees(state, trees & state->ready, -1);
		WRITE_ONCE(state->ready, state->ready & ~trees);
		WRITE_ONCE(state->live, state->live & ~trees);
		if (trees & BIT(state->heir))
			state->heir = state->primary;
		kvm_arch_ptlocal_drop(kvm, trees);
		WRITE_ONCE(state->dropped, true);
	}
	write_unlock(&kvm->mmu_lock);
}

static int pick_node(struct kvm_vcpu *vcpu)
{
	struct kvm_ptlocal *state = &vcpu->kvm->ptlocal;
	enum ptlocal_kvm_mode mode = READ_ONCE(state->vm.mode);
	int here, main_node;

	if (mode == PTLOCAL_KVM_OFF)
		return NUMA_NO_NODE;

	/* If the thread moves before it enters, its next exit puts that right. */
	here = READ_ONCE(state->vm.route[cpu_to_node(raw_smp_processor_id())]);
	WRITE_ONCE(vcpu->ptlocal.node, here);
	WRITE_ONCE(vcpu->ptlocal.entered_at, jiffies ?: 1);
	if (mode == PTLOCAL_KVM_REPLICATE)
		return here;

	main_node = READ_ONCE(state->main_node);
	if (here != main_node)
		look_soon(state);
	return main_node;
}

static void wish_for(struct kvm_vcpu *vcpu, int node)
{
	struct kvm_ptlocal *state = &vcpu->kvm->ptlocal;
	struct kvm_ptlocal_tree *old = &state->trees[vcpu->ptlocal.wish];
	unsigned int tree;

	if (old->node == node)
		return;
	tree = kvm_ptlocal_tree_on(state, node);
	if (tree == vcpu->ptlocal.wish)
		return;
	WRITE_ONCE(old->wanted_at, jiffies);
	WRITE_ONCE(vcpu->ptlocal.wish, tree);
	/* A worker that starts after the test of its pending bit must see the wish. */
	smp_mb();
	if (READ_ONCE(state->ready) & BIT(tree))
		look_soon(state);
	else
		look_now(state);
}

/*
 * While there are several trees, the memory for the next fault is got here, so that
 * KVM's own top-up, which may kill, finds nothing to do.
 */
static unsigned int pick_tree(struct kvm_vcpu *vcpu)
{
	struct kvm_ptlocal *state = &vcpu->kvm->ptlocal;
	unsigned long ready = READ_ONCE(state->ready);
	unsigned int primary = READ_ONCE(state->primary), tree = vcpu->ptlocal.wish;

	if (READ_ONCE(state->live) == BIT(primary) || READ_ONCE(state->starved))
		return primary;
	if (!(ready & BIT(tree)))
		tree = ready & BIT(vcpu->ptlocal.tree) ? vcpu->ptlocal.tree : primary;
	if (kvm_ptlocal_provide(vcpu->kvm, kvm_arch_ptlocal_cache(vcpu), state->trees[tree].node))
		return tree;

	WRITE_ONCE(state->starved, true);
	look_now(state);
	return primary;
}

/* Starts the worker, unless the VM can have no tree but KVM's. */
static bool start(struct kvm_vcpu *vcpu)
{
	struct kvm_ptlocal *state = &vcpu->kvm->ptlocal;
	const char *refusal = kvm_arch_ptlocal_refusal(vcpu->kvm);

	if (refusal) {
		if (READ_ONCE(state->vm.mode))
			pr_warn_once("ptlocal: the kvm setting has no effect %s\n", refusal);
		return false;
	}
	wish_for(vcpu, pick_node(vcpu));
	cmpxchg(&state->home, NUMA_NO_NODE, cpu_to_node(raw_smp_processor_id()));
	look_now(state);
	return true;
}

static noinline void follow_wish(struct kvm_vcpu *vcpu)
{
	struct kvm_ptlocal *state = &vcpu->kvm->ptlocal;
	unsigned int tree;

	if (unlikely(READ_ONCE(state->home) == NUMA_NO_NODE) && !start(vcpu))
		return;

	wish_for(vcpu, pick_node(vcpu));
	tree = pick_tree(vcpu);
	if (tree == vcpu->ptlocal.tree)
		return;

	WRITE_ONCE(vcpu->ptlocal.tree, tree);
	kvm_arch_ptlocal_switch(vcpu);
	if (tree)
		ptlocal_vm_count(&state->vm, state->trees[tree].node, PTLOCAL_VM_SWITCHES, 1);
}

void __kvm_ptlocal_prepare(struct kvm_vcpu *vcpu)
{
	struct kvm_ptlocal *state = &vcpu->kvm->ptlocal;

	if (!READ_ONCE(state->logging) || vcpu->ptlocal.tree != READ_ONCE(state->primary))
		follow_wish(vcpu);
}

static unsigned long logged_pages(const struct kvm_memory_slot *slot)
{
	return slot && kvm_slot_dirty_track_enabled(slot) ? slot->npages : 0;
}

static bool logs_much(struct kvm *kvm)
{
	return kvm->ptlocal.logged_pages > min(kvm->nr_memslot_pages / 2, FEW_LOGGED_PAGES);
}

/**
 * kvm_ptlocal_begin_slot_change() - stop copies between trees, and keep one tree for a migration
 * @kvm: the VM
 * @old: the memslot as it is, or NULL
 * @new: as it will be, or NULL
 *
 * Each tree would repeat the splitting, the clearing and the write faults.
 *
 * Context: Under slots_lock, before the new memslots are installed and SRCU is waited for.
 */
void kvm_ptlocal_begin_slot_change(struct kvm *kvm, const struct kvm_memory_slot *old,
				   const struct kvm_memory_slot *new)
{
	struct kvm_ptlocal *state = &kvm->ptlocal;

	WRITE_ONCE(state->changing, true);
	state->logged_pages += logged_pages(new) - logged_pages(old);
	if (logged_pages(new) && logs_much(kvm) && !state->logging) {
		WRITE_ONCE(state->logging, true);
		kvm_ptlocal_drop(kvm, ULONG_MAX);
	}
}

/**
 * kvm_ptlocal_end_slot_change() - have the worker look at the new memslots
 * @kvm: the VM
 *
 * Context: Under slots_lock, after KVM has applied the change to every tree.
 */
void kvm_ptlocal_end_slot_change(struct kvm *kvm)
{
	struct kvm_ptlocal *state = &kvm->ptlocal;
	bool was_logging = state->logging;

	WRITE_ONCE(state->logging, logs_much(kvm));
	WRITE_ONCE(state->slot_changes, state->slot_changes + 1);
	WRITE_ONCE(state->changing, false);
	/* As in wish_for(). */
	smp_mb();
	if (READ_ONCE(state->home) == NUMA_NO_NODE)
		return;
	if (was_logging && !state->logging)
		kick(kvm);
	/* Changes come in bursts. */
	look_soon(state);
}

static void settings_changed(struct ptlocal_vm *vm)
{
	struct kvm_ptlocal *state = container_of(vm, struct kvm_ptlocal, vm);
	int main_node = READ_ONCE(state->main_node);

	if (!vm->mode && !vm->ordered && READ_ONCE(state->nr_trees) == 1)
		return;
	/* The worker finds the new one, but no vCPU may wish for a node outside the cpuset. */
	if (!kvm_ptlocal_is_routed(state, main_node))
		cmpxchg(&state->main_node, main_node, NUMA_NO_NODE);
	kick(kvm_of(state));
	look_now(state);
}

static phys_addr_t find_table(struct ptlocal_vm *vm, unsigned int tree, int level, u64 addr)
{
	return kvm_arch_ptlocal_find(container_of(vm, struct kvm, ptlocal.vm), tree, level, addr);
}

/**
 * kvm_ptlocal_create() - have a new VM follow its process's settings
 * @kvm: the VM
 */
void kvm_ptlocal_create(struct kvm *kvm)
{
	struct kvm_ptlocal *state = &kvm->ptlocal;

	spin_lock_init(&state->lock);
	INIT_DELAYED_WORK(&state->work, kvm_ptlocal_look);
	INIT_LIST_HEAD(&state->unlinked);
	state->trees[0].node = NUMA_NO_NODE;
	state->nr_trees = 1;
	state->live = BIT(0);
	state->ready = BIT(0);
	state->main_node = NUMA_NO_NODE;
	state->home = NUMA_NO_NODE;
	state->slot_changes = 1;
	state->vm.mm = kvm->mm;
	state->vm.changed = settings_changed;
	state->vm.find_table = find_table;
	ptlocal_vm_register(&state->vm);
}

/**
 * kvm_ptlocal_destroy() - free a VM's trees
 * @kvm: the VM, whose MMU notifier is gone
 */
void kvm_ptlocal_destroy(struct kvm *kvm)
{
	struct kvm_ptlocal *state = &kvm->ptlocal;

	/* For good, as x86 has yet to delete its own memslots. */
	disable_delayed_work_sync(&state->work);
	ptlocal_vm_unregister(&state->vm);
	kvm_ptlocal_count_trees(state, state->ready, -1);
	kvm_arch_ptlocal_destroy(kvm);
}
