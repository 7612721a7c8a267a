// SPDX-License-Identifier: GPL-2.0
/*
 * Block maps: the record of which clusters have a block, and which of its pages are unused.
 *
 * Maps are found under RCU. A map's lock is its spare's, and nests outside the
 * lock of the process's array of maps. Unless it adds or retires a map, a fault
 * writes only to that map, to its own pages and to data of its CPU.
 */
#include <linux/hash.h>
#include <linux/ptlocal_reserve.h>
#include <linux/slab.h>
#include <linux/userfaultfd_k.h>

#include "cluster.h"

/* A block counts in full for as long as any of it is unused. */
#define BLOCK_CHARGE	(CLUSTER_PAGES - 1)

/**
 * struct ptlocal_block_map - the reservations of consecutive clusters on one node
 * @spare: it is listed for as long as the map is in its process's array
 * @state: that process
 * @key: its index there
 * @nr_blocks: how many clusters have a reservation. The limit is charged for as
 *	many but at least one, so that touching pages in order leaves it alone.
 * @nr_used_up: how many blocks were used to the last page
 * @rcu: frees this
 * @unused: by cluster, a bit for each page that is still reserved
 * @blocks: by cluster, the first page, if any bit is set
 */
struct ptlocal_block_map {
	struct ptlocal_spare spare;
	struct ptlocal *state;
	unsigned long key;
	unsigned int nr_blocks;
	unsigned int nr_used_up;
	struct rcu_head rcu;
	u8 unused[MAP_CLUSTERS];
	struct page *blocks[MAP_CLUSTERS];
};

static struct kmem_cache *map_cache __ro_after_init;

static unsigned long key_of(unsigned long addr, int node)
{
	return addr / MAP_SIZE * nr_node_ids + node;
}

static unsigned int cluster_of(unsigned long addr)
{
	return addr / CLUSTER_SIZE % MAP_CLUSTERS;
}

static struct ptlocal_block_map **newest_slot(struct ptlocal *state, unsigned long key)
{
	return &reservations_of(state)->newest[hash_32(key, NEWEST_BITS)];
}

static void count(struct ptlocal_block_map *map, enum ptlocal_stat stat, long n)
{
	ptlocal_count_locally(&map->state->replicas[map->spare.node], stat, n);
}

static void account(struct ptlocal_block_map *map, long pages)
{
	ptlocal_spare_account(&map->spare, pages);
	count(map, PTLOCAL_RESERVED_PAGES, pages);
}

static void forget_block(struct ptlocal_block_map *map)
{
	if (--map->nr_blocks)
		ptlocal_spare_stock_uncharge(map->spare.limit, BLOCK_CHARGE);
}

/* Returns how many pages it freed. */
static unsigned int release_block(struct ptlocal_block_map *map, unsigned int cluster)
{
	unsigned long unused = map->unused[cluster];
	unsigned int pages = hweight8(unused), i;

	if (!pages)
		return 0;
	for_each_set_bit(i, &unused, CLUSTER_PAGES)
		__free_page(ptlocal_spare_untag(map->blocks[cluster] + i));
	map->unused[cluster] = 0;
	forget_block(map);
	account(map, -(long)pages);
	count(map, PTLOCAL_RESERVE_RETURNED, pages);
	return pages;
}

static void free_map_rcu(struct rcu_head *head)
{
	kmem_cache_free(map_cache, container_of(head, struct ptlocal_block_map, rcu));
}

/* The caller's RCU keeps the map, and the state of a process that is exiting. */
static void retire_if_empty(struct ptlocal_block_map *map)
{
	if (map->nr_blocks)
		return;
	cmpxchg(newest_slot(map->state, map->key), map, NULL);
	ptlocal_spare_del(&map->spare);
	ptlocal_spare_stock_uncharge(map->spare.limit, BLOCK_CHARGE);
	ptlocal_spare_limit_put(map->spare.limit);
	xa_erase(&reservations_of(map->state)->maps, map->key);
	call_rcu(&map->rcu, free_map_rcu);
}

static unsigned int release_frames(struct ptlocal_spare *spare, unsigned long start_pfn,
				   unsigned long end_pfn)
{
	struct ptlocal_block_map *map = container_of(spare, struct ptlocal_block_map, spare);
	unsigned int freed = 0, cluster;

	BUILD_BUG_ON(MAP_CLUSTERS * BLOCK_CHARGE >= PTLOCAL_RELEASE_MAX);

	for (cluster = 0; start_pfn < end_pfn && cluster < MAP_CLUSTERS; cluster++) {
		unsigned long pfn;

		if (!map->unused[cluster])
			continue;
		pfn = page_to_pfn(map->blocks[cluster]);
		if (pfn < end_pfn && pfn + CLUSTER_PAGES > start_pfn)
			freed += release_block(map, cluster);
	}
	retire_if_empty(map);
	return freed;
}

