//! The files of `bench/`. docs/internals/building.md describes their keys.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, bail, ensure};
use ptlocal_lab::Arch;
use serde::Deserialize;
use toml::{Table, Value};

/// The kernels and settings that a row can be measured under.
const COLUMNS: [&str; 7] = [
    "stock", "patched", "off", "upper", "lazy", "eager", "daemon",
];

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Bound {
    pub text: String,
    low: f64,
    high: f64,
}

impl TryFrom<String> for Bound {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let number = str::parse::<f64>;
        let (low, high) = match text.split(' ').collect::<Vec<_>>()[..] {
            ["under", limit] => (f64::MIN, number(limit)?.next_down()),
            ["at", "most", limit] => (f64::MIN, number(limit)?),
            ["over", limit] => (number(limit)?.next_up(), f64::MAX),
            ["at", "least", limit] => (number(limit)?, f64::MAX),
            ["exactly", value] => (number(value)?, number(value)?),
            [low, "to", high] => (number(low)?, number(high)?),
            _ => bail!("'{text}' is not a target, such as 'under 1' or '2 to 3'"),
        };
        Ok(Self { text, low, high })
    }
}

impl Bound {
    /// How far inside `value` lies. It is negative outside.
    pub fn margin(&self, value: f64) -> f64 {
        (value - self.low).min(self.high - value)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Row {
    pub page: Option<PathBuf>,
    pub name: String,
    pub title: String,
    pub id: String,
    pub label: String,
    pub arch: Option<Arch>,
    pub demo: bool,
    pub columns: Vec<String>,
    pub host: bool,
    pub machine: String,
    pub flags: String,
    pub boot: String,
    pub prefix: String,
    pub settings: String,
    pub program: String,
    pub command: String,
    pub input: Option<String>,
    pub step: String,
    pub valid: Option<String>,
    pub figure: String,
    pub unit: String,
    pub relative: bool,
    pub rounds: usize,
    pub most_rounds: Option<usize>,
    /// By the names of one or more columns.
    pub require: BTreeMap<String, Bound>,
    pub published: String,
}

impl Row {
    pub fn bound(&self, column: &str) -> Option<&Bound> {
        let names = |(columns, _): &(&String, _)| columns.split(' ').any(|is| is == column);
        Some(self.require.iter().find(names)?.1)
    }

    fn parse(keys: Table) -> Result<Self> {
        let row: Row = keys.try_into()?;
        let needed = [&row.name, &row.label, &row.command, &row.figure];
        ensure!(
            !needed.contains(&&String::new()) && !row.columns.is_empty(),
            "a row needs a table's name, a label, columns, a command and a figure"
        );
        if let Some(column) = row.columns.iter().find(|is| !COLUMNS.contains(&&is[..])) {
            bail!("the columns are {}, not '{column}'", COLUMNS.join(", "));
        }
        for column in row.require.keys().flat_map(|columns| columns.split(' ')) {
            ensure!(
                row.columns.iter().any(|is| is == column),
                "'{column}' has a target, and is not measured"
            );
        }
        Ok(row)
    }
}

/// Each element of the list under `key`, with the other keys where it has none of its own.
fn inherit(mut outer: Table, key: &str) -> Result<Vec<Table>> {
    let inner: Vec<Table> = outer
        .remove(key)
        .with_context(|| format!("there is no '{key}'"))?
        .try_into()?;
    Ok(Vec::from_iter(
        inner
            .into_iter()
            .map(|own| outer.clone().into_iter().chain(own).collect()),
    ))
}

pub fn load(path: &Path) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for table in inherit(fs::read_to_string(path)?.parse()?, "table")? {
        let name = table
            .get("name")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned();
        for mut keys in inherit(table, "rows")? {
            if let Some(own) = keys
                .remove("in")
                .and_then(|tables| tables.get(&name).cloned())
            {
                keys.extend(own.try_into::<Table>()?);
            }
            rows.push(Row::parse(keys).with_context(|| format!("table '{name}'"))?);
        }
    }
    Ok(rows)
}
