// SPDX-License-Identifier: GPL-2.0
/*
 * In a storm of flushes each CPU has a tree of its own, and a flush reaches only
 * the CPUs that have used one of its pages. The cases need three CPUs, on any nodes.
 */
#include <sys/syscall.h>

#include "lib/selftest.h"

#define FILTERING	(MODE_UPPER | MODE_LAZY)
#define STORM(function, ...) \
	CASE(function, .modes = FILTERING, .flags = CASE_MAY_NOT_FILL, __VA_ARGS__)
#define STORM_VARIANT(name, function, ...) \
	VARIANT(name, function, .modes = FILTERING, .flags = CASE_MAY_NOT_FILL, __VA_ARGS__)

#define CHUNK		PAGES(4)
#define OPERATIONS	100
#define FEW		5

/* Three chunks in one leaf table: this thread's, the worker's, and one that the case changes. */
static char *own, *theirs, *subject;
static struct worker *worker, *third;

static int nth_cpu(int index)
{
	for (int node = 0; node < node_count(); node++) {
		for (int i = 0; node_cpu(nth_node(node), i) >= 0; i++) {
			if (!index--)
				return node_cpu(nth_node(node), i);
		}
	}
	skip("needs three CPUs");
}

static long cycle(void *chunk)
{
	stamp(chunk, CHUNK, 1);
	return must(madvise(chunk, CHUNK, MADV_DONTNEED));
}

/* Grows with each flush that reaches another CPU, and falls with each that does not on arm64. */
static long reached(void)
{
	return counter(0, "ipis_sent") - counter(0, "broadcasts_saved");
}

/* How many of @count flushes since @before have not stayed on this CPU. */
static long reached_since(long before, int count)
{
#ifdef __aarch64__
	before -= count;
#endif
	return reached() - before;
}

static bool is_quiet(void)
{
	long before = reached();

	for (int i = 0; i < 10; i++)
		cycle(own);
	return reached_since(before, 10) <= 0;
}

static void start_threads(void)
{
	hold_pages_still();
	own = region_anon(PMD_BYTES);
	theirs = own + CHUNK;
	subject = theirs + CHUNK;
	worker = worker_start_on_cpu(nth_cpu(1));
	third = worker_start_on_cpu(nth_cpu(2));
	worker_stamp(worker, theirs, CHUNK, 2);
	worker_expect_stamp(third, theirs, CHUNK, 2);
}

/* Returns once the range is tracked, and the other CPUs have leaf tables for it. */
static void raise_storm(void)
{
	start_threads();
	do {
		worker_expect_stamp(worker, theirs, CHUNK, 2);
		worker_expect_stamp(third, theirs, CHUNK, 2);
	} while (!is_quiet() || !counter(0, "tracked_ranges"));
	worker_expect_stamp(worker, theirs, CHUNK, 2);
	expect_that(counter(0, "storms"), >=, 1);
}

/* The storm then outlasts a case that takes its time. */
static void hold_storm(void)
{
	need_debug();
	raise_storm();
	set_knob(PTL_DEBUGFS "storms", "1");
}

enum { BY_DONTNEED, BY_MPROTECT, BY_MUNMAP, BY_MUNMAP_OF_TABLE };

static void change(char *chunk, int how)
{
	if (how == BY_DONTNEED) {
		cycle(chunk);
	} else if (how == BY_MPROTECT) {
		must(mprotect(chunk, CHUNK, PROT_RW));
		stamp(chunk, CHUNK, 1);
		must(mprotect(chunk, CHUNK, PROT_READ));
	} else {
		stamp(region_map_at(chunk, CHUNK, MAP_PRIVATE, -1), CHUNK, 1);
		must(munmap(chunk, CHUNK));
	}
}

static long change_subject(void *unused)
{
	change(subject, this_case->arg);
	return 0;
}

/* The CPUs take turns at the same addresses, as the threads of a server do. */
static void own_pages_interrupt_nobody(void)
{
	long before = 0;

	raise_storm();
	if (this_case->arg == BY_MUNMAP_OF_TABLE)
		subject = own + 4 * PMD_BYTES;
	for (int i = -10; i < OPERATIONS; i++) {
		if (!i)
			before = reached();
		worker_call(i % 2 && this_case->arg != BY_MPROTECT ? worker : NULL, change_subject,
			    NULL);
	}
	expect_that(reached_since(before, OPERATIONS), <, FEW);
}

