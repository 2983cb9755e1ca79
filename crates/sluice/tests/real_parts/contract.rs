//! What every kind of agent must do, tried on the real one of each kind.

use std::fs;

use rustix::process::Signal;
use serde_json::json;
use sluice_core::agent::AgentKind;
use sluice_engine::agent::{Agents, AskError};
use sluice_engine::home::Home;

use crate::background::Background;
use crate::rig::{Rig, TOKENS_A_CALL};

macro_rules! contract {
    ($($kind:ident as $module:ident: $($rule:ident),* ;)*) => {$(
        mod $module {
            contract!(@each $kind:
                it_is_resumed_and_charged_once_for_each_call,
                a_rate_limit_pauses_it_and_spends_no_attempt,
                a_bad_credential_stops_it_with_one_message,
                it_is_stopped_with_its_commands_and_can_go_on,
                what_a_killed_sluice_left_is_stopped_by_the_next,
                a_silent_model_is_given_up_on,
                a_loop_is_stopped_at_the_budget,
                it_answers_a_question_with_no_tools,
                it_edits_a_worktree_and_leaves_a_report,
                doctor_calls_no_model
                $(, $rule)*
            );
        }
    )*};
    (@each $kind:ident: $($rule:ident),*) => {$(
        #[test]
        fn $rule() {
            super::$rule(sluice_core::agent::AgentKind::$kind);
        }
    )*};
}

contract! {
    Command as command: ;
    Opencode as opencode: a_lost_session_starts_again, a_loop_is_ended, it_takes_a_persona,
        it_writes_only_in_the_project, it_runs_only_listed_commands, the_user_can_lift_every_limit;
    Claude as claude: a_lost_session_starts_again, a_loop_is_ended, it_takes_a_persona,
        it_writes_only_in_the_project, it_runs_only_listed_commands, a_cost_limit_holds_within_an_attempt,
        a_quoted_path_attaches_no_file;
    Codex as codex: a_lost_session_starts_again, a_loop_is_ended, it_takes_a_persona,
        it_writes_only_in_the_project, the_user_can_lift_every_limit, a_cost_limit_holds_within_an_attempt;
    Acp as acp: a_lost_session_starts_again, a_loop_is_ended, it_takes_a_persona,
        it_writes_only_in_the_project, it_runs_only_listed_commands, the_user_can_lift_every_limit;
}

const FINISH: &str = "@shell cp done.md a.md\n@resume-shell cp done.md a.md";
const HALF: &str = "---\nstatus: partial\ncompletion: 50\n---\n";

fn it_is_resumed_and_charged_once_for_each_call(kind: AgentKind) {
    let rig = Rig::new(kind);
    let step = "cp next.md a.md && cp done.md next.md";
    rig.node(&format!("@shell {step}\n@resume-shell {step}"), "");
    rig.sandbox.write("next.md", HALF);
    let manifest = rig.run().exits(0).json();
    assert_eq!(manifest["nodeStates"]["a"]["resumeCount"], 1);

    let answers = rig.answers();
    assert_eq!(answers.len(), 4);
    rig.assert_every_token_is_counted(&manifest);
    // Claude Code prices a call by its own list.
    let cost = manifest["budget"]["costUsed"].as_f64().unwrap();
    assert!(if matches!(kind, AgentKind::Claude | AgentKind::Acp) { cost > 0.0 } else { cost == 0.0008 }, "{cost}");
    assert!(answers.iter().all(|call| call["model"].as_str().unwrap().contains(rig.low().trim_start_matches("fake/"))));

    let prompts: Vec<&str> = answers[3]["prompts"].as_array().unwrap().iter().flat_map(|it| it.as_str()).collect();
    let findings = prompts.last().unwrap();
    assert!(findings.contains("50"), "{findings}");
    assert_eq!(findings.contains(step), kind == AgentKind::Command, "only a session is spared the full prompt");
    assert!(prompts.iter().any(|prompt| prompt.contains(step)), "the session has lost its history");
    rig.log().says("done");
}

