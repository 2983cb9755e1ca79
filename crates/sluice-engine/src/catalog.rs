//! Finds a pipeline by its path or name: in the project, in the user's profile, or among the bundled ones.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use sluice_core::config::Config;
use sluice_core::diagnostic::{Diagnostic, Problems, Source};
use sluice_core::digest::Digest;
use sluice_core::pipeline::definition::{Param, Pipeline};
use sluice_core::pipeline::load::{self, Options, STOCK};

use crate::bundled;
use crate::home::{Home, create_private, read_source};

pub const FILE: &str = "pipeline.toml";
/// Where a project keeps its own pipelines.
pub const IN_PROJECT: &str = ".sluice/pipelines";

#[derive(Debug, Clone)]
pub struct Found {
    pub name: String,
    pub source: Arc<Source>,
    /// An absolute path; `None` for a bundled pipeline.
    pub file: Option<PathBuf>,
    folder: PathBuf,
    project: Option<PathBuf>,
}

/// What the command line adds to a pipeline's file.
#[derive(Debug, Clone, Default)]
pub struct Arguments {
    pub params: Vec<(String, String)>,
    pub run_name: Option<String>,
    pub agent: Option<String>,
    /// The folder for reports, if not the run's own.
    pub reports: Option<String>,
}

/// A relative path is taken from the project directory, as everything is under `-C`.
pub fn find(home: &Home, project: &Path, name_or_path: &str) -> Result<Found> {
    let path = project.join(name_or_path);
    // A program or script in the project may well be called `review` or `fix`.
    let is_pipeline_file = path.is_file() && (name_or_path.contains('/') || name_or_path.ends_with(".toml"));
    match at(&if is_pipeline_file { path } else { path.join(FILE) }, Some(project))? {
        Some(found) => Ok(found),
        None => by_name(home, Some(project), name_or_path),
    }
}

/// Looks only in the profile and among the bundled ones, for work on a checkout that someone else may have written.
pub fn find_trusted(home: &Home, name: &str) -> Result<Found> {
    by_name(home, None, name)
}

fn by_name(home: &Home, project: Option<&Path>, name: &str) -> Result<Found> {
    if name.contains('/') || name.ends_with(".toml") || name.starts_with('.') {
        let problem = Diagnostic::new(format!("there is no pipeline at `{name}`"));
        return Err(
            Problems::from(problem.help(format!("give a {FILE}, or its folder, from the project directory"))).into()
        );
    }
    for (_, folder) in folders(home, project) {
        if let Some(found) = at(&folder.join(name).join(FILE), project)? {
            return Ok(found);
        }
    }
    let unknown =
        || Diagnostic::new(format!("no pipeline is named `{name}`")).suggest(name, names(home, project).keys());
    Ok(from_bundle(home, name).ok_or_else(|| Problems::from(unknown()))?)
}

fn folders(home: &Home, project: Option<&Path>) -> impl Iterator<Item = (Origin, PathBuf)> {
    let in_project = project.map(|project| (Origin::Project, project.join(IN_PROJECT)));
    in_project.into_iter().chain([(Origin::Profile, home.profile().join("pipelines"))])
}

fn at(file: &Path, project: Option<&Path>) -> Result<Option<Found>> {
    let Some(source) = file.is_file().then(|| read(file, project)).transpose().map_err(Problems::from)?.flatten()
    else {
        return Ok(None);
    };
    let written = file.parent().unwrap_or(file);
    let folder = written.canonicalize().with_context(|| format!("cannot read {}", written.display()))?;
    let name = written.file_name().or(folder.file_name()).unwrap_or("pipeline".as_ref()).to_string_lossy().into_owned();
    Ok(Some(Found {
        name,
        source,
        file: file.file_name().map(|name| folder.join(name)),
        folder,
        project: project.map(Path::to_owned),
    }))
}

/// Messages show a file of the project by its path from there.
fn read(file: &Path, project: Option<&Path>) -> Result<Option<Arc<Source>>, Diagnostic> {
    let shown = project.and_then(|project| file.strip_prefix(project).ok()).unwrap_or(file).display().to_string();
    Ok(read_source(file)?.and_then(Arc::into_inner).map(|source| Arc::new(Source { path: shown, ..source })))
}

fn from_bundle(home: &Home, name: &str) -> Option<Found> {
    let source = bundled::read(&format!("pipelines/{name}/{FILE}"))?;
    // Named by its content, so that two versions of sluice never share or rewrite a folder.
    let files = bundled_files(name);
    let digest = Digest::of_fields(files.iter().flat_map(|(path, file)| [path, &file.text]));
    let folder = home.state().join("bundled").join(digest.short()).join(name);
    Some(Found { name: name.to_owned(), source, file: None, folder, project: None })
}

fn bundled_files(name: &str) -> Vec<(String, Arc<Source>)> {
    let folder = format!("pipelines/{name}");
    let file = |path: String| bundled::read(&format!("{folder}/{path}")).map(|source| (path, source));
    bundled::below(&folder).into_iter().filter_map(file).collect()
}

impl Found {
    /// The folder that holds its file. A bundled pipeline is there once it has been loaded to run.
    pub fn folder(&self) -> PathBuf {
        self.folder.clone()
    }

    pub fn load(&self, config: &Config, arguments: &Arguments) -> Result<Pipeline, Problems> {
        let pipeline = self.read(config, arguments, false)?;
        if self.file.is_none() && !self.folder.exists() {
            unpack(&self.name, &self.folder).map_err(|error| Diagnostic::new(format!("{error:#}")))?;
        }
        Ok(pipeline)
    }

