//! Boots a kernel in QEMU or Bochs, runs a command of the host in it, and reads its
//! page tables from outside. docs/internals/lab.md is the manual.
//!
//! Both ends are here: [`Lab::run`] is the host's, and [`guest`] is the init
//! process that it talks to.

mod bochs;
mod child;
mod console;
mod files;
pub mod guest;
mod initramfs;
mod linux;
mod machine;
mod outside;
mod qemu;
mod qemu_fault;
mod qmp;
mod run;
mod sys;
mod vm;
mod watch;
mod wire;

pub use files::Files;
pub use linux::Linux;
pub use machine::{Arch, Dimm, Distances, Machine, Node, Size};
pub use outside::record::{Recording, Saved};
pub use qemu_fault::QemuFault;
pub use run::Lab;
pub use vm::{Backing, Pins, Setting, Vm};
pub use watch::Watch;
