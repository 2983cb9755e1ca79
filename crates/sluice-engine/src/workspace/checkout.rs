//! Finds or makes the checkout that a turn runs in. A worktree that holds work is never reset: the turn gets a new
//! one beside it. The user's own checkout gains only refs and worktrees.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sluice_core::diagnostic::Problems;
use sluice_core::digest::Digest;
use sluice_core::task::link::Pull;
use sluice_core::workspace::{Role, Workspace, check_repo};

use super::inspect::Inspector;
use super::remote;
use crate::git::Git;
use crate::home::create_private;
use crate::store::{Store, links, workspaces};
use crate::world::World;

/// Below here is every pull request's head that was checked out. The service has those commits, so they count as
/// saved, even after a force push or when they come from a fork.
pub(super) const FETCHED: &str = "refs/sluice/pull";

pub struct Checkouts<'a> {
    pub world: &'a World,
    pub store: &'a mut Store,
}

impl Checkouts<'_> {
    /// A registered checkout of the repository, else sluice's own clone of `url`.
    pub async fn main(&mut self, repo: &str, url: &str) -> Result<Workspace> {
        check_repo(repo).map_err(Problems::from)?;
        let path = self.folder("repos", repo)?;
        let mut known = self.on_disk(|known| known.repo.eq_ignore_ascii_case(repo) && known.role == Role::None)?;
        known.sort_by_key(|known| (known.path == path, !known.main));
        if let Some(found) = known.into_iter().next() {
            return Ok(found);
        }
        if !path.exists() {
            // Cloned aside, so that a clone that was cut short is never taken for the repository.
            let aside = tempfile::tempdir_in(path.parent().unwrap_or(&path))?;
            let cloned = Git::at(aside.path()).command("clone").args(["--quiet", "--", url, "clone"]).run().await;
            cloned.with_context(|| {
                format!("cannot clone {repo}; if you have a checkout, register it with `sluice workspace add PATH`")
            })?;
            std::fs::rename(aside.path().join("clone"), &path)
                .or_else(|error| if path.exists() { Ok(()) } else { Err(error) })?;
        }
        self.register(Workspace { path, main: true, repo: repo.to_owned(), ..Workspace::default() })
    }

    /// Brings sluice's own clone up to date, where that moves nothing aside. The user's checkout is left as it is.
    pub async fn update_if_own(&mut self, main: &Workspace) -> Result<()> {
        if main.path == self.folder("repos", &main.repo)? {
            let git = Git::at(&main.path);
            let _held = git.lock().await?;
            git.command("fetch").arg("--quiet").run().await?;
            git.command("merge").args(["--ff-only", "--quiet", "--no-overwrite-ignore"]).output().await?;
        }
        Ok(())
    }

    /// The worktree that [`Self::of_pull`] would try to use again.
    pub fn last_of_pull(&self, unit: &str, role: Role) -> Result<Option<Workspace>> {
        Ok(self.on_disk(|known| known.role == role && known.pull.as_deref() == Some(unit))?.pop())
    }

    /// A worktree at a pull request's head, and that head: `wanted` if it can still be had, else the newest.
    pub async fn of_pull(&mut self, unit: &str, pull: &Pull, wanted: &str, role: Role) -> Result<(Workspace, String)> {
        let git = Git::at(self.main(&pull.repo, &pull.clone_url).await?.path);
        let _held = git.lock().await?;
        let head = fetch_pull(&git, pull, wanted).await?;
        if let Some(earlier) = self.last_of_pull(unit, role)?
            && self.advance(&earlier, &head).await?
        {
            return Ok((earlier, head));
        }
        let name = format!("{}-{}", if role == Role::Review { "review" } else { "pr" }, pull.number);
        let (path, _) = self.add_worktree(&git, &pull.repo, &name, &head, role).await?;
        let branch = if role == Role::Author && !pull.fork { pull.branch.clone() } else { String::new() };
        let (repo, pull) = (pull.repo.clone(), Some(unit.to_owned()));
        Ok((self.register(Workspace { path, role, repo, pull, branch, ..Workspace::default() })?, head))
    }

    /// The task's worktree, made on a new branch from the repository's default one. Once its pull request has ended,
    /// more work gets another.
    pub async fn of_task(&mut self, unit: &str, repo: &str, url: &str) -> Result<Workspace> {
        let git = Git::at(self.main(repo, url).await?.path);
        let _held = git.lock().await?;
        if let Some(earlier) = self.on_disk(|known| known.task.as_deref() == Some(unit) && known.repo == repo)?.pop() {
            let pull = earlier.pull.as_deref().map(|pull| links::pull(self.store.read(), pull)).transpose()?.flatten();
            if pull.is_none_or(|pull| pull.finished_at.is_none()) {
                return Ok(earlier);
            }
        }
        if let Some(remote) = remote(&git).await? {
            // Away from the network, new work starts from what was last fetched.
            git.command("fetch")
                .args(["--quiet", "--no-tags", "--no-write-fetch-head", "--", &remote])
                .output()
                .await?;
        }
        let start = base_branch(&git, None).await?.tip;
        let name =
            unit.strip_prefix("task:").map_or_else(|| format!("work-{}", Digest::of(unit).short()), str::to_owned);
        let (path, branch) = self.add_worktree(&git, repo, &name, &start, Role::Author).await?;
        let (repo, task) = (repo.to_owned(), Some(unit.to_owned()));
        self.register(Workspace { path, role: Role::Author, repo, task, branch, ..Workspace::default() })
    }

    /// Moves a worktree to a head, unless that would lose something. An author's commits on top of it stay.
    async fn advance(&mut self, workspace: &Workspace, head: &str) -> Result<bool> {
        let git = Git::at(&workspace.path);
        let inspector = Inspector::new(self.world, self.store.read(), workspace)?;
        let seen = inspector.inspect().await;
        let change = match workspace.role {
            _ if seen.unreadable.is_some() => return Ok(false),
            Role::Author => git.hookless("merge").arg("--ff-only"),
            _ if seen.modified.count + seen.untracked.count + seen.unpushed > 0 => return Ok(false),
            _ => git.hookless("checkout").arg("--detach"),
        };
        Ok(change.args(["--quiet", "--no-overwrite-ignore", head]).output().await?.code == Some(0))
    }

    /// Adds a worktree under a name that no folder or branch has. An author's is on a branch of sluice's own, since
    /// the user may have the real one checked out.
    async fn add_worktree(
        &mut self,
        git: &Git,
        repo: &str,
        name: &str,
        start: &str,
        role: Role,
    ) -> Result<(PathBuf, String)> {
        let folder = self.folder("worktrees", repo)?;
        let branches =
            git.command("for-each-ref").args(["--format=%(refname:lstrip=2)", "refs/heads/sluice"]).text().await?;
        let listing = git.command("worktree").args(["list", "--porcelain"]).text().await?;
        let named = |number| {
            let name = if number == 1 { name.to_owned() } else { format!("{name}-{number}") };
            (folder.join(&name), format!("sluice/{name}"))
        };
        let free = |(path, branch): &(PathBuf, String)| {
            let listed = listing.lines().any(|line| line.strip_prefix("worktree ").map(Path::new) == Some(path));
            !listed && !path.exists() && branches.lines().all(|taken| taken != branch)
        };
        let (path, branch) = (1_u32..).map(named).find(free).context("no name is free")?;
        let placement: &[&str] = if role == Role::Author { &["--no-track", "-b", &branch] } else { &["--detach"] };
        git.hookless("worktree").args(["add", "--quiet"]).args(placement).arg("--").arg(&path).arg(start).run().await?;
        Ok((path, branch))
    }

    fn on_disk(&self, wanted: impl Fn(&Workspace) -> bool) -> Result<Vec<Workspace>> {
        Ok(workspaces::all(self.store.read())?
            .into_iter()
            .filter(|known| wanted(known) && known.path.exists())
            .collect())
    }

    /// A repository's place in a folder of the state. Its parent exists.
    fn folder(&self, kind: &str, repo: &str) -> Result<PathBuf> {
        let path = self.world.home.state().canonicalize()?.join(kind).join(repo.to_ascii_lowercase());
        create_private(path.parent().unwrap_or(&path))?;
        Ok(path)
    }

    fn register(&mut self, workspace: Workspace) -> Result<Workspace> {
        self.world
            .write(self.store, |scene| workspaces::add(scene.db, &Workspace { created_at: scene.now, ..workspace }))
    }
}

