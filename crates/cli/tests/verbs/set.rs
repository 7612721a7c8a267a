use crate::machine::{Answer, Machine, PTLOCAL};

fn with_process(machine: Machine) -> Machine {
    machine.add_process(7, "server", "off");
    machine
}

fn set(machine: &Machine, flags: &str) -> Answer {
    machine.run(&format!("set 7 {flags}"))
}

#[test]
fn flags_become_one_request() {
    for (flags, request) in [
        ("-r 2,8", "replicate=eager nodes=2,8"),
        ("-r all", "replicate=eager nodes=all"),
        ("--nodes !0", "nodes=!0"),
        ("--migrate on", "migrate=on"),
        ("--migrate 8", "migrate=8"),
        ("--kvm_hints on --kvm migrate", "kvm=migrate kvm_hints=on"),
        ("--kvm-hints off", "kvm_hints=off"),
        ("--reserve on --ordered on", "reserve=on ordered=on"),
        ("--nodes +0-1", "nodes=+0-1"),
        ("--nodes !+1", "nodes=!+1"),
        (
            "--replicate=default --steer none",
            "replicate=default steer=none",
        ),
        (
            "--steer 0=8,2=8 --filter off --prefetch 0 --replicate lazy",
            "replicate=lazy prefetch=0 filter=off steer=0=8,2=8",
        ),
    ] {
        let machine = with_process(Machine::with_gaps());
        assert_eq!(set(&machine, flags).quiet(), "");
        assert_eq!(machine.read("proc/7/ptlocal"), request);
    }
}

#[test]
fn a_bad_value_gets_the_allowed_ones_and_changes_nothing() {
    let machine = with_process(Machine::with_gaps());
    let before = machine.read("proc/7/ptlocal");
    let long = format!("--nodes 0{}", ",0".repeat(2048));
    for (flags, advice) in [
        ("--replicate on", "off, upper, lazy, eager"),
        ("--replicate lazy\norigin=daemon", "off, upper, lazy, eager"),
        ("--replicate lazy --prefetch 10", "0 to 9"),
        ("--prefetch -1", "0 to 9"),
        ("--migrate yes", "off, on, a node"),
        ("--migrate 1", "the online nodes are 0,2,8"),
        ("--filter 1", "on, off"),
        ("--nodes=", "0,2-3"),
        ("--nodes 2-0", "0,2-3"),
        ("--nodes !", "0,2-3"),
        ("-r 0-4000000000", "0,2-3"),
        ("--steer 0", "FROM=TO"),
        ("--steer 0=2,0=8", "each FROM once"),
        (
            "--nodes 0-2",
            "node 1 in nodes=0-2 is not online; the online nodes are 0,2,8",
        ),
        ("--nodes !9", "the online nodes are 0,2,8"),
        ("--nodes +2", "whose nodes 2,8 are +0-1"),
        ("--nodes !0,2,8", "leaves out all of the nodes 0,2,8"),
        ("--nodes !+0-1", "leaves out all of the nodes 2,8"),
        ("--steer 0=3", "the online nodes are 0,2,8"),
        ("-r 0 --replicate lazy", "cannot be used with"),
        (&long, "the limit is 4095"),
    ] {
        set(&machine, flags).says(2, advice);
    }
    machine.run("set 7").says(2, "--replicate, --nodes");
    assert_eq!(machine.read("proc/7/ptlocal"), before);
}

#[test]
fn a_missing_process_is_told_from_a_missing_feature() {
    let machine = Machine::with_gaps();
    set(&machine, "-r all").says(1, "there is no process 7");
    machine.remove(PTLOCAL);
    set(&machine, "-r all").says(1, "CONFIG_PTLOCAL");
}

#[test]
fn while_disabled_the_setting_is_kept_with_a_note() {
    let machine = with_process(Machine::with_gaps());
    machine.write(&format!("{PTLOCAL}/enabled"), "0");
    set(&machine, "--replicate lazy").says(0, "ptlocal/enabled");
    assert_eq!(machine.read("proc/7/ptlocal"), "replicate=lazy");
    set(&machine, "--replicate off").quiet();
}

#[test]
fn a_single_domain_gets_a_note_unless_it_is_steered() {
    let machine = with_process(Machine::new(&[(0, "0", 64, "10 20"), (2, "", 64, "20 10")]));
    set(&machine, "--replicate lazy").says(0, "only one node has CPUs");
    set(&machine, "--replicate lazy").says(0, "still filtered");
    set(&machine, "--replicate eager").says(0, "only --replicate upper or lazy");
    set(&machine, "--replicate upper --filter off").says(0, "no shootdown is saved");
    set(&machine, "--replicate upper").quiet();
    set(&machine, "--replicate lazy --steer 0=2").quiet();
}

#[test]
fn a_node_outside_the_cpuset_gets_a_note() {
    let machine = with_process(Machine::with_gaps());
    set(&machine, "-r 0,2").says(0, "no replica is placed on node 0");
    set(&machine, "--migrate 0").says(0, "no table is moved to node 0");
}
