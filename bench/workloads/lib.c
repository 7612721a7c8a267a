// SPDX-License-Identifier: GPL-2.0
#include "lib.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>

#define MAX_NODES	1024
#define FLUSH_EVENT	"/sys/kernel/tracing/events/tlb/tlb_flush/id"
#define LAB_SOCKET	"/dev/ptlocal-lab"

static void show_help(const struct flag *flag, FILE *out)
{
	fprintf(out, "usage: %s [OPTION]...\n", program_invocation_short_name);
	for (; flag->name; flag++)
		fprintf(out, "  %s%s\n      %s\n", flag->name, flag->max ? " N" : "", flag->help);
	exit(out == stdout ? 0 : 2);
}

void parse_flags(int argc, char **argv, const struct flag *flags)
{
	/* A message is one write, which those of other processes cannot split. */
	setlinebuf(stderr);
	for (int i = 1; i < argc; i++) {
		const struct flag *flag = flags;
		char *end;

		if (!strcmp(argv[i], "--help"))
			show_help(flags, stdout);
		while (flag->name && strcmp(flag->name, argv[i]))
			flag++;
		if (!flag->name) {
			warnx("unknown option '%s'", argv[i]);
			show_help(flags, stderr);
		}
		if (!flag->max) {
			*flag->value = 1;
			continue;
		}
		if (++i < argc)
			*flag->value = strtol(argv[i], &end, 10);
		if (i == argc || end == argv[i] || *end ||
		    *flag->value < flag->min || *flag->value > flag->max)
			errx(2, "%s takes a number from %ld to %ld",
			     flag->name, flag->min, flag->max);
	}
}

static int last_cpus[MAX_NODES];
static int nr_nodes;

static void find_nodes(void)
{
	for (int id = 0; id < MAX_NODES; id++) {
		char path[64];
		FILE *list;

		snprintf(path, sizeof(path), "/sys/devices/system/node/node%d/cpulist", id);
		list = fopen(path, "r");
		if (!list)
			continue;
		/* Not the first, as emulated x86 can exit from a guest twice on CPU 0. */
		last_cpus[nr_nodes] = -1;
		while (fscanf(list, "%d%*c", &last_cpus[nr_nodes]) == 1)
			;
		nr_nodes += last_cpus[nr_nodes] >= 0;
		fclose(list);
	}
}

int count_nodes(int least)
{
	if (!nr_nodes)
		find_nodes();
	if (nr_nodes < least)
		errx(1, "this needs %d nodes with CPUs, and the machine has %d", least, nr_nodes);
	return nr_nodes;
}

static cpu_set_t cpu_of_node(int node)
{
	cpu_set_t set;

	count_nodes(node + 1);
	CPU_ZERO(&set);
	CPU_SET(last_cpus[node], &set);
	return set;
}

void move_to_node(int node)
{
	cpu_set_t set = cpu_of_node(node);

	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "cannot run on CPU %d", last_cpus[node]);
}

static pthread_t threads[MAX_NODES];
static int nr_threads;
static void (*thread_work)(int node);
static sem_t worked;
static atomic_bool stopping;
static atomic_int roll_calls, answers;

static void *thread_main(void *node)
{
	int answered = roll_calls;

	if (thread_work)
		thread_work((intptr_t)node);
	sem_post(&worked);
	while (!atomic_load_explicit(&stopping, memory_order_relaxed)) {
		if (answered != roll_calls) {
			answered++;
			answers++;
		}
	}
	return NULL;
}

void start_threads(int first, int last, void (*work)(int node))
{
	thread_work = work;
	stopping = false;
	sem_init(&worked, 0, 0);
	for (intptr_t node = first; node <= last; node++) {
		cpu_set_t set = cpu_of_node(node);
		pthread_attr_t attr;

		pthread_attr_init(&attr);
		pthread_attr_setaffinity_np(&attr, sizeof(set), &set);
		errno = pthread_create(&threads[nr_threads++], &attr, thread_main, (void *)node);
		if (errno)
			err(1, "cannot start a thread on CPU %d", last_cpus[node]);
		pthread_attr_destroy(&attr);
	}
}

void wait_for_work(void)
{
	for (int i = 0; i < nr_threads; i++)
		while (sem_wait(&worked))
			;
}

void await_spinning(void)
{
	answers = 0;
	roll_calls++;
	while (answers < nr_threads)
		;
}

void stop_threads(void)
{
	stopping = true;
	while (nr_threads)
		pthread_join(threads[--nr_threads], NULL);
}

