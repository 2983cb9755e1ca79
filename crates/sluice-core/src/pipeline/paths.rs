//! Which ids, output paths and globs a pipeline may have. Parameters and a model's lists flow into all three.

use std::sync::LazyLock;

use globset::GlobBuilder;
use regex::Regex;

use crate::digest::Digest;

/// With a suffix, an id still fits in a file's name.
const LONGEST_ID: usize = 200;
const LONGEST_SLUG: usize = 80;
const LONGEST_PATH: usize = 4096;

fn fits_in_id(c: char) -> bool {
    // Many scripts spell a letter with combining marks.
    static MARK: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\p{M}").ok());
    let is_mark = || MARK.as_ref().is_some_and(|mark| mark.is_match(c.encode_utf8(&mut [0; 4])));
    c.is_alphanumeric() || matches!(c, '.' | '_' | '-') || (!c.is_ascii() && is_mark())
}

/// An id is also one safe segment of a path.
pub fn check_id(id: &str) -> Result<(), String> {
    match id.chars().find(|c| !fits_in_id(*c)) {
        Some(c) => Err(format!("it holds {c:?}; use letters, digits, `.`, `_` and `-`")),
        None if id.len() > LONGEST_ID => Err(format!("it is longer than {LONGEST_ID} bytes")),
        None if id.bytes().all(|byte| byte == b'.') => Err("it needs a letter or a digit".into()),
        None => Ok(()),
    }
}

/// Any text as a part of an id. Text that had to change gets a hash, so that two texts never share a slug.
pub fn slug(text: &str) -> String {
    if text.len() <= LONGEST_SLUG && check_id(text).is_ok() {
        return text.to_owned();
    }
    let words = text.split(|c| !fits_in_id(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let stem = words[..words.floor_char_boundary(LONGEST_SLUG - 9)].trim_matches(['-', '.']);
    let hash = Digest::of(text).short();
    if stem.is_empty() { hash } else { format!("{stem}-{hash}") }
}

/// The one spelling of a file that a node may write.
pub fn output(written: &str) -> Result<String, String> {
    let refuse = |why: &str| format!("the output `{written:.200}` {why}");
    if matches!(written.rsplit('/').next(), Some("" | "." | "..")) {
        return Err(refuse("does not name a file; write a folder without the `/` at its end"));
    }
    writable(written).map_err(refuse)
}

/// The one spelling of a glob of files that a node may change.
pub fn edited(written: &str) -> Result<String, String> {
    writable(written)
        .map_err(|why| format!("`edits` has `{written:.200}`, which {why}"))
        .and_then(|path| glob(written, path))
}

/// The one spelling of a glob of files that a node reads.
pub fn input(written: &str) -> Result<String, String> {
    inside(written).map_err(|why| format!("the input `{written:.200}` {why}")).and_then(|path| glob(written, path))
}

fn glob(written: &str, mut path: String) -> Result<String, String> {
    if path.is_empty() || written.ends_with('/') {
        path += if path.is_empty() { "**" } else { "/**" };
    }
    match GlobBuilder::new(&path).literal_separator(true).build() {
        Ok(_) => Ok(path),
        Err(error) => Err(format!("`{written:.200}` is not a glob: {}", error.kind())),
    }
}

/// Makes a file's name match itself as a glob. `*` stays a wildcard, which matches itself too.
pub fn escape_glob(name: &str) -> String {
    name.split('*').map(|part| globset::escape(part).replace('\\', r"\\")).collect::<Vec<_>>().join("*")
}

fn writable(written: &str) -> Result<String, &'static str> {
    let path = inside(written)?;
    // Case is ignored, since many disks ignore it. A file in `.git` could be a hook or git's configuration.
    if path.split('/').any(|segment| segment.eq_ignore_ascii_case(".git")) {
        return Err("is inside `.git`");
    }
    let mut segments = path.split('/');
    if [".sluice", "runs"].iter().all(|name| segments.next().is_some_and(|segment| segment.eq_ignore_ascii_case(name)))
    {
        return Err("is inside `.sluice/runs`, where sluice keeps its records");
    }
    Ok(path)
}

fn inside(written: &str) -> Result<String, &'static str> {
    const LEAVES: &str = "leaves the project directory";
    if written.trim().is_empty() || written.len() > LONGEST_PATH || written.contains(char::is_control) {
        return Err("is empty, too long or holds a control character");
    }
    if written.starts_with('/') || written.starts_with("~/") {
        return Err(LEAVES);
    }
    let mut segments = Vec::new();
    for segment in written.split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop().ok_or(LEAVES)?,
            name => segments.push(name),
        }
    }
    Ok(segments.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_output_stays_in_the_project_and_out_of_git() {
        assert_eq!(output("./a//b/../c d.md").unwrap(), "a/c d.md");
        assert_eq!(output(".github/x.yml").unwrap(), ".github/x.yml");
        for path in ["", "/etc/x", "~/x", "a/../../x", "a/", "a/..", "a/.GIT/hooks/x", ".git", ".sluice/runs/x", "a\nb"]
        {
            assert!(output(path).is_err(), "{path}");
        }
    }

    #[test]
    fn a_slug_is_an_id_and_is_shared_by_no_other_text() {
        let long = "é".repeat(300);
        let texts = ["a-b", "a/b", "a b", "", "..", "../x", "हिन्दी", &long, &long[2..]];
        let slugs: std::collections::HashSet<_> = texts.iter().map(|text| slug(text)).collect();
        assert_eq!(slugs.len(), texts.len());
        assert!(slugs.iter().all(|slug| check_id(slug).is_ok()));
        assert!(slugs.contains("a-b") && slugs.contains("हिन्दी"));
    }

    #[test]
    fn an_escaped_name_matches_itself() {
        let name = r"app/[id]/{a,b}?\.tsx";
        assert!(globset::Glob::new(&edited(&escape_glob(name)).unwrap()).unwrap().compile_matcher().is_match(name));
    }
}
