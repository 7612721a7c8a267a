//! Starts a VM's QEMU, and does to it what the VM asks for.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::placement::{self, Cpus};
use super::{Pins, Setting, Vm, migration};
use crate::child::Child;
use crate::guest::requests;
use crate::qemu::Invocation;
use crate::qmp::Qmp;
use crate::run::Service;
use crate::sys;
use crate::wire::{self, Request};

/// The QEMU that runs the VM, and what would start its successor.
struct Current {
    qemu: Child,
    invocation: Invocation,
}

/// Emptied when that QEMU ends, which closes its side of the console and the port.
#[derive(Clone, Default)]
struct Slot(Arc<Mutex<Option<Current>>>);

impl Slot {
    fn lock(&self) -> MutexGuard<'_, Option<Current>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fill(&self, current: Current) {
        let (slot, pid) = (self.clone(), current.qemu.id());
        *self.lock() = Some(current);
        thread::spawn(move || {
            sys::wait_for_end(pid);
            slot.lock().take_if(|current| current.qemu.id() == pid);
        });
    }
}

/// Ends the VM when it is dropped.
pub struct Running(Slot);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.lock().take();
    }
}

pub struct Vmm {
    /// With the pins and settings as they are now.
    vm: Vm,
    slot: Slot,
    pid: u32,
    qmp: Qmp,
    log: File,
    port: wire::Sender,
}

/// Starts a QEMU that waits for `cont`.
fn launch(vm: &Vm, mut invocation: Invocation, log: &File) -> Result<(Child, Qmp)> {
    Cpus::of(&vm.pins.0)?.confine(0)?;
    if !vm.settings.is_empty() {
        let flags = vm.settings.iter().map(Setting::flag);
        let run = [wire::SELF.into(), "run".into()].into_iter().chain(flags);
        invocation.wrap(run.chain(["--".into()]));
    }
    invocation.flag("-S");
    invocation.option("-name", "vm,debug-threads=on");
    let qmp = invocation.monitor()?;
    Ok((invocation.start(log)?, qmp))
}

fn pin(pid: u32, qmp: &mut Qmp, pins: &Pins) -> Result<()> {
    let vcpus = qmp.call("query-cpus-fast", json!({}))?;
    let vcpus = vcpus.as_array().into_iter().flatten();
    let threads = vcpus.map(|vcpu| Some(vcpu["thread-id"].as_u64()? as u32));
    let threads: Vec<_> = Option::from_iter(threads).context("QEMU names no vCPU's thread")?;
    ensure!(
        threads.len() == pins.0.len(),
        "the VM has {} vCPUs, and each needs a node",
        threads.len()
    );
    Cpus::of(&pins.0)?.confine_others(pid, &threads)?;
    for (&thread, &node) in threads.iter().zip(&pins.0) {
        let pinned = Cpus::of(&[node])?.confine(thread);
        pinned.with_context(|| format!("cannot pin a vCPU to node {node}"))?;
    }
    Ok(())
}

/// Runs a program, and returns its output. What it leaves in the background is not waited for.
fn output_of(command: &mut Command) -> Result<String> {
    let mut output = sys::memory_file(c"ptlocal-lab-output", 0)?;
    let status = command
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?)
        .status()?;
    let mut bytes = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let one_line = text.trim_end().replace('\n', "; ");
    ensure!(status.success(), "{one_line} ({status})");
    Ok(text.into())
}

impl Vmm {
    pub fn launch(
        vm: &Vm,
        invocation: Invocation,
        log: &File,
        port: wire::Sender,
    ) -> Result<(Running, Self)> {
        let (qemu, qmp) = launch(vm, invocation.clone(), log)?;
        let vmm = Self {
            vm: vm.clone(),
            slot: Slot::default(),
            pid: qemu.id(),
            qmp,
            log: log.try_clone()?,
            port,
        };
        vmm.slot.fill(Current { qemu, invocation });
        Ok((Running(vmm.slot.clone()), vmm))
    }

    fn pin(&mut self, pins: Pins) -> Result<()> {
        pin(self.pid, &mut self.qmp, &pins)?;
        self.vm.pins = pins;
        Ok(())
    }

    fn move_to(&mut self, node: usize) -> Result<String> {
        self.pin(Pins(vec![node; self.vm.pins.0.len()]))?;
        let left = placement::move_pages(self.pid, node)?;
        Ok(format!("pages_left {left}\n"))
    }

    fn set(&mut self, settings: &[Setting]) -> Result<()> {
        let mut command = Command::new(wire::SELF);
        command.args(["set", &self.pid.to_string()]);
        output_of(command.args(settings.iter().map(Setting::flag)))?;
        let kept = &mut self.vm.settings;
        kept.retain(|old| settings.iter().all(|new| new.name != old.name));
        kept.extend_from_slice(settings);
        Ok(())
    }

    fn migrate(&mut self) -> Result<String> {
        ensure!(self.vm.migratable, "live migration needs --vm-migratable");
        let invocation = self.slot.lock().as_ref().map(|it| it.invocation.clone());
        let invocation = invocation.context("the VM has ended")?;
        let mut incoming = invocation.clone();
        incoming.option("-incoming", "defer");
        let folder = tempfile::tempdir_in("/dev/shm")?;
        let address = format!("unix:{}/stream", folder.path().display());

        // Both QEMUs hold the port, so the wrong one could take what is sent meanwhile.
        let port = self.port.clone();
        let _quiet = port.hold();
        let (qemu, mut qmp) = launch(&self.vm, incoming, &self.log)?;
        pin(qemu.id(), &mut qmp, &self.vm.pins)?;
        let answer = migration::send(&mut self.qmp, &mut qmp, &address)?;
        (self.pid, self.qmp) = (qemu.id(), qmp);
        self.slot.fill(Current { qemu, invocation });
        self.qmp.execute("cont")?;
        Ok(answer)
    }
}

impl Service for Vmm {
    fn start(&mut self) -> Result<()> {
        self.pin(self.vm.pins.clone())?;
        self.qmp.execute("cont")
    }

    fn answer(&mut self, request: Request) -> Result<String> {
        let done = |()| String::new();
        match request {
            Request::Record | Request::Pause(_) | Request::Instructions => {
                requests::forward(&request)
            }
            Request::Measure { maps, seconds, .. } => requests::forward(&Request::Measure {
                maps,
                seconds,
                in_vm: true,
            }),
            Request::Snapshot(mut snapshot) => {
                snapshot.host_ranges = Some(requests::ranges(self.pid)?);
                requests::forward(&Request::Snapshot(snapshot))
            }
            Request::Pin(pins) => self.pin(pins).map(done),
            Request::Move(node) => self.move_to(node),
            Request::Set(settings) => self.set(&settings).map(done),
            Request::Migrate => self.migrate(),
            Request::Host(script) => output_of(
                Command::new("/bin/sh")
                    .args(["-c", &script])
                    .env("VMM", self.pid.to_string()),
            ),
        }
    }
}
