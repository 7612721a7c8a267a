//! `make experiments`: the experiments of the papers, as one HTML report.

mod magnet;
mod modelled;
mod numapte;
mod page;
mod section;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use ptlocal_lab::{Arch, Linux};

use crate::experiments::modelled::bench::Bench;
use crate::experiments::modelled::{calibration, mitosis, policies, recorded, speed, thesis};
use crate::experiments::section::Section;
use crate::lab::Lab;

const ACCESSES: u64 = 1_000_000;
const PAGE: &str = "docs/results/experiments.md";

type Experiment = fn(&Bench) -> Result<Section>;

/// With whether each needs more than the model.
const EXPERIMENTS: [(&str, Experiment, bool); 17] = [
    ("calibration", calibration::fit, false),
    ("accuracy", calibration::test, false),
    ("multi-socket", mitosis::multi_socket, false),
    ("migration", mitosis::migration, false),
    ("wasp", policies::wasp, false),
    ("auto-ptm", policies::auto_ptm, false),
    ("costs", thesis::costs, false),
    ("asap", thesis::asap, false),
    ("asap-with", thesis::asap_with_others, false),
    ("ptemagnet", magnet::run, true),
    ("footprints", numapte::footprints, true),
    ("prefetch", numapte::prefetch, true),
    ("spinning", numapte::spinning, true),
    ("recorded", recorded::replicas, true),
    ("net-gains", recorded::net_gains, true),
    ("asap-recorded", recorded::asap, true),
    ("speed", speed::run, true),
];

/// Rerun the papers' experiments, and fail if a target is missed. Run it from the top of the checkout
#[derive(Parser)]
pub struct Args {
    /// Run only these
    #[arg(value_parser = PossibleValuesParser::new(EXPERIMENTS.map(|(name, ..)| name)))]
    names: Vec<String>,
    /// Leave out those that need the lab or valgrind
    #[arg(long, conflicts_with = "names")]
    model_only: bool,
    /// The report
    #[arg(long, value_name = "FILE", default_value = "build/experiments.html")]
    out: PathBuf,
    /// How many accesses each run of the model counts, after as many to warm up
    #[arg(long, value_name = "N", default_value_t = ACCESSES)]
    #[arg(value_parser = clap::value_parser!(u64).range(1000..=1_000_000_000))]
    accesses: u64,
    /// Of the lab's guests: x86_64 or arm64
    #[arg(long, default_value_t = Arch::HOST)]
    arch: Arch,
    /// Which of the kernels under build/ they boot
    #[arg(long, default_value = "default")]
    flavour: String,
    /// Their version of Linux. Only 6.12's figures are written [default: $PTLOCAL_LINUX, or 6.12]
    #[arg(long, value_name = "VERSION")]
    linux: Option<Linux>,
}

pub fn run(args: Args) -> Result<bool> {
    let linux = crate::lab::use_linux(args.linux.as_ref())?;
    let save = |sections: &[Section]| {
        let written = fs::write(&args.out, page::render(sections, args.accesses));
        written.with_context(|| format!("cannot write {}", args.out.display()))
    };
    let mut chosen = EXPERIMENTS.to_vec();
    chosen.retain(|&(name, _, needs_more)| {
        let is_named = args.names.is_empty() || args.names.iter().any(|is| is == name);
        is_named && !(needs_more && args.model_only)
    });
    let lab = Lab {
        arch: args.arch,
        flavour: args.flavour.clone(),
    };
    let bench = Bench::new(args.accesses, lab);

    let mut sections = Vec::new();
    save(&sections)?;
    for (index, (name, experiment, _)) in chosen.iter().enumerate() {
        eprintln!("==> {}/{} {name}", index + 1, chosen.len());
        // One that cannot run takes no other with it.
        let section = experiment(&bench).unwrap_or_else(|error| Section {
            misses: vec![format!("{name} did not run: {error:#}")],
            ..Section::new(name, "")
        });
        print!("{section}");
        let is_standard =
            (args.accesses, args.arch, &args.flavour[..]) == (ACCESSES, Arch::X86_64, "default");
        if is_standard && linux.is_default() && !section.comparisons.is_empty() {
            let mark = format!("<!-- experiment {name} -->");
            crate::bench::table::publish(PAGE.as_ref(), &mark, &section.table(), true)
                .context(PAGE)?;
        }
        sections.push(section);
        save(&sections)?;
    }

    println!("The report is {}.", args.out.display());
    let misses: Vec<_> = sections
        .iter()
        .flat_map(|section| &section.misses)
        .collect();
    for miss in &misses {
        eprintln!("ptlocal-experiments: {miss}");
    }
    Ok(misses.is_empty())
}
