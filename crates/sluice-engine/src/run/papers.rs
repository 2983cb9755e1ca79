//! A run's files, read to be shown: outputs, their earlier versions, prompts and transcripts.
//!
//! An agent can put anything at those paths, so a link, a pipe or a file outside the run is never read.

use std::fs::OpenOptions;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::Result;
use rustix::fs::OFlags;

use super::view::{NodeView, RunView};
use crate::git::Git;
use crate::home::Home;
use crate::isolation::{Branch, Span};
use crate::secrets;

#[derive(Debug, Clone, PartialEq)]
pub struct Paper {
    /// With secrets masked. Empty if the file is not text.
    pub text: String,
    pub bytes: u64,
    pub is_text: bool,
    /// `text` is all of it.
    pub whole: bool,
}

/// How much of a file to read, in bytes.
#[derive(Debug, Clone, Copy)]
pub enum Part {
    Start(u64),
    End(u64),
}

impl RunView {
    /// One of a node's declared outputs. Of an isolated run only the documents are in the project; what the project has
    /// at another output's path is the user's own version.
    pub fn output(&self, node: &NodeView, path: &str, part: Part) -> Option<Paper> {
        let file = self.project.join(path);
        let is_document = file.starts_with(&self.folder.0) || (node.shape.agent.is_some() && is_markdown(path));
        (is_document || !self.summary.isolated).then(|| read(&file, &[&self.project, &self.folder.0], part))?
    }

    /// The start of what an isolated run changed on its branch, and the commit that it has reached.
    pub async fn patch(&self, home: &Home, most: usize) -> Result<(Paper, String)> {
        let Span { base, tip } = Branch::of(home, &self.project, &self.name).await?.span().await?;
        let plain = ["--no-color", "--no-ext-diff", "--no-textconv", "--stat", "--patch"];
        let patch = Git::at(&self.project).command("diff").args(plain).args([&base.id, &tip.id]).bytes().await?;
        let mut text = secrets::mask(&String::from_utf8_lossy(&patch)).into_owned();
        let whole = text.len() <= most;
        text.truncate(text.floor_char_boundary(most));
        Ok((Paper { text, bytes: patch.len() as u64, is_text: true, whole }, tip.id))
    }

    /// An output as it was before the node last worked on it.
    pub fn earlier_output(&self, node: &NodeView, path: &str, part: Part) -> Option<Paper> {
        let copy = |attempt| self.folder.before(&node.shape.id, attempt).join(path.trim_start_matches('/'));
        (1..=node.record.dispatches).rev().find_map(|attempt| read(&copy(attempt), &[&self.folder.0], part))
    }

    pub fn prompt(&self, node: &NodeView, attempt: u32, part: Part) -> Option<Paper> {
        read(&self.folder.prompt(&node.shape.id, attempt), &[&self.folder.0], part)
    }

    pub fn transcript(&self, node: &NodeView, attempt: u32, part: Part) -> Option<Paper> {
        read(&self.folder.transcript(&node.shape.id, attempt), &[&self.folder.0], part)
    }
}

pub fn is_markdown(path: &str) -> bool {
    Path::new(path).extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
}

fn read(path: &Path, roots: &[&Path], part: Part) -> Option<Paper> {
    let folder = path.parent()?.canonicalize().ok()?;
    roots.iter().find(|root| root.canonicalize().is_ok_and(|root| folder.starts_with(root)))?;
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
    let mut file = OpenOptions::new().read(true).custom_flags(flags).open(folder.join(path.file_name()?)).ok()?;
    let bytes = file.metadata().ok().filter(|found| found.is_file())?.len();
    let (start, most) = match part {
        Part::Start(most) => (0, most),
        Part::End(most) => (bytes.saturating_sub(most), most),
    };
    let mut content = Vec::new();
    file.seek(SeekFrom::Start(start)).and_then(|_| file.take(most).read_to_end(&mut content)).ok()?;
    let (is_text, whole) = (matches!(part, Part::End(_)) || !content.contains(&0), bytes <= most);
    let text = if is_text { String::from_utf8_lossy(&content) } else { "".into() };
    // Cut between words, or half a secret could stand at the edge unmasked.
    let text = match part {
        _ if whole => &text,
        Part::Start(_) => text.rsplit_once(char::is_whitespace).map_or("", |(kept, _)| kept),
        Part::End(_) => text.split_once('\n').or(text.split_once(' ')).map_or("", |(_, kept)| kept),
    };
    Some(Paper {
        text: secrets::mask(text.trim_start_matches('\u{feff}')).replace("\r\n", "\n"),
        bytes,
        is_text,
        whole,
    })
}
