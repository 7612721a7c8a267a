// SPDX-License-Identifier: GPL-2.0
/* Who is interrupted by a TLB flush, as /proc/interrupts tells it. x86-64 only. */
#include "interface.h"

#ifdef __x86_64__

enum { BY_MPROTECT, BY_MUNMAP, BY_MUNMAP_OF_TABLE, BY_DONTNEED, BY_MIGRATION, BY_MREMAP };

#define OPERATIONS	(thorough() ? 500 : 100)
#define FEW		0.05	/* IPIs an operation */
#define MOST		0.5	/* Linux skips a CPU that runs something else just then */
#define ARENA_PAGES	16

/* A row of the interrupts that a node's first CPU has taken. */
static long taken(int node, const char *row)
{
	FILE *file = fopen("/proc/interrupts", "re");
	char name[16], *header = NULL, *line = NULL, *number, *own;
	size_t size = 0;
	long count = -1;

	expect(file && getline(&header, &size, file) > 0, "reading /proc/interrupts: %m");
	snprintf(name, sizeof(name), "CPU%d ", node_cpu(node, 0));
	own = strstr(header, name);
	size = 0;
	while (own && count < 0 && getline(&line, &size, file) > 0) {
		number = strstr(line, row);
		if (!number)
			continue;
		number += strlen(row);
		for (char *cpu = strstr(header, "CPU"); cpu && cpu <= own;
		     cpu = strstr(cpu + 1, "CPU"))
			count = strtol(number, &number, 10);
	}
	expect(count >= 0, "/proc/interrupts has no %s for %s", row, name);
	free(header);
	free(line);
	fclose(file);
	return count;
}

/* Flushes are one kind of function call. Waking a task on another node is another. */
struct ipis {
	double flushes, calls;
};

static struct ipis ipis_taken(void)
{
	return (struct ipis){
		taken(home_node(), "TLB:") + taken(remote_node(), "TLB:"),
		taken(home_node(), "CAL:") + taken(remote_node(), "CAL:"),
	};
}

static void expect_ipis_since(struct ipis before, int operations, bool filtered)
{
	struct ipis after = ipis_taken();
	double flushes = (after.flushes - before.flushes) / operations;
	double calls = (after.calls - before.calls) / operations;

	note("IPIs an operation: %.3f to flush, %.3f of any kind", flushes, calls);
	/* Page migration also has every CPU empty its batches of pages. */
	if (this_case->arg == BY_MIGRATION)
		calls = 0;
	expect(filtered ? flushes < FEW && calls < MOST : flushes > MOST, "too %s IPIs",
	       filtered ? "many" : "few");
}

static void operate(char *page, int how)
{
	if (how == BY_MUNMAP || how == BY_MUNMAP_OF_TABLE)
		region_map_at(page, PAGE_BYTES, MAP_PRIVATE, -1);
	stamp(page, PAGE_BYTES, 1);
	if (how == BY_MPROTECT) {
		must(mprotect(page, PAGE_BYTES, PROT_READ));
		must(mprotect(page, PAGE_BYTES, PROT_RW));
	} else if (how == BY_DONTNEED) {
		must(madvise(page, PAGE_BYTES, MADV_DONTNEED));
	} else if (how == BY_MIGRATION) {
		/* One flush in a batch, and one by the next call, which cannot know that. */
		expect_that(try_move_page(page, remote_node()), ==, remote_node());
		must(madvise(page, PAGE_BYTES, MADV_DONTNEED));
	} else if (how == BY_MREMAP) {
		int flags = MREMAP_MAYMOVE | MREMAP_FIXED;

		must(mremap(page, PAGE_BYTES, PAGE_BYTES, flags, page + 4 * PAGE_BYTES));
		must(mremap(page + 4 * PAGE_BYTES, PAGE_BYTES, PAGE_BYTES, flags, page));
	} else {
		must(munmap(page, PAGE_BYTES));
	}
}

static long answer(void *unused)
{
	return 0;
}

/* Without the calls, a kernel thread on the worker's CPU could hide any number of operations. */
static void operate_beside(struct worker *worker, char *page, int how)
{
	for (int i = 0; i < OPERATIONS; i++) {
		worker_call(worker, answer, NULL);
		operate(page, how);
	}
}

static void expect_ipis(struct worker *worker, char *page, int how, bool filtered)
{
	struct ipis before = ipis_taken();

	operate_beside(worker, page, how);
	expect_ipis_since(before, OPERATIONS, filtered);
}

/* Other flushes count too, so this may say yes in error. */
static bool interrupts_others(char *page)
{
	long saved = counter(0, "ipis_saved"), sent = counter(0, "ipis_sent");

	for (int i = 0; i < 10; i++)
		operate(page, BY_DONTNEED);
	return counter(0, "ipis_sent") > sent || counter(0, "ipis_saved") < saved + 10;
}

