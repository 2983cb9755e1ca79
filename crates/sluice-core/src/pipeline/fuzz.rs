//! Seeded damage to what people and models write. Each parser must give a value or a message, and never panic.

use fastrand::Rng;

use super::front_matter;
use super::load::{Options, load};
use super::record::Record;
use crate::config::Config;
use crate::diagnostic::Source;
use crate::duration;

const PIPELINE: &str = r#"
params = { list = { default = ["a", "b"] }, n = { default = 2 } }
budget = { cost = 1.5, tokens = 100 }
agents.x = { kind = "command", command = ["x"] }
defaults = { agent = "x", timeout = "1h30m" }
[[node]]
id = "a-{{.v}}"
matrix = { v = "list" }
prompt = "{{range .Outputs}}{{.}}{{end}}"
outputs = ["out/{{.v}}.md"]
accept = 'meets && front.n > n'
[[node]]
id = "b-{{.item.id}}"
for_each = { node = "a-a", field = "items" }
run = "true"
inputs = ["src/**/{a,b}.rs"]
[[node]]
id = "c"
depends_on = ["a-*", "b-*"]
gates = [{ node = "a-b", when = "front.ok" }]
when = "exists('x')"
loop = { to = "a-a", max = 2 }
prompt = "p"
edits = ["**"]
"#;

fn damaged(text: &'static str, count: usize) -> impl Iterator<Item = String> {
    let mut rng = Rng::with_seed(11);
    let noise: Vec<&str> = "- : ' \" [ ] { } {{ }} * & ! | > # % . , = \\ / .. \n \r \t \0 \u{feff} é 🐱 0 -1 1e999 99999999999999999999 ---".split(' ').chain(["", " "]).collect();
    (0..count).map(move |_| {
        let mut text = text.to_owned();
        for _ in 0..rng.u8(1..4) {
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            text.replace_range(start..text.floor_char_boundary(start + rng.usize(..4)), rng.choice(&noise).unwrap());
        }
        text
    })
}

#[test]
fn a_damaged_pipeline_loads_or_is_refused_with_a_message() {
    let config = Config::default();
    let loads = |text: &String| {
        let loaded = load(&Source::new("pipeline.toml", text), &Options::new("p", &config));
        loaded.inspect_err(|problems| assert!(problems.render(false).starts_with("error: "), "{text}")).is_ok()
    };
    assert!(loads(&PIPELINE.to_owned()));
    let loaded = damaged(PIPELINE, 3000).filter(loads).count();
    assert!((20..2900).contains(&loaded), "{loaded} loaded");
}

#[test]
fn damaged_front_matter_never_passes_with_a_number_below_the_bar() {
    let text =
        "---\nstatus: complete\ncompletion: 97%\ncoverage: '96'\nblockingGaps: []\nitems: [{id: a}, &x b, *x]\n---\n";
    let grades = damaged(text, 20_000).filter_map(|text| front_matter::parse(text.as_bytes()).ok()?.grade(95.0).ok());
    let passed = grades.filter(|grade| grade.meets()).inspect(|grade| assert!((95.0..=100.0).contains(&grade.rate)));
    assert!((100..19_000).contains(&passed.count()));
}

#[test]
fn a_damaged_duration_that_is_accepted_is_never_negative() {
    let accepted = damaged("2d1h30m15s250ms", 20_000).filter_map(|text| duration::parse(&text).ok());
    assert!(
        accepted.inspect(|read| assert!(!read.is_negative() && !duration::display(*read).is_empty())).count() > 100
    );
}

#[test]
fn a_damaged_record_that_is_accepted_is_written_as_it_was_read() {
    let text = r#"{"status": "partial", "completionRate": 90.5, "dispatches": 2, "usage": {"cost": 0.5},
        "outputs": [["a.md", "7e8e37dc0e5c308156f03ec98d2059e7"]], "due": {"standing": "running", "outputs": [{}]}}"#;
    let accepted = damaged(text, 20_000).filter_map(|text| serde_json::from_str::<Record>(&text).ok());
    let again = |record: &Record| serde_json::from_str::<Record>(&serde_json::to_string(record).unwrap()).unwrap();
    assert!(accepted.inspect(|record| assert_eq!(again(record).due, record.due)).count() > 100);
}
