//! Budgets, and where the money went.

use rustix::process::Signal;

use super::*;

#[test]
fn an_attempt_that_never_ends_is_stopped_at_the_limit_and_a_higher_one_continues() {
    let sandbox = project(
        r#"{ id = 'a', max_resume = 0, prompt = '''
test -e enough && leave 100 && exit
for i in 1 2 3 4 5 6 7 8 9 10; do echo '{"usage": {"tokens": 100, "cost": 0.1}}'; done; cat latch''' }"#,
    );
    sandbox.latch("latch");
    let ran = sandbox.sluice(&["run", "p", "--max-cost", "1"]).exits(3).says("the budget of $1.00 is spent");
    assert!(ran.stdout.ends_with("sluice run p --max-cost 2\n"), "{}", ran.stdout);
    sandbox.write("enough", "").run_p(&["--max-cost", "1"]).exits(3).started(&[]);
    let budget = sandbox.run_p(&["--max-cost", "2"]).exits(0).json()["budget"].take();
    assert_eq!(json!([budget["tokensUsed"], budget["costUsed"], budget["limits"]["cost"]]), json!([1000, 1.0, 2.0]));
}

#[test]
fn a_kill_neither_zeroes_what_was_spent_nor_counts_it_twice() {
    let sandbox = project(
        r#"{ id = 'a', model = 'high', prompt = '''
test -e again && echo '{"usage": {"tokens": 800}}' && leave 100 && exit
echo '{"usage": {"tokens": 1000, "cost": 0.5}}'; cat latch''' }"#,
    );
    let (latch, mut run) = (sandbox.latch("latch"), sandbox.spawn(&["run", "p"]));
    let _held = latch.reached();
    while sandbox.sluice(&["cost", "--json"]).json()["total"]["tokens"] != 1000 {}
    run.signal(Signal::KILL);
    assert_eq!(sandbox.write("again", "").run_p(&[]).exits(0).json()["budget"]["tokensUsed"], 1800);
    let cost = sandbox.sluice(&["cost", "--json"]).json();
    let row = |name| json!([{ "name": name, "tokens": 1800, "cost": 0.5 }]);
    assert_eq!([&cost["run"], &cost["node"], &cost["model"]], [&row("p"), &row("p a"), &row("high")]);
    sandbox.sluice(&["cost", "p", "--by", "day"]).says("In all: 1.8k tokens, $0.50");
}

#[test]
fn a_missing_agent_is_refused_before_anything_starts() {
    let sandbox = project("{ id = 'first', run = 'touch ran' }, { id = 'a', prompt = 'p', depends_on = ['first'] }");
    sandbox.write(
        sandbox.home.join("config.toml"),
        "agent = 'x'\nagents.x = { kind = 'command', command = ['no-such-agent'] }",
    );
    sandbox.run_p(&[]).exits(2).says("no-such-agent");
    assert!(!sandbox.project.join("ran").exists());
}

#[test]
fn a_refused_start_leaves_the_run_as_it_stood() {
    let sandbox = project("{ id = 'a', prompt = 'leave 100' }");
    sandbox.run_p(&[]).exits(0);
    sandbox.write(sandbox.home.join("config.toml"), "agent = 'x'\nagents.x = { kind = 'command', command = ['gone'] }");
    sandbox.sluice(&["rerun", "p", "a"]).exits(2);
    sandbox.sluice(&["status"]).says("success  1 success");
}
