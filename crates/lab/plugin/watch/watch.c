// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that judges TLB shootdowns, as docs/internals/lab.md describes. Until the
 * guest's first request it only looks for requests, so that booting is not slow.
 */
#include <stdio.h>
#include <string.h>

#include "guest.h"
#include "watch.h"

const int qemu_plugin_version = QEMU_MAJOR < 9 ? 1 : 2;

uint64_t symbols[NR_SYMBOLS];
int log_fd = -1;

static uint64_t plugin_id, counts[NR_COUNTS];
static _Atomic enum state state = NEEDS_SYMBOLS;

void count(enum count what)
{
	__atomic_add_fetch(&counts[what], 1, __ATOMIC_RELAXED);
}

size_t read_instruction(const struct instruction *instruction, uint8_t bytes[LONGEST_INSTRUCTION])
{
#if QEMU_MAJOR < 10
	size_t size = qemu_plugin_insn_size(instruction);

	size = size < LONGEST_INSTRUCTION ? size : LONGEST_INSTRUCTION;
	memcpy(bytes, qemu_plugin_insn_data(instruction), size);
	return size;
#else
	return qemu_plugin_insn_data(instruction, bytes, LONGEST_INSTRUCTION);
#endif
}

static void translated(uint64_t id, struct block *block);

/* QEMU has thrown away all translated code, and our callback too. */
static void start(uint64_t id)
{
	state = WATCHING;
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
}

static void answer(unsigned int unreliable, uint32_t info, uint64_t address, void *unused)
{
	unsigned int cpu = running_cpu();
	struct request request;

	if (!read_memory(cpu, address, &request, sizeof(request)))
		return;
	if (state == NEEDS_SYMBOLS && (request.symbols[0] || !x86_cpu_gdb_read_register)) {
		memcpy(symbols, request.symbols, sizeof(symbols));
		state = STARTING;
		qemu_plugin_reset(plugin_id, start);
	}
	if (request.restart)
		memset(counts, 0, sizeof(counts));
	memcpy(request.counts, counts, sizeof(counts));
	request.state = state;
	write_memory(cpu, address, &request, sizeof(request));
}

static bool is_knock(const struct instruction *instruction)
{
	const char *knock = x86_cpu_gdb_read_register ? X86_KNOCK : ARM64_KNOCK;
	uint8_t bytes[LONGEST_INSTRUCTION];
	size_t size = read_instruction(instruction, bytes);

	return size == strlen(knock) && !memcmp(bytes, knock, size);
}

static void translated(uint64_t id, struct block *block)
{
	bool in_kernel = qemu_plugin_tb_vaddr(block) >> 63;

	for (size_t i = 0; !in_kernel && i < qemu_plugin_tb_n_insns(block); i++) {
		struct instruction *instruction = qemu_plugin_tb_get_insn(block, i);

		if (is_knock(instruction))
			qemu_plugin_register_vcpu_mem_cb(instruction, answer,
							 CALLBACK_READS_NO_REGISTERS,
							 LOADS_AND_STORES, NULL);
	}
	if (state == WATCHING)
		(x86_cpu_gdb_read_register ? watch_x86 : watch_arm64)(block);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	if (argc > 1 || (argc && sscanf(argv[0], "log=%d", &log_fd) != 1)) {
		fputs("the plugin takes only log=N, an open file\n", stderr);
		return -1;
	}
	plugin_id = id;
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}
