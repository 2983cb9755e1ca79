//! What is settled once for a turn, so that it is the same run each time it is taken up: its folder, its prompt or
//! parameters, and the sessions that it continues.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sluice_core::diagnostic::{Problems, Source};
use sluice_core::pipeline::definition::{Isolation, Pipeline};
use sluice_core::pipeline::load::{self, Options};
use sluice_core::turn::Turn;
use sluice_core::turn::prompt::Briefing;
use sluice_core::workflow::Intent;
use sluice_core::workflow::facts::{FactSet, Provider, pr, session, task as task_fact, workspace};
use sluice_core::workflow::intent::IntentWork;
use sluice_core::workflow::unit::{self, Unit};
use sluice_core::workflow::view::{self, View};
use sluice_core::workspace::Role;

use super::sessions::{self, Continued};
use super::tenancy::Tenancy;
use super::{place, push};
use crate::catalog::{self, Arguments, Found};
use crate::git::Git;
use crate::home::create_private;
use crate::provider::github::round;
use crate::store::{Store, items, marks, tasks, turns, workspaces};
use crate::workspace::checkout::Checkouts;
use crate::world::{Scene, World};
use crate::{brief, headless, provider, task};

/// A parameter is also an environment variable, and one of those holds at most 128 KiB.
const LONGEST_PARAMETER: usize = 100_000;

/// A prompt runs as this pipeline. An agent that asks has not failed, however little it got done.
const ONE_NODE: &str = r#"
[[node]]
id = "turn"
prompt_file = "prompt"
accept = 'meets || (has(front.question) && !(front.question in ["", "none", "None", "N/A"]))'
"#;

const IF_IT_CANNOT_COMMIT: &str = "If git is not allowed to write here, leave your changes in place and put the commit \
    message under `commit` in your report's front matter: they are then committed for you.";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Setup {
    pub directory: PathBuf,
    /// The commit that an author's worktree was at when the turn began.
    pub start: Option<String>,
    pub work: Assignment,
    /// Its nodes work in worktrees of their own, and merge into a branch.
    pub isolated: bool,
    /// By node.
    pub sessions: HashMap<String, Continued>,
    pub again: Option<Again>,
    /// Its agents have had their one chance to correct a result that cannot be read.
    pub corrected: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Assignment {
    Prompt(String),
    Pipeline { name: String, params: Vec<(String, String)> },
}

/// Nodes that have succeeded and must run once more, with a note.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Again {
    /// Each with its epoch at the time. The run raises that, which tells a later start that it has been asked.
    pub nodes: Vec<(String, u32)>,
    pub note: String,
}

/// Where a turn's records are kept: outside its workspace, so that they never count as work.
pub(super) fn records(world: &World, turn: &Turn) -> Result<PathBuf> {
    Ok(world.home.state().canonicalize()?.join("turns").join(turn.id.to_string()))
}

impl Setup {
    /// The stored one, else a new one, which is then stored. Its folder is the turn's alone by then.
    pub async fn of(world: &World, store: &mut Store, turn: &mut Turn, tenancy: &mut Tenancy<'_>) -> Result<Self> {
        if let Some(setup) = turns::setup::<Self>(store.read(), turn.id)? {
            tenancy.enter(store, &setup.directory).await?;
            return Ok(setup);
        }
        let intent = world.profile.intent(&turn.intent);
        let intent = intent
            .with_context(|| format!("the intent `{}` no longer loads; see `sluice profile check`", turn.intent))?;
        let site = place::choose(store.read(), &turn.unit, intent.workspace.as_ref(), &turn.repo)?;
        let directory = match site.occupy(turn, &mut Checkouts { world, store }, tenancy).await? {
            Some(directory) => directory,
            None => bare_folder(world, store, turn)?,
        };
        tenancy.enter(store, &directory).await?;
        let workspace = turn.workspace.map(|id| workspaces::get(store.read(), id)).transpose()?.flatten();
        let start = match workspace.filter(|workspace| workspace.role == Role::Author) {
            Some(_) => Git::at(&directory).resolve("HEAD").await?,
            None => None,
        };
        if let Some(seen) = provider::inspect(world, store, &turn.unit).await? {
            world.write(store, seen)?;
        }
        brief::ensure(world, store, &turn.unit).await?;
        let logs = round::failure_logs(world, store, &turn.unit).await?;
        let work = world.read(store, |scene| assign(scene, turn, intent, start.is_some(), &logs))?;
        let mut setup =
            Self { directory, start, work, isolated: false, sessions: HashMap::new(), again: None, corrected: false };
        let (pipeline, _) = setup.pipeline(world, turn)?;
        setup.isolated = pipeline.isolation == Isolation::Worktree;
        store.write(|db| {
            setup.sessions = sessions::to_continue(db, turn, &pipeline, &setup.directory)?;
            turn.session = setup.sessions.values().map(|session| session.id).max();
            turns::note(db, turn)?;
            turns::keep_setup(db, turn.id, &setup)
        })?;
        Ok(setup)
    }

