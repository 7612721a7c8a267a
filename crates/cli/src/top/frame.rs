//! The figures of one frame.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::time::Instant;

use anyhow::Result;
use ptlocal_daemon::last_reasons;
use ptlocal_host::{Counters, Host, Process, Tables, page_bytes};
use serde::Serialize;

use crate::activity::{Active, Activity};

/// Asking where a process's tables are takes at most one part in so many of a core.
const SURVEY_PARTS: u32 = 200;

/// Of a process, or of its part on one node. What is `None` is not known.
#[derive(Serialize)]
pub struct Figures {
    /// In cores.
    pub cpu: f64,
    /// The share of the tables within reach that are read on the reader's own node.
    pub locality: Option<f64>,
    pub table_bytes: Option<u64>,
    pub tracked_ranges: Option<f64>,
    pub cpu_table_pages: Option<f64>,
    /// The rest are for each second.
    pub fills: Option<f64>,
    pub ipis_sent: Option<f64>,
    pub ipis_saved: Option<f64>,
    pub broadcasts_saved: Option<f64>,
}

impl Figures {
    /// An architecture has only one kind to save.
    pub fn saved(&self) -> Option<f64> {
        Some(self.ipis_saved? + self.broadcasts_saved.unwrap_or(0.0))
    }
}

#[derive(Serialize)]
pub struct NodeRow {
    pub id: u32,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Serialize)]
pub struct Row {
    pub pid: u32,
    pub name: String,
    pub cgroup: String,
    /// Empty if they cannot be read.
    pub settings: BTreeMap<String, String>,
    #[serde(flatten)]
    pub figures: Figures,
    /// The daemon's last, as in its JSON and in words.
    pub reason: Option<String>,
    pub reason_text: Option<String>,
    /// Those where it runs, or has tables.
    pub nodes: Vec<NodeRow>,
}

/// The sums of a cgroup's rows.
#[derive(Serialize)]
pub struct CgroupRow {
    pub cgroup: String,
    pub processes: usize,
    #[serde(flatten)]
    pub figures: Figures,
}

fn by_cgroup(processes: &[Row]) -> Vec<CgroupRow> {
    let mut sorted = Vec::from_iter(processes);
    sorted.sort_by_key(|row| &row.cgroup);
    let sums = |rows: &[&Row]| {
        let all = || rows.iter().map(|row| &row.figures);
        let sum = |of: fn(&Figures) -> Option<f64>| all().filter_map(of).reduce(|a, b| a + b);
        let local =
            sum(|is| Some(is.locality? * is.cpu)).zip(sum(|is| is.locality.map(|_| is.cpu)));
        let figures = Figures {
            cpu: all().map(|is| is.cpu).sum(),
            locality: local
                .filter(|&(_, cores)| cores > 0.0)
                .map(|(local, cores)| local / cores),
            table_bytes: all()
                .filter_map(|is| is.table_bytes)
                .reduce(u64::saturating_add),
            fills: sum(|is| is.fills),
            ipis_sent: sum(|is| is.ipis_sent),
            ipis_saved: sum(|is| is.ipis_saved),
            broadcasts_saved: sum(|is| is.broadcasts_saved),
            tracked_ranges: sum(|is| is.tracked_ranges),
            cpu_table_pages: sum(|is| is.cpu_table_pages),
        };
        CgroupRow {
            cgroup: rows[0].cgroup.clone(),
            processes: rows.len(),
            figures,
        }
    };
    let mut rows = Vec::from_iter(sorted.chunk_by(|a, b| a.cgroup == b.cgroup).map(sums));
    rows.sort_by(|a, b| b.figures.cpu.total_cmp(&a.figures.cpu));
    rows
}

#[derive(Serialize)]
pub struct Frame {
    pub supported: bool,
    pub enabled: Option<bool>,
    /// Of all processes, by node.
    pub table_bytes: BTreeMap<u32, u64>,
    /// The busiest first.
    pub processes: Vec<Row>,
    pub cgroups: Vec<CgroupRow>,
    pub notes: Vec<String>,
}

#[derive(Default)]
struct Earlier {
    process: Option<Process>,
    /// With the time to ask again.
    tables: Option<(Tables, Instant)>,
}

pub struct Sampler<'a> {
    host: &'a Host,
    activity: Activity,
    /// By id and start. `None` before the first frame.
    earlier: Option<BTreeMap<(u32, u64), Earlier>>,
}

fn counters(process: &Process, node: Option<u32>) -> Option<&Counters> {
    let Some(id) = node else {
        return Some(&process.counters);
    };
    Some(&process.nodes.iter().find(|node| node.id == id)?.counters)
}

/// One process, now and a frame ago.
struct Sighting<'a> {
    active: &'a Active,
    now: Option<&'a Process>,
    before: Option<&'a Process>,
    tables: Option<&'a Tables>,
    is_first: bool,
}

