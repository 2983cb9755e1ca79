//! An attempt's workflow: from its history so far, the next command. It has one activity, so a history stays short.

use std::time::Duration;

use sluice_engine::remote::protocol::Order;
use temporalio_common::protos::temporal::api::command::v1::command::Attributes as Next;
use temporalio_common::protos::temporal::api::command::v1::{
    CancelWorkflowExecutionCommandAttributes, Command, CompleteWorkflowExecutionCommandAttributes,
    FailWorkflowExecutionCommandAttributes, RequestCancelActivityTaskCommandAttributes,
    ScheduleActivityTaskCommandAttributes,
};
use temporalio_common::protos::temporal::api::common::v1::{ActivityType, Payloads, RetryPolicy};
use temporalio_common::protos::temporal::api::enums::v1::CommandType;
use temporalio_common::protos::temporal::api::failure::v1::Failure;
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes as Event;

use crate::temporal::{ATTEMPT, Queue, decode};

/// A worker that is silent for this long has lost the attempt.
const LEASE: Duration = Duration::from_secs(10);
/// How long a resume waits for a sign of the worker that has its session.
const PREFERENCE: Duration = Duration::from_secs(5);
/// An attempt that takes down this many workers is itself the likely cause.
const MOST_LEASES: i32 = 5;
/// The worker's watchdog enforces the node's `timeout`. This only allows for a wait for a slot, `verify` and git.
const SLACK: Duration = Duration::from_hours(24);

#[derive(Default)]
enum Activity {
    #[default]
    None,
    Open {
        scheduled: i64,
        told_to_stop: bool,
    },
    Completed(Option<Payloads>),
    /// With why it gave no result.
    Ended(String),
}

impl Activity {
    fn ended(failure: Option<Failure>) -> Self {
        Self::Ended(failure.unwrap_or_default().message)
    }
}

pub fn decide(history: Vec<HistoryEvent>) -> Option<Command> {
    let (mut input, mut activity, mut scheduled, mut cancelled) = (None, Activity::None, 0, false);
    for event in history {
        match event.attributes {
            Some(Event::WorkflowExecutionStartedEventAttributes(started)) => input = started.input,
            Some(Event::WorkflowExecutionCancelRequestedEventAttributes(_)) => cancelled = true,
            Some(Event::ActivityTaskScheduledEventAttributes(_)) => {
                scheduled += 1;
                activity = Activity::Open { scheduled: event.event_id, told_to_stop: false };
            }
            Some(Event::ActivityTaskCancelRequestedEventAttributes(told)) => {
                activity = Activity::Open { scheduled: told.scheduled_event_id, told_to_stop: true };
            }
            Some(Event::ActivityTaskCompletedEventAttributes(done)) => activity = Activity::Completed(done.result),
            Some(Event::ActivityTaskFailedEventAttributes(failed)) => activity = Activity::ended(failed.failure),
            Some(Event::ActivityTaskTimedOutEventAttributes(late)) => activity = Activity::ended(late.failure),
            Some(Event::ActivityTaskCanceledEventAttributes(_)) => activity = Activity::ended(None),
            _ => {}
        }
    }
    let order: Order = match decode(input.as_ref()) {
        Ok(order) => order,
        Err(error) => return Some(fail(format!("{error:#}"))),
    };
    Some(match activity {
        Activity::Completed(result) => command(
            CommandType::CompleteWorkflowExecution,
            Next::CompleteWorkflowExecutionCommandAttributes(CompleteWorkflowExecutionCommandAttributes { result }),
        ),
        Activity::Open { scheduled, told_to_stop: false } if cancelled => command(
            CommandType::RequestCancelActivityTask,
            Next::RequestCancelActivityTaskCommandAttributes(RequestCancelActivityTaskCommandAttributes {
                scheduled_event_id: scheduled,
            }),
        ),
        Activity::Open { .. } => return None,
        Activity::None | Activity::Ended(_) if cancelled => command(
            CommandType::CancelWorkflowExecution,
            Next::CancelWorkflowExecutionCommandAttributes(CancelWorkflowExecutionCommandAttributes::default()),
        ),
        Activity::None => schedule(&order, input, order.seat.as_ref().map(|seat| &*seat.worker)),
        Activity::Ended(_) if order.seat.is_some() && scheduled == 1 => schedule(&order, input, None),
        Activity::Ended(why) => fail(why),
    })
}

fn schedule(order: &Order, input: Option<Payloads>, worker: Option<&str>) -> Command {
    let (id, queue, wait, leases) = match worker {
        Some(worker) => ("resume", Queue::Worker(worker), PREFERENCE.try_into().ok(), 1),
        None => ("attempt", Queue::Shared(&order.queue), None, MOST_LEASES),
    };
    let activity = ScheduleActivityTaskCommandAttributes {
        activity_id: id.into(),
        activity_type: Some(ActivityType { name: ATTEMPT.into() }),
        task_queue: queue.into(),
        input,
        schedule_to_start_timeout: wait,
        start_to_close_timeout: order.timeout.saturating_mul(2).saturating_add(SLACK).try_into().ok(),
        heartbeat_timeout: LEASE.try_into().ok(),
        retry_policy: Some(RetryPolicy { maximum_attempts: leases, ..Default::default() }),
        ..Default::default()
    };
    command(CommandType::ScheduleActivityTask, Next::ScheduleActivityTaskCommandAttributes(activity))
}

fn fail(message: String) -> Command {
    let failure = Some(Failure { message, ..Default::default() });
    let failed = Next::FailWorkflowExecutionCommandAttributes(FailWorkflowExecutionCommandAttributes { failure });
    command(CommandType::FailWorkflowExecution, failed)
}

fn command(kind: CommandType, next: Next) -> Command {
    Command { command_type: kind.into(), attributes: Some(next), ..Default::default() }
}
