//! Seeded damage to what each runtime prints. An attempt must come to an end, with a total that can be stored.

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::{Value, json};
use sluice_core::agent::{AgentConfig, AgentKind, Ending, Price};
use sluice_core::budget::Usage;
use sluice_core::config::Config;
use tokio_util::sync::CancellationToken;

use super::Agents;
use crate::attempt::{self, AgentJob, Job, Signal, Work};
use crate::home::Home;

const CLAUDE: &str = r#"
{"type":"system","subtype":"init","session_id":"s"}
{"type":"system","subtype":"api_retry","error_status":500,"error":"server_error","attempt":1,"retry_delay_ms":10}
{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1900000000}}
{"type":"stream_event","event":{"type":"message_start"}}
{"type":"assistant","message":{"id":"m","usage":{"input_tokens":100},"content":[{"type":"text","text":"Hé"},{"type":"tool_use","id":"t","name":"Bash","input":{"command":"make; ls '/a'"}}]}}
{"type":"stream_event","api_message_id":"m","event":{"type":"message_delta","usage":{"input_tokens":100,"output_tokens":20}}}
{"type":"control_response","response":{"response":{"rate_limits_available":false,"session":{"total_cost_usd":0.5,"model_usage":{"m":{"inputTokens":100}}}}}}
{"type":"system","subtype":"permission_denied","tool_use_id":"t","tool_name":"Bash"}
{"type":"user","message":{"content":[{"tool_use_id":"t","content":[{"text":"denied"}]}]}}
{"type":"result","subtype":"success","is_error":false,"result":"Done.","total_cost_usd":0.5,"modelUsage":{"m":{"inputTokens":100,"outputTokens":20}}}
"#;

/// The second line is the rollout's, and the same text serves as that file.
const CODEX: &str = r#"
{"type":"thread.started","thread_id":"s"}
{"payload":{"type":"token_count","info":{"total_token_usage":{"input_tokens":50,"cached_input_tokens":10,"output_tokens":5}}}}
{"type":"error","message":"Reconnecting... 1/5"}
{"type":"item.started","item":{"id":"a","type":"command_execution","command":"ls"}}
{"type":"item.completed","item":{"id":"a","type":"command_execution","command":"ls","aggregated_output":"a"}}
{"type":"item.completed","item":{"id":"b","type":"file_change","changes":[{"path":"a"}]}}
{"type":"item.completed","item":{"id":"c","type":"agent_message","text":"Hé"}}
{"type":"turn.failed","error":{"message":"stream disconnected"}}
{"type":"turn.completed","usage":{"input_tokens":100,"cached_input_tokens":10,"output_tokens":20}}
"#;

const ACP: &str = r#"
{"id":1,"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}}
{"id":2,"result":{"sessionId":"s","configOptions":[{"id":"model","options":[{"options":[{"value":"m"}]}]}],"models":{"availableModels":[{"modelId":"m"}]}}}
{"id":3,"result":{}}
{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"Hé"}}}}
{"method":"session/update","params":{"update":{"sessionUpdate":"usage_update","used":50,"cost":{"currency":"USD","amount":0.5}}}}
{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call","toolCallId":"t","kind":"execute","title":"make"}}}
{"id":9,"method":"session/request_permission","params":{"toolCall":{"toolCallId":"t","rawInput":{"command":"make; ls '/a'"},"locations":[{"path":"a"}]},"options":[{"kind":"reject_once","optionId":"no"}]}}
{"id":10,"method":"fs/read_text_file"}
{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call_update","toolCallId":"t","status":"failed","content":[{"content":{"text":"denied"}}]}}}
{"id":4,"error":null,"result":{"stopReason":"end_turn","usage":{"inputTokens":100,"outputTokens":20}}}
"#;

const COMMAND: &str = r#"
{"usage":{"tokens":100,"cost":0.5}}
{"note":"It is at work."}
{"usage":{"tokens":20.0,"cost":null}}
"#;

/// Copies of a stream of JSON lines, each with a few values replaced and lines dropped, moved, repeated or cut.
pub fn damaged(stream: &'static str, count: usize) -> impl Iterator<Item = String> {
    let mut rng = Rng::with_seed(5);
    let odd = json!([
        null, true, -1, 0, 401, 429, 0.5, 1e308, -1e308, u64::MAX, i64::MIN, "", "\0\u{1b}[2J", "é".repeat(300), "'$(\\",
        "usage limit, resets 99:99pm", "rate limited, try again in 1e99 days", "invalid api key", [], [[null]], {}, { "": {} },
    ]);
    (0..count).map(move |_| {
        let mut lines: Vec<String> = stream.trim().lines().map(str::to_owned).collect();
        for _ in 0..rng.u8(1..8) {
            let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
            match (rng.u8(..12), serde_json::from_str(&lines[at])) {
                (0, _) => lines.swap(at, other),
                (1, _) => lines.insert(other, lines[at].clone()),
                (2, _) => {
                    let end = lines[at].floor_char_boundary(rng.usize(..=lines[at].len()));
                    lines[at].truncate(end);
                }
                (_, Ok(mut value)) => {
                    *some_part(&mut value, &mut rng) = rng.choice(odd.as_array().unwrap()).unwrap().clone();
                    lines[at] = value.to_string();
                }
                (_, Err(_)) => lines[at].clear(),
            }
        }
        lines.join("\n") + "\n"
    })
}

fn some_part<'v>(value: &'v mut Value, rng: &mut Rng) -> &'v mut Value {
    let size = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len())).unwrap_or(0);
    if size == 0 || rng.u8(..10) == 0 {
        return value;
    }
    match value {
        Value::Array(items) => some_part(&mut items[rng.usize(..size)], rng),
        _ => some_part(value.as_object_mut().unwrap().values_mut().nth(rng.usize(..size)).unwrap(), rng),
    }
}

