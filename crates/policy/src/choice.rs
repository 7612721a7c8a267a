//! The policies: what each would do for a process if this period were all that there is.

use crate::benefit::Benefit;
use crate::config::Terms;
use crate::placement::Placement;
use crate::plan::{Plan, Steer};
use crate::ranking::Ranking;
use crate::{Machine, Node, NodeId, Policy, Process, Reason, Thresholds};

const MIB: f64 = (1 << 20) as f64;
/// With this share of the copies that `eager` would make, `lazy` has little left to save.
const NEARLY_ALL: f64 = 0.75;

pub(crate) type Choice = (Plan, Reason);

pub(crate) struct Situation<'a> {
    pub machine: &'a Machine,
    pub ranking: &'a Ranking,
    pub terms: &'a Terms<'a>,
    /// With the figures of its whole service.
    pub process: &'a Process,
    pub benefit: &'a Benefit,
    pub placement: &'a Placement,
    /// What is being done now.
    pub plan: &'a Plan,
}

/// What `auto` has learnt from the replicas of a process.
pub(crate) struct Experience {
    /// Why copies are not to be tried for now.
    pub copies_barred: Option<Reason>,
    pub upper_barred: bool,
    /// `lazy` keeps filling, and `eager` would stop that.
    pub try_eager: bool,
}

