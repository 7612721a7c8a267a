//! The benchmarks' runner, in a checkout whose lab prints given figures.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

const TABLE: &str = "page = 'page.md'
[[table]]
name = 't'
title = 'faults'
columns = ['stock', 'lazy']
relative = true
valid = 'n > 0'
rows = [{ label = 'a', command = 'a', figure = 'n', require.lazy = 'under 1.1' }]";

/// Stock prints 100, and lazy each of `values` in turn. Gives the success, the page and all messages.
fn bench(table: &str, values: &str) -> (bool, String, String) {
    let top = tempfile::TempDir::new().unwrap();
    let path = |name| top.path().join(name);
    for folder in ["bench", "build/x86_64", "build/arm64"] {
        fs::create_dir_all(path(folder)).unwrap();
    }
    for lab in ["build/x86_64/ptlocal", "build/arm64/ptlocal"] {
        symlink("/bin/sh", path(lab)).unwrap();
    }
    let lab = format!(
        "case $* in *stock*) echo n 100; echo >>s; echo turn $(wc -l <s) ;; *) echo turn 1; set {values}; echo >>n; shift $((($(wc -l <n) - 1) % $#)); echo n $1 ;; esac"
    );
    fs::write(path("lab"), lab).unwrap();
    fs::write(path("bench/a.toml"), table).unwrap();
    fs::write(
        path("page.md"),
        "<!-- bench t arm64 -->\n| old |\n\nText.\n",
    )
    .unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_ptlocal-devtool"));
    let output = command
        .args(["bench", "--arch=arm64"])
        .current_dir(&top)
        .output()
        .unwrap();
    let page = fs::read_to_string(path("page.md")).unwrap();
    (
        output.status.success(),
        page,
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn a_steady_figure_takes_two_rounds_and_replaces_the_old_table() {
    let (passed, page, said) = bench(TABLE, "105");
    assert!(passed && said.contains("lazy, round 2") && !said.contains("round 3"));
    let table = "| faults, measured on arm64 | stock | lazy         | required         |\n\
                 | ------------------------- | ----- | ------------ | ---------------- |\n\
                 | a                         | 100   | 105 (1.050×) | lazy: under 1.1× |\n";
    assert_eq!(page, format!("<!-- bench t arm64 -->\n{table}\nText.\n"));
}

#[test]
fn a_noisy_figure_is_repeated_until_its_spread_is_within_the_margin() {
    let (passed, page, said) = bench(TABLE, "100 110");
    assert!(
        passed && said.contains("lazy, round 7") && !said.contains("round 8"),
        "{said}"
    );
    assert!(page.contains("104 (1.043× ±0.049)"), "{page}");
}

#[test]
fn stock_is_shown_over_both_rounds_of_its_ratio() {
    let (_, page, _) = bench(&TABLE.replace("figure = 'n'", "figure = 'turn'"), "1");
    assert!(page.contains("| 1.5 ±6.35 |"), "{page}");
}

#[test]
fn a_miss_an_empty_run_and_a_faulty_file_each_fail_with_their_cause() {
    for (from, to, values, cause) in [
        ("", "", "110", "missed: faults: a, lazy: 110 (1.100×)"),
        ("", "", "0", "means nothing unless n > 0"),
        ("figure = 'n'", "figure = 'm'", "1", "printed no m"),
        ("require.lazy", "require.eager", "1", "'eager' has a target"),
        ("under 1.1", "below 1", "1", "is not a target"),
        ("relative", "relativ", "1", "unknown field"),
    ] {
        let (passed, _, said) = bench(&TABLE.replace(from, to), values);
        assert!(!passed && said.contains(cause), "{said}");
    }
}

#[test]
fn counted_machines_are_booted_once_for_each_round_even_if_they_fail() {
    let counted = TABLE.replace("relative", "flags = '--icount'\nrelative");
    let (passed, page, said) = bench(&counted, "105");
    assert!(passed && page.contains("105 (1.050×)"), "{said}");
    assert_eq!(said.matches("==> a").count(), 4, "{said}");

    let twice = format!("{counted}\n{}", &counted[counted.find("[[").unwrap()..]);
    let (passed, _, said) = bench(&twice, "x; exit 1");
    assert!(!passed && said.contains("the run failed"), "{said}");
    assert_eq!(said.matches("==> a").count(), 4, "{said}");
}
