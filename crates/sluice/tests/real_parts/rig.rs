//! A sandbox whose default agent, `it`, is a real runtime that knows no model but the scripted one.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use sluice_core::agent::AgentKind;

use crate::background::Background;
use crate::model::Model;
use crate::sandbox::{Ran, Sandbox};
use crate::tools::{in_repository, installed, on_path};

/// What the scripted model reports for each call.
pub const TOKENS_A_CALL: u64 = 120;
pub const DONE: &str = "---\nstatus: complete\ncompletion: 100\n---\n";

pub struct Rig {
    pub kind: AgentKind,
    pub model: Model,
    pub sandbox: Sandbox,
}

impl Rig {
    pub fn new(kind: AgentKind) -> Self {
        let sandbox = Sandbox::new();
        let rig = Self { kind, model: Model::start(&sandbox.root), sandbox };
        let (url, root) = (format!("{}/v1", rig.model.url), &rig.sandbox.root);
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": { "baseURL": url, "apiKey": "dummy" },
            "models": { "small": { "cost": { "input": 1, "output": 5 } }, "large": {} },
        });
        let opencode =
            json!({ "model": "fake/large", "enabled_providers": ["fake"], "provider": { "fake": provider } });
        // The sandbox lies in the temporary folder, which Codex would otherwise let an agent write to.
        let codex = format!(
            "model_provider = 'fake'
             model_providers.fake = {{ name = 'fake', base_url = '{url}', env_key = 'FAKE_KEY', stream_max_retries = 1 }}
             sandbox_workspace_write.exclude_slash_tmp = true
             check_for_update_on_startup = false
             analytics.enabled = false
             features.plugins = false"
        );
        rig.sandbox.write(root.join("fake.json"), opencode.to_string()).write(root.join(".codex/config.toml"), codex);
        rig.sandbox.write("done.md", DONE);
        rig.configure("");
        rig
    }

    /// The name by which the runtime knows the model for `low`.
    pub fn low(&self) -> &'static str {
        match self.kind {
            AgentKind::Opencode => "fake/small",
            AgentKind::Claude | AgentKind::Acp => "haiku",
            AgentKind::Codex | AgentKind::Command => "small",
        }
    }

    /// Writes config.toml, with these lines added to the agent's table.
    pub fn configure(&self, more: &str) {
        let (kind, low) = (self.kind, self.low());
        let own = match kind {
            AgentKind::Opencode | AgentKind::Claude => String::new(),
            AgentKind::Codex => "prices.small = { input = 1, output = 5 }".to_owned(),
            // The adapter tells nothing of its retries, which take minutes.
            AgentKind::Acp => "command = ['claude-agent-acp']\nenv.CLAUDE_CODE_MAX_RETRIES = '0'".to_owned(),
            AgentKind::Command => {
                let agent = in_repository("crates/sluice/tests/real_parts/small_agent.py");
                format!("command = {}", json!([on_path("python3"), agent, self.model.url]))
            }
        };
        self.config(&format!("kind = '{kind}'\nmodels.low = '{low}'\n{own}\n{more}"));
    }

    /// Writes config.toml, with exactly this as the agent's table.
    pub fn config(&self, table: &str) {
        self.sandbox.write(self.sandbox.home.join("config.toml"), format!("agent = 'it'\n[agents.it]\n{table}"));
    }

    /// Writes the pipeline `p`. Its node `a` has this prompt and these keys, and must leave `a.md`.
    pub fn node(&self, prompt: &str, keys: &str) {
        let node = format!("[[node]]\nid = 'a'\noutputs = ['a.md']\nprompt = '''\n{prompt}\n'''\n{keys}");
        self.sandbox.write("p/pipeline.toml", node);
    }

    /// A program that finds the installed runtimes, sluice and the scripted model, and nothing of the machine's own.
    pub fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = self.sandbox.program(program, args);
        let beside = |program: std::path::PathBuf| program.parent().unwrap().to_owned();
        let bin = self.sandbox.root.join("bin");
        if fs::create_dir(&bin).is_ok() {
            std::os::unix::fs::symlink(on_path("node"), bin.join("node")).unwrap();
        }
        let tools = installed("agents/node_modules/.bin");
        let path = [tools, beside(env!("CARGO_BIN_EXE_sluice").into()), bin, "/usr/bin".into(), "/bin".into()];
        command.env("PATH", std::env::join_paths(path).unwrap());
        command.env("OPENCODE_CONFIG", self.sandbox.root.join("fake.json")).env("npm_config_offline", "true");
        for what in ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"] {
            command.env(format!("OPENCODE_DISABLE_{what}"), "1");
        }
        command
            .env("ANTHROPIC_BASE_URL", &self.model.url)
            .envs([("ANTHROPIC_API_KEY", "dummy"), ("FAKE_KEY", "dummy")]);
        command.envs([("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"), ("DISABLE_AUTOUPDATER", "1")]);
        command
    }

    pub fn start(&self, args: &[&str]) -> Background {
        Background::start(&mut self.program(env!("CARGO_BIN_EXE_sluice"), args))
    }

    /// Runs sluice to its end, which must leave no process behind.
    #[track_caller]
    pub fn sluice(&self, args: &[&str]) -> Ran {
        let ran = self.start(args).wait();
        assert_eq!(self.processes(), [], "{ran:?}");
        ran
    }

    #[track_caller]
    pub fn run(&self) -> Ran {
        self.sluice(&["run", "p", "--json"])
    }

    pub fn log(&self) -> Ran {
        self.sandbox.sluice(&["logs", "p", "a"])
    }

    /// The id and command line of each live process that descends from this sandbox.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let own = format!("SLUICE_HOME={}\0", self.sandbox.home.display());
        let read = |pid, file| {
            fs::read(format!("/proc/{pid}/{file}")).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        let pids =
            fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let pids = pids.filter(|pid| read(*pid, "environ").is_ok_and(|environment| environment.contains(&own)));
        pids.filter_map(|pid| Some((pid, read(pid, "cmdline").ok()?.replace('\0', " ")))).collect()
    }

    /// Makes the project a repository, with all that it holds in one commit.
    pub fn commit(&self) {
        self.sandbox.write(self.sandbox.root.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
        self.sandbox.sh("git init -q -b main && git add -A && git commit -q -m first");
    }

    pub fn has(&self, file: &str) -> bool {
        self.sandbox.project.join(file).exists()
    }

    /// The calls that the model answered, and so charged for.
    pub fn answers(&self) -> Vec<Value> {
        self.model.calls().into_iter().filter(|call| call["step"] == "say" || call["step"] == "tool").collect()
    }

    #[track_caller]
    pub fn assert_every_token_is_counted(&self, manifest: &Value) {
        assert_eq!(manifest["budget"]["tokensUsed"], TOKENS_A_CALL * self.answers().len() as u64, "{manifest}");
    }
}
