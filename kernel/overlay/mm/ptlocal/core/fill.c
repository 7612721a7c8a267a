// SPDX-License-Identifier: GPL-2.0
/*
 * Adds entries to a replica.
 *
 * After a fill for an access that the canonical tree allows, the replica allows
 * it too, whether or not there was memory. A fill holds the VMA or mmap lock,
 * which keeps its canonical path, and runs under RCU, which keeps the replica.
 * It leaves RCU only to allocate a table, and then starts again from the root.
 */
#include <linux/hugetlb.h>

#include "core.h"

#include <trace/events/ptlocal.h>

enum fill_kind {
	FILL_READ,	/* this replica missed on a read */
	FILL_WRITE,	/* or on a write */
	FILL_FOLLOW,	/* another did: make sure that this one has the table */
	FILL_AHEAD,	/* nobody did: fill what can be filled */
};

struct fill {
	struct vm_area_struct *vma;
	unsigned long addr;
	enum fill_kind kind;
	struct ptlocal_pair at;		/* how far the descent has come */
	struct ptdesc *table;		/* a table that it asked for */
	bool no_memory;			/* it asked in vain */
	bool changed;			/* apart from @entries */
	unsigned int entries;
};

static bool is_miss(const struct fill *fill)
{
	return fill->kind == FILL_READ || fill->kind == FILL_WRITE;
}

static bool is_locked(const struct fill *fill)
{
	return fill->vma->vm_flags & VM_LOCKED;
}

/* Sets the dirty bit for a write, as hardware does when it walks the canonical entry. */
static void touch(const struct fill *fill, unsigned long *canon)
{
	if (fill->kind == FILL_WRITE)
		arch_ptlocal_touch(canon, true);
}

/* Under the lock of a table that is about to need the write accessors' hooks. */
static void start_syncing(const struct fill *fill)
{
	struct mm_struct *mm = fill->vma->vm_mm;

	if (!READ_ONCE(mm->ptlocal_maps_pages))
		WRITE_ONCE(mm->ptlocal_maps_pages, true);
}

/* Returns true if that changed @slot. */
static __always_inline bool copy_entry(unsigned long *canon, unsigned long *slot, int level)
{
	unsigned long entry = arch_ptlocal_derive(READ_ONCE(*canon)), old;

	if (!entry)
		return false;
	old = READ_ONCE(*slot);
	entry |= old & ARCH_PTLOCAL_ACCESSED;
	if (entry == old)
		return false;
	ptlocal_set(slot, level, entry);
	return true;
}

/* The aligned window of 2^prefetch entries around the address, inside the VMA and the table. */
static void prefetch_window(const struct fill *fill, unsigned int *first, unsigned int *last)
{
	struct ptlocal *state = fill->at.replica->state;
	unsigned long size = PMD_SIZE, start;

	if (READ_ONCE(state->mode) != PTLOCAL_EAGER && !is_locked(fill))
		size = PAGE_SIZE << READ_ONCE(state->prefetch);
	start = ALIGN_DOWN(fill->addr, size);

	*first = pte_index(max(start, fill->vma->vm_start));
	*last = pte_index(min(start + size, fill->vma->vm_end) - 1);
}

/* The entry itself, or the write access that it has had since hardware dirtied it. */
static bool lacks(unsigned long *canon, unsigned long *copy, unsigned int i)
{
	return (arch_ptlocal_derive(READ_ONCE(canon[i])) ^ READ_ONCE(copy[i])) &
	       ~ARCH_PTLOCAL_ACCESSED;
}

/* Under the leaf table's lock. */
static void copy_leaf_entries(struct fill *fill, unsigned long *canon, unsigned long *copy)
{
	unsigned int missed = pte_index(fill->addr), entries = 0, i, last;

	touch(fill, canon + missed);
	if (unlikely(fill->vma->vm_flags & VM_SHARED) && is_miss(fill))
		ptlocal_dirty_ahead(fill->vma, canon, fill->addr, fill->kind == FILL_WRITE);
	if (unlikely(is_locked(fill)))
		virt_to_ptdesc(copy)->ptlocal_tag |= PTLOCAL_TAG_LOCKED;

	/*
	 * The fault may have written its own entry through, so its neighbour tells
	 * whether the copy lacks more. After a first touch it does not.
	 */
	if (is_miss(fill) && copy[missed] && !lacks(canon, copy, missed ^ 1))
		i = last = missed;
	else
		prefetch_window(fill, &i, &last);

	for (; i <= last; i++)
		entries += copy_entry(canon + i, copy + i, PTLOCAL_PTE);
	fill->entries += entries;
}

