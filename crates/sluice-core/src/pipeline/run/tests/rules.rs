//! One small pipeline for each rule of scheduling, judging and reconciling.

use insta::assert_snapshot;

use super::*;

/// What a scripted node is told, and can do.
struct Call<'a> {
    world: &'a mut World,
    node: &'a Node,
    launch: &'a Launch,
    outcome: Outcome,
    spends: Usage,
}

impl Call<'_> {
    fn is(&self, node: &str) -> bool {
        self.node.id == node
    }

    fn leave(&mut self, text: impl Into<String> + Clone) {
        self.node.outputs.iter().for_each(|output| self.world.write(&output.path, text.clone()));
    }

    /// A good artifact, made from the node's inputs.
    fn finish(&mut self) {
        let seen: String = self.node.inputs.iter().map(|input| self.world.text(input)).collect();
        self.leave(artifact(100, &seen));
    }

    fn fail(&mut self) {
        self.outcome.ending = Ending::Failed("exit 1".into());
    }
}

#[derive(Default)]
struct Project {
    world: World,
    decisions: Vec<(String, Digest, Decision)>,
    limits: Limits,
    phase: Option<usize>,
    jobs: Option<usize>,
    rerun: Option<(&'static str, &'static str)>,
    /// The prompts of the last invocation.
    prompts: Vec<String>,
}

impl Project {
    fn run(&mut self, nodes: &str) -> String {
        self.run_with(nodes, |call| call.finish())
    }

    /// Returns the attempts in order, then the final states.
    fn run_with(&mut self, nodes: &str, mut script: impl FnMut(&mut Call)) -> String {
        let options = Options { limits: self.limits, phase: self.phase, jobs: self.jobs.unwrap_or(8), ..options() };
        let (world, mut log) = (&mut self.world, Vec::new());
        let mut process = Process::start(world, pipeline(&format!("node = [{nodes}]")), options);
        if let Some((node, note)) = self.rerun.take() {
            process.run.rerun(&[node.to_owned()], Some(note)).unwrap();
        }
        for (node, version, decision) in self.decisions.clone() {
            process.handle(world, Event::Decided { node, version, decision });
        }
        self.prompts.clear();
        while log.len() < 100 {
            process.advance(world);
            if !process.reads.is_empty() {
                std::mem::take(&mut process.reads).into_iter().for_each(|id| process.read(world, id));
            } else if !process.running.is_empty() {
                let launch = process.running.remove(0);
                let node = process.run.node(launch.node).clone();
                log.push(match &launch.task {
                    Task::Check => format!("verify:{}", node.id),
                    Task::Command => node.id.clone(),
                    Task::Prompt { full, model_label, .. } => {
                        self.prompts.push(full.clone());
                        format!("{}{}", node.id, if model_label == "high" { ":high" } else { "" })
                    }
                });
                let (before, mut spends) = (world.clone(), process.run.record(launch.node).session_usage);
                let verified = node.rules.verify.as_ref().map(|verify| verify != "false");
                let mut after = before;
                let mut call = Call {
                    world: &mut after,
                    node: &node,
                    launch: &launch,
                    outcome: outcome(Ending::Finished, verified),
                    spends: Usage::default(),
                };
                if !matches!(launch.task, Task::Check) {
                    script(&mut call);
                }
                let mut outcome = call.outcome;
                spends += call.spends;
                process.handle(world, Event::Spent(launch.node, spends));
                process.advance(world);
                if std::mem::take(&mut process.stopping) {
                    outcome.ending = Ending::Stopped;
                }
                process.end(world, &launch, |world| {
                    (world.files, world.writes) = (after.files, after.writes);
                    outcome
                });
            } else if let Some(at) = process.run.wake_at() {
                log.push(format!("sleep:{}", process.now.duration_until(at).as_secs_f64().round()));
                process.now = at;
            } else {
                break;
            }
        }
        process.run.close_spending();
        process.commit(world);
        // What the store holds is what JSON gives back.
        world.records = serde_json::from_str(&serde_json::to_string(&world.records).unwrap()).unwrap();
        format!("[{}] {}", log.join(" "), process.states())
    }

    fn decide(&mut self, node: &str, decision: Decision) {
        self.decisions.push((node.to_owned(), self.world.questions.remove(node).unwrap().version, decision));
    }

