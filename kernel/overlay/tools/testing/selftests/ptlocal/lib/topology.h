/* SPDX-License-Identifier: GPL-2.0 */
/* The nodes that have memory and a CPU that the program was started with. */
#ifndef SELFTEST_TOPOLOGY_H
#define SELFTEST_TOPOLOGY_H

#include <linux/mempolicy.h>
#include <sched.h>

#define CPU_DIR		"/sys/devices/system/cpu/"
#define NODE_DIR	"/sys/devices/system/node/"

/* Takes a list of CPUs or nodes such as "0,2-3", up to the first other character. */
void parse_list(const char *list, cpu_set_t *set);

int node_count(void);
/* The id of the @index-th such node. Skips the case if there are too few. */
int nth_node(int index);
void need_nodes(int count);

#define home_node()	nth_node(0)	/* where a case starts */
#define remote_node()	nth_node(1)

/* The node's @index-th CPU, or -1. */
int node_cpu(int node, int index);
/* The first CPU of isolcpus=. Skips the case if there is none. */
int isolated_cpu(void);

/* These pin the calling thread. */
void move_to_cpu(int cpu);
void move_to_node(int node);

/* Keeps NUMA balancing away from the caller and its future threads and children. */
void hold_pages_still(void);
/* set_mempolicy() with MPOL_BIND, which page tables follow too, and mbind(). */
void bind_memory(int node);
void bind_range(void *start, size_t size, int mode, unsigned long nodes);

/* Linux's own counts, brought up to date: a line of a node's vmstat, and one of meminfo. */
long node_stat(int node, const char *key);
long meminfo_pages(const char *key);
/* Tables that are freed by RCU stay in those counts for a while. */
void await_freed_tables(void);

#endif
