// SPDX-License-Identifier: GPL-2.0
/*
 * Private tables: allocating and charging them, chaining them to the canonical
 * table that they copy, and walking them.
 *
 * A table counts against the system's limit and its cgroup from allocation to
 * release, and in the process's counters while it is chained or in a CPU's tree.
 */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>

#include "core.h"

#define GFP_TABLE	(__GFP_ACCOUNT | __GFP_ZERO | __GFP_COMP | __GFP_THISNODE)

static atomic_long_t pages_in_use;

unsigned long ptlocal_pages_in_use(void)
{
	return atomic_long_read(&pages_in_use);
}

static enum ptlocal_site site_of(int level)
{
	if (level == arch_ptlocal_top_level())
		return PTLOCAL_SITE_ROOT;
	return level == PTLOCAL_PTE ? PTLOCAL_SITE_COPY : PTLOCAL_SITE_UPPER;
}

static struct ptdesc *alloc_on(int node, int order, gfp_t gfp)
{
	return page_ptdesc(ptlocal_alloc_pages(gfp | GFP_TABLE, order, node, NULL));
}

/* Returns zeroed memory on @node, or NULL. The process pays, whoever asks. */
struct ptdesc *ptlocal_alloc_charged(struct mm_struct *mm, int node, int order, gfp_t gfp)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(mm), *old = set_active_memcg(memcg);
	struct ptdesc *table = alloc_on(node, order, gfp);

	set_active_memcg(old);
	mem_cgroup_put(memcg);
	return table;
}

/* A replica's table may have a source of its own, and the shrinker may have to list it. */
static struct ptdesc *alloc_private(struct ptlocal_replica *replica, unsigned long kind, int node,
				    unsigned long addr, int order, gfp_t gfp)
{
	const struct ptlocal_table_source *source = READ_ONCE(replica->state->source);
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(replica->state->mm), *old;
	int level = kind & PTLOCAL_LEVEL_MASK;
	struct ptdesc *copy = NULL;
	struct page *page;

	if (level != PTLOCAL_PTE || ptlocal_lru_prepare(memcg, gfp)) {
		old = set_active_memcg(memcg);
		if (source && !(kind & PTLOCAL_TAG_TREE) &&
		    source->alloc(replica, level, addr, order, gfp, &page))
			copy = page_ptdesc(page);
		else
			copy = alloc_on(node, order, gfp);
		set_active_memcg(old);
	}
	mem_cgroup_put(memcg);
	return copy;
}

/*
 * @kind is the tag without the replica. A table is worth one round of reclaim at
 * most, and not another node or a kill.
 */
static struct ptdesc *alloc_table(struct ptlocal_replica *replica, unsigned long kind, int node,
				  unsigned long addr, bool may_reclaim)
{
	gfp_t gfp = (may_reclaim ? GFP_KERNEL | __GFP_NORETRY : GFP_NOWAIT) | __GFP_NOWARN;
	int level = kind & PTLOCAL_LEVEL_MASK;
	int order = level == arch_ptlocal_top_level() ? arch_ptlocal_root_order() : 0;
	unsigned long used = atomic_long_add_return(1 << order, &pages_in_use);
	struct ptdesc *copy = NULL;

	if (ptlocal_is_within_limit(replica->state, level, used) &&
	    !ptlocal_should_fail(site_of(level)))
		copy = alloc_private(replica, kind, node, addr, order, gfp);
	if (!copy) {
		atomic_long_sub(1 << order, &pages_in_use);
		ptlocal_count(replica, PTLOCAL_ALLOC_FAILURES, 1);
		return NULL;
	}

	__folio_set_pgtable(ptdesc_folio(copy));
	lruvec_stat_add_folio(ptdesc_folio(copy), NR_PAGETABLE);
	copy->ptlocal_tag = (unsigned long)replica | kind;
	INIT_LIST_HEAD(&copy->pt_list);
	return copy;
}

/* Returns a zeroed table for @addr, or NULL after arranging for another try. */
struct ptdesc *ptlocal_table_alloc(struct ptlocal_replica *replica, int level, unsigned long addr,
				   bool may_reclaim)
{
	int node = READ_ONCE(replica->node);
	struct ptdesc *copy = alloc_table(replica, level, node, addr, may_reclaim);

	if (!copy) {
		WRITE_ONCE(replica->short_of_memory, true);
		WRITE_ONCE(replica->has_stand_ins, true);
		ptlocal_note_shortage(replica->state);
	}
	return copy;
}

