//! The part of GitHub's REST API that posts and finds posts, with the refusals that the real one gives.

use serde_json::{Value, json};

use super::ME;
use super::model::{Check, Hub, Kind, Note, Pull, State};
use super::shapes::Shapes;
use crate::server::{Reply, Request};

const REACTIONS: [&str; 8] = ["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"];

pub fn refusal(status: u16, message: &str) -> Reply {
    Reply::new(status, json!({ "message": message, "documentation_url": "https://docs.github.com/rest" }))
}

pub fn answer(hub: &mut Hub, request: &Request, path: &str) -> Reply {
    let body = request.json();
    let found = match path.split('/').collect::<Vec<_>>()[..] {
        ["user"] => Some(Reply::new(200, Shapes(hub).account(ME))),
        _ if body["body"].as_str().is_some_and(|text| text.chars().count() > 65_536) => {
            Some(refusal(422, "Body is too long (maximum is 65536 characters)"))
        }
        ["repos", owner, name, ref rest @ ..] => {
            Call { hub, request, body, repo: format!("{owner}/{name}") }.route(rest)
        }
        _ => None,
    };
    found.unwrap_or_else(|| refusal(404, "Not Found"))
}

/// A job's log, as the storage service gives it, which GitHub's token must not reach.
pub fn log(hub: &Hub, request: &Request, job: &str) -> Reply {
    match hub.pulls.iter().flat_map(|pull| &pull.checks).find(|check| check.id.to_string() == job) {
        Some(Check { at, summary, .. }) if request.bearer().is_none() => {
            Reply::new(200, format!("{at} {summary}\n{at} ##[error]Exit code 1.\n{at} Post job cleanup.\n").into())
        }
        _ => Reply::new(403, Value::Null),
    }
}

struct Call<'a> {
    hub: &'a mut Hub,
    request: &'a Request,
    body: Value,
    repo: String,
}

