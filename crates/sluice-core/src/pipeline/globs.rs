//! The globs of `inputs` and `edits`: what they match, and whether two of them could match one file.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

const WILD: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

pub struct Globs<'a> {
    patterns: &'a [String],
    set: GlobSet,
}

impl<'a> Globs<'a> {
    /// The loader has checked each pattern.
    pub fn new(patterns: &'a [String]) -> Self {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns.iter().filter(|pattern| !is_literal(pattern)) {
            if let Ok(glob) = GlobBuilder::new(pattern).literal_separator(true).build() {
                set.add(glob);
            }
        }
        Self { patterns, set: set.build().unwrap_or_default() }
    }

    /// A pattern also names the file or folder that is spelled like it, such as `app/[id].tsx`, and all below that.
    pub fn matches(&self, path: &str) -> bool {
        self.patterns.iter().any(|pattern| is_within(path, pattern)) || self.set.is_match(path)
    }
}

pub fn is_literal(pattern: &str) -> bool {
    !pattern.contains(WILD)
}

/// The file or folder below which all of a pattern's matches lie; empty for the whole project.
pub fn root(pattern: &str) -> &str {
    match pattern.find(WILD) {
        None => pattern,
        Some(wild) => &pattern[..pattern[..wild].rfind('/').unwrap_or(0)],
    }
}

/// How many folders below its root a pattern can reach, if there is a bound.
pub fn depth(pattern: &str) -> Option<usize> {
    (!is_literal(pattern) && !pattern.contains("**")).then(|| pattern[root(pattern).len()..].split('/').count())
}

pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Errs toward yes: the price of that is two nodes taking turns.
pub fn may_overlap(ours: &[String], theirs: &[String]) -> bool {
    ours.iter().any(|ours| theirs.iter().any(|theirs| patterns_overlap(ours, theirs)))
}

fn patterns_overlap(a: &str, b: &str) -> bool {
    let (root_a, root_b) = (root(a), root(b));
    let nested = root_a.is_empty() || root_b.is_empty() || is_within(root_a, root_b) || is_within(root_b, root_a);
    // A literal may be a folder, which holds files with any ending.
    let ending = |pattern| if is_literal(pattern) { "" } else { str::rsplit(pattern, WILD).next().unwrap_or("") };
    let (end_a, end_b) = (ending(a), ending(b));
    nested && (end_a.ends_with(end_b) || end_b.ends_with(end_a))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_overlap_unless_their_folders_or_endings_keep_them_apart() {
        let cases = [
            ("src/**", "src/a.rs", true),
            ("src", "src/**/*.rs", true),
            ("**/*.rs", "lib/**", true),
            ("src/a.rs", "src/b.rs", false),
            ("src/**", "srcs/**", false),
            ("**/*.rs", "**/*.md", false),
        ];
        for (a, b, expected) in cases {
            assert_eq!((patterns_overlap(a, b), patterns_overlap(b, a)), (expected, expected), "{a} {b}");
        }
    }

    #[test]
    fn a_star_stays_in_its_folder_and_a_plain_name_takes_all_below_it() {
        let patterns = ["src/*.rs", "docs", "app/[id].tsx"].map(String::from);
        let globs = Globs::new(&patterns);
        let matched =
            ["src/a.rs", "src/x/a.rs", "docs/a/b.md", "docs2", "app/[id].tsx"].map(|path| globs.matches(path));
        assert_eq!(matched, [true, false, true, false, true]);
    }
}
