//! Merging two tasks into one, and taking them apart again.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{TRASH, Task, Wake, Written};

/// What a merge moved, so that a split can give it back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Undo {
    state: String,
    wake: Option<Wake>,
    units: Vec<String>,
    gained_units: Vec<String>,
    gained_props: BTreeMap<String, Written>,
    gained_notes: String,
}

/// Puts first the task that survives a merge: the one that a person has clarified, else the older.
pub fn survivor_first(mut pair: [Task; 2]) -> [Task; 2] {
    pair.sort_by_key(|task| (!task.clarified, task.created_at));
    pair
}

/// The survivor takes the other's units and notes, and the properties that it lacks.
pub fn merge(survivor: &mut Task, taken: &mut Task, now: Timestamp) -> Undo {
    let units = std::mem::take(&mut taken.units);
    let lacking = taken.props.iter().filter(|(name, _)| !survivor.props.contains_key(*name));
    let undo = Undo {
        state: taken.state.clone(),
        wake: taken.wake,
        gained_units: units.iter().filter(|unit| !survivor.units.contains(unit)).cloned().collect(),
        gained_props: lacking.map(|(name, written)| (name.clone(), written.clone())).collect(),
        gained_notes: format!("\n\nMerged in: {}\n{}", taken.title, taken.notes).trim_end().to_owned(),
        units,
    };
    survivor.units.extend(undo.gained_units.iter().cloned());
    survivor.props.extend(undo.gained_props.clone());
    survivor.notes.push_str(&undo.gained_notes);
    survivor.touch(now);
    taken.merged_into = Some(survivor.id.clone());
    taken.move_to(TRASH, true, now);
    undo
}

/// Undoes a merge. A property that was written again since stays with the survivor.
pub fn split(survivor: &mut Task, taken: &mut Task, undo: Undo, now: Timestamp) {
    survivor.units.retain(|unit| !undo.gained_units.contains(unit));
    survivor.props.retain(|name, written| undo.gained_props.get(name) != Some(written));
    survivor.notes = survivor.notes.replacen(&undo.gained_notes, "", 1);
    survivor.touch(now);
    taken.move_to(&undo.state, false, now);
    (taken.units, taken.wake, taken.merged_into) = (undo.units, undo.wake, None);
}