static void release(struct ptdesc *copy)
{
	struct ptlocal_feature *feature;

	/*
	 * The page's next user may be a PTE table, which does not reset this word. Some
	 * versions' fork reads it as pt_share_count, and leaves out hugetlb pages if it is set.
	 */
	copy->pt_index = 0;
	for_each_feature(feature) {
		if (feature->take_back && feature->take_back(ptdesc_page(copy)))
			return;
	}
	pagetable_free(copy);
}

static void free_table_rcu(struct rcu_head *head)
{
	release(container_of(head, struct ptdesc, pt_rcu_head));
}

/* Frees a table that is not chained, and that no CPU can walk any more. */
void ptlocal_table_free(struct ptdesc *copy)
{
	struct folio *folio = ptdesc_folio(copy);
	bool is_copy_of_leaf = !(copy->ptlocal_tag & (PTLOCAL_LEVEL_MASK | PTLOCAL_TAG_TREE));

	atomic_long_sub(folio_nr_pages(folio), &pages_in_use);
	lruvec_stat_sub_folio(folio, NR_PAGETABLE);
	__folio_clear_pgtable(folio);
	copy->ptlocal_tag = 0;
	WRITE_ONCE(copy->ptlocal_next, NULL);

	if (is_copy_of_leaf)
		release(copy);
	else
		call_rcu(&copy->pt_rcu_head, free_table_rcu);
}

/* Where the chain of a canonical table starts. */
struct ptdesc **ptlocal_chain(struct ptlocal *state, unsigned long *canon)
{
	/* arm64 takes a top table that is less than a page from a slab. */
	if (folio_test_slab(virt_to_folio(canon)))
		return &state->roots;
	return &virt_to_ptdesc(canon)->ptlocal_next;
}

/* This and the next two need the lock of @canon. */
struct ptdesc *ptlocal_find_copy(struct ptlocal_replica *replica, unsigned long *canon)
{
	struct ptdesc *copy;

	for_each_copy(copy, *ptlocal_chain(replica->state, canon)) {
		if (ptlocal_replica_of(copy) == replica)
			break;
	}
	return copy;
}

static void account(struct ptdesc *copy, long sign)
{
	struct ptlocal_replica *replica = ptlocal_replica_of(copy);
	long pages = sign * folio_nr_pages(ptdesc_folio(copy));

	atomic_long_add(pages * PAGE_SIZE, &replica->state->mm->pgtables_bytes);
	ptlocal_count(replica, PTLOCAL_REPLICA_PAGES, pages);
	if (copy->ptlocal_tag & PTLOCAL_TAG_TREE)
		ptlocal_count(replica, PTLOCAL_CPU_TABLE_PAGES, pages);
	else if (ptlocal_level_of(copy) == PTLOCAL_PTE)
		ptlocal_count(replica, PTLOCAL_COPY_PAGES, pages);

	if (ptlocal_level_of(copy) != PTLOCAL_PTE)
		return;
	if (sign > 0)
		ptlocal_lru_add(copy);
	else
		ptlocal_lru_del(copy);
}

/* Returns a zeroed table for the tree of @cpu, or NULL after ending the storm. */
struct ptdesc *ptlocal_tree_table_alloc(struct ptlocal_tracker *tracker, int cpu, int level)
{
	int node = ptlocal_table_node(ptlocal_domain_of_cpu(cpu));
	struct ptdesc *table = NULL;

	/* A change of the cpuset ends the storm. */
	if (data_race(node_isset(node, tracker->state->allowed)) &&
	    atomic_inc_return(&tracker->nr_tables) <= PTLOCAL_TREE_TABLES_MAX)
		table = alloc_table(ptlocal_cpu_domain(tracker->state, cpu),
				    level | PTLOCAL_TAG_TREE, node, 0, true);
	if (table)
		account(table, 1);
	ptlocal_credit(tracker, table ? -PTLOCAL_PRICE_TABLE : -PTLOCAL_RUIN);
	return table;
}

void ptlocal_tree_table_free(struct ptdesc *table)
{
	account(table, -1);
	ptlocal_table_free(table);
}

void ptlocal_chain_add(unsigned long *canon, struct ptdesc *copy)
{
	struct ptdesc **head = ptlocal_chain(ptlocal_replica_of(copy)->state, canon);

	copy->ptlocal_next = *head;
	/* Also orders the table's contents before the entry that will point at it. */
	smp_wmb();
	WRITE_ONCE(*head, copy);

	account(copy, 1);
}

