//! `notify.self`: tells the user alone, on the desktop, through `notify.command` and in the event log.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sluice_core::template::Template;

use super::{Action, Call, Effect};
use crate::process::{Marker, Piece, Program, Streams, describe_exit};
use crate::secrets;
use crate::store::events::{self, NewEvent};
use crate::world::{Record, Scene};

const COMMAND_DEADLINE: Duration = Duration::from_secs(30);
const DESKTOP_DEADLINE: Duration = Duration::from_secs(3);
/// In characters. A pop-up shows less, and an argument may hold only so much.
const LONGEST_ON_DESKTOP: usize = 1_000;

pub struct Notify<'a>(pub &'a Template);

impl Action for Notify<'_> {
    fn run(&self, scene: Scene, call: Call) -> Result<Effect> {
        let text = secrets::mask(call.render(scene, self.0)?.trim()).into_owned();
        let (workflow, unit, chain) = (call.workflow.name.clone(), call.unit.id.clone(), call.chain.to_vec());
        let settings = &scene.world.config.workflows;
        let desktop = settings.notify_desktop.then(|| on_desktop(&workflow, &text)).flatten();
        let command = settings.notify_command.split_first().map(|(program, arguments)| {
            let mut command = Command::new(program);
            command.args(arguments).env("SLUICE_WORKFLOW", &workflow).env("SLUICE_UNIT", &unit);
            command
        });
        let input = format!("{text}\n");
        let record: Record = Box::new(move |scene: Scene| {
            let event = NewEvent { kind: "notified", unit: &unit, key: &workflow, data: &text, chain: &chain };
            events::record(scene.db, event, scene.now).map(drop)
        });
        // A program outlives a sluice that is killed, so one that was started has most likely delivered.
        if call.interrupted || (desktop.is_none() && command.is_none()) {
            return record(scene).map(|()| Effect::Done);
        }
        Ok(Effect::Outside(Box::pin(async move {
            if let Some(command) = command {
                feed(command, &input, COMMAND_DEADLINE).await.context("`notify.command`")?;
            }
            if let Some(desktop) = desktop {
                // A machine may have the program and no desktop.
                let _ = feed(desktop, "", DESKTOP_DEADLINE).await;
            }
            Ok(record)
        })))
    }
}

/// The text is an argument, and never part of a script or of markup.
fn on_desktop(workflow: &str, text: &str) -> Option<Command> {
    let (title, text) = (format!("sluice: {workflow}"), format!("{text:.LONGEST_ON_DESKTOP$}").replace('\0', " "));
    let find = |name| which::which(name).ok().map(|path: PathBuf| Command::new(path));
    if cfg!(target_os = "macos") {
        let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        let mut command = find("osascript")?;
        command.args(["-e", script, &title, &text]);
        Some(command)
    } else {
        let plain = text.replace('\\', "\\\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let mut command = find("notify-send")?;
        command.args(["--app-name=sluice", "--", &title, &plain]);
        Some(command)
    }
}

async fn feed(command: Command, input: &str, deadline: Duration) -> Result<()> {
    let mut program = Program::start(command, Marker::new("notify"), Streams::Text).await.context("cannot start it")?;
    program.send(input);
    program.end_input();
    let mut complaint = String::new();
    let ending = async {
        loop {
            match program.next().await {
                Piece::Exit(status) => return describe_exit(&status),
                Piece::Log(lines) if !lines.trim().is_empty() => {
                    complaint = format!(": {:.300}", lines.trim().lines().last().unwrap_or_default());
                }
                Piece::Log(_) | Piece::Output(_) => {}
            }
        }
    };
    match tokio::time::timeout(deadline, ending).await {
        Ok(None) => Ok(()),
        Ok(Some(how)) => bail!("{how}{complaint}"),
        Err(_) => bail!("did not end within {}s", deadline.as_secs()),
    }
}
