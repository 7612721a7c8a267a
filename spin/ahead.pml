/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a copy is given ahead of a miss: new entries that are written through, and
 * the dirty bit that a fault nearby sets. There is one page of shared memory. One
 * CPU reaches it by a link, and another by a copy that no miss on this page ever
 * fills. Every flush goes to both; ptlocal.pml has the filter and pruning. The
 * names in brackets are the kernel's functions. ./check runs it.
 *
 * Two changers act CHANGES times between them, and ageing CHORES times. The MMUs
 * and the faults nearby go on without end. A macro that starts with BREAK_ takes
 * one safeguard away.
 */

/* The page's entry, in a table or in a TLB */
#define PRESENT		1
#define ACCESSED	2
#define WRITE		4
#define DIRTY		8
#define FRAME		16	/* which of two frames it maps */
#define SOFT_DIRTY	32
#define has(entry, bits) (((entry) & (bits)) == (bits))

/* The two leaf tables, and the CPUs that walk them */
#define CANONICAL	0
#define COPY		1

byte pte[2], tlb[2];
bool leaf_lock;

byte frame;
bool folio_dirty, folio_lock;

byte changes, chores;
byte in_flight;		/* changes whose flush has yet to return */
bool used;		/* the page was walked since it was last aged */
bool written;		/* the program has written to it since it was mapped */
bool watched;		/* it has not, since the soft-dirty bit was cleared */

/* The properties, each 1 to assert it. ptlocal.pml describes the first three. */
#ifndef no_stale_translation
#define no_stale_translation	1
#define no_clean_write		1
#define no_unseen_access	1
#define no_false_dirty		1	/* only a write makes a clean page dirty or soft-dirty */
#endif
#define check(property, holds) assert(!property || (holds))

#define lock(l)		!l -> l = true
#define unlock(l)	l = false

/* Does one thing if a condition holds. */
#define when(condition, action) if :: (condition) -> action :: !(condition) fi

/* [arch_ptlocal_derive] */
#define derive(e) (has(e, PRESENT) -> (has(e, DIRTY) -> e : e & ~WRITE) : 0)

/* [pte_mkdirty] On x86-64 it sets both bits. */
#define mkdirty(e) (e | DIRTY | SOFT_DIRTY)

/* Hardware marks the entry that it walks, and caches write access only once that is dirty. */
proctype mmu(bit table)
{
end:	do
	:: atomic {
		has(pte[table], PRESENT) ->
		used = used || !in_flight;
		pte[table] = pte[table] | ACCESSED;
		if
		:: has(pte[table], WRITE) -> pte[table] = pte[table] | DIRTY; written = true
		:: true
		fi;
		tlb[table] = pte[table] & (PRESENT | FRAME) | (has(pte[table], WRITE | DIRTY) -> WRITE : 0)
	}
	/* The program reads, or writes, through the TLB. */
	:: d_step {
		tlb[table] && !in_flight ->
		check(no_stale_translation,
		      has(pte[CANONICAL], tlb[table]) && has(tlb[table], pte[CANONICAL] & FRAME));
		check(no_clean_write, !has(tlb[table], WRITE) || has(pte[CANONICAL], DIRTY))
	}
	od
}

#ifdef BREAK_NEW_ENTRY_NOT_DERIVED
#define read_canonical() entry = (pte[COPY] -> derive(pte[CANONICAL]) : pte[CANONICAL])
#else
#define read_canonical() entry = derive(pte[CANONICAL])
#endif

/* [takes_new_entries] The setting and the writer's CPU may change, so either answer can come. */
#ifdef BREAK_OLD_ENTRY_LIKE_NEW
#define MAY_SKIP true
#else
#define MAY_SKIP (!pte[COPY])
#endif

/*
 * [sync_pages] The copy keeps the bits of "keep". The kernel reads and writes the
 * copy in two steps, so unlike this it can lose an access that falls between them.
 */
inline write_copy(keep)
{
	if
	:: pte[COPY] = (entry -> entry | pte[COPY] & keep : 0)
	:: MAY_SKIP
	fi;
	entry = 0
}

/* The end of a write accessor, and of its caller's lock */
inline sync_and_unlock()
{
	read_canonical();
	atomic { write_copy(ACCESSED); unlock(leaf_lock) }
}

inline flush_page()
{
	tlb[CANONICAL] = 0;
	d_step { tlb[COPY] = 0; in_flight-- }
}

