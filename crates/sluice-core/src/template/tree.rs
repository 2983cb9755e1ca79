//! The parsed form of a template. A variable is a number, given in the order of declaration.

use std::ops::Range;

use super::Value;
use super::functions::Function;

#[derive(Debug, Clone)]
pub enum Piece {
    Text(Range<usize>),
    Print(Expr),
    Set(Variable, Expr),
    /// `if` or `with`, then each `else if` or `else with`, then `else`.
    Branch(Vec<Arm>, Vec<Piece>),
    Range {
        over: Expr,
        key: Option<Variable>,
        item: Option<Variable>,
        body: Vec<Piece>,
        otherwise: Vec<Piece>,
    },
    Break,
    Continue,
}

pub type Variable = usize;

#[derive(Debug, Clone)]
pub struct Arm {
    /// `with`: the condition's value is dot in the body.
    pub moves_dot: bool,
    pub variable: Option<Variable>,
    pub condition: Expr,
    pub body: Vec<Piece>,
}

#[derive(Debug, Clone)]
pub struct Expr {
    pub form: Form,
    pub operands: Vec<Expr>,
    pub range: Range<usize>,
    pub height: usize,
}

#[derive(Debug, Clone)]
pub enum Form {
    Literal(Value),
    Dot,
    /// `$`, or dot outside any `range` and `with`.
    Root,
    /// A top-level name, by its place among those that the template reads.
    Top(usize),
    Variable(Variable),
    /// A field that the shape declares is empty when absent; any other is missing, and cannot be printed.
    Field {
        name: String,
        declared: bool,
    },
    Call(Function),
}

impl Expr {
    pub fn new(form: Form, operands: Vec<Expr>, range: Range<usize>) -> Self {
        let height = operands.iter().map(|operand| operand.height + 1).max().unwrap_or(0);
        Self { form, operands, range, height }
    }

    pub fn literal(&self) -> Option<&Value> {
        if let Form::Literal(value) = &self.form { Some(value) } else { None }
    }
}
