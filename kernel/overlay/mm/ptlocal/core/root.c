// SPDX-License-Identifier: GPL-2.0
/*
 * Which root each CPU walks.
 *
 * A domain's route says what its CPUs should walk, and ptlocal.loaded[] what
 * each does. Only the CPU itself writes its element, with interrupts off, which
 * also keeps the state and the roots. The element outlasts a context switch, as
 * the TLB entries under the ASID do, so that a change of root is never missed.
 */
#include <linux/smp.h>

#include "core.h"

#include <trace/events/ptlocal.h>

DEFINE_PER_CPU(bool, ptlocal_resume_pending);

static pgd_t *loaded_root(struct ptlocal *state)
{
	struct ptlocal_replica *replica = state->loaded[smp_processor_id()];
	struct ptlocal_tracker *tracker = READ_ONCE(state->tracker);
	unsigned long *root = NULL;

	if (unlikely(tracker))
		root = READ_ONCE(tracker->trees[smp_processor_id()].walked);
	if (!root && likely(replica))
		root = READ_ONCE(replica->root);
	return likely(root) ? (pgd_t *)root : state->mm->pgd;
}

pgd_t *__ptlocal_root(struct mm_struct *mm)
{
	struct ptlocal *state = READ_ONCE(mm->ptlocal);

	return likely(state) ? loaded_root(state) : mm->pgd;
}

static void set_loaded(struct ptlocal *state, struct ptlocal_replica *replica)
{
	int cpu = smp_processor_id();

	if (state->loaded[cpu])
		cpumask_clear_cpu(cpu, state->loaded[cpu]->cpus);
	if (replica)
		cpumask_set_cpu(cpu, replica->cpus);
	WRITE_ONCE(state->loaded[cpu], replica);
	/* Either ptlocal_apply_routes() and a shootdown see this, or we see what they changed. */
	smp_mb();
}

/* A tracer may read user memory, so this must not come in the middle of a change. */
static void trace_switch(struct ptlocal *state)
{
	struct ptlocal_replica *replica = state->loaded[smp_processor_id()];

	trace_ptlocal_switch(state->mm, replica ? ptlocal_domain_of(replica) : -1);
}

static bool is_on_route(struct ptlocal *state, int cpu)
{
	return READ_ONCE(state->loaded[cpu]) == ptlocal_route(state, cpu) &&
	       ptlocal_tree_is_picked(state, cpu);
}

static bool pick(struct ptlocal *state)
{
	int cpu = smp_processor_id();
	struct ptlocal_replica *route;
	bool changed = false;

	while ((route = ptlocal_route(state, cpu)) != state->loaded[cpu]) {
		set_loaded(state, route);
		changed = true;
	}
	return ptlocal_pick_tree(state) || changed;
}

/* @tsk runs on this CPU, or is about to. NULL is the current task. */
void ptlocal_call_on_resume(struct task_struct *tsk)
{
	tsk = tsk ?: current;
	this_cpu_write(ptlocal_resume_pending, true);
	if (!(tsk->flags & PF_KTHREAD))
		set_tsk_thread_flag(tsk, TIF_NOTIFY_RESUME);
}

/* Returns true if there is no root to pick: on its only node, no CPU has had a replica. */
static bool arrives_without_replicas(struct ptlocal *state, struct task_struct *tsk)
{
	int node = READ_ONCE(state->mm->ptlocal_only_node);

	if (node == NUMA_NO_NODE ? ptlocal_lacks_tree(state, smp_processor_id()) :
				   node != numa_node_id())
		ptlocal_call_on_resume(tsk);
	return node != NUMA_NO_NODE;
}

/* No user memory of this mm can be reached here, or only through the old root. */
bool __ptlocal_pick_root(struct ptlocal *state, struct task_struct *tsk)
{
	if (ptlocal_usual_replica(state) || arrives_without_replicas(state, tsk) || !pick(state))
		return false;
	trace_switch(state);
	return true;
}

/*
 * Goes by way of the canonical root. Otherwise a shootdown could judge this CPU
 * by its new replica, and free a copy that the old one still leads to.
 */
static void change_root(struct ptlocal *state, bool to_route)
{
	arch_ptlocal_begin_change();
	if (state->loaded[smp_processor_id()] || ptlocal_walked_tree(state, smp_processor_id())) {
		set_loaded(state, NULL);
		ptlocal_leave_tree(state);
		arch_ptlocal_load(state->mm, state->mm->pgd);
	}
	if (to_route && pick(state))
		arch_ptlocal_load(state->mm, loaded_root(state));
	arch_ptlocal_end_change(state->mm);
	trace_switch(state);
}

/* From here on this CPU, which has the mm loaded, receives every shootdown. */
void ptlocal_leave_replica(struct ptlocal *state)
{
	change_root(state, false);
}

static void follow_route(struct ptlocal *state)
{
	if (!is_on_route(state, smp_processor_id()) &&
	    arch_ptlocal_is_loaded(state->mm, loaded_root(state)))
		change_root(state, true);
}

void __ptlocal_follow_route(struct mm_struct *mm, struct task_struct *tsk)
{
	struct ptlocal *state;
	unsigned long flags;

	local_irq_save(flags);
	state = READ_ONCE(mm->ptlocal);
	if (state && !ptlocal_usual_replica(state) && !arrives_without_replicas(state, tsk))
		follow_route(state);
	local_irq_restore(flags);
}

/* A CPU that is missed on the canonical root only stays there until its next switch. */
static bool is_off_route(int cpu, void *arg)
{
	struct ptlocal *state = arg;
	struct ptlocal_replica *loaded = READ_ONCE(state->loaded[cpu]);

	return !is_on_route(state, cpu) &&
	       ((loaded && loaded != ptlocal_route(state, cpu)) ||
		ptlocal_walked_tree(state, cpu) || arch_ptlocal_runs_on(state->mm, cpu));
}

static void follow_route_ipi(void *state)
{
	follow_route(state);
}

/*
 * Moves every CPU that has the mm loaded, lazily too, to its route. One that
 * is changing its root just now may be missed, but only until it enables
 * interrupts: wait for RCU before freeing what it walked.
 */
void ptlocal_apply_routes(struct ptlocal *state)
{
	/* Pairs with set_loaded(), and with a CPU's entering mm_cpumask(). */
	smp_mb();
	on_each_cpu_cond_mask(is_off_route, follow_route_ipi, state, true,
			      arch_ptlocal_cpus(state->mm));
}
