// SPDX-License-Identifier: GPL-2.0
/*
 * Decides where a process's canonical tables belong, and when to look.
 *
 * A worker makes a pass over the whole tree: when the setting is written, after
 * pages have changed node, and after faults, which may have added tables. The
 * larger the tree, the longer it waits. The top table stays, as an IOMMU may
 * hold its address; a replica that is only a root takes its place.
 */
#include <linux/numa.h>
#include <linux/ptlocal_migrate.h>
#include <linux/slab.h>

#include "batch.h"
#include "migrate.h"

/* Reading a leaf table takes some microseconds. The wait before a pass is this much for each. */
#define US_AFTER_PAGE_MOVED	100
#define US_AFTER_FAULT		1000

#define DELAY_MIN		(HZ / 2)
#define DELAY_AFTER_FAILURE	(4 * HZ)

/**
 * struct migration - this feature's part of a process
 * @target: the setting in effect
 * @root_node: where the top table belongs if it is elsewhere, under ptlocal.lock
 * @pass: looks at every table
 */
struct migration {
	int target;
	int root_node;
	struct ptlocal_pass pass;
};

/* What one pass knows. */
struct pass {
	struct ptlocal_scan scan;
	struct ptlocal_batch batch;
	nodemask_t usable;	/* allowed, and has not run out of memory */
	int target;
	int root_node;
	bool has_deposits;	/* the PMD table that was read last */
	bool failed;
	unsigned long pages[];	/* by level and node, under the tables on the current path */
};

static struct ptlocal_feature feature;

static struct migration *migration_of(struct ptlocal *state)
{
	return ptlocal_feature_state(state, &feature);
}

static unsigned long delay_for(struct mm_struct *mm, unsigned int us_per_table)
{
	unsigned long tables = mm_pgtables_bytes(mm) >> PAGE_SHIFT;

	return DELAY_MIN + tables * us_per_table / (USEC_PER_SEC / HZ);
}

static bool has_deposits(struct mm_struct *mm, unsigned long *pmd_table)
{
#ifdef CONFIG_TRANSPARENT_HUGEPAGE
	return READ_ONCE(pmd_huge_pte(mm, (pmd_t *)pmd_table));
#else
	return false;
#endif
}

static unsigned long *pages_at(struct pass *pass, int level)
{
	return pass->pages + level * nr_node_ids;
}

static void weigh(struct ptlocal_scan *scan, const struct ptlocal_table_info *table,
		  unsigned long *entries, unsigned int first, unsigned int end)
{
	struct pass *pass = container_of(scan, struct pass, scan);
	int level = table->level;

	if (level == PTLOCAL_PMD)
		pass->has_deposits = has_deposits(scan->mm, entries);
	for (; pass->target == PTLOCAL_MIGRATE_FOLLOW && first < end; first++) {
		unsigned long entry = READ_ONCE(entries[first]);
		int node;

		if (level != PTLOCAL_PTE && arch_ptlocal_is_table(entry))
			continue;
		node = ptlocal_page_node(entry);
		if (node != NUMA_NO_NODE)
			pages_at(pass, level)[node] += ptlocal_span(level) >> PAGE_SHIFT;
	}
}

/* The node with over half of a table's pages, or NUMA_NO_NODE. They count for its parent next. */
static int take_majority(struct pass *pass, int level)
{
	unsigned long *pages = pages_at(pass, level), total = 0, most = 0;
	int node, best = NUMA_NO_NODE;

	for (node = 0; node < nr_node_ids; node++) {
		total += pages[node];
		if (pages[node] > most) {
			most = pages[node];
			best = node;
		}
		pages_at(pass, level + 1)[node] += pages[node];
		pages[node] = 0;
	}
	return most > total / 2 ? best : NUMA_NO_NODE;
}

/* Tables follow pages on a node without CPUs only as far as the nearest node that has some. */
static int node_for(const struct pass *pass, int majority)
{
	int node = pass->target - PTLOCAL_MIGRATE_TO;

	if (pass->target == PTLOCAL_MIGRATE_FOLLOW) {
		if (majority == NUMA_NO_NODE)
			return NUMA_NO_NODE;
		node = ptlocal_table_node(numa_nearest_node(majority, N_CPU));
		/* Unless that is out of bounds: then next to the pages is the best there is. */
		if (!node_isset(node, pass->usable))
			node = majority;
	}
	node = ptlocal_table_node(node);
	return node_isset(node, pass->usable) ? node : NUMA_NO_NODE;
}

