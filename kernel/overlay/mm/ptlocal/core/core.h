/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The core of ptlocal: page tables replicated for each NUMA node. It knows no
 * feature; feature.h says how one plugs in.
 *
 * mm->pgd and what hangs from it is the canonical tree, the only one that the
 * rest of the kernel knows. A domain, the CPUs of one node, may walk a replica
 * instead: a tree of private tables, each the copy of one canonical table.
 * A private entry is one of:
 *
 *   zero        the replica has never translated anything here
 *   tombstone   it has, and a TLB may remember
 *   a page      derived from the canonical entry
 *   a link      points at a canonical table
 *   private     points at a private table, and says so with a software bit
 *
 * What holds everywhere:
 *
 * 1. Hardware never dirties a private entry: a page is writable there only if
 *    the canonical entry is dirty. It does set the accessed bit, so a page has
 *    been used if any of its entries says so.
 * 2. The copies of a table are chained from its ptdesc, and change in the write
 *    accessors: under the table's lock, before the flush, without allocating.
 * 3. A table has copies only while it is in the canonical tree.
 * 4. A replica is its own record of sharers. Above the leaf level an entry goes
 *    back to zero only after a flush of its range.
 * 5. The canonical root is always valid, and so is a link at any level. Neither
 *    needs memory, so running out of it never fails a fault.
 * 6. A CPU that changes its root flushes that ASID.
 * 7. A CPU on a replica goes by that replica's TLB generation, which counts only
 *    the flushes that concern it.
 *
 * In a storm of flushes each CPU walks a tree of its own on top of that: see tracker.h.
 *
 * A canonical table's lock also guards its chain and its copies' entries:
 *
 *   ptlocal.lock            settings, and which replicas exist
 *   mmap or VMA lock        held by a fill, so that its path stays
 *     rmap locks            held to replace a canonical table
 *       ptlocal.tree_lock   keeps private tables above the leaves in place
 *         PMD table's lock
 *           leaf table's lock
 *           mm->page_table_lock     for PUD tables and above
 *             ptlocal.deferred_lock
 *               ptlocal.pass_lock, ptlocal_tree.lock
 *
 * Private tables above the leaves are freed by RCU and may be read under it.
 */
#ifndef _MM_PTLOCAL_CORE_H
#define _MM_PTLOCAL_CORE_H

#undef pr_fmt
#define pr_fmt(fmt) "ptlocal: " fmt

#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/nodemask.h>
#include <linux/ptlocal.h>
#include <linux/topology.h>
#include <linux/workqueue.h>

#include <asm/ptlocal.h>

#include "../compat.h"
#include "../ids.h"

struct ptlocal_pair;
struct ptlocal_replica;
struct ptlocal_tracker;

#include "debug.h"
#include "pass.h"
#include "settings.h"
#include "feature.h"

/* The most tables that are handled in one hold of the mmap or rmap locks. */
#define PTLOCAL_HOLD_MAX	64

/**
 * struct ptlocal_generation - x86 only: the flushes that have concerned a root
 * @count: how many
 * @last_flush: the low halves of @count and of the mm's generation, for the latest
 */
struct ptlocal_generation {
	atomic64_t count;
	u64 last_flush;
};

/**
 * struct ptlocal_replica - one domain's part of an address space
 * @state: the address space
 * @root: the private top table, or NULL
 * @route: the replica that this domain's CPUs should walk, or NULL
 * @node: where the private tables are
 * @generation: of the domains, when it was built
 * @live: CPUs may be routed here, and entries added. Read it under RCU.
 * @short_of_memory: a table was refused, so it makes no copies until the recovery
 * @has_stand_ins: a link may stand where a table is wanted
 * @charged: an entry has a note of shootdowns, for expiry.c
 * @cpus: those whose element of ptlocal.loaded it is
 * @gen: the flushes that have concerned it
 * @stats: they outlast the tables
 */
