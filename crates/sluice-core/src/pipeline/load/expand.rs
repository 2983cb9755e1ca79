//! Casts the nodes of each `[[node]]` table, and notes the ids that they name for `link` to resolve.

use std::sync::Arc;

use super::matrix::Matrix;
use super::table::NodeTable;
use super::work::Task;
use super::{MOST_EDGES, MOST_NODES};
use crate::diagnostic::Diagnostic;
use crate::document::{Field, Text};
use crate::pipeline::definition::{Condition, ForEach, Node, NodeId, Rules, Values, Work};
use crate::pipeline::keys::{Fields, ForEachKey, GateKey, LoopKey, NodeKey};
use crate::pipeline::mould::Mould;
use crate::pipeline::values::Names;
use crate::pipeline::{paths, pattern};
use crate::predicate::Type;
use crate::template::Template;

#[derive(Default)]
pub(super) struct Graph<'a> {
    pub nodes: Vec<Node>,
    /// For each node, where its id and its outputs are written.
    pub places: Vec<(Field<'a>, Option<Field<'a>>)>,
    /// In the order of their nodes.
    pub references: Vec<Reference<'a>>,
    /// Patterns of the ids that a mistake kept from being made. To name one is not a second mistake.
    pub lost: Vec<String>,
    pub is_too_large: bool,
}

pub(super) struct Reference<'a> {
    pub from: NodeId,
    pub id: String,
    pub role: Role,
    pub field: Field<'a>,
}

#[derive(Clone)]
pub(super) enum Role {
    Dependency,
    /// A dependency on the same entry of another `for_each`, with the actions that name the entry.
    Counterpart(Arc<str>),
    Gate(Arc<Condition>),
    Source,
    LoopStart {
        max: u32,
    },
}

/// A `for_each` key.
struct Fan<'a> {
    entry: &'a str,
    source: Option<Field<'a>>,
    field: &'a str,
    max_items: usize,
    /// The names of an entry's id: those of the matrix, and the entry.
    names: Arc<Names>,
}

impl<'a> Graph<'a> {
    pub fn expand(&mut self, table: &NodeTable<'a>) {
        let report = table.report;
        let mut names = table.loader.params.clone();
        let matrix = Matrix::read(table, &mut names);
        let before_entry = names.clone();
        let fan = Fan::read(table, &mut names);
        let mould = Arc::new(table.mould(&mut names));
        let chosen = if fan.is_some() { &before_entry } else { &names };
        let task = Task::read(table, &names, chosen);
        let rules = Arc::new(table.rules(&names, matches!(task, Task::Command(_))));
        let queue = table.template(NodeKey::Queue, chosen);
        let named = references(table, fan.as_ref(), &names, chosen);

        let Some((id_field, id_text)) = table.own.get(NodeKey::Id).and_then(|field| Some((field, field.text()?)))
        else {
            return;
        };
        let (id, naming) = masked(table, &id_text, fan.as_ref(), chosen).unzip();
        let entry_id = fan.as_ref().and_then(|fan| fan.check(table, &id_text, naming.as_deref()?, &mould));
        let Some(id) = id.filter(|_| matrix.count() > 0 && fan.is_some() == entry_id.is_some()) else {
            return self.lost.push(pattern::mask(&id_text.value, None).text);
        };
        if !self.has_room(matrix.count(), named.len(), &id_field) {
            return;
        }

        let mut shared_work = None;
        for own in matrix.combinations() {
            let values = Values { names: names.clone(), own };
            let values = if fan.is_some() { values } else { mould.complete(values, report) };
            let Some(id) = report.keep(id.render(&values)) else { continue };
            let id = if fan.is_some() { pattern::tidy(&id) } else { id };
            if let Err(why) = paths::check_id(&if fan.is_some() { id.replace('*', "x") } else { id.clone() }) {
                id_field.reject::<()>(Diagnostic::new(format!("`{id:.200}` cannot be an id: {why}")));
            }
            let from = NodeId(self.nodes.len() as u32);
            self.references.extend(named.iter().filter_map(|(template, role, field)| {
                Some(Reference { from, id: report.keep(template.render(&values))?, role: role.clone(), field: *field })
            }));
            let work = shared_work.take().filter(|_| task.is_fixed()).unwrap_or_else(|| task.work(table, &values));
            shared_work = Some(work.clone());
            let rules = match queue.as_ref().and_then(|queue| report.keep(queue.render(&values))) {
                Some(queue) if !queue.is_empty() => Arc::new(Rules { queue: Some(queue), ..Rules::clone(&rules) }),
                _ => rules.clone(),
            };
            self.places.push((id_field, table.get(NodeKey::Outputs)));
            self.nodes.push(match fan.as_ref().zip(entry_id.as_ref()) {
                None => mould.cast(id, values, work, rules, report),
                Some((fan, entry_id)) => {
                    let own_rules = Arc::new(Rules { phase: rules.phase, ..Rules::default() });
                    let for_each = ForEach {
                        // `link` fills in the edges.
                        source: from,
                        paired: Vec::new(),
                        gates: Vec::new(),
                        upstream: Vec::new(),
                        field: fan.field.to_owned(),
                        max_items: fan.max_items,
                        id: entry_id.clone(),
                        pattern: id.clone(),
                        naming: naming.clone().unwrap_or_default(),
                        mould: mould.clone(),
                        values: values.clone(),
                        work,
                        rules,
                    };
                    Node::bare(id, values, Work::ForEach(Arc::new(for_each)), own_rules)
                }
            });
            if report.is_full() {
                break;
            }
        }
    }

