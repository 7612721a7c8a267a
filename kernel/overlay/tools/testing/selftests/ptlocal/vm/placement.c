// SPDX-License-Identifier: GPL-2.0
/* Where second-level tables are, and when they go. No other VM may be running. */
#include "vm.h"

/* The data's leaf tables, one for the code, and those above. arm64's root may be several pages. */
#define TREE_MAX	(TABLES + 8)

static void wait_for_no_vm(void)
{
	wait_until(!tables_on(home_node()) && !tables_on(remote_node()));
}

static struct guest *start_alone(const char *request)
{
	wait_for_no_vm();
	return start(request);
}

/* Both vCPUs go over their pages, which then hold 2. */
static struct guest *write_from_both(struct guest *guest)
{
	expect_that(pass_on(guest, 0, 1), ==, USED);
	expect_that(pass_on(guest, 1, 1), ==, 2 * USED);
	return guest;
}

/* The same, each in its node's tree. */
static struct guest *start_on_both(const char *request)
{
	struct guest *guest = start_alone(request);

	settle_everywhere(guest);
	return write_from_both(guest);
}

static void expect_tree_on(int node)
{
	expect_that(tables_on(node), >, TABLES);
	expect_that(tables_on(node), <=, TREE_MAX);
}

ONCE(off_keeps_one_tree)
{
	write_from_both(start_alone("kvm=off"));
	expect_tree_on(home_node());
	expect_that(tables_on(remote_node()), ==, 0);
	expect_that(counter(0, "kvm_replicas"), ==, 0);
	expect_that(counter(0, "vms"), ==, 1);
}

ONCE(each_node_gets_its_own)
{
	struct guest *guest = start_on_both("kvm=replicate");
	long fills = counter(0, "kvm_fills"), switches = counter(0, "kvm_switches");

	expect_tree_on(home_node());
	expect_tree_on(remote_node());
	expect_that(node_counter(0, home_node(), "kvm_replicas"), ==, 1);
	expect_that(node_counter(0, remote_node(), "kvm_replicas"), ==, 1);

	/* The second vCPU left the guest once for each table, and not for each page. */
	expect_that(fills, >=, TABLES);
	expect_that(fills, <=, 2 * TABLES);
	expect_that(counter(0, "kvm_entries_filled"), >=, USED - TABLES);

	set_context("with the vCPUs swapped");
	expect_that(guest_pass(guest, 0, 0, STEP, 1), ==, 3 * USED);
	move_to_node(home_node());
	expect_that(guest_pass(guest, 1, 0, STEP, 1), ==, 4 * USED);
	expect_that(counter(0, "kvm_switches"), ==, switches + 2);
	expect_that(counter(0, "kvm_replicas"), ==, 2);
}

ONCE(prefetch_bounds_a_fill)
{
	if (4 * STEP > 512)
		skip("prefetch does not reach four of the guest's pages");
	start_on_both(text("kvm=replicate prefetch=%d", __builtin_ctzl(4 * STEP)));
	expect_that(counter(0, "kvm_fills"), >=, USED / 4);
	expect_that(counter(0, "kvm_fills"), <=, USED / 4 + TABLES);
}

ONCE(idle_replica_is_freed)
{
	struct guest *guest = start_on_both("kvm=replicate");

	guest_pass(guest, 0, 0, STEP, 0);
	wait_until(tables_on(home_node()) <= 2 * ROOT_MAX);
	expect_that(counter(0, "kvm_replicas"), ==, 1);
	expect_tree_on(remote_node());

	settle_everywhere(guest);
	expect_everywhere(guest, 2);
	expect_tree_on(home_node());
}

ONCE(tables_follow_the_vm)
{
	struct guest *guest = start_alone("kvm=migrate");

	pass_on(guest, 0, 1);

	for (int turn = 1; turn <= 2; turn++) {
		int to = nth_node(turn % 2), from = nth_node(!(turn % 2));

		set_context("to node %d", to);
		move_to_node(to);
		do {
			expect_that(guest_pass(guest, 0, 0, STEP, 0), ==, USED);
			nap();
		} while (tables_on(from) > 2 * ROOT_MAX);
		guest_pass(guest, 0, 0, STEP, 0);
		expect_tree_on(to);
		expect_that(node_counter(0, to, "kvm_replicas"), ==, 1);
		expect_that(counter(0, "kvm_replicas"), ==, 1);
	}
}

