//! Runs a command under each of several settings, in rounds, and compares their wall-clock times.

use anyhow::{Context, Result};
use ptlocal_host::{Host, Name, Request, Target};
use serde::Serialize;

use crate::{Interval, Program, program, workloads};

pub const BASELINE: &str = "off";
/// The baseline a second time. Its ratio is 1 but for noise, and so shows how much of that there is.
pub const CONTROL: &str = "off, again";
pub const DAEMON: &str = "the daemon";
pub const DEFAULT_SETTINGS: [&str; 4] = [
    "replicate=upper",
    "replicate=lazy",
    "replicate=eager",
    "migrate=on",
];

#[derive(Serialize)]
pub struct Report {
    pub kernel: String,
    pub cpu: Option<String>,
    /// Those with CPUs.
    pub nodes: usize,
    /// The system's mode for transparent huge pages.
    pub huge_pages: Option<String>,
    pub emulated: bool,
    pub rounds: usize,
    /// What a reader must know before trusting the figures.
    pub notes: Vec<String>,
    pub workloads: Vec<Workload>,
}

#[derive(Serialize)]
pub struct Workload {
    pub name: String,
    pub command: String,
    /// The baseline is first.
    pub settings: Vec<Outcome>,
}

#[derive(Default, Serialize)]
pub struct Outcome {
    pub setting: String,
    /// For each round.
    pub seconds: Vec<f64>,
    /// The baseline's time divided by this one's. `None` for the baseline.
    pub speedup: Option<Interval>,
    /// For a running service, in place of those two: its figure in each round, and that over the baseline's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub figures: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ratio: Option<Interval>,
}

impl Outcome {
    pub fn mean_seconds(&self) -> f64 {
        Interval::geometric_mean(&self.seconds)
    }

    /// The figure of each round, and the ratio to the baseline.
    pub fn results(&self) -> (&[f64], Option<Interval>) {
        match self.figures.is_empty() {
            true => (&self.seconds, self.speedup),
            false => (&self.figures, self.ratio),
        }
    }

    /// The names of those two.
    pub fn headings(&self) -> [&'static str; 2] {
        if self.figures.is_empty() {
            ["Seconds", "Speed-up"]
        } else {
            ["Figure", "Ratio"]
        }
    }

    pub fn verdict(&self) -> &'static str {
        let [above, below] = if self.figures.is_empty() {
            ["faster", "slower"]
        } else {
            ["higher", "lower"]
        };
        match self.results().1 {
            None => "baseline",
            Some(ratio) if ratio.low > 1.0 => above,
            Some(ratio) if ratio.high < 1.0 => below,
            Some(_) => "no clear difference",
        }
    }
}

/// Parses `NAME=VALUE` words.
pub fn setting(text: &str) -> Result<Request, String> {
    let pairs = text.split_whitespace().map(|word| word.split_once('='));
    let pairs = pairs
        .collect::<Option<Vec<_>>>()
        .filter(|pairs| !pairs.is_empty());
    let pairs = pairs.ok_or("use NAME=VALUE words, such as replicate=lazy")?;
    Request::parse(pairs).map_err(|error| error.to_string())
}

/// The settings to compare, each as a request that also undoes all the others.
pub struct Plan(Vec<(String, Request)>);

impl Plan {
    /// Without ptlocal in the kernel, `settings` must be empty. Fails unless each can be applied.
    pub fn new(host: &Host, settings: &[Request]) -> Result<Plan> {
        let plan = Plan::unchecked(host, settings);
        plan.0
            .iter()
            .try_for_each(|(_, request)| adopt(host, request))?;
        Ok(plan)
    }

    /// The same, without trying them on this process.
    pub fn unchecked(host: &Host, settings: &[Request]) -> Plan {
        let is_supported = host.require_ptlocal().is_ok();
        let complete = |own: &Request| {
            let value = |name: Name| {
                let is_compared = settings.iter().any(|any| any.get(name).is_some());
                let neutral = match name {
                    // As a user's values, these two also keep the daemon away.
                    Name::Replicate | Name::Migrate => is_supported.then_some("off"),
                    _ if Name::modes().any(|mode| mode == name) => is_compared.then_some("off"),
                    _ => is_compared.then_some("default"),
                };
                name.parse(own.get(name).or(neutral)?).ok()
            };
            Request(Name::ALL.into_iter().filter_map(value).collect())
        };
        let plain = [BASELINE, CONTROL].map(|label| (label.into(), complete(&Request(Vec::new()))));
        let chosen = settings.iter().map(|own| (own.to_string(), complete(own)));
        Plan(plain.into_iter().chain(chosen).collect())
    }

