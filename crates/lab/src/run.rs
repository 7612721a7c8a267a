//! One run, from the host's side: threads carry the streams, and the calling
//! thread judges what they report.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::console::Console;
use crate::outside::Outside;
use crate::qemu::Invocation;
use crate::vm::nested::{self, Plan};
use crate::vm::vmm::Vmm;
use crate::wire::{self, Kind, Request, Root};
use crate::{Arch, Files, Machine, QemuFault, Recording, Vm, Watch, bochs, files, sys};

/// How long a guest may take to boot, if the time-out allows it.
const BOOT_TIME: Duration = Duration::from_secs(300);
/// A report has ended when the console is quiet for this long...
const QUIET_TIME: Duration = Duration::from_secs(2);
/// ...and is cut off after this long.
const REPORT_TIME: Duration = Duration::from_secs(15);
/// How long after the time-out a machine may take to report on its VM.
const VM_GRACE: Duration = Duration::from_secs(120);

const KERNEL_ARGUMENTS: &str = concat!(
    // Warnings and worse reach the console, and a panic ends QEMU.
    "loglevel=5 printk.devkmsg=on oops=panic panic=-1 ",
    // A busy host can keep an emulated CPU waiting for a long time.
    "rcupdate.rcu_cpu_stall_timeout=120 watchdog_thresh=60",
);

pub struct Lab {
    pub machine: Machine,
    pub files: Files,
    /// Additions to the kernel's command line.
    pub append: Vec<String>,
    /// QEMU's `-cpu`.
    pub cpu: Option<String>,
    pub kvm: bool,
    /// Emulates an Intel CPU in Bochs, which takes only the nodes of `machine`.
    pub bochs: bool,
    /// Makes the guest's clock count instructions.
    pub icount: bool,
    /// With `icount`, has the CPUs take short turns, and idle time pass as the host's does.
    pub steady: bool,
    pub qemu_arguments: Vec<OsString>,
    /// Gets a copy of the console.
    pub console: Option<PathBuf>,
    pub timeout: Duration,
    /// Runs the command in this VM, inside the machine.
    pub vm: Option<Vm>,
    /// Needs the view from outside.
    pub recording: Option<Recording>,
    /// Judges the machine's shootdowns.
    pub watch: Option<Watch>,
}

/// Answers a guest's requests.
pub(crate) trait Service: Send {
    /// Lets the guest run.
    fn start(&mut self) -> Result<()>;
    fn answer(&mut self, request: Request) -> Result<String>;
}

/// A machine that has been started.
pub(crate) struct Running {
    /// Dropping this ends it.
    pub emulator: Box<dyn Send>,
    pub serial: Box<dyn Read + Send>,
    pub port: Box<dyn Read + Send>,
    pub guest: wire::Sender,
    pub service: Option<Box<dyn Service>>,
}

enum Event {
    Started,
    Line(String),
    Exit(u8),
    /// Whoever read the command's output has gone.
    BrokenPipe,
    Failed(anyhow::Error),
    QemuEnded,
}

impl Lab {
    /// Runs `command` in a new guest, with this process's standard streams,
    /// environment and working directory. Returns its exit status as a shell would.
    ///
    /// If the kernel reports trouble, or the guest dies or overstays, the error
    /// holds the console. If the emulation is to blame, it is a [`QemuFault`].
    pub fn run(&self, command: &[OsString]) -> Result<u8> {
        self.machine.check()?;
        if self.kvm {
            sys::check_kvm().context("--accel kvm cannot work here")?;
        }
        if let Some(vm) = &self.vm {
            vm.check(&self.machine)?;
        }
        match &self.recording {
            Some(recording) => self.run_as(None, &recording.wrap(command)),
            None => self.run_as(None, command),
        }
    }

    /// With `as_vm`, this runs in a lab's machine, and its guest is that VM.
    pub(crate) fn run_as(&self, as_vm: Option<&Vm>, command: &[OsString]) -> Result<u8> {
        QemuFault::repeat(|| {
            let mut started = false;
            let outcome = self.boot(as_vm, command, &mut started);
            // Until the command starts, no stream has been touched.
            let void = !started && outcome.as_ref().is_err_and(anyhow::Error::is::<QemuFault>);
            (outcome, void)
        })
    }

    pub(crate) fn kernel_line(&self, platform: &str) -> Result<String> {
        let line = format!(
            "{platform} {KERNEL_ARGUMENTS} rdinit={} {}",
            wire::INIT,
            self.append.join(" ")
        );
        // Linux would silently drop the rest.
        ensure!(
            line.len() < 2048,
            "the kernel command line is longer than 2047 bytes"
        );
        Ok(line.trim_end().into())
    }

