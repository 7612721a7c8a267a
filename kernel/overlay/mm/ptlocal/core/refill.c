// SPDX-License-Identifier: GPL-2.0
/*
 * Adds entries to this CPU's tree, as hardware adds them to a TLB: by reading the
 * canonical tree without its locks. Interrupts are off, which keeps the tables. So
 * most misses end before Linux's fault handler begins.
 */
#include "core.h"

/* A miss also copies the rest of an aligned run of so many entries, and a fault of fewer. */
#define MISS_RUN	128
#define FAULT_RUN	16
/* A tree keeps its costs to itself up to here. */
#define DEBT_MAX	(8 * PTLOCAL_PRICE_MISS)

enum outcome {
	UNCHANGED,	/* the tree is not what keeps the access from going on */
	LINKED,		/* it has a new link */
	MAPPED,		/* it has a new entry for the page */
	NEEDS_TABLE,
	IMPOSSIBLE,	/* no tree can hold this page */
};

struct refill {
	struct ptlocal *state;
	unsigned long addr;
	bool write;
	bool may_sleep;
	bool ahead;			/* the CPU need not be walking its tree */
	int cpu;			/* for which a table is needed, and at which level */
	int level;
	struct ptdesc *table;		/* one that it asked for */
	unsigned long *garbage;		/* one that it has taken out */
};

static void count(struct refill *refill, enum ptlocal_stat stat)
{
	ptlocal_count(ptlocal_cpu_domain(refill->state, smp_processor_id()), stat, 1);
}

/* Enters this CPU among the range's users, and then finds the page and its @level, or NULL. */
static unsigned long *find_page(struct refill *refill, struct ptlocal_region *region, int *level)
{
	unsigned int index = ptlocal_index(refill->addr, PTLOCAL_PMD);
	unsigned long *canon;

	if (region && !cpumask_test_cpu(smp_processor_id(), ptlocal_range_users(region, index))) {
		cpumask_set_cpu(smp_processor_id(), ptlocal_range_users(region, index));
		smp_mb__after_atomic();		/* see tracker.h */
	}
	canon = ptlocal_find_entry(refill->state->mm->pgd, refill->addr, PTLOCAL_PTE, level);
	if (!arch_ptlocal_present(READ_ONCE(*canon)))
		return NULL;
	if (region && *level == PTLOCAL_PMD && !test_bit(index, region->has_pages)) {
		set_bit(index, region->has_pages);
		smp_mb__after_atomic();		/* likewise */
	}
	return canon;
}

/* The level of the tree's last entry on the way to a page of @page_level. */
static int last_level(struct refill *refill, struct ptlocal_region *region, int page_level)
{
	unsigned int index = ptlocal_index(refill->addr, PTLOCAL_PMD);
	int level = arch_ptlocal_top_level();

	if (region && ptlocal_storms_are(PTLOCAL_STORMS_FORCED))
		ptlocal_track_range(refill->state->tracker, region, index);
	if (region)
		return test_bit_acquire(index, region->tracked) ? page_level : PTLOCAL_PMD;
	ptlocal_delay_refill();
	/* The address may have got a region since. Its flush waits for us, and evicts the link. */
	while (level > PTLOCAL_PUD &&
	       ptlocal_region_under(refill->state->tracker, refill->addr, level))
		level--;
	return level;
}

static void clear_slot(struct refill *refill, unsigned long *slot, int level)
{
	if (READ_ONCE(*slot)) {
		ptlocal_set(slot, level, 0);
		arch_ptlocal_forget_page(refill->state->mm, refill->addr);
	}
}

/* Returns the tree's entry of @level, or NULL with the reason in @outcome. */
static unsigned long *find_slot(struct refill *refill, struct ptlocal_tree *tree, int level,
				enum outcome *outcome)
{
	unsigned long *table = tree->root, *slot;
	int at;

