//! The secrets that sluice knows: kept from the programs it starts, and masked in whatever it stores or shows.

use std::borrow::Cow;
use std::process::Command;
use std::sync::{LazyLock, PoisonError, RwLock};

use regex::Regex;
use secrecy::{ExposeSecret, SecretString};

const MASK: &str = "[secret]";
/// A shorter value would be found in ordinary text.
const SHORTEST: usize = 8;
/// A variable whose name ends like this is masked. It is still passed on: an agent needs its model's key.
const SECRET_ENDINGS: [&str; 5] = ["_TOKEN", "_API_KEY", "_ACCESS_KEY", "_SECRET", "_PASSWORD"];

#[derive(Default)]
struct Known {
    withheld: Vec<String>,
    /// Longest first, so that no part of one is left beside the mask of another.
    values: Vec<SecretString>,
}

impl Known {
    fn remember(&mut self, value: &str) {
        let value = value.trim();
        if value.len() >= SHORTEST && self.values.iter().all(|known| known.expose_secret() != value) {
            self.values.push(value.into());
            self.values.sort_by_key(|value| std::cmp::Reverse(value.expose_secret().len()));
        }
    }
}

static KNOWN: LazyLock<RwLock<Known>> = LazyLock::new(|| {
    let mut known = Known::default();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            known.remember(&value.to_string_lossy());
        }
        // Temporal's keys are withheld too: whoever has one can run commands on every worker.
        let can_post = ["GITHUB_", "GH_", "SLACK_", "SLUICE_"].iter().any(|service| name.starts_with(service));
        if can_post && name.ends_with("_TOKEN")
            || ["TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA"].contains(&&*name)
        {
            known.withheld.push(name.into_owned());
        }
    }
    RwLock::new(known)
});

/// Keeps a variable from every child, and masks its value.
pub fn withhold(name: &str) {
    let Some(value) = std::env::var_os(name) else { return };
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    known.remember(&value.to_string_lossy());
    if known.withheld.iter().all(|withheld| withheld != name) {
        known.withheld.push(name.to_owned());
    }
}

/// Masks a secret that did not come from the environment.
pub fn remember(value: &str) {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).remember(value);
}

/// Takes the withheld variables out of what a program will inherit. A value that was set for it on purpose stays.
pub fn scrub(command: &mut Command) {
    for name in &KNOWN.read().unwrap_or_else(PoisonError::into_inner).withheld {
        if command.get_envs().all(|(set, _)| set != name.as_str()) {
            command.env_remove(name);
        }
    }
}

/// The text without any known secret, or any password in a URL.
pub fn mask(text: &str) -> Cow<'_, str> {
    static URL_PASSWORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(://[^\s/:@"]*:)[^\s/@"]+@"#).expect("the pattern is a constant"));
    let mut text = match text.contains("://") && text.contains('@') {
        true => URL_PASSWORD.replace_all(text, format!("${{1}}{MASK}@")),
        false => Cow::Borrowed(text),
    };
    for value in &KNOWN.read().unwrap_or_else(PoisonError::into_inner).values {
        if text.contains(value.expose_secret()) {
            text = text.replace(value.expose_secret(), MASK).into();
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_values_and_passwords_in_urls_are_masked() {
        for value in ["made-up-1", "made-up-1-and-longer", "tiny"] {
            remember(value);
        }
        assert_eq!(mask("made-up-1-and-longer, made-up-1, tiny"), "[secret], [secret], tiny");
        assert_eq!(mask("https://me:pw@example.com:8/a@b"), "https://me:[secret]@example.com:8/a@b");
        assert_eq!(mask("http://example.com:80/@a"), "http://example.com:80/@a");
    }
}
