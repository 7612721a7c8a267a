/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tracks which CPU has used which page, for as long as a process is in a storm
 * of TLB flushes. Include core.h, not this.
 *
 * Each CPU then walks a tree of its own, which is an extension of its TLB. A miss
 * refills it, and a flush evicts from it; it is on no chain, and no write accessor
 * knows of it. An entry of a CPU's tree is one of:
 *
 *   zero        the CPU has no translation here
 *   private     points at another table of this tree
 *   a link      points into the tree's parent: the CPU's replica, or the canonical tree
 *   a page      derived from the canonical entry. The CPU has used it if it is accessed.
 *   tombstone   the CPU has used a page here, and no flush has followed
 *
 * A region is what one PMD table maps, and a range is what one of its entries
 * maps. The tables above a region are private. In a region a huge page has an
 * entry of its own, a tracked range has a leaf table, and the rest are links.
 *
 * A refill reads the entry that it copies under the tree's lock, after it has
 * entered the CPU among the range's users. A flush follows its change with a
 * barrier, and then looks at the lock of each user. So one of them sees the other.
 */
#ifndef _MM_PTLOCAL_TRACKER_H
#define _MM_PTLOCAL_TRACKER_H

#define PTLOCAL_REGIONS_MAX	16
#define PTLOCAL_RANGES_MAX	128
/* In all trees together. It also bounds the time that a flush of everything takes. */
#define PTLOCAL_TREE_TABLES_MAX	(SZ_32M / PAGE_SIZE)

/* What tracking saves and costs, in parts of the time that an IPI takes. */
enum ptlocal_price {
	PTLOCAL_PRICE_PEEK = 1,		/* at a tree, or at 64 of its entries */
	PTLOCAL_PRICE_ENTRY = 1,	/* added after a fault that Linux has anyway */
	PTLOCAL_PRICE_VISIT = 4,	/* of a tree under its lock, by a flush */
	PTLOCAL_PRICE_LISTENER = 16,	/* each CPU that a broadcast would hold up */
	PTLOCAL_PRICE_MISS = 32,
	PTLOCAL_PRICE_IPI = 64,
	PTLOCAL_PRICE_FULL_FLUSH = 64,
	PTLOCAL_PRICE_TABLE = 128,
};

/* More than any credit. */
#define PTLOCAL_RUIN	(1L << 40)

/**
 * struct ptlocal_region - the addresses of one PMD table, where flushes have been
 * @base: the first of them
 * @ready: no tree has a link above it, so @users is complete
 * @tracked: the ranges that get leaf tables
 * @has_pages: those, and the ranges where a tree may have a huge page
 * @rcu: frees this
 * @users: for each range, a mask of the CPUs that have ever had an entry for it
 */
struct ptlocal_region {
	unsigned long base;
	bool ready;
	DECLARE_BITMAP(tracked, PTRS_PER_PTE);
	DECLARE_BITMAP(has_pages, PTRS_PER_PTE);
	struct rcu_head rcu;
	unsigned long users[];
};

/**
 * struct ptlocal_tree - one CPU's tree
 * @lock: guards its entries and the next five fields. It is taken last, with interrupts off.
 * @root: the top table, or NULL
 * @parent: the replica that its links lead into, or NULL for the canonical tree
 * @debt: a cost that the tracker's credit does not have yet
 * @stale_start: where the flushes of @pending begin
 * @stale_last: and their last address
 * @pending: how many flushes have evicted a used entry, and may not have reached the CPU
 * @walked: @root if the CPU has picked that, or else NULL
 * @choice: tells that pick from those of other storms
 * @gen: the flushes that have concerned it
 */
struct ptlocal_tree {
	raw_spinlock_t lock;	/* see above */
	unsigned long *root;
	struct ptlocal_replica *parent;
	unsigned int debt;
	unsigned long stale_start;
	unsigned long stale_last;
	atomic_t pending;
	unsigned long *walked;
	u64 choice;
	struct ptlocal_generation gen;
} ____cacheline_aligned;

/**
 * struct ptlocal_tracker - what a process keeps from its first storm on
 * @state: the process
 * @active: flushes must evict
 * @live: CPUs are to walk their trees
 * @ready: every CPU that runs the process has picked a root in this storm
 * @storms: how many there have been
 * @counted: the domain that counts the tracked ranges
 * @nr_regions: how many of @regions there are. Read both under RCU.
 * @regions: in the order of their first flush
 * @built: the CPUs that have a tree
 * @walkers: those that have picked it
 * @others: those that have picked another root in this storm
 * @credit: what tracking has saved, less its costs
 * @nr_ranges: how many are tracked
 * @nr_tables: how many the trees have been given
 * @flushes: how many would have reached another CPU, since @looked_at
 * @looked_at: in jiffies
 * @batches: counts the deferred flushes, which concern every tree
 * @rcu: frees this
 * @trees: by CPU
 */
struct ptlocal_tracker {
	struct ptlocal *state;
	bool active;
	bool live;
	bool ready;
	u64 storms;
	struct ptlocal_replica *counted;
	unsigned int nr_regions;
	struct ptlocal_region *regions[PTLOCAL_REGIONS_MAX];
	struct cpumask *built;
	struct cpumask *walkers;
	struct cpumask *others;
	atomic_long_t credit ____cacheline_aligned;
	atomic_t nr_ranges;
	atomic_t nr_tables;
	unsigned int flushes;
	unsigned long looked_at;
	atomic64_t batches ____cacheline_aligned;
	struct rcu_head rcu;
	struct ptlocal_tree trees[];
};

