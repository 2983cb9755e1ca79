//! The files decide: what a change makes stale, what restores a run, and what is never lost.

use std::fs;

use super::*;

#[test]
fn an_edit_that_keeps_size_and_time_is_seen_and_a_dry_run_names_it() {
    let sandbox = project(TWO);
    sandbox.write("in", "one").run_p(&[]).exits(0);
    let input = sandbox.project.join("in");
    let time = input.metadata().unwrap().modified().unwrap();
    sandbox.write("in", "one").run_p(&[]).started(&[]);
    sandbox.write("in", "two");
    fs::File::options().write(true).open(&input).unwrap().set_modified(time).unwrap();
    let dry = sandbox.sluice(&["run", "p", "--dry-run"]).exits(0);
    assert_eq!(dry.stdout, "would run  a: in changed\nwould run  b: if what it depends on changes\n");
    sandbox.run_p(&[]).exits(0).started(&["a", "b"]);
    assert!(sandbox.read("out/b.md").contains("two"));
}

#[test]
fn in_a_large_run_each_changed_output_is_seen_wherever_it_stands() {
    let numbers: Vec<u32> = (0..120).collect();
    let sandbox = project(&format!(
        "{{ id = 'a{{{{.n}}}}', matrix.n = {numbers:?}, run = 'echo 1 > a$n', outputs = ['a{{{{.n}}}}'] }},
         {{ id = 'b{{{{.n}}}}', matrix.n = {numbers:?}, depends_on = ['a{{{{.n}}}}'], run = 'cp a$n b$n', outputs = ['b{{{{.n}}}}'] }}"
    ));
    sandbox.run_p(&[]).exits(0);
    sandbox.run_p(&[]).exits(0).started(&[]);
    fs::remove_file(sandbox.project.join("b118")).unwrap();
    sandbox.write("a0", "2").write("a119", "2").run_p(&[]).exits(0).started(&["b0", "b118", "b119"]);
}

#[test]
fn inputs_that_two_nodes_share_are_read_again_after_the_first_has_run() {
    let sandbox = project(
        "{ id = 'a', run = 'cp in src/made', inputs = ['src/**', 'in'], outputs = ['src/made'] },
         { id = 'b', run = 'true', inputs = ['src/**', 'in'], depends_on = ['a'] }",
    );
    sandbox.write("in", "1").run_p(&[]).exits(0).started(&["a", "b"]);
    sandbox.run_p(&[]).exits(0).started(&[]);
}

#[test]
fn a_dry_run_writes_nothing() {
    let sandbox =
        project("{ id = 'a', run = 'touch a', outputs = ['new/a'] }, { id = 'b', run = 'true', approval = 'Go?' }");
    assert_eq!(sandbox.run_p(&["--dry-run"]).exits(0).started(&[]).json()["wouldRun"]["a"], "it has not run yet");
    assert_eq!(sandbox.project.read_dir().unwrap().count(), 1);
    assert_eq!(
        (sandbox.sluice(&["gates", "--json"]).json(), sandbox.sluice(&["status", "--json"]).json()),
        (json!([]), json!([]))
    );
}

#[test]
fn inputs_are_globs_that_leave_out_the_nodes_own_outputs() {
    let sandbox = project(
        "{ id = 'a', run = 'date +%N > src/made.rs', inputs = ['src/*.rs', 'docs', 'none/**'], outputs = ['src/made.rs'] }",
    );
    sandbox.write("src/a.rs", "").run_p(&[]).started(&["a"]);
    sandbox.write("src/deep/b.rs", "").write("src/a.txt", "").run_p(&[]).started(&[]);
    sandbox.write("docs/.deep/é f.md", "").run_p(&[]).started(&["a"]).says("docs/.deep/é f.md changed");
    fs::remove_file(sandbox.project.join("src/a.rs")).unwrap();
    sandbox.run_p(&[]).started(&["a"]).says("src/a.rs changed");
}

#[test]
fn an_input_that_is_saved_while_its_node_runs_leaves_it_stale_and_the_summary_says_so() {
    let sandbox =
        project("{ id = 'a', run = 'cat in > out; test -e again || cat latch', inputs = ['in'], outputs = ['out'] }");
    let latch = sandbox.write("in", "old").latch("latch");
    let mut run = sandbox.spawn(&["run", "p"]);
    let held = latch.reached();
    sandbox.write("in", "new").write("again", "");
    drop(held);
    run.wait().exits(0).says("a: its inputs changed while it ran").says("Continue with: sluice run p");
    sandbox.run_p(&[]).started(&["a"]);
    assert_eq!(sandbox.read("out"), "new");
}

