/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks for pages that ptlocal sets aside. mm/ptlocal/reserve/ explains them. */
#ifndef _LINUX_PTLOCAL_RESERVE_H
#define _LINUX_PTLOCAL_RESERVE_H

#include <linux/jump_label.h>
#include <linux/mm.h>

#ifdef CONFIG_PTLOCAL_RESERVE
DECLARE_STATIC_KEY_FALSE(ptlocal_reserve_key);

#define ptlocal_reserve_is_used()	static_branch_unlikely(&ptlocal_reserve_key)

/* False if @vma certainly has no reservation. */
static __always_inline bool ptlocal_may_reserve(struct vm_area_struct *vma)
{
	return ptlocal_reserve_is_used() && READ_ONCE(vma->vm_mm->ptlocal) && vma_is_anonymous(vma);
}
#else
#define ptlocal_reserve_is_used()	false
static __always_inline bool ptlocal_may_reserve(struct vm_area_struct *vma) { return false; }
#endif

#ifdef CONFIG_PTLOCAL_SPARE
void ptlocal_vacate(unsigned long start_pfn, unsigned long end_pfn);
#else
static inline void ptlocal_vacate(unsigned long start_pfn, unsigned long end_pfn) { }
#endif

struct folio *__ptlocal_reserved_folio(struct vm_area_struct *vma, unsigned long addr);
void __ptlocal_unreserve(struct mm_struct *mm, unsigned long start, unsigned long end);
bool __ptlocal_keeps_pageblock(struct page *page);

/**
 * ptlocal_reserved_folio() - take the page for a fault from a reservation
 * @vma: the VMA
 * @addr: the address that faulted
 *
 * Return: a zeroed page that is not yet charged, or NULL, which is no error.
 */
static inline struct folio *ptlocal_reserved_folio(struct vm_area_struct *vma, unsigned long addr)
{
	return ptlocal_may_reserve(vma) ? __ptlocal_reserved_folio(vma, addr) : NULL;
}

/**
 * ptlocal_unreserve() - end the reservations of pages that are being unmapped or replaced
 * @vma: the VMA
 * @start: the range's start
 * @end: its end
 *
 * Context: It may sleep.
 */
static inline void ptlocal_unreserve(struct vm_area_struct *vma, unsigned long start,
				     unsigned long end)
{
	if (ptlocal_may_reserve(vma))
		__ptlocal_unreserve(vma->vm_mm, start, end);
}

/**
 * ptlocal_keeps_pageblock() - whether compaction should leave a pageblock as it is
 * @page: its first page
 * @proactive: no allocation has asked for this compaction
 *
 * Context: It may sleep.
 */
static inline bool ptlocal_keeps_pageblock(struct page *page, bool proactive)
{
	return ptlocal_reserve_is_used() && proactive && __ptlocal_keeps_pageblock(page);
}

#endif /* _LINUX_PTLOCAL_RESERVE_H */
