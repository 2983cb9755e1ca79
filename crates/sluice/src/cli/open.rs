//! `sluice open`: the cockpit, in the user's browser.

use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context as _, Result, ensure};
use jiff::Timestamp;
use sluice_core::diagnostic::{Diagnostic, Problems};

use super::Context;
use crate::terminal::print;
use crate::web::token::{self, Token};

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

/// Open the cockpit in a browser
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice open\n  sluice open --print")]
pub struct Args {
    /// Print its URL, with the token, instead
    #[arg(long)]
    print: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    sluice_engine::gate::require_person("open the cockpit")?;
    let stopped = || Problems::from(Diagnostic::new("the cockpit is not running").help("start it with `sluice serve`"));
    let (address, token) = (token::announced(&context.home).ok_or_else(stopped)?, Token::of(&context.home)?);
    if args.print {
        print(token.url(address))?;
        return Ok(ExitCode::SUCCESS);
    }
    let failed = || format!("{OPENER} could not open a browser; `sluice open --print` gives the URL");
    let url = token.brief_url(address, Timestamp::now());
    ensure!(Command::new(OPENER).arg(url).stdin(Stdio::null()).status().with_context(failed)?.success(), failed());
    Ok(ExitCode::SUCCESS)
}