    fn reason(&self, node: &str) -> &str {
        self.world.records[node].reason.as_deref().unwrap_or_default()
    }
}

const ONE: &str = "{ id = 'a', prompt = 'p', outputs = ['a.md'] }";
const CHAIN: &str = "{ id = 'a', prompt = 'p', inputs = ['in'], outputs = ['a.md'] },
    { id = 'b', prompt = 'p', depends_on = ['a'], outputs = ['b.md'] }";

#[test]
fn a_failure_stops_only_its_dependants() {
    let nodes = "{ id = 'a', run = 'x' }, { id = 'b', run = 'x', depends_on = ['a'] }, { id = 'c', run = 'x' }";
    let ran = Project::default().run_with(nodes, |call| {
        if call.is("a") {
            call.fail()
        }
    });
    assert_snapshot!(ran, @"[a c] a=failed b=blocked c=success");
}

#[test]
fn the_longest_remaining_path_goes_first() {
    let nodes =
        "{ id = 'short', run = 'x' }, { id = 'long', run = 'x' }, { id = 'mid', run = 'x', depends_on = ['long'] },
        { id = 'tail', run = 'x', depends_on = ['mid'] }";
    assert!(Project { jobs: Some(1), ..Project::default() }.run(nodes).starts_with("[long mid short tail]"));
}

#[test]
fn an_agent_is_judged_by_its_files_and_not_by_its_exit() {
    let mut project = Project::default();
    assert_snapshot!(project.run_with(CHAIN, |_| ()), @"[a a a] a=failed b=blocked");
    assert_snapshot!(project.reason("a"), @"stuck: a.md is missing");
    let crashes_after = |call: &mut Call| {
        call.finish();
        call.fail();
    };
    assert_snapshot!(project.run_with(CHAIN, crashes_after), @"[a b] a=success b=success");
}

#[test]
fn what_follows_the_last_resume_depends_on_the_rate() {
    let rising = |from: u32| move |call: &mut Call| call.leave(artifact(from + call.launch.attempt, ""));
    assert_snapshot!(Project::default().run_with(ONE, rising(93)), @"[a a] a=success");
    assert_snapshot!(Project::default().run_with(ONE, rising(76)), @"[a a a a] a=partial");
    assert_snapshot!(Project::default().run_with(ONE, rising(75)), @"[a a a a] a=failed");
}

#[test]
fn a_stuck_or_last_resume_escalates() {
    let node = |resumes| format!("{{ id = 'a', prompt = 'p', escalate = true, max_resume = {resumes} }}");
    let stuck = |call: &mut Call| call.leave(artifact(50, ""));
    assert_snapshot!(Project::default().run_with(&node(9), stuck), @"[a a a a:high] a=failed");
    assert_snapshot!(Project::default().run_with(&node(1), stuck), @"[a a:high] a=failed");
}

#[test]
fn a_blocking_gap_asks_at_once_and_the_answer_joins_the_prompt() {
    let mut project = Project::default();
    let asks = |call: &mut Call| call.leave(artifact(100, "blocking_gaps: [Which colour?]"));
    assert_snapshot!(project.run_with(CHAIN, asks), @"[a] a=partial b=blocked");
    assert_snapshot!(project.run(CHAIN), @"[] a=partial b=blocked");
    project.decide("a", Decision::Answer("Teal.".into()));
    assert_snapshot!(project.run(CHAIN), @"[a b] a=success b=success");
    assert!(project.prompts[0].contains("Asked: Which colour?\n  Answer: Teal."), "{}", project.prompts[0]);
}

#[test]
fn a_person_may_mend_an_artifact_that_fell_short() {
    let mut project = Project::default();
    project.run_with(CHAIN, |call| call.leave(artifact(85, "")));
    project.world.write("a.md", artifact(100, "by: hand"));
    assert_snapshot!(project.run(CHAIN), @"[b] a=success b=success");
    assert!(project.world.questions.is_empty());
}

#[test]
fn a_file_is_never_enough_for_a_command_or_past_a_failing_verify() {
    let nodes = "{ id = 'a', run = 'x', outputs = ['a.md'] }, { id = 'b', prompt = 'p', outputs = ['b.md'], verify = 'false', max_resume = 0 }";
    let mut project = Project::default();
    let writes_and_fails = |call: &mut Call| {
        call.finish();
        call.fail();
    };
    assert_snapshot!(project.run_with(nodes, writes_and_fails), @"[a b] a=failed b=failed");
    assert_snapshot!(project.run(nodes), @"[verify:b a b] a=success b=failed");
}

