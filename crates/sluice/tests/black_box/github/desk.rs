//! One user's machine beside a fake GitHub that has the repository `acme/api`.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use sluice_fakes::github::{Github, Pr, TOKEN};

use crate::sandbox::{Ran, Sandbox};

const CART: &str = "fn total(prices: &[u32]) -> u32 {\n    prices.iter().sum()\n}\n";
pub const CHANGED_CART: &str = "fn total(prices: &[u32]) -> u32 {\n    prices.iter().skip(1).sum()\n}\n";

/// Rounds start at once instead of after a minute, and posts wait for nothing.
const HASTE: &str = r#"
[drafts]
pace = "0s"
confirm_after = "1ms"
[workflows.review-first-round.gates.approval]
rule = [{ when = 'gate.kind == "plan"', mode = "run" }]
[workflows.review-follow-up.gates.approval]
rule = [{ when = 'gate.kind == "plan"', mode = "run" }]
[workflows.address.gates.approval]
rule = [{ when = 'gate.kind == "plan"', mode = "run" }]
"#;

pub struct Desk {
    pub sandbox: Sandbox,
    pub github: Github,
    /// The bare repository behind `acme/api`.
    pub origin: PathBuf,
    /// The part of `config.toml` that sets the agent up.
    pub agent: String,
    /// What a prompt must hold for that agent to run `act.sh`.
    pub cue: String,
    /// The variables that it needs.
    pub env: Vec<(OsString, OsString)>,
    /// The prompt of the latest turn.
    pub prompt: Box<dyn Fn() -> String>,
}

impl Desk {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let github = Github::start(&sandbox.root.join("github"));
        let origin = github.repo("acme/api", &[("src/cart.rs", CART), ("README.md", "# api\n")]);
        sandbox.write(sandbox.root.join(".gitconfig"), github.gitconfig());
        let agent = "agent = 'script'\n[agents.script]\nkind = 'command'\n\
            command = ['sh', '-c', 'cat > \"$HOME/prompt\"; . \"$HOME/act.sh\"']\n";
        let prompt = sandbox.root.join("prompt");
        let prompt = Box::new(move || fs::read_to_string(&prompt).unwrap());
        let desk =
            Self { sandbox, github, origin, agent: agent.to_owned(), cue: String::new(), env: Vec::new(), prompt };
        desk.configure("").agent_does("", "summary: Nothing to do.");
        desk
    }

    /// `more` follows the keys of `[plugins.github]`.
    pub fn configure(&self, more: &str) -> &Self {
        let config = format!("{}{HASTE}{}{more}", self.agent, self.github.config());
        self.sandbox.write(self.sandbox.home.join("config.toml"), config);
        self
    }

    /// From now on the agent runs these commands, and reports with this front matter.
    pub fn agent_does(&self, commands: &str, result: &str) -> &Self {
        let script = format!(
            "set -e\n{commands}\ncat > \"$SLUICE_OUTPUT\" <<'END'\n---\nstatus: complete\n{result}\n---\nEND\n"
        );
        self.sandbox.write(self.sandbox.root.join("act.sh"), script);
        self
    }

    /// Opens a pull request that changes line 2 of `src/cart.rs`.
    pub fn open(&self, author: &str) -> Pr {
        let pr = self.github.open("acme/api", author, "Skip the free sample", &[("src/cart.rs", CHANGED_CART)]);
        pr.set(|pull| pull.body = format!("The first item is a gift.\n{}", self.cue));
        pr
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(args);
        command.env("GITHUB_TOKEN", TOKEN).envs(self.env.iter().cloned());
        command
    }

    pub fn sluice(&self, args: &[&str]) -> Ran {
        self.sandbox.finish(&mut self.command(args))
    }

    #[track_caller]
    pub fn sweep(&self) -> &Self {
        self.sluice(&["sweep"]).exits(0);
        self
    }

    #[track_caller]
    pub fn list(&self, args: &[&str]) -> Vec<Value> {
        let mut listed = self.sluice(&[args, &["--json"]].concat()).exits(0).json();
        std::mem::take(listed.as_array_mut().expect("a list"))
    }

    /// Some fields of each entry of a list, as a line.
    #[track_caller]
    pub fn lines(&self, args: &[&str], fields: &[&str]) -> Vec<String> {
        let line = |entry: &Value| fields.iter().map(|field| text(&entry[field])).collect::<Vec<_>>().join(" ");
        self.list(args).iter().map(|entry| line(entry).trim().to_owned()).collect()
    }

    pub fn turns(&self) -> Vec<String> {
        self.lines(&["turns"], &["intent", "state", "stage"])
    }

    /// The events that came from GitHub.
    pub fn events(&self, slug: &str) -> Vec<String> {
        let mut kinds = self.lines(&["events", "--unit", slug], &["kind"]);
        kinds.retain(|kind| !["workflow_", "turn_", "gate_"].iter().any(|own| kind.starts_with(own)));
        kinds
    }

    /// The one draft that waits.
    #[track_caller]
    pub fn draft(&self) -> Value {
        let mut drafts = self.list(&["outbox"]);
        assert_eq!(drafts.len(), 1, "{drafts:#?}\n{:#?}", self.list(&["turns"]));
        drafts.remove(0)
    }

    /// Approves a draft, and returns it once sluice has done all that it can with it.
    pub fn approve(&self, draft: &Value) -> Value {
        let id = draft["id"].to_string();
        self.sluice(&["outbox", "approve", &id, "--yes"]);
        for _ in 0..20 {
            let draft = self.sluice(&["outbox", "show", &id, "--json"]).exits(0).json();
            if !["queued", "sending"].contains(&&*text(&draft["status"])) {
                return draft;
            }
            self.sluice(&["sweep"]);
        }
        panic!("draft {id} never settles: {:#?}", self.list(&["outbox"]));
    }

    /// The draft that an agent's turn on a pull request proposes.
    #[track_caller]
    pub fn propose(&self, pr: &Pr, draft: &str) -> Value {
        self.agent_does("", &format!("drafts: [{draft}]")).sluice(&["act", &pr.slug()]).exits(0);
        self.list(&["outbox", "--all"]).pop().expect("a draft")
    }

    #[track_caller]
    pub fn post(&self, pr: &Pr, draft: &str) {
        let sent = self.approve(&self.propose(pr, draft));
        assert_eq!(sent["status"], "sent", "{sent:#}");
    }

    pub fn texts(&self) -> Vec<String> {
        self.github.posts().iter().map(|post| post.text().to_owned()).collect()
    }

    /// What git says in the repository on GitHub.
    pub fn at_origin(&self, args: &[&str]) -> String {
        let ran = self.sandbox.finish(self.sandbox.program("git", args).current_dir(&self.origin));
        ran.exits(0).stdout.trim().to_owned()
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
