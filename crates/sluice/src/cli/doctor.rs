//! `sluice doctor`: whether everything that sluice depends on is in order.

use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use sluice_engine::doctor::{self, Finding, Verdict};

use super::{Context, block_on};
use crate::terminal::{inert, print, print_json};

/// Check the configuration, and each agent's program, version and log-in. No model is called
#[derive(clap::Args)]
#[command(after_help = "Exits 1 if there is a problem.\n\nExamples:\n  sluice doctor\n  sluice doctor --json")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let findings = block_on(async { Ok(doctor::examine(&context.home, &context.project).await) })?;
    if args.json {
        print_json(&findings)?;
    } else {
        let width = findings.iter().map(|finding| finding.subject.chars().count()).max().unwrap_or(0);
        findings.iter().try_for_each(|finding| show(finding, width))?;
    }
    Ok(ExitCode::from(u8::from(findings.iter().any(|finding| finding.verdict == Verdict::Problem))))
}

fn show(Finding { subject, verdict, text, help }: &Finding, width: usize) -> Result<()> {
    let style: Style = match verdict {
        Verdict::Ok => AnsiColor::Green.on_default(),
        Verdict::Note => AnsiColor::Yellow.on_default(),
        Verdict::Problem => AnsiColor::Red.on_default().bold(),
    };
    print(format_args!("{style}{verdict:7}{style:#}  {:width$}  {}", inert(subject), inert(text)))?;
    help.iter().try_for_each(|help| print(format_args!("{:7}  {:width$}  help: {}", "", "", inert(help))))
}
