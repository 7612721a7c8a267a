/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RESERVE_H
#define RESERVE_H

#include "lib/features.h"

#define GROUP_PAGES	8
#define GROUP_BYTES	PAGES(GROUP_PAGES)
/* More than the kernel records in one sheet. */
#define GROUPS		96

#define MAX_PERCENT		PTL_SYSFS "reserve_max_percent"
#define MIN_FREE_PERCENT	PTL_SYSFS "reserve_min_free_percent"

#define ALSO_REPLICATED	(MODE_ONCE | MODES_ON)

/* The same page of each of @count groups. */
struct span column(char *start, size_t count, int page);
/* Sets reserve=on. It first populates all that is mapped, to keep that out of the counters. */
void start_reserving(void);
/* New memory with one page of each group touched, and the other seven reserved. */
char *reserve_groups(size_t count);
/* Both of these, for a child. */
void hold_groups(void *count);
/* Touches the rest of that memory, and verifies all of it. */
void fill_groups(char *start, size_t count);
/* How many groups have their pages in order in one aligned block. */
size_t whole_groups(char *start, size_t count);
/* A line of a node's meminfo. */
long node_kb(int node, const char *key);

#define reserved()	counter(0, "reserved_pages")
#define UNUSED(groups)	((long)(groups) * (GROUP_PAGES - 1))

#endif
