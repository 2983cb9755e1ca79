//! Everything about a draft that reaches the service, which is exactly what a person approves.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::text;
use crate::workflow::facts::Provider;
use crate::workflow::step::Delivery;
use crate::workflow::unit;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Post {
    pub delivery: Delivery,
    /// The pull request or thread that it goes to, as `provider:key`. Empty for a task that holds none.
    pub unit: String,
    /// It goes to the direct conversation with this person instead, and only speaks of `unit`.
    pub direct: Option<String>,
    /// The service's id of the message that it answers, reacts to, edits or deletes.
    pub message: Option<String>,
    /// Final, as [`text`] made it. A deletion holds the words that it removes.
    pub text: String,
    pub reaction: Option<String>,
    pub verdict: Option<Verdict>,
    pub comments: Vec<LineComment>,
    pub push: Option<Push>,
    /// What it was written for: an open pull request's head commit, or a thread's last message.
    pub head: Option<String>,
    /// A later head that the person has since been told of. A review still goes to `head`.
    pub moved_to: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Verdict {
    Comment,
    Approve,
    RequestChanges,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LineComment {
    pub path: String,
    /// In the file as the head has it, from 1.
    pub line: u32,
    pub text: String,
}

/// Commits that a turn left in a worktree. The post's text is the body of the pull request that a new branch opens.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Push {
    pub worktree: PathBuf,
    /// `owner/name`.
    pub repo: String,
    pub branch: String,
    /// This commit is pushed, whatever the worktree holds by then.
    pub commit: String,
    /// For a new branch, the branch that its pull request merges into.
    pub base: Option<String>,
    pub title: String,
    /// The commits and their changes, for the approver.
    pub diff: String,
}

impl Push {
    /// Whether it would publish an earlier push's work too. Its diff has a heading for each commit that is not yet out.
    pub fn includes(&self, earlier: &Self) -> bool {
        let heads_a_commit =
            |line: &str| line.strip_prefix("commit ").is_some_and(|id| id.starts_with(&earlier.commit));
        (&self.repo, &self.branch) == (&earlier.repo, &earlier.branch) && self.diff.lines().any(heads_a_commit)
    }
}

/// What the service made of a post.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub id: String,
    pub url: String,
    /// The unit that it created: the pull request of a pushed branch.
    pub opened: Option<String>,
}

impl Post {
    pub fn new(delivery: Delivery, unit: impl Into<String>) -> Self {
        Self {
            delivery,
            unit: unit.into(),
            direct: None,
            message: None,
            text: String::new(),
            reaction: None,
            verdict: None,
            comments: Vec::new(),
            push: None,
            head: None,
            moved_to: None,
        }
    }

    /// The service that it goes to, if it has anywhere to go.
    pub fn service(&self) -> Option<Provider> {
        if self.push.is_some() {
            return Some(Provider::Github);
        }
        unit::split(&self.unit).map(|(provider, _)| provider)
    }

    /// Whether a second request changes nothing that the first did not, so that nobody need look for the first.
    pub fn is_safe_to_repeat(&self) -> bool {
        matches!(self.delivery, Delivery::Reaction | Delivery::Edit | Delivery::Delete)
    }

    /// Whether `text` is words that get posted, and so can be edited.
    pub fn has_words(&self) -> bool {
        match self.delivery {
            Delivery::Message | Delivery::Comment | Delivery::Edit | Delivery::Review => true,
            Delivery::Push => self.push.as_ref().is_some_and(|push| push.base.is_some()),
            Delivery::Reaction | Delivery::Delete => false,
        }
    }

    /// Why the service would refuse it, where that shows without asking.
    pub fn flaw(&self) -> Option<String> {
        let needs_words = match self.delivery {
            Delivery::Review => self.verdict != Some(Verdict::Approve),
            delivery => delivery != Delivery::Push && self.has_words(),
        };
        if needs_words && self.text.trim().is_empty() {
            return Some("it has no text".to_owned());
        }
        let limit = text::limit(self.service()?);
        let texts = self.comments.iter().map(|comment| &comment.text).chain(self.has_words().then_some(&self.text));
        let length = texts.map(|text| text.chars().count()).max().filter(|length| *length > limit)?;
        Some(format!("it has {length} characters, and the limit is {limit}"))
    }

