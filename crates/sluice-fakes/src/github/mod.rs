//! A fake GitHub Enterprise Server with real git repositories, and the controls with which a test plays the other
//! people on it.

mod graph;
mod graphql;
mod model;
mod repository;
mod rest;
mod shapes;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use jiff::SignedDuration;
use serde_json::json;

pub use self::model::{Check, Hub, Kind, Note, Pull, State};
use crate::server::{Reply, Request, Server};

/// The one token that the fake takes, and whose it is.
pub const TOKEN: &str = "ghp_madeUpForTheFake0000000000000000000";
pub const ME: &str = "demo-you";

/// Paths and their new contents.
pub type Files<'a> = &'a [(&'a str, &'a str)];

pub struct Github {
    pub server: Server,
    hub: Arc<Mutex<Hub>>,
}

impl Github {
    /// Keeps its repositories in `folder`.
    pub fn start(folder: &Path) -> Self {
        let hub = Arc::new(Mutex::new(Hub::new(folder)));
        let served = hub.clone();
        let server = Server::start(move |request| {
            let mut hub = served.lock().unwrap();
            answer(&mut hub, request).dated(hub.clock())
        });
        hub.lock().unwrap().url = server.url().to_owned();
        Self { server, hub }
    }

    /// The table of `config.toml` that points sluice here. `GITHUB_TOKEN` must hold [`TOKEN`].
    pub fn config(&self) -> String {
        let url = self.server.url();
        format!("[plugins.github]\nenabled = true\napi_url = \"{url}/api/v3\"\ntoken_env = \"GITHUB_TOKEN\"\n")
    }

    /// A `.gitconfig` under which the repositories' URLs lead to their folders.
    pub fn gitconfig(&self) -> String {
        let (url, folder) = (self.server.url(), self.hub().folder.display().to_string());
        format!("[url \"{folder}/\"]\ninsteadOf = {url}/\n[user]\nname = {ME}\nemail = {ME}@example.com\n")
    }

    pub fn hub(&self) -> MutexGuard<'_, Hub> {
        self.hub.lock().unwrap()
    }

    /// Makes what happens from now on seem to have happened this many minutes earlier.
    pub fn backdate(&self, minutes: i64) {
        self.hub().backdated = SignedDuration::from_mins(minutes);
    }

    /// Makes a repository with one commit on `main`, and returns its folder.
    pub fn repo(&self, name: &str, files: Files) -> PathBuf {
        let hub = self.hub();
        let repository = hub.repository(name);
        repository.create();
        repository.commit("main", None, ME, "Begin", files, hub.now());
        repository.path
    }

    /// Opens a pull request with one commit.
    pub fn open(&self, repo: &str, author: &str, title: &str, files: Files) -> Pr {
        let mut hub = self.hub();
        let branch = format!("change-{}", hub.pulls.len() + 1);
        hub.repository(repo).commit(&branch, Some("main"), author, title, files, hub.now());
        Pr { hub: self.hub.clone(), index: hub.open(repo, author, title, &branch) }
    }

    /// Opens one that has no commits in git, which is much quicker.
    pub fn open_hollow(&self, repo: &str, author: &str, title: &str) -> Pr {
        Pr { hub: self.hub.clone(), index: self.hub().open(repo, author, title, "hollow") }
    }

    /// The pull request with a slug such as `acme/api#1`.
    pub fn pull(&self, slug: &str) -> Pr {
        let index = self.hub().pulls.iter().position(|pull| pull.slug() == slug);
        Pr { hub: self.hub.clone(), index: index.unwrap_or_else(|| panic!("there is no {slug}")) }
    }

    /// The comments and reviews that came through the API and are still there, oldest first.
    pub fn posts(&self) -> Vec<Note> {
        let hub = self.hub();
        let mut posts: Vec<_> = hub.pulls.iter().flat_map(|pull| &pull.notes).filter(|note| note.posted).collect();
        posts.sort_by_key(|note| note.id);
        posts.into_iter().cloned().collect()
    }
}

