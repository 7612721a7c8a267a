// SPDX-License-Identifier: GPL-2.0
/* The tree of a CPU in a storm: its root comes, the CPU picks it, and all of it goes. */
#include "core.h"

#define OWN_ROOT	1

/*
 * A CPU flushes the ASID whenever this changes. Where flushes are broadcast, that
 * includes a CPU without a tree: it must get rid of what local flushes have missed.
 */
static u64 right_choice(struct ptlocal_tracker *tracker, int cpu)
{
	struct ptlocal_tree *tree = &tracker->trees[cpu];
	u64 storm = READ_ONCE(tracker->storms) << 1;

	if (READ_ONCE(tracker->live) && smp_load_acquire(&tree->root) &&	/* see plant() */
	    cpu_active(cpu) && READ_ONCE(tree->parent) == ptlocal_route(tracker->state, cpu))
		return storm | OWN_ROOT;
	return ARCH_PTLOCAL_SENDS_IPIS ? 0 : storm;
}

bool ptlocal_tree_is_picked(struct ptlocal *state, int cpu)
{
	struct ptlocal_tracker *tracker = READ_ONCE(state->tracker);

	return !tracker || READ_ONCE(tracker->trees[cpu].choice) == right_choice(tracker, cpu);
}

static void choose(struct ptlocal_tracker *tracker, u64 choice)
{
	int cpu = smp_processor_id();
	struct ptlocal_tree *tree = &tracker->trees[cpu];

	ptlocal_assign_cpu(cpu, tracker->others, !(choice & OWN_ROOT));
	ptlocal_assign_cpu(cpu, tracker->walkers, choice & OWN_ROOT);
	WRITE_ONCE(tree->walked, choice & OWN_ROOT ? READ_ONCE(tree->root) : NULL);
	WRITE_ONCE(tree->choice, choice);
	/* Either ptlocal_apply_routes() and a flush see this, or we see what they changed. */
	smp_mb();
}

/* Interrupts are off, here and in the next. Returns true if the ASID must be flushed. */
bool ptlocal_pick_tree(struct ptlocal *state)
{
	struct ptlocal_tracker *tracker = READ_ONCE(state->tracker);
	int cpu = smp_processor_id();
	bool changed = false;
	u64 choice;

	while (tracker && (choice = right_choice(tracker, cpu)) != tracker->trees[cpu].choice) {
		choose(tracker, choice);
		changed = true;
	}
	return changed;
}

void ptlocal_leave_tree(struct ptlocal *state)
{
	struct ptlocal_tree *tree = ptlocal_walked_tree(state, smp_processor_id());

	if (tree)
		choose(state->tracker, ARCH_PTLOCAL_SENDS_IPIS ? 0 : tree->choice & ~OWN_ROOT);
}

/* For a process with a tracker: whether its last storm no longer concerns this CPU. */
bool ptlocal_storm_has_passed(struct ptlocal *state)
{
	return !READ_ONCE(state->tracker->live) &&
	       ptlocal_tree_is_picked(state, smp_processor_id());
}

/* An isolated CPU would rather have the IPIs that it knows than new misses. */
bool ptlocal_lacks_tree(struct ptlocal *state, int cpu)
{
	struct ptlocal_tracker *tracker = READ_ONCE(state->tracker);

	return tracker && READ_ONCE(tracker->live) && !READ_ONCE(tracker->trees[cpu].root) &&
	       !ptlocal_cpu_is_isolated(cpu);
}

static bool plant(struct ptlocal_tracker *tracker, int cpu, unsigned long *root)
{
	struct ptlocal_tree *tree = &tracker->trees[cpu];
	struct ptlocal *state = tracker->state;
	bool lacks;

	spin_lock(&state->mm->page_table_lock);
	raw_spin_lock_irq(&tree->lock);
	lacks = ptlocal_lacks_tree(state, cpu);
	if (lacks) {
		arch_ptlocal_update_root(state->mm, (pgd_t *)root);
		WRITE_ONCE(tree->parent, ptlocal_route(state, cpu));
		cpumask_set_cpu(cpu, tracker->built);
		/* A flush that misses the bit comes before the first refill. */
		smp_mb__after_atomic();
		smp_store_release(&tree->root, root);	/* after its parent */
	}
	raw_spin_unlock_irq(&tree->lock);
	spin_unlock(&state->mm->page_table_lock);
	return lacks;
}

/* Gives @cpu a root, if it should have one. It may sleep. */
void ptlocal_build_tree(struct ptlocal *state, int cpu)
{
	struct ptdesc *root;

	if (!ptlocal_lacks_tree(state, cpu))
		return;
	ptlocal_credit(state->tracker, PTLOCAL_FIRST_CREDIT);
	root = ptlocal_tree_table_alloc(state->tracker, cpu, arch_ptlocal_top_level());
	if (!root)
		return;
	arch_ptlocal_init_root(state->mm, root);
	if (!plant(state->tracker, cpu, ptdesc_address(root))) {
		arch_ptlocal_exit_root(root);
		ptlocal_tree_table_free(root);
	}
}

/* Frees a table that no tree leads to any more, and those under it. */
void ptlocal_free_subtree(unsigned long *table)
{
	int level = ptlocal_level_of(virt_to_ptdesc(table));
	unsigned int nr = ptlocal_nr_entries(level), i;

	for (i = 0; level > PTLOCAL_PTE && i < nr; i++) {
		if (ptlocal_is_private(table[i]))
			ptlocal_free_subtree(arch_ptlocal_table(table[i]));
	}
	ptlocal_tree_table_free(virt_to_ptdesc(table));
}

/* The tracker is not live, and each CPU has left its tree or is leaving with interrupts off. */
void ptlocal_free_trees(struct ptlocal_tracker *tracker)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct ptlocal_tree *tree = &tracker->trees[cpu];
		unsigned long *root;

		scoped_guard(raw_spinlock_irqsave, &tree->lock) {
			root = tree->root;
			WRITE_ONCE(tree->root, NULL);
			/* The page may become another process's root, on this very CPU. */
			WRITE_ONCE(tree->walked, NULL);
			cpumask_clear_cpu(cpu, tracker->built);
		}
		if (root) {
			arch_ptlocal_exit_root(virt_to_ptdesc(root));
			ptlocal_free_subtree(root);
			cond_resched();
		}
	}
}
