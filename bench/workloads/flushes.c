// SPDX-License-Identifier: GPL-2.0
/*
 * Counts the TLB shootdowns that one of Linux's memory features causes in an
 * arena of node 0, while a thread spins on every other node. x86 only.
 */
#include "lib.h"

#include <linux/mempolicy.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#define OPERATIONS	400
#define RUN_SIZE	(16 * PAGE)
#define ARENA_SIZE	(2 * TABLE_SPAN)

static long purge, reclaim, migrate, balance, cow, remap;
static char *arena, *second_arena;
static long counted;

static const struct flag flags[] = {
	{ "--purge", &purge, 0, 0, "MADV_DONTNEED, while node 1 does the same to its own arena" },
	{ "--reclaim", &reclaim, 0, 0, "MADV_PAGEOUT; needs swap" },
	{ "--migrate", &migrate, 0, 0, "move a page to node 1, and back" },
	{ "--balance", &balance, 0, 0, "scans of NUMA balancing; needs root" },
	{ "--cow", &cow, 0, 0, "first writes to pages that a child shares" },
	{ "--mremap", &remap, 0, 0, "move a mapping to another leaf table, and back" },
	{}
};

/* Any thread may do a scan of NUMA balancing, and must then interrupt node 0. */
static long count_on_bystanders(void)
{
	return count_interrupts_but(SHOOTDOWNS, purge ? -1 : sched_getcpu());
}

static void start_counting(void)
{
	counted = count_on_bystanders();
	if (counted < 0)
		errx(1, "/proc/interrupts has no line for " SHOOTDOWNS);
}

static void stop_counting(long operations)
{
	printf("operations %ld\nipis %ld\n", operations, count_on_bystanders() - counted);
}

static void advise(char *start, int advice)
{
	if (madvise(start, RUN_SIZE, advice))
		err(1, "madvise");
}

static atomic_long purges[2];
static atomic_bool purging;

/* Both go on until each has done its share, so that they overlap throughout. */
static void purge_on(int node)
{
	char *own = node ? second_arena : arena;

	while (node == 1 && !purging)
		;
	while (node < 2 && (purges[0] < OPERATIONS || purges[1] < OPERATIONS)) {
		write_pages(own, RUN_SIZE);
		advise(own, MADV_DONTNEED);
		purges[node]++;
	}
}

static void run_purges(void)
{
	start_counting();
	purging = true;
	purge_on(0);
	wait_for_work();
	stop_counting(purges[0] + purges[1]);
}

/*
 * Reclaim passes over pages that are still being written to swap. So a call
 * counts only if a fault afterwards shows that pages had gone.
 */
static void run_reclaim(void)
{
	time_t deadline = time(NULL) + 30;

	start_counting();
	for (int done = 0; done < OPERATIONS;) {
		long faults = thread_faults();

		advise(arena, MADV_PAGEOUT);
		read_pages(arena, RUN_SIZE);
		if (thread_faults() > faults)
			done++;
		else if (time(NULL) > deadline)
			errx(1, "nothing is reclaimed: is there swap?");
	}
	stop_counting(OPERATIONS);
}

static void run_migration(void)
{
	start_counting();
	for (int i = 0; i < OPERATIONS; i++) {
		int node = !(i % 2), status = -1;

		if (syscall(SYS_move_pages, 0, 1L, &arena, &node, &status, MPOL_MF_MOVE) < 0)
			err(1, "move_pages");
		if (status != node)
			errx(1, "the page did not move to node %d", node);
		read_pages(arena, PAGE);
	}
	stop_counting(OPERATIONS);
}

/* A scan flushes each mapping by itself. These have one page, so each fault stands for a flush. */
static void split_arena(void)
{
	for (char *page = arena + PAGE; page < arena + ARENA_SIZE; page += 2 * PAGE)
		if (munmap(page, PAGE))
			err(1, "munmap");
}

static void run_balancing(void)
{
	time_t deadline = time(NULL) + 120;
	long faults;

	borrow_setting("/proc/sys/kernel/numa_balancing", "1");
	faults = thread_faults();
	start_counting();
	while (thread_faults() - faults < OPERATIONS) {
		for (char *page = arena; page < arena + ARENA_SIZE; page += 2 * PAGE)
			read_pages(page, PAGE);
		if (time(NULL) > deadline)
			errx(1, "NUMA balancing does not scan");
	}
	stop_counting(thread_faults() - faults);
}

static void run_cow(void)
{
	pid_t child = fork();

	if (child < 0)
		err(1, "fork");
	while (!child)
		pause();
	/* The first count itself writes to shared pages. */
	start_counting();
	start_counting();
	write_pages(arena, ARENA_SIZE);
	stop_counting(ARENA_SIZE / PAGE);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static void run_mremap(void)
{
	void *places[] = { arena, arena + TABLE_SPAN };

	start_counting();
	for (int i = 0; i < OPERATIONS; i++)
		if (mremap(places[i % 2], RUN_SIZE, RUN_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED,
			   places[!(i % 2)]) == MAP_FAILED)
			err(1, "mremap");
	stop_counting(OPERATIONS);
}

int main(int argc, char **argv)
{
	parse_flags(argc, argv, flags);
	if (purge + reclaim + migrate + balance + cow + remap != 1)
		errx(2, "give one of the options that --help lists");
	/* A policy of its own keeps NUMA balancing away from a process. */
	if (!balance && syscall(SYS_set_mempolicy, MPOL_LOCAL, NULL, 0L))
		err(1, "set_mempolicy");

	move_to_node(0);
	arena = map_region(ARENA_SIZE, false);
	second_arena = map_region(ARENA_SIZE, false);
	write_pages(arena, ARENA_SIZE);
	if (balance)
		split_arena();
	start_threads(1, count_nodes(2) - 1, purge ? purge_on : NULL);
	if (!purge)
		wait_for_work();

	if (purge)
		run_purges();
	else if (reclaim)
		run_reclaim();
	else if (migrate)
		run_migration();
	else if (balance)
		run_balancing();
	else if (cow)
		run_cow();
	else
		run_mremap();
	stop_threads();
	read_pages(arena, purge ? 0 : PAGE);
	return 0;
}
