// SPDX-License-Identifier: GPL-2.0
/*
 * One thread changes one page again and again, while a thread spins on every
 * other node. Counts the interrupts that this causes.
 *
 * The page has a leaf table of its own, so the spinning threads have no use for
 * a shootdown. A neighbouring page keeps that table from being freed.
 */
#include "lib.h"

static long operations = 1000, unmap, free_table, sharers, awake;
static char *page, *neighbour;

static const struct flag flags[] = {
	{ "--operations", &operations, 1, 1L << 40, "how many to count (1000)" },
	{ "--munmap", &unmap, 0, 0, "map, write and unmap the page, instead of mprotect" },
	{ "--free-table", &free_table, 0, 0, "the same without the neighbour: frees the table" },
	{ "--sharers", &sharers, 0, 1023, "so many spinning threads first read the neighbour (0)" },
	{ "--awake", &awake, 0, 0, "wait for the threads to be running before each operation" },
	{ "--awake-every", &awake, 1, 1L << 40, "the same before one in so many" },
	{}
};

static void map_page(char *at)
{
	if (mmap(at, PAGE, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != at)
		err(1, "mmap");
	write_pages(at, PAGE);
}

static void share(int node)
{
	if (node <= sharers)
		read_pages(neighbour, PAGE);
}

static void operate(long round)
{
	/* Linux sends no shootdown to a CPU that runs a kernel thread. */
	if (awake && round % awake == 0)
		await_spinning();
	if (unmap) {
		if (munmap(page, PAGE))
			err(1, "munmap");
		map_page(page);
	} else if (mprotect(page, PAGE, round % 2 ? PROT_READ | PROT_WRITE : PROT_READ)) {
		err(1, "mprotect");
	}
}

int main(int argc, char **argv)
{
	long ipis, shootdowns;
	int nodes;

	parse_flags(argc, argv, flags);
	if (free_table && sharers)
		errx(2, "--sharers needs the neighbour, which --free-table leaves out");
	unmap |= free_table;
	nodes = count_nodes(sharers > 1 ? sharers + 1 : 2);

	move_to_node(0);
	/* The hole is too small for a thread's stack to land in. */
	page = map_region(TABLE_SPAN, false);
	neighbour = page + 2 * PAGE;
	if (munmap(page, TABLE_SPAN))
		err(1, "munmap");
	map_page(page);
	if (!free_table)
		map_page(neighbour);
	start_threads(1, nodes - 1, share);
	wait_for_work();

	shootdowns = count_interrupts(SHOOTDOWNS);
	ipis = count_interrupts(IPIS);
	if (ipis < 0)
		errx(1, "/proc/interrupts has no line for " IPIS);
	for (long round = 0; round < operations; round++)
		operate(round);
	printf("operations %ld\nipis %ld\n", operations, count_interrupts(IPIS) - ipis);
	if (shootdowns >= 0)
		printf("shootdowns %ld\n", count_interrupts(SHOOTDOWNS) - shootdowns);
	stop_threads();
	read_pages(page, PAGE);
	return 0;
}
