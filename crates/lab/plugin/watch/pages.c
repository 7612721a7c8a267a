// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <stdlib.h>

#include "pages.h"

#define BITS		5
#define FANOUT		(1 << BITS)
/* The bits of an address from here up choose the slot of the root. */
#define TOP_SHIFT	(PAGE_SHIFT + (ADDRESS_BITS - PAGE_SHIFT) / BITS * BITS)

static void *zeroed(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		err(1, "the plugin cannot note a page");
	return memory;
}

struct space *find_space(uint64_t mm)
{
	static struct space *spaces;
	struct space *space = spaces;

	while (space && space->mm != mm)
		space = space->next;
	if (!space) {
		space = zeroed(sizeof(*space));
		*space = (struct space){ .mm = mm, .next = spaces };
		spaces = space;
	}
	return space;
}

struct page *find_page(struct space *space, uint64_t address)
{
	void **slot = &space->pages;
	struct page *page;

	for (int shift = TOP_SHIFT; shift >= PAGE_SHIFT; shift -= BITS) {
		*slot = *slot ?: zeroed(FANOUT * sizeof(*slot));
		slot = (void **)*slot + (address >> shift) % FANOUT;
	}
	page = *slot ?: zeroed(sizeof(*page));
	page->address = address >> PAGE_SHIFT << PAGE_SHIFT;
	*slot = page;
	return page;
}

struct visitor {
	uint64_t start, end;
	void (*visit)(struct page *page, unsigned int cpu);
	unsigned int cpu;
};

static void descend(const struct visitor *visitor, void **slots, uint64_t address, int shift)
{
	for (int i = 0; slots && i < FANOUT && address < visitor->end; i++) {
		address += 1UL << shift;
		if (!slots[i] || address <= visitor->start)
			continue;
		if (shift > PAGE_SHIFT)
			descend(visitor, slots[i], address - (1UL << shift), shift - BITS);
		else if (((struct page *)slots[i])->used)
			visitor->visit(slots[i], visitor->cpu);
	}
}

void visit_pages(struct space *space, uint64_t start, uint64_t end,
		 void (*visit)(struct page *page, unsigned int cpu), unsigned int cpu)
{
	descend(&(struct visitor){ start, end, visit, cpu }, space->pages, 0, TOP_SHIFT);
}
