// SPDX-License-Identifier: GPL-2.0
/*
 * The checker for the CPUs' trees. Like a TLB, a tree may be behind the canonical
 * one until the flush comes. So an entry is wrong only if it stays wrong.
 */
#include <linux/delay.h>

#include "core.h"

/* How long a flush may be in coming. */
#define PATIENCE	(10 * HZ)

struct suspect {
	struct ptlocal_tree *tree;
	struct mm_struct *mm;
	unsigned long addr;	/* where to go on from */
	unsigned long entry;
	const char *problem;
};

static const char *check_link(struct suspect *suspect, int level)
{
	void *parent = ptlocal_parent_root(suspect->tree, suspect->mm);
	unsigned long source;
	int found;

	source = READ_ONCE(*ptlocal_find_entry(parent, suspect->addr, level, &found));
	if (found != level || !arch_ptlocal_is_table(source) ||
	    arch_ptlocal_table(source) != arch_ptlocal_table(suspect->entry))
		return "a CPU's tree keeps a link to a table that has gone";
	return NULL;
}

/* A page may gain rights without a flush. */
static const char *check_page(struct suspect *suspect, int level)
{
	unsigned long entry = suspect->entry | ARCH_PTLOCAL_ACCESSED, canon;
	int found;

	canon = arch_ptlocal_derive(READ_ONCE(*ptlocal_find_entry(suspect->mm->pgd, suspect->addr,
								  PTLOCAL_PTE, &found)));
	if (found != level || !canon || pte_pfn(__pte(canon)) != pte_pfn(__pte(entry)))
		return "a CPU's tree keeps a page that has gone";
	if (!(canon & ARCH_PTLOCAL_ACCESSED))
		return "a CPU's tree hides the use of a page that was aged";
	if (arch_ptlocal_allows(entry, true) && !arch_ptlocal_allows(canon, true))
		return "a CPU's tree keeps a page writable";
	return NULL;
}

/* Stops at the first entry from the suspect's address on that is wrong just now. */
static bool find_suspect(struct suspect *suspect, unsigned long *table, int level)
{
	unsigned int nr = ptlocal_nr_entries(level), i = ptlocal_index(suspect->addr, level);

	for (; i < nr; i++) {
		unsigned long entry = READ_ONCE(table[i]);
		unsigned long next = ALIGN(suspect->addr + 1, ptlocal_span(level));

		suspect->entry = entry & ~ARCH_PTLOCAL_ACCESSED;
		suspect->problem = NULL;
		if (level > PTLOCAL_PTE && ptlocal_is_private(entry))
			find_suspect(suspect, arch_ptlocal_table(entry), level - 1);
		else if (level > PTLOCAL_PTE && ptlocal_is_link(entry))
			suspect->problem = check_link(suspect, level);
		else if (arch_ptlocal_present(entry))
			suspect->problem = check_page(suspect, level);
		if (suspect->problem)
			return true;
		if (entry)
			atomic_long_inc(&ptlocal_checked_entries);
		suspect->addr = next;
	}
	return false;
}

static void check_tree(struct mm_struct *mm, struct ptlocal_tree *tree)
{
	struct suspect suspect = { .tree = tree, .mm = mm }, last = {};
	unsigned long since = jiffies;

	for (;;) {
		scoped_guard(raw_spinlock_irqsave, &tree->lock) {
			if (!tree->root ||
			    !find_suspect(&suspect, tree->root, arch_ptlocal_top_level()))
				return;
		}
		if (suspect.addr != last.addr || suspect.entry != last.entry)
			since = jiffies;
		if (time_after(jiffies, since + (READ_ONCE(ptlocal_ever_omitted) ? HZ : PATIENCE)))
			break;
		last = suspect;
		msleep(20);
	}
	ptlocal_check_failed(suspect.problem);
}

/* Under ptlocal.lock. */
void ptlocal_check_trees(struct ptlocal *state)
{
	struct ptlocal_tracker *tracker = ptlocal_active_tracker(state);
	int cpu;

	for_each_cpu(cpu, tracker ? tracker->built : cpu_none_mask)
		check_tree(state->mm, &tracker->trees[cpu]);
}
