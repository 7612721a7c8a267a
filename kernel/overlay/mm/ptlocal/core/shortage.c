// SPDX-License-Identifier: GPL-2.0
/*
 * What happens when replicas cannot have the memory that they want.
 *
 * A link stands in for a table that was refused or reclaimed. A worker later
 * removes those links, so that they are filled afresh. It waits twice as long
 * each time that the shortage comes back. Before the OOM killer would act,
 * whole replicas go, and the same worker builds them again.
 */
#include <linux/cpuset.h>
#include <linux/memcontrol.h>
#include <linux/oom.h>

#include "core.h"

#define RETRY_DELAY_MIN		(2 * HZ)
#define RETRY_DELAY_MAX		(128 * HZ)

unsigned long ptlocal_max_pages __read_mostly;

/* Whether a new table of @level may take the system to @used pages. */
bool ptlocal_is_within_limit(struct ptlocal *state, int level, unsigned long used)
{
	unsigned long limit = READ_ONCE(ptlocal_max_pages);
	struct ptlocal_replica *replica;
	long upper = 0;

	if (level == PTLOCAL_PTE || used <= limit / 2 || used > limit)
		return used <= limit;

	/* Others can take copies from a process, but not these. */
	for_each_replica(replica, state) {
		upper += atomic_long_read(&replica->stats[PTLOCAL_REPLICA_PAGES]) -
			 atomic_long_read(&replica->stats[PTLOCAL_COPY_PAGES]);
	}
	return upper <= (long)(limit / 2);
}

/* The caller is a user of the mm. */
void ptlocal_note_shortage(struct ptlocal *state)
{
	unsigned long delay;

	if (test_and_set_bit(0, &state->recovering))
		return;

	delay = READ_ONCE(state->retry_delay);
	if (delay && time_before(jiffies, state->last_shortage + delay + RETRY_DELAY_MAX))
		delay = min(2 * delay, (unsigned long)RETRY_DELAY_MAX);
	else
		delay = RETRY_DELAY_MIN;
	WRITE_ONCE(state->retry_delay, delay);
	state->last_shortage = jiffies;
	ptlocal_pass_ask(&state->recovery, delay);
}

/* The replicas that ran short are gone. */
void ptlocal_forget_shortage(struct ptlocal *state)
{
	WRITE_ONCE(state->retry_delay, 0);
	clear_bit(0, &state->recovering);
}

/* A miss puts back a link that stands in for nothing. */
static bool may_stand_in(const struct ptlocal_pair *pair, unsigned int index)
{
	unsigned long entry = READ_ONCE(pair->copy[index]);

	return ptlocal_is_link(entry) &&
	       (pair->level > PTLOCAL_PMD ||
		ptlocal_wants_copy(pair->replica, arch_ptlocal_table(entry)));
}

static bool is_at_limit(void)
{
	return ptlocal_pages_in_use() >= READ_ONCE(ptlocal_max_pages);
}

/* The worker: configures, and makes up for a shortage if there was one. */
void ptlocal_recover(struct ptlocal *state)
{
	bool awaited = test_and_clear_bit(0, &state->awaited);
	bool was_short = test_and_clear_bit(0, &state->recovering);
	struct ptlocal_replica *replica;

	if (was_short && is_at_limit())
		ptlocal_take_share(state->mm);
	ptlocal_configure(state);
	if (awaited)
		ptlocal_one_is_configured();
	if (!was_short)
		return;

	for_each_replica(replica, state) {
		if (!READ_ONCE(replica->has_stand_ins))
			continue;
		/* The same links would come back, each for a fault. */
		if (is_at_limit()) {
			ptlocal_note_shortage(state);
			return;
		}
		WRITE_ONCE(replica->has_stand_ins, false);
		WRITE_ONCE(replica->short_of_memory, false);
		if (ptlocal_may_disturb(replica))
			ptlocal_prune(replica, may_stand_in);
	}
	ptlocal_populate(state);
}

static void retry_now(struct ptlocal *state, void *unused)
{
	if (READ_ONCE(state->recovering))
		ptlocal_pass_ask(&state->recovery, 0);
}

static void end_storm(struct ptlocal *state, void *unused)
{
	if (ptlocal_active_tracker(state))
		ptlocal_end_storm_soon(state->tracker);
}

/* The limit has changed. */
void ptlocal_apply_max_pages(void)
{
	ptlocal_scan_states(is_at_limit() ? end_storm : retry_now, NULL, false);
	ptlocal_take_copies(READ_ONCE(ptlocal_max_pages));
}

struct rescue {
	struct oom_control *oc;
	bool freed;
};

/* Replicas that come and go on other nodes would put the OOM killer off for ever. */
static bool would_help(struct ptlocal *state, const struct oom_control *oc)
{
	struct ptlocal_replica *replica;

	if (oc->memcg && !mm_match_cgroup(state->mm, oc->memcg))
		return false;
	if (ptlocal_active_tracker(state))
		return true;
	if (oc->memcg)
		return READ_ONCE(state->nr_replicas);
	for_each_replica(replica, state) {
		int node = READ_ONCE(replica->node);

		if (READ_ONCE(replica->live) &&
		    cpuset_zone_allowed(NODE_DATA(node)->node_zones, oc->gfp_mask) &&
		    (!oc->nodemask || node_isset(node, *oc->nodemask)))
			return true;
	}
	return false;
}

static void give_up(struct ptlocal *state, void *arg)
{
	struct rescue *rescue = arg;
	int tries = HZ / 10;

	if (!would_help(state, rescue->oc))
		return;
	/* The caller may hold any lock that allows allocating, and this one ranks above them. */
	while (!mutex_trylock(&state->lock)) {
		if (!tries--)
			return;
		schedule_timeout_uninterruptible(1);
	}
	/* Trees that came straight back would put the OOM killer off for ever. */
	if (state->tracker)
		ptlocal_credit(state->tracker, -PTLOCAL_RUIN);
	ptlocal_give_up_replicas(state, true);
	mutex_unlock(&state->lock);
	ptlocal_note_shortage(state);
	rescue->freed = true;
}

/**
 * ptlocal_out_of_memory() - free the replicas that hold memory where it is short
 * @oc: the shortage
 *
 * Return: true if there were any, and the allocation should be tried again.
 */
bool ptlocal_out_of_memory(struct oom_control *oc)
{
	struct rescue rescue = { .oc = oc };

	/* An order of -1 is a kill by SysRq. */
	if (oc->order == -1 || !ptlocal_pages_in_use() || ptlocal_omits(PTLOCAL_OMIT_OOM))
		return false;
	ptlocal_scan_states(give_up, &rescue, true);
	if (rescue.freed)
		rcu_barrier();
	return rescue.freed;
}
