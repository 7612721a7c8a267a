// SPDX-License-Identifier: GPL-2.0
/*
 * Narrows one of x86's TLB shootdowns to the CPUs that can hold a translation in its range.
 *
 * A CPU is left out only if it walks a replica whose entries for the range are
 * all zero. The caller has put a full barrier between its change and this, so
 * a replica that gains an entry later, or a CPU that changes its root later,
 * sees the change. Such a replica keeps its TLB generation, so its CPUs
 * have nothing to catch up with. In a storm, the CPUs' own trees decide instead.
 */
#include <linux/cpumask.h>
#include <linux/percpu.h>
#include <linux/ptlocal_deferred.h>

#include <asm/ptlocal_flush.h>

#include "core.h"

#include <trace/events/ptlocal.h>

static DEFINE_PER_CPU(struct cpumask, shootdown_cpus);

static bool may_filter(struct ptlocal *state, unsigned long start, unsigned long end)
{
	if (end - start == PAGE_SIZE && atomic_read(&state->barriers))
		return false;
	return READ_ONCE(state->filter) && start < end && end <= TASK_SIZE_MAX;
}

/* Whether a CPU other than this one may be on @replica. */
static bool runs_elsewhere(struct ptlocal_replica *replica)
{
	int cpu;

	for_each_cpu_and(cpu, replica->cpus, mm_cpumask(replica->state->mm)) {
		if (cpu != smp_processor_id())
			return true;
	}
	return false;
}

static const struct cpumask *concern_all(struct ptlocal *state, u64 mm_gen)
{
	struct ptlocal_replica *replica;

	for_each_replica(replica, state) {
		if (READ_ONCE(replica->root))
			ptlocal_advance(&replica->gen, mm_gen);
	}
	return mm_cpumask(state->mm);
}

/*
 * Advances the generation of each replica that the flush concerns, and returns
 * the CPUs that must hear of it now. @mm_gen is its generation in the mm, or 0
 * for a batch. Preemption is off, which keeps the private tables.
 */
static const struct cpumask *narrow(struct ptlocal *state, unsigned long start, unsigned long end,
				    u64 mm_gen)
{
	struct cpumask *cpus = this_cpu_ptr(&shootdown_cpus);
	struct ptlocal_replica *replica;
	bool narrows = false;

	if (!may_filter(state, start, end) && !ptlocal_omits(PTLOCAL_OMIT_IPI))
		return concern_all(state, mm_gen);
	for_each_replica(replica, state) {
		unsigned long *root = READ_ONCE(replica->root);

		if (!root)
			continue;
		if (ptlocal_omits(PTLOCAL_OMIT_IPI) ? replica != state->loaded[smp_processor_id()] :
		    !ptlocal_root_has_entries(root, start, end - 1)) {
			/* At first, those that are left out. */
			cpumask_or(cpus, narrows ? cpus : cpu_none_mask, replica->cpus);
			narrows = true;
			continue;
		}
		ptlocal_advance(&replica->gen, mm_gen);
		if (mm_gen && !ptlocal_active_tracker(state) && runs_elsewhere(replica))
			ptlocal_charge_shootdown(replica, root, start, end - 1);
	}
	if (!narrows)
		return mm_cpumask(state->mm);
	cpumask_andnot(cpus, mm_cpumask(state->mm), cpus);
	return cpus;
}

/* Of the CPUs that walk their own trees, it keeps @users in place of those in @cpus. */
static const struct cpumask *narrow_to(struct ptlocal_tracker *tracker, const struct cpumask *cpus,
				       const struct cpumask *users)
{
	struct cpumask *narrowed = this_cpu_ptr(&shootdown_cpus);

	cpumask_andnot(narrowed, cpus,
		       ptlocal_omits(PTLOCAL_OMIT_TREELESS) ? cpus : tracker->walkers);
	cpumask_or(narrowed, narrowed, users);
	cpumask_and(narrowed, narrowed, mm_cpumask(tracker->state->mm));
	return narrowed;
}

