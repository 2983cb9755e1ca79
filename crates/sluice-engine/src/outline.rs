//! The little that a picture of a whole run needs of each node. A page shows only one node in full, and reading every
//! record and attempt whole, as `run::view` does, would be most of its cost.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Connection;
use serde::Deserialize;
use sluice_core::pipeline::record::{Record, Status, Verdict};

use crate::run::Shape;
use crate::run::view::{NodeView, RunView};
use crate::store::{Json, Millis, runs};

pub struct Outline {
    pub shape: Shape,
    pub glance: Glance,
    /// When each attempt began and ended, oldest first.
    pub spans: Vec<(Timestamp, Option<Timestamp>)>,
}

/// Some fields of a [`Record`].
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
        let shapes = runs::graph(db, run.id)?;
        let places: HashMap<&[u8], usize> = shapes.iter().map(|shape| shape.id.as_bytes()).zip(0..).collect();
        let place = |row: &rusqlite::Row| anyhow::Ok(places.get(row.get_ref(0)?.as_bytes()?).copied());
        let fresh =
            |shape: &Shape| Glance { status: Record::fresh(!shape.upstream.is_empty()).status, ..Glance::default() };
        let (mut glances, mut spans) = (Vec::from_iter(shapes.iter().map(fresh)), vec![Vec::new(); shapes.len()]);

        // In the table's order. The index goes by name, and would have each page of a large run read several times.
        let mut select =
            db.prepare_cached("SELECT node, record FROM nodes WHERE rowid IN (SELECT rowid FROM nodes WHERE run = ?)")?;
        let mut rows = select.query([run.id])?;
        while let Some(row) = rows.next()? {
            let (Some(place), Json::<Glance>(glance)) = (place(row)?, row.get(1)?) else { continue };
            let interrupted = glance.status == Status::Running && !run.live;
            glances[place] = if interrupted { Glance { status: Status::Pending, ..glance } } else { glance };
        }

        let mut select =
            db.prepare_cached("SELECT node, started_at, ended_at FROM attempts WHERE run = ? ORDER BY id")?;
        let mut rows = select.query([run.id])?;
        while let Some(row) = rows.next()? {
            let Some(place) = place(row)? else { continue };
            spans[place].push((row.get::<_, Millis>(1)?.0, row.get::<_, Option<Millis>>(2)?.map(|end| end.0)));
        }
        Ok(shapes
            .into_iter()
            .zip(glances)
            .zip(spans)
            .map(|((shape, glance), spans)| Self { shape, glance, spans })
            .collect())
    }

    pub fn in_full(&self, db: &Connection, run: &RunView) -> Result<NodeView> {
        let mut record = runs::record(db, run.id, &self.shape.id)?.unwrap_or_default();
        if record.status == Status::Running && !run.live {
            record.reason = Some("its attempt was interrupted".to_owned());
        }
        Ok(NodeView { shape: self.shape.clone(), record: Record { status: self.glance.status, ..record } })
    }
}
