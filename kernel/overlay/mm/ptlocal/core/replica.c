// SPDX-License-Identifier: GPL-2.0
/*
 * Brings a process's replicas in line with its settings, its cpuset, the
 * machine and the system's switch. Any of those may change at any time: the
 * answer is always to configure again. The caller is a user of the mm.
 */
#include <linux/rcupdate.h>

#include <asm/tlbflush.h>

#include "core.h"

#include <trace/events/ptlocal.h>

static int steered_to(const struct ptlocal *state, int domain)
{
	int target = state->settings->steer[domain];

	return target == NUMA_NO_NODE ? domain : target;
}

/* The domains that the replicate setting gives a replica. */
static void find_replicated(const struct ptlocal *state, nodemask_t *wanted)
{
	const struct ptlocal_settings *settings = state->settings;
	int domain;

	nodes_clear(*wanted);
	if (ptlocal_setting(settings, PTLOCAL_REPLICATE) == PTLOCAL_OFF)
		return;

	/* A domain that is steered away keeps its own replica, to come back to. */
	for (domain = 0; domain < ptlocal_nr_domains(); domain++) {
		if (ptlocal_domain_has_cpus(domain)) {
			node_set(domain, *wanted);
			node_set(steered_to(state, domain), *wanted);
		}
	}
	if (nodes_weight(*wanted) < 2)
		nodes_clear(*wanted);

	if (!nodes_empty(settings->nodes) && !ptlocal_node_is_split())
		nodes_and(*wanted, *wanted, settings->nodes);
	for_each_node_mask(domain, *wanted) {
		if (!node_isset(ptlocal_table_node(domain), state->allowed))
			node_clear(domain, *wanted);
	}
}

/* Whether the cpuset allows tables for @node, which may be NUMA_NO_NODE. Under ptlocal.lock. */
bool ptlocal_node_is_allowed(const struct ptlocal *state, int node)
{
	return node != NUMA_NO_NODE && node_isset(ptlocal_table_node(node), state->allowed);
}

/* Whether the replicas would be of no use while the process stays with its tables. */
static bool can_wait_for_second_node(const struct ptlocal *state, const struct ptlocal_plan *plan)
{
	int domain;

	if (plan->mode == PTLOCAL_EAGER || plan->one_root || plan->source || plan->after_fault ||
	    state->nr_replicas || ptlocal_forces_copy())
		return false;
	for (domain = 0; domain < ptlocal_nr_domains(); domain++) {
		if (steered_to(state, domain) != domain)
			return false;
	}
	return true;
}

static void make_plan(struct ptlocal *state, struct ptlocal_plan *plan)
{
	*plan = (struct ptlocal_plan) { .root_node = NUMA_NO_NODE };
	find_replicated(state, &plan->domains);
	plan->one_root = nodes_empty(plan->domains);
	plan->mode = plan->one_root ? PTLOCAL_ROOT_ONLY : state->settings->value[PTLOCAL_REPLICATE];
	ptlocal_call_features(plan, state, plan);
	if (!plan->one_root)
		return;

	if (ptlocal_node_is_allowed(state, plan->root_node))
		node_set(plan->root_node, plan->domains);
	else
		*plan = (struct ptlocal_plan) { .after_fault = plan->after_fault };
}

static struct ptlocal_replica *first_live(struct ptlocal *state)
{
	struct ptlocal_replica *replica;

	for_each_replica(replica, state) {
		if (replica->live)
			return replica;
	}
	return NULL;
}

/* The node of the top table, or of the root that stands in for it. */
int ptlocal_top_node(struct mm_struct *mm)
{
	struct ptlocal *state = smp_load_acquire(&mm->ptlocal);	/* see ptlocal_get_state() */

	if (state) {
		guard(mutex)(&state->lock);
		if (state->one_root && state->nr_replicas)
			return first_live(state)->node;
	}
	return page_to_nid(virt_to_page(mm->pgd));
}

/* Returns true if a route changed. */
static bool set_routes(struct ptlocal *state)
{
	struct ptlocal_replica *only = state->one_root ? first_live(state) : NULL;
	struct ptlocal_replica *domain;
	unsigned int nr_replicas = 0;
	bool changed = false;

	/* The CPUs' trees have links into the replicas. */
	ptlocal_end_storm(state);
	for_each_replica(domain, state) {
		struct ptlocal_replica *route;

		route = only ?: &state->replicas[steered_to(state, ptlocal_domain_of(domain))];
		if (!route->live)
			route = NULL;
		changed |= route != READ_ONCE(domain->route);
		nr_replicas += domain->live;
		/* Whoever sees the route sees the root. */
		smp_store_release(&domain->route, route);
	}
	WRITE_ONCE(state->nr_replicas, nr_replicas);
	return changed;
}

