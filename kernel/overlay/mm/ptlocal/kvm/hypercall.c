// SPDX-License-Identifier: GPL-2.0
/*
 * What a guest may ask of its host under kvm_hints=on. It runs in the vCPU's
 * thread, and can do no more than that thread could by move_pages(2).
 */
#include <linux/cpuset.h>
#include <linux/export.h>
#include <linux/hugetlb.h>
#include <linux/mempolicy.h>
#include <linux/migrate.h>
#include <linux/mm_inline.h>
#include <linux/pagewalk.h>
#include <linux/swap.h>
#include <linux/uaccess.h>

#include "../../internal.h"
#include "kvm.h"

int ptlocal_vm_host_node(void)
{
	return ptlocal_table_node(cpu_to_node(raw_smp_processor_id()));
}
EXPORT_SYMBOL_GPL(ptlocal_vm_host_node);

/*
 * A folio that is larger than the request would take too much else along. One that
 * is pinned would stay, but only after it was unmapped and every vCPU was flushed.
 */
static void isolate(struct folio *folio, unsigned long most, struct list_head *list)
{
	if (folio_size(folio) > most || folio_is_zone_device(folio) ||
	    ptlocal_maybe_shared(folio) || folio_maybe_dma_pinned(folio))
		return;

	if (folio_test_hugetlb(folio)) {
		ptlocal_isolate_hugetlb(folio, list);
	} else if (folio_isolate_lru(folio)) {
		list_add_tail(&folio->lru, list);
		node_stat_mod_folio(folio, NR_ISOLATED_ANON + folio_is_file_lru(folio),
				    folio_nr_pages(folio));
	}
}

/* Returns how many pages of the range are not on @node, and isolates them if there is a @list. */
static unsigned long find_strays(struct mm_struct *mm, unsigned long start, unsigned long end,
				 int node, struct list_head *list)
{
	unsigned long addr, strays = 0;

	mmap_read_lock(mm);
	for (addr = start; addr < end; addr += PAGE_SIZE) {
		struct vm_area_struct *vma = vma_lookup(mm, addr);
		struct folio_walk walk;
		struct folio *folio;

		folio = vma && vma_migratable(vma) ? folio_walk_start(&walk, vma, addr, 0) : NULL;
		if (!folio) {
			strays++;
			continue;
		}
		/* For sparse: the walk holds this. */
		__acquire(walk.ptl);
		if (folio_nid(folio) != node) {
			strays++;
			if (list)
				isolate(folio, end - start, list);
		}
		folio_walk_end(&walk, vma);
	}
	mmap_read_unlock(mm);
	return strays;
}

static void move_strays(struct mm_struct *mm, unsigned long start, unsigned long end, int node)
{
	struct migration_target_control target = {
		.nid = node,
		.gfp_mask = GFP_HIGHUSER_MOVABLE | __GFP_THISNODE | __GFP_NORETRY | __GFP_NOWARN,
		.reason = MR_SYSCALL,
	};
	LIST_HEAD(list);

	/* Not lru_add_drain_all(): a guest must not be able to interrupt every CPU of the host. */
	lru_add_drain();
	find_strays(mm, start, end, node, &list);
	if (migrate_pages(&list, alloc_migration_target, NULL, (unsigned long)&target, MIGRATE_SYNC,
			  MR_SYSCALL, NULL))
		putback_movable_pages(&list);
}

/* Backs the range from @node. Returns -EBUSY if some of it stayed elsewhere. */
int ptlocal_vm_place(struct ptlocal_vm *vm, unsigned long start, unsigned long end, int node)
{
	unsigned long strays;

	if (!node_state(node, N_MEMORY) || !node_isset(node, cpuset_current_mems_allowed))
		return -EINVAL;
	if (fault_in_safe_writeable((char __user *)start, end - start))
		return -EFAULT;

	strays = find_strays(vm->mm, start, end, node, NULL);
	if (strays && IS_ENABLED(CONFIG_MIGRATION)) {
		move_strays(vm->mm, start, end, node);
		strays = find_strays(vm->mm, start, end, node, NULL);
	}
	ptlocal_vm_count(vm, node, PTLOCAL_VM_PAGES_PLACED, PHYS_PFN(end - start) - strays);
	return strays ? -EBUSY : 0;
}
EXPORT_SYMBOL_GPL(ptlocal_vm_place);
