// SPDX-License-Identifier: GPL-2.0
/* A node that is full of page cache, and groups that were filled without a block. */
#include "reserve.h"

#define BYTES		(GROUPS * GROUP_BYTES)
/* What is left of a full node for its page cache and its free memory. */
#define FILLED_BYTES	MB(104)
#define SECONDS_MAX	60

#define regrouped()	counter(0, "reserve_regrouped")

/* Filled across the groups, so that those without a reservation get frames far apart. */
static char *filled_groups(size_t count)
{
	char *start = region_anon(count * GROUP_BYTES);

	span_write(NULL, column(start, count, 0), 1);
	fill_groups(start, count);
	return start;
}

static void await_whole(char *start, size_t count, size_t wanted)
{
	double deadline = seconds_now() + SECONDS_MAX;

	wait_until(whole_groups(start, count) >= wanted || seconds_now() > deadline);
	expect_that(whole_groups(start, count), >=, wanted);
	for (int page = 0; page < GROUP_PAGES; page++)
		span_expect(NULL, column(start, count, page), 1 + page);
}

static void start_without_blocks(void)
{
	set_knob(MIN_FREE_PERCENT, "100");
	start_reserving();
}

CASE(scattered_groups_are_regrouped, .modes = MODE_ONCE | MODE_LAZY)
{
	char *start;

	start_without_blocks();
	start = filled_groups(GROUPS);
	await_whole(start, GROUPS, GROUPS);
	expect_that(counter(0, "reservations"), ==, 0);
	wait_until(node_counter(0, home_node(), "reserve_regrouped") >= GROUPS * GROUP_PAGES);
	expect_that(page_node(start), ==, home_node());
	if (this_mode != MODE_ONCE)
		expect_coherent(column(start, GROUPS, 0), 1);
}

/* The worker goes upwards, so it has seen the others once it has moved the last mapping. */
ONCE(regrouping_leaves_others_alone)
{
	enum { LOCKED, SHARED, TWO_NODES, PARTIAL, KINDS };
	const size_t groups = 4, bytes = groups * GROUP_BYTES;
	struct span spans[KINDS];
	uint64_t *frames[KINDS];
	char *last;

	start_without_blocks();
	configure(0, "reserve=off");
	last = region_anon((KINDS + 1) * bytes);
	for (int kind = 0; kind < KINDS; kind++, last += bytes) {
		spans[kind] = column(last, groups, 0);
		span_write(NULL, spans[kind], 1);
		if (kind == PARTIAL) {
			for (int page = 1; page < GROUP_PAGES - 1; page++)
				span_write(NULL, column(last, groups, page), 1);
		} else {
			fill_groups(last, groups);
		}
		if (kind != SHARED)
			must(madvise(last, bytes, MADV_DONTFORK));
	}
	must(mlock(spans[LOCKED].start, bytes));
	for_each_page(page, spans[TWO_NODES])
		wait_until(try_move_page(page + PAGE_BYTES, remote_node()) == remote_node());
	spawn_parked(NULL, NULL);
	for (int kind = 0; kind < KINDS; kind++)
		frames[kind] = span_frames(spans[kind]);

	configure(0, "reserve=on");
	span_write(NULL, column(last, groups, 0), 1);
	fill_groups(last, groups);
	await_whole(last, groups, groups);
	for (int kind = 0; kind < KINDS; kind++) {
		set_context("kind %d", kind);
		expect_that(span_moved(spans[kind], frames[kind]), ==, 0);
	}
}

CASE(regrouping_loses_no_write, .modes = MODE_ONCE | MODE_LAZY)
{
	struct span written;

	remote();
	start_without_blocks();
	written = column(filled_groups(GROUPS), GROUPS, 3);
	start_counting(written);
	await_whole(written.start - PAGES(3), GROUPS, GROUPS / 2);
	await_counting();
	stop_counting();
}

static long cached_pages(void)
{
	return node_stat(home_node(), "nr_active_file") +
	       node_stat(home_node(), "nr_inactive_file");
}

static long stalls(void)
{
	return vm_event("allocstall_normal") + vm_event("allocstall_movable") +
	       vm_event("compact_stall");
}

