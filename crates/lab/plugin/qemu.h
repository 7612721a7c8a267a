/* SPDX-License-Identifier: GPL-2.0 */
/* The part of QEMU's plugin interface that is used. Debian ships no header. */
#ifndef PLUGIN_QEMU_H
#define PLUGIN_QEMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct block;
struct instruction;

enum { CALLBACK_READS_NO_REGISTERS = 0, CALLBACK_READS_REGISTERS = 1, LOADS_AND_STORES = 3 };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*call)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *block, void (*call)(unsigned int, void *),
					  int flags, void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct instruction *instruction,
					    void (*call)(unsigned int, void *), int flags,
					    void *data);
void qemu_plugin_register_vcpu_mem_cb(struct instruction *instruction,
				      void (*call)(unsigned int, uint32_t, uint64_t, void *),
				      int flags, int accesses, void *data);
bool qemu_plugin_mem_is_store(uint32_t info);
uint64_t qemu_plugin_tb_vaddr(const struct block *block);
size_t qemu_plugin_tb_n_insns(const struct block *block);
struct instruction *qemu_plugin_tb_get_insn(const struct block *block, size_t index);
size_t qemu_plugin_insn_size(const struct instruction *instruction);
void *qemu_plugin_insn_haddr(const struct instruction *instruction);

/* From QEMU 9 on. An array is GLib's GArray or GByteArray. */
struct array {
	void *data;
	unsigned int length;
};

struct cpu_register {
	void *handle;
	const char *name, *feature;
};

struct array *g_byte_array_new(void);
struct array *qemu_plugin_get_registers(void);
int qemu_plugin_read_register(void *handle, struct array *value);

/* No part of the plugin interface, but a QEMU that loads modules exports them. */
#pragma weak qemu_get_cpu
#pragma weak cpu_interrupt
#pragma weak use_icount
extern int use_icount;
void *qemu_get_cpu(int index);
void cpu_interrupt(void *cpu, int request);

/* Its global lock, by the names from QEMU 9 on and by the older ones. */
#pragma weak bql_lock_impl
#pragma weak bql_unlock
#pragma weak qemu_mutex_lock_iothread_impl
#pragma weak qemu_mutex_unlock_iothread
void bql_lock_impl(const char *file, int line);
void bql_unlock(void);
void qemu_mutex_lock_iothread_impl(const char *file, int line);
void qemu_mutex_unlock_iothread(void);

#endif
