// SPDX-License-Identifier: GPL-2.0
/*
 * Follows x86-64's accesses, INVLPGs and writes of CR3, and three functions of
 * Linux. Those tell which address space a CPU runs, what a shootdown is for, and
 * whose IPI a CPU serves.
 */
#include <stdio.h>

#include "tlbs.h"
#include "watch.h"

#define REX_MASK	0xf0
#define REX		0x40

/* The start of Linux's struct flush_tlb_info. */
struct flush_info {
	uint64_t mm, start, end, generation;
	uint32_t sender;
	uint8_t stride_shift, freed_tables;
};

static struct cpu {
	/* Its call of flush_tlb_mm_range(), which ends when it gets to @caller with @stack. */
	_Alignas(64) struct range range;
	uint64_t caller, stack;
	uint32_t users;
	/* The register of an INVLPG, plus 1. That ends its block, so the next can read it. */
	int invlpg;
	/* Where the host has the page of user code that it ran last. */
	void *code;
} cpus[MAX_CPUS];

static void touch(unsigned int cpu, uint64_t address, bool write)
{
	if (!touch_page(cpu, address, write))
		return;
	count(LEFT_OUT);
	if (log_fd >= 0)
		dprintf(log_fd, "left-out cpu=%u\n", cpu);
}

static void accessed(unsigned int unreliable, uint32_t info, uint64_t address, void *unused)
{
	if (!(address >> ADDRESS_BITS))
		touch(running_cpu(), address, qemu_plugin_mem_is_store(info));
}

/* QEMU may run a block at other addresses than the one that it was translated for. */
static void entered_user_block(unsigned int unreliable, void *code)
{
	unsigned int cpu = running_cpu();

	if (cpus[cpu].code != code)
		touch(cpu, read_register(cpu, RIP), false);
	cpus[cpu].code = code;
}

static void send_shootdown(unsigned int cpu)
{
	struct cpu *this = &cpus[cpu];
	uint64_t stack = read_register(cpu, RSP);

	this->range = (struct range){
		read_register(cpu, RDI), read_register(cpu, RSI), read_register(cpu, RDX)
	};
	this->users = begin_shootdown(cpu, this->range);
	this->stack = stack + sizeof(this->caller);
	read_memory(cpu, stack, &this->caller, sizeof(this->caller));
}

static void serve_shootdown(unsigned int cpu)
{
	struct flush_info info;
	const struct cpu *sender;
	const char *kind = "other";
	bool needed = false;

	if (!read_memory(cpu, read_register(cpu, RDI), &info, sizeof(info)) ||
	    info.sender == cpu || info.sender >= MAX_CPUS)
		return;
	sender = &cpus[info.sender];
	if (!info.mm) {
		kind = "batch";
		needed = holds_stale_entry(cpu);
	} else if (sender->caller && sender->range.mm == info.mm) {
		kind = info.freed_tables ? "tables" : "pages";
		needed = sender->users >> cpu & 1;
		/* Linux forgets a range of more than 33 pages. */
		info.start = sender->range.start;
		info.end = sender->range.end;
	}
	count(TLB_IPIS);
	count(needed ? NEEDED_IPIS : NEEDLESS_IPIS);
	if (log_fd >= 0)
		dprintf(log_fd, "%s cpu=%u sender=%u kind=%s mm=%lx start=%lx end=%lx\n",
			needed ? "needed" : "needless", cpu, info.sender, kind, info.mm,
			info.start, info.end);
}

static void entered_kernel_block(unsigned int unreliable, void *block)
{
	unsigned int cpu = running_cpu();
	uint64_t address = (uintptr_t)block;
	struct cpu *this = &cpus[cpu];

	this->code = NULL;
	if (this->invlpg)
		invalidate_page(cpu, read_register(cpu, this->invlpg - 1));
	this->invlpg = 0;

	if (address == symbols[FLUSH_TLB_MM_RANGE]) {
		send_shootdown(cpu);
	} else if (address == symbols[FLUSH_TLB_FUNC]) {
		serve_shootdown(cpu);
	} else if (address == symbols[SWITCH_MM_IRQS_OFF]) {
		switch_space(cpu, read_register(cpu, RSI));
	} else if (address == this->caller && read_register(cpu, RSP) == this->stack) {
		end_shootdown(cpu, this->range);
		this->caller = 0;
	}
}

static void before_invlpg(unsigned int unreliable, void *number)
{
	cpus[running_cpu()].invlpg = (uintptr_t)number + 1;
}

static void before_flush(unsigned int unreliable, void *unused)
{
	empty_tlb(running_cpu());
}

static void watch_flush(struct instruction *instruction)
{
	/* The first eight registers, in the order of their encoding. */
	static const uint8_t numbers[] = { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI };
	uint8_t bytes[LONGEST_INSTRUCTION] = {}, *opcode = bytes;
	uintptr_t mode, middle, base;

	read_instruction(instruction, bytes);
	opcode += (bytes[0] & REX_MASK) == REX;
	mode = opcode[2] >> 6;
	middle = opcode[2] >> 3 & 7;
	base = opcode[2] & 7;
	if (opcode[0] != 0x0f)
		return;
	/* A move to CR3 or CR4. */
	if (opcode[1] == 0x22 && (middle == 3 || middle == 4))
		qemu_plugin_register_vcpu_insn_exec_cb(instruction, before_flush,
						       CALLBACK_READS_NO_REGISTERS, NULL);
	/* Linux always has the address of an INVLPG in one register. */
	if (opcode[1] == 0x01 && middle == 7 && mode != 3) {
		base = opcode != bytes && bytes[0] & 1 ? base + 8 : numbers[base];
		qemu_plugin_register_vcpu_insn_exec_cb(instruction, before_invlpg,
						       CALLBACK_READS_NO_REGISTERS, (void *)base);
	}
}

void watch_x86(struct block *block)
{
	uintptr_t address = qemu_plugin_tb_vaddr(block);
	uintptr_t code = (uintptr_t)qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(block, 0));
	bool in_kernel = address >> 63;

	qemu_plugin_register_vcpu_tb_exec_cb(block,
					     in_kernel ? entered_kernel_block : entered_user_block,
					     CALLBACK_READS_NO_REGISTERS,
					     (void *)(in_kernel ? address : code >> PAGE_SHIFT));
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		struct instruction *instruction = qemu_plugin_tb_get_insn(block, i);

		qemu_plugin_register_vcpu_mem_cb(instruction, accessed, CALLBACK_READS_NO_REGISTERS,
						 LOADS_AND_STORES, NULL);
		if (in_kernel)
			watch_flush(instruction);
	}
}
