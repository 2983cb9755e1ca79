//! `sluice workflows test`: what became of each case.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use sluice_core::diagnostic::Problems;
use sluice_core::workflow::cases::Outcome;
use sluice_engine::profile::Tested;

use crate::terminal::{print, print_json, print_problems};

pub fn report(tested: Vec<Tested>, json: bool) -> Result<ExitCode> {
    let workflows = tested.len();
    let outcomes = tested.into_iter().flat_map(|Tested { workflow, outcomes }| {
        let unloaded = |problems: Problems| vec![Outcome { case: "it loads".to_owned(), failures: problems.0 }];
        outcomes.unwrap_or_else(unloaded).into_iter().map(move |outcome| (workflow.clone(), outcome))
    });
    let outcomes: Vec<_> = outcomes.collect();
    let failed = outcomes.iter().filter(|(_, outcome)| !outcome.failures.is_empty()).count();
    if json {
        let row = |(workflow, Outcome { case, failures }): &(String, Outcome)| {
            let failures: Vec<_> = failures.iter().map(ToString::to_string).collect();
            json!({ "workflow": workflow, "case": case, "passed": failures.is_empty(), "failures": failures })
        };
        print_json(&outcomes.iter().map(row).collect::<Vec<_>>())?;
    } else {
        let passed = outcomes.len() - failed;
        if failed > 0 {
            print_problems(&Problems(outcomes.into_iter().flat_map(|(_, outcome)| outcome.failures).collect()));
        }
        print(format_args!(
            "{passed} passed and {failed} failed, in {workflows} workflow{}",
            if workflows == 1 { "" } else { "s" }
        ))?;
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
