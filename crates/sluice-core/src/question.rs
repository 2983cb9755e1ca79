//! What the single model calls share: extraction, `classify` and the brief.

use serde_json::{Value, json};

/// The schema of an object with exactly these properties, which is the only kind that every runtime can enforce.
pub fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|fields| fields.keys().cloned()).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

/// One line of at most so many characters.
pub fn cut(text: &str, longest: usize) -> String {
    text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1).take(longest).collect()
}
