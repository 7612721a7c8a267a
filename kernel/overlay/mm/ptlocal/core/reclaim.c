// SPDX-License-Identifier: GPL-2.0
/*
 * Swaps copies of leaf tables for links: under memory pressure those that were
 * not used since their last turn, and to meet max_pages any. The turn of a leaf
 * table of a CPU's tree ends the storm, which frees all of the trees.
 */
#include <linux/list_lru.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/shrinker.h>
#include <linux/sort.h>
#include <linux/swap.h>

#include "core.h"

#include <trace/events/ptlocal.h>

#define RECLAIM_BATCH	32

/* The copies of leaf tables, by node and cgroup, oldest first. */
static struct list_lru copies;

/* Must succeed before a copy that is charged to @memcg is chained. */
bool ptlocal_lru_prepare(struct mem_cgroup *memcg, gfp_t gfp)
{
	if (ptlocal_should_fail(PTLOCAL_SITE_LRU))
		return false;
	return !IS_ENABLED(CONFIG_MEMCG) || !memcg || !memcg_list_lru_alloc(memcg, &copies, gfp);
}

void ptlocal_lru_add(struct ptdesc *copy)
{
	struct folio *folio = ptdesc_folio(copy);

	rcu_read_lock();
	list_lru_add(&copies, &copy->pt_list, folio_nid(folio), folio_memcg(folio));
	rcu_read_unlock();
}

void ptlocal_lru_del(struct ptdesc *copy)
{
	struct folio *folio = ptdesc_folio(copy);

	rcu_read_lock();
	list_lru_del(&copies, &copy->pt_list, folio_nid(folio), folio_memcg(folio));
	rcu_read_unlock();
}

/* Copies are named by address: they may go once the list's lock is dropped. */
struct victim {
	struct ptlocal_replica *replica;
	unsigned long addr;
};

struct victims {
	unsigned int nr;
	bool forced;	/* even used ones go, and the caller may wait */
	struct victim list[RECLAIM_BATCH];
};

static enum lru_status choose_victim(struct list_head *item, PTLOCAL_LRU_WALK_PARAMS, void *arg)
{
	struct ptdesc *copy = container_of(item, struct ptdesc, pt_list);
	struct ptlocal_replica *replica = ptlocal_replica_of(copy);
	struct victims *victims = arg;

	if (copy->ptlocal_tag & PTLOCAL_TAG_TREE) {
		ptlocal_end_storm_soon(replica->state->tracker);
		return LRU_ROTATE;
	}
	/* A short list comes round again. An exiting process frees its copies itself. */
	if (victims->nr < RECLAIM_BATCH && mmget_not_zero(replica->state->mm))
		victims->list[victims->nr++] = (struct victim) { replica, copy->pt_index };
	return LRU_ROTATE;
}

/* Hands the copy's accessed bits over to the canonical table. Returns whether it had any. */
static bool was_used(const struct ptlocal_pair *leaf)
{
	bool used = false;
	unsigned int i;

	/* Clearing them would cause faults. */
	if (!arch_has_hw_pte_young())
		return false;
	for (i = 0; i < PTRS_PER_PTE; i++) {
		if (READ_ONCE(leaf->copy[i]) & ARCH_PTLOCAL_ACCESSED) {
			clear_bit(__ffs(ARCH_PTLOCAL_ACCESSED), leaf->copy + i);
			arch_ptlocal_touch(leaf->canon + i, false);
			used = true;
		}
	}
	return used;
}

/* Under the lock of @pair's canonical table. */
static bool may_go(const struct ptlocal_pair *pair, unsigned int i, bool forced)
{
	struct ptlocal_pair leaf;
	spinlock_t *ptl;
	bool stays;

	if (!ptlocal_child_pair(pair, i, &leaf))
		return false;
	ptl = ptlocal_lock_leaf(pair->replica->state->mm, pair->canon + i);
	stays = !forced && (ptlocal_maps_locked(virt_to_ptdesc(leaf.copy)) || was_used(&leaf));
	spin_unlock(ptl);
	return !stays;
}

static bool begin(const struct victim *victim, bool forced)
{
	unsigned int i = ptlocal_index(victim->addr, PTLOCAL_PMD);
	struct ptlocal_pair pair;
	spinlock_t *ptl;
	bool goes;

	if (!ptlocal_find_pair(victim->replica, victim->addr, PTLOCAL_PMD, &pair))
		return false;
	ptl = pmd_lock(victim->replica->state->mm, (pmd_t *)pair.canon);
	goes = may_go(&pair, i, forced);
	if (goes)
		ptlocal_set(pair.copy + i, PTLOCAL_PMD, PTLOCAL_PRUNED);
	spin_unlock(ptl);
	return goes;
}

static bool end(const struct victim *victim)
{
	unsigned int i = ptlocal_index(victim->addr, PTLOCAL_PMD);
	struct ptlocal_replica *replica = victim->replica;
	struct mm_struct *mm = replica->state->mm;
	struct ptlocal_pair pair;

	if (!ptlocal_find_pair(replica, victim->addr, PTLOCAL_PMD, &pair))
		return false;
	scoped_guard(spinlock, pmd_lockptr(mm, (pmd_t *)pair.canon)) {
		/* munmap frees the canonical table after it has taken the mark away. */
		if (!ptlocal_is_pruned(READ_ONCE(pair.copy[i])))
			return false;
		ptlocal_prune_end(&pair, i, true);
	}
	ptlocal_count(replica, PTLOCAL_LINKS, 1);
	ptlocal_count(replica, PTLOCAL_RECLAIMED, 1);
	trace_ptlocal_reclaim(mm, ptlocal_domain_of(replica), victim->addr);
	return true;
}

