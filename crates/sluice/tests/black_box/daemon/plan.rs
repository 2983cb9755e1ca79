//! `plan`, `pause`, `resume` and `events`, as a person reads them.

use std::io::{BufRead, BufReader};

use super::{NOTIFY, Station};

impl Station {
    /// What `plan --unit` says of one workflow, with the id and times made steady.
    fn why(&self, workflow: &str, task: &str) -> String {
        let said = self.ok(&["plan", "--workflow", workflow, "--unit", task]).replace(task, "TASK");
        let said = said.split_once("\n\n").unwrap().1.replace("$ROOT/home/profile/", "");
        let mut words: Vec<&str> = said.split(' ').collect();
        words.retain(|word| !word.starts_with("20") || !word.contains('-'));
        let is_time = |word: &str| word.matches(':').count() == 2 && word.starts_with(char::is_numeric);
        words
            .iter()
            .map(|it| if is_time(it) { format!("TIME{}", &it[8..]) } else { it.to_string() })
            .collect::<Vec<_>>()
            .join(" ")
    }
}

#[test]
fn a_miss_is_explained_with_what_to_change() {
    let station = Station::new("workflows.narrow.only_when = 'task.repo != \"\"'");
    let rule = |name, rest: &str| station.rule(name, &format!("{rest}\n{NOTIFY}"));
    rule("narrow", "when = 'task.state == \"next\" && task.title != \"\" && task.prop.priority == \"high\"'");
    rule("off", "when = 'true'\nenabled = false");
    rule("later", "when = 'trigger.event.key == \"person\"'\ntrigger.on = ['verb_done']");
    rule("robots", "when = 'true'\ntrigger = { on = ['verb_focus'], actors = ['workflow'] }");
    rule("nightly", "when = 'true'\ntrigger.schedule = '0 3 29 2 *'");
    rule("ran", "when = 'true'");
    let task = station.task("Fix it");
    station.ok(&["task", "focus", &task]);
    station.ok(&["sweep"]);
    rule("too-late", "when = 'true'\ntrigger.on = ['task_created']");

    let all = ["narrow", "off", "later", "robots", "nightly", "ran", "too-late", "workspace-path-gone"];
    insta::assert_snapshot!(all.map(|workflow| station.why(workflow, &task)).join("\n"), @r#"
    narrow: no item
      `task.state == "next"` is false (task.state is "inbox")
      `task.prop.priority == "high"` is false (task.prop.priority is "")
        help: `when` is at workflows/narrow/workflow.toml:3
      `task.repo != ""` is false (task.repo is "")
        help: `only_when` is at $ROOT/home/config.toml:9
    off: no item
      it is turned off
        help: turn it on with `workflows.off.enabled = true` in config.toml
    later: no item
      it waits for the event `verb_done`, and this unit has had none
        help: `sluice events --unit TASK` shows those it has had
    robots: no item
      the last `verb_focus`, at TIME, does not count: `trigger.actors` does not list `person`
    nightly: no item
      its schedule `0 3 29 2 *` is next due at TIME
        help: `--at` shows the plan at another time
    ran: no item
      it ran for this key at TIME
        help: it is planned again when `task.fingerprint` changes
    too-late: no item
      the last `task_created`, at TIME, is in the past
        help: an event is looked at once, by the workflows of that time and on the facts of that time; the next one would plan it
    workspace-path-gone: no item
      its `provider` is `workspace`, and this unit's is `task`
    "#);
    assert_eq!(station.column(&["plan", "--workflow", "nightly", "--at", "2096-02-29 03:00:00"], "status"), ["run"]);
    station.ok(&["task", "done", &task]);
    assert!(station.why("ran", &task).contains("the task is closed"));
    station.sluice(&["plan", "--workflow", "narow"]).exits(2).says("narrow");
    station.sluice(&["plan", "--unit", "t-nothing"]).exits(2).says("sluice units");
}

#[test]
fn a_plan_writes_nothing_and_its_ids_can_be_applied_or_dismissed() {
    let station = Station::new("");
    station.rule("watch", &format!("when = 'true'\nobserve = true\nlimits.per_day = 1\n{NOTIFY}"));
    ["a", "b", "c"].iter().for_each(|title| drop(station.task(title)));
    let ids = station.column(&["plan"], "id");
    assert_eq!(station.column(&["events"], "kind"), ["task_created"; 3]);

    station.sluice(&["plan", "apply", &ids[0], "ffffffffffff"]).exits(2).says("no item `ffffffffffff`");
    station.finish(station.command(&["plan", "apply", &ids[0]]).env("SLUICE_MARKER", "agent")).exits(2);
    assert!(station.notified().is_empty());
    station.ok(&["plan", "apply", &ids[0], &ids[1][..8].to_uppercase(), &ids[0]]);
    station.ok(&["plan", "dismiss", &ids[2]]);
    station.sluice(&["sweep"]).says("Nothing to do.");
    assert_eq!(station.notified(), ["a", "b"]);
}

#[test]
fn a_pause_holds_everything_a_repository_or_a_unit() {
    let station = Station::new("");
    station.rule("tell", &format!("when = 'true'\n{NOTIFY}"));
    station.ok(&["task", "new", "--title", "api", "--repo", "Acme/API"]);
    let (held, _) = (station.task("held"), station.task("free"));
    for target in
        [&[][..], &["https://github.com/acme/api.git"], &[&held], &["https://github.com/acme/web/pull/7/files"]]
    {
        station.ok(&[&["pause"], target].concat());
    }
    station.sluice(&["pause", "nonsense"]).exits(2);
    station.finish(station.command(&["resume"]).env("SLUICE_MARKER", "agent")).exits(2);
    station.sluice(&["sweep"]).says("3 items wait");

    station.sluice(&["resume"]).says("acme/api is paused").says("`sluice resume acme/web#7`");
    station.ok(&["sweep"]);
    assert_eq!(station.notified(), ["free"]);
    for target in ["acme/web#7", &held, "ACME/api"] {
        station.sluice(&["resume", target]).says("resumed");
    }
    station.ok(&["sweep"]);
    assert_eq!(station.notified(), ["free", "api", "held"]);
}

#[test]
fn events_can_be_narrowed_and_followed_and_stay_text() {
    let station = Station::new("");
    station.rule("tell", &format!("when = 'true'\n{NOTIFY}"));
    station.profile("workflows/tell/text.md.tmpl", "\u{1b}[2Jtwo\nlines");
    let first = station.task("a");
    station.task("b");
    station.ok(&["sweep"]);
    let kinds = ["task_created", "workflow_planned", "notified", "workflow_step_ran"];
    assert_eq!(station.column(&["events", "--unit", &first], "kind"), kinds);
    assert_eq!(station.column(&["events", "--workflow", "tell", "-n", "3"], "kind"), [kinds[1], kinds[3], kinds[3]]);
    station.sluice(&["events"]).says("tell  two lines");

    let mut follower = station.spawn(&["events", "-f", "-n", "1", "--json"]);
    let mut lines = BufReader::new(follower.child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains("workflow_step_ran"));
    let third = station.task("c");
    assert!(lines.next().unwrap().contains(&third));
}
