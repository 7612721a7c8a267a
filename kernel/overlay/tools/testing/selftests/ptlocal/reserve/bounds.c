// SPDX-License-Identifier: GPL-2.0
/* Reserved pages are few, count as available, and go to whoever needs memory. */
#include <sys/wait.h>

#include "reserve.h"

#define SPARSE_BYTES	MB(32)
#define SPARSE_GROUPS	(SPARSE_BYTES / GROUP_BYTES)
#define LIMIT_BYTES	MB(32)
#define LIMIT_PAGES	(LIMIT_BYTES / PAGE_BYTES)

/* In pages. */
struct footprint {
	long resident, charged, free, available, reclaimable;
};

/* MemFree and MemAvailable leave out the free pages on the CPUs' lists, which come and go. */
static long pages_on_cpu_lists(void)
{
	FILE *zones = fopen("/proc/zoneinfo", "re");
	long total = 0, count;
	char line[256];

	expect(zones, "opening zoneinfo: %m");
	while (fgets(line, sizeof(line), zones)) {
		if (sscanf(line, " count: %ld", &count) == 1)
			total += count;
	}
	fclose(zones);
	return total;
}

static struct footprint footprint_now(const char *cgroup)
{
	return (struct footprint){
		.charged = read_number(cgroup_file(cgroup, "memory.current")) / PAGE_BYTES,
		.free = meminfo_pages("MemFree") + pages_on_cpu_lists(),
		.available = meminfo_pages("MemAvailable") + pages_on_cpu_lists(),
		.reclaimable = meminfo_pages("KReclaimable"),
	};
}

/* What touching one page in eight adds, or takes from the free and the available. */
static struct footprint touch_sparsely(const char *name, const char *cgroup, int advice)
{
	struct footprint before = footprint_now(cgroup), cost;
	char *start = region_anon(SPARSE_BYTES);

	must(madvise(start, SPARSE_BYTES, advice));
	span_write(NULL, column(start, SPARSE_GROUPS, 0), 1);
	cost = footprint_now(cgroup);
	cost.resident = smaps_bytes(start, "Rss") / PAGE_BYTES;
	cost.charged -= before.charged;
	cost.free = before.free - cost.free;
	cost.available = before.available - cost.available;
	cost.reclaimable -= before.reclaimable;
	note("%s, in pages: resident %+ld, charged %+ld, MemFree %+ld, MemAvailable %+ld", name,
	     cost.resident, cost.charged, -cost.free, -cost.available);
	must(munmap(start, SPARSE_BYTES));
	return cost;
}

ONCE(sparse_use_stays_small)
{
	const char *cgroup = cgroup_create("memory");
	const char *size = strdup(text(THP_DIR "hugepages-%zukB/enabled", GROUP_BYTES / KB(1)));
	const long unused = UNUSED(SPARSE_GROUPS);
	struct footprint plain, reserving, mthp;
	long free;

	cgroup_enter(cgroup, 0);
	plain = touch_sparsely("reserve=off", cgroup, MADV_NOHUGEPAGE);
	free = footprint_now(cgroup).free;
	start_reserving();
	reserving = touch_sparsely("reserve=on", cgroup, MADV_NOHUGEPAGE);
	expect_that(reserving.resident * 100, <=, plain.resident * 105);
	expect_that(reserving.charged, <, plain.charged + unused / 8);
	expect_that(reserving.free, >, unused);
	expect_that(reserving.reclaimable, >, unused * 9 / 10);
	/* Linux takes no less than half of what is reclaimable as available. */
	expect_that(reserving.available, <, plain.available + unused * 6 / 10);
	/* The pages went back to the allocator, and did not only leave the counters. */
	expect_that(free - footprint_now(cgroup).free, <, unused / 4);

	configure(0, "reserve=off");
	set_knob(THP_DIR "enabled", "never");
	set_knob(size, "madvise");
	mthp = touch_sparsely("mTHP of eight pages", cgroup, MADV_HUGEPAGE);
	expect_that(mthp.resident, ==, plain.resident * GROUP_PAGES);
}

static void touch_beyond_the_cap(void *cgroup)
{
	size_t count = LIMIT_PAGES / 2 / GROUP_PAGES;
	char *start;

	cgroup_enter(cgroup, 0);
	start_reserving();
	start = region_anon(count * GROUP_BYTES);
	span_write(NULL, column(start, count, 0), 1);
	span_expect(NULL, column(start, count, 0), 1);
	expect_that(counter(0, "reserve_failures"), >, 0);
}

ONCE(cgroup_has_a_cap)
{
	const char *cgroup = cgroup_create("memory");
	pid_t child;

	set_knob(MAX_PERCENT, "25");
	write_file(cgroup_file(cgroup, "memory.max"), text("%zu", LIMIT_BYTES));
	child = spawn_parked(touch_beyond_the_cap, (void *)cgroup);
	expect_that(counter(child, "reserved_pages"), <=, LIMIT_PAGES / 4);
	expect_that(counter(child, "reserved_pages"), >, LIMIT_PAGES / 4 - GROUP_PAGES);

	set_context("another cgroup");
	hold_groups((void *)GROUPS);

	set_context("a lower limit");
	write_file(cgroup_file(cgroup, "memory.high"), text("%zu", LIMIT_BYTES / 2));
	wait_until(counter(child, "reserved_pages") <= (long)LIMIT_PAGES / 8);
	expect_that(reserved(), ==, UNUSED(GROUPS));

	set_context("no share at all");
	write_file(MAX_PERCENT, "0");
	wait_until(!counter(child, "reserved_pages") && !reserved());
}

