//! What each key of `workflow.toml` does once it is loaded. The loader's own rules are tested in the engine.

mod approval;
mod bundled;
mod drafts;
mod planning;
mod steps;
mod threads;
mod triggers;

use serde_json::Value;

use crate::units::Desk;

/// A step that leaves a trace, and changes nothing about its unit.
const NOTIFY: &str = "[[step]]\nuse = 'notify.self'";

impl Desk {
    /// A task workflow whose templates give the task's title.
    fn rule(&self, name: &str, rest: &str) -> &Self {
        let step = if rest.contains("[[step]]") { "" } else { NOTIFY };
        let when = if rest.starts_with("when") { "" } else { "when = 'true'" };
        self.profile(&format!("workflows/{name}/text.md.tmpl"), "{{.Workflow}} {{.Unit}}");
        self.workflow(name, "task", &format!("{when}\n{rest}\n{step}"))
    }

    /// The text of every notification so far.
    fn notified(&self) -> Vec<String> {
        let events = self.list(&["events"]).into_iter().filter(|event| event["kind"] == "notified");
        events.map(|event| event["data"].as_str().unwrap().to_owned()).collect()
    }

    /// The one item of a workflow.
    #[track_caller]
    fn item(&self, workflow: &str) -> Value {
        let [item] = self.list(&["plan", "--workflow", workflow]).try_into().unwrap();
        item
    }

    /// `plan apply` or `plan dismiss` on it.
    #[track_caller]
    fn by_hand(&self, action: &str, workflow: &str) -> &Self {
        self.line(&["plan", action, self.item(workflow)["id"].as_str().unwrap()]);
        self
    }

    #[track_caller]
    fn statuses(&self, workflow: &str, at: &str) -> Vec<String> {
        self.column(&["plan", "--workflow", workflow, "--at", at], "status")
    }

    #[track_caller]
    fn set(&self, task: &str, prop: &str, value: &str) -> &Self {
        self.verb(&["set", task, prop, value])
    }

    #[track_caller]
    fn verb(&self, args: &[&str]) -> &Self {
        self.line(&[&["task"], args].concat());
        self
    }
}
