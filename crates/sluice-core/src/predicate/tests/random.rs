//! Seeded random expressions: sound ones against the `cel` crate's interpreter, and damaged ones against panics.

use cel::parser::PrattParser;
use fastrand::Rng;

use super::*;

/// The ways to write each type. A capital letter after `#` is a hole for a value of that type.
fn forms(ty: char) -> (&'static [&'static str], &'static [&'static str]) {
    match ty {
        'B' => (
            &["true", "false", "pr.mine"],
            &[
                "#B && #B",
                "#B || #B && #B",
                "!(#B)",
                "(#B ? #B : #B)",
                "(#B) == (#B)",
                "#I < #I",
                "#I >= #I",
                "#I == #I",
                "#S != #S",
                "#S <= #S",
                "#S in #L",
                "#I in [#I, #I]",
                "#L == #L",
                "#D > #D",
                "#T <= #T",
                "(#S).contains(#S)",
                "(#S).startsWith(#S)",
                "(#S).endsWith(#S)",
                "(#S).matches('^a|c$')",
                "(#L).all(x, x < #S || #B)",
                "[#I, #I].exists(n, 6 / n > #I)",
                "(#L).exists_one(x, x != #S)",
            ],
        ),
        'I' => (
            &["0", "1", "2", "-3", "pr.size", "9223372036854775807"],
            &[
                "#I + #I",
                "#I - #I",
                "#I * #I",
                "#I / #I",
                "(#I) % (#I)",
                "-(#I)",
                "size(#L)",
                "size(#S)",
                "int(#T)",
                "int(string(#I))",
                "(#B ? #I : #I)",
            ],
        ),
        'S' => (&["''", "'a'", "\"bug\"", "pr.head"], &["#S + #S", "string(#I)", "(#L)[#I]", "(#B ? #S : #S)"]),
        'L' => (&["pr.labels", "['a']"], &["[#S, #S]", "#L + #L"]),
        'D' => (&["duration('90s')", "duration('1h30m')"], &["#D + #D", "(#D - (#D))", "(#T - (#T))"]),
        _ => (
            &["timestamp('2030-01-10T12:00:00Z')", "timestamp('1999-12-31T23:00:00+02:00')"],
            &["#T + #D", "#T - (#D)"],
        ),
    }
}

fn generate(rng: &mut Rng, ty: char, depth: u32) -> String {
    let (leaves, branches) = forms(ty);
    let forms = if depth == 0 || rng.u8(..5) == 0 { leaves } else { branches };
    let form = rng.choice(forms).unwrap();
    let mut parts = form.split('#');
    let start = parts.next().unwrap().to_owned();
    parts.fold(start, |text, part| text + &generate(rng, part.chars().next().unwrap(), depth - 1) + &part[1..])
}

#[test]
fn random_expressions_agree_with_the_cel_interpreter() {
    let (world, mut rng, mut context) = (world(Extension::Marks), Rng::with_seed(1), cel::Context::default());
    let facts = serde_json::json!({"mine": true, "size": 7, "head": "abc", "labels": ["bug", "ui"]});
    // JSON's whole numbers would reach the interpreter unsigned.
    let facts = PrattParser::new().parse(&facts.to_string()).unwrap();
    context.add_variable_from_value("pr", context.resolve(&facts).unwrap());
    let (mut values, mut errors) = (0, 0);
    for _ in 0..4000 {
        let ty = rng.choice(['B', 'B', 'I', 'S']).unwrap();
        let source = generate(&mut rng, ty, 4);
        let compiled = Expression::compile(&text(&source), &world).unwrap_or_else(|e| panic!("{source}: {e}"));
        let expected = context.resolve(&PrattParser::new().parse(&source).unwrap()).ok().map(|value| match value {
            cel::Value::Bool(value) => Value::Bool(value),
            cel::Value::Int(number) => Value::Int(number),
            cel::Value::String(text) => Value::from(&*text),
            other => panic!("{source} gave {other:?}"),
        });
        *if expected.is_some() { &mut values } else { &mut errors } += 1;
        assert_eq!(compiled.evaluate(&world).ok(), expected, "{source}");
    }
    assert!(values > 2000 && errors > 200, "{values} values and {errors} errors");
}

#[test]
fn the_text_of_each_term_means_what_the_term_does() {
    let (world, mut rng) = (world(Extension::Marks), Rng::with_seed(2));
    for _ in 0..1000 {
        let source = [(); 3].map(|()| format!("({})", generate(&mut rng, 'B', 3))).join(" && ");
        for term in predicate(&source).explain(&world) {
            assert_eq!(predicate(&term.text).holds(&world), term.result, "{} in {source}", term.text);
        }
    }
}

#[test]
fn damaged_expressions_compile_or_get_a_message() {
    let (world, mut rng) = (world(Extension::Artifacts), Rng::with_seed(3));
    let noise = "( ) [ ] ! - . , ? : ' \" \\ ` é 🐱 \n // .5 1e9 0x has( front. item in if r' !! -- .map( .all(";
    let noise: Vec<&str> = noise.split(' ').collect();
    let mut compiled = 0;
    for _ in 0..8000 {
        let mut source = generate(&mut rng, 'B', 2);
        for _ in 0..rng.u8(1..4) {
            let start = source.floor_char_boundary(rng.usize(..=source.len()));
            let end = source.floor_char_boundary(start + rng.usize(..3));
            source.replace_range(start..end, rng.choice(&noise).unwrap());
        }
        match Predicate::compile(&text(&source), &world) {
            Ok(predicate) => compiled += predicate.explain(&world).len(),
            Err(problems) => assert!(problems.render(false).contains("--> when:"), "{source}"),
        }
    }
    assert!(compiled > 100, "{compiled}");
}
