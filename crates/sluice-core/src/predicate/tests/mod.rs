//! Tables of expressions, each with what a user would see.

mod random;

use super::*;
use crate::diagnostic::{Report, Source};
use crate::document::Document;

/// A few facts, a mark of each type, front matter and one file.
struct World {
    facts: Vec<(&'static str, Type, Option<Value>)>,
    marks: Value,
    front: Value,
    extension: Extension,
}

fn time(text: &str) -> Value {
    Value::Timestamp(text.parse().unwrap())
}

fn world(extension: Extension) -> World {
    let facts = vec![
        ("now", Type::Timestamp, Some(time("2030-01-10T12:00:00Z"))),
        ("pr.state", Type::String, Some("MERGED".into())),
        ("pr.mine", Type::Bool, Some(true.into())),
        ("pr.size", Type::Int, Some(7.into())),
        ("pr.head", Type::String, Some("abc".into())),
        ("pr.labels", Type::List, Some(vec!["bug", "ui"].into())),
        ("pr.body", Type::String, None),
        ("pr.idle_for", Type::Duration, Some(jiff::SignedDuration::from_hours(50).into())),
        ("pr.nudged", Type::Timestamp, None),
        ("task.due", Type::Timestamp, None),
        ("item", Type::Open, Some(Value::map([("id", "a".into())]))),
    ];
    let marks = Value::map([("w/head", "abc".into()), ("w/size", 9.into()), ("w/at", time("2030-01-01T00:00:00Z"))]);
    let front = serde_json::json!({
        "status": "stub", "score": 97.5, "rate": "97%", "count": 3, "ready": true, "tags": ["a", "b"],
        "tasks": [{"id": "x", "size": 2}], "due": "2030-01-01T00:00:00Z",
    });
    World { facts, marks, front: (&front).into(), extension }
}

impl Scope for World {
    fn lookup(&self, name: &str) -> Result<Option<Declaration>, Diagnostic> {
        if name.starts_with("slack.") {
            return Err(Diagnostic::new("another provider's"));
        }
        let one_of = if name == "pr.state" { vec!["OPEN".into(), "MERGED".into()] } else { Vec::new() };
        let (trusted, deadline) = (!matches!(name, "pr.labels" | "pr.body"), name == "task.due");
        let slot = self.facts.iter().position(|(known, ..)| *known == name);
        Ok(slot.map(|slot| Declaration { slot, ty: self.facts[slot].1, trusted, one_of, deadline }))
    }

    fn names(&self) -> Vec<String> {
        self.facts.iter().map(|(name, ..)| name.to_string()).collect()
    }

    fn offers(&self, extension: Extension) -> bool {
        extension == self.extension
    }
}

impl Env for World {
    fn get(&self, slot: usize) -> Option<&Value> {
        self.facts[slot].2.as_ref()
    }

    fn mark(&self, name: &str) -> Option<&Value> {
        self.marks.field(name)
    }

    fn front(&self, key: &str) -> Option<Cow<'_, Value>> {
        self.front.field(key).map(Cow::Borrowed)
    }

    fn exists(&self, path: &str) -> bool {
        path == "a.md"
    }
}

fn text(source: &str) -> Text {
    Text::whole(Source::new("when", source))
}

fn predicate(source: &str) -> Predicate {
    Predicate::compile(&text(source), &world(Extension::Marks)).unwrap()
}

/// The value as JSON, `error: …`, or each problem after the text that it points at.
fn outcome(world: &World, source: &str) -> String {
    let pointed = |problem: &Diagnostic| {
        let place = &source[problem.span.clone().unwrap().range];
        format!("[{place}] {}", Diagnostic { span: None, ..problem.clone() })
    };
    match Expression::compile(&text(source), world).map(|expression| expression.evaluate(world)) {
        Ok(Ok(value)) => serde_json::to_string(&value).unwrap(),
        Ok(Err(error)) => format!("error: {error}"),
        Err(problems) => problems.0.iter().map(pointed).collect::<Vec<_>>().join("; "),
    }
}