/// A job whose agent prints the file `stream` of its directory.
pub fn job(kind: AgentKind, directory: &Path) -> (Job, AgentJob) {
    let config = AgentConfig {
        command: ["/bin/sh", "-c", "exec cat stream"].map(String::from).into(),
        env: [("CODEX_HOME".to_owned(), directory.to_string_lossy().into_owned())].into(),
        prices: [("m".to_owned(), Price { input: 1e6, cached: 1.0, output: 1e6 })].into(),
        ..AgentConfig::stock(kind)
    };
    let agent = AgentJob {
        config: config.into(),
        model: Some("m".to_owned()),
        persona: None,
        commands: Vec::new(),
        also_writable: None,
        prompt: "Go.".to_owned(),
        resume: None,
        dispatch: Default::default(),
    };
    let errand = Job::errand(String::new(), directory.to_owned(), SignedDuration::from_mins(2));
    (Job { work: Work::Agent(agent.clone()), transcript: directory.join("transcript"), ..errand }, agent)
}

/// The last total that an attempt signalled.
#[derive(Default)]
pub struct Spending(Mutex<Usage>);

impl Spending {
    pub fn note(&self, signal: Signal, stream: &str) {
        if let Signal::Spent(total) = signal {
            let can_be_stored = i64::try_from(total.tokens).is_ok() && total.cost.is_finite() && total.cost >= 0.0;
            assert!(can_be_stored, "{total:?} from\n{stream}");
            *self.0.lock().unwrap() = total;
        }
    }

    pub fn tokens(&self) -> u64 {
        self.0.lock().unwrap().tokens
    }
}

async fn withstands_damage(kind: AgentKind, sound: &'static str) {
    let folder = tempfile::tempdir().unwrap();
    let (agents, (job, _)) = (Agents::new(&Home::at(folder.path()), &Config::default()), job(kind, folder.path()));
    let day = folder.path().join("sessions/2030/01/31");
    fs::create_dir_all(&day).unwrap();
    std::os::unix::fs::symlink(folder.path().join("stream"), day.join("rollout-s.jsonl")).unwrap();
    let hear = async |stream: &str| {
        fs::write(folder.path().join("stream"), stream).unwrap();
        let spending = Spending::default();
        let signals = |signal| spending.note(signal, stream);
        let ending = attempt::perform(&agents, job.clone(), &signals, CancellationToken::new()).await.ending;
        let is_brief = |reason: &str| reason.len() < 2000 && !reason.starts_with("timed out");
        assert!(ending != Ending::Stopped && ending.reason().is_none_or(is_brief), "{ending:?} from\n{stream}");
        (ending, spending.tokens())
    };
    let intact = hear(sound).await;
    assert_eq!(intact, (Ending::Finished, 120));
    let mut unmoved = 0;
    for stream in damaged(sound, 250) {
        unmoved += usize::from(hear(&stream).await == intact);
    }
    assert!((5..245).contains(&unmoved), "{unmoved}");
}

#[tokio::test]
async fn claude_withstands_damage() {
    withstands_damage(AgentKind::Claude, CLAUDE).await;
}

#[tokio::test]
async fn codex_withstands_damage() {
    withstands_damage(AgentKind::Codex, CODEX).await;
}

#[tokio::test]
async fn acp_withstands_damage() {
    withstands_damage(AgentKind::Acp, ACP).await;
}

#[tokio::test]
async fn a_command_withstands_damage() {
    withstands_damage(AgentKind::Command, COMMAND).await;
}
