//! The facts in words, each with its next step.

use serde::Serialize;

use super::facts::Facts;
use crate::output::{printable, size};

const NOTHING: &str = "nothing to do.";

#[derive(Serialize)]
pub struct Finding {
    pub topic: &'static str,
    pub finding: String,
    pub next: String,
}

/// A finding, and the next step.
type Words = (String, String);

fn words(finding: impl Into<String>, next: impl Into<String>) -> Words {
    (finding.into(), next.into())
}

fn topology(facts: &Facts) -> Words {
    match facts.nodes_with_cpus() {
        count @ 2.. => words(
            format!("{count} nodes have CPUs, so a walk of the page tables can be remote."),
            "`ptlocal probe` measures how much slower remote memory is.",
        ),
        _ if facts.has_several_nodes() => words(
            "Only one node has CPUs, so no table needs a replica, but shootdowns can be saved. Migration can \
             bring back tables that landed on a node without CPUs.",
            "`ptlocal topology` shows the nodes.",
        ),
        _ if facts
            .nodes
            .iter()
            .filter(|node| !node.found.cpus.is_empty())
            .count()
            > 1 =>
        {
            words(
                "There is one real node: the others list the same CPUs, as under numa=fake. So every table is local, \
             and what ptlocal can save is shootdowns.",
                NOTHING,
            )
        }
        _ => words(
            "There is one node, so every table is local, and what ptlocal can save is shootdowns.",
            "if this machine has several sockets, turn node interleaving off in its firmware. If it is \
             virtual, run the doctor on its host; `ptlocal probe --groups` looks for nodes that a host hides.",
        ),
    }
}

fn kernel(facts: &Facts) -> Words {
    match (facts.supported, facts.enabled) {
        (true, Some(false)) => words(
            "It has ptlocal, which is disabled.",
            "write 1 to /sys/kernel/mm/ptlocal/enabled.",
        ),
        (true, _) => words(
            "It has ptlocal.",
            "`ptlocal status` shows what is replicated.",
        ),
        _ if facts.has_several_nodes() || facts.has_storm() => words(
            "It has no ptlocal.",
            "if a process below may gain, `make packages` builds a kernel to install beside this one.",
        ),
        _ => words(
            "It has no ptlocal.",
            "keep it. `make demo` shows ptlocal on emulated nodes.",
        ),
    }
}

fn huge_pages(facts: &Facts) -> Words {
    let first = "try them first: they remove most walks, where ptlocal only shortens them. \
                 `ptlocal estimate -- COMMAND` shows what they save.";
    match facts.huge_pages.as_ref().map(|system| &system.mode[..]) {
        Some("always") => words(
            "Every program gets transparent huge pages, and walks seldom while it has them.",
            "look for gains in shared memory, mapped files and programs that refuse huge pages.",
        ),
        Some("madvise") => words("Only programs that ask get transparent huge pages.", first),
        Some(_) => words(
            "Transparent huge pages are off, so large programs walk often.",
            format!("write 'madvise' to /sys/kernel/mm/transparent_hugepage/enabled, and {first}"),
        ),
        None => words(
            "The kernel has no transparent huge pages, so large programs walk often.",
            "build one with CONFIG_TRANSPARENT_HUGEPAGE, and try them first.",
        ),
    }
}

fn counters(facts: &Facts) -> Words {
    match &facts.counters_missing {
        None if facts.perf_is_locked_down => words(
            "Root can count TLB misses. The daemon's service cannot, while kernel.perf_event_paranoid is above 2.",
            "`sysctl kernel.perf_event_paranoid=2` lets it.",
        ),
        None => words(
            "TLB misses can be counted.",
            "`ptlocal daemon --dry-run` shows what each busy process would gain.",
        ),
        Some(why) => words(
            format!(
                "TLB misses cannot be counted: {why}. The daemon would go by CPU time and size."
            ),
            match facts.perf_is_locked_down {
                true => {
                    "be root; in a virtual machine, give it a PMU. The daemon's service also needs `sysctl kernel.perf_event_paranoid=2`."
                }
                false => {
                    "be root; in a virtual machine, give it a PMU. `ptlocal estimate` works without."
                }
            },
        ),
    }
}

fn shootdowns(facts: &Facts) -> Words {
    let Some(rate) = facts.shootdown_rate else {
        return words(
            "The kernel counts none, as arm64 broadcasts its invalidations.",
            "if a threaded program unmaps or protects memory all the time, `--replicate upper` saves the \
             broadcasts for pages that one CPU uses. `ptlocal bench` measures the gain.",
        );
    };
    let rate = format!("CPUs are interrupted for a TLB shootdown {rate} times a second");
    match facts.has_storm() {
        false => words(format!("{rate}, which is little."), NOTHING),
        true => words(
            format!("{rate}, which is a lot."),
            "`--replicate upper` keeps a process's shootdowns from the CPUs that did not use the pages.",
        ),
    }
}

fn tables(facts: &Facts) -> Words {
    let (mut places, mut total) = (Vec::new(), 0_u64);
    for node in &facts.nodes {
        if let Some(bytes) = node.table_bytes {
            places.push(format!("{} on node {}", size(bytes), node.found.id));
            total = total.saturating_add(bytes);
        }
    }
    if places.is_empty() {
        return words("It is not known how much memory page tables take.", NOTHING);
    }
    let next = match facts.nodes_with_cpus() as u64 {
        count @ 2.. => format!(
            "replicating all of them on every node would take up to {} more; leave room for that.",
            size(total.saturating_mul(count - 1))
        ),
        _ => NOTHING.into(),
    };
    words(format!("Page tables take {}.", places.join(", ")), next)
}

fn hugetlb(facts: &Facts) -> Option<Words> {
    let user = facts
        .processes
        .iter()
        .find(|process| process.hugetlb_bytes > 0)?;
    Some(words(
        format!(
            "Process {} has {} in hugetlb pages. Replication cannot help with hugetlb tables that processes \
             share: those are neither copied nor moved.",
            user.pid,
            size(user.hugetlb_bytes)
        ),
        "expect no gain for that memory.",
    ))
}

fn processes(facts: &Facts) -> Words {
    match facts.processes.first() {
        None => words(
            "None was busy.",
            "run the doctor again under the machine's real load.",
        ),
        Some(best) if best.advice.may_gain() => words(
            format!(
                "Process {} ({}) is the most likely to gain.",
                best.pid,
                printable(&best.name)
            ),
            format!(
                "`ptlocal inspect {}` shows where it is, and `ptlocal estimate -- COMMAND` bounds the gain.",
                best.pid
            ),
        ),
        Some(_) => words(
            "None of the busy ones is likely to gain from a change.",
            NOTHING,
        ),
    }
}

pub fn all(facts: &Facts) -> Vec<Finding> {
    let all = [
        ("topology", Some(topology(facts))),
        ("kernel", Some(kernel(facts))),
        ("thp", Some(huge_pages(facts))),
        ("counters", Some(counters(facts))),
        ("shootdowns", Some(shootdowns(facts))),
        ("tables", Some(tables(facts))),
        ("hugetlb", hugetlb(facts)),
        ("processes", Some(processes(facts))),
    ];
    let finding = |(topic, words): (_, Option<Words>)| {
        let unknown = (
            "It is unknown, as the folder has no file that tells.".into(),
            "run the doctor on the machine itself.".into(),
        );
        let words = if facts.unknown.contains(&topic) {
            Some(unknown)
        } else {
            words
        };
        words.map(|(finding, next)| Finding {
            topic,
            finding,
            next,
        })
    };
    all.into_iter().filter_map(finding).collect()
}
