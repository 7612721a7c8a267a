//! `ptlocal model`: the page walks of a workload or a trace, in modelled cycles.

mod render;

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use ptlocal_model::{
    Asap, Error, Machine, PageSize, Paging, Placement, Report, Setup, Workload, plot,
};

use crate::options::Format;
use crate::output;

const WORKLOAD_ACCESSES: u64 = 1_000_000;
const MAX_MACHINE_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// thesis-x86, thesis-arm64, two-socket, four-socket, eight-socket, kunpeng, or a TOML file
    #[arg(long, value_name = "NAME|FILE", default_value = "thesis-x86")]
    machine: PathBuf,
    /// How many accesses to count [default: 1000000, or all of a trace]
    #[arg(long, value_name = "N")]
    accesses: Option<u64>,
    /// How many accesses to run before counting
    #[arg(long, value_name = "N", default_value_t = 0)]
    warmup: u64,
    /// Prefetch entries as ASAP does: p1, p1+p2, or with g or h for one dimension, as in p1g+p1h
    #[arg(long, value_name = "LEVELS", default_value = "off")]
    asap: Asap,
    /// Make the second-level TLB a clustered one
    #[arg(long)]
    clustered_tlb: bool,
    /// Share each core's caches with a thread that reads at random
    #[arg(long)]
    colocated: bool,
    /// Where the data is: a node, spread or local
    #[arg(long, value_name = "PLACE")]
    data_on: Option<Placement>,
    /// Where the tables are: a node, spread, local (replicated), or a node for each node's CPUs
    #[arg(long, value_name = "PLACE")]
    tables_on: Option<Placement>,
    /// The same for the host's tables
    #[arg(long, value_name = "PLACE")]
    host_tables_on: Option<Placement>,
    /// The nodes whose memory other programs saturate
    #[arg(long, value_name = "NODES", value_delimiter = ',')]
    interference_on: Vec<usize>,
    /// Have each thread load memory as so many cores would
    #[arg(long, value_name = "N", default_value_t = 1)]
    cores_per_thread: usize,
    /// Cycles of other instructions for each access [default: the workload's, or 1.5]
    #[arg(long, value_name = "CYCLES")]
    work: Option<f64>,
    /// How many accesses are under way at once [default: the workload's, or 2]
    #[arg(long, value_name = "N")]
    overlap: Option<f64>,
    /// For everything that is random
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Also plot the steps of the walks into this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    generated: Generated,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Input {
    /// gups, btree, hashjoin, lookups, bfs, pagerank, annealing, keyvalue or stream, as in gups:64G
    #[arg(long, value_name = "NAME:SIZE")]
    workload: Option<Workload>,
    /// A recording from `ptlocal lab --record`, plain or xz
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// A ChampSim trace, plain or xz
    #[arg(long, value_name = "FILE")]
    champsim: Option<PathBuf>,
    /// Only print the machine's file, as a start for another
    #[arg(long)]
    show_machine: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options that a recording overrides")]
#[group(conflicts_with = "trace")]
struct Generated {
    /// The node of each thread
    #[arg(long, value_name = "NODES", value_delimiter = ',', default_value = "0")]
    threads_on: Vec<usize>,
    /// Run in a virtual machine
    #[arg(long)]
    nested: bool,
    /// Levels of tables, in place of the machine's: 4 or 5
    #[arg(long, value_name = "N")]
    levels: Option<usize>,
    /// The same for the host: 4 or 5, and 3 on arm64
    #[arg(long, value_name = "N", requires = "nested")]
    host_levels: Option<usize>,
    /// 4K or 2M
    #[arg(long, value_name = "SIZE", default_value = "4K")]
    page: PageSize,
    /// Put this share of the memory in 2 MB pages, and the rest in 4 KB pages: 0 to 1
    #[arg(long, value_name = "SHARE", conflicts_with = "page")]
    huge_share: Option<f64>,
    /// The size of the host's pages
    #[arg(long, value_name = "SIZE", default_value = "4K", requires = "nested")]
    host_page: PageSize,
    /// Keep the guest's tables in 2 MB pages of the host
    #[arg(long, requires = "nested")]
    huge_guest_tables: bool,
    /// The share of groups of eight pages that are physically contiguous: 0 to 1
    #[arg(long, value_name = "SHARE", default_value_t = 0.0)]
    contiguous: f64,
    /// The share of tables that are not where ASAP expects them: 0 to 1
    #[arg(long, value_name = "SHARE", default_value_t = 0.0)]
    holes: f64,
    /// Divide the workload into so many VMAs, each of which needs one of ASAP's registers
    #[arg(
        long,
        value_name = "N",
        default_value_t = 1,
        conflicts_with = "champsim"
    )]
    vmas: u64,
}

