//! What the lab and the guest's init say to each other over one virtio port.
//!
//! A frame is its kind, the length of its data as four little-endian bytes,
//! and the data.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::vm::nested::Plan;
use crate::{Pins, Setting};

/// Paths in the initramfs.
pub const INIT: &str = "/ptlocal-lab-init";
pub const JOB: &str = "/job";
/// The command's program, in a guest without the host's files.
pub const PROGRAM: &str = "/program";

pub const BUSYBOX: &str = "/bin/busybox";
pub const SERIAL_PORT: &str = "/dev/ttyS1";

pub const SELF: &str = "/proc/self/exe";
/// Under this name, the tool is the lab of a VM.
pub const NESTED_LAB: &str = "ptlocal-lab-vm";

/// Tags of the 9p shares.
pub const HOST_SHARE: &str = "host";
pub const ROOT_SHARE: &str = "root";

/// The guest's last line on the console. What the kernel had to say came before it.
pub const LAST_LINE: &str = "ptlocal-lab: finished";

/// The most that a frame of a stream carries.
pub const CHUNK: usize = 32 << 10;
pub const MAX_DATA: usize = 16 << 20;

/// The files that a guest has.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Root {
    /// The host's, and if `foreign`, a `ROOT_SHARE` over them.
    Shared { foreign: bool },
    /// Only `PROGRAM`.
    Program,
    /// BusyBox and copies of some of the host's. The port is then `SERIAL_PORT`, and only sends.
    Copied,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub command: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub directory: OsString,
    pub root: Root,
    /// Whether the host takes a `Request`.
    pub takes_requests: bool,
    pub is_recorded: bool,
    /// The VM to run the command in.
    pub vm: Option<Plan>,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Start afresh to note the pages that each CPU touches.
    Record,
    /// Walk the tables for those that lie in `maps`. Wait so long to find each CPU in the process.
    Measure {
        maps: String,
        seconds: u32,
        in_vm: bool,
    },
    /// Stop keeping accesses, or go on.
    Pause(bool),
    /// During a pause, save the recording, for a process that is being held in user mode.
    Snapshot(Snapshot),
    /// Tell how many instructions the machine has run.
    Instructions,
    /// From a VM, as are the rest: pin its vCPUs anew.
    Pin(Pins),
    /// Move its threads and pages to a node.
    Move(usize),
    /// Change the VMM's settings.
    Set(Vec<Setting>),
    /// Migrate it live to a new VMM.
    Migrate,
    /// Run a shell's command beside the VMM.
    Host(String),
}

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub maps: String,
    /// The text of the process's `ptlocal_ranges`.
    pub ranges: String,
    /// That of the VMM, if the process is in a VM.
    pub host_ranges: Option<String>,
    /// Nobody asked for it, so one that was asked for goes before it.
    pub offered: bool,
    /// Since the last `Record`.
    pub events: ptlocal_model::trace::Events,
}

/// Lines to show, or what went wrong.
pub type Answer = Result<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// From the guest: it has booted.
    Started,
    /// From the guest: ready for one `Stdin`. So input never blocks the port.
    WantStdin,
    /// From the host. Empty at the end of the input.
    Stdin,
    Stdout,
    Stderr,
    /// From the guest: one byte of exit status.
    Exit,
    /// From the host: print on the console what the CPUs and tasks are doing.
    Dump,
    /// From the guest: a `Request`.
    Request,
    /// From the host: the answer to it.
    Answer,
    /// From the host: the VM's time is up.
    Expired,
}

impl Kind {
    const ALL: [Self; 10] = [
        Self::Started,
        Self::WantStdin,
        Self::Stdin,
        Self::Stdout,
        Self::Stderr,
        Self::Exit,
        Self::Dump,
        Self::Request,
        Self::Answer,
        Self::Expired,
    ];
}

/// The sending end, which threads share.
#[derive(Clone)]
pub struct Sender(Arc<Mutex<dyn Write + Send>>);

impl Sender {
    pub fn new(port: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(port)))
    }

    pub fn send(&self, kind: Kind, data: &[u8]) -> io::Result<()> {
        let length = checked_length(data.len())? as u32;
        let frame = [&[kind as u8], &length.to_le_bytes()[..], data].concat();
        self.hold().write_all(&frame)
    }

    /// No other thread sends while the result lives.
    pub fn hold(&self) -> MutexGuard<'_, dyn Write + Send + 'static> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn receive(port: &mut impl Read) -> io::Result<(Kind, Vec<u8>)> {
    let mut header = [0; 5];
    port.read_exact(&mut header)?;
    let [kind, length @ ..] = header;
    let kind = Kind::ALL.into_iter().find(|known| *known as u8 == kind);
    let kind = kind.ok_or_else(|| io::Error::other("a frame of unknown kind"))?;
    let mut data = vec![0; checked_length(u32::from_le_bytes(length) as usize)?];
    port.read_exact(&mut data)?;
    Ok((kind, data))
}

fn checked_length(length: usize) -> io::Result<usize> {
    if length > MAX_DATA {
        return Err(io::Error::other(format!(
            "a frame of more than {MAX_DATA} bytes"
        )));
    }
    Ok(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_frame_arrives_as_it_was_sent() {
        let (mut reader, writer) = io::pipe().unwrap();
        let sender = Sender::new(writer);
        for (length, kind) in Kind::ALL.into_iter().enumerate() {
            let data = vec![0xff; length * 100];
            sender.send(kind, &data).unwrap();
            assert_eq!(receive(&mut reader).unwrap(), (kind, data));
        }
    }

    #[test]
    fn damaged_frames_are_errors() {
        for frame in [
            &[99, 0, 0, 0, 0][..],
            &[3, 0, 0, 0, 0xff],
            &[3, 2, 0, 0, 0, b'x'],
            &[3],
        ] {
            assert!(receive(&mut &*frame).is_err(), "{frame:?}");
        }
    }
}
