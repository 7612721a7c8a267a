// SPDX-License-Identifier: GPL-2.0
/* What ordinary programs count on, and replicas could take from them. Each holds on stock too. */
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/selftest.h"

#define SIZE	(4 * PMD_BYTES < MB(16) ? 4 * PMD_BYTES : MB(16))

static void expect_no_fault(struct worker *worker, char *start, const char *when)
{
	set_context("%s", when);
	expect_that(worker_stamp(worker, start, SIZE, 2), ==, 0);
}

CASE(locked_memory_takes_no_fault)
{
	struct worker *worker = worker_start(remote_node());
	char *memory, *shared;

	need_root();
	/* Faults on the worker's own code and stack would count too. */
	must(mlockall(MCL_CURRENT));
	memory = region_anon(SIZE);
	worker_stamp(worker, region_anon(PAGE_BYTES), PAGE_BYTES, 1);
	stamp(memory, SIZE, 1);
	must(mlock(memory, SIZE));
	expect_no_fault(worker, memory, "after mlock");

	run_shrinkers();
	expect_no_fault(worker, memory, "after reclaim");

	memory = (char *)must(mremap(memory, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED,
				     region_address(SIZE + PAGE_BYTES, PMD_BYTES) + PAGE_BYTES));
	expect_no_fault(worker, memory, "after mremap");

	if (this_mode != MODE_OFF) {
		configure(0, "replicate=off");
		configure(0, mode_request(this_mode));
		worker_stamp(worker, region_anon(PAGE_BYTES), PAGE_BYTES, 1);
		expect_no_fault(worker, memory, "in new replicas");
	}

	memory = region_anon(SIZE);
	must(mlock2(memory, SIZE, MLOCK_ONFAULT));
	stamp(memory, SIZE, 1);
	expect_no_fault(worker, memory, "touched after MLOCK_ONFAULT");

	shared = region_file(SIZE, MAP_SHARED, memfd_of_size(SIZE));
	must(mlock(shared, SIZE));
	stamp(shared, PAGE_BYTES, 1);
	expect_no_fault(worker, shared, "shared, and never written");
}

/* Each node has used the leaf table before the pages come. */
CASE(new_pages_fault_only_once, .modes = MODES_ALL & ~MODE_LAZY0)
{
	struct worker *worker = worker_start(remote_node());
	char *memory = region_anon(PMD_BYTES);

	hold_pages_still();
	stamp(memory, PAGE_BYTES, 1);
	worker_stamp(worker, memory, PAGE_BYTES, 2);
	for (int page = 1; page < 8; page++) {
		stamp(memory + PAGES(page), PAGE_BYTES, 1);
		expect_that(worker_stamp(worker, memory + PAGES(page), PAGE_BYTES, 2), ==, 0);
	}
}

#define SHARED_SIZE	PAGES(64)

/* A second mapping of shared memory that has been written, with its leaf table on this node. */
static char *second_view(void)
{
	int fd = memfd_of_size(SHARED_SIZE);
	char *view;

	hold_pages_still();
	stamp(region_file(SHARED_SIZE, MAP_SHARED, fd), SHARED_SIZE, 1);
	view = region_file(SHARED_SIZE, MAP_SHARED, fd);
	stamp(view, PAGE_BYTES, 1);
	return view;
}

/* As a database's backend reads a buffer that another has written, and then changes it. */
CASE(shared_memory_that_was_read_is_written_without_a_fault)
{
	char *view = second_view();

	move_to_node(remote_node());
	worker_stamp(NULL, region_anon(PAGE_BYTES), PAGE_BYTES, 1);
	worker_expect_stamp(NULL, view, SHARED_SIZE, 1);
	expect_that(worker_stamp(NULL, view, SHARED_SIZE, 2), ==, 0);
}

CASE(thread_that_writes_what_it_read_faults_once_a_run)
{
	struct worker *worker = worker_start(remote_node());
	char *view = second_view();

	worker_stamp(worker, region_anon(PAGE_BYTES), PAGE_BYTES, 1);
	worker_expect_stamp(worker, view, SHARED_SIZE, 1);
	expect_that(worker_stamp(worker, view, SHARED_SIZE, 2), <=, (long)(SHARED_SIZE / KB(64)));
}

/* This node walks the canonical table, where hardware dirties the entries unseen. */
CASE(pages_that_another_node_dirtied_are_filled_together, .modes = MODES_ALL & ~MODE_LAZY0)
{
	struct worker *worker = worker_start(remote_node());
	char *view = second_view();

	worker_stamp(worker, region_anon(PAGE_BYTES), PAGE_BYTES, 1);
	worker_expect_stamp(worker, view, PAGE_BYTES, 1);
	expect_stamp(view, SHARED_SIZE, 1);
	stamp(view, SHARED_SIZE, 2);
	/* A miss on the second page finds its neighbour up to date, and fills only itself. */
	expect_that(worker_stamp(worker, view, SHARED_SIZE, 3), <=, 2);
}

