//! What is particular to OpenCode: a daemon that is shared, can die or be out of reach, and has sessions within sessions.

use std::fs;
use std::io::Write;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use sluice_core::agent::AgentKind;

use crate::background::{Background, until};
use crate::rig::Rig;

const PASSWORD: &str = "made-up-password";

fn rig() -> Rig {
    Rig::new(AgentKind::Opencode)
}

fn daemons(rig: &Rig) -> Vec<i32> {
    let is_daemon = |line: &str| line.contains("opencode serve") && !line.starts_with("/bin/sh");
    rig.processes().into_iter().filter(|(_, line)| is_daemon(line)).map(|(pid, _)| pid).collect()
}

fn log_file(rig: &Rig) -> std::path::PathBuf {
    rig.sandbox.root.join(".local/share/opencode/log/opencode.log")
}

/// A node whose one command waits for the file `go`.
fn waiting_node(rig: &Rig) {
    rig.sandbox.write("wait.sh", "touch began; until [ -e go ]; do sleep 0.1; done");
    rig.node("@shell sh wait.sh\n@shell cp done.md a.md", "max_resume = 0\ncommands = ['sh wait.sh']");
}

#[test]
fn the_clarify_story_of_the_feature_pipeline() {
    let rig = rig();
    rig.configure("commands = ['sh *']");
    fs::write(&rig.model.script, "@shell sh \"$SLUICE_PIPELINE_DIR/stand-in.sh\"").unwrap();
    rig.sandbox.write("design/login/brief.md", "Log in.").write("design/login/android/form.md", "A form.");
    let first = rig.sluice(&["run", "feature", "-p", "feature=login", "--json"]).exits(3).json();
    let status = |manifest: &serde_json::Value, node: &str| manifest["nodeStates"][node]["status"].clone();
    assert_eq!(
        ["ui-spec-ios", "ui-tasks-ios", "ui-tasks-android"].map(|node| status(&first, node)),
        ["gated", "gated", "success"]
    );
    assert_eq!(first["nodeStates"]["A03-android"]["resumeCount"], 1);
    rig.assert_every_token_is_counted(&first);

    rig.sandbox.write("design/login/ios/form.md", "A form.");
    let calls = rig.answers().len();
    let rerun =
        ["rerun", "feature", "A02-ios", "-p", "feature=login", "--phase", "spec", "--note", "The design is in."];
    rig.sluice(&rerun).exits(0).says("specs/login/ios/visual-spec.md").says("phase plan is left to do");
    let since = &rig.answers()[calls..];
    assert_eq!(since.len(), 6, "A02, A03 and the UI spec, two calls each");
    assert!(since.iter().all(|call| !call["prompts"].to_string().contains("login/android")));
    assert!(since[0]["prompts"].to_string().contains("The design is in."));

    let last = rig.sluice(&["run", "feature", "-p", "feature=login", "--json"]).exits(0).json();
    let dispatched = last["dispatched"].as_array().unwrap();
    assert!(
        dispatched.contains(&json!("ui-tasks-ios"))
            && dispatched.iter().all(|id| id.as_str().unwrap().ends_with("-ios"))
    );
}

#[test]
fn nodes_share_one_daemon_and_each_sees_its_own_variables_but_no_secret() {
    let rig = rig();
    rig.sandbox
        .write("go.sh", "env > $SLUICE_NODE.env; until [ -e go ]; do sleep 0.1; done; cp done.md $SLUICE_OUTPUT");
    let node = "id = '{{.n}}'\nmatrix.n = ['x', 'y']\noutputs = ['{{.n}}.md']\ncommands = ['sh *']\nprompt = '@shell sh go.sh'";
    rig.sandbox.write("p/pipeline.toml", format!("[[node]]\n{node}"));
    let mut command = rig.program(env!("CARGO_BIN_EXE_sluice"), &["run", "p"]);
    command.env("GITHUB_TOKEN", "made-up-token");
    let mut sluice = Background::start(&mut command);
    sluice.until("both began", || rig.has("x.env") && rig.has("y.env"));
    assert_eq!(daemons(&rig).len(), 1);
    rig.sandbox.write("go", "");
    sluice.wait().exits(0);
    for node in ["x", "y"] {
        let env = rig.sandbox.read(format!("{node}.env"));
        assert!(env.contains(&format!("\nn={node}\n")) && env.contains("OPENCODE_SERVER_PASSWORD=\n"), "{env}");
        assert!(!env.contains("made-up-token"));
    }
    let offered = rig.answers()[0]["tools"].to_string();
    assert!(offered.contains("bash") && !offered.contains("question") && !offered.contains("webfetch"), "{offered}");
}

