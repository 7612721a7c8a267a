//! What the policy answers, with the figures behind it: as data, and in words.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::tracked::Period;
use crate::{Benefit, NodeId, Policy, Process, Tables, Values};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Decision {
    /// Of the sample.
    pub time: f64,
    pub pid: u32,
    pub start: u64,
    pub name: String,
    pub policy: Policy,
    /// The rule that matches the process, counted from 1.
    pub rule: Option<usize>,
    pub action: Action,
    pub reason: Reason,
    /// The settings to write, in one request. Empty for [`Action::Leave`] only.
    pub changes: Values,
    pub figures: Figures,
}

/// From `Off` on, each does more than the one before.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Nothing is done, and nothing was.
    Leave,
    /// The values of a rule are set, or taken back.
    Set,
    Off,
    Migrate,
    #[serde(rename = "kvm-migrate")]
    KvmMigrate,
    Upper,
    Lazy,
    Eager,
    #[serde(rename = "kvm-replicate")]
    KvmReplicate,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    TlbMisses,
    SharedGrowth,
    RemoteTables,
    Shootdowns,
    Idle,
    FewAccesses,
    FewMisses,
    LittleCpu,
    SmallWorkingSet,
    TablesInPlace,
    SeveralNodes,
    OneNode,
    Fills,
    FilterUseless,
    Budget,
    SetByUser,
    Configured,
    LittleGain,
    EquallyNear,
    DidNotPay,
    ComingHome,
    Colocated,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Counters,
    /// CPU time and the size of the working set stand in for counters.
    Estimate,
}

/// The fastest place for the tables of the CPUs of one node.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Route {
    pub from: NodeId,
    pub to: NodeId,
    /// `None` if the firmware's distances decided.
    pub ns: Option<f64>,
    pub local_ns: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Figures {
    /// `None` if the process was idle.
    pub basis: Option<Basis>,
    pub cpu: BTreeMap<NodeId, f64>,
    pub access_rate: Option<f64>,
    pub miss_rate: Option<f64>,
    pub working_set_bytes: u64,
    pub shootdown_rate: Option<f64>,
    pub fill_rate: Option<f64>,
    pub tables: Option<Tables>,
    /// For each node in `cpu`.
    pub routes: Vec<Route>,
    /// Of its whole service. Only `auto` weighs, and only while the process is busy.
    pub benefit: Option<Benefit>,
    /// What the process counts for in the budget after this decision.
    pub charged_bytes: u64,
    pub budget_bytes: u64,
}

impl Figures {
    pub(crate) fn new(
        process: &Process,
        period: &Period,
        benefit: Option<Benefit>,
        charged_bytes: u64,
    ) -> Figures {
        let nodes = period.machine.nodes.iter();
        let routes = nodes.filter(|node| process.cpu.contains_key(&node.id));
        let routes = routes.filter_map(|node| {
            let best = period.ranking.best(node.id, process.allowed_nodes.as_ref());
            Some(period.ranking.route(node, best?))
        });
        let basis = process.counted.map_or(Basis::Estimate, |_| Basis::Counters);
        Figures {
            basis: (!process.cpu.is_empty()).then_some(basis),
            cpu: process.cpu.clone(),
            access_rate: process.counted.map(|counted| counted.accesses),
            miss_rate: process.counted.map(|counted| counted.miss_rate()),
            working_set_bytes: process.working_set_bytes(period.machine.page_bytes),
            shootdown_rate: process.shootdown_demand(),
            fill_rate: process.fills_per_cpu_second(),
            tables: process.tables.clone(),
            routes: routes.collect(),
            benefit,
            charged_bytes,
            budget_bytes: period.budget_bytes,
        }
    }
}

impl Display for Action {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase().replace("kvm", "kvm-"))
    }
}

