// SPDX-License-Identifier: GPL-2.0
/*
 * Passes a process's settings on to its virtual machines. A VM may outlive the
 * process's state, so it gets a copy of them, and the list of VMs is global.
 *
 * vms_lock is taken outside ptlocal.lock.
 */
#include <linux/export.h>
#include <linux/memcontrol.h>
#include <linux/rwsem.h>

#include "../ordered/ordered.h"
#include "kvm.h"

static LIST_HEAD(vms);
static DECLARE_RWSEM(vms_lock);

/* As for the process's own tables: `steer`, then `nodes`, then the cpuset. */
static int route_for(const struct ptlocal *state, int node)
{
	const struct ptlocal_settings *settings = state->settings;

	if (!node_online(node))
		return NUMA_NO_NODE;
	if (settings->steer[node] != NUMA_NO_NODE)
		node = settings->steer[node];
	if (!nodes_empty(settings->nodes) && !node_isset(node, settings->nodes))
		return NUMA_NO_NODE;
	node = ptlocal_table_node(node);
	return node_isset(node, state->allowed) ? node : NUMA_NO_NODE;
}

/* After the routes have changed. A worker that was making extents by the old ones looks again. */
static void set_allowed(struct ptlocal_vm *vm, const nodemask_t *allowed)
{
	spin_lock(&vm->extents_lock);
	if (!nodes_equal(vm->allowed, *allowed)) {
		vm->allowed = *allowed;
		WRITE_ONCE(vm->epoch, vm->epoch + 1);
	}
	spin_unlock(&vm->extents_lock);
}

static void pass_on(struct ptlocal *state, struct ptlocal_vm *vm)
{
	const struct ptlocal_settings *settings = state->settings;
	bool has_choice = num_node_state(N_NORMAL_MEMORY) > 1;
	int node;

	guard(mutex)(&state->lock);
	for_each_node(node)
		WRITE_ONCE(vm->route[node], route_for(state, node));
	WRITE_ONCE(vm->prefetch, settings->value[PTLOCAL_PREFETCH]);
	WRITE_ONCE(vm->hypercall, ptlocal_setting(settings, PTLOCAL_KVM_HINTS));
	WRITE_ONCE(vm->mode, has_choice ? ptlocal_setting(settings, PTLOCAL_KVM) : PTLOCAL_KVM_OFF);
	set_allowed(vm, &state->allowed);
	ptlocal_vm_set_ordered(vm, ptlocal_setting(settings, PTLOCAL_ORDERED));
	vm->changed(vm);
}

static void configure(struct ptlocal *state, bool unborn)
{
	struct ptlocal_vm *vm;

	if (unborn)
		return;
	guard(rwsem_read)(&vms_lock);
	list_for_each_entry(vm, &vms, list) {
		if (vm->mm == state->mm)
			pass_on(state, vm);
	}
}

static struct ptlocal_feature feature __ro_after_init = { .configure = configure };

void __init ptlocal_kvm_init(void)
{
	ptlocal_register_feature(&feature);
}

unsigned int ptlocal_nr_vms(struct mm_struct *mm)
{
	unsigned int count = 0;
	struct ptlocal_vm *vm;

	guard(rwsem_read)(&vms_lock);
	list_for_each_entry(vm, &vms, list)
		count += vm->mm == mm;
	return count;
}

void ptlocal_show_vm_ranges(struct seq_file *m, struct mm_struct *mm)
{
	struct ptlocal_vm *vm;

	guard(rwsem_read)(&vms_lock);
	list_for_each_entry(vm, &vms, list) {
		if (vm->mm == mm)
			ptlocal_vm_show_ranges(m, vm);
	}
}

/* @vm is zeroed but for its first three fields, and the caller runs in its mm. */
void ptlocal_vm_register(struct ptlocal_vm *vm)
{
	struct ptlocal *state;
	unsigned int tree;

	spin_lock_init(&vm->extents_lock);
	for (tree = 0; tree < PTLOCAL_VM_TREES; tree++)
		INIT_LIST_HEAD(&vm->extents[tree]);
	memset16((u16 *)vm->route, (u16)NUMA_NO_NODE, MAX_NUMNODES);

	guard(rwsem_write)(&vms_lock);
	list_add(&vm->list, &vms);
	state = smp_load_acquire(&vm->mm->ptlocal);	/* see ptlocal_get_state() */
	if (state)
		pass_on(state, vm);
}
EXPORT_SYMBOL_GPL(ptlocal_vm_register);

void ptlocal_vm_unregister(struct ptlocal_vm *vm)
{
	scoped_guard(rwsem_write, &vms_lock)
		list_del(&vm->list);
	ptlocal_vm_set_ordered(vm, false);
}
EXPORT_SYMBOL_GPL(ptlocal_vm_unregister);

void ptlocal_vm_count(struct ptlocal_vm *vm, int node, enum ptlocal_vm_stat stat, long n)
{
	ptlocal_count_for(vm->mm, node, PTLOCAL_KVM_STATS + stat, n);
}
EXPORT_SYMBOL_GPL(ptlocal_vm_count);

/*
 * Returns zeroed pages that the current cgroup pays for, or NULL. They are on @node, or
 * on this CPU's for NUMA_NO_NODE, unless that is short of memory. It never kills.
 */
struct page *ptlocal_vm_alloc(struct ptlocal_vm *vm, int node, int order)
{
	gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NORETRY | __GFP_NOWARN;
	struct page *page = NULL;

	if (node == NUMA_NO_NODE)
		node = numa_mem_id();
	if (!ptlocal_should_fail(PTLOCAL_SITE_COPY))
		page = ptlocal_alloc_pages(gfp, order, node, &vm->allowed);
	if (!page)
		ptlocal_count_for(vm->mm, node, PTLOCAL_ALLOC_FAILURES, 1);
	return page;
}
EXPORT_SYMBOL_GPL(ptlocal_vm_alloc);

/*
 * Returns a page on @node to use instead of one that is elsewhere, or NULL. It is not
 * zeroed. This does not sleep, but it has a node that is full of page cache reclaimed.
 * The caller frees the other page, so the charge may pass memory.max.
 */
struct page *ptlocal_vm_alloc_instead(struct ptlocal_vm *vm, int node)
{
	gfp_t gfp = GFP_NOWAIT | __GFP_NOWARN;
	struct page *page = NULL;

	if (!node_isset(node, vm->allowed))
		return NULL;
	if (!ptlocal_should_fail(PTLOCAL_SITE_COPY))
		page = ptlocal_alloc_pages(gfp | __GFP_THISNODE, 0, node, NULL);
	if (page && !memcg_kmem_charge_page(page, gfp | __GFP_HIGH | __GFP_ACCOUNT, 0))
		return page;
	if (page)
		__free_page(page);
	ptlocal_count_for(vm->mm, node, PTLOCAL_ALLOC_FAILURES, 1);
	return NULL;
}
EXPORT_SYMBOL_GPL(ptlocal_vm_alloc_instead);
