//! The bundled pipelines that change code, with a script for an agent.

use crate::repository::dispatched;
use crate::sandbox::Sandbox;

#[test]
fn migrate_survives_two_kills_and_then_takes_one_more_file() {
    let names: Vec<String> = (0..200).map(|number| format!("src/{}/file {number}.py", number % 7)).collect();
    let sandbox = Sandbox::repository(&names.iter().map(|name| (&**name, "import old\n")).collect::<Vec<_>>());
    // One kill finds its agent half done, and the other finds it done but not yet merged.
    sandbox.write("notes", "uncommitted").script_agent(
        r#"crash_at() { case $file in *" $1.py") mkdir ~/"crashed-$1" && kill -9 "$(cat ~/pid)" && exit ;; esac; }
           echo 'import new' > "$file"; crash_at 100; done_with; echo "$file" >> ~/done; crash_at 53"#,
    );
    let before = sandbox.checkout();
    let migrate = |files: &str| {
        let start =
            ["-c", r#"echo $$ > ~/pid; exec "$@""#, "sh", env!("CARGO_BIN_EXE_sluice"), "run", "migrate", "--json"];
        let params = ["-p", "change=Use new.", "-p", "test=! grep -r old src", "-p", files, "--name", "m"];
        sandbox.finish(sandbox.program("sh", &start).args(params))
    };
    let statuses = [(); 3].map(|()| migrate("files=src/**/*.py").status);
    assert_eq!(statuses, [None, None, Some(0)]);

    assert_eq!(sandbox.sh("git branch --format='%(refname:short)'"), "main\nsluice/m");
    assert_eq!(sandbox.sh("git grep -l 'import new' sluice/m").lines().count(), 200);
    assert_eq!(sandbox.sh("git log --format=%s --grep=^migrate- sluice/m").lines().count(), 200);
    assert_eq!(sandbox.sh("sort ~/done | uniq -d"), "");
    assert_eq!((sandbox.checkout(), sandbox.worktree_count()), (before, 0));

    sandbox.write("one.py", "import old\n");
    assert_eq!(dispatched(&migrate("files=src/**/*.py,one.py").exits(0)), "list migrate-one.py test");
    sandbox.sluice(&["apply", "m"]).exits(0).says("201 files");
    assert_eq!(sandbox.read("one.py"), "import new\n");
}

#[test]
fn implement_builds_tasks_apart_and_reviews_until_clean() {
    let sandbox = Sandbox::repository(&[("README", "")]);
    sandbox.script_agent(
        r#"for report in $(echo "$prompt" | grep -o '\.sluice/runs/[^`]*\.md' | grep -v "$SLUICE_OUTPUT"); do
             test -s "$report" || exit
           done
           echo "$SLUICE_NODE" >> ~/order
           case $SLUICE_NODE in
             plan) done_with 'tasks: [{id: a, work: Write a.}, {id: b, work: Write b.}]' ;;
             task-*) echo "$SLUICE_NODE" > "$SLUICE_NODE.txt"; done_with ;;
             integrate) cat task-a.txt task-b.txt > all && echo bug >> all && done_with ;;
             review) done_with "must_fix: $(grep -c bug all)" ;;
             address) grep -v bug all > fixed; mv fixed all; done_with ;;
           esac"#,
    );
    let implement = || {
        sandbox.sluice(&[
            "run",
            "implement",
            "-p",
            "goal=Add a and b.",
            "-p",
            "test=test -e README",
            "--name",
            "i",
            "--json",
        ])
    };
    implement().exits(0);
    assert_eq!(sandbox.sh("grep -v task- ~/order"), "plan\nintegrate\nreview\naddress\nreview");
    assert_eq!(sandbox.sh("git show sluice/i:all; git status -s"), "task-a\ntask-b");
    assert_eq!(dispatched(&implement().exits(0)), "");
    sandbox.sluice(&["apply", "i"]).exits(0);
    assert_eq!(dispatched(&implement().exits(0)), "");
}

#[test]
fn fix_works_in_place_until_the_command_passes() {
    let sandbox = Sandbox::repository(&[("count", "0\n")]);
    sandbox.script_agent("echo $(($(cat count) + 1)) > count; done_with");
    let fix = || sandbox.sluice(&["run", "fix", "-p", "test=cat count; grep -q 2 count", "--json"]).exits(0);
    assert_eq!((&*dispatched(&fix()), &*sandbox.read("count")), ("fix test", "2\n"));
    assert_eq!(dispatched(&fix()), "test");
    sandbox.write("count", "1\n");
    assert_eq!((&*dispatched(&fix()), &*sandbox.read("count")), ("fix test", "2\n"));
}
