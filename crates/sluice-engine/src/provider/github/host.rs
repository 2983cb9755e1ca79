//! Which GitHub to talk to, and the token that belongs to it.

use std::net::IpAddr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use secrecy::SecretString;
use sluice_core::workflow::settings::Github;

use crate::secrets;

#[derive(Debug, Clone, PartialEq)]
pub struct Host {
    /// As the URL of a pull request has it: `github.com`.
    pub name: String,
    /// Where its pages and repositories are. None of the three URLs ends in a slash.
    pub web: String,
    pub rest: String,
    pub graphql: String,
    token_variables: Vec<String>,
}

impl Host {
    pub fn of(settings: &Github) -> Result<Self> {
        let written = settings.api_url.as_deref().unwrap_or("https://api.github.com").trim();
        let help = "write it as `https://HOST/api/v3` or `https://api.NAME.ghe.com`";
        let url = Url::parse(written).ok().filter(|url| url.has_host() && url.password().is_none());
        let url = url.with_context(|| format!("`plugins.github.api_url` is not the URL of an API; {help}"))?;
        let host = url.host_str().unwrap_or_default();
        let is_local =
            host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        ensure!(
            url.scheme() == "https" || (url.scheme() == "http" && is_local),
            "`plugins.github.api_url` would send the token unencrypted; {help}"
        );

        let site = host.strip_prefix("api.").unwrap_or(host);
        let (name, rest, variables) = if site == "github.com" || site.ends_with(".ghe.com") {
            (site.to_owned(), format!("https://api.{site}"), ["GH_TOKEN", "GITHUB_TOKEN"])
        } else {
            let rest = url.origin().ascii_serialization() + url.path().trim_end_matches('/');
            (url.authority().to_owned(), rest, ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"])
        };
        Ok(Self {
            web: format!("{}://{name}", url.scheme()),
            graphql: format!("{}/graphql", rest.strip_suffix("/v3").unwrap_or(&rest)),
            token_variables: settings.token_env.clone().map_or(variables.map(String::from).into(), |name| vec![name]),
            name,
            rest,
        })
    }

    /// Looks where `gh` looks, in the same order, unless `token_env` names a variable.
    pub async fn token(&self) -> Result<SecretString> {
        let set = |name: &String| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let token = match (self.token_variables.iter().find_map(set), &self.token_variables[..]) {
            (Some(token), _) => token,
            (None, [_]) => bail!("the variable that `plugins.github.token_env` names is not set"),
            (None, names) => self.ask_gh().await.with_context(|| {
                format!(
                    "there is no token for {0}: set {1}, or run `gh auth login --hostname {0}`",
                    self.name, names[0]
                )
            })?,
        };
        secrets::remember(&token);
        Ok(token.trim().into())
    }

    async fn ask_gh(&self) -> Option<String> {
        let mut gh = tokio::process::Command::new("gh");
        gh.args(["auth", "token", "--hostname", &self.name]).stdin(Stdio::null()).kill_on_drop(true);
        // A locked keychain can keep it waiting.
        let output = tokio::time::timeout(Duration::from_secs(30), gh.output()).await.ok()?.ok()?;
        String::from_utf8(output.stdout).ok().filter(|token| output.status.success() && !token.trim().is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(api_url: &str) -> Result<String> {
        let host = Host::of(&Github { api_url: Some(api_url.to_owned()), ..Github::default() })?;
        Ok(format!("{} {} {} {}", host.web, host.rest, host.graphql, host.token_variables[0]))
    }

    #[test]
    fn each_kind_of_host_has_its_own_addresses_and_its_own_token() {
        let public = "https://github.com https://api.github.com https://api.github.com/graphql GH_TOKEN";
        assert_eq!(host("https://api.github.com/").unwrap(), public);
        assert_eq!(host(" https://GitHub.com").unwrap(), public);
        assert_eq!(
            host("https://api.acme.ghe.com").unwrap(),
            "https://acme.ghe.com https://api.acme.ghe.com https://api.acme.ghe.com/graphql GH_TOKEN"
        );
        assert_eq!(
            host("https://github.com.example:8443/api/v3/").unwrap(),
            "https://github.com.example:8443 https://github.com.example:8443/api/v3 \
             https://github.com.example:8443/api/graphql GH_ENTERPRISE_TOKEN"
        );
    }

    #[test]
    fn an_address_that_would_expose_a_secret_is_refused() {
        for api_url in ["git.example", "http://git.example/api/v3", "https://me:hunter2@git.example", "file:///api"] {
            let error = host(api_url).unwrap_err().to_string();
            assert!(error.contains("api_url") && !error.contains("hunter2"), "{error}");
        }
    }
}
