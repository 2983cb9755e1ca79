//! `sluice pipelines`: the pipelines that have a name here.

use std::process::ExitCode;

use anyhow::Result;
use sluice_engine::catalog::{self, Listed};

use super::Context;
use crate::terminal::{inert, print, print_json, print_table};

/// List the pipelines of this project, of your profile and those bundled
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice pipelines\n  sluice pipelines migrate")]
pub struct Args {
    /// Show this pipeline's parameters
    pipeline: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    match &args.pipeline {
        Some(name) => parameters(name, args.json, context)?,
        None if args.json => print_json(&catalog::list(&context.home, &context.project))?,
        None => print_table(
            ["NAME", "FROM", "NEEDS", "SUMMARY"],
            catalog::list(&context.home, &context.project).into_iter().map(row),
        )?,
    }
    Ok(ExitCode::SUCCESS)
}

fn row(listed: Listed) -> [String; 4] {
    let required: Vec<_> =
        listed.params.iter().filter(|param| param.required).map(|param| param.name.as_str()).collect();
    let summary =
        listed.problem.map_or(listed.summary, |_| format!("has problems; see `sluice check {}`", listed.name));
    [listed.name, listed.origin.to_string(), required.join(", "), summary]
}

fn parameters(name: &str, json: bool, context: &Context) -> Result<()> {
    let found = catalog::find(&context.home, &context.project, name)?;
    let (summary, params) = sluice_core::pipeline::load::describe(&found.source)?;
    if json {
        return print_json(&serde_json::json!({ "name": found.name, "summary": summary, "params": params }));
    }
    print(format_args!("{}\n", inert(if summary.is_empty() { &found.name } else { &summary })))?;
    let rows = params.into_iter().map(|param| {
        [param.name, if param.required { "(required)".to_owned() } else { param.value.to_argument() }, param.help]
    });
    print_table(["PARAMETER", "DEFAULT", "HELP"], rows)
}
