// SPDX-License-Identifier: GPL-2.0
/* What KVM does to second-level tables, it does to every tree. */
#include <pthread.h>

#include "vm.h"

#define ROUNDS	24

/* Older headers lack these. */
#define CAP_PRE_FAULT_MEMORY	236
#define PRE_FAULT_MEMORY	_IOWR(KVMIO, 0xd5, uint64_t[8])

static void fill_from_host(struct guest *guest, uint32_t value)
{
	for_each_page(page, used_pages(guest))
		*(uint32_t *)page = value;
}

/* Both trees map every page, writable. */
static void warm_both(struct guest *guest, uint32_t value)
{
	settle_everywhere(guest);
	fill_from_host(guest, value - 2);
	pass_on(guest, 0, 1);
	pass_on(guest, 1, 1);
	expect_everywhere(guest, value);
	expect_that(counter(0, "kvm_replicas"), ==, 2);
}

ONCE(host_changes_reach_all)
{
	struct guest *guest = start("kvm=replicate");
	pid_t child;

	set_context("MADV_DONTNEED");
	warm_both(guest, 5);
	must(madvise(guest->data, DATA_BYTES, MADV_DONTNEED));
	expect_everywhere(guest, 0);

	set_context("page migration");
	warm_both(guest, 5);
	for_each_page(page, used_pages(guest)) {
		int to = page_node(page) == home_node() ? remote_node() : home_node();

		wait_until(try_move_page(page, to) == to);
	}
	fill_from_host(guest, 6);
	expect_everywhere(guest, 6);

	set_context("copy-on-write");
	child = spawn_parked(NULL, NULL);
	expect_everywhere(guest, 6);
	pass_on(guest, 1, 1);
	expect_everywhere(guest, 7);
	dismiss(child);

	set_context("mprotect");
	warm_both(guest, 5);
	must(mprotect(guest->data, DATA_BYTES, PROT_READ));
	for (int vcpu = 0; vcpu < GUEST_VCPUS; vcpu++) {
		move_to_node(nth_node(vcpu));
		expect_that(try_guest_pass(guest, vcpu, 0, STEP, 1), ==, -EFAULT);
	}
	expect_that(*(uint32_t *)guest->data, ==, 5);
}

ONCE(memslot_changes_reach_all)
{
	struct guest *guest = start("kvm=replicate");

	warm_both(guest, 5);
	guest_set_data(guest, region_anon(DATA_BYTES), DATA_BYTES, 0);
	expect_everywhere(guest, 0);

	set_context("huge pages");
	need_room_for_thp();
	guest_set_data(guest, region_huge(DATA_BYTES), DATA_BYTES, 0);
	warm_both(guest, 9);
	must(madvise(guest->data + PAGES(STEP), PAGES(1), MADV_DONTNEED));
	for (int vcpu = 0; vcpu < GUEST_VCPUS; vcpu++)
		expect_that(pass_on(guest, vcpu, 0), ==, 9 * (USED - 1));
}

/* Exactly the pages from @first on in steps of @step are dirty. That clears the log. */
static void expect_dirty(struct guest *guest, size_t first, size_t step)
{
	uint64_t *bits = calloc(DATA_PAGES / 64, sizeof(*bits));
	struct kvm_dirty_log log = { .slot = GUEST_DATA_SLOT, .dirty_bitmap = bits };

	must(ioctl(guest->vm, KVM_GET_DIRTY_LOG, &log));
	for (size_t page = 0; page < DATA_PAGES; page++) {
		bool logged = bits[page / 64] & BIT(page % 64);

		expect(logged == (page >= first && (page - first) % step == 0),
		       "page %zu is logged as %s", page, logged ? "dirty" : "clean");
	}
	free(bits);
}

enum { LOG_HUGE = 1, LOG_PART = 2 };

/* A VM keeps its trees if only a small part of it is logged. */
ONCE(dirty_log_sees_all)
{
	struct guest *guest = start("kvm=replicate");
	long before;

	/* The remote tree is the primary. */
	settle_on(guest, 1, remote_node());
	if (this_case->arg & LOG_PART)
		guest_add_slot(guest, GUEST_DATA_SLOT + 1, 4 * DATA_BYTES, 0);
	if (this_case->arg & LOG_HUGE) {
		need_room_for_thp();
		guest_set_data(guest, region_huge(DATA_BYTES), DATA_BYTES, 0);
	}
	warm_both(guest, 5);

	move_to_node(home_node());
	before = tables_on(remote_node());
	guest_set_data(guest, guest->data, DATA_BYTES, KVM_MEM_LOG_DIRTY_PAGES);
	expect_that(counter(0, "kvm_replicas"), ==, this_case->arg & LOG_PART ? 2 : 1);
	if (this_case->arg & LOG_HUGE)
		expect_that(tables_on(remote_node()), >=, before + TABLES);
	expect_dirty(guest, DATA_PAGES, 1);

	/* The same pages each time, so that an entry that stayed writable would go unlogged. */
	for (int turn = 0; turn < 4; turn++) {
		set_context("turn %d", turn);
		move_to_node(nth_node(turn % 2));
		guest_pass(guest, turn % 2, STEP, 3 * STEP, 1);
		expect_dirty(guest, STEP, 3 * STEP);
	}

	set_context("trees that are dropped, and one that is filled");
	guest_pass(guest, 1, 0, 5 * STEP, 1);
	configure(0, "kvm=off");
	wait_until(!counter(0, "kvm_replicas"));
	expect_dirty(guest, 0, 5 * STEP);

	set_context("a tree that is filled from writable entries");
	guest_pass(guest, 0, 0, 2 * STEP, 1);
	configure(0, "kvm=replicate");
	if (this_case->arg & LOG_PART)
		settle_everywhere(guest);
	expect_dirty(guest, 0, 2 * STEP);
	pass_on(guest, 1, 1);
	expect_dirty(guest, 0, STEP);
}

