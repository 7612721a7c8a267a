//! The `ptlocal` command. Each verb is a module with an `Args` and a `main`.

mod activity;
mod bench;
mod daemon;
mod doctor;
mod estimate;
mod help;
mod inspect;
mod lab;
mod manuals;
mod migrate;
mod model;
mod options;
mod output;
mod probe;
mod run;
mod set;
mod settings;
mod status;
mod top;
mod topology;

use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;
use ptlocal_lab::QemuFault;

const WRONG_USAGE: u8 = 2;

/// Page-table replication for NUMA machines
#[derive(Parser)]
#[command(name = "ptlocal", version, after_help = help::PTLOCAL)]
enum Verb {
    /// Find out whether ptlocal can help on this machine, and what to do next
    #[command(after_help = help::DOCTOR)]
    Doctor(doctor::Args),
    /// Estimate how much of a command's run goes into translating addresses
    #[command(after_help = help::ESTIMATE)]
    Estimate(estimate::Args),
    /// Run a command with the given settings
    #[command(after_help = help::RUN)]
    Run(run::Args),
    /// Change the settings of running processes, a cgroup or a unit
    #[command(after_help = help::SET)]
    Set(set::Args),
    /// Move the page tables of a running process to a node
    #[command(after_help = help::MIGRATE)]
    Migrate(migrate::Args),
    /// Show the system's state, and the replicated processes with their counters
    #[command(after_help = help::STATUS)]
    Status(status::Args),
    /// Show where one process runs, and where its memory and page tables are
    #[command(after_help = help::INSPECT)]
    Inspect(inspect::Args),
    /// Watch the busy and the replicated processes, node by node
    #[command(after_help = help::TOP)]
    Top(top::Args),
    /// Compare the settings on a command, a running service or the built-in workloads
    #[command(after_help = help::BENCH)]
    Bench(bench::Args),
    /// Show the NUMA nodes, and where the tables for their CPUs go
    #[command(after_help = help::TOPOLOGY)]
    Topology(topology::Args),
    /// Measure the latency from each node's CPUs to each node's memory
    #[command(after_help = help::PROBE)]
    Probe(probe::Args),
    /// Watch all processes, and replicate or migrate the tables of those that gain
    #[command(after_help = help::DAEMON)]
    Daemon(daemon::Args),
    /// Run a command on an emulated NUMA machine
    #[command(after_help = help::LAB)]
    Lab(lab::Args),
    /// Model the page walks of a workload or a trace, in cycles
    #[command(after_help = help::MODEL)]
    Model(model::Args),
    /// Write the man pages and the shell completions, for a package
    #[command(hide = true)]
    Manuals(manuals::Args),
}

/// Clap's complaint and its tips, without the usage text that follows them.
fn one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let text = text.strip_prefix("error: ").unwrap_or(&text);
    let paragraphs = text.split("\n\n").filter(|paragraph| {
        !paragraph.starts_with("Usage:") && !paragraph.starts_with("For more information")
    });
    let unwrapped = paragraphs.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    output::printable(&unwrapped.collect::<Vec<_>>().join("; "))
}

fn carry_out(verb: Verb) -> anyhow::Result<ExitCode> {
    match verb {
        Verb::Run(args) => return run::main(args),
        Verb::Lab(args) => return lab::main(args),
        Verb::Model(args) => return model::main(args),
        Verb::Doctor(args) => doctor::main(args)?,
        Verb::Estimate(args) => estimate::main(args)?,
        Verb::Inspect(args) => inspect::main(args)?,
        Verb::Top(args) => top::main(args)?,
        Verb::Bench(args) => bench::main(args)?,
        Verb::Manuals(args) => manuals::main(args)?,
        Verb::Set(args) => set::main(args)?,
        Verb::Migrate(args) => migrate::main(args)?,
        Verb::Status(args) => status::main(args)?,
        Verb::Topology(args) => topology::main(args)?,
        Verb::Probe(args) => probe::main(args)?,
        Verb::Daemon(args) => daemon::main(args)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    ptlocal_lab::guest::run_if_init();
    let verb = match Verb::try_parse() {
        Ok(verb) => verb,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(help) if help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            help.exit()
        }
        Err(error) => {
            output::say(one_line(&error));
            return ExitCode::from(WRONG_USAGE);
        }
    };
    carry_out(verb).unwrap_or_else(|error| {
        output::say(format_args!("{error:#}"));
        match error.downcast_ref() {
            Some(ptlocal_host::Error::BadRequest(_)) => ExitCode::from(WRONG_USAGE),
            _ if error.is::<ptlocal_daemon::BadConfig>() => ExitCode::from(WRONG_USAGE),
            _ if error.is::<QemuFault>() => ExitCode::from(QemuFault::STATUS),
            _ => ExitCode::FAILURE,
        }
    })
}
