// SPDX-License-Identifier: GPL-2.0
/*
 * Takes from a replica the entries for which its CPUs are interrupted in vain.
 *
 * A shootdown leaves a note in each entry above the leaves that made the replica
 * a sharer. A worker watches the accessed bit of such entries for idle_ms. It
 * drops one that stays unused once its shootdowns have cost about as much as a
 * refill, so being wrong at most doubles that cost. Nothing else is ever looked
 * at, and nothing is flushed in order to look.
 */
#include "core.h"

/* The notes count shootdowns, up to where they have cost a refill. */
#define ONE_SHOOTDOWN	BIT(ARCH_PTLOCAL_NOTES_SHIFT)
#define SHOOTDOWNS	(7 * ONE_SHOOTDOWN)
/* The worker has cleared the accessed bit. */
#define WATCHED		(8 * ONE_SHOOTDOWN)

static unsigned int idle_ms __read_mostly = 5000;

static unsigned long period(void)
{
	return msecs_to_jiffies(READ_ONCE(idle_ms));
}

/* The other modes promise entries before they are asked for. */
static bool applies(struct ptlocal *state)
{
	enum ptlocal_mode mode = READ_ONCE(state->mode);

	return ARCH_PTLOCAL_NOTES && READ_ONCE(idle_ms) &&
	       (mode == PTLOCAL_UPPER || mode == PTLOCAL_LAZY) &&
	       !ptlocal_copies_every_table(state);
}

/* Without a lock, so a note may be lost. Returns true if it wrote one. */
static bool charge(unsigned long *table, int level, unsigned long addr, unsigned long last)
{
	bool charged = false;
	unsigned long end;

	do {
		unsigned long *slot = table + ptlocal_index(addr, level), entry = READ_ONCE(*slot);

		end = addr | (ptlocal_span(level) - 1);
		if (level > PTLOCAL_PMD && ptlocal_is_private(entry))
			charged |= charge(arch_ptlocal_table(entry), level - 1, addr,
					  min(end, last));
		/* With PTI, hardware marks the other one of a pair of roots. */
		else if (entry && (~entry & SHOOTDOWNS) && level != arch_ptlocal_top_level())
			charged |= try_cmpxchg(slot, &entry, entry + ONE_SHOOTDOWN);
		addr = end + 1;
	} while (end < last);

	return charged;
}

static void ask_for_pass(struct ptlocal_replica *replica)
{
	if (!xchg(&replica->charged, true))
		ptlocal_pass_ask(&replica->state->expiry, period());
}

/* CPUs of @replica are about to be interrupted for this range. Preemption is off. */
void ptlocal_charge_shootdown(struct ptlocal_replica *replica, unsigned long *root,
			      unsigned long addr, unsigned long last)
{
	/* In a stream of shootdowns, the notes are full nearly always. */
	if ((addr ^ last) < PMD_SIZE && !(~ptlocal_lookup(root, addr) & SHOOTDOWNS))
		return;
	/* A longer range would take long here, and its IPIs are little beside its other costs. */
	if (applies(replica->state) && last - addr < SZ_4G &&
	    charge(root, arch_ptlocal_top_level(), addr, last))
		ask_for_pass(replica);
}

static bool is_in_vain(const struct ptlocal_pair *pair, unsigned int index)
{
	unsigned long *slot = pair->copy + index, entry = READ_ONCE(*slot), next;

	if (!(entry & SHOOTDOWNS))
		return false;
	if ((entry & (WATCHED | ARCH_PTLOCAL_ACCESSED)) == WATCHED) {
		if (~entry & SHOOTDOWNS)
			return false;
		ptlocal_count(pair->replica, PTLOCAL_IDLE_DROPS, 1);
		return true;
	}

	/* Linux must still learn that a huge page was used. */
	if ((entry & ARCH_PTLOCAL_ACCESSED) && !arch_ptlocal_is_table(entry))
		arch_ptlocal_touch(pair->canon + index, false);
	next = (entry & ~ARCH_PTLOCAL_ACCESSED) | WATCHED;
	cmpxchg(slot, entry, entry & WATCHED ? entry & ~ARCH_PTLOCAL_NOTES : next);
	if (!(entry & WATCHED))
		ask_for_pass(pair->replica);
	return false;
}

void ptlocal_expire(struct ptlocal *state)
{
	struct ptlocal_replica *replica;

	for_each_replica(replica, state) {
		if (xchg(&replica->charged, false) && applies(state) &&
		    ptlocal_may_disturb(replica))
			ptlocal_prune(replica, is_in_vain);
	}
}

unsigned int ptlocal_idle_ms(void)
{
	return READ_ONCE(idle_ms);
}

/* Entries whose notes are full ask for no pass. */
static void restart(struct ptlocal *state, void *unused)
{
	struct ptlocal_replica *replica;

	if (!applies(state))
		return;
	for_each_replica(replica, state)
		WRITE_ONCE(replica->charged, true);
	ptlocal_pass_ask(&state->expiry, period());
}

void ptlocal_set_idle_ms(unsigned int ms)
{
	WRITE_ONCE(idle_ms, ms);
	ptlocal_scan_states(restart, NULL, false);
}