    /// Loads it to look at: a required parameter that is not given stands as its own name, and nothing is written.
    pub fn check(&self, config: &Config, arguments: &Arguments) -> Result<Pipeline, Problems> {
        self.read(config, arguments, true)
    }

    fn read(&self, config: &Config, arguments: &Arguments, checking: bool) -> Result<Pipeline, Problems> {
        let prompt_file = |path: &str| match &self.file {
            Some(_) => read(&self.folder.join(path), self.project.as_deref()),
            None => Ok(bundled::read(&format!("pipelines/{}/{path}", self.name))),
        };
        let options = Options {
            name: &self.name,
            params: &arguments.params,
            run_name: arguments.run_name.as_deref(),
            agent: arguments.agent.as_deref(),
            config,
            default_agent: &|| installed_runtimes().next(),
            read: &prompt_file,
            reports: arguments.reports.as_deref(),
            checking,
        };
        load::load(&self.source, &options)
    }
}

/// The runtimes on `PATH` that need no configuration, the preferred one first.
pub fn installed_runtimes() -> impl Iterator<Item = sluice_core::agent::AgentKind> {
    STOCK.into_iter().filter(|kind| which::which(kind.to_string()).is_ok())
}

/// Writes a bundled pipeline's files, all or none. If another process has just done so, its folder stays.
fn unpack(name: &str, folder: &Path) -> Result<()> {
    let parent = folder.parent().unwrap_or(folder);
    create_private(parent)?;
    let write = || {
        let staging = tempfile::tempdir_in(parent)?;
        let staged = staging.path().join(name);
        for (path, source) in bundled_files(name) {
            let file = staged.join(path);
            fs::create_dir_all(file.parent().unwrap_or(&staged))?;
            fs::write(file, &source.text)?;
        }
        fs::rename(staged, folder).or_else(|error| if folder.join(FILE).exists() { Ok(()) } else { Err(error) })
    };
    write().with_context(|| format!("cannot write {}", folder.display()))
}

/// Copies a bundled pipeline into the project, or into the profile, where its name then finds the copy.
pub fn eject(home: &Home, project: Option<&Path>, name: &str) -> Result<PathBuf> {
    let known = bundled_names();
    if !known.iter().any(|known| known == name) {
        return Err(Problems::from(
            Diagnostic::new(format!("no bundled pipeline is named `{name}`")).suggest(name, known),
        )
        .into());
    }
    let parent = project.map_or_else(|| home.profile().join("pipelines"), |project| project.join(IN_PROJECT));
    let folder = parent.join(name);
    if folder.symlink_metadata().is_ok() {
        let problem = Diagnostic::new(format!("{} already exists", folder.display()));
        return Err(Problems::from(problem.help("move it away to get a fresh copy")).into());
    }
    fs::create_dir_all(&parent).with_context(|| format!("cannot create {}", parent.display()))?;
    unpack(name, &folder)?;
    Ok(folder)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    Project,
    Profile,
    Bundled,
}

#[derive(Debug, Serialize)]
pub struct Listed {
    pub name: String,
    pub origin: Origin,
    pub summary: String,
    pub params: Vec<Param>,
    /// Why it cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// Every pipeline that has a name here. Of two with one name, only the one that the name finds is listed.
pub fn list(home: &Home, project: &Path) -> Vec<Listed> {
    let listed = |(name, origin): (String, Origin)| {
        let described = by_name(home, Some(project), &name).and_then(|found| Ok(load::describe(&found.source)?));
        let problem = described.as_ref().err().map(ToString::to_string);
        let (summary, params) = described.unwrap_or_default();
        Listed { name, origin, summary, params, problem }
    };
    names(home, Some(project)).into_iter().map(listed).collect()
}

/// Checks each pipeline in a folder of them.
pub fn check_all(folder: &Path, config: &Config) -> Vec<Result<Pipeline, Problems>> {
    let mut folders: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    folders.sort();
    let unreadable = |error: anyhow::Error| Diagnostic::new(format!("{error:#}"));
    let found = folders.iter().filter_map(|folder| at(&folder.join(FILE), None).transpose());
    found.map(|found| found.map_err(unreadable)?.check(config, &Arguments::default())).collect()
}

fn names(home: &Home, project: Option<&Path>) -> BTreeMap<String, Origin> {
    let mut names = BTreeMap::new();
    for (origin, folder) in folders(home, project) {
        for entry in
            fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| entry.path().join(FILE).is_file())
        {
            names.entry(entry.file_name().to_string_lossy().into_owned()).or_insert(origin);
        }
    }
    for name in bundled_names() {
        names.entry(name).or_insert(Origin::Bundled);
    }
    names
}

fn bundled_names() -> Vec<String> {
    let name = |path: &String| Some(path.strip_suffix(FILE)?.strip_suffix('/')?.to_owned());
    bundled::below("pipelines").iter().filter_map(name).collect()
}

/// What to say of a pipeline that was checked with these parameters and has no problem.
pub fn verdict(pipeline: &Pipeline, given: &[(String, String)]) -> String {
    let count = pipeline.nodes.len();
    let mut text = format!("{} has no problems: {count} node{}", pipeline.name, if count == 1 { "" } else { "s" });
    if !pipeline.phases.is_empty() {
        text += &format!(", in the phases {}", pipeline.phases.join(", "));
    }
    for param in
        pipeline.params.iter().filter(|param| param.required && given.iter().all(|(name, _)| *name != param.name))
    {
        text += format!("\nA run needs -p {}=...  {}", param.name, param.help).trim_end();
    }
    text
}
