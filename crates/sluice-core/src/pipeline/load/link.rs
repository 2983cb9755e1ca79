//! Turns the ids that nodes name into edges, and checks what only the whole graph shows.

use std::collections::HashMap;
use std::sync::Arc;

use super::expand::{Graph, Reference, Role};
use super::ids::Ids;
use super::{MOST_EDGES, shape};
use crate::diagnostic::{Diagnostic, Report};
use crate::pipeline::definition::{ForEach, Gate, Loop, Node, NodeId, Work};
use crate::pipeline::pattern;

/// A reference, and a node that it means.
struct Edge {
    reference: u32,
    to: NodeId,
}

pub(super) fn link(mut graph: Graph, report: &Report) -> Vec<Node> {
    let Some(edges) = resolve(&graph, report) else { return Vec::new() };
    refuse_shared_outputs(&graph, report);
    let (nodes, references) = (&mut graph.nodes, &graph.references);
    let edges = || edges.iter().map(|edge| (&references[edge.reference as usize], edge.to));
    connect(nodes, edges());
    edges().for_each(|(reference, to)| _ = refuse_misuse(nodes, reference, to));

    match shape::depths(nodes) {
        Ok(depths) => find_loops(nodes, &depths, edges()),
        Err(cycles) => {
            let closing: HashMap<_, _> =
                cycles.iter().map(|cycle| ((cycle[0], cycle[1 % cycle.len()]), cycle)).collect();
            for (reference, to) in edges().take_while(|_| !report.is_full()) {
                closing.get(&(reference.from, to)).map(|cycle| reference.field.reject::<()>(describe(nodes, cycle)));
            }
        }
    }
    for (reference, to) in edges().filter(|(reference, _)| matches!(reference.role, Role::Gate(_))) {
        if nodes[to.index()].repeat.is_some() {
            let problem = Diagnostic::new(format!("`{}` has `loop`, so no node can be gated on it", reference.id));
            reference.field.reject::<()>(problem.help("a loop ends by skipping that node; use `depends_on`"));
        }
    }
    graph.nodes
}

/// `None` when the graph is too large to go on.
fn resolve(graph: &Graph, report: &Report) -> Option<Vec<Edge>> {
    if graph.is_too_large {
        return None;
    }
    let ids = Ids::new(&graph.nodes, |node, first| {
        let (place, earlier) = (graph.places[node.index()].0, graph.places[first.index()].0);
        if !report.is_full() {
            let help = match earlier.span() {
                span if span.range == place.span().range => "put each name of the matrix in the id".to_owned(),
                span => format!("the other is on line {}", span.position().0),
            };
            place.reject::<()>(
                Diagnostic::new(format!("two nodes have the id `{}`", graph.nodes[node.index()].id)).help(help),
            );
        }
    });
    let mut edges = Vec::with_capacity(graph.references.len());
    let mut work = 0;
    for (Reference { from, id, role, field }, reference) in graph.references.iter().zip(0..) {
        let found = match role {
            Role::Dependency if id.contains('*') => ids
                .matching(id, *from, &mut work)
                .map(|nodes| edges.extend(nodes.into_iter().map(|to| Edge { reference, to }))),
            Role::Counterpart(_) => ids.get(&pattern::tidy(id)).map(|to| edges.push(Edge { reference, to })),
            _ => ids.get(id).map(|to| edges.push(Edge { reference, to })),
        };
        if let Err(problem) = found
            && !graph.lost.iter().any(|lost| pattern::can_meet(id, lost))
        {
            field.reject::<()>(problem);
        }
        if work > MOST_EDGES {
            return field.reject(too_dense());
        }
        if report.is_full() {
            return None;
        }
    }
    Some(edges)
}

fn too_dense() -> Diagnostic {
    Diagnostic::new("with this the pipeline is over the limit of 10,000,000 edges")
        .help("let one node wait for the many, and the others for that one")
}

