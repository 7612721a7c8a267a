/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hook for a change of protection, which stands with the callers so that mprotect
 * can do without it. <asm/pgtable.h> includes this once the accessors are declared.
 */
#ifndef __ASM_PTLOCAL_PGTABLE_H
#define __ASM_PTLOCAL_PGTABLE_H

#ifndef PTLOCAL_CALLER_SYNCS
/* Permissions change without a break. The erratum that needs one uses ptep_clear_flush(). */
static inline void ptep_commit_and_sync(struct vm_area_struct *vma, unsigned long addr,
					pte_t *ptep, pte_t old_pte, pte_t pte)
{
	ptep_modify_prot_commit(vma, addr, ptep, old_pte, pte);
	ptlocal_sync(vma->vm_mm, ptep);
}

#undef ptep_modify_prot_commit
#define ptep_modify_prot_commit ptep_commit_and_sync
#endif

#endif /* __ASM_PTLOCAL_PGTABLE_H */
