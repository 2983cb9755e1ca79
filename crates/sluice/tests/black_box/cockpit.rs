//! The cockpit's guards, its API and its reports, over plain HTTP. `real_parts` has the tests that need a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::background::{Background, is_running};
use crate::sandbox::Sandbox;

const APPROVAL: &str = r#"
params.topic = { default = ["a"] }
node = [
    { id = "write", run = 'echo "plan for" $topic > plan.md; echo printed', outputs = ["plan.md"] },
    { id = "ship", depends_on = ["write"], approval = "Ship it?", run = "true" },
]"#;

struct Cockpit {
    daemon: Background,
    host: String,
    token: String,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    head: String,
    body: String,
}

impl Cockpit {
    fn start(sandbox: &Sandbox) -> Self {
        let mut daemon = sandbox.spawn(&["serve", "--listen", "127.0.0.1:0"]);
        let url = BufReader::new(daemon.child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let (host, token) = url.trim_start_matches("http://").split_once("/?token=").unwrap();
        Self { daemon, host: host.to_owned(), token: token.to_owned() }
    }

    /// HTTP/1.0, so that a body comes in one piece.
    fn connect(&self, line: &str, headers: &[&str], body: &str) -> TcpStream {
        let host = format!("Host: {}", self.host);
        let host = headers.iter().all(|header| !header.starts_with("Host:")).then_some(host.as_str());
        let headers: String = headers.iter().copied().chain(host).map(|header| format!("{header}\r\n")).collect();
        let form = "Content-Type: application/x-www-form-urlencoded";
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let request = format!("{line} HTTP/1.0\r\n{headers}{form}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    fn send(&self, line: &str, headers: &[&str], body: &str) -> Answer {
        let mut text = String::new();
        self.connect(line, headers, body).read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }

    fn bearer(&self) -> String {
        format!("Authorization: Bearer {}", self.token)
    }

    fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), &[&self.bearer()], "")
    }

    fn post(&self, path: &str, body: impl ToString) -> Answer {
        self.send(&format!("POST {path}"), &[&self.bearer()], &body.to_string())
    }

    /// Looks again at each change that the cockpit announces.
    fn until(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let stream = self.connect("GET /live", &[&self.bearer()], "");
        stream.set_read_timeout(Some(std::time::Duration::from_secs(50))).unwrap();
        BufReader::new(stream).lines().map(|line| line.map(|_| self.get(path).json()).unwrap()).find(holds).unwrap()
    }
}

