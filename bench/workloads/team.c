// SPDX-License-Identifier: GPL-2.0
#include "team.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "watch.h"

/* Shared by all processes. */
static struct {
	atomic_long arrivals, faults, table_kilobytes;
	long shootdowns, nanoseconds;
} *totals;

static const struct team *team;
static int workers, threads;
static __thread unsigned short seed[3];

int count_workers(void)
{
	return sysconf(_SC_NPROCESSORS_ONLN);
}

double draw(void)
{
	return erand48(seed);
}

/* Lets the emulator turn to another CPU. */
static void relax(void)
{
#ifdef __x86_64__
	asm volatile("pause");
#else
	asm volatile("yield");
#endif
}

void keep_pace(void)
{
	long everyone = (totals->arrivals++ / workers + 1) * workers;

	while (totals->arrivals < everyone)
		relax();
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Adds the counters to the totals, or subtracts them, while no worker operates. */
static void take_readings(int worker, int sign)
{
	keep_pace();
	totals->faults += sign * thread_faults();
	if (!worker) {
		totals->shootdowns += sign * count_interrupts(SHOOTDOWNS);
		if (sign < 0)
			restart_watch();
		else
			print_watch();
	}
	keep_pace();
}

static void *work(void *number)
{
	int worker = (intptr_t)number;
	long started;

	seed[2] = worker + 1;
	if (team->start)
		team->start(worker);
	for (long i = 0; i < team->operations / 4; i++)
		team->operate(worker);

	take_readings(worker, -1);
	started = now();
	for (long i = 0; i < team->operations; i++)
		team->operate(worker);
	keep_pace();
	if (!worker)
		totals->nanoseconds = now() - started;
	take_readings(worker, 1);
	if (worker % threads == 0)
		totals->table_kilobytes += table_kilobytes();
	keep_pace();

	if (team->finish)
		team->finish(worker);
	return NULL;
}

static cpu_set_t only(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return set;
}

static void run_process(int first)
{
	cpu_set_t set = only(first);
	pthread_t ids[threads];

	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "cannot run on CPU %d", first);
	if (team->start_process)
		team->start_process();
	for (intptr_t worker = first; worker < first + threads; worker++) {
		pthread_attr_t attr;

		set = only(worker);
		pthread_attr_init(&attr);
		pthread_attr_setaffinity_np(&attr, sizeof(set), &set);
		errno = pthread_create(&ids[worker - first], &attr, work, (void *)worker);
		if (errno)
			err(1, "cannot start a thread on CPU %d", (int)worker);
		pthread_attr_destroy(&attr);
	}
	for (int i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
}

void run_team(const struct team *plan)
{
	int status;

	team = plan;
	workers = count_workers();
	threads = team->threads ?: workers;
	if (workers % threads)
		errx(1, "%d CPUs cannot be divided among processes of %d threads",
		     workers, threads);
	totals = mmap(NULL, sizeof(*totals), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (totals == MAP_FAILED)
		err(1, "mmap");
	restart_watch();

	for (int first = 0; first < workers; first += threads) {
		pid_t child = fork();

		if (child < 0)
			err(1, "cannot fork");
		if (child)
			continue;
		/* If one fails, the others would wait for it for ever. */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		run_process(first);
		exit(0);
	}
	while (wait(&status) > 0) {
		if (WIFSIGNALED(status))
			errx(1, "a worker was killed: %s", strsignal(WTERMSIG(status)));
		if (status)
			exit(1);
	}
	printf("operations %ld\nshootdowns %ld\nfaults %ld\ntable_kilobytes %ld\n",
	       workers * team->operations, totals->shootdowns, (long)totals->faults,
	       (long)totals->table_kilobytes);
	printf("nanoseconds %ld\n", totals->nanoseconds);
}
