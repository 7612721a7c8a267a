//! The view from outside: where the tables are that a process's CPUs walk.
//!
//! QEMU says which pages each CPU touched and what its root register holds,
//! and the tables are read from the nodes' memory. The guest's kernel supplies
//! only the list of the process's mappings.

mod gdb;
mod mappings;
mod memory;
mod nested;
pub(crate) mod record;
mod svm;
mod tally;
mod touched;
mod walk;

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use self::gdb::Gdb;
use self::mappings::Mappings;
use self::memory::Memory;
use self::record::{Recorder, Recording};
use self::svm::SavedState;
use self::tally::{Tally, Trees};
use self::touched::Touched;
use self::walk::Tree;
use crate::qemu::{Bank, Invocation};
use crate::qmp::Qmp;
use crate::run::Service;
use crate::sys::memory_file;
use crate::wire::Request;
use crate::{Arch, Machine};

/// Stopping takes milliseconds, unless it never ends.
const STOP_TIME: Duration = Duration::from_secs(60);

/// How long the machine runs between two attempts to catch a thread: at first, and at most.
const GLANCE: Duration = Duration::from_millis(5);
const LONGEST_GLANCE: Duration = Duration::from_millis(160);

pub struct Outside {
    arch: Arch,
    nodes: usize,
    cpu_nodes: Vec<usize>,
    banks: Vec<Bank>,
    touched: Touched,
    qmp: Qmp,
    gdb: Gdb,
    saved: SavedState,
    recorder: Option<Recorder>,
}

const NOT_RECORDED: &str = "a snapshot needs --record";

impl Service for Outside {
    /// QEMU may wait at the start, since it has a debugger.
    fn start(&mut self) -> Result<()> {
        self.qmp.execute("cont")
    }

    fn answer(&mut self, request: Request) -> Result<String> {
        match request {
            Request::Record => {
                self.stopped(|this| {
                    this.touched.restart()?;
                    this.recorder.as_mut().map_or(Ok(()), Recorder::restart)
                })?;
                Ok(String::new())
            }
            Request::Pause(paused) => {
                self.stopped(|this| this.recorder.as_ref().context(NOT_RECORDED)?.pause(paused))?;
                Ok(String::new())
            }
            Request::Snapshot(request) => {
                let mut recorder = self.recorder.take().context(NOT_RECORDED)?;
                let outcome = recorder.snapshot(self, &request);
                self.recorder = Some(recorder);
                outcome.map(|()| String::new())
            }
            Request::Measure {
                maps,
                seconds,
                in_vm,
            } => {
                let mappings = Mappings::parse(&maps);
                let mappings = mappings.context("cannot parse the process's mappings")?;
                let patience = Duration::from_secs(seconds.into());
                Ok(self.measure(&mappings, in_vm, patience)?.to_string())
            }
            Request::Instructions => self.qmp.answer(request),
            _ => bail!("only a VM can ask for that: use --vm"),
        }
    }
}

impl Outside {
    /// Adds to `invocation` what the view needs.
    pub fn attach(
        invocation: &mut Invocation,
        machine: &Machine,
        banks: Vec<Bank>,
        plugin: &Path,
        recording: Option<&Recording>,
    ) -> Result<Self> {
        let cpu_nodes = machine.cpu_nodes();
        let touched = Touched::new(cpu_nodes.len())?;
        let fd = invocation.inherit(&touched.file)?;
        invocation.option_with_path("-plugin", "file=", plugin, &format!(",fd={fd}"));
        let recorder = recording.map(|recording| Recorder::attach(invocation, recording));
        let qmp = invocation.monitor()?;
        let file = memory_file(c"ptlocal-lab-state", 0)?;
        let path = invocation.path_of(&file)?;
        let gdb = Gdb::new(invocation.socket("stub")?);
        invocation.option("-gdb", "chardev:stub");
        Ok(Self {
            arch: machine.arch,
            nodes: machine.nodes.len(),
            cpu_nodes,
            banks,
            touched,
            qmp,
            gdb,
            saved: SavedState { file, path },
            recorder: recorder.transpose()?,
        })
    }

