//! A sandbox whose project is a git repository, with a script for an agent.

use crate::sandbox::{Ran, Sandbox};

/// What a script agent calls last.
const PRELUDE: &str = r#"
done_with() { printf -- '---\nstatus: complete\n%s\n---\n' "${1-}" > "$SLUICE_OUTPUT"; }
prompt=$(cat)
"#;

impl Sandbox {
    /// A repository with these files in its one commit.
    pub fn repository(files: &[(&str, &str)]) -> Self {
        let sandbox = Self::new();
        sandbox.write(sandbox.root.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
        files.iter().for_each(|(path, content)| _ = sandbox.write(path, content));
        sandbox.sh("git init -q -b main && git add -A && git commit -q --allow-empty -m first");
        sandbox
    }

    /// What a script printed, in the project directory. It must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.finish(&mut self.program("sh", &["-ec", script])).exits(0).stdout.trim_end().to_owned()
    }

    /// Makes this script the default agent.
    pub fn script_agent(&self, script: &str) -> &Self {
        let config = "agent = 'script'\n[agents.script]\nkind = 'command'\ncommand = ['sh', '-c', '. ~/agent.sh']\n";
        self.write(self.root.join("agent.sh"), format!("{PRELUDE}{script}"))
            .write(self.home.join("config.toml"), config)
    }

    /// All that isolation promises to leave alone.
    pub fn checkout(&self) -> String {
        self.sh("git symbolic-ref HEAD; git rev-parse HEAD; cksum < .git/index; git --no-optional-locks status -s; git diff-files -p")
    }

    pub fn worktree_count(&self) -> usize {
        self.sh("git worktree list").lines().count() - 1
    }
}

pub fn dispatched(ran: &Ran) -> String {
    let mut ids: Vec<String> = serde_json::from_value(ran.json()["dispatched"].clone()).unwrap();
    ids.sort();
    ids.join(" ")
}
