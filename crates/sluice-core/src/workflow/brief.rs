//! The brief: a few facts that a model draws from a pull request, a thread or a task.

use serde::Deserialize;
use serde_json::{Value, json};

use super::facts::{Facts, Provider, brief};
use crate::question::{cut, object};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Brief {
    goal: String,
    summary: String,
    kind: String,
    risk: String,
    size: String,
    tags: Vec<String>,
}

impl Brief {
    pub fn schema() -> Value {
        let text = json!({ "type": "string" });
        object(json!({
            "goal": text, "summary": text, "kind": text,
            "risk": { "type": "string", "enum": ["low", "medium", "high"] },
            "size": { "type": "string", "enum": ["xs", "s", "m", "l", "xl", ""] },
            "tags": { "type": "array", "items": text },
        }))
    }

    /// Empty for a brief that could not be made.
    pub fn read(answer: &Value) -> Self {
        Self::deserialize(answer).unwrap_or_default()
    }

    pub fn set_facts(&self, provider: Provider, facts: &mut Facts) {
        let tags = self.tags.iter().map(|tag| cut(tag, 60).to_lowercase()).filter(|tag| tag.contains(':'));
        facts
            .set(brief::GOAL, cut(&self.goal, 300))
            .set(brief::KIND, cut(&self.kind, 30).to_lowercase())
            .set(brief::RISK, &self.risk)
            .set_some(brief::SIZE, (provider == Provider::Github).then_some(&self.size))
            .set(brief::TAGS, tags.take(10).collect::<Vec<_>>());
    }

    /// `.Brief` in a prompt.
    pub fn text(&self) -> String {
        let lines =
            [("Goal", &self.goal), ("Where it stands", &self.summary), ("Kind", &self.kind), ("Risk", &self.risk)];
        let lines = lines.iter().filter(|(_, text)| !text.is_empty());
        lines.map(|(name, text)| format!("{name}: {}", cut(text, 2_000))).collect::<Vec<_>>().join("\n")
    }
}
