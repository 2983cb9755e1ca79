//! The GraphQL reads: finding the pull requests that concern the user, and reading known ones by their ids.

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use sluice_core::pull::Reference;

use super::client::{Answer, Client, Failure, Gap, MOST_PAGES};
use super::wire::{self, Listed, Pulse, Reading};

macro_rules! document {
    ($($name:literal),+) => { concat!($(include_str!(concat!("queries/", $name, ".graphql"))),+) };
}

const DISCOVER: &str = document!("discover");
const FIND: &str = document!("find");
const GLANCE: &str = document!("glance", "pulse");
const READ: &str = document!("read", "pulse", "lists");
const MORE: &str = document!("more", "lists");

#[derive(Default)]
pub struct Discovery {
    pub me: String,
    /// When the lists were asked for, by GitHub's clock.
    pub at: Timestamp,
    pub listed: Vec<Listed>,
    /// Why a list may be missing entries.
    pub gap: Option<String>,
}

/// Why one pull request could not be read, while others could.
pub enum Miss {
    /// It was deleted, or the token has lost access to it.
    NotFound,
    Failed(String),
}

impl Client {
    /// The open ones and, with `ended_since`, the user's own that have ended. Each list is followed only as far as the
    /// pull requests updated since its time.
    pub async fn discover(&mut self, since: Option<Timestamp>, ended_since: Option<Timestamp>) -> Result<Discovery> {
        let mut lists =
            vec![("mine", "/viewer/mine", since), ("requested", "/requested", since), ("reviewed", "/reviewed", since)];
        lists.extend(ended_since.map(|_| ("ended", "/viewer/ended", ended_since)));
        let mut variables = Value::from_iter(lists.iter().map(|(name, ..)| (*name, true)));
        let (mut found, began) = (Discovery::default(), Instant::now());
        for page in 0..MOST_PAGES {
            let Answer { data, errors } = self.query(DISCOVER, variables.take()).await?;
            if page == 0 {
                found.at = self.clock.at(began);
            }
            // An entry that the token may not see, as behind single sign-on, is simply not the user's to watch.
            let gap = errors.into_iter().find(|gap| gap.kind != "FORBIDDEN" || !gap.path.iter().any(Value::is_number));
            found.gap = found.gap.or(gap.map(|gap| gap.message));
            found.me = data["viewer"]["login"].as_str().context("GitHub did not say whose the token is")?.to_owned();
            for &(name, place, since) in &lists {
                let Some(list) = data.pointer(place) else { continue };
                let entries = list["nodes"].as_array().into_iter().flatten();
                let page: Vec<_> = entries.filter_map(|entry| Listed::deserialize(entry).ok()).collect();
                if let Some(cursor) = next_page(list)
                    && page.last().is_none_or(|oldest| Some(oldest.updated_at) >= since)
                {
                    (variables[name], variables[format!("{name}After")]) = (true.into(), cursor.into());
                }
                found.listed.extend(page);
            }
            if variables.is_null() {
                break;
            }
        }
        Ok(found)
    }

    /// A pull request's node id.
    pub async fn find(&mut self, reference: &Reference<'_>) -> Result<String> {
        let Reference { owner, name, number, .. } = reference;
        let answer = self.query(FIND, json!({ "owner": owner, "name": name, "number": number })).await?;
        let id = answer.data["repository"]["pullRequest"]["id"].as_str();
        id.map(str::to_owned).with_context(|| match answer.errors.iter().find(|gap| gap.kind != "NOT_FOUND") {
            Some(gap) => format!("cannot read {}: {}", reference.slug(), gap.message),
            None => format!("{} has no pull request {} that the token can see", self.host.name, reference.slug()),
        })
    }

    /// Follows every list of a pull request to its end.
    async fn complete(&mut self, pull: &mut Value) -> Result<()> {
        let (id, head) = (pull["id"].clone(), pull["headRefOid"].clone());
        for place in
            ["/labels", "/reviewRequests", "/reviews", "/comments", "/reviewThreads", "/statusCheckRollup/contexts"]
        {
            self.follow(&id, &head, place, pull).await?;
        }
        for thread in pull.pointer_mut("/reviewThreads/nodes").and_then(Value::as_array_mut).into_iter().flatten() {
            self.follow(&thread["id"].clone(), &Value::Null, "/lines", thread).await?;
        }
        Ok(())
    }

    async fn follow(&mut self, id: &Value, head: &Value, place: &str, parent: &mut Value) -> Result<()> {
        let Some(list) = parent.pointer_mut(place) else { return Ok(()) };
        let name = place.rsplit('/').next().unwrap_or(place);
        for _ in 0..MOST_PAGES {
            let Some(after) = next_page(list) else { return Ok(()) };
            let mut answer = self.query(MORE, json!({ "id": id, "after": after, name: true })).await?;
            if let Some(gap) = answer.errors.first() {
                bail!("{}", gap.message);
            }
            let mut node = answer.data["node"].take();
            ensure!(node["headRefOid"] == *head, "it was pushed to while it was being read");
            let page = node.pointer_mut(place).context("a page is missing")?;
            list["pageInfo"] = page["pageInfo"].take();
            let both = list["nodes"].as_array_mut().zip(page["nodes"].as_array_mut());
            both.map(|(all, more)| all.append(more)).context("a page is missing")?;
        }
        bail!("its {name} run to more than {MOST_PAGES} pages")
    }
}

