// SPDX-License-Identifier: GPL-2.0
/*
 * Nothing that a vCPU or the VMM waits for grows with the VM. Each case also prints
 * `key value` lines and runs on any kernel, so that a benchmark can compare them. Then
 *  - $PTLOCAL_TEST_VM_MB is the size of the guest's data, all of which it uses;
 *  - $PTLOCAL_TEST_COUNTER is a command that prints such a line, for the instructions so far.
 */
#include <pthread.h>
#include <sys/timerfd.h>
#include <time.h>

#include "vm.h"

#define STALL(function, ...)	ONCE(function, .flags = CASE_ANY_KERNEL, __VA_ARGS__)

/* How often a migration reads the dirty log. */
#define ROUNDS		3
/* The faults that KVM may repeat, or take for the guest's code. */
#define SPARE_FAULTS	2
#define PROBE_SLOT	(GUEST_DATA_SLOT + 1)
#define PROBES		12
#define PROBE_NS	200000
/* A tick's time is known from a wake-up, which follows it. A timer for then would miss it. */
#define TICK_ERROR_NS	50000
#define SECOND_NS	1000000000L

static size_t bytes, step, used;

static void figure(const char *key, long value)
{
	printf("%s_%s %ld\n", this_case->name, key, value);
	fflush(stdout);
}

static void print_instructions(const char *when)
{
	const char *command = getenv("PTLOCAL_TEST_COUNTER");

	if (!command)
		return;
	printf("%s_%s_", this_case->name, when);
	fflush(stdout);
	expect_that(system(command), ==, 0);
}

/* A guest with a vCPU on each node. With .arg, its data is huge pages. */
static struct guest *start_sized(const char *request)
{
	const char *megabytes = getenv("PTLOCAL_TEST_VM_MB");
	struct guest *guest;
	char *data;

	need_nodes(2);
	hold_pages_still();
	if (have_ptlocal()) {
		need_feature("kvm");
		configure(0, request);
	}
	bytes = megabytes ? MB(atoi(megabytes)) : DATA_BYTES;
	step = megabytes ? 1 : STEP;
	used = bytes / PAGES(step);

	if (this_case->arg)
		need_room_for_thp();
	data = this_case->arg ? region_huge(bytes) : region_anon(bytes);
	guest = guest_create_with(node_count() < GUEST_VCPUS_MAX ? node_count() : GUEST_VCPUS_MAX);
	guest_set_data(guest, data, bytes, 0);
	return guest;
}

/* Runs @vcpu on @node until it has that node's tree, or for ten seconds. */
static void arrive(struct guest *guest, int vcpu, int node)
{
	double end = seconds_now() + 10;

	move_to_node(node);
	for (guest_enter(guest, vcpu); have_ptlocal() && seconds_now() < end; nap()) {
		bool ready = node_counter(0, node, "kvm_replicas");

		guest_enter(guest, vcpu);
		if (ready)
			break;
	}
}

static void expect_tree_for(int node)
{
	if (have_ptlocal())
		expect_that(node_counter(0, node, "kvm_replicas"), ==, 1);
}

/* Each vCPU in turn adds 1 to each page, from its own node. */
static void write_from_all(struct guest *guest)
{
	for (int vcpu = 0; vcpu < guest->nr_vcpus; vcpu++) {
		move_to_node(nth_node(vcpu));
		guest_pass(guest, vcpu, 0, step, 1);
	}
}

static struct guest *start_everywhere(void)
{
	struct guest *guest = start_sized("kvm=replicate");

	for (int vcpu = 0; vcpu < guest->nr_vcpus; vcpu++)
		arrive(guest, vcpu, nth_node(vcpu));
	write_from_all(guest);
	expect_tree_for(remote_node());
	return guest;
}

/* Gives the node's memory to hugetlb, and raises the watermarks above what is left. */
static void exhaust(int node)
{
	long free_kb;

	set_knob(text(NODE_DIR "node%d/hugepages/hugepages-%zukB/nr_hugepages", node,
		      PMD_BYTES / KB(1)), "1000000");
	free_kb = PAGES(node_stat(node, "nr_free_pages")) / KB(1);
	if (free_kb > 32 * 1024)
		skip("hugetlb has left %ld kB of the node", free_kb);
	set_knob("/proc/sys/vm/min_free_kbytes", text("%ld", node_count() * (free_kb + 8 * 1024)));
}

