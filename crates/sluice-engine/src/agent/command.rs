//! Any program as an agent: the prompt on standard input, usage lines on standard output, a log on standard error.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use jiff::ZonedDateTime;
use serde_json::Value;
use sluice_core::agent::{Ending, refusal};
use sluice_core::budget::Usage;
use sluice_core::diagnostic::Diagnostic;

use super::lenient::Lenient;
use super::{Call, Health, Launcher, LogIn, Runtime};
use crate::attempt::Monitor;
use crate::process::Streams;

/// Files are stamped by a clock that may lag this much.
const CLOCK_TICK: Duration = Duration::from_millis(10);

pub struct AnyProgram(pub Launcher);

/// A field that is of no use, such as a cost of `null`, does not keep the other from counting.
fn usage_in(line: &str) -> Option<Usage> {
    let line: Value = line.contains("\"usage\"").then(|| serde_json::from_str(line).ok())??;
    let usage = Some(&line["usage"]).filter(|usage| usage.is_object())?;
    Some(Usage { tokens: usage["tokens"].count(), cost: usage["cost"].dollars() })
}

#[async_trait]
impl Runtime for AnyProgram {
    async fn run(&self, call: &mut Call<'_>, monitor: &Monitor<'_>) -> Result<(), Ending> {
        let began = Instant::now();
        let mut program = self.0.start(call, [] as [&str; 0], Streams::Text).await?;
        program.send(call.prompt);
        program.end_input();
        let mut total = call.spent;
        let read = |lines: &str| {
            monitor.output(lines);
            for line in lines.lines() {
                match usage_in(line) {
                    Some(usage) => {
                        total += usage;
                        monitor.spent(total);
                    }
                    None => call.extend_answer(line),
                }
            }
        };
        let ending = monitor.follow(&mut program, Duration::ZERO, read).await;
        // Whatever its exit status, an agent that did no work and whose last words are a refusal was refused.
        let tail = monitor.tail();
        let did_work = || call.job.artifact_age().is_some_and(|age| age <= began.elapsed() + CLOCK_TICK);
        if ending != Ending::Stopped && !tail.is_empty() && !call.has_json_answer() && !did_work() {
            let start = tail.trim_end().rmatch_indices('\n').nth(2).map_or(0, |(at, _)| at);
            refusal::recognise(&tail[start..], &ZonedDateTime::now()).map_or(Ok(()), Err)?;
        }
        if ending == Ending::Finished { Ok(()) } else { Err(ending) }
    }

    /// It takes any model, and reports its own cost.
    async fn check(&self, _: &Call<'_>, _: &Monitor<'_>, _: bool) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// It is not started: an unknown program could spend on any input.
    async fn examine(&self, _: &Call<'_>, _: &Monitor<'_>) -> Result<Health, Ending> {
        Ok(Health { version: None, log_in: LogIn::Unknown("its log-in is its own affair".to_owned()) })
    }
}