/* Reads a file of holes from @offset, until kswapd has evicted @bytes. Returns the end. */
static size_t read_until_evicted(int fd, size_t offset, size_t bytes)
{
	long wanted = vm_event("pgsteal_kswapd") + bytes / PAGE_BYTES;
	static char buffer[KB(512)];

	/* Slowly enough for kswapd to keep up. */
	for (; vm_event("pgsteal_kswapd") < wanted; nap())
		offset += must(pread(fd, buffer, sizeof(buffer), offset));
	return offset;
}

/*
 * One round of kswapd may free as much as the high watermark at once, so the threshold
 * is far above that, and a little below what would be free without the page cache.
 */
static long threshold_percent(void)
{
	return (FILLED_BYTES - MB(16)) * 100 / KB(node_kb(home_node(), "MemTotal"));
}

static void expect_below_threshold(void)
{
	expect_that(node_kb(home_node(), "MemFree") * 100, <,
		    node_kb(home_node(), "MemTotal") * threshold_percent());
}

/* Huge pages take most of the home node, since that is quick, and page cache the rest. */
static int fill_node(size_t *end)
{
	int fd = disk_file(0);

	need_room_for_thp();
	if (KB(node_kb(home_node(), "MemTotal")) > MB(4096))
		skip("fills a node, so it is only for nodes of at most 4 GB");
	set_knob("/proc/sys/vm/compaction_proactiveness", "0");
	/* After fragmentation, kswapd would free more than the threshold at any moment. */
	set_knob("/proc/sys/vm/watermark_boost_factor", "0");
	set_knob(MIN_FREE_PERCENT, text("%ld", threshold_percent()));
	bind_memory(home_node());
	while (KB(node_kb(home_node(), "MemFree")) > FILLED_BYTES) {
		char *start = region_anon(PMD_BYTES);

		must(madvise(start, PMD_BYTES, MADV_HUGEPAGE));
		stamp(start, PMD_BYTES, 1);
	}
	must(ftruncate(fd, MB(8192)));
	*end = read_until_evicted(fd, 0, MB(4));
	expect_below_threshold();
	return fd;
}

ONCE(full_node_reserves_a_little)
{
	const size_t groups = MB(16) / GROUP_BYTES;
	long cached, stalled;
	size_t end;
	char *start;
	int fd;

	fd = fill_node(&end);
	cached = cached_pages();
	start_reserving();
	/* Linux would not evict for so few pages, so make room for them. */
	must(posix_fadvise(fd, end - MB(2), MB(1), POSIX_FADV_DONTNEED));
	start = reserve_groups(4);

	set_context("kswapd at work");
	stalled = stalls();
	read_until_evicted(fd, end, MB(1));
	/* Direct reclaim does take them. */
	if (stalls() == stalled)
		expect_that(reserved(), ==, UNUSED(4));
	fill_groups(start, 4);
	await_whole(start, 4, 4);

	set_context("one page in eight");
	expect_below_threshold();
	stalled = vm_event("compact_stall");
	span_write(NULL, column(region_anon(MB(16)), groups, 0), 1);
	note("%ld pages reserved beside %ld of page cache", reserved(), cached);
	expect_below_threshold();
	expect_that(counter(0, "reservations"), >, 4);
	expect_that(reserved() * 100, <=, cached * 2);
	expect_that(vm_event("compact_stall"), ==, stalled);
}

/* As filled_groups(), with pages of a file among them, so that moving them frees no block. */
static char *groups_among_files(size_t count)
{
	char *start = region_anon(count * GROUP_BYTES);
	int fd = must(memfd_create("among", 0));
	size_t faults = 0;

	for (int page = 0; page < GROUP_PAGES; page++) {
		for_each_page(touched, column(start, count, page)) {
			*touched = 1;
			if (!(++faults % (GROUP_PAGES - 1)))
				must(pwrite(fd, "", 1, PAGES(faults)));
		}
		span_write(NULL, column(start, count, page), 1 + page);
	}
	return start;
}

