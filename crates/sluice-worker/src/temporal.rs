//! The connection to Temporal, and the few of its types that both sides build.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sluice_engine::remote::protocol::MISMATCH;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Request, Status};
use temporalio_client::{Connection, ConnectionOptions, RetryOptions};
use temporalio_common::envconfig::{LoadClientConfigProfileOptions, load_client_config_profile};
use temporalio_common::protos::temporal::api::common::v1::{Payload, Payloads};
use temporalio_common::protos::temporal::api::enums::v1::TaskQueueKind;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;

/// The name of the one workflow type, and of the one activity type.
pub const ATTEMPT: &str = "sluice.attempt";
/// How often a worker sends a heartbeat and a run reads it.
pub const PULSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Temporal {
    connection: Connection,
    pub address: String,
    pub namespace: String,
    pub identity: String,
}

impl Temporal {
    pub async fn connect(address: Option<String>, identity: String) -> Result<Self> {
        let unreadable = |error| anyhow!("cannot use Temporal's settings: {error}");
        let profile = load_client_config_profile(LoadClientConfigProfileOptions::builder().build(), None);
        let mut profile = profile.map_err(unreadable)?;
        profile.address = address.or(profile.address);
        let address = profile.address.clone().context("no Temporal server is named; pass --temporal HOST:PORT")?;
        let namespace = profile.namespace.clone().unwrap_or_else(|| "default".into());
        let mut options = ConnectionOptions::try_from(profile).map_err(unreadable)?;
        options.identity.clone_from(&identity);
        options.connect_timeout = Some(Duration::from_secs(10));
        // Callers retry, as only they know for how long an answer still matters.
        options.retry_options = RetryOptions::no_retries();
        let unreachable = || format!("cannot reach Temporal at {address}");
        let connection = Connection::connect(options).await.with_context(unreachable)?;
        let temporal = Self { connection, address, namespace, identity };
        let asked = DescribeNamespaceRequest { namespace: temporal.namespace.clone(), ..Default::default() };
        let described = temporal.service().describe_namespace(Request::new(asked)).await;
        described.map_err(|status| anyhow!("Temporal at {} says: {}", temporal.address, status.message()))?;
        Ok(temporal)
    }

    pub fn service(&self) -> Connection {
        self.connection.clone()
    }
}

/// Makes a call until the server gives an answer or a refusal. Every call made through this is safe to repeat.
macro_rules! call {
    ($temporal:expr, $method:ident, $request:expr) => {
        loop {
            match $temporal.service().$method($request.clone().into_request()).await {
                Err(status) if $crate::temporal::is_passing(&status) => {
                    tokio::time::sleep($crate::temporal::PULSE).await
                }
                answer => break answer.map(|reply| reply.into_inner()),
            }
        }
    };
}

pub fn is_passing(status: &Status) -> bool {
    use Code::*;
    matches!(
        status.code(),
        Unavailable | DeadlineExceeded | ResourceExhausted | Cancelled | Aborted | Internal | Unknown
    )
}

pub enum Queue<'a> {
    /// Attempts for any worker of a node's `queue`.
    Shared(&'a str),
    /// Resumes of the sessions that one worker has.
    Worker(&'a str),
    /// The workflow tasks of one run.
    Run(&'a str),
}

impl From<Queue<'_>> for Option<TaskQueue> {
    fn from(queue: Queue) -> Self {
        let name = match queue {
            Queue::Shared(name) => format!("sluice/queue/{name}"),
            Queue::Worker(name) => format!("sluice/worker/{name}"),
            Queue::Run(name) => format!("sluice/run/{name}"),
        };
        Some(TaskQueue { name, kind: TaskQueueKind::Normal.into(), ..Default::default() })
    }
}

/// As plain JSON, which Temporal's own tools show.
pub fn encode(value: &impl Serialize) -> Option<Payloads> {
    let metadata = [("encoding".to_owned(), b"json/plain".to_vec())].into();
    let payload = Payload { metadata, data: serde_json::to_vec(value).ok()?, ..Default::default() };
    Some(Payloads { payloads: vec![payload] })
}

pub fn decode<T: DeserializeOwned>(payloads: Option<&Payloads>) -> Result<T> {
    let payloads = payloads.map_or(&[][..], |payloads| &payloads.payloads);
    ensure!(!payloads.is_empty(), "a message from Temporal has no payload");
    serde_json::from_slice(&payloads[0].data).context(MISMATCH)
}
