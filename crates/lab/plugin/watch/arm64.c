// SPDX-License-Identifier: GPL-2.0
/* Counts TLBI instructions. */
#include <string.h>

#include "watch.h"

/* SYS with CRn 8 or 9. */
#define TLBI_MASK	0xfff8e000
#define TLBI		0xd5088000
/* The values of CRm that are for this CPU alone: by IPA, by range, and the rest. */
#define LOCAL_CRMS	(1 << 4 | 1 << 6 | 1 << 7)

static void executed(unsigned int cpu, void *what)
{
	count((uintptr_t)what);
}

void watch_arm64(struct block *block)
{
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		struct instruction *instruction = qemu_plugin_tb_get_insn(block, i);
		uint8_t bytes[LONGEST_INSTRUCTION];
		uintptr_t what;
		uint32_t word;

		read_instruction(instruction, bytes);
		memcpy(&word, bytes, sizeof(word));
		what = LOCAL_CRMS >> (word >> 8 & 15) & 1 ? LOCAL_TLBIS : BROADCAST_TLBIS;
		if ((word & TLBI_MASK) == TLBI)
			qemu_plugin_register_vcpu_insn_exec_cb(instruction, executed,
							       CALLBACK_READS_NO_REGISTERS,
							       (void *)what);
	}
}