/*
 * The same for a @copy that nothing points at yet. In eager mode the copies of a
 * table are alike, and one that is there is quicker to copy than the table.
 */
static void first_leaf_entries(struct fill *fill, unsigned long *canon, unsigned long *copy)
{
	struct ptdesc *sibling = virt_to_ptdesc(canon)->ptlocal_next;
	unsigned int entries = 0, i, last;

	if (!sibling || is_miss(fill) || is_locked(fill) ||
	    READ_ONCE(fill->at.replica->state->mode) != PTLOCAL_EAGER) {
		copy_leaf_entries(fill, canon, copy);
		return;
	}
	prefetch_window(fill, &i, &last);
	memcpy(copy + i, (unsigned long *)ptdesc_address(sibling) + i,
	       (last - i + 1) * sizeof(*copy));
	for (; i <= last; i++)
		entries += !!copy[i];
	fill->entries += entries;
}

/* The replica had a copy of the leaf table a moment ago. */
static void refill_leaf(struct fill *fill, unsigned long *pmd)
{
	struct ptdesc *copy;
	spinlock_t *ptl;
	pte_t *pte;

	pte = pte_offset_map_lock(fill->vma->vm_mm, (pmd_t *)pmd, fill->addr, &ptl);
	if (!pte)
		return;

	copy = ptlocal_find_copy(fill->at.replica, ptlocal_table_of(pte));
	if (copy)
		copy_leaf_entries(fill, ptlocal_table_of(pte), ptdesc_address(copy));
	pte_unmap_unlock(pte, ptl);
}

/* Whether a copy of this canonical table would serve @replica better than a link. */
bool ptlocal_wants_copy(struct ptlocal_replica *replica, unsigned long *leaf_table)
{
	struct ptlocal *state = replica->state;

	if (READ_ONCE(replica->short_of_memory))
		return false;
	if (ptlocal_copies_every_table(state))
		return true;
	if (READ_ONCE(state->mode) == PTLOCAL_UPPER)
		return false;
	/* Within one node there is no telling where a canonical table is. */
	return ptlocal_forces_copy() || ptlocal_node_is_split() ||
	       page_to_nid(virt_to_page(leaf_table)) != replica->node;
}

/* The first page from the address on speaks for the table. */
static bool prefers_link(const struct fill *fill, unsigned long *leaf_table)
{
	unsigned int i;

	for (i = pte_index(fill->addr); i < PTRS_PER_PTE; i++) {
		unsigned long entry = READ_ONCE(leaf_table[i]);

		if (arch_ptlocal_present(entry))
			return arch_ptlocal_prefers_link(entry) && !ptlocal_forces_copy();
	}
	return false;
}

/* Other processes may come to write this PMD table, and would not sync our copy. */
static bool pmd_table_is_shareable(const struct fill *fill)
{
	unsigned long base = fill->addr & PUD_MASK;

	return is_vm_hugetlb_page(fill->vma) && (fill->vma->vm_flags & VM_MAYSHARE) &&
	       range_in_vma(fill->vma, base, base + PUD_SIZE);
}

/* Such pages may be writable and clean, and a copy would fault to have them dirtied. */
static bool is_locked_and_shared(const struct fill *fill)
{
	return !(~fill->vma->vm_flags & (VM_LOCKED | VM_SHARED | VM_WRITE));
}

/* Whether to link to the canonical @table, one level down, instead of copying it. */
static bool should_link(const struct fill *fill, unsigned long *table)
{
	if (fill->no_memory || READ_ONCE(fill->at.replica->state->mode) == PTLOCAL_ROOT_ONLY)
		return true;

	switch (fill->at.level) {
	case PTLOCAL_PMD:
		return is_vm_hugetlb_page(fill->vma) || is_locked_and_shared(fill) ||
		       !ptlocal_wants_copy(fill->at.replica, table) || prefers_link(fill, table);
	case PTLOCAL_PUD:
		return pmd_table_is_shareable(fill);
	default:
		return false;
	}
}

