//! Reads what a node does: its command, or its prompt with the agent and model that get it.

use std::sync::Arc;

use super::agents;
use super::table::NodeTable;
use crate::agent::permission::check_command;
use crate::diagnostic::{Diagnostic, Source};
use crate::document::{Field, Text};
use crate::pipeline::definition::{AgentWork, Values, Work};
use crate::pipeline::keys::{Fields, Key, NodeKey};
use crate::pipeline::values::Names;
use crate::template::Template;

const KINDS: [NodeKey; 3] = [NodeKey::Prompt, NodeKey::PromptFile, NodeKey::Run];

pub(super) enum Task {
    Command(Arc<str>),
    Agent(Box<Assignment>),
    /// It is wrong, and is already reported.
    Broken,
}

pub(super) struct Assignment {
    prompt: Option<Arc<Template>>,
    agent: Option<Template>,
    persona: Option<Template>,
    model: Option<Template>,
    commands: Vec<Template>,
    escalate: bool,
}

impl Task {
    /// `chosen` are the names that people set. A `for_each` entry is not one: it picks no model and grants no command.
    pub fn read<'a>(table: &NodeTable<'a>, names: &Names, chosen: &Names) -> Self {
        let given = |fields: &Fields<'a, NodeKey>| KINDS.map(|key| Some((key, fields.get(key)?)));
        let own = given(&table.own);
        let mut kinds =
            if own.iter().any(Option::is_some) { own } else { given(&table.loader.defaults) }.into_iter().flatten();
        let Some((kind, field)) = kinds.next() else {
            table.report.add(
                Diagnostic::new("this node needs one of `prompt`, `prompt_file` and `run`").at(table.span.clone()),
            );
            return Self::Broken;
        };
        for (other, field) in kinds {
            let problem = Diagnostic::new(format!("a node has `{}` or `{}`, not both", kind.name(), other.name()));
            table.report.add(problem.at(field.key_span()));
        }
        if kind == NodeKey::Run {
            let for_agents = [NodeKey::Agent, NodeKey::Subagent, NodeKey::Model, NodeKey::Commands];
            for field in for_agents.into_iter().filter_map(|key| table.own.get(key)) {
                let problem = Diagnostic::new(format!("`{}` is for an agent, and this node has `run`", field.key()));
                table.report.add(problem.at(field.key_span()));
            }
            return table.shell(&field, names).map_or(Self::Broken, |command| Self::Command(command.into()));
        }
        if let Some(field) = table.own.get(NodeKey::Always).filter(|_| table.flag(NodeKey::Always)) {
            let problem = Diagnostic::new("`always` is for a `run` node: an agent would be paid on every start");
            table.report.add(problem.at(field.key_span()).help("depend on a `run` node that has it"));
        }
        Self::Agent(Box::new(Assignment {
            prompt: prompt(table, kind, &field, names),
            agent: table.template(NodeKey::Agent, chosen),
            persona: table.template(NodeKey::Subagent, chosen),
            model: table.template(NodeKey::Model, chosen),
            commands: table.templates(NodeKey::Commands, chosen),
            escalate: table.flag(NodeKey::Escalate),
        }))
    }

    /// Whether every node of the table gets the same work.
    pub fn is_fixed(&self) -> bool {
        let Self::Agent(task) = self else { return true };
        let choices = [&task.agent, &task.persona, &task.model].into_iter().flatten();
        choices.chain(&task.commands).all(|template| template.constant().is_some())
    }

    /// A wrong task gives an empty command, so that the node's edges can still be checked.
    pub fn work(&self, table: &NodeTable, values: &Values) -> Work {
        let work = match self {
            Self::Command(command) => Some(Work::Command(command.clone())),
            Self::Agent(task) => task.assign(table, values).map(|work| Work::Agent(Arc::new(work))),
            Self::Broken => None,
        };
        work.unwrap_or_else(|| Work::Command("".into()))
    }
}

impl Assignment {
    fn assign(&self, table: &NodeTable, values: &Values) -> Option<AgentWork> {
        let report = table.report;
        // An empty result is an absent key, so that a parameter can leave the choice open.
        let render = |template: &Template| report.keep(template.render(values)).filter(|text| !text.trim().is_empty());
        let at = |template: &Option<Template>, problem: Diagnostic| match template {
            Some(template) => problem.at(template.text().span.clone()),
            None => problem,
        };
        let agent = table.loader.agents.choose(self.agent.as_ref().and_then(render).as_deref());
        let agent = report.keep(agent.map_err(|problem| at(&self.agent, problem)))??;
        let model_label = self.model.as_ref().and_then(render).unwrap_or_else(|| "low".to_owned());
        let model = report.keep(agents::model(&agent, &model_label).map_err(|problem| at(&self.model, problem)))?;
        let command = |template: &Template| {
            report.keep(check_command(&render(template)?).map_err(|problem| problem.at(template.text().span.clone())))
        };
        Some(AgentWork {
            persona: self.persona.as_ref().and_then(render),
            high: self.escalate.then(|| agents::model(&agent, "high").ok()).flatten(),
            commands: self.commands.iter().filter_map(command).collect(),
            prompt: self.prompt.clone()?,
            model,
            model_label,
            agent,
        })
    }
}

fn prompt<'a>(table: &NodeTable<'a>, kind: NodeKey, field: &Field<'a>, names: &Names) -> Option<Arc<Template>> {
    let written = field.str()?;
    let compile = || {
        let text = match kind {
            NodeKey::PromptFile => {
                Text::whole(prompt_file(table, written).map_or_else(|problem| field.reject(problem), Some)?)
            }
            _ => field.text()?,
        };
        if text.value.trim().is_empty() {
            return field.reject(Diagnostic::new("the prompt is empty"));
        }
        table.report.keep(Template::compile(&text, &names.prompt_shape())).map(Arc::new)
    };
    if table.own.get(NodeKey::Prompt).is_some() {
        return compile();
    }
    table.loader.prompts.borrow_mut().entry((field.key(), written, names.own.clone())).or_insert_with(compile).clone()
}

fn prompt_file(table: &NodeTable, path: &str) -> Result<Arc<Source>, Diagnostic> {
    let missing = || {
        Diagnostic::new(format!("there is no file `{path}`")).help("`prompt_file` is relative to the pipeline's folder")
    };
    (table.loader.options.read)(path)?.ok_or_else(missing)
}
