// SPDX-License-Identifier: GPL-2.0
/*
 * Takes the entries for a flush out of the CPUs' trees, and so learns which CPUs
 * have used one. Hardware caches no entry without setting its accessed bit first,
 * and an entry is taken in one atomic step.
 *
 * A link goes if the flush covers it, if its table may be freed, or if its range is
 * to be tracked. The tree then has no record of anything under it, so its CPU must
 * flush all of that.
 */
#include <linux/export.h>

#include "core.h"

/* This CPU's eviction. Preemption stays off until the flush is complete. */
struct under_way {
	struct cpumask cpus;		/* that must flush */
	struct cpumask pending;		/* whose trees count it as pending */
};

static DEFINE_PER_CPU(struct under_way, under_way);
DEFINE_PER_CPU(struct ptlocal_tracker *, ptlocal_evicting);

/* What an eviction has found in one tree. */
struct visit {
	struct ptlocal_tracker *tracker;
	struct ptlocal_eviction *eviction;
	int cpu;
	bool used;	/* the CPU may have a translation for the flush */
	bool lost;	/* and the tree no longer says so */
	bool widened;	/* nor for some other addresses */
};

static void evict_page(struct visit *visit, unsigned long *slot, bool covered)
{
	unsigned long entry = READ_ONCE(*slot);
	bool deferred = visit->eviction->deferred, used;

	/* Nobody tells when a deferred flush is over, so the next one must find a trace. */
	do {
		used = (entry & ARCH_PTLOCAL_ACCESSED) || !arch_ptlocal_present(entry);
	} while (!try_cmpxchg(slot, &entry,
			      used && deferred && !ptlocal_omits(PTLOCAL_OMIT_TRACE) ?
			      ARCH_PTLOCAL_TOMBSTONE : 0));
	if (used && !ptlocal_omits(PTLOCAL_OMIT_USED)) {
		visit->used = true;
		visit->lost |= !deferred;
		visit->widened |= !deferred && !covered;
	}
}

static bool link_goes(struct visit *visit, int level, unsigned long addr, bool covered)
{
	bool frees = visit->eviction->frees_tables;
	struct ptlocal_region *region;

	if (visit->eviction->deferred || ptlocal_omits(PTLOCAL_OMIT_LINKS))
		return false;
	if (covered)
		return true;
	region = ptlocal_region_under(visit->tracker, addr, max_t(int, level, PTLOCAL_PUD));
	if (level > PTLOCAL_PMD || !region)
		return region || frees;

	/* A range is tracked once its link has cost an IPI or a full flush. */
	if (frees || visit->cpu != smp_processor_id())
		return ptlocal_track_range(visit->tracker, region, pmd_index(addr)) || frees;
	return false;
}

static void evict_from(struct visit *visit, unsigned long *table, int level, unsigned long addr,
		       unsigned long last)
{
	unsigned long span = ptlocal_span(level), base = ALIGN_DOWN(addr, span);
	unsigned long *slot = table + ptlocal_index(addr, level);

	visit->eviction->cost += PTLOCAL_PRICE_PEEK * ((last - base) >> ptlocal_shift(level)) / 64;
	for (; base <= last; slot++, base += span) {
		unsigned long entry = READ_ONCE(*slot);
		bool covered;

		if (!entry)
			continue;
		covered = base >= addr && base + span - 1 <= last;
		if (level == PTLOCAL_PTE || !arch_ptlocal_is_table(entry)) {
			evict_page(visit, slot, covered && visit->eviction->stride <= span);
		} else if (ptlocal_is_private(entry)) {
			evict_from(visit, arch_ptlocal_table(entry), level - 1, max(base, addr),
				   min(base + span - 1, last));
		} else {
			visit->used = true;
			if (!link_goes(visit, level, base, covered))
				continue;
			ptlocal_set(slot, level, 0);
			visit->lost = true;
			visit->widened |= !covered || visit->eviction->stride > PAGE_SIZE;
			visit->eviction->unlinked |= visit->cpu != smp_processor_id() ||
						     visit->tracker->state->mm != current->mm;
		}
	}
}

