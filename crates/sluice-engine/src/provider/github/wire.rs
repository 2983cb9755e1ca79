//! GitHub's GraphQL objects, and the pull request that sluice makes of them.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use sluice_core::digest::Digest;
use sluice_core::pull::{COMMENTED, Check, Commit, Note, NoteKind, Outcome, PENDING, PullRequest, Request};
use sluice_core::task::link::PullState;

use crate::secrets::mask;

/// `updatedAt` counts whole seconds, so a change just after a read can leave it as it was.
pub const SAME_INSTANT: SignedDuration = SignedDuration::from_secs(5);
/// The most characters kept of what a failed check says of itself.
const LONGEST_SUMMARY: usize = 4000;

/// An entry of a list of pull requests.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub id: String,
    pub state: PullState,
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub repository: Named,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Named {
    pub name_with_owner: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pulse {
    updated_at: Timestamp,
    state: PullState,
    head_ref_oid: String,
    /// Left out of the digest: every push to a busy base branch turns it to `UNKNOWN` and back.
    #[serde(skip_serializing)]
    mergeable: String,
    review_decision: Option<String>,
    repository: Named,
    status_check_rollup: Option<Tally>,
    resolutions: Value,
}

#[derive(Serialize, Deserialize)]
struct Tally {
    tally: Value,
}

impl Pulse {
    pub fn digest(&self) -> String {
        Digest::of(serde_json::to_vec(self).unwrap_or_default()).short()
    }

    pub fn mergeable(&self) -> Option<bool> {
        match &*self.mergeable {
            "MERGEABLE" => Some(true),
            "CONFLICTING" => Some(false),
            _ => None,
        }
    }
}

/// One whole read of a pull request.
pub struct Reading {
    pub pull: PullRequest,
    /// Empty if the read came too soon after a change for its pulse to show the next.
    pub pulse: String,
    /// The review that each comment on a line came with.
    pub reviews_of_lines: HashMap<u64, u64>,
}

#[derive(Deserialize)]
struct List<T> {
    nodes: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pull {
    id: String,
    number: u64,
    url: String,
    title: String,
    body: String,
    author: Option<Actor>,
    author_association: String,
    repository: Repository,
    is_draft: bool,
    is_cross_repository: bool,
    base_ref_name: String,
    head_ref_name: String,
    changed_files: i64,
    created_at: Timestamp,
    closed_at: Option<Timestamp>,
    merged_at: Option<Timestamp>,
    merged_by: Option<Actor>,
    commits: List<Value>,
    timeline_items: List<Asking>,
    labels: List<Label>,
    review_requests: List<Asking>,
    reviews: List<Writing>,
    comments: List<Writing>,
    review_threads: List<Thread>,
    status_check_rollup: Option<Rollup>,
}

#[derive(Deserialize)]
struct Actor {
    #[serde(rename = "__typename")]
    kind: String,
    login: String,
}

#[derive(Deserialize)]
struct Repository {
    url: String,
    visibility: String,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

/// A request for a review, or the event of one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Asking {
    id: String,
    requested_reviewer: Value,
    created_at: Option<Timestamp>,
    actor: Option<Actor>,
}

/// A review, or a comment of either kind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Writing {
    #[serde(rename = "fullDatabaseId", deserialize_with = "big_int")]
    id: u64,
    author: Option<Actor>,
    body: String,
    #[serde(default)]
    state: String,
    created_at: Timestamp,
    published_at: Option<Timestamp>,
    #[serde(default)]
    commit: Value,
    pull_request_review: Option<Numbered>,
}

#[derive(Deserialize)]
struct Numbered {
    #[serde(rename = "fullDatabaseId", deserialize_with = "big_int")]
    id: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Thread {
    is_resolved: bool,
    path: String,
    line: Option<u64>,
    lines: List<Writing>,
}

#[derive(Deserialize)]
struct Rollup {
    contexts: Option<List<Run>>,
}

/// A check run, or a commit status under its own names for the same things.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    id: String,
    #[serde(alias = "context")]
    name: String,
    #[serde(alias = "state")]
    conclusion: Option<String>,
    status: Option<String>,
    #[serde(alias = "createdAt")]
    started_at: Option<Timestamp>,
    completed_at: Option<Timestamp>,
    #[serde(alias = "targetUrl")]
    details_url: Option<String>,
    #[serde(alias = "description")]
    title: Option<String>,
    summary: Option<String>,
    #[serde(default)]
    check_suite: Value,
}

fn big_int<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    String::deserialize(from)?.parse().map_err(D::Error::custom)
}

/// GitHub's own word for an account that was deleted.
fn login(actor: Option<&Actor>) -> String {
    actor.map_or("ghost", |actor| &actor.login).to_owned()
}

