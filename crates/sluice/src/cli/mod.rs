//! The command line: one module per command, each with its arguments and a `run`.

mod backup;
mod branch;
mod check;
mod completions;
mod cost;
mod doctor;
mod eject;
mod events;
mod gates;
mod gc;
mod graph;
mod init;
mod logs;
mod man;
mod mcp;
mod open;
mod outbox;
mod pause;
mod pipelines;
mod plan;
mod profile;
mod report;
mod run;
mod schema;
mod selection;
mod serve;
mod service;
mod status;
mod stop;
mod sweep;
mod take_over;
mod task;
mod turn;
mod units;
mod values;
mod workflows;
mod workspace;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_engine::home::Home;

use crate::terminal::inert_lines;

/// Runs coding agents the way a build system runs compilers, and decides when they should start.
#[derive(Parser)]
#[command(name = "sluice", version, max_term_width = 100)]
#[command(after_help = "Any other word is an intent, to run one turn of by hand: `sluice review acme/api#12`.")]
struct Cli {
    /// Work in this project directory instead of the current one
    #[arg(short = 'C', value_name = "DIR", global = true)]
    directory: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    // Pipelines.
    Run(run::Args),
    Rerun(run::RerunArgs),
    Status(status::Args),
    Logs(logs::Args),
    Stop(stop::Args),
    Diff(branch::DiffArgs),
    Apply(branch::ApplyArgs),
    Report(report::Args),
    Gates(gates::Args),
    Cost(cost::Args),
    Check(check::Args),
    Graph(graph::Args),
    Pipelines(pipelines::Args),
    Init(init::Args),
    Mcp(mcp::Args),
    Doctor(doctor::Args),
    Eject(eject::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    Man(man::Args),
    // Workflows.
    Workflows(workflows::Args),
    Profile(profile::Args),
    Serve(serve::Args),
    Service(service::Args),
    Sweep(sweep::Args),
    Plan(plan::Args),
    Pause(pause::PauseArgs),
    Resume(pause::ResumeArgs),
    Units(units::Args),
    Events(events::Args),
    Gc(gc::Args),
    Backup(backup::Args),
    Open(open::Args),
    Outbox(outbox::Args),
    Task(task::Args),
    Turns(turn::Args),
    TakeOver(take_over::Args),
    Workspace(workspace::Args),
    #[command(external_subcommand)]
    Intent(Vec<String>),
}

/// What every command starts from.
pub struct Context {
    pub home: Home,
    /// The project directory, as an absolute path with no link in it.
    pub project: PathBuf,
    /// What followed `-C`.
    directory: Option<PathBuf>,
}

impl Context {
    /// What a command that is shown for the person to type must give to `-C`.
    fn named_project(&self) -> Option<&std::path::Path> {
        self.directory.as_deref()
    }
}

pub fn main() -> ExitCode {
    dispatch(Cli::parse()).unwrap_or_else(|error| report(&error))
}

fn dispatch(cli: Cli) -> Result<ExitCode> {
    let directory = cli.directory.clone().unwrap_or_else(|| ".".into());
    let project = directory.canonicalize().map_err(|error| {
        Problems::from(Diagnostic::new(format!("cannot use {} as the project directory: {error}", directory.display())))
    })?;
    let context = &Context { home: Home::locate()?, project, directory: cli.directory };
    std::env::set_current_dir(&context.project)?;
    match cli.command {
        // Pipelines.
        Command::Run(args) => run::run(args, context),
        Command::Rerun(args) => run::rerun(args, context),
        Command::Status(args) => status::run(args, context),
        Command::Logs(args) => logs::run(args, context),
        Command::Stop(args) => stop::run(args, context),
        Command::Diff(args) => branch::diff(args, context),
        Command::Apply(args) => branch::apply(args, context),
        Command::Cost(args) => cost::run(args, context),
        Command::Report(args) => report::run(args, context),
        Command::Gates(args) => gates::run(args, context),
        Command::Check(args) => check::run(args, context),
        Command::Graph(args) => graph::run(args, context),
        Command::Pipelines(args) => pipelines::run(args, context),
        Command::Init(args) => init::run(args, context),
        Command::Mcp(args) => mcp::run(args, context),
        Command::Doctor(args) => doctor::run(args, context),
        Command::Eject(args) => eject::run(args, context),
        Command::Man(args) => man::run(args),
        Command::Schema(args) => schema::run(args),
        Command::Completions(args) => completions::run(args),
        // Workflows.
        Command::Workflows(args) => workflows::run(args, context),
        Command::Profile(args) => profile::run(args, context),
        Command::Serve(args) => serve::run(args, context),
        Command::Service(args) => service::run(args, context),
        Command::Sweep(args) => sweep::run(args, context),
        Command::Plan(args) => plan::run(args, context),
        Command::Pause(args) => pause::pause(args, context),
        Command::Resume(args) => pause::resume(args, context),
        Command::Units(args) => units::run(args, context),
        Command::Gc(args) => gc::run(args, context),
        Command::Backup(args) => backup::run(args, context),
        Command::Events(args) => events::run(args, context),
        Command::Open(args) => open::run(args, context),
        Command::Outbox(args) => outbox::run(args, context),
        Command::Task(args) => task::run(args, context),
        Command::Turns(args) => turn::run(args, context),
        Command::Intent(words) => turn::run_intent(&words, &Cli::command(), context),
        Command::TakeOver(args) => take_over::run(args, context),
        Command::Workspace(args) => workspace::run(args, context),
    }
}

/// Runs async work on this thread. A read of the terminal that is still waiting does not hold up the exit.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

/// Shows an error. `Problems` mean bad usage or a bad definition, which is exit status 2.
fn report(error: &anyhow::Error) -> ExitCode {
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let (text, status) = match error.downcast_ref::<Problems>() {
        Some(problems) => (problems.render(true), 2),
        None => (Diagnostic::new(inert_lines(&format!("{error:#}"))).render(true), 1),
    };
    let _ = writeln!(anstream::stderr(), "{text}");
    ExitCode::from(status)
}

#[cfg(test)]
mod tests;
