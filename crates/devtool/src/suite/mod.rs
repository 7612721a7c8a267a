//! Runs the guests of `tests/guests/*.toml`, and ends with one line that counts their results.

mod guest;
mod libtest;
mod process;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use ptlocal_lab::{Arch, Linux, QemuFault};

use crate::tally::Tally;
use crate::{lab, tap};
use guest::{Format, Run, Tier};

const LOGS: &str = "build/logs";

/// How much of each log of a failed run is shown.
const EXCERPT_LINES: usize = 40;
/// How much of its cause is repeated at the end, which may be all that CI keeps.
const CAUSE_LINES: usize = 12;

/// The lab gets this long beyond a guest's time-out, to stop it and show its console.
const LAB_MARGIN: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, clap::ValueEnum)]
enum Tiers {
    Quick,
    Slow,
    All,
}

/// Run the guests of tests/guests and count their results. Start it at the checkout's top.
#[derive(Parser)]
pub struct Args {
    /// Only the guests whose NAME.ARCH.FLAVOUR contains one of these
    #[arg(value_name = "TEXT")]
    names: Vec<String>,
    /// Which tier to run
    #[arg(long, default_value = "quick")]
    tier: Tiers,
    /// Only the guests of this architecture; may be repeated
    #[arg(long)]
    arch: Vec<Arch>,
    /// Run the guests on this version of Linux, and on no other [default: $PTLOCAL_LINUX]
    #[arg(long, value_name = "VERSION")]
    linux: Option<Linux>,
    /// Read this file instead of tests/guests/*.toml; may be repeated
    #[arg(long)]
    file: Vec<PathBuf>,
    /// Multiply every time-out, for a slow or busy machine
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100))]
    patience: u32,
    /// Print the selected guests, and run nothing
    #[arg(long)]
    list: bool,
    /// Print ARCH-FLAVOUR[@VERSION] of the kernels that they need, and run nothing
    #[arg(long, conflicts_with = "list")]
    kernels: bool,
}

impl Args {
    fn selects(&self, run: &Run) -> bool {
        let tier = match self.tier {
            Tiers::Quick => run.tier == Tier::Quick,
            Tiers::Slow => run.tier == Tier::Slow,
            Tiers::All => true,
        };
        tier && run
            .arch
            .is_none_or(|arch| self.arch.is_empty() || self.arch.contains(&arch))
            && (self.names.is_empty() || self.names.iter().any(|text| run.id.contains(text)))
    }

    fn runs(&self) -> Result<Vec<Run>> {
        let only = Linux::asked_for(self.linux.as_ref())?;
        let mut runs = match &self.file[..] {
            [] => guest::load(&crate::files_in("tests/guests")?, only.as_ref())?,
            files => guest::load(files, only.as_ref())?,
        };
        runs.retain(|run| self.selects(run));
        for text in &self.names {
            ensure!(
                runs.iter().any(|run| run.id.contains(text)),
                "no guest of this tier and architecture has '{text}' in its name; see --list"
            );
        }
        ensure!(
            !runs.is_empty(),
            "there is no guest of this tier and architecture"
        );
        Ok(runs)
    }
}

/// Where a run's standard output and standard error are kept.
fn logs(run: &Run) -> [String; 2] {
    ["out", "err"].map(|stream| format!("{LOGS}/{}.{stream}", run.id))
}

fn read_log(path: &str) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {path}"))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Also says whether the emulation broke the run before any test in it had failed.
fn execute(run: &Run, patience: u32) -> Result<(Tally, bool)> {
    let seconds = u64::from(run.timeout) * u64::from(patience);
    let mut limit = Duration::from_secs(seconds);
    let mut command = match &run.lab {
        Some(machine) => {
            limit += LAB_MARGIN;
            let mut lab = lab::command();
            lab.args(machine)
                .args(["--timeout", &seconds.to_string(), "--"]);
            lab.arg(&run.command[0]);
            lab
        }
        None => Command::new(&run.command[0]),
    };
    let [out, err] = logs(run);
    let create = |path| File::create(path).with_context(|| format!("cannot create {path}"));
    command.args(&run.command[1..]);
    command
        .env("PTLOCAL_TEST_PATIENCE", patience.to_string())
        .env(Linux::VARIABLE, run.linux.to_string())
        .env(QemuFault::CALLER_REPEATS, "1")
        .stdin(Stdio::null())
        .stdout(create(&out)?)
        .stderr(create(&err)?);

    let outcome = process::run(&mut command, limit);
    let stale =
        matches!(outcome, Ok(Some(status)) if status.code() == Some(QemuFault::STATUS.into()));
    let ending = match outcome {
        Ok(Some(status)) if status.success() => None,
        Ok(Some(status)) => Some(format!("ended with {status}")),
        Ok(None) => Some(format!("timed out after {} s", limit.as_secs())),
        Err(error) => Some(format!(
            "cannot run {}: {error}",
            command.get_program().display()
        )),
    };
    let mut tally = match run.format {
        Format::Tap => tap::count(&read_log(&out)?),
        Format::Cargo => libtest::count(&read_log(&out)?),
    };
    let void = stale && !tally.failed.iter().any(|line| line.contains("not ok"));
    // A bad ending is a failure of its own only when no other accounts for it.
    match (ending, tally.failed.last_mut()) {
        (Some(ending), Some(last)) => *last += &format!("; {ending}"),
        (Some(ending), None) => tally.failed.push(ending),
        (None, _) => {}
    }
    Ok((tally, void))
}

