// SPDX-License-Identifier: GPL-2.0
/*
 * Fills memory with clean page cache from standard input, a file larger than memory.
 * Then it uses the cache at random, so that reclaim frees scattered frames, as on an old server.
 */
#include <fcntl.h>

#include "lib.h"

static char buffer[MB / 4];

static const struct flag flags[] = {
	{}
};

static void read_at(size_t offset, size_t size)
{
	if (pread(STDIN_FILENO, buffer, size, offset) != (ssize_t)size)
		errx(1, "standard input must be a file that is larger than memory");
}

static void read_until_evicted(size_t offset, size_t bytes)
{
	long wanted = read_key("/proc/vmstat", "pgsteal_file") + bytes / PAGE;

	for (; read_key("/proc/vmstat", "pgsteal_file") < wanted; offset += sizeof(buffer))
		read_at(offset, sizeof(buffer));
}

/* Returns how far into the file the cache reaches, in pages, and a byte for each page. */
static size_t find_cached(unsigned char **cached)
{
	size_t size = lseek(STDIN_FILENO, 0, SEEK_END), pages = size / PAGE;
	char *file = mmap(NULL, size, PROT_READ, MAP_SHARED, STDIN_FILENO, 0);

	if (file == MAP_FAILED)
		err(1, "cannot map standard input");
	*cached = calloc(pages + 1, 1);
	if (!*cached || mincore(file, size, *cached))
		err(1, "cannot see what is cached");
	while (pages && !((*cached)[pages - 1] & 1))
		pages--;
	return pages;
}

int main(int argc, char **argv)
{
	unsigned char *cached;
	size_t pages, *order;

	parse_flags(argc, argv, flags);
	read_until_evicted(find_cached(&cached) * PAGE, MB);

	pages = find_cached(&cached);
	order = page_order(pages, true);
	/* If a page has gone, reading ahead from it would evict more of them. */
	posix_fadvise(STDIN_FILENO, 0, 0, POSIX_FADV_RANDOM);
	/* A second use moves a page to the head of the active list. */
	for (size_t i = 0; i < 2 * pages; i++) {
		if (cached[order[i / 2]] & 1)
			read_at(order[i / 2] * PAGE + 2 * (i % 2), 1);
	}
	posix_fadvise(STDIN_FILENO, 0, 0, POSIX_FADV_NORMAL);
	/* This uses up the frames that were free together. */
	read_until_evicted(pages * PAGE, 4 * MB);
	return 0;
}