struct ptlocal_replica {
	struct ptlocal *state;
	unsigned long *root;
	struct ptlocal_replica *route;
	int node;
	unsigned int generation;
	bool live;
	bool short_of_memory;
	bool has_stand_ins;
	bool charged;
	struct cpumask *cpus;
	struct ptlocal_generation gen ____cacheline_aligned;
	atomic_long_t stats[PTLOCAL_NR_STATS] ____cacheline_aligned;
};

/**
 * struct ptlocal_storm - what decides whether a process gets a tracker
 * @possible: its settings allow one
 * @flushes: how many have reached other CPUs @since; below 0, how many must pass first
 * @since: in jiffies
 * @respite: how many had to pass after the last storm that did not pay
 * @wanted: an address that should have a region, plus 1; or 0
 * @review: begins and ends storms
 */
struct ptlocal_storm {
	bool possible;
	int flushes;
	unsigned long since;
	unsigned int respite;
	unsigned long wanted;
	struct ptlocal_pass review;
};

/**
 * struct ptlocal - what mm->ptlocal points at
 * @mm: the address space
 * @loaded: for each CPU, the replica that it last picked, or NULL
 * @tracker: NULL until its first storm
 * @nr_replicas: how many are live
 * @table_bytes: the size of the canonical tree when one_node.c last looked
 * @mode: the mode that they were built for
 * @one_root: there is one at most, and all CPUs walk it
 * @source: where their tables come from, or NULL for the page allocator
 * @after_fault: a feature's function for each page fault, or NULL
 * @prefetch: from @settings, for readers without @lock
 * @filter: likewise
 * @prepared: the address space is ready to have replicas
 * @recovering: a table was refused or reclaimed, and @recovery will try again
 * @retry_delay: how long it waits, in jiffies
 * @last_shortage: when @recovering was last set
 * @barriers: how many calls are under way whose flush may serve as a barrier
 * @awaited: ptlocal_configure_all() waits for @recovery
 * @roots: the chain of the top table, if that has no ptdesc of its own
 * @lock: see above
 * @tree_lock: see above. Nothing is allocated under it.
 * @settings: under @lock
 * @allowed: the cpuset's memory nodes, under @lock
 * @pass_lock: guards @nr_workers, @left, and when each pass is due
 * @nr_workers: how many users of the mm are passes
 * @left: its last task has exited or executed another program
 * @passes: all of them, the features' too
 * @recovery: configures in the background
 * @expiry: drops what is no longer used
 * @storm: see above
 * @deferred: the CPUs that a batch of unmapped pages may have yet to flush
 * @deferred_lock: held from taking CPUs out of @deferred until they have flushed
 * @tlbs: for each CPU, what the checker knows of its TLB
 * @longest_hold: the most tables that were handled in one hold of the mmap lock
 * @list: all states
 * @rcu: frees this
 * @replicas: by domain. The features' state follows.
 *
 * It lasts while the mm has users. Anybody else reads it under RCU.
 */
struct ptlocal {
	struct mm_struct *mm;
	struct ptlocal_replica **loaded;
	struct ptlocal_tracker *tracker;
	unsigned int nr_replicas;
	unsigned long table_bytes;
	enum ptlocal_mode mode;
	bool one_root;
	const struct ptlocal_table_source *source;
	void (*after_fault)(struct ptlocal *state);
	u8 prefetch;
	u8 filter;
	bool prepared;
	unsigned long recovering;
	unsigned long retry_delay;
	unsigned long last_shortage;
	atomic_t barriers;
	unsigned long awaited;
	struct ptdesc *roots;
	struct mutex lock;		/* see above */
	struct mutex tree_lock;		/* see above */
	struct ptlocal_settings *settings;
	nodemask_t allowed;
	spinlock_t pass_lock;		/* see above */
	unsigned int nr_workers;
	bool left;
	struct ptlocal_pass *passes;
	struct ptlocal_pass recovery;
	struct ptlocal_pass expiry;
	struct ptlocal_storm storm;
	struct cpumask *deferred;
	spinlock_t deferred_lock;	/* see above */
	struct ptlocal_tlb *tlbs;
	unsigned int longest_hold;
	struct list_head list;
	struct rcu_head rcu;
	struct ptlocal_replica replicas[];
};