STORM_VARIANT(own_dontneed, own_pages_interrupt_nobody, .arg = BY_DONTNEED);
STORM_VARIANT(own_mprotect, own_pages_interrupt_nobody, .arg = BY_MPROTECT);
STORM_VARIANT(own_munmap, own_pages_interrupt_nobody, .arg = BY_MUNMAP);
STORM_VARIANT(own_munmap_of_table, own_pages_interrupt_nobody, .arg = BY_MUNMAP_OF_TABLE);

static long write_by_kernel(void *page)
{
	return syscall(SYS_getcpu, page, NULL, NULL) ? SIGSEGV : 0;
}

static long write_by_user(void *page)
{
	return probe_write(page, 7);
}

enum { AFTER_MISS, BY_KERNEL, AFTER_AGEING, ISOLATED };

static void user_loses_page(void)
{
	long (*use)(void *) = this_case->arg == BY_KERNEL ? write_by_kernel : write_by_user;

	hold_storm();
	/* An isolated CPU gets no tree. */
	if (this_case->arg == ISOLATED)
		worker = worker_start_on_cpu(isolated_cpu());
	/* Linux may happen to flush the worker for another reason. */
	for (int i = 0; i < 10; i++) {
		must(mprotect(subject, CHUNK, PROT_RW));
		stamp(subject, CHUNK, 3);
		expect(!worker_call(worker, use, subject), "a write has failed");
		omit_safeguard(true);
		if (this_case->arg == AFTER_AGEING)
			write_file("/proc/self/clear_refs", "1");
		must(mprotect(subject, CHUNK, PROT_READ));
		if (!worker_call(worker, use, subject))
			symptom("another CPU could still write");
		omit_safeguard(false);
	}
}

STORM_VARIANT(user_is_flushed, user_loses_page, .arg = AFTER_MISS, .omits = "eviction used");
STORM_VARIANT(kernel_user_is_flushed, user_loses_page, .arg = BY_KERNEL, .omits = "used");
STORM_VARIANT(aged_user_is_flushed, user_loses_page, .arg = AFTER_AGEING, .omits = "trace");
STORM_VARIANT(isolated_user_is_flushed, user_loses_page, .arg = ISOLATED, .omits = "treeless");

/* One miss brings the worker a run of entries. It then uses some without a fault. */
static void use_half_of_a_run(void)
{
	unsigned long value;
	long before;

	stamp(subject, CHUNK, 3);
	cycle(theirs);
	stamp(theirs, CHUNK, 2);
	worker_read(worker, theirs, &value);
	before = counter(0, "refills");
	worker_expect_stamp(worker, subject, CHUNK / 2, 3);
	expect_that(counter(0, "refills"), ==, before);

	before = reached();
	must(madvise(subject + CHUNK / 2, CHUNK / 2, MADV_DONTNEED));
	expect_that(reached_since(before, 1), <=, 0);
	omit_safeguard(true);
	must(madvise(subject, CHUNK / 2, MADV_DONTNEED));
	for (char *page = subject; page < subject + CHUNK; page += PAGE_BYTES) {
		if (worker_read(worker, page, &value) || value)
			symptom("another CPU still read an old page");
	}
	omit_safeguard(false);
}

STORM(only_used_entries_count, .omits = "used")
{
	hold_storm();
	/* Linux may happen to flush the worker for another reason. */
	for (int i = 0; i < 10; i++) {
		use_half_of_a_run();
		must(madvise(subject, CHUNK, MADV_DONTNEED));
	}
}

