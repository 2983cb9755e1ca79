//! `sluice serve`: the cockpit.

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use sluice_engine::world::World;

use super::Context;
use crate::terminal::print;
use crate::web::{self, Cockpit};

/// Serve the cockpit
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluice serve")]
pub struct Args {
    /// A loopback address; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value = web::DEFAULT_ADDRESS)]
    listen: SocketAddr,
}

#[tokio::main]
pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let world = World::load(&context.home)?;
    let cockpit = Cockpit::bind(args.listen, &context.project, move || world.clone()).await?;
    print(cockpit.url())?;
    cockpit.serve().await?;
    Ok(ExitCode::SUCCESS)
}
