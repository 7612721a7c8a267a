// SPDX-License-Identifier: GPL-2.0
/*
 * Frees the copies of a leaf table that madvise has emptied, together with the table.
 *
 * Unlike munmap, madvise shuts out no fault, and the addresses stay mapped. So the
 * tombstones stay too, and a new table may be in place before the gather's flush.
 */
#include <linux/ptlocal_madvise.h>

#include <asm/tlb.h>

#include "core.h"

/* madvise is a user of the mm, which keeps the state. */
void __ptlocal_reclaim_table(struct mmu_gather *tlb, pmd_t *pmd, unsigned long addr)
{
	struct ptlocal_gather *gather = &tlb->ptlocal;
	struct ptlocal *state = tlb->mm->ptlocal;

	if (!gather->freed_end) {
		INIT_LIST_HEAD(&gather->dead);
		gather->freed_start = addr;
		gather->freed_end = addr + PMD_SIZE;
		/* No entry lies in this gap. */
		gather->floor = ULONG_MAX;
		gather->ceiling = ULONG_MAX;
	}
	ptlocal_release_table(state, (unsigned long *)pmd, PTLOCAL_PMD, addr, &gather->dead);

	/*
	 * A fault does not mend a link of a CPU's tree, as it does hardware's walk cache.
	 * The CPU would fault again and again, and might keep madvise from its flush.
	 */
	pmd_clear(pmd);
	smp_mb();	/* either a refill finds no table, or we find its storm */
	if (ptlocal_active_tracker(state))
		ptlocal_flush_entry(tlb->mm, addr, PTLOCAL_PMD);
}
