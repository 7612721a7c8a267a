//! Starts QEMU.
//!
//! Everything that QEMU shares with the lab is an inherited descriptor, so no
//! file is left behind however the lab ends.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::child::Child;
use crate::qmp::Qmp;
use crate::sys::memory_file;
use crate::{Arch, Lab, Vm, initramfs, wire};

struct Platform {
    program: &'static str,
    package: &'static str,
    machine: &'static str,
    /// Every feature but those that are slow to emulate.
    cpu: &'static str,
    kernel_arguments: &'static str,
}

const fn platform(arch: Arch) -> Platform {
    match arch {
        Arch::X86_64 => Platform {
            program: "qemu-system-x86_64",
            package: "qemu-system-x86",
            machine: "pc,smm=off",
            cpu: "max,la57=off,erms=off,fsrm=off",
            kernel_arguments: "console=ttyS0 no_timer_check tsc=reliable",
        },
        Arch::Arm64 => Platform {
            program: "qemu-system-aarch64",
            package: "qemu-system-arm",
            machine: "virt,gic-version=max",
            cpu: "max,pauth=off,sve=off,sme=off",
            kernel_arguments: "console=ttyAMA0",
        },
    }
}

/// QEMU's arguments, and the descriptors that they name.
#[derive(Clone)]
pub struct Invocation {
    arch: Arch,
    /// The program first.
    arguments: Vec<OsString>,
    /// The user's arguments, which come last.
    extra: Vec<OsString>,
    inherited: Vec<Arc<OwnedFd>>,
}

/// A file that holds some of a node's memory.
pub struct Bank {
    /// QEMU's name for it.
    pub id: String,
    pub node: usize,
    pub file: File,
}

impl Invocation {
    pub fn new(lab: &Lab) -> Self {
        let platform = platform(lab.machine.arch);
        let start = [
            platform.program,
            "-nodefaults",
            "-no-user-config",
            "-no-reboot",
        ];
        let mut this = Self {
            arch: lab.machine.arch,
            arguments: start.map(Into::into).into(),
            extra: lab.qemu_arguments.clone(),
            inherited: Vec::new(),
        };
        this.option("-display", "none");
        this.option("-machine", platform.machine);
        if lab.vm.is_some() && lab.machine.arch == Arch::Arm64 {
            this.option("-machine", "virtualization=on");
        }
        let (accel, cpu) = if lab.kvm {
            ("kvm", "host")
        } else {
            ("tcg", platform.cpu)
        };
        this.option("-accel", accel);
        this.option("-cpu", lab.cpu.as_deref().unwrap_or(cpu));
        if lab.icount {
            // Without sleep, the clock of an idle machine leaps by seconds whenever it waits for the host.
            let sleep = if lab.steady { "on" } else { "off" };
            this.option("-icount", format!("shift=0,sleep={sleep}"));
        }
        this
    }

    /// Has QEMU started by a command that then becomes it.
    pub fn wrap(&mut self, command: impl IntoIterator<Item = String>) {
        self.arguments
            .splice(..0, command.into_iter().map(Into::into));
    }

    pub fn flag(&mut self, name: &str) {
        self.arguments.push(name.into());
    }

    pub fn option(&mut self, name: &str, value: impl Into<OsString>) {
        self.arguments.extend([name.into(), value.into()]);
    }

    /// Passes `file` on. Returns the number that it has in QEMU.
    pub fn inherit(&mut self, file: &impl AsFd) -> io::Result<RawFd> {
        let copy = file.as_fd().try_clone_to_owned()?;
        let number = copy.as_raw_fd();
        self.inherited.push(Arc::new(copy));
        Ok(number)
    }

    pub fn path_of(&mut self, file: &File) -> io::Result<String> {
        Ok(format!("/proc/self/fd/{}", self.inherit(file)?))
    }

