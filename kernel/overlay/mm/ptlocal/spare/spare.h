/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Spare pages: set aside for a process by a feature, and not yet used. They come
 * in sets, which are capped for each cgroup and can be taken back at any time.
 */
#ifndef _MM_PTLOCAL_SPARE_H
#define _MM_PTLOCAL_SPARE_H

#include "../core/core.h"

/* limit.c */

struct ptlocal_spare_limit;

extern unsigned int ptlocal_spare_max_percent;

struct ptlocal_spare_limit *ptlocal_spare_limit_get(struct mm_struct *mm);
bool ptlocal_spare_limit_is_for(const struct ptlocal_spare_limit *limit, struct mm_struct *mm);
void ptlocal_spare_limit_put(struct ptlocal_spare_limit *limit);
bool ptlocal_spare_limit_charge(struct ptlocal_spare_limit *limit, unsigned long pages);
void ptlocal_spare_limit_uncharge(struct ptlocal_spare_limit *limit, unsigned long pages);
bool ptlocal_spare_stock_charge(struct ptlocal_spare_limit *limit, unsigned long pages);
void ptlocal_spare_stock_uncharge(struct ptlocal_spare_limit *limit, unsigned long pages);
bool ptlocal_spare_limit_exceeded(const struct ptlocal_spare_limit *limit);

/* spare.c */

/* The most pages that are freed in one hold of a set's lock. */
#define PTLOCAL_RELEASE_MAX	512

/**
 * struct ptlocal_spare - a set of spare pages of one process on one node
 * @lock: guards the owner's record of them, and whether this is listed
 * @node: where they are
 * @listed: from ptlocal_spare_add() to ptlocal_spare_del()
 * @limit: what they count against, while it is listed
 * @list: the node's sets, under the node's lock
 * @release: frees those that lie between two page frames, up to
 *	PTLOCAL_RELEASE_MAX, and returns how many. If none is left it takes the
 *	spare off the list. It is called under @lock and RCU.
 *
 * Its owner tags each page for as long as it is spare, and frees the set by RCU.
 */
struct ptlocal_spare {
	spinlock_t lock;	/* see above */
	int node;
	bool listed;
	struct ptlocal_spare_limit *limit;
	struct list_head list;
	unsigned int (*release)(struct ptlocal_spare *spare, unsigned long start_pfn,
				unsigned long end_pfn);
};

extern unsigned int ptlocal_spare_min_free_percent;

bool ptlocal_node_can_spare(int node, unsigned long pages);
void ptlocal_spare_add(struct ptlocal_spare *spare);
void ptlocal_spare_del(struct ptlocal_spare *spare);
struct page *ptlocal_spare_alloc_contig(unsigned long nr, gfp_t gfp, int node);

#ifdef CONFIG_PTLOCAL_SPARE
int ptlocal_spare_init(void);
#else
static inline int ptlocal_spare_init(void) { return 0; }
#endif

/*
 * A spare page leads to its set. It has no flag to say so, but a second word that differs from
 * the pointer by this, which makes that word no address. Other pages have only the kernel's own
 * pointers there. It is even, as an odd one would mean a tail page.
 */
#define PTLOCAL_SPARE_SEAL	0x70746c6f63616c20UL

static inline void ptlocal_spare_tag(struct page *page, struct ptlocal_spare *spare)
{
	WRITE_ONCE(page->private, (unsigned long)spare);
	WRITE_ONCE(ptlocal_page_head_word(page), (unsigned long)spare ^ PTLOCAL_SPARE_SEAL);
}

/* Under the set's lock, and before the set is handed to RCU. Returns @page. */
static inline struct page *ptlocal_spare_untag(struct page *page)
{
	WRITE_ONCE(page->private, 0);
	WRITE_ONCE(ptlocal_page_head_word(page), 0);
	return page;
}

/* Unused pages count in KReclaimable, and so in MemAvailable. */
static inline void ptlocal_spare_account(const struct ptlocal_spare *spare, long pages)
{
	mod_node_page_state(NODE_DATA(spare->node), NR_KERNEL_MISC_RECLAIMABLE, pages);
}

#endif /* _MM_PTLOCAL_SPARE_H */
