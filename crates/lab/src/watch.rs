//! Loads the QEMU plugin that judges shootdowns. The guest's programs talk to it directly.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::files;
use crate::qemu::Invocation;

pub struct Watch {
    plugin: PathBuf,
    log: Option<File>,
}

impl Watch {
    /// `log` gets a line for each IPI.
    pub fn new(log: Option<&Path>) -> Result<Self> {
        let plugin = files::plugin("lab-watch.so")?;
        let create = |path: &Path| {
            File::create(path).with_context(|| format!("cannot create {}", path.display()))
        };
        let log = log.map(create).transpose()?;
        Ok(Self { plugin, log })
    }

    pub(crate) fn attach(&self, invocation: &mut Invocation) -> Result<()> {
        let arguments = match &self.log {
            Some(log) => format!(",log={}", invocation.inherit(log)?),
            None => String::new(),
        };
        invocation.option_with_path("-plugin", "file=", &self.plugin, &arguments);
        Ok(())
    }
}
