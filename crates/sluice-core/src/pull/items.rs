//! Who owes what on a pull request: a review, a fix, a reply or the merge.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::round::{checks_key, conflict_key, distinct};
use super::{APPROVED, CHANGES_REQUESTED, Note, NoteId, NoteKind, Outcome, Tracked};
use crate::task::item::{Ask, ME};
use crate::task::link::{Link, LinkKind, Pull, Signal};
use crate::workflow::settings::Github;
use crate::working_time;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owed {
    Review,
    Fix,
    Reply,
    Merge,
}

impl Owed {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Review => "a review",
            Self::Fix => "the requested changes",
            Self::Reply => "a reply to the review",
            Self::Merge => "the merge",
        }
    }

    fn patience(self, settings: &Github) -> SignedDuration {
        match self {
            Self::Review => settings.stalled_review,
            Self::Fix | Self::Reply => settings.stalled_reply,
            Self::Merge => settings.stalled_merge,
        }
    }
}

pub(super) struct Debt<'a> {
    pub owed: Owed,
    key: String,
    summary: String,
    /// A login; empty when a team owes it, or nobody does yet.
    pub debtor: &'a str,
    creditor: &'a str,
    since: Timestamp,
}

impl Tracked {
    /// The open items. While the user has a part in an open pull request there is one, so its task stays open.
    pub fn asks(&self, settings: &Github) -> Vec<Ask> {
        let person = |login: &str| match login {
            "" => None,
            _ if login == self.pull.me => Some(ME.to_owned()),
            _ => Some(format!("github:{login}")),
        };
        let ask = |debt: Debt| {
            let waits_on = Vec::from_iter(person(debt.debtor));
            Ask {
                key: debt.key,
                summary: debt.summary,
                url: self.pull.url.clone(),
                requester: person(debt.creditor).unwrap_or_default(),
                assignees: if waits_on.is_empty() && debt.owed == Owed::Merge {
                    vec![ME.into()]
                } else {
                    waits_on.clone()
                },
                waits_on,
                asked_at: debt.since,
                ..Ask::default()
            }
        };
        self.debts(settings).into_iter().map(ask).collect()
    }

    pub fn link(&self, unit: &str, settings: &Github, zone: &TimeZone) -> Link {
        let pull = &self.pull;
        let debts =
            self.debts(settings).into_iter().filter(|debt| !debt.debtor.is_empty() || debt.owed == Owed::Review);
        let stalls_at = debts.map(|debt| working_time::add(debt.since, debt.owed.patience(settings), zone)).min();
        let approved = !pull.is_mine() && pull.is_approved_by_me();
        let approves_head =
            |review: &Note| matches!(&review.kind, NoteKind::Review { commit, .. } if *commit == pull.head);
        let ready = match self.is_users() {
            true => self.can_be_merged(settings),
            false => approved && pull.decision_of(&pull.me).is_some_and(approves_head),
        };
        // What holds already does so whatever this machine's clock says.
        let from_now = |holds: bool| holds.then_some(Timestamp::UNIX_EPOCH);
        Link {
            unit: unit.to_owned(),
            kind: LinkKind::PullRequest,
            title: pull.title.clone(),
            url: pull.url.clone(),
            ends_at: from_now(!pull.is_open()),
            started_by_me: pull.is_mine(),
            closure_posted: false,
            signals: [
                (Signal::Stalled, stalls_at),
                (Signal::Ready, from_now(ready)),
                (Signal::ApprovedByMe, from_now(approved)),
            ]
            .into(),
            pull: Some(Pull {
                repo: pull.repo.clone(),
                number: pull.number,
                state: pull.state,
                finished_at: pull.finished_at(),
                head: pull.head.clone(),
                branch: pull.branch.clone(),
                base: pull.base.clone(),
                clone_url: format!("{}.git", pull.repo_url),
                fork: pull.fork,
            }),
        }
    }

