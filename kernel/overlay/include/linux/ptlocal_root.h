/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks that decide which root of an address space a CPU walks. Where one
 * takes a task, that is the task which will run, or NULL for the current one.
 */
#ifndef _LINUX_PTLOCAL_ROOT_H
#define _LINUX_PTLOCAL_ROOT_H

#include <linux/percpu.h>
#include <linux/ptlocal_sync.h>
#include <linux/topology.h>

struct ptlocal;
struct task_struct;

#ifdef CONFIG_PTLOCAL
DECLARE_PER_CPU(bool, ptlocal_resume_pending);

static __always_inline bool ptlocal_has_roots(const struct mm_struct *mm)
{
	/* If false, this CPU is on mm->pgd: it would have seen the flag before any route. */
	return static_branch_unlikely(&ptlocal_key) && data_race(mm->ptlocal_has_roots);
}

/**
 * ptlocal_to_switch_to() - find out whether a context switch has a root to choose
 * @mm: the address space that this CPU switches to
 *
 * Return: the state of @mm, or NULL if this CPU simply loads mm->pgd.
 */
static __always_inline struct ptlocal *ptlocal_to_switch_to(const struct mm_struct *mm)
{
	if (!static_branch_unlikely(&ptlocal_key))
		return NULL;
	/* Whoever gives it replicas meanwhile interrupts this CPU. */
	return data_race(mm->ptlocal_only_node) == numa_node_id() ? NULL : READ_ONCE(mm->ptlocal);
}

/* The flag is set again whenever a task that needs it comes to a CPU. */
static __always_inline bool ptlocal_has_resume_work(void)
{
	return static_branch_unlikely(&ptlocal_key) && raw_cpu_read(ptlocal_resume_pending);
}
#else
static inline bool ptlocal_has_roots(const struct mm_struct *mm) { return false; }
static inline struct ptlocal *ptlocal_to_switch_to(const struct mm_struct *mm) { return NULL; }
static inline bool ptlocal_has_resume_work(void) { return false; }
#endif

pgd_t *__ptlocal_root(struct mm_struct *mm);
void __ptlocal_follow_route(struct mm_struct *mm, struct task_struct *tsk);
void __ptlocal_resume_user(struct mm_struct *mm);
void ptlocal_call_on_resume(struct task_struct *tsk);

/**
 * ptlocal_root() - the root that this CPU last picked
 * @mm: the address space
 *
 * Context: Preemption is off.
 * Return: a replica's root, or mm->pgd.
 */
static __always_inline pgd_t *ptlocal_root(struct mm_struct *mm)
{
	return ptlocal_has_roots(mm) ? __ptlocal_root(mm) : mm->pgd;
}

/**
 * ptlocal_follow_route() - change this CPU's root if it is not the one that it should walk
 * @mm: the address space. Nothing happens unless this CPU has it loaded.
 * @tsk: the task
 */
static __always_inline void ptlocal_follow_route(struct mm_struct *mm, struct task_struct *tsk)
{
	if (ptlocal_to_switch_to(mm))
		__ptlocal_follow_route(mm, tsk);
}

/**
 * ptlocal_note_switch() - name the task, where a root was picked without knowing it
 * @mm: the address space that this CPU has switched to
 * @tsk: the task
 */
static __always_inline void ptlocal_note_switch(struct mm_struct *mm, struct task_struct *tsk)
{
	if (ptlocal_has_resume_work() && ptlocal_to_switch_to(mm))
		ptlocal_call_on_resume(tsk);
}

/**
 * ptlocal_resume_user() - do what had to wait for the return to user mode
 * @mm: the current address space
 *
 * Context: It may sleep.
 */
static inline void ptlocal_resume_user(struct mm_struct *mm)
{
	if (ptlocal_has_resume_work())
		__ptlocal_resume_user(mm);
}

void __ptlocal_switch_ttbr0(struct mm_struct *mm);
void __ptlocal_save_ttbr0(struct task_struct *tsk, struct mm_struct *mm);

/**
 * ptlocal_switch_ttbr0() - on arm64, load this CPU's root of an address space
 * @mm: the address space
 *
 * Return: false if the caller is to load mm->pgd.
 */
static __always_inline bool ptlocal_switch_ttbr0(struct mm_struct *mm)
{
	if (!ptlocal_to_switch_to(mm))
		return false;
	__ptlocal_switch_ttbr0(mm);
	return true;
}

/**
 * ptlocal_save_ttbr0() - on arm64, save this CPU's root for software PAN to load
 * @tsk: the task
 * @mm: its address space
 *
 * Return: false if the caller is to save mm->pgd.
 */
static __always_inline bool ptlocal_save_ttbr0(struct task_struct *tsk, struct mm_struct *mm)
{
	if (!ptlocal_to_switch_to(mm))
		return false;
	__ptlocal_save_ttbr0(tsk, mm);
	return true;
}

#endif /* _LINUX_PTLOCAL_ROOT_H */