fn next_page(list: &Value) -> Option<&str> {
    list["pageInfo"]["endCursor"].as_str().filter(|_| list["pageInfo"]["hasNextPage"] == true)
}

/// Pull requests that are still to be asked about. GitHub ends a query after ten seconds, so a batch that gets no
/// answer is halved.
pub struct Batches {
    ids: VecDeque<String>,
    size: usize,
    failures_in_a_row: u32,
}

/// What came of each id in a batch.
pub type Batch<T> = Vec<(String, Result<T, Miss>)>;

impl Batches {
    pub fn to_glance_at(ids: Vec<String>) -> Self {
        Self { ids: ids.into(), size: 100, failures_in_a_row: 0 }
    }

    pub fn to_read(ids: Vec<String>) -> Self {
        Self { ids: ids.into(), size: 20, failures_in_a_row: 0 }
    }

    pub async fn glance(&mut self, client: &mut Client) -> Result<Option<Batch<Pulse>>> {
        let Some((batch, _)) = self.ask(client, GLANCE).await? else { return Ok(None) };
        let pulse = |node: Value| Pulse::deserialize(node).map_err(|error| Miss::Failed(error.to_string()));
        Ok(Some(batch.into_iter().map(|(id, node)| (id, node.and_then(|(node, _)| pulse(node)))).collect()))
    }

    pub async fn read(&mut self, client: &mut Client) -> Result<Option<Batch<Reading>>> {
        let began = Instant::now();
        let Some((batch, data)) = self.ask(client, READ).await? else { return Ok(None) };
        let asked_at = client.clock.at(began);
        let mut readings = Vec::new();
        for (id, node) in batch {
            let reading = match node {
                Ok((mut node, checks_hidden)) => match client.complete(&mut node).await {
                    Ok(()) => wire::reading(&node, &data["viewer"], checks_hidden, asked_at),
                    Err(error) if error.is::<crate::provider::NotBefore>() => return Err(error),
                    Err(error) => Err(error),
                }
                .map_err(|error| Miss::Failed(format!("{error:#}"))),
                Err(miss) => Err(miss),
            };
            readings.push((id, reading));
        }
        Ok(Some(readings))
    }

    /// The next batch's nodes, each with whether its checks are hidden, and the rest of the answer.
    async fn ask(&mut self, client: &mut Client, query: &str) -> Result<Option<(Batch<(Value, bool)>, Value)>> {
        loop {
            let count = self.size.min(self.ids.len());
            if count == 0 {
                return Ok(None);
            }
            let reason = match client.query(query, json!({ "ids": Vec::from_iter(self.ids.range(..count)) })).await {
                Ok(Answer { mut data, errors }) => match data["nodes"].take() {
                    Value::Array(nodes) if nodes.len() == count && !errors.iter().any(is_too_heavy) => {
                        self.failures_in_a_row = 0;
                        let nodes = nodes.into_iter().enumerate().map(|(index, node)| judge(node, index, &errors));
                        return Ok(Some((self.ids.drain(..count).zip(nodes).collect(), data)));
                    }
                    _ => errors.first().map_or("GitHub's answer is incomplete".to_owned(), |gap| gap.message.clone()),
                },
                Err(Failure::Unknown(reason)) => reason,
                Err(failure) => return Err(failure.into()),
            };
            if count > 1 {
                self.size = count / 2;
                continue;
            }
            // One pull request that is too much for GitHub must not hide those after it. Two are an outage.
            self.failures_in_a_row += 1;
            return match self.failures_in_a_row {
                1 => Ok(self.ids.pop_front().map(|id| (vec![(id, Err(Miss::Failed(reason)))], Value::Null))),
                _ => Err(anyhow!(reason)),
            };
        }
    }
}

fn is_too_heavy(gap: &Gap) -> bool {
    gap.kind == "RESOURCE_LIMITS_EXCEEDED"
}

/// A pull request with any part missing is not read at all, but for two parts that a narrow token never sees.
fn judge(mut node: Value, index: usize, errors: &[Gap]) -> Result<(Value, bool), Miss> {
    let mut checks_hidden = false;
    for gap in errors.iter().filter(|gap| gap.path.get(1).and_then(Value::as_u64) == Some(index as u64)) {
        let within = |field: &str| gap.path.iter().any(|step| step == field);
        match &*gap.kind {
            "NOT_FOUND" if gap.path.len() == 2 => return Err(Miss::NotFound),
            "FORBIDDEN" if within("statusCheckRollup") => checks_hidden = true,
            "FORBIDDEN" if within("requestedReviewer") => {}
            _ => return Err(Miss::Failed(gap.message.clone())),
        }
    }
    if !node.is_object() {
        return Err(Miss::NotFound);
    } else if checks_hidden && let Some(checks) = node.pointer_mut("/statusCheckRollup/contexts") {
        checks.take();
    }
    Ok((node, checks_hidden))
}
