// SPDX-License-Identifier: GPL-2.0
/*
 * Where blocks come from: the page allocator, and for a worker also the page cache.
 *
 * Reclaim frees pages in the order of their age, so the free memory of a full
 * node is single frames. A block is made by moving eight neighbours into those,
 * which needs no more free memory and evicts nothing. Linux's compaction would
 * not do: it starts again from the same end of the zone, and so takes apart the
 * blocks that it made before.
 */
#include <linux/memory_hotplug.h>
#include <linux/migrate.h>
#include <linux/slab.h>
#include <linux/swap.h>

#include "../../internal.h"
#include "cluster.h"

/* One search empties up to this many blocks, and looks at up to this many frames. */
#define SEARCH_BLOCKS	16
#define SEARCH_FRAMES	BIT(23)
/* A page may refuse to move, and a fault may take the block first. */
#define SEARCHES_MAX	4

/* Moving a mapped page interrupts its process, and a block that is all mapped may be in use. */
#define MAPPED_MAX	(CLUSTER_PAGES / 2)

/* A free piece of this order is enough to refill a CPU's list of blocks. */
#define REFILL_ORDER	6

/* A node's search. Two that race only repeat work. */
struct cursor {
	unsigned long pfn;		/* where it goes on */
	unsigned long failed_at;	/* when it last found nothing, for whichever process */
};

static struct cursor *cursors __ro_after_init;

/* The lowest order from @order on of which @zone has a free piece of @type, or NR_PAGE_ORDERS. */
static unsigned int free_order(struct zone *zone, unsigned int order, int type)
{
	while (order < NR_PAGE_ORDERS && list_empty(&zone->free_area[order].free_list[type]))
		order++;
	return order;
}

static bool is_above(struct zone *zone, unsigned int order, unsigned long mark, unsigned int flags)
{
	return managed_zone(zone) &&
	       zone_watermark_ok(zone, order, mark, gfp_zone(GFP_BLOCK), flags);
}

/* A node's zones are tried from this one downwards. */
static struct zone *top_zone(int node)
{
	return NODE_DATA(node)->node_zones + gfp_zone(GFP_BLOCK);
}

/*
 * The allocator boosts a zone's watermarks when it takes a block from unmovable memory.
 * In a full zone, that sends the next fault into direct reclaim and starts compaction.
 */
static bool allocation_is_harmless(int node)
{
	struct zone *zone;

	for (zone = top_zone(node); zone >= NODE_DATA(node)->node_zones; zone--) {
		unsigned long free = zone_page_state(zone, NR_FREE_PAGES);

		/* The default boost is one and a half times the high watermark, or a pageblock. */
		if (free > 3 * high_wmark_pages(zone) + pageblock_nr_pages +
			   zone->lowmem_reserve[gfp_zone(GFP_BLOCK)])
			return true;
		if (free && is_above(zone, CLUSTER_ORDER, low_wmark_pages(zone), ALLOC_CMA))
			return free_order(zone, REFILL_ORDER, MIGRATE_MOVABLE) < NR_PAGE_ORDERS;
	}
	return false;
}

/* For a fault: eight separate pages that are free on @node now, or NULL. */
struct page *ptlocal_block_alloc(int node)
{
	struct page *block;

	if (!allocation_is_harmless(node) || ptlocal_should_fail(PTLOCAL_SITE_BLOCK))
		return NULL;
	block = ptlocal_alloc_pages(GFP_BLOCK, CLUSTER_ORDER, node, NULL);
	if (block)
		split_page(block, CLUSTER_ORDER);
	return block;
}

/* The worker takes nothing from CMA, so that does not count. */
static bool has_room(struct zone *zone)
{
	return is_above(zone, 0, min_wmark_pages(zone) + 2 * CLUSTER_PAGES, 0);
}

/* Separate pages from the smallest piece that has them. The rest goes to this CPU's list. */
static struct page *take_from(struct zone *zone, unsigned int wanted, int type)
{
	struct page *piece;
	unsigned int order, i;

	scoped_guard(spinlock_irqsave, &zone->lock) {
		order = free_order(zone, wanted, type);
		if (order == NR_PAGE_ORDERS)
			return NULL;
		piece = list_first_entry(&zone->free_area[order].free_list[type], struct page,
					 buddy_list);
		if (!__isolate_free_page(piece, order))
			return NULL;
	}
	ptlocal_post_alloc_hook(piece, order, __GFP_MOVABLE);
	init_page_count(piece);
	split_page(piece, order);
	for (i = 1U << wanted; i < 1U << order; i++)
		__free_page(piece + i);
	return piece;
}

static struct page *take(struct zone *zone, unsigned int order, int type)
{
	if (!has_room(zone) || free_order(zone, order, type) == NR_PAGE_ORDERS)
		return NULL;
	return alloc_hooks(take_from(zone, order, type));
}

