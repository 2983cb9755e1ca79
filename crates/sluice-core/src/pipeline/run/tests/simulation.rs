//! Random graphs under crashes, edits and failures at random steps. Each output is a function of all that its node
//! could see, so a stale result shows in the files themselves.

use fastrand::Rng;

use super::*;

const GRAPHS: u64 = 10_000;

#[derive(Clone)]
struct Plan {
    toml: String,
    by_agent: bool,
    has_output: bool,
    /// It fails whenever it is run.
    broken: bool,
    /// It has few possible results, so that a rerun often writes the same bytes.
    coarse: bool,
    source: Option<usize>,
    wording: u32,
}

fn random_graph(rng: &mut Rng) -> Vec<Plan> {
    let mut plans: Vec<Plan> = Vec::new();
    for n in 0..rng.usize(1..=7) {
        let (by_agent, mut toml) = (rng.bool(), String::new());
        let name = |up: usize| format!("n{up}{}", if plans[up].source.is_some() { "-*" } else { "" });
        let upstream: Vec<usize> = (0..n).filter(|_| rng.u32(0..3) == 0).collect();
        let plain = (0..n).filter(|up| plans[*up].has_output && plans[*up].source.is_none());
        let (keeper, feature) = (rng.choice(plain.collect::<Vec<_>>()), rng.u32(0..10));
        let source = keeper.filter(|_| feature == 0);
        let (id, has_output) = (format!("n{n}{}", source.map_or("", |_| "-{{.item}}")), by_agent || rng.u32(0..5) > 0);
        toml += &format!("id = '{id}'\ndepends_on = {:?}\n", upstream.iter().map(|up| name(*up)).collect::<Vec<_>>());
        toml += &match (feature, keeper) {
            (0, Some(up)) => format!("for_each = {{ node = 'n{up}', field = 'items', as = 'item' }}\n"),
            (1, Some(up)) => format!("gates = [{{ node = 'n{up}', when = 'front.open' }}]\n"),
            (2, _) if !upstream.is_empty() => "when = '!has(front.open) || front.open'\n".to_owned(),
            (3, _) => "approval = 'Go?'\n".to_owned(),
            (4, _) => "verify = 'true'\n".to_owned(),
            _ => String::new(),
        };
        toml += &if has_output { format!("outputs = ['{id}.md']\n") } else { String::new() };
        toml += &if rng.bool() { format!("inputs = ['in{}']\n", rng.u32(0..3)) } else { String::new() };
        plans.push(Plan {
            toml,
            by_agent,
            has_output,
            broken: rng.u32(0..25) == 0,
            coarse: rng.bool(),
            source,
            wording: 0,
        });
    }
    plans
}

fn text(plans: &[Plan]) -> String {
    let table = |plan: &Plan| {
        format!("[[node]]\n{}{} = 'v{}'\n", plan.toml, if plan.by_agent { "prompt" } else { "run" }, plan.wording)
    };
    plans.iter().map(table).collect()
}

#[derive(Clone)]
struct Simulation {
    rng: Rng,
    plans: Vec<Plan>,
    pipeline: Pipeline,
    world: World,
    /// For each node, what it saw when it last finished. While it would see the same, it must not be started.
    finished: HashMap<String, Sight>,
    attempts: HashMap<String, u32>,
    /// The step at which each node last did its work.
    worked_at: HashMap<String, (u32, u32)>,
    steps: u32,
}

#[derive(Clone, PartialEq, Debug)]
struct Sight {
    /// All that its result is made from.
    content: String,
    /// Where the effect of a node is not declared, that it ran at all is a change.
    undeclared: u32,
}

impl Simulation {
    fn new(seed: u64, plans: Vec<Plan>, world: World) -> Self {
        let (finished, attempts, worked_at) = Default::default();
        Self {
            rng: Rng::with_seed(seed),
            pipeline: pipeline(&text(&plans)),
            plans,
            world,
            finished,
            attempts,
            worked_at,
            steps: 0,
        }
    }

    fn plan(&self, node: &Node) -> &Plan {
        &self.plans[usize::from(node.id.as_bytes()[1] - b'0')]
    }

    /// The nodes that ran upstream of one, looking through those that were skipped.
    fn feeders(&self, run: &Run, id: NodeId, found: &mut Vec<NodeId>) {
        let list = self
            .plan(run.node(id))
            .source
            .filter(|_| !run.node(id).id.ends_with('*'))
            .map(|source| format!("n{source}"));
        for up in run.upstream(id).filter(|up| Some(&run.node(*up).id) != list.as_ref()) {
            found.push(up);
            if run.record(up).verdict == Some(Verdict::Skipped) {
                self.feeders(run, up, found);
            }
        }
    }

