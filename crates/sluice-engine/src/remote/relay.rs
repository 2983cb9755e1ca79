//! The `sluice-worker` child through which a run speaks to Temporal, a line of JSON at a time.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::protocol::{MISMATCH, News, Order, Report, Request, VERSION};

const PROGRAM: &str = "sluice-worker";

/// By workflow id. `None` once the child has ended.
type Followers = Arc<Mutex<Option<HashMap<String, UnboundedSender<News>>>>>;

pub struct Relay {
    child: tokio::sync::Mutex<Child>,
    followers: Followers,
}

impl Relay {
    pub async fn start(address: Option<&str>, run: String) -> Result<Self> {
        let mut command = Command::new(program()?);
        command.arg(format!("--relay={run}")).args(address.map(|address| format!("--temporal={address}")));
        // In its own group, so that it outlives a Ctrl-C and can pass the stop on. It ends with its standard input.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut child = command.spawn().with_context(|| format!("cannot start {PROGRAM}"))?;
        let mut lines = BufReader::new(child.stdout.take().context("a child has no output")?).lines();
        match next(&mut lines).await {
            Some(Report::Connected { version: VERSION }) => {}
            Some(Report::Refused(why)) => bail!(why),
            _ => bail!(MISMATCH),
        }
        let followers = Followers::new(Some(HashMap::new()).into());
        tokio::spawn(hand_out(lines, followers.clone()));
        Ok(Self { child: child.into(), followers })
    }

    pub async fn follow(&self, id: &str, order: &Order) -> Result<UnboundedReceiver<News>> {
        let (sender, receiver) = unbounded_channel();
        if let Some(followers) = &mut *self.followers.lock().unwrap_or_else(PoisonError::into_inner) {
            followers.insert(id.to_owned(), sender);
        }
        self.send(&Request::Follow { id: id.to_owned(), order: order.clone().into() }).await.map(|()| receiver)
    }

    pub async fn cancel(&self, id: &str) -> Result<()> {
        self.send(&Request::Cancel { id: id.to_owned() }).await
    }

    pub async fn abandon(&self, id: &str) -> Result<()> {
        self.send(&Request::Abandon { id: id.to_owned() }).await
    }

    async fn send(&self, request: &Request) -> Result<()> {
        let (line, mut child) = (serde_json::to_string(request)? + "\n", self.child.lock().await);
        let input = child.stdin.as_mut().context("the run is over")?;
        input.write_all(line.as_bytes()).await.with_context(|| format!("{PROGRAM} has ended"))
    }

    /// Closes its input, and waits while it passes on the last requests.
    pub async fn finish(&self) {
        let _ = self.child.lock().await.wait().await;
    }
}

async fn next(lines: &mut Lines<BufReader<ChildStdout>>) -> Option<Report> {
    serde_json::from_str(&lines.next_line().await.ok()??).ok()
}

async fn hand_out(mut lines: Lines<BufReader<ChildStdout>>, followers: Followers) {
    while let Some(Report::Attempt { id, news }) = next(&mut lines).await {
        if let Some(followers) = &mut *followers.lock().unwrap_or_else(PoisonError::into_inner) {
            let is_last = matches!(news, News::Done(_) | News::Cancelled | News::Failed(_));
            if followers.get(&id).is_some_and(|follower| follower.send(news).is_err() || is_last) {
                followers.remove(&id);
            }
        }
    }
    followers.lock().unwrap_or_else(PoisonError::into_inner).take();
}

fn program() -> Result<PathBuf> {
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name(PROGRAM)).filter(|path| path.is_file());
    beside.or_else(|| which::which(PROGRAM).ok()).with_context(|| {
        format!("{PROGRAM} is neither beside sluice nor on PATH; install it with `cargo install --locked --path crates/{PROGRAM}`")
    })
}
