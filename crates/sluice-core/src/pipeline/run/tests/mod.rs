//! Drives the machine as the engine does, on files and a store that are only maps, with no process and no sleep.

mod rules;
mod simulation;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::agent::{Ending, Outcome, Verified};
use crate::budget::{Limits, Usage};
use crate::config::Config;
use crate::diagnostic::Source;
use crate::pipeline::globs::Globs;
use crate::pipeline::reading::{self, File, Listing};
use crate::pipeline::{front_matter, load};

const CONFIG: &str =
    "agent = 'script'\n[agents.script]\nkind = 'command'\ncommand = ['script']\nmodels = { low = 's', high = 'l' }\n";

fn artifact(completion: u32, rest: &str) -> String {
    format!("---\ncompletion: {completion}\n{rest}\n---\n")
}

fn pipeline(text: &str) -> Pipeline {
    static LOADED: LazyLock<Config> = LazyLock::new(|| Config::load(&Source::new("config.toml", CONFIG)).unwrap());
    load(&Source::new("pipeline.toml", text), &load::Options::new("test", &LOADED))
        .unwrap_or_else(|it| panic!("{it}\n{text}"))
}

fn options() -> Options {
    Options { jobs: 8, barrier: false, phase: None, dry: false, adopt: true, limits: Limits::default() }
}

/// What outlives a process.
#[derive(Default, Clone)]
struct World {
    files: BTreeMap<String, (String, u32)>,
    writes: u32,
    records: HashMap<String, Record>,
    spending: Spending,
    questions: BTreeMap<String, Question>,
    listings: HashMap<Digest, Listing>,
}

impl Surroundings for World {
    fn exists(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    fn listing(&self, digest: Digest) -> Option<Listing> {
        self.listings.get(&digest).cloned()
    }
}

impl World {
    fn write(&mut self, path: &str, text: impl Into<String>) {
        self.writes += 1;
        self.files.insert(path.to_owned(), (text.into(), self.writes));
    }

    fn text(&self, path: &str) -> &str {
        self.files.get(path).map_or("", |(text, _)| text)
    }

    fn list(&self, matches: impl Fn(&String) -> bool) -> Listing {
        self.files
            .iter()
            .filter(|(path, _)| matches(path))
            .map(|(path, (text, _))| (path.clone(), Digest::of(text)))
            .collect()
    }

    fn glob(&self, patterns: &[String]) -> Listing {
        let globs = (!patterns.is_empty()).then(|| Globs::new(patterns));
        globs.map(|globs| self.list(|path| globs.matches(path))).unwrap_or_default()
    }

    fn read(&self, look: &Look) -> Reading {
        let file = |(text, stamp): &(String, u32)| File {
            digest: Digest::of(text),
            stamp: (*stamp).into(),
            is_empty: text.is_empty(),
            lines: text.lines().count() as u64,
            front: look.front.then(|| front_matter::parse(text.as_bytes()).map(Arc::new)),
            foreign: false,
        };
        Reading {
            outputs: look.node.outputs.iter().map(|output| self.files.get(&output.path).map(file)).collect(),
            inputs: self.glob(&look.node.inputs).into(),
            edited: self.list(|path| look.edited.contains(path)),
        }
    }
}

/// One invocation. Dropping it is a crash: whatever it has not committed is lost.
struct Process {
    run: Run,
    now: Timestamp,
    reads: Vec<NodeId>,
    running: Vec<Launch>,
    stopping: bool,
    questions: Vec<(NodeId, Option<Question>)>,
    retired: Vec<String>,
}

impl Process {
    fn start(world: &World, pipeline: Pipeline, options: Options) -> Self {
        let run = Run::new(pipeline, world.records.clone(), world.spending, options).unwrap();
        let (now, reads, running, stopping, questions, retired) = Default::default();
        Self { run, now, reads, running, stopping, questions, retired }
    }

    fn handle(&mut self, world: &World, event: Event) {
        self.now += SignedDuration::from_millis(10);
        self.run.handle(self.now, event, world);
    }

    /// Takes the machine's actions until it has none, and returns what it started.
    fn advance(&mut self, world: &mut World) -> Vec<Launch> {
        let mut started = Vec::new();
        loop {
            let actions = self.run.advance(self.now);
            if actions.is_empty() {
                break;
            }
            for action in actions {
                match action {
                    Action::Read(id) => self.reads.push(id),
                    Action::Start(launch) => started.push(launch),
                    Action::StopAll => self.stopping = true,
                    Action::Ask(id, question) => self.questions.push((id, Some(question))),
                    Action::Withdraw(id) => self.questions.push((id, None)),
                    Action::StoreRetired(node) => self.retired.push(node),
                    Action::Remember(digest, listing) => drop(world.listings.insert(digest, listing.files().clone())),
                    Action::Land(_) | Action::Charge(..) | Action::Claim(_) | Action::Reshaped | Action::Tell(_) => {}
                }
            }
            if !self.reads.is_empty() {
                break;
            }
        }
        if !started.is_empty() {
            self.commit(world);
        }
        self.running.extend(started.clone());
        started
    }

    fn commit(&mut self, world: &mut World) {
        let changed: Vec<String> = self.run.take_changed().into_iter().map(|id| self.run.node(id).id.clone()).collect();
        for node in changed.into_iter().chain(self.retired.drain(..)) {
            world.records.insert(node.clone(), self.run.record_of(&node).unwrap().clone());
        }
        for (id, question) in self.questions.drain(..) {
            let node = self.run.node(id).id.clone();
            world.questions.remove(&node);
            world.questions.extend(question.map(|question| (node, question)));
        }
        world.spending = self.run.spending();
    }

    fn read(&mut self, world: &World, id: NodeId) {
        self.handle(world, Event::Read(id, Ok(world.read(&self.run.look(id)))));
    }

    /// Ends an attempt once `work` has done it.
    fn end(&mut self, world: &mut World, launch: &Launch, work: impl FnOnce(&mut World) -> Outcome) {
        let look = self.run.look(launch.node);
        let before = world.glob(&look.node.edits);
        let outcome = work(world);
        let changes = reading::changes(&before, &world.glob(&look.node.edits));
        self.handle(
            world,
            Event::Ended(launch.node, Ended { outcome, reading: Ok(world.read(&look)), changes }.into()),
        );
    }

    fn states(&self) -> String {
        let state = |id| {
            let record = self.run.record(id);
            let status = if record.verdict == Some(Verdict::Skipped) { "skipped" } else { record.status.into() };
            format!("{}={status}", self.run.node(id).id)
        };
        self.run.shown().map(state).collect::<Vec<_>>().join(" ")
    }
}

fn outcome(ending: Ending, verified: Option<bool>) -> Outcome {
    let verified = verified.map(|passed| Verified { passed, output: format!("passed: {passed}") });
    Outcome { ending, verified, denials: Vec::new() }
}
