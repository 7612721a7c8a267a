//! `ptlocal lab`

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use ptlocal_lab::{
    Arch, Backing, Dimm, Distances, Files, Lab, Linux, Machine, Node, Pins, Recording, Setting,
    Size, Vm, Watch,
};

use crate::output::say;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Accel {
    /// Software emulation
    Tcg,
    /// The host's CPUs, through /dev/kvm
    Kvm,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Emulator {
    /// With the host's files
    Qemu,
    /// An Intel CPU with PCID, VMX and EPT, for a static program or BusyBox's sh
    Bochs,
}

#[derive(clap::Args)]
pub struct Args {
    /// x86_64 or arm64
    #[arg(long, default_value_t = Arch::HOST)]
    arch: Arch,
    /// Which of the kernels under build/ to boot: default, stock, debug, ...
    #[arg(long, default_value = "default", conflicts_with = "kernel")]
    flavour: String,
    /// Of which version of Linux: 6.12 or 7.3 [default: $PTLOCAL_LINUX, or 6.12]
    #[arg(long, value_name = "VERSION")]
    linux: Option<Linux>,
    /// Boot this kernel image instead
    #[arg(long, value_name = "FILE")]
    kernel: Option<PathBuf>,
    /// Add to the kernel's command line (repeatable)
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    append: Vec<String>,

    /// The number of nodes, 1 to 8
    #[arg(long, value_name = "N", default_value_t = 4)]
    nodes: usize,
    /// The CPUs of each node
    #[arg(long, value_name = "N", default_value_t = 1)]
    cpus_per_node: u32,
    /// The memory of each node
    #[arg(long, value_name = "SIZE", default_value = "256M")]
    memory: Size,
    /// One node of an uneven machine; either value may be 0 (repeatable)
    #[arg(
        long,
        value_name = "cpus=N,memory=SIZE",
        conflicts_with_all = ["nodes", "cpus_per_node", "memory"]
    )]
    node: Vec<Node>,
    /// The distances between the nodes, by rows: 10,20/20,10
    #[arg(long, value_name = "ROWS")]
    distances: Option<Distances>,
    /// Add memory that is offline at boot (x86_64; repeatable)
    #[arg(long, value_name = "node=N,size=SIZE")]
    dimm: Vec<Dimm>,
    /// Add a blank disk: /dev/vda, /dev/vdb, ... (repeatable)
    #[arg(long, value_name = "SIZE")]
    disk: Vec<Size>,
    /// The CPU model and its features, as QEMU's -cpu takes them
    #[arg(long, value_name = "MODEL")]
    cpu: Option<String>,

    /// Which program emulates the machine
    #[arg(long, value_enum, default_value_t = Emulator::Qemu)]
    emulator: Emulator,
    /// How to run the guest's CPUs
    #[arg(long, value_enum, default_value_t = Accel::Tcg)]
    accel: Accel,
    /// Make the guest's clock count instructions, one a nanosecond
    #[arg(long)]
    icount: bool,
    /// Have the CPUs take short, equal turns, and idle time pass as the host's does
    #[arg(long, requires = "icount")]
    steady: bool,
    /// Let the guest have its page tables walked from outside
    #[arg(long)]
    locality: bool,
    /// Let the guest have its TLB shootdowns judged from outside
    #[arg(long, conflicts_with = "vm")]
    shootdowns: bool,
    /// Write a line to FILE for each IPI that was judged
    #[arg(long, value_name = "FILE", requires = "shootdowns")]
    shootdown_log: Option<PathBuf>,
    /// Record the command's accesses and page tables, for `ptlocal model --trace`
    #[arg(long, value_name = "FILE", conflicts_with = "vm_migratable")]
    record: Option<PathBuf>,
    /// Keep the last N accesses of all processes, in 8 bytes of memory each
    #[arg(
        long,
        value_name = "N",
        default_value_t = 16_000_000,
        requires = "record"
    )]
    #[arg(value_parser = clap::value_parser!(u64).range(100_000..=1_000_000_000))]
    record_accesses: u64,
    /// Pass one more argument to QEMU (repeatable)
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    qemu_arg: Vec<OsString>,
    /// Write the kernel's console to FILE
    #[arg(long, value_name = "FILE")]
    console: Option<PathBuf>,
    /// Fail if the run, boot included, takes longer
    #[arg(
        long,
        value_name = "SECONDS",
        default_value_t = 600,
        value_parser = clap::value_parser!(u32).range(1..)
    )]
    timeout: u32,

    /// The program to run in the guest, and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    #[command(flatten)]
    vm: VmArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "A virtual machine inside the machine")]
struct VmArgs {
    /// Run the command in a Linux guest under the machine's KVM
    #[arg(long)]
    vm: bool,
    /// The node that each vCPU is pinned to: 0,0,1,1 [default: one on each node]
    #[arg(long, value_name = "NODES", requires = "vm")]
    vm_cpus: Option<Pins>,
    /// The VM's memory in all
    #[arg(long, value_name = "SIZE", default_value = "192M", requires = "vm")]
    vm_memory: Size,
    /// The machine's pages behind it: base, thp or hugetlb
    #[arg(long, value_name = "PAGES", default_value = "base", requires = "vm")]
    vm_backing: Backing,
    /// Let it see its vCPUs' nodes, with its memory bound to match
    #[arg(long, requires = "vm")]
    vm_numa: bool,
    /// Which of the kernels under build/ it boots [default: the machine's]
    #[arg(
        long,
        value_name = "FLAVOUR",
        requires = "vm",
        conflicts_with = "vm_kernel"
    )]
    vm_flavour: Option<String>,
    /// Boot this kernel image in it instead
    #[arg(long, value_name = "FILE", requires = "vm")]
    vm_kernel: Option<PathBuf>,
    /// Add to its kernel's command line (repeatable)
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true, requires = "vm")]
    vm_append: Vec<String>,
    /// A setting of the VMM's process, such as kvm=replicate (repeatable)
    #[arg(long, value_name = "NAME=VALUE", requires = "vm")]
    vm_set: Vec<Setting>,
    /// Allow live migration; the VM then has no files but the command's static program
    #[arg(long, requires = "vm")]
    vm_migratable: bool,
}

