//! Each step's providers, arguments and defaults.

use jiff::SignedDuration;
use sluice_core::task::item::Resolution;
use sluice_core::workflow::Step;
use sluice_core::workflow::facts::Provider;
use sluice_core::workflow::intent::Runner;
use sluice_core::workflow::reference::STEPS;
use sluice_core::workflow::step::{
    Audience, Delivery, DraftPropose, Effect, Ended, ItemChoice, OpenQuestion, Per, Spacing, Stage, Target,
};
use strum::IntoEnumIterator;

use super::{Setup, manifest};

const SCHEMA: &str = r#"{ "type": "object", "properties": {
    "task": { "type": "string" }, "sure": { "type": "boolean" }, "count": { "type": "integer" },
    "tags": { "type": "array", "items": { "type": "string" } }, "size": { "enum": ["s", "l"] } } }"#;

/// A workflow that has whatever a step might need around it.
fn step(provider: &str, name: &str, arguments: &str) -> Setup {
    let rest = format!("trigger.on = ['turn_done']\nlimits.per_day = 1\n[[step]]\nuse = '{name}'\n{arguments}");
    manifest(provider, &rest).file("workflows/w/prompt.md", "Ask").file("workflows/w/schema.json", SCHEMA)
}

fn least_arguments(name: &str) -> &'static str {
    match name {
        "turn.start" => "intent = 'act'",
        "draft.propose" => "purpose = 'nudge'",
        "gate.open" => "name = 'review-diff'",
        "task.verb" => "verb = 'done'",
        "task.set" => "prop = 'focus'\nvalue = 'on'",
        _ => "",
    }
}

fn proposal(arguments: &str) -> Setup {
    step("task", "draft.propose", &format!("purpose = 'nudge'\n{arguments}"))
}

