//! Builds a template's tree from its tokens, and numbers its variables.

use std::collections::HashMap;
use std::iter::Peekable;
use std::ops::Range;
use std::vec::IntoIter;

use strum::VariantNames;

use super::functions::Function;
use super::lex::{Item, Kind, Token, lex};
use super::tree::{Arm, Expr, Form, Piece, Variable};
use super::{Fault, LITERAL_BRACES, Shape};
use crate::diagnostic::{Diagnostic, near_name, quoted};
use crate::predicate::DEEPEST;

const KEYWORDS: [&str; 7] = ["if", "else", "end", "range", "with", "break", "continue"];

/// `root` serves only to tell what an unknown word was meant to be.
pub fn parse(source: &str, root: &Shape) -> Result<Vec<Piece>, Fault> {
    let mut parser = Parser {
        source,
        root,
        items: lex(source)?.into_iter(),
        tokens: Vec::new().into_iter().peekable(),
        action: 0..0,
        visible: HashMap::new(),
        in_scope: Vec::new(),
        declared: 0,
        depth: 0,
        loops: 0,
    };
    match parser.pieces()? {
        (pieces, Stop::Finished) => Ok(pieces),
        _ => Err(Fault::say("there is no `if`, `range` or `with` for this to belong to", &parser.action)),
    }
}

/// What ended a run of pieces.
#[derive(PartialEq)]
enum Stop {
    Else,
    End,
    Finished,
}

/// Where an operand stands in its command.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    First,
    AfterPipe,
    Argument,
}

