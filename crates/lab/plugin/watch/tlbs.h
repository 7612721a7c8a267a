/* SPDX-License-Identifier: GPL-2.0 */
/* What a TLB without bounds would hold on each x86-64 CPU, and so whom a shootdown must reach. */
#ifndef WATCH_TLBS_H
#define WATCH_TLBS_H

#include "guest.h"

/* Each is called by the CPU that it names. */
void switch_space(unsigned int cpu, uint64_t mm);
void empty_tlb(unsigned int cpu);
void invalidate_page(unsigned int cpu, uint64_t address);

/* Returns true, once, if a shootdown has ended that left this CPU with a stale entry. */
bool touch_page(unsigned int cpu, uint64_t address, bool write);

bool holds_stale_entry(unsigned int cpu);

struct range {
	uint64_t mm, start, end;
};

/* Returns the CPUs that have used one of the pages. */
uint32_t begin_shootdown(unsigned int cpu, struct range range);
void end_shootdown(unsigned int cpu, struct range range);

#endif
