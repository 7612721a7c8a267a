// SPDX-License-Identifier: GPL-2.0
/* On arm64, each flush that is broadcast empties the TLBs of all of a VM's vCPUs. */
#include "vm.h"

#define BROADCASTS	PTL_DEBUGFS "vm_broadcasts"

static struct guest *start_counted(const char *request)
{
	if (!file_exists(BROADCASTS))
		skip("only arm64's debug kernel counts them");
	return start(request);
}

static long broadcasts_to_unmap(struct guest *guest, size_t pages)
{
	long before = read_number(BROADCASTS);

	must(madvise(guest->data + PAGES(STEP), PAGES(pages), MADV_DONTNEED));
	return read_number(BROADCASTS) - before;
}

/* For one page, and for several that leave their table in use. */
ONCE(unmapping_flushes_as_for_one_tree)
{
	const size_t pages[] = { 1, 4 * STEP };
	struct guest *guest = start_counted("kvm=off");
	long with_one[ARRAY_SIZE(pages)];

	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		pass_on(guest, 0, 1);
		with_one[i] = broadcasts_to_unmap(guest, pages[i]);
		expect_that(with_one[i], >, 0);
	}

	configure(0, "kvm=replicate");
	settle_everywhere(guest);
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		pass_on(guest, 0, 1);
		pass_on(guest, 1, 1);
		expect_that(broadcasts_to_unmap(guest, pages[i]), ==, with_one[i]);
	}
}

ONCE(dropping_a_tree_flushes_once)
{
	size_t bytes = MB(1024);
	struct guest *guest = start_counted("kvm=replicate");
	long before;

	guest_set_data(guest, region_anon(bytes), bytes, 0);
	settle_everywhere(guest);
	for (int vcpu = 0; vcpu < GUEST_VCPUS; vcpu++) {
		move_to_node(nth_node(vcpu));
		guest_pass(guest, vcpu, 0, MB(128) / PAGE_BYTES, 1);
	}

	before = read_number(BROADCASTS);
	configure(0, text("nodes=%d", home_node()));
	wait_until(tables_on(remote_node()) <= ROOT_MAX);
	expect_that(read_number(BROADCASTS) - before, ==, 1);
}

ONCE(changing_root_broadcasts_nothing)
{
	struct guest *guest = start_counted("kvm=replicate");
	long before, switches;

	settle_everywhere(guest);
	pass_on(guest, 1, 1);
	pass_on(guest, 0, 1);

	before = read_number(BROADCASTS);
	switches = counter(0, "kvm_switches");
	for (int turn = 1; turn <= 8; turn++) {
		/* The nodes swap trees, so that both stay allowed. */
		configure(0, turn % 2 ? text("steer=%d=%d,%d=%d", home_node(), remote_node(),
					     remote_node(), home_node()) : "steer=none");
		expect_that(pass_on(guest, 0, 0), ==, 2 * USED);
	}
	expect_that(counter(0, "kvm_switches") - switches, ==, 8);
	expect_that(read_number(BROADCASTS) - before, ==, 0);
}
