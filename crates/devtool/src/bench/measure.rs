//! Runs a row's workload as often as it takes to judge its figure.

use std::collections::HashMap;
use std::process::Command;
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use ptlocal_lab::{Arch, QemuFault};
use ptlocal_timing::Interval;

use crate::bench::Args;
use crate::bench::row::Row;
use crate::figures::Printed;
use crate::lab::{self, Lab};

/// A machine may take 2 GB of the host's memory.
const MOST_AT_ONCE: usize = 4;

/// One boot. The cells that need the same one share its output.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Run {
    /// `None` on this machine.
    flavour: Option<String>,
    machine: String,
    words: Vec<String>,
    input: String,
}

/// What a boot printed, or why it failed.
type Outcome = Result<String, String>;

impl Run {
    /// Its machine is one thread of QEMU and goes by its own clock, so others do not disturb it.
    fn has_own_clock(&self) -> bool {
        self.machine.split(' ').any(|flag| flag == "--icount")
    }

    /// Fails only if QEMU keeps breaking it.
    fn boot(&self, arch: Arch) -> Result<Outcome> {
        let output = match self.flavour.clone() {
            Some(flavour) => {
                Lab { arch, flavour }.run(self.machine.split_whitespace(), &self.words, &self.input)
            }
            None => lab::boot(
                lab::with_workloads(&mut Command::new("sh"), arch)?.args(&self.words[1..]),
                "",
            ),
        };
        match output {
            Err(error) if error.is::<QemuFault>() => Err(error),
            output => Ok(output.map_err(|error| format!("{error:#}"))),
        }
    }
}

pub struct Cell {
    pub figure: f64,
    /// What the target is for: the figure, or its ratio to stock's.
    pub judged: f64,
    /// Half of that value's 95% interval. It is 0 after one round.
    pub spread: f64,
    pub rounds: usize,
}

pub struct Measurer<'a> {
    pub args: &'a Args,
    outputs: HashMap<Run, Vec<Outcome>>,
}

impl<'a> Measurer<'a> {
    pub fn new(args: &'a Args) -> Self {
        let outputs = HashMap::new();
        Self { args, outputs }
    }

    fn plan(&self, row: &Row, column: &str) -> Run {
        let Row {
            prefix, settings, ..
        } = row;
        let command = format!("{} {}", row.program, row.command);
        let command = command.trim_start();
        let (flavour, boot) = match column {
            "stock" if self.args.demo => (&self.args.flavour[..], "--append ptlocal.enabled=0"),
            "stock" => ("stock", ""),
            _ => (&self.args.flavour[..], &row.boot[..]),
        };
        let shell = |script: String| vec!["sh".into(), "-ec".into(), script];
        let words = match column {
            // A VM that can migrate has no shell.
            _ if row.input.is_some() => {
                let command = format!("build/{}/workloads/{command}", self.args.arch);
                command.split(' ').map(Into::into).collect()
            }
            "stock" | "patched" => shell(format!("{prefix} {command}")),
            "daemon" => shell(format!("ptlocal daemon >&2 & {prefix} {command}")),
            mode => shell(format!(
                "{prefix} ptlocal run --replicate {mode} {settings} -- {command}"
            )),
        };
        Run {
            flavour: (!row.host).then(|| flavour.into()),
            machine: format!("{} {} {boot}", row.machine, row.flags),
            words,
            input: row.input.clone().unwrap_or_default(),
        }
    }

    /// Makes the boots that `rows` are sure to need and that can run side by side, one on each core.
    pub fn boot_ahead(&mut self, rows: &[Row]) -> Result<()> {
        let mut wanted = Vec::new();
        for row in rows {
            for column in &row.columns {
                let run = self.plan(row, column);
                let done = self.outputs.get(&run).map_or(0, Vec::len);
                for round in done..self.fewest_rounds(row, column) {
                    if run.has_own_clock()
                        && wanted.iter().all(|(is, at, _)| (is, *at) != (&run, round))
                    {
                        wanted.push((run.clone(), round, format!("{}: {column}", row.command)));
                    }
                }
            }
        }

        let (arch, wanted) = (self.args.arch, Mutex::new(wanted.into_iter()));
        let outputs = Mutex::new(&mut self.outputs);
        let next = || wanted.lock().unwrap().next();
        let work = || {
            while let Some((run, round, name)) = next() {
                eprintln!("==> {name}, round {}", round + 1);
                let outcome = run.boot(arch)?;
                outputs
                    .lock()
                    .unwrap()
                    .entry(run)
                    .or_default()
                    .push(outcome);
            }
            Ok(())
        };
        let cores = thread::available_parallelism()?.get().min(MOST_AT_ONCE);
        thread::scope(|scope| {
            let workers = Vec::from_iter((0..cores).map(|_| scope.spawn(work)));
            workers.into_iter().try_for_each(|it| it.join().unwrap())
        })
    }

