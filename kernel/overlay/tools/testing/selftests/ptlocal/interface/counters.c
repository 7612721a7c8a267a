// SPDX-License-Identifier: GPL-2.0
/* Counters and tracepoints. */
#include <glob.h>

#include "interface.h"

#define MISSES	1000

static const char *const keys[] = {
	"replica_pages", "copy_pages", "fills", "entries_filled", "links", "fallbacks",
	"alloc_failures", "reclaimed", "shootdowns", "ipis_sent", "ipis_saved",
	"tables_migrated", "migrate_failures", "reserved_pages", "reservations", "reserve_hits",
	"reserve_returned", "reserve_failures", "ordered_spare_pages", "ordered_moves",
	"ordered_failures", "idle_drops", "reserve_regrouped",
};

static void miss_often(void *unused)
{
	char *start = region_anon(PAGES(MISSES));

	stamp(start, PAGES(MISSES), 1);
	move_to_node(remote_node());
	expect_stamp(start, PAGES(MISSES), 1);
}

static long sum_over_nodes(pid_t pid, const char *key)
{
	long sum = 0;
	glob_t nodes;

	expect(!glob(NODE_DIR "node[0-9]*", 0, NULL, &nodes), "no nodes");
	for (size_t i = 0; i < nodes.gl_pathc; i++)
		sum += counter(pid, text("%s_%s", strrchr(nodes.gl_pathv[i], '/') + 1, key));
	globfree(&nodes);
	return sum;
}

CASE(counters_add_up, .modes = MODE_LAZY0)
{
	long before[ARRAY_SIZE(keys)];
	static char all[KB(64)];
	pid_t child;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		before[i] = system_counter(keys[i]);
	child = spawn_parked(miss_often, NULL);
	wait_until(strstr(read_file(proc_path(child, "stat")), ") S "));

	expect_error(try_read_file(proc_path(child, "ptlocal_stat"), all, sizeof(all)), 0);
	expect(!strncmp(all, "replicas", strlen("replicas")), "the file starts with %.20s", all);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		set_context("%s", keys[i]);
		expect_that(counter(child, keys[i]), ==, sum_over_nodes(child, keys[i]));
		expect_that(system_counter(keys[i]) - before[i], >=, counter(child, keys[i]));
	}

	set_context("what the child did");
	expect_that(node_counter(child, remote_node(), "fills"), >=, MISSES);
	expect_that(node_counter(child, remote_node(), "fills"), <, MISSES + 100);
	expect_that(node_counter(child, remote_node(), "entries_filled"), >=, MISSES);
	expect_that(node_counter(child, remote_node(), "entries_filled"), <, MISSES + 100);
	expect_that(node_counter(child, remote_node(), "copy_pages"), >, 0);
	expect_that(counter(child, "replica_pages"), >, counter(child, "copy_pages"));
	expect_that(counter(child, "alloc_failures"), ==, 0);
	expect_that(counter(child, "reclaimed"), ==, 0);
}

CASE(counters_start_at_zero, .modes = MODE_LAZY0)
{
	miss_often(NULL);
	expect_that(counter(0, "fills"), >=, MISSES);
	expect_that(counter(spawn_parked(NULL, NULL), "fills"), <, MISSES);
	expect_that(counter(spawn_executed(THIS_PROGRAM, miss_often, NULL), "fills"), <, MISSES);
}

CASE(tracepoints_fire, .modes = MODE_LAZY)
{
	static const char *const events[] = {
		"configure", "fill", "switch", "fallback", "reclaim",
#ifdef __x86_64__
		"shootdown",
#endif
	};
	const char *trace;

	configure(0, "replicate=off");
	trace = trace_all_events();
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		expect(strstr(trace, text(" ptlocal_%s: ", events[i])), "no ptlocal_%s", events[i]);
	expect_that(!!strstr(trace, " ptlocal_migrate: "), ==, have_feature("migrate"));
	expect_that(counter(0, "fallbacks"), >, 0);
	expect_that(counter(0, "reclaimed"), >, 0);
}