static void release_addresses(struct ptlocal_block_map *map, unsigned long start,
			      unsigned long last)
{
	unsigned long base = map->key / nr_node_ids * MAP_SIZE;
	unsigned int cluster;

	last = min(last, base + MAP_SIZE - 1);
	for (cluster = cluster_of(max(start, base)); cluster <= cluster_of(last); cluster++)
		release_block(map, cluster);
	retire_if_empty(map);
}

/* Ends the reservation of each cluster that the range touches. The caller need not use @mm. */
void __ptlocal_unreserve(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	unsigned long key = key_of(start, 0), last_key = key_of(end - 1, nr_node_ids - 1);

	for (;; key++, cond_resched()) {
		struct ptlocal_block_map *map;
		struct ptlocal *state;

		guard(rcu)();
		state = READ_ONCE(mm->ptlocal);
		map = state ? xa_find(&reservations_of(state)->maps, &key, last_key, XA_PRESENT) :
			NULL;
		if (!map)
			return;
		spin_lock(&map->spare.lock);
		if (map->spare.listed)
			release_addresses(map, start, end - 1);
		spin_unlock(&map->spare.lock);
	}
}

/* Returns a map that is charged for its first block, or NULL. */
static struct ptlocal_block_map *alloc_map(struct ptlocal *state, unsigned long key, int node)
{
	struct ptlocal_spare_limit *limit = ptlocal_spare_limit_get(state->mm);
	struct ptlocal_block_map *map = NULL;

	if (!limit)
		return NULL;
	if (!ptlocal_spare_stock_charge(limit, BLOCK_CHARGE))
		goto put;
	if (!ptlocal_should_fail(PTLOCAL_SITE_BLOCK_MAP))
		map = kmem_cache_alloc(map_cache, GFP_RECORD | __GFP_ZERO);
	if (!map)
		goto uncharge;

	spin_lock_init(&map->spare.lock);
	map->spare.node = node;
	map->spare.limit = limit;
	map->spare.release = release_frames;
	map->state = state;
	map->key = key;
	return map;

uncharge:
	ptlocal_spare_stock_uncharge(limit, BLOCK_CHARGE);
put:
	ptlocal_spare_limit_put(limit);
	return NULL;
}

/* Returns false if there will be no map at @key. Another thread's is as good as ours. */
static bool add_map(struct ptlocal *state, unsigned long key, int node)
{
	struct reservations *reservations = reservations_of(state);
	struct ptlocal_block_map *map = alloc_map(state, key, node);
	XA_STATE(xas, &reservations->maps, key);
	bool present;

	if (!map)
		return false;

	/* Whoever finds the map waits until it is listed. */
	spin_lock(&map->spare.lock);
	xas_lock(&xas);
	present = xas_load(&xas);
	if (present || !reservations->on || ptlocal_should_fail(PTLOCAL_SITE_INDEX))
		xas_set_err(&xas, -EBUSY);
	else
		xas_store(&xas, map);
	xas_unlock(&xas);
	if (!xas_error(&xas)) {
		ptlocal_spare_add(&map->spare);
		smp_store_release(newest_slot(state, key), map);	/* after its fields */
	}
	spin_unlock(&map->spare.lock);

	if (!xas_error(&xas))
		return true;
	ptlocal_spare_stock_uncharge(map->spare.limit, BLOCK_CHARGE);
	ptlocal_spare_limit_put(map->spare.limit);
	kmem_cache_free(map_cache, map);
	return present;
}

/*
 * How many pages the cluster has, here or in swap, or -1 if it is to get no block.
 * RCU keeps a table that madvise frees meanwhile, and a wrong answer costs only a hint.
 */
int ptlocal_cluster_pages(struct vm_area_struct *vma, unsigned long addr)
{
	unsigned int first = ALIGN_DOWN(pte_index(addr), CLUSTER_PAGES), i;
	unsigned long *table;
	int pages = 0;

	guard(rcu)();
	table = ptlocal_find_table(vma->vm_mm, addr, PTLOCAL_PTE);
	/* Where userfaultfd handles missing pages, the fault's own page is thrown away. */
	if (!table || vma_pages(vma) < CLUSTER_PAGES || userfaultfd_missing(vma))
		return -1;

	for (i = first; i < first + CLUSTER_PAGES; i++) {
		unsigned long entry = READ_ONCE(table[i]);

		if (entry && !(pte_present(__pte(entry)) && is_zero_pfn(pte_pfn(__pte(entry)))))
			pages++;
	}
	return pages;
}

/* The map for @addr, made if that is of use, or NULL. It may be retired before it is locked. */
static struct ptlocal_block_map *find_map(struct vm_area_struct *vma, unsigned long addr, int node)
{
	struct ptlocal *state = vma->vm_mm->ptlocal;
	unsigned long key = key_of(addr, node);

