// SPDX-License-Identifier: GPL-2.0
/*
 * Pages for the tables of a group of CPUs, which the host backs from that
 * group's node. They are taken in chunks that hold whole huge pages of the host.
 * One of the group's CPUs touches a chunk first, or the host is asked to place it.
 *
 * A page in a pool is nobody's; a cgroup pays from take() on.
 * Opening and closing are under groups_lock.
 */
#include <linux/highmem.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/xarray.h>

#include "../../internal.h"
#include "guest.h"

#define CHUNK_ORDER	min(get_order(SZ_4M), MAX_PAGE_ORDER)
#define CHUNK_PAGES	(1UL << CHUNK_ORDER)

/* Tables are of order 0. A root may be of order 1. */
#define NR_ORDERS	2
#define ROOTS_PER_CHUNK	64

#define REFILL_PATIENCE	(10 * HZ)

struct pool {
	spinlock_t lock;	/* also taken when RCU frees a table */
	bool open;
	int host_node;		/* NUMA_NO_NODE if the host cannot be asked */
	struct list_head free[NR_ORDERS];
	unsigned long count[NR_ORDERS];
	struct work_struct work;
	unsigned int refills;	/* how many have ended, in any way */
	wait_queue_head_t refilled;
};

static struct pool pools[PTLOCAL_MAX_GROUPS];

/* The pool that each chunk was taken for, by its frame number over CHUNK_PAGES. */
static DEFINE_XARRAY(owners);

static bool is_low(const struct pool *pool)
{
	return pool->open && READ_ONCE(ptlocal_enabled) &&
	       (pool->count[0] < CHUNK_PAGES / 4 || (arch_ptlocal_root_order() && !pool->count[1]));
}

/* Returns false if @pool is closed or full. A @remote page goes behind all others. */
static bool add(struct pool *pool, struct page *page, bool remote)
{
	int order = compound_order(page);
	unsigned long flags;
	bool has_room;

	spin_lock_irqsave(&pool->lock, flags);
	has_room = pool->open && READ_ONCE(ptlocal_enabled) &&
		   pool->count[order] << order < 2 * CHUNK_PAGES;
	if (has_room) {
		list_add(&page->lru, remote ? pool->free[order].prev : &pool->free[order]);
		pool->count[order]++;
	}
	spin_unlock_irqrestore(&pool->lock, flags);
	return has_room;
}

/*
 * The host backs a page wherever it was first touched, so a chunk must not have
 * been used before. The allocator hands out what was freed last; if any large
 * block is still untouched, the one at the other end of its list is.
 */
static struct page *take_coldest(struct zone *zone)
{
#ifdef CONFIG_CONTIG_ALLOC
	struct list_head *blocks = &zone->free_area[MAX_PAGE_ORDER].free_list[MIGRATE_MOVABLE];
	unsigned long pfn;

	if (zone_page_state(zone, NR_FREE_PAGES) < high_wmark_pages(zone) + CHUNK_PAGES)
		return NULL;
	scoped_guard(spinlock_irqsave, &zone->lock) {
		if (list_empty(blocks))
			return NULL;
		pfn = page_to_pfn(list_last_entry(blocks, struct page, buddy_list));
	}
	if (!ptlocal_alloc_range(pfn, pfn + CHUNK_PAGES, GFP_KERNEL | __GFP_NOWARN))
		return pfn_to_page(pfn);
#endif
	return NULL;
}

/* Returns CHUNK_PAGES separate pages, or NULL. */
static struct page *alloc_chunk(const struct pool *pool, int node)
{
	struct zone *zones = NODE_DATA(node)->node_zones;
	struct page *first = NULL;
	int zone;

	if (ptlocal_should_fail(PTLOCAL_SITE_COPY))
		return NULL;
	for (zone = ZONE_NORMAL; zone >= 0 && !managed_zone(&zones[zone]); zone--)
		;
	if (zone >= 0 && pool->host_node == NUMA_NO_NODE)
		first = take_coldest(&zones[zone]);
	if (first)
		return first;