impl VmArgs {
    fn vm(&self, machine: &Machine) -> Result<Option<Vm>> {
        if !self.vm {
            return Ok(None);
        }
        let vm = Vm {
            pins: self
                .vm_cpus
                .clone()
                .unwrap_or_else(|| Pins::spread(machine)),
            memory: self.vm_memory,
            backing: self.vm_backing,
            numa: self.vm_numa,
            kernel: self.vm_kernel.clone(),
            append: self.vm_append.clone(),
            settings: self.vm_set.clone(),
            migratable: self.vm_migratable,
        };
        vm.check(machine)?;
        Ok(Some(vm))
    }
}

impl Args {
    fn machine(&self) -> Result<Machine> {
        if self.emulator == Emulator::Bochs {
            let needs_qemu = [
                (
                    "an arm64 guest or host",
                    [self.arch, Arch::HOST].contains(&Arch::Arm64),
                ),
                ("--accel kvm", self.accel == Accel::Kvm),
                ("--cpu", self.cpu.is_some()),
                ("--dimm", !self.dimm.is_empty()),
                ("--disk", !self.disk.is_empty()),
                ("--distances", self.distances.is_some()),
                ("--icount", self.icount),
                ("--locality", self.locality),
                ("--qemu-arg", !self.qemu_arg.is_empty()),
                ("--record", self.record.is_some()),
                ("--shootdowns", self.shootdowns),
                ("--vm", self.vm.vm),
            ];
            if let Some((what, _)) = needs_qemu.iter().find(|(_, is_given)| *is_given) {
                bail!("{what} needs --emulator qemu");
            }
        }
        if self.accel == Accel::Kvm {
            ensure!(!self.locality, "--locality needs --accel tcg");
            ensure!(self.record.is_none(), "--record needs --accel tcg");
            ensure!(!self.shootdowns, "--shootdowns needs --accel tcg");
            ensure!(!self.icount, "--icount needs --accel tcg");
            ensure!(
                self.arch == Arch::HOST,
                "--accel kvm cannot run {} on this host",
                self.arch
            );
        }
        // The plugin that makes it safe to stop such a VM cannot work while QEMU counts.
        if self.icount && self.vm.vm && self.arch == Arch::X86_64 {
            ensure!(
                !self.locality && self.record.is_none(),
                "on x86_64, --vm with --icount allows neither --locality nor --record"
            );
        }
        let nodes = if self.node.is_empty() {
            let node = Node {
                cpus: self.cpus_per_node,
                memory: self.memory,
            };
            Machine::even_nodes(self.nodes, node)?
        } else {
            self.node.clone()
        };
        let machine = Machine {
            arch: self.arch,
            nodes,
            distances: self.distances.clone(),
            dimms: self.dimm.clone(),
            disks: self.disk.clone(),
        };
        machine.check()?;
        Ok(machine)
    }
}

pub fn main(args: Args) -> Result<ExitCode> {
    let checked = args
        .machine()
        .and_then(|machine| Ok((args.vm.vm(&machine)?, machine)));
    let (mut vm, machine) = match checked {
        Ok(both) => both,
        Err(error) => {
            eprintln!("ptlocal: {error:#}");
            return Ok(ExitCode::from(2));
        }
    };
    let linux = Linux::asked_for(args.linux.as_ref())?.unwrap_or_default();
    if let (Some(vm), Some(flavour)) = (&mut vm, &args.vm.vm_flavour) {
        vm.boot(Files::find(&linux, args.arch, flavour, None, false)?);
    }
    let outside = args.locality || args.record.is_some();
    let mut append = args.append;
    if outside {
        // Past accesses are judged by the present tables. It comes first, so that a user's wins.
        let vm_append = vm.iter_mut().map(|vm| &mut vm.append);
        for words in vm_append.chain([&mut append]) {
            words.insert(0, "ptlocal.idle_ms=0".into());
        }
    }
    let files = Files::find(&linux, args.arch, &args.flavour, args.kernel, outside)?;
    let create = |path: PathBuf| Recording::create(&path, args.arch, args.record_accesses);
    let watch = || Watch::new(args.shootdown_log.as_deref());
    let lab = Lab {
        machine,
        files,
        recording: args.record.map(create).transpose()?,
        watch: args.shootdowns.then(watch).transpose()?,
        append,
        cpu: args.cpu,
        kvm: args.accel == Accel::Kvm,
        bochs: args.emulator == Emulator::Bochs,
        icount: args.icount,
        steady: args.steady,
        qemu_arguments: args.qemu_arg,
        console: args.console,
        timeout: Duration::from_secs(args.timeout.into()),
        vm,
    };
    let status = lab.run(&args.command)?;
    match lab.recording.as_ref().map(Recording::saved) {
        Some(Some(saved)) => say(format_args!(
            "recorded {} accesses on {} of the CPUs; {} more were of other processes, or to memory since unmapped",
            saved.accesses, saved.cpus, saved.left_out
        )),
        Some(None) => {
            say("nothing was recorded: no snapshot was taken before the command ended");
            return Ok(status.max(1).into());
        }
        None => {}
    }
    Ok(status.into())
}
