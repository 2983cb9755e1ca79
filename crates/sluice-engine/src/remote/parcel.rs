//! Packs what an attempt needs into a commit, and writes what it changed back into its directory.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use sluice_core::agent::AgentConfig;
use sluice_core::config::Config;
use tokio::sync::RwLock;

use super::Errand;
use super::follow::Follower;
use super::protocol::{EXTRAS, PARCEL, Parcel, Receipt, TRANSCRIPT};
use crate::attempt::{Job, Work};
use crate::git::{Change, Commit, Git, Project, Stage, is_out_of_reach, name_some};
use crate::run::Request;
use crate::run::files::{Files, Purpose, all_at, present};
use crate::run::folder::replace;

const PIPELINE_DIR: &str = "SLUICE_PIPELINE_DIR";
/// A folder with more than this is not just a pipeline's, and is not pushed to a remote unasked.
const MOST_PIPELINE_FILES: usize = 200;

pub struct Packer {
    pub project: Project,
    /// The agents of the user's configuration, whose settings stay on this machine.
    own_agents: HashSet<String>,
    needs_prices: bool,
    files: Files,
    /// Nodes that work in place share a directory, and no snapshot should hold half of another's result.
    directory: RwLock<()>,
}

/// Paths are from the top of the working tree.
pub struct Plan {
    /// As seen from the job's own directory, which may be in a worktree.
    project: Project,
    parcel: Parcel,
    /// They go even if git ignores them.
    needed: Vec<PathBuf>,
    /// Files from outside the working tree, each with its place in the snapshot.
    extras: Vec<(PathBuf, PathBuf)>,
}

impl Packer {
    pub fn new(project: Project, config: &Config, request: &Request) -> Self {
        let (own_agents, needs_prices) = (config.agents.keys().cloned().collect(), request.needs_prices);
        Self { project, own_agents, needs_prices, files: Files::of(request), directory: RwLock::default() }
    }

    pub async fn plan(&self, errand: &Errand<'_>, job: &Job) -> Result<Plan> {
        let (node, prefix) = (&errand.entry.node, &self.project.prefix);
        let project = match job.directory == self.project.directory() {
            true => self.project.clone(),
            false => self.project.in_worktree(Git::at(&job.directory).locate().await?),
        };
        let mounts = vec![(job.directory.to_string_lossy().into_owned(), prefix.clone())];
        let (model, needs_prices) = (errand.model.clone(), self.needs_prices);
        let (outputs, missing, head, refs) = Default::default();
        let parcel = Parcel { job: job.clone(), model, needs_prices, mounts, outputs, missing, head, refs };
        let mut plan = Plan { project, parcel, needed: Vec::new(), extras: Vec::new() };
        for output in &node.outputs {
            let path = job.directory.join(&output.path);
            let place = plan.bring(&path);
            plan.parcel.missing.extend((!path.exists()).then(|| place.clone()));
            plan.parcel.outputs.push(place);
        }
        let inputs = self.files.list(&job.directory, &node.inputs, Purpose::Inputs).await?;
        let earlier = errand.entry.upstream.iter().map(|output| &output.path);
        earlier.chain(inputs.keys()).for_each(|path| drop(plan.bring(&job.directory.join(path))));
        if let Work::Agent(agent) = &mut plan.parcel.job.work
            && self.own_agents.contains(&agent.config.name)
        {
            let (name, kind) = (agent.config.name.clone(), agent.config.kind);
            agent.config = Arc::new(AgentConfig { name, command: Vec::new(), ..AgentConfig::stock(kind) });
        }
        self.bring_pipeline(&mut plan, job)?;
        Ok(plan)
    }

