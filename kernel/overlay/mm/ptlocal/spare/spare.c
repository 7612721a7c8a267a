// SPDX-License-Identifier: GPL-2.0
/*
 * Gives back the pages that are set aside and unused: when their node's free
 * memory is below the threshold, under reclaim, when their cgroup's cap has
 * shrunk, and when their page frames are wanted. That changes no page table,
 * and takes none of the owner's locks but the set's.
 *
 *   any lock that may sleep
 *     spare.lock
 *       spares.lock
 */
#include <linux/memory_hotplug.h>
#include <linux/ptlocal_reserve.h>
#include <linux/shrinker.h>
#include <linux/slab.h>
#include <linux/swap.h>

#include "../../internal.h"
#include "spare.h"

/* The page allocator tells nobody of a threshold above its own, so a worker looks. */
#define WATCH_PERIOD	(HZ / 10)
#define WATCH_BATCH	256

/* The most of a node's clean page cache that spare pages may take the place of. */
#define CACHE_PERCENT	1

/**
 * struct node_spares - the sets of one node
 * @lock: guards @sets and @nr
 * @sets: the one that was looked at longest ago comes first
 * @nr: how many
 * @node: the node
 * @watch: pending while there are any
 */
struct node_spares {
	spinlock_t lock;	/* see above */
	struct list_head sets;
	unsigned long nr;
	int node;
	struct delayed_work watch;
} ____cacheline_aligned;

unsigned int ptlocal_spare_min_free_percent __read_mostly = 5;

static struct node_spares *node_spares __ro_after_init;

/* It is looking for contiguous pages for a set. */
static struct task_struct *contig_seeker;

static long clean_cache(struct pglist_data *pgdat)
{
	return node_page_state(pgdat, NR_ACTIVE_FILE) + node_page_state(pgdat, NR_INACTIVE_FILE) -
	       node_page_state(pgdat, NR_FILE_DIRTY) - node_page_state(pgdat, NR_WRITEBACK);
}

/* Whether the node's spare pages, with @pages more, are few beside its page cache. */
static bool cache_can_spare(struct pglist_data *pgdat, unsigned long pages)
{
	long spare = node_page_state(pgdat, NR_KERNEL_MISC_RECLAIMABLE) + pages;

	return spare * 100 < clean_cache(pgdat) * CACHE_PERCENT;
}

/* Whether an allocation of @pages would neither wake kswapd nor go to another node. */
static bool has_at_hand(struct pglist_data *pgdat, unsigned long pages)
{
	int highest = gfp_zone(GFP_HIGHUSER_MOVABLE);
	struct zone *zone;

	for (zone = pgdat->node_zones + highest; zone >= pgdat->node_zones; zone--) {
		if (managed_zone(zone) &&
		    zone_watermark_ok(zone, 0, low_wmark_pages(zone) + pages, highest, 0))
			return true;
	}
	return false;
}

/*
 * Whether @node may have its spare pages and @pages more. It must stay above the threshold,
 * and above where kswapd stops. Clean page cache counts as free while they are few.
 */
bool ptlocal_node_can_spare(int node, unsigned long pages)
{
	struct pglist_data *pgdat = NODE_DATA(node);
	long free = 0, managed = 0, high = 0, lacking;
	struct zone *zone;

	for (zone = pgdat->node_zones; zone < pgdat->node_zones + MAX_NR_ZONES; zone++) {
		free += zone_page_state(zone, NR_FREE_PAGES);
		managed += zone_managed_pages(zone);
		high += high_wmark_pages(zone);
	}
	lacking = max(high, managed * READ_ONCE(ptlocal_spare_min_free_percent) / 100) + pages -
		  free;
	if (lacking <= 0)
		return true;
	return lacking <= clean_cache(pgdat) && cache_can_spare(pgdat, pages) &&
	       (!pages || has_at_hand(pgdat, pages));
}

/* This and the next need the set's lock. */
void ptlocal_spare_add(struct ptlocal_spare *spare)
{
	struct node_spares *spares = &node_spares[spare->node];

	spin_lock(&spares->lock);
	spare->listed = true;
	list_add_tail(&spare->list, &spares->sets);
	WRITE_ONCE(spares->nr, spares->nr + 1);
	if (spares->nr == 1)
		queue_delayed_work(ptlocal_wq, &spares->watch, WATCH_PERIOD);
	spin_unlock(&spares->lock);
}

void ptlocal_spare_del(struct ptlocal_spare *spare)
{
	struct node_spares *spares = &node_spares[spare->node];

	spin_lock(&spares->lock);
	spare->listed = false;
	list_del(&spare->list);
	WRITE_ONCE(spares->nr, spares->nr - 1);
	spin_unlock(&spares->lock);
}

/*
 * Frees the first set's pages between two frames, or any if it is over its
 * cap, and returns how many. A set that stays and has no more goes last.
 */
static unsigned int release_first(struct node_spares *spares, unsigned long start_pfn,
				  unsigned long end_pfn)
{
	struct ptlocal_spare *spare;
	unsigned int freed = 0;

	guard(rcu)();
	spin_lock(&spares->lock);
	spare = list_first_entry_or_null(&spares->sets, struct ptlocal_spare, list);
	spin_unlock(&spares->lock);
	if (!spare)
		return 0;

	spin_lock(&spare->lock);
	if (spare->listed && ptlocal_spare_limit_exceeded(spare->limit))
		freed = spare->release(spare, 0, ULONG_MAX);
	else if (spare->listed)
		freed = spare->release(spare, start_pfn, end_pfn);

	if (spare->listed && freed < PTLOCAL_RELEASE_MAX) {
		spin_lock(&spares->lock);
		list_move_tail(&spare->list, &spares->sets);
		spin_unlock(&spares->lock);
	}
	spin_unlock(&spare->lock);
	return freed;
}

