//! Shows what changed in a text.

use std::time::Duration;

use maud::{Markup, html};
use similar::TextDiff;

pub fn between(old: &str, new: &str) -> Markup {
    let diff = TextDiff::configure().timeout(Duration::from_millis(20)).diff_lines(old, new);
    unified(&diff.unified_diff().missing_newline_hint(false).to_string())
}

/// Lays out a diff in the unified format, as git prints it. The style sheet draws the signs, so that a tab after one
/// keeps its width and copied lines are code.
pub fn unified(patch: &str) -> Markup {
    // Only its place tells the heading `--- a` from the removal of the line `-- a`.
    let mut in_hunk = false;
    let line = |line: &str| {
        in_hunk = line.starts_with("@@") || (in_hunk && !line.starts_with("diff ") && !line.starts_with("commit "));
        match line.split_at_checked(1).filter(|_| in_hunk) {
            Some(("+", text)) => html! { ins { (text) } },
            Some(("-", text)) => html! { del { (text) } },
            Some((" ", text)) => html! { span { (text) } },
            Some(_) => html! { span.faint { (line) } },
            None => heading(line),
        }
    };
    html! { pre.diff { @for line in patch.lines().map(line) { (line) } } }
}

fn heading(line: &str) -> Markup {
    // The file's name says what these do.
    let is_noise = ["index ", "--- ", "+++ ", "similarity ", "rename to "].iter().any(|start| line.starts_with(start));
    html! {
        @if let Some(paths) = line.strip_prefix("diff --git ") {
            b { (match paths.split(" b/").collect::<Vec<_>>()[..] { [_, path] => path, _ => paths }) }
        } @else if !is_noise {
            span.faint { (line.strip_suffix(" file mode 100644").unwrap_or(line)) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::unified;

    #[test]
    fn a_removed_line_is_never_taken_for_a_heading() {
        let html = unified("--- a\n+++ b\n@@ -1 +1 @@\n--- <a>\n+b\n").0;
        assert!(!html.contains("--- a"), "{html}");
        assert!(html.contains("<del>-- &lt;a&gt;</del><ins>b</ins>"), "{html}");
    }

    #[test]
    fn a_heading_hides_nothing_that_a_reviewer_needs() {
        for (patch, shown) in [
            ("diff --git a/x y b/x y\nnew file mode 100644", r#"<b>x y</b><span class="faint">new</span>"#),
            ("diff --git a/x b/x\nnew file mode 120000", "new file mode 120000"),
            ("diff --git a/x b/y\nrename from x\nrename to y", r#"<b>y</b><span class="faint">rename from x</span>"#),
            ("diff --git a/x b/y b/x b/y", "<b>a/x b/y b/x b/y</b>"),
        ] {
            assert!(unified(patch).0.contains(shown), "{}", unified(patch).0);
        }
    }
}
