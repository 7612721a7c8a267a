//! What `auto` expects a plan to save and to cost, as shares of a service's CPU time.

use serde::Serialize;

use crate::ranking::Ranking;
use crate::{NodeId, Process, Thresholds};

const DEFAULT_CACHE_BYTES: u64 = 32 << 20;
const LINE_BYTES: f64 = 64.0;
/// Without counters. The model gives 0.1% of a core's 10^9 accesses for Redis.
const WALKS_A_CPU_SECOND: f64 = 1e6;
/// Of a walk whose entries are all cached. The model's fit to Mitosis's server has 20 to 25.
const CACHED_WALK_NS: f64 = 22.0;
/// Assumed, for sender and receiver together.
const IPI_NS: f64 = 2000.0;
/// The share of the IPIs that the filter is taken to save.
const FILTERED_SHARE: f64 = 0.5;
/// What keeping replicas in step adds to a program's instructions, by the steadiest rows of
/// docs/results/ledger.md.
const UPKEEP: f64 = 0.005;
/// A fault that fills a replica takes about 10,000 instructions.
const FILL_NS: f64 = 3000.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Benefit {
    /// From walks that read the fastest node.
    pub walks: f64,
    /// From IPIs that are not sent.
    pub ipis: f64,
    pub cost: f64,
    /// No counter tells how often it walks.
    pub estimated: bool,
    /// The share of walks that read an entry from memory, as far as the tables' size tells.
    pub uncached: f64,
    /// Some of its tables are clearly slower to read than the best node.
    #[serde(skip)]
    pub has_far_tables: bool,
}

pub(crate) struct Scales<'a> {
    pub ranking: &'a Ranking,
    pub thresholds: &'a Thresholds,
    pub page_bytes: u64,
}

impl Scales<'_> {
    /// Whether so many bytes are more than a process can expect to keep in the last-level cache.
    pub fn uncached_share(&self, process: &Process, bytes: f64) -> f64 {
        let cache = process.cache_bytes.unwrap_or(DEFAULT_CACHE_BYTES) as f64;
        (1.0 - self.thresholds.cache_share * cache / bytes.max(1.0)).max(0.0)
    }

    /// The cache that a process's entries for pages would take, if each had a line to itself.
    pub fn scattered_bytes(&self, process: &Process) -> f64 {
        (process.working_set_bytes(self.page_bytes) / self.page_bytes.max(1)) as f64 * LINE_BYTES
    }

    /// The same as they lie: eight to a line, unless the tables are sparse.
    fn entry_bytes(&self, process: &Process) -> f64 {
        let scattered = self.scattered_bytes(process);
        let leaves = process.tables.as_ref().map_or(0, |tables| tables.leaves);
        (leaves as f64 * self.page_bytes as f64).clamp(scattered / 8.0, scattered)
    }

    /// The mean latency from a node to the canonical tables, and what the best node would save of it.
    fn latency(&self, process: &Process, from: NodeId, is_in_force: bool) -> (f64, f64) {
        let best = self.ranking.safest(from, process.allowed_nodes.as_ref());
        let best_node = best.unwrap_or(from);
        let best = self.ranking.ns(from, best_node, is_in_force);
        // Linux puts a table on the node that first needs it.
        let holders = match &process.tables {
            Some(tables) => Vec::from_iter(tables.by_node.iter().map(|(&to, &n)| (to, n as f64))),
            None => Vec::from_iter(process.cpu.iter().map(|(&to, &cores)| (to, cores))),
        };
        let total = holders
            .iter()
            .map(|(_, weight)| weight)
            .sum::<f64>()
            .max(1e-9);
        (holders.into_iter()).fold((0.0, 0.0), |(mean, saved), (to, weight)| {
            let ns = self.ranking.ns(from, to, is_in_force);
            let near = self
                .ranking
                .allowance(from, to, best_node, self.thresholds.near_margin);
            let is_far = ns > best * (1.0 + near);
            (
                mean + ns * weight / total,
                saved + f64::from(is_far) * (ns - best) * weight / total,
            )
        })
    }

    fn walks(&self, process: &Process, uncached: f64, is_in_force: bool) -> f64 {
        let cores = process.total_cpu().max(1e-9);
        let (mut ns, mut saved_ns) = (0.0, 0.0);
        for (&from, own) in &process.cpu {
            let (mean, saved) = self.latency(process, from, is_in_force);
            (ns, saved_ns) = (ns + mean * own / cores, saved_ns + saved * own / cores);
        }
        let walks = process
            .counted
            .map_or(WALKS_A_CPU_SECOND, |counted| counted.misses / cores);
        let now_ns = ns - f64::from(is_in_force) * saved_ns;
        let reads = match process.walk_share.filter(|_| walks > 0.0 && uncached > 0.0) {
            Some(share) => ((share * 1e9 / walks - CACHED_WALK_NS) / now_ns.max(1.0)).max(0.0),
            // The guest's entries have entries of their own.
            None => uncached * if process.has_vm { 2.0 } else { 1.0 },
        };
        let saved = walks * reads * saved_ns / 1e9;
        // In force, this is time that would come on top.
        if is_in_force {
            saved / (1.0 + saved)
        } else {
            saved.min(saved_ns / ns.max(1.0))
        }
    }

    /// `pooled` is the sum of the `members`.
    pub fn weigh(&self, pooled: &Process, members: &[&Process], is_in_force: bool) -> Benefit {
        let cores = pooled.total_cpu().max(1e-9);
        let bytes = members.iter().map(|member| self.entry_bytes(member)).sum();
        let uncached = self.uncached_share(pooled, bytes);
        let walks = |member: &&Process| {
            self.walks(member, uncached, is_in_force) * member.total_cpu() / cores
        };
        let ipis = pooled.shootdown_demand().unwrap_or(0.0) * FILTERED_SHARE;
        Benefit {
            walks: members.iter().map(walks).sum(),
            ipis: (ipis * IPI_NS / 1e9 / cores).min(1.0),
            cost: UPKEEP + pooled.fills_per_cpu_second().unwrap_or(0.0) * FILL_NS / 1e9,
            estimated: pooled.counted.is_none(),
            uncached,
            has_far_tables: members.iter().any(|member| {
                (member.cpu.keys()).any(|&from| self.latency(member, from, is_in_force).1 > 0.0)
            }),
        }
    }
}

impl Benefit {
    /// Whether `gain` is worth the upkeep. Fills are judged apart, as each start has many.
    pub(crate) fn pays(gain: f64, least: f64) -> bool {
        gain - UPKEEP > least
    }
}
