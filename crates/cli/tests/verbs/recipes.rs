//! The configuration that the package has, and the rules that the manual suggests.

use crate::daemon::{add, machine};

const CONFIG: &str = "etc/ptlocal/daemon.toml";

#[test]
fn the_packaged_file_shows_the_true_defaults() {
    let machine = machine();
    let comes_to = |text: &str| {
        machine.write(CONFIG, text);
        machine.run("daemon --check --json").json()
    };
    let packaged = include_str!("../../../../packaging/daemon.toml");
    let uncommented = packaged.replace("\n# ", "\n##").replace("\n#", "\n");
    assert!(uncommented.contains("\npolicy = "));
    assert_eq!(comes_to(packaged), comes_to(""));
    assert_eq!(comes_to(&uncommented), comes_to(""));
}

#[test]
fn each_recipe_matches_its_managers_cgroup_and_no_other() {
    let machine = machine();
    let blocks = include_str!("../../../../docs/guide/widen.md")
        .split("```toml")
        .skip(1);
    let rules = String::from_iter(blocks.map(|block| block.split("```").next().unwrap()));
    // A rule that sets nothing shows in no decision about an idle process.
    machine.write(
        CONFIG,
        rules.replace("policy = ", "set.prefetch = 1\npolicy = "),
    );
    let cgroups = [
        "/system.slice/memcached.service",
        "/system.slice/docker-4f2a.scope",
        r"/machine.slice/machine-qemu\x2d3\x2ddb.scope/libvirt/emulator",
        r"/machine.slice/machine-qemu\x2d4\x2dweb.scope/libvirt/emulator",
        "/system.slice/docker.service",
        r"/machine.slice/machine-qemu\x2d5\x2dtest\x2ddb.scope/libvirt/emulator",
        "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1f_2a.slice/cri-containerd-9c.scope",
        "/kubepods.slice/kubepods-pod3b_4c.slice/cri-containerd-7e.scope",
    ];
    for (cgroup, pid) in cgroups.iter().zip(11..) {
        add(
            &machine,
            pid,
            "any",
            1,
            "replicate=off default\nprefetch=9 default\nkvm=off default",
        );
        machine.write(&format!("proc/{pid}/cgroup"), format!("0::{cgroup}"));
    }
    let log = machine.run("daemon --dry-run --duration 0 --json").stdout;
    let decisions = log
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let matches = decisions.map(|decision| format!("{}:{}", decision["pid"], decision["rule"]));
    assert_eq!(Vec::from_iter(matches), ["11:1", "12:2", "13:4", "18:3"]);
}
