/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks of ptlocal that only x86's KVM has. */
#ifndef __KVM_X86_PTLOCAL_H
#define __KVM_X86_PTLOCAL_H

#include <linux/kvm_host.h>

#include <asm/ptlocal_hypercall.h>

struct kvm_mmu_page;
struct kvm_page_fault;
struct tdp_iter;

#ifdef CONFIG_PTLOCAL_KVM

/* Visits the entries under @root from @start to before @end, down to @level. */
#define ptlocal_for_each_spte(iter, root, level, start, end)			\
	for (ptlocal_iter_start(iter, root, level, start);			\
	     (iter)->valid && (iter)->gfn < (end); tdp_iter_next(iter))

int kvm_ptlocal_map(struct kvm_vcpu *vcpu, struct kvm_page_fault *fault);
void kvm_ptlocal_count_pages(struct kvm *kvm, u64 __rcu *sptep, int level, int count);
struct kvm_mmu_page *kvm_ptlocal_ordinary_root(struct kvm *kvm, unsigned int tree);
int kvm_ptlocal_reload(struct kvm_vcpu *vcpu);
void kvm_ptlocal_place(struct kvm *kvm, struct kvm_mmu_page *sp, struct tdp_iter *iter);
void kvm_ptlocal_place_root(struct kvm *kvm, struct kvm_mmu_page *root,
			    union kvm_mmu_page_role role);
void kvm_ptlocal_free_table(u64 *table);
long kvm_ptlocal_hypercall(struct kvm_vcpu *vcpu, unsigned long op, unsigned long gfn,
			   unsigned long pages, unsigned long node);

/**
 * kvm_ptlocal_tree() - find the tree that a vCPU walks
 * @vcpu: the vCPU
 *
 * Return: the tree's number, which is 0 for KVM's own.
 */
static inline unsigned int kvm_ptlocal_tree(struct kvm_vcpu *vcpu)
{
	return vcpu->ptlocal.tree;
}

/**
 * kvm_ptlocal_target() - find the root under which a fault maps its page
 * @vcpu: the vCPU that faulted
 * @own: the root that it walks
 *
 * Return: @own, unless kvm_ptlocal_map() is at work on another tree.
 */
static inline struct kvm_mmu_page *kvm_ptlocal_target(struct kvm_vcpu *vcpu,
						      struct kvm_mmu_page *own)
{
	return vcpu->ptlocal.target_root ?: own;
}

#else /* !CONFIG_PTLOCAL_KVM */

#define kvm_ptlocal_map(vcpu, fault)	kvm_tdp_mmu_map(vcpu, fault)
#define kvm_ptlocal_target(vcpu, own)	((void)(vcpu), own)
#define kvm_ptlocal_count_pages(kvm, sptep, level, count) \
	((void)(sptep), kvm_update_page_stats(kvm, level, count))

static inline unsigned int kvm_ptlocal_tree(struct kvm_vcpu *vcpu) { return 0; }
static inline int kvm_ptlocal_reload(struct kvm_vcpu *vcpu) { return 0; }
static inline void kvm_ptlocal_place_root(struct kvm *kvm, struct kvm_mmu_page *root,
					  union kvm_mmu_page_role role) { }
static inline void kvm_ptlocal_place(struct kvm *kvm, struct kvm_mmu_page *sp,
				     struct tdp_iter *iter) { }

static inline void kvm_ptlocal_free_table(u64 *table)
{
	free_page((unsigned long)table);
}

static inline long kvm_ptlocal_hypercall(struct kvm_vcpu *vcpu, unsigned long op, unsigned long gfn,
					 unsigned long pages, unsigned long node)
{
	return -KVM_ENOSYS;
}

#endif /* CONFIG_PTLOCAL_KVM */
#endif /* __KVM_X86_PTLOCAL_H */
