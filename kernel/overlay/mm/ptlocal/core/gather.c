// SPDX-License-Identifier: GPL-2.0
/* Keeps the flush of an mmu_gather fit to be filtered, or else keeps it from being. */
#include <linux/hugetlb.h>

#include <asm/tlb.h>

#include "core.h"

/*
 * Some runtimes change a dummy page in order to interrupt all of their threads.
 * While such a call lasts, no flush of a single page is filtered.
 */
void __ptlocal_gather_fences(struct mmu_gather *tlb)
{
	struct ptlocal *state = tlb->mm->ptlocal;

	if (tlb->ptlocal.barrier || READ_ONCE(state->filter) == PTLOCAL_FILTER_ALL ||
	    ptlocal_omits(PTLOCAL_OMIT_BARRIER))
		return;
	tlb->ptlocal.barrier = true;
	atomic_inc(&state->barriers);
}

void __ptlocal_gather_asks(struct mmu_gather *tlb, unsigned long start, unsigned long end)
{
	struct ptlocal_gather *gather = &tlb->ptlocal;

	gather->asked_start = gather->asked_end ? min(gather->asked_start, start) : start;
	gather->asked_end = max(gather->asked_end, end);
}

/*
 * Another gather may have cleared entries that ours then found empty, and not
 * have flushed yet. Linux answers that by flushing everything, which cannot be
 * filtered. Flushing all that our caller asked for keeps the same promise.
 */
bool __ptlocal_gather_widen(struct mmu_gather *tlb)
{
	struct ptlocal_gather *gather = &tlb->ptlocal;
	struct ptlocal *state;
	bool filtering;

	if (tlb->fullmm || !gather->asked_end || gather->barrier)
		return false;

	/*
	 * A gather with several ranges holds the mmap lock. So if there are
	 * replicas now, the state was there to hear of all of them.
	 */
	rcu_read_lock();
	state = READ_ONCE(tlb->mm->ptlocal);
	filtering = state && ptlocal_filters(state);
	rcu_read_unlock();
	if (!filtering)
		return false;

	tlb_flush_pte_range(tlb, gather->asked_start, gather->asked_end - gather->asked_start);
	tlb->freed_tables = 1;
	return true;
}
