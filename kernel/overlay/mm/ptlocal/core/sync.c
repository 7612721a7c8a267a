// SPDX-License-Identifier: GPL-2.0
/*
 * Passes a write to a canonical entry on to the table's copies.
 *
 * When this returns, no copy allows more than the canonical entry does, so the
 * flush that the caller goes on to make covers the copies too. The caller holds
 * the table's lock, which keeps its copies chained and so their state alive.
 *
 * Hardware sets the accessed bit in whichever entry it walks. A copy keeps its
 * bit until the page is aged, and hands it over when it loses the page.
 */
#include <linux/export.h>

#include "core.h"

struct static_key_false ptlocal_key = STATIC_KEY_FALSE_INIT;
EXPORT_SYMBOL(ptlocal_key);

/*
 * An entry that a copy lacks is written through, unless the process wants its copies
 * filled in smaller parts. Then only this CPU's copy gets it, which would miss on it next.
 */
static bool takes_new_entries(struct ptdesc *copy)
{
	struct ptlocal_replica *replica = ptlocal_replica_of(copy);

	return READ_ONCE(replica->state->prefetch) == PTLOCAL_PREFETCH_MAX ||
	       READ_ONCE(replica->state->mode) == PTLOCAL_EAGER || ptlocal_maps_locked(copy) ||
	       replica == ptlocal_route(replica->state, raw_smp_processor_id());
}

static struct ptdesc *first_copy(void *entry)
{
	if (ptlocal_omits(PTLOCAL_OMIT_SYNC))
		return NULL;
	return READ_ONCE(virt_to_ptdesc(entry)->ptlocal_next);
}

static unsigned long *slot_for(struct ptdesc *copy, void *entry)
{
	return ptdesc_address(copy) + offset_in_page(entry);
}

/* Returns the accessed bit if a copy had it. The copies keep that of @keep. */
static __always_inline unsigned long sync_pages(struct ptdesc *copy, unsigned long *entry,
						unsigned long keep)
{
	unsigned long derived = arch_ptlocal_derive(READ_ONCE(*entry)), seen = 0;
	const bool ageing = !keep;

	if (!derived)
		keep = 0;
	do {
		unsigned long *slot = slot_for(copy, entry), old = READ_ONCE(*slot);

		seen |= old;
		/* A cold page costs no store, which might also undo the first access to it. */
		if (ageing && old == derived)
			continue;
		if (old || (derived && takes_new_entries(copy)))
			ptlocal_set(slot, PTLOCAL_PTE, derived | (old & keep));
	} while ((copy = copy->ptlocal_next));
	return seen & ARCH_PTLOCAL_ACCESSED;
}

/* Writing to an empty slot would make the replica a sharer, so only eager does. */
static noinline unsigned long sync_huge_pages(struct ptdesc *copy, unsigned long *entry,
					      unsigned long keep)
{
	unsigned long canon = READ_ONCE(*entry), derived = arch_ptlocal_derive(canon), seen = 0;

	/* Only a table entry's accessed bit changes here: tables leave through detach.c. */
	if (arch_ptlocal_is_table(canon))
		return 0;
	for (; copy; copy = copy->ptlocal_next) {
		unsigned long *slot = slot_for(copy, entry), old = READ_ONCE(*slot);
		bool eager = READ_ONCE(ptlocal_replica_of(copy)->state->mode) == PTLOCAL_EAGER;
		unsigned long new = derived ? derived | (old & keep) : ARCH_PTLOCAL_TOMBSTONE;

		seen |= old;
		/* expiry.c's notes last for as long as this node does not use the entry. */
		if (!(old & ARCH_PTLOCAL_ACCESSED) && ARCH_PTLOCAL_NOTES)
			new = (new & ~ARCH_PTLOCAL_ACCESSED) | (old & ARCH_PTLOCAL_NOTES);
		if (old || (derived && eager))
			ptlocal_set(slot, ptlocal_level_of(copy), new);
	}
	return seen & ARCH_PTLOCAL_ACCESSED;
}

static __always_inline unsigned long sync(void *entry, unsigned long keep)
{
	struct ptdesc *copy = first_copy(entry);

	if (!copy)
		return 0;
	/* hugetlb and arm64 use the pte accessors at every level. */
	if (ptlocal_level_of(copy) == PTLOCAL_PTE)
		return sync_pages(copy, entry, keep);
	return sync_huge_pages(copy, entry, keep);
}

unsigned long __ptlocal_sync(void *entry)
{
	return sync(entry, ARCH_PTLOCAL_ACCESSED);
}
EXPORT_SYMBOL(__ptlocal_sync);

bool __ptlocal_sync_aged(void *entry)
{
	return sync(entry, 0) && !ptlocal_omits(PTLOCAL_OMIT_YOUNG);
}
EXPORT_SYMBOL(__ptlocal_sync_aged);

