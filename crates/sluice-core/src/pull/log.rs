//! The part of a GitHub Actions log that says why its job failed.

use std::sync::LazyLock;

use regex::Regex;

use super::Check;

const MOST_LINES: usize = 120;
const LONGEST_LINE: usize = 300;

/// The time that starts each line, and colours.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\u{feff}?[0-9-]{10}T[0-9:.]+Z ?|\x1b\[[0-9;]*[A-Za-z]").expect("the pattern is valid")
});

impl Check {
    /// Its job's id, if GitHub Actions ran it.
    pub fn job(&self) -> Option<u64> {
        let (_, job) = self.url.split_once("/actions/runs/")?.1.split_once("/job/")?;
        job.split(['?', '#']).next()?.parse().ok()
    }
}

/// The lines up to the last error. What follows that is the runner cleaning up.
pub fn excerpt(log: &str) -> String {
    let lines: Vec<_> = log.lines().collect();
    let end = lines.iter().rposition(|line| line.contains("##[error]")).map_or(lines.len(), |last| last + 1);
    let shown = &lines[end.saturating_sub(MOST_LINES)..end];
    shown.iter().map(|line| format!("{:.LONGEST_LINE$}\n", NOISE.replace_all(line, ""))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_ends_at_the_last_error_and_is_bounded() {
        let stamped = |line: &str| format!("2027-01-04T09:00:00.1234567Z {line}\r\n");
        let log =
            ["\x1b[31;1mFAILED\x1b[0m test_total", "##[error]Exit code 1.", "Post job cleanup."].map(stamped).concat();
        assert_eq!(excerpt(&format!("\u{feff}{log}")), "FAILED test_total\n##[error]Exit code 1.\n");
        let long = stamped(&"é".repeat(1000)).repeat(1000);
        assert_eq!(excerpt(&long).chars().count(), MOST_LINES * (LONGEST_LINE + 1));
    }
}
