//! Which of the things that others wrote still wait for the user's answer.

use std::collections::{HashMap, HashSet};

use super::{APPROVED, CHANGES_REQUESTED, COMMENTED, Note, NoteId, NoteKind, Tracked, is_listed};
use crate::workflow::settings::Github;

impl Tracked {
    /// What reviewers of the user's pull request have said and the user has not answered, oldest first.
    pub(super) fn feedback(&self, settings: &Github) -> Vec<&Note> {
        let pull = &self.pull;
        // REST and the web show a bot's login with this ending, and GraphQL without.
        let skipped = |login: &str| {
            let listed = |name: &str| is_listed(&settings.address_skip_reviewers, name);
            listed(login) || listed(&format!("{login}[bot]"))
        };
        let (mut notes, echoes) = (self.unanswered(), self.echoes());
        notes.retain(|note| {
            let has_moved_on = || {
                let approved = |review: &Note| review.verdict() == APPROVED && review.at >= note.at;
                pull.decision_of(&note.author).is_some_and(approved)
                    || pull.request_of(&note.author).is_some_and(|request| request.at > note.at)
            };
            !skipped(&note.author)
                && !echoes.contains(&note.key())
                && match note.kind {
                    NoteKind::Line { .. } => true,
                    // Coverage and preview bots comment on every push.
                    NoteKind::Comment => !note.bot && !has_moved_on(),
                    NoteKind::Review { .. } if note.verdict() == CHANGES_REQUESTED => !has_moved_on(),
                    NoteKind::Review { .. } => note.verdict() == COMMENTED && !note.text.is_empty() && !has_moved_on(),
                }
        });
        notes
    }

    /// What bots wrote in answer to a post of sluice's. If that counted as new, the two would never stop.
    pub(super) fn echoes(&self) -> HashSet<NoteId> {
        let mut sluice_spoke_last = HashMap::new();
        let mut echoes = HashSet::new();
        for note in &self.pull.notes {
            if !note.bot {
                sluice_spoke_last.insert(note.thread(), note.own);
            } else if note.verdict().is_empty() && sluice_spoke_last.get(&note.thread()) == Some(&true) {
                echoes.insert(note.key());
            }
        }
        echoes
    }

    /// What others wrote with nothing of the user's after it in the same place: a thread that is not resolved, or the
    /// conversation.
    pub(super) fn unanswered(&self) -> Vec<&Note> {
        // For each place, whether the user wrote there later by hand, or only through sluice.
        let mut answered_by_hand = HashMap::new();
        let mut open = Vec::new();
        for note in self.pull.notes.iter().rev() {
            if note.author == self.pull.me {
                *answered_by_hand.entry(note.thread()).or_default() |= !note.own && note.verdict() != super::PENDING;
                continue;
            }
            let answered = match answered_by_hand.get(&note.thread()) {
                Some(true) => true,
                // A draft can wait for hours. It does not answer what arrived after its round began.
                Some(false) => self.covered.contains(&note.key().to_string()),
                None => false,
            };
            if !answered && !matches!(note.kind, NoteKind::Line { resolved: true, .. }) {
                open.push(note);
            }
        }
        open.reverse();
        open
    }
}
