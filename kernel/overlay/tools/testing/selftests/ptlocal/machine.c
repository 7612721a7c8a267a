// SPDX-License-Identifier: GPL-2.0
/*
 * Replicas on machines of any shape, and on machines that change shape.
 *
 * Where a replica is comes from Linux's own count of page tables on each node,
 * not from ptlocal's counters. Nothing else may be running.
 */
#include <glob.h>

#include "lib/selftest.h"

#define MAX_IDS		64	/* sets of nodes and of CPUs are one word here */

/* Pages that lie so far apart that each costs a replica a table, in any mode. */
#define SPAN		64

/* It evaluates @set once. */
#define for_each_id(id, set) \
	for (long rest = (set), id; rest && (id = lowest(rest), true); rest &= ~BIT(id))

#define ANY_SHAPE	.modes = MODE_UPPER | MODE_LAZY | MODE_EAGER, .flags = CASE_MAY_NOT_FILL

static char *sparse;
static long tables_before[MAX_IDS];

static unsigned long parse_ids(const char *list)
{
	unsigned long set = 0;
	cpu_set_t ids;

	parse_list(list, &ids);
	memcpy(&set, &ids, sizeof(set));
	if (CPU_COUNT(&ids) != __builtin_popcountl(set))
		skip("more than %d nodes or CPUs", MAX_IDS);
	return set;
}

static unsigned long nodes_that(const char *state)
{
	return parse_ids(read_file(text(NODE_DIR "%s", state)));
}

static unsigned long online_cpus(void)
{
	return parse_ids(read_file(CPU_DIR "online"));
}

static int lowest(unsigned long set)
{
	return __builtin_ctzl(set);
}

static int highest(unsigned long set)
{
	return MAX_IDS - 1 - __builtin_clzl(set);
}

static unsigned long cpus_of(int node)
{
	return parse_ids(read_file(text(NODE_DIR "node%d/cpulist", node))) & online_cpus();
}

/* The nodes that the kernel names for the tables of @cpus. */
static unsigned long named_table_nodes(unsigned long cpus)
{
	const char *line = read_file(PTL_SYSFS "domains");
	unsigned long nodes = 0;

	while ((line = strstr(line, "cpus="))) {
		unsigned long members = parse_ids(line + strlen("cpus="));

		line = strstr(line, "table_node=");
		expect(line, "a domain has no table node");
		if (members & cpus)
			nodes |= parse_ids(line + strlen("table_node="));
	}
	return nodes;
}

/* Where the replicas for @cpus belong: nowhere if there is one domain. */
static unsigned long table_nodes(unsigned long cpus)
{
	unsigned long first = cpus_of(lowest(nodes_that("has_cpu")));

	return first == online_cpus() ? 0 : named_table_nodes(cpus);
}

static void count_tables(long *tables)
{
	for_each_id(node, nodes_that("online"))
		tables[node] = node_stat(node, "nr_page_table_pages");
}

/* Whether there is a whole replica on each of @required, and none outside @allowed. */
static bool placed(unsigned long required, unsigned long allowed)
{
	unsigned long nodes = nodes_that("online");
	char growth[MAX_IDS * 32] = "", *end = growth;
	long tables[MAX_IDS];
	bool right = !(required & ~nodes);

	count_tables(tables);
	for_each_id(node, nodes) {
		long more = tables[node] - tables_before[node];

		if (required & BIT(node))
			right &= more > SPAN * 3 / 4;
		else if (!(allowed & BIT(node)))
			right &= more < SPAN / 4;
		end += sprintf(end, " node%ld %+ld", node, more);
	}
	set_context("replicas wanted on nodes %#lx, allowed on %#lx; tables:%s",
		    required, required | allowed, growth);
	return right;
}

#define expect_placed(required, allowed) expect(placed(required, allowed), "misplaced")

static void read_from(unsigned long cpus)
{
	for_each_id(cpu, cpus) {
		move_to_cpu(cpu);
		for (int i = 0; i < SPAN; i++)
			expect_stamp(sparse + i * PUD_BYTES, PAGE_BYTES, i);
	}
}

/* For after a change of the machine, which the kernel may follow a little later. */
static void await_replicas_on(unsigned long nodes)
{
	do {
		read_from(online_cpus());
	} while (!placed(nodes, 0));
}

