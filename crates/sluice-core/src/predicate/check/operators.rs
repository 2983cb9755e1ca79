//! The types that each operator takes and gives.

use cel::common::ast::operators as cel;
use jiff::Timestamp;

use super::{Checker, Ty, Typed};
use crate::diagnostic::{Diagnostic, near_name};
use crate::predicate::syntax::Syntax;
use crate::predicate::tree::{Binary, Comparison, Node, Test, Unary};
use crate::predicate::{Type, Value, operations};

impl Checker<'_> {
    pub(super) fn operator(&mut self, syntax: &Syntax, name: &str) -> Typed {
        match (name, syntax.children.as_slice()) {
            (cel::LOGICAL_AND, terms) => Test::All(terms.iter().map(|term| self.test(term)).collect()).into(),
            (cel::LOGICAL_OR, terms) => Test::Any(terms.iter().map(|term| self.test(term)).collect()).into(),
            (cel::LOGICAL_NOT, [operand]) => Test::Not(Box::new(self.test(operand))).into(),
            (cel::NEGATE, [operand]) => self.negation(syntax, operand),
            (cel::CONDITIONAL, [condition, yes, no]) => self.choice(syntax, condition, yes, no),
            (cel::INDEX, [list, position]) => self.index(list, position),
            (cel::ADD, [left, right]) => self.arithmetic(syntax, Binary::Add, left, right),
            (cel::SUBSTRACT, [left, right]) => self.arithmetic(syntax, Binary::Subtract, left, right),
            (cel::MULTIPLY, [left, right]) => self.arithmetic(syntax, Binary::Multiply, left, right),
            (cel::DIVIDE, [left, right]) => self.arithmetic(syntax, Binary::Divide, left, right),
            (cel::MODULO, [left, right]) => self.arithmetic(syntax, Binary::Remainder, left, right),
            (_, [left, _]) if left.is(cel::LOGICAL_NOT) && left.range.start == syntax.range.start => {
                let meant = self.written(syntax);
                let problem = Diagnostic::new("`!` applies only to the left side of this comparison");
                self.reject(syntax, problem.help(format!("write `!({})`", meant[1..].trim_start())))
            }
            (cel::IN, [item, list]) => self.membership(syntax, item, list),
            (cel::EQUALS, [left, right]) => self.comparison(syntax, Comparison::Equal, left, right),
            (cel::NOT_EQUALS, [left, right]) => self.comparison(syntax, Comparison::Unequal, left, right),
            (cel::LESS, [left, right]) => self.comparison(syntax, Comparison::Less, left, right),
            (cel::LESS_EQUALS, [left, right]) => self.comparison(syntax, Comparison::AtMost, left, right),
            (cel::GREATER, [left, right]) => self.comparison(syntax, Comparison::Greater, left, right),
            (cel::GREATER_EQUALS, [left, right]) => self.comparison(syntax, Comparison::AtLeast, left, right),
            _ => self.reject(syntax, Diagnostic::new("there is no such operator")),
        }
    }

    fn negation(&mut self, syntax: &Syntax, operand: &Syntax) -> Typed {
        let value = self.value(operand);
        let value = self.settle(operand, value, &Ty::Number);
        match value.ty.clone() {
            ty @ (Ty::Int | Ty::Number | Ty::Duration) => self.unary(syntax, Unary::Negate, value, ty),
            ty => self.reject(syntax, Diagnostic::new(format!("cannot negate {ty}"))),
        }
    }

    fn choice(&mut self, syntax: &Syntax, condition: &Syntax, yes: &Syntax, no: &Syntax) -> Typed {
        let (condition, a, b) = (self.test(condition), self.value(yes), self.value(no));
        let Some(ty) = a.ty.join(&b.ty) else {
            let problem = format!("both results need one type, but these are {} and {}", a.ty, b.ty);
            return self.reject(syntax, Diagnostic::new(problem));
        };
        let choice = (condition, self.settle(yes, a, &ty).node, self.settle(no, b, &ty).node);
        Typed::new(Node::Choice(Box::new(choice)), ty)
    }

    fn index(&mut self, list: &Syntax, position: &Syntax) -> Typed {
        let ((list, element), position) = (self.elements(list), self.expect(position, &Ty::Int));
        Typed::new(Node::Binary(Binary::Index, Box::new((list.node, position.node))), element)
    }

    fn arithmetic(&mut self, syntax: &Syntax, operation: Binary, left: &Syntax, right: &Syntax) -> Typed {
        use Binary::{Add, Subtract};
        let (a, b) = (self.value(left), self.value(right));
        // Beside a time or a duration, an open value could be either.
        let partner = |other: &Ty| match other {
            Ty::Timestamp if operation == Add => Ty::Duration,
            Ty::Open if !matches!(operation, Add | Subtract) => Ty::Number,
            Ty::Timestamp | Ty::Duration if operation == Subtract => other.clone(),
            Ty::Duration => Ty::Timestamp,
            _ => other.clone(),
        };
        let (for_a, for_b) = (partner(&b.ty), partner(&a.ty));
        let (a, b) = (self.settle(left, a, &for_a), self.settle(right, b, &for_b));
        let ty = match (operation, &a.ty, &b.ty) {
            (Add | Subtract, Ty::Timestamp, Ty::Duration) | (Add, Ty::Duration, Ty::Timestamp) => Some(Ty::Timestamp),
            (Subtract, Ty::Timestamp, Ty::Timestamp) => Some(Ty::Duration),
            _ => a.ty.join(&b.ty).filter(|ty| match ty {
                Ty::Int | Ty::Number | Ty::Open => true,
                Ty::Duration => matches!(operation, Add | Subtract),
                Ty::String | Ty::List(_) => operation == Add,
                Ty::Bool | Ty::Timestamp => false,
            }),
        };
        let Some(ty) = ty else { return self.mismatch(syntax, "calculate with", &a.ty, "and", &b.ty) };
        let folded = a.constant().zip(b.constant()).and_then(|(a, b)| operations::binary(operation, a, b).ok());
        Typed::new(folded.map_or_else(|| Node::Binary(operation, Box::new((a.node, b.node))), Node::Constant), ty)
    }

    fn mismatch(&mut self, syntax: &Syntax, verb: &str, left: &Ty, link: &str, right: &Ty) -> Typed {
        let problem = Diagnostic::new(format!("cannot {verb} {left} {link} {right}"));
        let problem = match (left, right) {
            (Ty::Duration, Ty::Int | Ty::String) | (Ty::Int | Ty::String, Ty::Duration) => {
                problem.help("write a duration as `duration(\"2d\")`")
            }
            (Ty::Timestamp, Ty::Int | Ty::String) | (Ty::Int | Ty::String, Ty::Timestamp) => {
                problem.help("write a time as `timestamp(\"2030-01-31T09:00:00Z\")`, or `timestamp(0)` for presence")
            }
            (Ty::Int, Ty::String) | (Ty::String, Ty::Int) => problem.help("convert one with `int(…)` or `string(…)`"),
            (Ty::List(_), Ty::String) | (Ty::String, Ty::List(_)) => problem.help("look in a list with `in`"),
            _ => problem,
        };
        self.reject(syntax, problem)
    }

    fn comparison(&mut self, syntax: &Syntax, comparison: Comparison, left: &Syntax, right: &Syntax) -> Typed {
        let (a, b) = (self.value(left), self.value(right));
        let Some(ty) = a.ty.join(&b.ty).filter(|ty| comparison.is_equality() || !matches!(ty, Ty::List(_))) else {
            return self.mismatch(syntax, "compare", &a.ty, "with", &b.ty);
        };
        if comparison.is_equality() {
            self.possible(left, &a.one_of, right, b.constant());
            self.possible(right, &b.one_of, left, a.constant());
        }
        let (a, b) = (self.settle(left, a, &ty).node, self.settle(right, b, &ty).node);
        let epoch =
            |node: &Node| matches!(node, Node::Constant(Value::Timestamp(time)) if *time == Timestamp::UNIX_EPOCH);
        match (comparison, a, b) {
            (Comparison::Equal, Node::Slot { slot, .. }, Node::Constant(Value::String(text)))
            | (Comparison::Equal, Node::Constant(Value::String(text)), Node::Slot { slot, .. }) => {
                Test::TextIs { slot, text }
            }
            (Comparison::Greater | Comparison::AtMost, a, b) if epoch(&b) => Test::Compare(comparison, or_zero(a), b),
            (Comparison::Less | Comparison::AtLeast, a, b) if epoch(&a) => Test::Compare(comparison, a, or_zero(b)),
            (_, a, b) => Test::Compare(comparison, a, b),
        }
        .into()
    }

    fn membership(&mut self, syntax: &Syntax, item: &Syntax, list: &Syntax) -> Typed {
        let (wanted, (items, element)) = (self.value(item), self.elements(list));
        if wanted.ty.join(&element).is_none() {
            return self.mismatch(syntax, "look for", &wanted.ty, "in", &items.ty);
        }
        if let Some(Value::List(values)) = items.constant() {
            for (index, value) in values.iter().enumerate() {
                let place = list.children.get(index).filter(|_| list.children.len() == values.len());
                self.possible(item, &wanted.one_of, place.unwrap_or(list), Some(value));
            }
        }
        Test::In(self.settle(item, wanted, &element).node, items.node).into()
    }

    /// Rejects a literal that a name with a fixed set of values can never equal.
    fn possible(&mut self, name: &Syntax, one_of: &[String], literal: &Syntax, value: Option<&Value>) {
        let Some(text) = value.and_then(Value::as_str) else { return };
        if one_of.is_empty() || one_of.iter().any(|allowed| allowed == text) {
            return;
        }
        let help = match near_name(text, one_of.iter().map(String::as_str)) {
            Some(near) => format!("did you mean {near:?}?"),
            None => format!("it is one of {}", one_of.iter().map(|v| format!("{v:?}")).collect::<Vec<_>>().join(", ")),
        };
        self.reject(literal, Diagnostic::new(format!("`{}` is never {text:?}", self.written(name))).help(help));
    }
}

/// Lets an absent deadline read as the zero time, for the uses that ask whether it is there.
pub(super) fn or_zero(node: Node) -> Node {
    match node {
        Node::Deadline { slot, .. } => Node::Slot { slot, zero: Type::Timestamp.zero() },
        node => node,
    }
}
