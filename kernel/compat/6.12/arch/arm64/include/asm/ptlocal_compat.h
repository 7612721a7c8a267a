/* SPDX-License-Identifier: GPL-2.0 */
/* What ptlocal needs of arm64 in a form that differs between versions. */
#ifndef __ASM_PTLOCAL_COMPAT_H
#define __ASM_PTLOCAL_COMPAT_H

#include <asm/tlbflush.h>

/* These three issue a TLBI for both of a process's ASIDs, and do not wait for it. */
#define ptlocal_tlbi_asid(op, asid) do {			\
	unsigned long __arg = __TLBI_VADDR(0, asid);		\
								\
	__tlbi(op, __arg);					\
	__tlbi_user(op, __arg);					\
} while (0)

static __always_inline void ptlocal_tlbi_local_page(unsigned long addr, unsigned long asid)
{
	unsigned long page = __TLBI_VADDR(addr, asid);

	__tlbi(vale1, page);
	__tlbi_user(vale1, page);
}

#define ptlocal_tlbi_range(op, start, pages, stride, asid) \
	__flush_tlb_range_op(op, start, pages, stride, asid, TLBI_TTL_UNKNOWN, true, \
			     lpa2_is_enabled())

static __always_inline void ptlocal_wait_for_broadcast(struct mm_struct *mm)
{
	__tlbi_sync_s1ish();
}

#define PTLOCAL_TTBR_ASID	TTBR_ASID_MASK
#define PTLOCAL_TTBR_CNP	TTBR_CNP_BIT

/* A stage-2 entry between its break and its make. */
#define PTLOCAL_S2_LOCKED	KVM_INVALID_PTE_LOCKED

#endif /* __ASM_PTLOCAL_COMPAT_H */
