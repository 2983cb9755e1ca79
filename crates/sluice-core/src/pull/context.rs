//! A pull request in words, for an agent that has no token with which to look it up. All of it is outside text.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use super::{Note, NoteId, NoteKind, PENDING, Tracked};
use crate::workflow::settings::Github;

/// How many notes are shown beside those that wait for an answer and their threads.
const RECENT_NOTES: usize = 30;

impl Tracked {
    pub fn context(&self, settings: &Github) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = self.write_context(&mut text, settings);
        text
    }

    fn write_context(&self, out: &mut String, settings: &Github) -> fmt::Result {
        let (pull, work) = (&self.pull, self.work(settings));
        writeln!(out, "{}: {}", pull.slug(), pull.title)?;
        writeln!(out, "By {}, from branch {} into {}. Head: {}", pull.author, pull.branch, pull.base, pull.head)?;
        writeln!(out, "The user is {}.", pull.me)?;
        if let Some(NoteKind::Review { verdict, commit }) = pull.last_review().map(|review| &review.kind) {
            writeln!(out, "The user's last review was {verdict}, of commit {commit}.")?;
        }
        if work.conflict {
            writeln!(out, "It conflicts with {}.", pull.base)?;
        }
        if !pull.description.is_empty() {
            writeln!(out, "\n## Description\n\n{}", pull.description)?;
        }
        for check in pull.counted_checks(settings).filter(|check| check.outcome.is_failure()) {
            writeln!(out, "\n## Failed check: {}\n\n{}\n{}", check.name, check.url, check.summary)?;
        }

        let waits = |note: &Note| work.feedback.iter().any(|open| open.key() == note.key());
        let open_threads: BTreeSet<_> = work.feedback.iter().filter_map(|note| note.thread()).collect();
        let first_recent = pull.notes.len().saturating_sub(RECENT_NOTES);
        let shown = pull.notes.iter().enumerate().filter(|(index, note)| {
            let in_open_thread = note.thread().is_some_and(|thread| open_threads.contains(&thread));
            note.verdict() != PENDING && (*index >= first_recent || in_open_thread || waits(note))
        });
        let mut shown: Vec<_> = shown.map(|(_, note)| note).collect();
        shown.sort_by_key(|note| note.thread());
        for notes in shown.chunk_by(|one, next| one.thread() == next.thread()) {
            match &notes[0].kind {
                NoteKind::Line { thread, path, line, resolved } => {
                    let line = line.map_or(" (outdated)".to_owned(), |line| format!(":{line}"));
                    let state = if *resolved { ", resolved" } else { "" };
                    writeln!(out, "\n## Thread {} on {path}{line}{state}", NoteId::Line(*thread))?;
                }
                NoteKind::Comment | NoteKind::Review { .. } => writeln!(out, "\n## Conversation")?,
            }
            for note in notes {
                let did = if note.verdict().is_empty() {
                    "wrote".to_owned()
                } else {
                    format!("reviewed ({})", note.verdict())
                };
                let open = if waits(note) { ", not yet addressed" } else { "" };
                writeln!(out, "\n{} {did}{open}:\n{}", note.author, note.text)?;
            }
        }
        Ok(())
    }
}