VARIANT(dirty_log_splits_huge_pages, dirty_log_sees_all, .modes = MODE_ONCE, .arg = LOG_HUGE);
VARIANT(partial_log_sees_all, dirty_log_sees_all, .modes = MODE_ONCE, .arg = LOG_PART);
VARIANT(partial_log_splits_huge_pages, dirty_log_sees_all, .modes = MODE_ONCE,
	.arg = LOG_PART | LOG_HUGE);

ONCE(access_keeps_pages_young)
{
	struct guest *guest = start("kvm=replicate");
	struct span span = used_pages(guest);
	int bitmap = open_idle_bitmap();

	warm_both(guest, 5);
	drain_lru_batches();
	for (int vcpu = 0; vcpu < GUEST_VCPUS; vcpu++) {
		set_context("vCPU %d", vcpu);
		expect_that(idle_pages(bitmap, span, true), ==, span.count);
		/* Ageing does not flush; a change of tree on this CPU does. */
		configure(0, text("steer=%d=%d", nth_node(vcpu), nth_node(!vcpu)));
		move_to_node(nth_node(vcpu));
		guest_pass(guest, vcpu, DATA_PAGES - 1, STEP, 0);
		configure(0, "steer=none");
		pass_on(guest, vcpu, 0);
		expect_that(idle_pages(bitmap, span, false), ==, 0);
	}
}

/* The vCPU still holds the root that was dropped, and does not enter the guest to drop it. */
ONCE(prefault_outlives_its_tree)
{
	struct guest *guest = start("kvm=replicate");
	uint64_t range[8] = { GUEST_DATA, PAGES(4) };

	if (ioctl(guest->vm, KVM_CHECK_EXTENSION, CAP_PRE_FAULT_MEMORY) <= 0)
		skip("no KVM_PRE_FAULT_MEMORY here");
	warm_both(guest, 5);
	configure(0, "kvm=off");
	wait_until(tables_on(remote_node()) < TABLES);

	must(ioctl(guest->vcpus[1], PRE_FAULT_MEMORY, range));
	expect_that(range[1], ==, 0);
	expect_everywhere(guest, 5);
}

struct writer {
	pthread_t thread;
	struct guest *guest;
	int vcpu;
	long passes;
	bool stop;
};

/* Each vCPU has every other page, and changes node after each pass. */
static void *write_and_hop(void *arg)
{
	struct writer *writer = arg;

	while (!READ_ONCE(writer->stop)) {
		long pass = writer->passes + 1;

		move_to_node(nth_node((writer->vcpu + pass) % 2));
		expect_that(guest_pass(writer->guest, writer->vcpu, writer->vcpu * STEP,
				       2 * STEP, 1), ==, pass * USED / 2);
		WRITE_ONCE(writer->passes, pass);
	}
	return NULL;
}

/* A write through a stale entry is lost, and the sums then differ. */
ONCE(changes_race_with_the_guest, .timeout = 300)
{
	static const char *const requests[] = {
		"kvm=replicate", "kvm=off", "kvm=replicate", "kvm=migrate", "kvm=replicate",
	};
	struct guest *guest = start("kvm=replicate");
	struct writer writers[GUEST_VCPUS];

	for (int vcpu = 0; vcpu < GUEST_VCPUS; vcpu++) {
		writers[vcpu] = (struct writer){ .guest = guest, .vcpu = vcpu };
		expect_error(pthread_create(&writers[vcpu].thread, NULL, write_and_hop,
					    &writers[vcpu]), 0);
	}

	for (int round = 0; round < (thorough() ? 10 : 1) * ROUNDS; round++) {
		long passes = READ_ONCE(writers[round % 2].passes);

		configure(0, requests[round % ARRAY_SIZE(requests)]);
		for (size_t page = round % 3; page < USED; page += 3)
			try_move_page(span_page(used_pages(guest), page), nth_node(round / 2 % 2));
		if (round % 6 == 0)
			guest_set_data(guest, guest->data, DATA_BYTES,
				       round % 12 ? 0 : KVM_MEM_LOG_DIRTY_PAGES);
		wait_until(READ_ONCE(writers[round % 2].passes) > passes);
	}

	for (int vcpu = 0; vcpu < GUEST_VCPUS; vcpu++) {
		WRITE_ONCE(writers[vcpu].stop, true);
		expect_error(pthread_join(writers[vcpu].thread, NULL), 0);
	}
	for (size_t page = 0; page < USED; page++)
		expect_that(*(uint32_t *)span_page(used_pages(guest), page), ==,
			    writers[page % 2].passes);
	expect_that(counter(0, "kvm_entries_filled"), >, 0);
}