impl Sighting<'_> {
    fn amount(&self, node: Option<u32>, key: &str) -> Option<f64> {
        Some(counters(self.now?, node)?.get(key)? as f64)
    }

    fn rate(&self, node: Option<u32>, key: &str) -> Option<f64> {
        let count = |process: Option<&Process>| counters(process?, node)?.get(key);
        let before = count(self.before).or(self.is_first.then_some(0))?;
        let rate = count(self.now)?.saturating_sub(before) as f64 / self.active.seconds;
        rate.is_finite().then(|| rate.round())
    }

    /// Each node weighs as much as the process ran there, or all alike if it was idle.
    fn locality(&self, node: Option<u32>) -> Option<f64> {
        let (mut sum, mut weights, cpu) = (0.0, 0.0, &self.active.cpu);
        for (id, reach) in &self.tables?.reach {
            let weight = match node {
                Some(node) => f64::from(node == *id),
                None => cpu.get(id).copied().unwrap_or(f64::from(cpu.is_empty())),
            };
            sum += weight * reach.local_tables as f64 / reach.tables as f64;
            weights += weight;
        }
        (weights > 0.0).then(|| sum / weights)
    }

    fn table_bytes(&self, node: u32) -> Option<u64> {
        let replica = counters(self.now?, Some(node))?.get("replica_pages")?;
        let pages = self.tables?.by_node.get(&node)?.saturating_add(replica);
        Some(pages.saturating_mul(page_bytes()))
    }

    fn figures(&self, node: Option<u32>) -> Figures {
        let active = self.active;
        Figures {
            cpu: node.map_or(active.cores(), |id| {
                active.cpu.get(&id).copied().unwrap_or(0.0)
            }),
            locality: self.locality(node),
            table_bytes: node.map_or(Some(active.status.table_bytes), |id| self.table_bytes(id)),
            fills: self.rate(node, "fills"),
            ipis_sent: self.rate(node, "ipis_sent"),
            ipis_saved: self.rate(node, "ipis_saved"),
            broadcasts_saved: self.rate(node, "broadcasts_saved"),
            tracked_ranges: self.amount(node, "tracked_ranges"),
            cpu_table_pages: self.amount(node, "cpu_table_pages"),
        }
    }
}

fn survey(host: &Host, pid: u32) -> Option<(Tables, Instant)> {
    let began = Instant::now();
    let tables = host.tables(pid).ok()?;
    Some((tables, began + began.elapsed() * SURVEY_PARTS))
}

impl<'a> Sampler<'a> {
    pub fn new(host: &'a Host) -> Sampler<'a> {
        Sampler {
            host,
            activity: Activity::default(),
            earlier: None,
        }
    }

    pub fn frame(&mut self) -> Result<Frame> {
        let (host, mut notes) = (self.host, Vec::new());
        let (topology, supported) = (host.topology()?, host.require_ptlocal().is_ok());
        let found = if supported {
            host.replicated_processes()?
        } else {
            Default::default()
        };
        if let count @ 1.. = found.unreadable_processes {
            notes.push(format!(
                "Only root sees the tables of {count} other processes."
            ));
        }
        let reasons = last_reasons(host).unwrap_or_else(|error| {
            if error.kind() == ErrorKind::PermissionDenied {
                notes.push("Only root sees the daemon's reasons.".into());
            }
            BTreeMap::new()
        });
        let mut replicated =
            BTreeMap::from_iter(found.processes.into_iter().map(|found| (found.pid, found)));
        let mut actives = self
            .activity
            .look(host, &topology, |pid| replicated.contains_key(&pid));
        actives.sort_by(|a, b| b.cores().total_cmp(&a.cores()));

        let is_first = self.earlier.is_none();
        let (mut earlier, mut kept) = (self.earlier.take().unwrap_or_default(), BTreeMap::new());
        let rows = actives.iter().map(|active| {
            let (pid, start) = (active.pid, active.stat.start);
            let old = earlier.remove(&(pid, start)).unwrap_or_default();
            let process = replicated.remove(&pid).or_else(|| host.process(pid).ok());
            let tables = old
                .tables
                .filter(|&(_, due)| Instant::now() < due)
                .or_else(|| survey(host, pid));
            let sighting = Sighting {
                active,
                now: process.as_ref(),
                before: old.process.as_ref(),
                tables: tables.as_ref().map(|(tables, _)| tables),
                is_first,
            };
            let nodes = topology.nodes.iter().map(|node| NodeRow {
                id: node.id,
                figures: sighting.figures(Some(node.id)),
            });
            let settings = process.iter().flat_map(|process| &process.settings);
            let last = reasons.get(&pid).filter(|last| last.start == start);
            let row = Row {
                pid,
                name: active.stat.name.clone(),
                cgroup: host.cgroup(pid),
                settings: settings
                    .map(|(name, is)| (name.clone(), is.value.clone()))
                    .collect(),
                figures: sighting.figures(None),
                reason: last.map(|last| last.reason.clone()),
                reason_text: last.map(|last| last.text.clone()),
                nodes: nodes
                    .filter(|node| node.figures.cpu > 0.0 || node.figures.table_bytes > Some(0))
                    .collect(),
            };
            kept.insert((pid, start), Earlier { process, tables });
            row
        });
        let processes = Vec::from_iter(rows);
        self.earlier = Some(kept);
        Ok(Frame {
            supported,
            enabled: host.enabled().ok(),
            table_bytes: host.table_bytes_by_node(),
            cgroups: by_cgroup(&processes),
            processes,
            notes,
        })
    }
}