/* Builds the canonical tables and counts them, with replication off. */
static void prepare(void)
{
	need_root();
	if (getpagesize() > 16384)
		skip("needs an address space of more than %d PUD entries", SPAN);
	configure(0, "replicate=off");
	sparse = region_address(SPAN * PUD_BYTES, PUD_BYTES);
	for (int i = 0; i < SPAN; i++)
		stamp(region_map_at(sparse + i * PUD_BYTES, PAGE_BYTES, MAP_PRIVATE, -1),
		      PAGE_BYTES, i);
	await_freed_tables();
	count_tables(tables_before);
}

static void replicate(void)
{
	configure(0, mode_request(this_mode));
}

static void stop_replicating(void)
{
	check_replicas(0);
	configure(0, "replicate=off steer=none");
	wait_until(placed(0, 0));
}

static void child_overwrites(void *region)
{
	move_to_cpu(highest(online_cpus()));
	expect_stamp(region, PAGES(8), 2);
	stamp(region, PAGES(8), 3);
}

/* A thread on @cpu must follow every change that the caller makes. */
static void share_with(int cpu)
{
	struct worker *worker = worker_start_on_cpu(cpu);
	char *region = region_anon(PAGES(8));
	unsigned long value;

	stamp(region, PAGES(8), 1);
	worker_expect_stamp(worker, region, PAGES(8), 1);
	worker_stamp(worker, region, PAGES(8), 2);
	join(spawn(child_overwrites, region));
	worker_expect_stamp(worker, region, PAGES(8), 2);

	expect_that(worker_write(worker, region, 4), ==, 0);
	must(mprotect(region, PAGES(1), PROT_READ));
	expect_that(worker_write(worker, region, 5), ==, SIGSEGV);
	expect_that(*(unsigned long *)region, ==, 4);

	must(madvise(region, PAGES(8), MADV_DONTNEED));
	expect_that(worker_read(worker, region + PAGES(1), &value), ==, 0);
	expect_that(value, ==, 0);
	check_replicas(0);

	must(munmap(region, PAGES(8)));
	expect_that(worker_read(worker, region + PAGES(1), &value), ==, SIGSEGV);
	worker_stop(worker);
}

static void exercise(void)
{
	unsigned long cpus = online_cpus();
	int previous = highest(cpus);

	for_each_id(cpu, cpus) {
		if (cpu == previous)
			skip("needs two CPUs");
		move_to_cpu(previous);
		share_with(cpu);
		previous = cpu;
	}
}

/* Each CPU's misses build a replica on its table node, and nowhere else. */
CASE(placement, ANY_SHAPE)
{
	unsigned long cpus = online_cpus();

	prepare();
	for_each_id(cpu, cpus) {
		move_to_cpu(cpu);
		replicate();
		read_from(BIT(cpu));
		expect_placed(table_nodes(this_mode == MODE_EAGER ? cpus : BIT(cpu)), 0);
		stop_replicating();
	}
}

CASE(sharing, ANY_SHAPE)
{
	exercise();
	if (table_nodes(online_cpus()))
		expect_that(replica_misses(0), >, 0);
}

CASE(one_domain, ANY_SHAPE)
{
	if (table_nodes(online_cpus()))
		skip("needs a machine with CPUs on one node only");
	exercise();
	expect_that(counter(0, "replicas"), ==, 0);
	expect_that(replica_misses(0), ==, 0);
	expect_that(system_counter("replica_pages"), ==, 0);
}

CASE(steer_to_memory, ANY_SHAPE)
{
	unsigned long targets = nodes_that("has_normal_memory") & ~nodes_that("has_cpu");
	int from = lowest(nodes_that("has_cpu"));
	/* A node that is steered away keeps its own replica, which only eager fills. */
	unsigned long own = named_table_nodes(online_cpus());

	if (!targets)
		skip("needs a node with memory and no CPUs");
	prepare();
	for_each_id(to, targets) {
		move_to_cpu(lowest(cpus_of(from)));
		configure(0, text("%s steer=%d=%ld", mode_request(this_mode), from, to));
		read_from(cpus_of(from));
		expect_placed(BIT(to) | (this_mode == MODE_EAGER ? own : 0), 0);
		stop_replicating();
	}
	configure(0, text("%s steer=%d=%d", mode_request(this_mode), from, lowest(targets)));
	exercise();
}

