//! The words of a draft. They are made final when the draft is, so that what a person reads is what gets posted.
//!
//! A mention is written `@{slack:U0123}` or `@{github:login}`, and nothing else notifies anybody. GitHub's text is
//! stored as the Markdown that is sent. Slack's keeps this form, and is escaped on its way out.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::markdown;
use crate::predicate::Value;
use crate::workflow::facts::Provider;

static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"@\{(slack:[A-Z0-9]+|github:[A-Za-z0-9][A-Za-z0-9_/-]*)\}").expect("the pattern is valid")
});

/// The most characters in one post. GitHub's leaves room for the marker.
pub fn limit(service: Provider) -> usize {
    if service == Provider::Slack { 4_000 } else { 65_400 }
}

/// Makes a value safe to hand to a draft's template: no text in it can be, or begin, a mention.
pub fn quote(value: &mut Value) {
    match value {
        Value::String(text) => {
            *text = text.replace("@{", "@ {");
            if text.ends_with('@') {
                text.push(' ');
            }
        }
        Value::List(values) => values.iter_mut().for_each(quote),
        Value::Map(fields) => fields.iter_mut().for_each(|(_, value)| quote(value)),
        _ => {}
    }
}

/// The people whom a text mentions, as keys.
pub fn mentions(text: &str) -> impl Iterator<Item = &str> {
    MENTION.find_iter(text).map(|found| &found.as_str()[2..found.len() - 1])
}

/// The final form of what a template or a model wrote. It notifies only those whom `may_mention` accepts, fetches
/// nothing and hides nothing.
pub fn compose(service: Option<Provider>, text: &str, may_mention: impl Fn(&str) -> bool) -> String {
    let text = visible(text);
    let text = MENTION.replace_all(text.trim(), |found: &Captures| match may_mention(&found[1]) {
        true => found[0].to_owned(),
        false => format!("@ {{{}}}", &found[1]),
    });
    match service {
        Some(Provider::Github) => with_logins(&markdown::disarm(&text)),
        _ => text.into_owned(),
    }
}

/// The final form of what the user typed, which is theirs to mention and link with.
pub fn typed(service: Option<Provider>, text: &str) -> String {
    let text = visible(text);
    if service == Some(Provider::Github) { with_logins(&text) } else { text }
}

/// Adds a model's Markdown to a final text. A code block that the text leaves open turns the addition's own blocks
/// inside out, and then the whole is disarmed again.
pub(super) fn append(text: &str, addition: &str) -> String {
    let addition = markdown::disarm(addition.trim());
    let joined = |addition: &str| format!("{text}\n\n{addition}").trim_start().to_owned();
    match markdown::is_armed_from(&joined(&addition), text.len()) {
        true => markdown::disarm(&joined(&addition)),
        false => joined(&addition),
    }
}

/// A final text as `chat.postMessage` takes it.
pub fn for_slack(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mention =
        |found: &Captures| found[1].strip_prefix("slack:").map_or(found[0].to_owned(), |id| format!("<@{id}>"));
    MENTION.replace_all(&escaped, mention).into_owned()
}

fn with_logins(text: &str) -> String {
    let mention = |found: &Captures| {
        let (Some(login), Some(whole)) = (found[1].strip_prefix("github:"), found.get(0)) else {
            return found[0].to_owned();
        };
        // Letters right after it would make it somebody else's name.
        let runs_on = text[whole.end()..].starts_with(|c: char| c.is_ascii_alphanumeric() || "-_/&\\".contains(c));
        format!("@{login}{}", if runs_on { " " } else { "" })
    };
    MENTION.replace_all(text, mention).into_owned()
}

/// Drops what an approver could not see: control characters, changes of direction and tag characters.
fn visible(text: &str) -> String {
    let hidden = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
    };
    text.replace(hidden, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn github(text: &str) -> String {
        compose(Some(Provider::Github), text, |person| person == "github:owner-1")
    }

    #[test]
    fn only_an_addressee_is_mentioned() {
        assert_eq!(github("@{github:owner-1}, ask @{github:other}."), "@owner-1, ask @ {github:other}.");
        assert_eq!(github("@{github:owner-1}0 and @{github:owner-1}/team"), "@owner-1 0 and @owner-1 /team");
        let slack = compose(Some(Provider::Slack), "@{slack:U1} @{slack:U2} <@U3>", |person| person == "slack:U1");
        assert_eq!(for_slack(&slack), "<@U1> @ {slack:U2} &lt;@U3&gt;");
    }

    #[test]
    fn slack_markup_in_a_text_stays_text() {
        assert_eq!(
            for_slack("<!channel> <https://a.test|b.test> &#64;name"),
            "&lt;!channel&gt; &lt;https://a.test|b.test&gt; &amp;#64;name"
        );
    }

    #[test]
    fn quoted_values_make_no_mention_alone_or_side_by_side() {
        let mut values = Value::from(vec!["@{slack:U1}", "@", "{slack:U1}", "@{sl", "ack:U1}"]);
        quote(&mut values);
        let Value::List(values) = values else { panic!("a list") };
        assert_eq!(mentions(&values.iter().filter_map(Value::as_str).collect::<String>()).count(), 0);
    }

    #[test]
    fn a_hidden_character_cannot_shield_a_mention() {
        assert_eq!(github("@\u{202e}name @\u{0}{github:other}\r\n"), "`@name` @ {github:other}");
    }

    #[test]
    fn what_the_user_types_is_left_as_typed() {
        let text = "cc @owner-2, see #4 and [this](https://a.test) <b>now</b>\n";
        assert_eq!(typed(Some(Provider::Github), text), text);
    }

    #[test]
    fn an_open_code_block_cannot_arm_what_is_added_after_it() {
        assert_eq!(append("@owner-1 see", "```\n@name\n```"), "@owner-1 see\n\n```\n@name\n```");
        assert!(!markdown::is_armed_from(&append("```\nopen", "```\n@name\n```"), 0));
    }
}
