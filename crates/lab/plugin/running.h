/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which CPU a callback is for. When the CPUs take turns, as with -icount, QEMU 10
 * gives a callback the number of the CPU that first ran the code.
 */
#ifndef PLUGIN_RUNNING_H
#define PLUGIN_RUNNING_H

#include "qemu.h"

#define THREAD_LOCAL	__thread __attribute__((tls_model("initial-exec")))

/* No part of the plugin interface. */
extern THREAD_LOCAL void *current_cpu;

static inline unsigned int running_cpu(void)
{
	static THREAD_LOCAL void *known;
	static THREAD_LOCAL unsigned int number;

	if (known != current_cpu) {
		known = current_cpu;
		for (number = 0; qemu_get_cpu(number) != known; number++)
			;
	}
	return number;
}

#endif
