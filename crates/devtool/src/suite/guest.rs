//! The files of `tests/guests`, and the runs that they ask for.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use ptlocal_lab::{Arch, Linux};
use serde::Deserialize;

/// The kernels that the quick tier may use: each one adds minutes to a cold `make test`.
const QUICK_KERNELS: [&str; 3] = ["x86_64-debug", "x86_64-stock", "arm64-debug"];
/// The same for other versions of Linux than the default.
const OTHER_QUICK_KERNELS: [&str; 1] = ["x86_64-debug@7.3"];

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Quick,
    Slow,
}

/// What a command prints.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Tap,
    Cargo,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a flavour, or a list of flavours")]
enum Flavours {
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    /// For the guests that name no versions.
    linux: Option<Vec<Linux>>,
    guest: Vec<Guest>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Guest {
    name: String,
    tier: Tier,
    arch: Option<Vec<Arch>>,
    flavour: Option<Flavours>,
    linux: Option<Vec<Linux>>,
    /// Keeps a quick guest quick on every version that has quick kernels for it.
    #[serde(default)]
    quick_everywhere: bool,
    /// Flavours that the command boots by itself.
    kernels: Option<Vec<String>>,
    #[serde(default)]
    lab: Vec<String>,
    command: Vec<String>,
    timeout: Option<u32>,
    #[serde(default)]
    host: bool,
    #[serde(default)]
    format: Format,
}

/// A guest on one architecture and flavour: one boot, or one command on the host.
pub struct Run {
    /// `NAME.ARCH.FLAVOUR`, less what a command on the host does not name. Any but the
    /// default version of Linux adds `.linux-VERSION`.
    pub id: String,
    pub tier: Tier,
    /// `None` for a command on the host that names no architecture.
    pub arch: Option<Arch>,
    pub linux: Linux,
    /// `ARCH-FLAVOUR` of each kernel that it boots, with `@VERSION` if that is not the default.
    pub kernels: Vec<String>,
    /// The arguments of `ptlocal lab`; `None` on the host.
    pub lab: Option<Vec<String>>,
    pub command: Vec<String>,
    pub timeout: u32,
    pub format: Format,
}

impl Guest {
    fn runs(&self, linux: &Linux) -> Result<Vec<Run>> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        ensure!(
            !self.name.is_empty() && self.name.chars().all(plain),
            "a name is letters, digits, '-' and '_'"
        );
        ensure!(!self.command.is_empty(), "its command is empty");
        ensure!(self.timeout != Some(0), "its timeout is 0");
        ensure!(
            !self.host || self.lab.is_empty(),
            "'lab' has no use with 'host = true'"
        );

        let arches: Vec<Option<Arch>> = match &self.arch {
            Some(arches) => arches.iter().copied().map(Some).collect(),
            None if self.host => vec![None],
            None => vec![Some(Arch::X86_64), Some(Arch::Arm64)],
        };
        let flavours: Vec<Option<&str>> = match &self.flavour {
            Some(Flavours::One(flavour)) => vec![Some(flavour)],
            Some(Flavours::Many(flavours)) => flavours.iter().map(|f| Some(&f[..])).collect(),
            None if self.host && self.arch.is_none() => vec![None],
            None => vec![Some("debug")],
        };
        ensure!(
            !arches.is_empty() && !flavours.is_empty(),
            "it would never run: 'arch' or 'flavour' is empty"
        );
        let pairs = arches
            .iter()
            .flat_map(|&arch| flavours.iter().map(move |&f| (arch, f)));
        pairs
            .map(|(arch, flavour)| self.run(arch, flavour, linux))
            .collect()
    }

    fn run(&self, arch: Option<Arch>, flavour: Option<&str>, linux: &Linux) -> Result<Run> {
        let arch_name = &arch.unwrap_or(Arch::HOST).to_string()[..];
        let version = (!linux.is_default()).then(|| format!("linux-{linux}"));
        let id = [
            Some(&self.name[..]),
            arch.and(Some(arch_name)),
            flavour,
            version.as_deref(),
        ];
        let mut kernels: Vec<String> = flavour
            .into_iter()
            .chain(self.kernels.iter().flatten().map(String::as_str))
            .map(|flavour| format!("{arch_name}-{flavour}"))
            .collect();
        let costly = kernels
            .iter()
            .find(|kernel| !QUICK_KERNELS.contains(&&kernel[..]));
        if let (Tier::Quick, Some(kernel)) = (self.tier, costly) {
            bail!(
                "the quick tier has only {}, not {kernel}",
                QUICK_KERNELS.join(", ")
            );
        }

        let mut tier = self.tier;
        if !linux.is_default() {
            let is_quick = |kernel: &String| OTHER_QUICK_KERNELS.contains(&&kernel[..]);
            for kernel in &mut kernels {
                *kernel += &format!("@{linux}");
            }
            if !self.quick_everywhere || !kernels.iter().all(is_quick) {
                tier = Tier::Slow;
            }
        }

        let folder = linux.kernels("build".as_ref()).display().to_string();
        let flavour = flavour.unwrap_or("debug");
        let expand = |words: &[String]| -> Vec<String> {
            let one = |w: &String| {
                w.replace("{arch}", arch_name)
                    .replace("{flavour}", flavour)
                    .replace("{kernels}", &folder)
            };
            let host = Arch::HOST.to_string();
            Vec::from_iter(words.iter().map(|w| one(w).replace("{host}", &host)))
        };
        let machine = ["--arch", arch_name, "--flavour", flavour].map(String::from);
        Ok(Run {
            id: id.into_iter().flatten().collect::<Vec<_>>().join("."),
            tier,
            arch,
            linux: linux.clone(),
            kernels,
            lab: (!self.host).then(|| [&machine[..], &expand(&self.lab)].concat()),
            command: expand(&self.command),
            timeout: self.timeout.unwrap_or(300),
            format: self.format,
        })
    }
}

/// With `only`, each guest runs on that version and in its own tier, unless it names only others.
pub fn load(files: &[PathBuf], only: Option<&Linux>) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    let mut ids = HashSet::new();
    for path in files {
        let place = path.display();
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {place}"))?;
        let file: File = toml::from_str(&text).with_context(|| place.to_string())?;
        for guest in file.guest {
            let context = || format!("{place}: guest '{}'", guest.name);
            let named = guest.linux.as_ref().or(file.linux.as_ref());
            ensure!(
                named.is_none_or(|versions| !versions.is_empty()),
                "{}: it would never run: 'linux' is empty",
                context()
            );
            let versions = match (only, named) {
                (Some(linux), Some(named)) if !named.contains(linux) => continue,
                (Some(linux), _) => vec![linux.clone()],
                (None, Some(named)) => named.clone(),
                (None, None) => vec![Linux::default()],
            };
            for linux in &versions {
                for mut run in guest.runs(linux).with_context(context)? {
                    ensure!(
                        ids.insert(run.id.clone()),
                        "{place}: {} is there twice",
                        run.id
                    );
                    if only.is_some() {
                        run.tier = guest.tier;
                    }
                    runs.push(run);
                }
            }
        }
    }
    Ok(runs)
}
