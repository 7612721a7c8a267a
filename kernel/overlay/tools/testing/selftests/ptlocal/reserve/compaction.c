// SPDX-License-Identifier: GPL-2.0
/* Which compaction takes blocks apart. */
#include "reserve.h"

/* One group in each of these is whole, so most pageblocks have none. */
#define STRIPE_BYTES	(4 * PMD_BYTES)

/* Not the first page of each group, as compaction may look only at those for free frames. */
static struct span single_pages(struct span whole)
{
	return column(whole.start, whole.count * STRIPE_BYTES / GROUP_BYTES, 1);
}

/* Leaves a third of the home node with one page in eight in use. Returns the whole groups. */
static struct span fragment_node(void)
{
	size_t bytes = KB(node_kb(home_node(), "MemFree")) / 3;
	struct span whole = { NULL, bytes / STRIPE_BYTES, STRIPE_BYTES };

	need_room_for_thp();
	if (whole.count < 4 || bytes > MB(2048))
		skip("fragments a node, which must have from 48 huge pages to 6 GB free");
	start_reserving();
	set_knob(MAX_PERCENT, "100");
	/* Compaction does not see the frames on the CPUs' own lists. */
	set_knob("/proc/sys/vm/percpu_pagelist_high_fraction", "100000");
	bind_memory(home_node());
	whole.start = region_anon(bytes);
	span_write(NULL, single_pages(whole), 1);
	for_each_page(group, whole) {
		span_write(NULL, column((char *)group, 1, 0), 1);
		fill_groups((char *)group, 1);
		expect_that(whole_groups((char *)group, 1), ==, 1);
	}
	/* This frees the unused pages. */
	configure(0, "reserve=off");
	wait_until(KB(node_kb(home_node(), "MemFree")) > bytes * 5 / 2);
	return whole;
}

/* Returns how many of the groups moved, once a run has moved the single pages among them. */
static size_t compact_proactively(struct span whole)
{
	struct span single = single_pages(whole);
	uint64_t *frames = span_frames(whole), *single_frames = span_frames(single);
	long scanned = vm_event("compact_daemon_migrate_scanned");

	set_knob("/proc/sys/vm/compaction_proactiveness", "100");
	/* kcompactd counts its work when it has finished with a zone. */
	wait_until(span_moved(single, single_frames) > single.count / 8 &&
		   vm_event("compact_daemon_migrate_scanned") > scanned);
	return span_moved(whole, frames);
}

ONCE(proactive_compaction_leaves_blocks)
{
	struct span whole = fragment_node();

	configure(0, "reserve=on");
	expect_that(compact_proactively(whole), ==, 0);
}

ONCE(proactive_compaction_moves_others)
{
	expect_that(compact_proactively(fragment_node()), >, 0);
}

ONCE(requested_compaction_moves_blocks)
{
	struct span whole = fragment_node();
	uint64_t *frames = span_frames(whole);

	configure(0, "reserve=on");
	write_file(text(NODE_DIR "node%d/compact", home_node()), "1");
	expect_that(span_moved(whole, frames), >, 0);
}