/* No vCPU need run for it. */
ONCE(turning_off_returns_memory)
{
	struct guest *guest = start_on_both("kvm=replicate");

	configure(0, "kvm=off");
	wait_until(tables_on(remote_node()) <= ROOT_MAX && !counter(0, "kvm_replicas"));
	expect_everywhere(guest, 2);

	configure(0, "kvm=replicate");
	settle_everywhere(guest);
	expect_everywhere(guest, 2);
	expect_tree_on(remote_node());

	set_context("the emergency stop");
	set_knob(PTL_SYSFS "enabled", "0");
	wait_until(tables_on(remote_node()) <= ROOT_MAX && !counter(0, "kvm_replicas"));
	expect_everywhere(guest, 2);
	wait_until(!counter(0, "kvm_replicas"));
}

ONCE(nodes_and_steer_apply)
{
	struct guest *guest;

	guest = start_alone(text("kvm=replicate steer=%d=%d", home_node(), remote_node()));
	for (int vcpu = 0; vcpu < GUEST_VCPUS; vcpu++)
		settle_on(guest, vcpu, remote_node());
	write_from_both(guest);
	wait_until(tables_on(home_node()) <= ROOT_MAX);
	expect_tree_on(remote_node());

	configure(0, text("steer=none nodes=%d", home_node()));
	expect_everywhere(guest, 2);
	wait_until(!node_counter(0, remote_node(), "kvm_replicas"));
	wait_until(node_counter(0, home_node(), "kvm_replicas") == 1);
}

ONCE(cpuset_bounds_replicas)
{
	const char *cgroup = cgroup_create("cpuset");
	struct guest *guest = start_on_both("kvm=replicate");

	write_file(cgroup_file(cgroup, "cpuset.mems"), text("%d", home_node()));
	cgroup_enter(cgroup, 0);
	wait_until(tables_on(remote_node()) <= ROOT_MAX);
	expect_everywhere(guest, 2);
	wait_until(!node_counter(0, remote_node(), "kvm_replicas"));
	expect_that(node_counter(0, remote_node(), "kvm_switches"), ==, 1);
}

ONCE(shortage_falls_back)
{
	struct guest *guest;

	inject(SITE_COPY, 1);
	guest = write_from_both(start_alone("kvm=replicate"));
	wait_until(counter(0, "alloc_failures"));
	expect_everywhere(guest, 2);
	expect_that(counter(0, "kvm_switches"), ==, 0);

	set_context("with memory again");
	stop_injecting();
	while (counter(0, "kvm_replicas") < 2)
		expect_everywhere(guest, 2);
}

/* The primary tree has every page, whichever vCPU has brought it in. */
ONCE(dropped_trees_cost_no_faults)
{
	struct guest *guest = start_alone("kvm=replicate");
	long faults;

	settle_everywhere(guest);
	expect_that(pass_on(guest, 1, 1), ==, USED);

	set_context("turned off");
	faults = guest_faults();
	configure(0, "kvm=off");
	wait_until(!counter(0, "kvm_replicas"));
	expect_that(pass_on(guest, 0, 1), ==, 2 * USED);
	expect_that(guest_faults() - faults, ==, 0);

	set_context("a shortage everywhere");
	configure(0, "kvm=replicate");
	settle_everywhere(guest);
	inject(SITE_COPY, 1);
	/* New tables use up what the vCPU has in stock. */
	guest_set_data(guest, region_anon(8 * DATA_BYTES), 8 * DATA_BYTES, 0);
	expect_that(pass_on(guest, 1, 1), ==, 8 * USED);
	wait_until(counter(0, "kvm_replicas") <= 1);
	stop_injecting();
	faults = guest_faults();
	expect_that(pass_on(guest, 0, 1), ==, 2 * 8 * USED);
	expect_that(guest_faults() - faults, ==, 0);
}

/* The guest's code and its orders are a page each. */
ONCE(statistics_count_a_page_once)
{
	const char *pages = "/sys/kernel/debug/kvm/pages_4k";
	struct guest *guest;

	if (!file_exists(pages))
		skip("only x86 has them");
	guest = start_on_both("kvm=replicate");
	expect_that(read_number(pages), ==, USED + 2);

	set_context("with pages that only one vCPU has touched");
	guest_pass(guest, 1, 1, STEP, 1);
	expect_that(read_number(pages), ==, 2 * USED + 2);

	set_context("after another tree has become the primary");
	configure(0, text("nodes=%d", remote_node()));
	wait_until(tables_on(home_node()) <= ROOT_MAX);
	expect_that(read_number(pages), ==, 2 * USED + 2);
	must(madvise(guest->data, DATA_BYTES, MADV_DONTNEED));
	expect_that(read_number(pages), ==, 2);
}

static void run_and_exit(void *unused)
{
	start_on_both("kvm=replicate");
	expect_that(system_counter("kvm_replicas"), ==, 2);
}

ONCE(exit_leaves_nothing)
{
	join(spawn(run_and_exit, NULL));
	wait_for_no_vm();
	expect_that(system_counter("kvm_replicas"), ==, 0);
}
