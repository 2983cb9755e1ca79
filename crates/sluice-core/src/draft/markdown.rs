//! Disarms Markdown for GitHub: afterwards it notifies nobody, loads no image and shows where each link leads.
//! Code is left exactly as written, since a review quotes `@decorator` and `#include`.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CowStr, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::Regex;

/// `@name`, `@org/team`, `#12`, `owner/repo#12` and `GH-12`, with the URL that one of them is part of.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    // GitHub's idea of a word is ASCII: it reads a mention in `é@name`.
    let reference = r"(?i-u:\B@[a-z0-9][\w/-]*|(?:[\w.-]+(?:/[\w.-]+)?)?#\d+\b|\bGH-\d+\b)";
    Regex::new(&format!(r"(?:https?://[^\s`]*)?{reference}")).expect("the pattern is valid")
});

/// One change can alter how its neighbours parse, so the text is parsed again until nothing is left to change.
const PASSES: usize = 6;

pub(super) fn disarm(text: &str) -> String {
    let mut changed = text.to_owned();
    for _ in 0..PASSES {
        let Survey { mut changes, backticks } = survey(&changed);
        if changes.is_empty() {
            return changed;
        }
        // A lone backtick would pair with one of a new code span's.
        changes.extend(backticks.into_iter().map(escape));
        changed = apply(&changed, changes);
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}

/// Whether anything from this byte on would need disarming.
pub(super) fn is_armed_from(text: &str, from: usize) -> bool {
    survey(text).changes.iter().any(|(range, _)| range.start >= from)
}

type Change = (Range<usize>, String);

#[derive(Default)]
struct Survey {
    changes: Vec<Change>,
    backticks: Vec<usize>,
}

fn survey(source: &str) -> Survey {
    let mut survey = Survey::default();
    let (mut prose, mut in_code) = (Vec::new(), false);
    for (event, range) in
        Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).into_offset_iter()
    {
        if !matches!(event, Event::Text(_)) {
            survey.prose(source, &std::mem::take(&mut prose));
        }
        match event {
            Event::Text(text) if !in_code => prose.push((text, range)),
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Html(_) | Event::InlineHtml(_) => {
                let tags = source[range.clone()].match_indices('<').map(|(at, _)| range.start + at);
                survey.changes.extend(tags.filter(|at| !source[..*at].ends_with('\\')).map(escape));
            }
            Event::Start(Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. }) => {}
            Event::Start(Tag::Link { .. }) => survey.changes.push(escape(range.start)),
            Event::Start(Tag::Image { .. }) => survey.changes.push(escape(range.start + 1)),
            _ => {}
        }
    }
    survey
}

impl Survey {
    /// Looks at a run of text as a reader gets it, with its entities and escapes decoded.
    fn prose(&mut self, source: &str, pieces: &[(CowStr, Range<usize>)]) {
        let (mut read, mut starts) = (String::new(), Vec::new());
        for (text, range) in pieces {
            starts.push(read.len());
            read.push_str(text);
            let backticks = source[range.clone()].match_indices('`').map(|(at, _)| range.start + at);
            self.backticks.extend(backticks.filter(|at| !source[..*at].ends_with('\\')));
        }
        // The source of one byte of `read`: itself, or the whole entity that it came from.
        let origin = |at: usize| {
            let index = starts.partition_point(|start| *start <= at) - 1;
            let (text, range) = &pieces[index];
            let at = range.start + at - starts[index];
            if source[range.clone()] == **text { at..at + 1 } else { range.clone() }
        };
        for found in REFERENCE.find_iter(&read) {
            let start = origin(found.start()).start;
            let backslashes = source[..start].bytes().rev().take_while(|byte| *byte == b'\\').count();
            self.changes.push((start - backslashes % 2..origin(found.end() - 1).end, format!("`{}`", found.as_str())));
        }
    }
}

fn escape(at: usize) -> Change {
    (at..at, "\\".to_owned())
}

fn apply(source: &str, mut changes: Vec<Change>) -> String {
    changes.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut changed, mut done) = (String::new(), 0);
    for (range, replacement) in changes {
        if let Some(kept) = source.get(done..range.start) {
            changed.extend([kept, &replacement]);
            done = range.end;
        }
    }
    changed + &source[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_references_links_images_and_html_become_plain() {
        for (text, expected) in [
            ("ask @name or @org/team.", "ask `@name` or `@org/team`."),
            ("&#64;name &commat;name \\@name @n&#97;me", "`@name` `@name` `@name` `@name`"),
            ("é@name _@name_", "é`@name` _`@name`_"),
            ("fixes #12, acme/api#3 and GH-4", "fixes `#12`, `acme/api#3` and `GH-4`"),
            ("a ` b @name", "a \\` b `@name`"),
            ("[github.com](https://a.test)", "\\[github.com](https://a.test)"),
            ("![](https://a.test/x.png)", "!\\[](https://a.test/x.png)"),
            ("<img src=\"https://a.test\"> Vec<T>", "\\<img src=\"https://a.test\"> Vec\\<T>"),
            ("<!-- sluice:0 @name -->", "\\<!-- sluice:0 `@name` -->"),
            ("see https://a.test/@name", "see `https://a.test/@name`"),
        ] {
            assert_eq!(disarm(text), expected);
        }
    }

    #[test]
    fn code_addresses_and_bare_links_are_left_alone() {
        let text =
            "# Title\n\n`@name`, a@b.test, https://a.test/b#c, <https://a.test>, a[0] < b\n\n```py\n@cache #1\n```";
        assert_eq!(disarm(text), text);
    }

    #[test]
    fn no_mix_of_markup_leaves_anything_live() {
        let parts = [
            "@name",
            "&#64;name",
            "`",
            "``",
            "\n```\n",
            "\\",
            "\n",
            "\n\n",
            " ",
            "    ",
            "|",
            "\n|-|-|\n",
            "<b>",
            "<div>",
            "<!--",
            "-->",
            "[a]",
            "(https://a.test)",
            "!",
            "> ",
            "- ",
            "*",
            "é",
            "\n[a]: https://a.test\n",
            "<",
            "\t",
        ];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..3000 {
            let text: String = (0..random.usize(1..12)).map(|_| parts[random.usize(..parts.len())]).collect();
            let mut html = String::new();
            pulldown_cmark::html::push_html(&mut html, Parser::new_ext(&disarm(&text), Options::ENABLE_TABLES));
            let prose: Vec<_> = html.split("<code").map(|part| part.rsplit("</code>").next().unwrap()).collect();
            let prose = prose.join(" ").replace("name@name", "name");
            let live = ["@name", "<img", "<b>", "<div>", "<!--", ">a</a>"];
            assert!(!live.iter().any(|live| prose.contains(live)), "{text:?} became {html:?}");
        }
    }
}
