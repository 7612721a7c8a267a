/* SPDX-License-Identifier: GPL-2.0 */
/* What mm/ptlocal needs of Linux in a form that differs between versions. */
#ifndef _MM_PTLOCAL_COMPAT_H
#define _MM_PTLOCAL_COMPAT_H

#include <linux/ptlocal.h>
#include <linux/sched/isolation.h>

#define ptlocal_alloc_pages(gfp, order, node, nodes)	__alloc_pages(gfp, order, node, nodes)
#define ptlocal_post_alloc_hook(page, order, gfp)	post_alloc_hook(page, order, gfp)
#define ptlocal_alloc_range(start, end, gfp)	alloc_contig_range(start, end, MIGRATE_MOVABLE, gfp)

#ifndef kzalloc_obj
#define kzalloc_obj(object, gfp)	kzalloc(sizeof(object), gfp)
#endif

/* Words of struct page. The second is the one whose lowest bit marks a tail page. */
#define ptlocal_page_flags(page)	((page)->flags)
#define ptlocal_page_head_word(page)	((page)->compound_head)
#define ptlocal_page_index(page)	((page)->index)

#define ptlocal_nth_page(page, n)	nth_page(page, n)
#define ptlocal_maybe_shared(folio)	folio_likely_mapped_shared(folio)
#define ptlocal_isolate_hugetlb(folio, list)	isolate_hugetlb(folio, list)
#define ptlocal_assign_cpu(cpu, mask, value)	cpumask_assign_cpu(cpu, mask, value)
#define ptlocal_cpu_is_isolated(cpu)	cpu_is_isolated(cpu)

/* What a walker of a list_lru takes between the item and its own argument. */
#define PTLOCAL_LRU_WALK_PARAMS	struct list_lru_one *lru, spinlock_t *lock

/* Makes a canonical table of @level, as the architectures' allocators do. */
static inline bool ptlocal_table_ctor(struct mm_struct *mm, struct ptdesc *table, int level)
{
	switch (level) {
	case PTLOCAL_PTE:
		return pagetable_pte_ctor(table);
	case PTLOCAL_PMD:
		return pagetable_pmd_ctor(table);
	case PTLOCAL_PUD:
		pagetable_pud_ctor(table);
		return true;
	default:
		return true;
	}
}

static inline void ptlocal_table_dtor(struct ptdesc *table, int level)
{
	if (level == PTLOCAL_PTE)
		pagetable_pte_dtor(table);
	else if (level == PTLOCAL_PMD)
		pagetable_pmd_dtor(table);
	else if (level == PTLOCAL_PUD)
		pagetable_pud_dtor(table);
}

#endif /* _MM_PTLOCAL_COMPAT_H */
