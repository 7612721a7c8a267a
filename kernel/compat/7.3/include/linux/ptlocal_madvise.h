/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks for madvise, which may hold no more than a VMA's lock, and frees empty leaf tables. */
#ifndef _LINUX_PTLOCAL_MADVISE_H
#define _LINUX_PTLOCAL_MADVISE_H

#include <linux/ptlocal.h>

void __ptlocal_reclaim_table(struct mmu_gather *tlb, pmd_t *pmd, unsigned long addr);

/**
 * ptlocal_reclaim_table() - drop the copies of an empty leaf table that is about to be freed
 * @tlb: the gather through which it is freed
 * @mm: the address space
 * @pmd: the canonical entry that points at the table. It may be cleared on return.
 * @addr: the first address that it maps
 *
 * Context: The locks of both tables are held.
 */
static inline void ptlocal_reclaim_table(struct mmu_gather *tlb, struct mm_struct *mm, pmd_t *pmd,
					 unsigned long addr)
{
	if (IS_ENABLED(CONFIG_PT_RECLAIM) && ptlocal_in_use(mm))
		__ptlocal_reclaim_table(tlb, pmd, addr);
}

/**
 * ptlocal_gather_unlocked() - note that a gather may take several ranges without the mmap lock
 * @gather: ptlocal's part of it
 * @mm: the address space
 *
 * If the process gets its first setting meanwhile, ptlocal hears only of the later
 * ranges. So a gather that begins without one counts as asked for every address.
 */
static inline void ptlocal_gather_unlocked(struct ptlocal_gather *gather, struct mm_struct *mm)
{
#ifdef CONFIG_PTLOCAL
	if (!ptlocal_in_use(mm)) {
		gather->asked_start = 0;
		gather->asked_end = TASK_SIZE_MAX;
	}
#endif
}

#endif /* _LINUX_PTLOCAL_MADVISE_H */
