// SPDX-License-Identifier: GPL-2.0
/*
 * Where a replica's missing entry, or its accessed and dirty bits, could show.
 * Each case with .omits also notices when that safeguard is left out.
 */
#include <linux/futex.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "lib/selftest.h"

#define SEED		7
#define WORD		stamp_value(SEED, 0)
#define ENDLESS_FAULTS	2000
#define BIOS_ADDRESS	0xf0000

static char *stamped(size_t size)
{
	char *start = region_anon(size);

	stamp(start, size, SEED);
	return start;
}

/* Ends the case if the worker, instead of finishing, does nothing but fault. */
static long call_watching_faults(struct worker *worker, long (*function)(void *), void *arg)
{
	long first = -1, faults;
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", worker_tid(worker));
	omit_safeguard(true);
	worker_post(worker, function, arg);
	for (nap(); worker_busy(worker); nap()) {
		const char *fields = strrchr(read_file(path), ')');

		if (sscanf(fields, ") %*c %*d %*d %*d %*d %*d %*u %ld", &faults) != 1)
			fail("%s has no count of faults", path);
		if (first < 0)
			first = faults;
		if (faults - first > ENDLESS_FAULTS)
			symptom("the worker faults for ever");
	}
	omit_safeguard(false);
	return worker_wait(worker);
}

/* Runs @function on another node, with a page that its replica lacks. */
static void from_unfilled_page(long (*function)(void *page))
{
	struct worker *worker = worker_start(remote_node());

	call_watching_faults(worker, function, stamped(PAGE_BYTES));
}

static long use_futex(void *page)
{
	uint32_t *word = page, other = 0, before = WORD & UINT32_MAX;

	must(syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &other, before));
	expect_that(*word, ==, before);
	return 0;
}

static long change_futex(void *page)
{
	uint32_t *word = page, other = 0;

	must(syscall(SYS_futex, &other, FUTEX_WAKE_OP_PRIVATE, 0, 0L, word,
		     FUTEX_OP(FUTEX_OP_ADD, 5, FUTEX_OP_CMP_EQ, 0)));
	expect_that(*word, ==, (WORD & UINT32_MAX) + 5);
	return 0;
}

static long lock_futex(void *page)
{
	uint32_t *word = (uint32_t *)page + 2;

	must(syscall(SYS_futex, word, FUTEX_LOCK_PI_PRIVATE, 0, NULL));
	expect_that(*word, ==, gettid());
	return 0;
}

CASE(miss_in_futex)
{
	struct worker *worker = worker_start(remote_node());

	call_watching_faults(worker, use_futex, stamped(PAGE_BYTES));
	call_watching_faults(worker, change_futex, stamped(PAGE_BYTES));
	call_watching_faults(worker, lock_futex, stamped(PAGE_BYTES));
}

static long write_to_file(void *page)
{
	int fd = memfd_of_size(0);

	expect_that(write(fd, page, PAGE_BYTES), ==, PAGE_BYTES);
	expect_stamp(region_file(PAGE_BYTES, MAP_SHARED, fd), PAGE_BYTES, SEED);
	return 0;
}

CASE(miss_in_write)
{
	from_unfilled_page(write_to_file);
}

/* Unlike a file's write(), this one has no second try with page faults enabled in Linux 6.12. */
static long write_trace_marker(void *page)
{
	int fd = must(open(trace_file("trace_marker"), O_WRONLY));

	if (write(fd, page, sizeof(long)) != sizeof(long))
		symptom("the kernel could not read a marker from a present page: %m");
	return close(fd);
}

CASE(miss_in_trace_marker, .omits = "fallback")
{
	if (omitting("fallback") && linux_is_at_least(7, 3))
		skip("this Linux reads a marker with page faults enabled");
	trace_file("trace_marker");
	from_unfilled_page(write_trace_marker);
}

static int sampler;

static void take_sample(void)
{
	must(ioctl(sampler, PERF_EVENT_IOC_ENABLE, 0));
	stamp(region_anon(PAGE_BYTES), PAGE_BYTES, SEED + 1);
	must(ioctl(sampler, PERF_EVENT_IOC_DISABLE, 0));
}

/* perf copies the stack in a page fault. Here it runs on into the next table. */
static long sample_stack(void *page)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr), .type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_PAGE_FAULTS, .sample_period = 1, .disabled = 1,
		.sample_type = PERF_SAMPLE_STACK_USER, .sample_stack_user = KB(4),
	};
	const size_t stack_size = KB(64), ring_size = KB(256);
	struct perf_event_mmap_page *ring;
	unsigned long wanted = WORD;
	ucontext_t here, there;

	sampler = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0L);
	if (sampler < 0)
		skip("perf_event_open: %m");
	ring = (void *)must(mmap(NULL, PAGE_BYTES + ring_size, PROT_RW, MAP_SHARED, sampler, 0));
	must(getcontext(&there));
	there.uc_link = &here;
	there.uc_stack.ss_sp = region_map_at(page - stack_size, stack_size, MAP_PRIVATE, -1);
	there.uc_stack.ss_size = stack_size;
	makecontext(&there, take_sample, 0);
	must(swapcontext(&here, &there));

	expect_that(READ_ONCE(ring->data_head), >, 0);
	if (!memmem((char *)ring + PAGE_BYTES, ring_size, &wanted, sizeof(wanted)))
		symptom("perf's samples of the stack stop short of a present page");
	return 0;
}

