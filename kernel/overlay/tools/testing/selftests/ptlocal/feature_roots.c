// SPDX-License-Identifier: GPL-2.0
/*
 * Top-level tables, and the CPUs that have them loaded. With PTI, KPTI or
 * software PAN these cases also cover the second place in which a root is kept.
 */
#include "lib/features.h"

#define FEW_PAGES	8
#define SCRIBBLE_PAGES	128

/* $PTLOCAL_TEST_MACHINE lists what the guest was booted to have, or with "-" to lack. */
ONCE(machine_is_as_booted, .flags = CASE_ANY_KERNEL)
{
	char *list = getenv("PTLOCAL_TEST_MACHINE"), *property;

	if (!list)
		skip("$PTLOCAL_TEST_MACHINE is not set");
	while ((property = strsep(&list, ","))) {
		bool wanted = *property != '-';

		expect(machine_has(property + !wanted) == wanted, "the machine %s %s",
		       wanted ? "lacks" : "has", property + !wanted);
	}
}

/* Gives a root a new entry, which must allow execution, and takes it away again. */
static void use_address(uintptr_t address)
{
	struct span span = span_of((void *)address, PAGES(FEW_PAGES));
	size_t size = PAGES(FEW_PAGES + 1);

	set_context("at %#lx", address);
	for (unsigned long seed = 1; seed <= 2; seed++) {
		must(mmap(span.start, size, PROT_RW,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
		warm(span, seed);
		expect_coherent(span, seed);
		install_code(span_page(span, FEW_PAGES), seed);
		expect_that(worker_call(remote(), run_code, span_page(span, FEW_PAGES)), ==, seed);
		must(munmap(span.start, size));
		expect_reads_raise(span_of(span.start, PAGE_BYTES), SIGSEGV);
	}
}

CASE(new_top_level_entries)
{
	int bits = address_bits() < 47 ? address_bits() : 47;

	use_address(BIT(bits - 2));
	/* This one straddles two entries at every level. */
	use_address(BIT(bits - 1) - PAGES(FEW_PAGES / 2));
}

CASE(addresses_above_48_bits)
{
	int bits = address_bits();

	if (bits <= 48)
		skip("user addresses have %d bits here", bits);
	use_address(BIT(48) - PAGES(FEW_PAGES / 2));
	use_address(BIT(bits - 1));
	use_address(BIT(bits) - PAGES(2 * FEW_PAGES));
}

/* Overwrites the node's latest freed pages, so that a CPU that walks one cannot miss it. */
static void scribble(int node)
{
	char *pages = region_anon(PAGES(SCRIBBLE_PAGES));

	bind_range(pages, PAGES(SCRIBBLE_PAGES), MPOL_PREFERRED, BIT(node));
	memset(pages, 0xff, PAGES(SCRIBBLE_PAGES));
}

static void replace_pages(struct span span, unsigned long seed)
{
	scribble(remote_node());
	region_map_at(span.start, span_bytes(span), MAP_PRIVATE, -1);
	span_write(NULL, span, seed);
}

static int wakeup[2];

/* The kernel writes to @page before the thread is back in user space. */
static long sleep_in_read(void *page)
{
	return must(read(wakeup[0], page, sizeof(long)));
}

static bool asleep(struct worker *worker)
{
	return strstr(read_file(text("/proc/self/task/%d/stat", worker_tid(worker))), ") S ");
}

static void apply(const char *request)
{
	if (!strncmp(request, "enabled=", 8))
		set_knob(PTL_SYSFS "enabled", request + 8);
	else if (this_mode != MODE_OFF)
		configure(0, request);
}

/* An idle CPU keeps the last root loaded, and on x86-64 gets no ordinary shootdown. */
static void change_while_idle(struct span span, const char *request)
{
	static unsigned long seed = 1;
	unsigned long first = stamp_value(++seed, 0);

	set_context("after %s", request);
	worker_post(remote(), sleep_in_read, span.start);
	wait_until(asleep(remote()));
	apply(request);
	replace_pages(span, seed);
	*(unsigned long *)span.start = 0;
	must(write(wakeup[1], &first, sizeof(first)));
	worker_wait(remote());
	expect_coherent(span, seed);
}

CASE(root_changes_under_idle_cpu)
{
	struct span span = span_anon(FEW_PAGES);
	char changes[][2][64] = {
		{ "replicate=off", "" }, { "", "nodes=all" }, { "", "steer=none" },
		{ "enabled=0", "enabled=1" },
	};

	snprintf(changes[0][1], sizeof(changes[0][1]), "%s", mode_request(this_mode));
	snprintf(changes[1][0], sizeof(changes[1][0]), "nodes=%d", home_node());
	snprintf(changes[2][0], sizeof(changes[2][0]), "steer=%d=%d", remote_node(), home_node());
	must(pipe(wakeup));
	warm(span, 1);
	for (size_t i = 0; i < (this_mode == MODE_OFF ? 1 : ARRAY_SIZE(changes)); i++) {
		change_while_idle(span, changes[i][0]);
		change_while_idle(span, changes[i][1]);
		/* This checks that the CPU is back on its own replica. */
		warm(span_anon(FEW_PAGES), 1);
	}
}

static void visit_remote_node(void *unused)
{
	struct span span = span_anon(FEW_PAGES);

	span_write(NULL, span, 1);
	move_to_node(remote_node());
	span_expect(NULL, span, 1);
	if (this_mode & MODES_ON)
		expect_that(node_counter(0, remote_node(), "replica_pages"), >, 0);
	move_to_node(home_node());
}

CASE(exit_under_idle_cpu)
{
	long foreign_pages = foreign_replica_pages();
	struct span span = span_anon(FEW_PAGES);

	join(spawn(visit_remote_node, NULL));
	scribble(remote_node());
	warm(span, 1);
	expect_coherent(span, 1);
	wait_until(foreign_replica_pages() <= foreign_pages);
}

static long return_to_cpu(void *cpu)
{
	move_to_cpu((long)cpu);
	return 0;
}

static long current_cpu(void *unused)
{
	return sched_getcpu();
}

/*
 * The replica that the CPU last walked is freed while it is away, and built again.
 * The kernel does both in the background, some time after the CPU has gone or come.
 */
CASE(cpu_hotplug, .arg = false)
{
	long cpu = node_cpu(remote_node(), 0);
	const char *online = strdup(text(CPU_DIR "cpu%ld/online", cpu));
	struct span span = span_anon(FEW_PAGES);
	long replicas;

	warm(span, 1);
	replicas = counter(0, "replicas");
	start_counting(span);
	set_knob(online, "0");
	stop_counting();
	expect_that(worker_call(remote(), current_cpu, NULL), !=, cpu);
	expect_coherent(span, 1);
	if (replicas && node_cpu(remote_node(), 1) < 0)
		wait_until(counter(0, "replicas") < replicas);

	if (this_case->arg)
		apply("replicate=off");
	replace_pages(span, 2);
	if (this_case->arg)
		apply(mode_request(this_mode));

	write_file(online, "1");
	worker_call(remote(), return_to_cpu, (void *)cpu);
	expect_coherent(span, 2);
	wait_until(counter(0, "replicas") == replicas);
	/* Reading the settings waits until the CPU has been moved to the new replica. */
	if (replicas)
		read_file("/proc/self/ptlocal");
	warm(span_anon(FEW_PAGES), 1);
}

VARIANT(cpu_hotplug_and_restart, cpu_hotplug, .arg = true);
