//! Keeps the stored pull requests in step with GitHub. Lists only discover: whatever is stored about a pull request,
//! its end included, comes from reading it by its id.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use sluice_core::pull::{Change, NoteId, Reference, Sight, Tracked, in_scope};
use sluice_core::task::link::PullState;

use super::client::Client;
use super::query::{Batches, Discovery, Miss};
use super::wire::{Listed, Pulse, Reading, SAME_INSTANT};
use super::{marker, settings};
use crate::store::events::{self, NewEvent};
use crate::store::pulls::{self, Account, Stored};
use crate::store::{Store, drafts};
use crate::task::derive;
use crate::world::{Scene, World};

/// How late a search may be in finding a pull request, for what happened to it to count as news.
const SEARCH_LAG: SignedDuration = SignedDuration::from_hours(6);
/// For this long a pull request that cannot be found makes the provider fail. After that it is only `pr.stale`.
const MISSED_FOR: SignedDuration = SignedDuration::from_hours(1);

pub async fn poll(world: &World, store: &mut Store, full: bool) -> Result<()> {
    let mut client = Client::connect(world).await?;
    let account = pulls::account(store.read())?;
    let since = account.as_ref().filter(|_| !full).map(|account| account.polled_at - SAME_INSTANT);
    let found = client.discover(since, account.as_ref().map(news_since)).await?;
    let scope = settings(world);
    let view = format!("{} at {} in {:?} {:?}", found.me, client.host.name, scope.owners, scope.scope_repos);
    let account = account.filter(|account| account.view == view);
    // Seeing with other eyes finds old things anew, and so needs every page and a new baseline.
    let found = if account.is_none() && since.is_some() { client.discover(None, None).await? } else { found };

    let known = pulls::watched(store.read())?;
    let mut poll = Poll::new(world, store, account.as_ref());
    let (mut due, quiet) = poll.triage(&found, &known, full)?;
    let mut glances = Batches::to_glance_at(quiet);
    while let Some(batch) = glances.glance(&mut client).await? {
        for (id, pulse) in batch {
            match pulse {
                Ok(pulse) if pulse.digest() != known[&id].pulse => due.push(id),
                Ok(pulse) => poll.unchanged(&known[&id], &pulse)?,
                Err(miss) => poll.missed(&id, miss)?,
            }
        }
    }
    poll.read(&mut client, due).await?;

    let Poll { store, mut troubles, .. } = poll;
    if found.gap.is_none() {
        let baseline = account.map_or(Timestamp::from_second(found.at.as_second())?, |account| account.baseline);
        store.write_quietly(|db| pulls::save_account(db, &Account { view, baseline, polled_at: found.at }))?;
    }
    troubles.extend(found.gap.map(|gap| format!("cannot list every pull request: {gap}")));
    match &troubles[..] {
        [] => Ok(()),
        [only] => bail!("{only}"),
        [first, more @ ..] => bail!("{first} (and {} more)", more.len()),
    }
}

/// Reads one pull request now, and keeps watching it whether or not a list has it. Returns its unit.
pub async fn read_one(world: &World, store: &mut Store, reference: &Reference<'_>) -> Result<String> {
    let mut client = Client::connect(world).await?;
    let id = client.find(reference).await?;
    let account = pulls::account(store.read())?;
    let mut poll = Poll::new(world, store, account.as_ref());
    poll.read(&mut client, vec![id.clone()]).await?;
    if let Some(trouble) = poll.troubles.first() {
        bail!("{trouble}");
    }
    store.write(|db| {
        let stored = pulls::by_node(db, &id)?.with_context(|| format!("cannot read {}", reference.slug()))?;
        let stored = Stored { named: true, ..stored };
        pulls::save(db, &stored).map(|()| stored.unit)
    })
}

/// By GitHub's clock, as both of the account's times are.
fn news_since(account: &Account) -> Timestamp {
    account.baseline.max(account.polled_at - SEARCH_LAG)
}

