//! Cuts ptlocal's kernel code into patches, for scripts/export-series.
//!
//! `WORK/finished` has the files that ptlocal adds or changes. This writes a stream for
//! `git fast-import`, with a branch `0` for Linux and `N` for series N. The cover letters and the
//! list of checks go into `WORK`.

mod cover;
mod cut;
mod pattern;
mod plan;
mod source;
mod text;
mod tree;
mod unused;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail, ensure};

use cut::Contents;
use plan::Patch;
use tree::{File, Tree};

const AUTHOR: &str = "The ptlocal developers <maintainers@ptlocal.invalid>";

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| path.display().to_string())
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).with_context(|| folder.display().to_string())?;
    let mut paths = listing
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn load_file(stock: &Path, finished: &Path) -> Result<File> {
    if !stock.exists() {
        return Ok(File::ours(read(finished)?));
    }
    let diff = Command::new("diff")
        .arg("--unchanged-line-format==%L")
        .args(["--old-line-format=-%L", "--new-line-format=+%L"])
        .args([stock, finished])
        .output()
        .context("cannot run diff")?;
    let name = stock.display();
    ensure!(
        diff.status.code() == Some(1),
        "diff finds no hook in {name}"
    );
    Ok(File::hooked(&String::from_utf8(diff.stdout)?))
}

fn load_tree(stock: &Path, finished: &Path) -> Result<Tree> {
    let mut tree = Tree::new();
    let mut pending = entries(finished)?;

    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(entries(&path)?);
        } else {
            let name = path.strip_prefix(finished)?;
            let file = load_file(&stock.join(name), &path)?;
            tree.insert(name.display().to_string(), file);
        }
    }
    Ok(tree)
}

/// The patches of the series in `folder`, which is under `top`.
fn load_series(top: &Path, folder: &Path, linux: &str) -> Result<Vec<Patch>> {
    let mut patches = Vec::new();

    for path in entries(folder)? {
        if path.extension().is_some_and(|end| end == "plan") {
            let name = format!("kernel/series/{}", path.strip_prefix(top)?.display());
            patches.extend(plan::parse(&name, &read(&path)?, linux)?);
        }
    }
    Ok(patches)
}

fn commit(out: &mut impl Write, message: &str, contents: &Contents) -> io::Result<()> {
    writeln!(out, "commit refs/heads/all\ncommitter {AUTHOR} now")?;
    writeln!(out, "data {}\n{message}", message.len())?;
    for (path, text) in contents {
        writeln!(out, "M 644 inline {path}\ndata {}\n{text}", text.len())?;
    }
    Ok(())
}

fn branch(out: &mut impl Write, name: &str) -> io::Result<()> {
    writeln!(out, "reset refs/heads/{name}\nfrom refs/heads/all\n")
}

fn run() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [plan, results, stock, work, linux, release] = &arguments[..] else {
        bail!("usage: ptlocal-series PLAN RESULTS STOCK-TREE WORK LINUX RELEASE");
    };
    let [plan, results, stock, work] = [plan, results, stock, work].map(Path::new);
    let tree = load_tree(stock, &work.join("finished"))?;
    let base = (tree.iter())
        .filter_map(|(path, file)| Some((path.clone(), file.stock()?)))
        .collect();
    let mut series = Vec::new();

    for folder in entries(plan)? {
        if folder.is_dir() {
            let letter = read(&folder.join("cover.txt"))?;
            let letter = cover::fill(&letter, release, results)?;
            series.push((letter, load_series(plan, &folder, linux)?));
        }
    }
    let patches: Vec<_> = series.iter().flat_map(|(_, patches)| patches).collect();
    let mut contents = cut::cut(tree, &patches)?.into_iter();
    let mut checks = fs::File::create(work.join("checks"))?;
    let out = &mut io::BufWriter::new(io::stdout());

    commit(out, "Linux", &base)?;
    branch(out, "0")?;
    for (id, (letter, patches)) in (1..).zip(&series) {
        for ((number, patch), contents) in (1..).zip(patches).zip(&mut contents) {
            commit(out, &patch.message, &contents)?;
            for check in &patch.checks {
                writeln!(checks, "{id}-{number:04} {check}")?;
            }
        }
        branch(out, &id.to_string())?;
        fs::write(work.join(format!("{id}.cover")), letter)?;
    }
    Ok(out.flush()?)
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("ptlocal-series: {error:#}");
            ExitCode::FAILURE
        }
    }
}
