// SPDX-License-Identifier: GPL-2.0
/*
 * The extents for a VM's second-level tables, by tree and guest-physical address.
 *
 * These tables cannot be moved, and KVM frees and remakes them freely. So an
 * extent's pages are only lent, and a tree that is older than its extents is built anew.
 *
 * extents_lock nests inside mmu_lock. Only the VM's worker adds extents, but
 * they may be dropped at any time, which changes the epoch.
 */
#include <linux/export.h>
#include <linux/seq_file.h>

#include "extent.h"
#include "ordered.h"

/*
 * Cuts @range short where an extent starts or ends. Returns how many it may
 * get: 0 if it has one.
 */
static unsigned int clip(struct ptlocal_vm *vm, unsigned int tree, struct ptlocal_range *range)
{
	struct ptlocal_extent *extent;
	unsigned int room;
	bool covered;

	spin_lock(&vm->extents_lock);
	extent = ptlocal_extents_next(&vm->extents[tree], range->level, range->first);
	covered = extent && extent->range.first <= range->first;
	if (extent)
		range->end = min(range->end, covered ? extent->range.end : extent->range.first);
	room = covered ? 0 : ptlocal_extents_room(&vm->extents[tree]);
	spin_unlock(&vm->extents_lock);
	return room;
}

/* A part that got no memory is left out, for the caller to try again. */
static int add_extents(struct ptlocal_vm *vm, unsigned int tree, int node,
		       struct ptlocal_range range, unsigned int room)
{
	unsigned long epoch = READ_ONCE(vm->epoch);
	struct ptlocal_extent *extent, *next;
	LIST_HEAD(extents);
	int outcome = 0;

	if (!ptlocal_extents_make(vm->mm, node, range, room, &extents))
		return PTLOCAL_VM_ORDER_FAILED;

	spin_lock(&vm->extents_lock);
	list_for_each_entry_safe(extent, next, &extents, list) {
		if (!extent->range.backed) {
			outcome |= PTLOCAL_VM_ORDER_FAILED;
		} else if (vm->ordered && vm->epoch == epoch && node_isset(node, vm->allowed)) {
			list_move(&extent->list, &vm->extents[tree]);
			outcome |= PTLOCAL_VM_ORDER_ADDED;
		}
	}
	spin_unlock(&vm->extents_lock);
	ptlocal_extents_free(&extents);
	return outcome;
}

/* Gives @tree extents on @node for a memslot, if that is large. It may sleep for long. */
int ptlocal_vm_order(struct ptlocal_vm *vm, unsigned int tree, int node, u64 start, u64 end)
{
	struct ptlocal_range range = {};
	unsigned int room;
	int outcome = 0;

	if (end - start < PTLOCAL_LARGE)
		return 0;
	for (range.level = PTLOCAL_PTE; range.level <= PTLOCAL_PMD; range.level++) {
		unsigned long limit = ptlocal_table_number(end - 1, range.level) + 1;

		range.first = ptlocal_table_number(start, range.level);
		for (; range.first < limit; range.first = range.end) {
			range.end = min(limit, range.first + PTLOCAL_EXTENT_MAX);
			room = clip(vm, tree, &range);
			if (room)
				outcome |= add_extents(vm, tree, node, range, room);
			cond_resched();
		}
	}
	return outcome;
}
EXPORT_SYMBOL_GPL(ptlocal_vm_order);

/* Saves a memslot's extents from the next ptlocal_vm_prune(), if it is large. It may sleep. */
void ptlocal_vm_keep(struct ptlocal_vm *vm, unsigned int tree, u64 start, u64 end)
{
	struct ptlocal_extent *extent;

	if (end - start < PTLOCAL_LARGE)
		return;
	spin_lock(&vm->extents_lock);
	list_for_each_entry(extent, &vm->extents[tree], list) {
		if (extent->range.first <= ptlocal_table_number(end - 1, extent->range.level) &&
		    extent->range.end > ptlocal_table_number(start, extent->range.level))
			extent->wanted = true;
	}
	spin_unlock(&vm->extents_lock);
	cond_resched();
}
EXPORT_SYMBOL_GPL(ptlocal_vm_keep);

/* A new extent brings back the places that were given up, but makes holes of the tables in this. */
static bool is_worth_replacing(const struct ptlocal_extent *extent)
{
	unsigned long places = extent->range.end - extent->range.first;
	unsigned long lost = places - extent->nr_lent - READ_ONCE(extent->nr_unused);

	return lost > extent->nr_lent && ptlocal_node_can_spare(extent->range.node, places);
}

/*
 * Drops the extents of @tree that were not kept since the last call, are outside the
 * cpuset, or should be made again.
 */