fn show_logs(run: &Run, out: &mut impl Write) -> Result<()> {
    for path in logs(run) {
        let text = read_log(&path)?;
        let lines: Vec<&str> = text.lines().collect();
        if !lines.is_empty() {
            writeln!(out, "    the end of {path}:")?;
        }
        for line in &lines[lines.len().saturating_sub(EXCERPT_LINES)..] {
            writeln!(out, "    | {line}")?;
        }
    }
    Ok(())
}

/// The comments that lead up to a run's first failed test, or else the start of its messages.
fn first_cause(run: &Run) -> Result<Vec<String>> {
    let [out, err] = logs(run);
    let (out, err) = (read_log(&out)?, read_log(&err)?);
    let lines: Vec<&str> = out.lines().map(str::trim_start).collect();
    let failure = lines.iter().position(|line| line.starts_with("not ok"));
    let before = &lines[..failure.unwrap_or(0)];
    let start = before.iter().rposition(|line| !line.starts_with('#'));
    let remarks = before[start.map_or(0, |at| at + 1)..].iter().copied();
    let cause = remarks.chain(err.lines()).take(CAUSE_LINES);
    Ok(cause.map(|line| format!("{}: {line}", run.id)).collect())
}

fn run_all(runs: &[Run], patience: u32, out: &mut impl Write) -> Result<Tally> {
    fs::create_dir_all(LOGS).with_context(|| format!("cannot create {LOGS}"))?;
    let width = runs.iter().map(|run| run.id.len()).max().unwrap_or(0);
    let mut total = Tally::default();
    let mut causes = Vec::new();

    for (index, run) in runs.iter().enumerate() {
        write!(out, "[{:2}/{}] {:width$} ", index + 1, runs.len(), run.id)?;
        out.flush()?;
        let start = Instant::now();
        let mut tally = QemuFault::repeat(|| match execute(run, patience) {
            Ok((tally, void)) => (Ok(tally), void),
            Err(error) => (Err(error), false),
        })?;
        // Worded unlike the last line, so that nothing mistakes it for the total.
        let verdict = if tally.failed.is_empty() {
            "ok  "
        } else {
            "FAIL"
        };
        let seconds = start.elapsed().as_secs_f32();
        writeln!(
            out,
            "{verdict} {:4} of {:<4} {seconds:6.1} s",
            tally.passed,
            tally.total()
        )?;
        for line in &tally.skipped {
            writeln!(out, "    {line}")?;
        }
        if !tally.failed.is_empty() {
            show_logs(run, out)?;
            causes.extend(first_cause(run)?);
        }
        for line in &mut tally.failed {
            *line = format!("{}: {line}", run.id);
        }
        total.add(tally);
    }

    writeln!(out, "\nLogs are in {LOGS}/.")?;
    for line in &causes {
        writeln!(out, "    | {line}")?;
    }
    for line in &total.failed {
        writeln!(out, "FAIL {line}")?;
    }
    writeln!(out, "{total}")?;
    Ok(total)
}

pub fn run(args: &Args) -> Result<bool> {
    let runs = args.runs()?;
    let out = &mut io::stdout();
    let names: BTreeSet<&String> = if args.list {
        runs.iter().map(|run| &run.id).collect()
    } else if args.kernels {
        runs.iter().flat_map(|run| &run.kernels).collect()
    } else {
        return Ok(run_all(&runs, args.patience, out)?.failed.is_empty());
    };
    for name in names {
        writeln!(out, "{name}")?;
    }
    Ok(true)
}
