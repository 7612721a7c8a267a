// SPDX-License-Identifier: GPL-2.0
/*
 * Migrates canonical tables to another node.
 *
 * A table's own lock is not enough: it moves with the table, and rmap would take
 * a table that is unhooked for an empty one. So a batch shuts out all that walk
 * these tables, with the mmap, VMA and rmap locks. It unhooks them, flushes so
 * that hardware has set its last bit, copies, and hooks the new ones in.
 *
 * GUP-fast and other readers without a lock may still be in an old table. They
 * find it empty when they check again, and it is freed by RCU.
 */
#include <linux/delay.h>
#include <linux/hugetlb.h>

#include <asm/tlbflush.h>

#include "batch.h"

#include <trace/events/ptlocal.h>

/* Old tables stay charged until RCU frees them. No more than this many, and a batch, wait. */
#define RETIRED_MAX	256

static void destroy(struct ptdesc *table, int level)
{
	ptlocal_table_dtor(table, level);
	pagetable_free(table);
}

/* Returns when the tables that were moved so far have been freed. */
void ptlocal_batch_drain(struct ptlocal_batch *batch)
{
	if (batch->retired)
		rcu_barrier();
	batch->retired = 0;
}

static struct ptdesc *alloc_table(struct ptlocal_batch *batch, int level, int node)
{
	struct ptlocal *state = batch->state;
	struct ptdesc *table = NULL;

	if (batch->retired >= RETIRED_MAX)
		ptlocal_batch_drain(batch);
	if (!ptlocal_should_fail(PTLOCAL_SITE_MIGRATE))
		table = ptlocal_alloc_charged(state->mm, node, 0,
					      GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN);
	if (table && ptlocal_table_ctor(state->mm, table, level))
		return table;

	if (table)
		pagetable_free(table);
	ptlocal_count(&state->replicas[node], PTLOCAL_MIGRATE_FAILURES, 1);
	return NULL;
}

/* A table that is out of the tree has no use for its index, which holds its level. */
static void destroy_rcu(struct rcu_head *head)
{
	struct ptdesc *table = container_of(head, struct ptdesc, pt_rcu_head);
	int level = table->pt_index;

	table->pt_index = 0;
	table->pmd_huge_pte = NULL;
	destroy(table, level);
}

static void retire(struct ptlocal_batch *batch, const struct ptlocal_migrant *migrant, int level)
{
	int node = page_to_nid(ptdesc_page(migrant->new));

	trace_ptlocal_migrate(batch->state->mm, migrant->base, level + 1,
			      page_to_nid(ptdesc_page(migrant->old)), node);
	ptlocal_count(&batch->state->replicas[node], PTLOCAL_TABLES_MIGRATED, 1);
	batch->migrated++;
	batch->retired++;

	migrant->old->pt_index = level;
	call_rcu_hurry(&migrant->old->pt_rcu_head, destroy_rcu);
}

/* Leaves @migrant->old unset if the table has gone, moved or become shared since it was seen. */
static void unhook(struct ptlocal *state, struct ptlocal_migrant *migrant, int level,
		   struct list_head *dead)
{
	unsigned long *parent = ptlocal_find_table(state->mm, migrant->base, level + 1);
	unsigned long *entry, *table;
	spinlock_t *lock;

	if (!parent)
		return;
	entry = parent + ptlocal_index(migrant->base, level + 1);
	if (!arch_ptlocal_is_table(READ_ONCE(*entry)))
		return;
	table = arch_ptlocal_table(READ_ONCE(*entry));
	if (page_to_nid(virt_to_page(table)) == page_to_nid(ptdesc_page(migrant->new)) ||
	    (level == PTLOCAL_PMD && hugetlb_pmd_shared((pte_t *)table)))
		return;

	migrant->entry = entry;
	migrant->old = virt_to_ptdesc(table);

	lock = ptlocal_lockptr(state->mm, entry, level + 1);
	spin_lock(lock);
	ptlocal_release_table(state, entry, level + 1, migrant->base, dead);
	arch_ptlocal_store(entry, level + 1, 0);
	spin_unlock(lock);
}

static void hook_in(struct ptlocal *state, const struct ptlocal_migrant *migrant, int level)
{
	unsigned long *old = ptdesc_address(migrant->old), *new = ptdesc_address(migrant->new);
	spinlock_t *lock = ptlocal_lockptr(state->mm, migrant->entry, level + 1);
	unsigned int i;

	for (i = 0; i < PTRS_PER_PTE; i++) {
		new[i] = READ_ONCE(old[i]);
		WRITE_ONCE(old[i], 0);
	}
	swap(migrant->new->ptlocal_next, migrant->old->ptlocal_next);
	if (IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE) && level == PTLOCAL_PMD)
		swap(migrant->new->pmd_huge_pte, migrant->old->pmd_huge_pte);

	/* Whoever sees the new table sees its contents. */
	smp_wmb();

	spin_lock(lock);
	arch_ptlocal_store(migrant->entry, level + 1, arch_ptlocal_table_entry(new));
	ptlocal_forget_table(state, migrant->entry, level + 1, migrant->base);
	spin_unlock(lock);
}

