//! What a settled node hands downstream, and the basis that a node's own result rests on.

use std::sync::Arc;

use super::graph::fan_of;
use super::{Phase, Run};
use crate::agent::AgentKind;
use crate::digest::Digest;
use crate::pipeline::definition::{Node, NodeId, Upstream, Work};
use crate::pipeline::edits;
use crate::pipeline::front_matter::FrontMatter;
use crate::pipeline::reading::{Inputs, Reading};
use crate::pipeline::record::Basis;

pub(super) struct Product {
    /// Moves when its outputs do, so a rerun that wrote the same bytes stops the wave.
    content: Digest,
    /// Also moves each time it runs: the safe view when the effect of either node is not declared.
    history: Digest,
    /// Its outputs have changed since the run's record began.
    pub changed: bool,
    pub skipped: bool,
    fronts: Vec<Arc<FrontMatter>>,
}

impl Run {
    pub(super) fn product(&self, id: NodeId) -> Option<&Product> {
        match &self.slot(id).phase {
            Phase::Settled(product) => Some(product),
            _ => None,
        }
    }

    pub(super) fn product_of_files(&self, id: NodeId, reading: &Reading) -> Product {
        let slot = self.slot(id);
        let (node, record) = (&slot.node, &slot.record);
        let files = reading.outputs.iter().flatten().map(|file| file.digest);
        let edited = (!record.edits.is_empty()).then(|| edits::digest(&record.edits));
        let content = Digest::join([Digest::of(&node.id)].into_iter().chain(files.clone()).chain(edited));
        // A node that runs on every start only looks, so that it ran is no news.
        let history = if node.rules.always { content } else { Digest::join([content, record.generation.into()]) };
        Product {
            content: if declares_effect(node) { content } else { history },
            history,
            changed: record.changed || !files.eq(record.outputs.iter().map(|(_, digest)| *digest)),
            skipped: false,
            fronts: reading.fronts().filter(|_| slot.front_wanted).cloned().collect(),
        }
    }

    /// A skipped node passes on what is upstream of it, and what the passes of its loop did.
    pub(super) fn product_of_skipped(&self, id: NodeId) -> Product {
        let node = self.node(id);
        let body = node.repeat.iter().flat_map(|repeat| &repeat.body).flat_map(|member| self.flatten(*member));
        let mut own: Vec<Digest> = body.map(|member| edits::digest(&self.record(member).edits)).collect();
        own.extend(
            node.repeat.iter().filter(|_| !declares_effect(node)).map(|_| Digest::from(self.record(id).generation)),
        );
        own.push(Digest::of(&node.id));
        let product = self.merge(&node.upstream, own);
        Product { skipped: true, changed: product.changed || self.record(id).changed, ..product }
    }

    pub(super) fn product_of_entries(&self, id: NodeId) -> Product {
        self.merge(self.slot(id).entries.as_deref().unwrap_or_default(), vec![Digest::of(&self.node(id).id)])
    }

    fn merge(&self, ids: &[NodeId], own: Vec<Digest>) -> Product {
        let products = || ids.iter().filter_map(|id| self.product(*id));
        let join = |view: fn(&Product) -> Digest| {
            let mut digests: Vec<Digest> = products().map(view).chain(own.iter().copied()).collect();
            digests.sort_unstable();
            Digest::join(digests)
        };
        let (content, history) = (join(|product| product.content), join(|product| product.history));
        Product {
            content,
            history,
            changed: products().any(|product| product.changed),
            skipped: false,
            fronts: Vec::new(),
        }
    }

    pub(super) fn fronts(&self, ids: impl IntoIterator<Item = NodeId>) -> Vec<&FrontMatter> {
        ids.into_iter()
            .filter_map(|id| self.product(id))
            .flat_map(|product| &product.fronts)
            .map(AsRef::as_ref)
            .collect()
    }

