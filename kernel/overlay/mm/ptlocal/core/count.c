// SPDX-License-Identifier: GPL-2.0
/* Keeps the counters, for each process and domain and for the system, and the tracepoints. */
#include <linux/percpu.h>

#include "core.h"

#define CREATE_TRACE_POINTS
#include <trace/events/ptlocal.h>

static DEFINE_PER_CPU(long [PTLOCAL_NR_STATS], totals);

/**
 * struct tally - what a CPU has counted for one domain of a process, and not yet added there
 * @lock: guards the rest, and nests inside any other lock
 * @state: the process, or NULL
 * @replica: the domain's, or NULL
 * @stats: the differences
 */
struct tally {
	spinlock_t lock;	/* see above */
	struct ptlocal *state;
	struct ptlocal_replica *replica;
	long stats[PTLOCAL_NR_STATS];
};

static DEFINE_PER_CPU(struct tally, tallies) = { .lock = __SPIN_LOCK_UNLOCKED(tallies.lock) };

void ptlocal_count(struct ptlocal_replica *replica, enum ptlocal_stat stat, long n)
{
	if (n) {
		atomic_long_add(n, &replica->stats[stat]);
		this_cpu_add(totals[stat], n);
	}
}

/* For a caller that is no user of @mm. The system's total counts even if the process has gone. */
void ptlocal_count_for(struct mm_struct *mm, int domain, enum ptlocal_stat stat, long n)
{
	struct ptlocal *state;

	guard(rcu)();
	state = READ_ONCE(mm->ptlocal);
	if (state)
		ptlocal_count(&state->replicas[domain], stat, n);
	else
		this_cpu_add(totals[stat], n);
}

static noinline void settle(struct tally *tally, struct ptlocal_replica *next)
{
	int stat;

	for (stat = 0; stat < PTLOCAL_NR_STATS; stat++) {
		if (tally->stats[stat])
			atomic_long_add(tally->stats[stat], &tally->replica->stats[stat]);
		tally->stats[stat] = 0;
	}
	tally->replica = next;
	smp_store_release(&tally->state, next ? next->state : NULL);	/* after the sums */
}

/*
 * As ptlocal_count(), but it writes only this CPU's data for as long as @replica stays the
 * same. Not for interrupts. Whoever uses it calls ptlocal_settle_counts() when the process exits.
 */
void ptlocal_count_locally(struct ptlocal_replica *replica, enum ptlocal_stat stat, long n)
{
	struct tally *tally = raw_cpu_ptr(&tallies);

	spin_lock(&tally->lock);
	if (unlikely(tally->replica != replica))
		settle(tally, replica);
	tally->stats[stat] += n;
	spin_unlock(&tally->lock);
	this_cpu_add(totals[stat], n);
}

/* Brings the process's counters up to date, and leaves no CPU pointing at them. */
void ptlocal_settle_counts(struct ptlocal *state)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct tally *tally = per_cpu_ptr(&tallies, cpu);

		if (smp_load_acquire(&tally->state) != state)	/* see settle() */
			continue;
		spin_lock(&tally->lock);
		settle(tally, NULL);
		spin_unlock(&tally->lock);
	}
}

void ptlocal_note_hold(struct ptlocal *state, unsigned int tables)
{
	unsigned int longest = READ_ONCE(state->longest_hold);

	while (tables > longest && !try_cmpxchg(&state->longest_hold, &longest, tables))
		;
}

long ptlocal_total(enum ptlocal_stat stat)
{
	long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(totals[stat], cpu));
	/* A page may have been counted out on a CPU after we saw the one that took it. */
	return max(sum, 0L);
}
