//! The runner as a whole, in a checkout whose lab only records how it was called.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::process::Command;

use tempfile::TempDir;

struct Outcome {
    top: TempDir,
    success: bool,
    stdout: String,
    stderr: String,
}

impl Outcome {
    fn last_line(&self) -> &str {
        self.stdout.lines().last().unwrap_or("")
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.top.path().join(path)).unwrap()
    }
}

fn suite(guests: &str, args: &[&str]) -> Outcome {
    let top = TempDir::new().unwrap();
    let path = top.path();
    for folder in ["tests/guests", "build/x86_64", "build/arm64"] {
        fs::create_dir_all(path.join(folder)).unwrap();
    }
    fs::write(path.join("tests/guests/a.toml"), guests).unwrap();
    // `ptlocal lab ...` becomes `sh lab ...`.
    fs::write(path.join("lab"), "echo \"$*\" >&2; echo 1..1; echo ok").unwrap();
    for lab in ["build/x86_64/ptlocal", "build/arm64/ptlocal"] {
        symlink("/bin/sh", path.join(lab)).unwrap();
    }

    let mut command = Command::new(env!("CARGO_BIN_EXE_ptlocal-devtool"));
    command.env_remove("PTLOCAL_CALLER_REPEATS");
    command.env_remove("PTLOCAL_LINUX");
    command.arg0("build/x86_64/ptlocal-suite");
    let output = command.args(args).current_dir(path).output().unwrap();
    Outcome {
        top,
        success: output.status.success(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn on_host(name: &str, script: &str) -> String {
    format!(
        "[[guest]]\nname = '{name}'\ntier = 'quick'\nhost = true\ncommand = ['sh', '-c', '{script}']\n"
    )
}

const GUESTS: &str = "
[[guest]]
name = 'boot'
tier = 'quick'
lab = ['--nodes', '2']
command = ['build/{arch}/test', '{flavour}']

[[guest]]
name = 'pages'
tier = 'slow'
arch = ['arm64']
flavour = ['64k', 'va39']
kernels = ['stock']
command = ['test']
";

#[test]
fn the_last_line_counts_every_guest() {
    let guests = on_host("a", "echo 1..2; echo ok; echo ok \"# SKIP why\"") + GUESTS;
    let outcome = suite(&guests, &[]);
    assert_eq!(outcome.last_line(), "3 passed, 0 failed, 1 skipped");
    assert!(outcome.success);
}

#[test]
fn the_lab_is_told_the_machine_and_its_output_is_kept() {
    assert_eq!(
        suite(GUESTS, &["--patience", "2"]).read("build/logs/boot.arm64.debug.err"),
        "--arch arm64 --flavour debug --nodes 2 --timeout 600 -- build/arm64/test debug\n"
    );
}

#[test]
fn another_version_of_linux_is_slow_unless_it_is_asked_for() {
    let both = format!("linux = ['6.12', '7.3']\n{GUESTS}");
    let printed = |guests, args: &str| suite(guests, &Vec::from_iter(args.split(' '))).stdout;
    assert_eq!(printed(&both, "--list --arch arm64"), "boot.arm64.debug\n");
    assert_eq!(
        printed(&both, "--list --arch x86_64 --tier slow"),
        "boot.x86_64.debug.linux-7.3\n"
    );
    assert_eq!(
        printed(&both, "--kernels --arch x86_64 --tier all"),
        "x86_64-debug\nx86_64-debug@7.3\n"
    );
    assert_eq!(
        printed(GUESTS, "--list --arch arm64 --linux 7.3"),
        "boot.arm64.debug.linux-7.3\n"
    );
}

#[test]
fn only_one_kernel_of_another_version_can_be_quick() {
    let guest = "[[guest]]\nname = 'a'\ntier = 'quick'\ncommand = ['true']\n\
                 linux = ['7.3']\nquick_everywhere = true";
    assert_eq!(suite(guest, &["--kernels"]).stdout, "x86_64-debug@7.3\n");
    assert!(!suite(guest, &["--list", "--linux", "6.12"]).success);
}

#[test]
fn a_command_is_told_its_version_of_linux() {
    let guest =
        on_host("a", "echo 1..1; echo ok $PTLOCAL_LINUX {kernels}") + "linux = ['6.12', '7.3']";
    let outcome = suite(&guest, &["--tier", "all"]);
    assert_eq!(outcome.read("build/logs/a.out"), "1..1\nok 6.12 build\n");
    assert_eq!(
        outcome.read("build/logs/a.linux-7.3.out"),
        "1..1\nok 7.3 build/7.3\n"
    );

    let outcome = suite(&guest.replace("7.3", "../7"), &[]);
    assert!(!outcome.success && outcome.stderr.contains("two numbers"));
}

#[test]
fn each_bad_ending_is_one_failure_and_the_rest_still_run() {
    for (script, cause) in [
        ("echo 1..1; echo ok; exit 3", "exit status: 3"),
        ("echo 1..1; echo ok; kill -9 $$", "signal: 9"),
        (
            "echo 1..2; echo ok; echo not ok 2 broken; exit 1",
            "not ok 2 broken",
        ),
        ("echo 1..2; echo ok", "2 results were planned, 1 came"),
        ("echo ok", "no plan"),
    ] {
        let outcome = suite(
            &(on_host("a", script) + &on_host("b", "echo 1..1; echo ok")),
            &[],
        );
        assert_eq!(outcome.last_line(), "2 passed, 1 failed", "{script}");
        assert!(
            outcome.stdout.contains(cause) && !outcome.success,
            "{}",
            outcome.stdout
        );
    }
}

#[test]
fn only_a_run_that_the_emulation_alone_broke_is_repeated() {
    let second_time = "if [ -e once ]; then echo ok; else touch once; exit 75; fi";
    for (script, boots, total) in [
        (second_time, 2, "1 passed, 0 failed"),
        ("exit 75", 3, "0 passed, 1 failed"),
        ("echo not ok; exit 75", 1, "0 passed, 1 failed"),
        ("exit 1", 1, "0 passed, 1 failed"),
    ] {
        let guest = on_host(
            "a",
            &format!("printf $PTLOCAL_CALLER_REPEATS >>boots; echo 1..1; {script}"),
        );
        let outcome = suite(&guest, &[]);
        assert_eq!(outcome.read("boots").len(), boots, "{script}");
        assert_eq!(outcome.last_line(), total, "{script}");
        assert_eq!(outcome.stderr.matches("fault of QEMU").count(), boots - 1);
    }
}

#[test]
fn a_time_out_fails_and_ends_the_commands_children() {
    let guest = on_host("a", "sleep 600 & echo $! >pid; wait") + "timeout = 2";
    let outcome = suite(&guest, &[]);
    assert!(outcome.stdout.contains("timed out after 2 s") && !outcome.success);

    let stat = format!("/proc/{}/stat", outcome.read("pid").trim());
    let ended = (0..600).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z "))
    });
    assert!(ended);
}

#[test]
fn guests_are_selected_by_tier_architecture_and_name() {
    let list = |args: &[&str]| suite(GUESTS, args).stdout.replace('\n', " ");
    assert_eq!(list(&["--list"]), "boot.arm64.debug boot.x86_64.debug ");
    assert_eq!(
        list(&["--list", "--tier=all", "--arch=x86_64"]),
        "boot.x86_64.debug "
    );
    assert_eq!(list(&["--list", "--tier=all", "64k"]), "pages.arm64.64k ");
    assert_eq!(
        list(&["--kernels", "--tier=slow"]),
        "arm64-64k arm64-stock arm64-va39 "
    );
    assert!(!suite(GUESTS, &["boot", "misspelt"]).success);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let windows = format!("\u{feff}{}", GUESTS.replace('\n', "\r\n"));
    assert_eq!(suite(&windows, &[]).last_line(), "2 passed, 0 failed");
}

#[test]
fn a_faulty_file_is_named_with_its_fault() {
    for (guests, fault) in [
        (GUESTS.replace("lab =", "labs ="), "unknown field `labs`"),
        (GUESTS.replace("'slow'", "'quick'"), "not arm64-64k"),
        (GUESTS.replace("['arm64']", "[]"), "would never run"),
        (GUESTS.replace("['test']", "[]"), "command is empty"),
        (GUESTS.replace("'boot'", "'../boot'"), "a name is"),
        (GUESTS.repeat(2), "is there twice"),
        (String::new(), "missing field `guest`"),
    ] {
        let Outcome {
            success, stderr, ..
        } = suite(&guests, &[]);
        assert!(
            !success && stderr.contains("a.toml") && stderr.contains(fault),
            "{stderr}"
        );
    }
}
