//! The daemon's metrics. `tests/operator/guest` has promtool read those of a real kernel.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::daemon::{Running, add, machine};
use crate::machine::{Machine, NODES, PTLOCAL, has_line};

fn once(machine: &Machine) -> String {
    let file = machine.path("ptlocal.prom").display().to_string();
    let answer = machine.run(&format!(
        "daemon --dry-run --duration 0 --metrics-file {file}"
    ));
    assert_eq!(answer.status, Some(0), "{answer:?}");
    machine.read("ptlocal.prom")
}

fn has_lines(text: &str, lines: &[&str]) {
    lines.iter().for_each(|line| has_line(text, line));
}

#[test]
fn the_file_has_the_daemon_the_system_and_each_process() {
    let machine = machine();
    machine.write(
        &format!("{NODES}/node2/meminfo"),
        "Node 2 MemTotal: 9 kB\nNode 2 PageTables: 8 kB",
    );
    machine.add_process(9, b"a\"b\\\n\x1b\xff)", "lazy");
    has_lines(
        &once(&machine),
        &[
            "ptlocal_daemon_running 0",
            "ptlocal_daemon_dry_run 1",
            r#"ptlocal_daemon_decisions_total{action="set",reason="configured"} 1"#,
            r#"ptlocal_node_table_bytes{node="2"} 8192"#,
            "# TYPE ptlocal_replica_pages gauge",
            "ptlocal_replica_pages 12",
            "# TYPE ptlocal_fills_total counter",
            "ptlocal_fills_total 7",
            r#"ptlocal_process_fills_total{pid="9",name="a\"b\\\\n\\u{1b}�)"} 7"#,
        ],
    );
}

#[test]
fn the_counters_of_tracking_appear_where_the_kernel_has_them() {
    let machine = machine();
    machine.add_process(9, "storm", "upper");
    assert!(!once(&machine).contains("tracked_ranges"));
    machine.write(
        "proc/9/ptlocal_stat",
        "replicas 0\ntracked_ranges 3\ncpu_table_pages 16\nbroadcasts_saved 5",
    );
    has_lines(
        &once(&machine),
        &[
            "# TYPE ptlocal_process_tracked_ranges gauge",
            "# TYPE ptlocal_process_cpu_table_pages gauge",
            r#"ptlocal_process_broadcasts_saved_total{pid="9",name="storm"} 5"#,
        ],
    );
}

#[test]
fn only_the_largest_hundred_processes_get_series() {
    let machine = machine();
    (100..220).for_each(|pid| machine.add_process(pid, "many", "lazy"));
    machine.write("proc/219/ptlocal_stat", "replicas 1\nreplica_pages 13");
    let text = once(&machine);
    has_lines(
        &text,
        &[
            "ptlocal_processes 120",
            r#"ptlocal_process_replica_pages{pid="219",name="many"} 13"#,
        ],
    );
    assert_eq!(text.matches("\nptlocal_process_info{").count(), 100);
}

#[test]
fn a_stock_kernel_has_no_counters() {
    let machine = machine();
    machine.remove(PTLOCAL);
    let text = once(&machine);
    assert!(
        text.contains("\nptlocal_supported 0\n") && !text.contains("fills"),
        "{text}"
    );
}

#[test]
fn an_outlet_that_cannot_be_had_stops_it_before_any_change() {
    let machine = machine();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let path = |file| machine.path(file).display().to_string();
    for (flag, value, status, words) in [
        (
            "--metrics-listen",
            &address[..],
            1,
            "cannot listen on 127.0.0.1:",
        ),
        ("--metrics-listen", "localhost", 2, "use a port"),
        ("--metrics-file", &path("no/such"), 1, "cannot write"),
        ("--metrics-file", &path("proc"), 1, "not a regular file"),
        (
            "--metrics-file",
            &path("etc/passwd"),
            1,
            "holds something else",
        ),
    ] {
        (machine.call(&["daemon", "--duration", "0", flag, value])).says(status, words);
    }
    assert!(machine.read("etc/passwd").starts_with("root:"));
    assert_eq!(machine.read("proc/7/ptlocal"), "prefetch=9 default\n");
}

#[test]
fn the_endpoint_is_on_loopback_and_outlives_bad_clients() {
    let machine = machine();
    let mut daemon = Running::start(&machine, &["--dry-run", "--metrics-listen", "0"]);
    daemon.says("prefetch=3");
    let (_, address) = daemon.seen.split_once("http://127.0.0.1:").unwrap();
    let address = format!("127.0.0.1:{}", address.split_once('/').unwrap().0);
    let ask = |request: &str| {
        let (mut stream, mut answer) = (TcpStream::connect(&address).unwrap(), String::new());
        stream
            .write_all(format!("{request} HTTP/1.1\r\nHost: x\r\n\r\n").as_bytes())
            .unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    };
    let _silent = TcpStream::connect(&address).unwrap();
    assert!(ask("GET /").starts_with("HTTP/1.1 404 "));
    assert!(ask("POST /metrics").starts_with("HTTP/1.1 405 "));
    let answer = ask("GET /metrics?x=1");
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    assert!(
        head.contains(&format!("Content-Length: {}\r", body.len())),
        "{head}"
    );
    has_lines(body, &["ptlocal_daemon_running 1", "ptlocal_fills_total 7"]);
    daemon.stop();
}

#[test]
fn reasons_are_kept_while_their_process_and_the_daemon_live() {
    let machine = machine();
    let mut daemon = Running::start(&machine, &[]);
    // A period's reasons are written before the next one's decisions are logged.
    let mut reasons_after = |pids: [u32; 2]| {
        for pid in pids {
            add(&machine, pid, "db", 900, "prefetch=9 default");
            daemon.says(&format!("{pid} \"db\": prefetch=3"));
        }
        serde_json::from_str::<serde_json::Value>(&machine.read("run/ptlocal/reasons.json"))
            .unwrap()
    };
    assert_eq!(reasons_after([20, 21])["20"]["reason"], "configured");
    fs::rename(machine.path("proc/20"), machine.path("ended")).unwrap();
    reasons_after([22, 23]);
    assert!(reasons_after([24, 25]).get("20").is_none());
    daemon.stop();
    assert!(!machine.path("run/ptlocal/reasons.json").exists());
}