/* Returns false, having done nothing, if tree_lock is taken. */
static bool migrate_locked(struct ptlocal_batch *batch, struct list_head *dead)
{
	struct ptlocal *state = batch->state;
	unsigned int i;

	if (!mutex_trylock(&state->tree_lock))
		return false;

	for (i = 0; i < batch->nr; i++)
		unhook(state, &batch->tables[i], batch->level, dead);
	flush_tlb_mm(state->mm);
	/* A test that leaves out the rmap locks must not depend on luck to get in here. */
	if (ptlocal_omits(PTLOCAL_OMIT_RMAP))
		fsleep(2 * USEC_PER_MSEC);
	for (i = 0; i < batch->nr; i++) {
		if (batch->tables[i].old)
			hook_in(state, &batch->tables[i], batch->level);
	}
	ptlocal_note_hold(state, batch->nr);
	mutex_unlock(&state->tree_lock);
	return true;
}

/* Returns false if it is to be tried again. */
static bool try_migrate(struct ptlocal_batch *batch, struct list_head *dead)
{
	struct mm_struct *mm = batch->state->mm;
	struct ptlocal_rmaps rmaps;
	bool done = true;

	mmap_write_lock(mm);
	if (ptlocal_lock_rmaps(batch, &rmaps)) {
		done = migrate_locked(batch, dead);
		ptlocal_unlock_rmaps(&rmaps);
	} else {
		batch->gave_up = true;
	}
	mmap_write_unlock(mm);
	return done;
}

/* Empties @batch. What has not been moved stays where it is. */
void ptlocal_batch_end(struct ptlocal_batch *batch)
{
	struct ptlocal_migrant *migrant;

	for (migrant = batch->tables; migrant < batch->tables + batch->nr; migrant++) {
		if (migrant->old)
			retire(batch, migrant, batch->level);
		else
			destroy(migrant->new, batch->level);
	}
	batch->nr = 0;
}

/* Moves what @batch holds, and empties it. */
void ptlocal_batch_migrate(struct ptlocal_batch *batch)
{
	LIST_HEAD(dead);

	/* tree_lock may be held for a whole replica, so wait for it with no other lock. */
	while (batch->nr && !try_migrate(batch, &dead)) {
		mutex_lock(&batch->state->tree_lock);
		mutex_unlock(&batch->state->tree_lock);
	}
	ptlocal_free_dead(&dead);
	ptlocal_batch_end(batch);
}

/* Has @table moved to @node with this batch or the next. Returns false if there is no memory. */
bool ptlocal_batch_add(struct ptlocal_batch *batch, const struct ptlocal_table_info *table,
		       int node)
{
	struct ptdesc *new;

	if (batch->nr == PTLOCAL_HOLD_MAX || batch->level != table->level)
		ptlocal_batch_migrate(batch);

	new = alloc_table(batch, table->level, node);
	if (!new)
		return false;
	batch->level = table->level;
	batch->tables[batch->nr++] = (struct ptlocal_migrant) { .base = table->base, .new = new };
	return true;
}

#ifdef CONFIG_TRANSPARENT_HUGEPAGE
/* Returns a table of the deposit that is not on @node, or NULL. Needs the PMD table's lock. */
static struct ptdesc *stray_deposit(struct mm_struct *mm, pmd_t *pmd, int node)
{
	struct page *first = pmd_huge_pte(mm, pmd), *page = first;

	while (page && page_to_nid(page) == node) {
		page = list_next_entry(page, lru);
		if (page == first)
			return NULL;
	}
	return page ? page_ptdesc(page) : NULL;
}

/*
 * Finds a stray under the PMD table at @migrant->base, and gives its place to
 * @migrant->new if set.
 */
static void exchange_deposit(struct mm_struct *mm, struct ptlocal_migrant *migrant, int node)
{
	struct vm_area_struct *vma;
	spinlock_t *ptl;
	pmd_t *pmd;

	migrant->old = NULL;
	mmap_read_lock(mm);

	/* A VMA keeps the table in place, unless hugetlb may share it. */
	vma = find_vma_intersection(mm, migrant->base, migrant->base + PUD_SIZE);
	if (!vma || (is_vm_hugetlb_page(vma) &&
		     range_in_vma(vma, migrant->base, migrant->base + PUD_SIZE)))
		goto unlock;
	pmd = (pmd_t *)ptlocal_find_table(mm, migrant->base, PTLOCAL_PMD);
	if (!pmd)
		goto unlock;

	ptl = pmd_lock(mm, pmd);
	migrant->old = stray_deposit(mm, pmd, node);
	if (migrant->old && migrant->new) {
		list_add_tail(&migrant->new->pt_list, &migrant->old->pt_list);
		list_del(&migrant->old->pt_list);
		/* The next search starts where this one ended. */
		pmd_huge_pte(mm, pmd) = ptdesc_page(migrant->new);
	}
	spin_unlock(ptl);
unlock:
	mmap_read_unlock(mm);
}
#else
static void exchange_deposit(struct mm_struct *mm, struct ptlocal_migrant *migrant, int node) { }
#endif

/*
 * Each huge page has an empty leaf table deposited with its PMD table, for the
 * day that it is split. Returns false if there is no memory to move them all.
 */
bool ptlocal_migrate_deposits(struct ptlocal_batch *batch, unsigned long base, int node)
{
	struct ptlocal_migrant migrant = { .base = base };
	struct ptlocal *state = batch->state;
	unsigned int i;

	exchange_deposit(state->mm, &migrant, node);
	for (i = 0; migrant.old && i < PTRS_PER_PMD; i++) {
		migrant.new = alloc_table(batch, PTLOCAL_PTE, node);
		if (!migrant.new)
			return false;

		exchange_deposit(state->mm, &migrant, node);
		if (migrant.old)
			retire(batch, &migrant, PTLOCAL_PTE);
		else
			destroy(migrant.new, PTLOCAL_PTE);
		cond_resched();
	}
	return true;
}
