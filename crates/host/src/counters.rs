//! The kernel's counters. One that is added to [`COUNTERS`] shows in every table and in JSON.

use std::collections::{BTreeMap, HashMap};

use serde::{Serialize, Serializer};

use crate::files::number;

pub struct Counter {
    pub key: &'static str,
    pub meaning: &'static str,
    /// Whether it earns a column where there is one line for each process.
    pub headline: bool,
}

impl Counter {
    /// Whether it can fall. The others only count up.
    pub fn is_amount(&self) -> bool {
        ["_pages", "_replicas", "_ranges"]
            .iter()
            .any(|end| self.key.ends_with(end))
    }
}

macro_rules! counters {
    ($($key:literal, $headline:literal, $meaning:literal;)*) => {
        pub const COUNTERS: [Counter; [$($key),*].len()] =
            [$(Counter { key: $key, meaning: $meaning, headline: $headline }),*];
    };
}

counters! {
    "replica_pages", true, "pages that replicas take now";
    "copy_pages", false, "replica pages that copy last-level tables";
    "cpu_table_pages", false, "replica pages that belong to single CPUs";
    "fills", true, "times that entries were added to a replica";
    "entries_filled", false, "page entries copied into replicas";
    "links", false, "tables that a replica shares instead of copying";
    "fallbacks", false, "times that a CPU fell back to Linux's own tables";
    "alloc_failures", false, "table allocations that failed";
    "reclaimed", false, "copies freed under memory pressure or for max_pages";
    "idle_drops", false, "replica entries dropped for lack of use";
    "shootdowns", false, "TLB flushes that concerned other CPUs";
    "ipis_sent", false, "shootdown interrupts passed on for sending";
    "ipis_saved", true, "shootdown interrupts avoided";
    "broadcasts_saved", false, "TLB flushes that arm64 did not broadcast";
    "tracked_ranges", false, "2 MB ranges whose use is tracked by page and CPU";
    "tables_migrated", false, "page tables moved to another node";
    "migrate_failures", false, "table moves that found no memory";
    "kvm_replicas", false, "replicas of VMs' second-level tables now";
    "kvm_switches", false, "times that a vCPU changed to a VM's replica";
    "kvm_fills", false, "VM exits for a page that a VM's replica lacked";
    "kvm_entries_filled", false, "entries copied into VMs' replicas";
    "kvm_pages_placed", false, "pages placed at a guest's request";
    "reserved_pages", false, "pages reserved and unused now";
    "reservations", false, "blocks of eight pages reserved";
    "reserve_hits", false, "page faults that took a reserved page";
    "reserve_returned", false, "reserved pages given back unused";
    "reserve_failures", false, "attempts to reserve a block that failed";
    "reserve_regrouped", false, "scattered pages moved into a block later";
    "ordered_spare_pages", false, "pages set aside for ordered tables, and unused";
    "ordered_moves", false, "tables moved into address order";
    "ordered_failures", false, "allocations for ordered tables that failed";
}

/// A value for each of [`COUNTERS`], in that order; `None` where the kernel has none.
#[derive(Debug)]
pub struct Counters(pub [Option<u64>; COUNTERS.len()]);

impl Counters {
    pub fn get(&self, key: &str) -> Option<u64> {
        self.0[COUNTERS.iter().position(|counter| counter.key == key)?]
    }
}

impl Serialize for Counters {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(COUNTERS.iter().map(|counter| counter.key).zip(self.0))
    }
}

/// A file of `key value` lines. Lines that nobody asks for may hold anything.
pub(crate) struct KeyValues<'a>(HashMap<&'a str, &'a str>);

impl<'a> KeyValues<'a> {
    pub fn new(text: &'a str) -> Self {
        KeyValues(
            text.lines()
                .filter_map(|line| line.split_once(' '))
                .collect(),
        )
    }

    pub fn get(&self, key: &str) -> Result<Option<u64>, String> {
        self.0
            .get(key)
            .map(|value| number(value.trim()))
            .transpose()
    }

    /// The counters whose keys have this prefix.
    pub fn counters(&self, prefix: &str) -> Result<Counters, String> {
        let mut values = [None; COUNTERS.len()];
        for (value, counter) in values.iter_mut().zip(&COUNTERS) {
            *value = self.get(&format!("{prefix}{}", counter.key))?;
        }
        Ok(Counters(values))
    }

    /// The values of the keys that are `prefix` and a number, by that number.
    pub fn numbered(&self, prefix: &str) -> Result<BTreeMap<u32, u64>, String> {
        let pair = |(key, value): (&&str, &&str)| {
            let id = number(key.strip_prefix(prefix)?).ok()?;
            Some(number(value.trim()).map(|value| (id, value)))
        };
        self.0.iter().filter_map(pair).collect()
    }

    /// Each N for which there is a key `nodeN_...`.
    pub fn nodes(&self) -> crate::IdList {
        let id = |key: &&str| number(key.strip_prefix("node")?.split_once('_')?.0).ok();
        self.0.keys().filter_map(id).collect()
    }
}