    /// The node's prompt as the pipeline words it.
    pub(super) fn task(&self, id: NodeId) -> Result<String, String> {
        let node = self.node(id);
        let describe = |up: NodeId| {
            let ran = self.product(up).is_some_and(|product| !product.skipped);
            let outputs = self.node(up).outputs.iter().filter(|_| ran).map(|output| output.path.as_str()).collect();
            Upstream { id: &self.node(up).id, outputs, front: self.fronts([up]) }
        };
        let upstream: Vec<Upstream> =
            if node.prompt_reads_upstream() { self.upstream(id).map(describe).collect() } else { Vec::new() };
        node.prompt(&upstream).map_err(|error| format!("its prompt cannot be rendered: {error}"))
    }

    /// Each direct upstream node, with what this node sees of it. An entry does not see the list that it came from,
    /// so that a change to other entries leaves it alone.
    pub(super) fn upstream_digests(&self, id: NodeId) -> impl Iterator<Item = (NodeId, Digest)> {
        let node = self.node(id);
        let list = self.slot(id).fan.and_then(|fan| fan_of(self.node(fan))).map(|fan| fan.source);
        let view = |product: &Product| if declares_effect(node) { product.content } else { product.history };
        node.upstream
            .iter()
            .filter(move |up| Some(**up) != list)
            .filter_map(move |up| Some((*up, view(self.product(*up)?))))
    }

    /// What a node's `inputs` count as. Its own outputs are never among them.
    pub(super) fn inputs_digest(&self, id: NodeId, inputs: &mut Inputs) -> Option<Digest> {
        let slot = self.slot(id);
        if slot.shielded {
            self.journal.rewind(inputs, &slot.node.inputs);
        }
        slot.node.outputs.iter().for_each(|output| inputs.set(&output.path, None));
        inputs.digest()
    }

    /// Whether a node's last success rests on other inputs than these.
    pub fn inputs_moved(&self, id: NodeId, mut inputs: Inputs) -> bool {
        self.record(id).done.as_ref().is_some_and(|done| done.basis.inputs != self.inputs_digest(id, &mut inputs))
    }

    pub(super) fn basis(&self, id: NodeId, inputs: Option<Digest>) -> Result<Basis, String> {
        let node = self.node(id);
        let outputs = node.outputs.iter().filter(|output| !output.report);
        let recipe =
            |text: &str| Digest::of_fields([text].into_iter().chain(outputs.map(|output| output.path.as_str())));
        let (recipe, params) = match &node.work {
            Work::Command(command) => (recipe(command), Some(params_digest(node, &[]))),
            // A matrix node has its own value, so one more platform does not pay for all the others again.
            Work::Agent(work) => (
                recipe(&self.task(id)?),
                (work.agent.kind == AgentKind::Command).then(|| params_digest(node, node.axes())),
            ),
            Work::ForEach(_) => Default::default(),
        };
        let mut upstream: Vec<Digest> = self.upstream_digests(id).map(|(_, digest)| digest).collect();
        upstream.sort_unstable();
        let epoch = self.record(id).epoch + self.slot(id).fan.map_or(0, |fan| self.record(fan).epoch);
        Ok(Basis { recipe, params, inputs, upstream, epoch })
    }
}

/// The `verify` command as it would run now.
pub(super) fn verify_digest(node: &Node) -> Option<Digest> {
    node.rules.verify.as_ref().map(|verify| Digest::join([Digest::of(verify), params_digest(node, node.axes())]))
}

fn params_digest(node: &Node, except: &[String]) -> Digest {
    let mut environment = node.environment();
    environment.retain(|(name, _)| !except.iter().any(|axis| axis.eq_ignore_ascii_case(name)));
    environment.sort_unstable();
    Digest::of_fields(environment.iter().flat_map(|(name, value)| [name, value]))
}

fn declares_effect(node: &Node) -> bool {
    !node.edits.is_empty() || node.outputs.iter().any(|output| !output.report)
}
