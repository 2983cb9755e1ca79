//! The templates of one `[[node]]` table, from which a node is cast for each matrix value or `for_each` entry.

use std::collections::HashSet;
use std::sync::Arc;

use super::definition::{Node, Output, Rules, Values, Work};
use super::paths;
use crate::diagnostic::{Diagnostic, Report};
use crate::predicate::Value;
use crate::template::Template;

#[derive(Debug)]
pub(super) struct Mould {
    pub params: Vec<NodeParam>,
    pub outputs: Vec<Template>,
    pub plain: Vec<Template>,
    pub inputs: Vec<Template>,
    pub edits: Vec<Template>,
    pub approval: Option<Template>,
    pub wants_report: bool,
    /// The folder for reports.
    pub reports: Arc<str>,
}

#[derive(Debug)]
pub(super) enum NodeParam {
    Fixed(Value),
    Text(Template),
}

impl Mould {
    /// Adds the node's `params` to its matrix values and entry.
    pub fn complete(&self, mut values: Values, report: &Report) -> Values {
        let value = |param: &NodeParam| match param {
            NodeParam::Fixed(value) => value.clone(),
            NodeParam::Text(template) => report.keep(template.render(&values)).unwrap_or_default().into(),
        };
        let params: Vec<Value> = self.params.iter().map(value).collect();
        values.own.extend(params);
        values
    }

    /// A node with no edges yet. What is wrong with it is reported and left out.
    pub fn cast(&self, id: String, values: Values, work: Work, rules: Arc<Rules>, report: &Report) -> Node {
        let paths = |templates: &[Template], values: &Values, check: fn(&str) -> Result<String, String>| {
            templates.iter().filter_map(|template| report.keep(path(template, values, check))).collect()
        };
        let in_globs = values.for_globs();
        Node {
            outputs: self.outputs(&id, &values, matches!(work, Work::Agent(_)), report),
            inputs: paths(&self.inputs, &in_globs, paths::input),
            edits: paths(&self.edits, &in_globs, paths::edited),
            approval: self.approval.as_ref().and_then(|question| report.keep(question.render(&values))),
            ..Node::bare(id, values, work, rules)
        }
    }

    fn outputs(&self, id: &str, values: &Values, by_agent: bool, report: &Report) -> Vec<Output> {
        let output = |template| {
            let path = report.keep(path(template, values, paths::output))?;
            let is_markdown = path.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("md"));
            Some(Output { artifact: by_agent && is_markdown, report: false, path })
        };
        let mut outputs = Vec::with_capacity(self.outputs.len());
        outputs.extend(self.outputs.iter().filter_map(output));
        if outputs.len() > 1 {
            let mut seen = HashSet::new();
            outputs.retain(|output| seen.insert(output.path.clone()));
        }
        for template in &self.plain {
            let Some(plain) = output(template) else { continue };
            match outputs.iter_mut().find(|output| output.path == plain.path) {
                Some(output) => output.artifact = false,
                None => report.add(
                    Diagnostic::new(format!("`{}` is in `plain` but not in `outputs`", plain.path))
                        .at(template.text().span.clone())
                        .suggest(&plain.path, outputs.iter().map(|output| &output.path)),
                ),
            }
        }
        if self.wants_report || (by_agent && !outputs.iter().any(|output| output.artifact)) {
            outputs.push(Output { path: format!("{}/{id}.md", self.reports), artifact: by_agent, report: true });
        }
        outputs
    }
}

fn path(template: &Template, values: &Values, check: fn(&str) -> Result<String, String>) -> Result<String, Diagnostic> {
    check(&template.render(values)?).map_err(|why| Diagnostic::new(why).at(template.text().span.clone()))
}