/* Mappings on both sides keep the table, and the one above it, in place. */
static char *page_between_neighbours(bool same_table)
{
	size_t step = same_table ? PAGE_BYTES : PMD_BYTES;
	char *page = region_address(3 * step, PUD_BYTES) + step;

	for (int i = -1; i <= 1; i++)
		stamp(region_map_at(page + i * step, PAGE_BYTES, MAP_PRIVATE, -1), PAGE_BYTES, 1);
	return page;
}

static void ipis_skip_other_nodes(void)
{
	struct worker *worker = worker_start(remote_node());
	char *page = page_between_neighbours(this_case->arg != BY_MUNMAP_OF_TABLE);
	char *next_table = page - (uintptr_t)page % PMD_BYTES + PMD_BYTES;
	long saved = counter(0, "ipis_saved");

	keep_storms_away();
	if (this_mode != MODE_OFF)
		configure(0, "filter=all");
	/* Sharing the next table must not matter. */
	worker_stamp(worker, region_map_at(next_table, PAGE_BYTES, MAP_PRIVATE, -1), PAGE_BYTES, 1);
	expect_ipis(worker, page, this_case->arg, this_mode != MODE_OFF);
	if (this_mode != MODE_OFF)
		expect_that(counter(0, "ipis_saved") - saved, >, MOST * OPERATIONS);
}

VARIANT(ipis_skip_mprotect, ipis_skip_other_nodes, .modes = MODE_OFF | FILTERING,
	.arg = BY_MPROTECT);
VARIANT(ipis_skip_munmap, ipis_skip_other_nodes, .modes = MODE_OFF | FILTERING, .arg = BY_MUNMAP);
VARIANT(ipis_skip_munmap_of_table, ipis_skip_other_nodes, .modes = MODE_OFF | FILTERING,
	.arg = BY_MUNMAP_OF_TABLE);
VARIANT(ipis_skip_dontneed, ipis_skip_other_nodes, .modes = MODE_OFF | FILTERING,
	.arg = BY_DONTNEED);
VARIANT(ipis_skip_migration, ipis_skip_other_nodes, .modes = MODE_OFF | FILTERING,
	.arg = BY_MIGRATION);
VARIANT(ipis_skip_mremap, ipis_skip_other_nodes, .modes = MODE_OFF | FILTERING, .arg = BY_MREMAP);

/* Some runtimes change a dummy page in order to interrupt all of their threads. */
static void one_page_is_a_barrier(void)
{
	char *page = page_between_neighbours(true);
	struct worker *worker = worker_start(remote_node());
	struct ipis before;

	omit_safeguard(true);
	before = ipis_taken();
	operate_beside(worker, page, this_case->arg);
	if (ipis_taken().flushes - before.flushes < MOST * OPERATIONS)
		symptom("the other thread was not interrupted");

	set_context("two pages");
	before = ipis_taken();
	for (int i = 0; i < OPERATIONS; i++) {
		worker_call(worker, answer, NULL);
		stamp(page, PAGES(2), 1);
		must(madvise(page, PAGES(2), MADV_DONTNEED));
	}
	expect_ipis_since(before, OPERATIONS, this_mode & FILTERING);
}

VARIANT(barrier_by_mprotect, one_page_is_a_barrier, .modes = MODE_OFF | FILTERING,
	.arg = BY_MPROTECT, .omits = "barrier");
VARIANT(barrier_by_dontneed, one_page_is_a_barrier, .modes = MODE_OFF | FILTERING,
	.arg = BY_DONTNEED, .omits = "barrier");

static void expect_after(struct worker *worker, const char *request, char *page, bool filtered)
{
	long sent, shootdowns;

	set_context("%s", request);
	configure(0, request);
	sent = node_counter(0, home_node(), "ipis_sent");
	shootdowns = node_counter(0, home_node(), "shootdowns");
	expect_ipis(worker, page, BY_DONTNEED, filtered);
	expect_that(node_counter(0, home_node(), "ipis_sent") - sent > MOST * OPERATIONS, ==,
		    !filtered);
	expect_that(node_counter(0, home_node(), "shootdowns") - shootdowns, >, MOST * OPERATIONS);
	expect_that(counter(0, "replicas"), >, 0);
}

