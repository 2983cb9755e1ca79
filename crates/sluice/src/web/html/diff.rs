//! Shows what changed in a text.

use std::time::Duration;

use maud::{Markup, html};
use similar::TextDiff;

pub fn between(old: &str, new: &str) -> Markup {
    let diff = TextDiff::configure().timeout(Duration::from_millis(20)).diff_lines(old, new);
    unified(&diff.unified_diff().missing_newline_hint(false).to_string())
}

/// Colours a diff in the unified format, as git prints it.
pub fn unified(patch: &str) -> Markup {
    // Only its place tells the heading `--- a` from the removal of the line `-- a`.
    let mut in_hunk = false;
    let signs = patch.lines().map(|line| {
        in_hunk = line.starts_with("@@") || (in_hunk && !line.starts_with("diff ") && !line.starts_with("commit "));
        (line.chars().next().filter(|_| in_hunk), line)
    });
    // The `diff` line before these names the file already.
    let is_noise = |line: &str| ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start));
    html! {
        pre.diff {
            @for (sign, line) in signs.filter(|(sign, line)| sign.is_some() || !is_noise(line)) {
                @match sign {
                    Some('+') => ins { (line) },
                    Some('-') => del { (line) },
                    Some(' ') => span { (line) },
                    _ => span.faint { (line) },
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_removed_line_is_never_taken_for_a_heading() {
        let html = super::unified("--- a\n+++ b\n@@ -1 +1 @@\n--- <a>\n+b\n").0;
        assert!(!html.contains("--- a"), "{html}");
        assert!(html.contains("<del>--- &lt;a&gt;</del><ins>+b</ins>"), "{html}");
    }
}
