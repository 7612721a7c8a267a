// SPDX-License-Identifier: GPL-2.0
/*
 * Stands in for x86's TLB, which no emulator keeps across a load of CR3. It notes
 * which root filled each CPU's entries and which flushes that CPU has missed, and
 * fails a load that keeps what it must not. It counts in the mm's generations,
 * so that it does not rest on the replicas'.
 */
#include <linux/export.h>

#include <asm/ptlocal_flush.h>

#include "core.h"

/* Without PCID, each load of CR3 flushes. With a global ASID, generations mean nothing. */
static struct ptlocal *state_of(struct mm_struct *mm)
{
	return cpu_feature_enabled(X86_FEATURE_PCID) && mm && !ptlocal_is_broadcast(mm) ?
	       READ_ONCE(mm->ptlocal) : NULL;
}

static bool user_pcid_will_flush(u16 asid)
{
	/* A PCID is one more than its ASID. */
	return !cpu_feature_enabled(X86_FEATURE_PTI) ||
	       (this_cpu_read(cpu_tlbstate.user_pcid_flush_mask) & BIT(asid + 1));
}

/**
 * ptlocal_check_load() - check that a load of CR3 has kept no stale entry
 * @mm: the address space, a root of which this CPU has just loaded
 * @asid: its slot on this CPU
 * @flushed: whether the load flushed that
 */
void ptlocal_check_load(struct mm_struct *mm, u16 asid, bool flushed)
{
	struct ptlocal *state = state_of(mm);
	struct ptlocal_tlb *tlb = state ? &state->tlbs[smp_processor_id()] : NULL;
	pgd_t *root = __va(read_cr3_pa());

	if (!tlb)
		return;
	if ((tlb->root ?: mm->pgd) != root && !flushed)
		ptlocal_check_failed("the TLB keeps entries from another root");
	else if ((tlb->root ?: mm->pgd) != root && !user_pcid_will_flush(asid))
		ptlocal_check_failed("the user PCID keeps entries from another root");
	else if (!flushed && atomic64_read(&tlb->due) > tlb->done)
		ptlocal_check_failed("the TLB keeps entries that a shootdown has removed");

	tlb->root = root;
	if (flushed)
		tlb->done = atomic64_read(&mm->context.tlb_gen);
}

/**
 * ptlocal_check_flush() - note that this CPU has carried out a flush
 * @mm: the address space
 * @info: the flush, as it was sent
 * @pages: how many it has flushed, or TLB_FLUSH_ALL
 */
void ptlocal_check_flush(struct mm_struct *mm, const struct flush_tlb_info *info,
			 unsigned long pages)
{
	u64 mm_gen = pages == TLB_FLUSH_ALL ? 0 : info->new_tlb_gen;
	struct ptlocal *state = state_of(mm);
	struct ptlocal_tlb *tlb = state ? &state->tlbs[smp_processor_id()] : NULL;

	if (!tlb)
		return;
	if (mm_gen && atomic64_read(&tlb->due) > tlb->done)
		ptlocal_check_failed("a CPU flushes a range, but has missed another");
	tlb->done = max_t(u64, tlb->done, mm_gen ?: atomic64_read(&mm->context.tlb_gen));
}

/**
 * ptlocal_check_shootdown() - note which CPUs a shootdown has missed
 * @mm: the address space
 * @mm_gen: the generation of the shootdown, which is about to return
 */
void ptlocal_check_shootdown(struct mm_struct *mm, u64 mm_gen)
{
	struct ptlocal *state = state_of(mm);
	int cpu;

	if (!state)
		return;
	for_each_online_cpu(cpu) {
		struct ptlocal_generation *gen = ptlocal_generation_of(state, cpu);

		/* If a later flush has taken its place, nothing is noted. */
		if (gen && (u32)READ_ONCE(gen->last_flush) == (u32)mm_gen)
			atomic64_set(&state->tlbs[cpu].due, mm_gen);
	}
}

/**
 * ptlocal_check_host_cr3() - check the root that VMX will load at the next exit
 * @cr3: HOST_CR3, just before the guest is entered
 */
void ptlocal_check_host_cr3(unsigned long cr3)
{
	struct ptlocal *state = current->mm ? READ_ONCE(current->mm->ptlocal) : NULL;

	if (!state)
		return;
	/* As a tracer might, by reading a user stack. */
	ptlocal_try_leave(state, 0);
	if ((cr3 & CR3_ADDR_MASK) != read_cr3_pa()) {
		ptlocal_check_failed("the root has changed since HOST_CR3 was written");
		__ptlocal_follow_route(state->mm, NULL);
	}
}
EXPORT_SYMBOL_GPL(ptlocal_check_host_cr3);
