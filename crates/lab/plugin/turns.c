// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that makes the CPUs take short, equal turns under -icount.
 *
 * Left alone, a CPU runs until the next timer is due, which can be ten million
 * instructions away, and QEMU 7.2 then gives the CPU after it none at all. So of
 * eight busy CPUs, every other one starves.
 */
#include "running.h"

#define TURN	20000

const int qemu_plugin_version = QEMU_MAJOR < 9 ? 1 : 2;

/* All CPUs run on one thread. */
static void executed(unsigned int unreliable, void *instructions)
{
	static void *running;
	static uintptr_t used;

	used = (current_cpu == running ? used : 0) + (uintptr_t)instructions;
	running = current_cpu;
	if (used >= TURN) {
		used = 0;
		cpu_exit(current_cpu);
	}
}

static void translated(uint64_t id, struct block *block)
{
	qemu_plugin_register_vcpu_tb_exec_cb(block, executed, CALLBACK_READS_NO_REGISTERS,
					     (void *)qemu_plugin_tb_n_insns(block));
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}
