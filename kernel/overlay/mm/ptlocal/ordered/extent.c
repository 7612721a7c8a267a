// SPDX-License-Identifier: GPL-2.0
/*
 * Extents: physically contiguous pages that wait to become the tables of a range.
 *
 * The unused ones are spare pages, so they are capped, count as available memory
 * and may be given back at any time. A page that is taken is the taker's, to
 * charge and to free like any other. One that is lent returns to its place
 * when it is freed. A list of extents is under its owner's lock.
 */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "extent.h"

/* Hardware would have 16 sets of range registers, so a range is halved four times at most. */
#define SPLITS_MAX	4
#define PIECE_MIN	16

/* An extent up to this size is replaced when its VMA outgrows it. Others get a neighbour. */
#define MERGE_MAX	1024

#define GFP_EXTENT		(GFP_KERNEL | __GFP_THISNODE | __GFP_NOWARN)

/* In the index of a lent page, with its extent. The index is 0 once the extent has gone. */
#define LOAN_RETURNED	1UL

unsigned long ptlocal_table_number(unsigned long addr, int level)
{
	return addr >> ptlocal_shift(level + 1);
}

unsigned long ptlocal_table_address(unsigned long number, int level)
{
	return number << ptlocal_shift(level + 1);
}

static void account(struct ptlocal_extent *extent, long pages)
{
	WRITE_ONCE(extent->nr_unused, extent->nr_unused + pages);
	ptlocal_spare_account(&extent->spare, pages);
	ptlocal_count_for(extent->mm, extent->spare.node, PTLOCAL_ORDERED_SPARE_PAGES, pages);
}

/* Under the set's lock, after their bits were cleared. */
static void part_with(struct ptlocal_extent *extent, unsigned int pages)
{
	account(extent, -(long)pages);
	ptlocal_spare_limit_uncharge(extent->spare.limit, pages);
	if (!extent->nr_unused) {
		ptlocal_spare_del(&extent->spare);
		ptlocal_spare_limit_put(extent->spare.limit);
	}
}

static unsigned int release_frames(struct ptlocal_spare *spare, unsigned long start_pfn,
				   unsigned long end_pfn)
{
	struct ptlocal_extent *extent = container_of(spare, struct ptlocal_extent, spare);
	unsigned long base = extent->range.pfn;
	unsigned long end = base + extent->range.end - extent->range.first;
	unsigned long i = clamp(start_pfn, base, end) - base;
	unsigned int freed = 0;

	for_each_set_bit_from(i, extent->unused, clamp(end_pfn, base, end) - base) {
		__clear_bit(i, extent->unused);
		__free_page(ptlocal_spare_untag(pfn_to_page(base + i)));
		if (++freed == PTLOCAL_RELEASE_MAX)
			break;
	}
	if (freed)
		part_with(extent, freed);
	return freed;
}

/* The page for the table with this number, as the allocator gave it, or NULL if it has gone. */
struct page *ptlocal_extent_take(struct ptlocal_extent *extent, unsigned long number)
{
	unsigned long i = number - extent->range.first;
	struct page *page;

	scoped_guard(spinlock, &extent->spare.lock) {
		if (!__test_and_clear_bit(i, extent->unused))
			return NULL;
		page = ptlocal_spare_untag(pfn_to_page(extent->range.pfn + i));
		part_with(extent, 1);
	}
	if (!PageHWPoison(page))
		return page;
	__free_page(page);
	return NULL;
}

/*
 * As ptlocal_extent_take(), under the owner's lock, but the caller's cgroup pays
 * for the page from now until the extent is freed, and it can be lent again.
 */
struct page *ptlocal_extent_lend(struct ptlocal_extent *extent, unsigned long number)
{
	unsigned long i = number - extent->range.first, loan = (unsigned long)extent;
	struct page *page;

	if (test_bit(i, extent->lent)) {
		page = pfn_to_page(extent->range.pfn + i);
		if (PageHWPoison(page) ||
		    cmpxchg(&ptlocal_page_index(page), loan | LOAN_RETURNED, loan) !=
		    (loan | LOAN_RETURNED))
			return NULL;
		return page;
	}

	page = ptlocal_extent_take(extent, number);
	if (!page)
		return NULL;
	/* This cannot reclaim, and a refusal would lose the place, so it may pass memory.max. */
	if (memcg_kmem_charge_page(page, GFP_NOWAIT | __GFP_HIGH | __GFP_ACCOUNT | __GFP_NOWARN,
				   0)) {
		__free_page(page);
		return NULL;
	}
	__set_bit(i, extent->lent);
	extent->nr_lent++;
	ptlocal_page_index(page) = loan;
	folio_set_checked(page_folio(page));
	return page;
}

/* Any page may be offered. This follows no pointer, so it needs no lock. */
bool ptlocal_extent_takes_back(struct page *page)
{
	unsigned long loan = READ_ONCE(ptlocal_page_index(page));

	return folio_test_checked(page_folio(page)) && loan &&
	       cmpxchg(&ptlocal_page_index(page), loan, loan | LOAN_RETURNED) == loan;
}

