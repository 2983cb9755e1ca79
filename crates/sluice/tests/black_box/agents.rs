//! Attempts that go wrong, with scripts for agents: spend, quotas, the watchdog, processes, floods and secrets.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;
use sluice_engine::process::{ProcessId, stop_leftovers};

use crate::background::{Background, until};
use crate::sandbox::Sandbox;

const FINISH: &str = r#"printf -- '---\nstatus: complete\n---\n' > "$SLUICE_OUTPUT""#;
const RUN: [&str; 3] = ["run", "p", "--json"];

/// A pipeline `p` whose node `a` has these keys, and whose default agent is this script, of this kind.
fn project(kind: &str, script: &str, keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let config = format!("agent = 'it'\n[agents.it]\nkind = '{kind}'\ncommand = ['sh', 'agent.sh']");
    sandbox.write(sandbox.home.join("config.toml"), config).write("agent.sh", script);
    sandbox.write("p/pipeline.toml", format!("[[node]]\nid = 'a'\nprompt = 'The task.'\noutputs = ['a.md']\n{keys}"));
    sandbox
}

/// The process whose id a script wrote to this file, once it has.
fn process_in(sandbox: &Sandbox, file: &str) -> Option<ProcessId> {
    ProcessId::of(fs::read_to_string(sandbox.project.join(file)).ok()?.strip_suffix('\n')?.parse().ok()?)
}

#[test]
fn an_attempt_that_never_ends_is_stopped_at_the_cost_limit() {
    let spend = r#"echo $$ > pid; for _ in 1 2 3 4 5 6 7 8 9 10; do echo '{"usage":{"cost":0.10}}'; done; sleep 1000"#;
    let sandbox = project("command", spend, "[budget]\ncost = 1.00");
    let manifest = sandbox.sluice(&RUN).exits(3).json();
    assert_eq!(
        (&manifest["budget"]["costUsed"], &manifest["nodeStates"]["a"]["resumeCount"]),
        (&json!(1.0), &json!(0))
    );
    assert_eq!(process_in(&sandbox, "pid"), None);
}

/// A stand-in for Claude Code: `result` ends a turn with a running total, and `$resumed` says how it was started.
fn claude(script: &str) -> String {
    let prelude = r#"
        case "$*" in *--resume=*) resumed=yes ;; *) resumed= ;; esac
        head -n 1 >> prompts
        begin() { printf '{"type":"system","subtype":"init","session_id":"%s"}\n' "$1"; }
        say() { printf '{"type":"assistant","message":{"id":"m","content":[{"type":"text","text":"%s"}]}}\n' "$1"; }
        result() { printf '{"type":"result","is_error":%s,"result":"%s","modelUsage":{"m":{"inputTokens":%s}}}\n' "$@"; }
    "#;
    format!("{prelude}\n{script}")
}

#[test]
fn a_running_total_is_charged_once_across_a_kill() {
    let script = format!(
        "begin s1; say working; [ $resumed ] || {{ result false ok 1000; sleep 1000; }}\n{FINISH}; result false ok 1800"
    );
    let sandbox = project("claude", &claude(&script), "");
    let mut first = sandbox.spawn(&RUN);
    first.until("the spend was stored", || sandbox.sluice(&["cost", "--json"]).stdout.contains("1000"));
    first.signal(Signal::KILL);
    assert_eq!(sandbox.sluice(&RUN).exits(0).json()["budget"]["tokensUsed"], 1800);
}

#[test]
fn a_session_that_has_outgrown_its_context_is_replaced() {
    let script = format!(
        r#"if [ $resumed ]; then begin s1; result true 'Prompt is too long' 10
           elif [ -e once ]; then begin s2; {FINISH}; result false ok 5
           else begin s1; touch once; say 'All done.'; result false ok 10; fi"#
    );
    let sandbox = project("claude", &claude(&script), "max_resume = 1");
    let manifest = sandbox.sluice(&RUN).exits(0).json();
    assert_eq!(
        (&manifest["nodeStates"]["a"]["sessionID"], &manifest["budget"]["tokensUsed"]),
        (&json!("s2"), &json!(15))
    );
    let prompts = sandbox.read("prompts");
    let has = |text| prompts.lines().map(|prompt| prompt.contains(text)).collect::<Vec<_>>();
    assert_eq!([has("The task."), has("missing")], [[true, false, true], [false, true, true]], "{prompts}");
}

#[test]
fn a_runtime_that_crashes_or_talks_nonsense_is_quoted() {
    let sandbox =
        project("claude", r"printf '\377{not json\n[1]\n'; echo 'out of memory' >&2; exit 9", "max_resume = 0");
    sandbox.sluice(&RUN).exits(1).says("exited with status 9: out of memory");
}

