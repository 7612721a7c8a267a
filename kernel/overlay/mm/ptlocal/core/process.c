// SPDX-License-Identifier: GPL-2.0
/*
 * The life of an address space's state: made when a setting first differs from
 * the built-in one, inherited at fork and exec, freed with the last user.
 *
 * Without memory for it, a new process runs with the built-in settings.
 */
#include <linux/sched/mm.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "core.h"

LIST_HEAD(ptlocal_features);
static size_t features_size __ro_after_init;

static LIST_HEAD(states);
static DEFINE_SPINLOCK(states_lock);

static size_t core_size(void)
{
	return struct_size_t(struct ptlocal, replicas, ptlocal_nr_domains());
}

/* After the domains were counted, and before any process has a state. */
void __init ptlocal_register_feature(struct ptlocal_feature *feature)
{
	feature->offset = core_size() + features_size;
	features_size += ALIGN(feature->size, sizeof(long));
	list_add_tail(&feature->list, &ptlocal_features);
}

/* The memory nodes of @task's cpuset. */
nodemask_t ptlocal_mems_of(struct task_struct *task)
{
	nodemask_t mems = node_possible_map;

#ifdef CONFIG_CPUSETS
	task_lock(task);
	mems = task->mems_allowed;
	task_unlock(task);
#endif
	return mems;
}

static struct ptlocal *alloc_state(struct mm_struct *mm)
{
	size_t head = core_size() + features_size;
	size_t loaded = nr_cpu_ids * sizeof(struct ptlocal_replica *);
	size_t tlbs = IS_ENABLED(CONFIG_PTLOCAL_DEBUG) * nr_cpu_ids * sizeof(struct ptlocal_tlb);
	size_t masks = (1 + ptlocal_nr_domains()) * cpumask_size();
	size_t tail = loaded + tlbs + masks + ptlocal_settings_size();
	struct ptlocal_replica *replica;
	struct ptlocal *state;

	if (ptlocal_should_fail(PTLOCAL_SITE_STATE))
		return NULL;
	state = kvzalloc(ALIGN(head + tail, SMP_CACHE_BYTES), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!state)
		return NULL;

	state->mm = mm;
	state->loaded = (void *)state + head;
	state->tlbs = (void *)state->loaded + loaded;
	state->deferred = (void *)state->tlbs + tlbs;
	state->settings = (void *)state->deferred + masks;
	ptlocal_settings_init(state->settings);
	/* Nobody has recorded the batches so far. */
	cpumask_setall(state->deferred);
	spin_lock_init(&state->deferred_lock);
	mutex_init(&state->lock);
	mutex_init(&state->tree_lock);
	spin_lock_init(&state->pass_lock);
	ptlocal_pass_init(&state->recovery, state, ptlocal_recover);
	ptlocal_pass_init(&state->expiry, state, ptlocal_expire);
	ptlocal_pass_init(&state->storm.review, state, ptlocal_review_storm);
	for_each_replica(replica, state) {
		replica->state = state;
		replica->cpus = (void *)state->deferred +
				(1 + ptlocal_domain_of(replica)) * cpumask_size();
	}
	ptlocal_call_features(init, state);
	return state;
}

/* Returns the state of @mm, made if need be, or NULL. @task runs in @mm, or is about to. */
struct ptlocal *ptlocal_get_state(struct task_struct *task, struct mm_struct *mm)
{
	struct ptlocal *state = smp_load_acquire(&mm->ptlocal);	/* pairs with cmpxchg() */
	struct ptlocal *other;

	if (state)
		return state;
	state = alloc_state(mm);
	if (!state)
		return NULL;

	/* Whoever finds the state waits here until it is complete. */
	mutex_lock(&state->lock);
	other = cmpxchg(&mm->ptlocal, NULL, state);
	if (!other) {
		/* A cpuset changes the task's nodes first, and then looks for the state. */
		state->allowed = ptlocal_mems_of(task);

		spin_lock(&states_lock);
		list_add(&state->list, &states);
		spin_unlock(&states_lock);
	}
	mutex_unlock(&state->lock);

	if (other)
		kvfree(state);
	return other ?: state;
}

/* Calls @fn for each state that there was when this began, as a user of the mm if it @may_sleep. */
void ptlocal_scan_states(void (*fn)(struct ptlocal *state, void *arg), void *arg, bool may_sleep)
{
	struct mm_struct *held = NULL;
	struct ptlocal *state;

	spin_lock(&states_lock);
	list_for_each_entry(state, &states, list) {
		if (!may_sleep) {
			fn(state, arg);
			continue;
		}
		/* Being a user keeps it in the list. */
		if (!mmget_not_zero(state->mm))
			continue;
		spin_unlock(&states_lock);

		if (held)
			mmput_async(held);
		held = state->mm;
		fn(state, arg);
		cond_resched();

		spin_lock(&states_lock);
	}
	spin_unlock(&states_lock);

	if (held)
		mmput_async(held);
}

