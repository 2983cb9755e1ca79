//! What a draft on a pull request comes to: the delivery that GitHub has for it, the note it acts on, and its head.

use super::{Note, NoteId, NoteKind, PENDING, PullRequest};
use crate::draft::{Post, Verdict};
use crate::workflow::step::Delivery;

/// GitHub's eight reactions, each with the other names that its emoji goes by.
const REACTIONS: [(&str, &[&str]); 8] = [
    ("+1", &["thumbsup"]),
    ("-1", &["thumbsdown"]),
    ("laugh", &["smile"]),
    ("confused", &[]),
    ("heart", &[]),
    ("hooray", &["tada"]),
    ("rocket", &[]),
    ("eyes", &[]),
];

impl PullRequest {
    /// `item` is the key of the item to post on. Fails with the reason why there can be no such post.
    pub fn aim(&self, post: &mut Post, item: Option<&str>) -> Result<(), String> {
        if post.direct.is_some() {
            return Err("GitHub has no direct messages".to_owned());
        }
        // The id may be a model's, and the API would take that of a comment anywhere in the repository.
        let unknown = |id: &str| format!("{} has no `{id:.60}`", self.slug());
        let named = post.message.as_deref().map(|id| self.note(id).ok_or_else(|| unknown(id))).transpose()?;
        let note = named.or(item.and_then(|key| self.note(key)));
        let target = match post.delivery {
            Delivery::Message | Delivery::Comment => {
                post.delivery = Delivery::Comment;
                note.and_then(Note::thread).map(NoteId::Line)
            }
            Delivery::Review | Delivery::Push if !self.is_open() => return Err("the pull request has ended".to_owned()),
            Delivery::Push if self.fork => return Err("its branch is in a fork".to_owned()),
            Delivery::Push => None,
            Delivery::Review => {
                // GitHub takes no verdict on one's own pull request.
                post.verdict = post.verdict.filter(|_| !self.is_mine()).or(Some(Verdict::Comment));
                None
            }
            Delivery::Reaction => {
                post.reaction = Some(reaction(post.reaction.as_deref().unwrap_or_default())?.to_owned());
                // A review takes none through REST, so that one goes on the pull request itself.
                note.filter(|note| note.verdict().is_empty()).map(Note::key)
            }
            Delivery::Edit | Delivery::Delete => {
                let deletes = post.delivery == Delivery::Delete;
                let can_change = |note: &&Note| match &note.kind {
                    NoteKind::Review { verdict, .. } => !deletes && verdict != PENDING,
                    NoteKind::Comment | NoteKind::Line { .. } => true,
                };
                let last = self.notes.iter().filter(|note| note.author == self.me).rfind(can_change);
                let last = last.ok_or_else(|| format!("you have posted nothing to {} there", post.delivery))?;
                if deletes {
                    post.text.clone_from(&last.text);
                }
                Some(last.key())
            }
        };
        post.message = target.map(|id| id.to_string());
        post.head =
            post.head.take().or(Some(self.head.clone())).filter(|_| self.is_open() && !post.is_safe_to_repeat());
        Ok(())
    }

    /// The note that an id or an item's key names. The key of a thread's item ends with its latest note.
    fn note(&self, key: &str) -> Option<&Note> {
        let id = match (NoteId::parse(key)?, key.split('/').nth(2)) {
            (NoteId::Line(_), Some(latest)) => NoteId::Line(latest.parse().ok()?),
            (id, _) => id,
        };
        self.notes.iter().find(|note| note.key() == id)
    }
}

fn reaction(emoji: &str) -> Result<&'static str, String> {
    let emoji = emoji.trim().trim_matches(':');
    let known = REACTIONS.iter().find(|(name, others)| *name == emoji || others.contains(&emoji));
    let all = || REACTIONS.map(|(name, _)| name).join(", ");
    known.map(|(name, _)| *name).ok_or_else(|| format!("GitHub has no reaction `{emoji:.40}`, only {}", all()))
}