ONCE(children_share_the_cap)
{
	const char *parent = cgroup_create("memory");
	long total = 0;

	set_knob(MAX_PERCENT, "25");
	write_file(cgroup_file(parent, "memory.max"), text("%zu", LIMIT_BYTES));
	for (int i = 0; i < 2; i++) {
		const char *cgroup = cgroup_create_in(parent, "memory");
		pid_t child = spawn_parked(touch_beyond_the_cap, (void *)cgroup);

		total += counter(child, "reserved_pages");
	}
	expect_that(total, <=, LIMIT_PAGES / 4);
	expect_that(total, >, LIMIT_PAGES / 4 - GROUP_PAGES);
}

/* All the groups are in one sheet, which the process got before it moved. */
ONCE(cap_follows_the_process)
{
	const char *cgroup = cgroup_create("memory");
	const size_t groups = 64, cap = 40;
	char *start;

	set_knob(MAX_PERCENT, "1");
	write_file(cgroup_file(cgroup, "memory.max"), text("%zu", PAGES(100 * cap)));
	start_reserving();
	start = region_anon(groups * GROUP_BYTES);
	span_write(NULL, column(start, 1, 0), 1);
	expect_that(reserved(), ==, UNUSED(1));

	cgroup_enter(cgroup, 0);
	span_write(NULL, column(start, groups, 0), 1);
	expect_that(reserved(), <=, cap);
	expect_that(reserved(), >, cap - GROUP_PAGES);
}

/* The other process takes far too little for reclaim to start. */
ONCE(threshold_returns_pages)
{
	pid_t holder = spawn_parked(hold_groups, (void *)GROUPS);
	long total = node_kb(home_node(), "MemTotal"), reclaims = vm_event("slabs_scanned");
	long percent = node_kb(home_node(), "MemFree") * 100 / total - 5;

	set_knob(MIN_FREE_PERCENT, text("%ld", percent));
	expect_that(percent, >, 20);
	start_reserving();
	reserve_groups(GROUPS);
	configure(0, "reserve=off");
	expect_that(counter(holder, "reserved_pages"), ==, UNUSED(GROUPS));

	while (node_kb(home_node(), "MemFree") * 100 / total > percent - 5) {
		char *start = region_anon(MB(2));

		must(madvise(start, MB(2), MADV_HUGEPAGE));
		stamp(start, MB(2), 1);
	}
	wait_until(!counter(holder, "reserved_pages"));
	expect_that(vm_event("slabs_scanned"), ==, reclaims);

	set_context("below the threshold");
	configure(0, "reserve=on");
	stamp(region_anon(GROUP_BYTES), PAGE_BYTES, 1);
	expect_that(reserved(), ==, 0);

	set_context("on another node");
	move_to_node(remote_node());
	write_file(MIN_FREE_PERCENT, "5");
	reserve_groups(GROUPS);
}

ONCE(reclaim_returns_pages)
{
	char *start;

	start_reserving();
	set_knob(MIN_FREE_PERCENT, "0");
	start = reserve_groups(GROUPS);
	run_shrinkers();
	expect_that(reserved(), ==, 0);
	fill_groups(start, GROUPS);
}

static void hog(void *taken)
{
	write_file("/proc/self/oom_score_adj", "1000");
	for (;;) {
		char *start = region_anon(MB(2));

		must(madvise(start, MB(2), MADV_HUGEPAGE));
		for (size_t offset = 0; offset < MB(2); offset += PAGE_BYTES) {
			WRITE_ONCE(start[offset], 1);
			++*(long *)taken;
		}
	}
}

static void hold_sparsely(void *request)
{
	size_t count = meminfo_pages("MemTotal") / 5 / GROUP_PAGES;

	configure(0, request);
	span_write(NULL, column(region_anon(count * GROUP_BYTES), count, 0), 1);
}

/* How many pages a process gets before it is killed, beside one that touches one in eight. */
static long room_beside(const char *request)
{
	pid_t holder = spawn_parked(hold_sparsely, (void *)request);
	long *taken = shared_memory(sizeof(*taken)), held = counter(holder, "reserved_pages");
	int status;

	if (strstr(request, "=on"))
		expect_that(held, >, meminfo_pages("MemTotal") / 10);
	must(waitpid(spawn(hog, taken), &status, 0));
	expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "status %#x", status);
	note("%s, threshold %s%%: %ld pages reserved, %ld allocated beside them", request,
	     read_file(MIN_FREE_PERCENT), held, *taken);
	dismiss(holder);
	return *taken;
}

ONCE(others_can_still_allocate, .flags = CASE_SLOW, .timeout = 900)
{
	long plain;

	need_root();
	need_feature("reserve");
	if (KB(read_key("/proc/meminfo", "MemTotal")) > MB(4096) ||
	    read_key("/proc/meminfo", "SwapTotal"))
		skip("fills all memory, so it is only for machines with at most 4 GB and no swap");
	plain = room_beside("reserve=off");
	expect_that(room_beside("reserve=on") * 100, >=, plain * 98);
	set_knob(MIN_FREE_PERCENT, "0");
	expect_that(room_beside("reserve=on") * 100, >=, plain * 98);
}

ONCE(bad_percentages_are_refused)
{
	static const char *const files[] = { MAX_PERCENT, MIN_FREE_PERCENT };
	static const char *const bad[] = { "101", "-1", "5%", "half", "\n", "4294967301" };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		set_knob(files[i], "100");
		for (size_t j = 0; j < ARRAY_SIZE(bad); j++)
			expect_error(try_write_file(files[i], bad[j]), EINVAL);
		expect_that(read_number(files[i]), ==, 100);
	}
}
