// SPDX-License-Identifier: GPL-2.0
/* Makes reservations, and looks at where the pages went. */
#include "reserve.h"

static void grow_stack(void)
{
	char room[KB(64)];

	for (size_t i = 0; i < sizeof(room); i += KB(1))
		WRITE_ONCE(room[i], 0);
}

void start_reserving(void)
{
	static void *heap;

	need_root();
	need_feature("reserve");
	/* Compaction would end the reservations of groups that are not yet whole. */
	set_knob("/proc/sys/vm/compaction_proactiveness", "0");
	grow_stack();
	WRITE_ONCE(heap, malloc(1));
	must(mlockall(MCL_CURRENT));
	must(munlockall());
	configure(0, "reserve=on");
}

struct span column(char *start, size_t count, int page)
{
	return (struct span){ start + PAGES(page), count, GROUP_BYTES };
}

char *reserve_groups(size_t count)
{
	char *start = region_anon(count * GROUP_BYTES);
	long before = reserved();

	span_write(NULL, column(start, count, 0), 1);
	expect_that(reserved() - before, ==, UNUSED(count));
	return start;
}

void hold_groups(void *count)
{
	start_reserving();
	reserve_groups((size_t)count);
}

void fill_groups(char *start, size_t count)
{
	for (int page = 1; page < GROUP_PAGES; page++)
		span_write(NULL, column(start, count, page), 1 + page);
	for (int page = 0; page < GROUP_PAGES; page++)
		span_expect(NULL, column(start, count, page), 1 + page);
}

size_t whole_groups(char *start, size_t count)
{
	int fd = must(open("/proc/self/pagemap", O_RDONLY));
	uint64_t entries[GROUP_PAGES];
	size_t whole = 0;

	must(lseek(fd, (uintptr_t)start / PAGE_BYTES * sizeof(*entries), SEEK_SET));
	while (count--) {
		int page = 0;
		uint64_t base;

		expect_that(must(read(fd, entries, sizeof(entries))), ==, sizeof(entries));
		base = entries[0] & PAGEMAP_PFN & -GROUP_PAGES;
		while (page < GROUP_PAGES && entries[page] & PAGEMAP_PRESENT &&
		       (entries[page] & PAGEMAP_PFN) == base + page)
			page++;
		whole += page == GROUP_PAGES;
	}
	close(fd);
	return whole;
}

long node_kb(int node, const char *key)
{
	return read_key(text(NODE_DIR "node%d/meminfo", node), text("Node %d %s", node, key));
}
