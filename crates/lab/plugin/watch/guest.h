/* SPDX-License-Identifier: GPL-2.0 */
/* The registers, memory and page tables of the emulated machine. */
#ifndef WATCH_GUEST_H
#define WATCH_GUEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_CPUS	32
#define PAGE_SHIFT	12
/* A user address has no more bits than this. */
#define ADDRESS_BITS	56

/* As gdb numbers them. */
enum x86_register { RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP = 16, CR3 = 29, CR4 };

/* A CPU reads only its own, and only at the start of a block are they all up to date. */
uint64_t read_register(unsigned int cpu, enum x86_register number);

/* By the CPU's own tables. They return false if the address is not mapped. */
bool read_memory(unsigned int cpu, uint64_t address, void *bytes, size_t size);
bool write_memory(unsigned int cpu, uint64_t address, void *bytes, size_t size);

struct tree {
	uint64_t root;
	int levels;
};

struct translation {
	uint64_t frame;
	/* The size of the page that holds the address. */
	uint8_t shift;
	bool present, writable;
};

struct tree loaded_tree(unsigned int cpu);
struct translation translate(struct tree tree, uint64_t address);

#endif
