/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which CPU a callback is for. When the CPUs take turns, as with -icount, QEMU 10
 * gives a callback the number of the CPU that first ran the code.
 */
#ifndef PLUGIN_RUNNING_H
#define PLUGIN_RUNNING_H

#include "qemu.h"

#define FAST_TLS	__attribute__((tls_model("initial-exec")))

/* No part of the plugin interface. The second ends a CPU's turn after the present block. */
extern __thread void *current_cpu FAST_TLS;
void cpu_exit(void *cpu);

static inline unsigned int running_cpu(void)
{
	static __thread void *known FAST_TLS;
	static __thread unsigned int number FAST_TLS;

	if (known != current_cpu) {
		known = current_cpu;
		for (number = 0; qemu_get_cpu(number) != known; number++)
			;
	}
	return number;
}

#endif