    fn bring_pipeline(&self, plan: &mut Plan, job: &Job) -> Result<()> {
        let Some((_, folder)) = job.env.iter().find(|(name, _)| name == PIPELINE_DIR) else { return Ok(()) };
        let in_repository = Path::new(folder).strip_prefix(&self.project.location.top).ok();
        // What is in `.sluice` may well be ignored.
        if let Some(place) = in_repository.filter(|place| !place.iter().any(|part| part == ".sluice")) {
            plan.parcel.mounts.push((folder.clone(), place.to_owned()));
            return Ok(());
        }
        if !serde_json::to_string(&(&job.work, &job.verify))?.contains(PIPELINE_DIR) {
            return Ok(());
        }
        let files: Vec<PathBuf> = all_at(Path::new(folder)).take(MOST_PIPELINE_FILES + 1).collect();
        ensure!(
            files.len() <= MOST_PIPELINE_FILES,
            "{folder} has over {MOST_PIPELINE_FILES} files, too many to send to a worker; give the pipeline a folder of its own"
        );
        let place = plan.mount(Path::new(folder));
        for file in files {
            plan.extras.push((file.clone(), place.join(file.strip_prefix(folder)?)));
        }
        Ok(())
    }

    pub async fn pack(&self, plan: &Plan) -> Result<Commit> {
        let (git, folder) = (plan.project.location.git(), tempfile::tempdir()?);
        let steady = self.directory.read().await;
        let (stage, head, refs) = tokio::try_join!(
            plan.project.capture(|_| true),
            git.find_commit("HEAD"),
            named_refs(&git, &plan.parcel.job)
        )?;
        stage.add(&plan.needed).await?;
        drop(steady);
        let parcel = Parcel { head: head.map(|head| head.id), refs, ..plan.parcel.clone() };
        let mut places = vec![plan.extras_folder().join(PARCEL)];
        replace(&folder.path().join(&places[0]), &serde_json::to_vec(&parcel)?)?;
        for (file, place) in &plan.extras {
            let copy = folder.path().join(place);
            fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
            fs::copy(file, copy).with_context(|| format!("cannot read {}", file.display()))?;
            places.push(place.clone());
        }
        stage.add_from(folder.path(), &places).await?;
        // The commit names the attempt's workflow, so no two may be the same.
        let message = format!("Snapshot for {}\n\nSluice-Attempt: {}", parcel.job.title, uuid::Uuid::new_v4());
        let named: BTreeSet<&String> = parcel.refs.iter().map(|(_, commit)| commit).collect();
        let named = named.into_iter().filter(|commit| Some(*commit) != parcel.head.as_ref());
        let parents: Vec<&str> = parcel.head.iter().chain(named).map(String::as_str).collect();
        git.commit(&stage.tree().await?, &parents, &message).await
    }

    /// Doing it twice changes nothing more.
    pub async fn unpack(
        &self,
        plan: &Plan,
        snapshot: &Commit,
        receipt: &Receipt,
        follower: &mut Follower<'_>,
    ) -> Result<()> {
        let result = &*receipt.result.commit;
        let (git, extras) = (plan.project.location.git(), plan.extras_folder());
        let changes = git.changes(&snapshot.id, result).await?;
        let (outside, inside): (Vec<Change>, _) =
            changes.into_iter().partition(|change| change.path.starts_with(&extras));
        for Change { path, object, .. } in outside {
            let Some(object) = object else { continue };
            let content = git.command("cat-file").args(["blob", &object]).bytes();
            if path == extras.join(TRANSCRIPT) && !follower.has_whole_log() {
                follower.replace_log(&content.await?);
            } else if let Some(file) = plan.outside_output(&path) {
                replace(&file, &content.await?)?;
            }
        }
        let _alone = self.directory.write().await;
        if !inside.is_empty() {
            plan.write_back(snapshot, result, &inside).await?;
        }
        let Some((from, to)) = &receipt.moved else { return Ok(()) };
        match git.resolve("HEAD").await? {
            Some(head) if head == *from => git.uncommit(to).await?,
            Some(head) if head == *to => {}
            _ => follower.notice(format!("HEAD has moved, so what a worker committed as {to:.12} is here uncommitted")),
        }
        Ok(())
    }
}