static void watch(struct work_struct *work)
{
	struct node_spares *spares = container_of(to_delayed_work(work), struct node_spares, watch);
	unsigned long left;

	while (READ_ONCE(spares->nr) && !ptlocal_node_can_spare(spares->node, 0)) {
		release_first(spares, 0, ULONG_MAX);
		cond_resched();
	}

	/* An empty range finds the sets that are empty, or over their cap. */
	for (left = min_t(unsigned long, READ_ONCE(spares->nr), WATCH_BATCH); left; cond_resched())
		left -= !release_first(spares, 0, 0);

	if (READ_ONCE(spares->nr))
		queue_delayed_work(ptlocal_wq, &spares->watch, WATCH_PERIOD);
}

/* If @page, which may be anybody's, is spare, frees its set's pages from there to @end_pfn. */
static void release_from(struct page *page, unsigned long end_pfn)
{
	struct ptlocal_spare *spare;

	guard(rcu)();
	spare = (struct ptlocal_spare *)READ_ONCE(page->private);
	if (READ_ONCE(ptlocal_page_head_word(page)) != ((unsigned long)spare ^ PTLOCAL_SPARE_SEAL))
		return;
	spin_lock(&spare->lock);
	if (spare->listed)
		spare->release(spare, page_to_pfn(page), end_pfn);
	spin_unlock(&spare->lock);
}

/**
 * ptlocal_vacate() - free the spare pages in a range of page frames
 * @start_pfn: the first frame
 * @end_pfn: the one after the last
 *
 * Page isolation calls this before it looks for unmovable pages, and again
 * before each test that the range is free, for what was set aside in between.
 * It looks only at the range, and at the sets that have pages there.
 */
void ptlocal_vacate(unsigned long start_pfn, unsigned long end_pfn)
{
	struct page *page = pfn_to_online_page(start_pfn);
	unsigned long pfn;

	if (!node_spares || !page || READ_ONCE(contig_seeker) == current ||
	    !READ_ONCE(node_spares[page_to_nid(page)].nr))
		return;

	for (pfn = start_pfn; pfn < end_pfn; pfn++, cond_resched()) {
		unsigned long order;

		page = pfn_to_online_page(pfn);
		if (!page)
			continue;
		order = buddy_order_unsafe(page);
		if (PageBuddy(page) && order <= MAX_PAGE_ORDER)
			pfn += (1UL << order) - 1;
		else
			release_from(page, end_pfn);
	}
}

/* As alloc_contig_pages(), but it does not make one set by emptying another. */
struct page *ptlocal_spare_alloc_contig(unsigned long nr, gfp_t gfp, int node)
{
	struct page *pages = NULL;

#ifdef CONFIG_CONTIG_ALLOC
	static DEFINE_MUTEX(one_at_a_time);

	guard(mutex)(&one_at_a_time);
	WRITE_ONCE(contig_seeker, current);
	pages = alloc_contig_pages(nr, gfp, node, NULL);
	WRITE_ONCE(contig_seeker, NULL);
#endif
	return pages;
}

/* Reclaim asks for half of the count, and should get the last set too. */
static unsigned long count_sets(struct shrinker *shrinker, struct shrink_control *sc)
{
	unsigned long nr = READ_ONCE(node_spares[sc->nid].nr);

	if (!nr)
		return SHRINK_EMPTY;
	/* On a node full of page cache kswapd runs all the time, and that is no shortage. */
	if (current_is_kswapd() && cache_can_spare(NODE_DATA(sc->nid), 0))
		return 0;
	return nr + 1;
}

static unsigned long scan_sets(struct shrinker *shrinker, struct shrink_control *sc)
{
	unsigned long total = 0;
	unsigned int freed;

	do {
		freed = release_first(&node_spares[sc->nid], 0, ULONG_MAX);
		total += freed;
		cond_resched();
	} while (freed == PTLOCAL_RELEASE_MAX);

	mm_account_reclaimed_pages(total);
	return total;
}

int __init ptlocal_spare_init(void)
{
	struct shrinker *shrinker = shrinker_alloc(SHRINKER_NUMA_AWARE, "mm-ptlocal-spare");
	struct node_spares *all = kcalloc(nr_node_ids, sizeof(*all), GFP_KERNEL);
	int node;

	if (!shrinker || !all) {
		shrinker_free(shrinker);
		kfree(all);
		return -ENOMEM;
	}
	for (node = 0; node < nr_node_ids; node++) {
		spin_lock_init(&all[node].lock);
		INIT_LIST_HEAD(&all[node].sets);
		all[node].node = node;
		/* An idle machine's free memory does not fall. */
		INIT_DEFERRABLE_WORK(&all[node].watch, watch);
	}
	node_spares = all;

	shrinker->count_objects = count_sets;
	shrinker->scan_objects = scan_sets;
	shrinker->batch = 1;
	/* They hold nothing, so they go faster than anything that does. */
	shrinker->seeks = 0;
	shrinker_register(shrinker);
	return 0;
}