/* Most entries are present, accessed and dirty, and go into a copy as they are. */
static __always_inline void sync_slot(unsigned long *canon, unsigned long *slot)
{
	unsigned long entry = READ_ONCE(*canon), young;

	if (likely(arch_ptlocal_derives_itself(entry))) {
		ptlocal_set(slot, PTLOCAL_PTE, entry);
		return;
	}
	young = READ_ONCE(*slot) & ARCH_PTLOCAL_ACCESSED;
	if (arch_ptlocal_present(entry)) {
		ptlocal_set(slot, PTLOCAL_PTE, arch_ptlocal_derive(entry) | young);
		return;
	}
	/* The page may have become inaccessible, as for a NUMA hinting fault. */
	if (young && pte_present(__pte(entry)))
		WRITE_ONCE(*canon, entry | young);
	ptlocal_set(slot, PTLOCAL_PTE, 0);
}

static void sync_slots(unsigned long *canon, struct ptdesc *copy, unsigned int nr)
{
	unsigned long *slots = slot_for(copy, canon), i;

	for (i = 0; i < nr; i++) {
		if (likely(slots[i]))
			sync_slot(canon + i, slots + i);
		else if (arch_ptlocal_present(READ_ONCE(canon[i])) && takes_new_entries(copy))
			sync_slot(canon + i, slots + i);
	}
}

/* Entries are derived once for all copies, so many at a time. */
#define CHUNK	32

/* Returns false unless all are present and accessed, so that no copy has a bit to keep. */
static __always_inline bool derive_chunk(const unsigned long *canon, unsigned long *derived)
{
	unsigned long all = ARCH_PTLOCAL_ACCESSED;
	unsigned int i;

#pragma GCC unroll 8
	for (i = 0; i < CHUNK; i++) {
		derived[i] = arch_ptlocal_derive(READ_ONCE(canon[i]));
		all &= derived[i];
	}
	return all;
}

static noinline void sync_run(unsigned long *canon, struct ptdesc *head, unsigned int nr)
{
	unsigned long derived[CHUNK];
	struct ptdesc *copy;
	unsigned int i;

	for (; nr >= CHUNK; canon += CHUNK, nr -= CHUNK) {
		bool alike = derive_chunk(canon, derived);

		for (copy = head; copy; copy = copy->ptlocal_next) {
			unsigned long *slots = slot_for(copy, canon);

			/* One that has both ends may as well have what lies between. */
			if (!alike || !slots[0] || !slots[CHUNK - 1]) {
				sync_slots(canon, copy, CHUNK);
				continue;
			}
#pragma GCC unroll 32
			for (i = 0; i < CHUNK; i++)
				ptlocal_set(slots + i, PTLOCAL_PTE, derived[i]);
		}
	}
	for (copy = head; copy && nr; copy = copy->ptlocal_next)
		sync_slots(canon, copy, nr);
}

void __ptlocal_sync_entries(pte_t *first, unsigned int nr)
{
	unsigned long *canon = (unsigned long *)first;
	struct ptdesc *head = first_copy(first);

	if (!head)
		return;
	if (nr == 1 && arch_ptlocal_present(READ_ONCE(*canon)))
		sync_pages(head, canon, ARCH_PTLOCAL_ACCESSED);
	else
		sync_run(canon, head, nr);
}
EXPORT_SYMBOL(__ptlocal_sync_entries);

static void collect_young(unsigned long *canon, struct ptdesc *copy, unsigned int nr)
{
	const unsigned long *slots = slot_for(copy, canon);
	bool is_leaf = ptlocal_level_of(copy) == PTLOCAL_PTE;
	unsigned int i;

	for (i = 0; i < nr; i++) {
		unsigned long entry = READ_ONCE(slots[i]);

		if ((entry & ~READ_ONCE(canon[i]) & ARCH_PTLOCAL_ACCESSED) &&
		    (is_leaf || !arch_ptlocal_is_table(entry)))
			arch_ptlocal_touch(canon + i, false);
	}
}

void __ptlocal_collect_young(void *first, unsigned int nr)
{
	struct ptdesc *copy;

	if (ptlocal_omits(PTLOCAL_OMIT_YOUNG))
		return;
	for (copy = first_copy(first); copy; copy = copy->ptlocal_next)
		collect_young(first, copy, nr);
}

/* @copy is about to go, and the pages that it maps will stay. Under the lock of @canon. */
void ptlocal_save_young(unsigned long *canon, struct ptdesc *copy)
{
	collect_young(canon, copy, PTRS_PER_PTE);
}

bool __ptlocal_hides_young(void)
{
	return !ptlocal_omits(PTLOCAL_OMIT_MGLRU);
}
