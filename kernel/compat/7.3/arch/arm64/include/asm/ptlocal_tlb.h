/* SPDX-License-Identifier: GPL-2.0 */
/* The hook in <asm/tlbflush.h> that <asm/ptlocal_flush.h> does not have. */
#ifndef __ASM_PTLOCAL_TLB_H
#define __ASM_PTLOCAL_TLB_H

#include <asm/ptlocal_flush.h>

/**
 * ptlocal_flush_range() - as ptlocal_flush(), but the broadcast may be a deferred one
 * @mm: the address space
 * @start: the start of the range
 * @end: its end
 * @stride: the size of the smallest entry in it
 * @last_level: whether the walk caches may stay
 * @deferred: whether the caller waits for it later, or never
 *
 * A flush that Linux keeps on this CPU needs no hook. It follows only a gain of
 * rights, and a CPU's tree learns of that from the fault that its old entry causes.
 *
 * Return: false if the caller must broadcast.
 */
static __always_inline bool ptlocal_flush_range(struct mm_struct *mm, unsigned long start,
						unsigned long end, unsigned long stride,
						bool last_level, bool deferred)
{
	if (!deferred)
		return ptlocal_flush(mm, start, end, stride, last_level);
	for (; ptlocal_in_use(mm) && start < end; start += stride)
		__ptlocal_forget_page(mm, start);
	return false;
}

#endif /* __ASM_PTLOCAL_TLB_H */
