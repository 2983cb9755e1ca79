//! What a user does meanwhile, and what sluice has told them that it accepted.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use fastrand::Rng;
use sluice_fakes::github::{ME, Pr, State};
use sluice_fakes::slack;

use crate::plant::{CHANNEL, COLLEAGUE, Plant};

const PAGES: [&str; 8] = ["/", "/runs", "/outbox", "/workflows", "/units", "/tasks", "/metrics", "/live"];

#[derive(Default)]
pub struct Work {
    count: usize,
    /// The titles of the tasks whose making was confirmed.
    pub tasks: Vec<String>,
    pub runs: Vec<String>,
    pulls: Vec<Pr>,
    /// The first message of each thread.
    threads: Vec<String>,
    /// Every message, by its timestamp.
    pub messages: Vec<String>,
}

impl Work {
    pub fn add(&mut self, plant: &Plant, random: &mut Rng) {
        self.count += 1;
        let name = format!("n{}", self.count);
        match random.u8(..9) {
            0 | 1 => {
                let made = plant.sluice(&["task", "new", "--title", &name, "--repo", "acme/api"]).status == Some(0);
                self.tasks.extend(made.then_some(name));
            }
            2 => {
                let status = plant.request("POST /api/tasks", &format!(r#"{{"title": "{name}"}}"#));
                self.tasks.extend(matches!(status, Some(200..300)).then_some(name));
            }
            3 => {
                let mut run = plant.command(&["run", "gated", "-p", &format!("name={name}")]);
                let mut run = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
                if random.u8(..3) == 0 {
                    std::thread::sleep(Duration::from_millis(random.u64(..400)));
                    run.kill().unwrap();
                }
                run.wait().unwrap();
                self.runs.push(name);
            }
            4 => self.approve(plant),
            5 => {
                for pull in self.pulls.iter().filter(|pull| pull.get().state == State::Open && posts(pull) > 0) {
                    pull.turn(State::Closed);
                }
                self.pulls.push(plant.github.open_hollow("acme/api", ME, "A change"));
            }
            6 => drop(plant.request(&format!("GET {}", random.choice(PAGES).unwrap()), "")),
            7 => {
                // Only once it is answered: a message before that would hand the draft back to a person.
                let answered = random.choice(plant.slack.posts()).filter(|_| random.bool());
                self.messages.push(match answered.and_then(|post| post.thread) {
                    Some(thread) => plant.slack.reply(CHANNEL, &thread, COLLEAGUE, &name),
                    None => {
                        let thread = plant.slack.say(CHANNEL, COLLEAGUE, &format!("<@{}> {name}", slack::ME));
                        self.threads.push(thread.clone());
                        thread
                    }
                });
            }
            _ => drop(plant.sluice(&["sweep"])),
        }
    }

    /// How often sluice has posted on each pull request and thread, by its unit.
    pub fn posts(&self, plant: &Plant) -> BTreeMap<String, usize> {
        let replies = plant.slack.posts();
        let pulls = self.pulls.iter().map(|pull| (format!("github:{}", pull.slug()), posts(pull)));
        let threads = self.threads.iter().map(|thread| {
            let count = replies.iter().filter(|reply| reply.thread.as_ref() == Some(thread)).count();
            (format!("slack:{CHANNEL}/{thread}"), count)
        });
        pulls.chain(threads).collect()
    }

    /// Approves every run that waits, through the cockpit's API.
    pub fn approve(&self, plant: &Plant) {
        let listed = plant.sluice(&["gates", "--json"]);
        let gates: Vec<serde_json::Value> = serde_json::from_str(&listed.stdout).unwrap_or_default();
        for gate in gates.iter().filter(|gate| gate["kind"] == "approval") {
            plant.request(&format!("POST /api/gates/{}/approve", gate["id"]), "");
        }
    }
}

/// How many comments sluice has posted on a pull request.
fn posts(pull: &Pr) -> usize {
    pull.get().notes.iter().filter(|note| note.posted).count()
}