fn connect<'a>(nodes: &mut [Node], edges: impl Iterator<Item = (&'a Reference<'a>, NodeId)>) {
    // A node's edges come together, so this finds a repeated one without a set for each node.
    let mut last_dependant = vec![None; nodes.len()];
    for (Reference { from, role, .. }, to) in
        edges.filter(|(reference, _)| !matches!(reference.role, Role::LoopStart { .. }))
    {
        let node = &mut nodes[from.index()];
        let is_new = last_dependant[to.index()].replace(*from) != Some(*from);
        node.upstream.extend(is_new.then_some(to));
        let gate = if let Role::Gate(when) = role { Some(Gate { node: to, when: when.clone() }) } else { None };
        let Work::ForEach(fan) = &mut node.work else {
            node.gates.extend(gate);
            continue;
        };
        let fan = Arc::make_mut(fan);
        fan.upstream.extend(is_new.then_some(to));
        fan.gates.extend(gate);
        match role {
            Role::Source => fan.source = to,
            Role::Counterpart(_) => fan.paired.extend(is_new.then_some(to)),
            // To wait for all of its entries includes the counterpart.
            _ => fan.paired.retain(|paired| *paired != to),
        }
    }
}

fn refuse_misuse(nodes: &[Node], reference: &Reference, to: NodeId) -> Option<()> {
    let fan = |node: NodeId| -> Option<&ForEach> {
        if let Work::ForEach(fan) = &nodes[node.index()].work { Some(fan) } else { None }
    };
    let target = &nodes[to.index()];
    let problem = match &reference.role {
        Role::Counterpart(naming) => {
            let (own, other) = (fan(reference.from)?, fan(to)?);
            if (own.source, &own.field, &**naming) == (other.source, &other.field, &other.naming) {
                return None;
            }
            Diagnostic::new(format!("`{}` is not over the same list, or names its entries in another way", target.id))
                .help(format!("an entry can wait for the same entry there, or with `{}` for all", target.id))
        }
        Role::Gate(_) | Role::Source if fan(to).is_some() => {
            Diagnostic::new(format!("`{}` is many nodes, and one is needed here", target.id))
                .help("add a node that depends on them and writes what is needed")
        }
        Role::Source
            if target.outputs.is_empty() && matches!(&target.work, Work::Command(command) if !command.is_empty()) =>
        {
            Diagnostic::new(format!("`{}` has no output to read the list from", target.id))
        }
        _ => return None,
    };
    reference.field.reject(problem)
}

fn refuse_shared_outputs(graph: &Graph, report: &Report) {
    let mut writers = HashMap::with_capacity(graph.nodes.len());
    for (node, (id, outputs)) in graph.nodes.iter().zip(&graph.places).take_while(|_| !report.is_full()) {
        for output in &node.outputs {
            if let Some(first) = writers.insert(&output.path, &node.id).filter(|first| **first != node.id) {
                let problem = format!("`{first}` and `{}` both have the output `{}`", node.id, output.path);
                let help = "a file has one writer; to change it in place, list it in `edits`";
                outputs.unwrap_or(*id).reject::<()>(Diagnostic::new(problem).help(help));
            }
        }
    }
}

fn describe(nodes: &[Node], cycle: &[NodeId]) -> Diagnostic {
    const SHOWN: usize = 40;
    let id = |node: &NodeId| nodes[node.index()].id.clone();
    let mut path: Vec<String> = cycle.iter().take(SHOWN).map(id).collect();
    path.extend((cycle.len() > SHOWN).then(|| format!("({} more)", cycle.len() - SHOWN)));
    path.push(id(&cycle[0]));
    Diagnostic::new(format!("these nodes form a cycle: {}", path.join(" -> ")))
        .help("each waits for the next; to repeat work, use `loop`")
}

fn find_loops<'a>(nodes: &mut [Node], depths: &[u32], edges: impl Iterator<Item = (&'a Reference<'a>, NodeId)>) {
    let mut places = HashMap::new();
    let mut work = 0;
    for (Reference { from, id, role, field }, to) in edges {
        let Role::LoopStart { max } = *role else { continue };
        let body = shape::between(nodes, depths, to, *from, &mut work);
        if work > MOST_EDGES {
            return field.reject(too_dense()).unwrap_or(());
        }
        if body.is_empty() {
            field.reject::<()>(Diagnostic::new(format!("`{id}` is not upstream of `{}`", nodes[from.index()].id)));
            continue;
        }
        nodes[from.index()].repeat = Some(Loop { to, max, body });
        places.insert(*from, field);
    }
    for (one, other) in shape::tangled_loops(nodes) {
        let problem = format!("the loops of `{}` and `{}` overlap", nodes[one.index()].id, nodes[other.index()].id);
        places[&one].reject::<()>(Diagnostic::new(problem).help("one loop must hold all of the other, or none of it"));
    }
}