#[test]
fn a_changed_verify_is_applied_to_the_existing_artifact() {
    let node =
        |verify| format!("{{ id = 'a', prompt = 'p', outputs = ['a.md'], verify = '{verify}', max_resume = 0 }}");
    let mut project = Project::default();
    project.run(&node("true"));
    assert_snapshot!(project.run(&node("true")), @"[] a=success");
    assert_snapshot!(project.run(&node("test")), @"[verify:a] a=success");
    assert_snapshot!(project.run(&node("false")), @"[verify:a a] a=failed");
}

#[test]
fn the_same_bytes_stop_the_wave_and_an_old_artifact_is_not_a_new_result() {
    let mut project = Project::default();
    project.run(CHAIN);
    project.world.write("in", "x: 1");
    assert_snapshot!(project.run_with(CHAIN, |call| call.leave(artifact(100, ""))), @"[a] a=success b=success");
    project.world.write("in", "x: 2");
    assert_snapshot!(project.run_with(CHAIN, |_| ()), @"[a a a] a=failed b=blocked");
    assert_snapshot!(project.run(CHAIN), @"[a b] a=success b=success");
}

#[test]
fn a_persons_edit_is_kept_and_makes_dependants_stale() {
    let mut project = Project::default();
    project.run(CHAIN);
    project.world.write("a.md", artifact(100, "by: hand"));
    assert_snapshot!(project.run(CHAIN), @"[b] a=success b=success");
}

#[test]
fn a_model_limit_or_timeout_makes_nothing_stale() {
    let mut project = Project::default();
    project.run(ONE);
    assert_snapshot!(project.run(&ONE.replace("prompt", "model = 'high', timeout = '1m', max_resume = 1, prompt")), @"[] a=success");
}

#[test]
fn good_artifacts_are_adopted_unless_something_upstream_changed() {
    let mut project = Project::default();
    project.world.write("b.md", artifact(100, ""));
    let without_a = project.world.clone();
    project.world.write("a.md", artifact(100, ""));
    assert_snapshot!(project.run(CHAIN), @"[] a=success b=success");
    assert_snapshot!(Project { world: without_a, ..Project::default() }.run(CHAIN), @"[a b] a=success b=success");
}

#[test]
fn a_record_outlives_its_node_in_case_it_comes_back() {
    let (mut project, both) = (Project::default(), "{ id = 'a', run = 'x' }, { id = 'b', run = 'x' }");
    project.run(both);
    assert_snapshot!(project.run("{ id = 'a', run = 'x' }"), @"[] a=success");
    assert_snapshot!(project.run(both), @"[] a=success b=success");
}

#[test]
fn a_gate_waits_and_opens_by_itself_and_an_error_keeps_it_shut() {
    let nodes = CHAIN.replace("depends_on = ['a']", "gates = [{ node = 'a', when = 'front.ok' }]");
    let mut project = Project::default();
    assert_snapshot!(project.run(&nodes), @"[a] a=success b=gated");
    project.world.write("a.md", artifact(100, "ok: true"));
    assert_snapshot!(project.run(&nodes), @"[b] a=success b=success");
}

#[test]
fn a_skipped_node_passes_on_its_upstream_and_an_error_never_skips() {
    let nodes = "{ id = 'a', prompt = 'p', inputs = ['in'], outputs = ['a.md'] },
        { id = 'b', run = 'x', depends_on = ['a'], when = 'front.go', outputs = ['b.md'] },
        { id = 'c', run = 'x', depends_on = ['b'], outputs = ['c.md'] },
        { id = 'd', run = 'x', gates = [{ node = 'b', when = 'true' }] }";
    let mut project = Project::default();
    assert_snapshot!(project.run(nodes), @"[a] a=success b=failed c=blocked d=blocked");
    project.world.write("in", "go: false");
    assert_snapshot!(project.run(nodes), @"[a c] a=success b=skipped c=success d=skipped");
    project.world.write("in", "go: false\nmore: 1");
    assert_snapshot!(project.run(nodes), @"[a c] a=success b=skipped c=success d=skipped");
}

