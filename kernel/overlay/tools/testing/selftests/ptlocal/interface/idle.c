// SPDX-License-Identifier: GPL-2.0
/* A replica loses what its node is interrupted for and does not use, and keeps the rest. */
#include "interface.h"

#define TABLES		4

static long remote_counter(const char *key)
{
	return node_counter(0, remote_node(), key);
}

/* Causes shootdowns for the range, over @seconds or until a counter has reached @goal. */
static void interrupt_for(char *start, size_t size, double seconds, long goal)
{
	double end = seconds_now() + seconds;

	keep_storms_away();
	while (seconds_now() < end && remote_counter("idle_drops") < goal) {
		must(mprotect(start, size, PROT_READ));
		must(mprotect(start, size, PROT_RW));
		nap();
	}
}

#ifdef __x86_64__
CASE(idle_sharer_gives_all_back, .modes = FILTERING)
{
	struct worker *worker = worker_start(remote_node());
	struct spread spread = spread_create(TABLES), other = spread_create(TABLES);
	char *huge = region_huge(PMD_BYTES);
	long copies;
	unsigned long value;

	need_root();
	worker_call(worker, spread_verify, &other);
	worker_call(worker, spread_verify, &spread);
	expect_error(worker_read(worker, huge, &value), 0);
	copies = remote_counter("copy_pages");

	write_file(IDLE_MS, "50");
	interrupt_for(spread.start, TABLES * PMD_BYTES, 100, TABLES);
	interrupt_for(huge, PMD_BYTES, 100, TABLES + 1);
	write_file(IDLE_MS, "0");
	expect_that(remote_counter("idle_drops"), >, TABLES);
	if (this_mode == MODE_LAZY)
		wait_until(remote_counter("copy_pages") < copies);
	check_replicas(0);

	set_context("what was never flushed");
	expect_that(worker_call(worker, spread_verify, &other), ==, 0);

	set_context("when the node comes back");
	must(mprotect(spread.start, PAGE_BYTES, PROT_READ));
	expect_that(worker_call(worker, spread_verify, &spread), >=, TABLES);
	expect_error(worker_write(worker, spread.start, 0), SIGSEGV);
	expect_error(worker_read(worker, huge, &value), 0);
}
#endif

/* Reads until told to stop, and notes the longest time that it was kept from doing so. */
struct reader {
	struct spread *spread;
	bool stop;
	double longest_gap;
};

static long keep_reading(void *arg)
{
	struct reader *reader = arg;
	double last = seconds_now(), now;

	do {
		spread_verify(reader->spread);
		now = seconds_now();
		if (now - last > reader->longest_gap)
			reader->longest_gap = now - last;
		last = now;
	} while (!READ_ONCE(reader->stop));
	return 0;
}

CASE(idle_spares_what_is_used, .modes = MODE_LAZY)
{
	struct worker *worker = worker_start(remote_node());
	struct spread spread = spread_create(TABLES);
	struct reader reader;
	long drops;
	int ms = 100;

	need_root();
	do {
		ms *= 2;
		drops = remote_counter("idle_drops");
		reader = (struct reader){ &spread };
		worker_post(worker, keep_reading, &reader);
		write_file(IDLE_MS, text("%d", ms));
		interrupt_for(spread.start, TABLES * PMD_BYTES, 0.0045 * ms, LONG_MAX);
		write_file(IDLE_MS, "0");
		WRITE_ONCE(reader.stop, true);
		worker_wait(worker);
		/* An emulated CPU may stand still for a whole pass, and is then idle indeed. */
	} while (remote_counter("idle_drops") > drops && reader.longest_gap > ms / 2000.0);
	expect_that(remote_counter("idle_drops"), ==, drops);
}

/* However seldom memory is used, nothing is dropped while nothing is flushed. */
CASE(idle_leaves_a_quiet_process_alone, .modes = FILTERING)
{
	struct worker *worker = worker_start(remote_node());
	struct spread spread = spread_create(TABLES);

	need_root();
	worker_call(worker, spread_verify, &spread);
	write_file(IDLE_MS, "20");
	usleep(300000);
	expect_that(counter(0, "idle_drops"), ==, 0);
	expect_that(worker_call(worker, spread_verify, &spread), ==, 0);
}

static void expect_kept(struct spread *spread)
{
	struct worker *worker = worker_start(remote_node());

	worker_call(worker, spread_verify, spread);
	interrupt_for(spread->start, TABLES * PMD_BYTES, 0.3, LONG_MAX);
	expect_that(worker_call(worker, spread_verify, spread), ==, 0);
	worker_stop(worker);
}

CASE(idle_spares_who_asks, .modes = MODE_LAZY | MODE_EAGER)
{
	struct spread spread = spread_create(TABLES);

	need_root();
	set_context("idle_ms=0");
	expect_kept(&spread);

	if (this_mode != MODE_EAGER)
		must(mlock2(spread.start, TABLES * PMD_BYTES, MLOCK_ONFAULT));
	set_context("eager, or locked");
	write_file(IDLE_MS, "20");
	expect_kept(&spread);
}
