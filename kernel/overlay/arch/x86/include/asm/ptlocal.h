/* SPDX-License-Identifier: GPL-2.0 */
/* The format of x86-64's page-table entries, for mm/ptlocal. */
#ifndef _ASM_X86_PTLOCAL_H
#define _ASM_X86_PTLOCAL_H

#include <linux/mm.h>
#include <linux/ptlocal.h>

#include <asm/trap_pf.h>

#define ARCH_PTLOCAL_SENDS_IPIS	true

/* Four bits that neither hardware nor Linux uses, in an entry above the leaves. */
#define ARCH_PTLOCAL_NOTES_SHIFT 52
#define ARCH_PTLOCAL_NOTES	(15UL << ARCH_PTLOCAL_NOTES_SHIFT)

#define ARCH_PTLOCAL_ACCESSED	_PAGE_ACCESSED

/* Marks a table entry that points at a private table. Hardware ignores it. */
#define ARCH_PTLOCAL_PRIVATE	_PAGE_SOFTW1

/* Not present, not zero, and with no frame number for L1TF to speculate on. */
#define ARCH_PTLOCAL_TOMBSTONE	_PAGE_USER

static inline int arch_ptlocal_top_level(void)
{
	return pgtable_l5_enabled() ? PTLOCAL_PGD : PTLOCAL_P4D;
}

/* With PTI a root is a pair: one page for the kernel and one for user mode. */
static inline int arch_ptlocal_root_order(void)
{
	return cpu_feature_enabled(X86_FEATURE_PTI) ? 1 : 0;
}

/* The CPUs that may have @mm loaded. */
static inline const struct cpumask *arch_ptlocal_cpus(struct mm_struct *mm)
{
	return mm_cpumask(mm);
}

/* Whether hardware uses the entry. A PROT_NONE one does not count. */
static inline bool arch_ptlocal_present(unsigned long entry)
{
	return entry & _PAGE_PRESENT;
}

/* For an entry above the leaf level. */
static inline bool arch_ptlocal_is_table(unsigned long entry)
{
	/* Present and not huge, in one test: the subtraction flips the lowest bit. */
	return !((entry - _PAGE_PRESENT) & (_PAGE_PRESENT | _PAGE_PSE));
}

static inline unsigned long *arch_ptlocal_table(unsigned long entry)
{
	return __va(entry & PTE_PFN_MASK);
}

/* Built afresh, as a canonical top entry has PTI's NX. It is already accessed. */
static inline unsigned long arch_ptlocal_table_entry(unsigned long *table)
{
	return __pa(table) | _PAGE_TABLE;
}

/* What a copy may hold for a page's entry: nothing that hardware would have to dirty. */
static inline unsigned long arch_ptlocal_derive(unsigned long entry)
{
	if (!(entry & _PAGE_PRESENT))
		return 0;
	return entry & _PAGE_DIRTY ? entry : entry & ~_PAGE_RW;
}

/* A quick test that the entry is accessed, and that a copy may hold it as it is. */
static inline bool arch_ptlocal_derives_itself(unsigned long entry)
{
	return !(~entry & (_PAGE_PRESENT | _PAGE_ACCESSED | _PAGE_DIRTY));
}

/* The entry as it was before hardware dirtied it. */
static inline unsigned long arch_ptlocal_clean(unsigned long entry)
{
	return entry & _PAGE_RW ? entry & ~_PAGE_DIRTY : entry;
}

/* Marks a page's canonical entry as hardware would for this access, and returns it. */
static inline unsigned long arch_ptlocal_touch(unsigned long *entry, bool write)
{
	unsigned long old = READ_ONCE(*entry), new;

	do {
		if (!(old & _PAGE_PRESENT))
			return old;
		new = old | _PAGE_ACCESSED;
		if (write && (old & _PAGE_RW))
			new |= _PAGE_DIRTY;
	} while (new != old && !try_cmpxchg(entry, &old, new));
	return new;
}

/* Whether hardware would complete an access through a page's entry. */
static inline bool arch_ptlocal_allows(unsigned long entry, bool write)
{
	return (entry & _PAGE_PRESENT) && (!write || (entry & _PAGE_RW));
}

/* Whether the page's entry is worth more than a copy of it would be. */
static inline bool arch_ptlocal_prefers_link(unsigned long entry)
{
	return false;
}

/* Whether the entry must be invalid, and flushed, between these two values. */
static inline bool arch_ptlocal_needs_break(unsigned long old, unsigned long new)
{
	return (old ^ new) & PTE_PFN_MASK;
}

static inline void arch_ptlocal_store(unsigned long *slot, int level, unsigned long entry)
{
	if (level >= PTLOCAL_P4D && level == arch_ptlocal_top_level())
		native_set_pgd((pgd_t *)slot, native_make_pgd(entry));
	else
		WRITE_ONCE(*slot, entry);
}

/**
 * ptlocal_retries_fault() - ptlocal_fall_back() for the faults that a replica can cause
 * @regs: the registers at the fault
 * @error_code: the error code of the fault
 * @addr: the address
 *
 * Return: true if the access is to be tried again.
 */
static __always_inline bool ptlocal_retries_fault(struct pt_regs *regs, unsigned long error_code,
						  unsigned long addr)
{
	struct mm_struct *mm = current->mm;

	/* An mm that has had roots keeps its state for as long as it has users. */
	return mm && ptlocal_has_roots(mm) && !(error_code & X86_PF_PK) &&
	       __ptlocal_fall_back(mm, addr, error_code & X86_PF_WRITE,
				   !(regs->flags & X86_EFLAGS_IF));
}

#endif /* _ASM_X86_PTLOCAL_H */
