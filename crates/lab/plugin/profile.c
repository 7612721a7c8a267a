// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that counts instructions by address, for scripts/profile. Its arguments are
 * text=ADDRESS, where the kernel begins, and out=FILE. That file is an array of 64-bit counts:
 * first one for all code outside the kernel's image, then one for each four bytes of it.
 * They are exact only if all CPUs run on one thread, as under -icount.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "qemu.h"

#define SLOT_BYTES	4
#define SLOTS		(1UL << 23)

const int qemu_plugin_version = QEMU_MAJOR < 9 ? 1 : 2;

static unsigned long text;
static uint64_t *counts;

static void executed(unsigned int cpu, void *length_and_slot)
{
	counts[(uintptr_t)length_and_slot % SLOTS] += (uintptr_t)length_and_slot / SLOTS;
}

static void translated(uint64_t id, struct block *block)
{
	uint64_t slot = (qemu_plugin_tb_vaddr(block) - text) / SLOT_BYTES + 1;

	qemu_plugin_register_vcpu_tb_exec_cb(block, executed, CALLBACK_READS_NO_REGISTERS,
					     (void *)(qemu_plugin_tb_n_insns(block) * SLOTS +
						      (slot < SLOTS ? slot : 0)));
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	int fd;

	if (argc != 2 || sscanf(argv[0], "text=%lx", &text) != 1 || strncmp(argv[1], "out=", 4))
		errx(1, "the profile plugin takes text=ADDRESS,out=FILE");
	/* It is mapped, because the lab kills QEMU at the end. */
	fd = open(argv[1] + 4, O_RDWR | O_CREAT | O_TRUNC, 0600);
	if (fd < 0 || ftruncate(fd, SLOTS * sizeof(*counts)))
		err(1, "%s", argv[1] + 4);
	counts = mmap(NULL, SLOTS * sizeof(*counts), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (counts == MAP_FAILED)
		err(1, "%s", argv[1] + 4);
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}