#[test]
fn a_plans_limit_pauses_one_agent_and_spends_no_attempt() {
    let others = format!(
        "[[node]]\nid = 'n{{{{.n}}}}'\nmatrix.n = ['1', '2', '3', '4', '5', '6', '7']\nprompt = 'More.'\n\
         [[node]]\nid = 'free'\nagent = 'other'\nprompt = 'Go on.'\n\
         [agents.other]\nkind = 'command'\ncommand = ['sh', '-c', '''{FINISH} ''']"
    );
    let sandbox = project("command", "echo 'Usage limit reached. Your limit resets in 5 hours.'", &others);
    let in_five_hours = || (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(5)).as_second();
    let earliest = in_five_hours();
    let mut sluice = sandbox.spawn(&RUN);
    sluice.says("agent `it` is paused until ");
    sluice.until("the other was done", || sandbox.sluice(&["status", "p", "--json"]).stdout.contains("\"success\""));
    let ran = sluice.signal(Signal::TERM).exits(130);

    let named: jiff::Timestamp = ran.stderr.split_once("paused until ").unwrap().1[..20].parse().unwrap();
    assert!((earliest..=in_five_hours()).contains(&named.as_second()), "{named}");
    for (id, node) in ran.json()["nodeStates"].as_object().unwrap() {
        assert!(node["resumeCount"] == 0 && (node["status"] == "success") == (id == "free"), "{id}: {node}");
        assert_ne!(node["status"], "failed");
    }
}

#[test]
fn an_agent_that_did_its_work_may_speak_of_rate_limits() {
    let sandbox = project("command", &format!("{FINISH}; echo 'I handled HTTP 429 and HTTP 401.'"), "");
    sandbox.sluice(&RUN).exits(0);
}

#[test]
fn the_watchdog_ends_an_attempt_and_says_why() {
    for (script, limit, reason) in [
        ("sleep 1000", "stale_after = '1s'", "no progress for 1s (`stale_after`)"),
        ("while :; do echo retrying >&2; sleep 0.1; done", "stale_after = '1s'", "no progress for 1s"),
        ("while :; do echo busy; sleep 0.1; done", "timeout = '1s'", "timed out after 1s (`timeout`)"),
        ("echo 'No context found for instance' >&2; sleep 1000", "stale_after = '4s'", "fatal error: No context found"),
    ] {
        project("command", script, &format!("max_resume = 0\n{limit}")).sluice(&RUN).exits(1).says(reason);
    }
}

#[test]
fn a_change_to_an_artifact_is_progress() {
    let sandbox = project(
        "command",
        "while :; do date >> a.md; sleep 0.05; done",
        "max_resume = 0\nstale_after = '3s'\ntimeout = '4s'",
    );
    sandbox.sluice(&RUN).exits(1).says("timed out after 4s");
}

#[test]
fn what_an_agent_leaves_running_is_killed_when_it_exits() {
    // With job control the first child has a process group of its own. The second has an empty environment.
    let script =
        format!("sh -mc 'sleep 1000 & echo $! > one' 2> /dev/null; env -i sleep 1000 & echo $! > two; {FINISH}");
    let sandbox = project("command", &script, "");
    sandbox.sluice(&RUN).exits(0);
    assert!(sandbox.read("one").len() > 1);
    assert_eq!([process_in(&sandbox, "one"), process_in(&sandbox, "two")], [None, None]);
}

#[test]
fn the_next_start_stops_an_orphan_before_it_dispatches() {
    let script = format!(
        r#"if [ -e child ]; then cp writes before; sleep 0.3; cmp writes before && {FINISH}; exit; fi
           echo > writes; sh -c 'while :; do date >> writes; sleep 0.02; done' > /dev/null 2>&1 &
           echo $! > child; echo $$ > wrapper; until [ -e killed ]; do sleep 0.02; done"#
    );
    let sandbox = project("command", &script, "max_resume = 0");
    let mut first = sandbox.spawn(&RUN);
    first.until("the agent began", || process_in(&sandbox, "wrapper").is_some());
    first.signal(Signal::KILL);
    sandbox.write("killed", "");
    until("the wrapper exited", || process_in(&sandbox, "wrapper").is_none());
    assert!(process_in(&sandbox, "child").is_some());
    sandbox.sluice(&RUN).exits(0);
    assert_eq!(process_in(&sandbox, "child"), None);
}

#[test]
fn a_program_that_took_a_stored_id_gets_no_signal() {
    let sandbox = Sandbox::new();
    let mut bystander = Background::start(&mut sandbox.program("sh", &["-c", "echo $$ > pid; exec sleep 1000"]));
    bystander.until("it began", || process_in(&sandbox, "pid").is_some());
    let id = process_in(&sandbox, "pid").unwrap();
    stop_leftovers("no-such-run", &[ProcessId { started: id.started - 1, ..id }]);
    assert!(id.is_alive());
    stop_leftovers("no-such-run", &[id]);
    assert!(!id.is_alive());
}