/*
 * Counts up to @most of the other CPUs. Linux leaves out an idle one, or else
 * interrupts it once and no more.
 */
static unsigned int count_busy(const struct cpumask *cpus, unsigned int most)
{
	unsigned int count = 0;
	int cpu;

	for_each_cpu(cpu, cpus) {
		count += cpu != smp_processor_id() && !per_cpu(cpu_tlbstate_shared.is_lazy, cpu);
		if (count == most)
			break;
	}
	return count;
}

static noinline const struct cpumask *narrow_in_storm(struct ptlocal_tracker *tracker,
						      const struct cpumask *cpus,
						      struct flush_tlb_info *info,
						      unsigned long start, unsigned long end)
{
	struct ptlocal_eviction eviction = {
		.start = start,
		.last = end - 1,
		.stride = info->end == TLB_FLUSH_ALL ? PAGE_SIZE : BIT(info->stride_shift),
		.mm_gen = info->new_tlb_gen,
		.frees_tables = info->freed_tables,
		.unfiltered = !may_filter(tracker->state, start, end),
	};
	/* Not @cpus: the replicas no longer learn who uses a tracked range. */
	long saved = count_busy(mm_cpumask(info->mm), UINT_MAX);

	WRITE_ONCE(tracker->flushes, READ_ONCE(tracker->flushes) + !!saved);
	cpus = narrow_to(tracker, cpus, ptlocal_evict(tracker, &eviction));
	if (eviction.widened) {
		info->start = 0;
		info->end = TLB_FLUSH_ALL;
	}
	/* Then idle CPUs must hear of it too. */
	info->freed_tables |= eviction.unlinked;
	saved -= count_busy(cpus, UINT_MAX);
	ptlocal_credit(tracker, saved * PTLOCAL_PRICE_IPI - eviction.cost);
	return cpus;
}

static unsigned int count_others(const struct cpumask *cpus)
{
	return cpumask_weight(cpus) - cpumask_test_cpu(smp_processor_id(), cpus);
}

static void count(struct ptlocal *state, unsigned long start, unsigned long end,
		  const struct cpumask *cpus)
{
	struct ptlocal_replica *sender = ptlocal_cpu_domain(state, smp_processor_id());
	unsigned int sent = count_others(cpus), saved = 0;

	/* CPUs come and go meanwhile. */
	if (cpus != mm_cpumask(state->mm))
		saved = max(count_others(mm_cpumask(state->mm)), sent) - sent;
	if (!sent && !saved)
		return;
	ptlocal_count(sender, PTLOCAL_SHOOTDOWNS, 1);
	ptlocal_count(sender, PTLOCAL_IPIS_SENT, sent);
	ptlocal_count(sender, PTLOCAL_IPIS_SAVED, saved);
	trace_ptlocal_shootdown(state->mm, start, end, sent, saved);
}

/* Preemption is off, which keeps the state. */
const struct cpumask *__ptlocal_shootdown_cpus(struct flush_tlb_info *info, unsigned long start,
					       unsigned long end)
{
	const struct cpumask *cpus = mm_cpumask(info->mm);
	struct ptlocal *state = READ_ONCE(info->mm->ptlocal);
	struct ptlocal_tracker *tracker;

	if (!state)
		return cpus;
	if (ptlocal_has_roots(info->mm))
		cpus = narrow(state, start, end, info->new_tlb_gen);
	tracker = ptlocal_active_tracker(state);
	if (tracker)
		cpus = narrow_in_storm(tracker, cpus, info, start, end);
	else if (cpumask_any_but(mm_cpumask(info->mm), info->initiating_cpu) >= nr_cpu_ids)
		return cpus;
	else if (READ_ONCE(state->storm.possible) && may_filter(state, start, end) &&
		 (READ_ONCE(state->storm.flushes) < 0 || count_busy(cpus, 1)))
		ptlocal_note_flush(state, start);
	if (READ_ONCE(state->nr_replicas) || READ_ONCE(state->storm.possible))
		count(state, start, end, cpus);
	return cpus;
}

