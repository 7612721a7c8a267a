/* SPDX-License-Identifier: GPL-2.0 */
/* A KVM guest without an operating system. Each of its runs is one pass over its data. */
#ifndef SELFTEST_GUEST_H
#define SELFTEST_GUEST_H

#include <linux/kvm.h>
#include <sys/ioctl.h>

#include "selftest.h"

#define GUEST_VCPUS	2
#define GUEST_VCPUS_MAX	4
#define GUEST_DATA_SLOT	1
/* The guest's address of its data. */
#define GUEST_DATA	PMD_BYTES

/* In assembly. */
extern const char guest_code[], guest_code_end[];

struct guest {
	int vm;
	int nr_vcpus;
	int vcpus[GUEST_VCPUS_MAX];
	struct kvm_run *runs[GUEST_VCPUS_MAX];
	uint32_t *orders;
	char *data;
	size_t pages;
};

/* Skips the case without KVM. The guest has no data yet. */
struct guest *guest_create_with(int vcpus);
#define guest_create()	guest_create_with(GUEST_VCPUS)
/* Replaces the data's memslot, or only its flags. */
void guest_set_data(struct guest *guest, char *data, size_t size, uint32_t flags);
/* Adds a memslot above 4 GB, which the guest never touches. There is room for one. */
void guest_add_slot(struct guest *guest, int slot, size_t size, uint32_t flags);

/*
 * On the calling thread, @vcpu goes over the pages from @first on in steps of
 * @step. It adds @add, unless that is 0, to the first 32 bits of each, and returns
 * their sum. The second returns a negative errno if KVM_RUN fails.
 */
uint32_t guest_pass(struct guest *guest, int vcpu, size_t first, size_t step, uint32_t add);
long try_guest_pass(struct guest *guest, int vcpu, size_t first, size_t step, uint32_t add);

/* Runs @vcpu, and leaves the data alone. */
void guest_enter(struct guest *guest, int vcpu);

/* Counts for all guests, of which only differences mean something. Faults are second-level. */
long guest_faults(void);
long guest_exits(void);

/* x86 only. */
int32_t guest_hypercall(struct guest *guest, uint32_t number, const uint32_t arguments[4]);

#endif
