//! Damages the bundled files at random. The loader must never panic, and must keep the damage to one workflow.

use fastrand::Rng;
use sluice_core::diagnostic::{Problems, Source};
use sluice_core::workflow::cases;
use sluice_core::workflow::reference::{MANIFEST, STEPS, pages, schema};

use super::reference::as_json;
use super::{Setup, bundled_files};

const VALUES: &[&str] = &[
    "''",
    "'true'",
    "'é'",
    "'delay'",
    "'pr.head'",
    "'1h'",
    "'../x'",
    "'{{'",
    "'task.nudged'",
    "'classify.w.task'",
    "0",
    "-1",
    "9223372036854775807",
    "1e999",
    "true",
    "[]",
    "[[]]",
    "['']",
    "[{}]",
    "{}",
    "{ when = 'true' }",
    "2031-05-17",
];

/// One slip: a line lost, moved, added or given another value, or a character lost or added.
fn damage(rng: &mut Rng, text: &str, keys: &[String]) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).chain([String::new()]).collect();
    let (at, other, value) = (rng.usize(..lines.len()), rng.usize(..lines.len()), rng.choice(VALUES).unwrap());
    match rng.u8(..6) {
        0 => _ = lines.remove(at),
        1 => lines.swap(at, other),
        2 => lines.insert(at, format!("{} = {value}", rng.choice(keys).unwrap())),
        3 => lines[at] = format!("{} = {value}", lines[at].split(" = ").next().unwrap_or_default()),
        slip => {
            let cut = lines[at].floor_char_boundary(rng.usize(..=lines[at].len()));
            match slip {
                4 => lines[at].truncate(cut),
                _ => lines[at].insert(cut, rng.choice("\"'[]{}.\\\n\0é!(".chars().collect::<Vec<_>>()).unwrap()),
            }
        }
    }
    lines.join("\n")
}

fn keys() -> Vec<String> {
    let arguments = STEPS.iter().flat_map(|step| step.arguments).map(|key| key.name.to_owned());
    pages::paths(MANIFEST).into_iter().map(|(path, _)| path).chain(arguments).collect()
}

#[track_caller]
fn assert_explained(problems: &Problems) {
    assert!(!problems.0.is_empty() && problems.0.iter().all(|problem| problem.span.is_some()), "{problems}");
    assert!(problems.render(false).starts_with("error: "));
}

#[test]
fn a_damaged_workflow_is_refused_at_a_place_or_loads_and_fits_the_schema() {
    let (files, keys) = (bundled_files(|path| path.starts_with("workflows/")), keys());
    let folders: Vec<_> = files.keys().filter_map(|path| path.strip_suffix("workflow.toml")).collect();
    let bystander = Setup::default().workflow("bystander", "task", "");
    let validator = jsonschema::validator_for(&schema::workflow(&bystander.profile())).unwrap();
    let (mut loaded, mut refused) = (0, 0);
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let folder = rng.choice(&folders).unwrap();
        let own: Vec<_> = files.iter().filter_map(|(path, text)| Some((path.strip_prefix(folder)?, text))).collect();
        let victim = if rng.bool() { "workflow.toml" } else { rng.choice(&own).unwrap().0 };
        let setup = own.iter().fold(bystander.clone(), |setup, (file, text)| {
            let text = if *file == victim { damage(rng, text, &keys) } else { (*text).clone() };
            setup.file(&format!("workflows/w/{file}"), &text)
        });
        let (profile, text) = (setup.load().unwrap(), &setup.files[super::MANIFEST]);
        assert!(profile.workflow("bystander").is_some(), "seed {seed}");
        match profile.find_workflow("w") {
            Ok(workflow) => {
                loaded += 1;
                validator
                    .validate(&as_json(text).unwrap())
                    .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
                let ran = cases::run(&profile, workflow, &Source::new("t", &setup.files["workflows/w/tests.toml"]));
                ran.err().iter().for_each(assert_explained);
            }
            Err(problems) => {
                refused += 1;
                assert_explained(&problems);
            }
        }
    }
    assert!(loaded > 100 && refused > 100, "{loaded} loaded and {refused} were refused");
}

#[test]
fn any_other_damaged_file_is_refused_at_a_place_or_loads() {
    let files = bundled_files(|path| ["gates.toml", "tasks.toml"].contains(&path) || path.starts_with("intents/"));
    let (paths, keys) = (files.keys().collect::<Vec<_>>(), keys());
    let mut refused = 0;
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let path = rng.choice(&paths).unwrap();
        let setup = Setup { files: files.clone(), ..Setup::default() }.file(path, &damage(rng, &files[*path], &keys));
        let problems = Problems(setup.problems());
        if !problems.0.is_empty() {
            refused += 1;
            assert_explained(&problems);
        }
    }
    assert!(refused > 50, "{refused} were refused");
}