    fn sight(&self, run: &Run, id: NodeId) -> Sight {
        let (node, mut feeders) = (run.node(id), Vec::new());
        self.feeders(run, id, &mut feeders);
        let mut sight = Sight { content: format!("{} v{}", node.id, self.plan(node).wording), undeclared: 0 };
        sight.content.extend(node.inputs.iter().map(|input| self.world.text(input)));
        feeders.sort_by_key(|up| &run.node(*up).id);
        for up in feeders {
            let (feeder, skipped) = (run.node(up), run.record(up).verdict == Some(Verdict::Skipped));
            sight.content += &feeder.id;
            sight
                .content
                .extend(feeder.outputs.iter().filter(|_| !skipped).map(|output| self.world.text(&output.path)));
            if feeder.outputs.is_empty() || node.outputs.is_empty() {
                sight.undeclared += self.attempts.get(&feeder.id).unwrap_or(&0);
            }
        }
        sight
    }

    fn result(&self, node: &Node, sight: &Sight) -> String {
        let hash = Digest::of(&sight.content).to_bytes();
        let hash = if self.plan(node).coarse {
            u32::from(hash[0] % 2 * 13 + 2)
        } else {
            u32::from_le_bytes([hash[0], hash[1], hash[2], 0])
        };
        let items: Vec<&str> =
            ["a", "b"].into_iter().enumerate().filter(|(bit, _)| hash >> bit & 1 == 1).map(|(_, item)| item).collect();
        artifact(100, &format!("open: {}\nitems: {items:?}", hash % 5 != 0)) + &hash.to_string()
    }

    /// Does an attempt's work on the files, well or badly.
    fn work(&mut self, node: &Node, sight: &Sight, faults: bool) -> Outcome {
        let plan = self.plan(node).clone();
        let fault = if faults { self.rng.u32(0..8) } else { 7 };
        // A command that fails may leave a file that looks whole.
        let written = match fault {
            _ if plan.broken => None,
            0 => None,
            1 => Some(artifact(if plan.by_agent { 50 } else { 100 }, "open: true\nitems: [x]")),
            _ => Some(self.result(node, sight)),
        };
        let succeeded = fault > 1 && !plan.broken;
        node.outputs.iter().zip(written).for_each(|(output, text)| self.world.write(&output.path, text));
        // An agent's files vouch for it even if the crash comes next, unless they are the old ones to the byte.
        let old = self.world.records[&node.id].due.as_ref().and_then(|due| due.outputs.first()?.old);
        if succeeded && plan.by_agent && old != Some(Digest::of(self.world.text(&node.outputs[0].path))) {
            self.finished.insert(node.id.clone(), sight.clone());
        }
        self.worked_at.entry(node.id.clone()).or_default().1 = self.steps;
        // An agent's exit status says nothing.
        let exits_well = if plan.by_agent && faults { self.rng.bool() } else { succeeded };
        outcome(
            if exits_well { Ending::Finished } else { Ending::Failed("exit 1".into()) },
            node.rules.verify.as_ref().map(|_| true),
        )
    }

    fn edit_input(&mut self) {
        let input = format!("in{}", self.rng.u32(0..3));
        self.world.write(&input, format!("[{}]", self.world.writes));
    }

    fn edit(&mut self) {
        let n = self.rng.usize(..self.plans.len());
        match self.rng.u32(0..4) {
            0 => self.edit_input(),
            1 => {
                self.plans[n].wording += 1;
                self.pipeline = pipeline(&text(&self.plans));
            }
            2 => {
                self.world.files.remove(&format!("n{n}.md"));
                self.finished.remove(&format!("n{n}"));
            }
            _ => {
                // Saved again with no change, as a checkout does.
                let files = self.world.files.clone();
                files.into_iter().for_each(|(path, (text, _))| self.world.write(&path, text));
            }
        }
    }

