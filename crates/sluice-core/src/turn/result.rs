//! What a turn comes to: the front matter of its last nodes' artifacts, read as one result.

use serde_json::Value;

use crate::draft::Wanted;
use crate::pipeline::front_matter::FrontMatter;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TurnResult {
    pub summary: String,
    /// A pull request or a thread to attach to the task.
    pub url: String,
    pub question: String,
    /// The message with which to commit what is left in the worktree, from an agent whose sandbox forbids commits.
    pub commit: String,
    pub drafts: Vec<Wanted>,
}

impl TurnResult {
    /// The error is for the agent, which gets a chance to correct its result.
    pub fn read(front: &FrontMatter) -> Result<Self, String> {
        let text = |key| front.get(key).map_or(Ok(String::new()), |value| text(key, value));
        let drafts = front.get("drafts").filter(|drafts| !says_nothing(drafts));
        Ok(Self {
            summary: text("summary")?,
            url: text("url")?,
            question: text("question")?,
            commit: text("commit")?,
            drafts: drafts.map_or(Ok(Vec::new()), |drafts| Wanted::read(&drafts.into()))?,
        })
    }

    /// Adds the result of another artifact. Of two urls or commit messages, the first stands.
    pub fn absorb(&mut self, other: Self) {
        for (mine, theirs) in [(&mut self.summary, other.summary), (&mut self.question, other.question)] {
            *mine = format!("{mine}\n{theirs}").trim().to_owned();
        }
        for (mine, theirs) in [(&mut self.url, other.url), (&mut self.commit, other.commit)] {
            if mine.is_empty() {
                *mine = theirs;
            }
        }
        self.drafts.extend(other.drafts);
    }
}

fn text(key: &str, value: &Value) -> Result<String, String> {
    match value {
        _ if says_nothing(value) => Ok(String::new()),
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Number(number) => Ok(number.to_string()),
        Value::Array(entries) if key == "summary" || key == "question" => {
            Ok(entries.iter().map(|entry| text(key, entry)).collect::<Result<Vec<_>, _>>()?.join("\n"))
        }
        _ => Err(format!("`{key}` must be text; put it in quotes if it holds a colon")),
    }
}

/// Models fill a key that they were shown, even when they have nothing for it.
fn says_nothing(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => ["", "none", "n/a"].iter().any(|word| text.trim().eq_ignore_ascii_case(word)),
        Value::Array(entries) => entries.is_empty(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pipeline::front_matter;

    fn read(yaml: &str) -> Result<TurnResult, String> {
        TurnResult::read(&front_matter::parse(format!("---\n{yaml}\n---\n").as_bytes()).unwrap())
    }

    #[test]
    fn a_key_that_says_nothing_asks_nothing() {
        for nothing in ["", "null", "\"\"", "None", "N/A", "[]", "false"] {
            let yaml = format!("question: {nothing}\ndrafts: {nothing}\nurl: {nothing}");
            assert_eq!(read(&yaml), Ok(TurnResult::default()), "{nothing}");
        }
    }

    #[test]
    fn a_value_of_the_wrong_shape_is_named() {
        assert!(read("question: {a: b}").unwrap_err().starts_with("`question` must be text"));
        assert_eq!(read("drafts: Thanks").unwrap_err(), "`drafts` must be a list");
    }

    #[test]
    fn several_artifacts_give_one_result() {
        let mut result = read("Summary: One.\nurl: a\ndrafts: [{text: x}]").unwrap();
        result.absorb(read("summary: Two.\nurl: b\nquestion: [Why?, How?]\ndrafts: [{text: z}]").unwrap());
        assert_eq!((&*result.summary, &*result.url, &*result.question), ("One.\nTwo.", "a", "Why?\nHow?"));
        assert_eq!(result.drafts.iter().map(|draft| &*draft.text).collect::<Vec<_>>(), ["x", "z"]);
    }
}
