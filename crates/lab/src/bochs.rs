//! Starts Bochs, whose Intel CPU has what QEMU's emulation lacks: PCID, VMX and EPT.
//!
//! It has neither virtio nor nodes, and cannot load a kernel. So it boots a CD whose
//! initramfs holds the guest's files and an ACPI table of the nodes.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::child::Child;
use crate::initramfs::{self, Member};
use crate::run::Running;
use crate::{Lab, Machine, wire};

/// With MWAIT, a CPU can miss its wake-up.
const KERNEL_ARGUMENTS: &str = "console=ttyS0,115200 idle=halt no_timer_check tsc=reliable";
const LOADER: [&str; 2] = [
    "/usr/lib/ISOLINUX/isolinux.bin",
    "/usr/lib/syslinux/modules/bios/ldlinux.c32",
];
const MAX_MEMORY: u64 = 2 << 30;
const MAX_FILES: u64 = 64 << 20;

/// Linux warns twice at boot, as the CPUs claim to be threads of one core. Any other warning
/// has a line of its own after the one that all begin with.
pub fn is_expected(line: &str) -> bool {
    [
        "[ cut here ]",
        " parse_legacy",
        " topology_sane",
        "the kernel is tainted",
    ]
    .iter()
    .any(|text| line.contains(text))
}

/// The System Resource Affinity Table.
fn srat(machine: &Machine) -> Vec<u8> {
    let mut table = b"SRAT\0\0\0\0\x01\0PTLOCLPTLOCAL \x01\0\0\0PTLC\x01\0\0\0\x01".to_vec();
    table.resize(48, 0);
    for (apic, node) in machine.cpu_nodes().into_iter().enumerate() {
        table.extend([0, 16, node as u8, apic as u8, 1]);
        table.extend([0; 11]);
    }
    let mut start = 0u64;
    for (id, node) in machine.nodes.iter().enumerate() {
        table.extend([1, 40, id as u8, 0, 0, 0, 0, 0]);
        // The third word holds the flag that enables the entry.
        table.extend(
            [start, node.memory.0, 1 << 32, 0]
                .map(u64::to_le_bytes)
                .concat(),
        );
        start += node.memory.0;
    }
    let length = table.len() as u32;
    table[4..8].copy_from_slice(&length.to_le_bytes());
    table[9] = table
        .iter()
        .fold(0, |sum: u8, &byte| sum.wrapping_sub(byte));
    table
}

/// The files that words of the command name, from the working directory or beside its program.
fn named_files(job: &wire::Job) -> Result<Vec<Member>> {
    let beside = job
        .command
        .first()
        .and_then(|program| Path::new(program).parent());
    let is_gap = |byte: &u8| b" \t\n;&|()<>'\"`".contains(byte);
    let parts = job
        .command
        .iter()
        .flat_map(|word| word.as_bytes().split(is_gap).chain([word.as_bytes()]));
    let words = parts.map(|word| Path::new(OsStr::from_bytes(word)));
    let paths = words.flat_map(|word| [word.into(), beside.unwrap_or(word).join(word)]);
    let is_wanted = |path: &PathBuf| {
        let guests_own = ["/proc", "/sys", "/dev", "/bin"];
        path.is_file() && !guests_own.iter().any(|folder| path.starts_with(folder))
    };
    let paths = BTreeSet::from_iter(paths.filter(is_wanted).flat_map(path::absolute));
    let size: u64 = paths
        .iter()
        .flat_map(fs::metadata)
        .map(|file| file.len())
        .sum();
    ensure!(
        size <= MAX_FILES,
        "the files that the command names are over the limit of {}M",
        MAX_FILES >> 20
    );
    paths
        .iter()
        .map(|path| initramfs::member(path, path))
        .collect()
}

/// Returns the image, which has no name.
fn make_cd(lab: &Lab, job: &wire::Job) -> Result<File> {
    let mut members = initramfs::init(&lab.files, job)?;
    members.push(("/kernel/firmware/acpi/srat.aml".into(), srat(&lab.machine)));
    let busybox = initramfs::member(wire::BUSYBOX, wire::BUSYBOX.as_ref());
    members.push(busybox.context("Debian's package is busybox-static")?);
    members.extend(named_files(job)?);

    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name);
    initramfs::write(&mut File::create(path("initrd"))?, &members)?;
    fs::copy(&lab.files.kernel, path("kernel"))?;
    let line = lab.kernel_line(KERNEL_ARGUMENTS)?;
    fs::write(
        path("isolinux.cfg"),
        format!("default /kernel initrd=/initrd {line}\n"),
    )?;
    for file in LOADER {
        fs::copy(file, path(file.rsplit('/').next().unwrap_or(file))).with_context(|| {
            format!("cannot read {file} (Debian's packages are isolinux and syslinux-common)")
        })?;
    }

    let image = tempfile::tempfile()?;
    let mut command = Command::new("xorrisofs");
    command
        .args("-quiet -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table".split(' '));
    let made = command
        .arg(folder.path())
        .stdout(image.try_clone()?)
        .output();
    let made = made.context("cannot run xorrisofs (Debian's package is xorriso)")?;
    ensure!(
        made.status.success(),
        "xorrisofs failed: {}",
        String::from_utf8_lossy(&made.stderr)
    );
    Ok(image)
}

pub fn start(lab: &Lab, job: &wire::Job, log: &File) -> Result<Running> {
    let (cpus, memory) = (lab.machine.cpu_nodes().len(), lab.machine.memory());
    ensure!(
        cpus <= 8 && memory <= MAX_MEMORY,
        "Bochs takes at most 8 CPUs and 2G"
    );
    let cd = make_cd(lab, job)?;
    let ((serial, to_serial), (port, to_port)) = (io::pipe()?, io::pipe()?);
    // Debian's build starts in its debugger.
    let [script, config] = [tempfile::tempfile()?, tempfile::tempfile()?];
    (&script).write_all(b"continue\n")?;

    let inherited =
        [&cd as &dyn AsRawFd, &to_serial, &to_port, &script, &config].map(AsRawFd::as_raw_fd);
    let [cd_path, serial_path, port_path, script_path, config_path] =
        inherited.map(|fd| format!("/proc/self/fd/{fd}"));
    let settings = format!(
        "cpu: model=corei7_haswell_4770, count={cpus}, ips=100000000, reset_on_triple_fault=0
         memory: guest={0}, host={0}
         vgaromimage: file=$BXSHARE/VGABIOS-lgpl-latest
         ata0-master: type=cdrom, path={cd_path}, status=inserted
         boot: cdrom
         com1: enabled=1, mode=file, dev={serial_path}
         com2: enabled=1, mode=file, dev={port_path}
         display_library: term
         sound: driver=dummy
         speaker: enabled=0
         clock: sync=none, time0=utc
         info: action=ignore
         error: action=ignore
         panic: action=fatal",
        memory >> 20
    );
    writeln!(&config, "{settings}")?;
    let mut command = Command::new("bochs");
    command.args(["-q", "-f", &config_path, "-rc", &script_path]);
    let emulator = Child::start(command.env("TERM", "vt100"), "bochs", inherited.into(), log)?;
    Ok(Running {
        emulator: Box::new(emulator),
        serial: Box::new(serial),
        port: Box::new(port),
        guest: wire::Sender::new(io::sink()),
        service: None,
    })
}
