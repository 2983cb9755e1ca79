//! A pipeline's parameters as JSON gives them, for the API and the MCP server.

use std::collections::BTreeMap;

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::pipeline::definition::ParamValue;

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Params(#[schemars(with = "BTreeMap<String, serde_json::Value>")] BTreeMap<String, ParamValue>);

impl Params {
    /// As `-p` would give them, which is how a run keeps them.
    pub fn arguments(self) -> Result<Vec<(String, String)>, Problems> {
        let argument = |(name, value): (String, ParamValue)| match &value {
            ParamValue::List(entries) if entries.iter().any(|entry| entry.contains([',', '\n'])) => {
                let why = format!("an entry of `{name}` has a comma or a line break, which would make it two");
                Err(Diagnostic::new(why).into())
            }
            _ => Ok((name, value.to_argument())),
        };
        self.0.into_iter().map(argument).collect()
    }
}
