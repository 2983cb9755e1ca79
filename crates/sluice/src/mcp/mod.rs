//! The MCP server: a chat starts and follows runs, and gets short answers, so a graph never fills its context.
//!
//! No tool takes a decision or a limit. Those come from the person, through `person`.

mod arguments;
mod follow;
mod person;
mod reports;

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::Result;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{Implementation, ProtocolVersion, ServerCapabilities, ServerConfig};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use sluice_engine::home::Home;
use sluice_engine::run::Rerun;

use self::arguments::{CheckArguments, LogsArguments, RerunArguments, RunArguments, StatusArguments, StopArguments};
use self::follow::Chat;
use crate::terminal;

const INSTRUCTIONS: &str = "sluice runs pipelines: graphs of agent work that are judged by the files they leave. It \
keeps track of what is done, so calling `run` again continues a run and redoes nothing. Leave a pipeline's files to \
its own agents. Only the person can approve a gate, answer a question or raise a budget.";
const LONGEST_ERROR: usize = 4 << 10;
/// Later versions let a server ask the person only by ending the call.
const VERSIONS: [ProtocolVersion; 4] = [
    ProtocolVersion::V_2024_11_05,
    ProtocolVersion::V_2025_03_26,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_11_25,
];

type Reply = Result<String, String>;

#[derive(Clone)]
struct Server {
    home: Home,
    project: PathBuf,
}

pub async fn serve(home: Home, project: PathBuf) -> Result<()> {
    Server { home, project }.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

#[tool_router]
impl Server {
    /// List the pipelines that can be run here, with their parameters.
    #[tool(annotations(read_only_hint = true))]
    async fn list(&self) -> Reply {
        Ok(self.pipelines())
    }

    /// Find every problem in a pipeline, without running anything.
    #[tool(annotations(read_only_hint = true))]
    async fn check(&self, Parameters(arguments): Parameters<CheckArguments>) -> Reply {
        reply(self.verdict(arguments))
    }

    /// Start a pipeline, or continue it: only what is not done, or has gone stale, runs. The run goes on after this
    /// call and after the chat. Returns a short summary, within a minute.
    #[tool]
    async fn run(&self, Parameters(arguments): Parameters<RunArguments>, call: RequestContext<RoleServer>) -> Reply {
        reply(Chat::new(self, call).run(arguments, None).await)
    }

    /// List this project's runs, or say how one stands.
    #[tool]
    async fn status(
        &self,
        Parameters(arguments): Parameters<StatusArguments>,
        call: RequestContext<RoleServer>,
    ) -> Reply {
        reply(match arguments.run {
            Some(name) => Chat::new(self, call).status(&name, arguments.wait).await,
            None => self.runs(),
        })
    }

    /// Run some nodes again with a note, and then only what their new results affect.
    #[tool]
    async fn rerun(
        &self,
        Parameters(arguments): Parameters<RerunArguments>,
        call: RequestContext<RoleServer>,
    ) -> Reply {
        let RerunArguments { run, nodes, note } = arguments;
        reply(Chat::new(self, call).run(run, Some(Rerun { nodes, note })).await)
    }

    /// Read the end of what a node printed.
    #[tool(annotations(read_only_hint = true))]
    async fn logs(&self, Parameters(arguments): Parameters<LogsArguments>) -> Reply {
        reply(self.log_tail(&arguments.run, &arguments.node))
    }

    /// Stop a run. Nothing is lost, and `run` continues it.
    #[tool]
    async fn stop(&self, Parameters(arguments): Parameters<StopArguments>) -> Reply {
        reply(self.stop_run(&arguments.run).await)
    }

    /// List what waits on the person in this project's runs. Where the chat can ask them directly, it does.
    #[tool]
    async fn gates(&self, call: RequestContext<RoleServer>) -> Reply {
        reply(Chat::new(self, call).gates().await)
    }
}

#[tool_handler]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("sluice", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        VERSIONS.to_vec().into()
    }
}

fn reply(result: Result<String>) -> Reply {
    result.map_err(|error| reports::head(&terminal::plain(&error), LONGEST_ERROR))
}
