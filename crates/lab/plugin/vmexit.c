// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that clears what an emulated #VMEXIT says of an event that is over.
 *
 * QEMU marks a delivered event as no longer valid, but leaves its type in EXITINTINFO.
 * The KVM of Linux 7.3 looks only at the type. So it takes the first MMIO after a guest's
 * page fault for part of that fault's delivery, and stops the VM with an internal error.
 */
#include <string.h>

#include "vmrun.h"
#include "watch/api.h"

#define RAX		0
#define RIP		16
#define EXITINTINFO	0x88
#define EVENT_VALID	(1U << 31)

#pragma weak cpu_physical_memory_rw

const int qemu_plugin_version = QEMU_MAJOR < 9 ? 1 : 2;

/* Where KVM goes on, with the address of the VMCB in RAX. */
static _Atomic uint64_t after_vmrun;

static void exited(unsigned int cpu, void *unused)
{
	static __thread struct array *buffer;
	uint64_t values[2];
	uint32_t event;

	buffer = g_byte_array_set_size(buffer ?: g_byte_array_new(), 0);
	x86_cpu_gdb_read_register(qemu_get_cpu(cpu), buffer, RIP);
	x86_cpu_gdb_read_register(qemu_get_cpu(cpu), buffer, RAX);
	memcpy(values, buffer->data, sizeof(values));
	/* It may be another CPU: see running.h. */
	if (values[0] != after_vmrun)
		return;
	cpu_physical_memory_rw(values[1] + EXITINTINFO, &event, sizeof(event), false);
	if (event && !(event & EVENT_VALID))
		cpu_physical_memory_rw(values[1] + EXITINTINFO, &(uint32_t){ 0 }, sizeof(event),
				       true);
}

static void translated(uint64_t id, struct block *block)
{
	struct instruction *last = last_instruction(block);

	if (after_vmrun && qemu_plugin_tb_vaddr(block) == after_vmrun)
		qemu_plugin_register_vcpu_tb_exec_cb(block, exited, CALLBACK_READS_REGISTERS, NULL);
	if (last && is_vmrun(last))
		after_vmrun = qemu_plugin_insn_vaddr(last) + VMRUN_BYTES;
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	if (qemu_get_cpu && x86_cpu_gdb_read_register && cpu_physical_memory_rw)
		qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}