CASE(miss_in_perf_sample, .omits = "fallback")
{
	from_unfilled_page(sample_stack);
}

static long copy_by_process_vm(void *pages)
{
	struct iovec from = { pages, PAGE_BYTES }, to = { pages + PMD_BYTES, PAGE_BYTES };

	expect_that(process_vm_readv(getpid(), &to, 1, &from, 1, 0), ==, PAGE_BYTES);
	to.iov_base += PMD_BYTES;
	expect_that(process_vm_writev(getpid(), &from, 1, &to, 1, 0), ==, PAGE_BYTES);
	return 0;
}

CASE(miss_in_process_vm)
{
	struct spread spread = spread_create(3);

	call_watching_faults(worker_start(remote_node()), copy_by_process_vm, spread.start);
	for (size_t table = 0; table < spread.tables; table++)
		expect_stamp(spread.start + table * PMD_BYTES, PAGE_BYTES, spread.seed);
}

static void be_poked(void *page)
{
	move_to_node(remote_node());
	expect_stamp(page, PAGE_BYTES, SEED);
	must(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
	raise(SIGSTOP);
	expect_stamp(page, PAGE_BYTES, SEED + 1);
}

/* The tracer breaks copy-on-write in an address space that is not its own. */
CASE(poke_by_ptrace)
{
	char *page = stamped(PAGE_BYTES);
	pid_t child = spawn(be_poked, page);

	must(waitpid(child, NULL, 0));
	expect_that(ptrace(PTRACE_PEEKDATA, child, page, NULL), ==, WORD);
	must(ptrace(PTRACE_POKEDATA, child, page, stamp_value(SEED + 1, 0)));
	check_replicas(child);
	must(ptrace(PTRACE_DETACH, child, NULL, NULL));
	join(child);
	expect_stamp(page, PAGE_BYTES, SEED);
}

#ifdef __x86_64__
static long write_first_word(void *page)
{
	return probe_write(page, WORD);
}

/*
 * A PFN mapping has no struct page, so Linux copies it through its user address
 * with page faults disabled. Without the fallback the copy is of zeroes, but
 * Linux also warns, which ends a lab run: hence no .omits.
 */
CASE(miss_in_pfn_copy_on_write)
{
	int fd = need_file("/dev/mem", O_RDONLY);
	char *original = malloc(PAGE_BYTES), *page;

	page = region_file(PAGE_BYTES, MAP_PRIVATE, memfd_of_size(0));
	for (off_t offset = BIOS_ADDRESS; ; offset += PAGE_BYTES) {
		if (offset == MB(1) ||
		    mmap(page, PAGE_BYTES, PROT_RW, MAP_PRIVATE | MAP_FIXED, fd, offset) != page)
			skip("no page of a BIOS to map");
		memcpy(original, page, PAGE_BYTES);
		if (memcmp(original + 8, original + 9, PAGE_BYTES - 9))
			break;
	}
	expect_that(worker_call(worker_start(remote_node()), write_first_word, page), ==, 0);
	expect_stamp(page, PAGE_BYTES, SEED);
	expect(!memcmp(page + 8, original + 8, PAGE_BYTES - 8), "the copy is not the original");
}
#endif

enum { SMALL, HUGE };

#define AGED_BYTES	(this_case->arg == HUGE ? PMD_BYTES : PAGES(64))

static char *stamped_small_or_huge(void)
{
	char *start = this_case->arg == HUGE ? region_huge(AGED_BYTES) : region_anon(AGED_BYTES);

	stamp(start, AGED_BYTES, SEED);
	return start;
}

static long read_pages(void *start)
{
	expect_stamp(start, AGED_BYTES, SEED);
	return 0;
}

static long write_pages(void *start)
{
	stamp(start, AGED_BYTES, SEED + 1);
	return 0;
}

static void age(char *start, int advice)
{
	must(madvise(start, AGED_BYTES, advice));
	expect_that(smaps_bytes(start, "Referenced"), ==, 0);
}

static void read_old_pages_unreplicated(void *faults_each)
{
	char *start = stamped(PAGES(64));
	long faults;

	configure(0, "replicate=off");
	must(madvise(start, PAGES(64), MADV_COLD));
	faults = thread_faults();
	expect_stamp(start, PAGES(64), SEED);
	*(long *)faults_each = (thread_faults() - faults) / 64;
}

/* Linux's own: 1 where the CPU does not set accessed bits, and otherwise 0. */
static long faults_for_old_entry(void)
{
	long *faults = shared_memory(sizeof(*faults));

	join(spawn(read_old_pages_unreplicated, faults));
	return *faults;
}

CASE(old_entry_is_read, .omits = "young")
{
	long faults = faults_for_old_entry() * (this_case->arg == HUGE ? 1 : 64);
	struct worker *worker = worker_start(remote_node());
	char *start = stamped_small_or_huge();

	worker_expect_stamp(worker, start, AGED_BYTES, SEED);
	age(start, MADV_COLD);
	expect_that(worker_expect_stamp(worker, start, AGED_BYTES, SEED), ==, faults);
	omit_safeguard(true);
	if (smaps_bytes(start, "Referenced") != AGED_BYTES)
		symptom("pages that were read through a copy look unused");
}

VARIANT(old_huge_entry_is_read, old_entry_is_read, .arg = HUGE, .omits = "young");

CASE(clean_entry_is_written)
{
	struct worker *worker = worker_start(remote_node());
	char *start = stamped_small_or_huge();

	must(madvise(start, AGED_BYTES, MADV_FREE));
	expect_that(smaps_bytes(start, "LazyFree"), >, 0);
	worker_call(worker, read_pages, start);
	expect_that(smaps_bytes(start, "Private_Dirty"), ==, 0);
	call_watching_faults(worker, write_pages, start);
	expect_that(smaps_bytes(start, "Private_Dirty"), ==, AGED_BYTES);
}

VARIANT(clean_huge_entry_is_written, clean_entry_is_written, .arg = HUGE);

#define FORKED_PAGES	2048

static double most_faults = 0.01;

static void read_from_afar(void *start)
{
	char *other = stamped(PAGE_BYTES);
	double per_page;
	long faults;

	move_to_node(remote_node());
	expect_stamp(other, PAGE_BYTES, SEED);
	faults = thread_faults();
	expect_stamp(start, PAGES(FORKED_PAGES), SEED);
	per_page = (double)(thread_faults() - faults) / FORKED_PAGES;
	expect(per_page <= most_faults, "the child takes %.3f faults a page", per_page);
	note("%.4f faults a page", per_page);
}

/* fork leaves every entry old. */
CASE(forked_child_faults_rarely, .modes = MODE_LAZY | MODE_EAGER)
{
	most_faults += faults_for_old_entry();
	join(spawn(read_from_afar, stamped(PAGES(FORKED_PAGES))));
}

/* On arm64 the fault itself marks the entry that missed, which writes it through. */
CASE(forked_child_prefetches_again_in_a_table, .modes = MODE_LAZY)
{
	configure(0, "prefetch=4");
	most_faults += 1.0 / 16;
	forked_child_faults_rarely();
}

static void age_by_madvise(char *start)
{
	age(start, MADV_COLD);
}

static void age_by_clear_refs(char *start)
{
	write_file("/proc/self/clear_refs", "1");
}

/* Each child starts with an address space that nothing has aged. */
static void read_one_aged_page(void *how)
{
	char *start = stamped_small_or_huge();
	void (*age_pages)(char *start) = how;

	age_pages(start);
	move_to_node(remote_node());
	expect_stamp(start, PAGE_BYTES, SEED);
	expect_that(smaps_bytes(start, "Referenced"), ==, PAGE_BYTES);
}

CASE(prefetch_leaves_aged_pages_old)
{
	set_context("MADV_COLD");
	join(spawn(read_one_aged_page, age_by_madvise));
	set_context("clear_refs");
	join(spawn(read_one_aged_page, age_by_clear_refs));
}

CASE(checker_compares_copies, .modes = MODES_COPYING, .omits = "sync")
{
	char *page = stamped(PAGE_BYTES);
	long entries, failures;
	int error;

	need_debug();
	worker_stamp(worker_start(remote_node()), page, PAGE_BYTES, SEED);
	omit_safeguard(true);
	must(mprotect(page, PAGE_BYTES, PROT_READ));
	omit_safeguard(false);

	entries = read_number(PTL_DEBUGFS "checked_entries");
	failures = read_number(PTL_DEBUGFS "check_failures");
	error = try_check_replicas(0);
	expect_that(read_number(PTL_DEBUGFS "checked_entries"), >, entries);
	expect_that(read_number(PTL_DEBUGFS "check_failures") > failures, ==, !!error);
	expect_error(try_check_replicas(-1), error);
	if (error == EIO)
		symptom("the checker finds a copy that is still writable");
	expect_error(error, 0);
}

CASE(checker_compares_at_exit, .modes = MODES_COPYING, .omits = "sync")
{
	long failures;
	char *page;
	pid_t child;

	need_debug();
	failures = read_number(PTL_DEBUGFS "check_failures");
	child = must(fork());
	if (!child) {
		page = stamped(PAGE_BYTES);
		move_to_node(remote_node());
		stamp(page, PAGE_BYTES, SEED);
		omit_safeguard(true);
		_exit(munmap(page, PAGE_BYTES));
	}
	join(child);
	if (read_number(PTL_DEBUGFS "check_failures") > failures)
		symptom("the checker finds an entry left in a copy that is being freed");
}

int main(int argc, char **argv)
{
	hold_pages_still();
	return run_cases(argc, argv);
}
