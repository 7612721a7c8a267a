// SPDX-License-Identifier: GPL-2.0
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "selftest.h"

#define TRACE_BYTES	MB(1)

static void remove_instance(const char *path, const char *unused)
{
	if (rmdir(path))
		note("could not remove %s: %m", path);
}

const char *trace_file(const char *name)
{
	static char instance[64];

	if (!*instance) {
		snprintf(instance, sizeof(instance), "/sys/kernel/tracing/instances/ptlocal-%d",
			 getpid());
		if (mkdir(instance, 0700))
			skip("cannot make %s: %m", instance);
		at_case_end(remove_instance, instance, "");
	}
	return text("%s/%s", instance, name);
}

long trace_lines(const char *word)
{
	FILE *trace = fopen(trace_file("trace"), "r");
	char line[512];
	long count = 0;

	expect(trace, "cannot read the trace: %m");
	while (fgets(line, sizeof(line), trace))
		count += *line != '#' && strstr(line, word);
	fclose(trace);
	return count;
}

/* The kernel reads a futex with page faults disabled. This one holds 0, so nothing waits. */
static long compare_futex(void *word)
{
	return syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 1, NULL);
}

char *trace_all_events(void)
{
	struct spread spread = spread_create(2);
	uint32_t *unseen = (uint32_t *)spread_create(1).start;
	struct worker *worker = worker_start(remote_node());
	char *trace = malloc(TRACE_BYTES);

	expect(trace, "no memory");
	*unseen = 0;
	write_file(trace_file("events/ptlocal/enable"), "1");
	configure(0, "replicate=lazy prefetch=9");
	worker_call(worker, spread_rewrite, &spread);
	worker_call(worker, compare_futex, unseen);
	must(mprotect(spread.start, PAGE_BYTES, PROT_READ));
	set_knob(PTL_SYSFS "max_pages", "0");
	if (have_feature("migrate"))
		configure(0, text("migrate=%d", remote_node()));
	write_file(trace_file("events/ptlocal/enable"), "0");
	worker_stop(worker);
	expect(!try_read_file(trace_file("trace"), trace, TRACE_BYTES), "cannot read the trace");
	return trace;
}
