/* SPDX-License-Identifier: GPL-2.0 */
/* What ptlocal needs of arm64 in a form that differs between versions. */
#ifndef __ASM_PTLOCAL_COMPAT_H
#define __ASM_PTLOCAL_COMPAT_H

#include <asm/tlbflush.h>

#define ptlocal_tlbi_both(op, arg) do {				\
	u64 __arg = (arg);					\
								\
	__tlbi(op, __arg);					\
	if (arm64_kernel_unmapped_at_el0())			\
		__tlbi(op, __arg | USER_ASID_FLAG);		\
} while (0)

/* Linux has no local invalidation that covers the walk caches. */
static __always_inline void vae1(u64 arg)
{
	ptlocal_tlbi_both(vae1, arg);
}

static __always_inline void rvae1(u64 arg)
{
	ptlocal_tlbi_both(rvae1, arg);
}

/* These three issue a TLBI for both of a process's ASIDs, and do not wait for it. */
#define ptlocal_tlbi_asid(op, asid)	ptlocal_tlbi_both(op, FIELD_PREP(TLBIR_ASID_MASK, asid))

static __always_inline void ptlocal_tlbi_local_page(unsigned long addr, unsigned long asid)
{
	__tlbi_level_asid(vale1, addr, TLBI_TTL_UNKNOWN, asid);
}

#define ptlocal_tlbi_range(op, start, pages, stride, asid) \
	__flush_s1_tlb_range_op(op, start, pages, stride, asid, TLBI_TTL_UNKNOWN)

#define ptlocal_wait_for_broadcast(mm)	__tlbi_sync_s1ish(mm)

#define PTLOCAL_TTBR_ASID	TTBRx_EL1_ASID_MASK
#define PTLOCAL_TTBR_CNP	TTBRx_EL1_CnP

/* A stage-2 entry between its break and its make. */
#define PTLOCAL_S2_LOCKED	FIELD_PREP(KVM_INVALID_PTE_TYPE_MASK, KVM_INVALID_PTE_TYPE_LOCKED)

#endif /* __ASM_PTLOCAL_COMPAT_H */
