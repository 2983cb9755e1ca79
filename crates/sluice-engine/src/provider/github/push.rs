//! An approved push: one commit goes to one branch, never by force, and a new branch gets a draft pull request.

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::{Value, json};
use sluice_core::draft::delivery::{Sent, Sighting};
use sluice_core::draft::{Push, Receipt};

use super::client::{Client, Failure};
use crate::git::Git;

async fn remote(push: &Push) -> Result<(Git, String)> {
    let git = Git::at(&push.worktree);
    let remote = crate::workspace::remote(&git).await?;
    Ok((git, remote.with_context(|| format!("{} has no remote", push.worktree.display()))?))
}

/// The commit that the branch is at on GitHub, if it is there.
pub async fn remote_tip(push: &Push) -> Result<Option<String>> {
    let ((git, remote), name) = (remote(push).await?, format!("refs/heads/{}", push.branch));
    let listing = git.command("ls-remote").args(["--", &remote, &name]).text().await?;
    let mut refs = listing.lines().filter_map(|line| line.split_once('\t'));
    Ok(refs.find(|(_, listed)| *listed == name).map(|(tip, _)| tip.to_owned()))
}

/// Each half is harmless to repeat: git has the commit already, and GitHub allows a branch one open pull request.
pub async fn send(client: &mut Client, push: &Push, body: &str) -> Sent {
    match (push_commit(push).await, &push.base) {
        (Err(error), _) => Sent::Unknown(format!("{error:#}")),
        (Ok(Some(rejection)), _) => Sent::Refused(format!("the push to {} was rejected: {rejection}", push.branch)),
        (Ok(None), None) => Sent::Posted(pushed(client, push)),
        (Ok(None), Some(base)) => open(client, push, base, body).await.map_or_else(Sent::from, Sent::Posted),
    }
}

pub async fn find(client: &mut Client, push: &Push) -> Result<Sighting> {
    let Some(tip) = remote_tip(push).await? else { return Ok(Sighting::Absent) };
    // Someone may have pushed on top of it since.
    let (git, remote) = remote(push).await?;
    git.hookless("fetch").args(["--quiet", "--no-tags", "--no-write-fetch-head", "--", &remote, &tip]).run().await?;
    let receipt = match (git.is_ancestor(&push.commit, &tip).await?, &push.base) {
        (false, _) => None,
        (true, None) => Some(pushed(client, push)),
        (true, Some(_)) => opened(client, push).await?,
    };
    Ok(receipt.map_or(Sighting::Absent, Sighting::Found))
}

/// Returns git's reason if the push was turned down.
async fn push_commit(push: &Push) -> Result<Option<String>> {
    let (git, remote) = remote(push).await?;
    let only_this = ["--porcelain", "--no-follow-tags", "--no-recurse-submodules", "--", &remote];
    let refspec = format!("{}^{{commit}}:refs/heads/{}", push.commit, push.branch);
    let output = git.hookless("push").args(only_this).arg(refspec).output().await?;
    let report = String::from_utf8_lossy(&output.stdout);
    match report.lines().find(|line| line.starts_with('!') && line.contains("rejected]")) {
        Some(line) => Ok(line.rsplit('\t').next().map(str::to_owned)),
        None if output.code == Some(0) => Ok(None),
        None => Err(output.error()),
    }
}

fn pushed(client: &Client, push: &Push) -> Receipt {
    let url = format!("{}/{}/commit/{}", client.host.web, push.repo, push.commit);
    Receipt { id: push.commit.clone(), url, opened: None }
}

async fn open(client: &mut Client, push: &Push, base: &str, body: &str) -> Result<Receipt, Failure> {
    if let Some(receipt) = opened(client, push).await? {
        return Ok(receipt);
    }
    let wanted = json!({ "title": push.title, "head": push.branch, "base": base, "body": body, "draft": true });
    let pull = client.rest(Method::POST, &format!("/repos/{}/pulls", push.repo), Some(&wanted)).await?;
    receipt(push, &pull).ok_or_else(|| Failure::Unknown("GitHub's reply names no pull request".to_owned()))
}

/// The branch's open pull request, or one that has been closed since it got this commit.
async fn opened(client: &mut Client, push: &Push) -> Result<Option<Receipt>, Failure> {
    let head = format!("{}:{}", push.repo.split('/').next().unwrap_or_default(), push.branch);
    let pulls = client.list(&format!("/repos/{}/pulls", push.repo), &[("head", &head), ("state", "all")]).await?;
    let is_it = |pull: &&Value| {
        pull["head"]["ref"] == *push.branch && (pull["state"] == "open" || pull["head"]["sha"] == *push.commit)
    };
    Ok(pulls.iter().find(is_it).and_then(|pull| receipt(push, pull)))
}

fn receipt(push: &Push, pull: &Value) -> Option<Receipt> {
    // In GitHub's own letter case, which is what a poll will name the unit by.
    let repo = pull["base"]["repo"]["full_name"].as_str().unwrap_or(&push.repo);
    let opened = format!("github:{repo}#{}", pull["number"].as_u64()?);
    Some(Receipt { id: push.commit.clone(), url: pull["html_url"].as_str()?.to_owned(), opened: Some(opened) })
}
