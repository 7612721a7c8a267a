// SPDX-License-Identifier: GPL-2.0
/*
 * Trees of second-level tables in the TDP MMU. A tree's number is part of its
 * roots' role, and the TDP MMU already applies each change to every root.
 * What adds and removes entries is in ptlocal_tdp.h.
 */
#include <linux/kvm_host.h>

#include "mmu.h"
#include "mmu_internal.h"
#include "ptlocal.h"
#include "ptlocal_compat.h"
#include "spte.h"
#include "tdp_iter.h"
#include "tdp_mmu.h"

const char *kvm_arch_ptlocal_refusal(struct kvm *kvm)
{
	if (!tdp_mmu_enabled)
		return "without the TDP MMU";
	return kvm->arch.has_protected_state ? "on a VM with protected state" : NULL;
}

struct kvm_mmu_memory_cache *kvm_arch_ptlocal_cache(struct kvm_vcpu *vcpu)
{
	return &vcpu->arch.mmu_shadow_page_cache;
}

/* A root is made when something is first mapped in it. */
bool kvm_arch_ptlocal_build(struct kvm *kvm, unsigned int tree, struct kvm_ptlocal_supply *supply)
{
	supply->tables.init_value = SHADOW_NONPRESENT_VALUE;
	supply->headers.kmem_cache = mmu_page_header_cache;
	supply->headers.gfp_custom = GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NORETRY | __GFP_NOWARN;
	return !kvm_mmu_topup_memory_cache(&supply->headers, PT64_ROOT_MAX_LEVEL);
}

void kvm_arch_ptlocal_switch(struct kvm_vcpu *vcpu)
{
	kvm_mmu_reset_context(vcpu);
}

/* KVM's statistics count the primary's pages, and the shadow MMU's. */
void kvm_arch_ptlocal_promote(struct kvm *kvm, unsigned int tree)
{
	atomic_long_t *old = kvm->ptlocal.pages[kvm->ptlocal.primary].count;
	atomic_long_t *new = kvm->ptlocal.pages[tree].count;
	int i;

	for (i = 0; i < KVM_NR_PAGE_SIZES; i++)
		atomic64_add(atomic_long_read(&new[i]) - atomic_long_read(&old[i]),
			     &kvm->stat.pages[i]);
}

/* As when a memslot goes. Logging passes over invalid roots, and notifiers still reach them. */
void kvm_arch_ptlocal_drop(struct kvm *kvm, unsigned long trees)
{
	struct kvm_mmu_page *root;

	list_for_each_entry(root, &kvm->arch.tdp_mmu_roots, link) {
		if ((trees & BIT(root->role.ptlocal_tree)) && !root->role.invalid) {
			root->tdp_mmu_scheduled_root_to_zap = true;
			root->role.invalid = true;
		}
	}
	kvm_make_all_cpus_request(kvm, KVM_REQ_MMU_FREE_OBSOLETE_ROOTS);
}

/**
 * kvm_ptlocal_reload() - load a valid root for a fault outside KVM_RUN
 * @vcpu: it would retry for ever in a root that has been dropped
 *
 * Return: 0 or a negative errno.
 */
int kvm_ptlocal_reload(struct kvm_vcpu *vcpu)
{
	kvm_ptlocal_prepare(vcpu);
	if (kvm_check_request(KVM_REQ_MMU_FREE_OBSOLETE_ROOTS, vcpu))
		kvm_mmu_free_obsolete_roots(vcpu);
	return kvm_mmu_reload(vcpu);
}

/* The TDP MMU frees all roots. */
void kvm_arch_ptlocal_destroy(struct kvm *kvm)
{
}

/**
 * kvm_ptlocal_free_table() - free a second-level table to wherever its page came from
 * @table: it is in no tree
 */
void kvm_ptlocal_free_table(u64 *table)
{
	if (!ptlocal_vm_takes_back(virt_to_page(table)))
		free_page((unsigned long)table);
}

/* SMM and nested guests have roots of their own, which only faults fill, in no order. */
static bool is_ordinary(union kvm_mmu_page_role role)
{
	return !role.invalid && !role.smm && !role.guest_mode;
}

static void place(struct kvm *kvm, struct kvm_mmu_page *sp, unsigned int tree, int level, gfn_t gfn)
{
	u64 *table = kvm_ptlocal_better_table(kvm, tree, level, gfn_to_gpa(gfn), sp->spt);

	if (!table)
		return;
	kvm_ptlocal_free_table(sp->spt);
	sp->spt = table;
	memset64(table, SHADOW_NONPRESENT_VALUE, SPTE_ENT_PER_PAGE);
}

/**
 * kvm_ptlocal_place() - put a new table on its tree's node, or in its place in the order
 * @kvm: the VM
 * @sp: the new table
 * @iter: the entry that it will hang from
 */
void kvm_ptlocal_place(struct kvm *kvm, struct kvm_mmu_page *sp, struct tdp_iter *iter)
{
	union kvm_mmu_page_role role = sptep_to_sp(rcu_dereference(iter->sptep))->role;

	place(kvm, sp, role.ptlocal_tree,
	      is_ordinary(role) ? iter->level - PG_LEVEL_2M : PTLOCAL_VM_ROOT, iter->gfn);
}

/**
 * kvm_ptlocal_place_root() - put a new root on its tree's node
 * @kvm: the VM
 * @root: the new root
 * @role: the role that it will have
 */
void kvm_ptlocal_place_root(struct kvm *kvm, struct kvm_mmu_page *root,
			    union kvm_mmu_page_role role)
{
	place(kvm, root, role.ptlocal_tree, PTLOCAL_VM_ROOT, 0);
}

/* The root through which vCPUs ordinarily walk @tree, or NULL. Under mmu_lock and RCU. */
struct kvm_mmu_page *kvm_ptlocal_ordinary_root(struct kvm *kvm, unsigned int tree)
{
	struct kvm_mmu_page *root;

	list_for_each_entry_rcu(root, &kvm->arch.tdp_mmu_roots, link) {
		if (root->role.ptlocal_tree == tree && is_ordinary(root->role))
			return root;
	}
	return NULL;
}

static phys_addr_t find_under(struct kvm_mmu_page *root, int level, gfn_t gfn)
{
	struct tdp_iter iter;

	if (level == PTLOCAL_VM_ROOT)
		return __pa(root->spt);
	ptlocal_for_each_spte(&iter, root, PG_LEVEL_4K, gfn, gfn + 1) {
		if (iter.level == PG_LEVEL_4K + level)
			return __pa(rcu_dereference(iter.sptep)) & PAGE_MASK;
	}
	return 0;
}

phys_addr_t kvm_arch_ptlocal_find(struct kvm *kvm, unsigned int tree, int level, gpa_t addr)
{
	struct kvm_mmu_page *root;
	phys_addr_t table;

	read_lock(&kvm->mmu_lock);
	rcu_read_lock();
	root = kvm_ptlocal_ordinary_root(kvm, tree);
	table = root ? find_under(root, level, gpa_to_gfn(addr)) : 0;
	rcu_read_unlock();
	read_unlock(&kvm->mmu_lock);
	return table;
}
