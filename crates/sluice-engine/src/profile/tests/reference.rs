//! The schemas and the bundled profile, held against the loader.

use serde_json::Value;
use sluice_core::config::Config;
use sluice_core::gate::GateKind;
use sluice_core::workflow::reference::schema;
use sluice_core::workflow::{Profile, Step};
use toml::de::{DeTable, DeValue};

use super::{MANIFEST, bundled_files, manifest};

pub fn as_json(text: &str) -> Option<Value> {
    fn convert(value: &DeValue) -> Value {
        match value {
            DeValue::String(text) => text.as_ref().into(),
            DeValue::Integer(digits) => i64::from_str_radix(digits.as_str(), digits.radix()).ok().into(),
            DeValue::Float(_) => 0.5.into(),
            DeValue::Boolean(value) => (*value).into(),
            DeValue::Datetime(time) => time.to_string().into(),
            DeValue::Array(items) => items.iter().map(|item| convert(item.get_ref())).collect(),
            DeValue::Table(table) => {
                table.iter().map(|(key, value)| (key.get_ref().to_string(), convert(value.get_ref()))).collect()
            }
        }
    }
    Some(convert(&DeValue::Table(DeTable::parse(text).ok()?.into_inner())))
}

fn bundled() -> Profile {
    crate::profile::load_over(&std::collections::BTreeMap::new(), None, &Config::default()).unwrap()
}

#[test]
fn a_validator_accepts_every_bundled_manifest() {
    let profile = bundled();
    for (file, schema, count) in [
        ("/workflow.toml", schema::workflow(&profile), profile.workflows.len()),
        ("/intent.toml", schema::intent(), profile.intents.len()),
    ] {
        assert!(jsonschema::meta::is_valid(&schema));
        let (validator, manifests) =
            (jsonschema::validator_for(&schema).unwrap(), bundled_files(|path| path.ends_with(file)));
        assert_eq!(manifests.len(), count);
        for (path, text) in manifests {
            validator.validate(&as_json(&text).unwrap()).unwrap_or_else(|error| panic!("{path}: {error}"));
        }
    }
}

#[test]
fn a_validator_refuses_the_slips_that_an_editor_should_show() {
    let validator = jsonschema::validator_for(&schema::workflow(&bundled())).unwrap();
    let accepts = |rest| validator.is_valid(&as_json(&manifest("task", rest).files[MANIFEST]).unwrap());
    assert!(accepts(""));
    for rest in [
        "oder = 1",
        "provider = 'jira'",
        "key = ['task.titel']",
        "trigger.on = ['pushed']",
        "trigger = { on = ['push'], depth = 6 }",
        "limits.cooldown = 'a week'",
        "step = []",
        "step = [{ use = 'session.close' }]",
        "step = [{ use = 'task.verb' }]",
        "step = [{ use = 'notify.self', verb = 'done' }]",
    ] {
        assert!(!accepts(rest), "{rest}");
    }
}

#[test]
fn no_bundled_workflow_posts_unasked_or_spends_without_a_limit() {
    let profile = bundled();
    assert!(profile.broken.is_empty());
    let workflows = profile.workflows.iter().map(|workflow| &workflow.approval);
    for block in workflows.chain(profile.intents.iter().map(|intent| &intent.approval)).chain([&profile.gates.approval])
    {
        let mut releasing = block.rules.iter().filter(|rule| rule.mode.releases());
        assert!(releasing.all(|rule| rule.kinds == Some(vec![GateKind::Plan])));
        assert!(block.mode.is_none_or(|mode| !mode.releases()));
    }
    for workflow in &profile.workflows {
        let waits = workflow.observe || workflow.approval.mode.is_some();
        for step in &workflow.steps {
            let safe = match step {
                Step::TurnStart(_) | Step::Classify(_) => workflow.limits.per_day.is_some(),
                Step::WorkspaceRemove | Step::ItemsResolve { .. } => waits,
                Step::SessionCloseOrphan => !workflow.enabled,
                _ => true,
            };
            assert!(safe, "{}", workflow.name);
        }
    }
}
