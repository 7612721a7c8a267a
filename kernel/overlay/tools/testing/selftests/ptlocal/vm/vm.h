/* SPDX-License-Identifier: GPL-2.0 */
/* The kvm and kvm_hints settings. vCPU 0 runs on home_node(), and vCPU 1 on remote_node(). */
#ifndef SELFTEST_VM_H
#define SELFTEST_VM_H

#include "lib/features.h"
#include "lib/guest.h"

/* The guest's data fills this many leaf tables. */
#define TABLES		4
#define DATA_BYTES	(TABLES * PMD_BYTES)
#define DATA_PAGES	(TABLES * TABLE_ENTRIES)

/* An exit is slow to emulate, so the guest uses only one page in so many. */
#define STEP		(TABLE_ENTRIES / 16)
#define USED		(DATA_PAGES / STEP)

/* What is left of a tree that was dropped: at most its root. */
#define ROOT_MAX	2

/* Applies @request, and makes a guest whose data is small pages of zeros. */
struct guest *start(const char *request);
/* Runs each vCPU on its node until it walks that node's tree. It touches no data. */
void settle_everywhere(struct guest *guest);
void settle_on(struct guest *guest, int vcpu, int node);
/* Moves to @vcpu's node, and has it go over the pages that it uses. */
uint32_t pass_on(struct guest *guest, int vcpu, uint32_t add);
/* Both vCPUs must see @value in each of them. */
void expect_everywhere(struct guest *guest, uint32_t value);
/* Those pages. */
struct span used_pages(struct guest *guest);
/* The second-level tables on @node, by Linux's own count. */
long tables_on(int node);

#endif
