//! What is laid over what: the user's files over the bundled ones, the configuration and translations over both.

use sluice_core::config::Config;
use sluice_core::diagnostic::Source;
use sluice_core::workflow::intent::{IntentWork, Placement, Runner};
use sluice_core::workflow::profile::Part;
use sluice_core::workflow::{Profile, Step};

use super::{MANIFEST, Setup, manifest};

fn names(profile: &Profile) -> (Vec<&str>, Vec<&str>) {
    let loaded = profile.workflows.iter().map(|workflow| workflow.name.as_str());
    (loaded.collect(), profile.broken.iter().map(|broken| broken.name.as_str()).collect())
}

#[test]
fn a_broken_workflow_disables_only_itself() {
    for broken in ["summary = ", "", "provider = 3", "\u{0}", "[[step]]\nuse = 'classify'"] {
        let profile = Setup::default().workflow("a", "task", "").file(MANIFEST, broken).load().unwrap();
        assert_eq!(names(&profile), (vec!["a"], vec!["w"]), "{broken}");
    }
}

#[test]
fn the_reader_of_a_mark_stops_with_the_workflow_that_records_it() {
    let setup = manifest("github", "when = 'pr.mien'\nmarks.head = 'pr.head'")
        .workflow("reader", "github", "when = '!handled(\"w/head\", pr.head)'")
        .workflow("bystander", "github", "");
    assert_eq!(names(&setup.load().unwrap()), (vec!["bystander"], vec!["reader", "w"]));
}

#[test]
fn a_bundled_name_cannot_be_taken_and_its_owner_goes_on() {
    let files = Setup::default().workflow("task-wake", "session", "").files;
    let profile = crate::profile::load_over(&files, None, &Config::default()).unwrap();
    assert!(profile.workflow("task-wake").unwrap().bundled);
    assert!(profile.problems_of(Part::Workflow, "task-wake").unwrap().to_string().contains("[workflows.task-wake]"));
}

#[test]
fn the_configuration_switches_and_narrows_a_workflow() {
    let overlay = "[workflows.w]\nenabled = true\nobserve = false\nonly_when = 'task.repo == \"acme/api\"'";
    let w = manifest("task", "enabled = false\nobserve = true").config(overlay).loads();
    assert_eq!(
        (w.enabled, w.observe, w.only_when.as_ref().unwrap().text()),
        (true, false, "task.repo == \"acme/api\"")
    );
    manifest("task", "").config("workflows.w.order = 1").refused("order", "unknown key");
}

#[test]
fn an_overlay_that_fails_only_once_merged_stops_its_workflow_and_not_the_configuration() {
    for (overlay, at, says) in [
        ("only_when = 'pr.mine'", "pr.mine", "a fact of github units"),
        ("gates.approval.mode = 'delay'", "'delay'", "needs a `window`"),
        ("gates.approval.window = '1m'", "'1m'", "only with the mode `delay`"),
    ] {
        let setup = manifest("task", "").workflow("a", "task", "").config(&format!("workflows.w.{overlay}"));
        setup.refused(at, says);
        assert_eq!(names(&setup.load().unwrap()), (vec!["a"], vec!["w"]));
    }
    let stray = Setup::default().workflow("nightly", "task", "").config("workflows.nighty.enabled = false");
    stray.refused("nighty", "did you mean `nightly`?");
}

#[test]
fn a_translation_replaces_what_people_read_and_nothing_else() {
    let keys = "ask = 'Ask'\noutbox = { title = 'Title', about = 'About' }\ngates.withdraw = { when = 'true', reason = 'Why' }";
    let translated = "summary = 'Resumo'\nask = 'Pergunta'\noutbox.title = 'Título'\ngates.withdraw.reason = 'Porquê'\n\
                      when = 'false'\nobserve = true";
    let setup = manifest("task", keys)
        .file(&format!("locales/pt/{MANIFEST}"), translated)
        .file("locales/pt/workflows/w/text.md.tmpl", "Texto");
    let shown = |locale: &str| {
        let w = setup.clone().config(&format!("ui.locale = '{locale}'")).loads();
        let Step::NotifySelf { text } = &w.steps[0] else { panic!("another step") };
        assert!(w.when.text() == "true" && !w.observe);
        let (ask, reason) = (w.ask.as_ref().unwrap().constant().unwrap(), &w.gate_withdrawal.as_ref().unwrap().reason);
        [&w.summary, ask, &w.outbox_title, w.outbox_about.as_ref().unwrap(), reason, text.constant().unwrap()].join(" ")
    };
    for locale in ["pt", "pt-BR", "pt_BR.UTF-8", "PT"] {
        assert_eq!(shown(locale), "Resumo Pergunta Título About Porquê Texto");
    }
    assert_eq!(shown("de"), "S Ask Title About Why Text");
    let misspelt = setup.file(&format!("locales/pt/{MANIFEST}"), "outbox.titel = 'Título'").config("ui.locale = 'pt'");
    misspelt.refused("titel", "did you mean `title`?");
}

#[test]
fn a_drafts_text_keeps_every_language_and_its_why_takes_the_users() {
    let setup = manifest("slack", "[[step]]\nuse = 'draft.propose'\npurpose = 'p'")
        .file("workflows/w/why.md.tmpl", "Why")
        .file("locales/de/workflows/w/why.md.tmpl", "Warum")
        .file("locales/pt-BR/workflows/w/text.md.tmpl", "Texto")
        .config("ui.locale = 'de'");
    let w = setup.loads();
    let Step::DraftPropose(draft) = &w.steps[0] else { panic!("another step") };
    let text = |tag| draft.text.as_ref().unwrap().in_language(tag).constant().unwrap();
    assert_eq!([text(Some("pt-br")), text(Some("fr")), text(None)], ["Texto", "Text", "Text"]);
    assert_eq!(draft.why.as_ref().unwrap().constant(), Some("Warum"));
    setup.file("locales/pt-BR/workflows/w/text.md.tmpl", "{{.Pessoa}}").refused(".Pessoa", "Pessoa");
}

