// SPDX-License-Identifier: GPL-2.0
#include <sys/syscall.h>

#include "selftest.h"

#define MAX_NODES	64	/* no test needs more; the others are left alone */

static struct {
	int id;
	cpu_set_t cpus;
} nodes[MAX_NODES];
static int count = -1;

void parse_list(const char *list, cpu_set_t *set)
{
	char *next;

	CPU_ZERO(set);
	while (*list >= '0' && *list <= '9') {
		long first = strtol(list, &next, 10);
		long last = *next == '-' ? strtol(next + 1, &next, 10) : first;

		while (first <= last)
			CPU_SET(first++, set);
		list = next + (*next == ',');
	}
}

int node_count(void)
{
	cpu_set_t allowed, with_memory;

	if (count >= 0)
		return count;
	count = 0;
	must(sched_getaffinity(0, sizeof(allowed), &allowed));
	parse_list(file_exists(NODE_DIR) ? read_file(NODE_DIR "has_memory") : "", &with_memory);
	for (int id = 0; id < CPU_SETSIZE && count < MAX_NODES; id++) {
		cpu_set_t *cpus = &nodes[count].cpus;

		if (!CPU_ISSET(id, &with_memory))
			continue;
		parse_list(read_file(text(NODE_DIR "node%d/cpulist", id)), cpus);
		CPU_AND(cpus, cpus, &allowed);
		if (CPU_COUNT(cpus))
			nodes[count++].id = id;
	}
	return count;
}

void need_nodes(int wanted)
{
	if (node_count() < wanted)
		skip("needs %d nodes with CPUs and memory", wanted);
}

int nth_node(int index)
{
	need_nodes(index + 1);
	return nodes[index].id;
}

int node_cpu(int node, int index)
{
	for (int i = 0; i < node_count(); i++) {
		for (int cpu = 0; nodes[i].id == node && cpu < CPU_SETSIZE; cpu++) {
			if (CPU_ISSET(cpu, &nodes[i].cpus) && !index--)
				return cpu;
		}
	}
	return -1;
}

int isolated_cpu(void)
{
	const char *isolated = read_file(CPU_DIR "isolated");

	if (*isolated < '0')
		skip("needs a CPU in isolcpus=");
	return atoi(isolated);
}

void move_to_cpu(int cpu)
{
	cpu_set_t set;

	expect(cpu >= 0, "no such CPU");
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(sched_setaffinity(0, sizeof(set), &set));
}

void move_to_node(int node)
{
	move_to_cpu(node_cpu(node, 0));
}

void hold_pages_still(void)
{
	/* The default, but stated. Where it is refused, nothing is balanced or can be done. */
	syscall(SYS_set_mempolicy, MPOL_LOCAL, NULL, 0L);
}

void bind_memory(int node)
{
	unsigned long mask = BIT(node);

	must(syscall(SYS_set_mempolicy, MPOL_BIND, &mask, 8 * sizeof(mask) + 1));
}

void bind_range(void *start, size_t size, int mode, unsigned long nodes)
{
	must(syscall(SYS_mbind, start, size, mode, &nodes, 8 * sizeof(nodes) + 1, 0));
}

long node_stat(int node, const char *key)
{
	write_file("/proc/sys/vm/stat_refresh", "1");
	return read_key(text(NODE_DIR "node%d/vmstat", node), key);
}

void await_freed_tables(void)
{
	write_file("/sys/module/rcutree/parameters/do_rcu_barrier", "1");
}

long meminfo_pages(const char *key)
{
	write_file("/proc/sys/vm/stat_refresh", "1");
	return KB(read_key("/proc/meminfo", key)) / PAGE_BYTES;
}
