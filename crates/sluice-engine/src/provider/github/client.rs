//! One request to GitHub at a time, and what its reply means. No request is made twice unless GitHub said that it did
//! nothing with the first.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use sluice_core::diagnostic::{Diagnostic, Problems};

use super::host::Host;
use crate::http::{self, Broken};
use crate::provider::NotBefore;
use crate::provider::clock::{self, Clock};
use crate::secrets;
use crate::world::World;

/// No list is followed further than this.
pub const MOST_PAGES: usize = 100;

/// Rate limits in a row that named no time.
static UNTIMED_LIMITS: AtomicU32 = AtomicU32::new(0);

pub struct Client {
    pub host: Host,
    pub clock: Clock,
    http: reqwest::Client,
    token: SecretString,
}

#[derive(Debug)]
pub enum Failure {
    Limited(NotBefore),
    /// No connection was made.
    Unreached(String),
    Refused(StatusCode, String),
    /// GitHub may have acted on it.
    Unknown(String),
}

impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Limited(limit) => limit.into(),
            Failure::Unreached(reason) | Failure::Refused(_, reason) | Failure::Unknown(reason) => anyhow!(reason),
        }
    }
}

/// A GraphQL reply. Each error's path names a part of the data that is unknown, not empty.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub data: Value,
    pub errors: Vec<Gap>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Gap {
    #[serde(rename = "type")]
    pub kind: String,
    pub message: String,
    pub path: Vec<Value>,
}

impl Client {
    pub async fn connect(world: &World) -> Result<Self> {
        let settings = super::settings(world);
        if !settings.enabled {
            let help =
                format!("set `enabled = true` under `[plugins.github]` in {}", world.home.config_file().display());
            bail!(Problems::from(Diagnostic::new("GitHub is turned off").help(help)));
        }
        let host = Host::of(settings)?;
        let http = http::for_service(Duration::from_secs(60))?;
        Ok(Self { token: host.token().await?, host, http, clock: Clock::local() })
    }

    pub async fn query(&mut self, query: &str, variables: Value) -> Result<Answer, Failure> {
        let (url, body) = (self.host.graphql.clone(), json!({ "query": query, "variables": variables }));
        let (headers, reply) = self.request(Method::POST, &url, Some(&body)).await?;
        let mut answer = Answer::deserialize(reply).map_err(|_| self.not_github())?;
        answer.errors.iter_mut().for_each(|gap| gap.message = secrets::mask(&gap.message).into_owned());
        if answer.errors.iter().any(|gap| gap.kind.starts_with("RATE_LIMIT") || speaks_of_a_limit(&gap.message)) {
            return Err(limited(&headers));
        }
        UNTIMED_LIMITS.store(0, Ordering::Relaxed);
        match answer.errors.iter().find(|gap| gap.path.is_empty() || answer.data.is_null()) {
            Some(gap) => Err(Failure::Unknown(format!("GitHub answered: {}", gap.message))),
            None if answer.data.is_null() => Err(self.not_github()),
            None => Ok(answer),
        }
    }