void ptlocal_vm_prune(struct ptlocal_vm *vm, unsigned int tree)
{
	struct ptlocal_extent *extent, *next;
	LIST_HEAD(dead);

	spin_lock(&vm->extents_lock);
	list_for_each_entry_safe(extent, next, &vm->extents[tree], list) {
		if (!extent->wanted || !node_isset(extent->range.node, vm->allowed) ||
		    is_worth_replacing(extent))
			list_move(&extent->list, &dead);
		extent->wanted = false;
	}
	spin_unlock(&vm->extents_lock);
	ptlocal_extents_free(&dead);
}
EXPORT_SYMBOL_GPL(ptlocal_vm_prune);

/* Drops all extents of @tree. The tables that it has stay where they are. */
void ptlocal_vm_unorder(struct ptlocal_vm *vm, unsigned int tree)
{
	LIST_HEAD(dead);

	spin_lock(&vm->extents_lock);
	WRITE_ONCE(vm->epoch, vm->epoch + 1);
	list_splice_init(&vm->extents[tree], &dead);
	spin_unlock(&vm->extents_lock);
	ptlocal_extents_free(&dead);
}
EXPORT_SYMBOL_GPL(ptlocal_vm_unorder);

/* Under ptlocal.lock, or once the VM is off the list. */
void ptlocal_vm_set_ordered(struct ptlocal_vm *vm, bool ordered)
{
	unsigned int tree;

	if (vm->ordered == ordered)
		return;
	WRITE_ONCE(vm->ordered, ordered);
	/* Also when it is turned on, so that the epoch changes after the setting has. */
	for (tree = 0; tree < PTLOCAL_VM_TREES; tree++)
		ptlocal_vm_unorder(vm, tree);
}

/*
 * The page where a table belongs, charged but not zeroed, or NULL. It does not
 * sleep. Before the page is freed, ptlocal_vm_takes_back() must be asked.
 */
struct page *ptlocal_vm_borrow(struct ptlocal_vm *vm, unsigned int tree, int level, u64 addr)
{
	unsigned long number = ptlocal_table_number(addr, level);
	struct ptlocal_extent *extent;
	struct page *page;

	spin_lock(&vm->extents_lock);
	extent = ptlocal_extents_find(&vm->extents[tree], level, number);
	page = extent ? ptlocal_extent_lend(extent, number) : NULL;
	spin_unlock(&vm->extents_lock);
	return page;
}
EXPORT_SYMBOL_GPL(ptlocal_vm_borrow);

/* Returns false if a table that is no longer used is the caller's to free. Any context. */
bool ptlocal_vm_takes_back(struct page *page)
{
	return ptlocal_extent_takes_back(page);
}
EXPORT_SYMBOL_GPL(ptlocal_vm_takes_back);

/* Returns how many tables of @range are not in their place, and counts the others. */
static unsigned long count_holes(struct ptlocal_vm *vm, unsigned int tree,
				 const struct ptlocal_range *range, unsigned long *tables)
{
	unsigned long number, holes = 0;

	*tables = 0;
	for (number = range->first; number < range->end; number++) {
		phys_addr_t table = vm->find_table(vm, tree, range->level,
						   ptlocal_table_address(number, range->level));

		if (table && ptlocal_in_place(range, number, PHYS_PFN(table)))
			++*tables;
		else if (table)
			holes++;
		cond_resched();
	}
	return holes;
}

/* Whether a table of @tree has an extent, and is not in it. It may sleep. */
bool ptlocal_vm_has_holes(struct ptlocal_vm *vm, unsigned int tree)
{
	unsigned long tables;
	int level;

	for (level = PTLOCAL_PTE; level <= PTLOCAL_PMD; level++) {
		struct ptlocal_range range = { .level = level };

		while (ptlocal_next_range(&vm->extents[tree], &vm->extents_lock, &range)) {
			if (count_holes(vm, tree, &range, &tables))
				return true;
		}
	}
	return false;
}
EXPORT_SYMBOL_GPL(ptlocal_vm_has_holes);

static void show_level(struct seq_file *m, struct ptlocal_vm *vm, unsigned int tree, int level)
{
	struct ptlocal_range range = { .level = level };

	while (ptlocal_next_range(&vm->extents[tree], &vm->extents_lock, &range)) {
		phys_addr_t root = vm->find_table(vm, tree, PTLOCAL_VM_ROOT, 0);
		unsigned long tables, holes;

		if (!root)
			return;
		holes = count_holes(vm, tree, &range, &tables);
		ptlocal_show_range(m, root, &range, tables, holes, true);
	}
}

void ptlocal_vm_show_ranges(struct seq_file *m, struct ptlocal_vm *vm)
{
	unsigned int tree;

	for (tree = 0; tree < PTLOCAL_VM_TREES; tree++) {
		show_level(m, vm, tree, PTLOCAL_PTE);
		show_level(m, vm, tree, PTLOCAL_PMD);
	}
}
