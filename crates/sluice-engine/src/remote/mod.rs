//! Hands a run's attempts to workers on other machines. Scheduling, judging, gates and the budget stay here.
//!
//! An attempt goes out as a snapshot of its directory and comes back as changes to it, so the rest of the run cannot
//! tell where it ran. Temporal is reached through `sluice-worker`, which keeps gRPC out of this program.

mod follow;
mod meter;
mod parcel;
pub mod protocol;
mod relay;
mod tickets;
pub mod transfer;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use sluice_core::agent::{Ending, Outcome};
use sluice_core::budget::Limits;
use sluice_core::config::Config;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::digest::Digest;
use sluice_core::pipeline::definition::Node;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use self::follow::Follower;
pub use self::meter::Meter;
use self::parcel::Packer;
use self::protocol::{DEFAULT_QUEUE, News, Order, Pushed, Receipt, VERSION};
use self::relay::Relay;
use self::tickets::{Open, Tickets};
use crate::attempt::{Job, Resume, Signals, Work};
use crate::git::{Commit, Git, Project};
use crate::home::Home;
use crate::run::Request;
use crate::run::site::Entry;

/// How long a stopped attempt has to send back its work and its last usage.
const GRACE: Duration = Duration::from_secs(10);
const REMINDER: Duration = Duration::from_secs(1);

pub(crate) struct Remote {
    address: Option<String>,
    url: String,
    run: String,
    packer: Packer,
    tickets: Tickets,
    relay: OnceCell<Relay>,
}

/// What a job does not say of its node.
pub(crate) struct Errand<'a> {
    pub entry: &'a Entry,
    /// What the attempt is made from. One that is already under way on the same basis is followed, not repeated.
    pub basis: Digest,
    pub model: Option<String>,
    pub budget_left: Limits,
}

impl Remote {
    /// `None` when the run is to stay on this machine.
    pub async fn open(home: &Home, config: &Config, request: &Request) -> Result<Option<Self>> {
        let asked = &request.invocation.workers;
        let workers = asked.clone().or(&config.workers);
        if request.dry || request.invocation.local || workers.is_empty() {
            return Ok(None);
        }
        let Some(remote) = workers.git_remote else {
            let problem = Diagnostic::new("workers need a git remote, which carries the files to them and back");
            let help = "pass `--git-remote URL`. There is no default, as your uncommitted work is pushed there";
            return Err(Problems::from(problem.help(help)).into());
        };
        if crate::secrets::mask(&remote) != remote {
            let problem =
                Diagnostic::new("the git remote's URL has a password in it, which would be stored with the run");
            return Err(Problems::from(problem.help("use a credential helper, or the name of a remote")).into());
        }
        let project = match Project::locate(&request.project, home.state(), "running on workers").await {
            // A turn on a chat thread or a task may have no repository to send.
            Err(_) if request.origin.unit.is_some() => return Ok(None),
            project => project?,
        };
        let url = Git::at(&request.project).command("ls-remote").args(["--get-url", "--", &remote]).text().await?;
        let url = request.project.join(&url).canonicalize().map_or(url, |path| path.to_string_lossy().into_owned());
        Ok(Some(Self {
            address: workers.temporal,
            url,
            run: request.pipeline.run_name.clone(),
            packer: Packer::new(project, config, request),
            tickets: Tickets::open(request.folder.0.join("remote"))?,
            relay: OnceCell::new(),
        }))
    }

    pub fn takes(&self, node: &Node) -> bool {
        node.rules.queue.as_deref() != Some("local")
    }

    fn git(&self) -> Git {
        self.packer.project.location.git()
    }

    fn refs(&self) -> String {
        format!("refs/sluice/attempts/{}", self.tickets.key)
    }

    async fn relay(&self) -> Result<&Relay> {
        let name = format!("{:.100}-{}", self.run, self.tickets.key);
        self.relay.get_or_try_init(|| Relay::start(self.address.as_deref(), name)).await
    }

    /// Finds out, before anything starts, whether the server and the remote answer.
    pub async fn check(&self) -> Result<(), Diagnostic> {
        let remote = self.git().command("ls-remote").args(["--", &self.url, "HEAD"]).run();
        let remote = async { remote.await.context("cannot use the git remote") };
        tokio::try_join!(self.relay(), remote).map(drop).map_err(|error| Diagnostic::new(format!("{error:#}")))
    }

