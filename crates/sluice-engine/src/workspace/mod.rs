//! Workspaces on this machine: registering a checkout, reading its state, and making worktrees for turns.

pub mod checkout;
pub(crate) mod inspect;

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Connection;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::workspace::facts::Surveyed;
use sluice_core::workspace::{Workspace, repo_of_remote};

use crate::git::Git;
use crate::store::{Store, links, sessions, turns, workspaces};
use crate::world::World;

/// Registers the checkout that a folder is in. Doing so again changes nothing but a changed remote.
pub async fn add(store: &mut Store, folder: &Path) -> Result<Workspace> {
    let refuse = |why: String| {
        let problem = Diagnostic::new(format!("cannot register {}: {why}", folder.display()));
        Problems::from(problem.help("give the folder of a git checkout or worktree"))
    };
    let location = Git::at(folder).locate().await.map_err(|error| refuse(format!("{error:#}")))?;
    let path = location.top.canonicalize()?;
    if path.to_str().is_none() {
        return Err(refuse("its path is not UTF-8".to_owned()).into());
    }
    let git = Git::at(&path);
    let url = match remote(&git).await? {
        Some(name) => git.command("config").args(["--get", &format!("remote.{name}.url")]).answer().await?,
        None => None,
    };
    let branch = git.command("symbolic-ref").args(["--quiet", "--short", "HEAD"]).answer().await?;
    let (main, repo) =
        (location.common == location.private, url.as_deref().and_then(repo_of_remote).unwrap_or_default());
    store.write(|db| {
        let link = branch.filter(|_| !main).map(|branch| links::open_pull_on(db, &repo, &branch)).transpose()?;
        let (pull, created_at) = (link.flatten().map(|link| link.unit), Timestamp::now());
        workspaces::add(db, &Workspace { path, main, repo, pull, created_at, ..Workspace::default() })
    })
}

/// `origin`, else the first remote.
pub async fn remote(git: &Git) -> Result<Option<String>> {
    let names = git.command("remote").text().await?;
    Ok(names.lines().min_by_key(|name| *name != "origin").map(str::to_owned))
}

/// The workspace with this key or unit id.
pub(crate) fn by_key(db: &Connection, key: &str) -> Result<Option<Workspace>> {
    key.trim_start_matches("workspace:").parse().map_or(Ok(None), |id| workspaces::get(db, id))
}

/// A folder that cannot be looked at is not known to be gone.
pub(crate) fn is_there(path: &Path) -> bool {
    path.try_exists().unwrap_or(true)
}

pub(crate) fn survey(world: &World, db: &Connection, workspace: Workspace) -> Result<Surveyed> {
    let below = |folder: &Path| folder.canonicalize().is_ok_and(|folder| workspace.path.starts_with(folder));
    Ok(Surveyed {
        path_exists: is_there(&workspace.path),
        // The worktrees that sluice makes last as long as its state does, wherever that is.
        temporary: below(&std::env::temp_dir()) && !below(world.home.state()),
        pull: workspace.pull.as_deref().map(|unit| links::pull(db, unit)).transpose()?.flatten(),
        turns: turns::around(db, &workspace)?,
        sessions: sessions::within(db, &workspace.path)?,
        workspace,
    })
}
