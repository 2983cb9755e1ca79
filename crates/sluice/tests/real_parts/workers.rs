//! Runs on workers, through a real Temporal server.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sluice_core::agent::AgentKind;

use crate::background::{Background, is_running};
use crate::fleet::Fleet;
use crate::repository::dispatched;
use crate::rig::{DONE, Rig};
use crate::sandbox::Sandbox;
use crate::tools::in_repository;

const FILES: [(&str, &str); 3] = [(".gitignore", "*.env\ndist/\n"), ("old/file", ""), ("lines", "1\n2\n3\n4\n5\n")];

const MIXED: &str = r#"
[[node]]
id = "plan"
prompt = "A private wish."
inputs = ["a.env"]
outputs = ["docs/plän one.md"]
verify = "grep -q second docs/*.md"

[[node]]
id = "part-{{.n}}"
matrix = { n = ["1", "3", "5"] }
depends_on = ["plan"]
run = 'mkdir -p dist; grep env docs/*.md > dist/$n; git status -s lines new; sh "$SLUICE_PIPELINE_DIR/tool.sh"; seq 3000'
outputs = ["dist/{{.n}}"]

[[node]]
id = "tidy"
depends_on = ["part-*"]
run = 'rm -r old; cat dist/* lines new > all; chmod +x all; ln -s all link'

[[node]]
id = "here"
queue = "local"
depends_on = ["tidy"]
run = 'echo "${WORKER-no worker}" > where'
"#;

const PLANNER: &str = r#"
echo '{"usage":{"tokens":100,"cost":0.25}}'
echo "${WORKER-} $PWD $SLUICE_MODEL" >> "${ROOT-$HOME}/planners"
if test -e "$SLUICE_OUTPUT"; then echo second >> "$SLUICE_OUTPUT"; else done_with "env: $(cat a.env)"; fi
"#;

#[test]
fn three_workers_give_the_results_of_a_local_run() {
    let (fleet, local) = (Fleet::new(&FILES, PLANNER), Sandbox::repository(&FILES));
    for sandbox in [&fleet.sandbox, local.script_agent(PLANNER)] {
        sandbox.write("a.env", "key").write("b.env", "unsent").write("new", "untracked\n").sh("echo 6 >> lines");
        sandbox.write("../p/pipeline.toml", MIXED).write("../p/tool.sh", "echo tool > tool-$n");
    }
    let _workers = ["a", "b", "c"].map(|name| fleet.worker(name, &["-j", "1"]));
    let there = fleet.sandbox.finish(&mut fleet.run(&["../p"])).exits(0).json();
    let here = local.sluice(&["run", "../p", "--json"]).exits(0).json();

    let tree = "find . -name .git -prune -o -name .sluice -prune -o -print | sort | while read -r f; do
                  ls -ld \"$f\" | cut -c1-4; echo \"$f\"; test -d \"$f\" || cat \"$f\"; done; git status -s";
    assert_eq!(fleet.sandbox.sh(tree), local.sh(tree));
    assert_eq!((&there["budget"], &there["nodeStates"]["plan"]["resumeCount"]), (&here["budget"], &Value::from(1)));
    let log = |sandbox: &Sandbox| sandbox.sh("grep -v '^.sluice. on the worker' .sluice/runs/p/attempts/part-3.1.log");
    assert_eq!(log(&fleet.sandbox), log(&local));
    // The resume found the same worker and directory, and that worker's own model.
    let planners = fleet.sandbox.sh("uniq -c ../planners");
    assert!(planners.trim().starts_with("2 ") && planners.contains("model-of-"), "{planners}");

    assert_eq!(fleet.remote_refs(), "");
    assert_eq!(
        fleet.sandbox.sh("git -C ../remote.git cat-file --batch-all-objects --batch | grep -a unsent || true"),
        ""
    );
    let listed: Value = serde_json::from_str(&fleet.temporal(&["workflow", "list", "-o", "json"])).unwrap();
    let mut ids =
        listed.as_array().unwrap().iter().map(|workflow| workflow["execution"]["workflowId"].as_str().unwrap());
    let plan = ids.find(|id| id.starts_with("p/plan/")).unwrap();
    let history = fleet.temporal(&["workflow", "show", "--detailed", "-w", plan]);
    assert!(history.contains("refs/sluice/") && !history.contains("private wish"), "{history}");
}