/* Hangs the fill's new table from @slot, as the copy of the table under @canon. */
static void attach(struct fill *fill, unsigned long *canon, unsigned long *slot)
{
	unsigned long *table = arch_ptlocal_table(READ_ONCE(*canon));
	unsigned long *copy = ptdesc_address(fill->table);
	int level = fill->at.level;

	fill->table->pt_index = ALIGN_DOWN(fill->addr, ptlocal_span(level));
	if (level == PTLOCAL_PMD) {
		spinlock_t *ptl = ptlocal_lock_leaf(fill->vma->vm_mm, canon);

		start_syncing(fill);
		first_leaf_entries(fill, table, copy);
		ptlocal_chain_add(table, fill->table);
		spin_unlock(ptl);
	} else {
		/* Whatever was here may have a flush pending, for any part of the range. */
		if (*slot)
			memset_l(copy, ARCH_PTLOCAL_TOMBSTONE, PTRS_PER_PTE);
		ptlocal_chain_add(table, fill->table);
	}

	ptlocal_set(slot, level, arch_ptlocal_table_entry(copy) | ARCH_PTLOCAL_PRIVATE);
	fill->table = NULL;
}

static bool has_table(const struct fill *fill)
{
	return fill->table && ptlocal_level_of(fill->table) == fill->at.level - 1 &&
	       page_to_nid(ptdesc_page(fill->table)) == fill->at.replica->node;
}

static bool lock_and_extend(struct fill *fill, unsigned long *canon, unsigned long *slot,
			    bool may_attach)
{
	int level = fill->at.level;
	spinlock_t *lock = ptlocal_lockptr(fill->vma->vm_mm, canon, level);
	unsigned long entry;
	bool done = true;

	spin_lock(lock);
	if (unlikely(ptlocal_is_pruned(READ_ONCE(*slot)))) {
		arch_ptlocal_flush_replica(fill->at.replica);
		ptlocal_prune_end(&fill->at, slot - fill->at.copy, false);
	}
	entry = READ_ONCE(*canon);
	if (arch_ptlocal_is_table(*slot)) {
		/* Another thread was quicker. */
	} else if (!arch_ptlocal_is_table(entry)) {
		touch(fill, canon);
		if (copy_entry(canon, slot, level)) {
			start_syncing(fill);
			fill->entries++;
		}
	} else if (should_link(fill, arch_ptlocal_table(entry))) {
		ptlocal_set(slot, level, arch_ptlocal_table_entry(arch_ptlocal_table(entry)));
		ptlocal_count(fill->at.replica, PTLOCAL_LINKS, 1);
		fill->changed = true;
	} else if (may_attach && has_table(fill)) {
		attach(fill, canon, slot);
		fill->changed = true;
	} else {
		done = false;
	}
	spin_unlock(lock);
	return done;
}

/*
 * Makes the private entry at the current level stand for the canonical one.
 * Returns false if that takes a table which the fill does not have.
 */
static bool extend(struct fill *fill, unsigned long *canon, unsigned long *slot)
{
	unsigned long entry = READ_ONCE(*canon);
	spinlock_t *outer;
	bool done;

	if (!arch_ptlocal_present(entry))
		return true;
	if (fill->at.level != PTLOCAL_PUD || !arch_ptlocal_is_table(entry) ||
	    should_link(fill, NULL))
		return lock_and_extend(fill, canon, slot, fill->at.level != PTLOCAL_PUD);

	/* Chaining a PMD table takes its own lock, which ranks above its parent's. */
	outer = ptlocal_lockptr(fill->vma->vm_mm, arch_ptlocal_table(entry), PTLOCAL_PMD);
	spin_lock(outer);
	done = lock_and_extend(fill, canon, slot, true);
	spin_unlock(outer);
	return done;
}

/* Returns false if it stopped for want of a table below the current level. */
static bool descend(struct fill *fill, struct ptlocal_replica *replica)
{
	struct ptlocal_pair *at = &fill->at;

	if (!smp_load_acquire(&replica->live) || !ptlocal_root_pair(replica, at)) /* build() */
		return true;

	for (;;) {
		unsigned int i = ptlocal_index(fill->addr, at->level);
		unsigned long entry = READ_ONCE(at->copy[i]);

		if (!arch_ptlocal_is_table(entry)) {
			if (fill->kind == FILL_FOLLOW && arch_ptlocal_present(entry))
				return true;
			if (!extend(fill, at->canon + i, at->copy + i))
				return false;
		} else if (at->level == PTLOCAL_PMD && ptlocal_is_private(entry) &&
			   fill->kind != FILL_FOLLOW) {
			refill_leaf(fill, at->canon + i);
		}

		if (at->level == PTLOCAL_PMD || !ptlocal_child_pair(at, i, at))
			return true;
	}
}

