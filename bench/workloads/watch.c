// SPDX-License-Identifier: GPL-2.0
#include "watch.h"

#include "../../crates/lab/plugin/watch/request.h"
#include "lib.h"

#define TEXT(string)	#string
#define BYTES(string)	".ascii " TEXT(string)

static const char *const symbol_names[NR_SYMBOLS] = {
	[FLUSH_TLB_MM_RANGE] = "flush_tlb_mm_range",
	[FLUSH_TLB_FUNC] = "flush_tlb_func",
	[SWITCH_MM_IRQS_OFF] = "switch_mm_irqs_off",
};

static const char *const count_names[NR_COUNTS] = {
#ifdef __x86_64__
	[TLB_IPIS] = "tlb_ipis",
	[NEEDED_IPIS] = "needed_ipis",
	[NEEDLESS_IPIS] = "needless_ipis",
	[LEFT_OUT] = "left_out",
#else
	[BROADCAST_TLBIS] = "broadcast_tlbis",
	[LOCAL_TLBIS] = "local_tlbis",
#endif
};

static void find_symbols(uint64_t *addresses)
{
	FILE *file = fopen("/proc/kallsyms", "r");
	int missing = NR_SYMBOLS;
	unsigned long address;
	char name[512];

	while (file && missing && fscanf(file, "%lx %*c %511s%*[^\n]", &address, name) == 2) {
		for (int i = 0; i < NR_SYMBOLS; i++) {
			if (address && !strcmp(name, symbol_names[i])) {
				addresses[i] = address;
				missing--;
			}
		}
	}
	if (missing)
		errx(1, "/proc/kallsyms does not have the addresses of Linux's TLB functions");
	fclose(file);
}

static enum state ask(struct request *request)
{
#ifdef __x86_64__
	asm volatile(BYTES(X86_KNOCK) : : "D"(request) : "memory");
#else
	register uintptr_t address asm("x17") = (uintptr_t)request + ARM64_OFFSET;

	asm volatile(BYTES(ARM64_KNOCK) : : "r"(address) : "memory");
#endif
	return request->state;
}

bool restart_watch(void)
{
	struct request request = { .restart = true };

	if (ask(&request) == NEEDS_SYMBOLS)
		find_symbols(request.symbols);
	while (request.state != UNANSWERED && ask(&request) != WATCHING)
		;
	return request.state == WATCHING;
}

void print_watch(void)
{
	struct request request = {};

	if (ask(&request) != WATCHING)
		return;
	for (int i = 0; i < NR_COUNTS; i++)
		if (count_names[i])
			printf("%s %lu\n", count_names[i], request.counts[i]);
}
