// SPDX-License-Identifier: GPL-2.0
/* Leaf tables that MADV_DONTNEED empties, which Linux frees if it has CONFIG_PT_RECLAIM. */
#include <sys/syscall.h>
#include <sys/uio.h>

#include "lib/features.h"

#define TABLES	4
#define ROUNDS	200

/* Without the private tables, which VmPTE counts too. */
static long canonical_tables(void)
{
	long own, all;

	/* Reading either may itself add to a replica. */
	do {
		own = counter(0, "replica_pages");
		all = KB(read_key("/proc/self/status", "VmPTE")) / PAGE_BYTES;
	} while (own != counter(0, "replica_pages"));
	return all - own;
}

/* Two pages in each of several leaf tables. */
static struct span new_span(void)
{
	if (!linux_is_at_least(7, 3))
		skip("this Linux may keep empty tables");
	return (struct span) { region_anon(TABLES * PMD_BYTES), 2 * TABLES, PMD_BYTES / 2 };
}

static void discard(struct span span)
{
	must(madvise(span.start, span_bytes(span), MADV_DONTNEED));
}

/* One gather takes all of them, from the top down. */
static void discard_by_vector(struct span span)
{
	int pidfd = must(syscall(SYS_pidfd_open, getpid(), 0));
	struct iovec ranges[TABLES];

	for (int i = 0; i < TABLES; i++)
		ranges[TABLES - 1 - i] = (struct iovec) { span.start + i * PMD_BYTES, PMD_BYTES };
	must(syscall(SYS_process_madvise, pidfd, ranges, TABLES, MADV_DONTNEED, 0));
	close(pidfd);
}

static void tables_are_freed(void)
{
	struct span span = new_span();

	for (unsigned long seed = 1; seed <= 3; seed++) {
		long tables, copies;

		warm(span, seed);
		tables = canonical_tables();
		copies = counter(0, "copy_pages");
		(this_case->arg ? discard_by_vector : discard)(span);
		/* In a storm, the CPUs' trees come and go meanwhile. */
		if (!counter(0, "storms")) {
			expect_that(tables - canonical_tables(), ==, TABLES);
			if (copies_forced() && (this_mode & MODES_COPYING))
				expect_that(copies - counter(0, "copy_pages"), >=, TABLES);
		}
		check_replicas(0);
		span_expect(remote(), span, ZEROS);
		discard(span);
	}
	warm(span, 4);
	expect_coherent(span, 4);
}

VARIANT(freed_by_madvise, tables_are_freed, .arg = false);
VARIANT(freed_by_process_madvise, tables_are_freed, .arg = true);

static void write_everywhere(struct race *race)
{
	span_write(NULL, *(struct span *)race->arg, 1);
}

/* Nothing shuts out a fault, which may put a new table in place before the flush. */
CASE(freed_beside_faults)
{
	struct span span = new_span();
	struct race race;

	race_start(&race, remote(), write_everywhere, &span);
	for (int round = 0; round < ROUNDS; round++) {
		discard(span);
		if (round % 2)
			await_lap(&race);
		if (round % 20 == 1)
			expect_canonical(0, span, 1);
	}
	race_stop(&race);
	discard(span);
	span_expect(remote(), span, ZEROS);
	discard(span);
	warm(span, 2);
	expect_coherent(span, 2);
}
