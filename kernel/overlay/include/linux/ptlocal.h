/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Page tables replicated for each NUMA node: the hooks that the rest of the
 * kernel calls. mm/ptlocal/core/core.h explains the design. A hook that is not
 * inline has its kernel-doc where it is defined.
 */
#ifndef _LINUX_PTLOCAL_H
#define _LINUX_PTLOCAL_H

#include <linux/errno.h>
#include <linux/mm.h>
#include <linux/nodemask_types.h>
#include <linux/numa.h>
#include <linux/ptlocal_compat.h>
#include <linux/ptlocal_gather.h>
#include <linux/ptlocal_root.h>
#include <linux/ptlocal_tracker.h>
#include <uapi/linux/ptlocal.h>

struct cgroup_taskset;
struct mem_cgroup;
struct mmu_gather;
struct oom_control;
struct seq_file;

/* The level of a table, and of the entries in it. */
enum { PTLOCAL_PTE, PTLOCAL_PMD, PTLOCAL_PUD, PTLOCAL_P4D, PTLOCAL_PGD };

void __ptlocal_fault(struct vm_area_struct *vma, unsigned long addr, unsigned int flags);
void __ptlocal_detach(struct mm_struct *mm, void *entry, int level, unsigned long addr);
void __ptlocal_free_table(struct mmu_gather *tlb, void *entry, int level, unsigned long addr);
void __ptlocal_gather_asks(struct mmu_gather *tlb, unsigned long start, unsigned long end);
void __ptlocal_gather_frees(struct mmu_gather *tlb, unsigned long start, unsigned long end,
			    unsigned long floor, unsigned long ceiling);
bool __ptlocal_gather_widen(struct mmu_gather *tlb);
void __ptlocal_gather_finish(struct ptlocal_gather *gather, struct mm_struct *mm);
void __ptlocal_gather_fences(struct mmu_gather *tlb);
void __ptlocal_locked(struct mm_struct *mm, unsigned long addr, unsigned long end);
void __ptlocal_moved(struct mm_struct *mm, unsigned long addr, unsigned long end);
bool __ptlocal_hides_young(void);
bool __ptlocal_pick_root(struct ptlocal *state, struct task_struct *tsk);
bool __ptlocal_fall_back(struct mm_struct *mm, unsigned long addr, bool write, bool irqs_were_off);

/**
 * ptlocal_fault() - add the entry to this CPU's replica, after a fault was handled
 * @mm: the address space
 * @vma: the VMA, which may be gone unless @ret says that it is still locked
 * @addr: the address that faulted
 * @flags: FAULT_FLAG_*
 * @ret: the fault's result
 */
static inline void ptlocal_fault(struct mm_struct *mm, struct vm_area_struct *vma,
				 unsigned long addr, unsigned int flags, vm_fault_t ret)
{
	if (ptlocal_in_use(mm) && !(ret & (VM_FAULT_ERROR | VM_FAULT_RETRY | VM_FAULT_COMPLETED)))
		__ptlocal_fault(vma, addr, flags);
}

/**
 * ptlocal_detach() - drop the copies of a table that is about to be moved or retired
 * @mm: the address space
 * @entry: the canonical entry that points at the table
 * @level: the level of @entry
 * @addr: an address that it maps
 *
 * Context: Nobody can fault on the table. A PMD entry's lock is held; for a
 * higher entry no spinlock is.
 */
static inline void ptlocal_detach(struct mm_struct *mm, void *entry, int level, unsigned long addr)
{
	if (ptlocal_in_use(mm))
		__ptlocal_detach(mm, entry, level, addr);
}

/* Macros, because struct mmu_gather is not complete here. */
#define PTLOCAL_GATHER_HOOK(hook, tlb, ...) do {			\
	struct mmu_gather *__tlb = (tlb);				\
									\
	if (ptlocal_in_use(__tlb->mm))					\
		hook(__tlb, __VA_ARGS__);				\
} while (0)

/**
 * ptlocal_free_table() - drop a table's copies, to be freed after the gather's flush
 * @tlb: the gather through which the table is about to be freed
 * @...: the last three arguments of ptlocal_detach()
 */
#define ptlocal_free_table(tlb, ...)	PTLOCAL_GATHER_HOOK(__ptlocal_free_table, tlb, __VA_ARGS__)

/**
 * ptlocal_gather_asks() - note a range that the gather's user will change
 * @tlb: the gather. Report all of its ranges, or none.
 * @...: the start and the end
 */
#define ptlocal_gather_asks(tlb, ...)	PTLOCAL_GATHER_HOOK(__ptlocal_gather_asks, tlb, __VA_ARGS__)

/**
 * ptlocal_gather_fences() - have a gather interrupt every CPU, if it may serve as a barrier
 * @tlb: the gather of an mprotect or madvise
 * @vma: the VMA that it changes
 * @size: how much of that
 */
