//! The settings as flags, for `run` and `set`.

use anyhow::Result;
use clap::{Arg, ArgMatches, Command};
use ptlocal_host::{Host, IdList, Name, NodeList, Request, Target, Value};

use crate::output::note;

pub const DISABLED: &str = "ptlocal is disabled, so nothing is replicated or migrated until root \
                            writes 1 to /sys/kernel/mm/ptlocal/enabled";

/// A flag for each setting.
pub struct Settings(pub Request);

fn flag(id: &'static str, name: Name) -> Arg {
    Arg::new(id)
        .value_name(name.placeholder())
        .value_parser(move |text: &str| name.parse(text))
        .help_heading("Settings ('default' returns one to the system's default)")
}

impl clap::Args for Settings {
    fn augment_args(command: Command) -> Command {
        let long = |name: Name| {
            let dashed = name
                .key()
                .contains('_')
                .then(|| name.key().replace('_', "-"));
            let flag = flag(name.key(), name).long(name.key());
            (flag.visible_aliases(dashed).help(name.help())).long_help(name.long_help())
        };
        let eager = flag("eager", Name::Nodes)
            .short('r')
            .conflicts_with_all(["replicate", "nodes"])
            .help("Short for --replicate eager --nodes NODES");
        (command.args(Name::ALL.map(long)).arg(eager)).allow_negative_numbers(true)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Settings::augment_args(command)
    }
}

impl clap::FromArgMatches for Settings {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Settings, clap::Error> {
        let given = |id| matches.get_one::<Value>(id).cloned();
        let eager =
            given("eager").and_then(|nodes| Some([Name::Replicate.parse("eager").ok()?, nodes]));
        let others = Name::ALL.into_iter().filter_map(|name| given(name.key()));
        Ok(Settings(Request(
            eager.into_iter().flatten().chain(others).collect(),
        )))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Settings::from_arg_matches(matches).map(|new| *self = new)
    }
}

/// Applies a request, and warns if it will not do what it seems to ask.
pub fn apply(host: &Host, target: Target, request: &Request) -> Result<()> {
    host.apply(target, request)?;
    if let Some(reason) = why_idle(host, target, request) {
        note(reason);
    }
    Ok(())
}

/// Says why no table will move to `node`, if the cpuset is the cause.
pub fn outside_cpuset(host: &Host, target: Target, node: u32) -> Option<String> {
    let allowed = host.mems_allowed(target).ok()?;
    (!allowed.contains(&node))
        .then(|| format!("no table is moved to node {node}: the cpuset allows memory on {allowed}"))
}

/// The request has succeeded, so a file that cannot be read only costs the note.
fn why_idle(host: &Host, target: Target, request: &Request) -> Option<String> {
    let settings = host.settings(target).unwrap_or_default();
    let now = |name: Name| {
        let asked = request.get(name).filter(|&value| value != "default");
        asked.or_else(|| Some(&settings.get(name.key())?.value))
    };

    let given = || {
        Name::ALL
            .into_iter()
            .filter(|&name| request.get(name).is_some())
    };
    let turns_on = given().any(|name| name.option().is_some() && now(name) != Some("off"));
    if host.is_disabled() && (turns_on || now(Name::Replicate) != Some("off")) {
        return Some(DISABLED.into());
    }
    if let Some(node) = request.destination()
        && let Some(reason) = outside_cpuset(host, target, node)
    {
        return Some(reason);
    }

    if now(Name::Replicate) == Some("off") {
        let unasked = request.get(Name::Replicate).is_none()
            && (request.0.is_empty() || given().any(|name| name.option().is_none()));
        return unasked.then(|| "replicate is off; add --replicate upper, lazy or eager".into());
    }
    let steered = now(Name::Steer).is_some_and(|pairs| pairs != "none");
    if !steered && host.domains().is_ok_and(|domains| domains.len() == 1) {
        let gain = match (now(Name::Replicate), now(Name::Filter)) {
            (_, Some("off")) => "and with filter=off no shootdown is saved",
            (Some("upper"), _) => return None,
            (Some("lazy"), _) => "but frequent shootdowns are still filtered",
            _ => "and only --replicate upper or lazy filters shootdowns",
        };
        return Some(format!(
            "only one node has CPUs, so nothing is replicated, {gain}"
        ));
    }

    let nodes = NodeList::parse(request.get(Name::Nodes)?)?;
    let (chosen, allowed) = (nodes.chosen()?, host.mems_allowed(target).ok()?);
    let outside: IdList = (host.topology().ok()?.nodes.into_iter())
        .filter(|node| chosen.contains(&node.id))
        .filter_map(|node| node.table_node)
        .filter(|id| !allowed.contains(id))
        .collect();
    (!outside.is_empty()).then(|| {
        format!("no replica is placed on node {outside}: the cpuset allows memory on {allowed}")
    })
}
