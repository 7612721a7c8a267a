// SPDX-License-Identifier: GPL-2.0
/*
 * All that takes longer for a larger VM: filling the trees that vCPUs wish for, freeing
 * the others, and making extents. It holds mmu_lock and SRCU for one table at a time.
 *
 * A tree is filled from the primary one. Faults write to both meanwhile, so at the end
 * it lacks nothing either, and may become the primary. That is how tables migrate, and
 * how they are put in order under a running guest.
 */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>

#include "ptlocal.h"

#define IDLE_TIME		(5 * HZ)
#define RETRY_DELAY_MIN		(2 * HZ)
#define RETRY_DELAY_MAX		(128 * HZ)

/* A fault that races with a fill can leave a hole, and some holes no fill can mend. */
#define REPAIRS_MAX		3

/* No entry maps more. */
#define LARGEST_PAGE		(PUD_SIZE >> PAGE_SHIFT)

/**
 * struct plan - what one run of the worker aims at
 * @wanted: a bit for each tree that vCPUs should walk
 * @stale: a bit for each tree that must be built anew
 * @again: something is left for later
 */
struct plan {
	unsigned long wanted;
	unsigned long stale;
	bool again;
};

static bool is_waiting(const struct kvm_ptlocal_backoff *backoff)
{
	return backoff->delay && time_before(jiffies, backoff->until);
}

/* Waits twice as long each time that the failure comes straight back. */
static void back_off(struct kvm_ptlocal_backoff *backoff)
{
	if (time_after(jiffies, backoff->until + RETRY_DELAY_MAX))
		backoff->delay = 0;
	backoff->delay = clamp(2 * backoff->delay, RETRY_DELAY_MIN, RETRY_DELAY_MAX);
	backoff->until = jiffies + backoff->delay;
}

/*
 * The release notifier empties the trees in turn, and nothing else marks it as running.
 * It needs mmu_lock for writing, so it has not begun if this is false under the lock.
 */
static bool is_dying(struct kvm *kvm)
{
	return !refcount_read(&kvm->users_count) || !atomic_read(&kvm->mm->mm_users);
}

static bool is_allowed(struct kvm_ptlocal *state, unsigned int tree)
{
	return !tree || (READ_ONCE(state->vm.mode) != PTLOCAL_KVM_OFF &&
			 kvm_ptlocal_is_routed(state, state->trees[tree].node));
}

/* The first memslot that ends after @gfn, or NULL. Under SRCU. */
static struct kvm_memory_slot *slot_from(struct kvm *kvm, gfn_t gfn)
{
	struct kvm_memslot_iter iter;

	kvm_for_each_memslot_in_gfn_range(&iter, kvm_memslots(kvm), gfn, U64_MAX)
		return iter.slot;
	return NULL;
}

/* Moves the range on to the next memslot. Start with an @end of 0. */
static bool next_slot(struct kvm *kvm, gpa_t *start, gpa_t *end)
{
	int index = srcu_read_lock(&kvm->srcu);
	struct kvm_memory_slot *slot = slot_from(kvm, gpa_to_gfn(*end));

	if (slot) {
		*start = gfn_to_gpa(slot->base_gfn);
		*end = gfn_to_gpa(slot->base_gfn + slot->npages);
	}
	srcu_read_unlock(&kvm->srcu, index);
	return slot;
}

static void free_dropped(struct kvm_ptlocal *state)
{
	if (!xchg(&state->dropped, false))
		return;
	kvm_arch_ptlocal_free_dropped(kvm_of(state));
	/* A table returns to its place in the order only after a grace period. */
	if (READ_ONCE(state->vm.ordered))
		rcu_barrier();
}

enum step { STEP_ON, STEP_BLOCKED, STEP_DONE, STEP_STOPPED };

/* Under SRCU, and mmu_lock for reading. */
static enum step fill_step(struct kvm *kvm, unsigned int tree, gfn_t *gfn,
			   struct kvm_ptlocal_supply *supply)
{
	struct kvm_ptlocal *state = &kvm->ptlocal;
	struct kvm_memory_slot *slot;
	gfn_t first;

	if (state->heir != tree || is_dying(kvm))
		return STEP_STOPPED;
	slot = slot_from(kvm, *gfn);
	if (!slot)
		return STEP_DONE;

