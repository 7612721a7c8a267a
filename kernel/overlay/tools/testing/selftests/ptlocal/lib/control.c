// SPDX-License-Identifier: GPL-2.0
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sys/utsname.h>

#include "selftest.h"

bool have_ptlocal(void)
{
	return file_exists("/proc/self/ptlocal");
}

bool have_debug(void)
{
	return !access(PTL_DEBUGFS "check", W_OK);
}

bool copies_forced(void)
{
	return have_debug() && strchr("1Y", *read_file(PTL_DEBUGFS "force_copy"));
}

void need_debug(void)
{
	if (!have_debug())
		skip("needs CONFIG_PTLOCAL_DEBUG and access to debugfs");
}

void need_root(void)
{
	if (geteuid())
		skip("needs root");
}

static struct feature {
	const char *request;
	bool left_out;
} features[] = {
	{ "migrate=on" }, { "kvm=migrate" }, { "kvm_hints=on" }, { "reserve=on" }, { "ordered=on" },
};

/* In children, so that the caller keeps its settings. */
void probe_features(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		pid_t child = must(fork());
		int status;

		if (!child)
			_exit(try_configure(0, features[i].request));
		must(waitpid(child, &status, 0));
		features[i].left_out = WEXITSTATUS(status) == EOPNOTSUPP;
	}
}

bool have_feature(const char *setting)
{
	const char *start = text("%.*s=", (int)strcspn(setting, "="), setting);

	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		if (features[i].left_out && !strncmp(features[i].request, start, strlen(start)))
			return false;
	}
	return have_ptlocal();
}

void need_feature(const char *setting)
{
	if (!have_feature(setting))
		skip("the kernel is built without ptlocal's %s", setting);
}

const char *proc_path(pid_t pid, const char *file)
{
	return text("/proc/%d/%s", pid ?: getpid(), file);
}

int try_configure(pid_t pid, const char *request)
{
	if (pid)
		return try_write_file(proc_path(pid, "ptlocal"), request);
	return prctl(PR_PTLOCAL, PR_PTLOCAL_SET, request, 0L, 0L) ? errno : 0;
}

void configure(pid_t pid, const char *request)
{
	int error = try_configure(pid, request);

	expect(!error, "request \"%s\": %s", request, strerror(error));
}

const char *setting(pid_t pid, const char *name)
{
	const char *all = text("\n%s", read_file(proc_path(pid, "ptlocal")));
	const char *line = strstr(all, text("\n%s=", name));

	expect(line, "no line for %s in:%s", name, all);
	line += strlen(name) + 2;
	return text("%.*s", (int)strcspn(line, "\n"), line);
}

void expect_setting(pid_t pid, const char *name, const char *value_and_origin)
{
	const char *found = setting(pid, name);

	expect(!strcmp(found, value_and_origin), "%s is \"%s\", not \"%s\"", name, found,
	       value_and_origin);
}

long counter(pid_t pid, const char *key)
{
	return have_ptlocal() ? read_key(proc_path(pid, "ptlocal_stat"), key) : 0;
}

long node_counter(pid_t pid, int node, const char *key)
{
	return counter(pid, text("node%d_%s", node, key));
}

long system_counter(const char *key)
{
	return have_ptlocal() ? read_key("/proc/vmstat", text("ptlocal_%s", key)) : 0;
}

long replica_misses(pid_t pid)
{
	return counter(pid, "fills") + counter(pid, "links");
}

long node_misses(int node)
{
	return node_counter(0, node, "fills") + node_counter(0, node, "links") +
	       node_counter(0, node, "refills");
}

/* A process with locked memory has none. */
void keep_storms_away(void)
{
	must(mlock(region_anon(PAGE_BYTES), PAGE_BYTES));
}

void await_none(const char *key)
{
	long left;

	while ((left = system_counter(key))) {
		set_context("the system still has %ld %s", left, key);
		nap();
	}
}

int try_check_replicas(pid_t pid)
{
	if (!have_debug())
		return 0;
	return try_write_file(PTL_DEBUGFS "check", pid < 0 ? "all" : text("%d", pid ?: getpid()));
}

void check_replicas(pid_t pid)
{
	int error = try_check_replicas(pid);

	expect(!error, "the checker says: %s", strerror(error));
}

void inject(int sites, int interval)
{
	need_debug();
	set_knob(FAIL_ALLOC "verbose", "0");
	set_knob(FAIL_ALLOC "times", "-1");
	set_knob(FAIL_ALLOC "sites", text("%d", sites));
	set_knob(FAIL_ALLOC "interval", text("%d", interval));
	set_knob(FAIL_ALLOC "probability", "100");
}

void stop_injecting(void)
{
	set_knob(FAIL_ALLOC "probability", "0");
}

bool linux_is_at_least(int major, int minor)
{
	struct utsname system;
	char *rest;
	long first;

	must(uname(&system));
	first = strtol(system.release, &rest, 10);
	return first > major || (first == major && atoi(rest + 1) >= minor);
}
