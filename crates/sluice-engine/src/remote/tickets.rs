//! What a run remembers of its remote attempts, so that a later start follows one instead of repeating it.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sluice_core::digest::Digest;

use super::protocol::{Order, Receipt, Seat};
use crate::run::files::present;
use crate::run::folder::{read_json, replace};

/// So many are deleted with one push, which keeps its command line short.
const SPENT_AT_ONCE: usize = 200;

pub struct Tickets {
    /// Tells this run from others of its name, on the server and on the remote.
    pub key: String,
    folder: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tickets: HashMap<String, Ticket>,
    /// Results that are in the node's directory, and not yet in the store.
    delivered: HashMap<String, Receipt>,
    /// Refs of the remote that nothing needs any more.
    spent: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Ticket {
    open: Option<Open>,
    /// Where the node's last attempt ran.
    seat: Option<Seat>,
}

/// A workflow that may have been started.
#[derive(Clone, Serialize, Deserialize)]
pub struct Open {
    pub id: String,
    pub basis: Digest,
    /// The snapshot's.
    pub tree: String,
    pub order: Order,
}

impl Tickets {
    pub fn open(folder: PathBuf) -> Result<Self> {
        let key = read_json(&folder.join("key")).unwrap_or_else(|| Digest::of(uuid::Uuid::new_v4()).short());
        replace(&folder.join("key"), &serde_json::to_vec(&key)?)?;
        let folder = folder.join("nodes");
        let files = present(fs::read_dir(&folder))?.into_iter().flatten().flatten();
        let tickets = files.filter_map(|file| Some((file.file_name().into_string().ok()?, read_json(&file.path())?)));
        Ok(Self { key, state: State { tickets: tickets.collect(), ..State::default() }.into(), folder })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn open_one(&self, node: &str) -> Option<Open> {
        self.state().tickets.get(node)?.open.clone()
    }

    pub fn all_open(&self) -> Vec<(String, Open)> {
        self.state().tickets.iter().filter_map(|(node, ticket)| Some((node.clone(), ticket.open.clone()?))).collect()
    }

    pub fn seat(&self, node: &str) -> Option<Seat> {
        self.state().tickets.get(node)?.seat.clone()
    }

    /// Comes before the workflow's start.
    pub fn issue(&self, node: &str, open: Open) -> Result<Open> {
        self.change(node, |ticket| ticket.open = Some(open.clone())).map(|()| open)
    }

    pub fn deliver(&self, node: &str, receipt: &Receipt) {
        self.state().delivered.insert(node.to_owned(), receipt.clone());
    }

    pub fn release(&self, node: &str) -> Result<()> {
        let receipt = self.state().delivered.remove(node);
        receipt.map_or(Ok(()), |receipt| self.close(node, Some(receipt)))
    }

    pub fn close(&self, node: &str, receipt: Option<Receipt>) -> Result<()> {
        let (seat, result) = receipt.map(|receipt| (receipt.seat, receipt.result.reference)).unzip();
        let snapshot = self.open_one(node).map(|open| open.order.snapshot.reference);
        self.change(node, |ticket| *ticket = Ticket { open: None, seat: seat.or(ticket.seat.take()) })?;
        self.state().spent.extend(snapshot.into_iter().chain(result));
        Ok(())
    }

    pub fn take_spent(&self) -> Vec<String> {
        let spent = &mut self.state().spent;
        spent.split_off(spent.len().saturating_sub(SPENT_AT_ONCE))
    }

    fn change(&self, node: &str, change: impl FnOnce(&mut Ticket)) -> Result<()> {
        let mut state = self.state();
        let ticket = state.tickets.entry(node.to_owned()).or_default();
        change(ticket);
        replace(&self.folder.join(node), &serde_json::to_vec(ticket)?)
    }
}
