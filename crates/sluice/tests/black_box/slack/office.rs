//! A sandbox with a fake Slack in which one poll has set the baseline, and a script in the place of a model.

use std::ops::Deref;
use std::process::Command;

use serde_json::{Value, json};
use sluice_fakes::server::Request;
use sluice_fakes::slack::{self, ME, Slack};

use crate::sandbox::{Ran, Sandbox};

/// A member of `#ops`, another, and someone who is not.
pub const ADA: &str = "U0ADA";
pub const BO: &str = "U0BO";
pub const OUTSIDER: &str = "U0CY";
pub const OPS: &str = "C0OPS";

/// It logs each prompt and its environment. As a turn it reports `result.md`, and as a question it says `answer.json`.
const MODEL: &str = r#"
cd "$(dirname "$0")"
{ cat; env; echo "=== end of call"; } >> calls.log
if [ -n "$SLUICE_OUTPUT" ]; then cp result.md "$SLUICE_OUTPUT"; else cat answer.json; fi
printf '\n{"usage": {"tokens": 100, "cost": 0.01}}\n'
"#;

const CONFIG: &str = r#"
agent = "script"
sweep.slow = "1ms"
drafts = { pace = "0s", confirm_after = "1ms" }
tasks.stale_waiting_days = 0
plugins.slack.extraction.quiet = "0s"
"#;

pub struct Office {
    sandbox: Sandbox,
    pub slack: Slack,
}

impl Deref for Office {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Office {
    pub fn new() -> Self {
        let office = Self::unread();
        office.sweep();
        office
    }

    pub fn unread() -> Self {
        let office = Self { sandbox: Sandbox::new(), slack: Slack::start() };
        office.slack.channel(OPS, "ops", &[ADA, BO]);
        office.write("model.sh", MODEL).write("calls.log", "");
        office.configure("").model_finds(&[]);
        office
    }

    /// Writes `config.toml` with these dotted keys besides.
    pub fn configure(&self, more: &str) -> &Self {
        let (url, script) = (self.slack.api_url(), self.project.join("model.sh"));
        let slack = format!("plugins.slack.enabled = true\nplugins.slack.api_url = '{url}'");
        let agent = format!("agents.script = {{ kind = 'command', command = ['sh', '{}'] }}", script.display());
        self.write(self.home.join("config.toml"), format!("{CONFIG}{slack}\n{agent}\n{more}\n"));
        self
    }

    /// Adds a workflow: its manifest after the summary, and its other files.
    pub fn workflow(&self, name: &str, manifest: &str, files: &[(&str, &str)]) -> &Self {
        let folder = self.home.join("profile/workflows").join(name);
        self.write(folder.join("workflow.toml"), format!("summary = 'A test'\n{manifest}"));
        for (file, text) in files {
            self.write(folder.join(file), text);
        }
        self
    }

    pub fn model_says(&self, answer: &Value) -> &Self {
        self.write("answer.json", answer.to_string());
        self
    }

    /// The asks that extraction finds from now on: each one's message, summary, whom it waits on, and status.
    pub fn model_finds(&self, asks: &[(&str, &str, &[&str], &str)]) -> &Self {
        self.model_says(&extraction(asks))
    }

    pub fn calls(&self) -> Vec<String> {
        self.read("calls.log").split_terminator("=== end of call\n").map(str::to_owned).collect()
    }

    /// Ada asks the user something in `#ops`, and a sweep reads it.
    pub fn asked(&self, summary: &str) -> String {
        let ts = self.slack.say(OPS, ADA, &format!("<@{ME}> {summary}"));
        self.model_finds(&[(&ts, summary, &["me"], "open")]).sweep();
        ts
    }

    /// The user asks someone in `#ops`, and a sweep reads it.
    pub fn asks(&self, user: &str) -> String {
        let ts = self.slack.say(OPS, ME, &format!("<@{user}> can you rotate the keys?"));
        self.model_finds(&[(&ts, "Rotate the keys", &[&format!("slack:{user}")], "open")]).sweep();
        ts
    }

    /// Runs a turn on a thread that asks for these drafts, and returns the id of the last.
    pub fn turn_drafts(&self, thread: &str, drafts: &Value) -> String {
        self.turn_on(&unit(thread), drafts)
    }

    pub fn turn_on(&self, unit: &str, drafts: &Value) -> String {
        self.write(
            "result.md",
            format!("---\nstatus: success\nconfidence: 100\nsummary: Done\ndrafts: {drafts}\n---\nDone.\n"),
        );
        self.sluice(&["act", unit]).exits(0);
        self.lines(&["outbox", "--all"], &["id"]).pop().unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(args);
        command.env("SLACK_USER_TOKEN", slack::TOKEN);
        command
    }

    pub fn sluice(&self, args: &[&str]) -> Ran {
        self.finish(&mut self.command(args))
    }

    #[track_caller]
    pub fn sweep(&self) -> &Self {
        self.sluice(&["sweep"]).exits(0);
        self
    }

    #[track_caller]
    pub fn approve(&self, id: &str) -> Ran {
        self.sluice(&["outbox", "approve", id, "--yes"])
    }

    /// Some fields of each entry of a list, with ` | ` between them. `facts/NAME` is a field within a field.
    #[track_caller]
    pub fn lines(&self, args: &[&str], fields: &[&str]) -> Vec<String> {
        let list = self.sluice(&[args, &["--json"]].concat()).exits(0).json();
        let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        let field =
            |entry: &Value, field| text(entry.pointer(&format!("/{field}")).unwrap_or_else(|| panic!("{field}")));
        let line = |entry| fields.iter().map(|name| field(entry, name)).collect::<Vec<_>>().join(" | ");
        list.as_array().unwrap().iter().map(line).collect()
    }

    #[track_caller]
    pub fn drafts(&self, fields: &[&str]) -> Vec<String> {
        self.lines(&["outbox", "--all"], fields)
    }

    pub fn tasks(&self) -> Vec<String> {
        self.lines(&["task", "list", "--all"], &["title", "state"])
    }

    pub fn threads(&self, facts: &[&str]) -> Vec<String> {
        let facts: Vec<_> = facts.iter().map(|fact| format!("facts/{fact}")).collect();
        self.lines(&["units", "--provider", "slack"], &facts.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// The text of each `message` event.
    pub fn news(&self) -> Vec<String> {
        let events = self.lines(&["events"], &["kind", "data"]);
        events.iter().filter_map(|event| Some(event.strip_prefix("message | ")?.to_owned())).collect()
    }

    pub fn posted(&self) -> Vec<String> {
        self.slack.posts().into_iter().map(|post| post.text).collect()
    }
}

pub fn extraction(asks: &[(&str, &str, &[&str], &str)]) -> Value {
    let items = asks.iter().map(|(message, summary, people, status)| {
        json!({ "key": "", "message": message, "summary": summary, "assignees": people, "waits_on": people,
            "targets": [], "status": status })
    });
    json!({ "items": items.collect::<Vec<_>>(), "closed": false, "language": "en" })
}

pub fn unit(thread: &str) -> String {
    format!("slack:{OPS}/{thread}")
}

pub fn calls(method: &'static str) -> impl Fn(&Request) -> bool {
    move |request| request.path.ends_with(method)
}