	first = ptlocal_alloc_pages(GFP_KERNEL | __GFP_THISNODE | __GFP_NORETRY | __GFP_NOWARN,
				    CHUNK_ORDER, node, NULL);
	if (first)
		split_page(first, CHUNK_ORDER);
	return first;
}

/* Returns false if the host was asked, and left any of the pages on another node. */
static bool place(const struct pool *pool, struct page *first, unsigned long pages)
{
	return pool->host_node == NUMA_NO_NODE ||
	       !arch_ptlocal_host_place(page_to_pfn(first), pages, pool->host_node);
}

/* The host does not say which pages of a chunk it could not move, so each is asked for again. */
static void carve(struct pool *pool, struct page *page, bool placed)
{
	struct page *end = page + CHUNK_PAGES;

	while (page < end) {
		int order = arch_ptlocal_root_order();

		if (!order || READ_ONCE(pool->count[1]) >= ROOTS_PER_CHUNK || page + 1 == end ||
		    !IS_ALIGNED(page_to_pfn(page), 2) || !page_ref_freeze(page + 1, 1))
			order = 0;
		if (order)
			prep_compound_page(page, order);
		if (!add(pool, page, !placed && !place(pool, page, 1 << order)))
			__free_pages(page, order);
		page += 1 << order;
		cond_resched();
	}
}

static void add_chunk(struct pool *pool)
{
	int node = READ_ONCE(ptlocal_split_node);
	struct page *first;
	unsigned long i;
	bool placed;

	scoped_guard(spinlock_irqsave, &pool->lock) {
		if (!is_low(pool))
			return;
	}
	first = alloc_chunk(pool, node);
	if (!first)
		return;

	placed = place(pool, first, CHUNK_PAGES);
	for (i = 0; i < CHUNK_PAGES; i++)
		clear_highpage(first + i);

	/* Without this entry, its tables only go back to the page allocator when they are freed. */
	xa_store(&owners, page_to_pfn(first) >> CHUNK_ORDER, pool,
		 GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN);
	carve(pool, first, placed);
}

static void end_refill(struct pool *pool)
{
	WRITE_ONCE(pool->refills, READ_ONCE(pool->refills) + 1);
	wake_up_all(&pool->refilled);
}

/* Runs on a CPU of the pool's group. */
static void refill(struct work_struct *work)
{
	struct pool *pool = container_of(work, struct pool, work);

	add_chunk(pool);
	end_refill(pool);
}

/* Under the pool's lock. */
static void ask_for_more(struct pool *pool)
{
	int cpu;

	if (!is_low(pool) || work_pending(&pool->work))
		return;
	for_each_online_cpu(cpu) {
		if (ptlocal_domain_of_cpu(cpu) == pool - pools) {
			queue_work_on(cpu, system_long_wq, &pool->work);
			return;
		}
	}
}

/* Returns false if the pool is closed. */
static bool pop(struct pool *pool, int order, struct page **page)
{
	unsigned long flags;
	bool open;

	spin_lock_irqsave(&pool->lock, flags);
	*page = list_first_entry_or_null(&pool->free[order], struct page, lru);
	if (*page) {
		list_del(&(*page)->lru);
		pool->count[order]--;
	}
	ask_for_more(pool);
	open = pool->open;
	spin_unlock_irqrestore(&pool->lock, flags);
	return open;
}

