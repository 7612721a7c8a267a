//! The version of Linux whose kernels are booted.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fmt};

use anyhow::{Context, Error, Result, ensure};
use serde::Deserialize;

/// A version such as `7.3`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Linux(String);

impl Linux {
    /// Names the version where no flag does. `make LINUX=` sets it for the tools and the scripts.
    pub const VARIABLE: &str = "PTLOCAL_LINUX";
    const DEFAULT: &str = "6.12";

    /// The version that `flag` names, or else the one that the variable does, if any.
    pub fn asked_for(flag: Option<&Self>) -> Result<Option<Self>> {
        if let Some(linux) = flag {
            return Ok(Some(linux.clone()));
        }
        let value = env::var_os(Self::VARIABLE).filter(|value| !value.is_empty());
        let parsed = value.map(|value| value.to_string_lossy().parse::<Self>());
        parsed.transpose().context(Self::VARIABLE)
    }

    pub fn is_default(&self) -> bool {
        self.0 == Self::DEFAULT
    }

    /// The folder under `build` that has this version's kernels.
    pub fn kernels(&self, build: &Path) -> PathBuf {
        if self.is_default() {
            build.into()
        } else {
            build.join(&self.0)
        }
    }
}

impl Default for Linux {
    fn default() -> Self {
        Self(Self::DEFAULT.into())
    }
}

impl FromStr for Linux {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        let parts = text.split_once('.');
        ensure!(
            parts.is_some_and(|(major, minor)| is_number(major) && is_number(minor)),
            "a version of Linux is two numbers, such as 6.12 or 7.3, not '{text}'"
        );
        Ok(Self(text.into()))
    }
}

impl TryFrom<String> for Linux {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Linux {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
