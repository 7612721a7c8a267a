// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that counts the kernel's stores to cache lines that two CPUs
 * both write. It needs --icount, under which CPUs take turns. sharing.h says
 * how the guest steers it.
 */
#include "qemu.h"
#include "sharing.h"

#define LINE_SHIFT	6
#define NR_LINES	(1U << 22)

/* A line with fewer contended stores is only memory that changed hands. */
#define CONTENDED	16

static struct line {
	uint64_t number;
	uint32_t stores[SHARING_REPORT][2];	/* by phase and CPU */
} lines[NR_LINES];

static unsigned int nr_lines;
static enum sharing_phase phase = SHARING_REPORT;
static struct sharing_report *report;

const int qemu_plugin_version = QEMU_MAJOR < 9 ? 1 : 2;

static void stored(unsigned int cpu, uint32_t info, uint64_t address, void *unused)
{
	uint64_t number = address >> LINE_SHIFT;
	size_t i = (number * 0x9e3779b97f4a7c15 >> 32) % NR_LINES;

	if (phase == SHARING_REPORT || cpu > 1 || !qemu_plugin_mem_is_store(info) ||
	    nr_lines == NR_LINES / 2)
		return;
	while (lines[i].number && lines[i].number != number)
		i = (i + 1) % NR_LINES;
	nr_lines += !lines[i].number;
	lines[i].number = number;
	lines[i].stores[phase][cpu]++;
}

/* The stores that would take the line from the other CPU, if the two wrote it strictly in turn. */
static uint32_t contended(const uint32_t *stores)
{
	return 2 * (stores[0] < stores[1] ? stores[0] : stores[1]);
}

static void enter_phase(unsigned int cpu, void *next)
{
	phase = (uintptr_t)next;
	if (phase != SHARING_REPORT)
		return;
	*report = (struct sharing_report){ .complete = nr_lines < NR_LINES / 2 };
	for (const struct line *line = lines; line < lines + NR_LINES; line++) {
		uint32_t before = contended(line->stores[SHARING_BASELINE]);
		uint32_t after = contended(line->stores[SHARING_TRIAL]);

		report->baseline += before >= CONTENDED ? before : 0;
		report->added += after >= CONTENDED && !before ? after : 0;
	}
}

static void translated(uint64_t id, struct block *code)
{
	uint64_t address = qemu_plugin_tb_vaddr(code), step = address - SHARING_CODE;

	if (step <= SHARING_REPORT) {
		char *page = qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(code, 0));

		report = (void *)(page - step + SHARING_REPORT_OFFSET);
		qemu_plugin_register_vcpu_tb_exec_cb(code, enter_phase, CALLBACK_READS_NO_REGISTERS,
						     (void *)(uintptr_t)step);
	}
	for (size_t i = qemu_plugin_tb_n_insns(code); address >> 63 && i--;)
		qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(code, i), stored,
						 CALLBACK_READS_NO_REGISTERS, LOADS_AND_STORES,
						 NULL);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}
