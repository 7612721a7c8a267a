//! Boots the lab. Nothing else in this tool, or in a script that measures, does.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::process::{Command, Output, Stdio};
use std::{env, path};

use anyhow::{Context, Result, ensure};
use ptlocal_lab::{Arch, Linux, QemuFault};

use crate::figures::Printed;

/// `ptlocal lab`, for a caller that repeats it after a fault of QEMU.
pub fn command() -> Command {
    let mut lab = Command::new(format!("build/{}/ptlocal", Arch::HOST));
    lab.arg("lab").env(QemuFault::CALLER_REPEATS, "1");
    lab
}

/// Has every later boot use the version that `flag` names, and returns the version in use.
/// Call it before any thread is started.
pub fn use_linux(flag: Option<&Linux>) -> Result<Linux> {
    if let Some(linux) = flag {
        // SAFETY: no other thread is there to read the environment.
        unsafe { env::set_var(Linux::VARIABLE, linux.to_string()) };
    }
    Ok(Linux::asked_for(flag)?.unwrap_or_default())
}

/// Returns what was written to the standard output, unless `lab` says where that goes.
pub fn boot(lab: &mut Command, input: &str) -> Result<String> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    let is_void = |output: &Output| output.status.code() == Some(QemuFault::STATUS.into());
    let output = QemuFault::repeat(|| {
        let stdin = stdin.rewind().and_then(|()| stdin.try_clone());
        let output = stdin.and_then(|stdin| lab.stdin(stdin).stderr(Stdio::inherit()).output());
        let void = output.as_ref().is_ok_and(is_void);
        (output, void)
    });
    let output = output.context("cannot run the lab: `make tool` builds it")?;
    ensure!(!is_void(&output), QemuFault::Reported);
    ensure!(
        output.status.success(),
        "the run failed ({})",
        output.status
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Has `program` find the tool and the workloads of `arch` by name.
pub fn with_workloads(program: &mut Command, arch: Arch) -> Result<&mut Command> {
    let (build, rest) = (path::absolute(format!("build/{arch}"))?, env::var("PATH")?);
    Ok(program.env(
        "PATH",
        format!("{0}/workloads:{0}:{rest}:/usr/sbin", build.display()),
    ))
}

pub struct Lab {
    pub arch: Arch,
    pub flavour: String,
}

impl Lab {
    /// For a method's text.
    pub fn kernel(&self) -> String {
        format!("the {} {} kernel", self.arch, self.flavour)
    }

    /// A workload with its arguments, started on node 0 under these flags of `ptlocal run`.
    pub fn command(&self, settings: &str, workload: &str) -> String {
        format!("taskset -c 0 ptlocal run {settings} -- {workload}")
    }

    /// Runs the shell commands in one boot.
    pub fn run_all(&self, options: &str, steps: &[String]) -> Result<Vec<Printed>> {
        let numbered = steps.iter().zip(0..);
        let script: String = numbered
            .map(|(step, n)| format!("echo '# {n}'; {step}\n"))
            .collect();
        let output = self.run(options.split(' '), ["sh", "-ec", &script], "")?;
        Ok(Vec::from_iter(
            (0..steps.len()).map(|n| Printed::parse(&output, &n.to_string())),
        ))
    }

    pub fn run(
        &self,
        options: impl IntoIterator<Item: AsRef<OsStr>>,
        words: impl IntoIterator<Item: AsRef<OsStr>>,
        input: &str,
    ) -> Result<String> {
        let mut lab = command();
        lab.args([
            "--timeout",
            "3600",
            "--flavour",
            &self.flavour,
            "--arch",
            &self.arch.to_string(),
        ]);
        boot(
            with_workloads(&mut lab, self.arch)?
                .args(options)
                .arg("--")
                .args(words),
            input,
        )
    }
}
