//! Tables of templates, each with what a user would see.

use super::*;
use crate::diagnostic::Source;

fn outcome(source: &str) -> String {
    let person = Shape::record([("Name", Shape::Scalar), ("Key", Shape::Scalar)]);
    let facts = Shape::record([("pr.title", Shape::Scalar), ("pr.at", Shape::Time), ("pr.body", Shape::Scalar)]);
    let scalars = ["name", "n", "my-name", "idle"].map(|name| (name, Shape::Scalar));
    let others = [
        ("list", Shape::list(Shape::Scalar)),
        ("none", Shape::list(Shape::Scalar)),
        ("People", Shape::list(person)),
        ("Facts", facts),
        ("at", Shape::Time),
        ("front", Shape::Open),
    ];
    let json = serde_json::json!({
        "name": "é", "n": 2, "my-name": "x", "list": ["a", "b", "c"], "none": [],
        "People": [{"Name": "reviewer-1"}, {"Name": "reviewer-2"}], "front": {"z": 1.5, "a": {"b": [true]}},
    });
    let Value::Map(mut data) = Value::from(&json) else { unreachable!() };
    let at = Value::Timestamp("2030-03-04T17:05:06.5Z".parse().unwrap());
    data.push(("Facts".into(), Value::map([("pr.title", "Fix".into()), ("pr.at", at.clone())])));
    data.extend([("at".into(), at), ("idle".into(), jiff::SignedDuration::from_mins(90).into())]);

    let template =
        Template::compile(&Text::whole(Source::new("t", source)), &Shape::record(scalars.into_iter().chain(others)));
    let pointed = |when: &str, problem: &Diagnostic| {
        let place = &source[problem.span.clone().unwrap().range];
        format!("{when} [{place}] {}", Diagnostic { span: None, ..problem.clone() })
    };
    match template.map(|template| template.render(&(&Value::Map(data), &TimeZone::posix("JST-9").unwrap()))) {
        Ok(Ok(text)) => text,
        Ok(Err(problem)) => pointed("render", &problem),
        Err(problems) => problems.0.iter().map(|problem| pointed("load", problem)).collect::<Vec<_>>().join("; "),
    }
}