    fn stopped<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.qmp.stop(STOP_TIME)?;
        let result = work(self);
        self.qmp.execute("cont")?;
        result
    }

    fn measure(&mut self, mappings: &Mappings, in_vm: bool, patience: Duration) -> Result<Tally> {
        let views = self.qmp.text("info mtree -f")?;
        let mut waiting = Vec::new();
        self.stopped(|this| {
            for cpu in 0..this.cpu_nodes.len() {
                if !this.touched.pages(cpu, mappings)?.is_empty() {
                    waiting.push(cpu);
                }
            }
            Ok(())
        })?;
        ensure!(
            !waiting.is_empty(),
            "the process has touched no page since `record`"
        );

        let mut tally = Tally::new(self.nodes);
        self.catch(waiting, mappings, in_vm, patience, |this, cpu, trees| {
            let memory = Memory::new(&this.banks, &views)?;
            tally.add(
                cpu,
                this.cpu_nodes[cpu],
                &trees,
                &memory,
                this.touched.pages(cpu, mappings)?,
            )
        })?;
        Ok(tally)
    }

    /// Stops the machine again and again, until each of the `waiting` CPUs has been caught
    /// running the process. `found` is called in that stop.
    fn catch(
        &mut self,
        mut waiting: Vec<usize>,
        mappings: &Mappings,
        in_vm: bool,
        patience: Duration,
        mut found: impl FnMut(&Self, usize, Trees) -> Result<()>,
    ) -> Result<()> {
        let (start, mut glance) = (Instant::now(), GLANCE);
        loop {
            self.stopped(|this| {
                for cpu in std::mem::take(&mut waiting) {
                    let Some(trees) = this.trees_if_running(cpu, mappings, in_vm)? else {
                        waiting.push(cpu);
                        continue;
                    };
                    found(this, cpu, trees)?;
                }
                Ok(())
            })?;
            let Some(cpu) = waiting.first() else {
                return Ok(());
            };
            if start.elapsed() > patience {
                bail!(
                    "CPU {cpu} touched the process's pages, but was not seen running it within {} s: \
                     keep a thread busy there, or ask through `locality`",
                    patience.as_secs()
                );
            }
            thread::sleep(glance);
            glance = LONGEST_GLANCE.min(2 * glance);
        }
    }

    /// The trees that `cpu` walks, if it runs the process, and in a VM just if that is expected.
    fn trees_if_running(
        &mut self,
        cpu: usize,
        mappings: &Mappings,
        in_vm: bool,
    ) -> Result<Option<Trees>> {
        let Some(first) = self.tree_if_running(cpu, mappings)? else {
            return Ok(None);
        };
        let gdb = &mut self.gdb;
        let second = match self.arch {
            _ if !in_vm => None,
            Arch::X86_64 => self.saved.second_level(&mut self.qmp, cpu)?,
            // HCR_EL2.VM turns stage 2 on.
            Arch::Arm64 if gdb.register("HCR_EL2")? & 1 == 0 => None,
            Arch::Arm64 => Some(Tree::arm64_stage2(
                gdb.register("VTTBR_EL2")?,
                gdb.register("VTCR_EL2")?,
            )?),
        };
        Ok((second.is_some() == in_vm).then_some(Trees { first, second }))
    }

    /// The tree that `cpu` walks first, if it is in user mode, in the process's code and on one of its stacks.
    fn tree_if_running(&mut self, cpu: usize, mappings: &Mappings) -> Result<Option<Tree>> {
        let gdb = &mut self.gdb;
        gdb.select(cpu)?;
        let (in_user_mode, pc, sp) = match self.arch {
            Arch::X86_64 => (gdb.register("cs")? & 3 == 3, "rip", "rsp"),
            Arch::Arm64 => (gdb.register("cpsr")? & 0x1f == 0, "pc", "sp"),
        };
        if !(in_user_mode
            && mappings.holds_code(gdb.register(pc)?)
            && mappings.holds(gdb.register(sp)?))
        {
            return Ok(None);
        }
        Ok(Some(match self.arch {
            Arch::X86_64 => Tree::x86(gdb.register("cr3")?, gdb.register("cr4")?),
            Arch::Arm64 => {
                // With HCR_EL2.TGE, the kernel runs at EL2 and its programs use EL2's registers.
                let hosted = gdb.has("HCR_EL2") && gdb.register("HCR_EL2")? & 1 << 27 != 0;
                let (ttbr0, tcr) = if hosted {
                    ("TTBR0_EL2", "TCR_EL2")
                } else {
                    ("TTBR0_EL1", "TCR_EL1")
                };
                Tree::arm64(gdb.register(ttbr0)?, gdb.register(tcr)?)?
            }
        }))
    }
}
