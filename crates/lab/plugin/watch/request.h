/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a guest's program talks to the plugin: it stores into a request with an
 * instruction that no compiler emits, and the plugin answers in place.
 */
#ifndef WATCH_REQUEST_H
#define WATCH_REQUEST_H

#include <stdint.h>

/* movl $0x70746c63, (%rdi) */
#define X86_KNOCK	"\xc7\x07\x63\x6c\x74\x70"
/* sttr wzr, [x17, #-251] */
#define ARM64_KNOCK	"\x3f\x5a\x10\xb8"
#define ARM64_OFFSET	251

/* The functions of x86-64 Linux that the plugin follows. */
enum symbol { FLUSH_TLB_MM_RANGE, FLUSH_TLB_FUNC, SWITCH_MM_IRQS_OFF, NR_SYMBOLS };

enum count {
	TLB_IPIS, NEEDED_IPIS, NEEDLESS_IPIS, LEFT_OUT, BROADCAST_TLBIS, LOCAL_TLBIS, NR_COUNTS
};

enum state { UNANSWERED, NEEDS_SYMBOLS, STARTING, WATCHING };

/* Its alignment keeps it inside the page that the store has just found mapped. */
struct request {
	_Alignas(128) uint32_t door;
	uint32_t state;
	/* Asks for the counts to start from 0 again. */
	uint64_t restart;
	uint64_t symbols[NR_SYMBOLS];
	uint64_t counts[NR_COUNTS];
};

#endif
