use std::fs::{self, File};

use serde_json::{Value, json};

use crate::machine::{Answer, Machine, PTLOCAL, has_line};

fn busy_machine() -> Machine {
    let machine = Machine::with_gaps();
    machine.add_process(1, "init", "off");
    machine.add_process(100, "cache", "eager");
    machine.add_process(20, "server", "lazy");
    machine
}

fn listed_pids(machine: &Machine) -> Value {
    machine.run("status --json").each("processes", "pid")
}

#[test]
fn json_has_the_system_and_each_node_of_each_process() {
    let status = busy_machine().run("status --json").json();
    for (pointer, expected) in [
        ("/system/enabled", json!(true)),
        ("/system/unprivileged", json!(false)),
        ("/system/max_pages", json!(8192)),
        ("/system/defaults/prefetch", json!("9")),
        (
            "/system/domains/1",
            json!({"id": 2, "cpus": [2], "table_node": 2}),
        ),
        ("/system/counters/fills", json!(7)),
        ("/system/counters/links", json!(null)),
        ("/processes/0/name", json!("server")),
        ("/processes/0/replicas", json!(2)),
        ("/processes/0/longest_hold", json!(64)),
        (
            "/processes/0/settings/steer",
            json!({"value": "0=2", "origin": "daemon"}),
        ),
        ("/processes/0/settings/novelty/value", json!("on")),
        ("/processes/0/counters/replica_pages", json!(12)),
        ("/processes/0/nodes/2/id", json!(8)),
        ("/processes/0/nodes/2/counters/replica_pages", json!(7)),
        ("/unreadable_processes", json!(0)),
    ] {
        assert_eq!(status.pointer(pointer), Some(&expected), "{pointer}");
    }
}

#[test]
fn the_overview_has_a_line_for_each_node_in_use() {
    let text = busy_machine().run("status").quiet();
    has_line(&text, "domain 0 cpus=0-1 table_node=0");
    assert!(
        text.ends_with(concat!(
            "PID  NAME    REPLICATE  MIGRATE  REPLICAS  NODE  REPLICA_PAGES  FILLS  IPIS_SAVED\n",
            " 20  server  lazy             -         2  all              12      7           -\n",
            "                                           2                 5      3           -\n",
            "                                           8                 7      4           -\n",
            "100  cache   eager            -         2  all              12      7           -\n",
            "                                           2                 5      3           -\n",
            "                                           8                 7      4           -\n",
            "\nCGROUP  PROCESSES  REPLICA_PAGES  FILLS  IPIS_SAVED\n",
            "/               2             24     14           -\n",
        )),
        "{text}"
    );
}

#[test]
fn a_process_that_only_migrates_is_listed() {
    let machine = busy_machine();
    machine.write("proc/1/ptlocal", "replicate=off default\nmigrate=on user");
    assert_eq!(listed_pids(&machine), json!([1, 20, 100]));
    has_line(&machine.run("status").quiet(), "1 init off on 2 all 12 7 -");
}

#[test]
fn a_setting_that_the_kernel_lacks_is_left_out() {
    let machine = busy_machine();
    assert!(machine.run("status").quiet().contains("migrate=off"));
    machine.remove(&format!("{PTLOCAL}/migrate"));
    assert!(!machine.run("status").quiet().contains("migrate="));
}

#[test]
fn one_process_is_shown_in_full_even_if_it_is_not_replicated() {
    let text = busy_machine().run("status 1").quiet();
    has_line(
        &text,
        "Process 1 (init), replicas: 2, most tables in one hold of its locks: 64",
    );
    has_line(&text, "replicate off user");
    has_line(&text, "COUNTER TOTAL NODE0 NODE2 NODE8");
    has_line(
        &text,
        "fills 7 0 3 4 times that entries were added to a replica",
    );
}

#[test]
fn a_process_that_exits_at_any_point_is_left_out() {
    assert_eq!(listed_pids(&busy_machine()), json!([20, 100]));
    for file in ["ptlocal", "comm", "ptlocal_stat"] {
        let machine = busy_machine();
        machine.remove(&format!("proc/20/{file}"));
        assert_eq!(listed_pids(&machine), json!([100]));
        machine.run("status 20").says(1, "there is no process 20");
    }
    for file in ["ptlocal", "ptlocal_stat"] {
        let machine = busy_machine();
        fs::write(machine.path(&format!("proc/20/{file}")), "").unwrap();
        assert_eq!(listed_pids(&machine), json!([100]));
        machine.run("status 20").says(1, "no address space");
    }
}

#[test]
fn a_name_cannot_forge_a_line_or_reach_the_terminal() {
    let machine = Machine::with_gaps();
    machine.add_process(5, b"\x1b[2J\n\"\xff\xe2\x80\xae", "lazy");
    for args in [&["status"][..], &["status", "5"]] {
        let text = machine.call(args).quiet();
        assert!(text.contains("\\u{1b}[2J\\n\"\u{fffd}\\u{202e}"), "{text}");
    }
    let status = machine.run("status --json").json();
    assert_eq!(
        status["processes"][0]["name"],
        "\x1b[2J\n\"\u{fffd}\u{202e}"
    );
}

#[test]
fn a_closed_pipe_is_no_error_but_a_full_disk_is() {
    let machine = busy_machine();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Answer::of(machine.command(&["status"]).stdout(writer)).quiet();

    let full = File::options().write(true).open("/dev/full").unwrap();
    let answer = Answer::of(machine.command(&["status"]).stdout(full));
    answer.says(1, "No space left");
}

#[test]
fn a_disabled_or_missing_ptlocal_is_pointed_out() {
    let machine = busy_machine();
    machine.write(&format!("{PTLOCAL}/enabled"), "0");
    machine.run("status").says(0, "ptlocal is disabled");
    machine.remove(PTLOCAL);
    machine.run("status --json").says(1, "CONFIG_PTLOCAL");
}
