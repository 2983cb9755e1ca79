//! `sluice serve`: the daemon, with the cockpit beside it.

use std::io::Write;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use jiff::ZonedDateTime;
use sluice_engine::daemon::{Daemon, Notice};
use sluice_engine::process;
use tokio::runtime::{Builder, Handle};

use super::Context;
use crate::terminal::{self, inert, print};
use crate::web::{self, Cockpit};

/// Keep workflows running, and serve the cockpit
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluice serve")]
pub struct Args {
    /// The cockpit's address, on loopback; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value = web::DEFAULT_ADDRESS)]
    listen: SocketAddr,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    // The workers only wait on sockets and timers: sweeps, runs and turns each have a thread of their own.
    let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let served = runtime.block_on(serve(args, context));
    runtime.shutdown_background();
    served.map(|()| ExitCode::SUCCESS)
}

async fn serve(args: Args, context: &Context) -> Result<()> {
    let (stop, daemon) = (process::interruption()?, Daemon::start(&context.home)?);
    let world = daemon.world();
    let cockpit = Cockpit::bind(args.listen, &context.project, move || world.borrow().clone()).await?;
    print(cockpit.url())?;

    let (runtime, stopped) = (Handle::current(), stop.clone());
    let daemon = tokio::task::spawn_blocking(move || runtime.block_on(daemon.run(stopped, Arc::new(say))));
    // Whichever ends first takes the other with it.
    let daemon = async {
        let _stops = stop.clone().drop_guard();
        daemon.await
    };
    let (swept, served) = tokio::join!(daemon, cockpit.serve(stop.clone()));
    swept?;
    served
}

/// A log that cannot be written must not stop the daemon.
fn say(notice: Notice) {
    let line = match notice {
        Notice::Outcome(outcome) => terminal::plan::outcome(&outcome),
        Notice::Started { workflows } => format!("started, with {workflows} workflows on"),
        Notice::Ended(line) => inert(&line),
        Notice::Fault(fault) => format!("warning: {}", inert(&fault.message)),
        Notice::Reloaded => "reloaded the profile".to_owned(),
        Notice::NotReloaded(error) => {
            format!("warning: the edit does not load, so the profile stays as it was\n{}", terminal::plain(&error))
        }
    };
    let _ = writeln!(anstream::stderr(), "{} {line}", ZonedDateTime::now().strftime("%F %T"));
}
