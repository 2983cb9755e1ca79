//! When a provider's report changes items, and when items start, end and reopen a task.

use jiff::Timestamp;

use super::item::{Ask, Item, ME, Resolution};
use super::link::{Link, LinkKind};
use super::{DONE, INBOX, PropValue, Task};

/// What a report changes among a unit's items.
#[derive(Debug, Default)]
pub struct Changes {
    pub asks: Vec<Ask>,
    /// An ask that concerns the user is new, or open again.
    pub asked_anew: bool,
    /// An item gained a link.
    pub linked: bool,
}

/// Compares a complete report with what is stored. An open item that is no longer reported is done.
pub fn changes(stored: &[Item], reported: &[Ask]) -> Changes {
    let mut changes = Changes::default();
    for ask in reported {
        let before = stored.iter().find(|item| item.ask.key == ask.key);
        let mut ask = ask.clone();
        if let Some(item) = before.filter(|item| item.overruled) {
            ask.resolution = item.ask.resolution;
        }
        let before = before.map(|item| &item.ask);
        if before == Some(&ask) {
            continue;
        }
        changes.asked_anew |= is_mine(&ask) && !before.is_some_and(is_mine);
        let known = |link| before.is_some_and(|before| before.links.contains(link) || before.targets.contains(link));
        changes.linked |= !ask.links.iter().chain(&ask.targets).all(known);
        changes.asks.push(ask);
    }
    let gone = stored.iter().filter(|item| item.ask.is_open() && reported.iter().all(|ask| ask.key != item.ask.key));
    changes.asks.extend(gone.map(|item| Ask { resolution: Some(Resolution::Done), ..item.ask.clone() }));
    changes
}

fn is_mine(ask: &Ask) -> bool {
    ask.is_open() && ask.people().any(|person| person == ME)
}

/// The task for a unit that no task holds, if it calls for one.
pub fn task_for(link: &Link, items: &[Item], random: u64, now: Timestamp) -> Option<Task> {
    let mine = items.iter().map(|item| &item.ask).find(|ask| is_mine(ask));
    if link.ended(now) || (link.kind == LinkKind::Thread && mine.is_none()) {
        return None;
    }
    let titles = [link.title.as_str(), mine.map_or("", |ask| &ask.summary), &link.unit];
    let mut task = Task::new(random, titles.into_iter().find(|title| !title.trim().is_empty())?, now);
    task.repo = link.pull.as_ref().map(|pull| pull.repo.clone()).unwrap_or_default();
    task.attach(&link.unit, now);
    task.write("kind", Some(PropValue::Text(link.kind.to_string())), "plugin", now);
    let asker = mine.map(|ask| ask.requester.clone()).filter(|asker| !asker.is_empty() && asker != ME);
    task.write("asker", asker.map(PropValue::Text), "plugin", now);
    Some(task)
}

/// Moves a derived task after its items changed. `items` are those of all its units.
pub fn follow_items(task: &mut Task, items: &[Item], asked_anew: bool, now: Timestamp) {
    if task.closed && asked_anew && task.merged_into.is_none() {
        task.move_to(INBOX, false, now);
    } else if !task.closed && !task.captured_by_user && items.iter().all(|item| !item.ask.is_open()) {
        task.move_to(DONE, true, now);
    }
}