impl Situation<'_> {
    pub fn choose(&self, experience: &Experience) -> Choice {
        let chosen = if self.process.cpu.is_empty() {
            Err(Reason::Idle)
        } else if !self.machine.has_a_choice() {
            match self.terms.policy == Policy::Auto && !self.process.has_vm {
                true => self.filter(experience, Reason::OneNode),
                false => Err(Reason::OneNode),
            }
        } else {
            match self.terms.policy {
                Policy::Auto if self.process.has_vm => self.virtual_machine(experience),
                Policy::Auto => self.auto(experience),
                Policy::Wasp => self.wasp(),
                Policy::AutoPtm => self.auto_ptm(),
                Policy::Off => Err(Reason::Configured),
            }
        };
        // It costs nothing to keep, and the guest would have to fault all its pages in again.
        let stays = matches!(self.plan, Plan::KvmMigrate(_))
            && self.process.has_vm
            && self.terms.policy == Policy::Auto;
        let otherwise = if stays { self.plan } else { &Plan::Off };
        chosen.unwrap_or_else(|reason| self.way_home().unwrap_or((otherwise.clone(), reason)))
    }

    /// Tables that were sent away from a load must not be left there.
    fn way_home(&self) -> Option<Choice> {
        let home = self.ranking.home(self.placement.last_node()?);
        let allowed = self.process.allowed_nodes.as_ref();
        let is_away = self.plan.destination()? != home
            && allowed.is_none_or(|allowed| allowed.contains(&home));
        is_away.then(|| (self.moving(home), Reason::ComingHome))
    }

    fn moving(&self, node: NodeId) -> Plan {
        match self.process.has_vm {
            true => Plan::KvmMigrate(node),
            false => Plan::Migrate(node),
        }
    }

    fn wasp(&self) -> Result<Choice, Reason> {
        self.passes_steps()?;
        match self.process.has_vm && !self.machine.grouped {
            true => Ok((Plan::KvmReplicate, Reason::TlbMisses)),
            false => Ok((Plan::Eager(self.steer()), Reason::TlbMisses)),
        }
    }

    fn auto_ptm(&self) -> Result<Choice, Reason> {
        let node = self.placement.node().ok_or(Reason::SeveralNodes)?;
        let best = self.best(node).filter(|_| !self.machine.grouped);
        self.migration(best.ok_or(Reason::OneNode)?)
    }

    /// The same faults made its own tables and its guest's, so the former tell where the latter are.
    fn virtual_machine(&self, experience: &Experience) -> Result<Choice, Reason> {
        if self.machine.grouped {
            return Err(Reason::OneNode);
        }
        if let Some(node) = self.placement.home() {
            return self.bring_home(node);
        }
        self.gains_from_walks()?;
        experience
            .copies_barred
            .map_or(Ok((Plan::KvmReplicate, Reason::TlbMisses)), Err)
    }

    fn bring_home(&self, node: NodeId) -> Result<Choice, Reason> {
        let choice = self.migration(self.ranking.home(node));
        match self.gains_from_walks() {
            // They are in place, by the plan in force or by themselves.
            Err(Reason::EquallyNear)
                if choice.as_ref().is_err()
                    || choice.as_ref().is_ok_and(|(plan, _)| plan == self.plan) =>
            {
                choice
            }
            gains => gains.and(choice),
        }
    }

    fn auto(&self, experience: &Experience) -> Result<Choice, Reason> {
        // From a loaded node it is steered away and not moved, as that can be taken back at once.
        let is_best = |&node: &NodeId| {
            !self.machine.grouped && self.best(node) == Some(self.ranking.home(node))
        };
        // A migration saves no IPIs.
        let filters = self.in_storm() && !experience.upper_barred;
        if let Some(node) = self.placement.home().filter(is_best).filter(|_| !filters) {
            return self.bring_home(node);
        }
        let no_copies = match (self.gains_from_walks(), experience.copies_barred) {
            (Ok(()), None) => return Ok(self.copies(experience)),
            (Err(reason), _) | (_, Some(reason)) => reason,
        };
        self.filter(experience, no_copies)
    }

    /// For a process that gets no copies, and without a storm is left alone for the reason `calm`.
    fn filter(&self, experience: &Experience, calm: Reason) -> Result<Choice, Reason> {
        match (self.in_storm(), experience.upper_barred) {
            (false, _) => Err(calm),
            (true, true) => Err(Reason::FilterUseless),
            (true, false) => Ok((Plan::Upper, Reason::Shootdowns)),
        }
    }

    fn gains_from_walks(&self) -> Result<(), Reason> {
        let (thresholds, benefit) = (self.terms.thresholds, self.benefit);
        if thresholds.has_own_steps() {
            return self.passes_steps();
        }
        let passed = !matches!(self.plan, Plan::Off | Plan::Upper);
        if benefit.estimated && self.process.total_cpu() <= self.lowered(thresholds.cpu, passed) {
            Err(Reason::LittleCpu)
        } else if benefit.uncached == 0.0 {
            Err(Reason::SmallWorkingSet)
        } else if Benefit::pays(
            benefit.walks / self.lowered(1.0, passed),
            thresholds.least_gain,
        ) {
            Ok(())
        } else if !benefit.has_far_tables {
            Err(Reason::EquallyNear)
        } else {
            Err(Reason::LittleGain)
        }
    }

    /// In `eager` every node shares every table, so no shootdown is filtered.
    fn copies(&self, experience: &Experience) -> Choice {
        if self.in_storm() {
            (Plan::Lazy(self.steer()), Reason::Shootdowns)
        } else if matches!(self.plan, Plan::Eager(_)) {
            (Plan::Eager(self.steer()), Reason::TlbMisses)
        } else if experience.try_eager {
            (Plan::Eager(self.steer()), Reason::SharedGrowth)
        } else {
            (Plan::Lazy(self.steer()), Reason::TlbMisses)
        }
    }

    fn migration(&self, best: NodeId) -> Result<Choice, Reason> {
        let misplaced = match &self.process.tables {
            Some(tables) => {
                let there = tables.by_node.get(&best).copied().unwrap_or(0) as f64;
                let allowed = self.terms.thresholds.remote_share * tables.total();
                tables.top_node != best || tables.total() - there > allowed
            }
            // Linux puts a table on the node that first needs it.
            None => self.placement.visited.iter().any(|&other| other != best),
        };
        // The setting also keeps later tables there, and a private root: it stays while they count.
        if misplaced || *self.plan == self.moving(best) {
            Ok((self.moving(best), Reason::RemoteTables))
        } else {
            Err(Reason::TablesInPlace)
        }
    }

    /// WASP's first two steps, or what stands in for them without counters.
    fn passes_steps(&self) -> Result<(), Reason> {
        let (process, thresholds) = (self.process, self.terms.thresholds);
        let passed = !matches!(self.plan, Plan::Off | Plan::Upper);
        let step = |figure: f64, threshold: f64, otherwise| {
            let above = figure > self.lowered(threshold, passed);
            above.then_some(()).ok_or(otherwise)
        };
        if let Some(counted) = process.counted {
            step(
                counted.accesses,
                thresholds.access_rate,
                Reason::FewAccesses,
            )?;
            step(counted.miss_rate(), thresholds.miss_rate, Reason::FewMisses)
        } else {
            let size = process.working_set_bytes(self.machine.page_bytes) as f64 / MIB;
            step(process.total_cpu(), thresholds.cpu, Reason::LittleCpu)?;
            step(size, thresholds.working_set_mib, Reason::SmallWorkingSet)
        }
    }

    fn in_storm(&self) -> bool {
        let passed = matches!(self.plan, Plan::Upper | Plan::Lazy(_));
        let threshold = self.lowered(self.terms.thresholds.shootdown_rate, passed);
        let is_tuned = self.terms.thresholds.shootdown_rate != Thresholds::default().shootdown_rate;
        let gain = self.benefit.ipis / self.lowered(1.0, passed);
        self.process.shootdown_demand().unwrap_or(0.0) > threshold
            && (is_tuned || Benefit::pays(gain, self.terms.thresholds.least_gain))
    }

    fn lowered(&self, threshold: f64, passed: bool) -> f64 {
        threshold * (1.0 - f64::from(passed) * self.terms.thresholds.hysteresis)
    }

    fn best(&self, from: NodeId) -> Option<NodeId> {
        let allowed = self.process.allowed_nodes.as_ref();
        match self.terms.policy {
            Policy::Auto => self.ranking.safest(from, allowed),
            _ => self.ranking.best(from, allowed),
        }
    }

    /// With `auto`, nodes that the firmware puts side by side share the first one's replica.
    fn route(&self, from: &Node) -> Option<NodeId> {
        let best = self.best(from.id)?;
        let limit =
            f64::from(*from.distances.get(&best)?) * (1.0 + self.terms.thresholds.near_margin);
        let is_near = |&(&to, &distance): &(&NodeId, &u32)| {
            f64::from(distance) <= limit && self.best(to) == Some(to)
        };
        let shares = self.terms.policy == Policy::Auto && best == from.table_node;
        // A firmware that knows no node to be far says nothing of which are near.
        let knows = from
            .distances
            .values()
            .any(|&distance| f64::from(distance) > limit);
        let first = from
            .distances
            .iter()
            .find(is_near)
            .filter(|_| shares && knows);
        Some(first.map_or(best, |(&to, _)| to))
    }

    /// WASP's third step. It covers nodes that the process may run on later.
    fn steer(&self) -> Steer {
        // A node that `nodes` leaves out has no replica to be steered to.
        let is_given = |name| self.process.set_by_user(name) || self.terms.set.contains_key(name);
        if is_given("steer") || is_given("nodes") {
            return Steer::new();
        }
        let allowed = self.process.allowed_nodes.as_ref();
        let nodes = self.machine.nodes.iter().filter(|node| {
            self.placement.visited.contains(&node.id)
                || allowed.is_none_or(|allowed| allowed.contains(&node.table_node))
        });
        nodes
            .filter_map(|node| Some((node, self.route(node)?)))
            .filter(|(node, best)| *best != node.table_node)
            .map(|(node, best)| (node.id, best))
            .collect()
    }

    /// Whether every node that it runs on has copied nearly every table that is remote to it.
    pub fn shares_its_tables(&self) -> bool {
        let others = self.process.cpu.len().saturating_sub(1) as f64;
        let known = self.process.tables.as_ref().zip(self.process.replicas);
        known.is_some_and(|(tables, replicas)| {
            let all = tables.leaves as f64 * others;
            all > 0.0 && replicas.copy_pages as f64 >= NEARLY_ALL * all
        })
    }
}