static inline bool ptlocal_copies_every_table(struct ptlocal *state)
{
	const struct ptlocal_table_source *source = READ_ONCE(state->source);

	return source && source->every_table;
}

#define for_each_replica(replica, state)					\
	for ((replica) = (state)->replicas;					\
	     (replica) < (state)->replicas + ptlocal_nr_domains(); (replica)++)

/* domain.c */

extern unsigned int ptlocal_domain_ids;
/* The node that is split into several domains, or NUMA_NO_NODE while they are the nodes. */
extern int ptlocal_split_node;
/* One more than the CPU's domain while a node is split, and otherwise 0. */
DECLARE_PER_CPU_READ_MOSTLY(u8, ptlocal_cpu_split_domain);
/* A replica that was built under another one has its tables in the wrong places. */
extern unsigned int ptlocal_domains_generation;

static inline bool ptlocal_node_is_split(void)
{
	return READ_ONCE(ptlocal_split_node) != NUMA_NO_NODE;
}

/* How many there can be. It is fixed at boot. */
static inline unsigned int ptlocal_nr_domains(void)
{
	return ptlocal_domain_ids;
}

static inline int ptlocal_domain_of_cpu(int cpu)
{
	int split = READ_ONCE(per_cpu(ptlocal_cpu_split_domain, cpu));

	return split ? split - 1 : cpu_to_node(cpu);
}

static inline int ptlocal_domain_of(const struct ptlocal_replica *replica)
{
	return replica - replica->state->replicas;
}

static inline struct ptlocal_replica *ptlocal_cpu_domain(struct ptlocal *state, int cpu)
{
	return &state->replicas[ptlocal_domain_of_cpu(cpu)];
}

/* The replica that @cpu should walk, or NULL for the canonical tree. */
static inline struct ptlocal_replica *ptlocal_route(struct ptlocal *state, int cpu)
{
	/* A CPU that is going offline soon hears no IPI, and RCU stops waiting for it. */
	if (!cpu_active(cpu))
		return NULL;
	return smp_load_acquire(&ptlocal_cpu_domain(state, cpu)->route); /* see set_routes() */
}

bool ptlocal_storm_has_passed(struct ptlocal *state);

/* The usual case at a context switch, in few instructions: as last time, this node's replica. */
static __always_inline struct ptlocal_replica *ptlocal_usual_replica(struct ptlocal *state)
{
	int cpu = smp_processor_id();
	struct ptlocal_replica *loaded = state->loaded[cpu];

	/* Only compared. Whoever changes the route meanwhile interrupts this CPU. */
	if (loaded != data_race(state->replicas[numa_node_id()].route) ||
	    __this_cpu_read(ptlocal_cpu_split_domain) || !cpu_active(cpu) ||
	    (unlikely(READ_ONCE(state->tracker)) && !ptlocal_storm_has_passed(state)))
		return NULL;
	return loaded;
}

bool ptlocal_domain_has_cpus(int domain);
int ptlocal_table_node(int domain);
void ptlocal_count_domains(unsigned int split_max);
int ptlocal_domain_init(void);

/* process.c */

nodemask_t ptlocal_mems_of(struct task_struct *task);
struct ptlocal *ptlocal_get_state(struct task_struct *task, struct mm_struct *mm);
void ptlocal_visit_states(void (*fn)(struct ptlocal *state));
void ptlocal_scan_states(void (*fn)(struct ptlocal *state, void *arg), void *arg, bool may_sleep);

/* everyone.c */

void ptlocal_configure_all(void);
void ptlocal_one_is_configured(void);

/* cgroup.c */

/**
 * struct ptlocal_cgroup - what mem_cgroup.ptlocal points at
 * @settings: those whose origin is not the default apply to its processes
 */
struct ptlocal_cgroup {
	struct ptlocal_settings settings;
};

#ifdef CONFIG_MEMCG
extern struct rw_semaphore ptlocal_cgroups_lock;

