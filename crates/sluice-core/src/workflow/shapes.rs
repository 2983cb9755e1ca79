//! The data that each kind of template in a profile may read. Whoever renders one supplies these names.

use super::facts::{Provider, Vocabulary};
use crate::template::Shape;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    /// `ask` and `notify.self`.
    User,
    /// A draft's text and its why.
    Draft,
    /// An intent's prompt.
    Agent,
    /// The prompt of a `classify` step that has `with`.
    Classifier,
}

/// The shape of a template about a unit of one of these providers.
pub fn shape(reader: Reader, vocabulary: &Vocabulary, providers: &[Provider]) -> Shape {
    let facts = vocabulary.iter().map(|(_, fact)| fact);
    let facts = facts.filter(|fact| providers.iter().any(|provider| fact.group.in_templates(*provider)));
    let mut fields = scalars(["Workflow", "Unit"]);
    fields.push(("Facts", Shape::record(facts.map(|fact| (&*fact.name, fact.ty.into())))));
    if matches!(reader, Reader::Draft | Reader::Agent) {
        let person = Shape::record(scalars(["Key", "Name"]));
        let item = Shape::record(scalars(["Ask", "Line", "Resolution"]));
        fields.extend([("Person", person.clone()), ("People", Shape::list(person)), ("Items", Shape::list(item))]);
    }
    if reader == Reader::Agent {
        let turn = Shape::record(scalars(["Intent", "Stage", "State", "Summary", "Question", "Answer"]));
        fields.extend(scalars(["Stage", "Guidance", "Brief", "Context"]));
        fields.push(("History", Shape::list(turn)));
    }
    if reader == Reader::Classifier {
        let items = ("Items", Shape::list(Shape::Scalar));
        let task = Shape::record(scalars(["ID", "Title", "Notes"]).into_iter().chain([items]));
        fields.extend(scalars(["Begin", "End", "Nonce"]));
        fields.extend([("Task", task.clone()), ("Tasks", Shape::list(task))]);
    }
    Shape::record(fields)
}

fn scalars<const N: usize>(names: [&'static str; N]) -> Vec<(&'static str, Shape)> {
    names.into_iter().map(|name| (name, Shape::Scalar)).collect()
}
