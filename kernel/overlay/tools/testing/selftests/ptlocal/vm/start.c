// SPDX-License-Identifier: GPL-2.0
#include "vm.h"

struct guest *start(const char *request)
{
	struct guest *guest;

	need_nodes(2);
	need_feature("kvm");
	hold_pages_still();
	configure(0, request);
	guest = guest_create();
	guest_set_data(guest, region_anon(DATA_BYTES), DATA_BYTES, 0);
	return guest;
}

void settle_on(struct guest *guest, int vcpu, int node)
{
	move_to_node(nth_node(vcpu));
	guest_enter(guest, vcpu);
	wait_until(node_counter(0, node, "kvm_replicas"));
	guest_enter(guest, vcpu);
}

void settle_everywhere(struct guest *guest)
{
	for (int vcpu = 0; vcpu < GUEST_VCPUS; vcpu++)
		settle_on(guest, vcpu, nth_node(vcpu));
}

uint32_t pass_on(struct guest *guest, int vcpu, uint32_t add)
{
	move_to_node(nth_node(vcpu));
	return guest_pass(guest, vcpu, 0, STEP, add);
}

void expect_everywhere(struct guest *guest, uint32_t value)
{
	for (int vcpu = 0; vcpu < GUEST_VCPUS; vcpu++)
		expect_that(pass_on(guest, vcpu, 0), ==, value * USED);
}

struct span used_pages(struct guest *guest)
{
	return (struct span){ guest->data, USED, PAGES(STEP) };
}

long tables_on(int node)
{
	return node_stat(node, "nr_sec_page_table_pages");
}