/* Most flushes lie in one tracked range, and this spares them the levels above it. */
static void evict_from_tree(struct visit *visit, unsigned long *root)
{
	unsigned long start = visit->eviction->start, last = visit->eviction->last;
	unsigned long entry = (start ^ last) < PMD_SIZE ? ptlocal_lookup(root, start) : 0;

	if (ptlocal_is_private(entry))
		evict_from(visit, arch_ptlocal_table(entry), PTLOCAL_PTE, start, last);
	else
		evict_from(visit, root, arch_ptlocal_top_level(), start, last);
}

/* Until our flush is over, another one for these addresses must not leave the CPU out. */
static void note_pending(struct visit *visit, struct ptlocal_tree *tree)
{
	unsigned long start = visit->widened ? 0 : visit->eviction->start;
	unsigned long last = visit->widened ? ULONG_MAX : visit->eviction->last;
	bool alone = atomic_inc_return(&tree->pending) == 1;

	tree->stale_start = alone ? start : min(tree->stale_start, start);
	tree->stale_last = alone ? last : max(tree->stale_last, last);
	__cpumask_set_cpu(visit->cpu, this_cpu_ptr(&under_way.pending));
}

static bool overlaps_pending(struct ptlocal_tree *tree, const struct ptlocal_eviction *eviction)
{
	/* Pairs with ptlocal_eviction_done(). */
	return atomic_read_acquire(&tree->pending) && eviction->start <= tree->stale_last &&
	       eviction->last >= tree->stale_start && !ptlocal_omits(PTLOCAL_OMIT_PENDING);
}

/* Tells without writing to @tree that it has nothing for a short flush. It may fail to. */
static bool is_unconcerned(struct ptlocal_tree *tree, const struct ptlocal_eviction *eviction)
{
	unsigned int i = pte_index(eviction->start), last = pte_index(eviction->last);
	unsigned long *root, entry;

	if (eviction->unfiltered || (eviction->start ^ eviction->last) >= PMD_SIZE ||
	    raw_spin_is_locked(&tree->lock))
		return false;
	smp_rmb();	/* to see all of a refill that has ended */
	root = READ_ONCE(tree->root);
	entry = root ? ptlocal_lookup(root, eviction->start) : 0;
	if (ptlocal_is_private(entry)) {
		const unsigned long *leaf = arch_ptlocal_table(entry);

		for (entry = 0; !entry && i <= last; i++)
			entry = READ_ONCE(leaf[i]);
	}
	smp_rmb();	/* and the lock, or else the count, of whoever has just evicted */
	if (entry || raw_spin_is_locked(&tree->lock))
		return false;
	smp_rmb();	/* in that order */
	return !atomic_read_acquire(&tree->pending);
}

/* Under the tree's lock. Returns true if @cpu must flush. */
static bool visit_tree(struct ptlocal_tracker *tracker, struct ptlocal_eviction *eviction, int cpu)
{
	struct visit visit = { .tracker = tracker, .eviction = eviction, .cpu = cpu };
	struct ptlocal_tree *tree = &tracker->trees[cpu];

	eviction->cost += PTLOCAL_PRICE_VISIT;
	if (tree->root && eviction->start <= eviction->last &&
	    !ptlocal_omits(PTLOCAL_OMIT_EVICTION))
		evict_from_tree(&visit, tree->root);
	if (!visit.used && !eviction->unfiltered && !overlaps_pending(tree, eviction))
		return false;

	if (visit.lost)
		note_pending(&visit, tree);
	if (visit.widened) {
		eviction->widened = true;
		eviction->cost += PTLOCAL_PRICE_FULL_FLUSH;
	}
	if (ARCH_PTLOCAL_SENDS_IPIS && !eviction->deferred)
		ptlocal_advance(&tree->gen, eviction->mm_gen);
	return true;
}

static struct ptlocal_region *ready_region(struct ptlocal_tracker *tracker, unsigned long addr)
{
	struct ptlocal_region *region = ptlocal_region_under(tracker, addr, PTLOCAL_PUD);

	return region && smp_load_acquire(&region->ready) ? region : NULL;	/* add_region() */
}

/* The CPUs whose trees may have something for the flush. */
static void find_users(struct ptlocal_tracker *tracker, const struct ptlocal_eviction *eviction,
		       struct cpumask *cpus)
{
	bool is_small = !eviction->unfiltered && eviction->last - eviction->start < PUD_SIZE;
	unsigned long addr;