/* The victims from @first to before @last are one replica's, and in order. */
static unsigned int reclaim_from(const struct victim *first, const struct victim *last, bool forced)
{
	struct ptlocal_replica *replica = first->replica;
	const struct victim *victim;
	unsigned int freed = 0;
	bool began = false;

	/* Reclaim must not wait: the lock's holder may be waiting for a lock that reclaim holds. */
	if (forced)
		mutex_lock(&replica->state->tree_lock);
	else if (!ptlocal_may_disturb(replica) || !mutex_trylock(&replica->state->tree_lock))
		return 0;

	for (victim = first; victim < last; victim++) {
		if (victim == first || victim->addr != victim[-1].addr)
			began |= begin(victim, forced);
	}
	if (began) {
		arch_ptlocal_flush_replica(replica);
		for (victim = first; victim < last; victim++)
			freed += end(victim);
		WRITE_ONCE(replica->has_stand_ins, true);
		ptlocal_note_shortage(replica->state);
	}
	mutex_unlock(&replica->state->tree_lock);
	return freed;
}

static int compare_victims(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct victim));
}

static unsigned long reclaim_victims(struct victims *victims)
{
	struct victim *first = victims->list, *all = first + victims->nr, *last;
	unsigned long freed = 0;

	sort(first, victims->nr, sizeof(*first), compare_victims, NULL);
	while (first < all) {
		for (last = first; last < all && last->replica == first->replica; last++)
			;
		freed += reclaim_from(first, last, victims->forced);
		for (; first < last; first++)
			mmput_async(first->replica->state->mm);
	}
	return freed;
}

static unsigned long count_copies(struct shrinker *shrinker, struct shrink_control *sc)
{
	return list_lru_shrink_count(&copies, sc) ?: SHRINK_EMPTY;
}

static unsigned long scan_copies(struct shrinker *shrinker, struct shrink_control *sc)
{
	unsigned long nr = min_t(unsigned long, sc->nr_to_scan, RECLAIM_BATCH), freed;
	struct victims victims = {};

	sc->nr_scanned = nr;
	list_lru_walk_one(&copies, sc->nid, sc->memcg, choose_victim, &victims, &nr);
	freed = reclaim_victims(&victims);
	mm_account_reclaimed_pages(freed);
	return freed;
}

/* Takes copies until no more than @pages are in use, or none is left. */
void ptlocal_take_copies(unsigned long pages)
{
	unsigned long used = ptlocal_pages_in_use(), tries;

	/* Bounded, as what is left may belong to processes that are exiting. */
	for (tries = used; tries && used > pages && list_lru_count(&copies); tries--) {
		struct victims victims = { .forced = true };

		list_lru_walk(&copies, choose_victim, &victims,
			      min_t(unsigned long, used - pages, RECLAIM_BATCH));
		reclaim_victims(&victims);
		used = ptlocal_pages_in_use();
		cond_resched();
	}
}

static unsigned long copies_of(struct mem_cgroup *memcg)
{
	unsigned long count = 0;
	int node;

	for_each_online_node(node)
		count += list_lru_count_one(&copies, node, memcg);
	return count;
}

/* Takes from the cgroup that has the most copies, if that is over twice what @mm's has. */
void ptlocal_take_share(struct mm_struct *mm)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(mm), *largest = NULL;
	unsigned long own = copies_of(memcg), most = 2 * own + RECLAIM_BATCH, left;
	int node;

	mem_cgroup_put(memcg);
	for (memcg = NULL; (memcg = mem_cgroup_iter(NULL, memcg, NULL));) {
		unsigned long count = copies_of(memcg);

		if (count > most && mem_cgroup_tryget(memcg)) {
			mem_cgroup_put(largest);
			largest = memcg;
			most = count;
		}
	}
	if (!largest)
		return;

	for_each_online_node(node) {
		left = mult_frac(list_lru_count_one(&copies, node, largest), most - own, 2 * most);
		for (; left >= RECLAIM_BATCH / 2; left -= RECLAIM_BATCH / 2) {
			struct victims victims = { .forced = true };
			unsigned long nr = RECLAIM_BATCH / 2;

			if (ptlocal_is_orphan(mm->ptlocal))
				break;
			list_lru_walk_one(&copies, node, largest, choose_victim, &victims, &nr);
			reclaim_victims(&victims);
			cond_resched();
		}
	}
	mem_cgroup_put(largest);
}

int __init ptlocal_reclaim_init(void)
{
	struct shrinker *shrinker;
	int err;

	ptlocal_max_pages = totalram_pages() / 32;

	shrinker = shrinker_alloc(SHRINKER_NUMA_AWARE | SHRINKER_MEMCG_AWARE, "mm-ptlocal");
	if (!shrinker)
		return -ENOMEM;
	err = list_lru_init_memcg(&copies, shrinker);
	if (err) {
		shrinker_free(shrinker);
		return err;
	}

	shrinker->count_objects = count_copies;
	shrinker->scan_objects = scan_copies;
	shrinker->batch = RECLAIM_BATCH;
	/* One copy serves a table's worth of pages: scan them no faster than pages. */
	shrinker->seeks = 2 * DEFAULT_SEEKS;
	shrinker_register(shrinker);
	return 0;
}