void ptlocal_chain_del(unsigned long *canon, struct ptdesc *copy)
{
	struct ptdesc **link = ptlocal_chain(ptlocal_replica_of(copy)->state, canon);

	while (*link != copy)
		link = &(*link)->ptlocal_next;
	WRITE_ONCE(*link, copy->ptlocal_next);

	account(copy, -1);
}

/* The canonical table of @level that maps @addr, or NULL. The caller keeps it in place. */
unsigned long *ptlocal_find_table(struct mm_struct *mm, unsigned long addr, int level)
{
	int found;
	unsigned long *entry = ptlocal_find_entry(mm->pgd, addr, level, &found);

	return found == level ? entry - ptlocal_index(addr, level) : NULL;
}

/* Whether private tables have anything, a tombstone too, from @addr to @last. Under RCU. */
bool ptlocal_has_entries(const unsigned long *table, int level, unsigned long addr,
			 unsigned long last)
{
	unsigned long end;

	do {
		unsigned long entry = READ_ONCE(table[ptlocal_index(addr, level)]);

		end = addr | (ptlocal_span(level) - 1);
		if (entry && (level == PTLOCAL_PMD || !ptlocal_is_private(entry) ||
			      ptlocal_has_entries(arch_ptlocal_table(entry), level - 1, addr,
						  min(end, last))))
			return true;
		addr = end + 1;
	} while (end < last);

	return false;
}

/* Returns false if @replica has no root. */
bool ptlocal_root_pair(struct ptlocal_replica *replica, struct ptlocal_pair *pair)
{
	*pair = (struct ptlocal_pair) {
		.replica = replica,
		.canon = (unsigned long *)replica->state->mm->pgd,
		.copy = READ_ONCE(replica->root),
		.level = arch_ptlocal_top_level(),
	};
	return pair->copy;
}

/* Returns false unless a private table hangs from that entry. @child may be @pair. */
bool ptlocal_child_pair(const struct ptlocal_pair *pair, unsigned int index,
			struct ptlocal_pair *child)
{
	unsigned long entry = READ_ONCE(pair->copy[index]), canon;

	if (!ptlocal_is_private(entry))
		return false;

	/* The canonical table was in place before it was copied. */
	smp_rmb();
	canon = READ_ONCE(pair->canon[index]);
	if (!arch_ptlocal_is_table(canon))
		return false;

	*child = (struct ptlocal_pair) {
		.replica = pair->replica,
		.canon = arch_ptlocal_table(canon),
		.copy = arch_ptlocal_table(entry),
		.base = pair->base + index * ptlocal_span(pair->level),
		.level = pair->level - 1,
	};
	return true;
}

/* The same for the first such entry from @index on. Most of them are zero. */
bool ptlocal_next_child(const struct ptlocal_pair *pair, unsigned int *index,
			struct ptlocal_pair *child)
{
	const unsigned long *slot = pair->copy + *index;
	const unsigned long *end = pair->copy + ptlocal_nr_entries(pair->level);

	for (; slot < end; slot++) {
		if (unlikely(READ_ONCE(*slot)) &&
		    ptlocal_child_pair(pair, slot - pair->copy, child)) {
			*index = slot - pair->copy;
			return true;
		}
	}
	return false;
}

/* Returns false unless @replica has a private table of @level, above the leaves, for @addr. */
bool ptlocal_find_pair(struct ptlocal_replica *replica, unsigned long addr, int level,
		       struct ptlocal_pair *pair)
{
	if (!ptlocal_root_pair(replica, pair))
		return false;
	while (pair->level > level) {
		if (!ptlocal_child_pair(pair, ptlocal_index(addr, pair->level), pair))
			return false;
	}
	return true;
}

/*
 * Calls @fn for each private table from @pair down to above the leaves,
 * children first, under the canonical table's lock.
 */
void ptlocal_walk(const struct ptlocal_pair *pair,
		  void (*fn)(const struct ptlocal_pair *pair, void *arg), void *arg)
{
	struct ptlocal *state = pair->replica->state;
	spinlock_t *lock = ptlocal_lockptr(state->mm, pair->canon, pair->level);
	struct ptlocal_pair child;
	unsigned int i;

	lockdep_assert_held(&state->tree_lock);

	if (pair->level > PTLOCAL_PMD) {
		for_each_child(&child, i, pair)
			ptlocal_walk(&child, fn, arg);
	}

	spin_lock(lock);
	fn(pair, arg);
	spin_unlock(lock);
	cond_resched();
}
