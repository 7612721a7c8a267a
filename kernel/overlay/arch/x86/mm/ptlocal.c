// SPDX-License-Identifier: GPL-2.0
/*
 * Replicated page tables on x86-64: roots and CR3.
 *
 * A root also maps the kernel, and that half stays equal to mm->pgd's. All
 * roots of an mm share its PCID, which is flushed when a CPU changes between them.
 */
#include <linux/spinlock.h>

#include <asm/kvm_para.h>
#include <asm/ptlocal_flush.h>
#include <asm/ptlocal_hypercall.h>

#include "../../../mm/ptlocal/guest/guest.h"

const char *__init arch_ptlocal_refusal(void)
{
	if (cpu_feature_enabled(X86_FEATURE_XENPV))
		return "Xen PV validates and pins every page table";
	return NULL;
}

void arch_ptlocal_prepare(struct mm_struct *mm)
{
}

/* pgd_list passes on top entries that the kernel gains, as at memory hotplug. */
void arch_ptlocal_init_root(struct mm_struct *mm, struct ptdesc *root)
{
	pgd_t *pgd = ptdesc_address(root);

	spin_lock(&pgd_lock);
	clone_pgd_range(pgd + KERNEL_PGD_BOUNDARY, swapper_pg_dir + KERNEL_PGD_BOUNDARY,
			KERNEL_PGD_PTRS);
	root->pt_mm = mm;
	list_add(&root->pt_list, &pgd_list);
	spin_unlock(&pgd_lock);
}

void arch_ptlocal_exit_root(struct ptdesc *root)
{
	spin_lock(&pgd_lock);
	list_del(&root->pt_list);
	spin_unlock(&pgd_lock);
}

/* With PTI, the LDT is mapped through a slot that is each mm's own. */
void arch_ptlocal_update_root(struct mm_struct *mm, pgd_t *root)
{
#ifdef CONFIG_MITIGATION_PAGE_TABLE_ISOLATION
	unsigned int slot = pgd_index(LDT_BASE_ADDR);

	if (!cpu_feature_enabled(X86_FEATURE_PTI) || ptlocal_omits(PTLOCAL_OMIT_LDT))
		return;

	WRITE_ONCE(root[slot], READ_ONCE(mm->pgd[slot]));
	WRITE_ONCE(kernel_to_user_pgdp(root)[slot], READ_ONCE(kernel_to_user_pgdp(mm->pgd)[slot]));
#endif
}

/**
 * ptlocal_ldt_mapped() - map a new LDT in every root, before any CPU loads it
 * @mm: the address space
 */
void ptlocal_ldt_mapped(struct mm_struct *mm)
{
	struct ptlocal_tracker *tracker;
	struct ptdesc *root;
	int cpu;

	spin_lock(&mm->page_table_lock);
	for_each_copy(root, virt_to_ptdesc(mm->pgd)->ptlocal_next)
		arch_ptlocal_update_root(mm, ptdesc_address(root));

	tracker = ptlocal_in_use(mm) ? ptlocal_active_tracker(mm->ptlocal) : NULL;
	for_each_cpu(cpu, tracker ? tracker->built : cpu_none_mask) {
		pgd_t *own = (pgd_t *)READ_ONCE(tracker->trees[cpu].root);

		if (own)
			arch_ptlocal_update_root(mm, own);
	}
	spin_unlock(&mm->page_table_lock);
}

bool arch_ptlocal_is_loaded(struct mm_struct *mm, pgd_t *root)
{
	return this_cpu_read(cpu_tlbstate.loaded_mm) == mm;
}

/* It is asked only about the CPUs of mm_cpumask(). */
bool arch_ptlocal_runs_on(struct mm_struct *mm, int cpu)
{
	return true;
}

/* A batch counts twice for each tree, so that it never passes for the one flush of a range. */
static __always_inline u64 batches_of(struct ptlocal *state, struct ptlocal_generation *gen)
{
	struct ptlocal_replica *replica = state->loaded[smp_processor_id()];

	if (replica && gen == &replica->gen)
		return 0;
	return 2 * atomic64_read(&state->tracker->batches);
}

u64 __ptlocal_tlb_gen(struct mm_struct *mm)
{
	struct ptlocal *state = READ_ONCE(mm->ptlocal);
	struct ptlocal_generation *gen;

	gen = state ? ptlocal_generation_of(state, smp_processor_id()) : NULL;
	if (!gen)
		return atomic64_read(&mm->context.tlb_gen);
	return atomic64_read(&gen->count) + batches_of(state, gen);
}

const struct flush_tlb_info *__ptlocal_flush_info(const struct flush_tlb_info *info,
						  struct flush_tlb_info *own)
{
	struct ptlocal *state = READ_ONCE(info->mm->ptlocal);
	struct ptlocal_generation *gen;
	u64 count;

	gen = state ? ptlocal_generation_of(state, smp_processor_id()) : NULL;
	if (!gen || info->new_tlb_gen == TLB_GENERATION_INVALID)
		return info;

