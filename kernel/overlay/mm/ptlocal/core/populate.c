// SPDX-License-Identifier: GPL-2.0
/* Fills replicas before a CPU misses on them. */
#include <linux/sched/signal.h>

#include "core.h"

/* Fills around @addr if that needs no waiting for the mmap lock. */
void ptlocal_fill_ahead(struct ptlocal_replica *replica, unsigned long addr)
{
	struct mm_struct *mm = replica->state->mm;
	struct vm_area_struct *vma;

	if (!mmap_read_trylock(mm))
		return;
	vma = vma_lookup(mm, addr);
	if (vma)
		ptlocal_fill_unasked(replica, vma, addr);
	mmap_read_unlock(mm);
}

static bool fills_ahead(struct ptlocal *state)
{
	enum ptlocal_mode mode = READ_ONCE(state->mode);

	return mode == PTLOCAL_EAGER || mode == PTLOCAL_ROOT_ONLY;
}

/* Fills every replica at the first mapped address from @addr on. Returns where to go on. */
static unsigned long populate_next(struct ptlocal *state, unsigned long addr)
{
	struct vm_area_struct *vma = find_vma(state->mm, addr);
	int level = arch_ptlocal_top_level();
	struct ptlocal_replica *replica;

	if (!vma)
		return TASK_SIZE_MAX;
	if (!fills_ahead(state) && !(vma->vm_flags & VM_LOCKED))
		return vma->vm_end;

	addr = max(addr, vma->vm_start);
	for_each_replica(replica, state) {
		int reached = ptlocal_fill_unasked(replica, vma, addr);

		level = min(level, reached);
	}
	return min(ALIGN(addr + 1, ptlocal_span(level)), vma->vm_end);
}

/* Gives the replicas the locked memory of a range, or all of it in a mode that fills ahead. */
void ptlocal_populate_range(struct ptlocal *state, unsigned long addr, unsigned long end)
{
	int batch;

	while (addr < end && (fills_ahead(state) || READ_ONCE(state->mm->locked_vm))) {
		/* What frees the replicas may be waiting for this very worker. */
		if (!READ_ONCE(ptlocal_enabled) || ptlocal_is_orphan(state))
			return;
		if (fatal_signal_pending(current) || mmap_read_lock_killable(state->mm)) {
			/* The one who is killed may be another process: let the worker finish. */
			ptlocal_note_shortage(state);
			return;
		}
		for (batch = 0; batch < PTLOCAL_HOLD_MAX && addr < end; batch++)
			addr = populate_next(state, addr);
		mmap_read_unlock(state->mm);
		ptlocal_note_hold(state, batch);
		cond_resched();
	}
}

void ptlocal_populate(struct ptlocal *state)
{
	ptlocal_populate_range(state, 0, TASK_SIZE_MAX);
}

void __ptlocal_locked(struct mm_struct *mm, unsigned long addr, unsigned long end)
{
	if (READ_ONCE(mm->locked_vm) && ptlocal_active_tracker(mm->ptlocal))
		ptlocal_review_storm(mm->ptlocal);
	ptlocal_populate_range(mm->ptlocal, addr, end);
}

void __ptlocal_moved(struct mm_struct *mm, unsigned long addr, unsigned long end)
{
	while (addr < end && READ_ONCE(ptlocal_enabled) && !fatal_signal_pending(current)) {
		addr = populate_next(mm->ptlocal, addr);
		cond_resched();
	}
}

/* Whether any of a range is locked. It does not wait for the mmap lock: VMAs are freed by RCU. */
bool ptlocal_is_locked(struct mm_struct *mm, unsigned long addr, unsigned long end)
{
	VMA_ITERATOR(vmi, mm, addr);
	struct vm_area_struct *vma;

	if (!READ_ONCE(mm->locked_vm))
		return false;
	guard(rcu)();
	for_each_vma_range(vmi, vma, end) {
		if (READ_ONCE(vma->vm_flags) & VM_LOCKED)
			break;
	}
	return vma;
}
