// SPDX-License-Identifier: GPL-2.0
/* Starts ptlocal: the core, then the features that were built, then the interface. */
#include "guest/guest.h"
#include "interface/interface.h"
#include "kvm/kvm.h"
#include "migrate/migrate.h"
#include "ordered/ordered.h"
#include "reserve/reserve.h"
#include "spare/spare.h"

#ifdef CONFIG_PTLOCAL_DEBUG
const char *const ptlocal_omission_names[PTLOCAL_NR_OMISSIONS] = {
	[PTLOCAL_OMIT_SYNC] = "sync",
	[PTLOCAL_OMIT_IPI] = "ipi",
	[PTLOCAL_OMIT_FALLBACK] = "fallback",
	[PTLOCAL_OMIT_YOUNG] = "young",
	[PTLOCAL_OMIT_MGLRU] = "mglru",
	[PTLOCAL_OMIT_LDT] = "ldt",
	[PTLOCAL_OMIT_CNP] = "cnp",
	[PTLOCAL_OMIT_RMAP] = "rmap",
	[PTLOCAL_OMIT_ROOT_FLUSH] = "root_flush",
	[PTLOCAL_OMIT_USER_PCID] = "user_pcid",
	[PTLOCAL_OMIT_GENERATION] = "generation",
	[PTLOCAL_OMIT_HOST_CR3] = "host_cr3",
	[PTLOCAL_OMIT_BARRIER] = "barrier",
	[PTLOCAL_OMIT_OOM] = "oom",
	[PTLOCAL_OMIT_EVICTION] = "eviction",
	[PTLOCAL_OMIT_USED] = "used",
	[PTLOCAL_OMIT_LINKS] = "links",
	[PTLOCAL_OMIT_PENDING] = "pending",
	[PTLOCAL_OMIT_TRACE] = "trace",
	[PTLOCAL_OMIT_TREELESS] = "treeless",
	[PTLOCAL_OMIT_ISOLATION] = "isolation",
};
#endif

/* In the order in which they amend a plan. */
static int __init start_features(void)
{
	ptlocal_kvm_init();
	ptlocal_migrate_init();
	ptlocal_ordered_init();
	ptlocal_guest_init();
	return ptlocal_spare_init() ?: ptlocal_reserve_init();
}

/* Returns why there can be no replicas, or NULL. */
static const char *__init start_replication(void)
{
	if (!IS_ENABLED(CONFIG_SPLIT_PMD_PTLOCKS))
		return "it needs split page-table locks: three levels, and NR_CPUS of 4 or more";
	if (ptlocal_domain_init())
		return "it cannot follow CPU hotplug";
	return arch_ptlocal_refusal();
}

/* After the CPUs and nodes are known, and before init is started. */
static int __init ptlocal_init(void)
{
	const char *refusal;

	ptlocal_count_domains(PTLOCAL_MAX_GROUPS);
	if (ptlocal_defaults_init() || ptlocal_reclaim_init() || start_features())
		return -ENOMEM;
	/* Freezable, so that suspend's taking CPUs away and back goes unnoticed. */
	ptlocal_wq = alloc_workqueue("ptlocal", WQ_UNBOUND | WQ_FREEZABLE, 0);
	if (!ptlocal_wq || (IS_ENABLED(CONFIG_MEMCG) && ptlocal_cgroup_init()))
		return -ENOMEM;

	refusal = start_replication();
	if (refusal)
		pr_warn("replication is off: %s\n", refusal);
	return ptlocal_sysfs_init(!refusal);
}
subsys_initcall(ptlocal_init);