/* Linux maps a file's pages around the one that is read, and the tree must get them too. */
STORM(pages_around_a_fault_need_no_miss)
{
	int fd = must(memfd_create("pages", 0));
	unsigned long value;
	long before;
	char *start;

#ifdef __aarch64__
	skip("arm64 maps those pages old, and only a miss can make them young");
#endif
	hold_storm();
	must(fallocate(fd, 0, 0, CHUNK));
	stamp((void *)must(mmap(NULL, CHUNK, PROT_RW, MAP_SHARED, fd, 0)), CHUNK, 8);
	/* At an odd page, whose neighbour is not mapped. */
	start = subject + PAGE_BYTES;
	must(mmap(start, CHUNK, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0));
	worker_read(worker, start, &value);
	before = counter(0, "refills");
	for (char *page = start; page < start + CHUNK; page += PAGE_BYTES)
		expect(!worker_read(worker, page, &value), "a read has failed");
	expect_that(counter(0, "refills"), ==, before);
}

STORM(link_goes_with_its_table, .omits = "links")
{
	char *range;

	need_debug();
	raise_storm();
	range = region_map_at(own + 4 * PMD_BYTES, PMD_BYTES, MAP_PRIVATE, -1);
	worker_stamp(worker, range, PMD_BYTES, 4);
	omit_safeguard(true);
	must(munmap(range, PMD_BYTES));
	if (try_check_replicas(0))
		symptom("a link leads to a freed table");
}

/* x86 does not count the flush of a table that hugetlb gives up as one that frees tables. */
STORM(link_goes_with_a_shared_table, .omits = "links")
{
	char *views[2];
	int fd;

	hold_storm();
	if (getpagesize() > 4096)
		skip("a huge page does not fit");
	set_knob("/proc/sys/vm/nr_hugepages", "2");
	fd = must(memfd_create("shared", MFD_HUGETLB));
	must(ftruncate(fd, PUD_BYTES));
	for (int i = 0; i < 2; i++) {
		views[i] = region_address(PUD_BYTES, PUD_BYTES);
		must(mmap(views[i], PUD_BYTES, PROT_RW, MAP_SHARED | MAP_FIXED | MAP_NORESERVE, fd,
			  0));
		worker_stamp(worker, views[i], PAGE_BYTES, 6);
	}
	omit_safeguard(true);
	must(mprotect(views[1], PUD_BYTES, PROT_READ));
	if (!worker_write(worker, views[1], 7))
		symptom("another CPU could still write");
}

static long discard(void *chunk)
{
	return must(madvise(chunk, CHUNK, MADV_DONTNEED));
}

/* The first flush is held up after it has evicted the worker's entries. */
STORM(second_flush_waits_for_first, .omits = "pending")
{
	unsigned long value;

	hold_storm();
	set_knob(PTL_DEBUGFS "flush_delay_ms", "300");
	for (int i = 0; i < 5; i++) {
		worker_stamp(worker, subject, CHUNK, 5);
		omit_safeguard(true);
		worker_post(third, discard, subject);
		wait_until(!(pagemap_entry(subject) & PAGEMAP_PRESENT));
		usleep(50000);
		discard(subject);
		if (worker_read(worker, subject, &value) || value)
			symptom("another CPU still read an old page");
		worker_wait(third);
		omit_safeguard(false);
	}
}

static long read_first(void *chunk)
{
	return READ_ONCE(*(char *)chunk);
}

/* A forced storm gets a region at a fault, while another CPU refills its very first address. */
STORM(region_comes_during_a_refill)
{
	unsigned long value;

	hold_storm();
	/* A busy host may upset the timing. */
	for (int i = 0; i < 3; i++) {
		char *first = region_address(2 * CHUNK, PUD_BYTES);

		stamp(region_map_at(first, 2 * CHUNK, MAP_PRIVATE, -1), CHUNK, 3);
		set_knob(PTL_DEBUGFS "storms", "2");
		set_knob(PTL_DEBUGFS "refill_delay_ms", "300");
		worker_post(worker, read_first, first);
		usleep(50000);
		stamp(first + CHUNK, CHUNK, 4);
		set_knob(PTL_DEBUGFS "refill_delay_ms", "0");
		set_knob(PTL_DEBUGFS "storms", "1");
		worker_wait(worker);

		worker_expect_stamp(worker, first, CHUNK, 3);
		discard(first);
		expect_error(worker_read(worker, first, &value), 0);
		expect_that(value, ==, 0);
	}
}