impl Plan {
    async fn write_back(&self, snapshot: &Commit, result: &str, inside: &[Change]) -> Result<()> {
        let (git, stage) = (self.project.location.git(), Stage::empty(&self.project.location)?);
        stage.load(&snapshot.tree).await?;
        stage.add(&inside.iter().map(|change| &change.path).collect::<Vec<_>>()).await?;
        let now = stage.tree().await?;
        let mut wanted = result.to_owned();
        if now != snapshot.tree {
            let merge =
                git.merge(&git.commit(&now, &[&snapshot.id], "Changes made meanwhile").await?.id, result).await?;
            if !merge.conflicts.is_empty() {
                let files = name_some(&merge.conflicts);
                bail!(
                    "its changes conflict with those made here meanwhile, in {files}; `git show {result:.12}` has them"
                );
            }
            wanted = merge.tree;
        }
        stage.load(&wanted).await?;
        let (written, deleted): (Vec<&Change>, Vec<&Change>) =
            inside.iter().partition(|change| change.object.is_some());
        for path in deleted.iter().map(|change| &change.path) {
            present(fs::remove_file(git.directory().join(path)))?;
            let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != self.project.prefix);
            // Stops at the first folder that is not empty.
            folders.all(|folder| fs::remove_dir(git.directory().join(folder)).is_ok());
        }
        stage.write_files(&written.iter().map(|change| &*change.path).collect::<Vec<_>>()).await
    }

    fn extras_folder(&self) -> PathBuf {
        self.project.prefix.join(EXTRAS)
    }

    /// Sees that a file or folder is in the snapshot if it exists, and says where.
    fn bring(&mut self, path: &Path) -> PathBuf {
        let top = &self.project.location.top;
        if let Ok(place) = path.strip_prefix(top) {
            let files = all_at(path).filter(|file| !is_out_of_reach(top, file));
            self.needed.extend(files.filter_map(|file| Some(file.strip_prefix(top).ok()?.to_owned())));
            return place.to_owned();
        }
        let place = self.mount(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default());
        self.extras.extend(path.is_file().then(|| (path.to_owned(), place.clone())));
        place
    }

    /// The place in the snapshot of a folder that is outside the working tree.
    fn mount(&mut self, folder: &Path) -> PathBuf {
        let (folder, count) = (folder.to_string_lossy(), self.parcel.mounts.len());
        if let Some((_, place)) = self.parcel.mounts.iter().find(|(known, _)| *known == folder) {
            return place.clone();
        }
        let place = self.extras_folder().join(count.to_string());
        self.parcel.mounts.push((folder.into_owned(), place.clone()));
        place
    }

    /// Outside the working tree, a worker can write only the node's declared outputs.
    fn outside_output(&self, place: &Path) -> Option<PathBuf> {
        let (folder, _) = self.parcel.mounts.iter().find(|(_, mount)| Some(&**mount) == place.parent())?;
        self.parcel.outputs.iter().any(|output| output == place).then_some(Path::new(folder).join(place.file_name()?))
    }
}

/// The branches and tags whose names are words of the job, as in `git diff origin/main`. No other is sent.
async fn named_refs(git: &Git, job: &Job) -> Result<Vec<(String, String)>> {
    let work = match &job.work {
        Work::Shell(script) => Some(script),
        Work::Agent(agent) => Some(&agent.prompt),
        Work::VerifyOnly => None,
    };
    let texts = work.into_iter().chain(&job.verify).chain(job.env.iter().map(|(_, value)| value));
    let words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"/-_.".contains(c)));
    let words: HashSet<&str> = words.flat_map(|word| word.split("..")).map(|word| word.trim_matches('.')).collect();
    let format = "--format=%(refname) %(refname:lstrip=2) %(objecttype) %(objectname) %(*objecttype) %(*objectname)";
    let listing = git.command("for-each-ref").args([format, "refs/heads", "refs/remotes", "refs/tags"]).text().await?;
    let named = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [full, short, .., "commit", commit] if words.contains(short) || words.contains(full) => {
            Some((full.to_owned(), commit.to_owned()))
        }
        _ => None,
    };
    Ok(listing.lines().filter_map(named).collect())
}
