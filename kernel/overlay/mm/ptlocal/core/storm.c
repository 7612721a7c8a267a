// SPDX-License-Identifier: GPL-2.0
/*
 * Decides when a process is in a storm of flushes, and whether tracking it pays.
 *
 * A storm begins when its flushes have cost about as much as the trees will. It
 * begins with that much credit, gains what each flush saves, and loses what the
 * trees cost. If the credit runs out, many more flushes must pass before the next
 * try. So the loss is a small and falling part of what the flushes cost anyway.
 */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "core.h"

/* So many flushes that reach other CPUs begin a storm, if they come within the period. */
#define BEGIN_FLUSHES	32
#define BEGIN_PERIOD	HZ
/* And fewer than so many end it. */
#define END_FLUSHES	16
#define END_PERIOD	(2 * HZ)

/* For each CPU with a tree. */
#define CREDIT_MAX	(1024 * PTLOCAL_PRICE_IPI)

/* A storm that does not pay loses about as much as a thousand flushes cost. */
#define RESPITE_MIN	SZ_128K
#define RESPITE_MAX	SZ_2M

/* The flusher does it on its way to user mode if that needs no waiting, and else the worker. */
static void ask_for_review(struct ptlocal *state)
{
	bool is_own = ARCH_PTLOCAL_SENDS_IPIS && state->mm == current->mm;

	if (is_own)
		ptlocal_call_on_resume(current);
	if (!ptlocal_pass_starts_within(&state->storm.review, is_own))
		ptlocal_pass_ask(&state->storm.review, is_own);
}

/* Preemption is off, here and in the next. */
void ptlocal_ask_for_region(struct ptlocal *state, unsigned long addr)
{
	struct ptlocal_tracker *tracker = ptlocal_active_tracker(state);

	if (READ_ONCE(state->storm.wanted) ||
	    (tracker && READ_ONCE(tracker->nr_regions) == PTLOCAL_REGIONS_MAX))
		return;
	WRITE_ONCE(state->storm.wanted, addr | 1);
	ask_for_review(state);
}

/* Outside a storm, a flush at @addr has reached another CPU. The counts need not be exact. */
void ptlocal_note_flush(struct ptlocal *state, unsigned long addr)
{
	struct ptlocal_storm *storm = &state->storm;
	int seen = READ_ONCE(storm->flushes), flushes = seen;

	if (flushes >= 0 && time_after(jiffies, READ_ONCE(storm->since) + BEGIN_PERIOD)) {
		WRITE_ONCE(storm->since, jiffies);
		flushes = 0;
	}
	if (++flushes >= BEGIN_FLUSHES) {
		ptlocal_ask_for_region(state, addr);
		flushes = 0;
	}
	/* A plain store could undo a respite. */
	cmpxchg_relaxed(&storm->flushes, seen, flushes);
}

/* For tests, after each page fault. */
void ptlocal_force_storm(struct ptlocal *state, unsigned long addr)
{
	struct ptlocal_tracker *tracker = ptlocal_active_tracker(state);

	guard(preempt)();
	if (READ_ONCE(state->storm.possible) &&
	    !(tracker && ptlocal_region_under(tracker, addr, PTLOCAL_PUD)))
		ptlocal_ask_for_region(state, addr);
}

/* From here on, CPUs leave their trees as they come by. */
void ptlocal_end_storm_soon(struct ptlocal_tracker *tracker)
{
	if (READ_ONCE(tracker->live)) {
		WRITE_ONCE(tracker->live, false);
		ptlocal_pass_ask(&tracker->state->storm.review, 0);
	}
}

void ptlocal_credit(struct ptlocal_tracker *tracker, long amount)
{
	long credit = atomic_long_add_return(amount, &tracker->credit);
	long most = CREDIT_MAX * (long)cpumask_weight(tracker->built);

	if (credit < (ptlocal_storms_are(PTLOCAL_STORMS_HELD) ? -PTLOCAL_RUIN / 2 : 0))
		ptlocal_end_storm_soon(tracker);
	else if (credit > 2 * most && most)
		atomic_long_set(&tracker->credit, most);
}

