/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks for code that handles the entries of a large folio all at once. */
#ifndef _LINUX_PTLOCAL_BATCHED_H
#define _LINUX_PTLOCAL_BATCHED_H

#include <linux/ptlocal_deferred.h>

/**
 * ptlocal_sync_run() - as ptlocal_sync(), for consecutive entries that were set or cleared
 * @mm: the address space, or NULL
 * @first: the first of the entries. If there are several, they are in one leaf table.
 * @nr: how many there are
 */
static __always_inline void ptlocal_sync_run(struct mm_struct *mm, pte_t *first, unsigned int nr)
{
	if (nr == 1)
		ptlocal_sync(mm, first);
	else if (PTLOCAL_ACCESSORS_SYNC && ptlocal_maps_pages(mm))
		__ptlocal_sync_entries(first, nr);
}

/**
 * ptlocal_unsynced() - keep an accessor from syncing an entry
 * @mm: the address space
 *
 * Either ptlocal_sync_run() follows, or @mm is a child that fork has yet to give its settings.
 *
 * Return: the mm for that accessor. Only x86 comes here with ptlocal, and needs none.
 */
static __always_inline struct mm_struct *ptlocal_unsynced(struct mm_struct *mm)
{
	return IS_ENABLED(CONFIG_PTLOCAL) && IS_ENABLED(CONFIG_X86) ? NULL : mm;
}

/**
 * ptlocal_add_batched() - add the CPUs that a batch of flushes must reach for some pages
 * @cpus: the CPUs of the batch
 * @mm: the address space
 * @start: where the first page was mapped
 * @end: where the last one ended
 *
 * Context: The lock of the pages' table is held.
 */
static inline void ptlocal_add_batched(struct cpumask *cpus, struct mm_struct *mm,
				       unsigned long start, unsigned long end)
{
	if (!ptlocal_in_use(mm)) {
		cpumask_or(cpus, cpus, mm_cpumask(mm));
		return;
	}
	for (; start < end; start += PAGE_SIZE)
		cpumask_or(cpus, cpus, __ptlocal_deferred_cpus(mm, start));
}

/**
 * ptlocal_flush_batched() - ptlocal_flush_deferred(), where batches collect CPUs
 * @mm: the address space
 *
 * Return: false if the caller must flush the whole address space.
 */
static inline bool ptlocal_flush_batched(struct mm_struct *mm)
{
	return IS_ENABLED(CONFIG_X86) && ptlocal_flush_deferred(mm);
}

#endif /* _LINUX_PTLOCAL_BATCHED_H */