/// A handle on one pull request.
#[derive(Clone)]
pub struct Pr {
    hub: Arc<Mutex<Hub>>,
    index: usize,
}

impl Pr {
    /// As it is now, with whatever was pushed to its branch.
    pub fn get(&self) -> Pull {
        let mut hub = self.hub.lock().unwrap();
        hub.follow_branch(self.index);
        hub.pulls[self.index].clone()
    }

    pub fn slug(&self) -> String {
        self.get().slug()
    }

    pub fn url(&self) -> String {
        let hub = self.hub.lock().unwrap();
        hub.page(&hub.pulls[self.index])
    }

    /// Changes it without moving `updatedAt`.
    pub fn set(&self, change: impl FnOnce(&mut Pull)) -> &Self {
        change(&mut self.hub.lock().unwrap().pulls[self.index]);
        self
    }

    pub fn push(&self, message: &str, files: Files) -> &Self {
        let Pull { repo, branch, author, .. } = self.get();
        let mut hub = self.hub.lock().unwrap();
        hub.repository(&repo).commit(&branch, Some(&branch), &author, message, files, hub.now());
        hub.follow_branch(self.index);
        self
    }

    /// Asks a login, or a team written `org/slug`, for a review.
    pub fn request(&self, reviewer: &str) -> &Self {
        self.hub.lock().unwrap().request(self.index, reviewer);
        self
    }

    /// `state` is GitHub's word, such as `APPROVED`.
    pub fn review(&self, author: &str, state: &str, text: &str) -> u64 {
        let kind = Kind::Review { state: state.to_owned(), commit: self.get().head() };
        self.hub.lock().unwrap().write(self.index, author, kind, text).id
    }

    /// A login that ends in `[bot]` is a bot's.
    pub fn comment(&self, author: &str, text: &str) -> u64 {
        self.hub.lock().unwrap().write(self.index, author, Kind::Comment, text).id
    }

    /// Starts a review thread, and returns its first comment's id.
    pub fn thread(&self, author: &str, path: &str, line: u64, text: &str) -> u64 {
        let kind = Kind::Line { review: self.review(author, "COMMENTED", ""), parent: None, path: path.into(), line };
        self.hub.lock().unwrap().write(self.index, author, kind, text).id
    }

    pub fn reply(&self, thread: u64, author: &str, text: &str) -> u64 {
        self.hub.lock().unwrap().reply(self.index, thread, author, text).expect("a thread").id
    }

    /// Runs a check on the head. `conclusion` is GitHub's word, such as `FAILURE`; empty while it runs.
    pub fn check(&self, name: &str, conclusion: &str, summary: &str) -> &Self {
        let mut hub = self.hub.lock().unwrap();
        hub.follow_branch(self.index);
        let (name, conclusion, summary) = (name.to_owned(), conclusion.to_owned(), summary.to_owned());
        let check = Check { id: hub.next_id(), name, conclusion, summary, status: false, at: hub.now() };
        let checks = &mut hub.pulls[self.index].checks;
        checks.retain(|earlier| earlier.name != check.name);
        checks.push(check);
        self
    }

    /// Ends it, or opens it again. Its base branch does not move.
    pub fn turn(&self, state: State) -> &Self {
        let mut hub = self.hub.lock().unwrap();
        let now = hub.now();
        let pull = &mut hub.pulls[self.index];
        (pull.state, pull.updated_at, pull.ended_at) = (state, now, (state != State::Open).then_some(now));
        self
    }
}

fn answer(hub: &mut Hub, request: &Request) -> Reply {
    if let Some(job) = request.path.strip_prefix("/storage/") {
        return rest::log(hub, request, job);
    } else if request.bearer() != Some(TOKEN) {
        return rest::refusal(401, "Bad credentials");
    }
    match request.path.strip_prefix("/api/v3/") {
        Some(path) => rest::answer(hub, request, path),
        None if request.path == "/api/graphql" => graphql::answer(hub, &request.json()),
        None => Reply::new(404, json!({ "message": "Not Found" })),
    }
}
