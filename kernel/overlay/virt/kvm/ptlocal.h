/* SPDX-License-Identifier: GPL-2.0 */
/* What ptlocal.c and its worker share. */
#ifndef __KVM_PTLOCAL_H
#define __KVM_PTLOCAL_H

#include <linux/kvm_host.h>
#include <linux/ptlocal_compat.h>

#define LOOK_PERIOD	HZ

static inline struct kvm *kvm_of(struct kvm_ptlocal *state)
{
	return container_of(state, struct kvm, ptlocal);
}

static inline void look_soon(struct kvm_ptlocal *state)
{
	if (!delayed_work_pending(&state->work))
		queue_delayed_work(ptlocal_unbound_wq, &state->work, LOOK_PERIOD);
}

/* Has each vCPU choose its tree again. */
static inline void kick(struct kvm *kvm)
{
	kvm_make_all_cpus_request(kvm, KVM_REQ_OUTSIDE_GUEST_MODE);
}

/* ptlocal.c */

unsigned int kvm_ptlocal_tree_on(struct kvm_ptlocal *state, int node);
int kvm_ptlocal_node_of(struct kvm_ptlocal *state, unsigned int tree);
bool kvm_ptlocal_is_routed(struct kvm_ptlocal *state, int node);
bool kvm_ptlocal_provide(struct kvm *kvm, struct kvm_mmu_memory_cache *cache, int node);
bool kvm_ptlocal_may_copy(struct kvm *kvm, gfn_t first, gfn_t end);
void kvm_ptlocal_count_trees(struct kvm_ptlocal *state, unsigned long trees, long change);
void kvm_ptlocal_drop(struct kvm *kvm, unsigned long trees);

/* ptlocal_worker.c */

void kvm_ptlocal_look(struct work_struct *work);

#endif /* __KVM_PTLOCAL_H */