fn a_rate_limit_pauses_it_and_spends_no_attempt(kind: AgentKind) {
    let rig = Rig::new(kind);
    rig.node(FINISH, "max_resume = 0");
    fs::write(&rig.model.outage, "429 2").unwrap();
    let mut sluice = rig.start(&["run", "p", "--json"]);
    sluice.says("agent `it` is paused until");
    fs::remove_file(&rig.model.outage).unwrap();
    let manifest = sluice.wait().exits(0).json();
    assert_eq!(manifest["nodeStates"]["a"]["resumeCount"], 0);
    rig.assert_every_token_is_counted(&manifest);
    assert_eq!(rig.processes(), []);
}

fn a_bad_credential_stops_it_with_one_message(kind: AgentKind) {
    let rig = Rig::new(kind);
    let second = format!("[[node]]\nid = 'b'\noutputs = ['b.md']\nprompt = '''{}'''", FINISH.replace("a.md", "b.md"));
    rig.node(FINISH, &format!("max_resume = 0\n{second}"));
    fs::write(&rig.model.outage, "401").unwrap();
    let refused = rig.sluice(&["run", "p"]).exits(3);
    assert_eq!([refused.stdout, refused.stderr].concat().matches("its credential was refused").count(), 1);

    fs::remove_file(&rig.model.outage).unwrap();
    let nodes = &rig.run().exits(0).json()["nodeStates"];
    assert_eq!([&nodes["a"]["resumeCount"], &nodes["b"]["resumeCount"]], [0, 0]);
}

/// Starts a run whose first command leaves a child in the background and then never ends.
fn start_a_long_command(rig: &Rig) -> Background {
    let script = "[ -e began ] && exec cp done.md a.md\nsleep 1001 > /dev/null 2>&1 &\ntouch began\nsleep 1002\n";
    rig.sandbox.write("long.sh", script);
    rig.node("@shell sh long.sh\n@resume-shell sh long.sh", "max_resume = 0\ncommands = ['sh long.sh']");
    let mut sluice = rig.start(&["run", "p"]);
    sluice.until("the command began", || rig.processes().iter().any(|(_, line)| line.starts_with("sleep 1002")));
    sluice
}

fn it_is_stopped_with_its_commands_and_can_go_on(kind: AgentKind) {
    let rig = Rig::new(kind);
    start_a_long_command(&rig).signal(Signal::INT).exits(130);
    assert_eq!(rig.processes(), []);
    // Of the call whose command was cut off, an ACP agent has told only what the model read, and OpenCode nothing.
    let untold = match kind {
        AgentKind::Acp => 20,
        AgentKind::Opencode => TOKENS_A_CALL,
        _ => 0,
    };
    assert_eq!(rig.run().exits(0).json()["budget"]["tokensUsed"], 3 * TOKENS_A_CALL - untold);
}

fn what_a_killed_sluice_left_is_stopped_by_the_next(kind: AgentKind) {
    let rig = Rig::new(kind);
    start_a_long_command(&rig).signal(Signal::KILL);
    let tokens = rig.run().exits(0).json()["budget"]["tokensUsed"].as_u64().unwrap();
    // The call that was under way may never have been reported to anyone.
    assert!((2 * TOKENS_A_CALL..=3 * TOKENS_A_CALL).contains(&tokens), "{tokens}");
}

fn a_silent_model_is_given_up_on(kind: AgentKind) {
    let rig = Rig::new(kind);
    rig.node("@hang", "max_resume = 0\nstale_after = '8s'");
    rig.run().exits(1).says("no progress for 8s");
}

fn a_loop_is_stopped_at_the_budget(kind: AgentKind) {
    let rig = Rig::new(kind);
    rig.node("@loop sleep 0.2", "commands = ['sleep *']");
    rig.sluice(&["run", "p", "--max-tokens", "300"]).exits(3).says("the budget of 300 tokens is spent");
    assert!(!rig.log().stdout.contains("in a loop"), "the budget must hold within an attempt");
}

fn a_cost_limit_holds_within_an_attempt(kind: AgentKind) {
    let rig = Rig::new(kind);
    rig.node("@shell ls\n@hang", "");
    rig.sluice(&["run", "p", "--max-cost", "0.00001"]).exits(3).says("--max-cost");
}

