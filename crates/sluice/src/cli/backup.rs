//! `sluice backup`: a safe copy of the store.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use jiff::ZonedDateTime;
use sluice_engine::store::Store;
use sluice_engine::upkeep;

use super::Context;
use crate::terminal::print;

/// Copy the store, even while it is in use, and print where the copy is
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluice backup ~/backups")]
pub struct Args {
    /// A new file, or a folder to put a dated one in
    path: PathBuf,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let mut file = context.project.join(args.path);
    if file.is_dir() {
        file.push(ZonedDateTime::now().strftime("sluice-%Y%m%d-%H%M%S.db").to_string());
    }
    upkeep::backup(&Store::open(&context.home)?, &file)?;
    print(file.display()).map(|()| ExitCode::SUCCESS)
}
