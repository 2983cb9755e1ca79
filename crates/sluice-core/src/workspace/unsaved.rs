//! What git and the disk said of a checkout, and whether deleting it would lose anything.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inspection {
    /// Why it could not be read. Nothing else here is then known.
    pub unreadable: Option<String>,
    pub head: String,
    pub modified: Tally,
    pub untracked: Tally,
    /// Ignored files that are neither disposable nor the same in the main checkout.
    pub ignored: Tally,
    /// Commits of `head` that no remote branch has.
    pub unpushed: i64,
    /// Commits that it once had checked out and that no branch has. Only its own reflog still leads to them.
    pub abandoned: Tally,
    pub changed_at: Option<Timestamp>,
}

/// How many there are of something, with one to show.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub count: i64,
    pub first: String,
}

impl Tally {
    pub fn add(&mut self, name: impl ToString) {
        if self.count == 0 {
            self.first = name.to_string();
        }
        self.count += 1;
    }

    fn describe(&self, noun: &str) -> Option<String> {
        let more = if self.count > 1 { format!(" and {} more", self.count - 1) } else { String::new() };
        (self.count > 0).then(|| format!("{noun} ({}{more})", self.first))
    }
}

impl Inspection {
    /// Why it must stay, with a command that saves the work. `None` if nothing would be lost.
    pub fn unsaved(&self, path: &Path) -> Option<String> {
        let git = format!("git -C {}", shell_word(&path.to_string_lossy()));
        if let Some(why) = &self.unreadable {
            return Some(format!("its checkout is unreadable ({why}); try `{git} worktree repair`"));
        }
        let (stash, lost) = (format!("{git} stash --include-untracked"), &self.abandoned.first);
        let reasons = [
            (self.modified.describe("modified files"), stash.clone()),
            (self.untracked.describe("untracked files"), stash),
            (self.ignored.describe("ignored files that exist only here"), format!("{git} stash --all")),
            (
                (self.unpushed > 0).then(|| format!("commits on no remote ({})", self.unpushed)),
                format!("{git} push origin HEAD:refs/heads/saved-{:.8}", self.head),
            ),
            (self.abandoned.describe("earlier commits on no branch"), format!("{git} branch saved-{lost} {lost}")),
        ];
        reasons.into_iter().find_map(|(what, command)| Some(format!("it has {}; save them with `{command}`", what?)))
    }

    /// Its part of `workspace.pendency`.
    pub fn pendency(&self) -> impl Iterator<Item = &'static str> + use<> {
        let reasons = [
            (self.modified.count > 0, "modified files"),
            (self.untracked.count + self.ignored.count > 0, "untracked files"),
            (self.unpushed + self.abandoned.count > 0, "commits on no remote"),
            (self.unreadable.is_some(), "checkout unreadable"),
        ];
        reasons.into_iter().filter_map(|(holds, reason)| holds.then_some(reason))
    }
}

fn shell_word(text: &str) -> String {
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
