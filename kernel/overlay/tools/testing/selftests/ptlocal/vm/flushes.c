// SPDX-License-Identifier: GPL-2.0
/* On arm64, each flush that is broadcast empties the TLBs of all of a VM's vCPUs. */
#include "vm.h"

#define BROADCASTS	PTL_DEBUGFS "vm_broadcasts"
#define SWEEP_BYTES	MB(32)

/* A case for each of two sizes of guest, which .arg has in megabytes. */
#define AT_TWO_SIZES(function)							\
	static void function(void);						\
	VARIANT(function##_small, function, .modes = MODE_ONCE, .arg = 256);	\
	VARIANT(function##_large, function, .modes = MODE_ONCE, .arg = 1024);	\
	static void function(void)

static struct guest *start_counted(const char *request)
{
	size_t bytes = MB(this_case->arg);
	struct guest *guest;

	if (!file_exists(BROADCASTS))
		skip("only arm64's debug kernel counts them");
	guest = start(request);
	guest_set_data(guest, region_anon(bytes), bytes, 0);
	return guest;
}

/* Has @vcpu use some of the first leaf table, then a page in each SWEEP_BYTES, which it sums. */
static uint32_t sweep(struct guest *guest, int vcpu, uint32_t add)
{
	size_t pages = guest->pages;

	move_to_node(nth_node(vcpu));
	guest->pages = TABLE_ENTRIES;
	guest_pass(guest, vcpu, STEP, STEP, add);
	guest->pages = pages;
	return guest_pass(guest, vcpu, 0, SWEEP_BYTES / PAGE_BYTES, add);
}

static long broadcasts_to_unmap(struct guest *guest, size_t pages)
{
	long before = read_number(BROADCASTS);

	must(madvise(guest->data + PAGES(STEP), PAGES(pages), MADV_DONTNEED));
	return read_number(BROADCASTS) - before;
}

/* For one page, and for several that leave their table in use. */
AT_TWO_SIZES(unmapping_flushes_as_for_one_tree)
{
	const size_t pages[] = { 1, 4 * STEP };
	struct guest *guest = start_counted("kvm=off");
	long with_one[ARRAY_SIZE(pages)];

	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		sweep(guest, 0, 1);
		with_one[i] = broadcasts_to_unmap(guest, pages[i]);
		expect_that(with_one[i], >, 0);
	}

	configure(0, "kvm=replicate");
	settle_everywhere(guest);
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		sweep(guest, 0, 1);
		sweep(guest, 1, 1);
		expect_that(broadcasts_to_unmap(guest, pages[i]), ==, with_one[i]);
	}
}

AT_TWO_SIZES(dropping_a_tree_flushes_once)
{
	struct guest *guest = start_counted("kvm=replicate");
	long before;

	settle_everywhere(guest);
	sweep(guest, 0, 1);
	sweep(guest, 1, 1);

	before = read_number(BROADCASTS);
	configure(0, text("nodes=%d", home_node()));
	wait_until(tables_on(remote_node()) <= ROOT_MAX);
	expect_that(read_number(BROADCASTS) - before, ==, 1);
}

AT_TWO_SIZES(changing_root_broadcasts_nothing)
{
	struct guest *guest = start_counted("kvm=replicate");
	long before, switches;

	settle_everywhere(guest);
	sweep(guest, 1, 1);
	sweep(guest, 0, 1);

	before = read_number(BROADCASTS);
	switches = counter(0, "kvm_switches");
	for (int turn = 1; turn <= 8; turn++) {
		/* The nodes swap trees, so that both stay allowed. */
		configure(0, turn % 2 ? text("steer=%d=%d,%d=%d", home_node(), remote_node(),
					     remote_node(), home_node()) : "steer=none");
		expect_that(sweep(guest, 0, 0), ==, 2 * MB(this_case->arg) / SWEEP_BYTES);
	}
	expect_that(counter(0, "kvm_switches") - switches, ==, 8);
	expect_that(read_number(BROADCASTS) - before, ==, 0);
}