/* Under a tree's lock. Returns false if there are too many. */
bool ptlocal_track_range(struct ptlocal_tracker *tracker, struct ptlocal_region *region,
			 unsigned int index)
{
	if (test_bit(index, region->tracked))
		return true;
	if (atomic_read(&tracker->nr_ranges) >= PTLOCAL_RANGES_MAX)
		return false;
	set_bit(index, region->has_pages);
	if (!test_and_set_bit(index, region->tracked)) {
		atomic_inc(&tracker->nr_ranges);
		ptlocal_count(tracker->counted, PTLOCAL_TRACKED_RANGES, 1);
	}
	return true;
}

/* Returns zeroed memory, or NULL. The process pays, whoever asks. */
static void *alloc_for(struct ptlocal *state, size_t size)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(state->mm);
	struct mem_cgroup *old = set_active_memcg(memcg);
	void *memory = NULL;

	if (!ptlocal_should_fail(PTLOCAL_SITE_TRACKER))
		memory = kvzalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
	set_active_memcg(old);
	mem_cgroup_put(memcg);
	return memory;
}

static void add_region(struct ptlocal_tracker *tracker, unsigned long addr)
{
	unsigned int nr = tracker->nr_regions;
	struct ptlocal_region *region;

	if (nr == PTLOCAL_REGIONS_MAX || ptlocal_region_under(tracker, addr, PTLOCAL_PUD))
		return;
	region = alloc_for(tracker->state, sizeof(*region) + PTRS_PER_PTE * cpumask_size());
	if (!region) {
		ptlocal_credit(tracker, -PTLOCAL_RUIN);
		return;
	}
	region->base = addr & PUD_MASK;
	WRITE_ONCE(tracker->regions[nr], region);
	smp_store_release(&tracker->nr_regions, nr + 1);	/* after the region */
	/* This evicts the links above it. */
	if (tracker->active)
		ptlocal_flush_entry(tracker->state->mm, addr, PTLOCAL_PUD);
	smp_store_release(&region->ready, true);		/* after that */
}

static struct ptlocal_tracker *get_tracker(struct ptlocal *state)
{
	size_t head = struct_size_t(struct ptlocal_tracker, trees, nr_cpu_ids);
	struct ptlocal_tracker *tracker = state->tracker;
	int cpu;

	if (tracker)
		return tracker;
	tracker = alloc_for(state, head + 3 * cpumask_size());
	if (!tracker)
		return NULL;
	tracker->state = state;
	tracker->built = (void *)tracker + head;
	tracker->walkers = (void *)tracker->built + cpumask_size();
	tracker->others = (void *)tracker->walkers + cpumask_size();
	for_each_possible_cpu(cpu)
		raw_spin_lock_init(&tracker->trees[cpu].lock);
	smp_store_release(&state->tracker, tracker);	/* readers depend on the pointer */
	return tracker;
}

/* Where flushes are broadcast, every CPU that runs the process must be interrupted first. */
static bool would_disturb(struct mm_struct *mm)
{
	int cpu;

	for_each_cpu(cpu, ARCH_PTLOCAL_SENDS_IPIS ? cpu_none_mask : arch_ptlocal_cpus(mm)) {
		if (ptlocal_cpu_is_isolated(cpu) && arch_ptlocal_runs_on(mm, cpu))
			return true;
	}
	return false;
}

static void take_respite(struct ptlocal_storm *storm)
{
	storm->respite = clamp(4 * storm->respite, RESPITE_MIN, RESPITE_MAX);
	WRITE_ONCE(storm->flushes, -storm->respite);
}

/* Locked memory must not miss. */
static bool may_track(struct ptlocal *state)
{
	return state->storm.possible && !READ_ONCE(state->mm->locked_vm);
}

