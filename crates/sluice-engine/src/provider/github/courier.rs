//! Posts on pull requests through the REST API, and looks for a post whose reply was lost.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use sluice_core::draft::delivery::{Sent, Sighting};
use sluice_core::draft::{Post, Receipt, Verdict};
use sluice_core::pull::{NoteId, Reference};
use sluice_core::workflow::step::Delivery;
use sluice_core::workflow::unit;

use super::client::{Client, Failure};
use super::{marker, push};
use crate::outbox::outlet::{Courier, Inspection};
use crate::store::{Store, pulls};

pub struct GithubCourier {
    pub client: Client,
    pub store: Store,
}

/// Where a pull request is in the API.
struct Place {
    /// `/repos/owner/name`.
    repo: String,
    number: u32,
}

impl Place {
    /// A path below the pull request, which is an issue too.
    fn below(&self, area: &str, rest: &str) -> String {
        format!("{}/{area}/{}{rest}", self.repo, self.number)
    }

    fn note(&self, note: NoteId) -> String {
        match note {
            NoteId::Comment(id) => format!("{}/issues/comments/{id}", self.repo),
            NoteId::Line(id) => format!("{}/pulls/comments/{id}", self.repo),
            NoteId::Review(id) => self.below("pulls", &format!("/reviews/{id}")),
        }
    }

    /// The list that a new post joins, and the kind of id that it gets there.
    fn list_of(&self, post: &Post) -> (String, fn(u64) -> NoteId) {
        match (post.delivery, target(post)) {
            (Delivery::Review, _) => (self.below("pulls", "/reviews"), NoteId::Review),
            (_, Some(NoteId::Line(_))) => (self.below("pulls", "/comments"), NoteId::Line),
            _ => (self.below("issues", "/comments"), NoteId::Comment),
        }
    }

    fn request(&self, post: &Post, marker: &str) -> Option<(Method, String, Option<Value>)> {
        let mut body = json!({ "body": marker::append(&post.text, marker) });
        let (method, path) = match (post.delivery, target(post)) {
            (Delivery::Comment | Delivery::Message, Some(NoteId::Line(thread))) => {
                (Method::POST, self.below("pulls", &format!("/comments/{thread}/replies")))
            }
            (Delivery::Comment | Delivery::Message, _) => (Method::POST, self.list_of(post).0),
            (Delivery::Review, _) => {
                // Left out, the commit would be the newest, and the review would stay pending and unseen.
                body["commit_id"] = post.head.clone()?.into();
                body["event"] = json!(match post.verdict {
                    Some(Verdict::Approve) => "APPROVE",
                    Some(Verdict::RequestChanges) => "REQUEST_CHANGES",
                    Some(Verdict::Comment) | None => "COMMENT",
                });
                let comments = post.comments.iter();
                body["comments"] = comments
                    .map(|on| json!({ "path": on.path, "line": on.line, "side": "RIGHT", "body": on.text }))
                    .collect();
                (Method::POST, self.list_of(post).0)
            }
            (Delivery::Reaction, note) => {
                body = json!({ "content": post.reaction });
                (Method::POST, note.map_or(self.below("issues", ""), |note| self.note(note)) + "/reactions")
            }
            (Delivery::Edit, Some(review @ NoteId::Review(_))) => (Method::PUT, self.note(review)),
            (Delivery::Edit, note) => (Method::PATCH, self.note(note?)),
            (Delivery::Delete, note) => return Some((Method::DELETE, self.note(note?), None)),
            (Delivery::Push, _) => return None,
        };
        Some((method, path, Some(body)))
    }
}

fn target(post: &Post) -> Option<NoteId> {
    NoteId::parse(post.message.as_deref()?)
}

fn receipt(posted: &Value, kind: fn(u64) -> NoteId) -> Option<Receipt> {
    let (id, url) = (kind(posted["id"].as_u64()?), posted["html_url"].as_str().unwrap_or_default());
    Some(Receipt { id: id.to_string(), url: url.to_owned(), opened: None })
}

impl From<Failure> for Sent {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Limited(limit) => Self::Later { reason: limit.reason, until: Some(limit.time) },
            Failure::Unreached(reason) => Self::Later { reason, until: None },
            Failure::Refused(_, reason) => Self::Refused(reason),
            Failure::Unknown(reason) => Self::Unknown(reason),
        }
    }
}

