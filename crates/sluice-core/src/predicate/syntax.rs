//! Parses with the `cel` crate's quick parser, and adds what that lacks: a place for every node, and a limit on depth.

use std::ops::Range;

use cel::common::ast::{Expr, IdedExpr, LiteralValue, operators};
use cel::parser::pratt_parser::{Lexer, Token, TokenKind as Kind};
use cel::parser::{ParseError, PrattParser};

use super::tree::Quantifier;
use super::{DEEPEST, Value};
use crate::diagnostic::Diagnostic;
use crate::document::Text;

const LONGEST: usize = 256 << 10;

pub struct Syntax {
    pub form: Form,
    pub children: Vec<Syntax>,
    pub range: Range<usize>,
}

pub enum Form {
    Literal(Value),
    Name(String),
    Select(String),
    Has(String),
    List,
    /// One of `cel`'s `operators`.
    Operator(String),
    /// A method's receiver is the first child.
    Call {
        name: String,
        method: bool,
    },
    /// The children are the list and the body.
    Macro(Quantifier, String),
}

impl Syntax {
    pub fn is(&self, operator: &str) -> bool {
        matches!(&self.form, Form::Operator(name) if name == operator)
    }

    /// The operands of its `&&`, however they are bracketed; else itself.
    pub fn terms(&self) -> Vec<&Self> {
        if self.is(operators::LOGICAL_AND) { self.children.iter().flat_map(Self::terms).collect() } else { vec![self] }
    }
}

pub fn parse(text: &Text) -> Result<Syntax, Diagnostic> {
    let tokens = tokens(text)?;
    let parser = PrattParser::new().max_recursion_depth(u16::MAX).enable_variadic_operator_asts(true);
    let parsed = parser.parse(&text.value).map_err(|errors| syntax_error(text, &tokens, errors.errors.first()))?;
    let mut aligner = Aligner { text, partners: partners(&tokens), tokens, next: 0 };
    Ok(aligner.align(&parsed, 0)?.0)
}

fn too_deep() -> Diagnostic {
    Diagnostic::new(format!("this predicate nests more than {DEEPEST} levels deep"))
        .help("each bracket is a level, and so is each operator of a chain such as `a + b + c`, except `&&` and `||`")
}

/// The significant tokens. What could exhaust the parser's stack, or is CEL that sluice does not have, stops here.
fn tokens(text: &Text) -> Result<Vec<Token>, Diagnostic> {
    let mut lexer = Lexer::new(&text.value);
    let mut tokens = Vec::new();
    let mut depth = Depth::default();
    loop {
        let token = lexer.lex();
        let problem = match token.kind {
            Kind::TokEnd if tokens.is_empty() => Diagnostic::new("this predicate is empty").help("write `true`"),
            Kind::TokEnd => return Ok(tokens),
            Kind::TokWhitespace | Kind::TokComment => continue,
            Kind::TokError => Diagnostic::new(lexer.get_error().map_or("unexpected character", |e| &e.message)),
            Kind::TokEqual => Diagnostic::new("`=` is not an operator").help("compare with `==`"),
            Kind::TokLeftBrace => Diagnostic::new("a predicate has no maps and is not a template")
                .help("write a name as it is, without braces"),
            Kind::TokNull => Diagnostic::new("there is no `null`")
                .help("an absent value reads as false, 0 or empty; test front matter with `has(front.key)`"),
            Kind::TokUint | Kind::TokBytes => Diagnostic::new("there are no unsigned ints or bytes"),
            kind if !depth.admits(kind) => too_deep(),
            _ if token.end > LONGEST => Diagnostic::new(format!("a predicate is at most {} KiB", LONGEST >> 10)),
            _ => {
                tokens.push(token);
                continue;
            }
        };
        return Err(problem.at(text.locate(token.start..text.value.ceil_char_boundary(token.end))));
    }
}

/// An upper bound on the depth of the tree, from its tokens alone. The exact limit is applied to the parsed tree.
#[derive(Default)]
struct Depth {
    outer: Vec<Level>,
    level: Level,
}

/// What has been seen inside one pair of brackets.
#[derive(Default)]
struct Level {
    /// Brackets and conditionals around this level: the parser recurses on both.
    enclosing: usize,
    conditionals: usize,
    /// The operators of the current chain, and its deepest bracket.
    chain: usize,
    inner: usize,
    deepest: usize,
}

