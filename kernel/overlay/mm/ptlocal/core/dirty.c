// SPDX-License-Identifier: GPL-2.0
/*
 * Spares shared memory the fault that a copy takes at the first write to a clean entry.
 *
 * A read maps such pages writable and clean, so a database's new backend would
 * fault once more for each buffer that it changes. A folio of shared memory stays
 * dirty for as long as it is mapped, so marking its entry too loses nothing.
 */
#include <linux/sched/signal.h>
#include <linux/sizes.h>

#include "core.h"

/* What Linux maps around a fault by default. */
#define RUN_BYTES	SZ_64K

/* For the pages around @addr in the canonical leaf @table, whose lock is held. */
void ptlocal_dirty_ahead(struct vm_area_struct *vma, unsigned long *table, unsigned long addr,
			 bool write)
{
	unsigned long end = min(ALIGN(addr + 1, RUN_BYTES), vma->vm_end);

	/* munmap flushes for each table that has a dirty entry, which would interrupt threads. */
	if (!vma_is_shmem(vma) || (!write && !thread_group_empty(current)))
		return;
	addr = max(ALIGN_DOWN(addr, RUN_BYTES), vma->vm_start);
	for (; addr < end; addr += PAGE_SIZE) {
		unsigned long *slot = table + pte_index(addr), entry = READ_ONCE(*slot);
		struct folio *folio;

		if (!arch_ptlocal_allows(entry, true) || pte_dirty(__pte(entry)))
			continue;
		folio = vm_normal_folio(vma, addr, __pte(entry));
		/* If hardware has marked the entry meanwhile, it may stay as it is. */
		if (folio && folio_test_dirty(folio) &&
		    try_cmpxchg(slot, &entry, pte_val(pte_mkdirty(__pte(entry)))))
			__ptlocal_sync(slot);
	}
}
