//! What a person needs before them to decide a gate, and a digest of it, so that they decide on what they saw.

use anyhow::Result;
use maud::{Markup, html};
use sluice_core::digest::Digest;
use sluice_core::gate::GateKind;
use sluice_core::pipeline::record::Status;
use sluice_core::workflow::unit::reference;
use sluice_engine::run::node_of;
use sluice_engine::run::outline::Outline;
use sluice_engine::run::papers::{Paper, Part};
use sluice_engine::run::view::{self, NodeView, RunView};
use sluice_engine::store::gates::Gate;
use sluice_engine::store::links;
use sluice_engine::world::Scene;
use tokio::runtime::Handle;

use super::{run, unit, workflows};
use crate::web::html::parts::{counted, document, outside_link};
use crate::web::run::{node, title};

const MOST_DOCUMENTS: usize = 3;
/// A page has many gates. The node's card shows more.
const SHOWN: Part = Part::Start(16 << 10);
const SHOWN_PATCH: usize = 32 << 10;

/// Keeps the run that it last read, since the gates of one wide run come together.
#[derive(Default)]
pub struct Gatherer {
    run: Option<(RunView, Vec<Outline>)>,
    /// Of that run, with the commit that it shows.
    patch: Option<(Paper, String)>,
}

pub struct Evidence<'a> {
    gate: &'a Gate,
    run: Option<&'a RunView>,
    outputs: Vec<(NodeView, &'a str, Paper)>,
    more: usize,
    patch: Option<&'a (Paper, String)>,
}

impl Gatherer {
    pub fn gather<'a>(&'a mut self, scene: Scene, gate: &'a Gate) -> Result<Evidence<'a>> {
        let mut evidence = Evidence { gate, run: None, outputs: Vec::new(), more: 0, patch: None };
        let Some(id) = gate.request.run else { return Ok(evidence) };
        if self.run.as_ref().is_none_or(|(run, _)| run.id != id) {
            self.patch = None;
            self.run = view::get(scene.db, id)?
                .map(|run| Outline::all(scene.db, &run).map(|nodes| (run, nodes)))
                .transpose()?;
        }
        let Some((run, nodes)) = &self.run else { return Ok(evidence) };
        evidence.run = Some(run);
        if run.summary.isolated && gate.request.kind == GateKind::Approval {
            if self.patch.is_none() {
                self.patch = Handle::current().block_on(run.patch(&scene.world.home, SHOWN_PATCH)).ok();
            }
            evidence.patch = self.patch.as_ref();
        }
        let Some(asking) = nodes.iter().find(|node| Some(node.shape.id.as_str()) == node_of(&gate.request)) else {
            return Ok(evidence);
        };
        // A question is about the node's own work, and an approval about the work that it would build on.
        let makers: Vec<&Outline> = match gate.request.kind {
            GateKind::Approval => asking
                .shape
                .upstream
                .iter()
                .map(|up| &nodes[*up as usize])
                .filter(|up| up.glance.status == Status::Success)
                .collect(),
            _ => vec![asking],
        };
        for maker in makers {
            let mut paths = maker.shape.outputs.iter();
            if evidence.outputs.len() < MOST_DOCUMENTS && paths.len() > 0 {
                let node = maker.in_full(scene.db, run)?;
                let read =
                    |path: &'a String| run.output(&node, path, SHOWN).map(|paper| (node.clone(), &**path, paper));
                evidence.outputs.extend(paths.by_ref().filter_map(read).take(MOST_DOCUMENTS - evidence.outputs.len()));
            }
            evidence.more += paths.len();
        }
        Ok(evidence)
    }
}

impl Evidence<'_> {
    /// A file can change with no sluice there to open a new gate, so this covers the files as well as the gate.
    pub fn version(&self) -> String {
        let files = self
            .outputs
            .iter()
            .map(|(.., paper)| Digest::of_fields([&paper.text, &paper.bytes.to_string()]).to_string());
        Digest::of_fields(
            [self.gate.request.version.clone()]
                .into_iter()
                .chain(files)
                .chain(self.patch.map(|(_, commit)| commit.clone())),
        )
        .to_string()
    }

    /// Its run or its unit, in a few words.
    pub fn source(&self) -> &str {
        self.gate.request.unit.as_deref().map(reference).or(self.run.map(|run| run.name.as_str())).unwrap_or_default()
    }

    pub fn links(&self, scene: Scene) -> Result<Markup> {
        let request = &self.gate.request;
        let task =
            request.unit.as_deref().map(|unit| sluice_engine::task::of_unit(scene.db, unit)).transpose()?.flatten();
        let units = task.as_ref().map_or(request.unit.as_slice(), |task| &task.units);
        let outside = units.iter().map(|unit| links::get(scene.db, unit)).collect::<Result<Vec<_>>>()?;
        Ok(html! {
            .origin {
                @if let Some(run) = self.run {
                    @let node = node_of(request).unwrap_or_default();
                    a.link href=(run::node_address(run.id, node)) { (title(run)) " / " (node) }
                }
                @if let Some(task) = &task { a.link href={ "/tasks/" (task.id) } { (task.title) } }
                @else if let Some(id) = &request.unit { a.link href=(unit::address(id)) { (reference(id)) } }
                @if let Some(workflow) = &request.workflow { a.link href=(workflows::address(workflow)) { (workflow) } }
                @for link in outside.iter().flatten() { (outside_link(&link.url, reference(&link.unit))) }
            }
        })
    }

    pub fn documents(&self) -> Markup {
        html! {
            @for (maker, path, paper) in &self.outputs {
                @if let Some(run) = self.run { (node::output(run, path, paper)) }
                @if let Some(change) = self.run.and_then(|run| node::change(run, maker, path, paper, SHOWN)) {
                    details.fold { summary { "What changed since its last version" } (document(html! { (path) }, change)) }
                }
            }
            @if let Some((patch, _)) = self.patch { (node::patch(patch)) }
            @if self.more > 0 { p.faint { "Its run has " (counted(self.more, "more output")) " to look at." } }
        }
    }
}
