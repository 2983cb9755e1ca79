//! A draft's gate. It is open exactly while the draft waits for a person, and on the version that they would approve.

use anyhow::{Context, Result};
use sluice_core::draft::delivery::{Dropped, Progress, Status};
use sluice_core::draft::{Draft, Origin, Post, Verdict};
use sluice_core::gate::{GateKind, GateStatus};
use sluice_core::workflow::approval;
use sluice_core::workflow::rules::Mode;
use sluice_core::workflow::unit::Unit;

use super::{decide, outlet, view, withdraw};
use crate::gate::{Ask, Asked};
use crate::secrets;
use crate::store::drafts;
use crate::store::gates::{self, Gate};
use crate::world::Scene;

const GATE: &str = "draft";

/// Fits a new post to its service. Returns the reason if it can never be posted.
pub fn aim(scene: Scene, post: &mut Post, item: Option<&str>) -> Result<Option<String>> {
    match post.service().and_then(outlet::of) {
        Some(outlet) => outlet.aim(scene, post, item),
        None => Ok(Some("there is no pull request or thread to post on".to_owned())),
    }
}

/// Stores a new draft and puts it to the approval rules, which `ask` consults.
pub fn submit(
    scene: Scene,
    unit: &Unit,
    (origin, post, mut progress): (Origin, Post, Progress),
    ask: impl FnOnce(Ask) -> Result<Asked>,
) -> Result<i64> {
    if let Some(flaw) = post.flaw().filter(|_| progress.barred.is_none()) {
        progress.hold(&format!("{flaw}: edit it"));
    }
    let mut draft = drafts::insert(scene.db, origin, post, progress, scene.now)?;
    let (Draft { origin, post, .. }, profile) = (&draft, &scene.world.profile);
    // An agent words the purpose and the effects of a turn's draft, so no rule may go by them.
    let of_step = origin.intent.is_none().then_some(origin);
    let asked = ask(Ask {
        kind: GateKind::Draft,
        name: GATE,
        subject: &draft.subject(),
        version: &draft.version(),
        text: &question(scene, &draft)?,
        unit,
        workflow: origin.workflow.as_ref().and_then(|name| profile.workflow(name)).map(|workflow| &**workflow),
        intent: origin.intent.as_ref().and_then(|name| profile.intent(name)).map(|intent| &**intent),
        chain: &origin.chain,
        draft: Some(approval::Draft {
            delivery: post.delivery,
            purpose: of_step.map(|origin| origin.purpose.clone()).unwrap_or_default(),
            effects: of_step.map(|origin| origin.effects.clone()).unwrap_or_default(),
            proposer: origin.proposer(),
            approves: post.verdict == Some(Verdict::Approve),
        }),
        always_waits: !draft.progress.reason.is_empty(),
    })?;
    if asked.mode == Mode::DryRun {
        draft.progress.bar(Dropped::DryRun, "it is a dry run");
        drafts::save(scene.db, &mut draft, scene.now)?;
    }
    withdraw::replaced_by(scene, &draft)?;
    Ok(draft.id)
}

/// Stores a change, and opens or closes the gate to match. A draft that has come back waits, whatever the rules say.
pub fn save(scene: Scene, draft: &mut Draft) -> Result<()> {
    draft.progress.reason = secrets::mask(&draft.progress.reason).into_owned();
    drafts::save(scene.db, draft, scene.now)?;
    if let Some(gate) = gates::open_on(scene.db, &draft.subject())? {
        gates::supersede(scene.db, gate.id, scene.now)?;
    }
    if matches!(draft.progress.status, Status::Held | Status::Failed) && draft.progress.barred != Some(Dropped::DryRun)
    {
        let definition = scene.world.profile.gates.get(GATE).context("gates.toml has no gate `draft`")?;
        let request = gates::Request {
            kind: GateKind::Draft,
            name: GATE.to_owned(),
            subject: draft.subject(),
            version: draft.version(),
            ask: question(scene, draft)?,
            intents: definition.intents.clone(),
            run: None,
            unit: Some(draft.origin.unit.clone()),
            workflow: draft.origin.workflow.clone(),
            chain: draft.origin.chain.clone(),
            release_at: None,
        };
        gates::open(scene.db, &request, scene.now)?;
    }
    Ok(())
}

/// What follows from a settled draft gate. Text that came with an approval replaces the draft's.
pub fn consequence(scene: Scene, gate: &Gate) -> Result<()> {
    let id = Draft::id_in(&gate.request.subject).context("a draft gate names no draft")?;
    let mut draft = decide::find(scene, id, None)?;
    if gate.status == GateStatus::Approved {
        gate.text.iter().try_for_each(|text| decide::reword(&mut draft, text))?;
        decide::release(&mut draft)?;
    } else {
        draft.progress.discard(Dropped::Discarded, "discarded");
    }
    save(scene, &mut draft)
}

fn question(scene: Scene, draft: &Draft) -> Result<String> {
    let mut question = format!("Draft {}: {} on {}", draft.id, draft.post.action(), view::target(scene, &draft.post)?);
    if !draft.progress.reason.is_empty() {
        question += &format!(" ({})", draft.progress.reason);
    }
    Ok(format!("{question}. Read it with `sluice outbox show {}`", draft.id))
}
