// SPDX-License-Identifier: GPL-2.0
#include <sys/stat.h>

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

/* The kernel copies a marker with page faults disabled. */
static long mark_from(void *page)
{
	int fd = must(open(trace_file("trace_marker"), O_WRONLY));

	must(write(fd, page, 1));
	return close(fd);
}

char *trace_all_events(void)
{
	struct spread spread = spread_create(2), unseen = spread_create(1);
	struct worker *worker = worker_start(remote_node());
	char *trace = malloc(TRACE_BYTES);

	expect(trace, "no memory");
	write_file(trace_file("events/ptlocal/enable"), "1");
	configure(0, "replicate=lazy prefetch=9");
	worker_call(worker, spread_rewrite, &spread);
	worker_call(worker, mark_from, unseen.start + 1);
	must(mprotect(spread.start, PAGE_BYTES, PROT_READ));
	set_knob(PTL_SYSFS "max_pages", "0");
	if (have_feature("migrate"))
		configure(0, text("migrate=%d", remote_node()));
	write_file(trace_file("events/ptlocal/enable"), "0");
	worker_stop(worker);
	expect(!try_read_file(trace_file("trace"), trace, TRACE_BYTES), "cannot read the trace");
	return trace;
}
