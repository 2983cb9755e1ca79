//! The top of a manifest: its keys, `when`, `key`, marks and triggers.

use jiff::SignedDuration;
use sluice_core::workflow::facts::{Provider, pr, trigger};
use sluice_core::workflow::manifest::{RunLimits, Trigger, WithdrawReason};
use sluice_core::workflow::tasks::Actor;
use strum::IntoEnumIterator;

use super::{MANIFEST, Setup, manifest};

#[test]
fn a_manifest_with_only_its_required_keys_gets_the_defaults() {
    for provider in Provider::iter() {
        let w = manifest(provider.into(), "").loads();
        assert_eq!((w.order, w.observe, w.enabled, w.drafts_wait), (100, false, true, false));
        assert_eq!((w.limits, &w.key[..]), (RunLimits::default(), &[provider.fingerprint().fact()][..]));
        assert_eq!((w.trigger.to_string().as_str(), w.outbox_title.as_str()), ("every sweep", "S"));
    }
}

#[test]
fn every_key_is_read() {
    let rest = "order = -3\nobserve = true\nenabled = false\nkey = ['pr.head', 'trigger.event.id']\n\
        marks.head = 'pr.head'\ntrigger = { on = ['push'], actors = ['person'], depth = 5 }\n\
        limits = { per_run = 1, per_day = 2, per_unit_per_day = 3, cooldown = '1h30m' }\n\
        gates = { drafts_wait = true, withdraw = { when = 'pr.ended', reason = 'It ended' } }\n\
        drafts.withdraw = { when = 'pr.ended', rule = [{ when = 'draft.target_joined', reason = 'joined' }] }\n\
        outbox = { title = 'Title', about = 'About' }";
    let w = manifest("github", rest).loads();
    assert_eq!((w.order, w.observe, w.enabled, w.drafts_wait), (-3, true, false, true));
    assert_eq!(w.key, [pr::HEAD.fact(), trigger::EVENT_ID.fact()]);
    assert_eq!((w.marks[0].name.as_str(), w.marks[0].fact), ("w/head", pr::HEAD.fact()));
    let Trigger::Events(events) = &w.trigger else { panic!("{}", w.trigger) };
    assert_eq!(
        (&events.kinds[..], &events.actors, events.depth),
        (&["push".into()][..], &Some(vec![Actor::Person]), 5)
    );
    let cooldown = Some(SignedDuration::from_mins(90));
    assert_eq!(w.limits, RunLimits { per_run: Some(1), per_day: Some(2), per_unit_per_day: Some(3), cooldown });
    assert_eq!(w.gate_withdrawal.as_ref().unwrap().reason, "It ended");
    let reasons: Vec<_> = w.draft_withdrawals.iter().map(|withdrawal| withdrawal.reason).collect();
    assert_eq!(reasons, [WithdrawReason::Joined, WithdrawReason::Moot]);
    assert_eq!((w.outbox_title.as_str(), w.outbox_about.as_deref()), ("Title", Some("About")));
}

#[test]
fn a_limit_of_zero_is_no_limit() {
    let w = manifest("task", "limits = { per_run = 0, per_day = 0, per_unit_per_day = 0 }").loads();
    assert_eq!(w.limits, RunLimits::default());
}

#[test]
fn each_required_key_is_asked_for() {
    let lines = ["summary = 'S'", "provider = 'session'", "when = 'true'", "step = [{ use = 'session.close' }]"];
    for missing in lines {
        let text: Vec<_> = lines.into_iter().filter(|line| *line != missing).collect();
        let key = missing.split(' ').next().unwrap();
        Setup::default().file(MANIFEST, &text.join("\n")).refused("", &format!("`{key}` is missing"));
    }
    manifest("task", "step = []").refused("[]", "at least one");
    manifest("task", "[gates.withdraw]\nreason = 'R'").refused("[gates.withdraw]", "`when` is missing");
    manifest("task", "[[drafts.withdraw.rule]]\nreason = 'moot'").refused("[[drafts", "`when` is missing");
}

