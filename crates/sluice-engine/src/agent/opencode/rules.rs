//! Permissions in OpenCode's terms: the rules that a session gets, and the answer when it asks.
//!
//! The last rule that matches wins, and a session's come after its persona's. A sub-agent's session inherits only the
//! denials and the rules on outside folders.

use std::path::Path;

use serde_json::{Value, json};
use sluice_core::agent::permission::{Denial, Permissions};

use crate::agent::lenient::Lenient;

/// Tools that reach past the project. A tool of an MCP server is named `server_tool`.
const FAR_REACHING: [&str; 4] = ["*_*", "webfetch", "websearch", "codesearch"];
/// Each waits for a person.
const INTERACTIVE: [&str; 3] = ["question", "plan_enter", "plan_exit"];
const WITHIN_PROJECT: [&str; 9] = ["read", "edit", "glob", "grep", "list", "lsp", "skill", "task", "todowrite"];

/// The persona of this name among those that `GET /agent` lists, or the default, which is the first.
pub fn persona<'p>(personas: &'p Value, name: Option<&str>) -> &'p Value {
    personas.items().find(|known| name.is_none_or(|name| known["name"] == name)).unwrap_or(&Value::Null)
}

pub fn for_session(permissions: &Permissions, personas: &Value, name: Option<&str>) -> Vec<Value> {
    let rule = |permission: &str, pattern: &str, action| json!({ "permission": permission, "pattern": pattern, "action": action });
    let mut rules = Vec::new();
    match permissions {
        Permissions::None => return vec![rule("*", "*", "deny"), rule("StructuredOutput", "*", "allow")],
        Permissions::Bypass => {}
        Permissions::Project { folders, .. } => {
            rules.extend(FAR_REACHING.map(|tool| rule(tool, "*", "deny")));
            rules.extend([rule("bash", "*", "ask"), rule("external_directory", "*", "ask")]);
            // What the user's own configuration says of these by name still holds, short of allowing everything.
            for own in persona(personas, name)["permission"].items() {
                match (own["permission"].text(), own["pattern"].text(), own["action"].text()) {
                    ("*", "*", "deny") => rules.push(rule("bash", "*", "deny")),
                    (tool @ ("bash" | "external_directory"), "*", "allow") => rules.push(rule(tool, "*", "ask")),
                    (tool, ..) if tool == "bash" || tool.contains('_') || FAR_REACHING.contains(&tool) => {
                        rules.push(own.clone());
                    }
                    _ => {}
                }
            }
            let inside = folders.iter().map(|folder| folder.join("*"));
            rules.extend(inside.map(|pattern| rule("external_directory", &pattern.to_string_lossy(), "allow")));
            let unasking = personas.items().filter(|persona| runs_any_command(persona));
            rules.extend(unasking.map(|persona| rule("task", persona["name"].text(), "deny")));
        }
    }
    rules.extend(INTERACTIVE.map(|tool| rule(tool, "*", "deny")));
    rules
}

/// In a daemon without sluice's plugin, such a sub-agent would be a way round the node's list of commands.
fn runs_any_command(persona: &Value) -> bool {
    let is_general = |rule: &&Value| matches!(rule["permission"].text(), "*" | "bash") && rule["pattern"] == "*";
    persona["permission"].items().rfind(is_general).is_some_and(|rule| rule["action"] == "allow")
}

/// What is wrong with the request of a `permission.asked` event, in words; `None` grants it.
pub fn deny(permissions: &Permissions, request: &Value, agent: &str) -> Option<String> {
    let tool = request["permission"].text();
    let mut patterns = request["patterns"].items().map(Lenient::text);
    let action = format!("{tool} {}", request["patterns"][0].text());
    let is_secrets =
        |path: &str| Path::new(path).file_name().is_some_and(|name| name.to_string_lossy().contains(".env"));
    let denial = match (permissions, tool) {
        // The watchdog ends a loop; three calls alike are not yet one.
        (Permissions::Bypass, _) | (_, "doom_loop") => None,
        (_, "bash") => patterns.find_map(|command| permissions.deny_command(command)),
        // A file outside the project has been asked about already, as `external_directory`.
        (Permissions::Project { .. }, _) if WITHIN_PROJECT.contains(&tool) && !patterns.any(is_secrets) => None,
        _ => Some(Denial::Other(&action)),
    };
    denial.map(|denial| denial.explain(agent))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project() -> Permissions {
        Permissions::Project { folders: vec!["/p".into()], commands: vec!["make *".into()] }
    }

    fn persona_with(name: &str, rules: &str) -> Value {
        let rule = |rule: &str| {
            let words: Vec<&str> = rule.split('|').collect();
            json!({ "permission": words[0], "pattern": words[1], "action": words[2] })
        };
        json!({ "name": name, "permission": rules.split(", ").map(rule).collect::<Vec<_>>() })
    }

    #[test]
    fn a_session_keeps_what_the_user_named_and_loses_what_was_allowed_wholesale() {
        let personas = json!([
            persona_with("build", "*|*|allow, bash|*|allow, bash|rm *|deny, figma_*|*|allow, edit|*|ask"),
            persona_with("careful", "*|*|allow, bash|*|ask"),
        ]);
        let words = |rule: &Value| ["permission", "pattern", "action"].map(|key| rule[key].text().to_owned()).join("|");
        let rules: Vec<String> = for_session(&project(), &personas, None).iter().map(words).collect();
        assert_eq!(
            rules[6..11],
            ["bash|*|ask", "bash|rm *|deny", "figma_*|*|allow", "external_directory|/p/*|allow", "task|build|deny"]
        );
        assert!(!rules.contains(&"task|careful|deny".to_owned()));
    }

    #[test]
    fn a_request_is_granted_only_within_the_project() {
        for (tool, patterns, granted) in [
            ("bash", &["make all", "tail -5"][..], true),
            ("bash", &["make all", "npm test"], false),
            ("bash", &["echo x > /etc/x"], false),
            ("edit", &["src/a.rs"], true),
            ("read", &["config/.env.local"], false),
            ("external_directory", &["/etc/*"], false),
            ("webfetch", &["https://example.com"], false),
        ] {
            let request = json!({ "permission": tool, "patterns": patterns });
            assert_eq!(deny(&project(), &request, "a").is_none(), granted, "{request}");
            assert_eq!(deny(&Permissions::Bypass, &request, "a"), None);
        }
    }
}