static void switch_cpus(unsigned long cpus, const char *state)
{
	for_each_id(cpu, cpus)
		set_knob(text(CPU_DIR "cpu%ld/online", cpu), state);
}

/* All CPUs of a node go away under a process that runs on one of them, and come back. */
CASE(cpus_leave, ANY_SHAPE)
{
	unsigned long cpus = cpus_of(highest(nodes_that("has_cpu")));
	unsigned long nodes = table_nodes(online_cpus());

	need_nodes(3);
	prepare();
	replicate();
	await_replicas_on(nodes);

	switch_cpus(cpus, "0");
	read_from(online_cpus());
	expect_placed(table_nodes(online_cpus()), nodes);
	exercise();

	switch_cpus(cpus, "1");
	await_replicas_on(nodes);
	exercise();
}

/* A node's first CPU comes after the process has its replicas. */
CASE(cpus_arrive, ANY_SHAPE)
{
	unsigned long absent = parse_ids(read_file(CPU_DIR "present"));
	unsigned long nodes = table_nodes(online_cpus());

	absent &= ~online_cpus();
	if (!absent)
		skip("needs offline CPUs");
	prepare();
	replicate();
	await_replicas_on(nodes);

	switch_cpus(absent, "1");
	wait_until(table_nodes(absent));
	expect_that(table_nodes(absent) & ~nodes, !=, 0);
	await_replicas_on(table_nodes(online_cpus()));
	exercise();
}

static void allow_memory(const char *cgroup, unsigned long nodes)
{
	char list[MAX_IDS * 3 + 1], *end = list;

	for_each_id(node, nodes)
		end += sprintf(end, "%ld,", node);
	write_file(cgroup_file(cgroup, "cpuset.mems"), list);
}

static const char *enter_cpuset(unsigned long nodes)
{
	const char *cgroup = cgroup_create("cpuset");

	need_nodes(3);
	allow_memory(cgroup, nodes);
	cgroup_enter(cgroup, getpid());
	prepare();
	return cgroup;
}

static unsigned long all_but_home(void)
{
	return table_nodes(online_cpus()) & ~BIT(home_node());
}

/* The process runs on every node, and may take memory from all but the first. */
CASE(cpuset_fixed, ANY_SHAPE)
{
	enter_cpuset(all_but_home());
	replicate();
	read_from(online_cpus());
	expect_placed(all_but_home(), 0);
	exercise();
	expect_that(node_counter(0, home_node(), "replica_pages"), ==, 0);
}

CASE(cpuset_changes, ANY_SHAPE)
{
	unsigned long all = table_nodes(online_cpus());
	const char *cgroup = enter_cpuset(all);

	replicate();
	await_replicas_on(all);

	allow_memory(cgroup, all_but_home());
	await_replicas_on(all_but_home());
	exercise();

	allow_memory(cgroup, all);
	await_replicas_on(all);
	exercise();
}

/* "+0" is the cpuset's first node, which is not the machine's. */
CASE(cpuset_relative, ANY_SHAPE)
{
	enter_cpuset(all_but_home());
	configure(0, text("%s nodes=+0", mode_request(this_mode)));
	read_from(online_cpus());
	expect_placed(BIT(remote_node()), 0);
}

/* Brings the memory of the first node that has only offline memory online, for good. */
static int online_memory(void)
{
	unsigned long empty = nodes_that("possible") & ~nodes_that("has_memory");
	glob_t blocks;

	for_each_id(node, empty) {
		if (glob(text(NODE_DIR "node%ld/memory[0-9]*/state", node), 0, NULL, &blocks))
			continue;
		for (size_t i = 0; i < blocks.gl_pathc; i++)
			write_file(blocks.gl_pathv[i], "online_kernel");
		globfree(&blocks);
		return node;
	}
	skip("needs a node whose memory is all offline");
}

/* A node gets its first memory, and the replica for the CPUs near it moves there. */
CASE(memory_arrives, ANY_SHAPE)
{
	int node;

	prepare();
	replicate();
	await_replicas_on(table_nodes(online_cpus()));

	node = online_memory();
	wait_until(table_nodes(online_cpus()) & BIT(node));
	await_replicas_on(table_nodes(online_cpus()));
	exercise();
}
