//! Gives every node a type and lowers it. A mistake is noted and becomes an open value, so that it causes no others.

mod functions;
mod names;
mod operators;

use std::fmt;

use super::operations;
use super::syntax::{Form, Syntax};
use super::tree::{Node, Quantifier, Test, Unary, Wanted};
use super::{Extension, Scope, Type, Uses, Value};
use crate::diagnostic::{Diagnostic, Problems};
use crate::document::Text;

const MOST_PROBLEMS: usize = 20;

#[derive(Debug, Clone, PartialEq)]
enum Ty {
    Bool,
    Int,
    /// An int or a fraction.
    Number,
    String,
    Duration,
    Timestamp,
    List(Box<Ty>),
    Open,
}

impl Ty {
    /// The type that values of both have, if there is one.
    fn join(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Open, known) | (known, Self::Open) => Some(known.widened()),
            (Self::Int, Self::Number) | (Self::Number, Self::Int) => Some(Self::Number),
            (Self::List(a), Self::List(b)) if **a == Self::Open || **b == Self::Open => Some(Self::any_list()),
            (Self::List(a), Self::List(b)) => Some(Self::List(Box::new(a.join(b)?))),
            _ => (self == other).then(|| self.clone()),
        }
    }

    /// What is known of an open value once it has been read as this type.
    fn widened(&self) -> Self {
        match self {
            Self::Int => Self::Number,
            Self::List(_) => Self::any_list(),
            _ => self.clone(),
        }
    }

    fn any_list() -> Self {
        Self::List(Box::new(Self::Open))
    }

    fn wanted(&self) -> Option<Wanted> {
        match self {
            Self::Bool => Some(Wanted::Bool),
            Self::Int | Self::Number => Some(Wanted::Number),
            Self::String => Some(Wanted::String),
            Self::Duration => Some(Wanted::Duration),
            Self::Timestamp => Some(Wanted::Timestamp),
            Self::List(_) => Some(Wanted::List),
            Self::Open => None,
        }
    }
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Self {
        match ty {
            Type::Bool => Self::Bool,
            Type::Int => Self::Int,
            Type::String => Self::String,
            Type::List => Self::List(Box::new(Self::String)),
            Type::Duration => Self::Duration,
            Type::Timestamp => Self::Timestamp,
            Type::Open => Self::Open,
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.wanted()) {
            (Self::Int, _) => f.write_str("an int"),
            (Self::List(element), _) if **element == Self::Int => f.write_str("a list of ints"),
            (Self::List(element), _) => {
                f.write_str("a list")?;
                element.wanted().iter().try_for_each(|wanted| write!(f, " of {wanted}s"))
            }
            (_, Some(wanted)) => write!(f, "a {wanted}"),
            (_, None) => f.write_str("any value"),
        }
    }
}

pub struct Typed {
    pub node: Node,
    ty: Ty,
    /// From the declaration, when this is a name.
    one_of: Vec<String>,
}

impl Typed {
    fn new(node: Node, ty: Ty) -> Self {
        Self { node, ty, one_of: Vec::new() }
    }

    fn mistake() -> Self {
        Self::new(Node::Local(0), Ty::Open)
    }

    fn constant(&self) -> Option<&Value> {
        if let Node::Constant(value) = &self.node { Some(value) } else { None }
    }
}

impl From<Test> for Typed {
    fn from(test: Test) -> Self {
        Self::new(Node::Test(Box::new(test)), Ty::Bool)
    }
}

pub struct Checker<'a> {
    text: &'a Text,
    scope: &'a dyn Scope,
    /// The variables of the enclosing macros, outermost first.
    locals: Vec<(String, Ty)>,
    uses: Uses,
    /// How many literal patterns it has met.
    patterns: usize,
    problems: Vec<Diagnostic>,
}

impl<'a> Checker<'a> {
    pub fn new(text: &'a Text, scope: &'a dyn Scope) -> Self {
        Self { text, scope, locals: Vec::new(), uses: Uses::default(), patterns: 0, problems: Vec::new() }
    }

    pub fn finish(self) -> Result<Uses, Problems> {
        if self.problems.is_empty() { Ok(self.uses) } else { Err(Problems(self.problems)) }
    }

    fn reject(&mut self, at: &Syntax, problem: Diagnostic) -> Typed {
        if self.problems.len() < MOST_PROBLEMS {
            self.problems.push(problem.at(self.text.locate(at.range.clone())));
        }
        Typed::mistake()
    }

    /// Its text, cut short for a message.
    fn written(&self, syntax: &Syntax) -> String {
        let text = &self.text.value[syntax.range.clone()];
        let line = text[..text.floor_char_boundary(80)].lines().next().unwrap_or_default();
        if line.len() < text.len() { format!("{line}…") } else { line.to_owned() }
    }