#[test]
fn an_approval_covers_only_what_the_person_saw() {
    let nodes = |first, second| {
        format!(
            "{{ id = 'a', run = '{first}' }}, {{ id = 'b', run = '{second}', depends_on = ['a'], approval = 'Go?' }}"
        )
    };
    let mut project = Project::default();
    assert_snapshot!(project.run(&nodes("x", "x")), @"[a] a=success b=gated");
    project.decide("b", Decision::Approve);
    assert_snapshot!(project.run(&nodes("x", "y")), @"[] a=success b=gated");
    project.decide("b", Decision::Approve);
    assert_snapshot!(project.run(&nodes("y", "y")), @"[a] a=success b=gated");
    project.decide("b", Decision::Reject);
    assert_snapshot!(project.run(&nodes("y", "y")), @"[] a=success b=failed");
    assert_snapshot!(project.run(&nodes("y", "y")), @"[] a=success b=gated");
    project.decide("b", Decision::Approve);
    assert_snapshot!(project.run(&nodes("y", "y")), @"[b] a=success b=success");
}

#[test]
fn usage_adds_up_across_restarts_until_the_run_succeeds() {
    let mut project = Project { limits: Limits { cost: Some(1.0), tokens: None }, ..Project::default() };
    let spends = |call: &mut Call| {
        call.spends.cost = 0.6;
        if call.launch.attempt > 1 || call.is("b") {
            call.finish();
        }
    };
    assert_snapshot!(project.run_with(CHAIN, spends), @"[a a] a=success b=ready");
    assert_snapshot!(project.run_with(CHAIN, spends), @"[] a=success b=ready");
    project.limits.cost = Some(2.0);
    assert_snapshot!(project.run_with(CHAIN, spends), @"[b] a=success b=success");
    assert_eq!(project.world.spending.used.cost, 1.8);
    project.world.files.remove("b.md");
    assert_snapshot!(project.run_with(CHAIN, spends), @"[b] a=success b=success");
    assert_eq!(project.world.spending.used.cost, 0.6);
}

#[test]
fn a_quota_pauses_the_agent_and_a_bad_credential_stops_it_and_neither_counts() {
    let nodes = "{ id = 'a', prompt = 'p', max_resume = 0 }, { id = 'b', run = 'x' }";
    let mut refusals = 2;
    let limited = |call: &mut Call| match call.is("a") && refusals > 0 {
        true => (refusals, call.outcome.ending) = (refusals - 1, Ending::Quota { message: "429".into(), until: None }),
        false => call.finish(),
    };
    assert_snapshot!(Project::default().run_with(nodes, limited), @"[a b sleep:5 a sleep:10 a] a=success b=success");
    let refused = |call: &mut Call| {
        if call.is("a") {
            call.outcome.ending = Ending::Unusable("401".into())
        }
    };
    assert_snapshot!(Project::default().run_with(nodes, refused), @"[a b] a=ready b=success");
}

#[test]
fn a_rerun_with_a_phase_leaves_later_phases_stale_and_its_note_stays() {
    let nodes =
        CHAIN.replace("id = 'a',", "id = 'a', phase = 'spec',").replace("id = 'b',", "id = 'b', phase = 'plan',");
    let mut project = Project::default();
    project.run(&nodes);
    (project.rerun, project.phase) = (Some(("a", "Mind the tablets.")), Some(0));
    assert_snapshot!(project.run_with(&nodes, |call| call.leave(artifact(100, "tablets: 1"))), @"[a] a=success b=pending");
    project.phase = None;
    project.world.write("in", "x: 1");
    assert_snapshot!(project.run(&nodes), @"[a b] a=success b=success");
    assert!(project.prompts[0].contains("Mind the tablets.") && !project.prompts[1].contains("tablets"));
}

#[test]
fn entries_come_and_go_without_making_the_others_stale() {
    let nodes = "{ id = 'list', run = 'x', inputs = ['in'], outputs = ['list.md'] },
        { id = 'item-{{.it}}', prompt = 'p', for_each = { node = 'list', field = 'items', as = 'it' } },
        { id = 'end', prompt = '{{range .Upstream}}<{{.ID}}>{{end}}', depends_on = ['item-*'] }";
    let mut project = Project::default();
    let mut with = |items| {
        project.world.write("in", format!("items: {items}"));
        format!("{} {}", project.run(nodes), project.prompts.last().unwrap().lines().next().unwrap())
    };
    assert_snapshot!(with("[a, b]"), @"[list item-a item-b end] list=success item-a=success item-b=success end=success <item-a><item-b>");
    assert_snapshot!(with("[b, c]"), @"[list item-c end] list=success item-b=success item-c=success end=success <item-b><item-c>");
    assert_snapshot!(with("[]"), @"[list end] list=success end=success");
}

