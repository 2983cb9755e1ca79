//! The tools that answer at once, and the bounds that keep every answer short.

use anyhow::Result;
use sluice_core::fence::Fence;
use sluice_engine::catalog::{self, Arguments, Listed};
use sluice_engine::run::RunStatus;
use sluice_engine::run::logs::Logs;
use sluice_engine::run::view::{self, RunView};
use sluice_engine::store::Store;

use super::Server;
use super::arguments::CheckArguments;
use crate::terminal::asks::Asks;
use crate::terminal::summary::Closing;
use crate::terminal::{figures, inert, inert_lines};

pub const LONGEST_SUMMARY: usize = 2000;
const LONGEST_LIST: usize = 8 << 10;
const LONGEST_LOG: usize = 4 << 10;
const LONGEST_TERMS: usize = 400;

impl Server {
    pub fn pipelines(&self) -> String {
        let describe = |listed: Listed| {
            let mut text = format!(
                "{}: {}\n",
                listed.name,
                listed.problem.as_ref().map_or(&*listed.summary, |_| "it has problems")
            );
            for param in listed.params {
                let value =
                    if param.required { "required".to_owned() } else { serde_json::json!(param.value).to_string() };
                text += &format!("  {} ({value}) {}\n", param.name, param.help);
            }
            text
        };
        head(
            &inert_lines(&catalog::list(&self.home, &self.project).into_iter().map(describe).collect::<String>()),
            LONGEST_LIST,
        )
    }

    pub fn verdict(&self, CheckArguments { pipeline, params }: CheckArguments) -> Result<String> {
        let arguments = Arguments { params: params.arguments()?, ..Arguments::default() };
        let pipeline = catalog::find(&self.home, &self.project, &pipeline)?.check(&self.home.config()?, &arguments)?;
        Ok(head(&catalog::verdict(&pipeline, &arguments.params), LONGEST_SUMMARY))
    }

    pub fn runs(&self) -> Result<String> {
        let runs = view::list(Store::open(&self.home)?.read(), Some(&self.project), 50, 0)?;
        let line = |run: &RunView| {
            format!("{} {} ({}); {}\n", run.name, run.status, figures::counts(&run.summary.counts), terms(run))
        };
        Ok(if runs.is_empty() {
            "No runs here yet.".to_owned()
        } else {
            head(&runs.iter().map(line).collect::<String>(), LONGEST_SUMMARY)
        })
    }

    pub fn log_tail(&self, run: &str, node: &str) -> Result<String> {
        let store = Store::open(&self.home)?;
        let run = view::find(store.read(), &self.project, run)?;
        let record = view::node(store.read(), &run, node)?.record;
        let text = Logs::of(&run, node, &record).read(record.dispatches)?;
        let tail = inert_lines(&text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST_LOG))..]);
        let fence = Fence::new(uuid::Uuid::new_v4().simple().to_string());
        let printed =
            if tail.is_empty() { "It printed nothing.".to_owned() } else { fence.notice() + "\n" + &fence.wrap(&tail) };
        Ok(format!("`{node}` is {}. {printed}", record.status))
    }

    pub async fn stop_run(&self, name: &str) -> Result<String> {
        let mut store = Store::open(&self.home)?;
        let run = view::find(store.read(), &self.project, name)?;
        let was_live = sluice_engine::run::stop(&mut store, &run).await?;
        Ok(format!("{} {}", run.name, if was_live { "is stopped; `run` continues it." } else { "is not running." }))
    }

    /// A run's summary, with what the model should do about it.
    pub fn summary(&self, run: &RunView) -> Result<String> {
        let (summary, asks) = (&run.summary, Asks::of(Store::open(&self.home)?.read(), run.id)?);
        let advice = match run.status {
            RunStatus::Running => "\nThe run goes on. Call `status` with `wait` true to follow it.",
            RunStatus::Waiting if summary.held.first.iter().any(|held| asks.decided(&held.node).is_some()) => {
                "\nThe person has decided. Call `run` to continue it."
            }
            RunStatus::Waiting if summary.held.total > 0 || !summary.remarks.is_empty() => {
                "\nTell the person what waits. Only they can settle it."
            }
            _ => "",
        };
        let ending = format!("\n{}{advice}", terms(run));
        Ok(Closing::new(&run.name, summary, &asks, None).for_a_model(LONGEST_SUMMARY - ending.len()) + &ending)
    }
}

/// What a later call must repeat to mean the same run.
fn terms(run: &RunView) -> String {
    let invocation = &run.invocation;
    let params: serde_json::Map<_, _> =
        invocation.params.iter().map(|(name, value)| (name.clone(), value.clone().into())).collect();
    let name = invocation.name.as_ref().map(|name| format!(", name {name:?}")).unwrap_or_default();
    head(
        &inert(&format!("pipeline {:?}{name}, params {}", invocation.pipeline, serde_json::Value::from(params))),
        LONGEST_TERMS,
    )
}

/// The start of a text, in at most so many bytes.
pub fn head(text: &str, bytes: usize) -> String {
    match text.trim_end() {
        text if text.len() <= bytes => text.to_owned(),
        text => format!("{}…", &text[..text.floor_char_boundary(bytes - '…'.len_utf8())]),
    }
}