    /// Adds a character device called `id`. Returns its other end.
    pub fn socket(&mut self, id: &str) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        let fd = self.inherit(&theirs)?;
        self.option("-chardev", format!("socket,id={id},fd={fd}"));
        Ok(ours)
    }

    pub fn monitor(&mut self) -> io::Result<Qmp> {
        let socket = self.socket("monitor")?;
        self.option("-mon", "chardev=monitor,mode=control");
        Ok(Qmp::new(socket))
    }

    fn bank(&mut self, id: String, node: usize, size: u64) -> io::Result<Bank> {
        let file = memory_file(c"ptlocal-lab-memory", size)?;
        let path = self.path_of(&file)?;
        let backend = format!("memory-backend-file,id={id},size={size},mem-path={path},share=on");
        self.option("-object", backend);
        Ok(Bank { id, node, file })
    }

    /// Adds an option with a path inside its value, where a comma is written twice.
    pub fn option_with_path(&mut self, name: &str, before: &str, path: &Path, after: &str) {
        let parts: Vec<_> = path
            .as_os_str()
            .as_bytes()
            .split(|&byte| byte == b',')
            .collect();
        let value = [before.as_bytes(), &parts.join(&b",,"[..]), after.as_bytes()].concat();
        self.option(name, OsString::from_vec(value));
    }

    fn share(&mut self, tag: &str, folder: &Path) {
        let rest = format!(",id={tag},security_model=none,readonly=on,multidevs=remap");
        self.option_with_path("-fsdev", "local,path=", folder, &rest);
        self.option(
            "-device",
            format!("virtio-9p-pci,fsdev={tag},mount_tag={tag}"),
        );
    }

    /// Adds the CPUs and memory. A guest that is a VM has no banks.
    pub fn nodes(&mut self, lab: &Lab, as_vm: Option<&Vm>) -> io::Result<Vec<Bank>> {
        let machine = &lab.machine;
        let cpus = machine.cpu_nodes().len();
        self.option("-smp", format!("{cpus},sockets={cpus},cores=1,threads=1"));
        let mut memory = format!("{}B", machine.memory());
        if !machine.dimms.is_empty() {
            let most = machine.memory() + machine.dimms.iter().map(|dimm| dimm.size.0).sum::<u64>();
            memory += &format!(",slots={},maxmem={most}B", machine.dimms.len());
        }
        self.option("-m", memory);

        let mut banks = Vec::new();
        let mut first_cpu = 0;
        for (id, node) in machine.nodes.iter().enumerate() {
            let mut value = format!("node,nodeid={id}");
            if node.cpus > 0 {
                value += &format!(",cpus={first_cpu}-{}", first_cpu + node.cpus - 1);
                first_cpu += node.cpus;
            }
            if node.memory.0 > 0 {
                let size = node.memory.0;
                match as_vm.map(|vm| vm.memory_backend(id)) {
                    Some(kind) => self.option("-object", format!("{kind},id=node{id},size={size}")),
                    None => banks.push(self.bank(format!("node{id}"), id, size)?),
                }
                value += &format!(",memdev=node{id}");
            }
            self.option("-numa", value);
        }
        for (from, row) in machine
            .distances
            .iter()
            .flat_map(|rows| rows.0.iter().enumerate())
        {
            for (to, distance) in row.iter().enumerate() {
                self.option("-numa", format!("dist,src={from},dst={to},val={distance}"));
            }
        }
        for (slot, dimm) in machine.dimms.iter().enumerate() {
            banks.push(self.bank(format!("dimm{slot}"), dimm.node, dimm.size.0)?);
            self.option(
                "-device",
                format!("pc-dimm,memdev=dimm{slot},node={}", dimm.node),
            );
        }
        Ok(banks)
    }

    /// Adds the host's files and the blank disks.
    pub fn storage(&mut self, lab: &Lab) -> Result<()> {
        self.share(wire::HOST_SHARE, Path::new("/"));
        if let Some(root) = &lab.files.root {
            self.share(wire::ROOT_SHARE, root);
        }
        for (index, size) in lab.machine.disks.iter().enumerate() {
            let file =
                tempfile::tempfile().context("cannot create a disk in the temporary folder")?;
            file.set_len(size.0)?;
            let path = self.path_of(&file)?;
            let drive = format!("if=none,id=disk{index},file={path},format=raw,cache=unsafe");
            self.option("-drive", drive + ",file.locking=off");
            self.option(
                "-device",
                format!("virtio-blk-pci,drive=disk{index},num-queues=1"),
            );
        }
        Ok(())
    }

    /// Adds the kernel, and an init that will do `job`.
    pub fn boot(&mut self, lab: &Lab, job: &wire::Job) -> Result<()> {
        let mut members = initramfs::init(&lab.files, job)?;
        if job.root == wire::Root::Program {
            let program = job.command.first().context("no command")?;
            let program = initramfs::member(wire::PROGRAM, program.as_ref());
            members.push(program.context("--vm-migratable needs a program's path")?);
        }
        let mut archive = memory_file(c"ptlocal-lab-initramfs", 0)?;
        initramfs::write(&mut archive, &members)?;
        let archive = self.path_of(&archive)?;
        self.option("-kernel", &lab.files.kernel);
        self.option("-initrd", archive);
        let mut arguments = platform(lab.machine.arch).kernel_arguments.to_owned();
        // Linux would spin for most of a minute to calibrate this timer, and then distrust it.
        if lab.icount && lab.machine.arch == Arch::X86_64 {
            arguments += " noapictimer";
            // It would spin for two billion instructions more to find that the clock has 1 GHz.
            arguments += " tsc_early_khz=1000000 lpj=10000000";
        }
        self.option("-append", lab.kernel_line(&arguments)?);
        Ok(())
    }

    /// QEMU's own messages go to `log`.
    pub fn start(self, log: &File) -> Result<Child> {
        let mut command = Command::new(&self.arguments[0]);
        command.args(&self.arguments[1..]).args(&self.extra);
        let inherited = self.inherited.iter().map(AsRawFd::as_raw_fd).collect();
        Child::start(&mut command, platform(self.arch).package, inherited, log)
    }
}
