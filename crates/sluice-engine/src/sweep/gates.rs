//! The gates that a sweep looks after: each item's plan gate, those that `gates.withdraw` takes back, and those whose
//! window ends.

use anyhow::{Context, Result};
use jiff::Timestamp;
use sluice_core::gate::{GateKind, GateStatus};
use sluice_core::predicate::Value;
use sluice_core::workflow::facts::Provider;
use sluice_core::workflow::marks::Marks;
use sluice_core::workflow::pause::Pauses;
use sluice_core::workflow::plan::item::{Consent, Item, Status};
use sluice_core::workflow::profile::Part;
use sluice_core::workflow::view::{self, View};
use sluice_core::workflow::{Workflow, withdraw};

use super::{Fault, control, try_or_undo};
use crate::store::gates::{self, Gate, Request};
use crate::store::plan::{self, GATE_PREFIX};
use crate::store::{marks, pauses};
use crate::world::Scene;
use crate::{gate, provider};

/// Opens or closes an item's gate to agree with its standing. One about to run keeps its gate until it does.
pub(super) fn follow(scene: Scene, item: &Item) -> Result<()> {
    let standing = &item.standing;
    match item.gate {
        Some(gate) if standing.asks && gate.release_at == standing.until => Ok(()),
        _ if standing.asks => close(scene, item).and_then(|()| open(scene, item)),
        _ if standing.status == Status::Run => Ok(()),
        _ => close(scene, item),
    }
}

pub(super) fn close(scene: Scene, item: &Item) -> Result<()> {
    item.gate.map_or(Ok(()), |gate| gates::supersede(scene.db, gate.id, scene.now).map(drop))
}

/// Settles the gate of an item that is about to take a step, as approved if a person or its window said so.
pub(super) fn pass(scene: Scene, item: &mut Item, by_hand: bool) -> Result<()> {
    if let Some(consent) = item.consent.as_ref().filter(|_| by_hand) {
        plan::approve(scene.db, item.id, consent)?;
    }
    let approved = item.gate.filter(|gate| by_hand || gate.release_at.is_some_and(|end| end <= scene.now));
    if let Some(gate) = approved.map(|gate| gates::get(scene.db, gate.id)).transpose()?.flatten() {
        gate::release(scene, &gate)?;
    }
    close(scene, item)?;
    item.gate = None;
    Ok(())
}

fn open(scene: Scene, item: &Item) -> Result<()> {
    let profile = &scene.world.profile;
    let (definition, workflow) = (profile.gates.get("plan"), profile.workflow(&item.workflow));
    let (definition, workflow) = definition.zip(workflow).context("the profile has no plan gate for this item")?;
    let request = Request {
        kind: GateKind::Plan,
        name: definition.name.clone(),
        subject: format!("{GATE_PREFIX}{}", item.id),
        version: item.short_id(),
        ask: question(scene, workflow, item)?,
        intents: definition.intents.clone(),
        run: None,
        unit: Some(item.unit.clone()),
        workflow: Some(item.workflow.clone()),
        chain: item.planned.chain.clone(),
        release_at: item.standing.until,
    };
    gates::open(scene.db, &request, scene.now).map(drop)
}

/// The workflow's `ask`; without one, or if it does not render, its summary.
fn question(scene: Scene, workflow: &Workflow, item: &Item) -> Result<String> {
    let (profile, plain) = (&scene.world.profile, format!("{}: {}", workflow.summary, item.planned.label));
    let Some(ask) = &workflow.ask else { return Ok(plain) };
    let Some(unit) = provider::unit(scene, &item.unit, &workflow.reads)? else { return Ok(plain) };
    let around = item.planned.cause.surroundings(profile, scene.now);
    let view = View::new(&workflow.name, &unit, &around, Marks::NONE);
    let data = Value::Map(view.template_fields(&workflow.name, workflow.provider, &profile.vocabulary));
    Ok(ask.render(&(&data, &scene.world.zone)).map_or(plain, |text| text.trim().to_owned()))
}