static inline void ptlocal_gather_fences(struct mmu_gather *tlb, struct vm_area_struct *vma,
					 unsigned long size)
{
	if (IS_ENABLED(CONFIG_X86) && ptlocal_in_use(vma->vm_mm) && size == PAGE_SIZE &&
	    !(vma->vm_flags & VM_SHARED) && vma->vm_mm == current->mm)
		__ptlocal_gather_fences(tlb);
}

/**
 * ptlocal_gather_frees() - note a range whose tables the gather's user will free
 * @tlb: the gather
 * @...: the other arguments of free_pgd_range()
 */
#define ptlocal_gather_frees(tlb, ...) \
	PTLOCAL_GATHER_HOOK(__ptlocal_gather_frees, tlb, __VA_ARGS__)

/**
 * ptlocal_gather_widen() - widen a gather that overlaps another to all that it was asked for
 * @tlb: the gather
 * @mm: its address space
 *
 * Return: false if it must flush the whole address space instead.
 */
static inline bool ptlocal_gather_widen(struct mmu_gather *tlb, struct mm_struct *mm)
{
	return ptlocal_in_use(mm) && __ptlocal_gather_widen(tlb);
}

/**
 * ptlocal_locked() - give every replica the locked memory of a range
 * @mm: the current address space, not locked
 * @start: the range's start
 * @end: its end
 */
static inline void ptlocal_locked(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	if (ptlocal_in_use(mm) && ptlocal_has_roots(mm))
		__ptlocal_locked(mm, start, end);
}

/**
 * ptlocal_moved() - the same for locked memory that mremap has moved
 * @mm: the current address space, locked for writing
 * @start: the new range's start
 * @size: its size
 */
static inline void ptlocal_moved(struct mm_struct *mm, unsigned long start, unsigned long size)
{
	if (ptlocal_in_use(mm) && ptlocal_has_roots(mm))
		__ptlocal_moved(mm, start, start + size);
}

/**
 * ptlocal_wrprotect_forked() - as wrprotect_ptes(), but leave the copies for later where possible
 * @mm: the parent's address space
 * @addr: the first entry's address
 * @ptep: the first entry
 * @pte: what it held when fork read it
 * @nr: how many there are
 */
static __always_inline void ptlocal_wrprotect_forked(struct mm_struct *mm, unsigned long addr,
						     pte_t *ptep, pte_t pte, int nr)
{
#if defined(CONFIG_PTLOCAL) && defined(CONFIG_ARM64)
	pteval_t old = pte_val(pte), new = pte_val(pte_wrprotect(pte));

	/* The accessor is for a contiguous block, and for an entry that hardware has changed. */
	if (unlikely(nr > 1 || pte_cont(pte) || cmpxchg_relaxed(&pte_val(*ptep), old, new) != old))
		wrprotect_ptes(mm, addr, ptep, nr);
#else
	wrprotect_ptes(IS_ENABLED(CONFIG_PTLOCAL) ? NULL : mm, addr, ptep, nr);
#endif
}

/**
 * ptlocal_sync_forked() - pass that on, before the leaf table is unlocked
 * @vma: the parent's VMA
 * @first: the first entry that fork has looked at
 * @end: the one after its last
 */
static inline void ptlocal_sync_forked(struct vm_area_struct *vma, pte_t *first, pte_t *end)
{
	if (ptlocal_maps_pages(vma->vm_mm) && ptlocal_vma_is_cow(vma))
		__ptlocal_sync_entries(first, end - first);
}

/**
 * ptlocal_hides_young() - whether canonical PMD entries may be old although they are used
 * @mm: the address space
 *
 * Return: true if a CPU can walk a private entry instead.
 */
static inline bool ptlocal_hides_young(struct mm_struct *mm)
{
	return ptlocal_in_use(mm) && __ptlocal_hides_young();
}

/**
 * ptlocal_pick_root() - choose the root that this CPU is about to load
 * @mm: the address space
 * @tsk: the task that will run, or NULL for the current one
 *
 * Context: Interrupts are off.
 * Return: true if it is another than last time, and the ASID must be flushed.
 */
static __always_inline bool ptlocal_pick_root(struct mm_struct *mm, struct task_struct *tsk)
{
	struct ptlocal *state = ptlocal_to_switch_to(mm);

	return state && __ptlocal_pick_root(state, tsk);
}

/**
 * ptlocal_fall_back() - deal with a miss that Linux's fault handler need not or cannot
 * @mm: the current address space, or NULL
 * @addr: the address that faulted
 * @write: it was written
 * @irqs_were_off: in the context that faulted
 *
 * It refills this CPU's own tree, or else changes to the canonical root.
 *
 * Context: Interrupts are still off.
 * Return: true if the access should simply be tried again.
 */
