// SPDX-License-Identifier: GPL-2.0
/*
 * Regroups the clusters that were filled without a block: a worker migrates the
 * eight pages of each into a block on the node where they are.
 *
 * Faults cannot wait for blocks, and can outrun whatever makes them. So a fault
 * that gets none only notes its run of clusters. Regrouping holds no unused page
 * and reclaims nothing, so it also works where nothing may be reserved.
 */
#include <linux/migrate.h>
#include <linux/random.h>
#include <linux/swap.h>

#include "../../internal.h"
#include "cluster.h"

/* Memory that is freed sooner is not worth moving. The delay doubles while no block can be had. */
#define DELAY		HZ
#define DELAY_SHIFT_MAX	6
/* A pass works for this long, and then rests for as long. */
#define TURN		(HZ / 10)

/* These move together, with one flush. */
#define BATCH_CLUSTERS	16
#define BATCH_PAGES	(BATCH_CLUSTERS * CLUSTER_PAGES)

/**
 * struct batch - clusters that are ready to move
 * @state: their process
 * @end: when the turn is over, in jiffies
 * @drained: this pass has had the CPUs put their new pages on the LRU lists
 * @moved: this pass has moved some
 * @node: where they are
 * @nr: how many there are
 * @isolated: their pages
 * @from: the same, in the order of the frames in @blocks
 * @blocks: one for each
 * @given: a bit for each of those frames that migration has taken over
 */
struct batch {
	struct ptlocal *state;
	unsigned long end;
	bool drained;
	bool moved;
	int node;
	unsigned int nr;
	struct list_head isolated;
	struct folio *from[BATCH_PAGES];
	struct page *blocks[BATCH_CLUSTERS];
	DECLARE_BITMAP(given, BATCH_PAGES);
};

static atomic_t nr_passes;

static void note_run(struct reservations *reservations, unsigned long index)
{
	xa_store(&reservations->scattered, index, xa_mk_value(0), GFP_RECORD);
}

/* Not xa_empty(): a note that failed may have left empty nodes. */
static bool has_runs(struct reservations *reservations, unsigned long from)
{
	return xa_find(&reservations->scattered, &from, ULONG_MAX, XA_PRESENT);
}

static void ask_after_delay(struct reservations *reservations)
{
	ptlocal_pass_ask(&reservations->regrouping,
			 DELAY << READ_ONCE(reservations->regroup_shift));
}

/* For a fault. It writes nothing if the run is noted already. */
void ptlocal_regroup_later(struct ptlocal *state, unsigned long addr)
{
	struct reservations *reservations = reservations_of(state);

	if (xa_load(&reservations->scattered, addr / MAP_SIZE))
		return;
	note_run(reservations, addr / MAP_SIZE);
	ask_after_delay(reservations);
}

/* Fills in @folios if the cluster has all its pages, small and on one node, but not in a block. */
static bool is_scattered(struct vm_area_struct *vma, unsigned long addr, pte_t *ptes,
			 struct folio **folios)
{
	bool scattered = false;
	unsigned int i;

	for (i = 0; i < CLUSTER_PAGES; i++) {
		pte_t pte = ptep_get(ptes + i);

		folios[i] = pte_present(pte) ? vm_normal_folio(vma, addr + i * PAGE_SIZE, pte) :
			    NULL;
		if (!folios[i] || folio_test_large(folios[i]) || folio_test_ksm(folios[i]) ||
		    folio_is_zone_device(folios[i]) || folio_nid(folios[i]) != folio_nid(folios[0]))
			return false;
		scattered |= pte_pfn(pte) != ALIGN_DOWN(folio_pfn(folios[0]), CLUSTER_PAGES) + i;
	}
	return scattered;
}

/* Returns -EAGAIN if a page may be waiting in a CPU's batch. The caller puts back @isolated. */
static int isolate_pages(struct folio **folios, struct list_head *isolated)
{
	unsigned int i;

	for (i = 0; i < CLUSTER_PAGES; i++) {
		if (!folio_test_lru(folios[i]))
			return -EAGAIN;
		/* It is shared, pinned or in the swap cache. */
		if (folio_ref_count(folios[i]) != 1)
			return -EBUSY;
	}
	for (i = 0; i < CLUSTER_PAGES; i++) {
		if (!isolate_folio_to_list(folios[i], isolated))
			return -EBUSY;
	}
	return 0;
}

static int isolate_if_scattered(struct vm_area_struct *vma, unsigned long addr,
				struct folio **folios, struct list_head *isolated)
{
	pmd_t *pmd = mm_find_pmd(vma->vm_mm, addr);
	spinlock_t *ptl;	/* the leaf table's */
	pte_t *ptes;
	int err;

	if (!pmd)
		return -ENOENT;
	ptes = pte_offset_map_lock(vma->vm_mm, pmd, addr, &ptl);
	if (!ptes)
		return -ENOENT;
	err = is_scattered(vma, addr, ptes, folios) ? isolate_pages(folios, isolated) : -ENOENT;
	pte_unmap_unlock(ptes, ptl);
	return err;
}

/*
 * The same for the cluster at @addr, if it is one to regroup. It does not wait for the
 * mmap lock, whose holder may be waiting for the pages that the batch has isolated.
 */
static int isolate_cluster(struct mm_struct *mm, unsigned long addr, struct folio **folios,
			   struct list_head *isolated)
{
	struct vm_area_struct *vma;
	int err = -ENOENT;

