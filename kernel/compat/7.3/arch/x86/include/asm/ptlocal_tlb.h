/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks in tlb.c that <asm/ptlocal_flush.h> does not have. */
#ifndef _ASM_X86_PTLOCAL_TLB_H
#define _ASM_X86_PTLOCAL_TLB_H

#include <asm/ptlocal_flush.h>

/**
 * ptlocal_switched_from() - keep mm_cpumask() exact for a process with ptlocal settings
 * @prev: the address space that this CPU has just left
 * @cpu: this CPU
 *
 * Linux leaves a CPU in the mask until a flush finds it there. A CPU that is
 * filtered out would stay for good, and pass for one that is spared an IPI.
 */
static __always_inline void ptlocal_switched_from(struct mm_struct *prev, unsigned int cpu)
{
	if (ptlocal_in_use(prev))
		cpumask_clear_cpu(cpu, mm_cpumask(prev));
}

/**
 * ptlocal_begin_shootdown() - ptlocal_shootdown_cpus(), unless hardware broadcasts the flush
 * @info: the flush
 * @start: the start of the range
 * @end: its end, or TLB_FLUSH_ALL
 *
 * Return: as ptlocal_shootdown_cpus(). A broadcast has no use for the mask.
 */
static inline const struct cpumask *ptlocal_begin_shootdown(struct flush_tlb_info *info,
							    unsigned long start, unsigned long end)
{
	if (ptlocal_in_use(info->mm) && ptlocal_is_broadcast(info->mm))
		return __ptlocal_before_broadcast(info, start, end);
	return ptlocal_shootdown_cpus(info, start, end);
}

/**
 * ptlocal_send_shootdown() - flush other CPUs while preemption is still off
 * @info: the flush
 * @cpus: the result of ptlocal_begin_shootdown()
 *
 * That mask and a storm's evictions are this CPU's own until ptlocal_shootdown_done().
 *
 * Return: false if there is neither, and the caller is to send the flush.
 */
static inline bool ptlocal_send_shootdown(struct flush_tlb_info *info, const struct cpumask *cpus)
{
	if (cpus == mm_cpumask(info->mm) && !ptlocal_has_roots(info->mm))
		return false;
	/* Only a CPU that left before the first setting can be in the mask needlessly. */
	info->trim_cpumask = true;
	flush_tlb_multi(cpus, info);
	return true;
}

#endif /* _ASM_X86_PTLOCAL_TLB_H */