fn shown(path: &Path) -> String {
    output::printable(&path.to_string_lossy())
}

fn machine_text(name: &Path) -> Result<String> {
    if let Some(text) = name.to_str().and_then(Machine::shipped_text) {
        return Ok(text.into());
    }
    let mut bytes = Vec::new();
    let read =
        File::open(name).and_then(|file| file.take(MAX_MACHINE_BYTES + 1).read_to_end(&mut bytes));
    let why = match read {
        Ok(length) if length as u64 > MAX_MACHINE_BYTES => "it is over the limit of 1 MiB".into(),
        Ok(_) => match String::from_utf8(bytes) {
            Ok(text) => return Ok(text),
            Err(_) => "it is not text in UTF-8, as TOML must be".into(),
        },
        Err(error) if error.kind() == ErrorKind::NotFound => {
            format!(
                "it is neither a file nor one of {}",
                Machine::shipped_names().join(", ")
            )
        }
        Err(error) => return Err(error.into()),
    };
    Err(Error::Machine(why).into())
}

fn from_file(
    path: &Path,
    run: impl FnOnce(File) -> ptlocal_model::Result<Report>,
) -> Result<Report> {
    let file = File::open(path).with_context(|| format!("cannot open {}", shown(path)))?;
    run(file).map_err(|error| match error {
        Error::Trace { .. } => anyhow!(error).context(shown(path)),
        _ => error.into(),
    })
}

fn run(args: Args) -> Result<()> {
    let context = || format!("the machine {}", shown(&args.machine));
    let text = machine_text(&args.machine).with_context(context)?;
    let mut machine = Machine::parse(&text).with_context(context)?;
    let Args {
        input, generated, ..
    } = args;
    machine.levels = generated.levels.unwrap_or(machine.levels);
    machine.host_levels = generated.host_levels.unwrap_or(machine.host_levels);

    let unlimited = Setup::new(machine);
    let default_accesses = input
        .workload
        .map_or(unlimited.accesses, |_| WORKLOAD_ACCESSES);
    let setup = Setup {
        accesses: args.accesses.unwrap_or(default_accesses),
        warmup: args.warmup,
        threads: generated.threads_on,
        cores_per_thread: args.cores_per_thread,
        work: args.work,
        overlap: args.overlap,
        data: args.data_on.unwrap_or_default(),
        tables: args.tables_on.unwrap_or_default(),
        host_tables: args.host_tables_on.unwrap_or_default(),
        interfered: args.interference_on,
        colocated: args.colocated,
        clustered: args.clustered_tlb,
        asap: args.asap,
        seed: args.seed,
        ..unlimited
    };
    let paging = Paging {
        nested: generated.nested,
        page: generated
            .huge_share
            .map_or(generated.page, |_| PageSize::Huge),
        huge_share: generated.huge_share.unwrap_or(1.0),
        host_page: generated.host_page,
        huge_guest_tables: generated.huge_guest_tables,
        contiguous: generated.contiguous,
        holes: generated.holes,
        vmas: generated.vmas,
    };
    let report = match (input.workload, input.trace, input.champsim) {
        (Some(workload), ..) => setup.run_workload(workload, &paging)?,
        (_, Some(path), _) => from_file(&path, |file| setup.run_recording(file))?,
        (.., Some(path)) => from_file(&path, |file| setup.run_champsim(file, &paging))?,
        _ => return output::print(&text),
    };

    args.format.print(&report, render::tables)?;
    if report.unmapped > report.accesses / 100 {
        output::say(format_args!(
            "note: {} accesses are left out, as the recorded tables do not map them",
            report.unmapped
        ));
    }
    if args.asap != Asap::default() && report.walks > 0 && report.prefetches.issued == 0 {
        output::say(
            "note: ASAP prefetched nothing, as no range of ordered tables covers the walks",
        );
    }
    if let Some(path) = args.svg {
        let written = fs::write(&path, plot::svg(&plot::walks(&report)));
        written.with_context(|| format!("cannot write {}", shown(&path)))?;
    }
    Ok(())
}

pub fn main(args: Args) -> Result<ExitCode> {
    match run(args) {
        Err(error)
            if matches!(
                error.downcast_ref(),
                Some(Error::Setup(_) | Error::Machine(_))
            ) =>
        {
            output::say(format!("{error:#}").replace(char::is_control, " "));
            Ok(ExitCode::from(crate::WRONG_USAGE))
        }
        outcome => outcome.map(|()| ExitCode::SUCCESS),
    }
}