static void call(struct ptlocal *state, void *fn)
{
	((void (*)(struct ptlocal *))fn)(state);
}

void ptlocal_visit_states(void (*fn)(struct ptlocal *state))
{
	ptlocal_scan_states(call, fn, true);
}

/* Gives @state the values of @from that have one of @origins, unless it has its own. */
static void inherit(struct ptlocal *state, struct ptlocal *from, unsigned int origins)
{
	mutex_lock(&from->lock);
	mutex_lock_nested(&state->lock, SINGLE_DEPTH_NESTING);
	ptlocal_settings_inherit(state->settings, from->settings, origins);
	mutex_unlock(&state->lock);
	mutex_unlock(&from->lock);
}

static struct ptlocal *current_state(void)
{
	return current->mm ? READ_ONCE(current->mm->ptlocal) : NULL;
}

/**
 * ptlocal_fork() - give a new process its parent's settings
 * @child: it is in its cgroup and cpuset by now, and has not run
 */
void ptlocal_fork(struct task_struct *child)
{
	struct ptlocal *parent = current_state(), *state;

	if (!child->mm || child->mm == current->mm)
		return;
	state = parent ? ptlocal_get_state(child, child->mm) : NULL;
	if (state)
		inherit(state, parent, PTLOCAL_ALL_ORIGINS);
	state = ptlocal_follow_cgroup(child, child->mm) ?: state;
	if (state)
		ptlocal_configure_unborn(state);
}

/**
 * ptlocal_exec() - give a new program the defaults, and the user's settings
 * @mm: it is about to replace the current one
 * @secure: the program gains privilege, and gets none of the user's
 */
void ptlocal_exec(struct mm_struct *mm, bool secure)
{
	struct ptlocal *old = secure ? NULL : current_state(), *state = NULL;

	if (old && !ptlocal_settings_have(old->settings, PTLOCAL_USER))
		old = NULL;
	if (old || !ptlocal_defaults_are_builtin())
		state = ptlocal_get_state(current, mm);
	if (state) {
		scoped_guard(mutex, &state->lock)
			ptlocal_copy_defaults(state->settings);
		if (old)
			inherit(state, old, BIT(PTLOCAL_USER));
	}
	state = ptlocal_follow_cgroup(current, mm) ?: state;
	if (state)
		ptlocal_configure_unborn(state);
}

static bool has_pages(struct ptlocal *state)
{
	struct ptlocal_replica *replica;

	for_each_replica(replica, state) {
		if (atomic_long_read(&replica->stats[PTLOCAL_REPLICA_PAGES]))
			return true;
	}
	return false;
}

/**
 * ptlocal_exit() - free the replicas and the state
 * @mm: it has lost its last user
 *
 * This comes before the mappings go, so that unmapping them costs what it always did.
 */
void ptlocal_exit(struct mm_struct *mm)
{
	struct ptlocal *state = mm->ptlocal;

	if (!state)
		return;

	spin_lock(&states_lock);
	list_del(&state->list);
	spin_unlock(&states_lock);
	ptlocal_passes_end(state);
	ptlocal_call_features(exit, state);
	ptlocal_give_up_replicas(state, false);
	if (test_and_clear_bit(0, &state->awaited))
		ptlocal_one_is_configured();
	WRITE_ONCE(mm->ptlocal, NULL);

	/* Copies that ptlocal_clear_bad() cut off still lead the shrinker here. */
	if (has_pages(state)) {
		ptlocal_check_failed("tables are left at exit");
		mmgrab(mm);
		return;
	}
	if (state->tracker)
		kvfree_rcu(state->tracker, rcu);
	kvfree_rcu(state, rcu);
}

/* The cpuset's locks may be held, so the rest is left to the worker. */
static void set_allowed(struct ptlocal *state, const nodemask_t *mems)
{
	if (!nodes_equal(state->allowed, *mems)) {
		state->allowed = *mems;
		ptlocal_pass_ask(&state->recovery, 0);
	}
}

/**
 * ptlocal_mems_changed() - follow a cpuset
 * @mm: the address space
 * @mems: the nodes that it may use from now on
 */
void ptlocal_mems_changed(struct mm_struct *mm, const nodemask_t *mems)
{
	struct ptlocal *state = smp_load_acquire(&mm->ptlocal);	/* see ptlocal_get_state() */

	if (!state)
		return;
	mutex_lock(&state->lock);
	set_allowed(state, mems);
	mutex_unlock(&state->lock);
}

/**
 * ptlocal_exec_done() - catch up with the cgroup, which told the old mm of changes until now
 */
void ptlocal_exec_done(void)
{
	struct ptlocal *state = ptlocal_follow_cgroup(current, current->mm);
	nodemask_t mems;

	if (state)
		ptlocal_configure(state);
	state = current_state();
	if (!state)
		return;
	mutex_lock(&state->lock);
	mems = ptlocal_mems_of(current);
	set_allowed(state, &mems);
	mutex_unlock(&state->lock);
}