#[test]
fn a_wrong_key_or_value_is_refused_at_its_place() {
    for (rest, at, says) in [
        ("oder = 1", "oder", "did you mean `order`?"),
        ("[limits]\nper_dya = 1", "per_dya", "did you mean `per_day`?"),
        ("[trigger]\nschedul = '* * * * *'", "schedul", "did you mean `schedule`?"),
        ("[gates.aproval]", "aproval", "did you mean `approval`?"),
        ("[outbox]\ntitel = ''", "titel", "did you mean `title`?"),
        ("[limits]\nobserve = true", "observe", "must come before the first table"),
        ("[[step]]\nuse = 'notify.self'\norder = 1", "order", "must come before the first table"),
        ("[step]\nuse = 'notify.self'", "step", "double brackets"),
        ("provider = 'tasks'", "'tasks'", "did you mean `task`?"),
        ("summary = ' '", "' '", "is empty"),
        ("summary = \"a\\nb\"", "\"a", "one line"),
        ("order = 1.5", "1.5", "whole number"),
        ("observe = 'yes'", "'yes'", "`true` or `false`"),
        ("limits.per_day = -1", "-1", "must be from 0"),
        ("limits.cooldown = '1 week'", "'1 week'", "not a duration"),
        ("limits.cooldown = 60", "60", "a duration in quotes"),
        ("ask = '{{.Unti}}'", ".Unti", "Unit"),
        ("ask = '{{index .Facts \"pr.head\"}}'", "index", "unknown name `pr.head`"),
        ("drafts.withdraw = { when = 'true', reason = 'stale' }", "'stale'", "choose from `assigned`"),
    ] {
        manifest("task", rest).refused(at, says);
    }
}

#[test]
fn every_problem_is_reported_in_one_pass() {
    let problems = manifest("task", "when = 'task.titel == \"\"'\noder = 1\n[[step]]\nuse = 'task.verbs'").problems();
    assert_eq!(
        problems.iter().map(|problem| problem.span.as_ref().unwrap().position().0).collect::<Vec<_>>(),
        [3, 4, 6]
    );
}