#[test]
fn an_isolated_migration_runs_on_the_workers_of_the_configuration() {
    let names: Vec<String> = (0..9).map(|number| format!("app/src/{number}.py")).collect();
    let files: Vec<_> = names.iter().map(|name| (&**name, "old\n")).collect();
    let fleet = Fleet::new(&files, r#"echo new > "$file"; echo "$WORKER" >> "$ROOT/log"; done_with"#);
    let _workers = ["a", "b", "c"].map(|name| fleet.worker(name, &["-j", "2"]));
    let sandbox = &fleet.sandbox;
    fleet.configure();
    let before = sandbox.checkout();
    let params = ["-p", "change=Renew.", "-p", "test=! grep -r old src", "-p", "files=src/*"];
    sandbox.finish(fleet.sluice(&["-C", "app", "run", "migrate", "--name", "m"]).args(params)).exits(0);
    assert_eq!(sandbox.sh("git diff --name-only main sluice/m"), names.join("\n"));
    assert_eq!(sandbox.sh("grep -c '[abc]' ../log"), "9");
    assert_eq!((sandbox.checkout(), sandbox.worktree_count(), &*fleet.remote_refs()), (before, 0, ""));
}

#[test]
fn a_turn_on_a_worker_sees_the_branches_it_names_and_its_commits_come_back() {
    let agent = r#"git for-each-ref --format='%(refname:short)' refs/heads > branches; git show base:old > copy
                   git add -A; git -c user.name=W -c user.email=w@example.com commit -qm "On $WORKER"
                   done_with 'summary: Did it.'"#;
    let (fleet, intent) = (Fleet::new(&[], agent), "summary = 'x'\nprovider = 'any'\nprompt = 'prompt.md.tmpl'");
    let (_worker, sandbox) = (fleet.worker("a", &[]), &fleet.sandbox);
    sandbox.sh(
        "git switch -qc base; echo old > old; git add old; git commit -qm old; git switch -q main; git branch unsent",
    );
    sandbox.write("../home/profile/intents/work/intent.toml", intent);
    sandbox.write("../home/profile/intents/work/prompt.md.tmpl", "Compare with base...HEAD.");
    fleet.configure();
    sandbox.sluice(&["workspace", "add", "."]).exits(0);
    sandbox.finish(&mut fleet.sluice(&["work", "workspace:1"])).exits(0).says("Did it.");
    assert_eq!(sandbox.sh("git log --format=%s; git status -s; cat copy"), "On a\nfirst\nold");
    assert!(!sandbox.read("branches").contains("unsent"));
}

#[test]
fn a_real_runtime_that_only_the_worker_has_resumes_its_session_there() {
    let step = "cp next.md a.md && cp done.md next.md";
    let node =
        format!("[[node]]\nid = 'a'\noutputs = ['a.md']\nprompt = '''\n@shell {step}\n@resume-shell {step}\n'''");
    let files = [("p/pipeline.toml", &*node), ("done.md", DONE), ("next.md", "---\ncompletion: 50\n---\n")];
    for kind in [AgentKind::Claude, AgentKind::Opencode] {
        let (fleet, rig) = (Fleet::new(&files, ""), Rig::new(kind));
        fleet.sandbox.write("../home/config.toml", format!("agent = 'it'\n[agents.it]\nkind = '{kind}'"));
        let program = in_repository("crates/sluice-worker/target/debug/sluice-worker");
        let mut worker =
            Background::start(&mut rig.program(program.to_str().unwrap(), &["--temporal", &fleet.address()]));
        rig.assert_every_token_is_counted(&fleet.sandbox.finish(&mut fleet.run(&["p"])).exits(0).json());
        assert_eq!(fleet.sandbox.read("a.md"), DONE);

        let last = rig.answers().pop().unwrap();
        let prompts: Vec<&str> = last["prompts"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
        assert!(
            prompts.iter().any(|prompt| prompt.contains(step)) && !prompts.last().unwrap().contains(step),
            "{prompts:?}"
        );
        worker.signal(Signal::TERM).exits(0);
        assert_eq!(rig.processes(), []);
    }
}

/// A run of three nodes in a row, whose second is under way on the worker `a`.
struct MidRun {
    run: Background,
    a: Background,
    held: Option<std::fs::File>,
    fleet: Fleet,
}

impl MidRun {
    fn start(args: &[&str]) -> Self {
        let agent = r#"echo "$SLUICE_NODE-$WORKER" >> "$ROOT/log"
                       if [ "$SLUICE_NODE" = second ]; then
                         echo $$ > "$ROOT/pid"; echo begun >> partial; echo '{"usage":{"tokens":700}}'; echo at work
                         cat "$ROOT/$WORKER.latch"
                       fi
                       done_with "by: $WORKER""#;
        let pipeline = r#"defaults = { prompt = "Go.", max_resume = 0 }
                          node = [{ id = "first" }, { id = "second", depends_on = ["first"], outputs = ["second.md"] },
                                  { id = "third", depends_on = ["second"] }]"#;
        let fleet = Fleet::new(&[("p/pipeline.toml", pipeline)], agent);
        fleet.sandbox.sh("mkfifo ../a.latch ../b.latch");
        let (a, run) = (fleet.worker("a", &[]), Background::start(fleet.run(&["p"]).args(args)));
        Self { run, a, held: Some(fleet.hold("a")), fleet }
    }

    /// Waits until a heartbeat has brought the agent's output.
    fn hear(&self) {
        self.fleet.sandbox.sh("until grep -qs 'at work' .sluice/runs/p/attempts/second.1.log; do sleep 0.1; done");
    }

    /// The run succeeds, having made these attempts and no others.
    #[track_caller]
    fn ends_with(mut self, attempts: &str) -> Value {
        self.held = None;
        let manifest = self.run.wait().exits(0).json();
        assert_eq!(self.fleet.sandbox.sh("xargs < ../log"), attempts);
        assert_eq!(self.fleet.remote_refs(), "");
        let last = attempts.split(' ').rfind(|attempt| attempt.starts_with("second-")).unwrap();
        assert!(self.fleet.sandbox.read("second.md").contains(&last.replace("second-", "by: ")));
        manifest
    }

    fn agent_is_running(&self) -> bool {
        is_running(&self.fleet.sandbox.read("../pid"))
    }
}

#[test]
fn a_killed_workers_attempt_moves_on_and_does_not_count() {
    let mut mid = MidRun::start(&[]);
    mid.hear();
    let (_b, orphan) = (mid.fleet.worker("b", &[]), mid.fleet.sandbox.read("../pid"));
    mid.a.signal(Signal::KILL);
    let held = mid.fleet.hold("b");
    mid.run.says("was lost");
    // A worker that starts again ends what it left running.
    mid.fleet.worker("a", &[]).signal(Signal::TERM).exits(0);
    assert!(!is_running(&orphan));
    drop(held);
    assert_eq!(mid.ends_with("first-a second-a second-b third-b")["budget"]["tokensUsed"], 1400);
}

#[test]
fn a_worker_that_is_shut_down_hands_its_attempt_back() {
    let mut mid = MidRun::start(&[]);
    mid.a.signal(Signal::TERM).exits(0).says("handed back");
    assert!(!mid.agent_is_running());
    let _b = mid.fleet.worker("b", &[]);
    drop(mid.fleet.hold("b"));
    mid.ends_with("first-a second-a second-b third-b");
}

#[test]
fn a_run_that_is_killed_takes_up_the_attempt_that_went_on_without_it() {
    for finishes_meanwhile in [false, true] {
        let mut mid = MidRun::start(&[]);
        mid.hear();
        mid.run.signal(Signal::KILL);
        if finishes_meanwhile {
            mid.held = None;
            mid.a.says("finished p/second/");
        }
        mid.run = Background::start(&mut mid.fleet.run(&["p"]));
        mid.run.says("second");
        assert_eq!(mid.ends_with("first-a second-a third-a")["budget"]["tokensUsed"], 700);
    }
}

#[test]
fn a_restart_of_the_server_repeats_no_finished_node() {
    let mut mid = MidRun::start(&[]);
    mid.fleet.server = None;
    mid.run.says("cannot reach Temporal");
    // If the server is away for longer than a lease, the attempt is done again. Then it is not to wait.
    mid.fleet.sandbox.sh("rm ../a.latch; touch ../a.latch");
    mid.held = None;
    mid.fleet.start_server();
    mid.run.wait().exits(0);
    assert_eq!(mid.fleet.sandbox.sh("sed '3{/second/d;}' ../log | xargs"), "first-a second-a third-a");
}

#[test]
fn the_late_result_of_a_paused_worker_is_ignored() {
    let mut mid = MidRun::start(&[]);
    let (_b, a) = (mid.fleet.worker("b", &[]), Pid::from_child(&mid.a.child));
    kill_process(a, Signal::STOP).unwrap();
    mid.held = None;
    mid.held = Some(mid.fleet.hold("b"));
    kill_process(a, Signal::CONT).unwrap();
    mid.a.says("its result is ignored").signal(Signal::TERM);
    mid.ends_with("first-a second-a second-b third-b");
}

#[test]
fn a_stop_ends_the_remote_attempt_and_brings_back_its_work() {
    let mut mid = MidRun::start(&[]);
    mid.fleet.sandbox.sluice(&["stop", "p"]).exits(0);
    mid.run.wait().exits(130);
    assert_eq!((mid.agent_is_running(), &*mid.fleet.sandbox.read("partial")), (false, "begun\n"));
    assert_eq!(mid.fleet.remote_refs(), "");
}

#[test]
fn a_spent_budget_ends_the_remote_attempt() {
    let mut mid = MidRun::start(&["--max-tokens", "500"]);
    assert_eq!(mid.run.wait().exits(3).json()["budget"]["tokensUsed"], 700);
    assert!(!mid.agent_is_running());
}

#[test]
fn workers_hold_an_attempt_to_the_budget_while_its_run_is_dead() {
    let agent = r#"spend() { echo '{"usage":{"tokens":400}}'; }
                   spend; [ "$SLUICE_NODE" = first ] && done_with && exit
                   echo $$ > "$ROOT/pid"; echo "$WORKER" > partial; echo at work
                   cat "$ROOT/$WORKER.latch"; spend; sleep 1000"#;
    let pipeline =
        r#"node = [{ id = "first", prompt = "Go." }, { id = "second", prompt = "Go.", depends_on = ["first"] }]"#;
    for changes_worker in [false, true] {
        let fleet = Fleet::new(&[("p/pipeline.toml", pipeline)], agent);
        fleet.sandbox.sh("mkfifo ../a.latch ../b.latch");
        // The second node is handed 600 tokens, which its second spending passes.
        let start = || Background::start(&mut fleet.run(&["p", "--max-tokens", "1000"]));
        let (mut worker, mut run) = (fleet.worker("a", &[]), start());
        let held = fleet.hold("a");
        fleet.sandbox.sh("until grep -qs 'at work' .sluice/runs/p/attempts/second.1.log; do sleep 0.1; done");
        run.signal(Signal::KILL);
        if changes_worker {
            worker.signal(Signal::TERM).says("handed back");
            worker = fleet.worker("b", &[]);
        }
        drop(held);
        worker.says("finished p/second/");
        if !changes_worker {
            assert!(!is_running(&fleet.sandbox.read("../pid")));
            assert_eq!(start().wait().exits(3).json()["budget"]["tokensUsed"], 1200);
            assert_eq!(fleet.sandbox.read("partial"), "a\n");
        }
    }
}

#[test]
fn a_node_waits_for_a_worker_of_its_queue() {
    let pipeline = r#"node = [{ id = "app", queue = "mac", run = "echo $WORKER > built" }]"#;
    let fleet = Fleet::new(&[("p/pipeline.toml", pipeline)], "");
    let (_linux, mut run) = (fleet.worker("linux", &[]), Background::start(&mut fleet.run(&["p"])));
    run.says("no worker is on the queue `mac`");
    let _mac = fleet.worker("mac", &["--queue", "mac"]);
    assert_eq!((&*dispatched(&run.wait().exits(0)), &*fleet.sandbox.read("built")), ("app", "mac\n"));
}

#[test]
fn what_cannot_work_is_refused_before_anything_starts() {
    let mut fleet = Fleet::new(&[("p/pipeline.toml", "node = [{ id = 'a', run = 'true' }]")], "");
    let (address, sandbox) = (fleet.address(), &fleet.sandbox);
    let run = ["run", "p", "--temporal", &address];
    sandbox.finish(&mut fleet.sluice(&run)).exits(2).says("--git-remote");
    sandbox.finish(fleet.sluice(&run).args(["--git-remote", "../nowhere"])).exits(2).says("cannot use the git remote");
    sandbox.finish(sandbox.command(&run).args(["--git-remote", "../remote.git"])).exits(2).says("nor on PATH");
    sandbox.finish(fleet.run(&["p"]).env("TEMPORAL_NAMESPACE", "absent")).exits(2).says("absent");
    fleet.server = None;
    fleet.sandbox.finish(&mut fleet.run(&["p"])).exits(2).says("cannot reach Temporal");
}