impl Call<'_> {
    fn route(&mut self, path: &[&str]) -> Option<Reply> {
        let text = self.body["body"].as_str().unwrap_or_default().to_owned();
        match (&*self.request.method, path) {
            ("GET", ["pulls"]) => {
                let branch = self.request.query.get("head")?.split_once(':')?.1;
                let found = self.hub.pulls.iter().filter(|pull| pull.repo == self.repo && pull.branch == branch);
                Some(self.page(found.map(|pull| Shapes(self.hub).pull(pull)).collect()))
            }
            ("GET", ["actions", "jobs", job, "logs"]) => {
                Some(Reply::new(302, Value::Null).header("location", format!("{}/storage/{job}", self.hub.url)))
            }
            ("POST", ["pulls"]) => self.open(text),
            (method, [area, "comments", id, rest @ ..]) => {
                let is_it = |note: &Note| note.id.to_string() == *id && area_of(note) == Some(*area);
                let index = self.find(|pull| pull.notes.iter().any(is_it))?;
                let place = self.hub.pulls[index].notes.iter().position(is_it)?;
                match (method, rest) {
                    ("POST", ["reactions"]) => self.react(index, id.parse().ok()?),
                    ("PATCH", []) => self.edit(index, place, text),
                    ("DELETE", []) => {
                        self.hub.pulls[index].notes.remove(place);
                        self.hub.pulls[index].updated_at = self.hub.now();
                        Some(Reply::new(204, Value::Null))
                    }
                    _ => None,
                }
            }
            (method, [area, number, rest @ ..]) => {
                let index = self.find(|pull| pull.number.to_string() == *number)?;
                self.hub.follow_branch(index);
                self.on_pull(index, method, area, rest, text)
            }
            _ => None,
        }
    }

    fn on_pull(&mut self, index: usize, method: &str, area: &str, path: &[&str], text: String) -> Option<Reply> {
        let (pull, shapes) = (&self.hub.pulls[index], Shapes(self.hub));
        let notes =
            |area| pull.notes.iter().filter(|note| area_of(note) == area).map(|note| shapes.note(pull, note)).collect();
        match (method, area, path) {
            ("GET", "pulls", []) => Some(Reply::new(200, shapes.pull(pull))),
            ("GET", "pulls", ["files"]) => {
                let patches = self.hub.repository(&self.repo).patches(&pull.head());
                Some(self.page(patches.iter().map(|(path, patch)| shapes.file(pull, path, patch)).collect()))
            }
            ("GET", "pulls", ["reviews"]) => Some(self.page(notes(None))),
            ("GET", _, ["comments"]) => Some(self.page(notes(Some(area)))),
            ("POST", "issues", ["reactions"]) => self.react(index, 0),
            ("POST", "issues", ["comments"]) => {
                self.hub.write(index, ME, Kind::Comment, &text).posted = true;
                self.newest(201, index)
            }
            ("POST", "pulls", ["comments", thread, "replies"]) => {
                self.hub.reply(index, thread.parse().ok()?, ME, &text)?.posted = true;
                self.newest(201, index)
            }
            ("POST", "pulls", ["reviews"]) => self.review(index, &text),
            ("PUT", "pulls", ["reviews", id]) => {
                let place = pull.notes.iter().position(|note| note.id.to_string() == *id && area_of(note).is_none())?;
                self.edit(index, place, text)
            }
            _ => None,
        }
    }

    fn find(&self, wanted: impl Fn(&Pull) -> bool) -> Option<usize> {
        self.hub.pulls.iter().position(|pull| pull.repo == self.repo && !pull.hidden && wanted(pull))
    }

    fn newest(&self, status: u16, index: usize) -> Option<Reply> {
        let pull = &self.hub.pulls[index];
        Some(Reply::new(status, Shapes(self.hub).note(pull, pull.notes.last()?)))
    }

    fn page(&self, all: Vec<Value>) -> Reply {
        let number = |name, default| self.request.query.get(name).and_then(|text| text.parse().ok()).unwrap_or(default);
        let (page, size): (usize, usize) = (number("page", 1), number("per_page", 30).min(self.hub.page_size));
        let reply = Reply::new(200, all.iter().skip((page - 1) * size).take(size).cloned().collect());
        let link = |page| format!("<{}{}?per_page={size}&page={page}>", self.hub.url, self.request.path);
        match page * size < all.len() {
            true => reply.header("link", format!("{}; rel=\"first\", {}; rel=\"next\"", link(1), link(page + 1))),
            false => reply,
        }
    }

    fn open(&mut self, body: String) -> Option<Reply> {
        let branch = self.body["head"].as_str()?;
        if self.hub.repository(&self.repo).tip(branch).is_none() || self.body["base"] != "main" {
            return Some(refusal(422, "Validation Failed: there is no such branch"));
        } else if self.find(|pull| pull.branch == branch && pull.state == State::Open).is_some() {
            return Some(refusal(422, "Validation Failed: a pull request already exists"));
        }
        let index = self.hub.open(&self.repo, ME, self.body["title"].as_str()?, branch);
        (self.hub.pulls[index].body, self.hub.pulls[index].draft) = (body, self.body["draft"] == true);
        Some(Reply::new(201, Shapes(self.hub).pull(&self.hub.pulls[index])))
    }

    fn review(&mut self, index: usize, text: &str) -> Option<Reply> {
        let pull = &self.hub.pulls[index];
        let commit = self.body["commit_id"].as_str().map_or_else(|| pull.head(), str::to_owned);
        let state = match self.body["event"].as_str() {
            Some("COMMENT") => "COMMENTED",
            Some(_) if pull.author == ME => return Some(refusal(422, "Can not review your own pull request")),
            Some("APPROVE") => "APPROVED",
            Some("REQUEST_CHANGES") => "CHANGES_REQUESTED",
            _ => "PENDING",
        };
        let mut comments = Vec::new();
        for comment in self.body["comments"].as_array().into_iter().flatten() {
            let (path, line) = (comment["path"].as_str()?, comment["line"].as_u64()?);
            let patches = self.hub.repository(&self.repo).patches(&commit);
            if !patches.iter().any(|(changed, patch)| changed == path && new_lines(patch).any(|shown| shown == line)) {
                return Some(refusal(422, "Line could not be resolved"));
            }
            comments.push((path.to_owned(), line, comment["body"].as_str()?));
        }
        let review = self.hub.write(index, ME, Kind::Review { state: state.to_owned(), commit }, text);
        review.posted = true;
        let (review, reply) = (review.id, self.newest(200, index));
        for (path, line, text) in comments {
            self.hub.write(index, ME, Kind::Line { review, parent: None, path, line }, text).posted = true;
        }
        reply
    }

    fn edit(&mut self, index: usize, place: usize, text: String) -> Option<Reply> {
        self.hub.pulls[index].notes[place].body = text;
        self.hub.pulls[index].updated_at = self.hub.now();
        let pull = &self.hub.pulls[index];
        Some(Reply::new(200, Shapes(self.hub).note(pull, &pull.notes[place])))
    }

    fn react(&mut self, index: usize, note: u64) -> Option<Reply> {
        let Some(content) = self.body["content"].as_str().filter(|content| REACTIONS.contains(content)) else {
            return Some(refusal(422, "Validation Failed"));
        };
        let new = self.hub.pulls[index].reactions.insert((note, content.to_owned()));
        Some(Reply::new(if new { 201 } else { 200 }, Shapes(self.hub).reaction(content)))
    }
}

/// The part of the API whose `comments` hold a note. A review is in neither.
fn area_of(note: &Note) -> Option<&'static str> {
    match note.kind {
        Kind::Comment => Some("issues"),
        Kind::Line { .. } => Some("pulls"),
        Kind::Review { .. } => None,
    }
}

/// The numbers of the lines that a patch shows of the new file.
fn new_lines(patch: &str) -> impl Iterator<Item = u64> {
    let mut next = 0;
    patch.lines().filter_map(move |line| {
        if line.starts_with("@@") {
            next = line.split_once('+')?.1.split([',', ' ']).next()?.parse().ok()?;
        }
        line.starts_with([' ', '+']).then(|| {
            next += 1;
            next - 1
        })
    })
}
