//! A run's voice in Temporal: starts its attempts' workflows, decides their steps and reports how they go.
//!
//! When the run dies this ends too, and the workflows wait for the next start to follow them again.

use std::collections::HashSet;
use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use sluice_engine::remote::protocol::{Beat, News, Order, Report, Request, VERSION};
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest, Status};
use temporalio_common::protos::temporal::api::common::v1::{WorkflowExecution, WorkflowType};
use temporalio_common::protos::temporal::api::enums::v1::{
    HistoryEventFilterType, PendingActivityState, TaskQueueType, WorkflowIdReusePolicy,
};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes as Event;
use temporalio_common::protos::temporal::api::workflowservice::v1::*;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_util::task::TaskTracker;

use crate::decide::decide;
use crate::temporal::{ATTEMPT, PULSE, Queue, Temporal, decode, encode, is_passing};

/// So that Temporal lets go of the attempts of a run that nobody starts again.
const ABANDONED: Duration = Duration::from_hours(30 * 24);
/// How many polls for workflow tasks are open at once.
const DECIDERS: usize = 4;
/// How long the last cancellations may take once the run has ended.
const FAREWELL: Duration = Duration::from_secs(2);

struct Relay {
    temporal: Temporal,
    run: String,
    /// What the person has been told and is still true, so that a hundred attempts say it once.
    told: Mutex<HashSet<String>>,
}

pub async fn run(address: Option<String>, run: &str) -> Result<()> {
    let temporal = match Temporal::connect(address, format!("sluice run {run}")).await {
        Ok(temporal) => temporal,
        Err(error) => return report(&Report::Refused(format!("{error:#}"))),
    };
    report(&Report::Connected { version: VERSION })?;
    let relay = Arc::new(Relay { temporal, run: run.to_owned(), told: Mutex::default() });
    for _ in 0..DECIDERS {
        tokio::spawn(relay.clone().take_workflow_tasks());
    }
    let (mut lines, cancellations) = (BufReader::new(tokio::io::stdin()).lines(), TaskTracker::new());
    while let Some(line) = lines.next_line().await? {
        match serde_json::from_str(&line)? {
            Request::Follow { id, order } => drop(tokio::spawn(relay.clone().follow(id, order))),
            Request::Cancel { id } => drop(cancellations.spawn(relay.clone().cancel(id))),
            Request::Abandon { id } => drop(cancellations.spawn(relay.clone().abandon(id))),
        }
    }
    cancellations.close();
    let _ = tokio::time::timeout(FAREWELL, cancellations.wait()).await;
    Ok(())
}

fn report(report: &Report) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string(report)?)?)
}

fn execution(id: &str) -> Option<WorkflowExecution> {
    Some(WorkflowExecution { workflow_id: id.to_owned(), ..Default::default() })
}

impl Relay {
    async fn follow(self: Arc<Self>, id: String, order: Box<Order>) -> Result<()> {
        let news = tokio::select! {
            news = self.see_through(&id, &order) => news.unwrap_or_else(|error| News::Failed(format!("{error:#}"))),
            closed = self.pass_on_heartbeats(&id, &order.queue) => return closed,
        };
        report(&Report::Attempt { id, news })
    }

    async fn see_through(&self, id: &str, order: &Order) -> Result<News> {
        let refused = |status: Status| anyhow!("Temporal says: {}", status.message());
        let end = loop {
            self.start(id, order).await.map_err(refused)?;
            match self.end(id).await {
                // A server that keeps its state in memory has restarted.
                Err(status) if status.code() == Code::NotFound => tokio::time::sleep(PULSE).await,
                end => break end.map_err(refused)?,
            }
        };
        match end {
            Event::WorkflowExecutionCompletedEventAttributes(done) => Ok(News::Done(decode(done.result.as_ref())?)),
            Event::WorkflowExecutionFailedEventAttributes(failed) => {
                bail!("no worker could finish it; the last: {}", failed.failure.unwrap_or_default().message)
            }
            _ => Ok(News::Cancelled),
        }
    }

    async fn start(&self, id: &str, order: &Order) -> Result<(), Status> {
        let request = StartWorkflowExecutionRequest {
            namespace: self.temporal.namespace.clone(),
            identity: self.temporal.identity.clone(),
            workflow_id: id.to_owned(),
            workflow_type: Some(WorkflowType { name: ATTEMPT.into() }),
            task_queue: Queue::Run(&self.run).into(),
            input: encode(order),
            request_id: uuid::Uuid::new_v4().to_string(),
            workflow_id_reuse_policy: WorkflowIdReusePolicy::RejectDuplicate.into(),
            workflow_execution_timeout: ABANDONED.try_into().ok(),
            request_eager_execution: true,
            ..Default::default()
        };
        match call!(self.temporal, start_workflow_execution, request) {
            Ok(StartWorkflowExecutionResponse { eager_workflow_task: Some(task), .. }) => self.answer(task).await,
            Err(status) if status.code() != Code::AlreadyExists => return Err(status),
            _ => {}
        }
        Ok(())
    }

