// SPDX-License-Identifier: GPL-2.0
/*
 * A thread on each CPU. They take turns at a call that needs a shootdown, and
 * the others spin meanwhile. By default a thread maps, writes and unmaps memory
 * that no other sees.
 */
#include <sys/syscall.h>

#include "team.h"

static long operations = 400, kilobytes = 64, protect, shared, by_kernel;
static size_t size;
static int workers;
static char *common;
static __thread char *own;
static __thread long turns;

static const struct flag flags[] = {
	{ "--operations", &operations, 1, 1L << 40,
	  "calls to count among all threads, after a quarter as many (400)" },
	{ "--kilobytes", &kilobytes, 4, 1L << 30, "the memory that a call covers (64)" },
	{ "--mprotect", &protect, 0, 0, "keep the memory, and protect and unprotect it in turn" },
	{ "--shared", &shared, 0, 0, "the same for one region, which all use after each call" },
	{ "--by-kernel", &by_kernel, 0, 0, "with --shared, only system calls touch the region" },
	{}
};

static char *map(void)
{
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		err(1, "mmap");
	write_pages(start, size);
	return start;
}

static void set_writable(char *start, bool writable)
{
	if (mprotect(start, size, writable ? PROT_READ | PROT_WRITE : PROT_READ))
		err(1, "mprotect");
}

static void use(char *start, bool writable)
{
	if (by_kernel) {
		for (char *page = start; writable && page < start + size; page += PAGE)
			if (syscall(SYS_getcpu, page, NULL, NULL))
				err(1, "getcpu");
		return;
	}
	read_pages(start, size);
	if (writable)
		write_pages(start, size);
}

static void start_process(void)
{
	if (shared)
		common = map();
}

static void start(int worker)
{
	if (protect && !shared)
		own = map();
}

static void change_own(void)
{
	bool writable = turns / workers % 2;

	if (protect) {
		set_writable(own, writable);
		use(own, writable);
	} else if (munmap(map(), size)) {
		err(1, "munmap");
	}
}

static void operate(int worker)
{
	for (int turn = 0; turn < workers; turn++, turns++) {
		if (turn == worker && shared)
			set_writable(common, turns % 2);
		else if (turn == worker)
			change_own();
		keep_pace();
		if (shared) {
			use(common, turns % 2);
			keep_pace();
		}
	}
}

int main(int argc, char **argv)
{
	parse_flags(argc, argv, flags);
	if (by_kernel && !shared)
		errx(2, "--by-kernel needs --shared");
	size = kilobytes << 10;
	workers = count_workers();
	run_team(&(struct team){
		.operations = (operations + workers - 1) / workers,
		.start_process = start_process, .start = start, .operate = operate,
	});
	return 0;
}
