//! The rules that need time to pass or a process to die.

use jiff::SignedDuration;
use sluice_core::workflow::plan::item::Status;

use super::{NOTIFY, Rig};
use crate::gate::{self, Decision};
use crate::sweep::control;
use crate::upkeep;

const NOON: &str = "2031-06-02T12:00:00-04:00";

impl Rig {
    fn statuses(&self) -> Vec<Status> {
        self.plan().iter().map(|item| item.status).collect()
    }
}

#[test]
fn a_failed_step_is_tried_after_two_then_four_minutes_and_then_waits_for_a_person() {
    let manifest = format!("when = 'task.state == \"inbox\"'\n[[step]]\nuse = 'task.verb'\nverb = 'next'\n{NOTIFY}");
    let mut rig = Rig::new(NOON, &[("tell", &manifest, "hi")]);
    rig.notify_with(Some("false"));
    rig.task("any", "");
    for (pause, failures) in [("0s", 1), ("119s", 1), ("1s", 2), ("239s", 2), ("1s", 3), ("9d", 3)] {
        rig.pass(pause).sweep();
        assert_eq!(rig.events("workflow_failed").len(), failures, "after {pause}");
    }
    let item = rig.plan().remove(0);
    assert_eq!(item.status, Status::Blocked);
    assert_eq!(item.reason, "failed 3 times: notify.self: `notify.command`: exited with status 1");

    rig.notify_with(None);
    rig.apply(&item.id);
    assert_eq!((rig.said("tell").len(), rig.events("verb_next").len(), rig.plan().len()), (1, 1, 0));
}

#[test]
fn daily_limits_start_again_at_local_midnight() {
    let manifest = format!("when = 'true'\nlimits = {{ per_day = 2, per_unit_per_day = 1 }}\n{NOTIFY}");
    let mut rig = Rig::new(NOON, &[("tell", &manifest, "{{.Unit}}")]);
    let first = rig.task("a", "");
    rig.sweep();
    rig.pass("1s").verb("focus", &first);
    rig.task("b", "");
    rig.task("c", "");
    let swept = rig.sweep();
    assert_eq!(swept.wake_at.unwrap().to_string(), "2031-06-03T04:00:00Z");
    rig.pass("11h59m").sweep();
    assert_eq!(rig.said("tell"), ["a", "b"]);
    rig.pass("1m").sweep();
    assert_eq!(rig.said("tell"), ["a", "b", "a", "c"]);
}

#[test]
fn a_cooldown_outlives_forgotten_history() {
    let manifest = format!("when = 'true'\nlimits.cooldown = '30d'\n{NOTIFY}");
    let mut rig = Rig::new(NOON, &[("tell", &manifest, "hi")]);
    let task = rig.task("a", "");
    rig.sweep();
    rig.pass("29d").verb("focus", &task);
    upkeep::forget(&mut rig.store, rig.world.now(), SignedDuration::from_secs(1), false).unwrap();
    rig.sweep();
    assert_eq!(rig.statuses(), [Status::Skipped]);
    rig.pass("1d").sweep();
    assert_eq!(rig.said("tell").len(), 2);
}

#[test]
fn a_delay_counts_from_its_gate_and_a_pause_starts_it_over() {
    let manifest = format!("when = 'true'\ngates.approval = {{ mode = 'delay', window = '60s' }}\n{NOTIFY}");
    let mut rig = Rig::new(NOON, &[("tell", &manifest, "hi")]);
    rig.task("a", "");
    rig.sweep();
    rig.pass("59s").sweep();
    assert_eq!(rig.statuses(), [Status::Pending]);

    control::pause(&mut rig.store, None).unwrap();
    rig.pass("1h").sweep();
    assert!(gate::waiting(&rig.store).unwrap().is_empty());
    control::resume(&mut rig.store, None).unwrap();
    let swept = rig.sweep();
    assert_eq!(swept.wake_at, Some(rig.world.now() + SignedDuration::from_secs(60)));
    assert_eq!(rig.statuses(), [Status::Pending]);

    rig.pass("60s").sweep();
    assert_eq!((rig.said("tell").len(), &*rig.events("gate_resolved")[0].data), (1, "run_now"));
}

#[test]
fn approving_many_gates_at_once_passes_no_limit() {
    let manifest = format!("when = 'true'\nlimits.per_day = 1\ngates.approval.mode = 'wait'\n{NOTIFY}");
    let mut rig = Rig::new(NOON, &[("tell", &manifest, "{{.Unit}}")]);
    rig.task("a", "");
    rig.task("b", "");
    rig.sweep();
    for gate in gate::waiting(&rig.store).unwrap() {
        let decision = Decision { gate: gate.id, intent: "run_now", text: None, version: None };
        rig.world.write(&mut rig.store, |scene| gate::decide(scene, decision)).unwrap();
    }
    rig.sweep();
    assert_eq!(rig.said("tell"), ["a"]);
    rig.pass("1d").sweep();
    assert_eq!(rig.said("tell"), ["a", "b"]);
}

#[test]
fn a_broken_workflow_keeps_its_gate_and_its_place_in_the_log() {
    let manifest = format!("when = 'true'\ntrigger.on = ['task_created']\ngates.approval.mode = 'wait'\n{NOTIFY}");
    let mut rig = Rig::new(NOON, &[("tell", &manifest, "hi")]);
    rig.task("before", "");
    rig.sweep();
    let gate = rig.plan()[0].gate;

    rig.edit(&[("tell", "when = ", "hi")]);
    rig.task("meanwhile", "");
    rig.pass("200d").sweep();
    upkeep::forget(&mut rig.store, rig.world.now(), SignedDuration::from_secs(1), false).unwrap();
    rig.edit(&[("tell", &manifest, "hi")]);
    rig.sweep();
    let plan = rig.plan();
    assert_eq!((plan.len(), plan[0].gate, &*plan[1].label), (2, gate, "meanwhile"));
}

#[test]
fn a_workflow_that_was_off_does_not_catch_up() {
    let manifest = |on| format!("when = 'true'\nenabled = {on}\ntrigger.on = ['task_created']\n{NOTIFY}");
    let mut rig = Rig::new(NOON, &[("tell", &manifest(true), "{{.Unit}}")]);
    for (on, title) in [(true, "first"), (false, "unseen"), (true, "last")] {
        rig.edit(&[("tell", &manifest(on), "{{.Unit}}")]);
        rig.task(title, "");
        rig.sweep();
    }
    assert_eq!(rig.said("tell"), ["first", "last"]);
}