	for (at = arch_ptlocal_top_level();; at--) {
		slot = table + ptlocal_index(refill->addr, at);
		*outcome = UNCHANGED;
		if (at > PTLOCAL_PTE && ptlocal_is_link(READ_ONCE(*slot)))
			return NULL;
		if (at == level)
			return slot;
		if (!ptlocal_is_private(READ_ONCE(*slot))) {
			*outcome = NEEDS_TABLE;
			if (!refill->table || refill->cpu != smp_processor_id() ||
			    refill->level != at - 1) {
				refill->cpu = smp_processor_id();
				refill->level = at - 1;
				return NULL;
			}
			clear_slot(refill, slot, at);
			ptlocal_set(slot, at, ARCH_PTLOCAL_PRIVATE |
				    arch_ptlocal_table_entry(ptdesc_address(refill->table)));
			refill->table = NULL;
			count(refill, PTLOCAL_FILLS);
		}
		table = arch_ptlocal_table(READ_ONCE(*slot));
	}
}

static enum outcome add_link(struct refill *refill, struct ptlocal_tree *tree, unsigned long *slot,
			     int level)
{
	void *parent = ptlocal_parent_root(tree, refill->state->mm);
	unsigned long entry;
	int found;

	entry = READ_ONCE(*ptlocal_find_entry(parent, refill->addr, level, &found));
	if (found != level || !arch_ptlocal_is_table(entry) || ptlocal_is_private(READ_ONCE(*slot)))
		return UNCHANGED;
	clear_slot(refill, slot, level);
	ptlocal_set(slot, level, arch_ptlocal_table_entry(arch_ptlocal_table(entry)));
	return LINKED;
}

/* Only a page that Linux knows to be young may be used without a miss. */
static void prefetch_entries(unsigned long *canon, unsigned long *slots, unsigned int run)
{
	unsigned int i;

	canon = PTR_ALIGN_DOWN(canon, run * sizeof(*canon));
	slots = PTR_ALIGN_DOWN(slots, run * sizeof(*slots));
	for (i = 0; i < run; i++) {
		unsigned long entry = READ_ONCE(slots[i]) ? 0 : READ_ONCE(canon[i]);

		if ((entry & ARCH_PTLOCAL_ACCESSED) && arch_ptlocal_present(entry))
			ptlocal_set(slots + i, PTLOCAL_PTE,
				    arch_ptlocal_derive(entry) & ~ARCH_PTLOCAL_ACCESSED);
	}
}

static enum outcome add_page(struct refill *refill, unsigned long *canon, unsigned long *slot,
			     int level)
{
	unsigned long entry = arch_ptlocal_derive(arch_ptlocal_touch(canon, refill->write));
	int neighbour = pte_index(refill->addr) % 2 ? -1 : 1;

	/* A table may have taken the place of a huge page since that was found. */
	if (!entry || entry == READ_ONCE(*slot) ||
	    (level > PTLOCAL_PTE && arch_ptlocal_is_table(entry)))
		return UNCHANGED;
	clear_slot(refill, slot, level);
	ptlocal_set(slot, level, entry);
	if (level > PTLOCAL_PTE)
		return MAPPED;

	/* A read may have mapped pages around it. After a write, the neighbour tells. */
	if (!refill->may_sleep)
		prefetch_entries(canon, slot, MISS_RUN);
	else if (!refill->write || (READ_ONCE(canon[neighbour]) && !READ_ONCE(slot[neighbour])))
		prefetch_entries(canon, slot, FAULT_RUN);
	return MAPPED;
}

static enum outcome extend(struct refill *refill, struct ptlocal_tree *tree)
{
	struct ptlocal_region *region;
	unsigned long *canon, *slot;
	enum outcome outcome;
	int page_level, level;

	region = ptlocal_region_under(refill->state->tracker, refill->addr, PTLOCAL_PUD);
	canon = find_page(refill, region, &page_level);
	if (!canon)
		return UNCHANGED;
	level = last_level(refill, region, page_level);
	if (page_level > PTLOCAL_PMD && page_level >= level)
		return IMPOSSIBLE;
	slot = find_slot(refill, tree, level, &outcome);
	if (!slot)
		return outcome;
	if (level > page_level)
		return add_link(refill, tree, slot, level);

