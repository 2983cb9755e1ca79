//! `tests.toml`.

use sluice_core::diagnostic::Source;
use sluice_core::workflow::cases;

use super::{Setup, manifest};

/// What went wrong, a line for each failure or mistake.
fn run(setup: &Setup, text: &str) -> String {
    let profile = setup.profile();
    match cases::run(&profile, profile.workflow("w").unwrap(), &Source::new("t", text)) {
        Ok(outcomes) => {
            outcomes.iter().flat_map(|outcome| &outcome.failures).map(|failure| format!("{failure}\n")).collect()
        }
        Err(problems) => problems.to_string(),
    }
}

#[test]
fn every_wrong_expectation_fails_with_what_was_found() {
    let rest = "when = 'pr.mine && pr.changed_files > 3'\nask = 'Go on {{.Unit}}?'\n\
        gates.withdraw.when = 'pr.ended'\ndrafts.withdraw.when = 'true'\n\
        gates.approval.rule = [{ when = 'draft.delivery == \"comment\"', mode = 'send' }]\n\
        step = [{ use = 'draft.propose', purpose = 'p' }]";
    let case = "[[case]]\nname = 'c'\nfacts = { pr.mine = true, 'pr.changed_files' = 2, unit.label = 'a#1' }\n\
        match = true\ngate = 'delay 60s'\nask = ''\ntext = 'Other'\nwhy = ''\ndraft_gate = 'wait'\n\
        gate_withdrawn = true\ndraft_withdrawn = false";
    insta::assert_snapshot!(run(&manifest("github", rest), case), @r"
    t:4:9: c: `match` is `false` (`pr.changed_files > 3` is false (pr.changed_files is 2))
    t:5:8: c: `gate` is `run`
    t:6:7: c: `ask` is different (it reads:
    Go on a#1?)
    t:7:8: c: `text` is different (it reads:
    Text)
    t:8:7: c: the workflow has no why
    t:9:14: c: `draft_gate` is `run`
    t:10:18: c: `gate_withdrawn` is `false`
    t:11:19: c: `draft_withdrawn` is `moot`
    ");
}

#[test]
fn a_case_lays_its_facts_and_marks_over_the_shared_ones() {
    let rest =
        "when = '!handled(\"w/head\", pr.head) && now - pr.merged_at == duration(\"2d\")'\nmarks.head = 'pr.head'";
    let cases = "facts = { pr.head = 'a', pr.merged_at = '-2d' }\nmarks.'w/head' = 'a'\ncase = [\n\
        { name = 'handled', match = false },\n\
        { name = 'new head', facts.pr.head = 'b', match = true },\n\
        { name = 'old mark', marks.'w/head' = 'z', match = true },\n\
        { name = 'own clock', facts = { pr.head = 'b', now = 2040-01-03T00:00:00Z, pr.merged_at = '2040-01-01T00:00:00Z' }, match = true },\n]";
    assert_eq!(run(&manifest("github", rest), cases), "");
}

#[test]
fn an_evaluation_error_is_neither_a_match_nor_a_miss() {
    let failure = run(&manifest("task", "when = 'task.prop.due < now'"), "[[case]]\nname = 'c'\nmatch = false");
    assert!(failure.contains("`match` cannot be evaluated"), "{failure}");
}

#[test]
fn a_case_cannot_pass_on_a_mistake() {
    for (keys, says) in [
        ("match = true\nfacts.pr.mien = true", "did you mean `pr.mine`?"),
        ("match = true\nfacts.task.id = 't'", "a fact of task units"),
        ("match = true\nfacts.pr.state = 'open'", "did you mean `OPEN`?"),
        ("match = true\nfacts.pr.mine = 1", "takes `true` or `false`"),
        ("match = true\nfacts.pr.merged_at = 'yesterday'", "not a time"),
        ("match = true\nmarks.'w/head' = 'a'", "no workflow records the mark"),
        ("match = true\ngate = 'delay'", "`gate` takes a mode"),
        ("matches = true", "did you mean `match`?"),
        ("", "expects nothing"),
    ] {
        let problems = run(&manifest("github", ""), &format!("[[case]]\nname = 'c'\n{keys}"));
        assert!(problems.contains(says), "{keys}: {problems}");
    }
    assert!(run(&manifest("github", ""), "").contains("`case` is missing"));
    assert!(run(&manifest("github", ""), "case = []").contains("at least one"));
}
