//! The checked form of an expression. What is true or false is a [`Test`], so that evaluating it builds no value.

use std::cmp::Ordering;

use regex::Regex;

use super::Value;

#[derive(Debug, Clone)]
pub enum Node {
    Constant(Value),
    Slot {
        slot: usize,
        zero: &'static Value,
    },
    /// Reading it while it is absent is an error.
    Deadline {
        slot: usize,
        name: String,
    },
    /// The variable of a macro, counted from the innermost.
    Local(usize),
    Front(String),
    Field(Box<Node>, String),
    /// A value with no schema, which must turn out to be what its use needs.
    Expect {
        wanted: Wanted,
        value: Box<Node>,
        written: String,
    },
    List(Vec<Node>),
    Test(Box<Test>),
    Choice(Box<(Test, Node, Node)>),
    Unary(Unary, Box<Node>),
    Binary(Binary, Box<(Node, Node)>),
}

#[derive(Debug, Clone)]
pub enum Test {
    Flag(usize),
    TextIs {
        slot: usize,
        text: String,
    },
    Value(Node),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
    Compare(Comparison, Node, Node),
    In(Node, Node),
    Search(Search, Node, Node),
    Matches(Node, Regex),
    /// `cost` is what one pass through the body takes from the evaluation's allowance.
    Macro {
        quantifier: Quantifier,
        list: Node,
        body: Box<Test>,
        cost: usize,
    },
    Handled(String, Node),
    HasFront(String),
    HasField(Node, String),
    Exists(Node),
}

impl Test {
    /// The only values that a string's slot can have while this holds, if it says so plainly.
    pub fn confines(&self, wanted: usize) -> Option<Vec<&str>> {
        match self {
            Self::TextIs { slot, text } if *slot == wanted => Some(vec![text]),
            Self::In(Node::Slot { slot, .. }, Node::Constant(Value::List(items))) if *slot == wanted => {
                items.iter().map(Value::as_str).collect()
            }
            Self::Any(tests) => {
                Some(tests.iter().map(|test| test.confines(wanted)).collect::<Option<Vec<_>>>()?.concat())
            }
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    pub fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Self::Equal => ordering.is_eq(),
            Self::Unequal => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::AtMost => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::AtLeast => ordering.is_ge(),
        }
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::Unequal)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unary {
    Negate,
    Size,
    Int,
    String,
    Duration,
    Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Index,
}

#[derive(Debug, Clone, Copy)]
pub enum Search {
    Contains,
    StartsWith,
    EndsWith,
    /// With a pattern that was not compiled at load.
    Matches,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quantifier {
    All,
    Exists,
    ExistsOne,
}

#[derive(Debug, Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Wanted {
    Bool,
    Number,
    String,
    List,
    Duration,
    Timestamp,
}
