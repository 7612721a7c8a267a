/* SPDX-License-Identifier: GPL-2.0 */
/* What mm/ptlocal needs of Linux in a form that differs between versions. */
#ifndef _MM_PTLOCAL_COMPAT_H
#define _MM_PTLOCAL_COMPAT_H

#include <linux/ptlocal.h>
#include <linux/sched/isolation.h>

#include "../page_alloc.h"

#define ptlocal_alloc_pages(gfp, order, node, nodes) \
	__alloc_pages(gfp, order, node, nodes, ALLOC_DEFAULT)
#define ptlocal_post_alloc_hook(page, order, gfp) post_alloc_hook(page, order, gfp, ALLOC_DEFAULT)
#define ptlocal_alloc_range(start, end, gfp)	alloc_contig_range(start, end, ACR_FLAGS_NONE, gfp)

/* Words of struct page. The second is the one whose lowest bit marks a tail page. */
#define ptlocal_page_flags(page)	((page)->flags.f)
#define ptlocal_page_head_word(page)	((page)->compound_info)
#define ptlocal_page_index(page)	((page)->__folio_index)

#define ptlocal_nth_page(page, n)	((page) + (n))
#define ptlocal_maybe_shared(folio)	folio_maybe_mapped_shared(folio)
#define ptlocal_isolate_hugetlb(folio, list)	folio_isolate_hugetlb(folio, list)
#define ptlocal_assign_cpu(cpu, mask, value)	assign_bit(cpu, cpumask_bits(mask), value)

/* A nohz_full CPU counts too. RCU keeps the masks, which a cpuset may replace. */
static inline bool ptlocal_cpu_is_isolated(int cpu)
{
	guard(rcu)();
	return cpu_is_isolated(cpu) || !housekeeping_test_cpu(cpu, HK_TYPE_KERNEL_NOISE);
}

/* What a walker of a list_lru takes between the item and its own argument. */
#define PTLOCAL_LRU_WALK_PARAMS	struct list_lru_one *lru

/* Makes a canonical table of @level, as the architectures' allocators do. */
static inline bool ptlocal_table_ctor(struct mm_struct *mm, struct ptdesc *table, int level)
{
	switch (level) {
	case PTLOCAL_PTE:
		return pagetable_pte_ctor(mm, table);
	case PTLOCAL_PMD:
		return pagetable_pmd_ctor(mm, table);
	case PTLOCAL_PUD:
		pagetable_pud_ctor(table);
		return true;
	default:
		pagetable_p4d_ctor(table);
		return true;
	}
}

static inline void ptlocal_table_dtor(struct ptdesc *table, int level)
{
	pagetable_dtor(table);
}

#endif /* _MM_PTLOCAL_COMPAT_H */
