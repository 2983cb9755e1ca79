//! Follows the shape of dot and of each variable through a template, so that an unknown name fails when it loads.

use std::collections::HashMap;

use super::functions::Function;
use super::tree::{Expr, Form, Piece, Variable};
use super::{Fault, Shape, Value};
use crate::diagnostic::Diagnostic;

const MOST_PROBLEMS: usize = 20;

/// Checks the pieces and numbers the top-level names that they read, which it returns.
pub fn resolve(pieces: &mut [Piece], root: &Shape) -> Result<Vec<String>, Vec<Fault>> {
    let mut checker = Checker { root, variables: HashMap::new(), reads: Vec::new(), faults: Vec::new() };
    checker.pieces(pieces, None);
    if checker.faults.is_empty() { Ok(checker.reads) } else { Err(checker.faults) }
}

/// `None` while dot is the root.
type Dot<'a> = Option<&'a Shape>;

struct Checker<'a> {
    root: &'a Shape,
    variables: HashMap<Variable, &'a Shape>,
    reads: Vec<String>,
    faults: Vec<Fault>,
}

impl<'a> Checker<'a> {
    fn reject(&mut self, at: &Expr, problem: impl FnOnce() -> Diagnostic) -> &'a Shape {
        if self.faults.len() < MOST_PROBLEMS {
            self.faults.push(Fault::new(problem(), &at.range));
        }
        &Shape::Open
    }

    fn pieces(&mut self, pieces: &mut [Piece], dot: Dot<'a>) {
        for piece in pieces {
            match piece {
                Piece::Text(_) | Piece::Break | Piece::Continue => {}
                Piece::Print(value) => _ = self.value(value, dot),
                Piece::Set(variable, value) => {
                    let shape = self.value(value, dot);
                    self.set(Some(*variable), shape);
                }
                Piece::Branch(arms, otherwise) => {
                    for arm in arms {
                        let shape = self.value(&mut arm.condition, dot);
                        self.set(arm.variable, shape);
                        self.pieces(&mut arm.body, if arm.moves_dot { Some(shape) } else { dot });
                    }
                    self.pieces(otherwise, dot);
                }
                Piece::Range { over, key, item, body, otherwise } => {
                    let element = match self.value(over, dot) {
                        Shape::List(element) => element,
                        Shape::Scalar => &Shape::Scalar,
                        Shape::Record(_) | Shape::Open => &Shape::Open,
                        Shape::Time => self.reject(over, || Diagnostic::new("`range` cannot go through a time")),
                    };
                    self.set(*key, &Shape::Scalar);
                    self.set(*item, element);
                    self.pieces(body, Some(element));
                    self.pieces(otherwise, dot);
                }
            }
        }
    }

    /// A variable that is set twice could hold either value.
    fn set(&mut self, variable: Option<Variable>, shape: &'a Shape) {
        if let Some(variable) = variable {
            self.variables.entry(variable).and_modify(|known| *known = &Shape::Open).or_insert(shape);
        }
    }

    fn value(&mut self, expr: &mut Expr, dot: Dot<'a>) -> &'a Shape {
        match (&expr.form, dot) {
            (Form::Literal(_) | Form::Top(_), _) => &Shape::Scalar,
            (Form::Dot, Some(shape)) => shape,
            (Form::Dot | Form::Root, _) => {
                expr.form = Form::Root;
                if let Shape::Record(fields) = self.root {
                    fields.iter().for_each(|(name, _)| _ = self.top(name));
                }
                self.root
            }
            (Form::Variable(variable), _) => self.variables.get(variable).unwrap_or(&&Shape::Open),
            (Form::Field { name, .. }, _) => self.field(expr, name.clone(), dot),
            (Form::Call(function), _) => self.call(expr, *function, dot),
        }
    }

    fn top(&mut self, name: &str) -> usize {
        self.reads.iter().position(|read| read == name).unwrap_or_else(|| {
            self.reads.push(name.to_owned());
            self.reads.len() - 1
        })
    }

    fn field(&mut self, expr: &mut Expr, name: String, dot: Dot<'a>) -> &'a Shape {
        let at_root = matches!((&expr.operands[0].form, dot), (Form::Root, _) | (Form::Dot, None));
        let owner = if at_root { self.root } else { self.value(&mut expr.operands[0], dot) };
        let shape = match (owner, name.as_str()) {
            (Shape::Open, _) => &Shape::Open,
            (Shape::Time, "Local" | "UTC") => &Shape::Time,
            (Shape::Time, "IsZero") => &Shape::Scalar,
            _ => match declared(owner, &name) {
                Some(shape) => shape,
                None => {
                    let outside = !at_root && declared(self.root, &name).is_some();
                    return self.reject(expr, || unknown(owner, &name, outside));
                }
            },
        };
        expr.form = match at_root {
            true => Form::Top(self.top(&name)),
            false => Form::Field { name, declared: !matches!(owner, Shape::Open) },
        };
        shape
    }

    fn call(&mut self, expr: &mut Expr, function: Function, dot: Dot<'a>) -> &'a Shape {
        if let Err(problem) = function.check(&expr.operands) {
            return self.reject(expr, || problem);
        }
        if function == Function::Index
            && let Some(Value::String(name)) = expr.operands.last().and_then(Expr::literal).cloned()
        {
            expr.operands.pop();
            if expr.operands.len() > 1 {
                let inner = std::mem::take(&mut expr.operands);
                expr.operands.push(Expr::new(Form::Call(function), inner, expr.range.clone()));
            }
            return self.field(expr, name, dot);
        }
        let shapes: Vec<&Shape> = expr.operands.iter_mut().map(|operand| self.value(operand, dot)).collect();
        match (function, shapes.first()) {
            (Function::Index, Some(first)) => shapes[1..].iter().fold(*first, |shape, _| match shape {
                Shape::List(element) => element,
                _ => &Shape::Open,
            }),
            (Function::And | Function::Or | Function::Plural, _) => &Shape::Open,
            (Function::Format, Some(Shape::Scalar | Shape::List(_) | Shape::Record(_))) => {
                self.reject(expr, || Diagnostic::new("only a time has `.Format`"))
            }
            (Function::Join, Some(Shape::Scalar | Shape::Time | Shape::Record(_))) => {
                self.reject(expr, || Diagnostic::new("`join` takes a list first").help("write `join .list \", \"`"))
            }
            _ => &Shape::Scalar,
        }
    }
}

fn declared<'a>(owner: &'a Shape, name: &str) -> Option<&'a Shape> {
    let Shape::Record(fields) = owner else { return None };
    fields.iter().find(|(known, _)| known == name).map(|(_, shape)| shape)
}

fn unknown(owner: &Shape, name: &str, outside: bool) -> Diagnostic {
    let problem = Diagnostic::new(format!("unknown name `{name}`"));
    match owner {
        _ if outside => problem.help(format!("`range` and `with` move the dot; write `$.{name}` for the top level")),
        Shape::Record(fields) => {
            let names = fields.iter().map(|(known, _)| known);
            match names.clone().find(|known| known.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'))) {
                Some(dotted) => problem.help(format!("read a name with dots in it as `index .Facts \"{dotted}\"`")),
                None => problem.suggest(name, names),
            }
        }
        Shape::Time => problem.help("a time has `.Local`, `.UTC`, `.IsZero` and `.Format \"15:04\"`"),
        Shape::List(_) => problem.help("this is a list; go through it with `range`, or pick an entry with `index`"),
        Shape::Scalar | Shape::Open => problem.help("this is a single value, which has no fields"),
    }
}