static bool place(struct ptlocal_scan *scan, const struct ptlocal_table_info *table)
{
	struct pass *pass = container_of(scan, struct pass, scan);
	int node = node_for(pass, take_majority(pass, table->level));
	struct ptlocal *state = pass->batch.state;

	if (READ_ONCE(migration_of(state)->target) != pass->target || ptlocal_is_orphan(state))
		return false;
	if (node == NUMA_NO_NODE || table->node == NUMA_NO_NODE)
		return true;

	if (table->level == arch_ptlocal_top_level()) {
		pass->root_node = node == table->node ? NUMA_NO_NODE : node;
	} else if ((node != table->node && !ptlocal_batch_add(&pass->batch, table, node)) ||
		   (table->level == PTLOCAL_PMD && pass->has_deposits &&
		    !ptlocal_migrate_deposits(&pass->batch, table->base, node))) {
		node_clear(node, pass->usable);
		pass->failed = true;
	}
	return true;
}

static void set_root_node(struct ptlocal *state, const struct pass *pass)
{
	struct migration *migration = migration_of(state);

	scoped_guard(mutex, &state->lock) {
		if (migration->target != pass->target || migration->root_node == pass->root_node)
			return;
		migration->root_node = pass->root_node;
	}
	ptlocal_configure(state);
}

/* Returns false if memory ran out. */
static bool place_tables(struct ptlocal *state)
{
	size_t size = struct_size_t(struct pass, pages, (PTLOCAL_NR_LEVELS + 1) * nr_node_ids);
	struct pass *pass __free(kvfree) = kvzalloc(size, GFP_KERNEL | __GFP_NOWARN);

	if (!pass)
		return false;
	pass->scan = (struct ptlocal_scan) { state->mm, weigh, place };
	pass->batch.state = state;
	scoped_guard(mutex, &state->lock) {
		pass->target = migration_of(state)->target;
		pass->root_node = migration_of(state)->root_node;
		pass->usable = state->allowed;
	}
	if (pass->target == PTLOCAL_MIGRATE_OFF)
		return true;

	ptlocal_scan_tables(&pass->scan);
	if (ptlocal_is_orphan(state)) {
		ptlocal_batch_end(&pass->batch);
		return true;
	}
	ptlocal_batch_migrate(&pass->batch);
	set_root_node(state, pass);

	if (pass->batch.migrated)
		ptlocal_populate(state);
	/* Whoever waits for this pass finds the old tables free. */
	ptlocal_batch_drain(&pass->batch);
	return !pass->failed && !pass->batch.gave_up;
}

static void make_pass(struct ptlocal *state)
{
	if (!place_tables(state))
		ptlocal_pass_ask(&migration_of(state)->pass,
				 DELAY_AFTER_FAILURE + delay_for(state->mm, US_AFTER_FAULT));
}

/* The pass is left to the worker, because the caller's own cpuset should not matter. */
void ptlocal_migrate_and_wait(struct ptlocal *state)
{
	struct migration *migration = migration_of(state);

	if (READ_ONCE(migration->target) != PTLOCAL_MIGRATE_OFF)
		ptlocal_pass_await(&migration->pass);
}

static void note_fault(struct ptlocal *state)
{
	struct ptlocal_pass *pass = &migration_of(state)->pass;

	if (!READ_ONCE(pass->queued))
		ptlocal_pass_ask(pass, delay_for(state->mm, US_AFTER_FAULT));
}

/* The caller came by rmap, and is no user of the mm. */
void __ptlocal_page_migrated(struct mm_struct *mm, struct folio *old, struct folio *new)
{
	unsigned long delay = delay_for(mm, US_AFTER_PAGE_MOVED);
	struct migration *migration;
	struct ptlocal *state;

	guard(rcu)();
	state = READ_ONCE(mm->ptlocal);
	if (!state || folio_nid(old) == folio_nid(new))
		return;
	migration = migration_of(state);
	if (READ_ONCE(migration->target) == PTLOCAL_MIGRATE_FOLLOW &&
	    !ptlocal_pass_starts_within(&migration->pass, delay))
		ptlocal_pass_ask(&migration->pass, delay);
}

static void init_process(struct ptlocal *state)
{
	migration_of(state)->root_node = NUMA_NO_NODE;
	ptlocal_pass_init(&migration_of(state)->pass, state, make_pass);
}

static void amend_plan(struct ptlocal *state, struct ptlocal_plan *plan)
{
	int target = ptlocal_setting(state->settings, PTLOCAL_MIGRATE);
	struct migration *migration = migration_of(state);

	if (num_node_state(N_NORMAL_MEMORY) < 2)
		target = PTLOCAL_MIGRATE_OFF;
	WRITE_ONCE(migration->target, target);
	if (target == PTLOCAL_MIGRATE_OFF) {
		migration->root_node = NUMA_NO_NODE;
		return;
	}
	plan->root_node = migration->root_node;
	plan->after_fault = note_fault;
	ptlocal_pass_ask(&migration->pass, delay_for(state->mm, US_AFTER_PAGE_MOVED));
}

static struct ptlocal_feature feature __ro_after_init = {
	.size = sizeof(struct migration),
	.init = init_process,
	.plan = amend_plan,
};

void __init ptlocal_migrate_init(void)
{
	ptlocal_register_feature(&feature);
}