impl Answer {
    #[track_caller]
    fn is(self, status: u16, says: &str) -> Self {
        assert!(self.status == status && self.body.contains(says), "not {status} with {says:?}: {self:?}");
        self
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    fn version(&self) -> &str {
        self.body.split(r#"name="version" value=""#).nth(1).unwrap().split('"').next().unwrap()
    }
}

fn waiting_for_approval() -> (Sandbox, Cockpit) {
    let sandbox = Sandbox::new();
    sandbox.write(".sluice/pipelines/ship/pipeline.toml", APPROVAL).sluice(&["run", "ship"]).exits(3);
    let cockpit = Cockpit::start(&sandbox);
    (sandbox, cockpit)
}

#[test]
fn every_route_but_healthz_needs_the_token() {
    let (sandbox, cockpit) = waiting_for_approval();
    cockpit.send("GET /healthz", &[], "").is(200, "ok");
    let reads = [
        "/",
        "/runs/1",
        "/runs/1/report",
        "/live",
        "/metrics",
        "/api/gates",
        "/assets/cockpit.js",
        "/nothing",
        "/?token=",
    ];
    let writes = ["/api/gates/1/approve", "/api/runs", "/tasks", &format!("/api/tasks?token={}", cockpit.token)];
    let wrong = format!("Authorization: Bearer {}", "0".repeat(64));
    for line in reads.map(|path| format!("GET {path}")).into_iter().chain(writes.map(|path| format!("POST {path}"))) {
        for headers in [&[][..], &[wrong.as_str()], &["Authorization: Bearer "], &["Accept: text/html"]] {
            cockpit.send(&line, headers, "").is(401, "sluice open");
        }
    }
    let token = std::fs::metadata(sandbox.home.join("state/cockpit-token")).unwrap();
    assert_eq!(token.permissions().mode() & 0o777, 0o600);
    sandbox.sluice(&["gates"]).says("Ship it?");
}

#[test]
fn the_cookie_works_only_for_the_cockpits_own_pages() {
    let sandbox = Sandbox::new();
    let cockpit = Cockpit::start(&sandbox);
    let visit = |path: &str| cockpit.send(&format!("GET {path}token={}", cockpit.token), &[], "").is(303, "");
    assert_eq!(visit("//example.com/?").header("location"), "/example.com/");
    let traded = visit("/runs?q=a&");
    assert_eq!(traded.header("location"), "/runs?q=a");
    let (cookie, terms) = traded.header("set-cookie").split_once(';').unwrap();
    assert!(terms.contains("HttpOnly") && terms.contains("SameSite=Strict") && !cookie.contains(&cockpit.token));

    let cookie = &format!("Cookie: other=é; {cookie}");
    let page = cockpit.send("GET /", &[cookie], "").is(200, "Nothing needs you");
    let policy = page.header("content-security-policy");
    assert!(policy.contains("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"), "{policy}");
    cockpit.send("GET /", &[cookie, "Host: example.com"], "").is(403, "only to localhost");
    cockpit.send("GET /", &[&cockpit.bearer(), "Host: localhost.example.com"], "").is(403, "only to localhost");
    for origin in ["Origin: http://127.0.0.1:1", "Origin: https://example.com", "Origin: null"] {
        cockpit.send("POST /tasks", &[cookie, origin], "title=no").is(403, "another origin");
    }
    cockpit.send("POST /tasks", &[cookie], "title=no").is(403, "Bearer");
    cockpit
        .send("POST /tasks", &[cookie, &format!("Origin: http://{}", cockpit.host)], "title=yes")
        .is(200, "Captured");
    assert_eq!(sandbox.sluice(&["task", "list", "--json"]).json().as_array().unwrap().len(), 1);
}

#[test]
fn it_listens_only_on_loopback_and_open_finds_it() {
    let sandbox = Sandbox::new();
    sandbox.sluice(&["serve", "--listen", "0.0.0.0:0"]).exits(2).says("only on loopback");
    sandbox.sluice(&["open"]).exits(2).says("sluice serve");
    let cockpit = Cockpit::start(&sandbox);
    sandbox.sluice(&["open", "--print"]).exits(0).says(&format!("http://{}/?token={}", cockpit.host, cockpit.token));

    for opener in ["bin/xdg-open", "bin/open"] {
        sandbox.write(opener, "#!/bin/sh\necho \"$1\"\n");
        std::fs::set_permissions(sandbox.project.join(opener), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let opened = sandbox.finish(sandbox.command(&["open"]).env("PATH", sandbox.project.join("bin"))).exits(0).stdout;
    assert!(!opened.contains(&cockpit.token), "a command line is no place for the token");
    cockpit.send(&format!("GET {}", opened.trim().split_once(&cockpit.host).unwrap().1), &[], "").is(303, "");

    sandbox.write(
        "p/pipeline.toml",
        format!("node = [{{ id = 'a', run = '{:?} open --print' }}]", env!("CARGO_BIN_EXE_sluice")),
    );
    sandbox.sluice(&["run", "p"]).exits(1);
    sandbox.sluice(&["logs", "p", "a"]).says("cannot open the cockpit");
    drop(cockpit);
    sandbox.sluice(&["open"]).exits(2).says("not running");
}

#[test]
fn the_api_starts_a_run_and_decides_its_gate_in_the_command_lines_shapes() {
    let sandbox = Sandbox::new();
    let cockpit = Cockpit::start(sandbox.write(".sluice/pipelines/ship/pipeline.toml", APPROVAL));
    cockpit.post("/api/runs", json!({ "pipeline": "shipp" })).is(400, "did you mean `ship`");
    cockpit.post("/api/runs", json!({ "pipeline": "ship", "param": {} })).is(400, "unknown field `param`");
    cockpit.post("/api/runs", json!({ "pipeline": "ship", "project": "." })).is(400, "absolute path");
    cockpit.post("/api/runs", json!({ "pipeline": "ship", "params": { "topic": ["a,b"] } })).is(400, "comma");
    let run =
        cockpit.post("/api/runs", json!({ "pipeline": "ship", "params": { "topic": ["x", "y"] } })).is(202, "").json();
    cockpit.until("/api/runs", |runs| runs[0]["status"] == "waiting" && runs[0]["live"] == false);
    assert_eq!(sandbox.read("plan.md"), "plan for x y\n");
    let runs = cockpit.get("/api/runs").body.replace(sandbox.root.to_str().unwrap(), "$ROOT");
    assert_eq!(runs, sandbox.sluice(&["status", "--json"]).json().to_string());
    assert_eq!(cockpit.get("/api/gates").json(), sandbox.sluice(&["gates", "--json"]).json());
    cockpit
        .get("/metrics")
        .is(200, "sluice_gates_open{kind=\"approval\"} 1\n")
        .is(200, "sluice_runs{status=\"failed\"} 0\n");

    cockpit.post("/api/gates/one/approve", "").is(400, r#"{"error":"#);
    cockpit.post("/api/gates/2/approve", "").is(404, "no gate 2");
    cockpit.post("/api/gates/1/aprove", "").is(400, "did you mean `approve`");
    cockpit.post("/api/gates/1/approve", json!({ "version": "old" })).is(409, "changed since you saw it");
    let version = &cockpit.get("/api/gates").json()[0]["version"];
    assert_eq!(
        cockpit.post("/api/gates/1/approve", json!({ "version": version })).json(),
        json!({ "id": 1, "status": "approved" })
    );
    cockpit.post("/api/gates/1/reject", "").is(409, "already approved");
    let document = cockpit.until(&format!("/api/runs/{}", run["id"]), |run| run["status"] == "success");
    assert_eq!(document["nodeStates"]["ship"]["status"], "success");
}

#[test]
fn the_api_captures_tasks() {
    let sandbox = Sandbox::new();
    let cockpit = Cockpit::start(&sandbox);
    cockpit.post("/api/tasks", "title=x").is(400, "not the JSON expected");
    cockpit.post("/api/tasks", json!({ "title": " " })).is(400, "needs a title");
    let body = format!("\u{feff}{}\r\n", json!({ "title": "Renew", "props": { "priority": "high" } }));
    let made = cockpit.post("/api/tasks", body).is(201, "").json();
    assert_eq!(json!([made]), sandbox.sluice(&["task", "list", "--json"]).json());
    cockpit.get("/api/tasks/t-0000000").is(404, "no such task");
}

#[test]
fn a_run_is_stopped_and_continued() {
    let sandbox = Sandbox::new();
    sandbox.write("p/pipeline.toml", "node = [{ id = 'a', run = 'test -e go || read _ < never' }]");
    sandbox.latch("never");
    let cockpit = Cockpit::start(&sandbox);
    cockpit.post("/runs", "pipeline=p&max_cost=").is(200, "/runs/1");
    cockpit.post("/runs", "pipeline=p").is(400, "already running");
    cockpit.until("/api/runs/1", |run| run["nodeStates"]["a"]["status"] == "running");
    cockpit.post("/runs/1/stop", "").is(200, "Stopped");
    cockpit.until("/api/runs", |runs| runs[0]["status"] == "interrupted" && runs[0]["live"] == false);
    sandbox.write("go", "");
    cockpit.post("/runs/1/continue", "").is(200, "Continuing");
    cockpit.until("/api/runs/1", |run| run["status"] == "success");
}

#[test]
fn a_run_started_here_is_interrupted_with_the_daemon() {
    let sandbox = Sandbox::new();
    let latch =
        sandbox.write("p/pipeline.toml", "node = [{ id = 'a', run = 'echo $$ > pid; cat latch' }]").latch("latch");
    let mut cockpit = Cockpit::start(&sandbox);
    cockpit.post("/api/runs", json!({ "pipeline": "p" })).is(202, "");
    let _held = latch.reached();
    cockpit.daemon.signal(Signal::TERM).exits(0);
    assert!(!is_running(&sandbox.read("pid")));
    assert_eq!(sandbox.sluice(&["status", "p", "--json"]).json()["status"], "interrupted");
}

#[test]
fn a_delay_comes_first_and_a_plan_item_is_explained_and_applied() {
    let (sandbox, cockpit) = waiting_for_approval();
    drop(cockpit);
    let manifest = r#"summary = "Take up what is urgent"
        provider = "task"
        when = 'task.state == "inbox" && task.prop.priority == "high"'
        step = [{ use = "task.verb", verb = "next" }]
        gates.approval = { mode = "delay", window = "1h" }"#;
    sandbox.write(sandbox.home.join("profile/workflows/urgent/workflow.toml"), manifest);
    let other = sandbox.sluice(&["task", "new", "--title", "Later"]).stdout;
    sandbox.sluice(&["task", "new", "--title", "Now", "--prop", "priority=high"]).exits(0);
    let cockpit = Cockpit::start(&sandbox);
    let plan = cockpit.until("/api/plan", |plan| plan[0]["gate"].is_number());

    let home = cockpit.get("/").body;
    assert!(home.find(r#"data-clock="until""#).unwrap() < home.find("Ship it?").unwrap());
    cockpit.get(&format!("/units/{}", other.trim())).is(200, "is false (task.prop.priority is &quot;&quot;)");
    cockpit.post("/pauses", "pause=true").is(200, "Paused");
    cockpit.get("/").is(200, "All workflows are paused");
    cockpit.post("/pauses", "pause=false").is(200, "Resumed");
    cockpit.post(&format!("/plan/{}", plan[0]["id"].as_str().unwrap()), "apply=true").is(200, "urgent");
    cockpit.get("/tasks?state=next").is(200, ">Now<");
    cockpit.get("/workflows/urgent").is(200, "Step ran");
}

#[test]
fn an_artifact_that_changed_after_it_was_shown_is_not_approved() {
    let (sandbox, cockpit) = waiting_for_approval();
    let seen = cockpit.get("/").is(200, "plan for a");
    sandbox.write("plan.md", "another plan\n");
    cockpit.post("/gates/1", format!("intent=approve&version={}", seen.version())).is(409, "changed since you saw it");
    let seen = cockpit.get("/").is(200, "another plan");
    cockpit.post("/gates/1", format!("intent=approve&version={}", seen.version())).is(200, "Approved");
}

#[test]
fn an_approval_in_an_isolated_run_shows_the_diff_and_not_the_users_own_file() {
    let sandbox = Sandbox::new();
    sandbox.write("p/pipeline.toml", format!("isolation = 'worktree'\n{APPROVAL}")).write("plan.md", "mine\n");
    let commit = "git init -q && git add . && git -c user.name=me -c user.email=me@example.com commit -qm first";
    sandbox.finish(&mut sandbox.program("sh", &["-c", commit])).exits(0);
    sandbox.sluice(&["run", "p"]).exits(3);
    let cockpit = Cockpit::start(&sandbox);
    cockpit.get("/runs/1/diff").is(200, "<del>mine</del><ins>plan for a</ins>");
    cockpit.get("/runs/1?node=write").is(200, "is on the run's branch");
    let seen = cockpit.get("/").is(200, "<ins>plan for a</ins>");
    cockpit.post("/gates/1", format!("intent=approve&version={}", seen.version())).is(200, "Approved");
}

#[test]
fn only_a_runs_own_files_are_shown() {
    let (sandbox, cockpit) = waiting_for_approval();
    let (private, plan) = (sandbox.root.join("private"), sandbox.project.join("plan.md"));
    sandbox.write(&private, "not for show").write("plan.md", format!("it read {}", cockpit.token));
    cockpit.get("/runs/1?node=write").is(200, "it read [secret]");
    for file in [&plan, &sandbox.project.join(".sluice/runs/ship/attempts/write.1.log")] {
        std::fs::remove_file(file).unwrap();
        symlink(&private, file).unwrap();
    }
    for path in [
        "/",
        "/runs/1?node=write",
        "/runs/1?node=write&tab=transcript",
        "/runs/1?node=../../../../private",
        "/runs/1/report",
    ] {
        assert!(!cockpit.get(path).is(200, "").body.contains("not for show"), "{path}");
    }
    std::fs::remove_file(&plan).unwrap();
    sandbox.latch("plan.md");
    cockpit.get("/runs/1?node=write").is(200, "not a plain file");
    cockpit.get("/assets/..%2Fcockpit-token").is(404, "no such file");
    cockpit.get("/runs/2").is(404, "There is no run 2");
}

#[test]
fn a_report_stands_alone_and_leaves_transcripts_out_unless_asked() {
    let sandbox = Sandbox::new();
    sandbox.write(".sluice/pipelines/ship/pipeline.toml", APPROVAL).sluice(&["run", "ship"]).exits(3);
    sandbox.sluice(&["report", "shp"]).exits(2).says("did you mean `ship`");
    sandbox.sluice(&["report", "ship"]).exits(0).says("ship-report.html");
    let report = sandbox.read("ship-report.html");
    assert!(report.contains("plan for a") && report.contains("Ship it?"));
    for absent in ["printed", "<script", "<link", "src=", "href=\"/", "url(http"] {
        assert!(!report.contains(absent), "{absent}");
    }
    sandbox.sluice(&["report", "ship", "--transcripts", "-o", "-"]).exits(0).says("printed");
}

#[test]
fn ten_thousand_nodes_make_a_small_page() {
    let sandbox = Sandbox::new();
    let parts: Vec<String> = (0..10_000).map(|part| part.to_string()).collect();
    let wide = format!("{{ id = 'part-{{{{.n}}}}', matrix.n = {parts:?}, depends_on = ['first'], run = 'true' }}");
    sandbox
        .write("p/pipeline.toml", format!("node = [{{ id = 'first', run = 'false' }}, {wide}]"))
        .sluice(&["run", "p"])
        .exits(1);
    let cockpit = Cockpit::start(&sandbox);
    for (path, shown) in [
        ("/runs/1", "0 of 10,000 done"),
        ("/runs/1?group=part-0&skip=9990", "part-9999"),
        ("/runs/1?q=T-4242", "part-4242"),
    ] {
        assert!(cockpit.get(path).is(200, shown).body.len() < 50_000, "{path}");
    }
}

#[test]
fn a_run_that_was_killed_is_drawn_as_interrupted_with_each_nodes_own_attempts() {
    let sandbox = Sandbox::new();
    let nodes = "node = [{ id = 'flaky', run = 'test $SLUICE_ATTEMPT = 2', max_resume = 1 },
        { id = 'unwanted', when = 'false', run = 'true' },
        { id = 'slow', depends_on = ['flaky'], run = 'cat latch' }, { id = 'last', depends_on = ['slow'], run = 'true' }]";
    let latch = sandbox.write("p/pipeline.toml", nodes).latch("latch");
    let mut run = sandbox.spawn(&["run", "p"]);
    let held = latch.reached();
    let cockpit = Cockpit::start(&sandbox);
    run.until("the attempts are stored", || cockpit.get("/runs/1?node=flaky&tab=attempts").body.contains(">#2<"));
    cockpit.get("/runs/1").is(200, r#"aria-label="running""#).is(200, r#"aria-label="skipped""#);
    run.child.kill().unwrap();
    drop(held);
    run.wait();
    let page = cockpit.get("/runs/1?node=slow").is(200, "Its attempt was interrupted");
    assert!(!page.body.contains(r#"aria-label="running""#));
    cockpit.get("/runs/1/report").is(200, "2 attempts").is(200, "Its attempt was interrupted").is(200, "Blocked");
}