#[test]
fn a_child_session_is_charged_for_and_bound_by_the_same_commands() {
    let rig = rig();
    rig.sandbox.write("build.sh", "touch built");
    let task = json!({ "description": "d", "subagent_type": "general", "prompt": "@shell sh build.sh\n@shell cp done.md a.md" });
    rig.node(&format!("@tool task {task}"), "max_resume = 0");
    let manifest = rig.run().exits(0).json();
    assert_eq!(rig.answers().len(), 5);
    rig.assert_every_token_is_counted(&manifest);
    assert!(!rig.has("built"));
    rig.log().says("`sh build.sh` was denied");
}

#[test]
fn a_model_that_is_unknown_or_has_no_price_is_refused_before_anything_starts() {
    let rig = rig();
    rig.node("@shell cp done.md a.md", "model = 'fake/smal'");
    rig.run().exits(2).says("did you mean `fake/small`?");
    rig.node("@shell cp done.md a.md", "model = 'fake/large'");
    let limited = ["run", "p", "--max-cost", "1", "--json"];
    rig.sluice(&limited).exits(2).says("the price of `fake/large` is not known");
    assert_eq!(rig.model.calls().len(), 0);

    rig.configure("prices.'fake/large' = { input = 10, output = 50 }");
    assert_eq!(rig.sluice(&limited).exits(0).json()["budget"]["costUsed"], 0.004);
}

#[test]
fn a_prompt_that_never_starts_ends_on_its_error() {
    let rig = rig();
    // The check finds the persona in the project, but git keeps it out of the worktree.
    rig.sandbox
        .write(".opencode/agents/poet.md", "---\ndescription: Verse\n---\nRhyme.")
        .write(".gitignore", ".opencode");
    let node = "{ id = 'a', prompt = 'Write.', subagent = 'poet', max_resume = 0 }";
    rig.sandbox.write("p/pipeline.toml", format!("isolation = 'worktree'\nnode = [{node}]"));
    rig.commit();
    rig.run().exits(1).says("Agent not found");
}

#[test]
fn two_runs_can_be_the_first_ever_to_start_it() {
    let rig = rig();
    rig.sandbox.write("p/pipeline.toml", "[[node]]\nid = 'a'\nprompt = '@shell cp done.md {{index .Outputs 0}}'");
    for mut sluice in ["one", "two"].map(|name| rig.start(&["run", "p", "--name", name])) {
        sluice.wait().exits(0);
    }
}

#[test]
fn after_a_crash_a_new_daemon_goes_on_with_the_same_prompt() {
    let rig = rig();
    waiting_node(&rig);
    let mut sluice = rig.start(&["run", "p", "--json"]);
    sluice.until("the command began", || rig.has("began"));
    kill_process(Pid::from_raw(daemons(&rig)[0]).unwrap(), Signal::KILL).unwrap();
    assert_eq!(sluice.wait().exits(0).json()["nodeStates"]["a"]["resumeCount"], 0);
    assert_eq!(rig.answers().last().unwrap()["prompts"].as_array().unwrap().len(), 1);
    assert_eq!(rig.processes(), []);
    rig.log().says("the OpenCode daemon died");
}

#[test]
fn the_daemon_does_not_outlive_a_sluice_that_is_killed() {
    let rig = rig();
    rig.node("@hang", "");
    let mut sluice = rig.start(&["run", "p"]);
    sluice.until("the model was called", || !rig.model.calls().is_empty());
    sluice.signal(Signal::KILL);
    until("the daemon was gone", || rig.processes().is_empty());
    assert_eq!(fs::read_dir(rig.sandbox.home.join("state/opencode")).unwrap().count(), 0);
}