/* The end of a fault, which needs no flush */
inline map(value)
{
	atomic { pte[CANONICAL] = pte[CANONICAL] | PRESENT | frame | value; read_canonical() }
#ifdef BREAK_NEW_ENTRY_AFTER_UNLOCK
	unlock(leaf_lock);
	atomic { write_copy(ACCESSED) }
#else
	atomic { write_copy(ACCESSED); unlock(leaf_lock) }
#endif
}

#define may_change (changes < CHANGES && !leaf_lock)
#define begin_change() changes++; leaf_lock = true

/* What Linux does to the page */
proctype changer()
{
	byte entry;

end:	do
	/* [set_pte_range] A read maps it clean, and writable unless writes are watched for. */
	:: d_step { may_change && !pte[CANONICAL] && !folio_lock -> begin_change() }
		map((watched -> 0 : WRITE))
	/* A write fault */
	:: d_step { may_change && !folio_lock -> begin_change(); written = true; watched = false }
		map(mkdirty(ACCESSED | WRITE))
	/* [clear_soft_dirty] userfaultfd and mprotect take write access away likewise. */
	:: d_step {
		may_change -> begin_change();
		in_flight++;
		watched = true;
		pte[CANONICAL] = pte[CANONICAL] & ~(WRITE | SOFT_DIRTY)
	}
		sync_and_unlock();
		flush_page()
	/* Reclaim, or a hole that is punched. The next folio is clean. */
	:: d_step {
		may_change && pte[CANONICAL] && !folio_lock -> begin_change();
		folio_lock = true;
		in_flight++;
		pte[CANONICAL] = 0;
		used = false
	}
		sync_and_unlock();
		flush_page();
		d_step { frame = frame ^ FRAME; folio_dirty = false; written = false; unlock(folio_lock) }
	od
}

/* [ptep_test_and_clear_young] It writes the entry through as well, and need not flush. */
proctype ageing()
{
	byte entry;

end:	do
	:: atomic {
		chores < CHORES && pte[CANONICAL] && !leaf_lock -> chores++;
		check(no_unseen_access, !used || has(pte[CANONICAL] | pte[COPY], ACCESSED));
		pte[CANONICAL] = pte[CANONICAL] & ~ACCESSED;
		read_canonical();
		write_copy(0);
		used = false
	}
	od
}

/* Other processes use the folio, and Linux looks at the entry. */
proctype others()
{
end:	do
	:: d_step { !folio_dirty && !folio_lock -> folio_dirty = true }
	:: d_step {
		check(no_false_dirty, !has(pte[CANONICAL], DIRTY) || written || folio_dirty);
		check(no_false_dirty, !has(pte[CANONICAL], SOFT_DIRTY) || !watched)
	}
	od
}

#ifdef BREAK_DIRTY_READ_ONLY
#define is_writable(e) has(e, PRESENT)
#else
#define is_writable(e) has(e, PRESENT | WRITE)
#endif

#ifdef BREAK_DIRTY_CLEAN_FOLIO
#define FOLIO_IS_DIRTY true
#else
#define FOLIO_IS_DIRTY folio_dirty
#endif

#ifdef BREAK_DIRTY_NOT_ATOMIC
#define is_unchanged(e) true
#else
#define is_unchanged(e) (pte[CANONICAL] == e)
#endif

#ifdef BREAK_DIRTY_WITHOUT_LOCK
#define lock_table()	true
#define unlock_table()	skip
#else
#define lock_table()	lock(leaf_lock)
#define unlock_table()	unlock(leaf_lock)
#endif

/* [ptlocal_dirty_ahead] A fill for another page of the same run */
proctype faults_nearby()
{
	byte entry;

end:	do
	:: d_step { lock_table(); entry = pte[CANONICAL] }
		when(!is_writable(entry) || has(entry, DIRTY) || !FOLIO_IS_DIRTY, entry = 0);
		if
		:: d_step { !entry || !is_unchanged(entry) -> entry = 0; unlock_table() }
#ifdef BREAK_DIRTY_ONLY_COPY
		:: d_step { entry && is_unchanged(entry) -> entry = mkdirty(entry) }
#else
		:: d_step { entry && is_unchanged(entry) -> pte[CANONICAL] = mkdirty(entry) }
			read_canonical();
#endif
			atomic { write_copy(ACCESSED); unlock_table() }
		fi
	od
}

init {
	atomic {
		run mmu(CANONICAL);
		run mmu(COPY);
		run changer();
		run changer();
		run ageing();
		run others();
		run faults_nearby()
	}
}
