// SPDX-License-Identifier: GPL-2.0
/*
 * Replicated page tables on arm64: roots and TTBR0.
 *
 * All roots of an mm share its ASID, so one broadcast invalidates them all.
 * That is allowed while CnP is clear. A CPU that changes between them drops the
 * ASID from its own TLB while TTBR0 maps nothing, so that entries of two roots
 * never meet there.
 *
 * With software PAN, TTBR0 maps nothing while the kernel runs, and is loaded
 * from thread_info for user mode and for each access to user memory.
 */
#include <linux/rcupdate.h>
#include <linux/smp.h>

#include <asm/mmu_context.h>
#include <asm/ptlocal_compat.h>

#include "../../../mm/ptlocal/guest/guest.h"

const char *__init arch_ptlocal_refusal(void)
{
	return NULL;
}

/* TTBR0 is for user addresses alone. */
void arch_ptlocal_init_root(struct mm_struct *mm, struct ptdesc *root)
{
}

void arch_ptlocal_exit_root(struct ptdesc *root)
{
}

void arch_ptlocal_update_root(struct mm_struct *mm, pgd_t *root)
{
}

bool __ptlocal_forbids_cnp(void)
{
	return !ptlocal_omits(PTLOCAL_OMIT_CNP);
}

static void flush_own_asid(struct mm_struct *mm)
{
	unsigned long asid = ASID(mm);

	cpu_set_reserved_ttbr0();
	dsb(nshst);
	ptlocal_tlbi_asid(aside1, asid);
	dsb(nsh);
	isb();
}

static void save_root(struct task_struct *tsk, struct mm_struct *mm, pgd_t *root)
{
#ifdef CONFIG_ARM64_SW_TTBR0_PAN
	WRITE_ONCE(task_thread_info(tsk)->ttbr0, phys_to_ttbr(virt_to_phys(root)) | ASID(mm) << 48);
#endif
}

DECLARE_PER_CPU(struct task_struct *, __entry_task);

static u64 user_ttbr0(void)
{
#ifdef CONFIG_ARM64_SW_TTBR0_PAN
	if (system_uses_ttbr0_pan())
		return READ_ONCE(current_thread_info()->ttbr0);
#endif
	return read_sysreg(ttbr0_el1);
}

/* Not current->active_mm: EFI calls and exec run with another TTBR0 and interrupts on. */
bool arch_ptlocal_is_loaded(struct mm_struct *mm, pgd_t *root)
{
	return (user_ttbr0() & ~(PTLOCAL_TTBR_ASID | PTLOCAL_TTBR_CNP)) ==
	       phys_to_ttbr(virt_to_phys(root));
}

bool arch_ptlocal_runs_on(struct mm_struct *mm, int cpu)
{
	struct task_struct *task;

	guard(rcu)();
	task = READ_ONCE(per_cpu(__entry_task, cpu));
	/* A kernel thread that is being switched out has none, and the next task may have @mm. */
	return task && (READ_ONCE(task->active_mm) ?: mm) == mm;
}

/* TTBR0 maps nothing in the middle of a change, and is not the root that was picked. */
void arch_ptlocal_begin_change(void)
{
}

void arch_ptlocal_end_change(struct mm_struct *mm)
{
}

void arch_ptlocal_flush_replica(struct ptlocal_replica *replica)
{
	flush_tlb_mm(replica->state->mm);
}

void arch_ptlocal_forget_page(struct mm_struct *mm, unsigned long addr)
{
	unsigned long asid = ASID(mm);

	dsb(nshst);
	ptlocal_tlbi_local_page(addr, asid);
	dsb(nsh);
}

bool __ptlocal_handles_abort(struct mm_struct *mm, unsigned long addr, unsigned long esr,
			     bool from_user)
{
	bool write = ptlocal_abort_is_write(esr);

	guard(irqsave)();
	/* An abort from EL1 has had its turn already. */
	if (from_user && ptlocal_active_tracker(mm->ptlocal) &&
	    ptlocal_refill_miss(mm->ptlocal, addr, write))
		return true;
	/* Where the canonical entry is read-only too, whoever changes it flushes. */
	if (write && esr_fsc_is_permission_fault(esr) && ptlocal_is_miss(mm, addr, true))
		arch_ptlocal_forget_page(mm, addr);
	return false;
}

void arch_ptlocal_load(struct mm_struct *mm, pgd_t *root)
{
	flush_own_asid(mm);
	if (system_uses_ttbr0_pan())
		save_root(current, mm, root);
	else
		cpu_do_switch_mm(virt_to_phys(root), mm);
}

/* Interrupts stay off from here until the root is in place, so that no IPI misses it. */
static __always_inline pgd_t *pick_root(struct mm_struct *mm)
{
	struct ptlocal *state = READ_ONCE(mm->ptlocal);
	struct ptlocal_replica *replica = state ? ptlocal_usual_replica(state) : NULL;

	if (likely(replica))
		return (pgd_t *)replica->root;
	if (ptlocal_pick_root(mm, NULL))
		flush_own_asid(mm);
	return __ptlocal_root(mm);
}

void __ptlocal_switch_ttbr0(struct mm_struct *mm)
{
	guard(irqsave)();
	/* A process's roots are all in the linear map. */
	cpu_do_switch_mm(__lm_to_phys((unsigned long)pick_root(mm)), mm);
}

void __ptlocal_save_ttbr0(struct task_struct *tsk, struct mm_struct *mm)
{
	guard(irqsave)();
	save_root(tsk, mm, pick_root(mm));
}

static void clear_cnp(void *arg)
{
	struct mm_struct *mm = arg;

	if (arch_ptlocal_is_loaded(mm, mm->pgd))
		arch_ptlocal_load(mm, mm->pgd);
}

static bool runs(int cpu, void *mm)
{
	return arch_ptlocal_runs_on(mm, cpu);
}

/* No CPU may walk another root while one still shares its TLB entries. */
void arch_ptlocal_prepare(struct mm_struct *mm)
{
	if (!system_supports_cnp())
		return;

	/* A context switch that began before the mm had a state may still set CnP. */
	synchronize_rcu();
	on_each_cpu_cond(runs, clear_cnp, mm, true);
	flush_tlb_mm(mm);
}

const char *arch_ptlocal_check_cpu(struct mm_struct *mm, pgd_t *root)
{
	if (root != mm->pgd && arch_ptlocal_is_loaded(mm, mm->pgd))
		return "TTBR0 is not the root that was picked";
	if (arch_ptlocal_is_loaded(mm, root) && (user_ttbr0() & PTLOCAL_TTBR_CNP))
		return "CnP is set while roots differ";
	return NULL;
}

#ifdef CONFIG_PTLOCAL_GUEST
/* There is no such hypercall here. */
int arch_ptlocal_host_node(void)
{
	return -EOPNOTSUPP;
}

int arch_ptlocal_host_place(unsigned long pfn, unsigned long pages, int host_node)
{
	return -EOPNOTSUPP;
}
#endif
