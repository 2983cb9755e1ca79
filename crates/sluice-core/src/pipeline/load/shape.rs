//! Checks the shape of the whole graph: cycles and loops. Nothing recurses, since a chain may be 200,000 long.

use std::collections::HashSet;

use crate::pipeline::definition::{Node, NodeId};

/// Each node's longest distance from a node with nothing upstream. Otherwise cycles that share no node, each in the
/// order in which its nodes depend on one another.
pub fn depths(nodes: &[Node]) -> Result<Vec<u32>, Vec<Vec<NodeId>>> {
    #[derive(Clone, Copy)]
    enum Visit {
        Unseen,
        /// At this place on the path being walked.
        Open(usize),
        Done(u32),
    }
    let mut visits = vec![Visit::Unseen; nodes.len()];
    let mut cycles = Vec::new();
    let mut path: Vec<(NodeId, std::slice::Iter<NodeId>)> = Vec::new();
    for root in (0..nodes.len() as u32).map(NodeId) {
        // The path's nodes up to here are in, or lead to, a cycle that is already noted.
        let mut reported = 0;
        let mut next = Some(root);
        loop {
            match next.map(|node| (node, visits[node.index()])) {
                Some((node, Visit::Unseen)) => {
                    visits[node.index()] = Visit::Open(path.len());
                    path.push((node, nodes[node.index()].upstream.iter()));
                }
                Some((_, Visit::Open(place))) if place >= reported => {
                    cycles.push(path[place..].iter().map(|(node, _)| *node).collect());
                    reported = path.len();
                }
                Some(_) => {}
                None => {
                    let Some((node, _)) = path.pop() else { break };
                    let below = |up: &NodeId| if let Visit::Done(depth) = visits[up.index()] { depth + 1 } else { 0 };
                    visits[node.index()] =
                        Visit::Done(nodes[node.index()].upstream.iter().map(below).max().unwrap_or(0));
                    reported = reported.min(path.len());
                }
            }
            next = path.last_mut().and_then(|(_, upstream)| upstream.next().copied());
        }
    }
    let depth = |visit| if let Visit::Done(depth) = visit { depth } else { 0 };
    if cycles.is_empty() { Ok(visits.into_iter().map(depth).collect()) } else { Err(cycles) }
}

/// The nodes on any path from `to` down to `end`, both included; none if `to` is not upstream of `end`. `work` grows
/// by the edges looked at.
pub(super) fn between(nodes: &[Node], depths: &[u32], to: NodeId, end: NodeId, work: &mut usize) -> Vec<NodeId> {
    let (mut above, mut seen) = (vec![end], HashSet::from([end]));
    let mut visited = 0;
    while let Some(node) = above.get(visited) {
        let upstream = &nodes[node.index()].upstream;
        *work += upstream.len();
        above.extend(upstream.iter().filter(|up| depths[up.index()] > depths[to.index()] && seen.insert(**up)));
        visited += 1;
    }
    above.sort_unstable_by_key(|node| depths[node.index()]);
    let mut body = HashSet::from([to]);
    for node in above {
        if nodes[node.index()].upstream.iter().any(|up| body.contains(up)) {
            body.insert(node);
        }
    }
    let mut body: Vec<NodeId> = if to != end && body.contains(&end) { body.into_iter().collect() } else { Vec::new() };
    body.sort_unstable();
    body
}

/// Pairs of looping nodes whose loops share a node though neither holds the other.
pub(super) fn tangled_loops(nodes: &[Node]) -> Vec<(NodeId, NodeId)> {
    let ids = (0..).map(NodeId);
    let mut loops: Vec<_> = ids.zip(nodes).filter_map(|(id, node)| Some((id, &node.repeat.as_ref()?.body))).collect();
    loops.sort_by_key(|(_, body)| std::cmp::Reverse(body.len()));
    // From the largest down, all of a loop must lie in the same innermost loop so far, or all in none.
    let mut innermost: Vec<Option<usize>> = vec![None; if loops.is_empty() { 0 } else { nodes.len() }];
    let mut tangled = Vec::new();
    for (place, (end, body)) in loops.iter().enumerate() {
        let around = || body.iter().map(|node| innermost[node.index()]);
        match (around().min().flatten(), around().max().flatten()) {
            (outer, Some(other)) if outer != Some(other) => tangled.push((*end, loops[other].0)),
            _ => body.iter().for_each(|node| innermost[node.index()] = Some(place)),
        }
    }
    tangled
}