async fn fetch_pull(git: &Git, pull: &Pull, wanted: &str) -> Result<String> {
    let remote = remote(git).await?.with_context(|| format!("{} has no remote", git.directory().display()))?;
    let fetched = format!("{FETCHED}/{}", pull.number);
    let mut refspecs = vec![format!("+refs/pull/{}/head:{fetched}/newest", pull.number)];
    if pull.finished_at.is_none() && !pull.base.is_empty() {
        refspecs.push(format!("+refs/heads/{0}:refs/remotes/{remote}/{0}", pull.base));
    }
    git.command("fetch")
        .args(["--quiet", "--no-tags", "--no-write-fetch-head", "--", &remote])
        .args(refspecs)
        .run()
        .await?;
    ensure!(wanted.bytes().all(|byte| byte.is_ascii_hexdigit()), "`{wanted:.60}` is not a commit's hash");
    let head = match git.resolve(&format!("{wanted}^{{commit}}")).await? {
        Some(head) => head,
        None => git.resolve(&format!("{fetched}/newest")).await?.context("the pull request's head was not fetched")?,
    };
    git.command("update-ref").args([&format!("{fetched}/{head}"), &head]).run().await?;
    Ok(head)
}

pub(crate) struct Branch {
    pub name: String,
    pub tip: String,
}

/// A branch of the remote as it was last fetched: `wanted`, else the default one. If neither was, the branch of the
/// main checkout.
pub(crate) async fn base_branch(git: &Git, wanted: Option<&str>) -> Result<Branch> {
    let prefix = format!("refs/remotes/{}/", remote(git).await?.as_deref().unwrap_or("origin"));
    let declared = git.command("symbolic-ref").args(["--quiet", &format!("{prefix}HEAD")]).answer().await?;
    let declared = declared.as_deref().and_then(|name| name.strip_prefix(&prefix));
    for name in wanted.into_iter().chain(declared).chain(["main", "master"]) {
        if let Some(tip) = git.resolve(&format!("{prefix}{name}")).await? {
            return Ok(Branch { name: name.to_owned(), tip });
        }
    }
    let main = Git::at(git.locate().await?.common);
    let name = main.command("symbolic-ref").args(["--quiet", "--short", "HEAD"]).answer().await?.unwrap_or_default();
    Ok(Branch { name, tip: main.resolve("HEAD").await?.context("the repository has no commit to start from")? })
}
