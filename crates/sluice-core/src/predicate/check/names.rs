//! Resolves a dotted name: a macro's variable, a key of the front matter, or one that the scope declares.

use super::{Checker, Ty, Typed};
use crate::diagnostic::Diagnostic;
use crate::predicate::syntax::{Form, Syntax};
use crate::predicate::tree::{Node, Test};
use crate::predicate::{Declaration, Extension, Read, Type};

impl Checker<'_> {
    pub(super) fn name(&mut self, syntax: &Syntax) -> Typed {
        if let Some(name) = dotted(syntax) {
            if let Some(depth) = self.locals.iter().rev().position(|(local, _)| *local == name) {
                return Typed::new(Node::Local(depth), self.locals[self.locals.len() - 1 - depth].1.clone());
            }
            if !self.is_local(root(&name)) && !self.is_front(root(&name)) {
                match self.scope.lookup(&name) {
                    Ok(Some(declaration)) => return self.declared(syntax, name, declaration),
                    Ok(None) if self.is_field(&name) => {}
                    Ok(None) => return self.unknown(syntax, &name),
                    Err(problem) => return self.reject(syntax, problem),
                }
            }
        }
        match (&syntax.form, syntax.children.first()) {
            (Form::Select(key), Some(owner)) if self.names_front(owner) => {
                self.uses.front.push((key.clone(), syntax.range.clone()));
                Typed::new(Node::Front(key.clone()), Ty::Open)
            }
            (Form::Select(key), Some(owner)) => match self.value(owner) {
                Typed { node, ty: Ty::Open, .. } => Typed::new(Node::Field(Box::new(node), key.clone()), Ty::Open),
                Typed { ty, .. } => {
                    let problem = Diagnostic::new(format!("`{}` is {ty}, which has no `{key}`", self.written(owner)));
                    self.reject(syntax, problem)
                }
            },
            _ => self.reject(syntax, Diagnostic::new("`front` needs a key").help("such as `front.status`")),
        }
    }

    pub(super) fn has(&mut self, syntax: &Syntax, owner: &Syntax, key: &str) -> Typed {
        if self.names_front(owner) {
            self.uses.front.push((key.to_owned(), syntax.range.clone()));
            return Test::HasFront(key.to_owned()).into();
        }
        if self.scope.offers(Extension::Artifacts)
            && let Typed { node, ty: Ty::Open, .. } = self.value(owner)
        {
            return Test::HasField(node, key.to_owned()).into();
        }
        let problem = Diagnostic::new("`has` tests only front matter")
            .help("any other absent value reads as false, 0 or empty; test a time with `> timestamp(0)`");
        self.reject(syntax, problem)
    }

    fn is_local(&self, name: &str) -> bool {
        self.locals.iter().any(|(local, _)| local == name)
    }

    fn is_front(&self, name: &str) -> bool {
        name == "front" && self.scope.offers(Extension::Artifacts) && !self.is_local(name)
    }

    fn names_front(&self, syntax: &Syntax) -> bool {
        matches!(&syntax.form, Form::Name(name) if self.is_front(name))
    }

    /// Whether the name goes on into a declared value that is open.
    fn is_field(&self, name: &str) -> bool {
        let is_open = |owner| matches!(self.scope.lookup(owner), Ok(Some(Declaration { ty: Type::Open, .. })));
        name.match_indices('.').any(|(dot, _)| is_open(&name[..dot]))
    }

    fn declared(&mut self, syntax: &Syntax, name: String, declaration: Declaration) -> Typed {
        let Declaration { slot, ty, trusted, one_of, deadline } = declaration;
        let node = match ty {
            Type::Timestamp if deadline => Node::Deadline { slot, name: name.clone() },
            _ => Node::Slot { slot, zero: ty.zero() },
        };
        self.uses.names.push(Read { name, slot, ty, trusted, range: syntax.range.clone() });
        Typed { node, ty: ty.into(), one_of }
    }

    fn unknown(&mut self, syntax: &Syntax, name: &str) -> Typed {
        let mut known = self.scope.names();
        known.extend(self.locals.iter().map(|(local, _)| local.clone()));
        let problem = Diagnostic::new(format!("unknown name `{name}`"));
        let qualified = known.iter().find(|known| known.strip_suffix(name).is_some_and(|start| start.ends_with('.')));
        let literal = ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(name));
        let problem = match qualified.map(String::as_str).or(literal) {
            Some(meant) => problem.help(format!("did you mean `{meant}`?")),
            None => problem.suggest(name, known),
        };
        self.reject(syntax, problem)
    }
}

/// `a.b.c`, if that is all it is.
fn dotted(syntax: &Syntax) -> Option<String> {
    match &syntax.form {
        Form::Name(name) => Some(name.clone()),
        Form::Select(field) => Some(format!("{}.{field}", dotted(syntax.children.first()?)?)),
        _ => None,
    }
}

fn root(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}