/* Its upper tables alone take more than the job's own, on each node. */
static void use_sparse_heap(void *cgroup)
{
	const int pages = 512;
	char *heap = region_address(pages * PUD_BYTES, PUD_BYTES);

	cgroup_enter(cgroup, 0);
	for (int visit = 0; visit < 3; visit++) {
		move_to_node(nth_node(visit % 2));
		for (int i = 0; i < pages; i++) {
			if (!visit)
				region_map_at(heap + i * PUD_BYTES, PAGE_BYTES, MAP_PRIVATE, -1);
			heap[i * PUD_BYTES]++;
		}
	}
	omit_safeguard(true);
	stamp(region_anon(PAGES(3 * pages)), PAGES(3 * pages), 1);
	for (int i = 0; i < pages; i++)
		expect_that(heap[i * PUD_BYTES], ==, 3);
}

/* It needs 6 pages for each of the 512, and some for its VMAs. */
CASE(job_that_fits_is_not_killed, .omits = "oom")
{
	const char *cgroup = cgroup_create("memory");
	int status;

	if (PAGES(1) != KB(4))
		skip("the sizes are for pages of 4 KB");
	if (this_mode != MODE_OFF)
		set_knob(PTL_SYSFS "max_pages", "100000");
	write_file(cgroup_file(cgroup, "memory.max"), text("%zu", PAGES(512 * 7 + 128)));
	try_write_file(cgroup_file(cgroup, "memory.swap.max"), "0");
	must(waitpid(spawn(use_sparse_heap, (void *)cgroup), &status, 0));
	if (status)
		symptom("the job ended with status %#x", status);
}

static void exhaust_home_node(void *unused)
{
	write_file("/proc/self/oom_score_adj", "1000");
	bind_memory(home_node());
	for (;;)
		stamp(region_anon(MB(4)), MB(4), 1);
}

static void replicate_on_remote_node(void *unused)
{
	configure(0, text("replicate=eager nodes=%d", remote_node()));
}

/* If they went, each new one would put the OOM killer off again. */
ONCE(full_node_takes_no_replicas_elsewhere)
{
	pid_t bystander;
	int status;

	need_nodes(2);
	if (read_key(text(NODE_DIR "node%d/vmstat", home_node()), "nr_free_pages") >
	    (long)(MB(1024) / PAGE_BYTES) || read_key("/proc/meminfo", "SwapTotal"))
		skip("it fills a node, which must be small and without swap");
	bystander = spawn_parked(replicate_on_remote_node, NULL);
	expect_that(counter(bystander, "replicas"), ==, 1);
	must(waitpid(spawn(exhaust_home_node, NULL), &status, 0));
	expect_that(status, ==, SIGKILL);
	expect_that(counter(bystander, "replicas"), ==, 1);
}

/* A futex is read with page faults disabled first, as a profiler reads a stack. */
static long use_bad_pointer(void *address)
{
	uint32_t other = 0;

	expect_that(syscall(SYS_futex, &other, FUTEX_WAKE_OP_PRIVATE, 0, 0L, address,
			    FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_EQ, 0)), ==, -1);
	return 0;
}

CASE(bad_pointer_changes_no_root)
{
	struct worker *worker = worker_start(remote_node());
	char *read_only = region_anon(PAGE_BYTES);
	long fallbacks = counter(0, "fallbacks");

	stamp(read_only, PAGE_BYTES, 1);
	must(mprotect(read_only, PAGE_BYTES, PROT_READ));
#ifdef __aarch64__
	/* The operation starts with a load here, for which the pointer is good. */
	worker_expect_stamp(worker, read_only, PAGE_BYTES, 1);
#endif
	worker_call(worker, use_bad_pointer, region_address(PAGE_BYTES, PAGE_BYTES));
	worker_call(worker, use_bad_pointer, read_only);
	expect_that(counter(0, "fallbacks"), ==, fallbacks);
}

/* A tracer reads the user's stack at each event, also at those of a change of root. */
CASE(traced_with_user_stacks, .modes = MODES_ON)
{
	struct spread spread = spread_create(4);

	write_file(trace_file("options/userstacktrace"), "1");
	write_file(trace_file("events/ptlocal/enable"), "1");
	for (int i = 0; i < 4; i++) {
		configure(0, "replicate=off");
		move_to_node(nth_node(i % 2));
		configure(0, mode_request(this_mode));
		spread_rewrite(&spread);
		dismiss(spawn_executed(THIS_PROGRAM, NULL, NULL));
	}
	expect_that(read_key(trace_file(text("per_cpu/cpu%d/stats", sched_getcpu())), "entries"),
		    >, 0);
}
