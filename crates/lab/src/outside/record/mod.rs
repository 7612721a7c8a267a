//! `--record`: saves a process's accesses, with the tables that each of its CPUs walks.
//!
//! A plugin keeps the latest accesses of everything in user mode. When the guest asks for a
//! snapshot, the process's mappings tell which are its own.

mod ranges;
mod ring;
mod tables;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufWriter, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ptlocal_model::Architecture;
use ptlocal_model::trace::{Cpu, Events, Header, Root, Table, Writer};

use self::ring::Ring;
use super::memory::Memory;
use super::tally::Trees;
use super::walk::Tree;
use super::{Mappings, Outside};
use crate::qemu::Invocation;
use crate::wire::Snapshot;
use crate::{Arch, files};

/// How long each CPU may take to be seen running the process.
const PATIENCE: Duration = Duration::from_secs(300);

/// Where a run's recording goes.
#[derive(Clone)]
pub struct Recording {
    file: Arc<File>,
    capacity: u64,
    plugin: PathBuf,
    /// The guest's program that asks for snapshots.
    snapshot: PathBuf,
    saved: Arc<Mutex<Option<Saved>>>,
}

/// What is in the file.
#[derive(Clone, Copy)]
pub struct Saved {
    pub accesses: u64,
    pub cpus: usize,
    /// Accesses of other processes, or to memory that had been unmapped.
    pub left_out: u64,
}

impl Recording {
    /// It keeps the last `capacity` accesses.
    pub fn create(path: &Path, arch: Arch, capacity: u64) -> Result<Self> {
        let (plugin, snapshot) = files::for_recording(arch)?;
        let name = path.display();
        ensure!(
            path.is_file() || !path.exists(),
            "cannot record to {name}: it is not a regular file"
        );
        let file = File::create(path).with_context(|| format!("cannot create {name}"))?;
        Ok(Self {
            file: Arc::new(file),
            capacity,
            plugin,
            snapshot,
            saved: Arc::default(),
        })
    }

    /// Makes `command` offer snapshots of its own process.
    pub fn wrap(&self, command: &[OsString]) -> Vec<OsString> {
        let wrapper = [self.snapshot.clone().into(), "--offer".into(), "--".into()];
        [&wrapper, command].concat()
    }

    pub fn saved(&self) -> Option<Saved> {
        *self.slot()
    }

    fn slot(&self) -> MutexGuard<'_, Option<Saved>> {
        self.saved.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Recorder {
    recording: Recording,
    ring: Ring,
    /// Of the best snapshot since the start: whether it was asked for, and its accesses.
    best: (bool, u64),
}

impl Recorder {
    pub fn attach(invocation: &mut Invocation, recording: &Recording) -> Result<Self> {
        let ring = Ring::new(recording.capacity)?;
        let fd = format!(",fd={}", invocation.inherit(&ring.file)?);
        invocation.option_with_path("-plugin", "file=", &recording.plugin, &fd);
        Ok(Self {
            recording: recording.clone(),
            ring,
            best: (false, 0),
        })
    }

    /// The machine must be stopped.
    pub fn restart(&mut self) -> Result<()> {
        self.best = (false, 0);
        Ok(self.ring.restart()?)
    }

    /// The machine must be stopped.
    pub fn pause(&self, paused: bool) -> Result<()> {
        Ok(self.ring.switch(!paused)?)
    }

    /// Gives the accesses of the process with those `mappings`, and returns how many others there are.
    fn read(
        &self,
        mappings: &Mappings,
        mut take: impl FnMut(usize, &[u64]) -> Result<()>,
    ) -> Result<u64> {
        let mut left_out = 0;
        self.ring.read(|cpu, addresses| {
            let all = addresses.len();
            addresses.retain_mut(|word| {
                let own = mappings.own_address(*word, 0);
                own.map(|address| *word = address).is_some()
            });
            left_out += (all - addresses.len()) as u64;
            if addresses.is_empty() {
                Ok(())
            } else {
                take(cpu, addresses)
            }
        })?;
        Ok(left_out)
    }

    fn write(
        &self,
        header: &Header,
        events: Events,
        tables: &[Table],
        cpus: &[usize],
        mappings: &Mappings,
    ) -> Result<()> {
        let mut file = &*self.recording.file;
        file.set_len(0)?;
        file.rewind()?;
        let mut writer = Writer::new(BufWriter::new(file), header)?;
        let accesses = self.ring.accesses()?;
        writer.events(&Events { accesses, ..events })?;
        tables.iter().try_for_each(|table| writer.table(table))?;
        self.read(mappings, |cpu, addresses| {
            let index = cpus
                .iter()
                .position(|&is| is == cpu)
                .context("the ring has changed")?;
            Ok(writer.accesses(index as u16, addresses)?)
        })?;
        writer.finish()?;
        Ok(())
    }

    /// Saves it if it is the best so far. The recorder must be paused.
    pub fn snapshot(&mut self, outside: &mut Outside, request: &Snapshot) -> Result<()> {
        let mappings =
            Mappings::parse(&request.maps).context("cannot parse the process's mappings")?;
        let mut by_cpu = BTreeMap::new();
        let left_out = self.read(&mappings, |cpu, addresses| {
            *by_cpu.entry(cpu).or_insert(0) += addresses.len() as u64;
            Ok(())
        })?;
        let accesses = by_cpu.values().sum();
        ensure!(
            accesses > 0 || request.offered,
            "none of the recorded accesses is that process's"
        );
        let rank = (!request.offered, accesses);
        if rank <= self.best {
            return Ok(());
        }

        let cpus: Vec<usize> = by_cpu.into_keys().collect();
        let (mut trees, in_vm) = (BTreeMap::new(), request.host_ranges.is_some());
        outside.catch(cpus.clone(), &mappings, in_vm, PATIENCE, |_, cpu, found| {
            trees.insert(cpu, found);
            Ok(())
        })?;
        let views = outside.qmp.text("info mtree -f")?;
        let (tables, memory) = outside.stopped(|outside| {
            let memory = Memory::new(&outside.banks, &views)?;
            Ok((tables::copy(trees.values(), &memory)?, memory.banks()))
        })?;
        let describe =
            |(&cpu, trees)| describe(outside.cpu_nodes[cpu], trees, request, outside.arch);
        let header = Header {
            architecture: match outside.arch {
                Arch::X86_64 => Architecture::X86_64,
                Arch::Arm64 => Architecture::Arm64,
            },
            memory,
            cpus: trees.iter().map(describe).collect::<Result<_>>()?,
        };

        *self.recording.slot() = None;
        self.write(&header, request.events, &tables, &cpus, &mappings)
            .context("cannot write the recording")?;
        *self.recording.slot() = Some(Saved {
            accesses,
            cpus: cpus.len(),
            left_out,
        });
        self.best = rank;
        Ok(())
    }
}

fn describe(node: usize, trees: &Trees, request: &Snapshot, arch: Arch) -> Result<Cpu> {
    let root = |tree: &Tree, ranges: &str, may_have_pti| {
        anyhow::Ok(Root {
            address: tree.root,
            levels: tree.levels() as usize,
            ranges: ranges::of_root(ranges, tree.root, may_have_pti)?,
        })
    };
    let host = trees.second.as_ref().zip(request.host_ranges.as_ref());
    Ok(Cpu {
        node,
        root: root(&trees.first, &request.ranges, arch == Arch::X86_64)?,
        host_root: host
            .map(|(tree, ranges)| root(tree, ranges, false))
            .transpose()?,
    })
}
