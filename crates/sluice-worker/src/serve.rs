//! The worker: takes attempts from its queues, and keeps the lease of each while it runs.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use sluice_core::agent::Ending;
use sluice_engine::remote::protocol::{Beat, MISMATCH, Order, Receipt, VERSION};
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_common::protos::temporal::api::failure::v1::Failure;
use temporalio_common::protos::temporal::api::workflowservice::v1::*;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::log;
use crate::perform::Worker;
use crate::progress::Progress;
use crate::temporal::{PULSE, Queue, Temporal, decode, encode};

/// Cut off for this long, a worker has lost its lease to another and would only spend twice.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// How long a worker that is shutting down tries to hand its attempts back.
const FAREWELL: Duration = Duration::from_secs(10);

struct Server {
    temporal: Temporal,
    worker: Worker,
    jobs: usize,
    /// A resume is taken even when every slot is busy, so more can be taken than run.
    taken: watch::Sender<usize>,
    slots: Semaphore,
    tasks: TaskTracker,
    shutdown: CancellationToken,
}

pub async fn run(address: Option<String>, queue: &str, jobs: usize) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let worker = Worker::open(queue, jobs)?;
    let temporal = Temporal::connect(address, worker.name.clone()).await?;
    log(format_args!("{} takes up to {jobs} at once from the queue `{queue}` at {}", worker.name, temporal.address));
    let (taken, slots) = (watch::Sender::new(0), Semaphore::new(jobs));
    let (tasks, shutdown) = Default::default();
    let server = Arc::new(Server { temporal, worker, jobs, taken, slots, tasks, shutdown });
    let ended = tokio::select! {
        refused = server.take(Queue::Shared(queue), server.jobs) => refused,
        refused = server.take(Queue::Worker(&server.worker.name), usize::MAX) => refused,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };
    server.shutdown.cancel();
    server.tasks.close();
    let _ = tokio::time::timeout(FAREWELL, server.tasks.wait()).await;
    server.worker.close().await;
    ended
}

impl Server {
    async fn take(self: &Arc<Self>, queue: Queue<'_>, most: usize) -> Result<()> {
        let request = PollActivityTaskQueueRequest {
            namespace: self.temporal.namespace.clone(),
            identity: self.temporal.identity.clone(),
            task_queue: queue.into(),
            ..Default::default()
        };
        loop {
            self.taken.subscribe().wait_for(|taken| *taken < most).await?;
            let task = call!(self.temporal, poll_activity_task_queue, request);
            let task = task.map_err(|status| anyhow!("Temporal says: {}", status.message()))?;
            if !task.task_token.is_empty() {
                self.taken.send_modify(|taken| *taken += 1);
                self.tasks.spawn(self.clone().serve(task));
            }
        }
    }

    async fn serve(self: Arc<Self>, task: PollActivityTaskQueueResponse) {
        let id = task.workflow_execution.unwrap_or_default().workflow_id;
        log(format_args!("took {id}"));
        // The last heartbeat of a worker that lost the attempt says how much of its allowance is gone.
        let used = decode::<Beat>(task.heartbeat_details.as_ref()).unwrap_or_default().used;
        let beat = Beat { worker: self.worker.name.clone(), lease: task.attempt, used, ..Beat::default() };
        let (progress, stop) = (Progress::new(beat), self.shutdown.child_token());
        let work = async {
            let order: Order = decode(task.input.as_ref())?;
            ensure!(order.version == VERSION, MISMATCH);
            // A worker that was paused finds in its socket what Temporal has long since given to another.
            if self.is_wanted(&task.task_token, &progress).await == Some(false) {
                return Ok(None);
            }
            let receipt = self.worker.perform(&order, &self.slots, &progress, &stop).await?;
            // The attempt goes to another worker, where the run would take this for a stop of its own.
            Ok(receipt.filter(|receipt| receipt.outcome.ending != Ending::Stopped || !self.shutdown.is_cancelled()))
        };
        let result = tokio::select! {
            result = work => result,
            never = self.keep_lease(&task.task_token, &progress, &stop) => match never {},
        };
        self.taken.send_modify(|taken| *taken -= 1);
        log(format_args!("{} {id}", self.answer(task.task_token, result).await));
    }

    /// Sends a heartbeat, and says whether the attempt is still wanted from this worker. `None` if there was no answer.
    async fn is_wanted(&self, token: &[u8], progress: &Progress) -> Option<bool> {
        let request = RecordActivityTaskHeartbeatRequest {
            namespace: self.temporal.namespace.clone(),
            identity: self.temporal.identity.clone(),
            task_token: token.to_vec(),
            details: encode(&progress.beat()),
            ..Default::default()
        };
        match self.temporal.service().record_activity_task_heartbeat(request.into_request()).await {
            Ok(reply) => Some(!reply.into_inner().cancel_requested),
            Err(status) => (status.code() == Code::NotFound).then_some(false),
        }
    }

    /// Stops the attempt when the run asks for it, or when it is no longer this worker's.
    async fn keep_lease(&self, token: &[u8], progress: &Progress, stop: &CancellationToken) -> Infallible {
        let mut heard = Instant::now();
        loop {
            tokio::time::sleep(PULSE).await;
            match self.is_wanted(token, progress).await {
                Some(true) => heard = Instant::now(),
                None if heard.elapsed() < LONGEST_SILENCE => {}
                Some(false) | None => stop.cancel(),
            }
        }
    }

    /// Returns what became of the attempt, for the log.
    async fn answer(&self, task_token: Vec<u8>, result: Result<Option<Receipt>>) -> String {
        let (namespace, identity) = (self.temporal.namespace.clone(), self.temporal.identity.clone());
        let problem = match result {
            Ok(Some(receipt)) => {
                let result = encode(&receipt);
                let request = RespondActivityTaskCompletedRequest {
                    namespace,
                    identity,
                    task_token,
                    result,
                    ..Default::default()
                };
                return match call!(self.temporal, respond_activity_task_completed, request) {
                    Ok(_) => "finished".into(),
                    Err(status) => format!("lost the lease ({}), so its result is ignored:", status.message()),
                };
            }
            Ok(None) => "it was stopped".to_owned(),
            Err(error) => format!("{error:#}"),
        };
        let failure = Some(Failure { message: format!("{identity}: {problem}"), ..Default::default() });
        let request =
            RespondActivityTaskFailedRequest { namespace, identity, task_token, failure, ..Default::default() };
        // If this fails, the lease runs out to the same effect.
        let _ = call!(self.temporal, respond_activity_task_failed, request);
        format!("handed back ({problem}):")
    }
}