	count = atomic64_read(&gen->count);
	*own = *info;
	own->new_tlb_gen = count + batches_of(state, gen);
	/* Unless this is the root's latest flush, a CPU that is behind flushes all. */
	if (READ_ONCE(gen->last_flush) != ptlocal_flush_id(count, info->new_tlb_gen))
		own->end = TLB_FLUSH_ALL;
	return own;
}

static noinline struct ptlocal_choice choose_anew(struct ptlocal *state, struct task_struct *tsk)
{
	struct mm_struct *mm = state->mm;
	bool changed = __ptlocal_pick_root(state, tsk);
	u64 tlb_gen = __ptlocal_tlb_gen(mm);
	u16 asid;

	/* A global ASID has no slot that could be given up. Changes of root are rare. */
	if (changed && ptlocal_is_broadcast(mm))
		__flush_tlb_all();
	for (asid = 0; changed && asid < TLB_NR_DYN_ASIDS; asid++) {
		if (this_cpu_read(cpu_tlbstate.ctxs[asid].ctx_id) != mm->context.ctx_id)
			continue;
		if (ptlocal_omits(PTLOCAL_OMIT_ROOT_FLUSH))
			this_cpu_write(cpu_tlbstate.ctxs[asid].tlb_gen, tlb_gen);
		else
			this_cpu_write(cpu_tlbstate.ctxs[asid].ctx_id, 0);
	}
	return (struct ptlocal_choice) { __ptlocal_root(mm), tlb_gen };
}

struct ptlocal_choice __ptlocal_choose(struct ptlocal *state, struct task_struct *tsk)
{
	struct ptlocal_replica *replica = ptlocal_usual_replica(state);

	if (unlikely(!replica))
		return choose_anew(state, tsk);
	return (struct ptlocal_choice) { (pgd_t *)replica->root,
					 atomic64_read(&replica->gen.count) };
}

void arch_ptlocal_begin_change(void)
{
	this_cpu_write(cpu_tlbstate.loaded_mm, LOADED_MM_SWITCHING);
	barrier();
}

void arch_ptlocal_end_change(struct mm_struct *mm)
{
	barrier();
	this_cpu_write(cpu_tlbstate.loaded_mm, mm);
}

void arch_ptlocal_load(struct mm_struct *mm, pgd_t *root)
{
	u16 asid = this_cpu_read(cpu_tlbstate.loaded_mm_asid);
	bool flush = !ptlocal_omits(PTLOCAL_OMIT_ROOT_FLUSH) ||
		     !cpu_feature_enabled(X86_FEATURE_PCID);

	if (!ptlocal_is_broadcast(mm) || asid < TLB_NR_DYN_ASIDS)
		this_cpu_write(cpu_tlbstate.ctxs[asid].tlb_gen, __ptlocal_tlb_gen(mm));
	/* The PCID, LAM and encryption bits stay. Without CR3_NOFLUSH, this flushes the PCID. */
	write_cr3((__read_cr3() & ~CR3_ADDR_MASK) | __pa(root) | (flush ? 0 : CR3_NOFLUSH));
	/* PTI has a second one, for user mode. */
	if (cpu_feature_enabled(X86_FEATURE_PTI) && flush && !ptlocal_omits(PTLOCAL_OMIT_USER_PCID))
		flush_tlb_local();
	ptlocal_check_load(mm, asid, flush);
}

void arch_ptlocal_forget_page(struct mm_struct *mm, unsigned long addr)
{
	flush_tlb_one_user(addr);
}

/* Lazy CPUs are included, as tables may be freed. The others catch up at their next switch. */
void arch_ptlocal_flush_cpus(struct mm_struct *mm, struct cpumask *cpus)
{
	struct flush_tlb_info info = {
		.mm = mm,
		.end = TLB_FLUSH_ALL,
		.freed_tables = true,
		.initiating_cpu = smp_processor_id(),
		.new_tlb_gen = TLB_GENERATION_INVALID,
	};

	/* Under a global ASID no CPU catches up, and an IPI does nothing. */
	if (ptlocal_is_broadcast(mm))
		flush_tlb_mm(mm);
	else if (cpumask_and(cpus, cpus, mm_cpumask(mm)))
		flush_tlb_multi(cpus, &info);
}

const char *arch_ptlocal_check_cpu(struct mm_struct *mm, pgd_t *root)
{
	if (arch_ptlocal_is_loaded(mm, root) && read_cr3_pa() != __pa(root))
		return "CR3 is not the root that shootdowns go by";
	return NULL;
}

#ifdef CONFIG_PTLOCAL_GUEST
static long ask_host(unsigned long op, unsigned long pfn, unsigned long pages, int node)
{
	long answer;

	if (!kvm_para_available())
		return -EOPNOTSUPP;
	answer = kvm_hypercall4(KVM_HC_PTLOCAL, op, pfn, pages, node);
	return answer < 0 || answer > INT_MAX ? -EOPNOTSUPP : answer;
}

int arch_ptlocal_host_node(void)
{
	return ask_host(PTLOCAL_HC_NODE, 0, 0, 0);
}

int arch_ptlocal_host_place(unsigned long pfn, unsigned long pages, int host_node)
{
	return ask_host(PTLOCAL_HC_PLACE, pfn, pages, host_node);
}
#endif
