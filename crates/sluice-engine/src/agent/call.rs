//! One prompt to an agent, with all that a runtime needs to send it.

use std::path::Path;

use serde_json::Value;
use sluice_core::agent::permission::Permissions;
use sluice_core::agent::{AgentConfig, Ending, Price};
use sluice_core::budget::Usage;
use sluice_core::digest::Digest;

use super::lenient::json_in;
use crate::attempt::{AgentJob, Job, Monitor};

const LONGEST_ANSWER: usize = 1 << 20;

pub struct Call<'a> {
    pub config: &'a AgentConfig,
    pub job: &'a Job,
    pub prompt: &'a str,
    /// The session to continue, and its total so far.
    pub session: Option<&'a str>,
    pub spent: Usage,
    pub model: Option<&'a str>,
    pub persona: Option<&'a str>,
    pub permissions: Permissions,
    pub also_writable: Option<&'a Path>,
    pub dispatch: Digest,
    /// Present for a question, whose reply the runtime leaves in `answer`.
    pub schema: Option<&'a Value>,
    pub answer: String,
}

impl<'a> Call<'a> {
    /// A call that may do nothing.
    pub fn new(config: &'a AgentConfig, job: &'a Job, prompt: &'a str) -> Self {
        Self {
            config,
            job,
            prompt,
            session: None,
            spent: Usage::default(),
            model: None,
            persona: None,
            permissions: Permissions::None,
            also_writable: None,
            dispatch: Digest::of(prompt),
            schema: None,
            answer: String::new(),
        }
    }

    pub fn for_node(job: &'a Job, agent: &'a AgentJob) -> Self {
        let permissions = match agent.config.bypass_permissions {
            true => Permissions::Bypass,
            false => Permissions::Project {
                folders: [&job.directory].into_iter().chain(&agent.also_writable).cloned().collect(),
                commands: [&agent.config.commands[..], &agent.commands].concat(),
            },
        };
        Self {
            model: agent.model.as_deref(),
            persona: agent.persona.as_deref(),
            permissions,
            also_writable: agent.also_writable.as_deref(),
            dispatch: agent.dispatch,
            ..Self::new(&agent.config, job, &agent.prompt)
        }
    }

    /// The price that the user configured for its model.
    pub fn price(&self) -> Option<Price> {
        self.config.price(self.model)
    }

    /// The schema, if a runtime can enforce it: they do so through a tool, and a tool's input is an object.
    pub fn object_schema(&self) -> Option<&'a Value> {
        self.schema.filter(|schema| schema["type"] == "object")
    }

    /// For a runtime that cannot be made to offer no tools at all. A question may quote anyone, so it ends at once.
    pub fn forbid_tools_in_a_question(&self, monitor: &Monitor) {
        if self.permissions == Permissions::None {
            monitor.end(Ending::Failed("the model called a tool, which it may not do for a question".to_owned()));
        }
    }

    pub fn extend_answer(&mut self, text: &str) {
        if self.schema.is_some() && self.answer.len() < LONGEST_ANSWER {
            self.answer.extend([text, "\n"]);
        }
    }

    pub fn has_json_answer(&self) -> bool {
        json_in(&self.answer).is_some_and(|answer| answer.get("error").is_none())
    }
}
