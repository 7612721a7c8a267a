// SPDX-License-Identifier: GPL-2.0
/*
 * What happens to a round from outside: changes to its settings and to the
 * system's, memory pressure, and the checker. Copies are what can go stale, so
 * the odds favour the values under which there are some.
 */
#include <glob.h>

#include "random.h"

enum need { ANY_KERNEL, PTLOCAL, RESERVE, DEBUG };

/* The first value is the one that a round starts with. */
static const struct knob {
	enum need need;
	const char *path;
	const char *values[12];
} knobs[] = {
	{ PTLOCAL, PTL_SYSFS "max_pages", { "65536", "65536", "65536", "65536", "48", "0" } },
	{ PTLOCAL, PTL_SYSFS "idle_ms", { "100", "100", "1", "20", "0" } },
	{ RESERVE, PTL_SYSFS "reserve_max_percent", { "25", "25", "25", "0" } },
	{ RESERVE, PTL_SYSFS "reserve_min_free_percent", { "5", "5", "0", "100" } },
	{ DEBUG, PTL_DEBUGFS "force_copy", { "1", "1", "0" } },
	{ DEBUG, PTL_DEBUGFS "storms", { "0", "1", "2", "2" } },
	{ DEBUG, FAIL_ALLOC "probability", { "0", "0", "0", "5", "30", "100" } },
	/* Not a process's state: a request would fail with ENOMEM. */
	{ DEBUG, FAIL_ALLOC "sites",
	  { "8190", "2", "4", "8", "16", "32", "64", "896", "3072", "4096" } },
	{ DEBUG, FAIL_ALLOC "times", { "-1" } },
	{ DEBUG, FAIL_ALLOC "verbose", { "0" } },
	{ ANY_KERNEL, "/proc/sys/kernel/numa_balancing", { "1", "0" } },
	{ ANY_KERNEL, "/sys/kernel/mm/lru_gen/enabled", { "0", "7" } },
	{ ANY_KERNEL, THP_DIR "shmem_enabled", { "advise", "advise", "never" } },
	{ ANY_KERNEL, THP_DIR "enabled", { "madvise", "madvise", "never" } },
};

int random_node(uint64_t *random)
{
	return nth_node(draw(random, node_count()));
}

/* Returns a list of at least one node, as "0,2" or with a node to steer to, "0=1,2=1". */
static const char *random_nodes(uint64_t *random, bool pairs)
{
	int sure = draw(random, node_count());
	const char *list = "";

	for (int i = 0; i < node_count(); i++) {
		if (i != sure && draw(random, 2))
			continue;
		list = text("%s,%d", list, nth_node(i));
		if (pairs)
			list = text("%s=%d", list, random_node(random));
	}
	return list + 1;
}

static const char *any_request(uint64_t *random)
{
	static const char * const modes[] = {
		"off", "upper", "lazy", "lazy", "lazy", "eager", "eager", "eager",
	};
	static const char * const filters[] = { "off", "on", "all", "all" };

	switch (draw(random, 13)) {
	case 0:
		return text("prefetch=%d", (int)draw(random, 10));
	case 1:
		return text("filter=%s", PICK(random, filters));
	case 2:
		return text("nodes=%s", draw(random, 2) ? "all" : random_nodes(random, false));
	case 3:
	case 4:
		return text("steer=%s", draw(random, 3) ? random_nodes(random, true) : "none");
	case 5:
	case 6:
		if (draw(random, 2))
			return text("migrate=%d", random_node(random));
		return draw(random, 3) ? "migrate=on" : "migrate=off";
	case 7:
	case 8:
		return draw(random, 4) ? "reserve=on" : "reserve=off";
	case 9:
		return draw(random, 2) ? "ordered=on" : "ordered=off";
	default:
		return text("replicate=%s", PICK(random, modes));
	}
}

const char *random_request(uint64_t *random)
{
	const char *request;

	do
		request = any_request(random);
	while (!have_feature(request));
	return request;
}

static bool applies(const struct knob *knob)
{
	if (knob->need == ANY_KERNEL)
		return file_exists(knob->path);
	if (knob->need == RESERVE)
		return plan.replicated && have_feature("reserve=on");
	return plan.replicated && (knob->need == PTLOCAL || have_debug());
}

/* Lets regions that ask for huge pages have the smaller sizes too. */
static void allow_every_huge_size(void)
{
	glob_t sizes;

	if (glob(THP_DIR "hugepages-*/enabled", 0, NULL, &sizes))
		return;
	for (size_t i = 0; i < sizes.gl_pathc; i++) {
		if (strstr(read_file(sizes.gl_pathv[i]), "[never]"))
			set_knob(sizes.gl_pathv[i], "madvise");
	}
	globfree(&sizes);
}

void churn_reset(void)
{
	allow_every_huge_size();
	if (plan.replicated)
		set_knob(PTL_SYSFS "enabled", "1");
	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++) {
		if (applies(&knobs[i]))
			set_knob(knobs[i].path, knobs[i].values[0]);
	}
	/* Every other round that starts as lazy. */
	if (plan.replicated && have_debug() && plan.seed % 4 == 2)
		write_file(PTL_DEBUGFS "storms", "2");
}

static void turn_knob(uint64_t *random)
{
	const struct knob *knob;
	size_t count;

	do {
		knob = &PICK(random, knobs);
		for (count = 1; count < ARRAY_SIZE(knob->values) && knob->values[count]; count++)
			;
	} while (count == 1);
	if (applies(knob))
		write_file(knob->path, knob->values[draw(random, count)]);
}

/* The round may have ended since the supervisor last looked. */
static void tell(pid_t pid, const char *file, const char *value)
{
	int error = try_write_file(proc_path(pid, file), value);

	expect(!error || error == ESRCH, "seed %lu: writing \"%s\" to %s: %s",
	       plan.seed, value, file, strerror(error));
}

static void disturb_memory(uint64_t *random, pid_t pid)
{
	switch (draw(random, 8)) {
	case 0:
		run_shrinkers();
		break;
	case 1:
		write_file(text(NODE_DIR "node%d/compact", random_node(random)), "1");
		break;
	case 2:
	case 3:
		/* Makes every entry old, or write-protects it for soft-dirty. */
		tell(pid, "clear_refs", draw(random, 2) ? "1" : "4");
		break;
	default:
		turn_knob(random);
	}
}

void churn(uint64_t *random, pid_t pid)
{
	int choice = draw(random, 16), error;

	if (!plan.replicated || choice < 7) {
		disturb_memory(random, pid);
	} else if (choice < 12) {
		tell(pid, "ptlocal", random_request(random));
	} else if (choice < 13) {
		write_file(PTL_SYSFS "enabled", "0");
		write_file(PTL_SYSFS "enabled", "1");
	} else {
		error = try_check_replicas(-1);
		expect(!error, "seed %lu: the checker says: %s", plan.seed, strerror(error));
	}
}
