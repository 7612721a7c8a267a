/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks in tlb.c. A CPU goes by the TLB generation of the root that it walks. */
#ifndef _ASM_X86_PTLOCAL_FLUSH_H
#define _ASM_X86_PTLOCAL_FLUSH_H

#include <linux/ptlocal.h>

#include <asm/tlbflush.h>

/* A root, and the generation that a flush would bring this CPU to. */
struct ptlocal_choice {
	pgd_t *root;
	u64 tlb_gen;
};

struct flush_tlb_info;

DECLARE_PER_CPU(struct ptlocal_tracker *, ptlocal_evicting);

struct ptlocal_choice __ptlocal_choose(struct ptlocal *state, struct task_struct *tsk);
u64 __ptlocal_tlb_gen(struct mm_struct *mm);

/**
 * ptlocal_choose() - choose the root that this CPU is about to load
 * @mm: the address space
 * @tsk: the task that will run
 *
 * Context: This CPU has just entered mm_cpumask(), and has yet to choose an ASID.
 * Return: the choice. If the root is another than last time, @mm has lost its ASID.
 */
static __always_inline struct ptlocal_choice ptlocal_choose(struct mm_struct *mm,
							    struct task_struct *tsk)
{
	struct ptlocal *state = ptlocal_to_switch_to(mm);

	if (state)
		return __ptlocal_choose(state, tsk);
	return (struct ptlocal_choice) { mm->pgd, atomic64_read(&mm->context.tlb_gen) };
}

/**
 * ptlocal_tlb_gen() - the generation of the root that this CPU last picked
 * @mm: the address space
 *
 * Return: that of its tree, its replica or the mm.
 */
static __always_inline u64 ptlocal_tlb_gen(struct mm_struct *mm)
{
	return ptlocal_has_roots(mm) ? __ptlocal_tlb_gen(mm) : atomic64_read(&mm->context.tlb_gen);
}

/* <asm/tlbflush.h> hides struct flush_tlb_info from modules, such as KVM. */
#ifndef MODULE
const struct flush_tlb_info *__ptlocal_flush_info(const struct flush_tlb_info *info,
						  struct flush_tlb_info *own);
const struct cpumask *__ptlocal_shootdown_cpus(struct flush_tlb_info *info, unsigned long start,
					       unsigned long end);
void __ptlocal_shootdown_done(const struct flush_tlb_info *info);
const struct cpumask *__ptlocal_before_broadcast(struct flush_tlb_info *info, unsigned long start,
						 unsigned long end);

/**
 * ptlocal_is_broadcast() - whether an address space has a global ASID
 * @mm: the address space
 *
 * Hardware then carries each flush to every CPU, and no CPU goes by a generation.
 *
 * Return: true if it has, which it does for the rest of its life.
 */
static __always_inline bool ptlocal_is_broadcast(struct mm_struct *mm)
{
#ifdef CONFIG_BROADCAST_TLB_FLUSH
	return mm_global_asid(mm);
#else
	return false;
#endif
}

/**
 * ptlocal_shootdown_cpus() - the CPUs that must flush a range
 * @info: the flush. It may come to cover more, or to count as one that frees tables.
 * @start: the start of the range, which @info does not have if it is long
 * @end: its end, or TLB_FLUSH_ALL
 *
 * It also advances the generations of the roots that are concerned.
 *
 * Return: a mask that is valid until ptlocal_shootdown_done().
 */
static inline const struct cpumask *ptlocal_shootdown_cpus(struct flush_tlb_info *info,
							   unsigned long start, unsigned long end)
{
	/* Without other roots, only a process with threads has a storm to look out for. */
	if (!ptlocal_has_roots(info->mm) &&
	    (!ptlocal_in_use(info->mm) || atomic_read(&info->mm->mm_users) == 1))
		return mm_cpumask(info->mm);
	return __ptlocal_shootdown_cpus(info, start, end);
}

/**
 * ptlocal_shootdown_done() - note that those CPUs have flushed
 * @info: the flush
 *
 * Context: Preemption has been off since ptlocal_shootdown_cpus().
 */
static inline void ptlocal_shootdown_done(const struct flush_tlb_info *info)
{
	if (ptlocal_has_roots(info->mm) &&
	    (IS_ENABLED(CONFIG_PTLOCAL_DEBUG) || this_cpu_read(ptlocal_evicting)))
		__ptlocal_shootdown_done(info);
}

/**
 * ptlocal_flush_info() - a flush in terms of that generation
 * @info: the flush, which is for the loaded mm or for any
 * @own: room for a changed copy
 *
 * Return: one of the two.
 */
static __always_inline const struct flush_tlb_info *
ptlocal_flush_info(const struct flush_tlb_info *info, struct flush_tlb_info *own)
{
	if (!ptlocal_in_use(info->mm) || !ptlocal_has_roots(info->mm))
		return info;
	return __ptlocal_flush_info(info, own);
}

/**
 * ptlocal_flush_gen() - as ptlocal_tlb_gen(), unless ptlocal_flush_info() has just read it
 * @mm: the loaded address space
 * @info: what that function has returned
 * @own: what it was given
 *
 * Return: the generation that a full flush brings this CPU to.
 */
static __always_inline u64 ptlocal_flush_gen(struct mm_struct *mm,
					     const struct flush_tlb_info *info,
					     const struct flush_tlb_info *own)
{
	return IS_ENABLED(CONFIG_PTLOCAL) && info == own ? own->new_tlb_gen : ptlocal_tlb_gen(mm);
}
#endif

/* For the checker, in mm/ptlocal/core/check_tlb.c. */
#ifdef CONFIG_PTLOCAL_DEBUG
void ptlocal_check_load(struct mm_struct *mm, u16 asid, bool flushed);
void ptlocal_check_flush(struct mm_struct *mm, const struct flush_tlb_info *info,
			 unsigned long pages);
void ptlocal_check_shootdown(struct mm_struct *mm, u64 mm_gen);
void ptlocal_check_host_cr3(unsigned long cr3);
#else
static inline void ptlocal_check_load(struct mm_struct *mm, u16 asid, bool flushed) { }
static inline void ptlocal_check_flush(struct mm_struct *mm, const struct flush_tlb_info *info,
				       unsigned long pages) { }
static inline void ptlocal_check_shootdown(struct mm_struct *mm, u64 mm_gen) { }
static inline void ptlocal_check_host_cr3(unsigned long cr3) { }
#endif

#endif /* _ASM_X86_PTLOCAL_FLUSH_H */