    /// Those of the settings that it changes.
    pub(crate) fn names(&self) -> Vec<Name> {
        Name::ALL
            .into_iter()
            .filter(|&name| self.0[0].1.get(name).is_some())
            .collect()
    }

    /// Adds a row in which the daemon decides.
    pub fn with_daemon(mut self) -> Result<Plan> {
        let open = Request::parse(self.names().iter().map(|name| (name.key(), "default")))?;
        self.0.push((DAEMON.into(), open));
        Ok(self)
    }

    /// Each round has every setting once, in a fresh random order. `begins` is told its number.
    pub(crate) fn shuffled(
        &self,
        rounds: usize,
        begins: impl Fn(usize),
        once: impl Fn(&Request) -> Result<f64>,
    ) -> Result<Vec<Vec<f64>>> {
        let once = |index: usize| {
            once(&self.0[index].1).with_context(|| format!("with '{}'", self.0[index].0))
        };
        // To warm the caches.
        once(0)?;
        let mut figures = vec![Vec::new(); self.0.len()];
        let mut order = Vec::from_iter(0..self.0.len());
        for round in 1..=rounds {
            begins(round);
            fastrand::shuffle(&mut order);
            for &index in &order {
                figures[index].push(once(index)?);
            }
        }
        Ok(figures)
    }

    pub(crate) fn outcomes(&self, figures: Vec<Vec<f64>>, is_live: bool) -> Vec<Outcome> {
        let outcome = |(index, own): (usize, &Vec<f64>)| {
            let setting = self.0[index].0.clone();
            let ratio = |above, below| (index > 0).then(|| Interval::of_ratio(above, below));
            match is_live {
                true => Outcome {
                    setting,
                    figures: own.clone(),
                    ratio: ratio(own, &figures[0]),
                    ..Outcome::default()
                },
                false => Outcome {
                    setting,
                    seconds: own.clone(),
                    speedup: ratio(&figures[0], own),
                    ..Outcome::default()
                },
            }
        };
        figures.iter().enumerate().map(outcome).collect()
    }

    pub fn run(
        &self,
        host: &Host,
        program: &Program,
        rounds: usize,
        begins: impl Fn(usize),
    ) -> Result<Vec<Outcome>> {
        let times = self.shuffled(rounds, begins, |request| {
            adopt(host, request)?;
            program::time(&mut program.command(), drop)
        });
        Ok(self.outcomes(times?, false))
    }

    /// The same for one of [`workloads::placements`], which times itself.
    pub fn run_placed(
        &self,
        host: &Host,
        program: &Program,
        megabytes: u64,
        rounds: usize,
        begins: impl Fn(usize),
    ) -> Result<Vec<Outcome>> {
        let times = self.shuffled(rounds, begins, |request| {
            adopt(host, request)?;
            workloads::time_placed(
                program,
                megabytes,
                request.get(Name::Replicate) == Some("default"),
            )
        });
        Ok(self.outcomes(times?, false))
    }
}

/// The command inherits this process's settings, so nothing but the command is timed.
fn adopt(host: &Host, request: &Request) -> Result<()> {
    if !request.0.is_empty() {
        host.apply(Target::Own, request)?;
    }
    Ok(())
}

impl Report {
    /// Describes the machine, and has no workloads yet.
    pub fn new(host: &Host, rounds: usize) -> Result<Report> {
        let nodes = host.topology()?.nodes_with_cpus().count();
        let emulated = crate::is_emulated(host);
        let notes = [
            (emulated, crate::EMULATED),
            (
                host.require_ptlocal().is_err(),
                "this kernel has no ptlocal, so only the noise between equal runs is measured",
            ),
            (
                host.is_disabled(),
                "ptlocal is disabled, so no setting has any effect",
            ),
            (
                nodes < 2,
                "only one node has CPUs, so a setting can only save shootdowns",
            ),
        ];
        let kernel = std::fs::read_to_string(host.path("proc/sys/kernel/osrelease"));
        Ok(Report {
            kernel: kernel.unwrap_or_default().trim().into(),
            cpu: host.cpu_name(),
            nodes,
            huge_pages: host.huge_pages().map(|system| system.mode),
            emulated,
            rounds,
            notes: notes
                .iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, note)| note.to_string())
                .collect(),
            workloads: Vec::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_needs_the_whole_interval_on_one_side() {
        let verdict = |low, high| {
            let speedup = Some(Interval {
                mean: (low + high) / 2.0,
                low,
                high,
            });
            Outcome {
                speedup,
                ..Outcome::default()
            }
            .verdict()
        };
        assert_eq!(
            [verdict(1.01, 1.2), verdict(0.99, 1.9), verdict(0.5, 0.99)],
            ["faster", "no clear difference", "slower"]
        );
    }
}
