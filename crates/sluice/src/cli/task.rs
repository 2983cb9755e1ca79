//! `sluice task`: capture tasks, look at them and move them.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::Parser;
use jiff::ZonedDateTime;
use jiff::tz::TimeZone;
use sluice_core::diagnostic::{Diagnostic, Problems, Source};
use sluice_core::task::Task;
use sluice_core::workflow::tasks::Tasks;
use sluice_engine::home::read_source;
use sluice_engine::profile;
use sluice_engine::store::Store;
use sluice_engine::task::capture::{NewTask, Writer};
use sluice_engine::task::verb::{Order, Outcome};
use sluice_engine::task::view::{self, TaskDetail, TaskRow};
use sluice_engine::task::{self, caller};
use sluice_engine::world::World;

use super::Context;
use super::values::assignment;
use crate::terminal::{figures, inert, inert_lines, print, print_json, print_table};

/// Capture, list and move tasks
#[derive(clap::Args)]
#[command(after_help = "Any other word is a verb of tasks.toml; `sluice task verbs` lists them.

Examples:
  sluice task new --title \"Renew the certificate\" --prop priority=high
  sluice task schedule t-3f9a --until 2031-06-01
  sluice task done t-3f9a")]
pub struct Args {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Capture a task in the inbox, and print its id
    #[command(after_help = "Example:\n  sluice task new --title \"Add paging\" --repo acme/api --brief-file paging.md")]
    New {
        #[arg(long)]
        title: String,
        /// A file with its notes, which a turn on the task gets to read
        #[arg(long, value_name = "FILE")]
        brief_file: Option<PathBuf>,
        /// Set a property; may be repeated
        #[arg(long = "prop", value_name = "NAME=VALUE", value_parser = assignment)]
        props: Vec<(String, String)>,
        /// The repository that its work is in
        #[arg(long, value_name = "OWNER/REPO")]
        repo: Option<String>,
    },
    /// Capture a task for each line of a file, or none if a line is wrong
    #[command(after_help = "Example of a line:\n  {\"title\": \"Add paging\", \"props\": {\"priority\": \"high\"}}")]
    Import { file: PathBuf },
    /// List the open tasks
    #[command(after_help = "Example:\n  sluice task list --all --json")]
    List {
        /// Include the closed ones
        #[arg(long)]
        all: bool,
    },
    /// Show a task with its items, turns and gates
    #[command(after_help = "Example:\n  sluice task show t-3f9a")]
    Show { id: String },
    /// Write a property; an empty value unsets it
    #[command(after_help = "Example:\n  sluice task set t-3f9a due 2031-06-01")]
    Set {
        id: String,
        prop: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// List the verbs and their arguments
    #[command(after_help = "Example:\n  sluice task verbs")]
    Verbs,
    #[command(external_subcommand)]
    Verb(Vec<String>),
}

/// Run a verb on a task; `sluice task verbs` says which arguments each takes
#[derive(Parser)]
#[command(after_help = "Example:\n  sluice task hand-to t-3f9a --on github:reviewer-1 --resurface +3d")]
struct VerbArgs {
    id: String,
    /// When a scheduled task returns: YYYY-MM-DD, RFC 3339, or from now as in +2d
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    /// Return it when something happens on one of its units
    #[arg(long, alias = "on_activity", value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    on_activity: Option<String>,
    /// The people it waits on, with commas between them
    #[arg(long, value_name = "PEOPLE")]
    on: Option<String>,
    /// When to look at it again
    #[arg(long, value_name = "DATE")]
    resurface: Option<String>,
    /// The contexts or the area
    #[arg(long, value_name = "VALUE")]
    set: Option<String>,
    /// The time you promise it by; empty clears the promise
    #[arg(long, value_name = "TIME")]
    by: Option<String>,
    /// The other task
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Args { json, command }: Args, context: &Context) -> Result<ExitCode> {
    let store = &mut Store::open(&context.home)?;
    let rules = || profile::tasks(&context.home);
    let show = |task: Task| if json { print_json(&TaskRow::from(task)) } else { print(task.unit()) };
    match command.unwrap_or(Command::List { all: false }) {
        Command::New { title, brief_file, props, repo } => {
            let notes = brief_file.map(|file| read(&file)).transpose()?.map(|source| source.text.clone());
            let props = props.into_iter().map(|(name, text)| (name, text.into())).collect();
            let new = NewTask { title, notes: notes.unwrap_or_default(), repo: repo.unwrap_or_default(), props };
            show(writer(&rules()?).capture(store, new)?)?;
        }
        Command::Import { file } => match writer(&rules()?).import(store, &read(&file)?)? {
            made if json => print_json(&made.into_iter().map(TaskRow::from).collect::<Vec<_>>())?,
            made if made.is_empty() => print("The file has no task.")?,
            made => print(made.iter().map(Task::unit).collect::<Vec<_>>().join("\n"))?,
        },
        Command::Set { id, prop, value } => show(writer(&rules()?).set(store, &id, &prop, &value)?)?,
        Command::List { all } => match view::list(store, all)? {
            tasks if json => print_json(&tasks)?,
            tasks if tasks.is_empty() => print("No tasks. Capture one with `sluice task new --title TITLE`.")?,
            tasks => {
                print_table(["ID", "STATE", "TITLE"], tasks.into_iter().map(|row| [row.id, row.state, row.title]))?
            }
        },
        Command::Show { id } if json => print_json(&view::detail(store, &id)?)?,
        Command::Show { id } => print(describe(view::detail(store, &id)?))?,
        Command::Verbs => list_verbs(rules()?, json)?,
        Command::Verb(words) => run_verb(&words, json, store, context)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn writer(rules: &Tasks) -> Writer<'_> {
    Writer { rules, actor: caller(), now: ZonedDateTime::now() }
}

fn run_verb(words: &[String], json: bool, store: &mut Store, context: &Context) -> Result<()> {
    let (verb, world) = (words.first().map_or("", String::as_str), World::load(&context.home)?);
    world.profile.tasks.verb(verb).map_err(Problems::from)?;
    let args = VerbArgs::parse_from([format!("sluice task {verb}")].iter().chain(words.iter().skip(1)));
    let named = [
        ("until", args.until),
        ("on_activity", args.on_activity),
        ("on", args.on),
        ("resurface", args.resurface),
        ("set", args.set),
        ("by", args.by),
        ("task", args.task),
    ];
    let given: Vec<_> = named.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?))).collect();
    let (outcome, task) = world.write(store, |scene| {
        let order = Order::typed(scene, verb, &args.id, &given, caller())?;
        Ok((order.run(scene, None)?, task::find(scene.db, &order.task)?))
    })?;
    let unit = task.unit();
    match (outcome, &task.merged_into) {
        _ if json || args.json => print_json(&TaskRow::from(task)),
        (Outcome::Proposed(gate), _) => print(format_args!("{unit}: `{verb}` waits at gate {gate}")),
        (Outcome::Changed, Some(survivor)) => print(format_args!("{unit} is merged into task:{survivor}")),
        (Outcome::Changed, None) => print(format_args!("{unit} {}", task.state)),
        (Outcome::Unchanged, _) => print(format_args!("{unit} {} (nothing changed)", task.state)),
    }
}

