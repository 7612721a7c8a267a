// SPDX-License-Identifier: GPL-2.0
/* A replica that an isolated CPU walks loses nothing, as that CPU would be flushed and fault. */
#include "lib/selftest.h"

#define TABLES		4
#define PATIENCE	2.0	/* seconds */

static struct worker *worker;
static struct spread spread;

static void read_on_isolated_cpu(void)
{
	int cpu = isolated_cpu();

	need_root();
	if (!file_exists(text(NODE_DIR "node%d/cpu%d", remote_node(), cpu)))
		skip("the isolated CPU must be on the second node");
	keep_storms_away();
	hold_pages_still();
	spread = spread_create(TABLES);
	worker = worker_start_on_cpu(cpu);
	worker_call(worker, spread_verify, &spread);
}

static bool has_lost_entries(void)
{
	return worker_call(worker, spread_verify, &spread) > 0;
}

/* Without the safeguard, it goes on until the loss shows. */
static void keep_pressing(void (*press)(void))
{
	double end = seconds_now() + PATIENCE;

	omit_safeguard(true);
	do {
		press();
		if (has_lost_entries())
			symptom("the isolated CPU has faulted");
	} while (omitting(NULL) || seconds_now() < end);
}

#ifdef __x86_64__
static void interrupt_in_vain(void)
{
	for (int i = 0; i < 10; i++) {
		must(mprotect(spread.start, TABLES * PMD_BYTES, PROT_READ));
		must(mprotect(spread.start, TABLES * PMD_BYTES, PROT_RW));
	}
	usleep(200000);
}

CASE(idle_entries_stay, .modes = MODE_UPPER | MODE_LAZY, .omits = "isolation")
{
	read_on_isolated_cpu();
	write_file(PTL_SYSFS "idle_ms", "20");
	keep_pressing(interrupt_in_vain);
}
#endif

/* The first turn only finds that a copy was used. */
static void shrink(void)
{
	for (int i = 0; i < 3; i++)
		run_shrinkers();
	if (node_counter(0, remote_node(), "reclaimed"))
		symptom("the isolated CPU's replica has lost a copy");
}

CASE(copies_are_not_reclaimed, .modes = MODE_LAZY, .omits = "isolation")
{
	read_on_isolated_cpu();
	keep_pressing(shrink);
}