struct ptlocal_settings *ptlocal_cgroup_settings(struct mem_cgroup *memcg, bool create);
struct ptlocal *ptlocal_follow_cgroup(struct task_struct *task, struct mm_struct *mm);
#else
static inline struct ptlocal *ptlocal_follow_cgroup(struct task_struct *task, struct mm_struct *mm)
{
	return NULL;
}
#endif

/* replica.c */

void ptlocal_configure(struct ptlocal *state);
void ptlocal_configure_replicas(struct ptlocal *state);
void ptlocal_configure_unborn(struct ptlocal *state);
void ptlocal_prepare_for_roots(struct ptlocal *state);
void ptlocal_give_up_replicas(struct ptlocal *state, bool has_users);
bool ptlocal_node_is_allowed(const struct ptlocal *state, int node);
int ptlocal_top_node(struct mm_struct *mm);

/* one_node.c */

#define PTLOCAL_STRAYED	(NUMA_NO_NODE - 1)

int ptlocal_find_only_node(struct ptlocal *state);
void ptlocal_check_only_node(struct ptlocal *state, struct vm_area_struct *vma, unsigned long addr);
void ptlocal_leave_only_node(struct ptlocal *state);

/* expiry.c */

void ptlocal_charge_shootdown(struct ptlocal_replica *replica, unsigned long *root,
			      unsigned long addr, unsigned long last);
void ptlocal_expire(struct ptlocal *state);
unsigned int ptlocal_idle_ms(void);
void ptlocal_set_idle_ms(unsigned int ms);

/* root.c */

void ptlocal_apply_routes(struct ptlocal *state);
void ptlocal_leave_replica(struct ptlocal *state);

/* fallback.c */

bool ptlocal_is_miss(struct mm_struct *mm, unsigned long addr, bool write);
bool ptlocal_try_leave(struct ptlocal *state, unsigned long addr);

/* prune.c */

/* In the place of an entry that is being removed. A copy that it pointed at is still chained. */
#define PTLOCAL_PRUNED	(ARCH_PTLOCAL_TOMBSTONE | ARCH_PTLOCAL_PRIVATE)

static inline bool ptlocal_is_pruned(unsigned long entry)
{
	return (entry & ~ARCH_PTLOCAL_NOTES) == PTLOCAL_PRUNED;
}

bool ptlocal_may_disturb(struct ptlocal_replica *replica);
void ptlocal_prune_end(const struct ptlocal_pair *pair, unsigned int index, bool link);
void ptlocal_prune(struct ptlocal_replica *replica,
		   bool (*goes)(const struct ptlocal_pair *pair, unsigned int index));

/* sync.c */

void ptlocal_save_young(unsigned long *canon, struct ptdesc *copy);

/* shootdown.c */

/* What ptlocal_generation.last_flush holds. */
static inline u64 ptlocal_flush_id(u64 count, u64 mm_gen)
{
	return count << 32 | (u32)mm_gen;
}

/* Also the barrier before mm_cpumask() is read. */
static inline void ptlocal_advance(struct ptlocal_generation *gen, u64 mm_gen)
{
	u64 count = atomic64_add_return(!ptlocal_omits(PTLOCAL_OMIT_GENERATION), &gen->count);

	WRITE_ONCE(gen->last_flush, ptlocal_flush_id(count, mm_gen));
}

/* dirty.c */

void ptlocal_dirty_ahead(struct vm_area_struct *vma, unsigned long *table, unsigned long addr,
			 bool write);

/* fill.c */

bool ptlocal_wants_copy(struct ptlocal_replica *replica, unsigned long *leaf_table);
int ptlocal_fill_unasked(struct ptlocal_replica *replica, struct vm_area_struct *vma,
			 unsigned long addr);

/* populate.c */

void ptlocal_fill_ahead(struct ptlocal_replica *replica, unsigned long addr);
void ptlocal_populate_range(struct ptlocal *state, unsigned long addr, unsigned long end);
void ptlocal_populate(struct ptlocal *state);
bool ptlocal_is_locked(struct mm_struct *mm, unsigned long addr, unsigned long end);

