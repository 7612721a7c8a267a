/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _ASM_X86_PTLOCAL_TLB_H
#define _ASM_X86_PTLOCAL_TLB_H

#include <linux/ptlocal_sync.h>
#include <asm/tlb.h>

#ifdef CONFIG_PTLOCAL
/**
 * ptlocal_remove_table() - free a table once nothing can walk it
 * @tlb: the mmu_gather that has unlinked it
 * @table: the table's page
 *
 * A filtered shootdown does not wait for GUP-fast, so RCU has to. This is a
 * macro because without CONFIG_PARAVIRT, pgtable.c defines
 * paravirt_tlb_remove_table() itself, after its includes.
 */
#define ptlocal_remove_table(tlb, table)			\
do {								\
	if (ptlocal_in_use((tlb)->mm))				\
		tlb_remove_table(tlb, table);			\
	else							\
		paravirt_tlb_remove_table(tlb, table);		\
} while (0)
#else
#define ptlocal_remove_table paravirt_tlb_remove_table
#endif

#endif /* _ASM_X86_PTLOCAL_TLB_H */