impl Depth {
    fn admits(&mut self, kind: Kind) -> bool {
        let level = &mut self.level;
        match kind {
            Kind::TokLeftParen | Kind::TokLeftBracket => {
                level.chain += 1;
                let inside = Level { enclosing: level.enclosing + level.conditionals + 1, ..Level::default() };
                self.outer.push(std::mem::replace(level, inside));
            }
            Kind::TokRightParen | Kind::TokRightBracket => {
                if let Some(outer) = self.outer.pop() {
                    *level = Level { inner: outer.inner.max(level.deepest), ..outer };
                }
            }
            Kind::TokQuestion => level.conditionals += 1,
            Kind::TokComma => (level.chain, level.inner, level.conditionals) = (0, 0, 0),
            Kind::TokLogicalAnd | Kind::TokLogicalOr | Kind::TokColon => (level.chain, level.inner) = (0, 0),
            kind if is_word(kind) || is_literal(kind) => {}
            _ => level.chain += 1,
        }
        let level = &mut self.level;
        level.deepest = level.deepest.max(level.chain + level.inner);
        level.enclosing + level.conditionals <= DEEPEST && level.deepest <= 5 * DEEPEST
    }
}

fn is_word(kind: Kind) -> bool {
    matches!(kind, Kind::TokIdent | Kind::TokReservedWord)
}

fn is_literal(kind: Kind) -> bool {
    matches!(kind, Kind::TokTrue | Kind::TokFalse | Kind::TokInt | Kind::TokFloat | Kind::TokString)
}

fn syntax_error(text: &Text, tokens: &[Token], error: Option<&ParseError>) -> Diagnostic {
    let (message, (line, column)) = error.map_or(("", (0, 0)), |error| (&error.msg, error.pos));
    let before: usize = text.value.split_inclusive('\n').take(line.max(1).unsigned_abs() - 1).map(str::len).sum();
    let offset = before + column.max(1).unsigned_abs() - 1;
    let Some(token) = tokens.iter().find(|token| token.end > offset).filter(|_| !message.contains("input '<EOF>'"))
    else {
        let end = tokens.last().map_or(0..0, |token| token.start..token.end);
        let problem = Diagnostic::new("this predicate ends too early").at(text.locate(end));
        return problem.help("look for a missing operand or an unclosed bracket");
    };
    let word = &text.value[token.start..token.end];
    let problem = match word.to_lowercase().as_str() {
        "and" | "or" | "not" => Diagnostic::new(format!("unexpected `{word}`")).help("write `&&`, `||` or `!`"),
        _ if message.starts_with("Syntax error") || message == "unexpected token" => {
            Diagnostic::new(format!("unexpected `{word}`"))
        }
        _ => Diagnostic::new(message),
    };
    problem.at(text.locate(token.start..token.end))
}

/// For a bracket, the index of the one that it pairs with; for any other token, its own.
fn partners(tokens: &[Token]) -> Vec<usize> {
    let mut partners: Vec<usize> = (0..tokens.len()).collect();
    let mut open = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match token.kind {
            Kind::TokLeftParen | Kind::TokLeftBracket => open.push(index),
            Kind::TokRightParen | Kind::TokRightBracket => partners.swap(index, open.pop().unwrap_or(index)),
            _ => {}
        }
    }
    partners
}

/// Walks the tree and the tokens together, in the order of the text, to find where each node was written.
struct Aligner<'a> {
    text: &'a Text,
    tokens: Vec<Token>,
    partners: Vec<usize>,
    next: usize,
}

/// The children of the node being aligned, and the index of its first token.
struct Parts {
    children: Vec<Syntax>,
    first: usize,
    depth: usize,
}

