// SPDX-License-Identifier: GPL-2.0
/*
 * Two processes on one CPU fault their memory in, a page each in turn. Then the
 * lab looks at the first one's from outside. In a VM, that tells how many cache
 * lines of second-level entries a group of eight pages needs.
 */
#include <fcntl.h>
#include <sys/wait.h>

#include "lib.h"

#define GROUP_PAGES	8

static long megabytes = 4, shuffled, sparse, settle;
static char *region;

static const struct flag flags[] = {
	{ "--megabytes", &megabytes, 1, 1L << 20, "the memory of each process (4)" },
	{ "--shuffled", &shuffled, 0, 0, "fault the pages in a random order, not upwards" },
	{ "--sparse", &sparse, 0, 0, "touch one page in eight, and do not ask the lab" },
	{ "--settle", &settle, 0, 3600, "the seconds to wait after the last fault (0)" },
	{}
};

/* Each fault waits for a byte from the other process, and sends it one. */
static void take_turns(const size_t *order, size_t pages, int from, int to)
{
	char token;

	for (size_t i = 0; i < pages; i++) {
		if (sparse && order[i] % GROUP_PAGES)
			continue;
		if (read(from, &token, 1) != 1)
			errx(1, "the other process has gone");
		write_pages(region + order[i] * PAGE, PAGE);
		if (write(to, &token, 1) != 1)
			err(1, "cannot pass the turn");
	}
}

/* The aligned blocks of eight frames that a group lies in, on average, as this kernel sees it. */
static double blocks_for_group(size_t pages)
{
	int fd = open("/proc/self/pagemap", O_RDONLY);
	uint64_t entries[GROUP_PAGES];
	size_t blocks = 0;

	lseek(fd, (uintptr_t)region / PAGE * sizeof(*entries), SEEK_SET);
	for (size_t page = 0; page < pages; page++) {
		size_t i = page % GROUP_PAGES, other = 0;

		if (!i && read(fd, entries, sizeof(entries)) != sizeof(entries))
			err(1, "cannot read pagemap");
		/* The flags are above the frame's 55 bits. */
		while (entries[other] << 9 >> 12 != entries[i] << 9 >> 12)
			other++;
		blocks += other == i;
	}
	close(fd);
	return (double)blocks * GROUP_PAGES / pages;
}

static long vm_event(const char *key)
{
	return read_key("/proc/vmstat", key);
}

static long cached_pages(void)
{
	write_setting("/proc/sys/vm/stat_refresh", "1");
	return vm_event("nr_active_file") + vm_event("nr_inactive_file");
}

static long stalls(void)
{
	return vm_event("allocstall_normal") + vm_event("allocstall_movable") +
	       vm_event("compact_stall");
}

static void read_region(int node)
{
	read_pages(region, megabytes * MB);
}

int main(int argc, char **argv)
{
	int to_parent[2], to_child[2], status;
	size_t pages, *order;
	long cached, stalled, lost;
	char request[32];
	pid_t child;

	parse_flags(argc, argv, flags);
	move_to_node(0);
	pages = megabytes * MB / PAGE;
	order = page_order(pages, shuffled);
	region = map_region(megabytes * MB, false);
	if (pipe(to_parent) || pipe(to_child) || write(to_child[1], "", 1) != 1)
		err(1, "cannot make the pipes");
	printf("free_pages %ld\n", vm_event("nr_free_pages"));
	fflush(stdout);
	cached = cached_pages();
	stalled = stalls();
	child = fork();
	if (child < 0)
		err(1, "cannot fork");
	if (!child) {
		close(to_child[1]);
		take_turns(order, pages, to_child[0], to_parent[1]);
		/* Its memory stays in use until the other process has counted. */
		while (read(to_child[0], request, 1) > 0)
			;
		return 0;
	}
	close(to_parent[1]);
	take_turns(order, pages, to_parent[0], to_child[1]);
	if (!sparse)
		printf("blocks_at_first %.3f\n", blocks_for_group(pages));
	printf("stalls %ld\n", stalls() - stalled);
	sleep(settle);
	/* The pages that were touched take the place of cache on any kernel. */
	lost = cached - cached_pages() - 2 * pages / (sparse ? GROUP_PAGES : 1);
	printf("cached_pages %ld\nlost_pages %ld\n", cached, lost);
	close(to_child[1]);
	if (waitpid(child, &status, 0) < 0 || status)
		errx(1, "the other process failed");
	if (sparse)
		return 0;

	printf("blocks %.3f\n", blocks_for_group(pages));
	ask_lab("record");
	start_threads(0, 0, read_region);
	wait_for_work();
	snprintf(request, sizeof(request), "measure %d", getpid());
	ask_lab(request);
	stop_threads();
	return 0;
}
