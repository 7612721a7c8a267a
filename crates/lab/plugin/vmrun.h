/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PLUGIN_VMRUN_H
#define PLUGIN_VMRUN_H

#include <string.h>

#include "qemu.h"

#define VMRUN_BYTES	3
#define CODE_PAGE	4096

/* VMRUN ends its block. This may be NULL. */
static inline struct instruction *last_instruction(const struct block *block)
{
	return qemu_plugin_tb_get_insn(block, qemu_plugin_tb_n_insns(block) - 1);
}

/* Where it is, or NULL if it has another size than VMRUN. No instruction of arm64 has that. */
static inline const void *bytes_like_vmrun(const struct instruction *instruction)
{
	return qemu_plugin_insn_size(instruction) == VMRUN_BYTES ?
	       qemu_plugin_insn_haddr(instruction) : NULL;
}

/* Such an instruction cannot be read here. */
static inline bool crosses_a_page(const void *bytes)
{
	return (uintptr_t)bytes % CODE_PAGE > CODE_PAGE - VMRUN_BYTES;
}

static inline bool is_vmrun(const struct instruction *instruction)
{
	const void *bytes = bytes_like_vmrun(instruction);

	return bytes && !crosses_a_page(bytes) && !memcmp(bytes, "\x0f\x01\xd8", VMRUN_BYTES);
}

/* Makes it safe to stop the machine in a nested guest that this kernel code enters. */
void guard_vmrun(const struct block *block);

#endif