    /// One invocation, to its end or to a crash. Returns the final states and the number of attempts.
    fn invoke(&mut self, barrier: bool, faults: bool) -> (String, usize) {
        let options = Options { jobs: self.rng.usize(1..=4), barrier, ..options() };
        let mut process = Process::start(&self.world, self.pipeline.clone(), options);
        let (mut sights, mut started) = (HashMap::new(), 0);
        for _ in 0..5000 {
            self.steps += 1;
            let attempts =
                process.advance(&mut self.world).into_iter().filter(|launch| !matches!(launch.task, Task::Check));
            for Launch { node: id, attempt, .. } in attempts {
                let (name, sight) = (process.run.node(id).id.clone(), self.sight(&process.run, id));
                assert_ne!(self.finished.remove(&name).as_ref(), Some(&sight), "`{name}` was finished, and is redone");
                *self.attempts.entry(name.clone()).or_default() += 1;
                self.worked_at.insert(name, (self.steps, u32::MAX));
                // A resume builds on what the first attempt read, even if a person has changed that since.
                if attempt == 1 || !sights.contains_key(&id) {
                    sights.insert(id, sight);
                }
                started += 1;
            }
            assert!(process.running.len() <= process.run.options.jobs);
            if faults && self.rng.u32(0..25) == 0 {
                for launch in process.running.iter().filter(|launch| !matches!(launch.task, Task::Check)) {
                    self.work(process.run.node(launch.node), &sights[&launch.node], true);
                }
                return Default::default();
            }
            let choice = self.rng.usize(..(process.reads.len() + process.running.len()).max(1));
            if choice < process.reads.len() {
                let id = process.reads.swap_remove(choice);
                // A node that has been seen to be stale stays so, even if things go back to how they were.
                let (name, sight) = (&process.run.node(id).id, self.sight(&process.run, id));
                self.finished.retain(|node, seen| node != name || *seen == sight);
                process.read(&self.world, id);
            } else if !process.running.is_empty() {
                let launch = process.running.swap_remove(choice - process.reads.len());
                let node = process.run.node(launch.node).clone();
                if faults && self.rng.u32(0..20) == 0 && process.running.is_empty() && process.reads.is_empty() {
                    self.edit_input();
                }
                let ended = match launch.task {
                    Task::Check => outcome(Ending::Finished, Some(true)),
                    Task::Command | Task::Prompt { .. } => self.work(&node, &sights[&launch.node], faults),
                };
                process.end(&mut self.world, &launch, |_| ended);
                if process.run.record(launch.node).status == Status::Success
                    && !matches!(launch.task, Task::Check)
                    && self.rng.bool()
                {
                    process.commit(&mut self.world);
                    self.finished.insert(node.id.clone(), sights[&launch.node].clone());
                }
            } else {
                process.commit(&mut self.world);
                let open = |(node, question): &(String, Question)| {
                    process.run.record_of(node).unwrap().asked == Some(question.version)
                };
                let Some((node, question)) = std::iter::from_fn(|| self.world.questions.pop_first()).find(open) else {
                    assert!(process.run.is_idle());
                    self.check_order(&process.run, faults);
                    return (process.states(), started);
                };
                process.handle(
                    &self.world,
                    Event::Decided { node, version: question.version, decision: Decision::Approve },
                );
            }
        }
        panic!("the run does not end");
    }

    /// A node with no outputs leaves no file to show that it is stale, and neither does what follows it.
    fn check_order(&self, run: &Run, faults: bool) {
        let ran = |id: &NodeId| run.record(*id).status == Status::Success && run.record(*id).verdict.is_none();
        for id in run.shown().filter(ran).filter(|_| !faults) {
            let (node, mut feeders) = (run.node(id), Vec::new());
            self.feeders(run, id, &mut feeders);
            for up in
                feeders.iter().filter(|up| ran(up) && (node.outputs.is_empty() || run.node(**up).outputs.is_empty()))
            {
                assert!(self.worked_at[&run.node(*up).id].1 < self.worked_at[&node.id].0, "`{}` is stale", node.id);
            }
            for output in &node.outputs {
                assert_eq!(
                    self.world.text(&output.path),
                    self.result(node, &self.sight(run, id)),
                    "`{}` is stale",
                    node.id
                );
            }
        }
    }
}

fn simulate(seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let mut troubled = Simulation::new(seed, random_graph(&mut rng), World::default());
    for _ in 0..rng.u32(1..=4) {
        troubled.invoke(rng.u32(0..4) == 0, true);
        (0..rng.u32(0..3)).for_each(|_| troubled.edit());
    }
    let mut untouched = World::default();
    troubled
        .world
        .files
        .iter()
        .filter(|(path, _)| path.starts_with("in"))
        .for_each(|(path, (text, _))| untouched.write(path, text));
    let (finished, attempts) = Default::default();
    let mut clean = Simulation { world: untouched, finished, attempts, ..troubled.clone() };
    let barrier = rng.bool();
    let (states, redone) = troubled.invoke(barrier, false);
    assert_eq!(states, clean.invoke(!barrier, false).0, "a clean run, with the other kind of loop, ends otherwise");
    if !states.contains("failed") {
        let before = troubled.world.records.clone();
        assert_eq!(troubled.invoke(false, false), (states, 0), "a second start has nothing to do");
        let settled = |(node, record): (&String, &Record)| {
            record.reason.as_deref() == Some("adopted") || troubled.world.records[node] == *record
        };
        assert!(before.iter().all(settled), "and it writes nothing");
    }
    redone
}

#[test]
fn crashes_edits_and_failures_redo_nothing_finished_and_keep_nothing_stale() {
    let half = |first: u64| {
        let one = |seed| {
            std::panic::catch_unwind(|| simulate(seed))
                .unwrap_or_else(|_| panic!("seed {seed}:\n{}", text(&random_graph(&mut Rng::with_seed(seed)))))
        };
        (first..GRAPHS).step_by(2).map(one).filter(|redone| *redone > 0).count()
    };
    let with_work_left = std::thread::scope(|scope| {
        let other = scope.spawn(|| half(1));
        half(0) + other.join().unwrap()
    });
    assert!(with_work_left > GRAPHS as usize / 2, "the troubles left work to do in only {with_work_left} graphs");
}
