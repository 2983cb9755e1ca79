//! Signals, kills, rival processes and a store that cannot be written.

use std::collections::HashSet;

use rustix::process::Signal;

use super::*;
use crate::background::{Background, is_running};

const STUCK: &str = "{ id = 'a', outputs = ['a.md'], prompt = 'test -e again && leave 100 && exit; sh -c \"echo \\$\\$ > pid; exec cat latch\"' }";

#[test]
fn a_signal_or_a_stop_ends_every_process_and_loses_nothing() {
    for signal in [Some(Signal::INT), Some(Signal::TERM), Some(Signal::HUP), None] {
        let sandbox = project(STUCK);
        let (latch, mut run) = (sandbox.latch("latch"), sandbox.spawn(&["run", "p"]));
        let _held = latch.reached();
        let ran = match signal {
            Some(signal) => run.signal(signal),
            None => {
                sandbox.sluice(&["stop", "p"]).exits(0).says("p is stopped");
                run.wait()
            }
        };
        ran.exits(130).says("p interrupted").says("Continue with");
        assert!(!is_running(&sandbox.read("pid")));
        assert_eq!(sandbox.write("again", "").run_p(&[]).exits(0).node("a")["resumeCount"], 0);
    }
}

#[test]
fn nohup_keeps_a_run_going_when_its_terminal_closes() {
    let sandbox = project("{ id = 'a', run = 'cat latch' }");
    let latch = sandbox.latch("latch");
    let mut run = Background::start(&mut sandbox.program("nohup", &[env!("CARGO_BIN_EXE_sluice"), "run", "p"]));
    let held = latch.reached();
    rustix::process::kill_process(rustix::process::Pid::from_child(&run.child), Signal::HUP).unwrap();
    sandbox.sluice(&["status"]).says("running");
    drop(held);
    run.wait().exits(0);
}

#[test]
fn what_a_killed_run_left_is_stopped_by_the_next_start_even_without_the_store() {
    for next in ["run", "run without the store", "stop"] {
        let sandbox = project(STUCK);
        let (latch, mut run) = (sandbox.latch("latch"), sandbox.spawn(&["run", "p"]));
        let _held = latch.reached();
        run.signal(Signal::KILL);
        assert!(is_running(&sandbox.read("pid")));
        sandbox.sluice(&["status"]).says("interrupted");
        if next.ends_with("store") {
            std::fs::remove_dir_all(sandbox.home.join("state")).unwrap();
        }
        sandbox.write("again", "").sluice(&[next.split(' ').next().unwrap(), "p"]).exits(0);
        assert!(!is_running(&sandbox.read("pid")), "after {next}");
    }
}

#[test]
fn a_live_run_is_not_started_twice_nor_shares_an_output() {
    let sandbox = project(STUCK);
    let (latch, mut run) = (sandbox.latch("latch"), sandbox.spawn(&["run", "p"]));
    let _held = latch.reached();
    sandbox.run_p(&[]).exits(2).says("already running");
    sandbox.run_p(&["--name", "twin"]).exits(2).says("also writes a.md");
    sandbox.run_p(&["--dry-run"]).exits(0);
    assert!(is_running(&sandbox.read("pid")));
    run.signal(Signal::TERM).exits(130);
}

#[test]
fn kills_at_random_moments_pay_for_no_finished_node_twice_and_leave_no_process() {
    // An agent that starts with its artifact already whole is being paid for again.
    let work = r#"echo $$ >> pids; ! grep -qs "completion: 100" "$SLUICE_OUTPUT" || echo "$SLUICE_NODE" >> twice
sh -c 'echo $$ >> pids; exec sleep 600' & leave 40; sleep 0.0$(($$ % 3)); leave 100"#;
    let node = |n: u32| {
        let upstream: Vec<String> =
            [n.checked_sub(6), n.checked_sub(11)].iter().flatten().map(|up| format!("n{up}")).collect();
        format!("{{ id = 'n{n}', depends_on = {upstream:?}, outputs = ['out/{n}.md'], prompt = '''{work}''' }},")
    };
    let (sandbox, mut rng, mut kills) =
        (project(&(0..60).map(node).collect::<String>()), fastrand::Rng::with_seed(7), 0);
    loop {
        let mut run = sandbox.spawn(&["run", "p", "-j", "4"]);
        if !(0..rng.u32(0..14)).all(|_| run.read_until("")) || run.signal(Signal::KILL).status == Some(0) {
            break;
        }
        kills += 1;
    }
    assert!(kills >= 8, "only {kills} kills");
    sandbox.run_p(&[]).exits(0).started(&[]);
    assert!(!sandbox.project.join("twice").exists(), "{}", sandbox.read("twice"));
    let pids = sandbox.read("pids");
    assert_eq!(pids.lines().filter(|pid| is_running(pid)).collect::<HashSet<_>>(), HashSet::new());
}

#[test]
fn edits_that_a_kill_cut_off_are_still_the_runs_own() {
    let sandbox = project(
        "{ id = 'plan', prompt = 'leave 100', inputs = ['src/**'], outputs = ['plan.md'] },
         { id = 'do', prompt = 'echo more >> src/code; test -e again || cat latch; leave 100', depends_on = ['plan'], edits = ['src/**'] }",
    );
    let latch = sandbox.write("src/code", "").latch("latch");
    let mut run = sandbox.spawn(&["run", "p"]);
    let _held = latch.reached();
    run.signal(Signal::KILL);
    sandbox.write("again", "").run_p(&[]).exits(0).started(&["do"]);
    sandbox.run_p(&[]).exits(0).started(&[]);
}

#[test]
fn runs_that_write_to_the_store_together_wait_their_turn() {
    let sandbox = project(&(0..60).map(|n| format!("{{ id = 'n{n}', run = 'true' }},")).collect::<String>());
    let mut runs = ["a", "b", "c", "d"].map(|name| sandbox.spawn(&["run", "p", "--name", name]));
    runs.iter_mut().for_each(|run| drop(run.wait().exits(0).says("60 ran")));
}

#[test]
fn what_cannot_be_recorded_is_not_started_and_one_message_names_the_path() {
    let sandbox =
        project(&(0..300).map(|n| format!("{{ id = 'n{n}', run = 'echo $SLUICE_NODE >> ran' }},")).collect::<String>());
    sandbox.sluice(&["status"]).exits(0);
    // A limit on the size of files stands in for a full disk.
    let script = "trap '' XFSZ; ulimit -f 1000; exec \"$0\" run p -j 1";
    let ran = sandbox.finish(&mut sandbox.program("sh", &["-c", script, env!("CARGO_BIN_EXE_sluice")])).exits(1);
    assert_eq!(ran.stderr.matches("$ROOT/home/state/sluice.db").count(), 1, "{}", ran.stderr);
    let recorded = sandbox.sluice(&["status", "p", "--json"]).json();
    assert!(sandbox.read("ran").lines().all(|node| recorded["nodeStates"][node]["dispatches"] == 1));
    sandbox.run_p(&[]).exits(0);
    assert!(sandbox.read("ran").lines().count() <= 301);
}