/* Frees the lent pages that have come back, and leaves the others to their borrowers. */
static void end_loans(struct ptlocal_extent *extent)
{
	unsigned long i, loan = (unsigned long)extent;

	for_each_set_bit(i, extent->lent, extent->range.end - extent->range.first) {
		struct page *page = pfn_to_page(extent->range.pfn + i);

		if (cmpxchg(&ptlocal_page_index(page), loan, 0) == (loan | LOAN_RETURNED))
			__free_page(page);
		cond_resched();
	}
}

static struct page *alloc_separate_pages(int node, unsigned long nr)
{
	int order = order_base_2(nr);
	struct page *pages;

	if (ptlocal_should_fail(PTLOCAL_SITE_EXTENT))
		return NULL;
	if (order > MAX_PAGE_ORDER)
		return ptlocal_spare_alloc_contig(nr, GFP_EXTENT, node);

	pages = ptlocal_alloc_pages(GFP_EXTENT | __GFP_NORETRY, order, node, NULL);
	if (!pages)
		return NULL;
	split_page(pages, order);
	for (; nr < 1UL << order; nr++)
		__free_page(pages + nr);
	return pages;
}

/* Gives @extent its pages, if they can be spared and had in one piece. */
static bool back(struct ptlocal_extent *extent)
{
	unsigned long nr = extent->range.end - extent->range.first, i;
	struct ptlocal_spare *spare = &extent->spare;
	struct page *pages = NULL;

	if (!ptlocal_node_can_spare(spare->node, nr))
		return false;
	spare->limit = ptlocal_spare_limit_get(extent->mm);
	if (!spare->limit)
		return false;
	if (ptlocal_spare_limit_charge(spare->limit, nr)) {
		pages = alloc_separate_pages(spare->node, nr);
		if (!pages)
			ptlocal_spare_limit_uncharge(spare->limit, nr);
	}
	if (!pages) {
		ptlocal_spare_limit_put(spare->limit);
		return false;
	}
	extent->range.backed = true;
	extent->range.pfn = page_to_pfn(pages);
	for (i = 0; i < nr; i++)
		ptlocal_spare_tag(ptlocal_nth_page(pages, i), spare);

	spin_lock(&spare->lock);
	bitmap_set(extent->unused, 0, nr);
	account(extent, nr);
	ptlocal_spare_add(spare);
	spin_unlock(&spare->lock);
	return true;
}

static struct ptlocal_extent *alloc_extent(struct mm_struct *mm, int node,
					   struct ptlocal_range range)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(mm), *old = set_active_memcg(memcg);
	size_t longs = BITS_TO_LONGS(range.end - range.first);
	struct ptlocal_extent *extent = NULL;

	if (!ptlocal_should_fail(PTLOCAL_SITE_EXTENT_RECORD))
		extent = kvzalloc(struct_size(extent, unused, 2 * longs),
			       GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
	set_active_memcg(old);
	mem_cgroup_put(memcg);
	if (!extent)
		return NULL;

	spin_lock_init(&extent->spare.lock);
	extent->spare.node = node;
	extent->spare.release = release_frames;
	extent->mm = mm;
	extent->range = range;
	extent->range.node = node;
	extent->range.backed = false;
	extent->lent = extent->unused + longs;
	extent->unsorted = true;
	extent->made_at = jiffies;
	return extent;
}

/* Returns how many of the extents that it added have pages, or -ENOMEM. */
static int make(struct mm_struct *mm, int node, struct ptlocal_range range, int splits,
		struct list_head *extents)
{
	struct ptlocal_extent *extent = alloc_extent(mm, node, range);
	struct ptlocal_range low = range, high = range;
	int backed, more;
	LIST_HEAD(halves);

	if (!extent)
		return -ENOMEM;
	backed = back(extent);
	if (!backed && splits && range.end - range.first >= 2 * PIECE_MIN) {
		low.end = range.first + (range.end - range.first) / 2;
		high.first = low.end;
		backed = make(mm, node, low, splits - 1, &halves);
		more = backed < 0 ? backed : make(mm, node, high, splits - 1, &halves);
		if (more >= 0 && backed + more) {
			kvfree(extent);
			list_splice(&halves, extents);
			return backed + more;
		}
		ptlocal_extents_free(&halves);
		backed = 0;
	}
	list_add(&extent->list, extents);
	return backed;
}

/*
 * Adds extents that cover @range to the empty list @extents: one if it can, @room at
 * most, and without pages for the parts that there is no memory for. Returns
 * false if it could not even do that. It may sleep for long, and must hold no lock.
 */