#ifdef CONFIG_BROADCAST_TLB_FLUSH
/* A storm saves no IPI any more, so it ends. Until it has, its trees must lose their entries. */
const struct cpumask *__ptlocal_before_broadcast(struct flush_tlb_info *info, unsigned long start,
						 unsigned long end)
{
	struct ptlocal *state = READ_ONCE(info->mm->ptlocal);
	struct ptlocal_tracker *tracker = state ? ptlocal_active_tracker(state) : NULL;

	if (tracker) {
		narrow_in_storm(tracker, mm_cpumask(info->mm), info, start, end);
		ptlocal_end_storm_soon(tracker);
	}
	return mm_cpumask(info->mm);
}
#endif

void __ptlocal_shootdown_done(const struct flush_tlb_info *info)
{
	ptlocal_eviction_done();
	ptlocal_check_shootdown(info->mm, info->new_tlb_gen);
}

void arch_ptlocal_flush_replica(struct ptlocal_replica *replica)
{
	struct ptlocal_replica *other;
	struct cpumask *cpus;

	guard(preempt)();
	atomic64_inc_return(&replica->gen.count);
	/* The CPUs' trees may have links to what it has lost. */
	if (ptlocal_active_tracker(replica->state)) {
		flush_tlb_mm(replica->state->mm);
		return;
	}
	/* A CPU that is on its way to another root is in no mask, and must be waited for. */
	cpus = this_cpu_ptr(&shootdown_cpus);
	cpumask_copy(cpus, mm_cpumask(replica->state->mm));
	for_each_replica(other, replica->state) {
		if (other != replica)
			cpumask_andnot(cpus, cpus, other->cpus);
	}
	arch_ptlocal_flush_cpus(replica->state->mm, cpus);
}

/* The table's lock keeps the state, as for __ptlocal_flush_deferred(). */
const struct cpumask *__ptlocal_deferred_cpus(struct mm_struct *mm, unsigned long addr)
{
	struct ptlocal *state = READ_ONCE(mm->ptlocal);
	const struct cpumask *cpus, *users;
	struct ptlocal_tracker *tracker;
	int cpu;

	if (!state)
		return mm_cpumask(mm);

	tracker = ptlocal_active_tracker(state);
	users = tracker ? ptlocal_evict_page(tracker, addr) : NULL;
	if (tracker)
		atomic64_inc_return(&tracker->batches);
	cpus = narrow(state, addr, addr + PAGE_SIZE, 0);
	if (users)
		cpus = narrow_to(tracker, cpus, users);
	/* Whoever clears a bit that we see set flushes after our change. */
	for_each_cpu_andnot(cpu, cpus, state->deferred)
		cpumask_set_cpu(cpu, state->deferred);
	return cpus;
}

/*
 * Somebody is about to trust empty entries, while a batch that cleared them may
 * not have been sent. Linux then flushes everything, once after each batch.
 */
bool __ptlocal_flush_deferred(struct mm_struct *mm)
{
	struct cpumask *cpus = this_cpu_ptr(&shootdown_cpus);
	struct ptlocal *state = READ_ONCE(mm->ptlocal);
	int cpu;

	if (!state || !ptlocal_filters(state))
		return false;

	/* Whoever finds a bit cleared must not go on before that CPU has flushed. */
	spin_lock(&state->deferred_lock);
	cpumask_clear(cpus);
	for_each_cpu(cpu, state->deferred) {
		cpumask_clear_cpu(cpu, state->deferred);
		__cpumask_set_cpu(cpu, cpus);
	}
	arch_ptlocal_flush_cpus(mm, cpus);
	spin_unlock(&state->deferred_lock);
	count(state, 0, TLB_FLUSH_ALL, cpus);
	return true;
}
