/* SPDX-License-Identifier: GPL-2.0 */
/* The hook for a task that leaves its address space. */
#ifndef _LINUX_PTLOCAL_EXIT_H
#define _LINUX_PTLOCAL_EXIT_H

#include <linux/sched/mm.h>

void __ptlocal_mmput(struct mm_struct *mm);

/**
 * ptlocal_mmput() - mmput() at exit and exec
 * @mm: the address space that the caller has left
 *
 * The last task waits for ptlocal's workers. If one of those were the last user,
 * mapped files would stay open and locked after wait() had returned.
 *
 * Context: Holds no lock that a worker may need, such as that of CPU hotplug.
 */
static inline void ptlocal_mmput(struct mm_struct *mm)
{
#ifdef CONFIG_PTLOCAL
	if (unlikely(READ_ONCE(mm->ptlocal))) {
		__ptlocal_mmput(mm);
		return;
	}
#endif
	mmput(mm);
}

#endif /* _LINUX_PTLOCAL_EXIT_H */
