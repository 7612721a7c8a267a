/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks of the page-table accessors. They stand apart from <linux/ptlocal.h>
 * because nearly every file includes them.
 *
 * Call each under the lock of the entry's table, and those for a write after it
 * and before the TLB flush. None sleeps or allocates.
 */
#ifndef _LINUX_PTLOCAL_SYNC_H
#define _LINUX_PTLOCAL_SYNC_H

#include <linux/jump_label.h>
#include <linux/mm_types.h>

#ifdef CONFIG_PTLOCAL
DECLARE_STATIC_KEY_FALSE(ptlocal_key);

/**
 * ptlocal_in_use() - whether an address space may have replicas
 * @mm: the address space, or NULL
 *
 * Return: false if it certainly has none.
 */
static __always_inline bool ptlocal_in_use(const struct mm_struct *mm)
{
	return static_branch_unlikely(&ptlocal_key) && mm && READ_ONCE(mm->ptlocal);
}

static __always_inline bool ptlocal_maps_pages(const struct mm_struct *mm)
{
	/* The compiler would keep the static branch, as an instruction in fork's loop. */
	if (statically_true(!mm))
		return false;
	/* Under a table's lock, false means that no write to that table concerns a replica. */
	return static_branch_unlikely(&ptlocal_key) && mm && data_race(mm->ptlocal_maps_pages);
}
#else
static __always_inline bool ptlocal_in_use(const struct mm_struct *mm) { return false; }
static __always_inline bool ptlocal_maps_pages(const struct mm_struct *mm) { return false; }
#endif

/*
 * A file that defines PTLOCAL_CALLER_SYNCS first gets accessors without hooks. It
 * may change only permissions, as arm64 needs a break in the copies for the rest.
 */
#ifdef PTLOCAL_CALLER_SYNCS
#define PTLOCAL_ACCESSORS_SYNC	false
#else
#define PTLOCAL_ACCESSORS_SYNC	true
#endif

unsigned long __ptlocal_sync(void *entry);
void __ptlocal_sync_entries(pte_t *first, unsigned int nr);
bool __ptlocal_sync_aged(void *entry);
void __ptlocal_collect_young(void *first, unsigned int nr);

/**
 * ptlocal_sync() - pass a write on to the copies of a table
 * @mm: the address space, or NULL
 * @entry: the canonical entry that was written, at any level
 */
static __always_inline void ptlocal_sync(struct mm_struct *mm, void *entry)
{
	if (PTLOCAL_ACCESSORS_SYNC && ptlocal_maps_pages(mm))
		__ptlocal_sync(entry);
}

/**
 * ptlocal_sync_exchanged() - as ptlocal_sync(), for an accessor that returns the old value
 * @mm: the address space, or NULL
 * @entry: the canonical entry that was written
 * @old: what it held, as a pte_t, pmd_t or pud_t
 *
 * Return: @old, marked accessed if the page was used through a copy.
 */
#define ptlocal_sync_exchanged(mm, entry, old) ({			\
	union { typeof(old) typed; unsigned long bits; } __old = { (old) }; \
									\
	if (PTLOCAL_ACCESSORS_SYNC && ptlocal_maps_pages(mm))		\
		__old.bits |= __ptlocal_sync(entry);			\
	__old.typed;							\
})

/**
 * ptlocal_sync_aged() - as ptlocal_sync(), but also clear the accessed bit in the copies
 * @mm: the address space, or NULL
 * @entry: the canonical entry whose accessed bit was cleared
 *
 * Return: whether the page was used through a copy.
 */
static __always_inline bool ptlocal_sync_aged(struct mm_struct *mm, void *entry)
{
	return ptlocal_maps_pages(mm) && __ptlocal_sync_aged(entry);
}

/**
 * ptlocal_sync_entries() - pass on the writes of a file that defines PTLOCAL_CALLER_SYNCS
 * @mm: the address space
 * @first: the first of the entries, which are all in one leaf table
 * @nr: how many there are
 */
static __always_inline void ptlocal_sync_entries(struct mm_struct *mm, pte_t *first,
						 unsigned int nr)
{
	if (!PTLOCAL_ACCESSORS_SYNC && ptlocal_maps_pages(mm))
		__ptlocal_sync_entries(first, nr);
}

/**
 * ptlocal_collect_young() - mark the entries accessed that were used through a copy
 * @mm: the address space
 * @first: the first of the canonical entries, which are all in one table of any level
 * @nr: how many there are
 *
 * For code that is about to read accessed bits without clearing them.
 */
static __always_inline void ptlocal_collect_young(struct mm_struct *mm, void *first,
						  unsigned int nr)
{
	if (ptlocal_maps_pages(mm))
		__ptlocal_collect_young(first, nr);
}

#endif /* _LINUX_PTLOCAL_SYNC_H */
