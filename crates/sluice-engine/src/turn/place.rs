//! Where a turn runs: what its intent asks for, as far as its unit has such a thing.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rusqlite::Connection;
use sluice_core::task::link::Pull;
use sluice_core::turn::Turn;
use sluice_core::workflow::facts::Provider;
use sluice_core::workflow::intent::Placement;
use sluice_core::workflow::unit;
use sluice_core::workspace::{Role, Workspace};

use super::tenancy::Tenancy;
use crate::provider::session::surveyed;
use crate::store::{links, workspaces};
use crate::task;
use crate::workspace::checkout::Checkouts;

pub(super) enum Site {
    /// A folder that is there already.
    Folder(PathBuf),
    Main {
        repo: String,
    },
    Pull {
        unit: String,
        pull: Pull,
        role: Role,
    },
    NewBranch {
        repo: String,
    },
    /// The unit has no repository.
    Nowhere,
}

/// Decides from the store alone, so that a guard can ask where a turn would run.
pub(super) fn choose(db: &Connection, unit: &str, placement: Option<&Placement>, named_repo: &str) -> Result<Site> {
    let near = Near::of(db, unit)?;
    let repo = [named_repo, &near.repo].into_iter().find(|repo| !repo.is_empty()).map(str::to_owned);
    let is_task = unit.starts_with("task:");
    Ok(match (placement, near.pull, near.folder, repo) {
        (Some(Placement::Repo(repo)), ..) => Site::Main { repo: repo.clone() },
        (Some(Placement::RepoInput(_)), _, _, Some(repo)) => Site::Main { repo },
        (Some(Placement::Review), Some((unit, pull)), ..) => Site::Pull { unit, pull, role: Role::Review },
        (Some(Placement::Author), Some((unit, pull)), ..) if !is_task => Site::Pull { unit, pull, role: Role::Author },
        // Work that is meant to be pushed, or to be only read, stays out of the user's own checkout.
        (Some(Placement::Author | Placement::Review), _, _, Some(repo)) => Site::NewBranch { repo },
        (_, _, Some(folder), _) => Site::Folder(folder),
        (_, _, None, Some(repo)) => Site::Main { repo },
        (_, _, None, None) => Site::Nowhere,
    })
}

/// The pull request whose code a turn on some other unit would run in. A workflow is held to its rules there too.
pub(crate) fn pull_checked_out(db: &Connection, unit: &str, placement: Option<&Placement>) -> Result<Option<String>> {
    Ok(match choose(db, unit, placement, "")? {
        Site::Pull { unit, .. } => Some(unit),
        Site::Folder(folder) => {
            let made_for_it = |known: &Workspace| known.role != Role::None && known.task.is_none();
            workspaces::at(db, &folder)?.filter(made_for_it).and_then(|known| known.pull)
        }
        Site::Main { .. } | Site::NewBranch { .. } | Site::Nowhere => None,
    })
}

/// What a unit has that a turn could run in.
#[derive(Default)]
struct Near {
    folder: Option<PathBuf>,
    pull: Option<(String, Pull)>,
    repo: String,
}

impl Near {
    fn of(db: &Connection, unit: &str) -> Result<Self> {
        let linked = || anyhow::Ok(workspaces::of_units(db, &[unit])?.into_iter().rfind(|known| known.path.exists()));
        let in_workspace = |known: Workspace| (Some(known.path), Vec::from_iter(known.pull), known.repo);
        let (folder, pulls, repo) = match unit::split(unit).context("the unit has no provider")? {
            (Provider::Workspace, key) => {
                in_workspace(crate::workspace::by_key(db, key)?.context("the workspace is no longer registered")?)
            }
            (Provider::Session, key) => {
                let folder = surveyed(db, key)?.context("the session is no longer known")?.session.directory;
                workspaces::at(db, &folder)?.map_or((Some(folder), Vec::new(), String::new()), in_workspace)
            }
            (Provider::Github, _) => (linked()?.map(|known| known.path), vec![unit.to_owned()], String::new()),
            (Provider::Task | Provider::Slack, _) => {
                let (units, repo) = task::of_unit(db, unit)?.map(|task| (task.units, task.repo)).unwrap_or_default();
                (linked()?.map(|known| known.path), units, repo)
            }
        };
        let mut near = Self { folder, repo, ..Self::default() };
        for unit in pulls {
            if let Some(pull) = links::pull(db, &unit)? {
                if near.repo.is_empty() {
                    near.repo = pull.repo.clone();
                }
                near.pull = Some((unit, pull));
                break;
            }
        }
        Ok(near)
    }
}

impl Site {
    /// Makes it ready, and notes on the turn its workspace and the head that it works on. `None` is nowhere.
    /// A checkout is entered before it is brought up to date, so that no files move under another turn.
    pub async fn occupy(
        self,
        turn: &mut Turn,
        checkouts: &mut Checkouts<'_>,
        tenancy: &mut Tenancy<'_>,
    ) -> Result<Option<PathBuf>> {
        let known = turn.unit.starts_with("github:").then(|| links::pull(checkouts.store.read(), &turn.unit));
        let known = known.transpose()?.flatten();
        let site = crate::provider::github::site(checkouts.world)?;
        let url = |repo: &str| match &known {
            Some(pull) if pull.repo.eq_ignore_ascii_case(repo) => pull.clone_url.clone(),
            _ => format!("{site}/{repo}.git"),
        };
        let workspace = match self {
            Self::Nowhere => return Ok(None),
            Self::Folder(folder) => {
                anyhow::ensure!(folder.is_dir(), "its folder {} is gone", folder.display());
                turn.workspace = workspaces::at(checkouts.store.read(), &folder)?.map(|known| known.id);
                return Ok(Some(folder));
            }
            Self::Main { repo } => {
                let main = checkouts.main(&repo, &url(&repo)).await?;
                tenancy.enter(checkouts.store, &main.path).await?;
                checkouts.update_if_own(&main).await?;
                main
            }
            Self::NewBranch { repo } => checkouts.of_task(&turn.unit, &repo, &url(&repo)).await?,
            Self::Pull { unit, pull, role } => {
                if let Some(earlier) = checkouts.last_of_pull(&unit, role)? {
                    tenancy.enter(checkouts.store, &earlier.path).await?;
                }
                let on_it = unit == turn.unit;
                let wanted = if on_it && !turn.head.is_empty() { &turn.head } else { &pull.head };
                let (workspace, head) = checkouts.of_pull(&unit, &pull, wanted, role).await?;
                if on_it {
                    turn.head = head;
                }
                workspace
            }
        };
        turn.workspace = Some(workspace.id);
        Ok(Some(workspace.path))
    }
}