    /// `path` starts with a slash.
    pub async fn rest(&mut self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, Failure> {
        let url = format!("{}{path}", self.host.rest);
        Ok(self.request(method, &url, body).await?.1)
    }

    /// Every page of a REST list.
    pub async fn list(&mut self, path: &str, filters: &[(&str, &str)]) -> Result<Vec<Value>, Failure> {
        let filters = filters.iter().chain(&[("per_page", "100")]);
        let first = Url::parse_with_params(&format!("{}{path}", self.host.rest), filters);
        let (mut url, mut all) = (first.map_err(|_| self.not_github())?.to_string(), Vec::new());
        for _ in 0..MOST_PAGES {
            let (headers, Value::Array(page)) = self.request(Method::GET, &url, None).await? else {
                return Err(self.not_github());
            };
            all.extend(page);
            let links = header(&headers, "link").unwrap_or_default().split(',');
            let next =
                links.filter(|link| link.contains("rel=\"next\"")).find_map(|link| link.split(['<', '>']).nth(1));
            match next {
                Some(next) => url = next.to_owned(),
                None => return Ok(all),
            }
        }
        Err(Failure::Unknown(format!("{path} has more than {MOST_PAGES} pages")))
    }

    /// The last bytes of a file that GitHub keeps on another host, which is asked without the token.
    pub async fn tail_of(&mut self, path: &str, most: usize) -> Result<Vec<u8>, Failure> {
        let pointer = self.send(&Method::GET, &format!("{}{path}", self.host.rest), None).await?;
        let refused = |status| Failure::Refused(status, complaint(status, &Value::Null));
        let place = header(pointer.headers(), "location").ok_or_else(|| refused(pointer.status()))?;
        let mut file = self.http.get(place).send().await.map_err(|error| self.broken(error))?;
        if !file.status().is_success() {
            return Err(refused(file.status()));
        }
        let mut tail = VecDeque::new();
        while let Some(chunk) = file.chunk().await.map_err(|error| self.broken(error))? {
            tail.extend(&chunk[..]);
            tail.drain(..tail.len().saturating_sub(most));
        }
        Ok(tail.into())
    }

    async fn request(
        &mut self,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<(HeaderMap, Value), Failure> {
        let mut response = self.send(&method, url, body).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let Ok(renewed) = self.host.token().await
            && renewed.expose_secret() != self.token.expose_secret()
        {
            self.token = renewed;
            response = self.send(&method, url, body).await?;
        }
        // A repository that was renamed or moved.
        if response.status().is_redirection()
            && let Some(moved) = header(response.headers(), "location")
        {
            response = self.send(&method, moved, body).await?;
        }

        let (status, headers) = (response.status(), response.headers().clone());
        self.clock = Clock::of(&headers);
        let bytes = response.bytes().await.map_err(|error| self.broken(error))?;
        let reply = serde_json::from_slice::<Value>(&bytes);
        if status.is_success() {
            let reply = reply.ok().or(bytes.is_empty().then_some(Value::Null));
            return reply.map(|reply| (headers, reply)).ok_or_else(|| self.not_github());
        }
        let said = complaint(status, &reply.unwrap_or_default());
        let exhausted = header(&headers, "x-ratelimit-remaining") == Some("0") || headers.contains_key("retry-after");
        Err(match status.as_u16() {
            429 => limited(&headers),
            403 if exhausted || speaks_of_a_limit(&said) => limited(&headers),
            401 => {
                Failure::Refused(status, format!("{said}; the token for {} is wrong or has expired", self.host.name))
            }
            408 | 500.. => Failure::Unknown(said),
            _ => Failure::Refused(status, said),
        })
    }

    /// The token goes to the configured host and no other, whatever a redirect or a link says.
    async fn send(&self, method: &Method, url: &str, body: Option<&Value>) -> Result<reqwest::Response, Failure> {
        let origin = |url: &str| Url::parse(url).map(|url| url.origin()).ok();
        if origin(url) != origin(&self.host.rest) {
            let reason = format!("{} pointed to another host; check `plugins.github.api_url`", self.host.name);
            return Err(Failure::Refused(StatusCode::MISDIRECTED_REQUEST, reason));
        }
        let request = self.http.request(method.clone(), url).bearer_auth(self.token.expose_secret());
        let request = request.header("accept", "application/vnd.github+json");
        let request = if let Some(body) = body { request.json(body) } else { request };
        request.send().await.map_err(|error| self.broken(error))
    }

    fn broken(&self, error: reqwest::Error) -> Failure {
        match error.into() {
            Broken::Unsent(cause) => Failure::Unreached(format!("cannot reach {}: {cause}", self.host.name)),
            Broken::Unanswered(cause) => Failure::Unknown(format!("no answer from {}: {cause}", self.host.name)),
        }
    }

    fn not_github(&self) -> Failure {
        Failure::Unknown(format!(
            "{} did not answer as GitHub's API does; check `plugins.github.api_url`",
            self.host.rest
        ))
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn speaks_of_a_limit(message: &str) -> bool {
    message.to_lowercase().contains("rate limit")
}

fn limited(headers: &HeaderMap) -> Failure {
    let number = |name| header(headers, name)?.trim().parse::<i64>().ok();
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let seconds =
        number("retry-after").or(reset.map(|reset| reset.saturating_sub(Clock::of(headers).now().as_second())));
    let seconds = seconds.unwrap_or_else(|| 60 << UNTIMED_LIMITS.fetch_add(1, Ordering::Relaxed).min(6));
    let time = clock::limit_ends(Timestamp::now(), seconds);
    Failure::Limited(NotBefore { reason: "GitHub's rate limit is reached".to_owned(), time })
}

fn complaint(status: StatusCode, reply: &Value) -> String {
    let details = reply["errors"].as_array().into_iter().flatten();
    let details = details.filter_map(|error| error.as_str().or(error["message"].as_str()).or(error["field"].as_str()));
    let said: Vec<_> = reply["message"].as_str().or(status.canonical_reason()).into_iter().chain(details).collect();
    format!("GitHub answered {}: {:.500}", status.as_u16(), secrets::mask(&said.join(": ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_lasts_as_long_as_its_headers_say_or_else_doubles() {
        let minutes = |headers: &[(&'static str, String)]| {
            let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            let before = Timestamp::now();
            let Failure::Limited(limit) = limited(&headers.collect()) else { unreachable!() };
            (limit.time.duration_since(before).as_secs() + 30) / 60
        };
        let reset = || ("x-ratelimit-reset", (Timestamp::now().as_second() + 1200).to_string());
        let remaining = |count: u32| ("x-ratelimit-remaining", count.to_string());
        assert_eq!(minutes(&[("retry-after", "300".into()), reset(), remaining(0)]), 5);
        assert_eq!(minutes(&[reset(), remaining(0)]), 20);
        let long_ago = [("date", "Thu, 01 Jan 1970 00:10:00 GMT".into()), ("x-ratelimit-reset", "1200".into())];
        assert_eq!(minutes(&[&long_ago[..], &[remaining(0)]].concat()), 10);
        assert_eq!(minutes(&[("retry-after", i64::MAX.to_string())]), 60);
        assert_eq!([(); 3].map(|()| minutes(&[reset(), remaining(9)])), [1, 2, 4]);
    }
}
