// SPDX-License-Identifier: GPL-2.0
/*
 * What reservations cost a large machine. Two threads fault at once, while the
 * lab's sharing plugin counts the stores to cache lines that both write. Or a
 * block of memory goes offline beside few reservations, and beside many.
 */
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>

#include "../../crates/lab/plugin/sharing.h"
#include "lib.h"

#define THREAD_BYTES	(16 * MB)
#define FEW		16
#define MANY		2048
#define ROUNDS		5

static long offline;

static const struct flag flags[] = {
	{ "--offline", &offline, 0, 0, "take the lab's DIMM offline, in place of the threads" },
	{}
};

static void set_reserve(const char *request)
{
	write_setting("/proc/self/ptlocal", request);
}

static long own_counter(const char *key)
{
	return read_key("/proc/self/ptlocal_stat", key);
}

static pthread_barrier_t barrier;

/* Out of order, so that many blocks are begun at a time. The stride is coprime to the size. */
static void fault_in(char *region)
{
	size_t pages = THREAD_BYTES / PAGE;

	pthread_barrier_wait(&barrier);
	for (size_t i = 0; i < pages; i++)
		region[i * 2531 % pages * PAGE] = 1;
	pthread_barrier_wait(&barrier);
}

static void move_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "cannot run on CPU %d", cpu);
}

static void *second_thread(void *regions)
{
	move_to_cpu(1);
	for (int phase = 0; phase < SHARING_REPORT; phase++)
		fault_in(((char **)regions)[phase]);
	return NULL;
}

static void fault_together(void)
{
	char *code = mmap((void *)SHARING_CODE, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	const struct sharing_report *report = (void *)(code + SHARING_REPORT_OFFSET);
	char *regions[2][SHARING_REPORT];
	pthread_t thread;

	if (code == MAP_FAILED)
		err(1, "cannot map the plugin's page");
	memset(code, 0xc3, SHARING_REPORT + 1);
	for (int i = 0; i < 2 * SHARING_REPORT; i++)
		regions[i % 2][i / 2] = map_region(THREAD_BYTES, false);
	move_to_cpu(0);
	pthread_barrier_init(&barrier, NULL, 2);
	if (pthread_create(&thread, NULL, second_thread, regions[1]))
		errx(1, "cannot start a thread");

	for (int phase = 0; phase < SHARING_REPORT; phase++) {
		set_reserve(phase == SHARING_TRIAL ? "reserve=on" : "reserve=off");
		((void (*)(void))(code + phase))();
		fault_in(regions[0][phase]);
	}
	((void (*)(void))(code + SHARING_REPORT))();
	pthread_join(thread, NULL);
	if (!report->complete)
		errx(1, "this needs x86-64, and the plugin sharing.so");
	printf("faults %zu\n", 2 * THREAD_BYTES / PAGE);
	printf("reserve_hits %ld\n", own_counter("reserve_hits"));
	printf("baseline_stores %lu\nadded_stores %lu\n", report->baseline, report->added);
}

static long thread_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int compare_longs(const void *one, const void *other)
{
	return (*(long *)one > *(long *)other) - (*(long *)one < *(long *)other);
}

/* Each page is a leaf table's reach from the next, so each reservation has a record of its own. */
static void offline_beside(const char *name, const char *state, size_t count)
{
	char *region = map_region(count * TABLE_SPAN, false);
	long spent[ROUNDS];

	for (size_t i = 0; i < count; i++)
		region[i * TABLE_SPAN] = 1;
	for (int round = 0; round < ROUNDS; round++) {
		write_setting(state, "online_movable");
		spent[round] = -thread_nanoseconds();
		write_setting(state, "offline");
		spent[round] += thread_nanoseconds();
	}
	/* The median, as the first round has more to do and the clock misses part of some. */
	qsort(spent, ROUNDS, sizeof(*spent), compare_longs);
	printf("%s_ns %ld\n", name, spent[ROUNDS / 2]);
	printf("%s %zu\n%s_reserved_pages %ld\n", name, count, name, own_counter("reserved_pages"));
	munmap(region, count * TABLE_SPAN);
}

static void offline_dimm(void)
{
	const char *last = NULL;
	glob_t blocks;

	if (glob("/sys/devices/system/memory/memory*/state", 0, NULL, &blocks))
		errx(1, "the kernel has no memory hotplug");
	for (size_t i = 0; i < blocks.gl_pathc; i++) {
		if (!last || strverscmp(blocks.gl_pathv[i], last) > 0)
			last = blocks.gl_pathv[i];
	}
	move_to_cpu(0);
	set_reserve("reserve=on");
	offline_beside("few", last, FEW);
	offline_beside("many", last, MANY);
}

int main(int argc, char **argv)
{
	parse_flags(argc, argv, flags);
	if (offline)
		offline_dimm();
	else
		fault_together();
	return 0;
}