STALL(full_node)
{
	struct guest *guest = start_sized("kvm=replicate");
	long faults;

	arrive(guest, 0, home_node());
	guest_pass(guest, 0, 0, step, 1);
	exhaust(remote_node());

	faults = guest_faults();
	for (int vcpu = 1; vcpu < guest->nr_vcpus; vcpu++)
		arrive(guest, vcpu, nth_node(vcpu));
	write_from_all(guest);
	write_from_all(guest);
	faults = guest_faults() - faults;
	figure("faults", faults);
	figure("pages", used);

	expect_that(faults, <=, used / 100 + SPARE_FAULTS);
	expect_that(*(uint32_t *)guest->data, ==, 1 + 2 * guest->nr_vcpus);
	expect_tree_for(remote_node());
	if (have_ptlocal())
		expect_that(node_counter(0, remote_node(), "alloc_failures"), >, 0);
}

/* The guest comes back to its memory only after the old tree has gone. */
STALL(move)
{
	struct guest *guest = start_sized("kvm=migrate");
	long faults;

	arrive(guest, 0, home_node());
	guest_pass(guest, 0, 0, step, 1);

	faults = guest_faults();
	arrive(guest, 0, remote_node());
	wait_until(counter(0, "kvm_replicas") <= 1);
	expect_that(guest_pass(guest, 0, 0, step, 1), ==, 2 * used);
	faults = guest_faults() - faults;
	figure("faults", faults);

	expect_that(faults, <=, SPARE_FAULTS);
	expect_tree_for(remote_node());
}

VARIANT(move_huge, move, .modes = MODE_ONCE, .flags = CASE_ANY_KERNEL, .arg = 1);

/* Copies the pages that are dirty, as a VMM would to its socket. Returns how many. */
static size_t send_dirty(struct guest *guest, uint64_t *bits, char *buffer)
{
	struct kvm_dirty_log log = { .slot = GUEST_DATA_SLOT, .dirty_bitmap = bits };
	size_t sent = 0;

	must(ioctl(guest->vm, KVM_GET_DIRTY_LOG, &log));
	for (size_t page = 0; page < guest->pages; page++) {
		if (bits[page / 64] & BIT(page % 64)) {
			memcpy(buffer, guest->data + PAGES(page), PAGE_BYTES);
			sent++;
		}
	}
	return sent;
}

/* The worst case, in which every node writes every page in each round. */
STALL(logging)
{
	struct guest *guest = start_everywhere();
	uint64_t *bits = calloc(guest->pages / 64, sizeof(*bits));
	char *buffer = region_anon(PAGE_BYTES);
	long faults = guest_faults(), exits = guest_exits();

	print_instructions("before");
	guest_set_data(guest, guest->data, bytes, KVM_MEM_LOG_DIRTY_PAGES);
	for (int round = 0; round < ROUNDS; round++) {
		write_from_all(guest);
		expect_that(send_dirty(guest, bits, buffer), ==, used);
	}
	/* The worker's share counts too. */
	sleep(2);
	print_instructions("after");
	faults = guest_faults() - faults;
	figure("exits", guest_exits() - exits);
	expect_that(faults, <=, ROUNDS * used + SPARE_FAULTS);

	set_context("after the migration was given up");
	guest_set_data(guest, guest->data, bytes, 0);
	arrive(guest, 1, remote_node());
	expect_tree_for(remote_node());
	expect_that(guest_pass(guest, 1, 0, step, 0), ==, (ROUNDS + 1) * guest->nr_vcpus * used);
}

VARIANT(logging_huge, logging, .modes = MODE_ONCE, .flags = CASE_ANY_KERNEL, .arg = 1);

/* The worker then runs only while the caller sleeps, so the clock shows what that waits for. */
static void outrank_the_worker(void)
{
	move_to_node(home_node());
	set_knob("/sys/devices/virtual/workqueue/cpumask",
		 text("%lx", BIT(node_cpu(home_node(), 0))));
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }));
}

/* While all of its CPUs are idle, QEMU may move its clock past a tick without delivering it. */
static void *use_idle_time(void *stop)
{
	must(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ }));
	while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED))
		;
	return NULL;
}

