//! What the doctor reads, and which processes stand to gain.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use ptlocal_daemon::{Options, Source, Surroundings};
use ptlocal_host::{Host, HugePages, IdList, Meter, Topology};
use ptlocal_policy::{
    Action, Benefit, Config, Counted, Decision, Engine, Process, Reason, Sample, Setting,
    Thresholds,
};
use serde::Serialize;

use crate::activity::{Active, Activity};

/// So many of the busy processes are looked at closely, and shown.
const MAX_PROCESSES: usize = 10;

#[derive(Serialize)]
pub struct Node {
    #[serde(flatten)]
    pub found: ptlocal_host::Node,
    pub table_bytes: Option<u64>,
}

/// From `AlreadyOn` on, nothing is to be gained.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Advice {
    Replicate,
    Migrate,
    KvmReplicate,
    KvmMigrate,
    Filter,
    AlreadyOn,
    Hugetlb,
    HugePages,
    Small,
    LittleCpu,
    OneNode,
    LittleGain,
    Configured,
}

impl Advice {
    pub fn may_gain(self) -> bool {
        self < Advice::AlreadyOn
    }

    pub fn words(self) -> &'static str {
        match self {
            Advice::Replicate => "try --replicate lazy",
            Advice::Migrate => "try --migrate on",
            Advice::KvmReplicate => "try --kvm replicate",
            Advice::KvmMigrate => "try --kvm migrate",
            Advice::Filter => "try --replicate upper",
            Advice::AlreadyOn => "none: it has ptlocal already",
            Advice::Hugetlb => "none: it uses hugetlb pages",
            Advice::HugePages => "none: it has huge pages",
            Advice::Small => "none: it is small",
            Advice::LittleCpu => "none: it uses little CPU",
            Advice::OneNode => "none: one node, and no storm",
            Advice::LittleGain => "none: it would gain too little",
            Advice::Configured => "none: the configuration decides",
        }
    }
}

#[derive(Serialize)]
pub struct Candidate {
    pub pid: u32,
    pub name: String,
    pub cores: f64,
    /// Those that it ran on.
    pub nodes: IdList,
    /// Its memory in base pages.
    pub base_bytes: u64,
    pub hugetlb_bytes: u64,
    pub table_bytes: u64,
    pub advice: Advice,
    /// The daemon's.
    pub reason: Option<Reason>,
    pub benefit: Option<Benefit>,
}

#[derive(Serialize)]
pub struct Facts {
    pub supported: bool,
    pub enabled: Option<bool>,
    pub nodes: Vec<Node>,
    pub huge_pages: Option<HugePages>,
    /// Why the daemon would have no hardware counters, if so.
    pub counters_missing: Option<String>,
    pub perf_is_locked_down: bool,
    /// Interrupts a second on all CPUs. `None` where the kernel counts none.
    pub shootdown_rate: Option<f64>,
    /// The topics on which a saved folder has no file.
    pub unknown: Vec<&'static str>,
    /// The nodes that have CPUs and those that have memory, without those of `numa=fake`.
    #[serde(skip)]
    pub real_nodes: [usize; 2],
    /// The most likely to gain first.
    pub processes: Vec<Candidate>,
}

fn advice(process: &Process, decision: &Decision) -> Advice {
    let is_large = |bytes| bytes > process.resident_bytes;
    let is_on = |name| {
        process
            .settings
            .get(name)
            .is_some_and(|is| is.value != "off")
    };
    match (decision.action, decision.reason) {
        (_, Reason::OneNode) => Advice::OneNode,
        _ if ["replicate", "migrate", "kvm"].into_iter().any(is_on) => Advice::AlreadyOn,
        (Action::Lazy | Action::Eager, _) => Advice::Replicate,
        (Action::Migrate, _) => Advice::Migrate,
        (Action::KvmReplicate, _) => Advice::KvmReplicate,
        (Action::KvmMigrate, _) => Advice::KvmMigrate,
        (Action::Upper, _) => Advice::Filter,
        (_, Reason::Configured | Reason::SetByUser | Reason::Budget) => Advice::Configured,
        (_, Reason::LittleCpu | Reason::FewAccesses) => Advice::LittleCpu,
        (_, Reason::SmallWorkingSet) if is_large(process.hugetlb_bytes) => Advice::Hugetlb,
        (_, Reason::SmallWorkingSet) if is_large(2 * process.huge_bytes.unwrap_or(0)) => {
            Advice::HugePages
        }
        (_, Reason::SmallWorkingSet) => Advice::Small,
        _ => Advice::LittleGain,
    }
}

/// What the daemon would do first for each process, if these figures lasted.
fn decide(
    host: &Host,
    topology: &Topology,
    mut config: Config,
    processes: &[Process],
) -> Result<Vec<Decision>> {
    let own = config
        .rules
        .iter_mut()
        .flat_map(|rule| &mut rule.thresholds);
    own.chain([&mut config.thresholds])
        .for_each(|limits| limits.confirm_periods = 1.0);
    let sample = Sample {
        machine: Some(ptlocal_daemon::describe(host, topology)?),
        processes: processes.into(),
        ..Sample::default()
    };
    Ok(Engine::new(config).step(&sample))
}

/// Counts their walks for so long, where that can be done.
fn count(host: &Host, options: &Options, processes: &mut [Process], time: Duration) {
    let Ok(events) = ptlocal_daemon::usable_events(host, options.counters.as_ref()) else {
        return;
    };
    let meters = Vec::from_iter(
        processes
            .iter()
            .map(|process| Meter::open(host, process.pid, &events, usize::MAX)),
    );
    thread::sleep(time);
    for (process, meter) in processes.iter_mut().zip(meters) {
        let counts = meter
            .ok()
            .and_then(|mut meter| meter.read())
            .filter(|counts| counts.accesses > 0.0);
        process.counted = counts.map(|counts| Counted {
            accesses: counts.accesses / time.as_secs_f64(),
            misses: counts.misses / time.as_secs_f64(),
        });
    }
}

