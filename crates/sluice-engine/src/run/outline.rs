//! The little that a picture of a whole run needs of each node. A page shows only one node in full, and reading every
//! record and attempt whole, as `view` does, would be most of its cost.

use anyhow::Result;
use rusqlite::Connection;
use serde::Deserialize;
use sluice_core::pipeline::record::{Status, Verdict};

use super::Shape;
use super::view::{NodeView, RunView};
use crate::store::attempts::{self, Span};
use crate::store::runs;

pub struct Outline {
    pub shape: Shape,
    pub glance: Glance,
    /// Of each attempt, oldest first.
    pub spans: Vec<Span>,
}

/// Some fields of a node's record.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Glance {
    pub status: Status,
    pub verdict: Option<Verdict>,
    pub completion_rate: f64,
    pub millis: u64,
}

impl Outline {
    /// In the order of the file.
    pub fn all(db: &Connection, run: &RunView) -> Result<Vec<Self>> {
        let (mut glances, mut spans) = (runs::records(db, run.id)?, attempts::spans(db, run.id)?);
        let outline = |shape: Shape| {
            let fresh = || Glance { status: shape.fresh_record().status, ..Glance::default() };
            let glance = glances.remove(&shape.id).unwrap_or_else(fresh);
            let glance = Glance { status: run.status_of_node(glance.status), ..glance };
            Self { glance, spans: spans.remove(&shape.id).unwrap_or_default(), shape }
        };
        Ok(runs::graph(db, run.id)?.into_iter().map(outline).collect())
    }

    pub fn in_full(&self, db: &Connection, run: &RunView) -> Result<NodeView> {
        Ok(NodeView::new(run, self.shape.clone(), runs::record(db, run.id, &self.shape.id)?))
    }
}
