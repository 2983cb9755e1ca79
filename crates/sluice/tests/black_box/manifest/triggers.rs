//! `[trigger]`.

use crate::units::Desk;

#[test]
fn an_event_from_before_the_sweep_is_handled_once_even_on_a_closed_task() {
    let desk = Desk::new();
    desk.rule("w", "trigger.on = ['verb_done']");
    let text = "{{index .Facts \"trigger.kind\"}} {{index .Facts \"trigger.event.kind\"}} \
                {{index .Facts \"trigger.event.key\"}} {{index .Facts \"trigger.event.data\"}}";
    let task = desk.profile("workflows/w/text.md.tmpl", text).task("One", &[]);
    assert!(desk.sweep().notified().is_empty());
    assert_eq!(desk.verb(&["done", &task]).sweep().sweep().notified(), ["event verb_done person inbox"]);
}

#[test]
fn with_the_events_id_in_the_key_each_event_has_its_own_run() {
    let desk = Desk::new();
    desk.rule("each", "key = ['trigger.event.id']\ntrigger.on = ['verb_focus']")
        .rule("once", "trigger.on = ['verb_focus']");
    let task = desk.task("One", &[]);
    desk.verb(&["focus", &task]).verb(&["focus", &task]).sweep();
    assert_eq!(desk.notified(), ["each One", "each One", "once One"]);
}

#[test]
fn a_verb_counts_whoever_ran_it_unless_actors_says_whose() {
    let desk = Desk::new();
    desk.rule("mover", "when = 'task.title == \"Moved\"'\n[[step]]\nuse = 'task.verb'\nverb = 'next'");
    for (name, actors) in [("all", ""), ("people", "actors = ['person']"), ("rules", "actors = ['workflow']")] {
        desk.rule(name, &format!("[trigger]\non = ['verb_next']\n{actors}"));
    }
    desk.verb(&["next", &desk.task("Typed", &[])]).task("Moved", &[]);
    assert_eq!(desk.sweep().sweep().notified(), ["all Typed", "people Typed", "all Moved", "rules Moved"]);
}

/// A workflow that runs a verb whenever another has run.
fn relay(desk: &Desk, name: &str, on: &str, verb: &str, depth: &str) {
    let trigger = format!("key = ['trigger.event.id']\n[trigger]\non = ['verb_{on}']\n{depth}");
    desk.rule(name, &format!("{trigger}\n[[step]]\nuse = 'task.verb'\nverb = '{verb}'"));
}

#[test]
fn a_chain_ends_at_the_depth() {
    for (depth, state) in [("", "s3"), ("depth = 1", "s1"), ("depth = 5", "s5")] {
        let desk = Desk::new();
        let stage = |n| {
            format!(
                "states.s{n}.category = 'ready'\nverbs.s{n} = {{ to = 's{n}', by = {{ person = 'true', workflow = 'true' }} }}\n"
            )
        };
        desk.profile("tasks.toml", &(0..=6).map(stage).collect::<String>());
        (0..6).for_each(|n| relay(&desk, &format!("w{n}"), &format!("s{n}"), &format!("s{}", n + 1), depth));
        let task = desk.task("One", &[]);
        (0..6).fold(desk.verb(&["s0", &task]), |desk, _| desk.sweep());
        assert_eq!(desk.fact(&task, "task.state"), state, "{depth}");
    }
}

#[test]
fn a_workflow_never_runs_on_an_event_that_it_led_to() {
    let desk = Desk::new();
    relay(&desk, "ping", "next", "waiting", "depth = 5");
    relay(&desk, "pong", "waiting", "next", "depth = 5");
    let task = desk.task("One", &[]);
    desk.verb(&["next", &task]).sweep().sweep().sweep().sweep();
    assert_eq!(desk.events(&task, "verb_"), ["verb_next", "verb_waiting", "verb_next"]);
}

#[test]
fn a_schedule_fires_in_local_time() {
    let desk = Desk::new();
    let fired_at_two_utc = "when = 'trigger.kind == \"schedule\" && int(trigger.fired_at) % 86400 == 7200'";
    desk.rule("w", &format!("{fired_at_two_utc}\ntrigger.schedule = '0 11 * * *'")).task("One", &[]);
    assert!(desk.sweep().notified().is_empty());
    let planned = |zone| desk.finish(desk.command(&["plan", "--json", "--at", "+3d"]).env("TZ", zone)).exits(0).json();
    assert_eq!(["JST-9", "UTC"].map(|zone| planned(zone).as_array().unwrap().len()), [1, 0]);
}
