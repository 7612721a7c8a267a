/* SPDX-License-Identifier: GPL-2.0 */
/* Which code made an access, as src/outside/mappings.rs describes. */
#ifndef PLUGIN_ORIGIN_H
#define PLUGIN_ORIGIN_H

#include <stdint.h>
#include <string.h>

#include "qemu.h"

#define ORIGIN_SHIFT	24
/* A user address has no more bits than this. */
#define ADDRESS_BITS	56

#if QEMU_MAJOR < 9
#define CALLBACK_FLAGS	CALLBACK_READS_NO_REGISTERS

/* In a callback, where the running block is. The argument is where it was translated. */
static inline uint64_t code_address(void *translated)
{
	return (uintptr_t)translated;
}
#else
#define CALLBACK_FLAGS	CALLBACK_READS_REGISTERS

/* One translation serves every address at which the code is mapped, so only the CPU knows. */
static inline uint64_t code_address(void *translated)
{
	static __thread struct array *value;
	static __thread void *counter;
	uint64_t address;

	if (!value) {
		struct array *all = qemu_plugin_get_registers();
		const struct cpu_register *each = all->data;

		for (unsigned int i = 0; i < all->length; i++)
			if (!strcmp(each[i].name, "rip") || !strcmp(each[i].name, "pc"))
				counter = each[i].handle;
		value = g_byte_array_new();
	}
	value->length = 0;
	qemu_plugin_read_register(counter, value);
	memcpy(&address, value->data, sizeof(address));
	return address;
}
#endif

/* In a callback, what to add to a value of so many bits. */
static inline uint64_t origin_above(int bits, void *translated)
{
	return code_address(translated) >> ORIGIN_SHIFT << bits;
}

#endif