/* Frees the replicas that have a root and are no longer live. */
static void reap(struct ptlocal *state, bool has_users)
{
	struct ptlocal_replica *replica;

	set_routes(state);
	ptlocal_apply_routes(state);
	/* Wait for fills, and for CPUs that are on their way out of a root. */
	if (has_users)
		synchronize_rcu_expedited();
	/* CPUs that run something else now may still have it cached under the ASID. */
	flush_tlb_mm(state->mm);

	for_each_replica(replica, state) {
		if (replica->root && !replica->live) {
			if (state->source && state->source->retired)
				state->source->retired(replica);
			ptlocal_dismantle(replica);
		}
	}
	if (!state->nr_replicas)
		WRITE_ONCE(state->mm->ptlocal_maps_pages, false);
}

static void retire_unwanted(struct ptlocal *state, const struct ptlocal_plan *plan)
{
	struct ptlocal_replica *replica;
	bool retired = false;

	for_each_replica(replica, state) {
		int domain = ptlocal_domain_of(replica);

		if (replica->live &&
		    (!node_isset(domain, plan->domains) || state->mode != plan->mode ||
		     state->source != plan->source ||
		     replica->node != ptlocal_table_node(domain) ||
		     replica->generation != READ_ONCE(ptlocal_domains_generation))) {
			WRITE_ONCE(replica->live, false);
			retired = true;
		}
	}
	if (retired)
		reap(state, true);
}

/* Without memory for a root, the domain stays on the canonical tree. */
static bool build(struct ptlocal_replica *replica)
{
	struct mm_struct *mm = replica->state->mm;
	struct ptdesc *root;

	/* Pairs with the release by whoever has changed the domains. */
	replica->generation = smp_load_acquire(&ptlocal_domains_generation);
	WRITE_ONCE(replica->node, ptlocal_table_node(ptlocal_domain_of(replica)));
	root = ptlocal_table_alloc(replica, arch_ptlocal_top_level(), 0, true);
	if (!root)
		return false;
	arch_ptlocal_init_root(mm, root);
	WRITE_ONCE(replica->short_of_memory, false);
	WRITE_ONCE(replica->has_stand_ins, false);

	spin_lock(&mm->page_table_lock);
	arch_ptlocal_update_root(mm, ptdesc_address(root));
	ptlocal_chain_add((unsigned long *)mm->pgd, root);
	WRITE_ONCE(replica->root, ptdesc_address(root));
	spin_unlock(&mm->page_table_lock);

	WRITE_ONCE(mm->ptlocal_has_roots, true);
	/* Whoever sees it live sees the root. */
	smp_store_release(&replica->live, true);
	return true;
}

static void enable_hooks(void)
{
	/* Not static_key_enabled(): that is true while the code is still being patched. */
	static bool key_is_on;

	if (!smp_load_acquire(&key_is_on)) {	/* pairs with the store below */
		static_branch_enable(&ptlocal_key);
		smp_store_release(&key_is_on, true);	/* after the patching */
	}
}

/*
 * Sees out whatever began before the hooks applied to this mm. It can wait
 * long, so it must not hold the lock that the emergency stop needs.
 */
static void prepare(struct ptlocal *state, bool unborn)
{
	enable_hooks();
	if (!unborn)
		arch_ptlocal_prepare(state->mm);

	if (mmap_write_lock_killable(state->mm))
		return;
	WRITE_ONCE(state->prepared, true);
	mmap_write_unlock(state->mm);
}

static bool may_have_storms(struct ptlocal *state, const struct ptlocal_plan *plan)
{
	enum ptlocal_mode mode = ptlocal_setting(state->settings, PTLOCAL_REPLICATE);

	return (mode == PTLOCAL_UPPER || mode == PTLOCAL_LAZY) &&
	       state->settings->value[PTLOCAL_FILTER] &&
	       !(plan->source && plan->source->every_table);
}