static void note_table(struct ptlocal_replica *replica, struct vm_area_struct *vma, int level,
		       unsigned long addr, struct ptdesc *table)
{
	const struct ptlocal_table_source *source = READ_ONCE(replica->state->source);

	if (source && source->added)
		source->added(replica, vma, level, addr, ptdesc_page(table));
}

/* Returns the level of the lowest entry above the leaves that it looked at. */
static int fill_replica(struct ptlocal_replica *replica, struct vm_area_struct *vma,
			unsigned long addr, enum fill_kind kind)
{
	struct fill fill = {
		.vma = vma,
		.addr = addr,
		.kind = kind,
		.at.level = arch_ptlocal_top_level(),
	};
	/* A program that locks its memory may be the one that reclaim would wait for. */
	bool may_reclaim = !(vma->vm_flags & VM_LOCKED);

	for (;;) {
		struct ptdesc *offered = fill.table;
		int level = fill.at.level - 1;
		bool done;

		rcu_read_lock();
		done = descend(&fill, replica);
		rcu_read_unlock();

		if (fill.table)
			ptlocal_table_free(fill.table);
		else if (offered)
			note_table(replica, vma, level, addr, offered);
		if (done)
			break;
		fill.table = ptlocal_table_alloc(replica, fill.at.level - 1, addr, may_reclaim);
		fill.no_memory = !fill.table;
	}

	if (fill.changed || fill.entries) {
		ptlocal_count(replica, PTLOCAL_FILLS, 1);
		ptlocal_count(replica, PTLOCAL_ENTRIES_FILLED, fill.entries);
		trace_ptlocal_fill(vma->vm_mm, ptlocal_domain_of(replica), addr, fill.entries);
	}
	return fill.at.level;
}

/* Most faults leave nothing to fill, and this tells so without a lock. */
static __always_inline unsigned long entry_for(struct ptlocal_replica *replica, unsigned long addr)
{
	const unsigned long *root;

	guard(rcu)();
	root = READ_ONCE(replica->root);
	return root ? ptlocal_lookup(root, addr) : 0;
}

static noinline void fill_after_fault(struct ptlocal *state, struct vm_area_struct *vma,
				      unsigned long addr, unsigned int flags)
{
	struct ptlocal_replica *own, *other;
	bool write = flags & FAULT_FLAG_WRITE;

	/* Another process's fault says nothing of where this one runs. */
	if (vma->vm_mm != current->mm)
		return;

	/* If the task moves meanwhile, it only misses again. */
	if (ptlocal_active_tracker(state) && ptlocal_refill(state, addr, write))
		return;
	own = ptlocal_route(state, raw_smp_processor_id());
	if (own && !ptlocal_is_link(entry_for(own, addr)))
		fill_replica(own, vma, addr, write ? FILL_WRITE : FILL_READ);

	if (READ_ONCE(state->mode) != PTLOCAL_EAGER && !(vma->vm_flags & VM_LOCKED))
		return;
	for_each_replica(other, state) {
		if (other != own && READ_ONCE(other->live) &&
		    !arch_ptlocal_present(entry_for(other, addr)))
			fill_replica(other, vma, addr, FILL_FOLLOW);
	}
}

void __ptlocal_fault(struct vm_area_struct *vma, unsigned long addr, unsigned int flags)
{
	struct ptlocal *state = vma->vm_mm->ptlocal;
	void (*after_fault)(struct ptlocal *state);

	if (ptlocal_storms_are(PTLOCAL_STORMS_FORCED))
		ptlocal_force_storm(state, addr);
	if (READ_ONCE(vma->vm_mm->ptlocal_only_node) != NUMA_NO_NODE) {
		if (mm_pgtables_bytes(vma->vm_mm) != READ_ONCE(state->table_bytes))
			ptlocal_check_only_node(state, vma, addr);
		return;
	}
	after_fault = READ_ONCE(state->after_fault);
	if (after_fault)
		after_fault(state);
	fill_after_fault(state, vma, addr, flags);
}

/* Under the mmap lock. Returns the level of the lowest entry above the leaves that it looked at. */
int ptlocal_fill_unasked(struct ptlocal_replica *replica, struct vm_area_struct *vma,
			 unsigned long addr)
{
	return fill_replica(replica, vma, addr, FILL_AHEAD);
}