/* The caller keeps @state. Returns NULL unless flushes must evict. */
static inline struct ptlocal_tracker *ptlocal_active_tracker(struct ptlocal *state)
{
	struct ptlocal_tracker *tracker = READ_ONCE(state->tracker);

	return unlikely(tracker) && READ_ONCE(tracker->active) ? tracker : NULL;
}

/* Whether flushes are filtered just now. If they are, every hook is in place. */
static inline bool ptlocal_filters(struct ptlocal *state)
{
	return ptlocal_active_tracker(state) ||
	       (ARCH_PTLOCAL_SENDS_IPIS && READ_ONCE(state->nr_replicas) &&
		READ_ONCE(state->filter));
}

/* The tree that @cpu has picked, or NULL. */
static inline struct ptlocal_tree *ptlocal_walked_tree(struct ptlocal *state, int cpu)
{
	struct ptlocal_tracker *tracker = READ_ONCE(state->tracker);

	return unlikely(tracker) && READ_ONCE(tracker->trees[cpu].walked) ? &tracker->trees[cpu] :
									    NULL;
}

/* The generation that @cpu goes by, or NULL for the mm's own. */
static __always_inline struct ptlocal_generation *
ptlocal_generation_of(struct ptlocal *state, int cpu)
{
	struct ptlocal_replica *replica = READ_ONCE(state->loaded[cpu]);
	struct ptlocal_tree *tree = ptlocal_walked_tree(state, cpu);

	if (tree)
		return &tree->gen;
	return replica ? &replica->gen : NULL;
}

static inline void *ptlocal_parent_root(struct ptlocal_tree *tree, struct mm_struct *mm)
{
	return tree->parent ? (void *)READ_ONCE(tree->parent->root) : mm->pgd;
}

/* A region in what the entry of @level for @addr maps, or NULL. @level is above PMD. */
static inline struct ptlocal_region *ptlocal_region_under(struct ptlocal_tracker *tracker,
							  unsigned long addr, int level)
{
	unsigned int i = smp_load_acquire(&tracker->nr_regions);	/* see add_region() */

	while (i--) {
		struct ptlocal_region *region = READ_ONCE(tracker->regions[i]);

		if ((region->base ^ addr) < ptlocal_span(level))
			return region;
	}
	return NULL;
}

static inline struct cpumask *ptlocal_range_users(struct ptlocal_region *region, unsigned int index)
{
	return (void *)region->users + index * cpumask_size();
}

/* For the storm, and for each CPU that gets a tree. */
#define PTLOCAL_FIRST_CREDIT	(64 * PTLOCAL_PRICE_IPI)

/* storm.c */

void ptlocal_note_flush(struct ptlocal *state, unsigned long addr);
void ptlocal_ask_for_region(struct ptlocal *state, unsigned long addr);
void ptlocal_force_storm(struct ptlocal *state, unsigned long addr);
bool ptlocal_track_range(struct ptlocal_tracker *tracker, struct ptlocal_region *region,
			 unsigned int index);
void ptlocal_credit(struct ptlocal_tracker *tracker, long amount);
void ptlocal_end_storm_soon(struct ptlocal_tracker *tracker);
void ptlocal_end_storm(struct ptlocal *state);
void ptlocal_review_storm(struct ptlocal *state);

/* tree.c */

bool ptlocal_tree_is_picked(struct ptlocal *state, int cpu);
bool ptlocal_pick_tree(struct ptlocal *state);
void ptlocal_leave_tree(struct ptlocal *state);
bool ptlocal_lacks_tree(struct ptlocal *state, int cpu);
void ptlocal_build_tree(struct ptlocal *state, int cpu);
void ptlocal_free_subtree(unsigned long *table);
void ptlocal_free_trees(struct ptlocal_tracker *tracker);

/* refill.c */

bool ptlocal_refill_miss(struct ptlocal *state, unsigned long addr, bool write);
bool ptlocal_refill(struct ptlocal *state, unsigned long addr, bool write);
void ptlocal_refill_ahead(struct ptlocal *state, unsigned long addr);

/* evict.c */

/* From whose trees this CPU has evicted for the flush that it is making, or NULL. */
DECLARE_PER_CPU(struct ptlocal_tracker *, ptlocal_evicting);

/**
 * struct ptlocal_eviction - a flush, as the trees see it
 * @start: its first address
 * @last: and its last
 * @stride: it may leave out the entries that map less than this
 * @mm_gen: x86 only: its TLB generation in the mm
 * @frees_tables: it covers the walk caches
 * @unfiltered: it concerns every tree, whatever that has
 * @deferred: it is of one page, and may come at any later time or never
 * @widened: the answer: some tree has lost more than the range
 * @unlinked: another CPU's tree has lost a link, so its walk cache must go too
 * @cost: and what finding that out has cost
 */
struct ptlocal_eviction {
	unsigned long start;
	unsigned long last;
	unsigned long stride;
	u64 mm_gen;
	bool frees_tables;
	bool unfiltered;
	bool deferred;
	bool widened;
	bool unlinked;
	long cost;
};

struct cpumask *ptlocal_evict(struct ptlocal_tracker *tracker, struct ptlocal_eviction *eviction);
void ptlocal_eviction_done(void);
const struct cpumask *ptlocal_evict_page(struct ptlocal_tracker *tracker, unsigned long addr);

#endif /* _MM_PTLOCAL_TRACKER_H */