impl Facts {
    pub fn nodes_with_cpus(&self) -> usize {
        self.real_nodes[0]
    }

    /// Whether tables can be anywhere but beside the CPUs that walk them.
    pub fn has_several_nodes(&self) -> bool {
        self.real_nodes.iter().any(|&count| count > 1)
    }

    pub fn has_storm(&self) -> bool {
        self.shootdown_rate
            .is_some_and(|rate| rate >= Thresholds::default().shootdown_rate)
    }

    /// As the daemon would sample them. Those with threads share the shootdowns by their CPU time.
    fn sample(&self, host: &Host, busy: &[Active]) -> Vec<Process> {
        let surroundings = Surroundings::new(host);
        let threaded = |active: &Active| f64::from(active.stat.threads > 1) * active.cores();
        let cores = busy
            .iter()
            .map(threaded)
            .sum::<f64>()
            .max(f64::MIN_POSITIVE);
        let process = |active: &Active| {
            let (tables, huge_bytes) = ptlocal_daemon::survey(host, active.pid);
            Some(Process {
                cpu: active.cpu.clone(),
                tables,
                huge_bytes,
                has_vm: host.has_vm(active.pid),
                shootdowns: self
                    .shootdown_rate
                    .map(|rate| rate * threaded(active) / cores),
                ..surroundings.glance(host, active.pid, &active.stat).ok()?
            })
        };
        busy.iter()
            .take(MAX_PROCESSES)
            .filter_map(process)
            .collect()
    }

    /// Without a time to `watch`, rates are averages since each start.
    pub fn gather(host: &Host, watch: Option<Duration>) -> Result<Facts> {
        let (topology, mut activity) = (host.topology()?, Activity::default());
        let (mut before, mut elapsed) = (BTreeMap::new(), host.uptime().ok());
        if let Some(watch) = watch {
            activity.look(host, &topology, |_| false);
            before = host.shootdowns().unwrap_or_default().0;
            let began = Instant::now();
            thread::sleep(watch);
            elapsed = Some(began.elapsed());
        }
        let shootdown_rate = host
            .shootdowns()
            .zip(elapsed)
            .map(|((counts, _), elapsed)| {
                let added = |(cpu, count): (&u32, &u32)| {
                    count.wrapping_sub(before.get(cpu).copied().unwrap_or(0))
                };
                (counts.iter().map(added).map(f64::from).sum::<f64>() / elapsed.as_secs_f64())
                    .round()
            });
        let mut busy = activity.look(host, &topology, |_| false);

        let options = Source::load(host, None)?.options(None)?;
        let real =
            |such: fn(&&ptlocal_host::Node) -> bool| topology.real_nodes().filter(such).count();
        let files = [
            ("kernel", "sys/kernel/mm"),
            ("thp", "sys/kernel/mm/transparent_hugepage"),
            ("shootdowns", "proc/interrupts"),
            ("processes", "proc/uptime"),
        ];
        let absent = files
            .iter()
            .filter(|(_, file)| !host.is_live() && !host.path(file).exists());
        let mut facts = Facts {
            supported: host.require_ptlocal().is_ok(),
            enabled: host.enabled().ok(),
            nodes: Vec::new(),
            huge_pages: host.huge_pages(),
            counters_missing: ptlocal_daemon::usable_events(host, options.counters.as_ref()).err(),
            perf_is_locked_down: host.perf_is_locked_down(),
            shootdown_rate,
            unknown: absent.map(|(topic, _)| *topic).collect(),
            real_nodes: [
                real(|node| !node.cpus.is_empty()),
                real(|node| node.memory_bytes > 0),
            ],
            processes: Vec::new(),
        };

        let weight = |active: &Active| active.cores() * active.status.table_bytes as f64;
        busy.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        let mut processes = facts.sample(host, &busy);
        if let Some(watch) = watch {
            count(host, &options, &mut processes, watch);
        }
        let decisions = decide(host, &topology, options.config, &processes)?;
        for process in processes {
            let active = busy.iter().find(|active| active.pid == process.pid);
            let decision = decisions
                .iter()
                .find(|decision| decision.pid == process.pid);
            facts.processes.extend(active.map(|active| {
                Candidate {
                    pid: process.pid,
                    name: process.name.clone(),
                    cores: active.cores(),
                    nodes: process.cpu.keys().copied().collect(),
                    base_bytes: process
                        .resident_bytes
                        .saturating_sub(process.huge_bytes.unwrap_or(0)),
                    hugetlb_bytes: process.hugetlb_bytes,
                    table_bytes: active.status.table_bytes,
                    // The daemon says nothing of a small process that is hardly busy, or is as it should be.
                    advice: match decision {
                        Some(decision) => advice(&process, decision),
                        None if Setting::of_daemon(&process.settings).is_empty() => {
                            Advice::LittleCpu
                        }
                        None => Advice::AlreadyOn,
                    },
                    reason: decision.map(|decision| decision.reason),
                    benefit: decision.and_then(|decision| decision.figures.benefit),
                }
            }));
        }
        facts
            .processes
            .sort_by_key(|process| !process.advice.may_gain());
        let nodes = topology.nodes.into_iter().map(|found| Node {
            table_bytes: host.table_bytes(found.id),
            found,
        });
        facts.nodes = nodes.collect();
        Ok(facts)
    }
}
