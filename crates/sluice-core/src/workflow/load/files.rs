//! The files of a profile: the user's over the bundled ones, each with its translations.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Source, Span};
use crate::workflow::profile::nearest_locale;

/// One profile folder. Paths are relative to it.
pub trait Files {
    fn read(&self, path: &str) -> Result<Option<Arc<Source>>, Diagnostic>;

    /// The names in a folder; none if there is no such folder.
    fn list(&self, folder: &str) -> Result<Vec<String>, Diagnostic>;

    /// The path as a message shows it.
    fn show(&self, path: &str) -> String;
}

/// A profile held in memory, by path.
impl Files for BTreeMap<String, String> {
    fn read(&self, path: &str) -> Result<Option<Arc<Source>>, Diagnostic> {
        Ok(self.get(path).map(|text| Source::new(path, text)))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, Diagnostic> {
        Ok(first_segments(self.keys().filter_map(|path| path.strip_prefix(folder)?.strip_prefix('/'))))
    }

    fn show(&self, path: &str) -> String {
        path.to_owned()
    }
}

/// The names directly in a folder, given the relative paths of all the files below it.
pub fn first_segments<'a>(paths: impl Iterator<Item = &'a str>) -> Vec<String> {
    let names: std::collections::BTreeSet<_> = paths.filter_map(|path| path.split('/').next()).collect();
    names.into_iter().map(str::to_owned).collect()
}

pub struct Layers<'a> {
    pub bundled: &'a dyn Files,
    pub user: &'a dyn Files,
    /// The folders under the user's `locales/`.
    tags: Vec<String>,
    /// The one of them that the user reads.
    tag: Option<String>,
}

impl<'a> Layers<'a> {
    pub fn new(bundled: &'a dyn Files, user: &'a dyn Files, locale: Option<&str>) -> Result<Self, Diagnostic> {
        let mut tags = user.list("locales")?;
        tags.retain(|tag| !tag.starts_with('.'));
        let tag = locale.and_then(|locale| nearest_locale(locale, tags.iter())).cloned();
        Ok(Self { bundled, user, tags, tag })
    }

    /// A file's mirror in the user's language.
    pub(super) fn translation(&self, path: &str) -> Result<Option<Arc<Source>>, Diagnostic> {
        self.tag.as_ref().map_or(Ok(None), |tag| self.user.read(&format!("locales/{tag}/{path}")))
    }

    /// The folders in `workflows` or `intents`: the bundled ones, then the user's.
    pub(super) fn folders(&'a self, parent: &str) -> Result<Vec<Folder<'a>>, Diagnostic> {
        let mut folders = Vec::new();
        for (files, bundled) in [(self.bundled, true), (self.user, false)] {
            let mut names = files.list(parent)?;
            names.sort();
            let visible = names.into_iter().filter(|name| !name.starts_with('.'));
            folders.extend(visible.map(|name| Folder {
                layers: self,
                files,
                bundled,
                path: format!("{parent}/{name}"),
                name,
            }));
        }
        Ok(folders)
    }
}

/// The folder of one workflow or intent.
pub struct Folder<'a> {
    layers: &'a Layers<'a>,
    files: &'a dyn Files,
    path: String,
    pub name: String,
    pub bundled: bool,
}

impl Folder<'_> {
    /// Its manifest and that file's translation. `None` if it is no attempt at a workflow or an intent at all, like
    /// a schema or a README.
    pub fn manifest(&self, file: &str) -> Result<Option<Manifest>, Diagnostic> {
        if let Some(source) = self.read(file)? {
            return Ok(Some(Manifest { source, translation: self.layers.translation(&self.join(file))? }));
        }
        let (shown, present) = (self.files.show(&self.path), self.files.list(&self.path)?);
        if let Some(name) = self.name.strip_suffix(".toml") {
            return Err(Diagnostic::new(format!("{shown} is not read")).help(format!("move it to {name}/{file}")));
        }
        match present.iter().find(|name| !name.starts_with('.')) {
            Some(_) => {
                Err(Diagnostic::new(format!("{shown} has no {file}")).help(format!("it holds {}", present.join(", "))))
            }
            None => Ok(None),
        }
    }

    /// A file beside the manifest, as written.
    pub fn read(&self, file: &str) -> Result<Option<Arc<Source>>, Diagnostic> {
        let inside = |part: Component| matches!(part, Component::Normal(_) | Component::CurDir);
        if file.is_empty() || !Path::new(file).components().all(inside) {
            return Err(Diagnostic::new(format!("`{file}` is not a file in the manifest's folder")));
        }
        self.files.read(&self.join(file))
    }

    /// The same in the user's language, where it has a mirror.
    pub fn read_localized(&self, file: &str) -> Result<Option<Arc<Source>>, Diagnostic> {
        let Some(plain) = self.read(file)? else { return Ok(None) };
        Ok(self.layers.translation(&self.join(file))?.or(Some(plain)))
    }

    /// Its mirrors in every language, by tag.
    pub fn mirrors(&self, file: &str) -> Result<Vec<(String, Arc<Source>)>, Diagnostic> {
        let mirror = |tag: &String| {
            let source = self.layers.user.read(&format!("locales/{tag}/{}", self.join(file)));
            source.map(|source| Some((tag.clone(), source?))).transpose()
        };
        self.layers.tags.iter().filter_map(mirror).collect()
    }

    /// Says that a file which the manifest needs is not there.
    pub fn missing(&self, file: &str) -> Diagnostic {
        let problem = Diagnostic::new(format!("{} is missing", self.files.show(&self.join(file))));
        let present = self.files.list(&self.path).unwrap_or_default();
        match crate::diagnostic::near_name(file, present.iter().map(String::as_str)) {
            Some(near) => problem.help(format!("did you mean `{near}`?")),
            None => problem,
        }
    }

    fn join(&self, file: &str) -> String {
        format!("{}/{}", self.path, file.trim_start_matches("./"))
    }
}

pub struct Manifest {
    pub source: Arc<Source>,
    pub translation: Option<Arc<Source>>,
}

impl Manifest {
    /// Where to point for a problem with the whole of it.
    pub fn start(&self) -> Span {
        Span { source: self.source.clone(), range: 0..0 }
    }
}
