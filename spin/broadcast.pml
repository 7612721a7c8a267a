/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A process that Linux gives a global ASID, at any moment, so that AMD's INVLPGB
 * carries its flushes from then on. An IPI then flushes nothing, and no generation
 * is compared. There is one page, and one CPU besides those that flush. That CPU
 * starts on a tree of its own, in a storm, and then goes to its replica. Each ASID
 * has a TLB entry and a walk cache that outlast a context switch. ptlocal.pml has
 * the locks, and the filter in detail. The names in brackets are the kernel's
 * functions. ./check runs it.
 *
 * The page is replaced CHANGES times, and the replica's copy is pruned CHORES times.
 * The storm ends if REROUTES is 1. If RESTLESS is 1, the CPU leaves the process and
 * comes back without end. A macro that starts with BREAK_ takes one safeguard away.
 */

/* The properties. ./check turns all but one off for a broken variant. */
#ifndef no_stale_translation
#define no_stale_translation	1
#define no_freed_table		1
#endif
#define check(property, holds)	assert(!(property) || (holds))

/* The CPU's own ASID, and the global one */
#define OWN	0
#define GLOBAL	1

/* The leaf tables that a root leads to. NONE is an empty walk cache. */
#define NONE	0
#define COPY	1
#define TREE	2

/* The frames are numbered from 1, and all up to `retired` have been freed. */
byte frame = 1, retired;
byte pte[3];
bool freed[3];
bool has_copy, pruned, leaf_lock;
bool storm_live = true, storm_active = true;

bool has_global, in_transition;

bool running = true, switching;
bool behind;	/* its generation, under its own ASID */
byte asid = OWN, root = TREE;
byte tlb[2], walk_cache[2];

#define route	(storm_live -> TREE : COPY)

inline flush(which)
{
	tlb[which] = 0;
	walk_cache[which] = NONE
}

/* [flush_tlb_func] */
inline send_ipi()
{
	atomic {
		!switching;
		if
		:: running && has_global -> asid = GLOBAL
		:: running && !has_global -> flush(OWN); behind = false
		:: else
		fi
	}
}

/* [broadcast_tlb_flush] It reaches the CPU wherever that is, but only under the global ASID. */
inline broadcast()
{
	d_step { flush(GLOBAL) };
	if
	:: in_transition ->
		!switching;
		if
		:: running && asid == OWN -> send_ipi()
		:: else -> in_transition = false
		fi
	:: else
	fi
}

/* [flush_tlb_mm_range] Both the hook and Linux look for the global ASID, one after the other. */
inline shoot_down()
{
	if
	:: has_global ->	/* [__ptlocal_before_broadcast] */
#ifndef BREAK_BROADCAST_KEEPS_TREE
		if
		:: storm_active -> pte[TREE] = 0
		:: else
		fi;
#endif
		concerned = true
	:: else ->		/* [__ptlocal_shootdown_cpus] */
		if
		:: storm_active -> pte[TREE] = 0
		:: else
		fi;
		concerned = storm_active || has_copy || pruned;
		d_step { behind = behind || concerned }
	fi;
	if
#ifndef BREAK_SHOOTDOWN_BY_IPI
	:: has_global -> broadcast()
#endif
	:: else ->
		if
		:: concerned -> send_ipi()
		:: else
		fi
	fi;
	concerned = false
}

/* [use_global_asid] */
active proctype assigner()
{
	in_transition = true;
	has_global = true
}

active proctype changer()
{
	bool concerned;

	do
	:: frame <= CHANGES ->
		atomic { !leaf_lock -> leaf_lock = true };
		frame++;
		pte[COPY] = 0;
		leaf_lock = false;
		shoot_down();
		retired++
	:: else -> break
	od
}

/* [ptlocal_prune] */
active proctype pruner()
{
	byte done;

end:	do
	:: atomic { done < CHORES && has_copy -> has_copy = false; pruned = true };
		behind = true;
		/* [arch_ptlocal_flush_cpus] */
		if
#ifndef BREAK_PRUNE_BY_IPI
		:: has_global -> broadcast()
#endif
		:: else -> send_ipi()
		fi;
		d_step { freed[COPY] = true; pte[COPY] = 0; pruned = false; done++ }
	od
}

/* [ptlocal_end_storm] It frees the tree without a flush, and leaves that to the change of root. */
active proctype ender()
{
end:	REROUTES;
	storm_live = false;
	atomic {
		!switching;
		if
		:: running && root != route -> root = route; flush(asid)	/* [arch_ptlocal_load] */
		:: else
		fi
	};
	freed[TREE] = true;
	storm_active = false
}

/* [switch_mm_irqs_off] */
active proctype scheduler()
{
	bool changed;

end:	do
	:: atomic { RESTLESS && running -> running = false };
		d_step { switching = true; running = true };
		/* [choose_anew] */
		d_step { changed = root != route; root = route; behind = behind || changed };
#ifndef BREAK_ROOT_KEEPS_GLOBAL_ASID
		if
		:: changed && has_global -> d_step { flush(OWN); flush(GLOBAL) }
		:: else
		fi;
#endif
		/* [choose_new_asid] */
		asid = (has_global -> GLOBAL : OWN);
		d_step {
			if
			:: asid == OWN && behind -> flush(OWN); behind = false
			:: else
			fi;
			changed = false;
			switching = false
		}
	od
}

#define in_process	(running && !switching)

/* The MMU, and the misses that it causes. Each step checks both properties first. */
active proctype cpu()
{
end:	do
	:: atomic {
		in_process;
		check(no_stale_translation, !tlb[asid] || tlb[asid] > retired);
		check(no_freed_table, !freed[walk_cache[asid]]);
		if
		:: walk_cache[asid] == NONE && (root == TREE || has_copy) -> walk_cache[asid] = root
		:: walk_cache[asid] != NONE && !tlb[asid] -> tlb[asid] = pte[walk_cache[asid]]
		:: root == TREE -> pte[TREE] = frame		/* [ptlocal_refill_miss] */
		:: root == COPY && !leaf_lock && !pruned ->	/* [fill_replica] */
			has_copy = true;
			freed[COPY] = false;
			pte[COPY] = frame
		:: tlb[asid] = 0
		:: walk_cache[asid] = NONE
		fi
	}
	od
}
