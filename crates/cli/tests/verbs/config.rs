//! The daemon's configuration file, through `--check`.

use serde_json::json;

use crate::machine::{Answer, Machine};

const FILE: &str = "etc/ptlocal/daemon.toml";
const MANUAL: &str = include_str!("../../../../docs/reference/daemon.md");

fn check(text: impl AsRef<[u8]>, flags: &[&str]) -> Answer {
    let machine = Machine::with_gaps();
    machine.write(FILE, "");
    machine.write("etc/passwd", "batch:x:7:7::/:");
    std::fs::write(machine.path(FILE), text).unwrap();
    machine.call(&[&["daemon", "--check", "--json"], flags].concat())
}

fn example() -> &'static str {
    let (_, rest) = MANUAL.split_once("```toml\n").unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn the_manuals_example_means_the_same_however_it_is_saved() {
    let plain = check(example(), &[]).json();
    assert_eq!(
        plain["rules"][1]["set"],
        json!({"replicate": "upper", "prefetch": "4"})
    );
    let windows = format!("\u{feff}{}", example().trim_end().replace('\n', "\r\n"));
    assert_eq!(check(&windows, &[]).json(), plain);
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(check(wide, &[]).json(), plain);
}

#[test]
fn the_manual_has_every_threshold_with_its_default() {
    let defaults = check("", &[]).json();
    for (name, value) in defaults["thresholds"].as_object().unwrap() {
        let row = format!("| `{name}` | {} |", value.as_f64().unwrap());
        assert!(MANUAL.contains(&row), "{row}");
    }
}

#[test]
fn flags_go_before_the_file_and_a_rules_thresholds_before_the_general_ones() {
    let text = "policy = 'wasp'\nperiod_seconds = 3\nthresholds = { cpu = 2, miss_rate = 0.5 }\n\
                [[rule]]\nuser = 0\nthresholds.cpu = 4";
    let options = check(text, &["--policy", "auto-ptm"]).json();
    let rule = &options["rules"][0]["thresholds"];
    assert_eq!(
        json!([
            options["policy"],
            options["period_seconds"],
            rule["cpu"],
            rule["miss_rate"]
        ]),
        json!(["auto-ptm", 3.0, 4.0, 0.5])
    );
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    for (text, words) in [
        ("polcy = 'auto'", "line 2: unknown field `polcy`"),
        ("policy = 'fast'", "line 2: unknown variant `fast`"),
        ("policy = auto", "line 2: "),
        (
            "period_seconds = 0",
            "line 2: period_seconds must be from 0.01",
        ),
        ("period_seconds = nan", "line 2: period_seconds must be"),
        ("idle_cpu = 0.1\nidle_cpu = 0.2", "line 3: duplicate key"),
        (
            "[thresholds]\nmiss_rate = 5",
            "line 3: miss_rate must be from 0 to 1",
        ),
        ("[thresholds]\nmiss_rate = '1%'", "line 3: invalid type"),
        (
            "[thresholds]\nmisses = 1",
            "line 3: there is no threshold \"misses\"",
        ),
        (
            "thresholds.confirm_periods = 1.5",
            "line 2: confirm_periods must be a whole",
        ),
        (
            "[rule]\ncommand = 'a'",
            "line 2: begin each rule with [[rule]]",
        ),
        (
            "[thresholds]\npolicy = 'off'",
            "line 3: policy is not a threshold",
        ),
        (
            "[thresholds]\nidle_cpu = 0.1",
            "line 3: idle_cpu is in the wrong table",
        ),
        ("miss_rate = 0.1", "line 2: miss_rate is a threshold"),
        (
            "[[rule]]\nuser = 0\nreplicate = 'lazy'",
            "line 4: replicate is a setting; write set.replicate",
        ),
        (
            "[[rule]]\ncgroup = '/sys/fs/cgroup/db'",
            "line 3: leave /sys/fs/cgroup out",
        ),
        (
            "[[rule]]\nuser = 'ldap-user'",
            "line 3: /etc/passwd has no such user",
        ),
        (
            "[[rule]]\nuser = 'ldap-*'",
            "line 3: /etc/passwd has no such user",
        ),
        (
            "[[rule]]\ncgroup = '/a//b/'",
            "line 3: a cgroup's path has no //",
        ),
        (
            "[[rule]]\ncommand = '*'\n[[rule]]\nuser = 0",
            "line 4: rule 1 matches all of these",
        ),
        (
            "[[rule]]\nuser = 0\n[[rule]]\nuser = 0\ncommand = 'a'",
            "line 4: rule 1 matches all of these",
        ),
        ("[[rule]]\ncommand = ''", "line 3: the command is empty"),
        (
            "[[rule]]\ncommand = '*u-system-aarch64'",
            "line 3: the kernel keeps 15 bytes",
        ),
        (
            "\n[[rule]]\npolicy = 'off'",
            "line 3: a rule needs a cgroup",
        ),
        ("[[rule]]\ncgroup = 'db'", "line 3: a cgroup's path begins"),
        (
            "[[rule]]\ncommand = '/bin/a'",
            "line 3: use the command's name",
        ),
        (
            "[[rule]]\nuser = 0\nset.prefetch = 10",
            "line 4: prefetch: use 0 to 9",
        ),
        (
            "[[rule]]\nuser = 0\nset.copy = 1",
            "line 4: there is no setting",
        ),
        (
            "[[rule]]\nuser = 0\nset.nodes = [0]",
            "line 4: use a string",
        ),
        (
            "[[rule]]\nuser = 0\nset.migrate = 1",
            "line 4: node 1 in migrate=1 is not online",
        ),
        (
            "[[rule]]\nuser = 0\nset.steer = 'default'",
            "line 4: for the default",
        ),
        (
            "[counters]\naccesses = []\nmisses = [{type = 4, config = 1}]",
            "line 2: give events",
        ),
    ] {
        let text = format!("\u{feff}# Comment\n{text}\n").replace('\n', "\r\n");
        check(text, &[]).says(2, &format!("daemon.toml, {words}"));
    }
    check(b"\n# caf\xe9\n", &[]).says(2, "line 2: save the file as UTF-8");
    check("", &["--config", "/dev/zero"]).says(2, "larger than 1 MiB");
    check("", &["--config", "/no/such"]).says(2, "cannot read /no/such");
}