	/* A huge page has taken the place of a tracked range's small ones. */
	if (level == PTLOCAL_PMD && ptlocal_is_private(READ_ONCE(*slot))) {
		if (!refill->may_sleep)
			return NEEDS_TABLE;
		refill->garbage = arch_ptlocal_table(READ_ONCE(*slot));
		ptlocal_set(slot, level, 0);
		if (READ_ONCE(tree->walked))
			arch_ptlocal_load(refill->state->mm, (pgd_t *)tree->root);
	}
	return add_page(refill, canon, slot, level);
}

/* Interrupts are off. */
static enum outcome try_refill(struct refill *refill, enum ptlocal_price price)
{
	struct ptlocal_tree *tree = &refill->state->tracker->trees[smp_processor_id()];
	unsigned long *root = refill->ahead ? READ_ONCE(tree->root) : READ_ONCE(tree->walked);
	struct mm_struct *mm = refill->state->mm;
	enum outcome outcome = UNCHANGED;
	unsigned int debt = 0;

	/* Most faults are under a link, and none of the tree's business. */
	if (!root || ptlocal_is_link(ptlocal_lookup(root, refill->addr)) ||
	    !(refill->may_sleep || ptlocal_is_miss(mm, refill->addr, refill->write)) ||
	    !(refill->ahead || arch_ptlocal_is_loaded(mm, (pgd_t *)root)))
		return UNCHANGED;
	raw_spin_lock(&tree->lock);
	smp_mb__after_spinlock();	/* see tracker.h */
	if (tree->root)
		outcome = extend(refill, tree);
	tree->debt += outcome == UNCHANGED ? 0 : price;
	if (tree->debt > DEBT_MAX)
		swap(debt, tree->debt);
	raw_spin_unlock(&tree->lock);
	if (debt)
		atomic_long_sub(debt, &refill->state->tracker->credit);
	return outcome;
}

/*
 * Returns true if the access that has faulted should be tried again. Interrupts
 * are off, and were on where it faulted: that context holds no tree's lock.
 */
bool ptlocal_refill_miss(struct ptlocal *state, unsigned long addr, bool write)
{
	struct refill refill = { .state = state, .addr = addr, .write = write };
	enum outcome outcome;

	if (addr >= TASK_SIZE_MAX)
		return false;
	outcome = try_refill(&refill, PTLOCAL_PRICE_MISS);
	if (outcome != LINKED && outcome != MAPPED)
		return false;
	count(&refill, PTLOCAL_REFILLS);
	return true;
}

/* If a table cannot be had, the storm ends and this CPU leaves its tree. */
static enum outcome refill_with_tables(struct refill *refill)
{
	struct ptlocal_tracker *tracker = refill->state->tracker;
	enum outcome outcome;

	refill->may_sleep = true;
	do {
		scoped_guard(irqsave)
			outcome = try_refill(refill, PTLOCAL_PRICE_ENTRY);
		if (refill->table)
			ptlocal_tree_table_free(refill->table);
		refill->table = outcome != NEEDS_TABLE ? NULL :
				ptlocal_tree_table_alloc(tracker, refill->cpu, refill->level);
	} while (refill->table);

	if (refill->garbage)
		ptlocal_free_subtree(refill->garbage);
	if (outcome == IMPOSSIBLE)
		ptlocal_credit(tracker, -PTLOCAL_RUIN);
	if (outcome >= NEEDS_TABLE)
		__ptlocal_follow_route(refill->state->mm, NULL);
	return outcome;
}

/* After a fault, where it may sleep. Returns true if the page has an entry of its own now. */
bool ptlocal_refill(struct ptlocal *state, unsigned long addr, bool write)
{
	struct refill refill = { .state = state, .addr = addr, .write = write };

	return refill_with_tables(&refill) == MAPPED;
}

/*
 * Before this CPU returns to its tree from a fallback at @addr. Afterwards would be
 * too late: a tracer may read the same address at the change of root, and for ever.
 */
void ptlocal_refill_ahead(struct ptlocal *state, unsigned long addr)
{
	struct refill refill = { .state = state, .addr = addr, .ahead = true };

	refill_with_tables(&refill);
}
