//! Moves commits to and from the git remote that a run's machines share.

use anyhow::Result;

use super::protocol::Pushed;
use crate::git::{Command, Git, Location};

/// These refs are no branches: the user's hooks, tags, submodules and signing key have no part in them.
fn push(git: &Git) -> Command {
    let plain = ["--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no"];
    git.command("push").args(plain)
}

/// Pushes one ref, and deletes those that are `spent` on the same connection.
pub async fn send(git: &Git, remote: &str, new: Option<&Pushed>, spent: &[String]) -> Result<()> {
    let new = new.map(|new| format!("+{}:{}", new.commit, new.reference));
    let deletions = spent.iter().map(|reference| format!(":{reference}"));
    push(git).args(["--", remote]).args(new).args(deletions).run().await
}

/// Deletes every ref of the remote below a prefix that no local ref has.
pub async fn prune(git: &Git, remote: &str, prefix: &str) -> Result<()> {
    push(git).args(["--prune", "--", remote, &format!("{prefix}/*:{prefix}/*")]).run().await
}

/// `base` is a commit that both sides have, and that no local ref may name.
pub async fn fetch(repository: &Location, remote: &str, refspec: &str, base: Option<&str>) -> Result<()> {
    let plain = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-maintenance"];
    let fetch = repository.git().command("fetch").args(plain);
    let _lock = repository.lock_shared().await?;
    fetch.args(base.map(|base| format!("--negotiation-tip={base}"))).args(["--", remote, refspec]).run().await
}
