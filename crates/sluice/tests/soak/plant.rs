//! The thing under test: a home and a project on a small disk, a daemon, and a fake GitHub and Slack.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use sluice_fakes::github::{self, Github};
use sluice_fakes::server::Server;
use sluice_fakes::slack::{self, Slack};

use crate::sandbox::{Ran, Sandbox};

pub const CHANNEL: &str = "C0OPS";
pub const COLLEAGUE: &str = "U0ADA";

const CONFIG: &str = r#"
agent = "script"
sweep.fast = "1s"
turns.per_day = 1000000
notify = { desktop = false, command = 'cat >> "$HOME/notified"' }
drafts = { pace = "0s", confirm_after = "1s" }
plugins.slack.enabled = true
plugins.slack.extraction = { quiet = "0s", per_day = 1000000 }
agents.script.kind = "command"
agents.script.command = ["sh", "-c", '''
cat > /dev/null
[ -n "$SLUICE_OUTPUT" ] || exec echo '{"items": [], "closed": false, "language": "en"}'
sleep 0.3; printf -- '---\nstatus: complete\nsummary: Done.\n---\n' > "$SLUICE_OUTPUT"
''']
"#;

/// A task gets one turn in a worktree, and one notification when that ends. A pull request gets one comment, and
/// a thread one reply.
const WORKFLOWS: [(&str, &str); 5] = [
    (
        "work",
        r#"provider = "task"
        when = "task.captured_by_user"
        trigger.on = ["task_created"]
        limits.per_day = 1000000
        step = [{ use = "turn.start", intent = "work" }]"#,
    ),
    (
        "finish",
        r#"provider = "task"
        when = "task.captured_by_user"
        key = ["trigger.event.id"]
        trigger.on = ["turn_done", "turn_failed"]
        step = [{ use = "task.verb", verb = "done" }, { use = "notify.self" }]"#,
    ),
    (
        "tidy",
        r#"provider = "workspace"
        when = 'workspace.path_exists && workspace.newest_turn_state in ["done", "settled", "failed"]'
        step = [{ use = "workspace.remove" }]"#,
    ),
    (
        "greet",
        r#"provider = "github"
        when = 'pr.state == "OPEN"'
        key = ["unit.ref"]
        step = [{ use = "draft.propose", purpose = "greeting", delivery = "comment" }]
        gates.approval.rule = [{ when = 'draft.delivery == "comment"', mode = "send" }]"#,
    ),
    (
        "answer",
        r#"provider = "slack"
        when = "true"
        key = ["unit.ref"]
        step = [{ use = "draft.propose", purpose = "answer" }]
        gates.approval.rule = [{ when = 'draft.delivery == "message"', mode = "send" }]"#,
    ),
];

const GATED: &str = r#"
params.name = {}
node = [
    { id = "build", run = 'sleep 0.2' },
    { id = "ship", depends_on = ["build"], approval = "Ship it?", run = 'echo $name >> "$HOME/shipped"' },
]"#;

pub struct Plant {
    /// Its root is on the real disk, where scripts note what they did.
    pub sandbox: Sandbox,
    pub disk: PathBuf,
    pub github: Github,
    pub slack: Slack,
    pub daemon: Option<Child>,
    cockpit: String,
    faketime: String,
}

impl Plant {
    pub fn new(faketime: String) -> Self {
        let mut sandbox = Sandbox::new();
        let (root, disk) = (sandbox.root.clone(), sandbox.root.join("disk"));
        fs::create_dir(&disk).unwrap();
        mount(&["-t", "tmpfs", "-o", "size=256m", "soak", disk.to_str().unwrap()]);
        (sandbox.home, sandbox.project) = (disk.join("home"), disk.join("project"));
        let github = Github::start(&root.join("github"));
        github.repo("acme/api", &[("README.md", "# api\n")]);
        // It is polled 120 times as often as by default, which no hourly quota allows. Limits come as faults instead.
        github.hub().points_limit = u64::MAX;
        let slack = Slack::start();
        slack.channel(CHANNEL, "ops", &[COLLEAGUE]);

        sandbox.write(root.join(".gitconfig"), github.gitconfig()).write(root.join("clock"), "+0");
        let config = format!("{CONFIG}plugins.slack.api_url = '{}'\n{}", slack.api_url(), github.config());
        sandbox.write(sandbox.home.join("config.toml"), config);
        let profile = |path: &str, text: &str| _ = sandbox.write(sandbox.home.join("profile").join(path), text);
        for (name, manifest) in WORKFLOWS {
            profile(&format!("workflows/{name}/workflow.toml"), &format!("summary = '{name}'\n{manifest}"));
            profile(&format!("workflows/{name}/text.md.tmpl"), "{{.Unit}}");
        }
        profile(
            "intents/work/intent.toml",
            "summary = 'x'\nprovider = 'task'\nprompt = 'p'\nworkspace = 'author'\nsession.close_when_done = true",
        );
        profile("intents/work/p", "{{.Context}}");
        sandbox.write("gated/pipeline.toml", GATED);

        let mut plant = Self { sandbox, disk, github, slack, daemon: None, cockpit: String::new(), faketime };
        plant.sluice(&["profile", "check"]).exits(0);
        // All that follows the first read is news.
        plant.sluice(&["sweep"]).exits(0);
        plant.start();
        plant
    }

