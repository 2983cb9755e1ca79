//! A run's files, read to be shown: outputs, their earlier versions, prompts and transcripts.
//!
//! An agent can put anything at those paths, so a link, a pipe or a file outside the run is never read.

use std::fs::OpenOptions;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::OFlags;

use super::view::{NodeView, RunView};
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
    /// `path` is one of a node's declared outputs.
    pub fn output(&self, path: &str, part: Part) -> Option<Paper> {
        read(&self.project.join(path), &[&self.project, &self.folder.0], part)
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
