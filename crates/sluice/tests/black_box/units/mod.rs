//! Tasks, sessions, workspaces and the turns that run on them, with real git and a shell script for an agent.

mod pulls;
mod sessions;
mod tasks;
mod turns;
mod workspaces;

use std::cell::RefCell;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::background::Background;
use crate::sandbox::Sandbox;

/// `report` writes a finished artifact with more front matter. `hang` tells the test its process id, and never ends.
const PRELUDE: &str = r#"
cat > "$HOME/prompt"
echo "$SLUICE_TURN $SLUICE_SESSION $PWD" >> "$HOME/calls"
report() { printf '%s\n' --- 'status: complete' "$@" --- > "$SLUICE_OUTPUT"; }
hang() { echo $$ > "$HOME/started"; exec sleep 600; }
"#;

/// A sandbox with a profile, a git identity and one agent.
pub struct Desk {
    sandbox: Sandbox,
    settings: RefCell<String>,
}

impl Deref for Desk {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Desk {
    pub fn new() -> Self {
        let desk = Self { sandbox: Sandbox::new(), settings: RefCell::default() };
        let git = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n";
        desk.write(desk.root.join(".gitconfig"), git);
        desk.agent("report").configure("");
        desk
    }

    /// Adds dotted keys to `config.toml`.
    pub fn configure(&self, lines: &str) -> &Self {
        let mut settings = self.settings.borrow_mut();
        *settings += &format!("{lines}\n");
        let agent = format!("[agents.script]\nkind = 'command'\ncommand = ['sh', '{}/agent.sh']", self.root.display());
        self.write(self.home.join("config.toml"), format!("agent = 'script'\n{settings}{agent}"));
        self
    }

    pub fn agent(&self, script: &str) -> &Self {
        self.write(self.root.join("agent.sh"), format!("{PRELUDE}{script}\n"));
        self
    }

    pub fn profile(&self, path: &str, text: &str) -> &Self {
        self.write(self.home.join("profile").join(path), text);
        self
    }

    /// `rest` follows the summary and the provider.
    pub fn workflow(&self, name: &str, provider: &str, rest: &str) -> &Self {
        self.profile(
            &format!("workflows/{name}/workflow.toml"),
            &format!("summary = 'x'\nprovider = '{provider}'\n{rest}"),
        )
    }

    /// An intent `work` for any unit.
    pub fn intent(&self, keys: &str, prompt: &str) -> &Self {
        let manifest = format!("summary = 'x'\nprovider = 'any'\nprompt = 'prompt.md.tmpl'\n{keys}");
        self.profile("intents/work/intent.toml", &manifest).profile("intents/work/prompt.md.tmpl", prompt)
    }

    #[track_caller]
    fn sh(&self, folder: &Path, script: &str) -> String {
        let output = self.program("sh", &["-ec", script]).current_dir(folder).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    /// Makes the project a registered checkout of `acme/api`, whose remote is a folder. Returns its unit.
    pub fn repository(&self) -> String {
        self.sh(
            &self.project,
            r#"git init -q --bare ~/origin.git; git init -q
               git config --global "url.$HOME/origin.git.insteadOf" https://example.invalid/acme/api.git
               git remote add origin https://example.invalid/acme/api.git
               printf '.env\ntarget/\n' > .gitignore; echo one > file
               git add .; git commit -qm first; git push -qu origin main"#,
        );
        self.line(&["workspace", "add", "."])
    }

    /// A registered worktree with nothing unsaved, and its unit.
    pub fn worktree(&self, name: &str) -> (PathBuf, String) {
        let path = self.root.join(name);
        self.sh(&self.project, &format!("git worktree add -q --detach \"$HOME/{name}\""));
        let unit = self.line(&["workspace", "add", path.to_str().unwrap()]);
        (path, unit)
    }

    #[track_caller]
    pub fn line(&self, args: &[&str]) -> String {
        self.sluice(args).exits(0).stdout.trim().to_owned()
    }

    #[track_caller]
    pub fn list(&self, args: &[&str]) -> Vec<Value> {
        self.sluice(&[args, &["--json"]].concat()).exits(0).json().as_array().unwrap().clone()
    }

    /// One field of each entry of a list, as text.
    #[track_caller]
    pub fn column(&self, args: &[&str], field: &str) -> Vec<String> {
        let text = |entry: &Value| entry[field].as_str().map_or_else(|| entry[field].to_string(), str::to_owned);
        self.list(args).iter().map(text).collect()
    }

    pub fn task(&self, title: &str, more: &[&str]) -> String {
        self.line(&[&["task", "new", "--title", title], more].concat())
    }

    #[track_caller]
    pub fn fact(&self, unit: &str, expression: &str) -> Value {
        self.sluice(&["workflows", "eval", expression, "--unit", unit]).exits(0).json()
    }

    #[track_caller]
    pub fn sweep(&self) -> &Self {
        self.sluice(&["sweep"]).exits(0);
        self
    }

    /// `status: reason` of each of a workflow's items.
    pub fn plan(&self, workflow: &str) -> Vec<String> {
        let line =
            |item: &Value| format!("{}: {}", item["status"].as_str().unwrap(), item["reason"].as_str().unwrap_or(""));
        self.list(&["plan", "--workflow", workflow]).iter().map(line).collect()
    }

    /// The kinds of a unit's events that begin so.
    pub fn events(&self, unit: &str, start: &str) -> Vec<String> {
        self.column(&["events", "--unit", unit], "kind").into_iter().filter(|kind| kind.starts_with(start)).collect()
    }

    /// Decides the only open gate.
    #[track_caller]
    pub fn decide(&self, decision: &[&str]) -> &Self {
        let gates = self.column(&["gates"], "id");
        assert_eq!(gates.len(), 1, "{:?}", self.list(&["gates"]));
        self.sluice(&[&["gates", "resolve", &gates[0]], decision].concat()).exits(0);
        self
    }

    /// The turn, the session and the folder of each call of the agent.
    pub fn calls(&self) -> Vec<[String; 3]> {
        let calls = std::fs::read_to_string(self.root.join("calls")).unwrap_or_default();
        calls
            .lines()
            .map(|call| call.splitn(3, ' ').map(str::to_owned).collect::<Vec<_>>().try_into().unwrap())
            .collect()
    }

    pub fn prompt(&self) -> String {
        self.read(self.root.join("prompt"))
    }

    /// Starts a command, and returns once its agent is in `hang`, with that agent's process id.
    fn hanging(&self, args: &[&str]) -> (Background, String) {
        self.sh(&self.root, "rm -f started; mkfifo started");
        let (sluice, agent) = (self.spawn(args), self.read(self.root.join("started")));
        // A process is recorded only once it has lasted a moment.
        let store = rusqlite::Connection::open(self.home.join("state/sluice.db")).unwrap();
        let recorded = "SELECT 1 FROM sessions WHERE process ->> 'pid' = ?";
        while !store.prepare(recorded).unwrap().exists([agent.trim().parse::<i32>().unwrap()]).unwrap() {
            std::thread::yield_now();
        }
        (sluice, agent)
    }
}