	cpumask_clear(cpus);
	for (addr = eviction->start & PMD_MASK; is_small && addr <= eviction->last;
	     addr += PMD_SIZE) {
		struct ptlocal_region *region = ready_region(tracker, addr);

		if (!region) {
			ptlocal_ask_for_region(tracker->state, addr);
			break;
		}
		cpumask_or(cpus, cpus, ptlocal_range_users(region, pmd_index(addr)));
	}
	if (!is_small || addr <= eviction->last)
		cpumask_copy(cpus, tracker->built);
}

static struct cpumask *visit_trees(struct ptlocal_tracker *tracker,
				   struct ptlocal_eviction *eviction, struct cpumask *cpus)
{
	unsigned long flags;
	int cpu;

	for_each_cpu(cpu, cpus) {
		struct ptlocal_tree *tree = &tracker->trees[cpu];
		bool must_flush = false;

		eviction->cost += PTLOCAL_PRICE_PEEK;
		if (!is_unconcerned(tree, eviction)) {
			raw_spin_lock_irqsave(&tree->lock, flags);
			smp_mb__after_spinlock();	/* see is_unconcerned() */
			must_flush = visit_tree(tracker, eviction, cpu);
			raw_spin_unlock_irqrestore(&tree->lock, flags);
		}
		if (!must_flush)
			__cpumask_clear_cpu(cpu, cpus);
	}
	return cpus;
}

/*
 * Returns those CPUs with a tree that must flush. A full barrier has followed the
 * change, and preemption stays off until ptlocal_eviction_done().
 */
struct cpumask *ptlocal_evict(struct ptlocal_tracker *tracker, struct ptlocal_eviction *eviction)
{
	struct under_way *own = this_cpu_ptr(&under_way);

	__this_cpu_write(ptlocal_evicting, tracker);
	eviction->last = min(eviction->last, TASK_SIZE_MAX - 1);
	find_users(tracker, eviction, &own->cpus);
	visit_trees(tracker, eviction, &own->cpus);
	if (IS_ENABLED(CONFIG_PTLOCAL_DEBUG) && !cpumask_empty(&own->pending))
		ptlocal_delay_flush();
	return &own->cpus;
}

/* The flush has reached every CPU that runs the process. There need not have been an eviction. */
void ptlocal_eviction_done(void)
{
	struct ptlocal_tracker *tracker = __this_cpu_read(ptlocal_evicting);
	struct cpumask *pending = this_cpu_ptr(&under_way.pending);
	int cpu;

	for_each_cpu(cpu, pending)
		atomic_dec_return_release(&tracker->trees[cpu].pending);
	cpumask_clear(pending);
	__this_cpu_write(ptlocal_evicting, NULL);
}

/*
 * For a page whose flush is deferred. Returns those CPUs with a tree that may have
 * used it, or NULL if they could only through their parents. It looks at no tree
 * unless the range is tracked or huge. Preemption is off.
 */
const struct cpumask *ptlocal_evict_page(struct ptlocal_tracker *tracker, unsigned long addr)
{
	struct ptlocal_eviction eviction = { .start = addr, .last = addr, .deferred = true };
	struct cpumask *cpus = this_cpu_ptr(&under_way.cpus), *users;
	struct ptlocal_region *region;
	bool ready;

	smp_mb();	/* see tracker.h */
	region = ptlocal_region_under(tracker, addr, PTLOCAL_PUD);
	if (!region)
		return NULL;
	ready = smp_load_acquire(&region->ready);	/* see add_region() */
	users = ptlocal_range_users(region, pmd_index(addr));
	if (test_bit(pmd_index(addr), region->has_pages)) {
		cpumask_copy(cpus, users);
		users = visit_trees(tracker, &eviction, cpus);
		ptlocal_credit(tracker, -eviction.cost);
	}
	return ready ? users : tracker->built;
}

void __ptlocal_forget_page(struct mm_struct *mm, unsigned long addr)
{
	struct ptlocal_tracker *tracker;
	struct ptlocal *state;

	guard(preempt)();
	state = READ_ONCE(mm->ptlocal);
	tracker = state ? ptlocal_active_tracker(state) : NULL;
	if (tracker && !ptlocal_omits(PTLOCAL_OMIT_YOUNG))
		ptlocal_evict_page(tracker, addr);
}
EXPORT_SYMBOL(__ptlocal_forget_page);
