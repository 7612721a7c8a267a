/* SPDX-License-Identifier: GPL-2.0 */
/* What ptlocal offers to KVM, which may be a module: settings, counters and memory. */
#ifndef _LINUX_PTLOCAL_VM_H
#define _LINUX_PTLOCAL_VM_H

#include <linux/list.h>
#include <linux/nodemask_types.h>
#include <linux/numa.h>
#include <linux/spinlock_types.h>
#include <linux/types.h>

struct mm_struct;
struct page;

/* Tree 0 is the one that KVM has anyway. x86 has five bits for the number. */
#define PTLOCAL_VM_TREES	32

/* The levels of tables that are ordered count from 0 for the leaves. */
#define PTLOCAL_VM_LEVELS	2
#define PTLOCAL_VM_ROOT		(-1)

enum ptlocal_kvm_mode { PTLOCAL_KVM_OFF, PTLOCAL_KVM_MIGRATE, PTLOCAL_KVM_REPLICATE };

/* The bits that ptlocal_vm_order() returns. */
enum { PTLOCAL_VM_ORDER_ADDED = 1, PTLOCAL_VM_ORDER_FAILED = 2 };

enum ptlocal_vm_stat {
	PTLOCAL_VM_REPLICAS,
	PTLOCAL_VM_SWITCHES,
	PTLOCAL_VM_FILLS,
	PTLOCAL_VM_ENTRIES_FILLED,
	PTLOCAL_VM_PAGES_PLACED,
	PTLOCAL_VM_NR_STATS
};

/**
 * struct ptlocal_vm - the settings of a process, as they apply to one of its VMs
 * @mm: the process's address space, which KVM keeps grabbed
 * @changed: called after the fields below were written. It must not wait for a vCPU.
 * @find_table: where a tree's table of a level is for a guest's address, or 0
 * @list: all VMs
 * @mode: off too if ptlocal is disabled, or if the machine has only one node
 * @prefetch: a fault may copy an aligned run of 2^prefetch entries
 * @hypercall: the guest may ask where it runs, and have pages placed
 * @ordered: its tables should lie in the order of their addresses
 * @epoch: counts the times that extents were dropped, or @allowed changed
 * @extents_lock: guards @epoch, @allowed and @extents
 * @allowed: the cpuset's memory nodes. No table or extent is added elsewhere.
 * @extents: by tree, the pages for ordered tables
 * @route: for the CPUs of each node, where their tables may be, or NUMA_NO_NODE
 *
 * The settings are read without a lock, and may be seen half changed.
 */
struct ptlocal_vm {
	struct mm_struct *mm;
	void (*changed)(struct ptlocal_vm *vm);
	phys_addr_t (*find_table)(struct ptlocal_vm *vm, unsigned int tree, int level, u64 addr);
	struct list_head list;
	u8 mode;
	u8 prefetch;
	bool hypercall;
	bool ordered;
	unsigned long epoch;
	spinlock_t extents_lock;	/* see above */
	nodemask_t allowed;
	struct list_head extents[PTLOCAL_VM_TREES];
	s16 route[MAX_NUMNODES];
};

void ptlocal_vm_register(struct ptlocal_vm *vm);
void ptlocal_vm_unregister(struct ptlocal_vm *vm);
void ptlocal_vm_count(struct ptlocal_vm *vm, int node, enum ptlocal_vm_stat stat, long n);
struct page *ptlocal_vm_alloc(struct ptlocal_vm *vm, int node, int order);
struct page *ptlocal_vm_alloc_instead(struct ptlocal_vm *vm, int node);

#ifdef CONFIG_PTLOCAL_ORDERED
int ptlocal_vm_order(struct ptlocal_vm *vm, unsigned int tree, int node, u64 start, u64 end);
void ptlocal_vm_keep(struct ptlocal_vm *vm, unsigned int tree, u64 start, u64 end);
void ptlocal_vm_prune(struct ptlocal_vm *vm, unsigned int tree);
void ptlocal_vm_unorder(struct ptlocal_vm *vm, unsigned int tree);
bool ptlocal_vm_has_holes(struct ptlocal_vm *vm, unsigned int tree);
struct page *ptlocal_vm_borrow(struct ptlocal_vm *vm, unsigned int tree, int level, u64 addr);
bool ptlocal_vm_takes_back(struct page *page);
#else
static inline int ptlocal_vm_order(struct ptlocal_vm *vm, unsigned int tree, int node, u64 start,
				   u64 end) { return 0; }
static inline void ptlocal_vm_keep(struct ptlocal_vm *vm, unsigned int tree, u64 start, u64 end) { }
static inline void ptlocal_vm_prune(struct ptlocal_vm *vm, unsigned int tree) { }
static inline void ptlocal_vm_unorder(struct ptlocal_vm *vm, unsigned int tree) { }
static inline bool ptlocal_vm_takes_back(struct page *page) { return false; }
static inline bool ptlocal_vm_has_holes(struct ptlocal_vm *vm, unsigned int tree) { return false; }

static inline struct page *ptlocal_vm_borrow(struct ptlocal_vm *vm, unsigned int tree, int level,
					     u64 addr)
{
	return NULL;
}
#endif

int ptlocal_vm_host_node(void);
int ptlocal_vm_place(struct ptlocal_vm *vm, unsigned long start, unsigned long end, int node);

#endif /* _LINUX_PTLOCAL_VM_H */
