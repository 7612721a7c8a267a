/* SPDX-License-Identifier: GPL-2.0 */
/* What this plugin uses of QEMU beyond ../qemu.h. */
#ifndef WATCH_API_H
#define WATCH_API_H

#include <stdbool.h>

#include "../running.h"

void qemu_plugin_reset(uint64_t id, void (*done)(uint64_t));
bool qemu_plugin_mem_is_store(uint32_t info);
#if QEMU_MAJOR < 10
const void *qemu_plugin_insn_data(const struct instruction *instruction);
#else
size_t qemu_plugin_insn_data(const struct instruction *instruction, void *bytes, size_t size);
#endif

uint64_t qemu_plugin_insn_vaddr(const struct instruction *instruction);
struct array *g_byte_array_set_size(struct array *array, unsigned int length);

/* The plugin interface of QEMU 7.2 reads neither memory nor registers, but it exports these. */
int cpu_memory_rw_debug(void *cpu, uint64_t address, void *bytes, size_t size, bool write);
void cpu_physical_memory_rw(uint64_t address, void *bytes, uint64_t size, bool write);
/* Only the QEMU for x86-64 has it. */
#pragma weak x86_cpu_gdb_read_register
int x86_cpu_gdb_read_register(void *cpu, struct array *buffer, int number);

#endif
