//! `sluice service`: have the system keep `sluice serve` running.

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use sluice_engine::daemon::service::Manager;

use super::Context;
use super::values::one_of;
use crate::terminal::print;

/// Have the system keep `sluice serve` running
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluice service install")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a systemd user unit or a launchd agent, and say how to start it
    #[command(after_help = "Example:\n  sluice service install --print")]
    Install {
        /// The cockpit's address, as for `sluice serve`
        #[arg(long, value_name = "ADDRESS")]
        listen: Option<SocketAddr>,
        /// By default, this system's own
        #[arg(long, value_parser = one_of::<Manager>(["systemd", "launchd"]))]
        manager: Option<Manager>,
        /// Print the file and write nothing
        #[arg(long)]
        print: bool,
    },
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let Command::Install { listen, manager, print: only_print } = args.command;
    let listen = listen.into_iter().flat_map(|address| ["--listen".to_owned(), address.to_string()]);
    let arguments: Vec<String> = ["serve".to_owned()].into_iter().chain(listen).collect();
    let manager = manager.unwrap_or(Manager::NATIVE);
    if only_print {
        print(manager.definition(&context.home, &arguments)?.trim_end())?;
    } else {
        let file = manager.install(&context.home, &arguments)?;
        let (start, stop) = (manager.start_command(), manager.stop_command());
        print(format_args!(
            "wrote {}\nStart it, now and at each login:\n  {start}\nStop it:\n  {stop}",
            file.display()
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}
