/* SPDX-License-Identifier: GPL-2.0 */
/* A record for each user page that was touched, by address space. None is ever freed. */
#ifndef WATCH_PAGES_H
#define WATCH_PAGES_H

#include "guest.h"

/* The sets of CPUs are masks. */
struct page {
	uint64_t address, frame;
	/* Who touched it since a shootdown last flushed it there. With PCID, they may have it. */
	uint32_t used;
	/* Who also has not emptied its TLB since, and who of those wrote to it. */
	uint32_t held, written;
	uint8_t shift;
	/* For a CPU whose entry is stale, 1 more than the CPU whose shootdown must remove it. */
	uint8_t due[MAX_CPUS];
};

/* The root of a radix tree, for the address space that Linux keeps at @mm. */
struct space {
	uint64_t mm;
	void *pages;
	struct space *next;
};

struct space *find_space(uint64_t mm);
struct page *find_page(struct space *space, uint64_t address);

/* Calls @visit for the pages that overlap the range and that some CPU has used. */
void visit_pages(struct space *space, uint64_t start, uint64_t end,
		 void (*visit)(struct page *page, unsigned int cpu), unsigned int cpu);

#endif