fn list_verbs(rules: Tasks, json: bool) -> Result<()> {
    let verbs = rules.verbs.into_iter().map(|verb| {
        let flags = verb.arguments().iter().filter(|name| **name != "each");
        let flags: Vec<_> = flags.map(|name| format!("--{}", name.replace('_', "-"))).collect();
        (verb, flags)
    });
    if json {
        let rows = verbs.map(|(verb, flags)| {
            serde_json::json!({ "name": verb.name, "summary": verb.summary, "from": verb.from, "to": verb.to, "arguments": flags })
        });
        return print_json(&rows.collect::<Vec<_>>());
    }
    print_table(["VERB", "ARGUMENTS", "DOES"], verbs.map(|(verb, flags)| [verb.name, flags.join(" "), verb.summary]))
}

fn describe(task: TaskDetail) -> String {
    let zone = &TimeZone::system();
    let mut lines = vec![("state".to_owned(), task.row.state), ("repo".to_owned(), task.repo)];
    lines.extend(task.row.props.into_iter().map(|(name, value)| (name, figures::property(&value, zone))));
    let mut add =
        |name: &str, values: Vec<String>| lines.extend(values.into_iter().map(|text| (name.to_owned(), text)));
    let activity = task.wakes_on_activity.then(|| "on activity".to_owned());
    add("returns", task.wake_until.map(|time| figures::minute(time, zone)).into_iter().chain(activity).collect());
    add("holds", task.units);
    add("related", task.related);
    add("merged into", task.merged_into.into_iter().collect());
    add("merged in", task.merged);
    let items = task.items.into_iter().map(|item| match item.ask.resolution {
        Some(resolution) => format!("{} ({resolution})", item.ask.summary),
        None if item.ask.waits_on.is_empty() => item.ask.summary,
        None => format!("{} (waits on {})", item.ask.summary, item.ask.waits_on.join(", ")),
    });
    add("item", items.collect());
    add("turn", task.turns.iter().map(|turn| format!("{} {}  {}", turn.key(), turn.state, turn.outcome)).collect());
    add("gate", task.gates.into_iter().map(|gate| format!("{}  {}", gate.id, gate.ask)).collect());
    let fields = lines.iter().filter(|(_, text)| !text.is_empty());
    let fields: String = fields.map(|(name, text)| format!("\n  {name:11} {}", inert(text).trim_end())).collect();
    let text =
        format!("task:{}  {}{fields}\n\n{}", task.row.id, inert(&task.row.title), inert_lines(task.notes.trim()));
    text.trim_end().to_owned()
}

fn read(file: &Path) -> Result<Arc<Source>, Problems> {
    Ok(read_source(file)?.ok_or_else(|| Diagnostic::new(format!("there is no file {}", file.display())))?)
}