impl Display for Reason {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.pad(match self {
            Reason::TlbMisses => "it walks its tables often",
            Reason::SharedGrowth => "every node soon uses the memory that it maps",
            Reason::RemoteTables => "it runs on one node, and its tables are not on the fastest",
            Reason::Shootdowns => "it causes many TLB shootdowns",
            Reason::Idle => "it is idle",
            Reason::FewAccesses => "it accesses memory seldom",
            Reason::FewMisses => "it misses the TLB seldom",
            Reason::LittleCpu => "it uses little CPU time",
            Reason::SmallWorkingSet => "its working set is small",
            Reason::TablesInPlace => "its tables are on the fastest node",
            Reason::SeveralNodes => "it runs on several nodes",
            Reason::OneNode => "there is no other node for its tables",
            Reason::Fills => "its replicas caused too many page faults",
            Reason::FilterUseless => "its CPUs use the same pages, so few shootdowns were saved",
            Reason::Budget => "the memory budget is used up",
            Reason::SetByUser => "a user has chosen for it",
            Reason::Configured => "the configuration says so",
            Reason::LittleGain => "the gain would not cover the cost",
            Reason::EquallyNear => "no node is clearly faster for its tables",
            Reason::DidNotPay => "its replicas did not make it faster",
            Reason::ComingHome => "its tables must not stay on another node",
            Reason::Colocated => "it grows in a guest while others take memory too",
        })
    }
}

fn list<T>(items: impl IntoIterator<Item = T>, word: impl Fn(T) -> String) -> String {
    items.into_iter().map(word).collect::<Vec<_>>().join(",")
}

impl Display for Route {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}>{}", self.from, self.to)?;
        match self.ns.zip(self.local_ns) {
            None => write!(f, ":firmware"),
            Some((ns, local)) if ns == local => write!(f, ":{ns:.0}ns"),
            Some((ns, local)) => write!(f, ":{ns:.0}ns(local:{local:.0}ns)"),
        }
    }
}

/// `NAME=VALUE` words, less those that are not known.
impl Display for Figures {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mib = |bytes: u64| bytes as f64 / f64::from(1 << 20);
        let percent = |share: f64| format!("{:.1}%", 100.0 * share);
        let whole = |rate: f64| format!("{rate:.0}");
        let cpu = list(&self.cpu, |(node, cores)| format!("{node}:{cores:.2}"));
        let tables = self.tables.as_ref().map(|tables| {
            let used = tables.by_node.iter().filter(|(_, count)| **count > 0);
            let counts = list(used, |(node, count)| format!("{node}:{count}"));
            format!("{counts} top_node={}", tables.top_node)
        });
        let (charged, budget) = (mib(self.charged_bytes), mib(self.budget_bytes));
        let size = mib(self.working_set_bytes);
        let words = [
            ("basis", self.basis.map(|b| format!("{b:?}").to_lowercase())),
            ("cpu", Some(cpu)),
            ("access_rate", self.access_rate.map(whole)),
            ("miss_rate", self.miss_rate.map(|rate| format!("{rate:.4}"))),
            ("working_set_mib", Some(format!("{size:.1}"))),
            ("shootdown_rate", self.shootdown_rate.map(whole)),
            ("fill_rate", self.fill_rate.map(whole)),
            ("tables", tables),
            ("routes", Some(list(&self.routes, Route::to_string))),
            (
                "gain",
                self.benefit.map(|is| {
                    percent(is.walks + is.ipis) + if is.estimated { "(estimated)" } else { "" }
                }),
            ),
            (
                "cost",
                self.benefit.map(|is| percent(is.cost) + "(estimated)"),
            ),
            ("budget_mib", Some(format!("{charged:.1}/{budget:.1}"))),
        ];
        let known = words.into_iter().filter_map(|(name, value)| {
            let value = value.filter(|value| !value.is_empty())?;
            Some(format!("{name}={value}"))
        });
        f.pad(&known.collect::<Vec<_>>().join(" "))
    }
}

/// One line, whatever the process calls itself.
impl Display for Decision {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{:.1}s {} {:?}:", self.time, self.pid, self.name)?;
        if self.changes.is_empty() {
            write!(f, " left alone")?;
        }
        for (name, value) in &self.changes {
            write!(f, " {name}={}", value.escape_debug())?;
        }
        write!(f, ", as {}", self.reason)?;
        if let Some(rule) = self.rule {
            write!(f, " (rule {rule})")?;
        }
        write!(f, "; {}", self.figures)
    }
}
