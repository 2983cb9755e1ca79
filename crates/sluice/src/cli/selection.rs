//! The arguments that name a pipeline and give its parameters.

use anyhow::Result;
use sluice_core::pipeline::definition::Pipeline;
use sluice_engine::catalog::{self, Arguments};

use super::Context;
use super::values::assignment;

#[derive(clap::Args)]
pub struct Selection {
    /// A pipeline's name, or the path of its file or folder
    pub pipeline: String,
    /// Give a parameter; write a list with commas
    #[arg(short = 'p', long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    pub params: Vec<(String, String)>,
    /// Use this agent for every node
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
}

impl Selection {
    pub fn arguments(&self) -> Arguments {
        Arguments { params: self.params.clone(), agent: self.agent.clone(), ..Arguments::default() }
    }

    /// Loads the pipeline to look at, not to run.
    pub fn check(&self, context: &Context) -> Result<Pipeline> {
        let found = catalog::find(&context.home, &context.project, &self.pipeline)?;
        Ok(found.check(&context.home.config()?, &self.arguments())?)
    }
}
