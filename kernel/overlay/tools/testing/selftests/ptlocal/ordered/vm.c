// SPDX-License-Identifier: GPL-2.0
/* The same order for a guest's second-level tables. */
#include "lib/guest.h"
#include "ordered.h"

#define BYTES	(TABLES * PMD_BYTES)
/* The guest uses one page of every third table. */
#define STEP	(3 * TABLE_ENTRIES)
#define USED	(TABLES / 3)

/* The most ranges of a tree, and the smallest memslot that gets one. */
#define RANGES_MAX	128
#define LARGE_BYTES	(16 * PMD_BYTES)

#define KPF_OWNER_PRIVATE	37

static struct guest *guest_with_data(void)
{
	struct guest *guest = guest_create();

	need_feature("kvm");
	guest_set_data(guest, region_anon(BYTES), BYTES, 0);
	return guest;
}

static const struct ranges *guest_ranges(int level)
{
	return guest_ranges_over(GUEST_DATA, BYTES, level);
}

/* The worker makes the ranges, and then builds anew a tree that is older than they are. */
static bool is_in_order(int level, size_t trees, size_t tables)
{
	const struct ranges *ranges = guest_ranges(level);
	size_t whole = 0;

	for (size_t i = 0; i < ranges->count; i++)
		whole += ranges->list[i].tables == tables && !ranges->list[i].holes;
	return whole == trees;
}

/* With larger pages, arm64's root is the PMD table. */
static void await_guest_order(size_t trees, size_t tables)
{
	wait_until(is_in_order(1, trees, tables) && (PAGES(1) > KB(4) || is_in_order(2, trees, 1)));
}

/* The kernel counts by walking the tree, and marks a page while it is lent to KVM. */
static void expect_guest_order(size_t trees)
{
	const struct ranges *ranges;

	await_guest_order(trees, USED);
	ranges = guest_ranges(1);
	expect_that(ranges->count, ==, trees);
	for (const struct range *r = ranges->list; r < ranges->list + trees; r++) {
		for (size_t table = 0; table < TABLES; table += 3)
			expect(frame_has(place_in(r, GUEST_DATA + table * PMD_BYTES),
					 KPF_OWNER_PRIVATE),
			       "table %zu is not in its place", table);
	}
	if (trees > 1)
		expect_that(ranges->list[0].node, !=, ranges->list[1].node);
	if (PAGES(1) == KB(4))
		expect_that(guest_ranges(2)->count, ==, trees);
}

ONCE(guest_tables_are_ordered)
{
	struct guest *guest;
	struct range old;

	start_ordering();
	guest = guest_with_data();
	/* Out of order: the upper half first. */
	expect_that(guest_pass(guest, 0, USED / 2 * STEP, STEP, 1), ==, USED / 2);
	expect_that(guest_pass(guest, 1, 0, STEP, 1), ==, USED + USED / 2);
	expect_guest_order(1);

	set_context("after the host took the pages away");
	must(madvise(guest->data, BYTES, MADV_DONTNEED));
	expect_that(guest_pass(guest, 0, 0, STEP, 1), ==, USED);
	expect_guest_order(1);

	set_context("with another memslot in its place");
	guest_set_data(guest, region_anon(BYTES), BYTES, 0);
	await_freed_tables();
	expect_that(guest_pass(guest, 0, 0, STEP, 2), ==, 2 * USED);
	expect_guest_order(1);

	set_context("with a small one");
	old = guest_ranges(1)->list[0];
	guest_set_data(guest, region_anon(PMD_BYTES), PMD_BYTES, 0);
	expect_that(guest_pass(guest, 0, 0, STEP, 1), ==, 1);
	wait_until(!guest_ranges(1)->count);
	await_freed_tables();
	for (size_t table = 3; table < TABLES; table += 3) {
		set_context("waiting for table %zu to be freed", table);
		wait_until(!frame_has(old.base + PAGES(table), KPF_OWNER_PRIVATE));
	}
}

ONCE(each_guest_replica_is_ordered)
{
	struct guest *guest;

	need_nodes(2);
	start_ordering();
	need_feature("kvm");
	configure(0, "kvm=replicate");
	guest = guest_with_data();
	for (int vcpu = 0; vcpu < GUEST_VCPUS; vcpu++) {
		move_to_node(nth_node(vcpu));
		expect_that(guest_pass(guest, vcpu, 0, STEP, 1), ==, (vcpu + 1) * USED);
	}
	expect_guest_order(2);
}

ONCE(running_guest_is_put_in_order)
{
	struct guest *guest = guest_with_data();
	const struct ranges *ranges;
	long faults;

	expect_that(guest_pass(guest, 0, 0, STEP, 1), ==, USED);
	faults = guest_faults();
	start_ordering();
	do {
		expect_that(guest_pass(guest, 0, 0, STEP, 0), ==, USED);
		ranges = guest_ranges(1);
		expect_that(ranges->count, <=, 1);
	} while (!ranges->count || ranges->list[0].tables < USED);
	expect_that(guest_faults() - faults, ==, 0);

	set_context("turned off");
	configure(0, "ordered=off");
	expect_that(guest_ranges(1)->count, ==, 0);
	expect_that(spare_pages(), ==, 0);
	expect_that(guest_pass(guest, 1, 0, STEP, 1), ==, 2 * USED);
}

static long add_once(void *guest)
{
	return guest_pass(guest, 1, 0, STEP, 1);
}