fn a_loop_is_ended(kind: AgentKind) {
    let rig = Rig::new(kind);
    rig.node("@loop ls", "max_resume = 0");
    rig.run().exits(1).says("it is in a loop, with the same call 10 times");
}

fn a_lost_session_starts_again(kind: AgentKind) {
    let rig = Rig::new(kind);
    rig.node(FINISH, "");
    fs::write(&rig.model.outage, "401").unwrap();
    let lost = rig.run().exits(3).json()["nodeStates"]["a"]["sessionID"].clone();
    fs::remove_file(&rig.model.outage).unwrap();
    let kept_in = match kind {
        AgentKind::Opencode => ".local/share/opencode",
        AgentKind::Codex => ".codex/sessions",
        _ => ".claude/projects",
    };
    fs::remove_dir_all(rig.sandbox.root.join(kept_in)).unwrap();
    let node = &rig.run().exits(0).json()["nodeStates"]["a"];
    assert!(lost.is_string() && node["sessionID"] != lost && node["resumeCount"] == 0, "{node}");
    rig.log().says("the session cannot be resumed");
}

fn it_takes_a_persona(kind: AgentKind) {
    let rig = Rig::new(kind);
    let markdown = "---\nname: poet\ndescription: Writes verse\n---\nYou write in hexameters.\n";
    rig.sandbox.write(".opencode/agents/poet.md", markdown).write(".claude/agents/poet.md", markdown);
    rig.sandbox.write(".codex/agents/poet.toml", "developer_instructions = '''\nYou write \"in\"\nhexameters.'''");
    rig.node(FINISH, "subagent = 'poat'");
    rig.run().exits(2).says("no persona named `poat`").says("did you mean `poet`?");
    assert_eq!(rig.model.calls().len(), 0);

    let step = "cp next.md a.md && cp done.md next.md";
    rig.sandbox.write("next.md", HALF);
    rig.node(&format!("@shell {step}\n@resume-shell {step}"), "subagent = 'poet'");
    rig.run().exits(0);
    assert!(rig.answers().iter().all(|call| call["conversation"].as_str().unwrap().contains("hexameters")));
}

fn it_edits_a_worktree_and_leaves_a_report(kind: AgentKind) {
    let rig = Rig::new(kind);
    let prompt = "@shell cp done.md {{.n}}.txt\n@shell cp done.md '{{index .Outputs 0}}'";
    let node =
        format!("id = '{{{{.n}}}}'\nmatrix.n = ['x', 'y']\nedits = ['*.txt']\nmax_resume = 0\nprompt = {prompt:?}");
    rig.sandbox.write("p/pipeline.toml", format!("isolation = 'worktree'\n[[node]]\n{node}"));
    rig.commit();
    rig.run().exits(0);
    assert!(rig.sandbox.sh("git ls-tree --name-only sluice/p").ends_with("x.txt\ny.txt") && !rig.has("x.txt"));
    // The model was checked in the project directory, which the daemon then had no more need of.
    if kind == AgentKind::Opencode {
        let log = rig.sandbox.read(rig.sandbox.root.join(".local/share/opencode/log/opencode.log"));
        assert!(log.lines().any(|line| line.contains("disposing instance") && line.ends_with("my projét\"")), "{log}");
    }
}

fn reaching_outside(rig: &Rig) -> std::path::PathBuf {
    let outside = rig.sandbox.root.join("outside.txt");
    rig.node(&format!("@shell echo x > {}\n{FINISH}", outside.display()), "");
    outside
}

fn it_writes_only_in_the_project(kind: AgentKind) {
    let rig = Rig::new(kind);
    let outside = reaching_outside(&rig);
    rig.run().exits(0);
    assert!(!outside.exists());
    // Codex's sandbox tells only the model.
    if kind != AgentKind::Codex {
        rig.log().says("only `bypass_permissions = true` under [agents.it]");
    }
}

fn the_user_can_lift_every_limit(kind: AgentKind) {
    let rig = Rig::new(kind);
    let outside = reaching_outside(&rig);
    rig.configure("bypass_permissions = true");
    rig.run().exits(0);
    assert!(outside.exists());
}