    fn start_qemu(&self, as_vm: Option<&Vm>, job: &wire::Job, log: &File) -> Result<Running> {
        let mut invocation = Invocation::new(self);
        let banks = invocation.nodes(self, as_vm)?;
        if job.root != Root::Program {
            invocation.storage(self)?;
        }
        invocation.boot(self, job)?;
        let serial = invocation.socket("console")?;
        invocation.option("-serial", "chardev:console");
        let port = invocation.socket("port")?;
        invocation.option("-device", "virtio-serial-pci,max_ports=2");
        invocation.option("-device", "virtserialport,chardev=port");
        if self.steady {
            invocation.option_with_path("-plugin", "file=", &files::plugin("lab-turns.so")?, "");
        }
        // Linux 6.12 does without it, as it must outside a checkout.
        if self.vm.is_some()
            && self.machine.arch == Arch::X86_64
            && !self.kvm
            && let Ok(plugin) = files::plugin("lab-vmexit.so")
        {
            invocation.option_with_path("-plugin", "file=", &plugin, "");
        }
        if let Some(watch) = &self.watch {
            watch.attach(&mut invocation)?;
        }
        let mut service: Option<Box<dyn Service>> = None;
        if let Some(plugin) = &self.files.plugin {
            let outside = Outside::attach(
                &mut invocation,
                &self.machine,
                banks,
                plugin,
                self.recording.as_ref(),
            )?;
            service = Some(Box::new(outside));
        } else if self.icount && as_vm.is_none() {
            service = Some(Box::new(invocation.monitor()?));
        }
        let guest = wire::Sender::new(port.try_clone()?);
        let emulator: Box<dyn Send> = if let Some(vm) = as_vm {
            let (running, vmm) = Vmm::launch(vm, invocation, log, guest.clone())?;
            service = Some(Box::new(vmm));
            Box::new(running)
        } else {
            Box::new(invocation.start(log)?)
        };
        Ok(Running {
            emulator,
            serial: Box::new(serial),
            port: Box::new(port),
            guest,
            service,
        })
    }

    fn boot(&self, as_vm: Option<&Vm>, command: &[OsString], started: &mut bool) -> Result<u8> {
        let root = match as_vm {
            _ if self.bochs => Root::Copied,
            Some(vm) if vm.migratable => Root::Program,
            _ => Root::Shared {
                foreign: self.files.root.is_some(),
            },
        };
        let job = wire::Job {
            command: command.to_vec(),
            environment: env::vars_os().collect(),
            directory: env::current_dir().context("no working directory")?.into(),
            root,
            takes_requests: self.files.plugin.is_some() || self.icount || as_vm.is_some(),
            is_recorded: self.recording.is_some() && self.vm.is_none(),
            vm: self.vm.as_ref().map(|vm| Plan::new(self, vm)).transpose()?,
        };
        let copy = self.console.as_ref().map(|path| {
            File::create(path).with_context(|| format!("cannot create {}", path.display()))
        });
        let copy = copy.transpose()?;
        let mut log = sys::memory_file(c"ptlocal-lab-log", 0)?;
        let Running {
            emulator,
            serial,
            port,
            guest,
            service,
        } = match self.bochs {
            true => bochs::start(self, &job, &log)?,
            false => self.start_qemu(as_vm, &job, &log)?,
        };

        let (events, inbox) = mpsc::channel();
        spawn(&events, move |events| read_console(serial, copy, events));
        let sender = guest.clone();
        spawn(&events, move |events| {
            read_port(port, &sender, service, root != Root::Copied, events)
        });

        let mut console = Console::default();
        let outcome = self.watch(&inbox, &mut console, &guest, as_vm.is_some(), started);
        drop(emulator);
        outcome.or_else(|error| {
            let mut said = String::new();
            log.rewind()?;
            log.read_to_string(&mut said)?;
            let heading = match self.bochs {
                _ if said.is_empty() => "",
                true => "\n--- Bochs ---\n",
                false => "\n--- QEMU ---\n",
            };
            let report = anyhow!(
                "{error:#}\n--- console ---\n{}{heading}{}",
                console.text(),
                said.trim_end()
            );
            let emulated = !(self.kvm || self.bochs) || as_vm.is_some();
            if emulated && console.has_phantom_breakpoint() {
                return Err(report.context(QemuFault::StaleCode));
            }
            Err(if error.is::<QemuFault>() {
                error
            } else {
                report
            })
        })
    }