    pub fn servers(&self) -> [&Server; 2] {
        [&self.github.server, &self.slack.server]
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let binary = std::env::var("SLUICE").unwrap_or(env!("CARGO_BIN_EXE_sluice").to_owned());
        let mut command = self.sandbox.program(&binary, args);
        command.env("GITHUB_TOKEN", github::TOKEN).env("SLACK_USER_TOKEN", slack::TOKEN);
        command.env("LD_PRELOAD", &self.faketime).env("FAKETIME_TIMESTAMP_FILE", self.sandbox.root.join("clock"));
        command.envs(["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"].map(|name| (name, "1")));
        command
    }

    /// Whatever the disk is doing, a command ends by itself and does not panic.
    pub fn sluice(&self, args: &[&str]) -> Ran {
        let ran = self.sandbox.finish(&mut self.command(args));
        assert!(matches!(ran.status, Some(0..=3)), "{args:?}: {ran:?}");
        ran
    }

    pub fn list(&self, args: &[&str]) -> Vec<Value> {
        serde_json::from_value(self.sluice(&[args, &["--json"]].concat()).exits(0).json()).unwrap()
    }

    pub fn start(&mut self) {
        let log = File::options().create(true).append(true).open(self.sandbox.root.join("daemon.log")).unwrap();
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        let daemon = self.daemon.insert(command.stdout(Stdio::piped()).stderr(log).spawn().unwrap());
        let url = BufReader::new(daemon.stdout.take().unwrap()).lines().next();
        self.cockpit = url.expect("the daemon did not start").unwrap();
    }

    pub fn kill(&mut self) {
        if let Some(mut daemon) = self.daemon.take() {
            assert_eq!(daemon.try_wait().unwrap(), None, "the daemon ended by itself");
            daemon.kill().unwrap();
            daemon.wait().unwrap();
        }
    }

    /// The status that the cockpit answers with; none while the daemon is down. It hangs up on a stream.
    pub fn request(&self, line: &str, body: &str) -> Option<u16> {
        self.daemon.as_ref()?;
        let (host, token) = self.cockpit.trim_start_matches("http://").split_once("/?token=").unwrap();
        let (mut stream, mut answer) = (TcpStream::connect(host).unwrap(), String::new());
        let headers = format!("Host: {host}\r\nAuthorization: Bearer {token}\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{line} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
        stream.take(if line.ends_with("/live") { 12 } else { u64::MAX }).read_to_string(&mut answer).unwrap();
        answer[9..12].parse().ok()
    }

    /// The lines that scripts have added to a file.
    pub fn noted(&self, file: &str) -> Vec<String> {
        fs::read_to_string(self.sandbox.root.join(file)).unwrap_or_default().lines().map(str::to_owned).collect()
    }
}

impl Drop for Plant {
    fn drop(&mut self) {
        if let Some(mut daemon) = self.daemon.take() {
            let _ =
                rustix::process::kill_process(rustix::process::Pid::from_child(&daemon), rustix::process::Signal::TERM);
            let _ = daemon.wait();
        }
        if std::thread::panicking() {
            let log = self.noted("daemon.log");
            let failing = std::collections::BTreeSet::from_iter(
                log.iter().filter_map(|line| line.split_once("the provider ")).map(|(_, why)| format!("{why:.60}")),
            );
            println!("How providers failed: {failing:#?}");
            println!("The end of the daemon's log:\n{}", log[log.len().saturating_sub(60)..].join("\n"));
        }
        let _ = Command::new("umount").arg("--lazy").arg(&self.disk).status();
    }
}

pub fn mount(args: &[&str]) {
    assert!(Command::new("mount").args(args).status().unwrap().success(), "mount {args:?}");
}