bool ptlocal_extents_make(struct mm_struct *mm, int node, struct ptlocal_range range,
		       unsigned int room, struct list_head *extents)
{
	int backed = make(mm, node, range, min(SPLITS_MAX, ilog2(room)), extents);

	if (backed < 0 || backed < list_count_nodes(extents))
		ptlocal_count_for(mm, node, PTLOCAL_ORDERED_FAILURES, 1);
	return backed >= 0;
}

/* Frees a list that nobody else can reach, with the pages that were not taken. It may sleep. */
void ptlocal_extents_free(struct list_head *extents)
{
	struct ptlocal_extent *extent, *next;
	bool listed;

	list_for_each_entry_safe(extent, next, extents, list) {
		do {
			scoped_guard(spinlock, &extent->spare.lock) {
				listed = extent->spare.listed;
				if (listed)
					release_frames(&extent->spare, 0, ULONG_MAX);
			}
			cond_resched();
		} while (listed);
		end_loans(extent);
		kvfree_rcu(extent, rcu);
	}
	INIT_LIST_HEAD(extents);
}

/* The extent for the table with this number, or else the first one above it, or NULL. */
struct ptlocal_extent *ptlocal_extents_next(struct list_head *extents, int level,
					    unsigned long number)
{
	struct ptlocal_extent *extent, *best = NULL;

	list_for_each_entry(extent, extents, list) {
		if (extent->range.level == level && extent->range.end > number &&
		    (!best || extent->range.first < best->range.first))
			best = extent;
	}
	return best;
}

struct ptlocal_extent *ptlocal_extents_find(struct list_head *extents, int level,
					    unsigned long number)
{
	struct ptlocal_extent *extent = ptlocal_extents_next(extents, level, number);

	return extent && extent->range.first <= number ? extent : NULL;
}

/* The extent next to a gap, if it is one that @vma has outgrown. */
static struct ptlocal_extent *outgrown(struct list_head *extents,
				    const struct ptlocal_range *vma, unsigned long number)
{
	if (number < vma->first || number >= vma->end)
		return NULL;
	return ptlocal_extents_find(extents, vma->level, number);
}

static bool is_small(const struct ptlocal_extent *extent)
{
	return extent->range.end - extent->range.first <= MERGE_MAX;
}

/*
 * The range to make for the table @number of @vma, which has no extent. A VMA that
 * has grown gets as much room again, so that a table is moved only a few times.
 * Sharing one table with a neighbour's extent is no sign of growth.
 */
struct ptlocal_range ptlocal_extent_plan(struct list_head *extents, const struct ptlocal_range *vma,
					 unsigned long number)
{
	unsigned long low = ALIGN_DOWN(number, PTLOCAL_EXTENT_MAX), high, covered;
	struct ptlocal_range range = { .level = vma->level };
	struct ptlocal_extent *extent, *below, *above;

	/* The gap between the extents, which only a vast VMA has to share out. */
	if (vma->end - vma->first <= PTLOCAL_EXTENT_MAX / 2)
		low = vma->first - min(vma->first, PTLOCAL_EXTENT_MAX / 4);
	high = min(low + PTLOCAL_EXTENT_MAX,
		   ptlocal_table_number(TASK_SIZE_MAX - 1, vma->level) + 1);
	list_for_each_entry(extent, extents, list) {
		if (extent->range.level == vma->level && extent->range.first > number)
			high = min(high, extent->range.first);
		else if (extent->range.level == vma->level)
			low = max(low, extent->range.end);
	}
	range.first = max(low, vma->first);
	range.end = min(high, vma->end);

	below = outgrown(extents, vma, range.first - 1);
	above = outgrown(extents, vma, range.end);
	covered = vma->end - vma->first - (range.end - range.first);
	if (below && !above && covered > 1)
		range.end = min(high, range.end + covered);
	if (above && !below && covered > 1)
		range.first -= min(range.first - low, covered);

	if (below && is_small(below))
		range.first = below->range.first;
	if (above && is_small(above))
		range.end = above->range.end;
	return range;
}

/* Sets @range to the next of its level that ends after it. Start with an empty one. Takes @lock. */
bool ptlocal_next_range(struct list_head *extents, spinlock_t *lock, struct ptlocal_range *range)
{
	struct ptlocal_extent *extent;

	spin_lock(lock);
	extent = ptlocal_extents_next(extents, range->level, range->end);
	if (extent)
		*range = extent->range;
	spin_unlock(lock);
	return extent;
}

/* A line of /proc/PID/ptlocal_ranges. */
void ptlocal_show_range(struct seq_file *m, phys_addr_t root, const struct ptlocal_range *range,
			unsigned long tables, unsigned long holes, bool guest)
{
	seq_printf(m, "root=%#llx node=%d level=%d start=0x%lx end=%#lx base=%#llx", (u64)root,
		   range->node, range->level + 1,
		   ptlocal_table_address(range->first, range->level),
		   ptlocal_table_address(range->end, range->level),
		   (u64)PFN_PHYS(range->pfn));
	seq_printf(m, " tables=%lu holes=%lu guest=%d\n", tables, holes, guest);
}