static void begin(struct ptlocal *state, unsigned long addr)
{
	struct ptlocal_tracker *tracker = NULL;
	int cpu;

	if (may_track(state) && !would_disturb(state->mm))
		tracker = get_tracker(state);
	if (!tracker) {
		take_respite(&state->storm);
		return;
	}
	WRITE_ONCE(state->mm->ptlocal_has_roots, true);
	tracker->counted = ptlocal_cpu_domain(state, raw_smp_processor_id());
	atomic_long_set(&tracker->credit, PTLOCAL_FIRST_CREDIT);
	ptlocal_count(tracker->counted, PTLOCAL_STORMS, 1);
	atomic_set(&tracker->nr_tables, 0);
	tracker->looked_at = jiffies;
	add_region(tracker, addr);

	cpumask_clear(tracker->others);
	smp_store_release(&tracker->storms, tracker->storms + 1);	/* after the mask */
	WRITE_ONCE(tracker->active, true);
	/* A broadcast has no barrier before it looks at that, nor a context switch after. */
	if (!ARCH_PTLOCAL_SENDS_IPIS)
		synchronize_rcu();
	smp_store_release(&tracker->live, tracker->nr_regions);		/* after it is active */
	/* The others get theirs when they come. */
	for_each_cpu(cpu, arch_ptlocal_cpus(state->mm)) {
		if (arch_ptlocal_runs_on(state->mm, cpu))
			ptlocal_build_tree(state, cpu);
	}
	ptlocal_apply_routes(state);
	smp_store_release(&tracker->ready, true);			/* after the IPIs */
}

/* Frees all trees. Under ptlocal.lock, unless the mm has no users. */
void ptlocal_end_storm(struct ptlocal *state)
{
	struct ptlocal_tracker *tracker = ptlocal_active_tracker(state);
	unsigned int nr;

	if (!tracker)
		return;
	WRITE_ONCE(tracker->ready, false);
	WRITE_ONCE(tracker->live, false);
	ptlocal_apply_routes(state);
	ptlocal_free_trees(tracker);
	WRITE_ONCE(tracker->active, false);

	nr = tracker->nr_regions;
	WRITE_ONCE(tracker->nr_regions, 0);
	while (nr--)
		kvfree_rcu(tracker->regions[nr], rcu);
	ptlocal_count(tracker->counted, PTLOCAL_TRACKED_RANGES,
		      -atomic_xchg(&tracker->nr_ranges, 0));
	if (atomic_long_read(&tracker->credit) < 0)
		take_respite(&state->storm);
	else
		state->storm.respite /= 2;
}

/* One whose tracker is full begins anew, with the ranges that are flushed now. */
static bool is_over(struct ptlocal_tracker *tracker)
{
	/* Misses take from the credit without looking at it. */
	ptlocal_credit(tracker, 0);
	if (!READ_ONCE(tracker->live) || !may_track(tracker->state))
		return true;
	if (time_before(jiffies, tracker->looked_at + END_PERIOD))
		return false;
	tracker->looked_at = jiffies;
	return (xchg(&tracker->flushes, 0) < END_FLUSHES &&
		!ptlocal_storms_are(PTLOCAL_STORMS_HELD)) ||
	       tracker->nr_regions == PTLOCAL_REGIONS_MAX ||
	       atomic_read(&tracker->nr_ranges) >= PTLOCAL_RANGES_MAX;
}

/* Without replicas, only the canonical root is left. The process's own threads do not wait. */
static void idle_hooks(struct ptlocal *state)
{
	if (state->nr_replicas || !(current->flags & PF_WQ_WORKER))
		return;
	/* For flushes that have evicted, and for CPUs that are leaving their trees. */
	synchronize_rcu();
	WRITE_ONCE(state->mm->ptlocal_has_roots, false);
}

/* Begins a storm, adds a region to it, or ends it. The caller is a user of the mm. */
void ptlocal_review_storm(struct ptlocal *state)
{
	unsigned long wanted = READ_ONCE(state->storm.wanted);
	struct ptlocal_tracker *tracker;

	if (wanted && READ_ONCE(state->storm.possible))
		ptlocal_prepare_for_roots(state);

	guard(mutex)(&state->lock);
	tracker = ptlocal_active_tracker(state);
	if (tracker && is_over(tracker)) {
		ptlocal_end_storm(state);
		idle_hooks(state);
	} else if (tracker && wanted) {
		add_region(tracker, wanted);
	} else if (wanted && state->prepared) {
		begin(state, wanted);
	}
	if (wanted)
		WRITE_ONCE(state->storm.wanted, 0);

	tracker = ptlocal_active_tracker(state);
	if (tracker)
		ptlocal_pass_ask(&state->storm.review, READ_ONCE(tracker->live) ? END_PERIOD : 0);
}