#[test]
fn an_agent_cannot_weaken_its_own_check_in_a_live_run() {
    let sandbox =
        project("{ id = 'a', prompt = 'leave 100; cp weak p/pipeline.toml', verify = 'false', max_resume = 1 }");
    sandbox.write("weak", "node = [{ id = 'a', prompt = 'leave 100' }]");
    sandbox.sluice(&["run", "p"]).exits(1).says("p/pipeline.toml changed during the run");
}

#[test]
fn what_a_person_wrote_is_copied_aside_before_an_agent_overwrites_it() {
    let sandbox = project(TWO);
    sandbox.write("in", "").write("out/a.md", "my notes").run_p(&[]).exits(0);
    assert_eq!(sandbox.read(".sluice/runs/p/attempts/a.1.before/out/a.md"), "my notes");
    sandbox.write("in", "new").write("out/a.md", "my edit");
    sandbox.run_p(&[]).exits(0).says("out/a.md was edited; that version is kept in attempts/a.2.before");
    assert_eq!(sandbox.read(".sluice/runs/p/attempts/a.2.before/out/a.md"), "my edit");
}

#[test]
fn the_manifest_restores_a_run_without_the_store_and_the_artifacts_without_either() {
    let sandbox = project(&format!("{TWO}, {{ id = 'c', run = 'true' }}"));
    let lose_store = || fs::remove_dir_all(sandbox.home.join("state")).unwrap();
    sandbox.write("in", "1").run_p(&[]).exits(0);
    lose_store();
    sandbox.run_p(&[]).exits(0).started(&[]);
    lose_store();
    sandbox.write("in", "2").run_p(&[]).exits(0).started(&["a", "b"]);

    let manifest = ".sluice/runs/p/run-manifest.json";
    sandbox.write(manifest, "{\"version\": 1, \"na").sluice(&["run", "p"]).exits(0).says("damaged").says("nothing ran");
    assert_eq!(sandbox.read(".sluice/runs/p/run-manifest.damaged"), "{\"version\": 1, \"na");
    lose_store();
    sandbox.write(manifest, [0xff, 0, 1]).run_p(&[]).exits(0).started(&["c"]);
    sandbox.write(manifest, "{\"version\": 2}").run_p(&[]).exits(2).says("upgrade sluice");
    assert_eq!(sandbox.read(manifest), "{\"version\": 2}");
}

#[test]
fn a_manifest_from_another_store_is_believed_over_our_own() {
    let sandbox = project(TWO);
    sandbox.write("in", "1").run_p(&[]).exits(0);
    let elsewhere = sandbox.root.join("elsewhere");
    sandbox.write(elsewhere.join("config.toml"), sandbox.read(sandbox.home.join("config.toml"))).write("in", "2");
    sandbox.finish(sandbox.command(&["run", "p", "--json"]).env("SLUICE_HOME", elsewhere)).started(&["a", "b"]);
    let manifest = ".sluice/runs/p/run-manifest.json";
    sandbox.write(manifest, format!("\u{feff}{}", sandbox.read(manifest).replace('\n', "\r\n")));
    sandbox.run_p(&[]).exits(0).started(&[]);
}

#[test]
fn another_runs_artifact_is_neither_adopted_nor_taken_for_our_own() {
    let sandbox = project("");
    sandbox.write(
        "p/pipeline.toml",
        "params.v = {}\nnode = [{ id = 'a', prompt = 'leave 100 \"v: $v\"', outputs = ['a.md'] }]",
    );
    for value in ["v=1", "v=2", "v=1"] {
        sandbox.run_p(&["-p", value]).exits(0).started(&["a"]);
    }
    fs::remove_dir_all(sandbox.home.join("state")).unwrap();
    sandbox.run_p(&["-p", "v=3"]).exits(0).started(&["a"]);
}

#[test]
fn git_sees_only_the_manifest_and_the_reports_and_others_cannot_read_transcripts() {
    let sandbox = project("{ id = 'a', prompt = 'echo said; leave 100' }");
    sandbox.run_p(&[]).exits(0);
    let listed = sandbox
        .finish(&mut sandbox.program("sh", &["-c", "git init -q && git ls-files -o --exclude-standard .sluice"]));
    assert_eq!(listed.stdout, ".sluice/runs/p/reports/a.md\n.sluice/runs/p/run-manifest.json\n");
    let mode =
        std::os::unix::fs::MetadataExt::mode(&sandbox.project.join(".sluice/runs/p/attempts").metadata().unwrap());
    assert_eq!(mode & 0o077, 0);
}

#[test]
fn an_output_may_be_a_folder() {
    let sandbox = project(
        "{ id = 'a', run = 'mkdir -p dist; cp in dist/x', inputs = ['in'], outputs = ['dist'] },
        { id = 'b', run = 'cp dist/x b', depends_on = ['a'], outputs = ['b'] }",
    );
    sandbox.write("in", "1").run_p(&[]).exits(0);
    sandbox.write("in", "2").run_p(&[]).exits(0).started(&["a", "b"]);
}