    /// What it does, for a person: `review (approve)`, `reaction :eyes:`.
    pub fn action(&self) -> String {
        match (&self.verdict, &self.reaction, &self.push) {
            (Some(verdict), ..) => format!("review ({})", verdict.to_string().replace('_', " ")),
            (_, Some(emoji), _) => format!("reaction :{emoji}:"),
            (.., Some(Push { commit, branch, base: None, .. })) => format!("push of {commit:.8} to {branch}"),
            (.., Some(Push { commit, branch, base: Some(base), .. })) => {
                format!("push of {commit:.8} to the new branch {branch}, and a draft pull request into {base}")
            }
            _ if self.direct.is_some() => "direct message".to_owned(),
            _ => self.delivery.to_string(),
        }
    }

    /// Whether the unit, now at `head`, has changed since the approver last heard of it.
    pub fn is_behind(&self, head: &str) -> bool {
        self.head.as_ref().is_some_and(|seen| seen != head) && self.moved_to.as_deref() != Some(head)
    }

    /// Moves each line comment that the diff does not show into the text, since one such comment fails a whole review.
    /// `patches` holds each changed file's hunks, by path. Returns how many moved.
    pub fn keep_comments_within(&mut self, patches: &BTreeMap<String, String>) -> usize {
        let shown = |comment: &LineComment| patches.get(&comment.path).is_some_and(|patch| shows(patch, comment.line));
        let outside: Vec<_> = self.comments.extract_if(.., |comment| !shown(comment)).collect();
        let mut moved = String::new();
        for LineComment { path, line, text } in &outside {
            let _ = write!(moved, "\n\n`{}:{line}`\n\n{text}", path.replace(['`', '\n'], " "));
        }
        if !moved.is_empty() {
            self.text = text::append(&self.text, &moved);
        }
        outside.len()
    }
}

/// Whether a hunk, `@@ -3,4 +5,6 @@`, covers a line of the new file.
fn shows(patch: &str, line: u32) -> bool {
    let lines = |header: &str| {
        let new = header.strip_prefix("@@ -")?.split(' ').nth(1)?.strip_prefix('+')?;
        let (first, count) = new.split_once(',').unwrap_or((new, "1"));
        let first: u32 = first.parse().ok()?;
        Some(first..first.checked_add(count.parse().ok()?)?)
    };
    patch.lines().filter_map(lines).any(|hunk| hunk.contains(&line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_comment_outside_the_diff_moves_into_the_text() {
        let comment = |path: &str, line| LineComment { path: path.into(), line, text: format!("on {line}") };
        let mut review = Post::new(Delivery::Review, "github:acme/api#1");
        review.text = "Two things.".into();
        review.comments = [("a.rs", 5), ("a.rs", 7), ("a.rs", 8), ("a.rs", 20), ("b.rs", 1)]
            .map(|(path, line)| comment(path, line))
            .into();
        let patch = "@@ -5,2 +5,3 @@ fn main() {\n a\n+b\n c\n@@ -19 +20 @@\n-d\n+e";
        assert_eq!(review.keep_comments_within(&[("a.rs".into(), patch.into())].into()), 2);
        assert_eq!(review.comments, [comment("a.rs", 5), comment("a.rs", 7), comment("a.rs", 20)]);
        assert_eq!(review.text, "Two things.\n\n`a.rs:8`\n\non 8\n\n`b.rs:1`\n\non 1");
    }

    #[test]
    fn a_post_that_is_empty_or_too_long_has_a_flaw() {
        let flaw = |unit, text: String| Post { text, ..Post::new(Delivery::Message, unit) }.flaw();
        assert_eq!(flaw("slack:C1/1.000001", " \n".into()).unwrap(), "it has no text");
        assert_eq!(flaw("slack:C1/1.000001", "é".repeat(4000)), None);
        assert_eq!(
            flaw("slack:C1/1.000001", "é".repeat(4001)).unwrap(),
            "it has 4001 characters, and the limit is 4000"
        );
        assert_eq!(flaw("github:acme/api#1", "é".repeat(4001)), None);
    }
}
