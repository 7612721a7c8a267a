// SPDX-License-Identifier: GPL-2.0
/*
 * Where the fault handler cannot run, or would give up instead of waiting for
 * the mmap lock, a miss in a replica would pass for a bad address. Callers then
 * spin, or take zeroes for the page's contents. So the CPU changes to the
 * canonical root, and returns to its replica on the way to user mode.
 */
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "core.h"

#include <trace/events/ptlocal.h>

/* Where this CPU last fell back. Only a hint: it may be another process's. */
static DEFINE_PER_CPU(unsigned long, missed_addr);

/* Interrupts are off, which keeps the tables. */
static __always_inline bool canonical_allows(struct mm_struct *mm, unsigned long addr, bool write)
{
	unsigned long *entry;
	int level;

	entry = ptlocal_find_entry(mm->pgd, addr, PTLOCAL_PTE, &level);
	return arch_ptlocal_allows(READ_ONCE(*entry), write);
}

/* Whether a fault at @addr is one that only the replica caused. */
bool ptlocal_is_miss(struct mm_struct *mm, unsigned long addr, bool write)
{
	guard(irqsave)();
	return addr < TASK_SIZE_MAX && canonical_allows(mm, addr, write);
}

/* Returns false if this CPU walks no replica, or must not change its root now. */
bool ptlocal_try_leave(struct ptlocal *state, unsigned long addr)
{
	int cpu = smp_processor_id();
	struct ptlocal_replica *replica = state->loaded[cpu];

	if (!replica && ptlocal_walked_tree(state, cpu))
		replica = ptlocal_cpu_domain(state, cpu);
	/* An NMI may have interrupted a change of root, and restores CR3 as it returns. */
	if (!replica || in_nmi() || !arch_ptlocal_is_loaded(state->mm, __ptlocal_root(state->mm)))
		return false;
	/* KVM has noted the root that the next exit from the guest will load. */
	if ((current->flags & PF_VCPU) && !ptlocal_omits(PTLOCAL_OMIT_HOST_CR3))
		return false;

	/* A thread that has its CPU to itself would otherwise never go back. */
	__this_cpu_write(missed_addr, addr);
	ptlocal_call_on_resume(current);

	ptlocal_leave_replica(state);
	ptlocal_count(replica, PTLOCAL_FALLBACKS, 1);
	trace_ptlocal_fallback(state->mm, ptlocal_domain_of(replica), addr);
	return true;
}

static __always_inline bool fall_back(struct mm_struct *mm, unsigned long addr, bool write,
				      bool irqs_were_off)
{
	if (likely(!faulthandler_disabled() && !irqs_were_off && !fatal_signal_pending(current)))
		return false;

	/* Callers pass user addresses, mostly bad ones, or x86's vsyscall page. */
	addr = untagged_addr(addr);
	return canonical_allows(mm, addr, write) && addr < TASK_SIZE_MAX &&
	       !ptlocal_omits(PTLOCAL_OMIT_FALLBACK) && ptlocal_try_leave(mm->ptlocal, addr);
}

/* Out of line, so that the faults outside a storm save no registers for its calls. */
static noinline bool refill_or_fall_back(struct mm_struct *mm, unsigned long addr, bool write)
{
	return ptlocal_refill_miss(mm->ptlocal, untagged_addr(addr), write) ||
	       fall_back(mm, addr, write, false);
}

bool __ptlocal_fall_back(struct mm_struct *mm, unsigned long addr, bool write, bool irqs_were_off)
{
	if (ptlocal_active_tracker(mm->ptlocal) && !irqs_were_off)
		return refill_or_fall_back(mm, addr, write);
	return fall_back(mm, addr, write, irqs_were_off);
}

/*
 * Returns from a fallback, and fills the replica so that the next call needs
 * none; or builds the first replicas, or this CPU's tree. Another task may have
 * asked, so any of it may be needless.
 */
void __ptlocal_resume_user(struct mm_struct *mm)
{
	struct ptlocal *state = mm ? READ_ONCE(mm->ptlocal) : NULL;
	struct ptlocal_replica *replica;
	unsigned long addr;

	this_cpu_write(ptlocal_resume_pending, false);
	addr = this_cpu_xchg(missed_addr, 0);
	if (!state)
		return;

	replica = ptlocal_route(state, raw_smp_processor_id());
	if (addr && replica)
		ptlocal_fill_ahead(replica, addr);
	ptlocal_leave_only_node(state);
	if (ARCH_PTLOCAL_SENDS_IPIS && READ_ONCE(state->storm.wanted) &&
	    !mutex_is_locked(&state->lock))
		ptlocal_review_storm(state);
	ptlocal_build_tree(state, raw_smp_processor_id());
	if (addr && ptlocal_active_tracker(state))
		ptlocal_refill_ahead(state, addr);
	__ptlocal_follow_route(mm, NULL);
}