    pub async fn perform(
        &self,
        errand: Errand<'_>,
        job: Job,
        signals: Signals<'_>,
        stop: CancellationToken,
    ) -> Result<Outcome> {
        let (node, relay) = (&errand.entry.node, self.relay().await?);
        let (queue, parcel) =
            (node.rules.queue.as_deref().unwrap_or(DEFAULT_QUEUE), self.packer.plan(&errand, &job).await?);
        let basis =
            Digest::of_fields([&errand.basis.to_string(), &errand.entry.is_attempt.to_string(), queue, &self.url]);
        let stopped = Outcome { ending: Ending::Stopped, verified: None, denials: Vec::new() };
        let (mut earlier, mut follower) = (self.tickets.open_one(&node.id), Follower::new(&job, signals));
        if let Some(outdated) = earlier.take_if(|open| open.basis != basis) {
            relay.abandon(&outdated.id).await?;
        }
        let (open, receipt) = loop {
            let open = match earlier.take() {
                Some(open) => open,
                None => {
                    let Some(order) = stop.run_until_cancelled(self.send(&parcel, &job, &errand, queue)).await else {
                        return Ok(stopped);
                    };
                    let (order, tree) = order?;
                    let id = format!("{}/{}/{:.12}", self.run, node.id, order.snapshot.commit);
                    self.tickets.issue(&node.id, Open { id, basis, tree, order })?
                }
            };
            let ended = follow(relay, &open, &mut follower, &stop).await;
            if !matches!(ended, Ok(Some(_))) {
                self.tickets.close(&node.id, None)?;
            }
            match ended? {
                Some(receipt) => break (open, receipt),
                None if stop.is_cancelled() => return Ok(stopped),
                None => {}
            }
        };
        follower.beat(&receipt.last);
        let snapshot = Commit { id: open.order.snapshot.commit, tree: open.tree };
        transfer::fetch(&self.packer.project.location, &self.url, &receipt.result.reference, Some(&snapshot.id))
            .await?;
        let unpacked = self.packer.unpack(&parcel, &snapshot, &receipt, &mut follower).await;
        self.tickets.deliver(&node.id, &receipt);
        unpacked.map(|()| receipt.outcome)
    }

    /// Pushes a snapshot. Returns the order for it, and its tree.
    async fn send(
        &self,
        parcel: &parcel::Plan,
        job: &Job,
        errand: &Errand<'_>,
        queue: &str,
    ) -> Result<(Order, String)> {
        let Commit { id: commit, tree } = self.packer.pack(parcel).await?;
        let snapshot = Pushed { reference: format!("{}/{commit:.12}", self.refs()), commit };
        transfer::send(&self.git(), &self.url, Some(&snapshot), &self.tickets.take_spent()).await?;
        let order = Order {
            version: VERSION,
            remote: without_credentials(&self.url),
            snapshot,
            project: self.packer.project.prefix.clone(),
            queue: queue.to_owned(),
            seat: self.tickets.seat(&errand.entry.node.id).filter(|_| resume_of(job).is_some()),
            timeout: job.timeout.unsigned_abs(),
            // A check costs nothing, and runs even after the budget is spent.
            allowance: if let Work::Agent(_) = job.work { errand.budget_left } else { Limits::default() },
        };
        Ok((order, tree))
    }

    /// The result of the node's attempt is in the store, so no later start will ask for it.
    pub fn release(&self, node: &str) {
        // A ticket that stays is for a finished workflow, and following that again changes nothing.
        let _ = self.tickets.release(node);
    }

    /// Ends what an earlier start left running and this one did not take up, and deletes the refs that are spent.
    pub async fn close(&self, succeeded: bool) -> Result<()> {
        let open = self.tickets.all_open();
        for (node, ticket) in &open {
            self.relay().await?.abandon(&ticket.id).await?;
            if succeeded {
                self.tickets.close(node, None)?;
            }
        }
        let Some(relay) = self.relay.get() else { return Ok(()) };
        relay.finish().await;
        if succeeded || open.is_empty() {
            transfer::prune(&self.git(), &self.url, &self.refs()).await?;
        }
        Ok(())
    }
}

fn resume_of(job: &Job) -> Option<&Resume> {
    if let Work::Agent(agent) = &job.work { agent.resume.as_ref() } else { None }
}

/// Follows a workflow to its end. `None` if it was ended with no result.
async fn follow(
    relay: &Relay,
    open: &Open,
    follower: &mut Follower<'_>,
    stop: &CancellationToken,
) -> Result<Option<Receipt>> {
    let mut news = relay.follow(&open.id, &open.order).await?;
    let hear = async {
        loop {
            match news.recv().await.context("sluice-worker, through which the run reaches Temporal, has ended")? {
                News::Notice(notice) => follower.notice(notice),
                News::Queued => follower.queued(&open.order.queue),
                News::Beat(beat) => follower.beat(&beat),
                News::Done(receipt) => return Ok(Some(*receipt)),
                News::Cancelled => return Ok(None),
                News::Failed(why) => bail!(why),
            }
        }
    };
    let end = async {
        stop.cancelled().await;
        // More than once, since the first request may overtake the workflow's start.
        for _ in 0..GRACE.as_secs() / REMINDER.as_secs() {
            relay.cancel(&open.id).await?;
            tokio::time::sleep(REMINDER).await;
        }
        relay.abandon(&open.id).await.map(|()| None)
    };
    tokio::select! {
        heard = hear => heard,
        ended = end => ended,
    }
}

/// A worker has credentials of its own, and Temporal is no place for the user's.
fn without_credentials(url: &str) -> String {
    match reqwest::Url::parse(url) {
        Ok(mut url) if url.scheme().starts_with("http") => {
            let _ = (url.set_password(None), url.set_username(""));
            url.into()
        }
        _ => url.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_names_the_remote_without_its_password() {
        assert_eq!(without_credentials("https://me:pw@example.com/a.git"), "https://example.com/a.git");
        assert_eq!(without_credentials("https://token@example.com/a.git"), "https://example.com/a.git");
        for kept in ["git@example.com:a.git", "ssh://git@example.com/a.git", "/srv/a b.git"] {
            assert_eq!(without_credentials(kept), kept);
        }
    }
}
