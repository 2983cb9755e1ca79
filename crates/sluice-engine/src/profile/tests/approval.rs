//! Approval blocks: what a rule may read, and which block decides a gate.

use sluice_core::gate::GateKind;
use sluice_core::workflow::approval::{self, Draft, Question};
use sluice_core::workflow::facts::Facts;
use sluice_core::workflow::step::Delivery;

use super::{Setup, manifest};

const TURN: &str = "[[step]]\nuse = 'turn.start'\nintent = 'mine'\n";
const INTENT: &str = "summary = 'S'\nprovider = 'github'\nprompt = 'prompt.md'\n";

fn rule(when: &str, mode: &str) -> String {
    let window = if mode == "delay" { "window = '1m'" } else { "" };
    format!("[[gates.approval.rule]]\nwhen = '{when}'\nmode = '{mode}'\n{window}\n")
}

/// A workflow that starts a turn, each with its own approval block.
fn with_turn(workflow: &str, intent: &str) -> Setup {
    let setup = manifest("github", &format!("{TURN}{workflow}")).file("intents/mine/prompt.md", "Do it");
    setup.file("intents/mine/intent.toml", &format!("{INTENT}{intent}"))
}

/// The modes of `w`'s plan gate and step gate, then of its turn's reaction and comment.
#[track_caller]
fn modes(setup: &Setup) -> String {
    let profile = setup.profile();
    let plan = Question::plan(profile.workflow("w").unwrap());
    let drafts = [Delivery::Reaction, Delivery::Comment].map(|delivery| Draft {
        delivery,
        purpose: String::new(),
        effects: Vec::new(),
        proposer: "intent:mine".to_owned(),
        approves: false,
    });
    let of_turn =
        |draft| Question { kind: GateKind::Draft, name: "draft", intent: Some("mine"), draft: Some(draft), ..plan };
    let questions = [plan, Question { kind: GateKind::Step, ..plan }, of_turn(&drafts[0]), of_turn(&drafts[1])];
    questions.map(|question| approval::decide(&profile, question, &Facts::default()).mode.to_string()).join(", ")
}