/// What follows from a person's decision at a plan gate. The next sweep runs an item that they approved.
pub(crate) fn decided(scene: Scene, gate: &Gate) -> Result<()> {
    let id = gate.request.subject.trim_start_matches(GATE_PREFIX).parse()?;
    let Some(mut item) = plan::get(scene.db, id)? else { return Ok(()) };
    if !matches!(gate.status, GateStatus::Approved | GateStatus::Answered) {
        return control::dismiss_item(scene, &item);
    }
    (item.progress.failure, item.progress.refused) = (None, None);
    plan::update(scene.db, &item)?;
    plan::approve(scene.db, id, &Consent { guidance: gate.text.clone() })
}

/// Supersedes the gates of `gate.open` that their workflow's `gates.withdraw` takes back.
pub(super) fn withdraw(scene: Scene, unread: &[Provider], faults: &mut Vec<Fault>) -> Result<()> {
    let profile = &scene.world.profile;
    let around = view::ambient(profile, scene.now);
    let mut failed = Vec::new();
    for gate in gates::open_below(scene.db, "step:")? {
        let Request { unit: Some(id), workflow: Some(name), .. } = &gate.request else { continue };
        let withdraws = |it: &&Workflow| it.gate_withdrawal.is_some() && !unread.contains(&it.provider);
        let Some(workflow) = profile.workflow(name).map(AsRef::as_ref).filter(withdraws) else { continue };
        let reason = provider::unit(scene, id, &workflow.reads).and_then(|unit| match unit {
            None => Ok(Some("its unit is gone")),
            Some(unit) => Ok(withdraw::gate(workflow, &View::new(name, &unit, &around, &marks::of(scene.db, id)?))?),
        });
        match reason {
            Ok(None) => {}
            Ok(Some(reason)) => {
                gates::supersede(scene.db, gate.id, scene.now)?;
                gate::announce(scene, &gate, "gate_withdrawn", reason)?;
            }
            Err(_) if failed.contains(name) => {}
            Err(error) => {
                failed.push(name.clone());
                faults.push(Fault::new(format!("`gates.withdraw` of {name} cannot be evaluated on {id}: {error:#}")));
            }
        }
    }
    Ok(())
}

/// Releases the gates whose window has ended, and returns when the next one does. A pause holds them, as does a
/// workflow that does not load. A plan gate is released as its item runs.
pub(super) fn release_due(scene: Scene, faults: &mut Vec<Fault>) -> Result<Option<Timestamp>> {
    let (pauses, mut next) = (pauses::all(scene.db)?, None::<Timestamp>);
    for gate in gates::with_windows(scene.db)?.into_iter().filter(|gate| gate.request.kind != GateKind::Plan) {
        let Request { release_at: Some(end), unit, workflow, .. } = &gate.request else { continue };
        if *end > scene.now {
            next = Some(next.map_or(*end, |next| next.min(*end)));
            continue;
        }
        let is_broken = |name: &String| scene.world.profile.problems_of(Part::Workflow, name).is_some();
        let release = || {
            let unit = unit.as_ref().map(|id| provider::unit(scene, id, &Pauses::reads())).transpose()?.flatten();
            let paused = unit.map_or(pauses.holds_all(), |unit| pauses.covering(&unit).is_some());
            // Releasing an earlier gate may have settled this one.
            let open = gates::get(scene.db, gate.id)?.is_some_and(|now| now.status == GateStatus::Open);
            if open && !paused && !workflow.as_ref().is_some_and(is_broken) {
                gate::release(scene, &gate)?;
            }
            Ok(())
        };
        if let Err(error) = try_or_undo(scene.db, release)? {
            faults.push(Fault::new(format!("gate {} could not be released, and waits for you: {error:#}", gate.id)));
        }
    }
    Ok(next)
}