const LOOP: &str = "{ id = 'review', prompt = 'p', inputs = ['code'], outputs = ['review.md'] },
    { id = 'fix', prompt = 'p', depends_on = ['review'], when = '!front.clean', loop = { to = 'review', max = 2 }, edits = ['code'] },
    { id = 'ship', run = 'x', depends_on = ['review'] }";

fn clean_after(fixes: usize) -> impl FnMut(&mut Call) {
    move |call| {
        let code = call.world.text("code").to_owned();
        call.leave(artifact(100, &format!("clean: {}", code.len() > fixes)));
        if call.is("fix") {
            call.world.write("code", code + "+");
        }
    }
}

#[test]
fn a_loop_goes_round_until_it_is_skipped_and_holds_back_what_follows() {
    let mut project = Project::default();
    project.world.write("code", "x");
    assert_snapshot!(project.run_with(LOOP, clean_after(2)), @"[review fix review fix review ship] review=success fix=skipped ship=success");
    assert_snapshot!(project.run_with(LOOP, clean_after(2)), @"[] review=success fix=skipped ship=success");
    project.world.write("code", "x");
    assert_snapshot!(project.run_with(LOOP, clean_after(1)), @"[review fix review ship] review=success fix=skipped ship=success");
}

#[test]
fn a_loop_that_is_due_after_its_last_pass_fails() {
    let ran = Project::default().run_with(LOOP, clean_after(9));
    assert_snapshot!(ran, @"[review fix review fix review] review=success fix=failed ship=blocked");
}

#[test]
fn a_runs_own_edits_spare_the_plan_but_not_a_bystander_and_a_persons_spare_nobody() {
    let nodes = "{ id = 'plan', prompt = 'p', inputs = ['code'], outputs = ['plan.md'] },
        { id = 'do', prompt = 'p', depends_on = ['plan'], edits = ['code'] },
        { id = 'docs', prompt = 'p', inputs = ['code'], outputs = ['docs.md'] }";
    let edits = |call: &mut Call| {
        call.leave(artifact(100, ""));
        if call.is("do") {
            call.world.write("code", "edited");
        }
    };
    let mut project = Project::default();
    project.world.write("code", "first");
    assert_snapshot!(project.run_with(nodes, edits), @"[plan docs do docs] plan=success do=success docs=success");
    assert_snapshot!(project.run_with(nodes, edits), @"[] plan=success do=success docs=success");
    project.world.write("code", "first");
    assert_snapshot!(project.run_with(nodes, edits), @"[do docs docs] plan=success do=success docs=success");
    project.world.write("code", "by hand");
    assert_snapshot!(project.run_with(nodes, edits), @"[plan docs] plan=success do=success docs=success");
}

#[test]
fn editors_of_the_same_files_take_turns() {
    let nodes = "node = [{ id = 'a', run = 'x', edits = ['src/**'] }, { id = 'b', run = 'x', edits = ['src/b'] }, { id = 'c', run = 'x', edits = ['docs'] }]";
    let mut world = World::default();
    let mut process = Process::start(&world, pipeline(nodes), options());
    process.advance(&mut world);
    std::mem::take(&mut process.reads).into_iter().for_each(|id| process.read(&world, id));
    process.advance(&mut world);
    assert_snapshot!(process.states(), @"a=running b=ready c=running");
}

#[test]
fn a_node_that_always_runs_wakes_nothing_unless_its_report_changes() {
    let nodes =
        "{ id = 'look', run = 'x', always = true, report = true }, { id = 'act', prompt = 'p', depends_on = ['look'] }";
    let mut project = Project::default();
    project.run(nodes);
    assert_snapshot!(project.run(nodes), @"[look] look=success act=success");
    assert_snapshot!(project.run_with(nodes, |call| call.leave(artifact(100, "new: 1"))), @"[look act] look=success act=success");
}