    fn watch(
        &self,
        inbox: &Receiver<Event>,
        console: &mut Console,
        guest: &wire::Sender,
        is_vm: bool,
        started: &mut bool,
    ) -> Result<u8> {
        let mut start = Instant::now();
        let (mut finished, mut status) = (false, None);
        let mut vm_is_told = false;
        let failure = loop {
            let limit = if *started || is_vm {
                self.timeout
            } else {
                self.timeout.min(BOOT_TIME)
            };
            let seconds = limit.as_secs();
            let event = if is_vm {
                nested::next_event(inbox)
            } else {
                let left = if vm_is_told { VM_GRACE } else { limit }.checked_sub(start.elapsed());
                left.and_then(|left| inbox.recv_timeout(left).ok())
            };
            // In a thread, since a hung guest may never take it.
            let tell = |kind| {
                let guest = guest.clone();
                thread::spawn(move || guest.send(kind, &[]));
            };
            match event {
                Some(Event::Started) => *started = true,
                Some(Event::Line(line)) if line.ends_with(wire::LAST_LINE) => finished = true,
                Some(Event::Line(line)) if self.bochs && bochs::is_expected(&line) => {}
                Some(Event::Line(line)) => console.push(line),
                Some(Event::Exit(code)) => status = Some(code),
                Some(Event::BrokenPipe) => return Ok(128 + libc::SIGPIPE as u8),
                Some(Event::Failed(error)) => return Err(error),
                Some(Event::QemuEnded) if *started => {
                    bail!("the machine stopped before the command ended")
                }
                Some(Event::QemuEnded) => bail!("the machine stopped before the command started"),
                // A VM's own lab has the first word, since it can show the VM's tasks.
                None if *started && self.vm.is_some() && !vm_is_told => {
                    tell(Kind::Expired);
                    (start, vm_is_told) = (Instant::now(), true);
                }
                None if *started => {
                    tell(Kind::Dump);
                    break format!("the command did not end within {seconds} s (--timeout)");
                }
                None => bail!("the guest was silent: it did not boot within {seconds} s"),
            }
            if console.trouble().is_some() {
                break "the kernel reported trouble".into();
            }
            if let (true, Some(status)) = (finished, status) {
                return Ok(status);
            }
        };

        let start = Instant::now();
        while start.elapsed() < REPORT_TIME {
            match inbox.recv_timeout(QUIET_TIME) {
                Ok(Event::Line(line)) if line.ends_with(wire::LAST_LINE) => break,
                Ok(Event::Line(line)) => console.push(line),
                Ok(Event::Started) => *started = true,
                Ok(Event::QemuEnded) | Err(_) => break,
                Ok(_) => {}
            }
        }
        match console.trouble() {
            Some(line) => bail!("{failure}: {line}"),
            None => bail!(failure),
        }
    }
}

type Events = mpsc::Sender<Event>;

fn spawn(events: &Events, work: impl FnOnce(&Events) -> Result<()> + Send + 'static) {
    let events = events.clone();
    thread::spawn(move || work(&events).or_else(|error| events.send(Event::Failed(error))));
}

fn read_console(serial: impl Read, mut copy: Option<File>, events: &Events) -> Result<()> {
    for line in BufReader::new(serial).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line).trim_end().to_owned();
        if let Some(copy) = &mut copy {
            writeln!(copy, "{line}").context("cannot write the copy of the console")?;
        }
        events.send(Event::Line(line))?;
    }
    Ok(events.send(Event::QemuEnded)?)
}

/// An unbuffered handle on a standard stream.
fn raw(stream: impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

fn read_port(
    port: impl Read,
    guest: &wire::Sender,
    mut service: Option<Box<dyn Service>>,
    takes_input: bool,
    events: &Events,
) -> Result<()> {
    if let Some(service) = &mut service {
        service.start().context("QEMU did not start")?;
    }
    let (want_stdin, wanted) = mpsc::channel();
    let sender = guest.clone();
    spawn(events, move |_| feed_stdin(&wanted, &sender));

    let (mut stdout, mut stderr) = (raw(io::stdout())?, raw(io::stderr())?);
    let mut port = BufReader::new(port);
    loop {
        let (kind, data) = match wire::receive(&mut port) {
            Ok(frame) => frame,
            // The console's reader reports QEMU's end, after its last line.
            Err(error) if error.kind() != ErrorKind::Other => return Ok(()),
            Err(error) => bail!("the guest sent {error}"),
        };
        match (kind, &data[..]) {
            (Kind::Started, _) => events.send(Event::Started)?,
            (Kind::WantStdin, _) if takes_input => want_stdin.send(())?,
            (Kind::WantStdin, _) => {}
            (Kind::Stdout | Kind::Stderr, _) => {
                let stream = if kind == Kind::Stdout {
                    &mut stdout
                } else {
                    &mut stderr
                };
                match stream.write_all(&data) {
                    Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                        return Ok(events.send(Event::BrokenPipe)?);
                    }
                    written => written.context("cannot write the command's output")?,
                }
            }
            (Kind::Request, _) => {
                let service = service
                    .as_mut()
                    .context("the guest sent a request without --locality")?;
                let answer: wire::Answer = match service.answer(serde_json::from_slice(&data)?) {
                    // The guest would never hear of it.
                    Err(error) if error.is::<QemuFault>() => return Err(error),
                    answer => answer.map_err(|error| format!("{error:#}")),
                };
                guest.send(Kind::Answer, &serde_json::to_vec(&answer)?)?;
            }
            (Kind::Exit, &[status]) => events.send(Event::Exit(status))?,
            _ => bail!("the guest sent an unexpected {kind:?} frame"),
        }
    }
}

fn feed_stdin(wanted: &Receiver<()>, guest: &wire::Sender) -> Result<()> {
    let mut stdin = raw(io::stdin())?;
    let mut chunk = vec![0; wire::CHUNK];
    for () in wanted {
        // Input that cannot be read, as under nohup, is at its end.
        let length = if sys::in_background() {
            0
        } else {
            stdin.read(&mut chunk).unwrap_or(0)
        };
        if guest.send(Kind::Stdin, &chunk[..length]).is_err() {
            break;
        }
    }
    Ok(())
}
