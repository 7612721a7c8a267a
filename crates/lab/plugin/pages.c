// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that notes which pages each CPU's user-mode instructions read,
 * write or come from. It writes them to a file that the lab shares with it, as
 * src/outside/touched.rs describes.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "origin.h"
#include "qemu.h"
#include "vmrun.h"

#define PAGE_SHIFT	12
#define PAGE_BITS	(ADDRESS_BITS - PAGE_SHIFT)
#define SLOT_BITS	21
#define SLOTS		(1UL << SLOT_BITS)

struct page_set {
	uint64_t recording;
	uint64_t count;
	uint64_t slots[SLOTS];
};

/* QEMU 9 raised the oldest version that it loads, and left the calls above alone. */
const int qemu_plugin_version = QEMU_MAJOR < 9 ? 1 : 2;

static struct page_set *sets;
static size_t nr_sets;

/* Only a CPU's own thread writes its set, and the lab reads it while the machine is stopped. */
static void accessed(unsigned int cpu, uint32_t info, uint64_t address, void *code)
{
	struct page_set *set = &sets[cpu];
	uint64_t key, slot;

	if (cpu >= nr_sets || !set->recording || set->count > SLOTS / 2 ||
	    address >> ADDRESS_BITS)
		return;
	key = origin_above(PAGE_BITS, code) + (address >> PAGE_SHIFT) + 1;
	slot = key * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);
	for (; set->slots[slot]; slot = (slot + 1) % SLOTS)
		if (set->slots[slot] == key)
			return;
	set->slots[slot] = key;
	set->count++;
}

static void executed(unsigned int cpu, void *code)
{
	if (cpu < nr_sets && sets[cpu].recording)
		accessed(cpu, 0, code_address(code), code);
}

/* A thread is held in a jump to itself, which is none of its process's work. */
static bool is_held(const struct block *block)
{
	const struct instruction *first = qemu_plugin_tb_get_insn(block, 0);
	const void *bytes = first ? qemu_plugin_insn_haddr(first) : NULL;
	size_t size = bytes ? qemu_plugin_insn_size(first) : 0;

	return (size == 2 && !memcmp(bytes, "\xeb\xfe", 2)) ||
	       (size == 4 && !memcmp(bytes, "\0\0\0\x14", 4));
}

static void translated(uint64_t id, struct block *block)
{
	uint64_t address = qemu_plugin_tb_vaddr(block);
	bool in_kernel = address >> 63;

	if (in_kernel) {
		guard_vmrun(block);
		return;
	}
	if (is_held(block))
		return;
	qemu_plugin_register_vcpu_tb_exec_cb(block, executed, CALLBACK_FLAGS, (void *)address);
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++)
		qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(block, i), accessed,
						 CALLBACK_FLAGS, LOADS_AND_STORES, (void *)address);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	struct stat file;
	int fd;

	if (argc != 1 || sscanf(argv[0], "fd=%d", &fd) != 1 || fstat(fd, &file) ||
	    file.st_size % sizeof(*sets)) {
		fputs("the plugin needs fd=N, a file of page sets from the same build\n", stderr);
		return -1;
	}
	sets = mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (sets == MAP_FAILED) {
		perror("the plugin cannot map its file");
		return -1;
	}
	nr_sets = file.st_size / sizeof(*sets);
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}
