//! `sluice mcp`: serves pipelines to a chat, on standard input and output.

use std::process::ExitCode;

use anyhow::Result;

use super::{Context, block_on};

/// Serve pipelines to a chat over MCP, on standard input and output
#[derive(clap::Args)]
#[command(after_help = "`sluice init` offers the entry for OpenCode and Claude Code.")]
pub struct Args {}

pub fn run(_: Args, context: &Context) -> Result<ExitCode> {
    block_on(crate::mcp::serve(context.home.clone(), context.project.clone()))?;
    Ok(ExitCode::SUCCESS)
}
