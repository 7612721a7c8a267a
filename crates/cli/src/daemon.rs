//! `ptlocal daemon`: decides by itself which processes to replicate or migrate.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use ptlocal_daemon::{BadConfig, Entry, Job, Log, Outlets, Overrides, PERIODS, Source};
use ptlocal_policy::Policy;

use crate::options::{Format, Sysroot, seconds};
use crate::output::{note, printable};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// How to decide: auto, wasp, auto-ptm or off, as explained below [default: auto]
    #[arg(long)]
    policy: Option<Policy>,
    /// Thresholds and rules, read again on SIGHUP [default: /etc/ptlocal/daemon.toml, if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Only check the configuration; with --json, print it with its defaults filled in
    #[arg(long, conflicts_with_all = ["dry_run", "record", "replay", "duration"])]
    check: bool,
    /// Log decisions and change nothing; works on any kernel
    #[arg(long)]
    dry_run: bool,
    /// Save the samples in a new file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Decide from saved samples, and change nothing
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["record", "period", "duration", "sysroot"])]
    replay: Option<PathBuf>,
    /// Keep Prometheus metrics in this file, for node_exporter's textfile collector
    #[arg(long, value_name = "FILE", conflicts_with_all = ["check", "replay"])]
    metrics_file: Option<PathBuf>,
    /// Serve Prometheus metrics over HTTP; a port alone is on loopback [default: 127.0.0.1:19478]
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = address)]
    #[arg(num_args = 0..=1, default_missing_value = "19478")]
    #[arg(conflicts_with_all = ["check", "replay"])]
    metrics_listen: Option<SocketAddr>,
    /// The time between samples [default: 1]
    #[arg(long, value_name = "SECONDS", value_parser = seconds(PERIODS))]
    period: Option<f64>,
    /// The time between auto-ptm's migrations [default: 2]
    #[arg(long, value_name = "SECONDS", value_parser = seconds(PERIODS))]
    scan_period: Option<f64>,
    /// Stop after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds(0.0..=1e9))]
    duration: Option<f64>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    sysroot: Sysroot,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = text.parse().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    (on_loopback.or_else(|_| text.parse())).map_err(
        |_| "use a port, or an IP address and a port such as 192.0.2.1:19478 or [::1]:19478",
    )
}

impl Log for Format {
    fn entry(&self, entry: Entry) -> Result<()> {
        self.print(&entry, |entry| format!("{entry}\n"))
    }

    fn note(&self, text: &str) {
        note(printable(text));
    }
}

pub fn main(args: Args) -> Result<()> {
    let job = Job {
        host: &args.sysroot.host()?,
        config: args.config.as_deref(),
        flags: Overrides {
            policy: args.policy,
            period_seconds: args.period,
            scan_seconds: args.scan_period,
        },
        dry_run: args.dry_run,
        record: args.record.as_deref(),
        metrics: Outlets {
            file: args.metrics_file,
            address: args.metrics_listen,
        },
        duration: args.duration.map(Duration::from_secs_f64),
        log: &args.format,
    };
    if args.check {
        let (source, options) = job.load()?;
        if let Some(doubt) = options.doubts.iter().find(|doubt| doubt.is_certain) {
            return Err(BadConfig(doubt.why.clone()).into());
        }
        options.doubts.iter().for_each(|doubt| note(&doubt.why));
        args.format.print(&options, |_| match &source.file {
            Some(file) => format!("{} is valid.\n", printable(file)),
            None => "There is no configuration file, so the defaults apply.\n".into(),
        })?;
    } else if let Some(path) = &args.replay {
        let source = job.config.map(|file| Source::load(job.host, Some(file)));
        ptlocal_daemon::replay(path, source.transpose()?, job.flags, job.log)?;
    } else {
        ptlocal_daemon::run(&job)?;
    }
    Ok(())
}
