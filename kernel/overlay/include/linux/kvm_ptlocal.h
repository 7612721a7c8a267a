/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Second-level tables on the node where a vCPU runs: the state and the hooks
 * that all architectures share. virt/kvm/ptlocal.c explains the design.
 */
#ifndef _LINUX_KVM_PTLOCAL_H
#define _LINUX_KVM_PTLOCAL_H

#include <linux/cache.h>
#include <linux/kvm_types.h>
#include <linux/ptlocal_vm.h>
#include <linux/spinlock_types.h>
#include <linux/workqueue.h>

#ifdef CONFIG_PTLOCAL_KVM

#define KVM_PTLOCAL_TREES	PTLOCAL_VM_TREES

/**
 * struct kvm_ptlocal_tree - one of a VM's trees of second-level tables
 * @node: where its tables go. It never changes, and is NUMA_NO_NODE for tree 0.
 * @repairs: how many more times it may be built anew, to put its tables in order
 * @wanted_at: when it was last seen to be of use, in jiffies
 * @ordered_for: the memslots and the epoch that its extents were made for, or 0
 * @arch: the architecture's own
 */
struct kvm_ptlocal_tree {
	int node;
	unsigned int repairs;
	unsigned long wanted_at;
	unsigned long ordered_for;
	void *arch;
};

/**
 * struct kvm_ptlocal_backoff - a wait after a failure
 * @until: when it ends, in jiffies
 * @delay: how long it is, or 0 if nothing has failed
 */
struct kvm_ptlocal_backoff {
	unsigned long until;
	unsigned long delay;
};

/**
 * struct kvm_ptlocal - a VM's part
 * @vm: its settings
 * @lock: for adding a tree
 * @nr_trees: how many have a node
 * @live: a bit for each tree that may have entries. This and the next three change
 *	under mmu_lock for writing.
 * @ready: a bit for each of those that has been filled, and that vCPUs may walk
 * @primary: the tree that maps all that any other does. It is always ready.
 * @heir: the tree that is being filled, or else @primary
 * @main_node: under kvm=migrate, the node where most vCPUs ran, or NUMA_NO_NODE
 * @home: where a vCPU first ran with a setting on. Until then it is NUMA_NO_NODE,
 *	and the worker does nothing.
 * @starved: no node had a table to give, or the cgroup refused it
 * @dropped: there are tables for the worker to free
 * @changing: a memslot is being changed. This and the next three change under slots_lock.
 * @logging: so much of the memory is logged that the VM keeps one tree
 * @logged_pages: the size of the memslots that are logged
 * @slot_changes: how many there have been, and one
 * @after_shortage: no tree is filled during this
 * @after_disorder: no extent is made during this
 * @work: the worker
 * @roots: arm64 only: for each CPU, the root that it walks, or 0 for tree 0's
 * @unlinked: arm64 only: the tables of dropped trees, under mmu_lock
 * @trees: see above
 * @pages: x86 only: the entries of each tree that map a page, by level
 */
struct kvm_ptlocal {
	struct ptlocal_vm vm;
	spinlock_t lock;	/* see above */
	unsigned int nr_trees;
	unsigned long live;
	unsigned long ready;
	unsigned int primary;
	unsigned int heir;
	int main_node;
	int home;
	bool starved;
	bool dropped;
	bool changing;
	bool logging;
	unsigned long logged_pages;
	unsigned long slot_changes;
	struct kvm_ptlocal_backoff after_shortage;
	struct kvm_ptlocal_backoff after_disorder;
	struct delayed_work work;
	phys_addr_t __percpu *roots;
	struct list_head unlinked;
	struct kvm_ptlocal_tree trees[KVM_PTLOCAL_TREES];
#ifdef CONFIG_X86
	struct {
		atomic_long_t count[KVM_NR_PAGE_SIZES];
	} ____cacheline_aligned pages[KVM_PTLOCAL_TREES];
#endif
};

/**
 * struct kvm_ptlocal_vcpu - a vCPU's part, which only its own thread writes
 * @tree: the one that it walks
 * @wish: the one that it should walk, once that is ready
 * @node: the route of the CPU where it last entered the guest
 * @entered_at: when that was, or 0 if never while the setting was on
 * @target: arm64 only: the tree that its fault is writing
 * @target_root: x86 only: the root of that tree, unless the vCPU walks it
 */
struct kvm_ptlocal_vcpu {
	unsigned int tree;
	unsigned int wish;
	int node;
	unsigned long entered_at;
	unsigned int target;
	void *target_root;
};

/**
 * struct kvm_ptlocal_supply - the worker's memory for the next step of a fill
 * @tables: pages for tables
 * @headers: x86 only: what KVM keeps for each
 */
