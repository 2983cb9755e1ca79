//! The one way to make an HTTP client. Making one reads the system's certificates, so make it when first needed.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::{Client, ClientBuilder};

/// A client with no limit on the length of a request, for a stream of events.
pub fn builder() -> ClientBuilder {
    // This fails only if a provider is installed already.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds with a C compiler alone")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().user_agent(concat!("sluice/", env!("CARGO_PKG_VERSION"))).connect_timeout(Duration::from_secs(10))
}

/// For a service that takes posts: it repeats no request, and takes a token nowhere else.
pub(crate) fn for_service(timeout: Duration) -> Result<Client> {
    let builder = builder().timeout(timeout).retry(reqwest::retry::never()).redirect(reqwest::redirect::Policy::none());
    builder.build().context("cannot set up HTTP")
}

/// Why a request got no reply, without its URL.
pub(crate) enum Broken {
    /// No connection was made.
    Unsent(String),
    /// The service may have acted on it.
    Unanswered(String),
}

impl From<reqwest::Error> for Broken {
    fn from(error: reqwest::Error) -> Self {
        let kind = if error.is_connect() || error.is_builder() { Self::Unsent } else { Self::Unanswered };
        kind(anyhow::Error::from(error.without_url()).root_cause().to_string())
    }
}
