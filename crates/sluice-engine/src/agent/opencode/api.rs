//! Requests to an OpenCode daemon.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use sluice_core::agent::{Ending, excerpt};

use crate::http;

pub const USER: &str = "opencode";
/// The first request about a directory waits for its plugins and providers to load.
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// Nothing is known: it may have acted on the request.
    #[error("cannot reach the OpenCode daemon: {0}")]
    Unreachable(String),
    #[error("the OpenCode daemon refused the password; name the variable that holds it in `password_env`")]
    Password,
    #[error("the OpenCode daemon answered {0}: {1}")]
    Refused(StatusCode, String),
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(anyhow::Error::from(error).root_cause().to_string())
    }
}

impl From<Fault> for Ending {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Password => Self::Unusable(fault.to_string()),
            Fault::Unreachable(_) | Fault::Refused(..) => Self::Failed(fault.to_string()),
        }
    }
}

#[derive(Clone)]
pub struct Api {
    client: Client,
    url: String,
    password: Option<SecretString>,
}

impl Api {
    pub fn new(url: &str, password: Option<SecretString>) -> Result<Self, Fault> {
        let host = Url::parse(url).ok().and_then(|url| Some(url.host_str()?.trim_matches(['[', ']']).to_owned()));
        let is_local =
            host.is_some_and(|host| host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()));
        // A proxy would be sent the password, and could not reach this machine's loopback anyway.
        let client = if is_local { http::builder().no_proxy() } else { http::builder() }.build()?;
        Ok(Self { client, url: url.to_owned(), password })
    }

    /// An empty answer is null.
    pub async fn call(
        &self,
        method: Method,
        path: &str,
        directory: &Path,
        body: Option<&Value>,
    ) -> Result<Value, Fault> {
        let request = self.request(method, path).query(&[("directory", directory.to_string_lossy())]).timeout(TIMEOUT);
        let request = if let Some(body) = body { request.json(body) } else { request };
        Ok(serde_json::from_slice(&send(request).await?.bytes().await?).unwrap_or_default())
    }

    /// The events of every directory, as a response that does not end.
    pub async fn events(&self) -> Result<Response, Fault> {
        send(self.request(Method::GET, "/global/event")).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        match &self.password {
            Some(password) => request.basic_auth(USER, Some(password.expose_secret())),
            None => request,
        }
    }
}

async fn send(request: RequestBuilder) -> Result<Response, Fault> {
    let response = request.send().await?;
    match response.status() {
        status if status.is_success() => Ok(response),
        StatusCode::UNAUTHORIZED => Err(Fault::Password),
        status => Err(Fault::Refused(status, excerpt(&response.text().await.unwrap_or_default()))),
    }
}
