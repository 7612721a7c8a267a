// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that keeps the addresses of the latest user-mode loads and
 * stores. They go into a file that the lab shares with it, as
 * src/outside/record/ring.rs describes.
 */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "origin.h"
#include "qemu.h"

#define BLOCK_ACCESSES	511
#define MAX_CPUS	510

struct block_of_accesses {
	uint32_t count, cpu;
	uint64_t addresses[BLOCK_ACCESSES];
};

static struct ring {
	uint64_t recording;
	uint64_t taken;
	/* What taken became when each CPU took the block that it is filling. */
	uint64_t tickets[MAX_CPUS];
	struct block_of_accesses blocks[];
} *ring;

static uint64_t nr_blocks;

const int qemu_plugin_version = QEMU_MAJOR < 9 ? 1 : 2;

static void accessed(unsigned int cpu, uint32_t info, uint64_t address, void *code)
{
	struct block_of_accesses *block;
	uint64_t ticket;
	uint32_t count;

	if (!ring->recording || address >> ADDRESS_BITS || cpu >= MAX_CPUS)
		return;
	ticket = ring->tickets[cpu];
	block = &ring->blocks[(ticket - 1) % nr_blocks];
	count = __atomic_load_n(&block->count, __ATOMIC_RELAXED);
	/* While a CPU is idle, the others may come round to its block. */
	if (!ticket || count >= BLOCK_ACCESSES ||
	    __atomic_load_n(&ring->taken, __ATOMIC_RELAXED) - ticket > nr_blocks / 2) {
		ticket = __atomic_add_fetch(&ring->taken, 1, __ATOMIC_RELAXED);
		ring->tickets[cpu] = ticket;
		block = &ring->blocks[(ticket - 1) % nr_blocks];
		block->cpu = cpu;
		count = 0;
	}
	block->addresses[count] = origin_above(ADDRESS_BITS, code) + address;
	block->count = count + 1;
}

static void translated(uint64_t id, struct block *code)
{
	uint64_t address = qemu_plugin_tb_vaddr(code);

	if (address >> 63)
		return;
	for (size_t i = qemu_plugin_tb_n_insns(code); i--;)
		qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(code, i), accessed,
						 CALLBACK_FLAGS, LOADS_AND_STORES, (void *)address);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	off_t bytes = -1;
	int fd;

	if (argc == 1 && sscanf(argv[0], "fd=%d", &fd) == 1)
		bytes = lseek(fd, 0, SEEK_END);
	if (bytes < (off_t)(sizeof(*ring) + sizeof(ring->blocks[0]))) {
		fputs("the plugin needs fd=N, a ring from the same build\n", stderr);
		return -1;
	}
	nr_blocks = (bytes - sizeof(*ring)) / sizeof(ring->blocks[0]);
	ring = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED) {
		perror("the plugin cannot map its ring");
		return -1;
	}
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}