	if (!mmap_read_trylock(mm))
		return -EDEADLK;
	vma = vma_lookup(mm, addr);
	/* Locked memory must not fault, as it would while its page moves. */
	if (vma && vma_is_anonymous(vma) && addr + CLUSTER_SIZE <= vma->vm_end &&
	    !(vma->vm_flags & VM_LOCKED))
		err = isolate_if_scattered(vma, addr, folios, isolated);
	mmap_read_unlock(mm);
	return err;
}

static struct page *frame_of(struct batch *batch, unsigned int i)
{
	return batch->blocks[i / CLUSTER_PAGES] + i % CLUSTER_PAGES;
}

/* Migration frees a frame that it could not use, so a page gets one try. */
static struct folio *place_for(struct folio *folio, unsigned long private)
{
	struct batch *batch = (struct batch *)private;
	unsigned int i;

	for_each_clear_bit(i, batch->given, batch->nr * CLUSTER_PAGES) {
		if (batch->from[i] == folio) {
			__set_bit(i, batch->given);
			return page_folio(frame_of(batch, i));
		}
	}
	return NULL;
}

static void move_batch(struct batch *batch)
{
	unsigned int moved = 0, i;

	if (!batch->nr)
		return;
	migrate_pages(&batch->isolated, place_for, NULL, (unsigned long)batch, MIGRATE_ASYNC,
		      MR_COMPACTION, &moved);
	putback_movable_pages(&batch->isolated);
	for_each_clear_bit(i, batch->given, batch->nr * CLUSTER_PAGES)
		__free_page(frame_of(batch, i));
	ptlocal_count(&batch->state->replicas[batch->node], PTLOCAL_RESERVE_REGROUPED, moved);

	bitmap_zero(batch->given, BATCH_PAGES);
	batch->moved |= moved > 0;
	batch->nr = 0;
}

/* Adds the cluster at @addr if it is one to regroup. Returns false if it must be tried again. */
static bool add_cluster(struct batch *batch, unsigned long addr)
{
	struct folio *folios[CLUSTER_PAGES];
	struct page *block = NULL;
	LIST_HEAD(isolated);
	int err;

	err = isolate_cluster(batch->state->mm, addr, folios, &isolated);
	if (err == -EAGAIN && !batch->drained) {
		batch->drained = true;
		lru_add_drain_all();
		err = isolate_cluster(batch->state->mm, addr, folios, &isolated);
	}
	if (!err) {
		if (batch->nr == BATCH_CLUSTERS || batch->node != folio_nid(folios[0]))
			move_batch(batch);
		batch->node = folio_nid(folios[0]);
		block = ptlocal_block_make(batch->node);
	}
	/* The batch's own blocks may be all the room that the node had. */
	if (!err && !block && batch->nr) {
		move_batch(batch);
		block = ptlocal_block_make(batch->node);
	}
	if (!block) {
		putback_movable_pages(&isolated);
		return err && err != -EDEADLK;
	}
	list_splice_tail(&isolated, &batch->isolated);
	memcpy(batch->from + batch->nr * CLUSTER_PAGES, folios, sizeof(folios));
	batch->blocks[batch->nr++] = block;
	return true;
}

/* A turn goes on past its end only until it has something to show. */
static bool is_late(const struct batch *batch)
{
	return (batch->nr || batch->moved) && time_after(jiffies, batch->end);
}

/* Returns false if it stopped early. */
static bool regroup_run(struct batch *batch, unsigned long index)
{
	unsigned int cluster = 0;

	while (cluster < MAP_CLUSTERS && !is_late(batch) &&
	       add_cluster(batch, index * MAP_SIZE + cluster * CLUSTER_SIZE))
		cluster++;
	move_batch(batch);
	return cluster == MAP_CLUSTERS;
}

/* Goes on through the noted runs, and returns how long to rest: 0 for the usual delay. */
static unsigned long take_turn(struct ptlocal *state)
{
	struct reservations *reservations = reservations_of(state);
	struct batch batch = {
		.state = state,
		.end = jiffies + TURN,
		.isolated = LIST_HEAD_INIT(batch.isolated),
	};
	unsigned long index, rest = 0;
	unsigned int shift = 0;
	void *noted;

	if (!has_runs(reservations, reservations->regroup_next))
		reservations->regroup_next = 0;
	xa_for_each_start(&reservations->scattered, index, noted, reservations->regroup_next) {
		if (!READ_ONCE(reservations->on) || ptlocal_is_orphan(state))
			break;
		/* First, so that a fault behind us notes it again. */
		xa_erase(&reservations->scattered, index);
		if (!regroup_run(&batch, index)) {
			note_run(reservations, index);
			if (!batch.moved) {
				shift = min(reservations->regroup_shift + 1, DELAY_SHIFT_MAX);
				break;
			}
			batch.end = jiffies;
		}
		if (time_after_eq(jiffies, batch.end)) {
			rest = TURN;
			break;
		}
		cond_resched();
	}
	reservations->regroup_next = noted ? index + 1 : 0;
	WRITE_ONCE(reservations->regroup_shift, shift);
	return rest;
}

/* The pass. No more of them work at once than there are nodes. */
void ptlocal_regroup_clusters(struct ptlocal *state)
{
	struct reservations *reservations = reservations_of(state);
	unsigned long rest = TURN + get_random_u32_below(DELAY);

	if (atomic_inc_return(&nr_passes) <= num_node_state(N_MEMORY))
		rest = take_turn(state);
	atomic_dec(&nr_passes);

	if (!READ_ONCE(reservations->on))
		xa_destroy(&reservations->scattered);
	if (!has_runs(reservations, 0))
		return;
	if (rest)
		ptlocal_pass_ask(&reservations->regrouping, rest);
	else
		ask_after_delay(reservations);
}
