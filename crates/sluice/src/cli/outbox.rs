//! `sluice outbox`: the posts that wait to go out in the user's name.

use std::fmt::Write as _;
use std::io::{IsTerminal, Read, Write};
use std::process::{Command as Program, ExitCode};

use anyhow::{Context as _, Result, ensure};
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::draft::delivery::Status;
use sluice_engine::outbox::view::{self, DraftView};
use sluice_engine::outbox::{self, decide};
use sluice_engine::store::Store;
use sluice_engine::world::World;

use super::Context;
use crate::terminal::{inert, inert_lines, is_yes, print, print_json, print_table};

/// List the posts that wait for your approval, or decide one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice outbox show 3\n  sluice outbox edit 3\n  sluice outbox approve 3")]
pub struct Args {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    /// Also list the drafts that were sent or dropped
    #[arg(long)]
    all: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the drafts
    List {
        /// Also those that were sent or dropped
        #[arg(long)]
        all: bool,
    },
    /// Show a draft exactly as it will be posted
    Show { id: i64 },
    /// Show a draft, ask, and post it
    Approve {
        id: i64,
        /// Post this text instead; - reads it from standard input
        #[arg(long, allow_hyphen_values = true)]
        text: Option<String>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Change a draft's text in $VISUAL or $EDITOR
    Edit {
        id: i64,
        /// Use this text and open no editor; - reads it from standard input
        #[arg(long, allow_hyphen_values = true)]
        text: Option<String>,
    },
    /// Try a failed draft again, after looking whether it was posted
    Retry { id: i64 },
    /// Drop a draft
    Discard { id: i64 },
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (world, mut store) = (World::load(&context.home)?, Store::open(&context.home)?);
    let look = |store: &Store, id| world.read(store, |scene| view::show(scene, id));
    let draft = match args.command.unwrap_or(Command::List { all: false }) {
        Command::List { all } => {
            return list(world.read(&store, |scene| view::list(scene, all || args.all))?, args.json);
        }
        Command::Show { id } => {
            let draft = look(&store, id)?;
            if args.json { print_json(&draft) } else { print(describe(&draft)) }?;
            return Ok(ExitCode::SUCCESS);
        }
        Command::Approve { id, text, yes } => {
            let (seen, text) = (look(&store, id)?, text.map(given).transpose()?);
            let (version, text) = (Some(&*seen.version), text.as_deref());
            if !yes {
                // The rehearsal refuses what cannot be approved before anyone is asked, and shows the text as it will be.
                let approved = store.rehearse(|db| {
                    let scene = world.scene(db);
                    view::of(scene, decide::approve(scene, id, version, text)?)
                })?;
                if !confirm(&DraftView { text: approved.text, mentions: approved.mentions, ..seen.clone() })? {
                    print(format_args!("draft {id} is unchanged"))?;
                    return Ok(ExitCode::FAILURE);
                }
            }
            world.write(&mut store, |scene| decide::approve(scene, id, version, text))?
        }
        Command::Edit { id, text } => {
            let seen = look(&store, id)?;
            let save = |store: &mut Store, text: &str| {
                world.write(store, |scene| decide::edit(scene, id, Some(&seen.version), text))
            };
            match text {
                None if seen.editable => in_editor(&seen, |text| save(&mut store, text))?,
                None => save(&mut store, &seen.text)?,
                Some(text) => save(&mut store, &given(text)?)?,
            }
        }
        Command::Retry { id } => world.write(&mut store, |scene| decide::retry(scene, id))?,
        Command::Discard { id } => world.write(&mut store, |scene| decide::discard(scene, id))?,
    };
    if let (Status::Queued | Status::Sending, Some(service)) = (draft.progress.status, draft.post.service())
        && let Err(error) = super::block_on(outbox::deliver_to(&world, &mut store, service))?
    {
        let why = inert(&format!("{error:#}"));
        writeln!(
            anstream::stderr(),
            "It cannot be posted from here: {why}\n`sluice serve` or `sluice sweep` posts it."
        )?;
    }
    let draft = look(&store, draft.id)?;
    if args.json { print_json(&draft) } else { print(standing(&draft)) }?;
    Ok(if draft.status == Status::Failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn list(drafts: Vec<DraftView>, json: bool) -> Result<ExitCode> {
    let row = |draft: DraftView| {
        let gist = [&draft.reason, &draft.text, &draft.why].into_iter().find(|text| !text.is_empty());
        let gist = format!("{:.70}", gist.and_then(|text| text.lines().next()).unwrap_or_default());
        [draft.id.to_string(), draft.status.to_string(), draft.delivery.to_string(), draft.target, gist]
    };
    match drafts {
        drafts if json => print_json(&drafts)?,
        drafts if drafts.is_empty() => print("The outbox is empty.")?,
        drafts => print_table(["ID", "STATUS", "DELIVERY", "ON", "ABOUT"], drafts.into_iter().map(row))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn standing(draft: &DraftView) -> String {
    let detail = draft.url.as_ref().unwrap_or(&draft.reason);
    inert(format!("draft {} is {}: {detail}", draft.id, draft.status).trim_end_matches([':', ' ']))
}

fn describe(draft: &DraftView) -> String {
    let mentions: Vec<_> =
        draft.mentions.iter().map(|person| format!("{} as @{{{}}}", person.name, person.key)).collect();
    let effects: Vec<_> = draft.effects.iter().map(ToString::to_string).collect();
    let mut page = standing(draft);
    for (heading, value) in [
        ("Posts", format!("{} on {}", draft.action, draft.target)),
        ("Title", draft.push.iter().filter(|push| push.base.is_some()).map(|push| &*push.title).collect()),
        ("From", draft.group.clone()),
        ("Why", draft.why.clone()),
        ("Mentions", mentions.join(", ")),
        ("Effects", effects.join(", ")),
        ("Goes at", draft.release_at.map(|time| format!("{time:.0}, unless you act")).unwrap_or_default()),
    ] {
        if !value.is_empty() {
            let _ = write!(page, "\n{heading:9} {}", inert(&value));
        }
    }
    // A margin on every line of outside text, so that none of it can pass for a heading.
    let mut quote = |heading: &str, text: &str| {
        if !text.is_empty() {
            let lines = inert_lines(&text.replace('\t', "    ")).replace('\n', "\n│ ");
            let _ = write!(page, "\n\n{}\n│ {lines}", inert(heading));
        }
    };
    quote("Text", &draft.text);
    for comment in &draft.comments {
        quote(&format!("On {}:{}", comment.path, comment.line), &comment.text);
    }
    draft.push.iter().for_each(|push| quote("Commits", &push.diff));
    page
}

fn confirm(draft: &DraftView) -> Result<bool> {
    let mut screen = anstream::stderr();
    write!(screen, "{}\n\nPost it in your name? [y/N] ", describe(draft))?;
    let mut answer = String::new();
    if std::io::stdin().read_line(&mut answer)? == 0 && !std::io::stdin().is_terminal() {
        writeln!(screen)?;
        return Err(Problems::from(Diagnostic::new("nobody is there to answer").help("approve with --yes")).into());
    }
    Ok(is_yes(&answer))
}

fn given(text: String) -> Result<String> {
    if text != "-" {
        return Ok(text);
    }
    let mut read = String::new();
    std::io::stdin().read_to_string(&mut read).context("cannot read the text from standard input")?;
    Ok(read.trim_end().to_owned())
}

/// Lets the user edit the text and hands it to `save`. If that refuses it, the file is kept.
fn in_editor<T>(draft: &DraftView, save: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let mut file = tempfile::Builder::new().prefix(&format!("draft-{}-", draft.id)).suffix(".md").tempfile()?;
    writeln!(file, "{}", draft.text)?;
    let editor = r#"eval "${VISUAL:-${EDITOR:-vi}}" '"$1"'"#;
    let status = Program::new("sh").args(["-c", editor, "sh"]).arg(file.path()).status()?;
    ensure!(status.success(), "the editor failed ({status}); the draft is unchanged");
    let saved = std::fs::read_to_string(file.path()).map_err(Into::into).and_then(|text| save(text.trim_end()));
    if saved.is_err() {
        writeln!(anstream::stderr(), "Your text is kept in {}", file.keep()?.1.display())?;
    }
    saved
}