/* The cache is used out of order, so that reclaim frees no block whole. */
ONCE(aged_node_gets_blocks)
{
	/* More than is free, as some of that has been in large pieces since boot. */
	const size_t groups = MB(48) / GROUP_BYTES;
	const size_t stride = 7919;	/* a prime */
	long stalled, moved;
	size_t end;
	char *start, byte;
	int fd;

	fd = fill_node(&end);
	for (size_t i = 0; i < end / PAGE_BYTES; i++) {
		size_t offset = PAGES(i * stride) % end;

		must(pread(fd, &byte, 1, offset));
		must(pread(fd, &byte, 1, offset + 2));
	}
	read_until_evicted(fd, end, MB(8));

	start_reserving();
	moved = vm_event("pgmigrate_success");
	start = groups_among_files(groups);
	note("%zu of %zu groups in a block at first", whole_groups(start, groups), groups);
	/*
	 * With all the cache active, kswapd may have given up and left the node at its minimum
	 * watermark, where regrouping waits. This frees single frames, as kswapd would have.
	 */
	must(posix_fadvise(fd, 0, end / 8, POSIX_FADV_DONTNEED));
	stalled = stalls();
	set_context("the node had %ld KB free and %ld KB of files", node_kb(home_node(), "MemFree"),
		    node_kb(home_node(), "FilePages"));
	await_whole(start, groups, groups * 98 / 100);
	moved = vm_event("pgmigrate_success") - moved;
	note("%ld pages regrouped, %ld moved in all", regrouped(), moved);
	expect_that(moved, >, regrouped());
	expect_that(stalls(), ==, stalled);
}

/* Returns a pipe that holds one page in four of unmovable memory that is otherwise in use. */
static int pipe_among_pipes(size_t bytes)
{
	char *page = region_anon(PAGE_BYTES);
	int pipes[4][2];

	for (int i = 0; i < 4; i++) {
		must(pipe(pipes[i]));
		must(fcntl(pipes[i][1], F_SETPIPE_SZ, bytes));
	}
	for (size_t i = 0; i < 4 * bytes / PAGE_BYTES; i++)
		must(write(pipes[i % 4][1], page, PAGE_BYTES));
	close(pipes[0][1]);
	return pipes[0][0];
}

static void use_more_memory(void)
{
	if (PAGES(cached_pages()) < MB(8))
		skip("the page cache ran out before the free movable memory did");
	stamp(region_anon(KB(256)), KB(256), 1);
}

/* A movable allocation that falls back to unmovable memory boosts the watermarks. */
ONCE(regrouping_never_falls_back)
{
	long evicted;
	char *start;
	size_t end;
	int holder;

	write_file(trace_file("events/kmem/mm_page_alloc_extfrag/filter"),
		   "alloc_order == 0 && alloc_migratetype == 1");
	start_reserving();
	configure(0, "reserve=off");
	bind_memory(home_node());
	holder = pipe_among_pipes(MB(8));
	start = region_anon(BYTES);
	for (int page = 0; page < GROUP_PAGES - 1; page++)
		span_write(NULL, column(start, GROUPS, page), 1 + page);
	/* Pages to move aside. The disk's cache may be in large folios, which are left. */
	must(fallocate(must(memfd_create("small", 0)), 0, 0, MB(4)));
	fill_node(&end);

	set_context("leaving only the pipe's frames free");
	set_knob("/proc/sys/vm/min_free_kbytes", "1024");
	set_knob("/proc/sys/vm/percpu_pagelist_high_fraction", "100000");
	for (evicted = vm_event("pgsteal_kswapd"); vm_event("pgsteal_kswapd") == evicted; nap())
		use_more_memory();
	close(holder);
	write_file(trace_file("events/kmem/mm_page_alloc_extfrag/enable"), "1");
	while (!trace_lines("fallback_order=0"))
		use_more_memory();

	set_context("regrouping");
	close(must(open(trace_file("trace"), O_WRONLY | O_TRUNC)));
	configure(0, "reserve=on");
	span_write(NULL, column(start, GROUPS, GROUP_PAGES - 1), GROUP_PAGES);
	await_whole(start, GROUPS, GROUPS);
	expect_that(trace_lines("kworker"), ==, 0);
}