impl GithubCourier {
    /// A unit keeps its id when its repository is renamed, and the old name may since be another's.
    fn place(&self, post: &Post) -> Result<Place> {
        let stored = pulls::get(self.store.read(), &post.unit)?;
        let slug = stored.map_or(unit::reference(&post.unit).to_owned(), |stored| stored.tracked.pull.slug());
        let Reference { owner, name, number, .. } = Reference::parse(&slug).context("it is not on a pull request")?;
        Ok(Place { repo: format!("/repos/{owner}/{name}"), number })
    }

    async fn pull(&mut self, place: &Place) -> Result<Value> {
        Ok(self.client.rest(Method::GET, &place.below("pulls", ""), None).await?)
    }
}

#[async_trait]
impl Courier for GithubCourier {
    fn now(&self) -> Timestamp {
        self.client.clock.now()
    }

    async fn inspect(&mut self, post: &Post) -> Result<Inspection> {
        if let Some(push) = &post.push {
            // A push that fails for want of credentials would otherwise count as one that may have arrived.
            push::remote_tip(push).await?;
            if post.unit.is_empty() {
                return Ok(Inspection::Present { head: None });
            }
        }
        let pull = self.pull(&self.place(post)?).await?;
        let head = pull["head"]["sha"].as_str().context("GitHub did not name the pull request's head")?;
        Ok(match (pull["state"] == "closed" && post.head.is_some(), pull["merged"] == true) {
            (true, true) => Inspection::Gone("the pull request was merged".to_owned()),
            (true, false) => Inspection::Gone("the pull request was closed".to_owned()),
            // For a moment after its turn's push, GitHub still names the head that the post was written for.
            (false, _) if post.head.as_deref() == Some(head) => Inspection::Present { head: None },
            (false, _) => Inspection::Present { head: Some(head.to_owned()) },
        })
    }

    async fn patches(&mut self, post: &Post) -> Result<BTreeMap<String, String>> {
        let path = self.place(post)?.below("pulls", "/files");
        let patch = |file: &Value| Some((file["filename"].as_str()?.to_owned(), file["patch"].as_str()?.to_owned()));
        Ok(self.client.list(&path, &[]).await?.iter().filter_map(patch).collect())
    }

    async fn send(&mut self, post: &Post, marker: &str) -> Sent {
        if let Some(push) = &post.push {
            return push::send(&mut self.client, push, &marker::append(&post.text, marker)).await;
        }
        let place = match self.place(post) {
            Ok(place) => place,
            Err(error) => return Sent::Refused(format!("{error:#}")),
        };
        let Some((method, path, body)) = place.request(post, marker) else {
            return Sent::Refused(format!("the {} has nothing to act on", post.delivery));
        };
        let acted_on = || Sent::Posted(Receipt { id: post.message.clone().unwrap_or_default(), ..Receipt::default() });
        match self.client.rest(method, &path, body.as_ref()).await {
            Ok(_) if post.is_safe_to_repeat() => acted_on(),
            Ok(posted) => receipt(&posted, place.list_of(post).1)
                .map_or_else(|| Sent::Unknown("GitHub's reply names no post".to_owned()), Sent::Posted),
            // The pull request was just read, so this is not a loss of access.
            Err(Failure::Refused(StatusCode::NOT_FOUND, _)) if post.delivery == Delivery::Delete => acted_on(),
            Err(failure) => failure.into(),
        }
    }

    async fn find(&mut self, post: &Post, marker: &str, _since: Timestamp) -> Result<Sighting> {
        if let Some(push) = &post.push {
            return push::find(&mut self.client, push).await;
        }
        let (path, kind) = self.place(post)?.list_of(post);
        let has_marker =
            |posted: &Value| posted["body"].as_str().and_then(marker::split).is_some_and(|(_, its)| its == marker);
        let marked: Vec<_> = self.client.list(&path, &[]).await?.into_iter().filter(has_marker).collect();
        if marked.is_empty() {
            return Ok(Sighting::Absent);
        }
        let me = self.client.rest(Method::GET, "/user", None).await?;
        let mine = marked.iter().find(|posted| posted["user"]["login"] == me["login"]);
        // The marker was a secret until it was posted, so whoever else has it saw a post that is now gone.
        let copied = || Sighting::Unsure("only a post by someone else carries its marker".to_owned());
        Ok(mine.and_then(|posted| receipt(posted, kind)).map_or_else(copied, Sighting::Found))
    }
}