	*gfn = max(*gfn, slot->base_gfn);
	first = round_down(*gfn, LARGEST_PAGE);
	if ((slot->flags & KVM_MEMSLOT_INVALID) ||
	    !kvm_ptlocal_may_copy(kvm, first, first + LARGEST_PAGE))
		return STEP_BLOCKED;
	ptlocal_vm_count(&state->vm, kvm_ptlocal_node_of(state, tree), PTLOCAL_VM_ENTRIES_FILLED,
			 kvm_arch_ptlocal_copy(kvm, slot, gfn, supply));
	return STEP_ON;
}

static bool resupply(struct kvm *kvm, unsigned int tree, struct kvm_ptlocal_supply *supply)
{
	struct kvm_ptlocal *state = &kvm->ptlocal;

	if (!kvm_arch_ptlocal_build(kvm, tree, supply) ||
	    !kvm_ptlocal_provide(kvm, &supply->tables, kvm_ptlocal_node_of(state, tree)))
		WRITE_ONCE(state->starved, true);
	return !READ_ONCE(state->starved);
}

/* From here on, faults write to @tree too. Logging may have begun since the plan was made. */
static bool name_heir(struct kvm *kvm, unsigned int tree)
{
	struct kvm_ptlocal *state = &kvm->ptlocal;
	bool named;

	write_lock(&kvm->mmu_lock);
	named = !READ_ONCE(state->logging) || !is_allowed(state, state->primary);
	if (named) {
		state->heir = tree;
		WRITE_ONCE(state->live, state->live | BIT(tree));
	}
	write_unlock(&kvm->mmu_lock);
	return named;
}

static void end_fill(struct kvm *kvm, unsigned int tree, bool filled, bool promote)
{
	struct kvm_ptlocal *state = &kvm->ptlocal;

	write_lock(&kvm->mmu_lock);
	if (filled && state->heir == tree) {
		if (!test_and_set_bit(tree, &state->ready))
			kvm_ptlocal_count_trees(state, BIT(tree), 1);
		if (promote) {
			kvm_arch_ptlocal_promote(kvm, tree);
			WRITE_ONCE(state->primary, tree);
		}
	}
	state->heir = state->primary;
	write_unlock(&kvm->mmu_lock);
}

/* Gives @tree all that the primary has, and with @promote its rank too. */
static void fill(struct kvm *kvm, unsigned int tree, bool promote)
{
	struct kvm_ptlocal *state = &kvm->ptlocal;
	bool was_allowed = is_allowed(state, tree);
	struct kvm_ptlocal_supply supply = { };
	enum step step = STEP_STOPPED;
	gfn_t gfn = 0;

	if (is_waiting(&state->after_shortage))
		return;
	if (resupply(kvm, tree, &supply) && name_heir(kvm, tree)) {
		do {
			int index = srcu_read_lock(&kvm->srcu);

			read_lock(&kvm->mmu_lock);
			step = fill_step(kvm, tree, &gfn, &supply);
			read_unlock(&kvm->mmu_lock);
			srcu_read_unlock(&kvm->srcu, index);
			if (step == STEP_BLOCKED)
				schedule_timeout_idle(1);
			cond_resched();
		} while (step < STEP_DONE && is_allowed(state, tree) >= was_allowed &&
			 resupply(kvm, tree, &supply));
		end_fill(kvm, tree, step == STEP_DONE, promote);
		kick(kvm);
	}
	kvm_mmu_free_memory_cache(&supply.tables);
	kvm_mmu_free_memory_cache(&supply.headers);
}

static bool ran_lately(struct kvm_vcpu *vcpu)
{
	unsigned long at = READ_ONCE(vcpu->ptlocal.entered_at);

	return at && (READ_ONCE(vcpu->mode) == IN_GUEST_MODE ||
		      time_before(jiffies, at + 2 * LOOK_PERIOD));
}

/* The node of more than half of the vCPUs that are not asleep, or NUMA_NO_NODE. */
static int majority_node(struct kvm *kvm)
{
	int node = NUMA_NO_NODE, lead = 0;
	struct kvm_vcpu *vcpu;
	unsigned long i;

	/* Only a node that outlasts a vote of each against each can have it. */
	kvm_for_each_vcpu(i, vcpu, kvm) {
		if (!ran_lately(vcpu))
			continue;
		if (!lead)
			node = READ_ONCE(vcpu->ptlocal.node);
		lead += READ_ONCE(vcpu->ptlocal.node) == node ? 1 : -1;
	}

	lead = 0;
	kvm_for_each_vcpu(i, vcpu, kvm) {
		if (ran_lately(vcpu))
			lead += READ_ONCE(vcpu->ptlocal.node) == node ? 1 : -1;
	}
	return lead > 0 ? node : NUMA_NO_NODE;
}