fn proposed(setup: Setup) -> DraftPropose {
    match &setup.loads().steps[0] {
        Step::DraftPropose(step) => (**step).clone(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_step_loads_on_its_providers_and_on_no_other() {
    assert_eq!(STEPS.len(), 15);
    for (declared, provider) in STEPS.iter().flat_map(|step| Provider::iter().map(move |provider| (step, provider))) {
        let setup = step(provider.into(), declared.name, least_arguments(declared.name));
        match declared.providers.contains(&provider) {
            true => assert_eq!(setup.loads().steps[0].name(), declared.name),
            false => setup.refused(&format!("'{}'", declared.name), &format!("not on `{provider}`")),
        }
    }
}

#[test]
fn a_step_takes_only_its_own_arguments_and_needs_the_required_ones() {
    for declared in STEPS {
        let (provider, least) = (declared.providers[0].into(), least_arguments(declared.name));
        let foreign = if declared.name == "classify" { "intent" } else { "schema" };
        step(provider, declared.name, &format!("{least}\n{foreign} = 'x'")).refused(foreign, "takes no argument");
        for missing in least.lines() {
            let rest: Vec<_> = least.lines().filter(|line| *line != missing).collect();
            step(provider, declared.name, &rest.join("\n")).refused("[[step]]", "is missing");
        }
    }
    step("task", "task.verbs", "").refused("'task.verbs'", "did you mean `task.verb`?");
    manifest("task", "[[step]]\nverb = 'done'").refused("[[step]]", "`use` is missing");
}

#[test]
fn a_removal_cannot_be_forced() {
    for value in ["true", "false", "'true'"] {
        step("workspace", "workspace.remove", &format!("force = {value}"))
            .refused("force", "never removes unsaved work");
    }
}

#[test]
fn a_turn_needs_an_intent_that_can_serve_it() {
    let turn = |arguments: &str| step("github", "turn.start", arguments);
    let started = |arguments: &str| match &turn(arguments).loads().steps[0] {
        Step::TurnStart(turn) => (turn.stage, turn.runner, turn.open_question),
        other => panic!("{other:?}"),
    };
    assert_eq!(started("intent = 'review'"), (None, Runner::Session, OpenQuestion::Hold));
    assert_eq!(started("intent = 'nudge'").1, Runner::Headless);
    assert_eq!(
        started("intent = 'review'\nstage = 'follow-up'\nrunner = 'headless'\nopen_question = 'replace_if_moved'"),
        (Some(Stage::FollowUp), Runner::Headless, OpenQuestion::ReplaceIfMoved)
    );
    turn("intent = 'reveiw'").refused("'reveiw'", "did you mean `review`?");
    turn("intent = 'brief'").refused("'brief'", "builds the brief");
    turn("intent = 'start'").refused("'start'", "serves `task`, not `github`");
    turn("intent = 'nudge'\nrunner = 'session'").refused("'session'", "has no runner `session`");
    turn("intent = 'review'\nstage = 'followup'").refused("'followup'", "did you mean `follow-up`?");

    let problems = turn("intent = 'review'").file("intents/review/intent.toml", "summary =").problems();
    assert!(problems.last().unwrap().message.contains("the intent `review` does not load"));
}

#[test]
fn what_costs_money_must_be_bounded() {
    let turn = "[[step]]\nuse = 'turn.start'\nintent = 'act'";
    manifest("github", turn).loads();
    for provider in ["task", "slack", "session", "workspace"] {
        manifest(provider, turn).refused("'turn.start'", "needs `limits.per_day`");
    }
    manifest("task", &format!("limits.per_day = 0\n{turn}")).refused("'turn.start'", "needs `limits.per_day`");
    let sweeping = step("task", "classify", "").workflow("w", "task", "[[step]]\nuse = 'classify'");
    sweeping.refused("'classify'", "needs `trigger.on`");
}

#[test]
fn a_draft_has_its_defaults_and_reads_each_argument() {
    let d = proposed(proposal(""));
    assert_eq!((d.delivery, d.items, d.per, d.target), (Delivery::Message, ItemChoice::All, Per::Unit, Target::Unit));
    assert_eq!((d.to, d.ended, d.repeat_after, d.repeat_after_sent), (Audience::All, Ended::Hold, None, None));
    assert!(d.why.is_none() && d.effects.is_empty() && d.text.unwrap().plain.constant() == Some("Text"));

    let arguments = "delivery = 'comment'\ntext = 'a.md'\nwhy = 'b.md'\nitems = 'unowned_aged'\nper = 'person'\n\
        target = 'person'\nto = 'non_members'\neffects = ['unit.closed', 'pr.nudged']\nended = 'repeat'";
    let d = proposed(proposal(arguments).file("workflows/w/a.md", "A").file("workflows/w/b.md", "B"));
    assert_eq!((d.delivery, d.items, d.per), (Delivery::Comment, ItemChoice::UnownedAged, Per::Person));
    assert_eq!((d.target, d.to, d.ended), (Target::Person, Audience::NonMembers, Ended::Repeat));
    assert_eq!(d.effects, [Effect::UnitClosed, Effect::PrNudged]);
    assert_eq!((d.text.unwrap().plain.constant(), d.why.unwrap().constant()), (Some("A"), Some("B")));
}

#[test]
fn spacing_is_a_duration_a_setting_or_forever() {
    let spacing = |arguments| {
        let draft = proposed(proposal(arguments).config("drafts.repeat_after = '3h'"));
        (draft.repeat_after, draft.repeat_after_sent)
    };
    let hours = SignedDuration::from_hours;
    assert_eq!(spacing("repeat_after = '2d'"), (Some(hours(48)), Some(Spacing::After(hours(48)))));
    assert_eq!(
        spacing("repeat_after = 'config.drafts.repeat_after'\nrepeat_after_sent = 'forever'"),
        (Some(hours(3)), Some(Spacing::Forever))
    );
    assert_eq!(spacing("repeat_after_sent = 'config.cleanup.idle'"), (None, Some(Spacing::After(hours(2)))));
    proposal("repeat_after = 'forever'").refused("'forever'", "not a duration");
    proposal("repeat_after = 'config.turns.per_day'").refused("'config.", "not a duration of the configuration");
}

#[test]
fn a_draft_that_could_not_be_made_is_refused() {
    for (arguments, at, says) in [
        ("delivery = 'reaction'", "'reaction'", "go together"),
        ("reaction = 'eyes'", "'eyes'", "go together"),
        ("delivery = 'push'", "'push'", "cannot be `push`"),
        ("target = 'person'", "'person'", "needs `per = \"person\"`"),
        ("effects = ['task.closed']", "'task.closed'", "cannot be `task.closed`"),
        ("text = 'txet.md.tmpl'", "'txet", "is missing (did you mean `text.md.tmpl`?)"),
        ("text = '../other/text.md.tmpl'", "'../", "not a file in the manifest's folder"),
        ("why = '/etc/why'", "'/etc", "not a file in the manifest's folder"),
    ] {
        proposal(arguments).refused(at, says);
    }
    proposal("").file("workflows/w/text.md.tmpl", "{{range .Items}}{{.Asks}}{{end}}").refused(".Asks", "Ask");
    manifest("task", "").file("workflows/w/text.md.tmpl", "{{.Person.Name}}").refused(".Person", "Person");

    let mut wordless = proposal("delivery = 'reaction'\nreaction = ':eyes:'");
    wordless.files.remove("workflows/w/text.md.tmpl");
    assert_eq!(proposed(wordless).reaction.as_deref(), Some("eyes"));
}

#[test]
fn a_classifier_declares_typed_untrusted_facts() {
    let reader = |rest: &str| step("task", "classify", "").workflow("reader", "task", rest);
    reader(r#"when = 'classify.w.sure && classify.w.count > 1 && "a" in classify.w.tags && classify.w.size == "s"'"#)
        .loads();
    reader("when = 'classify.w.tasc == \"\"'").refused("classify.w.tasc", "did you mean `classify.w.task`?");
    reader("when = 'classify.w.size == \"m\"'").refused("\"m\"", "classify.w.size");
    reader("gates.approval.rule = [{ when = 'classify.w.sure', mode = 'run' }]")
        .refused("classify.w.sure", "untrusted");
}

#[test]
fn a_dash_in_the_name_of_a_fact_is_explained() {
    let setup =
        manifest("task", "when = 'task.prop.story-points > 3'").file("tasks.toml", "props.story-points.type = 'int'");
    assert!(setup.problems()[0].to_string().contains("as in `task.prop.story_points`"));
}

#[test]
fn a_classifier_needs_a_sound_schema_and_prompt() {
    let with_schema = |schema| step("task", "classify", "").file("workflows/w/schema.json", schema);
    with_schema("{\n\"type\" 1}").refused("1}", "not valid JSON");
    with_schema(r#"{ "type": "array" }"#).refused("{", "must describe an object");
    with_schema(r#"{ "type": "object", "required": 3 }"#).refused("'classify'", "is not a JSON Schema");
    step("task", "classify", "prompt = 'other.md'").refused("'other.md'", "is missing");
    step("task", "classify", "with = 'task.id'").refused("'task.id'", "needs a list fact");

    let prompt = "{{.Nonce}}{{.Begin}}{{.End}}{{.Task.Notes}}{{range .Tasks}}{{.ID}}{{.Title}}{{.Items}}{{end}}";
    let listing = step("task", "classify", "with = 'task.candidates'");
    listing.clone().file("workflows/w/prompt.md", prompt).loads();
    listing.file("workflows/w/prompt.md", "{{.Taks}}").refused(".Taks", "Task");
    step("task", "classify", "").file("workflows/w/prompt.md", "Not a {{template").loads();
}

#[test]
fn a_verb_takes_the_arguments_of_its_handler() {
    let allowed =
        ["context", "area", "acknowledge", "split"].map(|verb| format!("verbs.{verb}.by.workflow = 'true'\n"));
    let verb = |arguments: &str| step("task", "task.verb", arguments).file("tasks.toml", &allowed.concat());
    for arguments in [
        "verb = 'schedule'\nuntil = '2031-05-17'",
        "verb = 'schedule'\nuntil = 2031-05-17T09:00:00Z\non_activity = true",
        "verb = 'schedule'\non_activity = 'true'",
        "verb = 'waiting'\non = 'slack:U1, slack:U2'\nresurface = '2031-05-17T09:00:00+02:00'",
        "verb = 'context'\nset = ['@calls', '@desk']",
        "verb = 'area'\nset = 'billing'",
        "verb = 'acknowledge'\nby = '16:30'",
        "verb = 'acknowledge'\nby = ''",
        "verb = 'split'\ntask = 'task.prop.area'",
        "verb = 'relate'\ntask = 'task.link_target_tasks'\neach = 'true'",
        "verb = 'merge'\ntask = 'classify.not-installed.task'",
    ] {
        verb(arguments).loads();
    }
    for (arguments, at, says) in [
        ("verb = 'doen'", "'doen'", "did you mean `done`?"),
        ("verb = 'someday'", "'someday'", "a workflow may not run the verb `someday`"),
        ("verb = 'done'\nuntil = '2031-05-17'", "'2031", "takes no `until`"),
        ("verb = 'schedule'", "'schedule'", "needs `until` or `on_activity`"),
        ("verb = 'schedule'\non_activity = 'false'", "'schedule'", "needs `until` or `on_activity`"),
        ("verb = 'schedule'\nuntil = 'tomorrow'", "'tomorrow'", "not a date"),
        ("verb = 'merge'", "'merge'", "needs `task`"),
        ("verb = 'merge'\ntask = 'task.turns'", "'task.turns'", "needs a string or list fact"),
        ("verb = 'merge'\ntask = 'task.id'\neach = true", "'task.id'", "needs a list fact"),
    ] {
        verb(arguments).refused(at, says);
    }
}

#[test]
fn a_property_is_set_only_by_its_writers_and_to_its_type() {
    let props = "[props]\nn = { type = 'int', writers = ['workflow'] }\nd = { type = 'duration', writers = ['workflow'] }\n\
                 l = { type = 'string[]', writers = ['workflow'] }";
    let set = |prop: &str, value: &str| {
        step("task", "task.set", &format!("prop = '{prop}'\nvalue = {value}")).file("tasks.toml", props)
    };
    for (prop, value) in
        [("check_on", "'+2d'"), ("check_on", "'2031-05-17'"), ("n", "3"), ("d", "'90m'"), ("l", "'a, b'")]
    {
        set(prop, value).loads();
    }
    set("priority", "'high'").refused("'priority'", "a workflow may not set `priority`");
    set("focsu", "'on'").refused("'focsu'", "did you mean `focus`?");
    for prop in ["focus", "check_on", "n", "d"] {
        set(prop, "'soon'").refused("'soon'", &format!("property `{prop}`"));
    }
}

#[test]
fn a_step_opens_only_a_gate_of_the_kind_step() {
    let own = "[gates.ship]\nkind = 'step'\nintents.go.status = 'approved'";
    step("task", "gate.open", "name = 'ship'").file("gates.toml", own).loads();
    step("task", "gate.open", "name = 'review-dif'").refused("'review-dif'", "did you mean `review-diff`?");
    step("task", "gate.open", "name = 'merge'").refused("'merge'", "which only sluice opens");
}

#[test]
fn items_resolve_as_done_unless_told_otherwise() {
    let resolution = |arguments: &str| match step("task", "items.resolve", arguments).loads().steps[0] {
        Step::ItemsResolve { resolution } => resolution,
        _ => panic!("another step"),
    };
    assert_eq!(resolution(""), Resolution::Done);
    for word in ["answered", "fixed", "delegated", "declined", "dismissed", "superseded", "moot"] {
        assert_eq!(resolution(&format!("resolution = '{word}'")).to_string(), word);
    }
}
