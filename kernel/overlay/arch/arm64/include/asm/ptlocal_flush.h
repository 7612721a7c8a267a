/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks in <asm/tlbflush.h>, which include it. */
#ifndef __ASM_PTLOCAL_FLUSH_H
#define __ASM_PTLOCAL_FLUSH_H

#include <linux/ptlocal_tracker.h>

bool __ptlocal_flush(struct mm_struct *mm, unsigned long start, unsigned long end,
		     unsigned long stride, bool last_level);

/**
 * ptlocal_flush() - flush a range of a process that is in a storm, if possible on this CPU alone
 * @mm: the address space
 * @start: the start of the range
 * @end: its end
 * @stride: the size of the smallest entry in it
 * @last_level: whether the walk caches may stay
 *
 * Return: false if it is in none, and the caller must broadcast.
 */
static __always_inline bool ptlocal_flush(struct mm_struct *mm, unsigned long start,
					  unsigned long end, unsigned long stride, bool last_level)
{
	return ptlocal_in_use(mm) && __ptlocal_flush(mm, start, end, stride, last_level);
}

/**
 * ptlocal_flush_page() - the same for one page
 * @mm: the address space
 * @addr: an address in the page
 *
 * Return: as ptlocal_flush().
 */
static __always_inline bool ptlocal_flush_page(struct mm_struct *mm, unsigned long addr)
{
	return ptlocal_flush(mm, addr, (addr & PAGE_MASK) + PAGE_SIZE, PAGE_SIZE, true);
}

#endif /* __ASM_PTLOCAL_FLUSH_H */
