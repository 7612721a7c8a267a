//! Finds what the lab needs under `build/`, and says how to make what is missing.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::{Arch, Linux};

pub struct Files {
    pub(crate) kernel: PathBuf,
    /// This tool, built for the guest.
    pub(crate) init: PathBuf,
    /// Programs and libraries for a guest that cannot run the host's.
    pub(crate) root: Option<PathBuf>,
    /// The QEMU plugin, if the view from outside is wanted.
    pub(crate) plugin: Option<PathBuf>,
}

impl Files {
    /// `kernel` takes the place of the kernel of `flavour`. `locality` turns on the view from outside.
    pub fn find(
        linux: &Linux,
        arch: Arch,
        flavour: &str,
        kernel: Option<PathBuf>,
        locality: bool,
    ) -> Result<Self> {
        let build = build_folder()?;
        ensure!(
            kernel.is_some() || build.is_dir() || build.with_file_name("Makefile").exists(),
            "there is no checkout here to take a kernel from; give --kernel FILE"
        );
        let kernel = if let Some(kernel) = kernel {
            ensure!(
                kernel.is_file(),
                "the kernel {} is not a file",
                kernel.display()
            );
            kernel
        } else {
            let (mut name, mut target) = (arch.to_string(), format!("kernel ARCH={arch}"));
            if flavour != "default" {
                name += &format!("-{flavour}");
                target += &format!(" FLAVOUR={flavour}");
            }
            if !linux.is_default() {
                target += &format!(" LINUX={linux}");
            }
            built(linux.kernels(&build).join(name).join("kernel"), &target)?
        };
        let (init, root) = if arch == Arch::HOST {
            // SAFETY: it takes no pointer. The value is the address of the dynamic loader.
            ensure!(
                unsafe { libc::getauxval(libc::AT_BASE) } == 0,
                "the guest's init is this program, which must be linked statically for that; \
                 install the C library's static archive (libc.a) and build it again"
            );
            (PathBuf::from("/proc/self/exe"), None)
        } else {
            let tool = build.join(format!("{arch}/ptlocal"));
            let root = build.join(format!("{arch}/root")).canonicalize().ok();
            (built(tool, &format!("tool ARCH={arch}"))?, root)
        };
        let plugin = locality.then(|| plugin("lab-plugin.so")).transpose()?;
        Ok(Self {
            kernel,
            init,
            root,
            plugin,
        })
    }
}

pub(crate) fn plugin(name: &str) -> Result<PathBuf> {
    let path = build_folder()?.join(format!("{}/{name}", Arch::HOST));
    built(path, "workloads")
}

/// The plugin that keeps accesses, and the guest's program that asks for snapshots.
pub(crate) fn for_recording(arch: Arch) -> Result<(PathBuf, PathBuf)> {
    let build = build_folder()?;
    let plugin = build.join(format!("{}/lab-accesses.so", Arch::HOST));
    let snapshot = build.join(format!("{arch}/workloads/snapshot"));
    let target = format!("workloads ARCH={arch}");
    Ok((built(plugin, &target)?, built(snapshot, &target)?))
}

fn built(path: PathBuf, target: &str) -> Result<PathBuf> {
    ensure!(
        path.is_file(),
        "{} is missing: run `make {target}`",
        path.display()
    );
    Ok(path)
}

/// The `build` of the checkout that holds this program, or else the working directory.
fn build_folder() -> Result<PathBuf> {
    let (program, here) = (env::current_exe()?, env::current_dir()?);
    let is_checkout = |folder: &&Path| folder.join("scripts/build-kernel").exists();
    let checkout = program
        .ancestors()
        .chain(here.ancestors())
        .find(is_checkout);
    Ok(checkout.unwrap_or(&here).join("build"))
}
