//! The daemon, the commands around the plan, and the recipes of the manual.

mod plan;
mod recipes;
mod serve;
mod upkeep;

use std::ops::Deref;

use serde_json::Value;

use crate::background::Background;
use crate::sandbox::Sandbox;

/// The agent keeps its prompt, and reports that it is done.
const CONFIG: &str = r#"
agent = "script"
notify.desktop = false
agents.script.kind = "command"
agents.script.command = ["sh", "-c", '''
cat >> "$HOME/prompts"
printf -- '---\nstatus: complete\nsummary: All is well.\n---\n' > "$SLUICE_OUTPUT"
''']
"#;

const NOTIFY: &str = "[[step]]\nuse = 'notify.self'";

struct Station(Sandbox);

impl Deref for Station {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Station {
    /// `settings` are dotted keys for `config.toml`.
    fn new(settings: &str) -> Self {
        let station = Self(Sandbox::new());
        station.write(station.home.join("config.toml"), format!("{CONFIG}{settings}"));
        station
    }

    fn profile(&self, path: &str, text: &str) -> &Self {
        self.write(self.home.join("profile").join(path), text);
        self
    }

    /// A workflow over tasks, whose notifications are the task's title.
    fn rule(&self, name: &str, rest: &str) -> &Self {
        self.profile(&format!("workflows/{name}/text.md.tmpl"), "{{.Unit}}");
        self.profile(&format!("workflows/{name}/workflow.toml"), &format!("summary = 'x'\nprovider = 'task'\n{rest}"))
    }

    #[track_caller]
    fn ok(&self, args: &[&str]) -> String {
        self.sluice(args).exits(0).stdout.trim().to_owned()
    }

    #[track_caller]
    fn task(&self, title: &str) -> String {
        self.ok(&["task", "new", "--title", title])
    }

    /// One field of each entry of a list.
    #[track_caller]
    fn column(&self, args: &[&str], field: &str) -> Vec<String> {
        self.entries(args).iter().map(|entry| text(&entry[field])).collect()
    }

    #[track_caller]
    fn entries(&self, args: &[&str]) -> Vec<Value> {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat())).unwrap()
    }

    fn notified(&self) -> Vec<String> {
        let events = self.entries(&["events"]);
        events.iter().filter(|event| event["kind"] == "notified").map(|event| text(&event["data"])).collect()
    }

    fn serve(&self) -> Background {
        let mut daemon = self.spawn(&["serve", "--listen", "127.0.0.1:0"]);
        daemon.says("started");
        daemon
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
