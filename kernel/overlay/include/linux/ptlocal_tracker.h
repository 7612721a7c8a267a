/* SPDX-License-Identifier: GPL-2.0 */
/* The hook by which ageing reaches the trees that CPUs have to themselves in a storm of flushes. */
#ifndef _LINUX_PTLOCAL_TRACKER_H
#define _LINUX_PTLOCAL_TRACKER_H

#include <linux/ptlocal_sync.h>

void __ptlocal_forget_page(struct mm_struct *mm, unsigned long addr);

/**
 * ptlocal_forget_page() - make the next use of a page consult its canonical entry
 * @mm: the address space
 * @addr: an address in the page
 *
 * For a change that no flush follows at once. A TLB would soon lose the old entry
 * by itself, but a CPU's tree keeps it.
 */
static __always_inline void ptlocal_forget_page(struct mm_struct *mm, unsigned long addr)
{
	if (ptlocal_in_use(mm))
		__ptlocal_forget_page(mm, addr);
}

/**
 * ptlocal_aged() - ptlocal_sync_aged() and ptlocal_forget_page() in one
 * @mm: the address space
 * @addr: an address in the page
 * @entry: its canonical entry, whose accessed bit was cleared
 * @was_young: whether that was set
 *
 * Return: whether the page was used, through any entry.
 */
static __always_inline bool ptlocal_aged(struct mm_struct *mm, unsigned long addr, void *entry,
					 bool was_young)
{
	if (was_young)
		ptlocal_forget_page(mm, addr);
	return ptlocal_sync_aged(mm, entry) || was_young;
}

#endif /* _LINUX_PTLOCAL_TRACKER_H */