struct Poll<'a> {
    world: &'a World,
    store: &'a mut Store,
    /// For pull requests that are new to the store.
    sight: Sight,
    troubles: Vec<String>,
}

impl<'a> Poll<'a> {
    fn new(world: &'a World, store: &'a mut Store, account: Option<&Account>) -> Self {
        Self {
            world,
            store,
            sight: account.map(news_since).map_or(Sight::Baseline, Sight::Since),
            troubles: Vec::new(),
        }
    }

    /// The ids to read whole, and those to glance at first.
    fn triage(
        &self,
        found: &Discovery,
        known: &HashMap<String, Stored>,
        full: bool,
    ) -> Result<(Vec<String>, Vec<String>)> {
        let (scope, now) = (settings(self.world), self.world.now());
        let (mut due, mut quiet) = (BTreeSet::new(), BTreeSet::new());
        for listed in found.listed.iter().filter(|listed| !known.contains_key(&listed.id)) {
            if in_scope(&listed.repository.name_with_owner, scope)
                && (listed.state == PullState::Open || self.ended_unseen(listed)?)
            {
                due.insert(listed.id.clone());
            }
        }
        // A provider that keeps failing is asked for a full read every time, which must not cost a full read every time.
        let longest = self.world.config.workflows.sweep_slow / if full { 2 } else { 1 };
        for (id, stored) in known.iter().filter(|(_, stored)| stored.is_wanted(scope)) {
            // A read that lies ahead is from before the clock was set back.
            let is_old = now.duration_since(stored.read_at).abs() >= longest && stored.missing_since.is_none();
            let must_read = is_old || stored.pulse.is_empty() || stored.tracked.pull.me != found.me;
            if must_read { &mut due } else { &mut quiet }.insert(id.clone());
        }
        Ok((due.into_iter().collect(), quiet.into_iter().collect()))
    }

    /// Whether its end is news, although no poll found it open.
    fn ended_unseen(&self, listed: &Listed) -> Result<bool> {
        Ok(matches!(self.sight, Sight::Since(since) if listed.closed_at >= Some(since))
            && pulls::by_node(self.store.read(), &listed.id)?
                .is_none_or(|it| it.tracked.pull.closed_at < listed.closed_at))
    }

    /// Stores each batch as it arrives, so that a rate limit half way loses nothing.
    async fn read(&mut self, client: &mut Client, ids: Vec<String>) -> Result<()> {
        let mut batches = Batches::to_read(ids);
        while let (asked_at, Some(batch)) = (self.world.now(), batches.read(client).await?) {
            let (sight, mut misses) = (self.sight, Vec::new());
            self.world.write(self.store, |scene| {
                for (id, reading) in batch {
                    match reading {
                        Ok(reading) => take(scene, reading, sight, asked_at)?,
                        Err(miss) => misses.push((id, miss)),
                    }
                }
                Ok(())
            })?;
            misses.into_iter().try_for_each(|(id, miss)| self.missed(&id, miss))?;
        }
        Ok(())
    }

    /// Nothing has changed, unless it is whether the pull request conflicts.
    fn unchanged(&mut self, known: &Stored, pulse: &Pulse) -> Result<()> {
        let mergeable = pulse.mergeable();
        if known.missing_since.is_none() && (mergeable.is_none() || mergeable == known.tracked.pull.mergeable) {
            return Ok(());
        }
        self.world.write(self.store, |scene| {
            let stored = pulls::get(scene.db, &known.unit)?.filter(|stored| stored.read_at == known.read_at);
            let Some(mut stored) = stored else { return Ok(()) };
            let mut pull = stored.tracked.pull.clone();
            (pull.mergeable, stored.missing_since) = (mergeable, None);
            let changes = stored.tracked.advance(pull, scene.now);
            save(scene, &stored, &changes)
        })
    }

