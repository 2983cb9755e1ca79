//! A made-up working day on both fakes, with a sluice of its own in a scratch folder. `examples/day.rs` runs it.

mod people;

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use self::people::People;
use crate::github::{self, Github};
use crate::slack::{self, Slack};

const CONFIG: &str = r#"
agent = "script"

[agents.script]
kind = "command"
command = ["sh", "-c", 'exec sh "$HOME/agent.sh"']

# A real day is slower: two minutes between polls, and a minute in which to stop each round.
[sweep]
fast = "3s"

[workflows]
review-first-round.gates.approval.rule = [{ when = 'gate.kind == "plan"', mode = "run" }]
review-follow-up.gates.approval.rule = [{ when = 'gate.kind == "plan"', mode = "run" }]
address.gates.approval.rule = [{ when = 'gate.kind == "plan"', mode = "run" }]

[plugins.slack]
enabled = true
token_env = "SLACK_TOKEN"
extraction = { quiet = "0s", backlog = true }
"#;

pub struct Day {
    pub github: Github,
    pub slack: Slack,
    folder: PathBuf,
    people: People,
    daemon: Option<Child>,
}

impl Day {
    /// Plays the morning, up to the point where drafts and gates wait for a person.
    pub fn begin(folder: &Path, sluice: &Path) -> Self {
        let folder = folder.canonicalize().expect("the folder exists");
        let (github, slack) = (Github::start(&folder.join("github")), Slack::start());
        // Polling every few seconds would use a real quota up.
        github.hub().points_limit = u64::from(u32::MAX);
        let people = People::last_week(&github, &slack);
        let day = Self { github, slack, folder, people, daemon: None };
        day.install(sluice);
        day.run(&["sweep"]);

        day.people.this_morning(&day.github, &day.slack);
        day.run(&["task", "new", "--title", "Plan the move to the new payment provider", "--prop", "priority=high"]);
        let task = day.run(&["task", "new", "--title", "Show the VAT on receipts", "--repo", people::SHOP]);
        day.run(&["start", task.trim()]);
        day.run(&["sweep"]);
        day.run(&["sweep"]);
        day
    }

    /// Starts the daemon, which stops when the day is dropped, and returns the cockpit's URL.
    pub fn serve(&mut self) -> String {
        let daemon = self.command(&["serve", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn();
        let output = self.daemon.insert(daemon.expect("sluice starts")).stdout.as_mut().unwrap();
        BufReader::new(output).lines().next().expect("sluice prints the cockpit's URL").unwrap()
    }

    /// Lets the other people answer what has been posted since the last call, and says what they did.
    pub fn go_on(&mut self) -> Vec<String> {
        // Nobody reads these, and a day can be long.
        self.github.server.take_log();
        self.slack.server.take_log();
        self.people.answer(&self.github, &self.slack)
    }

    /// A script that runs this day's sluice with the arguments that it is given.
    pub fn wrapper(&self) -> PathBuf {
        self.folder.join("sluice")
    }

    /// What a command prints. It must succeed.
    pub fn run(&self, args: &[&str]) -> String {
        let output = self.command(args).output().expect("sluice starts");
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        assert!(output.status.success(), "sluice {}:\n{stderr}{stdout}", args.join(" "));
        stdout
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("sh");
        command.arg(self.wrapper()).args(args).stdin(Stdio::null());
        command
    }

    fn install(&self, sluice: &Path) {
        let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
        let (home, sluice, github, slack) = (quoted(&self.folder), quoted(sluice), github::TOKEN, slack::TOKEN);
        let wrapper = format!(
            "#!/bin/sh\n# Nothing of your own set-up gets in: no token, no git settings, no agent.\ncd {home} || exit\n\
             exec env -i PATH=\"$PATH\" TERM=\"$TERM\" EDITOR=\"${{EDITOR:-vi}}\" HOME={home} SLUICE_HOME={home}/home \\\n  \
             GIT_CONFIG_NOSYSTEM=1 GITHUB_TOKEN={github} SLACK_TOKEN={slack} {sluice} \"$@\"\n"
        );
        fs::create_dir(self.folder.join("home")).unwrap();
        for (path, content) in [
            ("home/config.toml", format!("{CONFIG}api_url = \"{}\"\n\n{}", self.slack.api_url(), self.github.config())),
            (".gitconfig", self.github.gitconfig()),
            ("agent.sh", include_str!("agent.sh").to_owned()),
            ("sluice", wrapper),
        ] {
            fs::write(self.folder.join(path), content).unwrap();
        }
        fs::set_permissions(self.wrapper(), PermissionsExt::from_mode(0o755)).unwrap();
    }
}

impl Drop for Day {
    fn drop(&mut self) {
        if let Some(daemon) = &mut self.daemon {
            let _ = kill_process(Pid::from_child(daemon), Signal::TERM);
            let _ = daemon.wait();
        }
    }
}
