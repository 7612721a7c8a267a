// SPDX-License-Identifier: GPL-2.0
/*
 * When VMRUN injects an interrupt, QEMU delivers it but also leaves it pending.
 * A request to stop then delivers it again, even with interrupts disabled, and
 * is itself lost. Whenever QEMU serves a request for an interrupt, it forgets
 * what was pending. So each VMRUN gets the one request that changes nothing.
 */
#include "vmrun.h"

/* QEMU's CPU_INTERRUPT_POLL: look at the APIC again. */
#define POLL_APIC	0x10

static void before_vmrun(unsigned int cpu, void *unused)
{
	(bql_lock_impl ?: qemu_mutex_lock_iothread_impl)(__FILE__, __LINE__);
	cpu_interrupt(qemu_get_cpu(cpu), POLL_APIC);
	(bql_unlock ?: qemu_mutex_unlock_iothread)();
}

void guard_vmrun(const struct block *block)
{
	struct instruction *last = last_instruction(block);

	if (!qemu_get_cpu || !cpu_interrupt || !(bql_lock_impl || qemu_mutex_lock_iothread_impl))
		return;
	/* While it counts instructions, QEMU aborts at a request that no device has made. */
	if (&use_icount && use_icount)
		return;
	if (last && (is_vmrun(last) || crosses_a_page(bytes_like_vmrun(last))))
		qemu_plugin_register_vcpu_insn_exec_cb(last, before_vmrun,
						       CALLBACK_READS_NO_REGISTERS, NULL);
}