STORM(huge_pages_come_and_go)
{
	char *range;

	hold_storm();
	if (getpagesize() > 4096)
		skip("a huge page does not fit");
	range = region_map_at(own + 4 * PMD_BYTES, PMD_BYTES, MAP_PRIVATE, -1);
	for (int seed = 10; seed < 14; seed++) {
		worker_stamp(worker, range, CHUNK, seed);
		discard(range);
		must(madvise(range, PMD_BYTES, MADV_HUGEPAGE));
		stamp(range, PMD_BYTES, seed);
		if (madvise(range, PMD_BYTES, MADV_COLLAPSE))
			skip("no huge page: %m");
		stamp(range, PMD_BYTES, seed + 100);
		worker_expect_stamp(worker, range, PMD_BYTES, seed + 100);
		check_replicas(0);
		discard(range + CHUNK);
		stamp(range, PMD_BYTES, seed + 200);
		worker_expect_stamp(worker, range, PMD_BYTES, seed + 200);
	}
}

#ifdef __x86_64__
STORM(barrier_still_reaches_all)
{
	long before;

	hold_storm();
	stamp(subject, PAGE_BYTES, 1);
	before = reached();
	must(madvise(subject, PAGE_BYTES, MADV_DONTNEED));
	expect_that(reached_since(before, 1), >=, 2);
}
#endif

enum { BY_CALM, BY_SETTING, BY_SWITCH, BY_MLOCK, BY_SHRINKER, BY_LIMIT, BY_FAILURE };

static void storm_ends(void)
{
	if (this_case->arg == BY_CALM)
		raise_storm();
	else
		hold_storm();
	expect_that(counter(0, "cpu_table_pages"), >=, 3 * 3);
	if (this_case->arg == BY_SETTING)
		configure(0, "filter=off");
	if (this_case->arg == BY_SWITCH)
		set_knob(PTL_SYSFS "enabled", "0");
	if (this_case->arg == BY_MLOCK)
		must(mlock(theirs, CHUNK));
	if (this_case->arg == BY_SHRINKER)
		run_shrinkers();
	if (this_case->arg == BY_LIMIT)
		set_knob(PTL_SYSFS "max_pages", "0");
	if (this_case->arg == BY_FAILURE) {
		inject(SITE_COPY, 1);
		subject = own + 4 * PMD_BYTES;
		worker_stamp(worker, region_map_at(subject, CHUNK, MAP_PRIVATE, -1), CHUNK, 1);
		discard(subject);
		worker_stamp(worker, subject, CHUNK, 1);
	}
	wait_until(!counter(0, "cpu_table_pages") && !counter(0, "tracked_ranges"));
	worker_expect_stamp(worker, theirs, CHUNK, 2);
}

STORM_VARIANT(ends_when_calm, storm_ends, .arg = BY_CALM);
STORM_VARIANT(ends_with_filter_off, storm_ends, .arg = BY_SETTING);
STORM_VARIANT(ends_when_disabled, storm_ends, .arg = BY_SWITCH);
STORM_VARIANT(ends_at_mlock, storm_ends, .arg = BY_MLOCK);
STORM_VARIANT(ends_for_the_shrinker, storm_ends, .arg = BY_SHRINKER);
STORM_VARIANT(ends_at_max_pages, storm_ends, .arg = BY_LIMIT);
STORM_VARIANT(ends_without_memory, storm_ends, .arg = BY_FAILURE);

static void share(int times)
{
	for (int i = 0; i < times; i++) {
		stamp(subject, CHUNK, i);
		worker_expect_stamp(worker, subject, CHUNK, i);
		worker_expect_stamp(third, subject, CHUNK, i);
		discard(subject);
	}
}

STORM(shared_pages_end_it_for_long)
{
	start_threads();
	while (!counter(0, "storms") || counter(0, "cpu_table_pages"))
		share(10);
	share(2 * OPERATIONS);
	expect_that(counter(0, "storms"), ==, 1);
}

STORM(few_flushes_are_no_storm)
{
	start_threads();
	for (int i = 0; i < 10; i++)
		cycle(own);
	expect_that(counter(0, "storms"), ==, 0);
	expect_that(counter(0, "cpu_table_pages"), ==, 0);
}