/* Frames that this CPU has freed wait on its list, where they neither merge nor count. */
static struct page *take_block(int node)
{
	struct page *block = NULL;
	struct zone *zone;

	for (zone = top_zone(node); zone >= NODE_DATA(node)->node_zones; zone--) {
		if (block || !managed_zone(zone))
			continue;
		drain_local_pages(zone);
		block = take(zone, CLUSTER_ORDER, MIGRATE_MOVABLE);
	}
	return block;
}

/* Whether take_block() would find a block that became free in @page's pageblock. */
static bool is_of_use(struct page *page, int node)
{
	return page_to_nid(page) == node && get_pageblock_migratetype(page) == MIGRATE_MOVABLE &&
	       has_room(page_zone(page));
}

/* A guess, without locks, that the block is not free and that its pages are cheap to move. */
static bool is_easy_to_empty(struct page *block)
{
	unsigned int used = 0, mapped = 0, i;

	for (i = 0; i < CLUSTER_PAGES; i++) {
		struct page *page = block + i;

		if (PageCompound(page))
			return false;
		if (!page_ref_count(page))
			continue;
		if (!PageLRU(page) || page_ref_count(page) >= GUP_PIN_COUNTING_BIAS ||
		    READ_ONCE(ptlocal_page_flags(page)) & (BIT(PG_unevictable) | BIT(PG_writeback)))
			return false;
		used++;
		mapped += atomic_read(&page->_mapcount) >= 0;
	}
	return used && mapped <= MAPPED_MAX;
}

static void isolate_block(struct page *block, struct list_head *folios)
{
	unsigned int i;

	for (i = 0; i < CLUSTER_PAGES; i++) {
		struct folio *folio = folio_get_nontail_page(block + i);

		if (!folio)
			continue;
		if (folio_test_lru(folio) && !folio_test_large(folio))
			isolate_folio_to_list(folio, folios);
		folio_put(folio);
	}
}

/* Isolates the pages of the next blocks on @node that are easy to empty. */
static void search(int node, struct list_head *folios)
{
	unsigned long start = node_start_pfn(node), end = node_end_pfn(node);
	unsigned long pfn = READ_ONCE(cursors[node].pfn), step;
	long left = min(end - start, SEARCH_FRAMES);
	unsigned long failed_at = READ_ONCE(cursors[node].failed_at);
	unsigned int found = 0;

	if (time_in_range(jiffies, failed_at, failed_at + HZ / 2))
		return;
	for (; left > 0 && found < SEARCH_BLOCKS; pfn += step, left -= step, cond_resched()) {
		struct page *block;

		if (pfn < start || pfn + CLUSTER_PAGES > end)
			pfn = ALIGN(start, CLUSTER_PAGES);
		block = pfn_to_online_page(pfn);
		step = CLUSTER_PAGES;
		if (!block || !is_of_use(block, node)) {
			step = pageblock_end_pfn(pfn) - pfn;
		} else if (is_easy_to_empty(block)) {
			isolate_block(block, folios);
			found++;
		}
	}
	WRITE_ONCE(cursors[node].pfn, pfn);
	if (!found)
		WRITE_ONCE(cursors[node].failed_at, jiffies);
}

/*
 * The allocator would boost the watermarks for a frame from unmovable memory, and not wake
 * kswapd. That would stop the worker, and send the next fault into direct reclaim.
 *
 * A page stays in its zone, as in compaction: its owner may need a low address.
 */
static struct folio *alloc_single(struct folio *old, unsigned long unused)
{
	struct zone *zone = folio_zone(old);
	struct page *page;

	drain_local_pages(zone);
	page = take(zone, 0, MIGRATE_MOVABLE) ?: take(zone, 0, MIGRATE_RECLAIMABLE) ?:
	       take(zone, 0, MIGRATE_UNMOVABLE);
	return page ? page_folio(page) : NULL;
}

/* For a worker: the same, but it moves pages out of the way if it must. It may sleep. */
struct page *ptlocal_block_make(int node)
{
	struct page *block;
	int searches;

	migrate_disable();
	for (searches = 0; !(block = take_block(node)) && searches < SEARCHES_MAX; searches++) {
		LIST_HEAD(folios);

		search(node, &folios);
		if (list_empty(&folios))
			break;
		migrate_pages(&folios, alloc_single, NULL, 0, MIGRATE_ASYNC, MR_COMPACTION, NULL);
		putback_movable_pages(&folios);
		lru_add_drain();
	}
	migrate_enable();
	return block;
}

int __init ptlocal_block_init(void)
{
	cursors = kcalloc(nr_node_ids, sizeof(*cursors), GFP_KERNEL);
	return cursors ? 0 : -ENOMEM;
}
