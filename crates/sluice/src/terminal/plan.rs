//! How the plan, its explanations and what came of it look.

use std::fmt::Write as _;
use std::io::Write as _;

use anstyle::Style;
use anyhow::Result;
use jiff::tz::TimeZone;
use sluice_core::workflow::plan::explain::Miss;
use sluice_core::workflow::unit::{Unit, reference};
use sluice_core::working_time::local;
use sluice_engine::sweep::explain::Explanation;
use sluice_engine::sweep::view::ItemView;
use sluice_engine::sweep::{Fault, Outcome};

use super::{inert, print_table};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

pub fn print_items(items: &[ItemView], zone: &TimeZone) -> Result<()> {
    let row = |item: &ItemView| {
        let unit = name(&item.unit, &item.label);
        [item.id.clone(), item.status.to_string(), item.workflow.clone(), unit, reason(item, zone)]
    };
    print_table(["ID", "STATUS", "WORKFLOW", "UNIT", "REASON"], items.iter().map(row))
}

pub fn outcome(Outcome { result, workflow, unit, label, reason, .. }: &Outcome) -> String {
    let colon = if reason.is_empty() { "" } else { ": " };
    inert(&format!("{result} {workflow} on {}{colon}{reason}", name(unit, label)))
}

pub fn warn(faults: &[Fault]) {
    for fault in faults {
        let _ = writeln!(anstream::stderr(), "warning: {}", inert(&fault.message));
    }
}

/// Every workflow against one unit. Unless `in_full`, a bundled one that leaves it alone gets one line.
pub fn explanations(unit: &Unit, all: &[Explanation], in_full: bool, zone: &TimeZone) -> String {
    let mut text = format!("{BOLD}{}{BOLD:#}", inert(&name(&unit.id, unit.label())));
    let (full, brief): (Vec<_>, Vec<_>) = all.iter().partition(|it| in_full || !it.bundled || it.misses.is_empty());
    for Explanation { workflow, items, misses, .. } in full {
        let _ = write!(text, "\n\n{BOLD}{workflow}{BOLD:#}: {}", if items.is_empty() { "no item" } else { "planned" });
        for item in items {
            let _ = write!(text, "\n  {} {}: {}", item.id, item.status, inert(&reason(item, zone)));
        }
        for Miss { reason, help } in misses {
            let _ = write!(text, "\n  {}", inert(reason));
            text.extend(help.iter().map(|help| format!("\n    {DIM}help: {}{DIM:#}", inert(help))));
        }
    }
    if !brief.is_empty() {
        let _ = write!(text, "\n\n{DIM}Bundled workflows with no item; --workflow says more of one:{DIM:#}");
    }
    for Explanation { workflow, misses, .. } in brief {
        text.extend(misses.first().map(|miss| format!("\n  {workflow}: {}", inert(&miss.reason))));
    }
    text
}

fn reason(item: &ItemView, zone: &TimeZone) -> String {
    item.until.map_or_else(|| item.reason.clone(), |until| format!("{} (until {})", item.reason, local(until, zone)))
}

/// A unit's reference, with its label if that says more.
fn name(unit: &str, label: &str) -> String {
    const LONGEST_LABEL: usize = 40;
    let (unit, excess) = (reference(unit), label.chars().count().saturating_sub(LONGEST_LABEL));
    match label {
        _ if label.is_empty() || label == unit => unit.to_owned(),
        _ if excess == 0 => format!("{unit} ({label})"),
        // The end of a path is what tells it from the others.
        _ if label.starts_with('/') => format!("{unit} (…{})", label.chars().skip(excess).collect::<String>()),
        _ => format!("{unit} ({label:.LONGEST_LABEL$}…)"),
    }
}
