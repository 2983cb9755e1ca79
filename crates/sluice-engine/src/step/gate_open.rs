//! `gate.open`: puts a decision of the user's own design before them, and does not wait for it.

use anyhow::{Context, Result};
use sluice_core::gate::GateKind;

use super::{Action, Call, Effect};
use crate::gate::Ask;
use crate::world::Scene;

pub struct OpenGate<'a>(pub &'a str);

impl Action for OpenGate<'_> {
    fn run(&self, scene: Scene, call: Call) -> Result<Effect> {
        let Self(name) = *self;
        let gate = scene.world.profile.gates.get(name).with_context(|| format!("gates.toml has no gate `{name}`"))?;
        let ask = Ask {
            kind: GateKind::Step,
            name,
            subject: &format!("step:{name}:{}:{}", call.workflow.name, call.unit.id),
            // Always the same, so that it opens once while it is open.
            version: name,
            text: &format!("{}: {}", gate.label, call.unit.label()),
            unit: call.unit,
            workflow: Some(call.workflow),
            intent: None,
            chain: call.chain,
            draft: None,
            always_waits: false,
        };
        call.ask(scene, ask)?;
        Ok(Effect::Done)
    }
}
