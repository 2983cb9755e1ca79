//! The HTTP server under every fake: it logs requests and puts faults between a client and the service.

use std::collections::BTreeMap;
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Query, State};
use axum::response::Response;
use axum::serve::IncomingStream;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimePrinter;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    /// The body as JSON, or null.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// The fields of a form-encoded body.
    pub fn form(&self) -> BTreeMap<String, String> {
        format!("/?{}", self.body).parse().map(|uri| fields(&uri)).unwrap_or_default()
    }

    pub fn bearer(&self) -> Option<&str> {
        self.headers.get("authorization")?.strip_prefix("Bearer ")
    }
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// Null is sent as no body, and a string as plain text.
    pub body: Value,
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), body }
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    /// Says what the service's clock reads.
    pub(crate) fn dated(self, now: Timestamp) -> Self {
        self.header("date", DateTimePrinter::new().timestamp_to_rfc9110_string(&now).unwrap())
    }
}

/// What goes wrong with one request.
pub enum Fault {
    /// The service never sees it, and the client gets this.
    Refuse(Reply),
    /// The service never sees it, and the connection closes.
    Drop,
    /// The service acts on it, and the connection closes with no reply.
    LoseReply,
    /// The service acts on it. The function then changes the reply, or loses it with `None`. It may block or kill.
    After(Box<dyn FnOnce(Reply) -> Option<Reply> + Send>),
}

impl Fault {
    /// A bare status, as a proxy in front of the service gives.
    pub fn status(status: u16) -> Self {
        Self::Refuse(Reply::new(status, Value::Null))
    }

    /// The same, although the service acted on the request.
    pub fn status_after_acting(status: u16) -> Self {
        Self::After(Box::new(move |_| Some(Reply::new(status, Value::Null))))
    }
}

/// A request, and the reply that the client was sent.
#[derive(Debug, Clone)]
pub struct Exchange {
    pub request: Request,
    pub reply: Option<Reply>,
}

type Service = Box<dyn Fn(&Request) -> Reply + Send + Sync>;
type Rule = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

struct Shared {
    service: Service,
    rules: Mutex<Vec<Rule>>,
    log: Mutex<Vec<Exchange>>,
}

/// Serves on a thread of its own until it is dropped, so plain and async tests can both use it.
pub struct Server {
    url: String,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

impl Server {
    pub fn start(service: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a free port on loopback");
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared { service: Box::new(service), rules: Mutex::default(), log: Mutex::default() });
        let router = Router::new().fallback(answer).with_state(shared.clone());
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let service = router.into_make_service_with_connect_info::<Socket>();
                tokio::spawn(axum::serve(TcpListener::from_std(listener).unwrap(), service).into_future());
                let _ = stopped.await;
            });
        });
        Self { url, shared, _stop: stop }
    }

    /// Such as `http://127.0.0.1:4321`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Asks `rule` about every request from now on, before the service sees it. The first rule with a fault wins.
    pub fn inject(&self, rule: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        self.shared.rules.lock().unwrap().push(Box::new(rule));
    }

    /// Spoils the next request that matches, and no other.
    pub fn inject_once(&self, matches: impl Fn(&Request) -> bool + Send + 'static, fault: Fault) {
        let mut fault = Some(fault);
        self.inject(move |request| fault.take_if(|_| matches(request)));
    }

    /// Removes every rule.
    pub fn heal(&self) {
        self.shared.rules.lock().unwrap().clear();
    }

    /// What was asked and answered since the last call, oldest first.
    pub fn take_log(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.shared.log.lock().unwrap())
    }
}

/// A second handle on a connection, with which a handler can cut it.
#[derive(Clone)]
struct Socket(Arc<TcpStream>);

impl Connected<IncomingStream<'_, TcpListener>> for Socket {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        Self(Arc::new(stream.io().as_fd().try_clone_to_owned().unwrap().into()))
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(socket): ConnectInfo<Socket>,
    request: axum::extract::Request,
) -> Response {
    let (head, body) = request.into_parts();
    // A client that died while sending has asked for nothing.
    let Ok(body) = to_bytes(body, usize::MAX).await else { return Response::default() };
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let request = Request {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: fields(&head.uri),
        headers: head.headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect(),
        body: text(&body),
    };
    let Some(reply) = tokio::task::spawn_blocking(move || shared.exchange(request)).await.unwrap() else {
        let _ = socket.0.shutdown(Shutdown::Both);
        return Response::default();
    };
    let start = Response::builder().status(reply.status).header("content-type", "application/json");
    let response = reply.headers.iter().fold(start, |response, (name, value)| response.header(name, value));
    let body = match reply.body {
        Value::Null => Body::empty(),
        Value::String(text) => text.into(),
        json => json.to_string().into(),
    };
    response.body(body).unwrap()
}

impl Shared {
    fn exchange(&self, request: Request) -> Option<Reply> {
        let fault = self.rules.lock().unwrap().iter_mut().find_map(|rule| rule(&request));
        let reply = match fault {
            None => Some((self.service)(&request)),
            Some(Fault::Refuse(reply)) => Some(reply),
            Some(Fault::Drop) => None,
            Some(Fault::LoseReply) => {
                (self.service)(&request);
                None
            }
            Some(Fault::After(change)) => change((self.service)(&request)),
        };
        self.log.lock().unwrap().push(Exchange { request, reply: reply.clone() });
        reply
    }
}

fn fields(uri: &axum::http::Uri) -> BTreeMap<String, String> {
    Query::try_from_uri(uri).map(|query| query.0).unwrap_or_default()
}
