// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <pthread.h>
#include <stdlib.h>

#include "pages.h"
#include "tlbs.h"

#define RECENT	1024

static struct tlb {
	/* Null until the CPU is first seen to switch. */
	struct space *space;
	struct tree tree;
	/* The pages that it has held since it was last emptied, and the size of the largest. */
	struct page **pages;
	size_t nr_pages, capacity;
	uint8_t widest;
	/* Linux skips a lazy CPU, which is wrong only if that goes on without emptying its TLB. */
	bool overdue;
	struct {
		struct space *space;
		struct page *page;
	} recent[RECENT];
} tlbs[MAX_CPUS];

/* Guards every change, and the two after it. Only the touch of a held page does without. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t users;
static uint64_t invalidated;

#define for_each_cpu(cpu, mask) \
	for (uint32_t rest = (mask), cpu; rest && (cpu = __builtin_ctz(rest), 1); rest &= rest - 1)

void switch_space(unsigned int cpu, uint64_t mm)
{
	pthread_mutex_lock(&lock);
	tlbs[cpu].space = find_space(mm);
	pthread_mutex_unlock(&lock);
}

static void drop(struct page *page, unsigned int cpu)
{
	page->held &= ~(1U << cpu);
	page->written &= ~(1U << cpu);
	page->due[cpu] = 0;
}

void empty_tlb(unsigned int cpu)
{
	struct tlb *tlb = &tlbs[cpu];

	pthread_mutex_lock(&lock);
	while (tlb->nr_pages)
		drop(tlb->pages[--tlb->nr_pages], cpu);
	tlb->widest = PAGE_SHIFT;
	tlb->overdue = false;
	pthread_mutex_unlock(&lock);
}

static void drop_if_invalidated(struct page *page, unsigned int cpu)
{
	if (!((page->address ^ invalidated) >> page->shift))
		drop(page, cpu);
}

/* Any address in a huge page stands for all of it. */
void invalidate_page(unsigned int cpu, uint64_t address)
{
	struct tlb *tlb = &tlbs[cpu];
	uint64_t size = 1UL << tlb->widest, start = address & -size;

	if (!tlb->space || address >> ADDRESS_BITS)
		return;
	pthread_mutex_lock(&lock);
	invalidated = address;
	visit_pages(tlb->space, start, start + size, drop_if_invalidated, cpu);
	pthread_mutex_unlock(&lock);
}

static void hold(struct page *page, unsigned int cpu)
{
	struct tlb *tlb = &tlbs[cpu];
	struct translation found;

	tlb->tree = loaded_tree(cpu);
	found = translate(tlb->tree, page->address);
	page->frame = found.frame;
	page->shift = found.shift;
	page->held |= 1U << cpu;
	if (found.shift > tlb->widest)
		tlb->widest = found.shift;

	if (tlb->nr_pages == tlb->capacity) {
		tlb->capacity = 2 * tlb->capacity + RECENT;
		tlb->pages = reallocarray(tlb->pages, tlb->capacity, sizeof(*tlb->pages));
		if (!tlb->pages)
			err(1, "the plugin cannot note a page");
	}
	tlb->pages[tlb->nr_pages++] = page;
}

bool touch_page(unsigned int cpu, uint64_t address, bool write)
{
	struct tlb *tlb = &tlbs[cpu];
	size_t slot = (address >> PAGE_SHIFT) % RECENT;
	struct page *page = tlb->recent[slot].page;
	bool overdue;

	if (!tlb->space)
		return false;
	if (tlb->recent[slot].space == tlb->space && !((page->address ^ address) >> PAGE_SHIFT) &&
	    (write ? page->written : page->held) >> cpu & 1 && !tlb->overdue)
		return false;

	pthread_mutex_lock(&lock);
	page = find_page(tlb->space, address);
	if (!(page->held >> cpu & 1))
		hold(page, cpu);
	page->used |= 1U << cpu;
	page->written |= (uint32_t)write << cpu;
	tlb->recent[slot].space = tlb->space;
	tlb->recent[slot].page = page;
	overdue = tlb->overdue;
	tlb->overdue = false;
	pthread_mutex_unlock(&lock);
	return overdue;
}

/* A range may hold pages that have not changed, and no CPU needs to lose those. */
static bool is_stale(const struct page *page, unsigned int cpu)
{
	struct translation now = translate(tlbs[cpu].tree, page->address);

	return !now.present || now.frame != page->frame ||
	       (page->written >> cpu & 1 && !now.writable);
}

bool holds_stale_entry(unsigned int cpu)
{
	const struct tlb *tlb = &tlbs[cpu];
	bool stale = false;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < tlb->nr_pages && !stale; i++)
		stale = tlb->pages[i]->held >> cpu & 1 && is_stale(tlb->pages[i], cpu);
	pthread_mutex_unlock(&lock);
	return stale;
}

static void mark_due(struct page *page, unsigned int sender)
{
	users |= page->used;
	for_each_cpu(cpu, page->held)
		if (!page->due[cpu] && is_stale(page, cpu))
			page->due[cpu] = sender + 1;
}

uint32_t begin_shootdown(unsigned int cpu, struct range range)
{
	uint32_t found;

	pthread_mutex_lock(&lock);
	users = 0;
	visit_pages(find_space(range.mm), range.start, range.end, mark_due, cpu);
	found = users;
	pthread_mutex_unlock(&lock);
	return found;
}

static void settle(struct page *page, unsigned int sender)
{
	for_each_cpu(cpu, page->held) {
		if (page->due[cpu] == sender + 1) {
			tlbs[cpu].overdue = true;
			drop(page, cpu);
		}
	}
	page->used = page->held;
}

void end_shootdown(unsigned int cpu, struct range range)
{
	pthread_mutex_lock(&lock);
	visit_pages(find_space(range.mm), range.start, range.end, settle, cpu);
	pthread_mutex_unlock(&lock);
}