static long now_ns(void)
{
	return seconds_now() * SECOND_NS;
}

/* A file that can be read from @ns on. */
static int timer_for(long ns)
{
	struct itimerspec when = { .it_value = { ns / SECOND_NS, ns % SECOND_NS } };
	int timer = must(timerfd_create(CLOCK_MONOTONIC, 0));

	must(timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL));
	return timer;
}

static long tick_period(void)
{
	struct timespec period;

	must(clock_getres(CLOCK_MONOTONIC_COARSE, &period));
	return period.tv_nsec;
}

/* The time of a tick, from the promptest of several wake-ups. */
static long find_tick(void)
{
	long tick = 0;

	for (int i = 0; i < PROBES; i++) {
		long now;

		usleep(1);
		now = now_ns();
		tick = i && now > tick + tick_period() ? tick + tick_period() : now;
	}
	return tick;
}

/*
 * Lends the CPU out just before the next tick, and reads a log when that wakes the caller.
 * Returns how long after the tick that ended. The kernel may have no finer timers.
 */
static long probe(struct guest *guest, long *tick)
{
	uint64_t bits, expiries;
	struct kvm_dirty_log log = { .slot = PROBE_SLOT, .dirty_bitmap = &bits };
	long late;
	int timer;

	while (*tick - tick_period() / 2 < now_ns())
		*tick += tick_period();
	/* Well ahead, as another emulated CPU may have all of the time before the tick. */
	timer = timer_for(*tick - TICK_ERROR_NS);
	while (now_ns() < *tick - PROBE_NS) {
		for (int i = 0; i < 1000; i++)
			asm volatile("");
	}
	must(read(timer, &expiries, sizeof(expiries)));
	must(ioctl(guest->vm, KVM_GET_DIRTY_LOG, &log));
	late = now_ns() - *tick;
	close(timer);
	return late;
}

/* The clock means something only where it counts instructions. Lockdep shows who takes a lock. */
STALL(freeing)
{
	struct guest *guest = start_everywhere();
	bool traced = have_debug() && file_exists("/sys/kernel/tracing/events/lock/lock_acquire");
	long tick, longest = 0;
	bool stop = false;
	pthread_t idler;

	guest_add_slot(guest, PROBE_SLOT, PAGE_BYTES, KVM_MEM_LOG_DIRTY_PAGES);
	outrank_the_worker();
	if (traced) {
		write_file(trace_file("events/lock/lock_acquire/filter"),
			   "name ~ \"*>slots_lock\"");
		write_file(trace_file("events/lock/lock_acquire/enable"), "1");
	}

	expect_that(pthread_create(&idler, NULL, use_idle_time, &stop), ==, 0);
	tick = find_tick();
	if (have_ptlocal())
		configure(0, text("nodes=%d", home_node()));
	for (int i = 0; i < PROBES; i++) {
		long late = probe(guest, &tick);

		longest = late > longest ? late : longest;
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	pthread_join(idler, NULL);
	figure("wait_ns", longest);
	wait_until(tables_on(remote_node()) <= ROOT_MAX || !have_ptlocal());

	if (traced) {
		expect_that(trace_lines("slots_lock"), >, 0);
		expect_that(trace_lines("kworker"), ==, 0);
	}
}

/* The first entry after a large memslot has come. It takes a range of 1/512 of its size. */
STALL(ordering)
{
	struct guest *guest;
	double start;

	if (have_ptlocal())
		need_feature("ordered");
	guest = start_sized("ordered=on");
	guest_enter(guest, 0);
	outrank_the_worker();
	guest_add_slot(guest, PROBE_SLOT, 16 * bytes * (step == 1 ? 8 : 1), 0);
	if (have_debug()) {
		write_file(trace_file("events/kmem/mm_page_alloc/filter"),
			   text("common_pid == %d && order > 3", getpid()));
		write_file(trace_file("events/kmem/mm_page_alloc/enable"), "1");
	}

	start = seconds_now();
	guest_enter(guest, 0);
	figure("entry_ns", (seconds_now() - start) * 1e9);

	wait_until(counter(0, "ordered_spare_pages") >= 16 * TABLES || !have_ptlocal());
	if (have_debug())
		expect_that(trace_lines("mm_page_alloc"), ==, 0);
}
