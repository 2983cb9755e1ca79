//! The types that each function takes and gives.

use super::operators::or_zero;
use super::{Checker, Ty, Typed};
use crate::diagnostic::Diagnostic;
use crate::predicate::syntax::Syntax;
use crate::predicate::tree::{Search, Test, Unary};
use crate::predicate::{Extension, MarkRead, Type, Value, operations};

/// A few letters of a pattern can compile to megabytes, so any more than these are compiled when they are used.
const MOST_COMPILED: usize = 50;

/// Each function and macro, with an example of its use.
const USAGE: [(&str, &str); 14] = [
    ("size", "size(list)"),
    ("contains", "text.contains(\"part\")"),
    ("startsWith", "text.startsWith(\"part\")"),
    ("endsWith", "text.endsWith(\"part\")"),
    ("matches", "text.matches(\"^pattern$\")"),
    ("int", "int(\"42\")"),
    ("string", "string(42)"),
    ("duration", "duration(\"2d\")"),
    ("timestamp", "timestamp(\"2030-01-31T09:00:00Z\")"),
    ("handled", "handled(\"<workflow>/<mark>\", fact)"),
    ("has", "has(front.key)"),
    ("all", "list.all(x, x != \"\")"),
    ("exists", "list.exists(x, x != \"\")"),
    ("exists_one", "list.exists_one(x, x != \"\")"),
];

impl Checker<'_> {
    pub(super) fn call(&mut self, syntax: &Syntax, name: &str, method: bool) -> Typed {
        match (name, method, syntax.children.as_slice()) {
            ("size", _, [operand]) => self.conversion(syntax, name, Unary::Size, operand),
            ("int", false, [operand]) => self.conversion(syntax, name, Unary::Int, operand),
            ("string", false, [operand]) => self.conversion(syntax, name, Unary::String, operand),
            ("duration", false, [operand]) => self.conversion(syntax, name, Unary::Duration, operand),
            ("timestamp", false, [operand]) => self.conversion(syntax, name, Unary::Timestamp, operand),
            ("contains", true, [text, part]) => self.search(Search::Contains, text, part),
            ("startsWith", true, [text, part]) => self.search(Search::StartsWith, text, part),
            ("endsWith", true, [text, part]) => self.search(Search::EndsWith, text, part),
            ("matches", _, [text, pattern]) => self.search(Search::Matches, text, pattern),
            ("handled", false, [mark, fact]) if self.scope.offers(Extension::Marks) => self.handled(mark, fact),
            ("exists", false, [path]) if self.scope.offers(Extension::Artifacts) => {
                Test::Exists(self.expect(path, &Ty::String).node).into()
            }
            ("handled", false, [_, _]) | ("exists", false, [_]) => {
                self.reject(syntax, Diagnostic::new(format!("`{name}(…)` cannot be used in this predicate")))
            }
            _ => self.reject(syntax, self.misuse(name)),
        }
    }

    fn conversion(&mut self, syntax: &Syntax, name: &str, operation: Unary, operand: &Syntax) -> Typed {
        let value = self.value(operand);
        let ty = match (operation, &value.ty) {
            (Unary::Size, Ty::Open | Ty::String | Ty::List(_)) => Ty::Int,
            (Unary::Int, Ty::Open | Ty::Int | Ty::Number | Ty::String | Ty::Timestamp) => Ty::Int,
            (Unary::String, ty) if !matches!(ty, Ty::List(_)) => Ty::String,
            (Unary::Duration, Ty::Open | Ty::String | Ty::Duration) => Ty::Duration,
            (Unary::Timestamp, Ty::Open | Ty::Int | Ty::String | Ty::Timestamp) => Ty::Timestamp,
            (_, ty) => {
                let problem = Diagnostic { message: format!("`{name}` cannot take {ty}"), ..self.misuse(name) };
                return self.reject(operand, problem);
            }
        };
        self.unary(syntax, operation, value, ty)
    }

    fn search(&mut self, search: Search, text: &Syntax, part: &Syntax) -> Typed {
        let (haystack, needle) = (self.expect(text, &Ty::String), self.expect(part, &Ty::String));
        if let (Search::Matches, Some(Value::String(pattern))) = (search, needle.constant()) {
            self.patterns += 1;
            let compiled = match self.patterns <= MOST_COMPILED {
                true => operations::pattern(pattern).map(Some),
                false => operations::check_pattern(pattern).map(|()| None),
            };
            match compiled {
                Ok(Some(pattern)) => return Test::Matches(haystack.node, pattern).into(),
                Ok(None) => {}
                Err(error) => return self.reject(part, Diagnostic::new(error.to_string())),
            }
        }
        Test::Search(search, haystack.node, needle.node).into()
    }

    fn handled(&mut self, mark: &Syntax, fact: &Syntax) -> Typed {
        let (name, value) = (self.expect(mark, &Ty::String), self.value(fact));
        let Some(Value::String(name)) = name.constant() else {
            return self
                .reject(mark, Diagnostic { message: "a mark's name is a literal".into(), ..self.misuse("handled") });
        };
        let ty = match value.ty {
            Ty::String => Type::String,
            Ty::Int => Type::Int,
            Ty::Timestamp => Type::Timestamp,
            Ty::Open => return Typed::mistake(),
            ty => return self.reject(fact, Diagnostic::new(format!("a mark is a string, an int or a time, not {ty}"))),
        };
        self.uses.marks.push(MarkRead { name: name.clone(), ty, range: mark.range.clone() });
        Test::Handled(name.clone(), or_zero(value.node)).into()
    }

    fn misuse(&self, name: &str) -> Diagnostic {
        if let Some((_, usage)) = USAGE.iter().find(|(known, _)| *known == name) {
            return Diagnostic::new(format!("`{name}` is not called this way")).help(format!("write `{usage}`"));
        }
        let is_offered = |known: &&str| match *known {
            "handled" => self.scope.offers(Extension::Marks),
            "has" => self.scope.offers(Extension::Artifacts),
            _ => true,
        };
        let known = USAGE.iter().map(|(known, _)| *known).filter(is_offered);
        Diagnostic::new(format!("unknown function `{name}`")).suggest(name, known)
    }
}
