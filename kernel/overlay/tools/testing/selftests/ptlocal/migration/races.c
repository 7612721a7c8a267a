// SPDX-License-Identifier: GPL-2.0
/* Tables go back and forth while a thread or a process on the other node uses them. */
#include <sys/uio.h>

#include "migration.h"

#define TABLES		16
#define ROUND_TRIPS	6

/* One page under each table, and the file or bitmap that a case needs with them. */
static struct span span;
static int fd;

/* Linux 7.3 frees the tables that MADV_DONTNEED empties, so a trip finds fewer to move. */
static bool frees_tables;

static bool needs_more_trips(int done, int trips, long before)
{
	if (done < trips)
		return true;
	return frees_tables && done < 20 * trips &&
	       counter(0, "tables_migrated") - before < trips * TABLES;
}

/* Goes on until both sides have done their share. */
static void shuttle(char *start, size_t tables, void (*lap)(struct race *), int trips)
{
	long before = counter(0, "tables_migrated");
	struct race race;

	span = (struct span){ start, tables, PMD_BYTES };
	span_write(NULL, span, 1);
	/* Or the other CPU could not page them out. */
	drain_lru_batches();
	omit_safeguard(true);
	race_start(&race, remote(), lap, NULL);
	for (int trip = 0;
	     needs_more_trips(trip, trips, before) || READ_ONCE(race.laps) < ROUND_TRIPS; trip++) {
		migrate_to(remote_node());
		migrate_to(home_node());
		check_replicas(0);
	}
	race_stop(&race);
	expect_that(counter(0, "tables_migrated") - before, >=, trips * TABLES);
}

static void run_race(void (*lap)(struct race *))
{
	shuttle(region_anon(TABLES * PMD_BYTES), TABLES, lap, ROUND_TRIPS);
}

/* A page that lost its dirty bit in a move would be discarded. */
static void free_then_write(struct race *race)
{
	must(madvise(span.start, span_bytes(span), MADV_FREE));
	span_write(NULL, span, race->laps + 2);
	must(madvise(span.start, span_bytes(span), MADV_PAGEOUT));
	span_expect(NULL, span, race->laps + 2);
}

CASE(race_writes)
{
	run_race(free_then_write);
}

static void drop_and_fault(struct race *race)
{
	must(madvise(span.start, span_bytes(span), MADV_DONTNEED));
	span_expect(NULL, span, ZEROS);
	span_write(NULL, span, 2);
	expect_canonical(0, span, 2);
}

CASE(race_faults)
{
	frees_tables = linux_is_at_least(7, 3);
	run_race(drop_and_fault);
}

static void truncate_and_fault(struct race *race)
{
	unsigned long value;

	must(ftruncate(fd, 0));
	for_each_page(page, span)
		expect_that(probe_read(page, &value), ==, SIGBUS);
	must(ftruncate(fd, span_bytes(span)));
	span_expect(NULL, span, ZEROS);
	span_write(NULL, span, 2);
}

CASE(race_truncate)
{
	fd = memfd_of_size(TABLES * PMD_BYTES);
	shuttle(region_file(TABLES * PMD_BYTES, MAP_SHARED, fd), TABLES, truncate_and_fault,
		ROUND_TRIPS);
}

static void swap_out_and_in(struct race *race)
{
	must(madvise(span.start, span_bytes(span), MADV_PAGEOUT));
	span_expect(NULL, span, race->laps + 1);
	span_write(NULL, span, race->laps + 2);
}

CASE(race_reclaim)
{
	long before = vm_event("pswpout");

	need_swap();
	run_race(swap_out_and_in);
	expect_that(vm_event("pswpout"), >, before);
}

/* vmsplice pins with GUP-fast. A page from an old table would be the one before. */
static void pin_new_pages(struct race *race)
{
	unsigned long value;
	int ends[2];

	must(pipe(ends));
	must(madvise(span.start, span_bytes(span), MADV_DONTNEED));
	for_each_page(page, span) {
		*(unsigned long *)page = race->laps;
		must(vmsplice(ends[1], &(struct iovec){ page, sizeof(value) }, 1, 0));
		must(read(ends[0], &value, sizeof(value)));
		expect_that(value, ==, race->laps);
	}
	close(ends[0]);
	close(ends[1]);
}

CASE(race_gup)
{
	frees_tables = linux_is_at_least(7, 3);
	run_race(pin_new_pages);
}

/* Idle-page tracking goes by rmap, and would miss an access under a table that is unhooked. */
static void watch_by_rmap(struct race *race)
{
	uint64_t frames[MANY_TABLES], *frame = frames;

	/* Looking them up later would wait for the mmap lock, and so for the end of a move. */
	for_each_page(page, span) {
		*frame = page_frame(page);
		frame_is_idle(fd, *frame++, true);
	}
	must(mprotect(span.start, span_bytes(span), PROT_NONE));
	must(mprotect(span.start, span_bytes(span), PROT_RW));
	span_read(NULL, span);
	while (frame > frames) {
		if (frame_is_idle(fd, *--frame, false))
			symptom("rmap did not find a page's entry");
	}
}

CASE(race_rmap, .omits = "rmap", .timeout = 300)
{
	fd = open_idle_bitmap();
	hold_pages_still();
	shuttle(region_anon(MANY_TABLES * PMD_BYTES), MANY_TABLES, watch_by_rmap,
		omitting(NULL) ? 100 * ROUND_TRIPS : ROUND_TRIPS);
}

static void free_tables_for_ever(void *rounds)
{
	char *start = region_address(PUD_BYTES, PUD_BYTES);

	move_to_node(remote_node());
	for (;;) {
		region_map_at(start, PMD_BYTES, MAP_PRIVATE, -1);
		/* Whatever takes the freed tables' place looks like entries. */
		memset(start, 0x67, PAGES(4));
		must(munmap(start, PMD_BYTES));
		WRITE_ONCE(*(long *)rounds, *(long *)rounds + 1);
	}
}

/* A process without settings frees its tables without RCU, and with no IPI to the reader. */
ONCE(race_census)
{
	long *rounds = shared_memory(sizeof(*rounds)), most;
	pid_t child;

	child = spawn(free_tables_for_ever, rounds);
	most = census("tables") + 8;
	for (int i = 0; i < 200 || READ_ONCE(*rounds) < 200; i++)
		expect_that(read_key(text("/proc/%d/ptlocal_tables", child), "tables"), <=, most);
	dismiss(child);
}
