//! The limits of predicates and templates, each passed under a cap on memory and on processor time.

use crate::sandbox::{Ran, Sandbox};

fn run(key: &str, text: &str) -> Ran {
    let work = if key == "prompt" { "" } else { "run = 'true'" };
    let agent = "defaults.agent = 'it'\nagents.it = { kind = 'command', command = ['true'] }";
    let pipeline = format!("{agent}\n[[node]]\nid = 'a'\n{work}\n{key} = '{text}'");
    Sandbox::new().write("p/pipeline.toml", pipeline).capped(&["run", "p"])
}

#[test]
fn a_predicate_past_a_limit_is_refused_by_name() {
    run("when", &"true && ".repeat(100_000)).exits(2).says("at most 256 KiB");
    let endless = format!("{}\"{}\" != \"\"{}", "[1, 2, 3].all(x, ".repeat(30), "x".repeat(1000), ")".repeat(30));
    run("when", &vec![endless; 100].join(" && ")).exits(1).says("more than 20000000 steps");
}

#[test]
fn a_predicate_may_be_all_patterns() {
    run("when", &format!("true{}", r#" || "a".matches("\\w{9}")"#.repeat(3000))).exits(0);
}

#[test]
fn a_template_past_its_limit_is_refused_by_name() {
    for template in [
        r#"{{$x := "x"}}{{range 100}}{{$x = print $x $x}}{{end}}"#.to_owned(),
        format!("{{{{range 9000000000}}}}{}{{{{end}}}}", "x".repeat(10_000)),
        format!("{{{{printf \"{}\"{}}}}}", "%999.999f".repeat(200_000), " 1".repeat(200_000)),
    ] {
        run("prompt", &template).exits(1).says("more than 128 MiB");
    }
}