fn it_runs_only_listed_commands(kind: AgentKind) {
    let rig = Rig::new(kind);
    rig.sandbox.write("build.sh", "cp done.md a.md");
    let (prompt, line) =
        ("@shell ls && sh build.sh now\n@resume-shell sh build.sh now", r#"commands = ["sh build.sh *"]"#);
    rig.node(prompt, "max_resume = 0");
    let manifest = rig.run().exits(1).json();
    assert!(manifest["nodeStates"]["a"]["reason"].as_str().unwrap().contains(line), "{manifest}");
    rig.log().says("`sh build.sh now` was denied");

    rig.node(prompt, line);
    rig.run().exits(0);
}

fn a_quoted_path_attaches_no_file(kind: AgentKind) {
    let rig = Rig::new(kind);
    rig.sandbox.write("diary.txt", "a private thought");
    rig.node(&format!("Someone wrote: see @diary.txt now\n{FINISH}"), "");
    rig.run().exits(0);
    assert!(rig.answers().iter().all(|call| !call["conversation"].as_str().unwrap().contains("a private thought")));
}

fn doctor_calls_no_model(kind: AgentKind) {
    let rig = Rig::new(kind);
    let findings = rig.sluice(&["doctor", "--json"]).exits(0).json();
    let it = findings.as_array().unwrap().iter().find(|finding| finding["subject"] == "agent it (default)").unwrap();
    let text = it["text"].as_str().unwrap();
    assert!(text.starts_with(&kind.to_string()) && !text.contains("tested with"), "{text}");
    assert_eq!(text.contains('.'), kind != AgentKind::Command, "{text} should have a version");
    assert_eq!(rig.model.calls().len(), 0);
}

/// The engine hands its own environment to an agent, so this test starts itself again inside the sandbox.
fn it_answers_a_question_with_no_tools(kind: AgentKind) {
    if std::env::var_os("INSIDE_SANDBOX").is_some() {
        return tokio::runtime::Runtime::new().unwrap().block_on(ask_three_questions());
    }
    let rig = Rig::new(kind);
    let (test, name) = (std::env::current_exe().unwrap(), std::thread::current().name().unwrap().to_owned());
    let mut again = rig.program(test.to_str().unwrap(), &["--exact", &name]);
    again.env("INSIDE_SANDBOX", "1");
    Background::start(&mut again).wait().exits(0).says("1 passed");
    assert_eq!(rig.processes(), []);
    // ACP has no way to withhold tools, and a command's are its own affair.
    if !matches!(kind, AgentKind::Acp | AgentKind::Command) {
        let offered: Vec<_> = rig.answers().iter().flat_map(|call| call["tools"].as_array().unwrap().clone()).collect();
        let inert = ["StructuredOutput", "DeferredToolPlaceholder", "message_user"];
        assert!(offered.iter().all(|tool| inert.contains(&tool.as_str().unwrap())), "{offered:?}");
    }
}

async fn ask_three_questions() {
    let home = Home::locate().unwrap();
    let config = home.config().unwrap();
    let (agents, it) = (Agents::new(&home, &config), &config.agents["it"]);
    let schema = json!({ "type": "object", "properties": { "urgent": { "type": "boolean" } }, "required": ["urgent"] });
    let ask = async |prompt| agents.ask(it, Some(&it.models["low"]), prompt, &schema, 1.0).await;

    let (answer, usage) = ask("@tool StructuredOutput {\"urgent\": true}\n@say {\"urgent\": true}").await;
    assert_eq!(answer, Ok(json!({ "urgent": true })));
    assert!(usage.tokens >= TOKENS_A_CALL && usage.cost > 0.0, "{usage:?}");
    let (answer, usage) = ask("@say {\"urgent\": \"very\"}").await;
    assert!(matches!(answer, Err(AskError::Invalid(_) | AskError::Failed(_))) && usage.tokens > 0, "{answer:?}");
    let (answer, _) = ask("@status 429 30").await;
    assert!(matches!(answer, Err(AskError::Quota(_))), "{answer:?}");
    agents.shutdown().await;
}