struct Parser<'a> {
    source: &'a str,
    root: &'a Shape,
    items: IntoIter<Item<'a>>,
    /// What is left of the current action, and its place.
    tokens: Peekable<IntoIter<Token<'a>>>,
    action: Range<usize>,
    /// The declarations of each name, innermost last, and the names in the order in which they came into scope.
    visible: HashMap<&'a str, Vec<Variable>>,
    in_scope: Vec<&'a str>,
    declared: usize,
    depth: usize,
    loops: usize,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, kind: Kind) -> bool {
        self.tokens.next_if(|token| token.kind == kind).is_some()
    }

    fn unexpected(&self, token: Option<Token>) -> Fault {
        match token {
            Some(Token { range, .. }) => Fault::say(format!("unexpected `{}`", &self.source[range.clone()]), &range),
            None => Fault::say("this action needs a value", &self.action),
        }
    }

    fn end_of_action(&mut self) -> Result<(), Fault> {
        self.tokens.next().map_or(Ok(()), |token| Err(self.unexpected(Some(token))))
    }

    /// Runs `inside` one level deeper. The variables that it declares go out of scope afterwards.
    fn nested<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        if self.depth == DEEPEST {
            return Err(too_deep(&self.action));
        }
        let outer = self.in_scope.len();
        self.depth += 1;
        let result = inside(self);
        self.depth -= 1;
        self.leave_scope(outer);
        result
    }

    fn leave_scope(&mut self, outer: usize) {
        for name in self.in_scope.drain(outer..) {
            self.visible.entry(name).or_default().pop();
        }
    }

    fn pieces(&mut self) -> Result<(Vec<Piece>, Stop), Fault> {
        let mut pieces = Vec::new();
        while let Some(item) = self.items.next() {
            match item {
                Item::Text(range) => pieces.push(Piece::Text(range)),
                Item::Action(tokens, range) => {
                    (self.tokens, self.action) = (tokens.into_iter().peekable(), range);
                    if self.eat(Kind::Word("else")) {
                        return Ok((pieces, Stop::Else));
                    } else if self.eat(Kind::Word("end")) {
                        return self.end_of_action().map(|()| (pieces, Stop::End));
                    }
                    pieces.push(self.piece()?);
                }
            }
        }
        Ok((pieces, Stop::Finished))
    }

    fn piece(&mut self) -> Result<Piece, Fault> {
        match self.tokens.peek().map(|token| token.kind.clone()) {
            Some(Kind::Word("if" | "with")) => self.nested(Self::branch),
            Some(Kind::Word("range")) => self.nested(Self::range),
            Some(Kind::Word(word @ ("break" | "continue"))) if self.loops > 0 => {
                self.tokens.next();
                self.end_of_action().map(|()| if word == "break" { Piece::Break } else { Piece::Continue })
            }
            _ => match self.head(1)? {
                (variables, value) if variables.is_empty() => Ok(Piece::Print(value)),
                (variables, value) => Ok(Piece::Set(variables[0], value)),
            },
        }
    }

    /// The pieces up to the `else` or `end` of the block that opened at `opening`.
    fn body(&mut self, opening: &Range<usize>) -> Result<(Vec<Piece>, Stop), Fault> {
        let outer = self.in_scope.len();
        let (pieces, stop) = self.pieces()?;
        self.leave_scope(outer);
        if stop == Stop::Finished { Err(Fault::say("this has no `{{end}}`", opening)) } else { Ok((pieces, stop)) }
    }

    fn otherwise(&mut self, stop: Stop, opening: &Range<usize>) -> Result<Vec<Piece>, Fault> {
        if stop == Stop::End {
            return Ok(Vec::new());
        }
        self.end_of_action()?;
        match self.body(opening)? {
            (pieces, Stop::End) => Ok(pieces),
            _ => Err(Fault::say("this block already has an `{{else}}`", &self.action)),
        }
    }

    fn branch(&mut self) -> Result<Piece, Fault> {
        let (opening, mut arms, mut stop) = (self.action.clone(), Vec::new(), Stop::Else);
        while let Some(keyword) = self.tokens.next_if(|token| matches!(token.kind, Kind::Word("if" | "with"))) {
            let (variables, condition) = self.head(1)?;
            let body;
            (body, stop) = self.body(&opening)?;
            let moves_dot = keyword.kind == Kind::Word("with");
            arms.push(Arm { moves_dot, variable: variables.first().copied(), condition, body });
        }
        Ok(Piece::Branch(arms, self.otherwise(stop, &opening)?))
    }

    fn range(&mut self) -> Result<Piece, Fault> {
        let opening = self.action.clone();
        self.tokens.next();
        let (mut variables, over) = self.head(2)?;
        self.loops += 1;
        let (body, stop) = self.body(&opening)?;
        self.loops -= 1;
        let (item, key) = (variables.pop(), variables.pop());
        Ok(Piece::Range { over, key, item, body, otherwise: self.otherwise(stop, &opening)? })
    }

    /// The rest of an action: up to `most` variables that it sets, and a pipeline.
    fn head(&mut self, most: usize) -> Result<(Vec<Variable>, Expr), Fault> {
        let rest: Vec<Token> = self.tokens.by_ref().collect();
        let sign = rest.iter().take(2 * most).position(|token| matches!(token.kind, Kind::Declare | Kind::Assign));
        self.tokens = rest.into_iter().peekable();
        let (mut names, mut declares) = (Vec::new(), false);
        while sign.is_some_and(|sign| 2 * names.len() <= sign) {
            match (self.tokens.next(), self.tokens.next().map(|token| token.kind)) {
                (
                    Some(Token { kind: Kind::Variable(name), range }),
                    Some(after @ (Kind::Comma | Kind::Declare | Kind::Assign)),
                ) if name != "$" => {
                    names.push((name, range));
                    declares = after == Kind::Declare;
                }
                (token, _) => return Err(self.unexpected(token)),
            }
        }
        let value = self.pipeline()?;
        self.end_of_action()?;
        let variable = |(name, range)| if declares { Ok(self.declare(name)) } else { self.variable(name, &range) };
        Ok((names.into_iter().map(variable).collect::<Result<_, _>>()?, value))
    }

    fn declare(&mut self, name: &'a str) -> Variable {
        self.visible.entry(name).or_default().push(self.declared);
        self.in_scope.push(name);
        self.declared += 1;
        self.declared - 1
    }

    fn variable(&self, name: &str, range: &Range<usize>) -> Result<Variable, Fault> {
        let unknown = || Diagnostic::new(format!("unknown variable `{name}`")).suggest(name, &self.in_scope);
        let variable = self.visible.get(name).and_then(|declarations| declarations.last());
        variable.copied().ok_or_else(|| Fault::new(unknown(), range))
    }

    fn pipeline(&mut self) -> Result<Expr, Fault> {
        let mut value = self.command(None)?;
        while self.eat(Kind::Pipe) {
            value = self.command(Some(value))?;
        }
        Ok(value)
    }

    /// A value, or a function and its arguments. What is piped in is the last argument.
    fn command(&mut self, piped: Option<Expr>) -> Result<Expr, Fault> {
        let mut first = self.operand(if piped.is_some() { Role::AfterPipe } else { Role::First })?;
        let mut arguments = Vec::new();
        while self.has_argument() {
            arguments.push(self.operand(Role::Argument)?);
        }
        let range = first.range.start..arguments.last().unwrap_or(&first).range.end;
        arguments.extend(piped);
        match first.form {
            _ if arguments.is_empty() => Ok(first),
            Form::Call(function) if first.operands.is_empty() => node(Form::Call(function), arguments, range),
            Form::Field { name, .. } if name == "Format" => {
                first.operands.append(&mut arguments);
                node(Form::Call(Function::Format), first.operands, range)
            }
            _ => {
                let message = format!("`{}` is not a function, so it takes no arguments", &self.source[first.range]);
                Err(Fault::new(Diagnostic::new(message).help("a function comes first: `join .list \", \"`"), &range))
            }
        }
    }

    fn has_argument(&mut self) -> bool {
        self.tokens.peek().is_some_and(|token| !matches!(token.kind, Kind::Pipe | Kind::Close))
    }

    fn operand(&mut self, role: Role) -> Result<Expr, Fault> {
        let Some(Token { kind, range }) = self.tokens.next() else { return Err(self.unexpected(None)) };
        let leaf = |form| Expr::new(form, Vec::new(), range.clone());
        let field = |name: &str| Form::Field { name: name.to_owned(), declared: false };
        let mut value = match kind {
            Kind::Dot => leaf(Form::Dot),
            Kind::Field(name) => Expr::new(field(name), vec![leaf(Form::Dot)], range),
            Kind::Variable("$") => leaf(Form::Root),
            Kind::Variable(name) => leaf(Form::Variable(self.variable(name, &range)?)),
            Kind::Literal(value) => leaf(Form::Literal(value)),
            Kind::Word(word) => match word.parse() {
                Ok(function) => leaf(Form::Call(function)),
                Err(_) => return Err(Fault::new(self.unknown_word(word, range.start, role), &range)),
            },
            Kind::Open => {
                let inner = self.nested(Self::pipeline)?;
                let close = self.tokens.next().ok_or_else(|| Fault::say("this `(` has no `)`", &range))?;
                Expr { range: range.start..close.range.end, ..inner }
            }
            _ => return Err(self.unexpected(Some(Token { kind, range }))),
        };
        while let Some(Token { kind: Kind::Field(name), range }) =
            self.tokens.next_if(|next| matches!(next.kind, Kind::Field(_)) && next.range.start == value.range.end)
        {
            let range = value.range.start..range.end;
            value = node(field(name), vec![value], range)?;
        }
        Ok(value)
    }

    /// Suggests only what could stand in the word's place.
    fn unknown_word(&mut self, word: &str, at: usize, role: Role) -> Diagnostic {
        if KEYWORDS.contains(&word) {
            return Diagnostic::new(format!("`{word}` cannot be used here"));
        }
        let is_called = role == Role::AfterPipe || (role == Role::First && self.has_argument());
        let opens_action = self.source[self.action.start..at].trim_start_matches(['{', '-']).trim().is_empty();
        let fits = |keyword: &&str| match *keyword {
            "else" => self.depth > 0,
            "end" => self.depth > 0 && !is_called,
            "break" | "continue" => self.loops > 0 && !is_called,
            _ => is_called,
        };
        let keywords = KEYWORDS.into_iter().filter(fits).filter(|_| opens_action);
        let help = if is_called {
            let functions = Function::VARIANTS.iter().copied().filter(|name| !name.starts_with('.'));
            match near_name(word, functions.clone().chain(keywords)) {
                _ if matches!(word, "define" | "template" | "block") => "one template cannot call another".to_owned(),
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("choose from {}", quoted(functions)),
            }
        } else {
            let fields = if let Shape::Record(fields) = self.root { &fields[..] } else { &[] };
            let names = fields.iter().map(|(name, _)| &**name).filter(|name| !name.contains(['-', '.']));
            // A block may have moved the dot.
            let top = if self.depth > 0 { "$." } else { "." };
            match (near_name(word, names), near_name(word, keywords)) {
                (Some(name), _) => format!("did you mean `{top}{name}`?"),
                (None, Some(keyword)) => format!("did you mean `{keyword}`?"),
                (None, None) => format!("a value starts with a dot, `.{word}`; {LITERAL_BRACES}"),
            }
        };
        Diagnostic::new(format!("unknown {} `{word}`", if is_called { "function" } else { "word" })).help(help)
    }
}

fn node(form: Form, operands: Vec<Expr>, range: Range<usize>) -> Result<Expr, Fault> {
    let node = Expr::new(form, operands, range);
    if node.height > DEEPEST { Err(too_deep(&node.range)) } else { Ok(node) }
}

fn too_deep(range: &Range<usize>) -> Fault {
    Fault::say(format!("this template nests more than {DEEPEST} levels deep"), range)
}