/* Runs come and go, and trees are emptied, while the guest faults and counts. */
ONCE(switching_races_with_the_guest)
{
	struct guest *guest = guest_with_data();

	start_ordering();
	for (int round = 1; round <= (thorough() ? 200 : 12); round++) {
		worker_post(remote(), add_once, guest);
		configure(0, text("ordered=%s kvm=%s", round % 3 ? "on" : "off",
				  round / 6 % 2 ? "replicate" : "off"));
		guest_ranges(1);
		expect_that(worker_wait(remote()), ==, round * USED);
	}
	expect_that(guest_pass(guest, 0, 0, STEP, 0), ==, guest_pass(guest, 1, 0, STEP, 0));
}

static void run_guest(void *unused)
{
	expect_that(guest_pass(guest_with_data(), 0, 0, STEP, 1), ==, USED);
}

ONCE(guest_gives_its_runs_back)
{
	pid_t child;

	start_ordering();
	child = spawn_parked(run_guest, NULL);
	wait_until(counter(child, "ordered_spare_pages") >= TABLES - USED);
	dismiss(child);
	await_none("ordered_spare_pages");
}

ONCE(guest_runs_without_memory)
{
	struct guest *guest;
	double start;

	start_ordering();
	inject(SITE_RUN, 1);
	guest = guest_with_data();
	start = seconds_now();
	for (int change = 0; change < 40; change++) {
		guest_set_data(guest, guest->data, BYTES, change % 2 ? 0 : KVM_MEM_LOG_DIRTY_PAGES);
		guest_enter(guest, 0);
	}
	/* The data is untouched, so the process's own tables ask for no range. */
	wait_until(counter(0, "ordered_failures"));
	/* A try fails for both levels, and the next is at least two seconds later. */
	expect_that(counter(0, "ordered_failures"), <=, 2 + (seconds_now() - start));
	expect_that(guest_pass(guest, 0, 0, STEP, 1), ==, USED);
	expect_that(guest_ranges(1)->count, ==, 0);

	set_context("with memory again");
	stop_injecting();
	expect_guest_order(1);
}

static size_t all_guest_ranges(void)
{
	size_t count = guest_ranges_over(0, LONG_MAX, 1)->count;

	return count + guest_ranges_over(0, LONG_MAX, 2)->count;
}

ONCE(guest_ranges_are_capped)
{
	struct kvm_userspace_memory_region slot = { .memory_size = LARGE_BYTES };
	struct guest *guest;

	if (PAGES(1) > KB(16))
		skip("the memslots do not fit in a guest's addresses");
	start_ordering();
	guest = guest_with_data();
	slot.userspace_addr = (uintptr_t)region_anon(LARGE_BYTES);
	for (int i = 0; i < RANGES_MAX + 16; i++) {
		slot.slot = GUEST_DATA_SLOT + 1 + i;
		/* Above the data, and above x86's own memslots. */
		slot.guest_phys_addr = MB(4096) + i * LARGE_BYTES;
		must(ioctl(guest->vm, KVM_SET_USER_MEMORY_REGION, &slot));
	}
	expect_that(guest_pass(guest, 0, 0, STEP, 1), ==, USED);

	wait_until(all_guest_ranges() >= RANGES_MAX);
	/* The worker would have gone on by now. */
	sleep(1);
	expect_that(all_guest_ranges(), ==, RANGES_MAX);
}

ONCE(emptied_guest_range_is_made_again)
{
	const char *threshold = PTL_SYSFS "reserve_min_free_percent";
	struct guest *guest;

	start_ordering();
	guest = guest_with_data();
	/* Only the last of its tables. */
	expect_that(guest_pass(guest, 0, (USED - 1) * STEP, STEP, 1), ==, 1);
	await_guest_order(1, 1);
	set_knob(threshold, "100");
	wait_until(!spare_pages());
	write_file(threshold, "5");

	guest_set_data(guest, region_anon(BYTES), BYTES, 0);
	await_freed_tables();
	expect_that(guest_pass(guest, 0, 0, STEP, 1), ==, USED);
	expect_guest_order(1);
}

ONCE(guest_ranges_follow_the_cpuset)
{
	const char *cpuset = cgroup_create("cpuset");
	const struct ranges *ranges;
	struct guest *guest;

	need_nodes(2);
	start_ordering();
	configure(0, "kvm=off");
	guest = guest_with_data();
	/* The data is there already, so that no table is freed because its page migrates. */
	move_to_node(remote_node());
	for (size_t page = 0; page < guest->pages; page += STEP)
		WRITE_ONCE(guest->data[PAGES(page)], 0);
	move_to_node(home_node());
	expect_that(guest_pass(guest, 0, 0, STEP, 1), ==, USED);
	expect_guest_order(1);
	expect_that(guest_ranges(1)->list[0].node, ==, home_node());

	write_file(cgroup_file(cpuset, "cpuset.mems"), text("%d", remote_node()));
	cgroup_enter(cpuset, 0);
	set_context("waiting for the old range to go");
	do {
		nap();
		ranges = guest_ranges(1);
	} while (ranges->count && ranges->list[0].node == home_node());

	set_context("waiting for the tables to be in the new one");
	do {
		expect_that(guest_pass(guest, 0, 0, STEP, 0), ==, USED);
		ranges = guest_ranges(1);
	} while (!ranges->count || ranges->list[0].tables < USED);
	expect_that(ranges->count, ==, 1);
	expect_that(ranges->list[0].node, ==, remote_node());
}
