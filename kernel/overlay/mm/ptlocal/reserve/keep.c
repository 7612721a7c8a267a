// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps proactive compaction away from clusters that lie in a block.
 *
 * Compaction moves pages one at a time, into whichever frames are free. To
 * regroup them afterwards would undo its work, and it would start again. So it
 * passes over a pageblock with such a cluster. No other compaction does: an
 * allocation may depend on it, and its failure would defer everyone's.
 */
#include <linux/memory_hotplug.h>
#include <linux/pagemap.h>
#include <linux/ptlocal_reserve.h>
#include <linux/rmap.h>

#include "../../internal.h"
#include "cluster.h"

/* A guess, without locks, that the block holds consecutive small pages of one anonymous mapping. */
static bool looks_grouped(struct page *block)
{
	struct folio *first = page_folio(block);
	unsigned int i;

	for (i = 1; i < CLUSTER_PAGES; i++) {
		struct folio *folio = page_folio(block + i);

		/* The frames may be in any use, and changing. */
		if (data_race(!folio_test_anon(folio) || folio->mapping != first->mapping ||
			      folio->index != first->index + i))
			return false;
	}
	return true;
}

static bool ask_process(struct folio *folio, struct vm_area_struct *vma, unsigned long addr,
			void *arg)
{
	struct ptlocal *state;
	bool *wanted = arg;

	/* An exiting process gives up its state before its VMAs. */
	guard(rcu)();
	state = READ_ONCE(vma->vm_mm->ptlocal);
	*wanted = state && READ_ONCE(reservations_of(state)->on) && vma_is_anonymous(vma) &&
		  IS_ALIGNED(addr, CLUSTER_SIZE);
	return !*wanted;
}

/* Whether @page is the first of a cluster in a process with reserve=on. It waits for no lock. */
static bool starts_wanted_cluster(struct page *page)
{
	bool wanted = false;
	struct rmap_walk_control walk = {
		.arg = &wanted,
		.try_lock = true,
		.rmap_one = ask_process,
		.anon_lock = folio_lock_anon_vma_read,
	};
	struct folio *folio = folio_get_nontail_page(page);

	if (!folio)
		return false;
	if (folio_test_lru(folio) && folio_trylock(folio)) {
		if (folio_test_anon(folio) && !folio_test_ksm(folio))
			rmap_walk(folio, &walk);
		folio_unlock(folio);
	}
	folio_put(folio);
	return wanted;
}

bool __ptlocal_keeps_pageblock(struct page *page)
{
	unsigned long pfn = ALIGN(page_to_pfn(page), CLUSTER_PAGES);

	for (; pfn < pageblock_end_pfn(page_to_pfn(page)); pfn += CLUSTER_PAGES) {
		struct page *block = pfn_to_online_page(pfn);

		if (block && looks_grouped(block) && starts_wanted_cluster(block))
			return true;
	}
	return false;
}