static int find_main_node(struct kvm_ptlocal *state)
{
	int main_node = NUMA_NO_NODE;

	if (READ_ONCE(state->vm.mode) == PTLOCAL_KVM_MIGRATE) {
		main_node = majority_node(kvm_of(state));
		if (main_node == NUMA_NO_NODE)
			main_node = READ_ONCE(state->main_node);
		if (!kvm_ptlocal_is_routed(state, main_node))
			main_node = NUMA_NO_NODE;
	}
	if (xchg(&state->main_node, main_node) != main_node)
		kick(kvm_of(state));
	return main_node;
}

static bool keeps_one_tree(struct kvm_ptlocal *state)
{
	return READ_ONCE(state->logging) || is_waiting(&state->after_shortage);
}

static unsigned long wanted_trees(struct kvm_ptlocal *state)
{
	unsigned long i, trees = 0;
	int node = find_main_node(state);
	struct kvm_vcpu *vcpu;
	unsigned int tree;

	if (keeps_one_tree(state) && is_allowed(state, state->primary))
		return BIT(state->primary);
	if (READ_ONCE(state->vm.mode) != PTLOCAL_KVM_REPLICATE)
		return BIT(kvm_ptlocal_tree_on(state, node));

	kvm_for_each_vcpu(i, vcpu, kvm_of(state)) {
		if (READ_ONCE(vcpu->ptlocal.entered_at))
			trees |= BIT(READ_ONCE(vcpu->ptlocal.wish));
	}
	/* Pairs with the barrier in wish_for(), which follows the tree's node. */
	smp_rmb();
	/* A vCPU that sleeps has not heard of the settings. */
	for_each_set_bit(tree, &trees, KVM_PTLOCAL_TREES) {
		if (!is_allowed(state, tree))
			__clear_bit(tree, &trees);
	}
	return trees ?: BIT(is_allowed(state, state->primary) ? state->primary : 0);
}

/* A tree that vCPUs have left stays for a while, as they may come back. */
static bool is_useless(struct kvm_ptlocal *state, struct plan *plan, unsigned int tree)
{
	struct kvm_ptlocal_tree *it = &state->trees[tree];

	if ((plan->stale & BIT(tree)) || !test_bit(tree, &state->ready))
		return true;
	if (plan->wanted & BIT(tree)) {
		WRITE_ONCE(it->wanted_at, jiffies);
		return false;
	}
	plan->again = true;
	return !tree || !is_allowed(state, tree) || keeps_one_tree(state) ||
	       time_after_eq(jiffies, READ_ONCE(it->wanted_at) + IDLE_TIME);
}

static void drop_useless(struct kvm_ptlocal *state, struct plan *plan)
{
	unsigned long useless = 0, others = READ_ONCE(state->live) & ~BIT(state->primary);
	unsigned int tree;

	for_each_set_bit(tree, &others, KVM_PTLOCAL_TREES) {
		if (is_useless(state, plan, tree))
			useless |= BIT(tree);
	}
	if (useless)
		kvm_ptlocal_drop(kvm_of(state), useless);
	plan->stale &= ~useless;
	free_dropped(state);

	for (tree = 0; tree < KVM_PTLOCAL_TREES; tree++) {
		if (state->trees[tree].ordered_for &&
		    !((plan->wanted | READ_ONCE(state->live)) & BIT(tree))) {
			ptlocal_vm_unorder(&state->vm, tree);
			state->trees[tree].ordered_for = 0;
		}
	}
}

/* Both terms only grow, so the sum changes when either does. */
static unsigned long stamp_of(struct kvm_ptlocal *state)
{
	return READ_ONCE(state->slot_changes) + READ_ONCE(state->vm.epoch);
}

/* Gives @tree extents for the memslots as they are. Returns false if some are missing. */
static bool make_extents(struct kvm *kvm, unsigned int tree)
{
	struct kvm_ptlocal *state = &kvm->ptlocal;
	int node = kvm_ptlocal_node_of(state, tree);
	unsigned int outcome = 0;
	gpa_t start, end;

	/* The extents that go make room for the new ones. */
	for (end = 0; next_slot(kvm, &start, &end);)
		ptlocal_vm_keep(&state->vm, tree, start, end);
	ptlocal_vm_prune(&state->vm, tree);

	if (is_waiting(&state->after_disorder))
		return false;
	for (end = 0; next_slot(kvm, &start, &end) && !is_dying(kvm);)
		outcome |= ptlocal_vm_order(&state->vm, tree, node, start, end);
	if (outcome & PTLOCAL_VM_ORDER_ADDED)
		state->trees[tree].repairs = REPAIRS_MAX;
	return !(outcome & PTLOCAL_VM_ORDER_FAILED);
}

