// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps a flush on this CPU where the trees show that no other has used its pages.
 *
 * A CPU that has not picked a root since the storm began flushes the ASID when it
 * does. One that has picked another root than its own tree keeps all flushes
 * broadcast, and so does a device that shares the tables.
 */
#include <linux/export.h>
#include <linux/iommu.h>

#include <asm/ptlocal_compat.h>
#include <asm/tlbflush.h>

#include "../../../mm/ptlocal/core/core.h"

static bool has_others(const struct cpumask *cpus)
{
	return cpumask_any_but(cpus, smp_processor_id()) < nr_cpu_ids;
}

/* No pages at all stand for the whole ASID. The scope is empty, or "is" for a broadcast. */
#define invalidate(scope, asid, start, pages, stride) do {				\
	unsigned long __asid = (asid), __pages = (pages);				\
											\
	if (__pages)									\
		ptlocal_tlbi_range(vae1##scope, start, __pages, stride, __asid);	\
	else										\
		ptlocal_tlbi_asid(aside1##scope, __asid);				\
} while (0)

static void flush_in_storm(struct ptlocal_tracker *tracker, struct ptlocal_eviction *eviction)
{
	unsigned long pages = (eviction->last - eviction->start + 1) >> PAGE_SHIFT;
	bool stays = smp_load_acquire(&tracker->ready);		/* see begin() in storm.c */
	struct mm_struct *mm = tracker->state->mm;
	long saved = 0;

	smp_mb();	/* see tracker.h */
	stays &= !has_others(ptlocal_evict(tracker, eviction)) && !mm_valid_pasid(mm) &&
		 (!has_others(tracker->others) || ptlocal_omits(PTLOCAL_OMIT_TREELESS));
	/* The next storm may have emptied that mask. It is not ready until this flush is over. */
	smp_rmb();	/* pairs with ptlocal_apply_routes() in ptlocal_end_storm() */
	stays &= READ_ONCE(tracker->ready);
	if (eviction->widened || pages > MAX_TLBI_RANGE_PAGES ||
	    (!system_supports_tlb_range() && pages * PAGE_SIZE >= MAX_DVM_OPS * eviction->stride))
		pages = 0;

	/* Every CPU's walker must see the evictions. */
	dsb(ishst);
	if (stays) {
		invalidate(, ASID(mm), eviction->start, pages, eviction->stride);
		dsb(nsh);
		isb();
		ptlocal_count(ptlocal_cpu_domain(tracker->state, smp_processor_id()),
			      PTLOCAL_BROADCASTS_SAVED, 1);
		saved = PTLOCAL_PRICE_IPI +
			PTLOCAL_PRICE_LISTENER * cpumask_weight(tracker->walkers);
	} else {
		invalidate(is, ASID(mm), eviction->start, pages, eviction->stride);
		ptlocal_wait_for_broadcast(mm);
	}
	ptlocal_eviction_done();
	WRITE_ONCE(tracker->flushes, READ_ONCE(tracker->flushes) + 1);
	ptlocal_credit(tracker, saved - eviction->cost);
}

bool __ptlocal_flush(struct mm_struct *mm, unsigned long start, unsigned long end,
		     unsigned long stride, bool last_level)
{
	struct ptlocal_eviction eviction = {
		.start = round_down(start, stride),
		.last = round_up(end, stride) - 1,
		.stride = stride,
		.frees_tables = !last_level,
	};
	struct ptlocal_tracker *tracker;
	struct ptlocal *state;

	guard(preempt)();
	state = READ_ONCE(mm->ptlocal);
	if (!state)
		return false;
	tracker = ptlocal_active_tracker(state);
	if (!tracker) {
		if (READ_ONCE(state->storm.possible) && atomic_read(&mm->mm_users) > 1 &&
		    end < TASK_SIZE_MAX)
			ptlocal_note_flush(state, start);
		return false;
	}
	flush_in_storm(tracker, &eviction);
	mmu_notifier_arch_invalidate_secondary_tlbs(mm, start, end);
	return true;
}
EXPORT_SYMBOL(__ptlocal_flush);