    /// Waits for the event that closes a workflow.
    async fn end(&self, id: &str) -> Result<Event, Status> {
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: self.temporal.namespace.clone(),
            execution: execution(id),
            wait_new_event: true,
            history_event_filter_type: HistoryEventFilterType::CloseEvent.into(),
            ..Default::default()
        };
        loop {
            let history = call!(self.temporal, get_workflow_execution_history, request)?.history;
            if let Some(event) = history.and_then(|mut history| history.events.pop()?.attributes) {
                return Ok(event);
            }
        }
    }

    /// Temporal has no way to subscribe to heartbeats, so they are asked for. It ends only when the run has gone.
    async fn pass_on_heartbeats(&self, id: &str, queue: &str) -> Result<()> {
        let Temporal { namespace, address, .. } = &self.temporal;
        let request = DescribeWorkflowExecutionRequest { namespace: namespace.clone(), execution: execution(id) };
        let unreachable = format!("cannot reach Temporal at {address}; the run waits for it");
        let unserved =
            format!("no worker is on the queue `{queue}`, or none has been free for minutes; its nodes wait");
        let (mut last, mut queued) = (Beat::default(), 0_u32);
        loop {
            tokio::time::sleep(PULSE).await;
            let described = self.temporal.service().describe_workflow_execution(request.clone().into_request()).await;
            self.tell(id, &unreachable, described.as_ref().is_err_and(is_passing))?;
            let Some(activity) = described.ok().and_then(|reply| reply.into_inner().pending_activities.pop()) else {
                continue;
            };
            let news = |news| report(&Report::Attempt { id: id.to_owned(), news });
            queued = if activity.state() == PendingActivityState::Scheduled { queued + 1 } else { 0 };
            if let Some(beat) = decode(activity.heartbeat_details.as_ref()).ok().filter(|beat| *beat != last) {
                last = beat;
                news(News::Beat(last.clone()))?;
            }
            // Temporal lists a worker for some minutes after its last poll, so it is asked again now and then.
            if queued % 30 == 1 {
                news(News::Queued)?;
                self.tell(id, &unserved, self.has_no_worker(queue).await)?;
            }
        }
    }

    async fn has_no_worker(&self, queue: &str) -> bool {
        let request = DescribeTaskQueueRequest {
            namespace: self.temporal.namespace.clone(),
            task_queue: Queue::Shared(queue).into(),
            task_queue_type: TaskQueueType::Activity.into(),
            ..Default::default()
        };
        call!(self.temporal, describe_task_queue, request).is_ok_and(|queue| queue.pollers.is_empty())
    }

    fn tell(&self, id: &str, notice: &str, holds: bool) -> Result<()> {
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        if !holds {
            told.remove(notice);
        } else if told.insert(notice.to_owned()) {
            report(&Report::Attempt { id: id.to_owned(), news: News::Notice(notice.to_owned()) })?;
        }
        Ok(())
    }

    async fn cancel(self: Arc<Self>, id: String) {
        let request = RequestCancelWorkflowExecutionRequest {
            namespace: self.temporal.namespace.clone(),
            identity: self.temporal.identity.clone(),
            workflow_execution: execution(&id),
            ..Default::default()
        };
        // It fails only for a workflow that has ended or not yet begun, and the run asks again until it has ended.
        let _ = call!(self.temporal, request_cancel_workflow_execution, request);
    }

    async fn abandon(self: Arc<Self>, id: String) {
        let request = TerminateWorkflowExecutionRequest {
            namespace: self.temporal.namespace.clone(),
            identity: self.temporal.identity.clone(),
            workflow_execution: execution(&id),
            reason: "the run no longer needs it".into(),
            ..Default::default()
        };
        // It fails only for a workflow that is not running.
        let _ = call!(self.temporal, terminate_workflow_execution, request);
    }

    async fn take_workflow_tasks(self: Arc<Self>) {
        let request = PollWorkflowTaskQueueRequest {
            namespace: self.temporal.namespace.clone(),
            identity: self.temporal.identity.clone(),
            task_queue: Queue::Run(&self.run).into(),
            ..Default::default()
        };
        loop {
            match call!(self.temporal, poll_workflow_task_queue, request) {
                Ok(task) if task.task_token.is_empty() => {}
                Ok(task) => self.answer(task).await,
                Err(status) => {
                    // No attempt could ever end now. The run sees this process go, and fails them.
                    crate::log(format_args!("error: Temporal says: {}", status.message()));
                    std::process::exit(1);
                }
            }
        }
    }

    async fn answer(&self, task: PollWorkflowTaskQueueResponse) {
        let request = RespondWorkflowTaskCompletedRequest {
            namespace: self.temporal.namespace.clone(),
            identity: self.temporal.identity.clone(),
            task_token: task.task_token,
            commands: decide(task.history.unwrap_or_default().events).into_iter().collect(),
            ..Default::default()
        };
        // Temporal hands out again a task whose answer came late or was overtaken by a new event.
        let _ = call!(self.temporal, respond_workflow_task_completed, request);
    }
}