#[test]
fn a_fatal_line_in_the_log_ends_only_the_session_that_it_names() {
    let rig = rig();
    rig.node("@hang", "max_resume = 0\nstale_after = '40s'");
    let mut sluice = rig.start(&["run", "p", "--json"]);
    sluice.until("the model was called", || !rig.model.calls().is_empty());
    let lines =
        "level=ERROR session.id=ses_other No context found for instance\nlevel=WARN plugin initialization failed\n";
    fs::File::options().append(true).open(log_file(&rig)).unwrap().write_all(lines.as_bytes()).unwrap();
    sluice.wait().exits(1).says("its log has a fatal error: level=WARN plugin initialization failed");
}

/// Stands between sluice and a daemon, to break every connection and then refuse a few.
struct Relay {
    url: String,
    state: Arc<Mutex<(Vec<TcpStream>, usize)>>,
}

impl Relay {
    fn to(address: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = relay.state.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let (open, refusals) = &mut *state.lock().unwrap();
                if *refusals > 0 {
                    *refusals -= 1;
                    continue;
                }
                let far = TcpStream::connect(&address).unwrap();
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                }
                open.push(near);
            }
        });
        relay
    }

    fn fail(&self, refusals: usize) {
        let mut state = self.state.lock().unwrap();
        state.1 = refusals;
        state.0.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    fn refusals_left(&self) -> usize {
        self.state.lock().unwrap().1
    }
}

#[test]
fn a_users_daemon_that_is_out_of_reach_for_a_while_loses_nothing() {
    let rig = rig();
    let mut serve = rig.program("sh", &["-c", "exec opencode serve --hostname 127.0.0.1 --port 0 > listening"]);
    let mut daemon = Background::start(serve.env("OPENCODE_SERVER_PASSWORD", PASSWORD));
    let address = || Some(rig.sandbox.read("listening").split_once("http://")?.1.split_once('\n')?.0.to_owned());
    daemon.until("it was listening", || rig.has("listening") && address().is_some());
    let relay = Relay::to(address().unwrap());
    rig.config(&format!("kind = 'opencode'\nurl = '{}'\npassword_env = 'DAEMON_KEY'", relay.url));
    waiting_node(&rig);
    let start = |password| {
        let mut command = rig.program(env!("CARGO_BIN_EXE_sluice"), &["run", "p", "--json"]);
        command.env("DAEMON_KEY", password);
        Background::start(&mut command)
    };
    start("another-password").wait().exits(3).says("refused the password");

    let mut sluice = start(PASSWORD);
    sluice.until("the command began", || rig.has("began"));
    // First while the command runs; then while it ends and the next one asks for permission, unheard.
    relay.fail(2);
    sluice.until("it tried again", || relay.refusals_left() == 0);
    relay.fail(usize::MAX);
    rig.sandbox.write("go", "");
    sluice.until("the next command was called for", || rig.answers().len() == 2);
    relay.fail(0);
    let manifest = sluice.wait().exits(0).json();
    assert_eq!(rig.answers().len(), 3);
    rig.assert_every_token_is_counted(&manifest);
    assert_eq!(daemons(&rig).len(), 1, "the user's daemon must be left running");
}

#[test]
fn its_acp_server_works_too() {
    let rig = rig();
    rig.config("kind = 'acp'\ncommand = ['opencode', 'acp']\nmodels.low = 'fake/small'\nenv.OPENCODE_PERMISSION = '{\"bash\":\"ask\"}'");
    rig.node("@shell make all\n@resume-shell cp done.md a.md", "");
    assert_eq!(rig.run().exits(0).json()["nodeStates"]["a"]["resumeCount"], 1);
    assert!(rig.answers().iter().all(|call| call["model"] == "small" || call["tools"] == json!([])));
    assert!(rig.sandbox.read(".sluice/runs/p/attempts/a.1.log").contains("`make all` was denied"));
}
