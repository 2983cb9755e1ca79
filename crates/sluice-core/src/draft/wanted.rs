//! The drafts that a turn's result asks for. An agent wrote them, so each is checked before anything is stored.

use serde::{Deserialize, Serialize};

use super::{LineComment, Verdict};
use crate::predicate::Value;
use crate::workflow::step::{Delivery, Effect};

/// More than a person would read, so a sign that the agent ran away.
const MOST: usize = 50;

/// One entry of `drafts` in a result's front matter.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wanted {
    pub text: String,
    delivery: Option<Delivery>,
    pub reaction: Option<String>,
    pub purpose: String,
    pub why: String,
    pub effects: Vec<Effect>,
    pub verdict: Option<Verdict>,
    pub comments: Vec<LineComment>,
    /// The id of the comment or message that it answers.
    pub reply_to: Option<String>,
}

impl Wanted {
    /// Reads `drafts`. The error is for the agent, which can be asked to correct its result.
    pub fn read(drafts: &Value) -> Result<Vec<Self>, String> {
        let entries = match drafts {
            Value::Null => return Ok(Vec::new()),
            Value::List(entries) if entries.len() <= MOST => entries,
            Value::List(entries) => return Err(format!("`drafts` has {} entries; the limit is {MOST}", entries.len())),
            _ => return Err("`drafts` must be a list".to_owned()),
        };
        let read = |(index, entry)| Self::read_one(entry).map_err(|why| format!("draft {}: {why}", index + 1));
        entries.iter().enumerate().map(read).collect()
    }

    fn read_one(entry: &Value) -> Result<Self, String> {
        let Value::Map(fields) = entry else { return Err("it must be a table with `text`".to_owned()) };
        let given = fields.iter().filter(|(_, value)| !value.is_zero()).map(|(name, value)| match (&**name, value) {
            ("reply_to", Value::Int(id)) => (name, id.to_string().into()),
            ("verdict" | "delivery", Value::String(word)) => {
                (name, word.to_lowercase().replace([' ', '-'], "_").into())
            }
            ("reaction", Value::String(emoji)) => (name, emoji.trim_matches(':').into()),
            _ => (name, value.clone()),
        });
        let wanted: Self = serde_json::to_value(Value::map(given))
            .and_then(serde_json::from_value)
            .map_err(|error| error.to_string())?;
        let is_blank = wanted.text.trim().is_empty();
        let is_review = wanted.verdict.is_some() || !wanted.comments.is_empty();
        let fault = match wanted.delivery() {
            Delivery::Push => "a push is not asked for: commit, and sluice drafts it",
            Delivery::Reaction if wanted.reaction.is_none() => "a reaction needs `reaction`, the emoji's name",
            delivery if is_review && delivery != Delivery::Review => "only a review has `verdict` and `comments`",
            Delivery::Reaction | Delivery::Delete => return Ok(wanted),
            _ if is_blank && wanted.verdict != Some(Verdict::Approve) => "it has no `text`",
            _ => return Ok(wanted),
        };
        Err(fault.to_owned())
    }

    /// The one that it names, else the one that its other fields imply.
    pub fn delivery(&self) -> Delivery {
        self.delivery.unwrap_or(match () {
            () if self.verdict.is_some() || !self.comments.is_empty() => Delivery::Review,
            () if self.reaction.is_some() && self.text.is_empty() => Delivery::Reaction,
            () => Delivery::Message,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(fields: &[(&str, Value)]) -> Result<Delivery, String> {
        Wanted::read(&Value::List(vec![Value::map(fields.iter().cloned())])).map(|drafts| drafts[0].delivery())
    }

    #[test]
    fn the_delivery_follows_from_the_fields_and_a_mistake_is_named() {
        let text = || ("text", Value::from("Fine."));
        assert_eq!(read(&[text(), ("why", Value::Null), ("reply_to", Value::Int(7))]), Ok(Delivery::Message));
        assert_eq!(read(&[text(), ("verdict", "REQUEST-CHANGES".into())]), Ok(Delivery::Review));
        assert_eq!(read(&[("verdict", "approve".into())]), Ok(Delivery::Review));
        assert_eq!(read(&[("reaction", ":eyes:".into())]), Ok(Delivery::Reaction));
        assert_eq!(read(&[("purpose", "thanks".into())]).unwrap_err(), "draft 1: it has no `text`");
        assert!(read(&[text(), ("delivery", "push".into())]).unwrap_err().contains("sluice drafts it"));
        assert!(read(&[text(), ("channel", "C1".into())]).unwrap_err().contains("unknown field `channel`"));
    }
}
