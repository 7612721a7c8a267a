// SPDX-License-Identifier: GPL-2.0
/* Shows the counters, in /proc/PID/ptlocal_stat and /proc/vmstat. */
#include <linux/seq_file.h>

#include "../kvm/kvm.h"

static const char *const stat_names[PTLOCAL_NR_STATS] = {
	[PTLOCAL_REPLICA_PAGES] = "replica_pages",
	[PTLOCAL_COPY_PAGES] = "copy_pages",
	[PTLOCAL_FILLS] = "fills",
	[PTLOCAL_ENTRIES_FILLED] = "entries_filled",
	[PTLOCAL_LINKS] = "links",
	[PTLOCAL_FALLBACKS] = "fallbacks",
	[PTLOCAL_ALLOC_FAILURES] = "alloc_failures",
	[PTLOCAL_RECLAIMED] = "reclaimed",
	[PTLOCAL_IDLE_DROPS] = "idle_drops",
	[PTLOCAL_SHOOTDOWNS] = "shootdowns",
	[PTLOCAL_IPIS_SENT] = "ipis_sent",
	[PTLOCAL_IPIS_SAVED] = "ipis_saved",
	[PTLOCAL_BROADCASTS_SAVED] = "broadcasts_saved",
	[PTLOCAL_STORMS] = "storms",
	[PTLOCAL_REFILLS] = "refills",
	[PTLOCAL_TRACKED_RANGES] = "tracked_ranges",
	[PTLOCAL_CPU_TABLE_PAGES] = "cpu_table_pages",
	[PTLOCAL_TABLES_MIGRATED] = "tables_migrated",
	[PTLOCAL_MIGRATE_FAILURES] = "migrate_failures",
	[PTLOCAL_RESERVED_PAGES] = "reserved_pages",
	[PTLOCAL_RESERVATIONS] = "reservations",
	[PTLOCAL_RESERVE_HITS] = "reserve_hits",
	[PTLOCAL_RESERVE_RETURNED] = "reserve_returned",
	[PTLOCAL_RESERVE_FAILURES] = "reserve_failures",
	[PTLOCAL_ORDERED_SPARE_PAGES] = "ordered_spare_pages",
	[PTLOCAL_ORDERED_MOVES] = "ordered_moves",
	[PTLOCAL_ORDERED_FAILURES] = "ordered_failures",
	[PTLOCAL_RESERVE_REGROUPED] = "reserve_regrouped",
	[PTLOCAL_KVM_STATS + PTLOCAL_VM_REPLICAS] = "kvm_replicas",
	[PTLOCAL_KVM_STATS + PTLOCAL_VM_SWITCHES] = "kvm_switches",
	[PTLOCAL_KVM_STATS + PTLOCAL_VM_FILLS] = "kvm_fills",
	[PTLOCAL_KVM_STATS + PTLOCAL_VM_ENTRIES_FILLED] = "kvm_entries_filled",
	[PTLOCAL_KVM_STATS + PTLOCAL_VM_PAGES_PLACED] = "kvm_pages_placed",
};

/**
 * ptlocal_show_vmstat() - print the system's counters
 * @m: /proc/vmstat
 */
void ptlocal_show_vmstat(struct seq_file *m)
{
	int stat;

	for (stat = 0; stat < PTLOCAL_NR_STATS; stat++)
		seq_printf(m, "ptlocal_%s %ld\n", stat_names[stat], ptlocal_total(stat));
}

/* The sum over the domains from @first to before @end. */
static void show_sums(struct seq_file *m, struct ptlocal *state, const char *prefix, int first,
		      int end)
{
	int stat, domain;

	for (stat = 0; stat < PTLOCAL_NR_STATS; stat++) {
		long sum = 0;

		for (domain = first; state && domain < end; domain++)
			sum += atomic_long_read(&state->replicas[domain].stats[stat]);
		/* One CPU may have counted out what another has yet to count in. */
		seq_printf(m, "%s%s %ld\n", prefix, stat_names[stat], max(sum, 0L));
	}
}

int ptlocal_show_stats(struct seq_file *m, struct mm_struct *mm)
{
	struct ptlocal *state = READ_ONCE(mm->ptlocal);
	int shared = READ_ONCE(ptlocal_split_node);
	int id, all = ptlocal_nr_domains();
	char prefix[24];

	if (state)
		ptlocal_settle_counts(state);
	seq_printf(m, "replicas %u\n", state ? READ_ONCE(state->nr_replicas) : 0);
	show_sums(m, state, "", 0, all);
	seq_printf(m, "longest_hold %u\n", state ? READ_ONCE(state->longest_hold) : 0);
	seq_printf(m, "vms %u\n", ptlocal_nr_vms(mm));

	for_each_online_node(id) {
		snprintf(prefix, sizeof(prefix), "node%d_", id);
		if (shared == NUMA_NO_NODE)
			show_sums(m, state, prefix, id, id + 1);
		else
			show_sums(m, state, prefix, 0, id == shared ? all : 0);
	}
	for (id = 0; shared != NUMA_NO_NODE && id < all; id++) {
		snprintf(prefix, sizeof(prefix), "group%d_", id);
		if (ptlocal_domain_has_cpus(id))
			show_sums(m, state, prefix, id, id + 1);
	}
	return 0;
}