	for (;;) {
		bool is_new = !ptlocal_cluster_pages(vma, addr);
		struct ptlocal_block_map *map;

		/* A thread whose page we have just seen added its map before that. */
		smp_rmb();
		map = xa_load(&reservations_of(state)->maps, key);
		if (map || !is_new)
			return map;
		if (!ptlocal_node_can_spare(node, CLUSTER_PAGES) || !add_map(state, key, node)) {
			ptlocal_count_locally(&state->replicas[node], PTLOCAL_RESERVE_FAILURES, 1);
			return NULL;
		}
	}
}

/* A map has one limit, so its blocks go along to the process's new cgroup, if they fit. */
static noinline bool change_limit(struct ptlocal_block_map *map)
{
	struct ptlocal_spare_limit *limit = ptlocal_spare_limit_get(map->state->mm);
	unsigned long pages = max(map->nr_blocks, 1U) * BLOCK_CHARGE;
	bool fits;

	if (!limit)
		return false;
	fits = ptlocal_spare_stock_charge(limit, pages);
	if (fits) {
		swap(limit, map->spare.limit);
		ptlocal_spare_stock_uncharge(limit, pages);
	}
	ptlocal_spare_limit_put(limit);
	return fits;
}

static struct page *alloc_block(struct ptlocal_block_map *map)
{
	struct ptlocal_spare *spare = &map->spare;
	struct page *block;

	if (!ptlocal_node_can_spare(spare->node, CLUSTER_PAGES) ||
	    (unlikely(!ptlocal_spare_limit_is_for(spare->limit, map->state->mm)) &&
	     !change_limit(map)) ||
	    (map->nr_blocks && !ptlocal_spare_stock_charge(spare->limit, BLOCK_CHARGE)))
		return NULL;
	map->nr_blocks++;

	block = ptlocal_block_alloc(spare->node);
	if (!block)
		forget_block(map);
	return block;
}

/* Under the map's lock, so that threads which meet in a new cluster share one block. */
static struct page *reserve(struct ptlocal_block_map *map, unsigned int cluster, unsigned int index)
{
	struct page *block = alloc_block(map);
	unsigned int i;

	if (!block) {
		count(map, PTLOCAL_RESERVE_FAILURES, 1);
		return NULL;
	}
	for (i = 0; i < CLUSTER_PAGES; i++)
		ptlocal_spare_tag(block + i, &map->spare);
	map->blocks[cluster] = block;
	map->unused[cluster] = GENMASK(CLUSTER_PAGES - 1, 0) & ~BIT(index);
	account(map, CLUSTER_PAGES - 1);
	count(map, PTLOCAL_RESERVATIONS, 1);
	return ptlocal_spare_untag(block + index);
}

static struct page *take(struct ptlocal_block_map *map, unsigned int cluster, unsigned int index)
{
	struct page *page = ptlocal_spare_untag(map->blocks[cluster] + index);

	map->unused[cluster] &= ~BIT(index);
	account(map, -1);
	count(map, PTLOCAL_RESERVE_HITS, 1);

	if (!map->unused[cluster]) {
		forget_block(map);
		/* Until then the next cluster is likely to need the map. */
		if (++map->nr_used_up >= MAP_CLUSTERS)
			retire_if_empty(map);
	}
	return page;
}

static struct page *page_from(struct ptlocal_block_map *map, struct vm_area_struct *vma,
			      unsigned long addr)
{
	unsigned int cluster = cluster_of(addr), index = (addr >> PAGE_SHIFT) % CLUSTER_PAGES;

	if (likely(map->unused[cluster] & BIT(index)))
		return take(map, cluster, index);
	if (!map->unused[cluster] && !ptlocal_cluster_pages(vma, addr))
		return reserve(map, cluster, index);
	return NULL;
}

/* The reserved page for a fault, from a new block if the cluster has no page yet, or NULL. */
struct page *ptlocal_map_page(struct vm_area_struct *vma, unsigned long addr, int node)
{
	unsigned long key = key_of(addr, node);
	struct ptlocal_block_map *map;

	guard(rcu)();
	map = READ_ONCE(*newest_slot(vma->vm_mm->ptlocal, key));
	if (unlikely(!map || map->key != key))
		map = find_map(vma, addr, node);
	for (; map; map = find_map(vma, addr, node)) {
		struct page *page;
		bool listed;

		spin_lock(&map->spare.lock);
		listed = map->spare.listed;
		page = likely(listed) ? page_from(map, vma, addr) : NULL;
		spin_unlock(&map->spare.lock);
		if (listed)
			return page;
	}
	return NULL;
}

int __init ptlocal_map_init(void)
{
	map_cache = KMEM_CACHE(ptlocal_block_map, SLAB_ACCOUNT | SLAB_HWCACHE_ALIGN);
	return map_cache ? 0 : -ENOMEM;
}
