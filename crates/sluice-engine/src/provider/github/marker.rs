//! The HTML comment by which a post is known again when GitHub's reply to it was lost.

const OPENING: &str = "<!-- sluice:";

pub fn append(text: &str, marker: &str) -> String {
    format!("{text}\n\n{OPENING}{marker} -->")
}

/// A body's text and its marker, if it has one.
pub fn split(body: &str) -> Option<(&str, &str)> {
    let (text, rest) = body.rsplit_once(OPENING)?;
    let (marker, after) = rest.split_once(" -->")?;
    // The user may have written on after it.
    Some((if after.trim().is_empty() { text.trim_end() } else { body }, marker))
}
