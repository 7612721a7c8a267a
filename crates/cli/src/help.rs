//! What `--help` says below the options: the words that a verb's output uses, and examples.
//! The tests parse every line of an example.

pub const PTLOCAL: &str = "\
A CPU that misses its TLB reads the page tables, which is slow if they are on another NUMA node.
ptlocal gives each node its own copy of them, called a replica, or moves them. It also sends the
interrupts that flush TLBs (shootdowns) only to the CPUs that used the memory.

Start with `ptlocal doctor`. `ptlocal VERB --help` has examples.";

pub const DOCTOR: &str = "\
Run it as root, under the machine's real load. It works on any kernel and changes nothing.

Examples:
  # Watch the machine for ten seconds
  ptlocal doctor --duration 10";

pub const ESTIMATE: &str = "\
The result is an upper bound: ptlocal saves only the part of it that is spent on remote memory.

Examples:
  # Measure a command ten times
  ptlocal estimate --runs 10 -- ./solver input.dat";

pub const RUN: &str = "\
The command's children inherit the settings.

Examples:
  # Let each node copy the page tables that it uses
  ptlocal run --replicate lazy -- memcached -u nobody -t 16
  # Give nodes 0 to 3 full copies from the start
  ptlocal run -r 0-3 -- ./solver";

pub const SET: &str = "\
A setting that you leave out stays as it is.

Examples:
  # Replicate a service's page tables until it stops
  ptlocal set --unit memcached --replicate lazy
  # Undo that
  ptlocal set --unit memcached --replicate default
  # Give one process full copies on every node but node 0
  ptlocal set 4242 --replicate eager --nodes '!0'";

pub const MIGRATE: &str = "\
No data is moved. The setting stays until `ptlocal set PID --migrate default`.

Examples:
  # Bring the page tables to a process that now runs on node 1
  ptlocal migrate 4242 --to 1";

pub const STATUS: &str = "\
A setting's origin says who chose it: a user, a cgroup, the daemon, or nobody (default).

Examples:
  # List the processes that use ptlocal
  ptlocal status
  # Show one process's settings, and its counters with their meanings
  ptlocal status 4242";

pub const INSPECT: &str = "\
Columns:
  TABLES         Linux's own page tables on that node, without replicas
  REPLICA_PAGES  Pages that the node's replica takes
  COPIES         Those of them that are copies of last-level (leaf) tables
  REACHES        Tables that the node's CPUs can walk to
  LOCALLY        The share of those that they read on their own node
  TO_NODE0, ...  Entries of a level's tables that point at that node. Level 1 is the leaves
  SHARERS        How many nodes get a leaf table's TLB shootdowns

Examples:
  # See whether a process's page tables are where its threads are
  ptlocal inspect 4242";

pub const TOP: &str = "\
Columns:
  LOCAL    The share of the page tables that a node's CPUs read on their own node
  FILLS/S  Times a second that entries were added to a replica
  SENT/S   TLB shootdown interrupts sent each second
  SAVED/S  TLB shootdown interrupts avoided each second
  REASON   Why the daemon made its last decision

Keys: q quits, n hides the nodes, c shows cgroups, and the arrows scroll.

Examples:
  # Watch live
  ptlocal top
  # Print three frames, with a line for each cgroup
  ptlocal top --cgroups --count 3";

pub const BENCH: &str = "\
`ptlocal run --help` explains the settings. The row 'off, again' shows the noise.

Examples:
  # Time a command under each setting
  ptlocal bench -- ./solver input.dat
  # Compare two settings of your choice
  ptlocal bench --setting 'replicate=lazy prefetch=3' --setting migrate=on -- ./solver
  # Switch a running service between the settings, and compare its throughput
  ptlocal bench --unit postgresql@15-main --metric 'pgbench -U postgres -S -T 20 | grep ^tps'";

pub const TOPOLOGY: &str = "\
TABLE_NODE holds the page tables for a node's CPUs: the node itself, or the nearest with memory.

Examples:
  # List the nodes for a script
  ptlocal topology --json";

pub const PROBE: &str = "\
BASIS is 'measured' if the times in a row clearly differ. Otherwise it is 'firmware', and FASTEST
goes by the firmware's distances. A domain is a group of CPUs that share a replica.

Examples:
  # See how much slower remote memory is under the present load
  ptlocal probe
  # In a guest that sees one node, give each of the host's nodes a replica
  ptlocal probe --groups --apply";

pub const DAEMON: &str = "\
Policies:
  auto      Replicate or migrate where the expected gain is larger than the cost
  wasp      Replicate eagerly for a process that misses the TLB often, as in the WASP paper
  auto-ptm  Move the tables of a process that runs on one node to the fastest node
  off       Only apply the settings that the configuration's rules give

Examples:
  # See for a minute what it would do
  ptlocal daemon --dry-run --duration 60
  # Decide for every process, and serve metrics on 127.0.0.1:19478
  ptlocal daemon --metrics-listen";

pub const LAB: &str = "\
The command runs as root and sees the host's files, but cannot change them.
Emulation has no NUMA latency, so times in the lab mean nothing.

Examples:
  # Look at a machine with two nodes
  ptlocal lab --nodes 2 -- numactl --hardware
  # Make replication the default for every program in it
  ptlocal lab --append ptlocal.replicate=lazy -- cat /proc/self/ptlocal";

pub const MODEL: &str = "\
A PLACE is a node's number; spread, for evenly over the nodes; local, for the node of whichever
CPU reads; or a node for each node's CPUs, as in 1,1,2,3.

Examples:
  # Model a B-tree whose page tables are spread over four sockets
  ptlocal model --workload btree:400G --machine four-socket --tables-on spread
  # Model the same with replicas
  ptlocal model --workload btree:400G --machine four-socket --tables-on local";

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};
    use ptlocal_host::Name;

    use crate::Verb;

    /// Splits at spaces, except in single quotes.
    fn words(line: &str) -> Vec<&str> {
        let parts = line.split('\'').enumerate();
        let words = parts.flat_map(|(index, part)| match index % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        words.collect()
    }

    #[test]
    fn every_verb_has_examples_that_parse() {
        let mut command = Verb::command();
        for verb in command.get_subcommands_mut() {
            if verb.is_hide_set() {
                continue;
            }
            let (help, name) = (verb.render_long_help().to_string(), verb.get_name());
            let (_, examples) = help.split_once("\nExamples:\n").unwrap_or_default();
            let examples = examples.lines().filter(|line| !line.starts_with("  # "));
            let examples = Vec::from_iter(examples.map(words));
            assert!(!examples.is_empty(), "{name} has no example");
            for example in examples {
                assert_eq!(example[..2], ["ptlocal", name]);
                if let Err(error) = Verb::try_parse_from(&example) {
                    panic!("{example:?}: {error}");
                }
            }
        }
    }

    #[test]
    fn every_value_of_a_setting_is_explained() {
        for name in Name::ALL {
            let (values, help) = (name.placeholder(), name.long_help());
            for value in values.split('|').filter(|_| values.contains('|')) {
                let line = format!("\n  {value} ");
                assert!(help.contains(&line), "{}={value}", name.key());
            }
        }
    }
}