static bool take(struct ptlocal_replica *replica, int level, unsigned long addr, int order,
		 gfp_t gfp, struct page **page)
{
	int group = ptlocal_domain_of(replica);
	unsigned int refills;
	struct pool *pool;

	VM_WARN_ON_ONCE(order >= NR_ORDERS);
	if (group >= PTLOCAL_MAX_GROUPS ||
	    READ_ONCE(replica->node) != READ_ONCE(ptlocal_split_node))
		return false;

	pool = &pools[group];
	refills = READ_ONCE(pool->refills);
	if (!pop(pool, order, page) && !*page)
		return false;
	/* Not for ever: the worker may be waiting for a page that this very task must unlock. */
	if (!*page && (current_gfp_context(gfp) & GFP_KERNEL) == GFP_KERNEL) {
		if (work_busy(&pool->work))
			wait_event_killable_timeout(pool->refilled,
						    READ_ONCE(pool->refills) != refills,
						    REFILL_PATIENCE);
		pop(pool, order, page);
	}
	if (!*page)
		return true;

	if (memcg_kmem_charge_page(*page, gfp | __GFP_ACCOUNT, order)) {
		if (!add(pool, *page, false))
			__free_pages(*page, order);
		*page = NULL;
	} else {
		memset(page_address(*page), 0, PAGE_SIZE << order);
	}
	return true;
}

/* Takes back a table that came from an open pool. Returns false for the caller to free it. */
static bool take_back(struct page *page)
{
	struct pool *pool;

	/* RCU keeps a page of a closed pool out of the one that is opened next. */
	guard(rcu)();
	pool = xa_load(&owners, page_to_pfn(page) >> CHUNK_ORDER);
	if (!pool)
		return false;
	memcg_kmem_uncharge_page(page, compound_order(page));
	return add(pool, page, false);
}

unsigned long ptlocal_pool_pages(int group)
{
	return READ_ONCE(pools[group].count[0]) + 2 * READ_ONCE(pools[group].count[1]);
}

/* It stays empty until a table is asked for. */
void ptlocal_pool_open(int group, int host_node)
{
	struct pool *pool = &pools[group];

	spin_lock_irq(&pool->lock);
	pool->host_node = host_node;
	pool->open = true;
	spin_unlock_irq(&pool->lock);
}

static void drain(struct pool *pool)
{
	struct page *page, *next;
	LIST_HEAD(pages);
	int order;

	cancel_work_sync(&pool->work);
	end_refill(pool);
	scoped_guard(spinlock_irqsave, &pool->lock) {
		for (order = 0; order < NR_ORDERS; order++) {
			list_splice_init(&pool->free[order], &pages);
			pool->count[order] = 0;
		}
	}
	list_for_each_entry_safe(page, next, &pages, lru)
		__free_pages(page, compound_order(page));
}

/* While ptlocal is disabled the pools take nothing in, so they stay empty after this. */
void ptlocal_pools_trim(void)
{
	int group;

	for (group = 0; group < PTLOCAL_MAX_GROUPS; group++)
		drain(&pools[group]);
}

void ptlocal_pools_close(void)
{
	int group;

	for (group = 0; group < PTLOCAL_MAX_GROUPS; group++) {
		spin_lock_irq(&pools[group].lock);
		pools[group].open = false;
		spin_unlock_irq(&pools[group].lock);
	}
	ptlocal_pools_trim();
	if (!xa_empty(&owners)) {
		xa_destroy(&owners);
		synchronize_rcu();
	}
}

static const struct ptlocal_table_source source = { .alloc = take };

static void amend_plan(struct ptlocal *state, struct ptlocal_plan *plan)
{
	if (ptlocal_node_is_split() && !plan->source)
		plan->source = &source;
}

static struct ptlocal_feature feature __ro_after_init = {
	.plan = amend_plan,
	.take_back = take_back,
};

void __init ptlocal_guest_init(void)
{
	struct pool *pool;
	int order;

	ptlocal_register_feature(&feature);
	for (pool = pools; pool < pools + PTLOCAL_MAX_GROUPS; pool++) {
		spin_lock_init(&pool->lock);
		init_waitqueue_head(&pool->refilled);
		INIT_WORK(&pool->work, refill);
		for (order = 0; order < NR_ORDERS; order++)
			INIT_LIST_HEAD(&pool->free[order]);
	}
}
