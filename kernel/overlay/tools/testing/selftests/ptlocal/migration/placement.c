// SPDX-License-Identifier: GPL-2.0
/* migrate=NODE: what moves, what stays, and who gets the memory back. */
#include "migration.h"

#define HUGE_POOL	"/proc/sys/vm/nr_hugepages"

/* Linux's own count, which owes nothing to our census, less the replica. */
static long node_table_pages(int node)
{
	return node_stat(node, "nr_page_table_pages") - node_counter(0, node, "replica_pages");
}

static long own_table_pages(void)
{
	return KB(read_key("/proc/self/status", "VmPTE")) / PAGE_BYTES;
}

static void expect_all_on(int node)
{
	expect_that(tables_on(node), ==, census("tables"));
	check_replicas(0);
}

CASE(tables_go_to_the_node)
{
	struct spread spread = spread_create(MANY_TABLES);
	long on_home, pages, tables;

	worker_call(remote(), spread_rewrite, &spread);
	migrate_to(home_node());
	expect_all_on(home_node());
	on_home = node_table_pages(home_node());
	pages = own_table_pages() - counter(0, "replica_pages");
	tables = census("tables");

	migrate_to(remote_node());
	expect_all_on(remote_node());
	expect_that(node_table_pages(home_node()), <=, on_home - MANY_TABLES);
	expect_that(own_table_pages() - counter(0, "replica_pages"), ==, pages);
	expect_that(node_counter(0, remote_node(), "tables_migrated"), >=, tables);
	expect_that(counter(0, "longest_hold"), ==, 64);

	spread_rewrite(&spread);
	worker_call(remote(), spread_rewrite, &spread);
	if (this_mode != MODE_OFF)
		return;

	set_context("the top table");
	expect_that(census("top_node"), ==, remote_node());
	expect_that(counter(0, "replica_pages"), <=, 2);
	configure(0, "migrate=off");
	expect_that(counter(0, "replica_pages"), ==, 0);
	expect_that(leaves_on(remote_node()), >=, MANY_TABLES);
	spread_verify(&spread);
}

CASE(later_tables_go_too, .modes = MODE_OFF)
{
	struct spread spread;

	migrate_to(remote_node());
	spread = spread_create(8);
	wait_until(!tables_on(home_node()));
	spread_verify(&spread);
}

CASE(deposits_go_too, .modes = MODE_OFF | MODE_EAGER)
{
	size_t size = 2 * PMD_BYTES;
	struct span span;
	long leaves;

	need_room_for_thp();
	span = span_sampled(region_huge(size), size);
	warm(span, 1);
	migrate_to(remote_node());
	expect_coherent(span, 1);

	/* Without migration, splitting a huge page puts its deposit to use where it is. */
	configure(0, "migrate=off");
	leaves = leaves_on(remote_node());
	for (size_t offset = 0; offset < size; offset += PMD_BYTES) {
		must(mprotect(span.start + offset, PAGE_BYTES, PROT_READ));
		must(mprotect(span.start + offset, PAGE_BYTES, PROT_RW));
	}
	expect_that(leaves_on(remote_node()), ==, leaves + 2);
	expect_coherent(span, 1);
}

static void read_first_page(void *start)
{
	expect_stamp(start, PAGE_BYTES, 1);
}

CASE(shared_hugetlb_table_stays, .modes = MODE_OFF | MODE_LAZY)
{
	struct span span = { region_address(PUD_BYTES, PUD_BYTES), 1, PAGE_BYTES };
	pid_t child;
	int fd;

	if (PAGES(1) != KB(4))
		skip("with these pages a shared table needs more memory than there is");
	set_knob(HUGE_POOL, text("%ld", read_number(HUGE_POOL) + 2));
	fd = must(memfd_create("selftest", MFD_HUGETLB));
	must(ftruncate(fd, PUD_BYTES));
	region_map_at(span.start, PUD_BYTES, MAP_SHARED | MAP_NORESERVE, fd);
	warm(span, 1);

	set_context("shared with a child");
	child = spawn_parked(read_first_page, span.start);
	migrate_to(remote_node());
	expect_all_on(remote_node());
	expect_coherent(span, 1);
	expect_canonical(child, span, 1);

	set_context("on its own again");
	/* A pass in the background would move it before it is counted. */
	configure(0, "migrate=off");
	dismiss(child);
	expect_that(census(text("node%d_level2_tables", home_node())), ==, 1);
	migrate_to(remote_node());
	expect_all_on(remote_node());
	expect_coherent(span, 1);
}

CASE(cpuset_bounds_the_move, .modes = MODE_OFF)
{
	const char *cgroup = strdup(cgroup_create("cpuset"));

	migrate_to(home_node());
	write_file(cgroup_file(cgroup, "cpuset.mems"), text("%d", home_node()));
	cgroup_enter(cgroup, getpid());
	migrate_to(remote_node());
	expect_all_on(home_node());

	write_file(cgroup_file(cgroup, "cpuset.mems"), text("%d,%d", home_node(), remote_node()));
	wait_until(!tables_on(home_node()));
}

CASE(emergency_stop_ends_migration, .modes = MODE_OFF)
{
	/* The top table is wherever the parent ran when it forked. */
	int top = have_feature("migrate") ? census("top_node") : home_node();
	int other = top == home_node() ? remote_node() : home_node();

	migrate_to(other);
	expect_that(counter(0, "replicas"), ==, 1);

	set_knob(PTL_SYSFS "enabled", "0");
	expect_that(counter(0, "replica_pages"), ==, 0);
	migrate_to(top);
	expect_that(counter(0, text("node%d_tables_migrated", top)), ==, 0);

	write_file(PTL_SYSFS "enabled", "1");
	wait_until(!tables_on(other));
}

CASE(failed_allocation_is_made_up_for, .modes = MODE_OFF)
{
	struct spread spread = spread_create(8);

	inject(SITE_MIGRATION, 5);
	migrate_to(remote_node());
	expect_that(counter(0, "migrate_failures"), >, 0);
	expect_that(tables_on(home_node()), >, 0);
	worker_call(remote(), spread_rewrite, &spread);

	stop_injecting();
	wait_until(!tables_on(home_node()));
	spread_verify(&spread);
}

/* Each has an rmap lock of its own, and there are more than lockdep can count. */
CASE(thousands_of_mappings_move, .modes = MODE_OFF)
{
	struct span span = { region_address(PAGES(2 * 2100), PMD_BYTES), 2100, PAGES(2) };

	for_each_page(page, span)
		region_map_at(page, PAGE_BYTES, MAP_PRIVATE, -1);
	span_write(NULL, span, 1);
	migrate_to(remote_node());
	expect_all_on(remote_node());
	span_expect(remote(), span, 1);
}
