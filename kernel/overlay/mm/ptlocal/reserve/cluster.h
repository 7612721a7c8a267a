/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of this feature share. */
#ifndef _MM_PTLOCAL_CLUSTER_H
#define _MM_PTLOCAL_CLUSTER_H

#include <linux/xarray.h>

#include "../spare/spare.h"

/* A cluster is this many pages of a process, and a block as many frames. Both are aligned. */
#define CLUSTER_PAGES	8U
#define CLUSTER_ORDER	ilog2(CLUSTER_PAGES)
#define CLUSTER_SIZE	(PAGE_SIZE << CLUSTER_ORDER)

/* Clusters are recorded in aligned runs of this many. */
#define MAP_CLUSTERS	64
#define MAP_SIZE	(MAP_CLUSTERS * CLUSTER_SIZE)

/* Memory that is free on the node now, or none. */
#define GFP_BLOCK	((GFP_HIGHUSER_MOVABLE & ~__GFP_RECLAIM) | __GFP_THISNODE | \
			 __GFP_NOMEMALLOC | __GFP_NOWARN)
#define GFP_RECORD	(GFP_NOWAIT | __GFP_NOWARN)

#define NEWEST_BITS	4

/**
 * struct reservations - this feature's part of a process
 * @on: the setting in effect. It changes under the lock of @maps.
 * @was_on: it has been on
 * @maps: by address and node
 * @newest: a cache in front of @maps. Only adding or retiring a map writes it.
 * @scattered: by address, the runs in which a fault left a cluster without its block
 * @regrouping: the pass that goes through those
 * @regroup_next: the index at which it goes on
 * @regroup_shift: how often its delay has been doubled
 */
struct reservations {
	bool on;
	bool was_on;
	struct xarray maps;
	struct ptlocal_block_map *newest[1 << NEWEST_BITS];
	struct xarray scattered;
	struct ptlocal_pass regrouping;
	unsigned long regroup_next;
	unsigned int regroup_shift;
};

/* reserve.c */

extern struct ptlocal_feature ptlocal_reserve_feature;

static inline struct reservations *reservations_of(struct ptlocal *state)
{
	return ptlocal_feature_state(state, &ptlocal_reserve_feature);
}

/* map.c */

int ptlocal_cluster_pages(struct vm_area_struct *vma, unsigned long addr);
struct page *ptlocal_map_page(struct vm_area_struct *vma, unsigned long addr, int node);
int ptlocal_map_init(void);

/* block.c */

struct page *ptlocal_block_alloc(int node);
struct page *ptlocal_block_make(int node);
int ptlocal_block_init(void);

/* regroup.c */

void ptlocal_regroup_later(struct ptlocal *state, unsigned long addr);
void ptlocal_regroup_clusters(struct ptlocal *state);

#endif /* _MM_PTLOCAL_CLUSTER_H */
