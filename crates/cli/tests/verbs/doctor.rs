use serde_json::Value;

use crate::machine::{Machine, NODES, PTLOCAL};
use crate::worker::{ESCAPED, HOSTILE, Worker};

const SPREAD: &[(u32, u64)] = &[(0, 90), (2, 90)];
const ON_NODE_2: &str = "top_node 2\nnode2_tables 25000\nnode2_level1_tables 25000";

fn report(machine: &Machine) -> Value {
    machine.run("doctor --json").json()
}

#[track_caller]
fn finds(report: &Value, topic: &str, words: &str) {
    let findings = report["findings"].as_array().unwrap();
    let found = findings
        .iter()
        .find(|found| found["topic"] == topic)
        .unwrap();
    assert!(found.to_string().contains(words), "{found}");
}

fn advice(report: &Value) -> Vec<(u64, &str)> {
    let processes = report["processes"].as_array().unwrap().iter();
    processes
        .map(|p| (p["pid"].as_u64().unwrap(), p["advice"].as_str().unwrap()))
        .collect()
}

fn add(machine: &Machine, pid: u32, threads: &'static [(u32, u64)], sizes: [u64; 3]) {
    let [megabytes, huge_megabytes, hugetlb_megabytes] = sizes;
    Worker {
        pid,
        name: HOSTILE,
        threads,
        megabytes,
        huge_megabytes,
        hugetlb_megabytes,
    }
    .add_to(machine);
    // Each is a service of its own, and the budget has room for all.
    machine.write(&format!("proc/{pid}/cgroup"), format!("0::/{pid}.service"));
    let meminfo = format!("Node 0 MemTotal: {} kB", 1 << 30);
    machine.write(&format!("{NODES}/node0/meminfo"), meminfo);
}

#[test]
fn those_who_may_gain_come_first_and_the_others_are_told_why_not() {
    let machine = Machine::with_gaps();
    machine.remove(PTLOCAL);
    add(&machine, 10, SPREAD, [900, 890, 0]);
    add(&machine, 20, &[(0, 50), (1, 50)], [50_000, 0, 0]);
    machine.write("proc/20/ptlocal_tables", ON_NODE_2);
    add(&machine, 30, SPREAD, [50_000, 0, 0]);
    // To read this would hold its lock.
    machine.write(
        "proc/30/smaps_rollup",
        "Rss: 51200000 kB\nAnonHugePages: 51200000 kB",
    );
    add(&machine, 40, SPREAD, [8, 0, 4096]);
    add(&machine, 50, SPREAD, [4, 0, 0]);
    add(&machine, 60, &[(0, 5)], [40, 0, 0]);
    add(&machine, 70, &[(0, 0)], [9000, 0, 0]);
    // This one exits between two files.
    add(&machine, 80, SPREAD, [500, 0, 0]);
    machine.remove("proc/80/status");

    let found = report(&machine);
    assert_eq!(
        advice(&found),
        [
            (30, "replicate"),
            (20, "migrate"),
            (10, "huge-pages"),
            (40, "hugetlb"),
            (50, "small"),
            (60, "little-cpu")
        ]
    );
    finds(&found, "kernel", "make packages");
    finds(
        &found,
        "hugetlb",
        "cannot help with hugetlb tables that processes share",
    );
    finds(&found, "processes", "ptlocal inspect 30");
    assert_eq!(
        found["processes"][0]["name"],
        *String::from_utf8_lossy(HOSTILE)
    );
    let text = machine.run("doctor").quiet();
    assert!(text.contains(ESCAPED) && !text.contains('\x1b'), "{text}");
}

#[test]
fn a_vm_is_told_of_its_second_level() {
    let machine = Machine::with_gaps();
    for (pid, threads) in [(10, SPREAD), (20, &[(0, 50)])] {
        add(&machine, pid, threads, [50_000, 0, 0]);
        machine.write(&format!("proc/{pid}/ptlocal"), "kvm=off default");
        machine.write(&format!("proc/{pid}/ptlocal_tables"), ON_NODE_2);
        std::fs::create_dir(machine.path(&format!("proc/{pid}/fd"))).unwrap();
        let file = machine.path(&format!("proc/{pid}/fd/9"));
        std::os::unix::fs::symlink("anon_inode:kvm-vm", file).unwrap();
    }
    assert_eq!(
        advice(&report(&machine)),
        [(10, "kvm-replicate"), (20, "kvm-migrate")]
    );
}

#[test]
fn what_is_replicated_gets_no_advice_to_be() {
    assert_eq!(
        advice(&report(&crate::worker::replicated())),
        [(40, "already-on")]
    );
}

