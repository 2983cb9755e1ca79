//! `sluice graph`: a pipeline as a picture.

use std::process::ExitCode;

use anyhow::Result;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::pipeline::diagram::{Diagram, MOST_DRAWN};

use super::Context;
use super::selection::Selection;
use crate::terminal::print;

/// Draw a pipeline's graph
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice graph feature\n  sluice graph feature --format svg > feature.svg")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Mermaid)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Mermaid,
    Svg,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let diagram = Diagram::of(&args.selection.check(context)?);
    let too_large =
        || Diagnostic::new(format!("an SVG can show at most {MOST_DRAWN} nodes")).help("use `--format mermaid`");
    print(match args.format {
        Format::Mermaid => diagram.mermaid(),
        Format::Svg => diagram.svg().ok_or_else(|| Problems::from(too_large()))?,
    })?;
    Ok(ExitCode::SUCCESS)
}
