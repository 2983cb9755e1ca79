//! `sluice run` and the commands around it, with shell scripts as agents.

mod chat;
mod crashes;
mod feature;
mod files;
mod limits;
mod people;
mod spending;

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

/// Runs a node's prompt as a script, up to the first heading that sluice added. `leave RATE [LINE]` writes its artifact.
const AGENT: &str = r#"
[agents.sh]
kind = "command"
command = ["sh", "-c", '''
leave() { printf -- '---\ncompletion: %s\n%s\n---\n' "$1" "${2-}" > "$SLUICE_OUTPUT"; }
prompt=$(cat)
eval "$(printf '%s\n' "$prompt" | sed '/^## /,$d')"
''']
"#;

/// A project whose pipeline `p` has these nodes, written as inline tables.
fn project(nodes: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.home.join("config.toml"), format!("agent = 'sh'\n{AGENT}"));
    sandbox.nodes(nodes);
    sandbox
}

impl Sandbox {
    fn nodes(&self, nodes: &str) -> &Self {
        self.write("p/pipeline.toml", format!("node = [{nodes}]"))
    }

    fn run_p(&self, more: &[&str]) -> Ran {
        self.sluice(&[&["run", "p", "--json"], more].concat())
    }
}

impl Ran {
    #[track_caller]
    fn started(self, nodes: &[&str]) -> Self {
        let mut started: Vec<String> = serde_json::from_value(self.json()["dispatched"].take()).unwrap();
        started.sort();
        assert_eq!(started, nodes, "\n{}", self.stderr);
        self
    }

    fn node(&self, id: &str) -> Value {
        self.json()["nodeStates"][id].take()
    }
}

const TWO: &str = "{ id = 'a', prompt = 'leave 100 \"saw: $(cat in)\"', inputs = ['in'], outputs = ['out/a.md'] },
    { id = 'b', prompt = 'leave 100 \"$(grep saw out/a.md)\"', depends_on = ['a'], outputs = ['out/b.md'] }";

#[test]
fn the_manifest_is_what_json_prints_and_a_run_with_nothing_to_do_leaves_it_alone() {
    let sandbox = project(TWO);
    let mut printed = sandbox.run_p(&[]).exits(0).started(&["a", "b"]).json();
    printed.as_object_mut().unwrap().remove("dispatched");
    let path = sandbox.project.join(".sluice/runs/p/run-manifest.json");
    assert_eq!(serde_json::from_str::<Value>(&sandbox.read(&path)).unwrap(), printed);
    assert_eq!(sandbox.sluice(&["status", "p", "--json"]).json(), printed);
    let state = &printed["nodeStates"]["a"];
    assert_eq!(
        json!([printed["version"], printed["status"], state["status"], state["completionRate"], state["resumeCount"]]),
        json!([1, "success", "success", 100, 0])
    );
    assert!(state["sessionID"].is_string() && state["lastProgressAt"].is_string() && state["lastLineCount"] == 4);

    let written = || path.metadata().unwrap().modified().unwrap();
    let before = written();
    sandbox.run_p(&[]).exits(0).started(&[]);
    assert_eq!(written(), before);
}

#[test]
fn an_agent_that_says_done_and_writes_nothing_fails_the_run_whatever_else_finishes() {
    let sandbox = project(
        "{ id = 'liar', prompt = 'echo DONE', outputs = ['x.md'] }, { id = 'next', run = 'touch ran', depends_on = ['liar'] },
         { id = 'other', run = 'true' }",
    );
    let ran = sandbox.sluice(&["run", "p"]).exits(1).says("liar: stuck: x.md is missing").says("sluice logs p liar");
    assert!(ran.stdout.ends_with("Continue with: sluice run p\n"), "{}", ran.stdout);
    assert!(!sandbox.project.join("ran").exists());
    assert_eq!(
        sandbox.sluice(&["logs", "p", "liar"]).stdout,
        "DONE\n[sluice] attempt 2\nDONE\n[sluice] attempt 3\nDONE\n"
    );
    sandbox.sluice(&["status"]).says("1 success, 1 failed, 1 blocked");
}