#[test]
fn when_reads_the_unit_the_trigger_and_the_configuration_and_nothing_else() {
    let when = |text: &str| manifest("github", &format!("when = '{text}'"));
    when(r#"pr.first.due && brief.risk == "low" && trigger.event.data != "" && pr.age > config.cleanup.idle"#).loads();
    for (text, at, says) in [
        ("pr.mien", "pr.mien", "did you mean `pr.mine`?"),
        ("task.clarified", "task.clarified", "a fact of task units"),
        (r#"gate.kind == "plan""#, "gate.kind", "only in an approval rule"),
        ("draft.unit_open", "draft.unit_open", "only in `drafts.withdraw`"),
        ("pr.head", "pr.head", "string"),
        (r#"pr.state == "open""#, "\"open\"", "OPEN"),
        (r#"pr.age > duration("1w")"#, "", "1w"),
        (r#"!pr.state == "OPEN""#, "!pr.state", r#"!(pr.state == "OPEN")"#),
        (r#"!pr.state in ["OPEN"]"#, "!pr.state", r#"!(pr.state in ["OPEN"])"#),
    ] {
        when(text).refused(at, says);
    }
    manifest("session", "when = 'brief.goal == \"\"'").refused("brief.goal", "github, slack and task");
}

#[test]
fn a_key_holds_only_steady_facts_of_its_own_provider() {
    manifest("github", "key = ['pr.age']").refused("'pr.age'", "changes as time passes");
    manifest("github", "key = ['now']").refused("'now'", "changes as time passes");
    manifest("github", "key = ['pr.haed']").refused("'pr.haed'", "did you mean `pr.head`?");
    manifest("github", "key = ['task.id']").refused("'task.id'", "a fact of task units");
    manifest("github", "key = ['trigger.event.id']").refused("'trigger.event.id'", "only with `trigger.on`");
}

#[test]
fn a_trigger_has_events_or_a_schedule() {
    let trigger = |provider, keys: &str| manifest(provider, &format!("[trigger]\n{keys}"));
    let Trigger::Events(events) = &trigger("task", "on = ['task.woke', 'verb_hand-to', 'merged']").loads().trigger
    else {
        panic!("not events")
    };
    assert_eq!((events.depth, &events.actors), (3, &None));
    assert_eq!(trigger("task", "schedule = '*/15 2 1,15 * 7'").loads().trigger.to_string(), "schedule */15 2 1,15 * 7");
    for (keys, at, says) in [
        ("on = ['push']\nschedule = '* * * * *'", "'* * *", "not both"),
        ("on = []", "[]", "at least one"),
        ("on = ['pushed']", "'pushed'", "did you mean `push`?"),
        ("on = ['verb_frobnicate']", "'verb_f", "no event is of the kind"),
        ("on = ['workflow_planned']", "'workflow_", "the engine's own log"),
        ("on = ['verb_done']", "'verb_done'", "needs `provider = \"task\"`"),
        ("on = ['task.woke']", "'task.woke'", "needs `provider = \"task\"`"),
        ("on = ['push']\ndepth = 0", "0", "from 1 to 5"),
        ("on = ['push']\ndepth = 6", "6", "from 1 to 5"),
        ("on = ['push']\nactors = ['bot']", "'bot'", "choose from `person`, `workflow`, `agent`, `plugin`"),
        ("depth = 2", "2", "only with `on`"),
        ("schedule = '* * * * *'\nactors = ['person']", "['person']", "only with `on`"),
        ("schedule = '0 0 * * * *'", "'0 0", "five fields"),
        ("schedule = '@daily'", "'@daily'", "five fields"),
        ("schedule = '61 * * * *'", "'61", "is not a schedule"),
        ("schedule = '0 0 31 2 *'", "'0 0", "never comes"),
    ] {
        trigger("github", keys).refused(at, says);
    }
}

#[test]
fn a_mark_keeps_a_string_a_time_or_an_int_of_the_slot_under_a_plain_name() {
    let marks = |entries: &str| manifest("github", &format!("[marks]\n{entries}"));
    assert_eq!(marks("a = 'pr.head'\nb = 'pr.merged_at'\n'né' = 'pr.changed_files'").loads().marks.len(), 3);
    for fact in ["pr.mine", "pr.labels", "pr.age"] {
        marks(&format!("a = '{fact}'")).refused("'pr.", "a string, a timestamp or an int");
    }
    for fact in ["now", "trigger.event.key", "brief.goal"] {
        marks(&format!("a = '{fact}'")).refused("'", "keeps a `pr.*` fact");
    }
    for name in ["'a/b'", "'a b'", "\"a\\u0007\"", "''"] {
        marks(&format!("{name} = 'pr.head'")).refused(name, "a mark's name");
    }
}

#[test]
fn handled_names_a_mark_that_something_records() {
    let reading = |call: &str| {
        manifest("github", &format!("when = '!handled({call})'\nmarks.own = 'pr.head'")).workflow(
            "other",
            "github",
            "marks.seen = 'pr.merged_at'",
        )
    };
    for call in [r#""w/own", pr.head"#, r#""other/seen", pr.closed_at"#, r#""addressed.checks", pr.head"#] {
        reading(call).loads();
    }
    reading(r#""w/onw", pr.head"#).refused("\"w/onw\"", "did you mean `w/own`?");
    reading(r#""other/seen", pr.head"#).refused("\"other/seen\"", "of type timestamp");
    reading("pr.base, pr.head").refused("", "handled");
}

#[test]
fn a_name_is_a_letter_and_up_to_39_more_characters() {
    for name in ["a", "a-1", &"a".repeat(40)] {
        assert!(Setup::default().workflow(name, "task", "").profile().workflow(name).is_some());
    }
    for name in ["1a", "-a", "A", "a_b", "a b", "é", &"a".repeat(41)] {
        Setup::default().workflow(name, "task", "").refused("", "cannot be the name of a workflow");
    }
}

#[test]
fn workflows_go_by_order_and_then_by_name() {
    let setup = manifest("task", "").workflow("z", "task", "order = 99").workflow("a", "task", "");
    assert_eq!(setup.profile().workflows.iter().map(|w| w.name.as_str()).collect::<Vec<_>>(), ["z", "a", "w"]);
}

#[test]
fn a_file_as_an_editor_saves_it_loads_the_same() {
    let text = "\u{feff}#:schema ../workflow.schema.json\r\n\r\nsummary = \"Café\"\r\nprovider = \"session\"\r\n\
                when = '''\r\nsession.managed\r\n  && true\r\n'''\r\n\t[[ step ]]  \r\nuse=\"session.close\"";
    let strays = Setup::default().file("workflows/workflow.schema.json", "{}").file("workflows/.DS_Store", "");
    assert_eq!(strays.file(MANIFEST, text).loads().summary, "Café");
}

#[test]
fn a_manifest_in_the_wrong_place_is_not_passed_over() {
    Setup::default().file("workflows/w.toml", "").refused("", "move it to w/workflow.toml");
    Setup::default().file("workflows/w/Workflow.toml", "").refused("", "it holds Workflow.toml");
}
