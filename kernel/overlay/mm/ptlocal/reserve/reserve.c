// SPDX-License-Identifier: GPL-2.0
/*
 * Gives each aligned cluster of eight anonymous pages an aligned block of eight
 * page frames, so that a hypervisor's entries for them share a cache line.
 *
 * The first fault in a cluster takes a block and uses one page. The others stay
 * as the allocator gave them, owned by nobody's page table or cgroup, until
 * their own faults or until they are given back. A reservation is only a hint:
 * whichever page a fault gets, it is charged and mapped by the usual code. So
 * a reservation may go at any time, and one that is out of date is harmless.
 *
 * A page comes from the node that the fault would have tried first, or not from
 * here. Nothing here sleeps for memory or starts reclaim.
 *
 * A cluster that is filled without a block is moved into one later, by a worker.
 */
#include <linux/cpuset.h>
#include <linux/highmem.h>
#include <linux/mempolicy.h>
#include <linux/ptlocal_reserve.h>

#include "cluster.h"
#include "reserve.h"

DEFINE_STATIC_KEY_FALSE(ptlocal_reserve_key);

/* The first node that the allocator would try from @node, within the cpuset and any @nodes. */
static int nearest_allowed(int node, nodemask_t *nodes)
{
	struct zoneref *z = first_zones_zonelist(node_zonelist(node, GFP_HIGHUSER_MOVABLE),
						 gfp_zone(GFP_HIGHUSER_MOVABLE),
						 nodes ?: &cpuset_current_mems_allowed);

	if (!zonelist_zone(z) || !node_isset(zonelist_node_idx(z), cpuset_current_mems_allowed))
		return NUMA_NO_NODE;
	return zonelist_node_idx(z);
}

/* NUMA_NO_NODE if the policy sends neighbouring pages to different nodes. */
static int node_for(struct vm_area_struct *vma)
{
	struct mempolicy *policy = vma_policy(vma) ?: current->mempolicy;
	int node = numa_node_id();

	switch (policy ? policy->mode : MPOL_LOCAL) {
	case MPOL_LOCAL:
		break;
	case MPOL_PREFERRED:
		node = first_node(policy->nodes);
		/* A cpuset is rewriting the mask. */
		if (node == MAX_NUMNODES)
			return NUMA_NO_NODE;
		break;
	case MPOL_BIND:
	case MPOL_PREFERRED_MANY:
		if (policy->home_node != NUMA_NO_NODE)
			node = policy->home_node;
		return nearest_allowed(node, &policy->nodes);
	default:
		return NUMA_NO_NODE;
	}
	if (likely(node_isset(node, cpuset_current_mems_allowed) && node_state(node, N_MEMORY)))
		return node;
	return nearest_allowed(node, NULL);
}

struct folio *__ptlocal_reserved_folio(struct vm_area_struct *vma, unsigned long addr)
{
	struct page *page;
	int node;

	if (!READ_ONCE(reservations_of(vma->vm_mm->ptlocal)->on))
		return NULL;
	node = node_for(vma);
	if (node == NUMA_NO_NODE)
		return NULL;
	page = ptlocal_map_page(vma, addr, node);
	if (!page) {
		/* Not only at the last page, as threads may be adding the last few together. */
		if (ptlocal_cluster_pages(vma, addr) >= (int)CLUSTER_PAGES / 2)
			ptlocal_regroup_later(vma->vm_mm->ptlocal, addr);
		return NULL;
	}

	/* It may have failed while it waited. The allocator keeps such a page out of use. */
	if (unlikely(PageHWPoison(page))) {
		__free_page(page);
		return NULL;
	}
	/* With init_on_alloc, the allocator could not be kept from zeroing the block. */
	if (!want_init_on_alloc(GFP_BLOCK))
		clear_user_highpage(page, addr);
	return page_folio(page);
}

static void init_process(struct ptlocal *state)
{
	struct reservations *reservations = reservations_of(state);

	xa_init_flags(&reservations->maps, XA_FLAGS_ACCOUNT);
	xa_init_flags(&reservations->scattered, XA_FLAGS_ACCOUNT);
	ptlocal_pass_init(&reservations->regrouping, state, ptlocal_regroup_clusters);
}

static void set_on(struct reservations *reservations, bool on)
{
	xa_lock(&reservations->maps);
	WRITE_ONCE(reservations->on, on);
	reservations->was_on |= on;
	xa_unlock(&reservations->maps);
}

/* No map is added once it is off, and no block to a map that has been retired. */
static void stop(struct ptlocal *state)
{
	if (!reservations_of(state)->on)
		return;
	set_on(reservations_of(state), false);
	__ptlocal_unreserve(state->mm, 0, TASK_SIZE_MAX);
	/* An insertion that ran out of memory leaves empty nodes. */
	xa_destroy(&reservations_of(state)->maps);
}

static void exit_process(struct ptlocal *state)
{
	if (!reservations_of(state)->was_on)
		return;
	stop(state);
	xa_destroy(&reservations_of(state)->scattered);
	ptlocal_settle_counts(state);
}

static bool is_wanted(struct ptlocal *state)
{
	return ptlocal_setting(state->settings, PTLOCAL_RESERVE);
}

/* Follows the setting and the system's switch. The caller is a user of the mm. */
static void configure(struct ptlocal *state, bool unborn)
{
	static bool hooked;

	mutex_lock(&state->lock);
	/* Every hook is in place before the first page is reserved. */
	if (is_wanted(state) && !smp_load_acquire(&hooked)) {
		/* Patching waits for CPU hotplug, which the emergency stop must not. */
		mutex_unlock(&state->lock);
		static_branch_enable(&ptlocal_reserve_key);
		smp_store_release(&hooked, true);	/* after the patching */
		mutex_lock(&state->lock);
	}
	if (is_wanted(state))
		set_on(reservations_of(state), true);
	else
		stop(state);
	mutex_unlock(&state->lock);
}

struct ptlocal_feature ptlocal_reserve_feature __ro_after_init = {
	.size = sizeof(struct reservations),
	.init = init_process,
	.configure = configure,
	.exit = exit_process,
};

int __init ptlocal_reserve_init(void)
{
	ptlocal_register_feature(&ptlocal_reserve_feature);
	return ptlocal_map_init() ?: ptlocal_block_init();
}