void *map_region(size_t size, bool huge)
{
	char *start = mmap(NULL, size + 2 * TABLE_SPAN, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		err(1, "cannot map %zu MB", size / MB);
	start += TABLE_SPAN - (uintptr_t)start % TABLE_SPAN;
	if (mprotect(start, size, PROT_READ | PROT_WRITE))
		err(1, "cannot map %zu MB", size / MB);
	/* A kernel without THP refuses both, and has only base pages. */
	if (madvise(start, size, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE) && huge)
		err(1, "cannot have huge pages");
	return start;
}

void write_pages(char *start, size_t size)
{
	for (char *page = start; page < start + size; page += PAGE)
		*(char **)page = page;
}

void read_pages(const char *start, size_t size)
{
	for (const char *page = start; page < start + size; page += PAGE)
		if (*(char *const *)page != page)
			errx(1, "the page at %p has lost its contents", page);
}

long count_interrupts_but(const char *name, int cpu)
{
	FILE *file = fopen("/proc/interrupts", "r");
	char *line = NULL;
	long sum = -1;
	int column = 0;
	size_t size;

	if (!file)
		err(1, "/proc/interrupts");
	while (getline(&line, &size, file) > 0) {
		if (!strstr(line, name))
			continue;
		sum = 0;
		for (char *at = strchr(line, ':') + 1, *before = NULL; at != before;) {
			long count;

			before = at;
			count = strtol(before, &at, 10);
			sum += column++ == cpu ? 0 : count;
		}
	}
	free(line);
	fclose(file);
	return sum;
}

long count_interrupts(const char *name)
{
	return count_interrupts_but(name, -1);
}

double nanoseconds(void (*step)(void))
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	step();
	clock_gettime(CLOCK_MONOTONIC, &end);
	return (end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec);
}

long count_full_flushes(void)
{
	static int counters[CPU_SETSIZE], nr_counters;
	struct perf_event_attr event = { .type = PERF_TYPE_TRACEPOINT, .size = sizeof(event) };
	FILE *id = fopen(FLUSH_EVENT, "r");
	long sum = 0, count;

	if (!id || fscanf(id, "%llu", &event.config) != 1)
		err(1, FLUSH_EVENT);
	fclose(id);
	for (; nr_counters < sysconf(_SC_NPROCESSORS_ONLN); nr_counters++) {
		int fd = syscall(SYS_perf_event_open, &event, -1, nr_counters, -1,
				 PERF_FLAG_FD_CLOEXEC);

		/* Reason 0 is a context switch, and 4 the sending of an IPI. */
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_FILTER,
				    "pages > 1000 && reason != 0 && reason != 4"))
			err(1, "cannot count flushes");
		counters[nr_counters] = fd;
	}
	for (int cpu = 0; cpu < nr_counters; cpu++, sum += count) {
		if (read(counters[cpu], &count, sizeof(count)) != sizeof(count))
			err(1, "cannot count flushes");
	}
	return sum;
}

long thread_faults(void)
{
	struct rusage usage;

	if (getrusage(RUSAGE_THREAD, &usage))
		err(1, "getrusage");
	return usage.ru_minflt + usage.ru_majflt;
}

void write_setting(const char *path, const char *value)
{
	FILE *file = fopen(path, "w");

	if (!file || fputs(value, file) < 0 || fclose(file))
		err(1, "cannot write '%s' to %s", value, path);
}

static const char *borrowed_path;
static char borrowed_value[64];

static void return_setting(void)
{
	write_setting(borrowed_path, borrowed_value);
}

void borrow_setting(const char *path, const char *value)
{
	FILE *file = fopen(path, "r");

	if (!file || !fgets(borrowed_value, sizeof(borrowed_value), file))
		err(1, "cannot read %s", path);
	fclose(file);
	write_setting(path, value);
	borrowed_path = path;
	atexit(return_setting);
}

void ask_lab(const char *request)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = LAB_SOCKET };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	char line[512] = "";
	FILE *answer;

	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)))
		err(1, "this needs `ptlocal lab --locality`, or --icount: " LAB_SOCKET);
	answer = fdopen(fd, "r");
	if (!answer || dprintf(fd, "%s\n", request) < 0 || !fgets(line, sizeof(line), answer))
		errx(1, "the lab did not answer");
	if (strcmp(line, "ok\n"))
		errx(1, "the lab's answer: %.*s", (int)strcspn(line, "\n"), line);
	while (fgets(line, sizeof(line), answer))
		fputs(line, stdout);
	fclose(answer);
}

size_t *page_order(size_t pages, bool shuffled)
{
	size_t *order = calloc(pages, sizeof(*order));

	if (!order)
		err(1, "cannot list the pages");
	for (size_t i = 0; i < pages; i++) {
		size_t other = shuffled ? random() % (i + 1) : i;

		order[i] = order[other];
		order[other] = i;
	}
	return order;
}

long read_key(const char *path, const char *key)
{
	FILE *file = fopen(path, "r");
	size_t length = strlen(key);
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		if (!strncmp(line, key, length) && strchr(": ", line[length])) {
			fclose(file);
			return atol(line + length + 1);
		}
	}
	errx(1, "%s has no %s", path, key);
}

long table_kilobytes(void)
{
	return read_key("/proc/self/status", "VmPTE");
}

pid_t start_command(char **argv)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "cannot fork");
	if (!pid) {
		execvp(argv[0], argv);
		err(127, "cannot run %s", argv[0]);
	}
	return pid;
}

int exit_status(int status)
{
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
