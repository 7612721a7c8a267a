/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How an x86-64 guest steers sharing.c. It maps a page of return instructions
 * at SHARING_CODE, and calls the one at a phase's offset to enter that phase.
 */
#ifndef PLUGIN_SHARING_H
#define PLUGIN_SHARING_H

#include <stdint.h>

#define SHARING_CODE		0x200000000000UL
#define SHARING_REPORT_OFFSET	2048

enum sharing_phase { SHARING_BASELINE, SHARING_TRIAL, SHARING_REPORT };

/* The last phase writes this into the page. */
struct sharing_report {
	uint64_t complete;	/* there was room for every line */
	uint64_t baseline;	/* contended stores in the first phase */
	uint64_t added;		/* in the second, to lines that were not shared in the first */
};

#endif
