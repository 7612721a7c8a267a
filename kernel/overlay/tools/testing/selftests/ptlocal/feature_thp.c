// SPDX-License-Identifier: GPL-2.0
/* Transparent huge pages of every size: split, collapsed, copied and moved. */
#include "lib/features.h"

#define RACE_ROUNDS	4

static struct span warm_huge_page(void)
{
	struct span span = span_of_kind(this_case->arg, 0);

	warm(span, 1);
	return span;
}

static bool page_has_flag(const void *address, int flag)
{
	return frame_has(PAGES(page_frame(address)), flag);
}

/* Replaces a huge entry with a table, and leaves the first page read-only. */
static void expect_split_mapping(struct span span, unsigned long seed)
{
	struct span second = span_of(span_page(span, 1), PAGE_BYTES);

	must(mprotect(span.start, PAGE_BYTES, PROT_READ));
	expect_that(smaps_bytes(second.start, "AnonHugePages"), ==, 0);
	expect_writes_raise(span_of(span.start, PAGE_BYTES), SIGSEGV);
	expect_that(worker_write(remote(), second.start, stamp_value(seed, 1)), ==, 0);
	span_expect(remote(), span, seed);
	must(mprotect(span.start, PAGE_BYTES, PROT_RW));
	expect_coherent(span, seed);
}

CASE(thp_split_mapping, .arg = PMD_SIZED)
{
	struct span span = warm_huge_page();
	long before = vm_event("thp_split_pmd");

	expect_split_mapping(span, 1);
	expect_that(vm_event("thp_split_pmd"), >, before);
}

static void split_folio(void)
{
	const char *trigger = "/sys/kernel/debug/split_huge_pages";
	struct span span = warm_huge_page();

	close(need_file(trigger, O_WRONLY));
	must(madvise(span.start, span_bytes(span), MADV_NOHUGEPAGE));
	expect(page_has_flag(span.start, KPF_COMPOUND_HEAD), "the folio is not large");
	while (page_has_flag(span.start, KPF_COMPOUND_HEAD))
		write_file(trigger,
			   text("%d,%p,%p", getpid(), span.start, span.start + PAGE_BYTES));
	expect_coherent(span, 1);

	/* The pages can now be freed one by one. */
	must(madvise(span.start, PAGE_BYTES, MADV_DONTNEED));
	expect_coherent(span_of(span.start, PAGE_BYTES), ZEROS);
}

VARIANT(thp_split_folio, split_folio, .arg = PMD_SIZED);
VARIANT(mthp_split_folio, split_folio, .arg = MULTI_SIZE);

static void copy_on_write(void)
{
	struct span span = warm_huge_page();
	uint64_t *frames = span_frames(span);
	pid_t child = spawn_parked(NULL, NULL);

	span_write(remote(), span, 2);
	expect_that(span_moved(span, frames), ==, span.count);
	expect_canonical(child, span, 1);
	expect_coherent(span, 2);
	dismiss(child);
}

VARIANT(thp_copy_on_write, copy_on_write, .arg = PMD_SIZED);
VARIANT(mthp_copy_on_write, copy_on_write, .arg = MULTI_SIZE);

static void migrate(void)
{
	struct span span = warm_huge_page();

	wait_until(try_move_page(span.start, remote_node()) == remote_node());
	expect_that(page_node(span_page(span, span.count - 1)), ==, remote_node());
	expect(page_has_flag(span.start, KPF_COMPOUND_HEAD), "the folio was split");
	expect_coherent(span, 1);
}

VARIANT(thp_migrate, migrate, .arg = PMD_SIZED);
VARIANT(mthp_migrate, migrate, .arg = MULTI_SIZE);

static void expect_collapse(struct span span)
{
	uint64_t *frames = span_frames(span);

	collapse(span.start, PMD_BYTES);
	expect_that(smaps_bytes(span.start, "AnonHugePages"), ==, PMD_BYTES);
	expect_that(span_moved(span, frames), ==, span.count);
}

static struct span warm_small_pages(void)
{
	struct span span;

	need_room_for_thp();
	span = span_sampled(region_anon(PMD_BYTES), PMD_BYTES);
	warm(span, 1);
	return span;
}

/* The collapse deposits the old table, and the split takes it into use again. */
CASE(thp_collapse_and_split)
{
	struct span span = warm_small_pages();

	expect_collapse(span);
	expect_coherent(span, 1);
	expect_split_mapping(span, 1);
}

