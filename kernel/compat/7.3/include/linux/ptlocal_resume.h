/* SPDX-License-Identifier: GPL-2.0 */
/* The hook for the last step on the way to user mode, which touches user memory. */
#ifndef _LINUX_PTLOCAL_RESUME_H
#define _LINUX_PTLOCAL_RESUME_H

#include <linux/ptlocal_root.h>
#include <linux/thread_info.h>

/**
 * ptlocal_resumes_again() - whether the work before user mode must be done once more
 *
 * rseq writes to user memory after that work, with page faults disabled. A miss there
 * leaves the CPU on the canonical root, where it would stay until it next enters the kernel.
 *
 * Context: Interrupts are off.
 * Return: true if this CPU has asked for ptlocal_resume_user() since.
 */
static __always_inline bool ptlocal_resumes_again(void)
{
	return ptlocal_has_resume_work() && test_thread_flag(TIF_NOTIFY_RESUME);
}

#endif /* _LINUX_PTLOCAL_RESUME_H */
