//! Slack's Web API: one call, and what its failure means. Nothing here is ever retried.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::header::RETRY_AFTER;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::wire::Identity;
use crate::http::{self, Broken};
use crate::provider::NotBefore;
use crate::provider::clock::{self, Clock};
use crate::secrets;
use crate::store::slack::Account;
use crate::world::World;

const TOKEN_VARIABLES: [&str; 2] = ["SLACK_USER_TOKEN", "SLACK_TOKEN"];

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("Slack limits {method} until {until:.0}")]
    Limited { method: &'static str, until: Timestamp },
    /// Slack said no, and did nothing.
    #[error("Slack refused {method}: {code}{advice}")]
    Refused { method: &'static str, code: String, advice: String },
    #[error("cannot reach Slack: {0}")]
    Unreached(String),
    /// The call may have taken effect.
    #[error("Slack did not answer {method}: {cause}")]
    Unknown { method: &'static str, cause: String },
}

impl Failure {
    pub fn is(&self, codes: &[&str]) -> bool {
        matches!(self, Self::Refused { code, .. } if codes.contains(&code.as_str()))
    }

    /// As the sweep and the outbox take it: they know a rate limit by its type.
    pub fn into_error(self) -> anyhow::Error {
        match self {
            Self::Limited { until, .. } => NotBefore { reason: self.to_string(), time: until }.into(),
            failure => failure.into(),
        }
    }
}

pub struct Client {
    http: reqwest::Client,
    base: String,
    token: SecretString,
    world: World,
    pub account: Account,
    pub clock: Clock,
}

impl Client {
    /// Checks that the token works, and that it is of the account that was read before.
    pub async fn connect(world: &World, account: Account) -> Result<Self> {
        let settings = &world.config.workflows.slack;
        ensure!(settings.enabled, "Slack is off: set `enabled = true` under [plugins.slack]");
        let names = settings.token_env.as_deref().map_or(TOKEN_VARIABLES.to_vec(), |name| vec![name]);
        let read =
            |name: &&str| std::env::var(name).ok().map(|token| token.trim().to_owned()).filter(|t| !t.is_empty());
        let token =
            names.iter().find_map(read).with_context(|| format!("there is no Slack token: set {}", names[0]))?;
        ensure!(!token.starts_with("xoxb-"), "that is a bot's token; sluice needs your User OAuth Token (xoxp-…)");
        ensure!(token.bytes().all(|byte| byte.is_ascii_graphic()), "the Slack token has a space or a stray character");
        secrets::remember(&token);
        let http = http::for_service(std::time::Duration::from_secs(30))?;
        let base = settings.api_url.as_deref().unwrap_or("https://slack.com/api").trim_end_matches('/').to_owned();
        let mut client = Self { http, base, token: token.into(), world: world.clone(), account, clock: Clock::local() };

        let Identity { url, team_id, user_id } = client.call("auth.test", &[]).await.map_err(Failure::into_error)?;
        let account = &mut client.account;
        if !account.me.is_empty() && (&account.team, &account.me) != (&team_id, &user_id) {
            bail!(
                "the Slack token is of {user_id} at {url}, but sluice follows {} at {}; give each account its own \
                 SLUICE_HOME",
                account.me,
                account.site
            );
        }
        (account.me, account.team, account.site) = (user_id, team_id, url);
        Ok(client)
    }

    /// An argument that is empty is left out.
    pub async fn call<T: DeserializeOwned>(
        &mut self,
        method: &'static str,
        arguments: &[(&str, &str)],
    ) -> Result<T, Failure> {
        let now = self.world.now();
        self.account.limits.retain(|_, until| clock::limit_holds(*until, now));
        if let Some(until) = self.account.limits.get(method) {
            return Err(Failure::Limited { method, until: *until });
        }
        let unknown = |cause: String| Failure::Unknown { method, cause };
        let lost = |error: reqwest::Error| match error.into() {
            Broken::Unsent(cause) => Failure::Unreached(cause),
            Broken::Unanswered(cause) => unknown(cause),
        };
        let form: BTreeMap<_, _> = arguments.iter().copied().filter(|(_, value)| !value.is_empty()).collect();
        let request = self.http.post(format!("{}/{method}", self.base)).bearer_auth(self.token.expose_secret());
        let response = request.form(&form).send().await.map_err(lost)?;
        let wait =
            response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse::<i64>().ok());
        let status = response.status();
        self.clock = Clock::of(response.headers());
        let body = match status {
            StatusCode::TOO_MANY_REQUESTS => serde_json::json!({ "error": "ratelimited" }),
            _ if status.is_success() => response.json::<Value>().await.map_err(lost)?,
            _ if status.is_client_error() && status != StatusCode::REQUEST_TIMEOUT => {
                serde_json::json!({ "error": format!("HTTP {status}") })
            }
            _ => return Err(unknown(format!("HTTP {status}"))),
        };
        if body["ok"] == true {
            return serde_json::from_value(body).map_err(|error| unknown(format!("its reply is incomplete ({error})")));
        }
        let code = secrets::mask(body["error"].as_str().unwrap_or("its reply is not the API's")).into_owned();
        let advice = match &*code {
            "ratelimited" | "rate_limited" => {
                let until = clock::limit_ends(self.world.now(), wait.unwrap_or(60));
                self.account.limits.insert(method.to_owned(), until);
                return Err(Failure::Limited { method, until });
            }
            "fatal_error" | "internal_error" | "service_unavailable" | "request_timeout" => return Err(unknown(code)),
            _ if !body["error"].is_string() => return Err(unknown(code)),
            "missing_scope" => {
                format!(" (add the user scope {} and reinstall the app)", body["needed"].as_str().unwrap_or("it needs"))
            }
            "invalid_auth" | "not_authed" | "token_revoked" | "token_expired" | "account_inactive" => {
                " (copy the User OAuth Token from the app's page again)".to_owned()
            }
            _ => String::new(),
        };
        Err(Failure::Refused { method, code, advice })
    }
}
