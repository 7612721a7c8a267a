// SPDX-License-Identifier: GPL-2.0
/* Mappings lie where stock Linux puts them, whichever node asks. */
#include "interface.h"

static long map_page(void *hint)
{
	return must(mmap(hint, PAGE_BYTES, PROT_RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

/* A JIT maps code, then asks for its data right behind it, and needs the two to be near. */
CASE(addresses_are_linux_own)
{
	struct worker *worker = worker_start(remote_node());

	for (int i = 0; i < 64; i++) {
		char *here = (char *)map_page(NULL), *next = (char *)map_page(NULL);

		must(munmap(next, PAGE_BYTES));
		expect_that(worker_call(worker, map_page, NULL), ==, next);
		must(munmap(next, PAGE_BYTES));
		/* A hint that is taken gives the same place. */
		expect_that(map_page(here), ==, next);
	}
}