    /// Asked before any node is made, so that a huge matrix is refused at once.
    fn has_room(&mut self, nodes: usize, references_each: usize, id: &Field) -> bool {
        let over = if self.nodes.len().saturating_add(nodes) > MOST_NODES {
            "200,000 nodes"
        } else if self.references.len() + nodes * references_each > MOST_EDGES {
            "10,000,000 edges"
        } else {
            return true;
        };
        self.is_too_large = true;
        id.reject(Diagnostic::new(format!("with this node the pipeline is over the limit of {over}"))).unwrap_or(false)
    }
}

impl<'a> Fan<'a> {
    /// Adds the entry to `names`.
    fn read(table: &NodeTable<'a>, names: &mut Arc<Names>) -> Option<Self> {
        let beside = table.get(NodeKey::MaxItems).and_then(|field| field.integer(1..=MOST_NODES));
        let key = table.get(NodeKey::ForEach)?;
        let keys = key.table().map(|table| Fields::read(&table)).unwrap_or_default();
        let name = keys.get(ForEachKey::As);
        let entry = name.and_then(|field| field.str()).unwrap_or("item");
        table.declare(names, entry, Type::Open, name.unwrap_or(key).span());
        let inside = keys.get(ForEachKey::MaxItems).and_then(|field| field.integer(1..=MOST_NODES));
        let field = keys.get(ForEachKey::Field).and_then(|field| field.str()).unwrap_or_default();
        let max_items = inside.or(beside).unwrap_or(1_000);
        Some(Self { entry, source: keys.get(ForEachKey::Node), field, max_items, names: names.clone() })
    }

    /// Finds now what would otherwise fail only once the list has been paid for. Gives the id of an entry.
    fn check(&self, table: &NodeTable, id: &Text, naming: &str, mould: &Mould) -> Option<Arc<Template>> {
        let help = format!("put `{{{{.{}}}}}` in it", self.entry);
        for output in mould.outputs.iter().filter(|output| output.constant().is_some()) {
            let problem = Diagnostic::new("every entry of the `for_each` would have this output").help(&help);
            table.report.add(problem.at(output.text().span.clone()));
        }
        if naming.is_empty() {
            table.report.add(
                Diagnostic::new("every entry of the `for_each` would have this id").help(help).at(id.span.clone()),
            );
            return None;
        }
        table.compile(id, &self.names).map(Arc::new)
    }
}

/// The template of an id with `*` for the entry, and the actions that the `*` stands for.
fn masked(table: &NodeTable, text: &Text, fan: Option<&Fan>, names: &Names) -> Option<(Template, String)> {
    let Some(fan) = fan else { return Some((table.compile(text, names)?, String::new())) };
    let masked = pattern::mask(&text.value, Some(fan.entry));
    Some((table.compile(&Text { value: masked.text, span: text.span.clone() }, names)?, masked.actions))
}

/// The ids that a table names.
fn references<'a>(
    table: &NodeTable<'a>,
    fan: Option<&Fan<'a>>,
    names: &Names,
    chosen: &Names,
) -> Vec<(Template, Role, Field<'a>)> {
    let mut named = Vec::new();
    let mut add = |field: Option<Field<'a>>, role: Option<Role>| {
        let (template, naming) = masked(table, &field?.text()?, fan, chosen)?;
        let role = match role? {
            role if naming.is_empty() => role,
            Role::Dependency => Role::Counterpart(naming.into()),
            _ => return field?.reject(Diagnostic::new("only `depends_on` can name a node by the `for_each` entry")),
        };
        named.push((template, role, field?));
        Some(())
    };
    add(fan.and_then(|fan| fan.source), Some(Role::Source));
    for dependency in table.elements(NodeKey::DependsOn) {
        add(Some(dependency), Some(Role::Dependency));
    }
    for gate in table.elements(NodeKey::Gates).filter_map(|gate| gate.table()) {
        let keys = Fields::read(&gate);
        let when = table.condition(keys.get(GateKey::When), names);
        add(keys.get(GateKey::Node), Some(when.map_or(Role::Dependency, |when| Role::Gate(Arc::new(when)))));
    }
    if let Some((field, repeat)) = table.get(NodeKey::Loop).and_then(|field| Some((field, field.table()?))) {
        let keys = Fields::read(&repeat);
        let max = keys.get(LoopKey::Max).and_then(|field| field.integer(1..=1_000)).unwrap_or(3);
        let role = if fan.is_some() {
            field.reject(Diagnostic::new("a `for_each` node cannot loop").help("put `loop` on a node that follows it"))
        } else if table.get(NodeKey::When).is_none() {
            field.reject(Diagnostic::new("a node with `loop` needs `when`").help("the loop ends when `when` is false"))
        } else {
            Some(Role::LoopStart { max })
        };
        add(keys.get(LoopKey::To), role);
    }
    named
}