    pub fn value(&mut self, syntax: &Syntax) -> Typed {
        match (&syntax.form, syntax.children.as_slice()) {
            _ if self.problems.len() >= MOST_PROBLEMS => Typed::mistake(),
            (Form::Literal(value), _) => self.literal(syntax, value),
            (Form::Has(key), [owner]) => self.has(syntax, owner, key),
            (Form::List, elements) => self.list(elements),
            (Form::Operator(name), _) => self.operator(syntax, name),
            (Form::Call { name, method }, _) => self.call(syntax, name, *method),
            (Form::Macro(quantifier, variable), [list, body]) => self.quantified(*quantifier, variable, list, body),
            _ => self.name(syntax),
        }
    }

    pub fn test(&mut self, syntax: &Syntax) -> Test {
        match self.expect(syntax, &Ty::Bool).node {
            Node::Test(test) => *test,
            Node::Slot { slot, .. } => Test::Flag(slot),
            node => Test::Value(node),
        }
    }

    fn expect(&mut self, syntax: &Syntax, wanted: &Ty) -> Typed {
        let found = self.value(syntax);
        if found.ty.join(wanted).is_some() {
            return self.settle(syntax, found, wanted);
        }
        let written = self.written(syntax);
        let problem = Diagnostic::new(format!("`{written}` is {}, where {wanted} is needed", found.ty));
        let problem = match (wanted, &found.ty) {
            (Ty::Bool, Ty::String) => problem.help(format!("compare it, such as `{written} != \"\"`")),
            (Ty::Bool, Ty::Int) => problem.help(format!("compare it, such as `{written} > 0`")),
            (Ty::Bool, Ty::Timestamp) => problem.help(format!("test for it with `{written} > timestamp(0)`")),
            (Ty::Bool, Ty::List(_)) => problem.help(format!("compare it, such as `size({written}) > 0`")),
            (Ty::String, Ty::List(_)) => problem.help(format!("look in a list with `\"text\" in {written}`")),
            _ => problem,
        };
        self.reject(syntax, problem)
    }

    /// Has an open value checked, when it is evaluated, against the type that its use needs.
    fn settle(&self, syntax: &Syntax, found: Typed, needed: &Ty) -> Typed {
        match needed.wanted() {
            Some(wanted) if found.ty == Ty::Open => {
                let node = Node::Expect { wanted, value: Box::new(found.node), written: self.written(syntax) };
                Typed::new(node, needed.widened())
            }
            _ => found,
        }
    }

    fn literal(&mut self, syntax: &Syntax, value: &Value) -> Typed {
        let ty = match value {
            Value::Bool(_) => Ty::Bool,
            Value::Int(_) => Ty::Int,
            Value::String(_) => Ty::String,
            _ if self.scope.offers(Extension::Artifacts) => Ty::Number,
            _ => return self.reject(syntax, Diagnostic::new("numbers here are whole; there are no fractions")),
        };
        Typed::new(Node::Constant(value.clone()), ty)
    }

    fn list(&mut self, elements: &[Syntax]) -> Typed {
        let items: Vec<Typed> = elements.iter().map(|element| self.value(element)).collect();
        let mut ty = items.first().map_or(Ty::Open, |first| first.ty.clone());
        for (item, element) in items.iter().zip(elements) {
            let Some(joined) = ty.join(&item.ty) else {
                let problem = Diagnostic::new(format!("a list has one type, and this is {} after {ty}", item.ty));
                return self.reject(element, problem);
            };
            ty = joined;
        }
        let constants: Option<Vec<Value>> = items.iter().map(|item| item.constant().cloned()).collect();
        let settled = items.into_iter().zip(elements).map(|(item, element)| self.settle(element, item, &ty).node);
        let node = constants.map_or_else(|| Node::List(settled.collect()), |items| Node::Constant(Value::List(items)));
        Typed::new(node, Ty::List(Box::new(ty)))
    }

    /// A list, and the type of its elements.
    fn elements(&mut self, syntax: &Syntax) -> (Typed, Ty) {
        let list = self.expect(syntax, &Ty::any_list());
        let element = if let Ty::List(element) = &list.ty { (**element).clone() } else { Ty::Open };
        (list, element)
    }

    fn quantified(&mut self, quantifier: Quantifier, variable: &str, list: &Syntax, body: &Syntax) -> Typed {
        let (list, element) = self.elements(list);
        self.locals.push((variable.to_owned(), element));
        let (cost, body) = (1 + body.range.len() / 4, Box::new(self.test(body)));
        self.locals.pop();
        Test::Macro { quantifier, list: list.node, body, cost }.into()
    }

    /// Applies an operation now if its operand is a constant. A conversion that fails then is a bad literal.
    fn unary(&mut self, syntax: &Syntax, operation: Unary, operand: Typed, ty: Ty) -> Typed {
        match operand.constant().map(|value| operations::unary(operation, value)) {
            Some(Ok(value)) => Typed::new(Node::Constant(value), ty),
            Some(Err(error)) if operation != Unary::Negate => self.reject(syntax, Diagnostic::new(error.to_string())),
            _ => Typed::new(Node::Unary(operation, Box::new(operand.node)), ty),
        }
    }
}