/// `asked_at` is by GitHub's clock.
pub fn reading(node: &Value, viewer: &Value, checks_hidden: bool, asked_at: Timestamp) -> Result<Reading> {
    let (pulse, wire) = (Pulse::deserialize(node)?, Pull::deserialize(node)?);
    let lines = wire.review_threads.nodes.iter().flat_map(|thread| &thread.lines.nodes);
    let reviews_of_lines = lines.filter_map(|line| Some((line.id, line.pull_request_review.as_ref()?.id))).collect();
    let digest = if asked_at.duration_since(pulse.updated_at) < SAME_INSTANT { String::new() } else { pulse.digest() };
    let pull = PullRequest {
        me: viewer["login"].as_str().context("GitHub did not say whose the token is")?.to_owned(),
        commits: wire.commits.nodes.iter().map(|entry| commit(&entry["commit"])).collect::<Result<_>>()?,
        requests: requests(&wire),
        notes: notes(&wire),
        checks: (!checks_hidden).then(|| wire.status_check_rollup.map(checks).unwrap_or_default()),
        mergeable: pulse.mergeable(),
        review_required: pulse.review_decision.is_some_and(|decision| decision != "APPROVED"),
        repo: pulse.repository.name_with_owner,
        state: pulse.state,
        head: pulse.head_ref_oid,
        updated_at: pulse.updated_at,
        id: wire.id,
        repo_url: wire.repository.url,
        visibility: wire.repository.visibility.to_lowercase(),
        number: wire.number,
        url: wire.url,
        title: mask(&wire.title).into_owned(),
        description: mask(&wire.body).into_owned(),
        author: login(wire.author.as_ref()),
        association: wire.author_association,
        draft: wire.is_draft,
        base: wire.base_ref_name,
        branch: wire.head_ref_name,
        fork: wire.is_cross_repository,
        labels: wire.labels.nodes.into_iter().map(|label| label.name).collect(),
        changed_files: wire.changed_files,
        created_at: wire.created_at,
        merged_at: wire.merged_at,
        merged_by: wire.merged_by.map(|actor| actor.login).unwrap_or_default(),
        closed_at: wire.closed_at,
    };
    Ok(Reading { pull, pulse: digest, reviews_of_lines })
}

fn commit(wire: &Value) -> Result<Commit> {
    Ok(Commit {
        id: String::deserialize(&wire["oid"])?,
        merge: u64::deserialize(&wire["parents"]["totalCount"])? > 1,
        author: wire["author"]["user"]["login"].as_str().unwrap_or_default().to_owned(),
        at: Timestamp::deserialize(&wire["committedDate"])?,
    })
}

fn requests(wire: &Pull) -> Vec<Request> {
    let request = |asked: &Asking| {
        let reviewer = &asked.requested_reviewer;
        let team = reviewer["combinedSlug"].as_str().map(|slug| slug.replace('/', "-"));
        let event = wire.timeline_items.nodes.iter().rfind(|event| event.requested_reviewer == *reviewer);
        Some(Request {
            id: event.unwrap_or(asked).id.clone(),
            team: team.is_some(),
            reviewer: team.or(reviewer["login"].as_str().map(str::to_owned))?,
            by: event.map(|event| login(event.actor.as_ref())).unwrap_or_default(),
            at: event.and_then(|event| event.created_at).unwrap_or(wire.created_at),
        })
    };
    wire.review_requests.nodes.iter().filter_map(request).collect()
}

fn notes(wire: &Pull) -> Vec<Note> {
    let note = |written: &Writing, kind| Note {
        id: written.id,
        kind,
        author: login(written.author.as_ref()),
        bot: written.author.as_ref().is_some_and(|author| author.kind == "Bot"),
        own: false,
        text: mask(&written.body).into_owned(),
        at: written.published_at.unwrap_or(written.created_at),
    };
    let mut notes: Vec<_> = wire.comments.nodes.iter().map(|comment| note(comment, NoteKind::Comment)).collect();
    let mut opened_a_thread = HashSet::new();
    for Thread { is_resolved, path, line, lines } in &wire.review_threads.nodes {
        let Some(first) = lines.nodes.first() else { continue };
        opened_a_thread.extend(first.pull_request_review.as_ref().map(|review| review.id));
        let kind = NoteKind::Line { thread: first.id, path: path.clone(), line: *line, resolved: *is_resolved };
        notes.extend(lines.nodes.iter().filter(|line| line.state != PENDING).map(|line| note(line, kind.clone())));
    }
    // GitHub wraps every reply in an empty review, which says nothing of the commit that it names.
    let is_wrapper =
        |review: &Writing| review.state == COMMENTED && review.body.is_empty() && !opened_a_thread.contains(&review.id);
    for review in wire.reviews.nodes.iter().filter(|review| !is_wrapper(review)) {
        let commit = review.commit["oid"].as_str().unwrap_or_default().to_owned();
        notes.push(note(review, NoteKind::Review { verdict: review.state.clone(), commit }));
    }
    notes.sort_by_key(|note| (note.at, note.id));
    notes
}

/// A head keeps the runs that later ones of the same job replaced. Only the latest counts.
fn checks(rollup: Rollup) -> Vec<Check> {
    let mut runs = rollup.contexts.map(|list| list.nodes).unwrap_or_default();
    runs.sort_by_key(|run| run.started_at.unwrap_or(Timestamp::MAX));
    let latest: BTreeMap<_, _> =
        runs.into_iter().map(|run| ((run.name.clone(), run.check_suite.to_string()), run)).collect();
    latest.into_values().map(check).collect()
}

fn check(run: Run) -> Check {
    let running = run.status.is_some_and(|status| status != "COMPLETED");
    let outcome = match run.conclusion.as_deref().filter(|_| !running) {
        Some("SUCCESS" | "NEUTRAL" | "SKIPPED") => Outcome::Success,
        Some("FAILURE" | "TIMED_OUT") => Outcome::Failure,
        Some("ERROR" | "STARTUP_FAILURE") => Outcome::Error,
        Some("EXPECTED") => Outcome::Expected,
        Some("PENDING") | None => Outcome::Pending,
        // Cancelled, stale, waiting for a person, or a word that GitHub has added since.
        Some(_) => Outcome::Stopped,
    };
    let said: Vec<_> = [run.title, run.summary].into_iter().flatten().filter(|_| outcome.is_failure()).collect();
    Check {
        id: run.id,
        name: run.name,
        outcome,
        at: run.completed_at.or(run.started_at),
        url: run.details_url.unwrap_or_default(),
        summary: format!("{:.LONGEST_SUMMARY$}", mask(&said.join("\n"))),
    }
}