CASE(mthp_collapse)
{
	struct span span;

	need_room_for_thp();
	span = span_of(region_mthp(MTHP_BYTES), MTHP_BYTES);
	region_map_at(span.start + MTHP_BYTES, PMD_BYTES - MTHP_BYTES, MAP_PRIVATE, -1);
	warm(span, 1);
	expect_collapse(span);
	expect_coherent(span, 1);
}

CASE(thp_collapse_under_writes)
{
	struct span span = warm_small_pages();

	start_counting(span);
	for (int round = 0; round < RACE_ROUNDS; round++) {
		collapse(span.start, PMD_BYTES);
		expect_that(smaps_bytes(span.start, "AnonHugePages"), ==, PMD_BYTES);
		await_counting();
		must(madvise(span.start + PAGE_BYTES, PAGE_BYTES, MADV_DONTNEED));
		await_counting();
	}
	stop_counting();
	expect_coherent(span, 1);
}

/* Whoever writes first, the other must stop reading the zero page. */
CASE(huge_zero_page)
{
	struct worker *writers[] = { NULL, remote() };

	need_room_for_thp();
	set_knob(THP_DIR "use_zero_page", "1");
	for (size_t i = 0; i < ARRAY_SIZE(writers); i++) {
		struct span span = span_sampled(region_anon(PMD_BYTES), PMD_BYTES);

		must(madvise(span.start, PMD_BYTES, MADV_HUGEPAGE));
		span_expect(NULL, span, ZEROS);
		span_expect(remote(), span, ZEROS);
		expect(page_has_flag(span.start, KPF_ZERO_PAGE) &&
		       page_has_flag(span.start, KPF_THP), "this is not the huge zero page");
		span_write(writers[i], span, 1);
		expect_coherent(span, 1);
	}
}

static struct span warm_shmem(int fd)
{
	struct span span = span_sampled(region_file(PMD_BYTES, MAP_SHARED, fd), PMD_BYTES);

	need_room_for_thp();
	warm(span, 1);
	expect_that(smaps_bytes(span.start, "ShmemPmdMapped"), ==, 0);
	return span;
}

CASE(shmem_collapse_and_punch)
{
	int fd = memfd_of_size(PMD_BYTES);
	struct span span = warm_shmem(fd);

	collapse(span.start, PMD_BYTES);
	expect_that(smaps_bytes(span.start, "ShmemPmdMapped"), ==, PMD_BYTES);
	expect_coherent(span, 1);

	must(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, PMD_BYTES));
	expect_that(smaps_bytes(span.start, "ShmemPmdMapped"), ==, 0);
	expect_coherent(span, ZEROS);
}

static void collapse_in_child(void *start)
{
	READ_ONCE(*(char *)start);
	collapse(start, PMD_BYTES);
}

/* Another process takes the table away, without this one's mmap lock. */
CASE(shmem_table_retracted)
{
	struct span span = warm_shmem(memfd_of_size(PMD_BYTES));

	must(madvise(span.start, PMD_BYTES, MADV_HUGEPAGE));
	join(spawn(collapse_in_child, span.start));
	expect_coherent(span, 1);
	/* A huge entry can only stand where the table is gone. */
	expect_that(smaps_bytes(span.start, "ShmemPmdMapped"), ==, PMD_BYTES);
}

CASE(file_collapse)
{
	int writer = disk_file(PMD_BYTES), reader = reopen(writer, O_RDONLY);
	struct span span = span_sampled(region_file(PMD_BYTES, MAP_SHARED, writer), PMD_BYTES);
	uint64_t *frames;

	/* Only a clean file that nobody has open for writing is collapsed. */
	span_write(NULL, span, 1);
	must(fsync(writer));
	close(writer);
	must(mmap(span.start, PMD_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
		  reader, 0));
	span_expect(NULL, span, 1);
	span_expect(remote(), span, 1);
	frames = span_frames(span);

	collapse(span.start, PMD_BYTES);
	expect_that(smaps_bytes(span.start, "FilePmdMapped"), ==, PMD_BYTES);
	expect_that(span_moved(span, frames), ==, span.count);
	check_replicas(0);
	span_expect(remote(), span, 1);

	/* Opening it for writing drops the huge page again, until Linux can write to one. */
	writer = reopen(reader, O_RDWR);
	expect_that(smaps_bytes(span.start, "FilePmdMapped"), ==,
		    linux_is_at_least(7, 3) ? PMD_BYTES : 0);
	span_write(NULL, span_sampled(region_file(PMD_BYTES, MAP_SHARED, writer), PMD_BYTES), 2);
	span_expect(remote(), span, 2);
}
