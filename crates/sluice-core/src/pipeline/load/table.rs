//! One `[[node]]` table over `[defaults]`: its keys, the names that it brings, and its templates and rules.

use std::sync::Arc;

use jiff::SignedDuration;

use super::Loader;
use crate::diagnostic::{Diagnostic, Report, Span};
use crate::document::{Field, Table, Text};
use crate::pipeline::definition::{Condition, ParamValue, Rules};
use crate::pipeline::keys::{Fields, NodeKey};
use crate::pipeline::mould::{Mould, NodeParam};
use crate::pipeline::params::check_name;
use crate::pipeline::values::{Names, type_of};
use crate::predicate::{Type, Value};
use crate::template::{Shape, Template};

pub(super) struct NodeTable<'a> {
    pub loader: &'a Loader<'a>,
    pub report: &'a Report,
    pub own: Fields<'a, NodeKey>,
    pub span: Span,
}

impl<'a> NodeTable<'a> {
    pub fn new(table: &Table<'a>, loader: &'a Loader<'a>) -> Self {
        Self { loader, report: loader.report, own: Fields::read(table), span: table.span() }
    }

    pub fn get(&self, key: NodeKey) -> Option<Field<'a>> {
        self.own.get(key).or_else(|| self.loader.defaults.get(key))
    }

    pub fn flag(&self, key: NodeKey) -> bool {
        self.get(key).and_then(|field| field.bool()).unwrap_or_default()
    }

    pub fn elements(&self, key: NodeKey) -> impl Iterator<Item = Field<'a>> + use<'a> {
        self.get(key).and_then(|field| field.elements()).into_iter().flatten()
    }

    /// The entries of a key whose value is a table of names.
    pub fn entries(&self, key: NodeKey) -> impl Iterator<Item = Field<'a>> + use<'a> {
        self.get(key).and_then(|field| field.table()).map(|table| table.fields()).into_iter().flatten()
    }

    /// Adds a name of this table's own. It may hide a parameter, but not another of its own.
    pub fn declare(&self, names: &mut Arc<Names>, name: &str, ty: Type, span: Span) {
        let is_twin = |known: &str| known != name && known.eq_ignore_ascii_case(name);
        if names.own.iter().any(|(known, _)| known == name) || names.all().any(|(known, _)| is_twin(known)) {
            self.report.add(Diagnostic::new(format!("this node already has a value named `{name}`")).at(span.clone()));
        }
        self.report.keep(check_name(name).map_err(|problem| problem.at(span)));
        Arc::make_mut(names).own.push((name.to_owned(), ty));
    }

    pub fn compile(&self, text: &Text, names: &Names) -> Option<Template> {
        let shape = if text.value.contains("{{") { names.shape() } else { Shape::Open };
        self.report.keep(Template::compile(text, &shape))
    }

    pub fn template(&self, key: NodeKey, names: &Names) -> Option<Template> {
        self.compile(&self.get(key)?.text()?, names)
    }

    pub fn templates(&self, key: NodeKey, names: &Names) -> Vec<Template> {
        self.elements(key).filter_map(|element| self.compile(&element.text()?, names)).collect()
    }

    pub fn condition(&self, field: Option<Field>, names: &Names) -> Option<Condition> {
        self.report.keep(Condition::compile(&field?.text()?, names))
    }

    /// Reads the node's `params`, which it adds to `names`, and the templates of its files.
    pub fn mould(&self, names: &mut Arc<Names>) -> Mould {
        let before = names.clone();
        let param = |field: Field| {
            let value = ParamValue::read(&field).as_ref().map_or_else(|| "".into(), Value::from);
            self.declare(names, field.key(), type_of(&value), field.key_span());
            let template = value.as_str().and(field.raw().as_str()).and_then(|_| self.compile(&field.text()?, &before));
            template.map_or(NodeParam::Fixed(value), NodeParam::Text)
        };
        Mould {
            params: self.entries(NodeKey::Params).map(param).collect(),
            outputs: self.templates(NodeKey::Outputs, names),
            plain: self.templates(NodeKey::Plain, names),
            inputs: self.templates(NodeKey::Inputs, names),
            edits: self.templates(NodeKey::Edits, names),
            approval: self.template(NodeKey::Approval, names),
            wants_report: self.flag(NodeKey::Report),
            reports: self.loader.reports.clone(),
        }
    }

    /// All but `queue`, which may differ between the nodes of a matrix.
    pub fn rules(&self, names: &Names, is_command: bool) -> Rules {
        let usual = Rules::default();
        let percentage = |key| self.get(key).and_then(|field| field.number(0.0..=100.0));
        let max_resume = self.get(NodeKey::MaxResume).and_then(|field| field.integer(0..=1_000));
        Rules {
            phase: self.get(NodeKey::Phase).and_then(|field| field.str()).map(|phase| {
                let mut phases = self.loader.phases.borrow_mut();
                let next = phases.len();
                *phases.entry(phase).or_insert(next)
            }),
            when: self.condition(self.get(NodeKey::When), names),
            accept: self.condition(self.get(NodeKey::Accept), names),
            verify: self.get(NodeKey::Verify).and_then(|field| self.shell(&field, names)).map(str::to_owned),
            always: self.flag(NodeKey::Always) && is_command,
            threshold: percentage(NodeKey::Threshold).unwrap_or(usual.threshold),
            near: percentage(NodeKey::Near).unwrap_or(usual.near),
            max_resume: max_resume.unwrap_or(if is_command { 0 } else { usual.max_resume }),
            stale_after: self.deadline(NodeKey::StaleAfter).unwrap_or(usual.stale_after),
            timeout: self.deadline(NodeKey::Timeout).unwrap_or(usual.timeout),
            queue: None,
        }
    }

    fn deadline(&self, key: NodeKey) -> Option<SignedDuration> {
        let field = self.get(key)?;
        let never = || Diagnostic::new(format!("`{}` of zero would end every attempt at once", field.key()));
        Some(field.duration()?).filter(|duration| !duration.is_zero()).or_else(|| field.reject(never()))
    }

    /// Shell text, which is never a template: a value pasted into it could run as a command.
    pub fn shell(&self, field: &Field<'a>, names: &Names) -> Option<&'a str> {
        let command = field.str()?;
        if command.trim().is_empty() || command.contains('\0') {
            return field.reject(Diagnostic::new(format!("`{}` is empty or holds a NUL character", field.key())));
        }
        for (start, _) in command.match_indices("{{") {
            let Some(action) = command[start + 2..].trim_start_matches(['-', ' ']).strip_prefix('.') else { continue };
            let name = action.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
            let help = match name {
                "Outputs" => "write \"$SLUICE_OUTPUTS\"".to_owned(),
                _ if names.slot(name).is_some() => {
                    format!("write \"${}\": each value is an environment variable", name.to_lowercase())
                }
                _ if name.starts_with(char::is_lowercase) => {
                    format!(
                        "a value is an environment variable, \"${name}\"; for another program's template, write '{{''{{"
                    )
                }
                // Such as `docker ps --format '{{.Names}}'`.
                _ => continue,
            };
            let place = field.text()?.locate(start..command.len() - action.len() + name.len());
            let problem = Diagnostic::new(format!("`{}` is shell text, not a template", field.key())).help(help);
            self.report.add(problem.at(place));
            return None;
        }
        Some(command)
    }
}