static __always_inline bool ptlocal_fall_back(struct mm_struct *mm, unsigned long addr, bool write,
					      bool irqs_were_off)
{
	return ptlocal_in_use(mm) && ptlocal_has_roots(mm) &&
	       __ptlocal_fall_back(mm, addr, write, irqs_were_off);
}

#ifdef CONFIG_PTLOCAL

/**
 * ptlocal_mm_init() - start an address space without replicas or settings
 * @mm: the new address space
 */
static inline void ptlocal_mm_init(struct mm_struct *mm)
{
	mm->ptlocal = NULL;
	mm->ptlocal_has_roots = false;
	mm->ptlocal_maps_pages = false;
	mm->ptlocal_only_node = NUMA_NO_NODE;
}

/**
 * ptlocal_gather_init() - start ptlocal's part of an mmu_gather
 * @gather: that part
 */
static inline void ptlocal_gather_init(struct ptlocal_gather *gather)
{
	gather->asked_end = 0;
	gather->freed_end = 0;
	gather->barrier = false;
}

/**
 * ptlocal_gather_finish() - free the copies that waited for a gather's last flush
 * @gather: ptlocal's part of it
 * @mm: the address space
 */
static inline void ptlocal_gather_finish(struct ptlocal_gather *gather, struct mm_struct *mm)
{
	if (ptlocal_in_use(mm) && (gather->freed_end || gather->barrier))
		__ptlocal_gather_finish(gather, mm);
}

void ptlocal_fork(struct task_struct *child);
void ptlocal_exec(struct mm_struct *mm, bool secure);
void ptlocal_exec_done(void);
void ptlocal_exit(struct mm_struct *mm);
void ptlocal_mems_changed(struct mm_struct *mm, const nodemask_t *mems);
void ptlocal_cgroup_attach(struct cgroup_taskset *tasks);
void ptlocal_cgroup_free(struct mem_cgroup *memcg);
bool ptlocal_out_of_memory(struct oom_control *oc);
void ptlocal_unshare_pmd(struct mm_struct *mm, pud_t *pud, unsigned long addr);
void ptlocal_clear_bad(void *entry, int level);
void ptlocal_ldt_mapped(struct mm_struct *mm);
int ptlocal_prctl(unsigned long op, unsigned long arg3, unsigned long arg4, unsigned long arg5);
void ptlocal_show_vmstat(struct seq_file *m);

/* For fs/proc/ptlocal.c. The caller is a user of @mm. */
bool ptlocal_needs_privilege(void);
int ptlocal_request(struct task_struct *task, struct mm_struct *mm, char *text);
int ptlocal_show_settings(struct seq_file *m, struct mm_struct *mm);
int ptlocal_show_stats(struct seq_file *m, struct mm_struct *mm);
int ptlocal_show_tables(struct seq_file *m, struct mm_struct *mm);
int ptlocal_show_ranges(struct seq_file *m, struct mm_struct *mm);

extern const struct file_operations proc_ptlocal_operations;
extern const struct file_operations proc_ptlocal_stat_operations;
extern const struct file_operations proc_ptlocal_tables_operations;
extern const struct file_operations proc_ptlocal_ranges_operations;

#else /* !CONFIG_PTLOCAL */

static inline void ptlocal_mm_init(struct mm_struct *mm) { }
static inline void ptlocal_gather_init(struct ptlocal_gather *gather) { }
static inline void ptlocal_gather_finish(struct ptlocal_gather *gather, struct mm_struct *mm) { }
static inline void ptlocal_fork(struct task_struct *child) { }
static inline void ptlocal_exec(struct mm_struct *mm, bool secure) { }
static inline void ptlocal_exec_done(void) { }
static inline void ptlocal_exit(struct mm_struct *mm) { }
static inline void ptlocal_mems_changed(struct mm_struct *mm, const nodemask_t *mems) { }
static inline void ptlocal_cgroup_attach(struct cgroup_taskset *tasks) { }
static inline void ptlocal_cgroup_free(struct mem_cgroup *memcg) { }
static inline bool ptlocal_out_of_memory(struct oom_control *oc) { return false; }
static inline void ptlocal_unshare_pmd(struct mm_struct *mm, pud_t *pud, unsigned long addr) { }
static inline void ptlocal_clear_bad(void *entry, int level) { }
static inline void ptlocal_ldt_mapped(struct mm_struct *mm) { }
static inline void ptlocal_show_vmstat(struct seq_file *m) { }

static inline int ptlocal_prctl(unsigned long op, unsigned long arg3, unsigned long arg4,
				unsigned long arg5)
{
	return -EINVAL;
}

#endif /* CONFIG_PTLOCAL */
#endif /* _LINUX_PTLOCAL_H */
