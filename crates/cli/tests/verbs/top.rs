//! `ptlocal top` in a pipe. `tests/operator/terminal` runs it on a screen.

use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use crate::machine::{PTLOCAL, has_line};
use crate::worker::{ESCAPED, Worker, replicated};

fn reasons(start: u64) -> String {
    json!({"40": {"start": start, "action": "lazy", "reason": "tlb-misses", "text": "it walks"}})
        .to_string()
}

#[test]
fn a_frame_has_each_process_and_its_nodes() {
    let machine = replicated();
    machine.write("run/ptlocal/reasons.json", reasons(0));
    let found = &machine.run("top --json").json()["processes"][0];
    // Three quarters of its time at 100%, and one at 20%.
    for (key, value) in [
        ("cpu", 1.0),
        ("locality", 0.8),
        ("fills", 7.0),
        ("ipis_sent", 1.0),
        ("ipis_saved", 9.0),
    ] {
        assert_eq!(found[key], value, "{key}");
    }
    let table_bytes = 8 * ptlocal_host::page_bytes();
    assert_eq!(
        found["nodes"][1],
        json!({"id": 8, "cpu": 0.25, "locality": 0.2, "table_bytes": table_bytes, "fills": 4.0, "ipis_sent": null, "ipis_saved": null,
               "broadcasts_saved": null, "tracked_ranges": null, "cpu_table_pages": null})
    );

    let text = machine.run("top").quiet();
    let line = format!("40 {ESCAPED} lazy all 1.00 80% 128 7 1 9 it walks");
    has_line(&text, &line);
    assert!(!text.contains('\x1b'), "{text}");
}

#[test]
fn saved_broadcasts_show_as_saved_ipis_do() {
    let machine = replicated();
    machine.write(
        "proc/40/ptlocal_stat",
        "replicas 0\nfills 0\nipis_sent 0\nipis_saved 0\nbroadcasts_saved 500\ntracked_ranges 3\ncpu_table_pages 16",
    );
    let found = &machine.run("top --json").json()["processes"][0];
    for (key, value) in [
        ("broadcasts_saved", 5.0),
        ("tracked_ranges", 3.0),
        ("cpu_table_pages", 16.0),
    ] {
        assert_eq!(found[key], value, "{key}");
    }
    has_line(
        &machine.run("top").quiet(),
        &format!("40 {ESCAPED} lazy all 1.00 80% 128 0 0 5 -"),
    );
}

#[test]
fn the_mode_names_all_that_is_on() {
    let machine = replicated();
    machine.write(
        "proc/40/ptlocal",
        "replicate=upper user\nmigrate=off default\nkvm=migrate user\nreserve=on user",
    );
    assert!(machine.run("top").quiet().contains("  upper+kvm+reserve  "));
}

#[test]
fn a_reason_is_not_passed_on_with_an_id() {
    let machine = replicated();
    machine.write("run/ptlocal/reasons.json", reasons(77));
    assert!(!machine.run("top").quiet().contains("it walks"));
}

#[test]
fn later_frames_have_only_what_is_new() {
    let machine = replicated();
    Worker {
        pid: 50,
        name: b"plain",
        threads: &[(0, 200)],
        ..Worker::default()
    }
    .add_to(&machine);
    let text = machine.run("top --json --count 2 --period 0.1").quiet();
    let frames = text
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let seen =
        frames.map(|frame| json!([frame["processes"][0]["pid"], frame["processes"][0]["fills"]]));
    assert_eq!(Vec::from_iter(seen), [json!([50, null]), json!([40, 0.0])]);
}

#[test]
fn a_stock_kernel_and_an_exit_are_no_errors() {
    let machine = replicated();
    machine.remove("proc/40/status");
    assert!(
        machine
            .run("top")
            .quiet()
            .ends_with("No process is busy or replicated.\n")
    );
    machine.remove(PTLOCAL);
    assert!(
        machine
            .run("top")
            .quiet()
            .starts_with("No ptlocal in this kernel.")
    );
}

#[test]
fn it_ends_when_its_reader_does() {
    let machine = replicated();
    let mut command = machine.command(&["top", "--count", "100000", "--period", "0.1"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 8])
        .unwrap();
    assert!(child.wait().unwrap().success());
}