impl Aligner<'_> {
    /// Moves past the next token of a wanted kind.
    fn seek(&mut self, wanted: impl Fn(Kind) -> bool) -> usize {
        let found = (self.next..self.tokens.len()).find(|&index| wanted(self.tokens[index].kind));
        self.next = found.map_or(self.tokens.len(), |index| index + 1);
        self.next - 1
    }

    fn here(&self, problem: Diagnostic) -> Diagnostic {
        let token = self.tokens[self.next.min(self.tokens.len() - 1)];
        problem.at(self.text.locate(token.start..token.end))
    }

    fn child(&mut self, parts: &mut Parts, expr: &IdedExpr) -> Result<(), Diagnostic> {
        let (child, first) = self.align(expr, parts.depth + 1)?;
        parts.first = parts.first.min(first);
        parts.children.push(child);
        Ok(())
    }

    /// The node, and the index of its first token.
    fn align(&mut self, expr: &IdedExpr, depth: usize) -> Result<(Syntax, usize), Diagnostic> {
        if depth > DEEPEST {
            return Err(self.here(too_deep()));
        }
        let mut parts = Parts { children: Vec::new(), first: usize::MAX, depth };
        let form = self.form(&expr.expr, &mut parts)?;
        let brackets = || self.partners[parts.first..self.next].iter().copied();
        let (first, last) = (brackets().fold(parts.first, usize::min), brackets().fold(parts.first, usize::max));
        let range = self.tokens[first].start..self.tokens[last].end;
        Ok((Syntax { form, children: parts.children, range }, first))
    }

    fn form(&mut self, expr: &Expr, parts: &mut Parts) -> Result<Form, Diagnostic> {
        Ok(match expr {
            Expr::Literal(literal) => {
                let value = literal_value(literal);
                let signed = matches!(value, Value::Int(..0)) || matches!(value, Value::Float(n) if n < 0.0);
                parts.first = self.seek(is_literal).saturating_sub(signed.into());
                Form::Literal(value)
            }
            Expr::Ident(name) => {
                parts.first = self.seek(is_word);
                Form::Name(name.clone())
            }
            Expr::Select(select) => {
                if select.test {
                    parts.first = self.seek(is_word);
                }
                self.child(parts, &select.operand)?;
                self.seek(is_word);
                if select.test { Form::Has(select.field.clone()) } else { Form::Select(select.field.clone()) }
            }
            Expr::List(list) => {
                parts.first = self.seek(|kind| kind == Kind::TokLeftBracket);
                list.elements.iter().try_for_each(|element| self.child(parts, element))?;
                Form::List
            }
            Expr::Call(call) if names_a_function(&call.func_name) => {
                call.target.iter().try_for_each(|target| self.child(parts, target))?;
                parts.first = parts.first.min(self.seek(is_word));
                self.seek(|kind| kind == Kind::TokLeftParen);
                call.args.iter().try_for_each(|argument| self.child(parts, argument))?;
                Form::Call { name: call.func_name.clone(), method: call.target.is_some() }
            }
            Expr::Call(call) => {
                if call.args.len() == 1 {
                    let sign = if call.func_name == operators::NEGATE { Kind::TokMinus } else { Kind::TokExclamation };
                    parts.first = self.seek(|kind| kind == sign);
                }
                for (index, operand) in call.args.iter().enumerate() {
                    if index > 0 {
                        self.seek(|kind| !matches!(kind, Kind::TokRightParen | Kind::TokRightBracket | Kind::TokComma));
                    }
                    self.child(parts, operand)?;
                }
                Form::Operator(call.func_name.clone())
            }
            Expr::Comprehension(expanded) => {
                self.child(parts, &expanded.iter_range)?;
                self.next = self.seek(is_word);
                let Some((quantifier, body)) = unexpand(&expanded.accu_init.expr, &expanded.loop_step.expr) else {
                    let problem = Diagnostic::new("there is no such macro").help("use `all`, `exists` or `exists_one`");
                    return Err(self.here(problem));
                };
                self.seek(|kind| kind == Kind::TokComma);
                self.child(parts, body)?;
                Form::Macro(quantifier, expanded.iter_var.clone())
            }
            Expr::Map(_) | Expr::Struct(_) | Expr::Unspecified => {
                return Err(self.here(Diagnostic::new("a predicate cannot have this")));
            }
        })
    }
}

fn names_a_function(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.'))
}

fn literal_value(literal: &LiteralValue) -> Value {
    match literal {
        LiteralValue::Boolean(value) => Value::Bool(**value),
        LiteralValue::Int(number) => Value::Int(**number),
        LiteralValue::Double(number) => Value::Float(**number),
        LiteralValue::String(text) => text.inner().into(),
        LiteralValue::Bytes(_) | LiteralValue::UInt(_) | LiteralValue::Null => Value::Null,
    }
}

/// The parser turns a macro into a loop. Its first value tells which macro it was, and its step holds the body.
fn unexpand<'a>(first: &Expr, step: &'a Expr) -> Option<(Quantifier, &'a IdedExpr)> {
    let (Expr::Literal(first), Expr::Call(step)) = (first, step) else { return None };
    match literal_value(first) {
        Value::Bool(true) => Some((Quantifier::All, step.args.last()?)),
        Value::Bool(false) => Some((Quantifier::Exists, step.args.last()?)),
        _ => Some((Quantifier::ExistsOne, step.args.first()?)),
    }
}