#[test]
fn a_storm_calls_for_the_filter() {
    let machine = Machine::with_gaps();
    add(&machine, 50, SPREAD, [4, 0, 0]);
    machine.write("proc/50/ptlocal", "replicate=off default");
    finds(&report(&machine), "shootdowns", "It is unknown");
    machine.write("proc/interrupts", "  CPU0 CPU1");
    finds(&report(&machine), "shootdowns", "counts none");
    finds(&report(&machine), "shootdowns", "saves the broadcasts");
    machine.write(
        "proc/interrupts",
        "  CPU0 CPU1\nTLB: 1000000 2500000 TLB shootdowns",
    );
    let found = report(&machine);
    finds(&found, "shootdowns", "35000 times a second, which is a lot");
    assert_eq!(advice(&found), [(50, "filter")]);
}

#[test]
fn a_storm_on_one_node_calls_for_it_too_but_not_in_a_single_thread() {
    let machine = Machine::new(&[(0, "0-3", 64, "10")]);
    machine.remove(PTLOCAL);
    machine.write("sys/kernel/mm/other", "");
    add(&machine, 50, SPREAD, [4, 0, 0]);
    add(&machine, 60, &[(1, 90)], [4, 0, 0]);
    machine.write(
        "proc/interrupts",
        "  CPU0 CPU1\nTLB: 1000000 2500000 TLB shootdowns",
    );
    let found = report(&machine);
    finds(&found, "shootdowns", "--replicate upper");
    finds(&found, "kernel", "make packages");
    assert_eq!(advice(&found), [(50, "filter"), (60, "one-node")]);
}

#[test]
fn one_node_is_told_plainly() {
    let machine = Machine::new(&[(0, "0-3", 64, "10")]);
    add(&machine, 30, SPREAD, [500, 0, 0]);
    machine.remove(PTLOCAL);
    let found = report(&machine);
    finds(&found, "topology", "what ptlocal can save is shootdowns");
    finds(&found, "kernel", "keep it");
    assert_eq!(advice(&found), [(30, "one-node")]);

    let machine = Machine::new(&[(0, "0-3", 64, "10 20"), (1, "", 64, "20 10")]);
    finds(
        &report(&machine),
        "topology",
        "shootdowns can be saved. Migration can",
    );
}

#[test]
fn it_reads_huge_pages_and_table_memory() {
    let machine = Machine::with_gaps();
    machine.write(
        "sys/kernel/mm/transparent_hugepage/enabled",
        "always madvise [never]",
    );
    machine.write(
        "sys/kernel/mm/transparent_hugepage/hpage_pmd_size",
        "2097152",
    );
    machine.write(
        &format!("{NODES}/node8/meminfo"),
        "Node 8 MemTotal: 99999 kB\nNode 8 PageTables: 20480 kB\nNode 8 SecPageTables: 4 kB",
    );
    machine.write(&format!("{PTLOCAL}/enabled"), "0");
    machine.write("proc/uptime", "100.00 7.00");
    let found = report(&machine);
    finds(&found, "thp", "are off");
    finds(&found, "tables", "20 MiB on node 8");
    finds(&found, "tables", "40 MiB more");
    finds(&found, "kernel", "disabled");
    finds(&found, "processes", "None was busy");
}

#[test]
fn it_goes_by_the_daemons_configuration() {
    let machine = Machine::with_gaps();
    machine.remove(PTLOCAL);
    add(&machine, 30, SPREAD, [500, 0, 0]);
    for (text, expected) in [
        ("", "small"),
        ("policy = 'wasp'", "replicate"),
        ("policy = 'off'", "configured"),
    ] {
        machine.write("etc/ptlocal/daemon.toml", text);
        assert_eq!(advice(&report(&machine)), [(30, expected)]);
    }
}

#[test]
fn saved_machines_are_read_for_what_they_are() {
    let machine = Machine::new(&[(0, "0-3", 64, "10 10"), (1, "0-3", 64, "10 10")]);
    finds(&report(&machine), "topology", "one real node");

    let machine = Machine::new(&[(0, "0-1", 64, "10 20"), (1, "33-34", 64, "20 10")]);
    for (node, mask) in ["00000000,00000003", "00000006,00000000"]
        .iter()
        .enumerate()
    {
        machine.remove(&format!("{NODES}/node{node}/cpulist"));
        machine.write(&format!("{NODES}/node{node}/cpumap"), mask);
    }
    machine.remove("sys/kernel");
    machine.write("proc/sys/kernel/perf_event_paranoid", "3");
    let found = report(&machine);
    assert_eq!(found["nodes"][1]["cpus"], serde_json::json!([33, 34]));
    for topic in ["kernel", "thp", "shootdowns", "processes"] {
        finds(&found, topic, "It is unknown");
    }
    finds(&found, "counters", "kernel.perf_event_paranoid=2");
}
