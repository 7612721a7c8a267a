/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the workloads share. Each prints its results as `key value` lines.
 * A function here that fails ends the program with a message.
 */
#ifndef WORKLOADS_LIB_H
#define WORKLOADS_LIB_H

#include <err.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The first thread to fail keeps the stream, or its exit would cut another's message short. */
#define err(...)	(flockfile(stderr), err(__VA_ARGS__))
#define errx(...)	(flockfile(stderr), errx(__VA_ARGS__))

#define MB		(1UL << 20)
#define PAGE		((size_t)getpagesize())
/* What one leaf table maps: 2 MB with 4 KB pages. */
#define TABLE_SPAN	(PAGE / sizeof(uint64_t) * PAGE)

/* --NAME N with N from min to max, or a plain --NAME if max is 0. A null name ends a list. */
struct flag {
	const char *name;
	long *value;
	long min, max;
	const char *help;
};

void parse_flags(int argc, char **argv, const struct flag *flags);

/* Nodes are counted from 0 among those that have CPUs. Ends the program if there are too few. */
int count_nodes(int least);
void move_to_node(int node);

/* Starts a thread on each node from first to last. It calls work(), then spins until stopped. */
void start_threads(int first, int last, void (*work)(int node));
void wait_for_work(void);
/* After that, spins until each of them has been seen on its CPU. */
void await_spinning(void);
void stop_threads(void);

/* Runs a command in a child. The second gives its wait status as a shell would. */
pid_t start_command(char **argv);
int exit_status(int status);

/* Untouched memory that starts a leaf table and shares none. In base pages unless huge. */
void *map_region(size_t size, bool huge);
void write_pages(char *start, size_t size);
/* Checks what write_pages() wrote. */
void read_pages(const char *start, size_t size);
/* The numbers below @pages, upwards or in a random order. */
size_t *page_order(size_t pages, bool shuffled);

/* The number on the line of a file in /proc that starts with @key and a colon or space. */
long read_key(const char *path, const char *key);

/* The memory of this process's page tables, replicas included. */
long table_kilobytes(void);

/* Every shootdown is among these, as are other IPIs: one that wakes a task, for instance. */
#define IPIS		"Function call interrupts"
/* Only x86 has this line. */
#define SHOOTDOWNS	"TLB shootdowns"

/* The sum over all CPUs of a line of /proc/interrupts, or -1 if there is no such line. */
long count_interrupts(const char *name);
/* The same without one column. */
long count_interrupts_but(const char *name, int cpu);

/* How often a shootdown has flushed a whole address space since the first call. x86 only. */
long count_full_flushes(void);

/* How long a call takes. */
double nanoseconds(void (*step)(void));

/* The calling thread's page faults so far. */
long thread_faults(void);

/* Writes to a file of /proc or /sys. The second, called once, puts the old value back at exit. */
void write_setting(const char *path, const char *value);
void borrow_setting(const char *path, const char *value);

/* Sends a request to the lab's view from outside, and prints the answer. */
void ask_lab(const char *request);

#endif
