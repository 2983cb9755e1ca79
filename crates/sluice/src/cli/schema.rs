//! `sluice schema`: the JSON Schema of `pipeline.toml`.

use std::process::ExitCode;

use anyhow::Result;

use crate::terminal::print_json;

/// Print the JSON Schema of pipeline.toml, for an editor
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluice schema > .sluice/pipeline.schema.json")]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    print_json(&sluice_core::pipeline::schema())?;
    Ok(ExitCode::SUCCESS)
}
