//! Times predicates beside the `cel` crate's interpreter, and a template: `cargo bench -p sluice-core`.

use std::hint::black_box;
use std::time::Instant;

use sluice_core::diagnostic::{Diagnostic, Source};
use sluice_core::document::Text;
use sluice_core::predicate::{Declaration, Expression, Predicate, Scope, Type, Value};
use sluice_core::template::{Shape, Template};

const ROUNDS: u32 = 200_000;

const FACTS: [(&str, Type, &str); 8] = [
    ("state", Type::String, "'OPEN'"),
    ("mine", Type::Bool, "true"),
    ("draft", Type::Bool, "false"),
    ("size", Type::Int, "120"),
    ("labels", Type::List, "['bug', 'ui', 'ready']"),
    ("idle_for", Type::Duration, "duration('50h')"),
    ("opened", Type::Timestamp, "timestamp('2030-01-01T00:00:00Z')"),
    ("pushed", Type::Timestamp, "timestamp('2030-01-09T00:00:00Z')"),
];

/// All are true, so that neither side stops early.
const PREDICATES: [&str; 4] = [
    "pr.state == 'OPEN' && pr.mine && !pr.draft",
    "pr.mine && pr.idle_for > duration('48h') && pr.state in ['OPEN', 'CLOSED']",
    "pr.size < 500 && pr.labels.exists(label, label.startsWith('rea'))",
    "pr.opened > timestamp('1970-01-01T00:00:00Z') && pr.pushed - pr.opened > duration('24h')",
];

struct Facts;

impl Scope for Facts {
    fn lookup(&self, name: &str) -> Result<Option<Declaration>, Diagnostic> {
        let slot = FACTS.iter().position(|(fact, ..)| name.strip_prefix("pr.") == Some(fact));
        Ok(slot.map(|slot| Declaration::new(slot, FACTS[slot].1)))
    }

    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}

fn text(source: &str) -> Text {
    Text::whole(Source::new("bench", source))
}

/// The best of three, in nanoseconds a call.
fn time(call: impl Fn() -> bool) -> f64 {
    let once = |_| {
        let start = Instant::now();
        assert!((0..ROUNDS).all(|_| call()));
        start.elapsed().as_secs_f64() * 1e9 / f64::from(ROUNDS)
    };
    (0..3).map(once).fold(f64::MAX, f64::min)
}

fn main() {
    let constant = |source| Expression::compile(&text(source), &Facts).unwrap().evaluate(&Vec::new()).unwrap();
    let row = Vec::from(FACTS.map(|(_, _, source)| constant(source)));
    let mut context = cel::Context::default();
    let map = format!("{{{}}}", FACTS.map(|(name, _, source)| format!("'{name}': {source}")).join(", "));
    context.add_variable_from_value("pr", cel::Program::compile(&map).unwrap().execute(&context).unwrap());

    println!("{:>9} {:>9} {:>6}", "sluice", "cel", "ratio");
    for source in PREDICATES {
        let (ours, theirs) =
            (Predicate::compile(&text(source), &Facts).unwrap(), cel::Program::compile(source).unwrap());
        let ours = time(|| black_box(&ours).holds(black_box(&row)) == Ok(true));
        let theirs = time(|| black_box(&theirs).execute(black_box(&context)) == Ok(true.into()));
        println!("{ours:>6.0} ns {theirs:>6.0} ns {:>6.1}  {source}", theirs / ours);
    }

    let source = "specs/{{.feature}}/{{.platform}}/plan.md";
    let shape = Shape::record([("feature", Shape::Scalar), ("platform", Shape::Scalar)]);
    let template = Template::compile(&text(source), &shape).unwrap();
    let data = Value::map([("feature", "login".into()), ("platform", "ios".into())]);
    println!("{:>6.0} ns to render {source}", time(|| black_box(&template).render(&data).is_ok()));
}