#[test]
fn a_large_prompt_arrives_whole_and_a_large_parameter_is_refused_by_name() {
    let sandbox = project("command", &format!("cat > prompt; {FINISH}"), "");
    let large = "0123456789".repeat(30_000);
    sandbox.write("p/pipeline.toml", format!("[[node]]\nid = 'a'\nprompt = '{large}'")).sluice(&RUN).exits(0);
    assert!(sandbox.read("prompt").contains(&large));

    sandbox
        .write("q/pipeline.toml", format!("params.list.default = ['{large}']\n[[node]]\nid = 'a'\nrun = 'touch ran'"));
    let refused = sandbox.sluice(&["run", "q"]).says("`list`").says("128 KiB");
    assert!(refused.status != Some(0) && !sandbox.project.join("ran").exists());
}

#[test]
fn a_flood_of_binary_output_is_capped_and_its_end_is_kept() {
    let script = format!(r"head -c 20000000 /dev/zero; printf '\377\033[2J\nlast words\n'; {FINISH}");
    let sandbox = project("command", &script, "");
    assert!(!sandbox.capped(&["run", "p"]).exits(0).stderr.contains('\u{1b}'));
    let transcript = sandbox.read(".sluice/runs/p/attempts/a.1.log");
    assert!(transcript.len() <= 8 << 20 && transcript.starts_with("[sluice] earlier output was dropped"));
    assert!(transcript.ends_with("last words\n"));
}

#[test]
fn a_message_that_never_ends_is_dropped_and_the_next_is_read() {
    let flood = r#"printf '{"type":"'; head -c 70000000 /dev/zero | tr '\0' x; echo"#;
    let sandbox = project("claude", &claude(&format!("begin s1; {flood}; {FINISH}; result false ok 7")), "");
    assert_eq!(sandbox.capped(&RUN).exits(0).json()["budget"]["tokensUsed"], 7);
}

#[test]
fn a_usage_line_counts_though_a_field_is_null_or_absurd() {
    for usage in [r#""tokens": 6e7, "cost": null"#, r#""tokens": 18446744073709551615"#] {
        let sandbox = project("command", &format!(r#"echo '{{"usage": {{{usage}}}}}'; sleep 1000"#), "");
        sandbox.sluice(&["run", "p"]).exits(3).says("the budget of 50000000 tokens is spent");
    }
}

#[test]
fn an_agent_gets_no_posting_token_and_its_transcript_keeps_no_secret() {
    let script = format!("env | tee seen; echo 'fatal: https://me:hunter2@example.com/x' >&2; {FINISH}");
    let sandbox = project("command", &script, "");
    let secrets =
        [("GH_TOKEN", "made-up-github"), ("SLACK_TOKEN", "made-up-slack"), ("MODEL_API_KEY", "made-up-model")];
    sandbox.finish(sandbox.command(&RUN).envs(secrets)).exits(0);
    assert_eq!(secrets.map(|(_, value)| sandbox.read("seen").contains(value)), [false, false, true]);

    let path = sandbox.project.join(".sluice/runs/p/attempts/a.1.log");
    let transcript = sandbox.read(&path);
    assert!(transcript.contains("MODEL_API_KEY=[secret]") && transcript.contains("me:[secret]@"), "{transcript}");
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_missing_program_or_an_unknown_price_is_refused_before_anything_starts() {
    let sandbox = project("codex", "touch started", "");
    sandbox.sluice(&["run", "p", "--max-cost", "1"]).exits(2).says("the price of its default model is not known");
    assert!(!sandbox.project.join("started").exists());
    sandbox
        .write(sandbox.home.join("config.toml"), "agent = 'it'\nagents.it = { kind = 'acp', command = ['nowhere'] }");
    sandbox.sluice(&RUN).exits(2).says("agent `it`: `nowhere` is not on PATH");
}

#[test]
fn doctor_names_each_problem_and_what_to_do() {
    let script = r#"case $1 in --version) echo '9.0.1 (Claude Code)' ;; auth) cat status ;; *) touch spent ;; esac"#;
    let sandbox = project("claude", script, "");
    sandbox.write("status", r#"{"loggedIn": false}"#);
    sandbox.sluice(&["doctor"]).exits(1).says("claude 9.0.1 (tested with").says("help: run `claude auth login`");
    sandbox.write("status", r#"{"loggedIn": true, "authMethod": "api_key"}"#);
    sandbox.sluice(&["doctor"]).exits(0).says("logged in (api_key)");
    assert!(!sandbox.project.join("spent").exists());

    let config = sandbox.home.join("config.toml");
    sandbox.write(&config, sandbox.read(&config) + "\n[plugins.slack]\nenabled = true\ntoken_env = 'UNSET'");
    sandbox.sluice(&["doctor"]).exits(0).says("not read yet");
    sandbox.sluice(&["sweep"]);
    sandbox.sluice(&["doctor"]).exits(1).says("its last poll failed");

    sandbox.write(sandbox.home.join("config.toml"), "agent = 'claud'\nagents.claude.kind = 'claude'");
    sandbox.sluice(&["doctor"]).exits(1).says("did you mean `claude`?");
    sandbox.write(sandbox.home.join("config.toml"), "\nagnet = 'claude'");
    sandbox.sluice(&["doctor"]).exits(1).says("config.toml:2: ");
}
