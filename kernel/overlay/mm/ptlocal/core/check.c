// SPDX-License-Identifier: GPL-2.0
/*
 * The checker: compares replicas with the canonical tree. A write that no hook
 * saw shows here before it becomes a use after free. It also asserts what the
 * architecture requires and an emulator would forgive.
 *
 * It takes the locks that writers hold, so it can run beside any load.
 */
#include <linux/hugetlb.h>
#include <linux/smp.h>

#include "core.h"

atomic_long_t ptlocal_checked_entries;
atomic_long_t ptlocal_check_failures;

/* Entries hold physical addresses, so none is printed. */
static __printf(1, 2) void fail(const char *fmt, ...)
{
	static DEFINE_RATELIMIT_STATE(limit, 5 * HZ, 5);
	struct va_format vaf = { .fmt = fmt };
	va_list args;

	atomic_long_inc(&ptlocal_check_failures);
	if (READ_ONCE(ptlocal_ever_omitted) || !__ratelimit(&limit))
		return;

	va_start(args, fmt);
	vaf.va = &args;
	WARN(1, "ptlocal: %pV\n", &vaf);
	va_end(args);
}

void ptlocal_check_failed(const char *what)
{
	fail("%s", what);
}

void ptlocal_check_store(unsigned long old, unsigned long new)
{
	if (arch_ptlocal_present(old) && arch_ptlocal_present(new) &&
	    arch_ptlocal_needs_break(old | ARCH_PTLOCAL_ACCESSED, new | ARCH_PTLOCAL_ACCESSED))
		fail("a live entry is replaced without a break");
}

/* Since the copy was made, hardware may have used either entry, and dirtied the canonical one. */
static const char *check_page(unsigned long canon, unsigned long entry)
{
	canon |= ARCH_PTLOCAL_ACCESSED;
	entry = (entry & ~ARCH_PTLOCAL_NOTES) | ARCH_PTLOCAL_ACCESSED;
	if (entry != arch_ptlocal_derive(canon) &&
	    entry != arch_ptlocal_derive(arch_ptlocal_clean(canon)))
		return "maps what the canonical entry does not";
	return NULL;
}

static const char *check_pointer(struct ptlocal_replica *replica, int level, unsigned long addr,
				 unsigned long canon, unsigned long entry)
{
	struct ptdesc *child = virt_to_ptdesc(arch_ptlocal_table(entry)), *copy;
	unsigned long *table = arch_ptlocal_table(canon);

	if (!arch_ptlocal_is_table(canon))
		return "points at a table where the canonical entry has none";
	if (!ptlocal_is_private(entry))
		return arch_ptlocal_table(entry) == table ? NULL : "links to the wrong table";

	if (ptlocal_replica_of(child) != replica || ptlocal_level_of(child) != level - 1 ||
	    child->pt_index != addr)
		return "points at a table that belongs elsewhere";
	if (page_to_nid(ptdesc_page(child)) != replica->node)
		return "points at a table on the wrong node";
	if (level == PTLOCAL_PUD && hugetlb_pmd_shared((pte_t *)table))
		return "copies a PMD table that other processes write";

	/* A PMD table's chain is not under its parent's lock: see check_pair(). */
	if (level == PTLOCAL_PUD)
		return NULL;
	for_each_copy(copy, virt_to_ptdesc(table)->ptlocal_next) {
		if (copy == child)
			return NULL;
	}
	return "points at a table that is not kept in step";
}

/* Under the lock of @canon, or when nobody else can write it. */
void ptlocal_check_table(unsigned long *canon, struct ptdesc *copy)
{
	struct ptlocal_replica *replica = ptlocal_replica_of(copy);
	int level = ptlocal_level_of(copy);
	unsigned long base = level == arch_ptlocal_top_level() ? 0 : copy->pt_index;
	unsigned int nr = ptlocal_nr_entries(level), checked = 0, i;
	unsigned long *table = ptdesc_address(copy);

	for (i = 0; i < nr; i++) {
		unsigned long entry = READ_ONCE(table[i]), addr;
		const char *problem;

		if (!arch_ptlocal_present(entry))
			continue;

		addr = base + i * ptlocal_span(level);
		if (level != PTLOCAL_PTE && arch_ptlocal_is_table(entry))
			problem = check_pointer(replica, level, addr, READ_ONCE(canon[i]), entry);
		else
			problem = check_page(READ_ONCE(canon[i]), entry);
		if (problem)
			fail("node %d, level %d, address %#lx: the entry %s",
			     ptlocal_domain_of(replica), level, addr, problem);
		checked++;
	}
	atomic_long_add(checked, &ptlocal_checked_entries);
}

static void check_pair(const struct ptlocal_pair *pair, void *unused)
{
	struct ptdesc *copy = virt_to_ptdesc(pair->copy);
	struct ptlocal_pair leaf;
	unsigned int i;

	if (ptlocal_find_copy(pair->replica, pair->canon) != copy)
		fail("node %d, level %d, address %#lx: the table is not kept in step",
		     ptlocal_domain_of(pair->replica), pair->level, pair->base);
	ptlocal_check_table(pair->canon, copy);

	for (i = 0; pair->level == PTLOCAL_PMD && i < PTRS_PER_PTE; i++) {
		spinlock_t *ptl;

		if (!ptlocal_child_pair(pair, i, &leaf))
			continue;
		ptl = ptlocal_lock_leaf(pair->replica->state->mm, pair->canon + i);
		ptlocal_check_table(leaf.canon, virt_to_ptdesc(leaf.copy));
		spin_unlock(ptl);
	}
}

/* Under tree_lock. */
void ptlocal_check_replica(struct ptlocal_replica *replica)
{
	struct ptlocal_pair root;

	if (ptlocal_root_pair(replica, &root))
		ptlocal_walk(&root, check_pair, NULL);
}

static void check_cpu(void *arg)
{
	struct ptlocal *state = arg;
	const char *problem = arch_ptlocal_check_cpu(state->mm, __ptlocal_root(state->mm));
	struct ptlocal_replica *replica;
	int cpu = smp_processor_id();

	for_each_replica(replica, state) {
		if (cpumask_test_cpu(cpu, replica->cpus) != (state->loaded[cpu] == replica))
			problem = "it is in the mask of another replica than it has loaded";
	}
	if (problem)
		fail("CPU %d: %s", smp_processor_id(), problem);
}

/* The caller is a user of the mm. */
void ptlocal_check_state(struct ptlocal *state)
{
	struct ptlocal_replica *replica;

	mutex_lock(&state->lock);
	if (state->nr_replicas || state->tracker)
		on_each_cpu_mask(arch_ptlocal_cpus(state->mm), check_cpu, state, true);
	ptlocal_check_trees(state);
	mutex_unlock(&state->lock);

	mutex_lock(&state->tree_lock);
	for_each_replica(replica, state)
		ptlocal_check_replica(replica);
	mutex_unlock(&state->tree_lock);
}
