//! `make bench` and `make demo`: measures the tables that `bench/*.toml` describe.

mod measure;
mod row;
pub mod table;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use ptlocal_lab::{Arch, Linux, QemuFault};

use self::measure::Measurer;
use self::row::Row;

/// Measure the benchmarks, write their tables into docs/, and fail if a target is missed
#[derive(Parser)]
pub struct Args {
    /// Files of bench/ without .toml, or tables [default: all that have a page]
    names: Vec<String>,
    /// Only the rows whose id, label or command has this text; may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// x86_64 or arm64
    #[arg(long, default_value_t = Arch::HOST)]
    arch: Arch,
    /// The patched kernel. Only the default one's figures are written
    #[arg(long, default_value = "default")]
    flavour: String,
    /// The version of Linux. Only 6.12's figures are written [default: $PTLOCAL_LINUX, or 6.12]
    #[arg(long, value_name = "VERSION")]
    linux: Option<Linux>,
    /// The most times that a noisy figure is measured
    #[arg(long, default_value_t = 12, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Print a TAP result for each target, and write nothing
    #[arg(long)]
    tap: bool,
    #[arg(skip)]
    demo: bool,
}

#[derive(Parser)]
pub struct DemoArgs {
    #[command(flatten)]
    args: Args,
    /// Measure everything in docs/results/overview.md, against the unpatched kernel
    #[arg(long)]
    all: bool,
}

fn select(args: &Args) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for path in crate::files_in("bench")? {
        let mut own = row::load(&path).with_context(|| path.display().to_string())?;
        let is_file = |name: &String| path.ends_with(format!("{name}.toml"));
        own.retain(|row| {
            let is_default =
                row.page.is_some() && (args.names.is_empty() || args.names.iter().any(is_file));
            let is_in = |text| {
                [&row.id, &row.label, &row.command]
                    .iter()
                    .any(|is| is.contains(text))
            };
            (is_default || args.names.contains(&row.name))
                && (args.only.is_empty() || args.only.iter().any(is_in))
                && row.arch.is_none_or(|arch| arch == args.arch)
                && (!row.host || args.arch == Arch::HOST)
                && (row.demo || !args.demo)
        });
        rows.extend(own);
    }
    ensure!(
        !rows.is_empty(),
        "no benchmark for {} has such a name",
        args.arch
    );
    Ok(rows)
}

/// Returns the table, and adds to `verdicts` whether each target was met, with a line about it.
fn measure(
    rows: &[Row],
    measurer: &mut Measurer,
    verdicts: &mut Vec<(bool, String)>,
) -> Result<String> {
    let demo = measurer.args.demo;
    measurer.boot_ahead(rows)?;
    let mut columns: Vec<&str> = Vec::new();
    for column in rows.iter().flat_map(|row| &row.columns) {
        if !(columns.contains(&&column[..]) || demo && column == "upper") {
            columns.push(column);
        }
    }
    let title = format!("{}, measured on {}", rows[0].title, measurer.args.arch);
    let heading = [&[&title[..]], &columns[..], &["required", "published"]].concat();
    let mut lines = vec![Vec::from_iter(heading.into_iter().map(String::from))];
    for row in rows {
        let mut line = vec![row.label.clone()];
        for &column in &columns {
            if !row.columns.iter().any(|is| is == column) {
                line.push(String::new());
                continue;
            }
            let mut verdict =
                |is_met, what| verdicts.push((is_met, format!("{}: {what}", row.title)));
            line.push(match measurer.cell(row, column) {
                Ok(cell) => {
                    let (text, rounds) = (table::cell(row, column, &cell), cell.rounds);
                    let is_met = row.bound(column).is_none_or(|bound| {
                        let is_met = bound.margin(cell.judged) >= 0.0;
                        verdict(
                            is_met,
                            format!(
                                "{}, {column}: {text} in round {rounds}, against {}",
                                row.label, bound.text
                            ),
                        );
                        is_met
                    });
                    if is_met { text } else { text + " MISSED" }
                }
                Err(error) if error.is::<QemuFault>() => return Err(error),
                // One that cannot be measured takes no other with it.
                Err(error) => {
                    verdict(false, format!("{error:#}"));
                    "FAILED".into()
                }
            });
        }
        lines.push([line, vec![table::targets(row), row.published.clone()]].concat());
    }
    for cell in lines.iter_mut().flatten().filter(|_| demo) {
        *cell = cell.replace("stock", "enabled=0");
    }
    Ok(table::markdown(&lines))
}

pub fn run(args: &Args) -> Result<bool> {
    let linux = crate::lab::use_linux(args.linux.as_ref())?;
    let (mut measurer, mut verdicts) = (Measurer::new(args), Vec::new());
    let publishes = !args.demo && !args.tap && args.flavour == "default" && linux.is_default();
    let mut report = String::new();
    for rows in select(args)?.chunk_by(|one, next| one.name == next.name) {
        let table = measure(rows, &mut measurer, &mut verdicts)?;
        if let Some(page) = rows[0]
            .page
            .as_ref()
            .filter(|_| publishes && !table.contains("FAILED"))
        {
            let mark = format!("<!-- bench {} {} -->", rows[0].name, args.arch);
            table::publish(page, &mark, &table, args.only.is_empty())
                .with_context(|| format!("cannot update {}", page.display()))?;
        }
        report += &format!("\n{table}");
    }
    if args.tap {
        report = format!("1..{}\n", verdicts.len());
    }
    print!("{report}");
    for (is_met, line) in &verdicts {
        match (args.tap, is_met) {
            (true, true) => println!("ok {line}"),
            (true, false) => println!("not ok {line}"),
            (false, true) => {}
            (false, false) => eprintln!("missed: {line}"),
        }
    }
    Ok(verdicts.iter().all(|(is_met, _)| *is_met))
}

pub fn demo(DemoArgs { mut args, all }: DemoArgs) -> Result<bool> {
    args.demo = !all;
    if args.names.is_empty() {
        args.names = vec!["results".into(), "instructions".into()];
    }
    let (passed, arch, host) = (run(&args)?, args.arch, Arch::HOST);
    if passed && !args.tap && !all {
        println!(
            "\nEvery target is met, on four emulated nodes. The baseline is the same kernel, booted with ptlocal.enabled=0.\n\
             Emulation shows where tables are and what is sent, and never a gain in seconds.\n\n\
             Next, run a program of your own in the lab, or ask whether this machine would gain:\n  \
             build/{host}/ptlocal lab --arch {arch} -- build/{arch}/ptlocal run --replicate lazy -- cat /proc/self/ptlocal_stat\n  \
             sudo build/{host}/ptlocal doctor\n\
             `make bench` measures the rest against unpatched Linux, and docs/guide/install.md puts ptlocal on a server."
        );
    }
    Ok(passed)
}
