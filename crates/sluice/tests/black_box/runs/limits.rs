//! Each stated limit, passed under a cap on memory and on processor time.

use super::*;

#[test]
fn a_definition_past_a_limit_is_refused_by_name() {
    let hundred = format!("{:?}", (0..100).collect::<Vec<_>>());
    let cases = [
        (
            format!(
                "{{ id = '{{{{.a}}}}-{{{{.b}}}}-{{{{.c}}}}-{{{{.d}}}}', run = 'true', matrix = {{ a = {hundred}, b = {hundred}, c = {hundred}, d = {hundred} }} }}"
            ),
            "200,000",
        ),
        (format!("{{ id = 'a', run = '{}' }}", "x".repeat(64 << 20)), "64 MiB"),
        (format!("{{ id = 'a', run = 'true', when = '{}true{}' }}", "(".repeat(100_000), ")".repeat(100_000)), "100"),
        (format!("{{ id = 'a', prompt = '{}{}' }}", "{{if true}}".repeat(20_000), "{{end}}".repeat(20_000)), "100"),
        (
            "{ id = 'a', run = 'true', depends_on = ['b'] }, { id = 'b', run = 'true', depends_on = ['a'] }".to_owned(),
            "cycle",
        ),
    ];
    for (nodes, limit) in cases {
        let ran = project(&nodes).capped(&["run", "p"]).exits(2).says(limit);
        assert!(ran.stderr.len() < 4000, "{limit}: the message has {} bytes", ran.stderr.len());
    }
}

#[test]
fn front_matter_that_is_huge_deep_or_explosive_falls_short_with_its_cause() {
    let aliases: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let cases = [
        (format!("note: {}", "x".repeat(2 << 20)), "1 MiB"),
        (format!("deep: {}{}", "[".repeat(100_000), "]".repeat(100_000)), "a.md: line"),
        (format!("a0: &a0 [x]\n{aliases}"), "a.md: line"),
    ];
    for (front, cause) in cases {
        let sandbox = project("{ id = 'a', prompt = 'cp written a.md', outputs = ['a.md'], max_resume = 0 }");
        sandbox
            .write("written", format!("---\nstatus: complete\n{front}\n---\n"))
            .capped(&["run", "p"])
            .exits(1)
            .says(cause);
    }
}

#[test]
fn an_artifact_may_be_larger_than_memory() {
    let sandbox =
        project("{ id = 'a', prompt = 'leave 100; dd if=/dev/null of=a.md bs=1048576 seek=150', outputs = ['a.md'] }");
    let script = ["-c", "ulimit -d 100000; exec \"$0\" run p", env!("CARGO_BIN_EXE_sluice")];
    sandbox.finish(&mut sandbox.program("sh", &script)).exits(0);
}
