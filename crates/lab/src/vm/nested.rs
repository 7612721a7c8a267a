//! The lab that runs inside the lab's machine, and has the VM as its guest.

use std::ffi::OsString;
use std::path::Path;
use std::sync::mpsc::Receiver;
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Vm;
use crate::{Arch, Files, Lab, QemuFault, wire};

/// The machine's clock can run fast or count instructions, so the host says when the time is up.
const EXPIRED: &str = "/dev/ptlocal-lab-expired";

/// What it is told, as its first argument. The command follows.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    vm: Vm,
    kernel: OsString,
    /// For messages only.
    timeout: Duration,
}

impl Plan {
    pub fn new(lab: &Lab, vm: &Vm) -> Result<Self> {
        let kernel = vm.kernel.as_ref().unwrap_or(&lab.files.kernel);
        let path = kernel.canonicalize().ok().filter(|path| path.is_file());
        let path =
            path.with_context(|| format!("the VM's kernel {} is not a file", kernel.display()))?;
        Ok(Self {
            vm: Vm {
                kernel: None,
                ..vm.clone()
            },
            kernel: path.into(),
            timeout: lab.timeout,
        })
    }
}

/// Tells it that the time is up.
pub fn expire() -> io::Result<()> {
    fs::write(EXPIRED, "")
}

/// Waits for the next of `events`, unless the time is up.
pub fn next_event<T>(events: &Receiver<T>) -> Option<T> {
    while !Path::new(EXPIRED).exists() {
        if let Ok(event) = events.recv_timeout(Duration::from_secs(2)) {
            return Some(event);
        }
    }
    None
}

/// Returns the exit status.
pub fn main() -> u8 {
    run().unwrap_or_else(|error| {
        if error.is::<QemuFault>() {
            eprintln!("ptlocal: {error:#}");
            return QemuFault::STATUS;
        }
        eprintln!("ptlocal: in the VM: {error:#}");
        1
    })
}

/// An emulated exit is so dear that on a busy host, 100 ticks a second leave a vCPU no time for
/// anything else. KVM can hold back only a periodic timer. Returns the arguments that choose one.
fn slow_the_tick() -> Result<&'static str> {
    let limit = "/sys/module/kvm/parameters/min_timer_period_us";
    fs::write(limit, "100000").with_context(|| format!("cannot write {limit}"))?;
    Ok("highres=off nohz=off lapic=notscdeadline")
}

fn run() -> Result<u8> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let (plan, command) = arguments.split_first().context("no plan")?;
    let plan: Plan = serde_json::from_slice(plan.as_encoded_bytes())?;
    ensure!(
        Path::new("/dev/kvm").exists(),
        "the machine has no /dev/kvm: its kernel needs KVM, and its CPU model must support it"
    );
    plan.vm.prepare_backing()?;
    let mut append = plan.vm.append.clone();
    if Arch::HOST == Arch::X86_64 {
        append.insert(0, slow_the_tick()?.into());
    }
    let lab = Lab {
        machine: plan.vm.machine(Arch::HOST),
        files: Files {
            kernel: plan.kernel.into(),
            init: wire::SELF.into(),
            root: None,
            plugin: None,
        },
        append,
        // The emulated SVM lets XSETBV pass, so KVM would report the wrong size of the state.
        cpu: (Arch::HOST == Arch::X86_64).then(|| "host,xsave=off".into()),
        kvm: true,
        bochs: false,
        icount: false,
        steady: false,
        qemu_arguments: vec![],
        console: None,
        timeout: plan.timeout,
        vm: None,
        recording: None,
        watch: None,
    };
    lab.run_as(Some(&plan.vm), command)
}
