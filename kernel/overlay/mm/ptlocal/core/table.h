/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tables and entries, alike at every level. Include core.h, not this.
 *
 * A private table's ptdesc holds the next copy in ptlocal_next, its replica and
 * level in ptlocal_tag and, below the root, its first address in pt_index.
 */
#ifndef _MM_PTLOCAL_TABLE_H
#define _MM_PTLOCAL_TABLE_H

#define PTLOCAL_NR_LEVELS	(PTLOCAL_PGD + 1)
#define PTLOCAL_LEVEL_MASK	7UL
/* In the tag of a leaf table's copy that maps locked memory. It gets every entry, and stays. */
#define PTLOCAL_TAG_LOCKED	8UL
/* In the tag of a table of a CPU's tree. The replica is that of the CPU's domain, and counts it. */
#define PTLOCAL_TAG_TREE	16UL

#define for_each_copy(copy, first) \
	for ((copy) = READ_ONCE(first); (copy); (copy) = READ_ONCE((copy)->ptlocal_next))

static inline unsigned int ptlocal_shift(int level)
{
	return PAGE_SHIFT + level * ilog2(PTRS_PER_PTE);
}

/* How much an entry of @level maps. */
static inline unsigned long ptlocal_span(int level)
{
	return 1UL << ptlocal_shift(level);
}

static inline unsigned int ptlocal_index(unsigned long addr, int level)
{
	return (addr >> ptlocal_shift(level)) & (PTRS_PER_PTE - 1);
}

/* How many entries of a table of @level are for user addresses. */
static inline unsigned int ptlocal_nr_entries(int level)
{
	if (level == arch_ptlocal_top_level())
		return ptlocal_index(TASK_SIZE_MAX - 1, level) + 1;
	return PTRS_PER_PTE;
}

/* The table that holds @entry. Not for a top table that is less than a page. */
static inline unsigned long *ptlocal_table_of(void *entry)
{
	return PTR_ALIGN_DOWN(entry, PAGE_SIZE);
}

/* For a private entry above the leaf level. */
static inline bool ptlocal_is_private(unsigned long entry)
{
	return arch_ptlocal_is_table(entry) && (entry & ARCH_PTLOCAL_PRIVATE);
}

static inline bool ptlocal_is_link(unsigned long entry)
{
	return arch_ptlocal_is_table(entry) && !(entry & ARCH_PTLOCAL_PRIVATE);
}

static inline struct ptlocal_replica *ptlocal_replica_of(const struct ptdesc *copy)
{
	return (struct ptlocal_replica *)ALIGN_DOWN(copy->ptlocal_tag, 2 * PTLOCAL_TAG_TREE);
}

static inline int ptlocal_level_of(const struct ptdesc *copy)
{
	return copy->ptlocal_tag & PTLOCAL_LEVEL_MASK;
}

/* munlock does not clear the tag, but the process's last one ends its effect. */
static inline bool ptlocal_maps_locked(const struct ptdesc *copy)
{
	return (copy->ptlocal_tag & PTLOCAL_TAG_LOCKED) &&
	       READ_ONCE(ptlocal_replica_of(copy)->state->mm->locked_vm);
}

/* Stores a private entry, under its canonical table's lock. */
static inline void ptlocal_set(unsigned long *slot, int level, unsigned long entry)
{
	if (IS_ENABLED(CONFIG_PTLOCAL_DEBUG))
		ptlocal_check_store(READ_ONCE(*slot), entry);
	arch_ptlocal_store(slot, level, entry);
}

/* Reads @entry, and goes down to the private @table that it points at, if any. */
static __always_inline bool ptlocal_step(const unsigned long **table, unsigned long *entry,
					 unsigned long addr, int level)
{
	*entry = READ_ONCE((*table)[ptlocal_index(addr, level)]);
	*table = arch_ptlocal_table(*entry);
	return ptlocal_is_private(*entry);
}

/*
 * Follows the private tables from a root towards @addr, under RCU. Returns the
 * PMD entry, or the higher one at which they end.
 */
static __always_inline unsigned long ptlocal_lookup(const unsigned long *table, unsigned long addr)
{
	int top = arch_ptlocal_top_level();
	unsigned long entry;

	/* Not a loop, so that each shift is a constant. */
	if ((top >= PTLOCAL_PGD && !ptlocal_step(&table, &entry, addr, PTLOCAL_PGD)) ||
	    (top >= PTLOCAL_P4D && !ptlocal_step(&table, &entry, addr, PTLOCAL_P4D)) ||
	    !ptlocal_step(&table, &entry, addr, PTLOCAL_PUD))
		return entry;
	return READ_ONCE(table[ptlocal_index(addr, PTLOCAL_PMD)]);
}

