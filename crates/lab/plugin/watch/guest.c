// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "guest.h"
#include "api.h"

#define FRAME_MASK	0x000ffffffffff000
#define ENTRY_PRESENT	0x01
#define ENTRY_WRITABLE	0x02
#define ENTRY_HUGE	0x80
#define CR4_LA57	0x1000
#define LEVEL_BITS	9

uint64_t read_register(unsigned int cpu, enum x86_register number)
{
	static __thread struct array *buffer;
	uint64_t value;

	buffer = g_byte_array_set_size(buffer ?: g_byte_array_new(), 0);
	x86_cpu_gdb_read_register(qemu_get_cpu(cpu), buffer, number);
	memcpy(&value, buffer->data, sizeof(value));
	return value;
}

bool read_memory(unsigned int cpu, uint64_t address, void *bytes, size_t size)
{
	return !cpu_memory_rw_debug(qemu_get_cpu(cpu), address, bytes, size, false);
}

bool write_memory(unsigned int cpu, uint64_t address, void *bytes, size_t size)
{
	return !cpu_memory_rw_debug(qemu_get_cpu(cpu), address, bytes, size, true);
}

struct tree loaded_tree(unsigned int cpu)
{
	return (struct tree){ read_register(cpu, CR3), read_register(cpu, CR4) & CR4_LA57 ? 5 : 4 };
}

struct translation translate(struct tree tree, uint64_t address)
{
	struct translation found = { .shift = PAGE_SHIFT + tree.levels * LEVEL_BITS };
	uint64_t entry = tree.root, all = ENTRY_WRITABLE, inside;

	do {
		found.shift -= LEVEL_BITS;
		cpu_physical_memory_rw((entry & FRAME_MASK) +
				       (address >> found.shift) % (1 << LEVEL_BITS) * sizeof(entry),
				       &entry, sizeof(entry), false);
		if (!(entry & ENTRY_PRESENT))
			return (struct translation){ .shift = PAGE_SHIFT };
		all &= entry;
	} while (found.shift > PAGE_SHIFT && !(entry & ENTRY_HUGE));

	inside = (1UL << found.shift) - 1;
	found.frame = ((entry & FRAME_MASK & ~inside) | (address & inside)) >> PAGE_SHIFT;
	found.present = true;
	found.writable = all;
	return found;
}
