/* SPDX-License-Identifier: GPL-2.0 */
/* The format of arm64's page-table entries, for mm/ptlocal. */
#ifndef __ASM_PTLOCAL_H
#define __ASM_PTLOCAL_H

#include <linux/mm.h>
#include <linux/ptlocal.h>

#include <asm/esr.h>
#include <asm/tlbflush.h>

/* Invalidations are broadcast, or else stay on one CPU. */
#define ARCH_PTLOCAL_SENDS_IPIS	false

/* Nor is there an IPI to take note of. */
#define ARCH_PTLOCAL_NOTES_SHIFT 0
#define ARCH_PTLOCAL_NOTES	0UL

#define ARCH_PTLOCAL_ACCESSED	PTE_AF

/* Marks a table descriptor that points at a private table. Hardware ignores it. */
#define ARCH_PTLOCAL_PRIVATE	BIT(55)

/* Invalid, and not zero. */
#define ARCH_PTLOCAL_TOMBSTONE	BIT(56)

static inline int arch_ptlocal_top_level(void)
{
	if (CONFIG_PGTABLE_LEVELS < 3)
		return PTLOCAL_PMD;
	return PTLOCAL_PUD + pgtable_l4_enabled() + pgtable_l5_enabled();
}

static inline int arch_ptlocal_root_order(void)
{
	return 0;
}

/* The CPUs that may have @mm loaded: arm64 does not keep mm_cpumask(). */
static inline const struct cpumask *arch_ptlocal_cpus(struct mm_struct *mm)
{
	return cpu_online_mask;
}

/* Whether hardware uses the entry. A PROT_NONE one does not count. */
static inline bool arch_ptlocal_present(unsigned long entry)
{
	return entry & PTE_VALID;
}

/* For an entry above the leaf level. */
static inline bool arch_ptlocal_is_table(unsigned long entry)
{
	return (entry & PMD_TYPE_MASK) == PMD_TYPE_TABLE;
}

static inline unsigned long *arch_ptlocal_table(unsigned long entry)
{
	return __va(__pte_to_phys(__pte(entry)));
}

/* Table descriptors are alike at every level. */
static inline unsigned long arch_ptlocal_table_entry(unsigned long *table)
{
	return __phys_to_pte_val(__pa(table)) | PMD_TYPE_TABLE | PMD_TABLE_PXN;
}

/*
 * What a copy may hold for a page's entry: nothing that hardware would have to
 * dirty. PTE_WRITE is hardware's leave to clear PTE_RDONLY. A copy may have
 * only part of a contiguous block, so it cannot claim to be one.
 */
static inline unsigned long arch_ptlocal_derive(unsigned long entry)
{
	if (!(entry & PTE_VALID))
		return 0;
	entry &= ~(PTE_CONT | PTE_DIRTY);
	return entry & PTE_RDONLY ? entry & ~PTE_WRITE : entry;
}

static inline bool arch_ptlocal_derives_itself(unsigned long entry)
{
	return false;
}

/* The entry as it was before hardware dirtied it. */
static inline unsigned long arch_ptlocal_clean(unsigned long entry)
{
	return entry | PTE_RDONLY;
}

/* Marks a page's canonical entry as hardware would for this access, and returns it. */
static inline unsigned long arch_ptlocal_touch(unsigned long *entry, bool write)
{
	unsigned long old = READ_ONCE(*entry), new;

	do {
		if (!(old & PTE_VALID))
			return old;
		new = old | PTE_AF;
		if (write && (old & PTE_WRITE))
			new &= ~PTE_RDONLY;
	} while (new != old && !try_cmpxchg_relaxed(entry, &old, new));
	return new;
}

/* Whether hardware would complete an access through a page's entry. */
static inline bool arch_ptlocal_allows(unsigned long entry, bool write)
{
	return (entry & PTE_VALID) && ((entry & PTE_AF) || cpu_has_hw_af()) &&
	       (!write || (entry & PTE_WRITE));
}

/* Whether the page's entry is worth more than a copy of it would be. */
static inline bool arch_ptlocal_prefers_link(unsigned long entry)
{
	return entry & PTE_CONT;
}

/* Whether the entry must be invalid, and flushed, between these two values. */
static inline bool arch_ptlocal_needs_break(unsigned long old, unsigned long new)
{
	/* That function is for the kernel's mappings, which lack these permissions. */
	const unsigned long permissions = PTE_USER | PTE_UXN | PTE_GP | PTE_PO_IDX_MASK;

	return !pgattr_change_is_safe(old & ~permissions, new & ~permissions) ||
	       ((~old & new & PTE_UXN) && alternative_has_cap_unlikely(ARM64_WORKAROUND_2645198));
}

static inline void arch_ptlocal_store(unsigned long *slot, int level, unsigned long entry)
{
	WRITE_ONCE(*slot, entry);
}

static inline bool ptlocal_abort_is_write(unsigned long esr)
{
	return (esr & ESR_ELx_WNR) && !(esr & ESR_ELx_CM);
}

bool __ptlocal_handles_abort(struct mm_struct *mm, unsigned long addr, unsigned long esr,
			     bool from_user);

/**
 * ptlocal_handles_abort() - refill this CPU's own tree, or else drop a read-only TLB entry
 * @mm: the address space that faulted
 * @addr: the address
 * @esr: the syndrome of the fault
 * @regs: the registers at the fault
 *
 * A copy allows writing only once its page is dirty, and is not flushed then. So
 * the TLB may keep the read-only entry that has caused this fault.
 *
 * Return: true if the access is to be tried again.
 */
static inline bool ptlocal_handles_abort(struct mm_struct *mm, unsigned long addr,
					 unsigned long esr, struct pt_regs *regs)
{
	return ptlocal_in_use(mm) && ptlocal_has_roots(mm) &&
	       __ptlocal_handles_abort(mm, addr, esr, user_mode(regs));
}

/**
 * ptlocal_retries_abort() - ptlocal_fall_back() for the aborts from EL1 that a replica can cause
 * @far: the address
 * @esr: the syndrome of the abort
 * @regs: the registers at the abort
 *
 * Return: true if the access is to be tried again.
 */
static inline bool ptlocal_retries_abort(unsigned long far, unsigned long esr, struct pt_regs *regs)
{
	return (esr_fsc_is_translation_fault(esr) || esr_fsc_is_permission_fault(esr) ||
		esr_fsc_is_access_flag_fault(esr)) && untagged_addr(far) < TASK_SIZE_MAX &&
	       ptlocal_fall_back(current->mm, far, ptlocal_abort_is_write(esr),
				 !interrupts_enabled(regs));
}

bool __ptlocal_forbids_cnp(void);
bool ptlocal_rollover_requested(void);

/**
 * ptlocal_forbids_cnp() - whether an address space's root must be loaded without CnP
 * @mm: the address space
 *
 * CnP would promise that all CPUs walk the same root of @mm.
 *
 * Return: true if they may not.
 */
static inline bool ptlocal_forbids_cnp(struct mm_struct *mm)
{
	return ptlocal_in_use(mm) && (!IS_ENABLED(CONFIG_PTLOCAL_DEBUG) || __ptlocal_forbids_cnp());
}

/**
 * ptlocal_forces_rollover() - whether the next new ASID is to start a generation
 *
 * Return: true if a test has asked for it.
 */
static inline bool ptlocal_forces_rollover(void)
{
	return IS_ENABLED(CONFIG_PTLOCAL_DEBUG) && ptlocal_rollover_requested();
}

#endif /* __ASM_PTLOCAL_H */
