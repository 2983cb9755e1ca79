use serde_json::json;

use super::*;

fn verdict(file: impl AsRef<[u8]>) -> String {
    match parse(file.as_ref()).and_then(|front| front.grade(95.0)) {
        Ok(grade) if grade.meets() => format!("meets at {}", grade.rate),
        Ok(grade) => format!("{}: {}", grade.rate, [grade.shortfalls, grade.gaps].concat().join(" | ")),
        Err(error) => error,
    }
}

fn check(cases: &[(&str, &str)]) {
    for (block, expected) in cases {
        assert_eq!(verdict(format!("---\n{block}\n---\n# Body\n")), *expected, "{block}");
    }
}

#[test]
fn loose_spellings_meet_the_bar() {
    check(&[
        ("status: complete", "meets at 100"),
        ("Status: DONE # at last\ncompletionRate: 97%\nblockingGaps: None", "meets at 97"),
        ("completion_rate: \"97.50\"\ncoverage: 99\nblocking-gaps:", "meets at 97.5"),
        ("completion: 100\ncompletionRate: 100.0\nblocking_gaps: 0", "meets at 100"),
        ("status: done\nblocking_gaps: # none\nnotes:\n- #1", "meets at 100"),
        ("coverage: 95\nblocking_gaps: ''", "meets at 95"),
        ("coverage: &all 100\ncompletion: *all\nblocking_gaps:\n  - none", "meets at 100"),
    ]);
    assert_eq!(verdict(b"\xef\xbb\xbf\r\n \r\n--- \r\nstatus: success\r\n---\r\n\xff"), "meets at 100");
    assert_eq!(verdict("---\nstatus: completed\n---"), "meets at 100");
}

#[test]
fn what_is_short_is_said_with_its_rate() {
    check(&[
        ("status: partial\ncompletion: 100", "100: `status` is `partial`, not `complete`"),
        ("status: skeleton\ncompletion: 99", "0: `status` is `skeleton`, not `complete`"),
        ("status: complete\ncompletion: 100\ncoverage: 94.9", "94.9: `coverage` is 94.9, below 95"),
        ("status: done\nblocking_gaps:\n- Login: which kind?\n- Price", "100: Login: which kind? | Price"),
        ("status: done\nblocking_gaps: No design yet", "100: No design yet"),
        ("status: done\nblocking_gap: [Which database?]", "100: Which database?"),
        ("status: done\nblocking_gaps: 2", "100: 2 that the file does not list"),
        ("", "0: it does not open with front matter that has `status` or `completion`"),
    ]);
    assert!(verdict("# Title\n---\nstatus: complete\n---\n").starts_with("0: "));
}

#[test]
fn what_cannot_be_read_names_its_line_and_never_passes() {
    check(&[
        ("a: 1\nstatus: finished", "line 3: `status` must be `skeleton`, `partial` or `complete`, not \"finished\""),
        ("completion: 101", "line 2: `completion` must be a number from 0 to 100, not 101"),
        ("completion: NaN", "line 2: `completion` must be a number from 0 to 100, not \"NaN\""),
        ("completion: 100\ncompletionRate: 50", "line 3: `completionRate` disagrees with `completion` on line 2"),
        ("status: partial\nstatus: done", "line 3: `status` disagrees with `status` on line 2"),
        ("status: done\nblocking_gaps: true", "line 3: `blocking_gaps` must be a list, or `[]`, not true"),
        ("blocking_gaps:\n  - #12 is open\nstatus: done", "line 3: `#` starts a comment; put this gap in quotes"),
        ("status: done\nblocking_gaps: #12 is open", "line 3: `#` starts a comment; put this gap in quotes"),
        ("just words", "line 2: the front matter must be lines of `key: value`"),
    ]);
    assert!(verdict("\n---\nstatus: done\ntitle: a: b\n---\n").starts_with("line 4: not valid YAML"));
    assert!(verdict("---\rstatus: done\r---\r").starts_with("line 1: the lines end in CR alone"));
    assert_eq!(verdict("---\nstatus: done\n"), "line 1: the front matter has no closing `---`");
    assert_eq!(verdict(b"---\nstatus: done\nby: \xe9\n---\n"), "line 3: the front matter is not UTF-8 text");
}

#[test]
fn size_depth_and_aliases_are_bounded() {
    assert!(verdict(format!("---\nstatus: done\na: {}\n---\n", "x".repeat(LIMIT))).contains("1 MiB"));
    assert!(verdict(format!("---\na: {}{}\n---\n", "[".repeat(150), "]".repeat(150))).contains("too deeply"));
    let doubling: String = (1..60).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert!(verdict(format!("---\nk0: &a0 x\n{doubling}---\n")).contains("repeat too much"));
}

#[test]
fn values_keep_what_was_written() {
    let front = parse(b"---\nversions: [3.10, 007, no, 2, true]\nvisualStatus: Complete\n---\n").unwrap();
    assert_eq!(front.get("versions"), Some(&json!(["3.10", "007", "no", 2, true])));
    assert_eq!(front.get("visual_status"), Some(&json!("complete")));
}