#[test]
fn the_next_attempt_is_told_what_was_wrong_and_what_verify_printed() {
    let sandbox = project(
        r#"{ id = 'a', outputs = ['a.md'], verify = 'test -e ok || { echo no ok file; false; }', prompt = '''
case $SLUICE_ATTEMPT in 1) leave 100 'bad: [';; 2) leave 100;; *) leave 100; touch ok;; esac
printf '%s' "$prompt" > "told$SLUICE_ATTEMPT"; echo "$SLUICE_SESSION" >> sessions''' }"#,
    );
    assert_eq!(sandbox.run_p(&[]).exits(0).node("a")["resumeCount"], 2);
    assert!(sandbox.read("told2").contains("a.md: line "), "{}", sandbox.read("told2"));
    assert!(sandbox.read("told3").contains("no ok file"));
    assert_eq!(sandbox.sluice(&["logs", "p", "a", "--prompt"]).stdout.trim(), sandbox.read("told3"));
    let sessions = sandbox.read("sessions");
    assert!(sessions.starts_with("ses_") && sessions.lines().all(|line| sessions.starts_with(line)), "{sessions}");
}

#[test]
fn a_parameter_is_a_variable_and_never_shell_text() {
    let sandbox = Sandbox::new();
    let pipeline = "params = { v = {}, list = { default = ['a b', 'c'] } }\nnode = [{ id = 'a', run = 'printf \"%s|%s\" \"$v\" \"$list\" > got; false' }]";
    let ran = sandbox.write("p/pipeline.toml", pipeline).sluice(&["run", "p", "-p", "v=$(touch x); 'q' /"]).exits(1);
    assert_eq!(sandbox.read("got"), "$(touch x); 'q' /|a b\nc");
    let again = ran.stdout.rsplit_once("Continue with: sluice ").unwrap().1;
    sandbox
        .write("got", "")
        .finish(&mut sandbox.program("sh", &["-c", &format!("\"$0\" {again}"), env!("CARGO_BIN_EXE_sluice")]))
        .exits(1);
    assert_eq!(sandbox.read("got"), "$(touch x); 'q' /|a b\nc");
    assert!(!sandbox.project.join("x").exists());
    assert_eq!(sandbox.project.join(".sluice/runs").read_dir().unwrap().count(), 1);
}

#[test]
fn other_values_never_continue_a_run_of_the_same_name() {
    let sandbox = Sandbox::new();
    sandbox.write("p/pipeline.toml", "params = { x = {}, y = {} }\nnode = [{ id = 'a', run = 'true' }]");
    sandbox.run_p(&["-p", "x=a-b", "-p", "y=c"]).exits(0);
    sandbox.run_p(&["-p", "x=a", "-p", "y=b-c"]).exits(2).says("--name");
    std::fs::remove_dir_all(sandbox.home.join("state")).unwrap();
    sandbox.run_p(&["-p", "x=a", "-p", "y=b-c"]).exits(2).says("--name");
    sandbox.run_p(&["-p", "x=a", "-p", "y=b-c", "--name", "other"]).exits(0).started(&["a"]);
}

#[test]
fn a_huge_prompt_is_no_argument_and_a_huge_parameter_is_refused_by_name() {
    let sandbox = project(&format!(
        "{{ id = 'a', prompt = \"leave 100; echo ${{#prompt}} > size\\n## {}\" }}",
        "x".repeat(300_000)
    ));
    sandbox.run_p(&[]).exits(0);
    assert!(sandbox.read("size").trim().parse::<u32>().unwrap() > 300_000);
    let pipeline =
        format!("params.wide = {{ default = '{}' }}\nnode = [{{ id = 'a', run = 'true' }}]", "x".repeat(140_000));
    sandbox.write("p/pipeline.toml", pipeline).run_p(&[]).exits(1).says("`wide` is over the 128 KiB");
}

#[test]
fn a_flood_of_binary_output_is_capped_and_no_escape_reaches_the_terminal() {
    let sandbox = project(
        r#"{ id = 'a', run = 'head -c 20000000 /dev/urandom; printf "\n\033]0;title\007\033[2Jthe end\n"', verify = 'printf "\033[31mred"; false' }"#,
    );
    let (ran, logs) =
        (sandbox.sluice(&["run", "p"]).exits(1).says("red"), sandbox.sluice(&["logs", "p", "a"]).says("the end"));
    assert!(![ran.stdout, ran.stderr, logs.stdout].concat().contains(|c: char| c.is_control() && c != '\n'));
    assert!(sandbox.project.join(".sluice/runs/p/attempts/a.1.log").metadata().unwrap().len() <= 8 << 20);
}

#[test]
fn a_node_starts_as_soon_as_it_can_unless_there_is_a_barrier() {
    let sandbox = project(
        "{ id = 'slow', run = 'cat latch' }, { id = 'a', run = 'true' }, { id = 'b', run = 'true', depends_on = ['a'] }",
    );
    let latch = sandbox.latch("latch");
    let mut run = sandbox.spawn(&["run", "p"]);
    run.says("success  b");
    drop(latch.reached());
    run.wait().exits(0);

    let mut run = sandbox.spawn(&["run", "p", "--barrier", "--name", "batches"]);
    run.says("success  a");
    drop(latch.reached());
    run.says("success  slow").says("start  b").wait().exits(0);
}

#[test]
fn logs_follow_a_node_to_its_end() {
    let sandbox = project("{ id = 'a', run = 'echo first; cat latch; echo last' }");
    let (latch, mut run) = (sandbox.latch("latch"), sandbox.spawn(&["run", "p"]));
    let held = latch.reached();
    let mut logs = crate::background::Background::start(
        &mut sandbox.program("sh", &["-c", "\"$0\" logs p a -f >&2", env!("CARGO_BIN_EXE_sluice")]),
    );
    logs.says("first");
    drop(held);
    assert_eq!(logs.wait().exits(0).stderr, "first\nlast\n");
    run.wait().exits(0);
}