/* detach.c */

void ptlocal_flush_entry(struct mm_struct *mm, unsigned long addr, int level);
void ptlocal_release_table(struct ptlocal *state, unsigned long *entry, int level,
			   unsigned long addr, struct list_head *dead);
void ptlocal_forget_table(struct ptlocal *state, unsigned long *entry, int level,
			  unsigned long addr);
void ptlocal_free_dead(struct list_head *dead);
void ptlocal_dismantle(struct ptlocal_replica *replica);

/* shortage.c */

extern unsigned long ptlocal_max_pages;

bool ptlocal_is_within_limit(struct ptlocal *state, int level, unsigned long used);
void ptlocal_note_shortage(struct ptlocal *state);
void ptlocal_forget_shortage(struct ptlocal *state);
void ptlocal_recover(struct ptlocal *state);
void ptlocal_apply_max_pages(void);

/* reclaim.c */

void ptlocal_take_copies(unsigned long pages);
void ptlocal_take_share(struct mm_struct *mm);
bool ptlocal_lru_prepare(struct mem_cgroup *memcg, gfp_t gfp);
void ptlocal_lru_add(struct ptdesc *copy);
void ptlocal_lru_del(struct ptdesc *copy);
int ptlocal_reclaim_init(void);

/* count.c */

void ptlocal_count(struct ptlocal_replica *replica, enum ptlocal_stat stat, long n);
void ptlocal_count_for(struct mm_struct *mm, int domain, enum ptlocal_stat stat, long n);
void ptlocal_count_locally(struct ptlocal_replica *replica, enum ptlocal_stat stat, long n);
void ptlocal_settle_counts(struct ptlocal *state);
long ptlocal_total(enum ptlocal_stat stat);
void ptlocal_note_hold(struct ptlocal *state, unsigned int tables);

/* The architecture's file. Its header has the format of an entry. */

/* Why this machine cannot have replicas, or NULL. */
const char *arch_ptlocal_refusal(void);
/* @mm may be running, and is about to get its first replica. */
void arch_ptlocal_prepare(struct mm_struct *mm);
/* Give a zeroed root whatever it needs besides user mappings, and take it back. */
void arch_ptlocal_init_root(struct mm_struct *mm, struct ptdesc *root);
void arch_ptlocal_exit_root(struct ptdesc *root);
/* Copy the kernel's entries that differ from mm to mm, under page_table_lock. */
void arch_ptlocal_update_root(struct mm_struct *mm, pgd_t *root);
/* Whether this CPU runs on @root, or will when it next touches user memory. */
bool arch_ptlocal_is_loaded(struct mm_struct *mm, pgd_t *root);
/* Whether @cpu has @mm loaded. One that is switching just now may be missed. */
bool arch_ptlocal_runs_on(struct mm_struct *mm, int cpu);
/* Around a change of root, keep interrupts' handlers from touching user memory. */
void arch_ptlocal_begin_change(void);
void arch_ptlocal_end_change(struct mm_struct *mm);
/* Change this CPU to @root, and flush the ASID. Interrupts are off. */
void arch_ptlocal_load(struct mm_struct *mm, pgd_t *root);
/* Drop the page at @addr from this CPU's TLB. */
void arch_ptlocal_forget_page(struct mm_struct *mm, unsigned long addr);
/* Empty the TLBs and walk caches of all that they have of @replica. */
void arch_ptlocal_flush_replica(struct ptlocal_replica *replica);
/* x86 only: have those of @cpus that have @mm loaded catch up with their generation. */
void arch_ptlocal_flush_cpus(struct mm_struct *mm, struct cpumask *cpus);
/* For the checker: what is wrong with this CPU's root register, or NULL. */
const char *arch_ptlocal_check_cpu(struct mm_struct *mm, pgd_t *root);

#include "table.h"
#include "tracker.h"

#endif /* _MM_PTLOCAL_CORE_H */