    /// Nothing is loaded from the folder that the turn works in, which may hold a stranger's files.
    pub fn pipeline(&self, world: &World, turn: &Turn) -> Result<(Pipeline, Option<Found>)> {
        let reports = records(world, turn)?.join("reports").to_string_lossy().into_owned();
        let run_name = turn.id.to_string();
        let (mut pipeline, found) = match &self.work {
            Assignment::Pipeline { name, params } => {
                let found = catalog::find_trusted(&world.home, name)?;
                let (params, run_name, reports) = (params.clone(), Some(run_name), Some(reports));
                (found.load(&world.config, &Arguments { params, run_name, reports, agent: None })?, Some(found))
            }
            Assignment::Prompt(prompt) => {
                // It is rendered already, and what it quotes must not be read as a template again.
                let literal = Source::new("prompt", prompt.replace("{{", r#"{{"{{"}}"#));
                let options = Options {
                    run_name: Some(&run_name),
                    reports: Some(&reports),
                    read: &|_| Ok(Some(literal.clone())),
                    default_agent: &|| catalog::installed_runtimes().next(),
                    ..Options::new(&turn.intent, &world.config)
                };
                (load::load(&Source::new(&*turn.intent, ONE_NODE), &options)?, None)
            }
        };
        if self.start.is_some() && !self.isolated {
            pipeline.nodes.iter_mut().for_each(|node| push::allow_commits(&mut node.work));
        }
        Ok((pipeline, found))
    }
}

/// For a unit with no repository. A session can only be continued in the folder where it began.
fn bare_folder(world: &World, store: &Store, turn: &Turn) -> Result<PathBuf> {
    let all = world.home.state().canonicalize()?.join("folders");
    let last = sessions::of_unit(store.read(), turn)?.pop().map(|session| session.directory);
    let folder = last.filter(|folder| folder.starts_with(&all)).unwrap_or_else(|| all.join(turn.id.to_string()));
    create_private(&folder)?;
    Ok(folder)
}

fn assign(scene: Scene, turn: &Turn, intent: &Intent, may_commit: bool, logs: &str) -> Result<Assignment> {
    let Scene { world, db, now } = scene;
    let mut unit = provider::unit(scene, &turn.unit, &FactSet::all())?.context("its unit is no longer known")?;
    round::show_work(scene, &mut unit)?;
    let (provider, _) = unit::split(&unit.id).context("its unit has no provider")?;
    let (around, marks) = (view::ambient(&world.profile, now), marks::of(db, &unit.id)?);
    let task = task::of_unit(db, &unit.id)?.filter(|_| provider == Provider::Task);
    let is_users = match &task {
        Some(task) => task.captured_by_user && task.units.is_empty() && tasks::merged_into(db, &task.id)?.is_empty(),
        None => matches!(provider, Provider::Workspace | Provider::Session),
    };
    let mut history = turns::of_unit(db, &unit.id)?;
    history.retain(|earlier| earlier.id < turn.id);
    let briefing = Briefing {
        turn,
        provider,
        vocabulary: &world.profile.vocabulary,
        facts: &View::new(turn.workflow.as_deref().unwrap_or_default(), &unit, &around, &marks),
        context: &(context(scene, &unit)? + logs),
        is_users,
        brief: &brief::text(scene, &unit)?,
        items: &items::of_units(db, &task.map_or_else(|| vec![unit.id.clone()], |task| task.units))?,
        history: &history,
        fence: headless::fence(),
    };
    match &intent.work {
        IntentWork::Prompt(template) => {
            let prompt = briefing.render(template, &world.zone).map_err(Problems::from)?;
            Ok(Assignment::Prompt(if may_commit {
                format!("{}\n\n{IF_IT_CANNOT_COMMIT}\n", prompt.trim_end())
            } else {
                prompt
            }))
        }
        IntentWork::Pipeline(name) => {
            let (_, declared) = load::describe(&catalog::find_trusted(&world.home, name)?.source)?;
            let place = turn.workspace.map(|id| workspaces::get(db, id)).transpose()?.flatten();
            let of_unit = [pr::REPO, task_fact::REPO, session::REPO, workspace::REPO].map(|fact| unit.facts.read(fact));
            let mut repos = place.iter().map(|place| place.repo.as_str()).chain(of_unit);
            let offered = [
                ("unit", unit::reference(&unit.id)),
                ("stage", &turn.stage),
                ("guidance", &turn.guidance),
                ("repo", repos.find(|repo| !repo.is_empty()).unwrap_or_default()),
                ("unit_context", &briefing.context_within(LONGEST_PARAMETER)),
            ];
            let wanted =
                |(name, value): &(&str, &str)| !value.is_empty() && declared.iter().any(|param| param.name == *name);
            let params = offered.into_iter().filter(wanted).map(|(name, value)| (name.to_owned(), value.to_owned()));
            Ok(Assignment::Pipeline { name: name.clone(), params: params.collect() })
        }
    }
}

/// A unit in words, for a model that has no token with which to look it up. It is outside text.
pub fn context(scene: Scene, unit: &Unit) -> Result<String> {
    let Some(id) = unit.id.strip_prefix("task:") else {
        return Ok(conversation(scene, &unit.id)?.unwrap_or_else(|| unit.label().to_owned()));
    };
    let task = task::successor(scene.db, id)?;
    let mut parts = vec![task.title, task.notes.trim().to_owned()];
    for held in &task.units {
        parts.extend(conversation(scene, held)?);
    }
    parts.retain(|part| !part.is_empty());
    Ok(parts.join("\n\n"))
}

fn conversation(scene: Scene, unit: &str) -> Result<Option<String>> {
    if unit.starts_with("slack:") { provider::slack::context(scene, unit) } else { round::context(scene, unit) }
}