fn intent(keys: &str) -> Setup {
    let setup = Setup::default().file("intents/review/prompt.md", "Review {{.Unit}}");
    setup.file("intents/review/intent.toml", &format!("summary = 'Mine'\n{keys}"))
}

#[test]
fn an_intent_replaces_its_namesake_whole() {
    let profile = intent("provider = ['task', 'slack']\npipeline = 'fix'\nworkspace.repo = 'acme/api'").profile();
    let review = profile.intent("review").unwrap();
    assert_eq!((review.bundled, review.label.as_str(), &review.runners[..]), (false, "review", &[Runner::Session][..]));
    assert_eq!(review.workspace, Some(Placement::Repo("acme/api".into())));
    assert!(matches!(&review.work, IntentWork::Pipeline(name) if name == "fix"));
}

#[test]
fn an_intent_that_could_not_run_is_refused() {
    for (keys, at, says) in [
        ("", "", "needs a `prompt` file or a `pipeline`"),
        ("prompt = 'prompt.md'\npipeline = 'fix'", "'fix'", "not both"),
        ("prompt = 'promt.md'", "'promt.md'", "did you mean `prompt.md`?"),
        ("pipeline = 'fxi'", "'fxi'", "did you mean `fix`?"),
        ("pipeline = 'fix'\nbuilds = 'brief'", "'brief'", "needs a `prompt`"),
        ("pipeline = 'fix'\nrunners = []", "[]", "at least one"),
        ("pipeline = 'fix'\nworkspace = 'main'", "'main'", "choose from `review`"),
        ("pipeline = 'fix'\nworkspace.repo = 'api'", "'api'", "`owner/name`"),
        ("pipeline = 'fix'\nsession.close = true", "close", "unknown key"),
    ] {
        intent(&format!("provider = 'any'\n{keys}")).refused(at, says);
    }
}

#[test]
fn tasks_toml_and_gates_toml_merge_by_key() {
    let tasks = "states.review.category = 'active'\nverbs.next.label = 'Soon'\n\
                 verbs.submit = { to = 'review', by = { person = 'true', workflow = 'task.turns > 0' } }";
    let rest = "when = 'task.state == \"review\"'\ntrigger.on = ['verb_submit']";
    let profile =
        manifest("task", rest).file("tasks.toml", tasks).file("gates.toml", "gates.plan.label = 'Go?'").profile();
    let next = profile.tasks.verb("next").unwrap();
    assert_eq!((next.label.as_str(), next.to.as_deref()), ("Soon", Some("next")));
    assert_eq!(next.from, ["inbox", "waiting", "scheduled", "someday", "review", "reference"]);
    let plan = profile.gates.get("plan").unwrap();
    assert_eq!((plan.label.as_str(), plan.intents.len()), ("Go?", 3));
}

#[test]
fn a_mistake_in_tasks_toml_or_gates_toml_fails_the_whole_profile() {
    for (file, text, at, says) in [
        ("tasks.toml", "states.later.category = 'defered'", "'defered'", "did you mean `deferred`?"),
        ("tasks.toml", "props.due.type = 'string'", "'string'", "cannot be changed"),
        ("tasks.toml", "[props.tier]\ntype = 'enum'", "[props.tier]", "needs `values`"),
        ("tasks.toml", "props.Tier.type = 'int'", "Tier", "cannot be the name"),
        ("tasks.toml", "verbs.next.to = 'nxet'", "'nxet'", "did you mean `next`?"),
        ("tasks.toml", "[verbs.park]\nto = 'someday'", "[verbs.park]", "nobody may run"),
        ("tasks.toml", "verbs.list.by.person = 'true'", "list", "is a command"),
        ("tasks.toml", "verbs.done.by.workflow = 'gate'", "'gate'", "names no `gate`"),
        ("tasks.toml", "verbs.done.by.workflow = 'pr.mine'", "pr.mine", "a fact of github units"),
        ("tasks.toml", "verbs.done.gate = 'plan'", "'plan'", "of the kind `proposal`"),
        ("gates.toml", "[gates.ship]\nkind = 'step'", "[gates.ship]", "has no intents"),
        ("gates.toml", "gates.ship = { kind = 'trust', intents.go.status = 'approved' }", "'trust'", "reserved"),
        ("gates.toml", "gates.plan.kind = 'step'", "'step'", "cannot be changed"),
        ("gates.toml", "gates.plan.intents.skip.status = 'open'", "'open'", "cannot leave a gate `open`"),
        ("gates.toml", "aproval.mode = 'wait'", "aproval", "did you mean `approval`?"),
    ] {
        let setup = Setup::default().file(file, text);
        setup.refused(at, says);
        assert!(setup.load().is_err());
    }
}

#[test]
fn the_configuration_refuses_what_it_would_otherwise_ignore() {
    for (text, says) in [
        ("sweep.fast = '0s'", "more than 0s"),
        ("turns.per_day = -1", "must be from 0"),
        ("budget.per_day_usd = '50'", "takes a number"),
        ("plugins.gihtub.enabled = true", "did you mean `github`?"),
        ("plugins.github.token = 'x'", "unknown key `token`"),
        ("cleanup.disposable = 'target'", "takes a list"),
    ] {
        let problems = Config::load(&Source::new("config.toml", text)).unwrap_err().to_string();
        assert!(problems.contains(says), "{problems}");
    }
}