/// Each line is `expression => the start of its outcome`.
#[track_caller]
fn check(extension: Extension, table: &str) {
    let world = world(extension);
    let rows = table.trim().lines().map(|line| line.trim().split_once(" => ").unwrap());
    let rows = rows.map(|(source, expected)| (source, expected, outcome(&world, source)));
    let wrong: Vec<_> = rows.filter(|(_, expected, found)| !found.starts_with(expected)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn values_come_out_as_json() {
    check(
        Extension::Marks,
        r#"
        pr.labels + ["é"] => ["bug","ui","é"]
        size("πέντε") * -2 => -10
        pr.idle_for => "180000s"
        duration("-1.5s") + duration("2d") => "172798.5s"
        now - duration("12h") => "2030-01-10T00:00:00Z"
        int(timestamp("1969-12-31T23:59:59.5Z")) => -1
        pr.labels.all(a, pr.labels.exists_one(b, a == b)) => true
        pr.head.matches(pr.body + "^a.c$") => true
        pr.labels[pr.size] => error: index 7 is outside a list of 2
        1 / 0 > 0 || pr.mine => true
        1 / 0 > 0 && pr.mine => error: division by zero
        "#,
    );
}

#[test]
fn an_absent_time_is_long_ago_unless_it_is_a_deadline() {
    check(
        Extension::Marks,
        r#"
        pr.body => ""
        pr.nudged => "0001-01-01T00:00:00Z"
        pr.nudged + duration("2d") < now => true
        now - pr.nudged > duration("2d") => error: overflow
        pr.nudged - pr.nudged => error: overflow
        task.due > timestamp(0) || timestamp(0) < task.due => false
        task.due < now => error: `task.due` is absent
        task.due + duration("1h") < now => error: `task.due` is absent
        task.due < now && task.due > timestamp(0) => false
        "#,
    );
}

#[test]
fn a_string_mark_is_a_version_and_any_other_a_watermark() {
    check(
        Extension::Marks,
        r#"
        handled("w/head", pr.head) => true
        handled("w/head", "aaa") => false
        handled("w/size", pr.size) => true
        handled("w/size", 10) => false
        handled("w/at", now) => false
        handled("w/none", pr.head) => false
        handled("w/size", pr.head) => false
        handled("w/none", pr.body) && handled("w/none", task.due) => true
        handled(pr.head, pr.head) => [pr.head] a mark's name is a literal
        handled("w/x", pr.mine) => [pr.mine] a mark is a string, an int or a time, not a bool
        "#,
    );
}

#[test]
fn front_matter_takes_its_type_from_its_use() {
    check(
        Extension::Artifacts,
        r#"
        front.status == "stub" && front.ready && exists("a.md") => true
        front.score > 97 && front.score < 97.6 && front.rate == 97 && front.count == 3.0 => true
        front.count * 2 + front.score => 103.5
        "a" in front.tags && front.tasks.all(task, has(task.id) && task.size > 1) => true
        front.due + duration("1d") < now => true
        item.id in ["a"] && front.tasks[0].id == "x" => true
        has(front.nope) && front.nope > 1 => false
        front.nope == "x" => error: the front matter has no `nope`
        front.status > 3 => error: `front.status` is "stub", not a number
        front.count != "3" => error: `front.count` is 3, not a string
        front.count != front.status => error: cannot compare
        !front.status => error: `front.status` is "stub", not a bool
        front => [front] `front` needs a key
        handled("w/head", pr.head) => [handled("w/head", pr.head)] `handled(…)` cannot be used
        handle("w/head", pr.head) => [handle("w/head", pr.head)] unknown function `handle` (choose from `size`
        "#,
    );
}

#[test]
fn a_mistake_is_pointed_at_and_says_what_to_do() {
    check(
        Extension::Marks,
        r#"
        pr.mien && (pr.sise) > 1 => [pr.mien] unknown name `pr.mien` (did you mean `pr.mine`?); [pr.sise] unknown
        mine => [mine] unknown name `mine` (did you mean `pr.mine`?)
        pr.mine == True => [True] unknown name `True` (did you mean `true`?)
        slack.channel == "x" => [slack.channel] another provider's
        front.status == "x" => [front.status] unknown name
        !pr.state == "OPEN" => [!pr.state == "OPEN"] `!` applies only to the left side of this comparison (write `!(pr.state == "OPEN")`)
        !pr.head in pr.labels => [!pr.head in pr.labels] `!` applies only
        (!pr.mine) == false => true
        pr.state != "open" => ["open"] `pr.state` is never "open" (did you mean "OPEN"?)
        pr.state in ["OPEN", "DRAFT"] => ["DRAFT"] `pr.state` is never "DRAFT" (it is one of "OPEN", "MERGED")
        true && (pr.size - -1) * 2 > "3" => [(pr.size - -1) * 2 > "3"] cannot compare an int with a string
        pr.idle_for > "2d" => [pr.idle_for > "2d"] cannot compare a duration with a string (write a duration
        pr.labels.contains("x") => [pr.labels] `pr.labels` is a list of strings, where a string is needed (look in
        pr.labels.exists(l, size(l)) => [size(l)] `size(l)` is an int, where a bool is needed
        pr.labels.map(l, l) => [map] there is no such macro
        pr.head.startswith("a") => [pr.head.startswith("a")] unknown function `startswith` (did you mean `startsWith`?)
        duration("2 weeks") => [duration("2 weeks")] `2 weeks` is not a duration
        pr.head.matches("(") => ["("] not a regular expression: unclosed group
        [1, "a"] => ["a"] a list has one type
        pr.size > 1.5 => [1.5] numbers here are whole
        has(pr.body) => [has(pr.body)] `has` tests only front matter
        pr.size = 1 => [=] `=` is not an operator
        pr.mine and true => [and] unexpected `and` (write `&&`
        "é" == é => [é] unexpected character
        (pr.mine && => [&&] this predicate ends too early
        9223372036854775808 => [9223372036854775808] invalid int literal
        "#,
    );
}

#[test]
fn a_problem_has_its_place_inside_the_toml_string() {
    let (source, report) = (Source::new("w.toml", "\nwhen = \"pr.head == \\\"é\\\" && pr.size\""), Report::default());
    let when = Document::parse(&source, &report).root().get("when").unwrap().text().unwrap();
    let problems = Predicate::compile(&when, &world(Extension::Marks)).unwrap_err();
    assert!(problems.to_string().starts_with("w.toml:2:29: `pr.size` is an int, where a bool"), "{problems}");
}

#[test]
fn an_untrusted_name_is_found_wherever_it_is_read() {
    for source in ["pr.labels.exists(l, l == 'x')", "['x'].all(l, l == pr.body)", "handled('w/x', pr.body)"] {
        assert!(predicate(source).untrusted().is_some(), "{source}");
    }
    assert!(predicate("['x'].all(l, l == pr.head)").untrusted().is_none());
}

#[test]
fn only_top_level_terms_pin_a_name() {
    let pinned =
        predicate("('OPEN' == pr.state && pr.mine) && (pr.head == 'a' || pr.head in ['b']) && !(pr.body == '')");
    assert_eq!(pinned.pins().collect::<Vec<_>>(), [(1, "OPEN")]);
    assert_eq!((pinned.confines(4), pinned.confines(6)), (Some(vec!["a", "b"]), None));
}

#[test]
fn a_miss_names_the_false_term_and_its_values() {
    let miss = |source| predicate(source).miss(&world(Extension::Marks)).map(|term| term.to_string());
    assert_eq!(miss("pr.mine"), None);
    insta::assert_snapshot!(
        miss("task.due < now && pr.mine && (pr.state == 'OPEN' ||\n  pr.idle_for < duration('1d'))").unwrap(),
        @r#"`pr.state == 'OPEN' || pr.idle_for < duration('1d')` is false (pr.state is "MERGED", pr.idle_for is 2d2h)"#
    );
    insta::assert_snapshot!(
        miss("!handled('w/head', pr.head)").unwrap(),
        @r#"`!handled('w/head', pr.head)` is false (pr.head is "abc", mark w/head is "abc")"#
    );
}

#[test]
fn every_way_to_nest_works_up_to_the_limit_and_is_refused_past_it() {
    let world = world(Extension::Artifacts);
    let shapes = [
        ("(", "1", ")"),
        ("[", "1", "]"),
        ("int(", "pr.size", ")"),
        ("!(", "pr.mine", ")"),
        ("", "pr.size", " + 1"),
        ("", "item", ".a"),
        ("", "item", "[0]"),
        ("pr.mine ? 1 : ", "2", ""),
        ("(", "pr.mine", " && true)"),
        ("[1].all(x, ", "true", ")"),
    ];
    for (before, middle, after) in shapes {
        let refused = |depth| {
            let source = format!("{}{middle}{}", before.repeat(depth), after.repeat(depth));
            outcome(&world, &source).contains("more than 100 levels")
        };
        assert_eq!([98, 101, 100_000].map(refused), [false, true, true], "{before}{middle}{after}");
    }
    assert_eq!(outcome(&world, &format!("{}true", "false || ".repeat(5000))), "true");
    assert!(outcome(&world, &format!("{}true", "false || ".repeat(50_000))).contains("at most 256 KiB"));
}

#[test]
fn nested_macros_cannot_run_for_ever() {
    let source = format!("{}pr.mine{}", "[1, 2, 3, 4, 5].all(x, ".repeat(40), ")".repeat(40));
    let source = source.replace("pr.mine", &format!("pr.head != '{}'", "x".repeat(1000)));
    assert!(outcome(&world(Extension::Marks), &source).contains("takes more than 20000000 steps"));
}

#[test]
fn the_steps_count_what_lies_deep_in_front_matter() {
    let mut world = world(Extension::Artifacts);
    let list: Value = (0..5000_i64).collect();
    world.front = Value::map([("list", list.clone()), ("deep", Value::map([("list", list)]))]);
    for body in ["has(front.deep)", "size(front.deep) > 0"] {
        let found = outcome(&world, &format!("front.list.all(x, {body})"));
        assert!(found.contains("takes more than 20000000 steps"), "{body}: {found}");
    }
}

#[test]
fn patterns_past_those_compiled_at_load_are_checked_and_match_all_the_same() {
    let ending = |last| outcome(&world(Extension::Marks), &("pr.head.matches('x') || ".repeat(60) + last));
    assert_eq!(["pr.head.matches('^a.c$')", "pr.head.matches('^b')"].map(ending), ["true", "false"]);
    assert_eq!(ending("pr.head.matches('(')"), "['('] not a regular expression: unclosed group");
}