    /// A target needs a spread, and so two rounds.
    fn fewest_rounds(&self, row: &Row, column: &str) -> usize {
        let is_judged = row.bound(column).is_some() || column == "stock" && !row.require.is_empty();
        let rounds = row
            .rounds
            .max(1 + usize::from(is_judged && !self.args.demo));
        rounds
            .min(self.args.rounds.into())
            .min(row.most_rounds.unwrap_or(rounds))
    }

    fn printed(&mut self, row: &Row, column: &str, round: usize) -> Result<Printed> {
        let run = self.plan(row, column);
        let outputs = self.outputs.entry(run.clone()).or_default();
        while outputs.len() <= round {
            eprintln!("==> {}: {column}, round {}", row.command, outputs.len() + 1);
            outputs.push(run.boot(self.args.arch)?);
        }
        let output = outputs[round].as_ref().map_err(|why| anyhow!("{why}"))?;
        Ok(Printed::parse(output, &row.step))
    }

    /// In `formula`, a key stands for its mean over `rounds`, and `stock_KEY` for that of stock.
    fn evaluate(
        &mut self,
        formula: &str,
        row: &Row,
        column: &str,
        rounds: &[usize],
    ) -> Result<f64> {
        let mut failure = None;
        let mut mean = |key: &str, _: Vec<f64>| {
            let (column, key) = key
                .strip_prefix("stock_")
                .map_or((column, key), |key| ("stock", key));
            let values = rounds
                .iter()
                .map(|&round| self.printed(row, column, round)?.get(key));
            let sum = values
                .sum::<Result<f64>>()
                .map_err(|error| failure = Some(error));
            Some(sum.ok()? / rounds.len() as f64)
        };
        let value = fasteval::ez_eval(formula, &mut mean);
        value.map_err(|error| {
            failure.unwrap_or_else(|| anyhow!("cannot evaluate '{formula}': {error}"))
        })
    }

    fn judged(&mut self, row: &Row, column: &str, rounds: &[usize]) -> Result<f64> {
        let mut figure = |column| self.evaluate(&row.figure, row, column, rounds);
        Ok(figure(column)?
            / if row.relative && column != "stock" {
                figure("stock")?
            } else {
                1.0
            })
    }

    fn after(&mut self, row: &Row, column: &str, rounds: usize) -> Result<Cell> {
        if let Some(valid) = &row.valid {
            let holds = self.evaluate(valid, row, column, &[rounds - 1])? != 0.0;
            ensure!(holds, "the run means nothing unless {valid}");
        }
        let all = Vec::from_iter(0..rounds);
        let (figure, judged) = (
            self.evaluate(&row.figure, row, column, &all)?,
            self.judged(row, column, &all)?,
        );
        let needed = if row.bound(column).is_some() {
            judged
        } else {
            figure
        };
        ensure!(needed.is_finite(), "nothing was measured");

        // The jackknife, which also serves for a ratio of means.
        let mut spread = 0.0;
        if rounds > 1 {
            let without =
                |round| self.judged(row, column, &[&all[..round], &all[round + 1..]].concat());
            let interval =
                Interval::of_mean(&(0..rounds).map(without).collect::<Result<Vec<_>>>()?);
            spread = (interval.high - interval.mean) * (rounds - 1) as f64;
        }
        Ok(Cell {
            figure,
            judged,
            spread,
            rounds,
        })
    }

    /// Repeats until the spread is within the distance to the target, on whichever side of it.
    pub fn cell(&mut self, row: &Row, column: &str) -> Result<Cell> {
        let bound = row.bound(column);
        let mut rounds = 0;
        loop {
            rounds += 1;
            let cell = self
                .after(row, column, rounds)
                .with_context(|| format!("{}, {column}", row.label))?;
            let is_settled = match bound.map(|bound| bound.margin(cell.judged)) {
                None => true,
                Some(margin) if rounds == 1 => self.args.demo && margin >= 0.0,
                Some(margin) => cell.spread <= margin.abs(),
            };
            if (is_settled && rounds >= self.fewest_rounds(row, column))
                || rounds >= self.args.rounds.into()
                || row.most_rounds == Some(rounds)
            {
                return Ok(cell);
            }
        }
    }
}