CASE(ipis_reach_who_may_need_them, .modes = FILTERING)
{
	struct worker *worker = worker_start(remote_node());
	char *page = page_between_neighbours(true);

	keep_storms_away();
	expect_after(worker, "filter=off", page, false);
	expect_after(worker, "filter=on", page, false);
	expect_after(worker, "filter=all", page, true);
	expect_after(worker, text("steer=%d=%d", remote_node(), home_node()), page, false);
	expect_after(worker, text("steer=none nodes=%d", home_node()), page, false);
	expect_after(worker, "nodes=all", page, true);
	worker_expect_stamp(worker, page + PAGE_BYTES, PAGE_BYTES, 1);
	expect_after(worker, "nodes=all filter=all", page, false);
}

struct purger {
	char *arena;
	int purges;
	struct purger *other;
};

/* Goes on until both have done their share, so that the two overlap throughout. */
static long purge(void *arg)
{
	struct purger *self = arg;

	while (self->purges < OPERATIONS || READ_ONCE(self->other->purges) < OPERATIONS) {
		stamp(self->arena, PAGES(ARENA_PAGES), 1);
		must(madvise(self->arena, PAGES(ARENA_PAGES), MADV_DONTNEED));
		WRITE_ONCE(self->purges, self->purges + 1);
	}
	return 0;
}

CASE(ipis_skip_concurrent_purges, .modes = MODE_OFF | FILTERING)
{
	struct worker *worker = worker_start(remote_node());
	struct purger here = { region_anon(PAGES(ARENA_PAGES)) };
	struct purger there = { region_anon(PAGES(ARENA_PAGES)), .other = &here };
	struct ipis before = ipis_taken();

	here.other = &there;
	worker_post(worker, purge, &there);
	purge(&here);
	worker_wait(worker);
	expect_ipis_since(before, here.purges + there.purges, this_mode != MODE_OFF);
}

static long protect_own(void *pages)
{
	stamp(pages, PAGES(2), 1);
	must(mprotect(pages, PAGES(2), PROT_READ));
	return must(mprotect(pages, PAGES(2), PROT_RW));
}

/* A CPU that a shootdown has left out has nothing to catch up with. */
CASE(turns_flush_no_whole_tlb, .modes = MODE_OFF | FILTERING)
{
	struct worker *worker = worker_start(remote_node());
	char *here = region_anon(PAGES(2)), *there = region_anon(PAGES(2));
	int operations = OPERATIONS;
	long whole = 0;

	/* A task switch is reason 0, and always flushes without PCID. */
	write_file(trace_file("events/tlb/tlb_flush/filter"),
		   "pages > 1000 && reason != 0 && reason != 4");
	protect_own(here);
	worker_call(worker, protect_own, there);
	write_file(trace_file("events/tlb/tlb_flush/enable"), "1");
	for (int i = 0; i < operations; i++) {
		protect_own(here);
		worker_call(worker, protect_own, there);
	}
	write_file(trace_file("events/tlb/tlb_flush/enable"), "0");
	for (int node = 0; node < 2; node++) {
		whole += read_key(trace_file(text("per_cpu/cpu%d/stats",
						  node_cpu(nth_node(node), 0))), "entries");
	}
	expect_that(whole, <, operations / 5);
}

/* Linux flushes for each table that has a dirty entry of shared memory, and otherwise once. */
CASE(shared_memory_that_was_only_read_takes_one_flush)
{
	const int tables = 16;
	struct worker *worker = worker_start(remote_node());
	int fd = memfd_of_size(tables * PMD_BYTES);
	char *written = region_file(tables * PMD_BYTES, MAP_SHARED, fd);
	char *view = region_file(tables * PMD_BYTES, MAP_SHARED, fd);
	unsigned long value;
	double before;

	keep_storms_away();
	hold_pages_still();
	for (int i = 0; i < tables; i++) {
		/* This comes first, as Linux 7.3 itself gives a dirty page a dirty entry. */
		expect_error(worker_read(NULL, view + i * PMD_BYTES, &value), 0);
		written[i * PMD_BYTES] = 1;
		expect_error(worker_read(worker, view + i * PMD_BYTES, &value), 0);
	}
	before = ipis_taken().flushes;
	must(munmap(view, tables * PMD_BYTES));
	expect_that((long)(ipis_taken().flushes - before), <, tables / 2);
}

CASE(idle_sharer_is_forgotten, .modes = FILTERING)
{
	struct worker *worker = worker_start(remote_node());
	struct spread spread = spread_create(4);
	char *page = spread.start + PAGE_BYTES;

	need_root();
	keep_storms_away();
	configure(0, "filter=all");
	worker_call(worker, spread_verify, &spread);
	expect_ipis(worker, page, BY_DONTNEED, false);

	/* The worker goes on running there. */
	write_file(IDLE_MS, "50");
	wait_until(!interrupts_others(page));
	write_file(IDLE_MS, "0");
	expect_ipis(worker, page, BY_DONTNEED, true);
}

#endif