#[test]
fn a_rule_that_releases_reads_no_untrusted_fact_however_it_is_reached() {
    for (when, at) in [
        ("pr.first.due", "pr.first.due"),
        (r#"trigger.event.data == "ok""#, "trigger.event.data"),
        (r#"unit.label.startsWith("a")"#, "unit.label"),
        (r#"pr.labels.exists(label, label in pr.address.checks)"#, "pr.address.checks"),
        (r#"pr.address.checks.all(check, true)"#, "pr.address.checks"),
        ("(true ? 1 : pr.open_turn_seq) == 1", "pr.open_turn_seq"),
        (r#"handled("w/head", pr.fingerprint)"#, "pr.fingerprint"),
        (r#"handled("w/seen", pr.head)"#, "\"w/seen\""),
    ] {
        let marked = |mode| {
            let marks = "marks = { head = 'pr.head', seen = 'pr.fingerprint' }";
            manifest("github", &format!("{marks}\n{}", rule(&format!("gate.kind == \"plan\" && {when}"), mode)))
        };
        ["run", "send", "delay"].into_iter().for_each(|mode| marked(mode).refused(at, "untrusted"));
        marked("wait").loads();
    }
    manifest("github", &format!("marks.head = 'pr.head'\n{}", rule(r#"handled("w/head", pr.head)"#, "run"))).loads();
}

#[test]
fn the_same_holds_for_an_overlay_an_intent_and_gates_toml() {
    let swayed = rule("pr.first.due", "run");
    with_turn("", "").config(&swayed.replace("[[", "[[workflows.w.")).refused("pr.first.due", "untrusted");
    Setup::default().file("gates.toml", &swayed.replace("gates.", "")).refused("pr.first.due", "untrusted");
    assert!(with_turn("", &swayed).problems()[0].message.contains("untrusted"));
}

#[test]
fn a_property_is_trusted_unless_an_agent_or_a_plugin_may_write_it() {
    let released_by = |writers: &str| {
        let prop = format!("[props.tier]\ntype = 'int'\nwriters = {writers}");
        manifest("task", &rule("task.prop.tier > 1", "run")).file("tasks.toml", &prop)
    };
    released_by("['person', 'workflow']").loads();
    released_by("['person', 'agent']").refused("task.prop.tier", "untrusted");
    released_by("['plugin']").refused("task.prop.tier", "untrusted");
}

#[test]
fn a_gate_is_withdrawn_only_on_trusted_facts_of_its_unit() {
    let withdrawing = |table: &str, when: &str| manifest("task", &format!("{table}.withdraw.when = '{when}'"));
    withdrawing("gates", "task.link_ended").loads();
    withdrawing("gates", "task.items_open == 0").refused("task.items_open", "untrusted");
    withdrawing("gates", "trigger.event.id > 0").refused("trigger.event.id", "can be read only in");
    withdrawing("gates", "draft.unit_open").refused("draft.unit_open", "can be read only in");
    withdrawing("drafts", "task.items_open == 0 || !draft.unit_open").loads();
    withdrawing("drafts", "draft.purpose == \"\"").refused("draft.purpose", "only in an approval rule");
}

#[test]
fn a_rule_for_drafts_never_reads_the_brief_the_trigger_the_configuration_or_a_mark() {
    for (term, at) in [
        (r#"brief.risk == "high""#, "brief.risk"),
        (r#"trigger.kind == "sweep""#, "trigger.kind"),
        ("config.turns.per_day > 1", "config.turns"),
        (r#"handled("addressed.checks", pr.head)"#, "\"addressed"),
    ] {
        for start in [r#"gate.kind == "draft" &&"#, r#"draft.purpose == "" &&"#, ""] {
            with_turn(&rule(&format!("{start} {term}"), "wait"), "").refused(at, "a rule for drafts cannot read");
        }
        with_turn(&rule(&format!("gate.kind == \"plan\" && {term}"), "wait"), "").loads();
    }
    let problems = with_turn("", &rule("draft.purpose == \"x\"", "wait")).problems();
    assert!(problems[0].message.contains("an intent's rule cannot read `draft.purpose`"));
}

#[test]
fn a_window_goes_with_delay_and_dry_run_with_drafts() {
    for table in ["[gates.approval]", "[[gates.approval.rule]]\nwhen = 'true'"] {
        let block = |keys: &str| manifest("task", &format!("{table}\n{keys}"));
        block("mode = 'delay'").refused("'delay'", "needs a `window`");
        block("mode = 'wait'\nwindow = '1m'").refused("'1m'", "only with the mode `delay`");
        block("mode = 'delay'\nwindow = '0s'").refused("'0s'", "more than 0s");
        block("mode = 'dry-run'").refused("'dry-run'", "did you mean `dry_run`?");
    }
    for when in [r#"gate.kind == "plan""#, r#"true && gate.kind in ["draft", "plan"]"#] {
        manifest("task", &rule(when, "dry_run")).refused("'dry_run'", "`dry_run` is for drafts");
    }
}

#[test]
fn a_rule_applies_to_the_kinds_it_pins_else_to_drafts_if_it_reads_one_else_to_all() {
    for (block, expected) in [
        (String::new(), "run, wait, wait, wait"),
        (rule(r#"gate.kind == "plan""#, "delay"), "delay 1m, wait, wait, wait"),
        (rule(r#"gate.kind in ["step", "draft"]"#, "run"), "run, run, run, wait"),
        (rule(r#"draft.purpose == """#, "delay"), "run, wait, delay 1m, wait"),
        (rule("!pr.mine", "delay"), "delay 1m, delay 1m, delay 1m, wait"),
        (rule("true", "dry_run"), "run, wait, dry_run, dry_run"),
        (rule("pr.mine", "run") + &rule("true", "wait") + &rule("true", "run"), "wait, wait, wait, wait"),
    ] {
        assert_eq!(modes(&with_turn(&block, "")), expected, "{block}");
    }
}

#[test]
fn words_are_posted_unasked_only_by_a_rule_with_their_delivery_as_a_top_level_term() {
    for (block, comment) in [
        ("[gates.approval]\nmode = 'send'".to_owned(), "wait"),
        (rule(r#"!pr.mine && draft.delivery == "comment""#, "send"), "run"),
        (rule(r#"draft.delivery == "comment""#, "delay"), "delay 1m"),
        (rule(r#"draft.delivery == "comment" || true"#, "send"), "wait"),
        (rule(r#"draft.delivery in ["comment"]"#, "send"), "wait"),
        (rule(r#"draft.delivery != "message""#, "send"), "wait"),
    ] {
        assert_eq!(modes(&with_turn(&block, "")).rsplit(", ").next(), Some(comment), "{block}");
    }
}

#[test]
fn a_turns_drafts_follow_the_workflow_then_the_intent_then_gates_toml() {
    let sends = rule(r#"draft.delivery == "comment""#, "send");
    assert_eq!(modes(&with_turn(&rule(r#"gate.kind == "plan""#, "delay"), &sends)), "delay 1m, wait, wait, run");
    assert_eq!(modes(&with_turn("[gates.approval]\nmode = 'wait'", &sends)), "wait, wait, wait, wait");
    let shared = with_turn("", "").file("gates.toml", &sends.replace("gates.", ""));
    assert_eq!(modes(&shared), "run, wait, wait, run");
}

#[test]
fn drafts_wait_beats_every_rule() {
    let sends = rule(r#"draft.delivery == "comment""#, "send");
    let setup = with_turn(&format!("[gates]\ndrafts_wait = true\n{sends}"), &sends);
    assert_eq!(modes(&setup.config("workflows.w.gates.approval.mode = 'send'")), "run, run, wait, wait");
}

#[test]
fn the_configuration_overlays_a_block_field_by_field() {
    let block = format!("[gates.approval]\nmode = 'delay'\nwindow = '5m'\n{}", rule(r#"gate.kind == "plan""#, "wait"));
    for (overlay, expected) in [
        ("", "wait, delay 5m, delay 5m, wait"),
        ("window = '1h'", "wait, delay 1h, delay 1h, wait"),
        ("mode = 'run'", "wait, run, run, wait"),
        ("rule = []", "delay 5m, delay 5m, delay 5m, wait"),
        ("rule = [{ when = 'gate.kind == \"step\"', mode = 'wait' }]", "delay 5m, wait, delay 5m, wait"),
    ] {
        let setup = with_turn(&block, "").config(&format!("[workflows.w.gates.approval]\n{overlay}"));
        assert_eq!(modes(&setup), expected, "{overlay}");
    }
}

#[test]
fn where_a_workflow_names_no_draft_gate_the_overlay_goes_over_the_intents_block() {
    let intent =
        format!("[gates.approval]\nmode = 'delay'\nwindow = '5m'\n{}", rule(r#"draft.delivery == "comment""#, "send"));
    for (overlay, expected) in [
        ("window = '1h'", "delay 1m, wait, delay 1h, run"),
        ("mode = 'dry_run'", "delay 1m, wait, dry_run, run"),
        ("rule = []", "run, wait, delay 5m, wait"),
    ] {
        let setup = with_turn(&rule(r#"gate.kind == "plan""#, "delay"), &intent);
        assert_eq!(modes(&setup.config(&format!("[workflows.w.gates.approval]\n{overlay}"))), expected, "{overlay}");
    }
}