static bool needs_repair(struct kvm *kvm, unsigned int tree)
{
	struct kvm_ptlocal_tree *it = &kvm->ptlocal.trees[tree];

	if (!it->repairs || !test_bit(tree, &kvm->ptlocal.ready))
		return false;
	/* Let the faults end that found no extent yet. */
	write_lock(&kvm->mmu_lock);
	write_unlock(&kvm->mmu_lock);
	if (!ptlocal_vm_has_holes(&kvm->ptlocal.vm, tree)) {
		it->repairs = 0;
		return false;
	}
	it->repairs--;
	return true;
}

static void order_trees(struct kvm_ptlocal *state, struct plan *plan)
{
	bool was_waiting = is_waiting(&state->after_disorder), failed = false;
	unsigned int tree;

	for_each_set_bit(tree, &plan->wanted, KVM_PTLOCAL_TREES) {
		struct kvm_ptlocal_tree *it = &state->trees[tree];
		unsigned long stamp = stamp_of(state);

		if (it->ordered_for != stamp) {
			bool whole = make_extents(kvm_of(state), tree);

			/* No stamp is ULONG_MAX, and it is not 0 as some extents may exist. */
			it->ordered_for = whole ? stamp : ULONG_MAX;
			failed |= !whole;
		}
		if (!keeps_one_tree(state) && needs_repair(kvm_of(state), tree))
			plan->stale |= BIT(tree);
		plan->again |= failed || (it->repairs && !READ_ONCE(state->logging));
	}
	if (failed && !was_waiting)
		back_off(&state->after_disorder);
}

/* The tree that takes over from the primary. If no other is wanted, one stands in. */
static unsigned int pick_heir(struct kvm_ptlocal *state, struct plan *plan)
{
	unsigned long others = plan->wanted & ~BIT(state->primary);

	if (others)
		return __ffs(others & READ_ONCE(state->ready) ?: others);
	return state->primary ? 0 : kvm_ptlocal_tree_on(state, kvm_ptlocal_node_of(state, 0));
}

static void carry_out(struct kvm_ptlocal *state, struct plan *plan)
{
	struct kvm *kvm = kvm_of(state);
	unsigned int tree;

	drop_useless(state, plan);
	if (READ_ONCE(state->vm.ordered)) {
		order_trees(state, plan);
		drop_useless(state, plan);
	}
	if (is_useless(state, plan, state->primary)) {
		fill(kvm, pick_heir(state, plan), true);
		drop_useless(state, plan);
	}
	for_each_set_bit(tree, &plan->wanted, KVM_PTLOCAL_TREES) {
		if (!test_bit(tree, &state->ready))
			fill(kvm, tree, !(plan->wanted & BIT(state->primary)));
	}
	drop_useless(state, plan);
	plan->again |= !!(plan->wanted & ~READ_ONCE(state->ready));
}

void kvm_ptlocal_look(struct work_struct *work)
{
	struct kvm_ptlocal *state = container_of(to_delayed_work(work), struct kvm_ptlocal, work);
	struct mem_cgroup *memcg, *old_memcg;
	struct plan plan = { };

	/* Pairs with the cmpxchg() in start(), which follows the first wish. */
	if (smp_load_acquire(&state->home) == NUMA_NO_NODE || is_dying(kvm_of(state)))
		return;

	memcg = get_mem_cgroup_from_mm(state->vm.mm);
	old_memcg = set_active_memcg(memcg);
	do {
		if (READ_ONCE(state->starved)) {
			back_off(&state->after_shortage);
			kvm_ptlocal_drop(kvm_of(state), ULONG_MAX);
			WRITE_ONCE(state->starved, false);
		}
		plan.again = is_waiting(&state->after_shortage);
		plan.wanted = wanted_trees(state);
		plan.stale = 0;
		carry_out(state, &plan);
	} while (READ_ONCE(state->starved) && !is_dying(kvm_of(state)));
	set_active_memcg(old_memcg);
	mem_cgroup_put(memcg);

	if (plan.again)
		look_soon(state);
}
