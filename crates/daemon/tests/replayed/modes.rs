//! How `auto` chooses among the modes, with counters and without.

use ptlocal_policy::{Basis, Process, Reason, Replicas};

use crate::scene::{GIB, Scene, compute, gups};

fn storming(mut process: Process, ipis_saved: f64) -> Process {
    process.shootdowns = Some(50_000.0 - ipis_saved);
    process.replicas = Some(Replicas {
        ipis_sent: 50_000.0 - ipis_saved,
        ipis_saved,
        ..Replicas::default()
    });
    process
}

fn filling(copy_pages: u64) -> Process {
    let replicas = Replicas {
        fills: 1e5,
        copy_pages,
        ..Replicas::default()
    };
    Process {
        replicas: Some(replicas),
        ..gups(&[0, 1], 0)
    }
}

#[test]
fn a_storm_gets_upper_for_as_long_as_it_would_go_on() {
    let (mut scene, mut unfiltered) = (Scene::new(2, 0), compute(&[0, 1]));
    unfiltered.shootdowns = Some(50_000.0);
    scene.run(2, [&unfiltered]);
    scene.run(98, [&storming(compute(&[0, 1]), 50_000.0)]);
    scene.run(20, [&compute(&[0, 1])]);
    assert_eq!(
        scene.changes(),
        ["2 replicate=upper", "105 replicate=default"]
    );
}

#[test]
fn a_filter_that_saves_nothing_is_tried_ever_more_seldom() {
    let mut scene = Scene::new(2, 0);
    let decisions = scene
        .run(200, [&storming(compute(&[0, 1]), 0.0)])
        .decisions();
    let times: Vec<f64> = decisions.iter().map(|decision| decision.time).collect();
    assert_eq!(times, [2.0, 7.0, 38.0, 43.0, 104.0, 109.0]);
    assert_eq!(decisions[1].reason, Reason::FilterUseless);
}

#[test]
fn fills_that_stay_high_end_replication_for_longer_each_time() {
    let mut scene = Scene::new(2, 0);
    let expected = [
        "2 replicate=lazy",
        "7 replicate=default",
        "38 replicate=lazy",
        "43 replicate=default",
        "104 replicate=lazy",
        "109 replicate=default",
    ];
    assert_eq!(scene.run(200, [&filling(100)]).changes(), expected);
    assert_eq!(scene.decisions()[1].reason, Reason::Fills);
}

#[test]
fn the_fills_of_a_start_are_borne() {
    let mut scene = Scene::new(2, 0);
    scene.run(6, [&filling(100)]).run(50, [&gups(&[0, 1], 0)]);
    assert_eq!(scene.changes(), ["2 replicate=lazy"]);
}

#[test]
fn nodes_that_all_miss_the_same_entries_get_eager_until_a_storm() {
    let mut scene = Scene::new(2, 0);
    scene.run(7, [&filling(8192)]).run(93, [&gups(&[0, 1], 0)]);
    scene.run(50, [&storming(gups(&[0, 1], 0), 0.0)]);
    let expected = [
        "2 replicate=lazy",
        "7 replicate=eager",
        "105 replicate=lazy",
    ];
    assert_eq!(scene.changes(), expected);
}

#[test]
fn wasp_knows_nothing_of_storms_or_fills() {
    let (mut scene, mut calm) = (Scene::new(2, 0), storming(compute(&[0, 1]), 50_000.0));
    calm.pid = 200;
    scene
        .configure("policy = 'wasp'")
        .run(50, [&filling(100), &calm]);
    assert_eq!(scene.changes(), ["2 replicate=eager"]);
}

#[test]
fn without_counters_size_time_and_place_decide() {
    let reason = |change: fn(&mut Process)| {
        let mut process = gups(&[0, 1], 0);
        process.counted = None;
        change(&mut process);
        let decisions = Scene::new(2, 0).run(30, [&process]).decisions();
        assert_eq!(decisions.len(), 1, "{decisions:?}");
        assert_eq!(decisions[0].figures.basis, Some(Basis::Estimate));
        decisions[0].reason
    };
    assert_eq!(reason(|_| ()), Reason::TlbMisses);
    assert_eq!(reason(|p| p.cpu = [(1, 1.0)].into()), Reason::RemoteTables);
    assert_eq!(reason(|p| p.cpu = [(0, 1.0)].into()), Reason::TablesInPlace);
    assert_eq!(reason(|p| p.cpu = [(1, 0.1)].into()), Reason::LittleCpu);
    assert_eq!(
        reason(|p| p.resident_bytes = 8 << 20),
        Reason::SmallWorkingSet
    );
    let in_huge_pages = |process: &mut Process| {
        process.resident_bytes = 4 * GIB;
        process.tables.as_mut().unwrap().leaves = 4;
    };
    assert_eq!(reason(in_huge_pages), Reason::SmallWorkingSet);
}

#[test]
fn a_machine_with_one_node_is_left_alone() {
    let decisions = Scene::new(1, 0).run(9, [&gups(&[0], 0)]).decisions();
    let reasons: Vec<Reason> = decisions.iter().map(|decision| decision.reason).collect();
    assert_eq!(reasons, [Reason::OneNode]);
}

#[test]
fn a_storm_within_one_node_gets_upper_on_any_machine() {
    for nodes in [1, 2] {
        let (mut scene, mut unfiltered) = (Scene::new(nodes, 0), compute(&[0]));
        unfiltered.shootdowns = Some(50_000.0);
        scene.run(2, [&unfiltered]);
        scene.run(98, [&storming(compute(&[0]), 50_000.0)]);
        scene.run(20, [&compute(&[0])]);
        assert_eq!(
            scene.changes(),
            ["2 replicate=upper", "105 replicate=default"]
        );
    }
}

#[test]
fn on_one_node_too_a_useless_filter_ends_and_the_papers_know_no_storms() {
    let useless = storming(gups(&[0], 0), 0.0);
    let changes = |text| {
        Scene::new(1, 0)
            .configure(text)
            .run(30, [&useless])
            .changes()
    };
    assert_eq!(changes(""), ["2 replicate=upper", "7 replicate=default"]);
    assert_eq!(changes("policy = 'wasp'"), [""; 0]);
}

#[test]
fn a_storm_with_far_tables_gets_copies_in_place_of_a_migration() {
    let moved = storming(gups(&[1], 0), 50_000.0);
    assert_eq!(
        Scene::new(2, 0).run(30, [&moved]).changes(),
        ["2 replicate=lazy"]
    );
}