    fn missed(&mut self, id: &str, miss: Miss) -> Result<()> {
        let trouble = self.world.write(self.store, |scene| {
            let stored = pulls::by_node(scene.db, id)?;
            let name = stored.as_ref().map_or("a new pull request".to_owned(), |stored| stored.tracked.pull.slug());
            match (miss, stored) {
                (Miss::Failed(reason), _) => Ok(Some(format!("cannot read {name}: {reason}"))),
                (Miss::NotFound, None) => Ok(None),
                (Miss::NotFound, Some(mut stored)) => {
                    let since = *stored.missing_since.get_or_insert(scene.now);
                    pulls::save(scene.db, &stored)?;
                    let trouble = format!("cannot find {name}: it was deleted, or the token has lost access to it");
                    Ok((scene.now.duration_since(since).abs() < MISSED_FOR).then_some(trouble))
                }
            }
        })?;
        self.troubles.extend(trouble);
        Ok(())
    }
}

/// Stores a read, together with its events and items.
fn take(scene: Scene, mut reading: Reading, sight: Sight, read_at: Timestamp) -> Result<()> {
    let known = pulls::by_node(scene.db, &reading.pull.id)?;
    let unit = match &known {
        // Another process has stored a later read, or a replica of GitHub's is behind.
        Some(known) if known.tracked.pull.updated_at > reading.pull.updated_at => return Ok(()),
        Some(known) if (read_at..=scene.now).contains(&known.read_at) && known.read_at != read_at => return Ok(()),
        Some(known) => known.unit.clone(),
        None => pulls::free_unit(scene.db, &reading.pull)?,
    };
    own_posts(scene, &unit, &mut reading)?;
    let Reading { pull, pulse, .. } = reading;
    let named = known.as_ref().is_some_and(|known| known.named);
    let (tracked, changes) = match known.map(|known| known.tracked) {
        Some(mut tracked) if tracked.pull.me == pull.me => {
            let changes = tracked.advance(pull, scene.now);
            (tracked, changes)
        }
        Some(_) => Tracked::first(pull, Sight::Baseline, settings(scene.world), scene.now),
        None => Tracked::first(pull, sight, settings(scene.world), scene.now),
    };
    save(scene, &Stored { unit, tracked, read_at, pulse, named, missing_since: None }, &changes)
}

/// Marks what sluice posted: by the id in its receipt or, while that is still on its way, by its marker.
fn own_posts(scene: Scene, unit: &str, reading: &mut Reading) -> Result<()> {
    let posted = drafts::posted_on(scene.db, unit)?;
    let creations = posted.iter().filter(|draft| !draft.post.is_safe_to_repeat());
    let mut own: HashSet<_> =
        creations.clone().filter_map(|draft| NoteId::parse(&draft.progress.receipt.as_ref()?.id)).collect();
    let markers: HashSet<_> = creations.map(|draft| &*draft.marker).collect();
    let pull = &mut reading.pull;
    for note in pull.notes.iter_mut().filter(|note| note.author == pull.me) {
        if let Some((text, marker)) = marker::split(&note.text) {
            own.extend(markers.contains(marker).then(|| note.key()));
            note.text = text.to_owned();
        }
    }
    for note in &mut pull.notes {
        let review = reading.reviews_of_lines.get(&note.id).filter(|_| note.thread().is_some());
        note.own = own.contains(&note.key()) || review.is_some_and(|review| own.contains(&NoteId::Review(*review)));
    }
    Ok(())
}

pub fn save(scene: Scene, stored: &Stored, changes: &[Change]) -> Result<()> {
    let Stored { unit, tracked, .. } = stored;
    pulls::save(scene.db, stored)?;
    for Change { kind, key, data, .. } in changes {
        events::record(scene.db, NewEvent { kind, unit, key, data, chain: &[] }, scene.now)?;
    }
    let (link, asks) =
        (tracked.link(unit, settings(scene.world), &scene.world.zone), tracked.asks(settings(scene.world)));
    derive::report(scene.db, &link, Some(&asks), scene.now)
}