bool ptlocal_has_entries(const unsigned long *table, int level, unsigned long addr,
			 unsigned long last);

/* Whether a replica has anything, a tombstone too, from @addr to @last. Under RCU. */
static inline bool ptlocal_root_has_entries(const unsigned long *root, unsigned long addr,
					    unsigned long last)
{
	if ((addr ^ last) < PMD_SIZE)
		return ptlocal_lookup(root, addr);
	return ptlocal_has_entries(root, arch_ptlocal_top_level(), addr, last);
}

/* The entry of @lowest level for @addr in any tree, or the higher one where that ends. */
static __always_inline unsigned long *ptlocal_find_entry(void *root, unsigned long addr, int lowest,
							 int *level)
{
	int top = arch_ptlocal_top_level(), at;
	unsigned long *slot = NULL, entry;

	/* Unrolled, so that each shift is a constant. */
#pragma GCC unroll 5
	for (at = PTLOCAL_PGD; at >= PTLOCAL_PTE; at--) {
		if (at > top)
			continue;
		slot = (unsigned long *)root + ptlocal_index(addr, at);
		entry = READ_ONCE(*slot);
		*level = at;
		if (at == lowest || !arch_ptlocal_is_table(entry))
			break;
		root = arch_ptlocal_table(entry);
	}
	return slot;
}

/* The lock of the canonical table that holds @entry, above the leaf level. */
static inline spinlock_t *ptlocal_lockptr(struct mm_struct *mm, unsigned long *entry, int level)
{
	return level == PTLOCAL_PMD ? pmd_lockptr(mm, (pmd_t *)entry) : &mm->page_table_lock;
}

/* Locks the leaf table under the canonical entry @pmd, whose own lock is held. */
static inline spinlock_t *ptlocal_lock_leaf(struct mm_struct *mm, unsigned long *pmd)
{
	spinlock_t *ptl = pte_lockptr(mm, (pmd_t *)pmd);

	spin_lock_nested(ptl, SINGLE_DEPTH_NESTING);
	return ptl;
}

/* A canonical table and a replica's copy of it. */
struct ptlocal_pair {
	struct ptlocal_replica *replica;
	unsigned long *canon;
	unsigned long *copy;
	unsigned long base;	/* the first address that they map */
	int level;
};

/* Sets @child to each private table that hangs from @pair, and @i to its index. */
#define for_each_child(child, i, pair) \
	for ((i) = 0; ptlocal_next_child(pair, &(i), child); (i)++)

unsigned long *ptlocal_find_table(struct mm_struct *mm, unsigned long addr, int level);
bool ptlocal_root_pair(struct ptlocal_replica *replica, struct ptlocal_pair *pair);
bool ptlocal_child_pair(const struct ptlocal_pair *pair, unsigned int index,
			struct ptlocal_pair *child);
bool ptlocal_next_child(const struct ptlocal_pair *pair, unsigned int *index,
			struct ptlocal_pair *child);
bool ptlocal_find_pair(struct ptlocal_replica *replica, unsigned long addr, int level,
		       struct ptlocal_pair *pair);
void ptlocal_walk(const struct ptlocal_pair *pair,
		  void (*fn)(const struct ptlocal_pair *pair, void *arg), void *arg);

struct ptdesc **ptlocal_chain(struct ptlocal *state, unsigned long *canon);
struct ptdesc *ptlocal_find_copy(struct ptlocal_replica *replica, unsigned long *canon);
void ptlocal_chain_add(unsigned long *canon, struct ptdesc *copy);
void ptlocal_chain_del(unsigned long *canon, struct ptdesc *copy);

unsigned long ptlocal_pages_in_use(void);
struct ptdesc *ptlocal_alloc_charged(struct mm_struct *mm, int node, int order, gfp_t gfp);
struct ptdesc *ptlocal_table_alloc(struct ptlocal_replica *replica, int level, unsigned long addr,
				   bool may_reclaim);
void ptlocal_table_free(struct ptdesc *copy);
struct ptdesc *ptlocal_tree_table_alloc(struct ptlocal_tracker *tracker, int cpu, int level);
void ptlocal_tree_table_free(struct ptdesc *table);

#endif /* _MM_PTLOCAL_TABLE_H */