static void configure(struct ptlocal *state, bool unborn)
{
	int only_node = NUMA_NO_NODE;
	struct ptlocal_replica *replica;
	bool built = false;
	struct ptlocal_plan plan;

	mutex_lock(&state->lock);
	make_plan(state, &plan);
	if (plan.mode != PTLOCAL_OFF && !READ_ONCE(state->prepared)) {
		mutex_unlock(&state->lock);
		prepare(state, unborn);
		if (unborn && plan.mode != PTLOCAL_EAGER)
			only_node = ptlocal_find_only_node(state);
		mutex_lock(&state->lock);
		make_plan(state, &plan);
		if (!READ_ONCE(state->prepared)) {
			/* The one who is killed may be another process: let the worker finish. */
			ptlocal_pass_ask(&state->recovery, 0);
			mutex_unlock(&state->lock);
			return;
		}
	}

	/* With nothing to build, it only waits for a storm. */
	if (plan.mode == PTLOCAL_OFF && num_online_nodes() == 1)
		only_node = first_online_node;

	/* Filling ahead takes long, so a new process does that itself, and not its parent. */
	if (unborn && plan.mode == PTLOCAL_EAGER && !plan.source && !plan.after_fault)
		WRITE_ONCE(state->mm->ptlocal_only_node, PTLOCAL_STRAYED);
	else if (!can_wait_for_second_node(state, &plan))
		WRITE_ONCE(state->mm->ptlocal_only_node, NUMA_NO_NODE);
	else if (unborn)
		WRITE_ONCE(state->mm->ptlocal_only_node, only_node);
	if (READ_ONCE(state->mm->ptlocal_only_node) != NUMA_NO_NODE)
		nodes_clear(plan.domains);

	retire_unwanted(state, &plan);
	if (plan.mode == PTLOCAL_OFF || state->mode != plan.mode)
		ptlocal_forget_shortage(state);

	WRITE_ONCE(state->mode, plan.mode);
	WRITE_ONCE(state->source, plan.source);
	WRITE_ONCE(state->after_fault, plan.after_fault);
	state->one_root = plan.one_root;
	WRITE_ONCE(state->prefetch, state->settings->value[PTLOCAL_PREFETCH]);
	WRITE_ONCE(state->filter, state->settings->value[PTLOCAL_FILTER]);
	WRITE_ONCE(state->storm.possible, may_have_storms(state, &plan));

	for_each_replica(replica, state) {
		if (!replica->live && node_isset(ptlocal_domain_of(replica), plan.domains))
			built |= build(replica);
	}
	/* Locked memory must be in a replica before a CPU walks that. */
	if (built && READ_ONCE(state->mm->locked_vm)) {
		mutex_unlock(&state->lock);
		ptlocal_populate(state);
		mutex_lock(&state->lock);
		built = false;
	}
	/* Where a node is split, a CPU may have changed its domain. */
	if ((set_routes(state) || ptlocal_node_is_split()) && !unborn)
		ptlocal_apply_routes(state);

	trace_ptlocal_configure(state->mm, ptlocal_mode_names[state->mode], state->nr_replicas);
	mutex_unlock(&state->lock);

	if (plan.after_fault || READ_ONCE(state->storm.possible))
		enable_hooks();
	if (built)
		ptlocal_populate(state);
}

static void configure_all(struct ptlocal *state, bool unborn)
{
	ptlocal_call_features(configure, state, unborn);
	configure(state, unborn);
}

void ptlocal_configure(struct ptlocal *state)
{
	configure_all(state, false);
}

void ptlocal_configure_replicas(struct ptlocal *state)
{
	configure(state, false);
}

/* Makes an mm that may have done without replicas ready for other roots than its own. */
void ptlocal_prepare_for_roots(struct ptlocal *state)
{
	if (xchg(&state->mm->ptlocal_only_node, NUMA_NO_NODE) != NUMA_NO_NODE)
		configure(state, false);
	if (!READ_ONCE(state->prepared))
		prepare(state, false);
}

/* For an mm that no CPU has loaded yet. */
void ptlocal_configure_unborn(struct ptlocal *state)
{
	configure_all(state, true);
}

/* Under ptlocal.lock, unless the mm has no users: then nobody fills or configures it. */
void ptlocal_give_up_replicas(struct ptlocal *state, bool has_users)
{
	struct ptlocal_replica *replica;

	ptlocal_end_storm(state);
	if (!state->nr_replicas)
		return;
	for_each_replica(replica, state)
		WRITE_ONCE(replica->live, false);
	reap(state, has_users);
}
