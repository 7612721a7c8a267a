// SPDX-License-Identifier: GPL-2.0
/*
 * Removes entries above the leaves from a replica that is in use, any number of
 * them with one flush of that replica alone.
 *
 * An entry is first marked as pruned, which hardware takes for absent. Its end
 * comes after the flush. A fill that meets the mark flushes, and ends it early.
 * tree_lock is held throughout, so that nobody else prunes.
 */
#include "core.h"

/* Whether no isolated CPU would be interrupted for @replica, or made to fault. */
bool ptlocal_may_disturb(struct ptlocal_replica *replica)
{
	int cpu;

	for_each_cpu_and(cpu, replica->cpus, arch_ptlocal_cpus(replica->state->mm)) {
		if (ptlocal_cpu_is_isolated(cpu) && !ptlocal_omits(PTLOCAL_OMIT_ISOLATION))
			return false;
	}
	return true;
}

static void free_copy(const struct ptlocal_pair *pair, unsigned int index)
{
	unsigned long *canon = arch_ptlocal_table(READ_ONCE(pair->canon[index]));
	spinlock_t *ptl = ptlocal_lock_leaf(pair->replica->state->mm, pair->canon + index);
	struct ptdesc *copy = ptlocal_find_copy(pair->replica, canon);

	if (copy) {
		ptlocal_check_table(canon, copy);
		ptlocal_save_young(canon, copy);
		ptlocal_chain_del(canon, copy);
	}
	spin_unlock(ptl);
	if (copy)
		ptlocal_table_free(copy);
}

/* Leaves a link or nothing in the place of a pruned entry. Under the canonical table's lock. */
void ptlocal_prune_end(const struct ptlocal_pair *pair, unsigned int index, bool link)
{
	unsigned long canon = READ_ONCE(pair->canon[index]);

	if (pair->level == PTLOCAL_PMD && arch_ptlocal_is_table(canon))
		free_copy(pair, index);
	ptlocal_set(pair->copy + index, pair->level,
		    link ? arch_ptlocal_table_entry(arch_ptlocal_table(canon)) : 0);
}

struct pruning {
	bool (*goes)(const struct ptlocal_pair *pair, unsigned int index);
	bool began;
};

static void begin_table(const struct ptlocal_pair *pair, void *arg)
{
	unsigned int nr = ptlocal_nr_entries(pair->level), i;
	struct pruning *pruning = arg;

	for (i = 0; i < nr; i++) {
		unsigned long entry = READ_ONCE(pair->copy[i]), addr;

		if (!entry || (ptlocal_is_private(entry) && pair->level > PTLOCAL_PMD) ||
		    !pruning->goes(pair, i))
			continue;
		addr = pair->base + i * ptlocal_span(pair->level);
		if (ptlocal_is_locked(pair->replica->state->mm, addr,
				      addr + ptlocal_span(pair->level)))
			continue;
		ptlocal_set(pair->copy + i, pair->level, PTLOCAL_PRUNED);
		pruning->began = true;
	}
}

static void end_table(const struct ptlocal_pair *pair, void *unused)
{
	unsigned int nr = ptlocal_nr_entries(pair->level), i;

	for (i = 0; i < nr; i++) {
		if (ptlocal_is_pruned(READ_ONCE(pair->copy[i])))
			ptlocal_prune_end(pair, i, false);
	}
}

/* Removes each link, copy, huge page and tombstone that @goes, but for those of locked memory. */
void ptlocal_prune(struct ptlocal_replica *replica,
		   bool (*goes)(const struct ptlocal_pair *pair, unsigned int index))
{
	struct pruning pruning = { .goes = goes };
	struct ptlocal_pair root;

	guard(mutex)(&replica->state->tree_lock);
	if (!ptlocal_root_pair(replica, &root))
		return;
	ptlocal_walk(&root, begin_table, &pruning);
	if (!pruning.began)
		return;
	arch_ptlocal_flush_replica(replica);
	ptlocal_walk(&root, end_table, NULL);
}
