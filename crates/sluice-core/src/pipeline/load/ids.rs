//! Finds nodes by id or by a pattern with `*`, without looking at every node for each pattern.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;

use crate::diagnostic::Diagnostic;
use crate::pipeline::definition::{Node, NodeId, Work};
use crate::pipeline::pattern::{can_meet, ends, matches};

/// A near name is found by comparing with every id, so a large graph gets only its first few.
const MOST_COMPARISONS: usize = 1_000_000;

pub(super) struct Ids<'a> {
    nodes: &'a [Node],
    exact: HashMap<&'a str, NodeId>,
    /// The `for_each` nodes, whose own ids are patterns.
    fans: Vec<NodeId>,
    by_start: OnceCell<Vec<NodeId>>,
    by_end: OnceCell<Vec<NodeId>>,
    comparisons: Cell<usize>,
}

impl<'a> Ids<'a> {
    /// `repeated` is called with each node whose id an earlier one has, and that earlier one.
    pub fn new(nodes: &'a [Node], mut repeated: impl FnMut(NodeId, NodeId)) -> Self {
        let (mut exact, mut fans) = (HashMap::with_capacity(nodes.len()), Vec::new());
        for (node, id) in nodes.iter().zip((0..).map(NodeId)) {
            match *exact.entry(node.id.as_str()).or_insert(id) {
                first if first != id => repeated(id, first),
                _ if matches!(node.work, Work::ForEach(_)) => fans.push(id),
                _ => {}
            }
        }
        Self { nodes, exact, fans, by_start: OnceCell::new(), by_end: OnceCell::new(), comparisons: Cell::new(0) }
    }

    pub fn get(&self, id: &str) -> Result<NodeId, Diagnostic> {
        self.exact.get(id).copied().ok_or_else(|| self.unknown(id))
    }

    fn unknown(&self, id: &str) -> Diagnostic {
        let verb = if id.contains('*') { "matches" } else { "is named" };
        let problem = Diagnostic::new(format!("no node {verb} `{id}`"));
        if self.comparisons.replace(self.comparisons.get() + self.nodes.len()) > MOST_COMPARISONS {
            return problem;
        }
        match self.fans.iter().map(|fan| self.id(*fan)).find(|fan| !id.contains('*') && matches(fan, id)) {
            Some(fan) => {
                problem.help(format!("the entries of a `for_each` are not known yet; `{fan}` means all of them"))
            }
            None => problem.suggest(id, self.nodes.iter().map(|node| &node.id)),
        }
    }

    /// Every node but `except` that a pattern matches or may come to match. `work` grows by the nodes looked at.
    pub fn matching(&self, pattern: &str, except: NodeId, work: &mut usize) -> Result<Vec<NodeId>, Diagnostic> {
        let (start, end) = ends(pattern);
        let starting = self.by_start.get_or_init(|| self.sorted(|a, b| a.cmp(b)));
        let starting = &starting[starting.partition_point(|node| self.id(*node) < start)..];
        let mut candidates = &starting[..starting.partition_point(|node| self.id(*node).starts_with(start))];
        if !end.is_empty() {
            let ending = self.by_end.get_or_init(|| self.sorted(|a, b| a.bytes().rev().cmp(b.bytes().rev())));
            let ending = &ending[ending.partition_point(|node| self.id(*node).bytes().rev().lt(end.bytes().rev()))..];
            let ending = &ending[..ending.partition_point(|node| self.id(*node).ends_with(end))];
            candidates = std::cmp::min_by_key(candidates, ending, |nodes| nodes.len());
        }
        *work += candidates.len() + self.fans.len();
        let known = candidates.iter().filter(|node| matches(pattern, self.id(**node)));
        let future = self.fans.iter().filter(|fan| can_meet(pattern, self.id(**fan)));
        let found: Vec<NodeId> = known.chain(future).copied().filter(|node| *node != except).collect();
        if found.is_empty() { Err(self.unknown(pattern)) } else { Ok(found) }
    }

    fn id(&self, node: NodeId) -> &'a str {
        &self.nodes[node.index()].id
    }

    fn sorted(&self, order: impl Fn(&str, &str) -> std::cmp::Ordering) -> Vec<NodeId> {
        let mut nodes: Vec<NodeId> = (0..self.nodes.len() as u32).map(NodeId).collect();
        nodes.sort_unstable_by(|a, b| order(self.id(*a), self.id(*b)));
        nodes
    }
}