struct kvm_ptlocal_supply {
	struct kvm_mmu_memory_cache tables;
	struct kvm_mmu_memory_cache headers;
};

void kvm_ptlocal_create(struct kvm *kvm);
void kvm_ptlocal_destroy(struct kvm *kvm);
void kvm_ptlocal_begin_slot_change(struct kvm *kvm, const struct kvm_memory_slot *old,
				   const struct kvm_memory_slot *new);
void kvm_ptlocal_end_slot_change(struct kvm *kvm);
void __kvm_ptlocal_prepare(struct kvm_vcpu *vcpu);

/**
 * kvm_ptlocal_prepare() - choose a vCPU's tree, and get the memory for its next fault
 * @vcpu: it is about to enter the guest, and may still sleep
 */
#define kvm_ptlocal_prepare(vcpu) do {							\
	struct kvm_vcpu *__vcpu = (vcpu);						\
	struct kvm_ptlocal *__state = &__vcpu->kvm->ptlocal;				\
											\
	if (unlikely(READ_ONCE(__state->vm.mode) || READ_ONCE(__state->vm.ordered) ||	\
		     READ_ONCE(__state->primary) || __vcpu->ptlocal.tree))		\
		__kvm_ptlocal_prepare(__vcpu);						\
} while (0)

/* For the architecture's file. */

bool kvm_ptlocal_fill_range(struct kvm *kvm, const struct kvm_memory_slot *slot, gfn_t gfn,
			    gfn_t *first, gfn_t *end);
void kvm_ptlocal_count_fill(struct kvm *kvm, unsigned int tree, unsigned int entries);
bool kvm_ptlocal_stock_cache(struct kvm *kvm, struct kvm_mmu_memory_cache *cache, int node,
			     int capacity, int pages);
void *kvm_ptlocal_better_table(struct kvm *kvm, unsigned int tree, int level, gpa_t addr,
			       void *table);

/* From the architecture's file. */

/* Why this VM cannot have more than tree 0, or NULL. It does not change once a vCPU has run. */
const char *kvm_arch_ptlocal_refusal(struct kvm *kvm);
/* Where a fault of @vcpu takes its new tables from. */
struct kvm_mmu_memory_cache *kvm_arch_ptlocal_cache(struct kvm_vcpu *vcpu);
/* Gets what a step of filling @tree needs besides tables. Returns false without memory. */
bool kvm_arch_ptlocal_build(struct kvm *kvm, unsigned int tree, struct kvm_ptlocal_supply *supply);
/*
 * Copies the primary's entry for *@gfn to the heir, and the rest of its table if that
 * is a leaf table, and moves *@gfn past them. Returns how many entries it added. After
 * a lost race *@gfn stays. The caller holds mmu_lock for reading.
 */
unsigned int kvm_arch_ptlocal_copy(struct kvm *kvm, const struct kvm_memory_slot *slot, gfn_t *gfn,
				   struct kvm_ptlocal_supply *supply);
/* @tree is about to become the primary. Under mmu_lock for writing. */
void kvm_arch_ptlocal_promote(struct kvm *kvm, unsigned int tree);
/* vcpu->ptlocal.tree has changed. */
void kvm_arch_ptlocal_switch(struct kvm_vcpu *vcpu);
/* Takes @trees from hardware, in a time that their size does not change. Under mmu_lock too. */
void kvm_arch_ptlocal_drop(struct kvm *kvm, unsigned long trees);
/* Frees the tables of the trees that were dropped. It holds no lock for more than a table. */
void kvm_arch_ptlocal_free_dropped(struct kvm *kvm);
/* As ptlocal_vm.find_table. It takes mmu_lock. */
phys_addr_t kvm_arch_ptlocal_find(struct kvm *kvm, unsigned int tree, int level, gpa_t addr);
void kvm_arch_ptlocal_destroy(struct kvm *kvm);

#else /* !CONFIG_PTLOCAL_KVM */

struct kvm_ptlocal { };
struct kvm_ptlocal_vcpu { };

static inline void kvm_ptlocal_create(struct kvm *kvm) { }
static inline void kvm_ptlocal_destroy(struct kvm *kvm) { }
static inline void kvm_ptlocal_begin_slot_change(struct kvm *kvm, const struct kvm_memory_slot *old,
						 const struct kvm_memory_slot *new) { }
static inline void kvm_ptlocal_end_slot_change(struct kvm *kvm) { }
static inline void kvm_ptlocal_prepare(struct kvm_vcpu *vcpu) { }

#endif /* CONFIG_PTLOCAL_KVM */
#endif /* _LINUX_KVM_PTLOCAL_H */