    pub(super) fn debts(&self, settings: &Github) -> Vec<Debt<'_>> {
        match (self.pull.is_open(), self.is_users()) {
            (false, _) => Vec::new(),
            (true, true) => self.debts_as_author(settings),
            (true, false) => self.debts_as_reviewer().into_iter().collect(),
        }
    }

    fn debts_as_reviewer(&self) -> Option<Debt<'_>> {
        let pull = &self.pull;
        let (me, author, slug) = (&*pull.me, &*pull.author, pull.slug());
        if let Some(cause) = self.review_causes().into_iter().next() {
            let asker = pull.request_of(me).map(|request| &*request.by).filter(|by| !by.is_empty());
            let (summary, creditor) = (format!("Review {slug}: {}", cause.phrase), asker.unwrap_or(author));
            return Some(Debt { owed: Owed::Review, key: cause.key, summary, debtor: me, creditor, since: cause.at });
        }
        let review = pull.last_review()?;
        let (owed, summary) = match pull.decision_of(me)?.verdict() {
            APPROVED => (Owed::Merge, format!("Merge {slug}")),
            CHANGES_REQUESTED => (Owed::Fix, format!("Make the requested changes to {slug}")),
            _ => (Owed::Reply, format!("Answer the review of {slug}")),
        };
        Some(Debt { owed, key: review.key().to_string(), summary, debtor: author, creditor: me, since: review.at })
    }

    fn debts_as_author(&self, settings: &Github) -> Vec<Debt<'_>> {
        let pull = &self.pull;
        let (me, slug, work) = (&*pull.me, pull.slug(), self.work(settings));
        let mine = |owed, key, summary, creditor, since| Debt { owed, key, summary, debtor: me, creditor, since };
        let mut debts = Vec::new();
        if !work.checks.is_empty() {
            let since = work.checks.iter().filter_map(|check| check.at).max().unwrap_or(self.pushed_at);
            let summary = format!("Fix the failed checks of {slug}: {}", work.check_names().join(", "));
            debts.push(mine(Owed::Fix, checks_key(&pull.head), summary, "", since));
        }
        if let Some(conflict) = &self.conflict {
            let summary = format!("Resolve the conflict of {slug} with {}", pull.base);
            debts.push(mine(Owed::Fix, conflict_key(&conflict.head), summary, "", conflict.since));
        }
        // One item for each thread, and one for each person in the conversation.
        let place =
            |note: &'_ Note| (note.thread(), if note.thread().is_some() { String::new() } else { note.author.clone() });
        let latest: BTreeMap<_, _> = self.feedback(settings).into_iter().map(|note| (place(note), note)).collect();
        for note in latest.into_values() {
            let who = &*note.author;
            let (owed, key, summary) = match &note.kind {
                NoteKind::Line { thread, path, .. } => (
                    Owed::Reply,
                    format!("{}/{}", NoteId::Line(*thread), note.id),
                    format!("Reply to {who} on {path} in {slug}"),
                ),
                _ if note.verdict() == CHANGES_REQUESTED => {
                    (Owed::Fix, note.key().to_string(), format!("Make the changes that {who} requested to {slug}"))
                }
                _ => (Owed::Reply, note.key().to_string(), format!("Reply to {who} on {slug}")),
            };
            debts.push(mine(owed, key, summary, who, note.at));
        }
        debts.extend(pull.requests.iter().filter(|_| !pull.draft).map(|request| Debt {
            owed: Owed::Review,
            key: format!("request/{}", request.id),
            summary: format!("Review {slug} ({})", request.reviewer),
            debtor: if request.team { "" } else { &request.reviewer },
            creditor: me,
            since: request.at,
        }));
        let merge = mine(Owed::Merge, "merge".to_owned(), format!("Merge {slug}"), "", self.pushed_at);
        debts.push(match self.can_be_merged(settings) {
            true => Debt { since: self.last_interaction_at(), ..merge },
            false => Debt { debtor: "", ..merge },
        });
        debts
    }

    fn can_be_merged(&self, settings: &Github) -> bool {
        let pull = &self.pull;
        let reviewers = distinct(pull.notes.iter().filter(|note| !note.verdict().is_empty()).map(|note| &*note.author));
        let verdicts: Vec<_> = reviewers.iter().filter_map(|login| Some(pull.decision_of(login)?.verdict())).collect();
        // Having no checks is not a pass: they may not have started yet.
        pull.is_open()
            && !pull.draft
            && !pull.review_required
            && self.conflict.is_none()
            && pull.combined_checks(settings) == Some(Outcome::Success)
            && verdicts.contains(&APPROVED)
            && !verdicts.contains(&CHANGES_REQUESTED)
    }
}