/// Each line is `template => its outcome`, where a last `…` stands for the rest.
#[track_caller]
fn check(table: &str) {
    let fits =
        |expected: &str, found: &str| expected.strip_suffix('…').map_or(found == expected, |s| found.starts_with(s));
    let rows = table.trim().lines().map(|line| line.trim().split_once(" => ").unwrap());
    let rows = rows.map(|(source, expected)| (source, expected, outcome(source)));
    let wrong: Vec<_> = rows.filter(|(_, expected, found)| !fits(expected, found)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

const ACTIONS: &str = r#"
    a {b} }} => a {b} }}
    {{.name}}-{{ .n }}-{{$.list}}-{{index . "my-name"}}-{{.idle}} => é-2-[a b c]-x-1h30m
    a  {{- .n -}}  b {{-3}} {{- /* }} */ -}} c => a2b -3c
    {{"{{"}}{{`\n`}}{{"\u00e9\"}}"}} => {{\né"}}
    {{if .none}}a{{else if eq .n 1 2}}b{{else}}c{{end}} => b
    {{with .none}}a{{else with .list}}{{len .}}{{end}} => 3
    {{range $i, $p := .People}}{{if $i}}, {{end}}{{$p.Name}}{{.Key}}{{$.n}}{{end}} => reviewer-12, reviewer-22
    {{range .none}}a{{else}}empty{{end}} {{range 3}}{{.}}{{end}} => empty 012
    {{range .list}}{{if eq . "a"}}{{continue}}{{end}}{{.}}{{break}}{{end}} => b
    {{$x := 1}}{{range .list}}{{$x = .}}{{$x := 0}}{{end}}{{$x}} => c
    {{range $k, $v := .front}}{{$k}}={{$v}};{{end}} => a=map[b:[true]];z=1.5;
    {{with $all := .}}{{$all.name}}{{end}} {{index .front "a" "b" 0}} {{(index .People 1).Name}} => é true reviewer-2
    {{or .front.nope "none"}} {{and .none (index .none 5)}} {{not .name}} {{lt .n .front.z}} => none [] false false
    {{index .Facts "pr.title"}}{{index .Facts "pr.body"}} => Fix
    {{.name | printf "%s|%-3s|%03d|%+.1f|%x|%%|%q" "a" "b" -5 1.26 255}} => a|b  |-05|+1.3|ff|%|"é"
    {{print 1 2 "a" 3}} {{join .list ", "}} => 1 2a3 a, b, c
    {{plural 1 "one" "ask" "other" "asks"}} {{plural (len .none) "one" "ask" "other" "asks"}} => ask asks
    {{.at}} => 2030-03-04 17:05:06.5 +0000 UTC
    {{.at.Format "2006-01-02T15:04:05.000Z07:00 Month"}} => 2030-03-04T17:05:06.500Z Month
    {{(index .Facts "pr.at").Local.Format "Mon Jan _2 3:04PM MST -0700"}} {{.at.IsZero}} => Tue Mar  5 2:05AM JST +0900 false
"#;

#[test]
fn actions_behave_as_in_go() {
    check(ACTIONS);
}

#[test]
fn a_mistake_fails_at_load_even_in_a_branch_that_is_not_taken() {
    check(
        r#"
        {{if false}}{{.nmae}}{{end}}{{.lst}} => load [.nmae] unknown name `nmae` (did you mean `name`?); load [.lst] …
        {{range .People}}{{.Nam}}{{end}} => load [.Nam] unknown name `Nam` (did you mean `Name`?)
        {{range .list}}{{.name}}{{end}} => load [.name] unknown name `name` (`range` and `with` move the dot; write `$.name`…
        {{index .Facts "pr.titel"}} => load [index .Facts "pr.titel"] unknown name `pr.titel` (did you mean `pr.title`?)
        {{.Facts.pr.title}} => load [.Facts.pr] unknown name `pr` (read a name with dots in it as `index .Facts "pr.title"`)
        {{if true}}{{$x := 1}}{{end}}{{$x}} => load [$x] unknown variable `$x`
        {{.my-name}} => load [-] unexpected `-` in an action (read a name with a dash…
        {{if .n == 1}}{{end}} => load [=] unexpected `=` in an action (there are no operators…
        {{join ", " .list}} => load [join ", " .list] `join` takes a list first…
        {{plural .n "a" "b"}} => load [plural .n "a" "b"] `plural` is not called this way…
        {{printf "%s %s" 1}} => load [printf "%s %s" 1] `printf` is not called this way…
        {{.name.Format "15"}} => load [.name.Format "15"] only a time has `.Format`
        a {{range .list}} b => load [{{range .list}}] this has no `{{end}}`
        {{end}} => load [{{end}}] there is no `if`…
        {{break}} => load [break] `break` cannot be used here
        {{.name => load [{{] this `{{` has no `}}`…
        "#,
    );
}

#[test]
fn a_suggestion_could_stand_where_the_word_does() {
    check(
        r#"
        {{area}} => load [area] unknown word `area` (a value starts with a dot, `.area`; to write two braces…
        {{range .list}}{{area}}{{end}} => load [area] unknown word `area` (a value starts with a dot…
        {{brake}} => load [brake] unknown word `brake` (a value starts with a dot…
        {{range .list}}{{- brake}}{{end}} => load [brake] unknown word `brake` (did you mean `break`?)
        {{range .list}}{{len brake}}{{end}} => load [brake] unknown word `brake` (a value starts with a dot…
        {{if .n}}{{endif}} => load [endif] unknown word `endif` (did you mean `end`?)
        {{name}} => load [name] unknown word `name` (did you mean `.name`?)
        {{with .n}}{{join lst ","}}{{end}} => load [lst] unknown word `lst` (did you mean `$.list`?)
        {{point}} => load [point] unknown word `point` (a value starts with a dot…
        {{pritn 1}} => load [pritn] unknown function `pritn` (did you mean `print`?)
        {{.list | lenn}} => load [lenn] unknown function `lenn` (did you mean `len`?)
        {{rnage .list}} => load [rnage] unknown function `rnage` (did you mean `range`?)
        {{not (rnage .list)}} => load [rnage] unknown function `rnage` (choose from `and`, `or`,…
        {{template "x"}} => load [template] unknown function `template` (one template cannot call another)
        "#,
    );
}

#[test]
fn a_value_that_is_not_there_is_never_printed_as_nothing() {
    check(
        r#"
        {{.front.nope}} => render [.front.nope] `.front.nope` has no value…
        {{printf "%s" .front.a.c}} => render [.front.a.c] `.front.a.c` has no value…
        {{index .list 3}} => render [3] index 3 is outside a list of 3
        {{eq .n "2"}} => render [eq .n "2"] cannot compare an int with a string
        "#,
    );
}

#[test]
fn every_way_to_nest_works_up_to_the_limit_and_is_refused_past_it() {
    for (open, before, middle, after, close) in [
        ("", "{{if 1}}", "x", "{{end}}", ""),
        ("", "{{range 1}}", "x", "{{end}}", ""),
        ("{{", "not (", "1", ")", "}}"),
        ("{{", "", "1", " | not", "}}"),
        ("{{not ", "", ".front", ".a", "}}"),
    ] {
        let refused = |depth| {
            let source = format!("{open}{}{middle}{}{close}", before.repeat(depth), after.repeat(depth));
            outcome(&source).contains("more than 100 levels")
        };
        assert_eq!([98, 101, 20_000].map(refused), [false, true, true], "{before}{middle}{after}");
    }
    assert_eq!(outcome(&format!("{{{{if 0}}}}{}{{{{else}}}}x{{{{end}}}}", "{{else if 0}}".repeat(5000))), "x");
}

#[test]
fn a_render_cannot_grow_without_bound() {
    let doubling = r#"{{$x := "x"}}{{range 100}}{{$x = print $x $x}}{{end}}"#;
    let for_ever = |body: String| format!("{{{{range 9000000000}}}}{body}{{{{end}}}}");
    let comparing = format!("{{{{if eq `{0}` `{0}`}}}}{{{{end}}}}", "x".repeat(1 << 20));
    for source in [doubling.to_owned(), for_ever("x".repeat(10_000)), for_ever(comparing)] {
        assert!(outcome(&source).contains("more than 128 MiB"));
    }
}

#[test]
fn damaged_templates_render_or_get_a_message() {
    let mut rng = fastrand::Rng::with_seed(1);
    let sources: Vec<&str> = ACTIONS.lines().filter_map(|line| Some(line.split_once(" => ")?.0)).collect();
    let noise: Vec<&str> =
        "{{ }} ( ) | . $ $x := = , - \" ` \\ % é 🐱 /* else end 9 .Format index {{end}} ".split(' ').collect();
    let mut refused = 0;
    for _ in 0..8000 {
        let mut source = rng.choice(&sources).unwrap().to_string();
        for _ in 0..rng.u8(1..3) {
            let start = source.floor_char_boundary(rng.usize(..=source.len()));
            let end = source.floor_char_boundary(start + rng.usize(..4));
            source.replace_range(start..end, rng.choice(&noise).unwrap());
        }
        refused += usize::from(outcome(&source).starts_with("load ["));
    }
    assert!((1000..7500).contains(&refused), "{refused}");
}
