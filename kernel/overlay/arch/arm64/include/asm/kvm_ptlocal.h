/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks of ptlocal that only arm64's KVM has. */
#ifndef __ARM64_KVM_PTLOCAL_H
#define __ARM64_KVM_PTLOCAL_H

#include <linux/kvm_host.h>

#include <asm/kvm_arm.h>
#include <asm/kvm_pgtable.h>

typedef int (*kvm_ptlocal_range_fn)(struct kvm_pgtable *pgt, u64 addr, u64 size);

#if defined(CONFIG_PTLOCAL_KVM) && !defined(__KVM_NVHE_HYPERVISOR__)

void __kvm_ptlocal_load(struct kvm_vcpu *vcpu);
void __kvm_ptlocal_flush_cpu(struct kvm_s2_mmu *mmu);
struct kvm_pgtable *kvm_ptlocal_pgt(struct kvm_vcpu *vcpu);
bool kvm_ptlocal_is_stale(struct kvm_vcpu *vcpu);
struct kvm_pgtable *kvm_ptlocal_primary(struct kvm_pgtable *first);
int kvm_ptlocal_map(struct kvm_vcpu *vcpu, struct kvm_memory_slot *slot, u64 ipa, u64 size,
		    u64 phys, enum kvm_pgtable_prot prot, enum kvm_pgtable_walk_flags flags);
int kvm_ptlocal_apply(struct kvm_pgtable *first, kvm_ptlocal_range_fn fn, u64 addr, u64 size);
bool kvm_ptlocal_test_clear_young(struct kvm_pgtable *first, u64 addr, u64 size, bool mkold);
void kvm_ptlocal_stock_split(struct kvm *kvm, struct kvm_mmu_memory_cache *cache, int pages);
void *kvm_ptlocal_place(struct kvm_mmu_memory_cache *cache, void *table);

/**
 * kvm_ptlocal_takes_back() - keep a table that is about to lose its last reference
 * @page: the page of a second-level table
 *
 * Return: true if ptlocal has taken the page, and the caller must not put it.
 */
static inline bool kvm_ptlocal_takes_back(struct page *page)
{
	return page_count(page) == 1 && ptlocal_vm_takes_back(page);
}

/**
 * kvm_ptlocal_vttbr() - put this CPU's root into a value for VTTBR_EL2
 * @mmu: the second-level MMU that is being loaded
 * @vttbr: the value that KVM would load
 *
 * Every load goes through here, also those for TLB maintenance, so that a CPU
 * never caches two trees under one VMID. CnP would promise that the other CPUs
 * walk the same one.
 *
 * Return: the value to load.
 */
static __always_inline u64 kvm_ptlocal_vttbr(struct kvm_s2_mmu *mmu, u64 vttbr)
{
	struct kvm *kvm = container_of(mmu->arch, struct kvm, arch);
	phys_addr_t __percpu *roots = READ_ONCE(kvm->ptlocal.roots);
	phys_addr_t root = roots && mmu == &kvm->arch.mmu ? *raw_cpu_ptr(roots) : 0;

	return root ? (vttbr & GENMASK_ULL(63, VTTBR_VMID_SHIFT)) | phys_to_ttbr(root) : vttbr;
}

/**
 * kvm_ptlocal_load() - give this CPU the tree that a vCPU is to walk
 * @vcpu: the vCPU, which is about to enter the guest
 *
 * Context: Interrupts are off.
 */
static inline void kvm_ptlocal_load(struct kvm_vcpu *vcpu)
{
	if (unlikely(READ_ONCE(vcpu->kvm->ptlocal.roots)))
		__kvm_ptlocal_load(vcpu);
}

/**
 * kvm_ptlocal_may_empty() - whether a fault may have to write to a tree that is empty
 * @kvm: the VM
 *
 * Then even a permission fault needs new tables, as for a tree that is being filled.
 * The settings do not tell: they may change before the fault takes mmu_lock.
 *
 * Return: true if every fault must bring pages for tables.
 */
static inline bool kvm_ptlocal_may_empty(struct kvm *kvm)
{
	return true;
}

#else /* !CONFIG_PTLOCAL_KVM, or at EL2 without VHE */

static __always_inline u64 kvm_ptlocal_vttbr(struct kvm_s2_mmu *mmu, u64 vttbr) { return vttbr; }
static inline void kvm_ptlocal_load(struct kvm_vcpu *vcpu) { }
static inline struct kvm_pgtable *kvm_ptlocal_primary(struct kvm_pgtable *first) { return first; }
static inline bool kvm_ptlocal_takes_back(struct page *page) { return false; }
static inline bool kvm_ptlocal_may_empty(struct kvm *kvm) { return false; }
static inline bool kvm_ptlocal_is_stale(struct kvm_vcpu *vcpu) { return false; }
static inline void kvm_ptlocal_stock_split(struct kvm *kvm, struct kvm_mmu_memory_cache *cache,
					   int pages) { }

static inline void *kvm_ptlocal_place(struct kvm_mmu_memory_cache *cache, void *table)
{
	return table;
}

static inline int kvm_ptlocal_map(struct kvm_vcpu *vcpu, struct kvm_memory_slot *slot, u64 ipa,
				  u64 size, u64 phys, enum kvm_pgtable_prot prot,
				  enum kvm_pgtable_walk_flags flags)
{
	return kvm_pgtable_stage2_map(vcpu->arch.hw_mmu->pgt, ipa, size, phys, prot,
				      &vcpu->arch.mmu_page_cache, flags);
}

static inline struct kvm_pgtable *kvm_ptlocal_pgt(struct kvm_vcpu *vcpu)
{
	return vcpu->arch.hw_mmu->pgt;
}

static inline int kvm_ptlocal_apply(struct kvm_pgtable *first, kvm_ptlocal_range_fn fn, u64 addr,
				    u64 size)
{
	return fn(first, addr, size);
}

static inline bool kvm_ptlocal_test_clear_young(struct kvm_pgtable *first, u64 addr, u64 size,
						bool mkold)
{
	return kvm_pgtable_stage2_test_clear_young(first, addr, size, mkold);
}

#endif
#endif /* __ARM64_KVM_PTLOCAL_H */
