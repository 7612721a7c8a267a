/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The tree that a CPU has in a storm, for one page in one range, and one CPU that
 * runs the program. Everything else runs on other CPUs. The names in brackets are
 * the kernel's functions. ./check runs it.
 *
 * Two changers act CHANGES times between them, and ageing CHORES times. With
 * RESTLESS the CPU also goes idle and runs other processes.
 * A macro that starts with BREAK_ takes one safeguard away.
 */

#ifndef no_stale_translation
#define no_stale_translation	1
#endif
#ifndef no_freed_table
#define no_freed_table		1
#endif

/* Each mapping of the page has a new version, from 1 on, and so has its leaf table. */
#define TOMBSTONE	7
#define ACCESSED	8
#define VERSION		7

/* The tree's PMD entry is zero, the version of the table that it links to, or this. */
#define PRIVATE		7

#define RUNNING		0
#define IDLE		1
#define AWAY		2

byte page = 1, table = 1;		/* canonical; 0 while there is none */
byte last_page = 1, last_table = 1;
byte dead_pages, dead_tables;		/* up to these, a flush has returned */
byte changes, chores;

byte pmd, slot;
bool tracked, is_user, locked, interrupts_off;
byte pending;

byte tlb, walk_cache, where;
bool behind;				/* its generation is not the tree's */

#ifdef BREAK_REFILL_WITHOUT_LOCK
#define lock_for_refill()	skip
#define unlock_for_refill()	skip
#else
#define lock_for_refill()	atomic { !locked -> locked = true }
#define unlock_for_refill()	locked = false
#endif

inline flush_cpu() {
	tlb = 0;
	walk_cache = 0;
	behind = false
}

/* [try_refill] */
inline refill() {
	interrupts_off = true;
	lock_for_refill();
#ifndef BREAK_USER_AFTER_READ
	is_user = true;
#endif
	if
	:: pmd == PRIVATE || pmd == 0 && tracked ->
		seen = page;
		atomic { pmd = PRIVATE; slot = (seen -> seen | ACCESSED : slot) }
	:: pmd == 0 && !tracked ->
		seen = table;
		pmd = seen
	:: else
	fi;
	atomic { seen = 0; is_user = true };
	unlock_for_refill();
	interrupts_off = false
}

active proctype cpu() {
	byte seen;
end:	do
	:: atomic { where == RUNNING && tlb -> assert(!no_stale_translation || tlb > dead_pages) }
	:: where == RUNNING && !tlb -> refill()
#if RESTLESS
	:: atomic { where == RUNNING -> where = IDLE }
	:: atomic { where == RUNNING -> where = AWAY }
	:: atomic { where != RUNNING -> where = RUNNING; if :: behind -> flush_cpu() :: else fi }
#endif
	od
}

/* It may walk at any time, also while the CPU is idle. */
active proctype mmu() {
end:	do
	:: atomic { where != AWAY && pmd && pmd != PRIVATE -> walk_cache = pmd }
	:: atomic { where != AWAY && walk_cache ->
		assert(!no_freed_table || walk_cache > dead_tables);
		tlb = (walk_cache == table && page -> page : tlb) }
	:: atomic { where != AWAY && pmd == PRIVATE && slot && slot != TOMBSTONE ->
		slot = slot | ACCESSED;
		tlb = slot & VERSION }
	/* A miss on a neighbour copies the entry. [prefetch_entries] */
	:: atomic { where == RUNNING && !locked && pmd == PRIVATE && !slot -> slot = page }
	:: tlb = 0
	od
}

#define was_used(entry)	((entry) == TOMBSTONE || (entry) & ACCESSED)

/* [evict_page] */
inline evict_page(mark) {
#ifdef BREAK_EVICTION_NOT_ATOMIC
	used = was_used(slot);
	slot = (used -> mark : 0)
#else
	atomic { used = was_used(slot); slot = (used -> mark : 0) }
#endif
}

/* [visit_tree] */
inline visit() {
	atomic { !locked -> locked = true };
	if
	:: pmd == PRIVATE ->
#ifndef BREAK_NO_EVICTION
		evict_page(0);
#endif
		lost = used
	:: pmd && pmd != PRIVATE ->
		used = true;
		if
#ifndef BREAK_LINK_STAYS
		:: frees -> atomic { pmd = 0; lost = true }
#endif
		:: atomic {
			tracked = true; pmd = 0; lost = true;
#ifndef BREAK_LINK_SKIPS_IDLE
			frees = true
#endif
		}
#ifndef BREAK_LINK_STAYS
		:: !frees
#else
		:: skip
#endif
		fi
	:: else
	fi;
	atomic {
#ifndef BREAK_NO_PENDING
		used = used || pending;
#endif
		pending = pending + lost;
#ifndef BREAK_NO_TREE_GENERATION
		behind = behind || used;
#endif
		locked = false
	}
}

/* A flush answers for every change before it, as it does where two gathers overlap. */
active [2] proctype changer() {
	byte pages, tables;
	bool used, lost, frees;
end:	do
	:: atomic {
		changes < CHANGES -> changes++;
		pages = last_page;
		if
		:: last_page++; page = last_page;
		   if :: !table -> last_table++; table = last_table :: else fi
		:: page = 0
		:: page = 0; table = 0; tables = last_table; frees = true
		fi
	   };
	   if :: is_user -> visit() :: else fi;
	   atomic {
		if
		:: !used || where == AWAY || where == IDLE && !frees
		:: used && (where == RUNNING || where == IDLE && frees) && !interrupts_off -> flush_cpu()
		fi
	   };
	   atomic {
		pending = pending - lost;
		dead_pages = (pages > dead_pages -> pages : dead_pages);
		dead_tables = (tables > dead_tables -> tables : dead_tables);
		pages = 0; tables = 0; used = false; lost = false; frees = false
	   }
	od
}

/* No flush follows. [ptlocal_evict_page] */
active proctype ageing() {
	bool used;
end:	do
	:: atomic { chores < CHORES && !locked && pmd == PRIVATE -> chores++; locked = true };
#ifdef BREAK_NO_TRACE
	   evict_page(0);
#else
	   evict_page(TOMBSTONE);
#endif
	   atomic { used = false; locked = false }
	od
}
