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

/// A client whose requests each end within a minute.
pub fn client() -> Result<Client> {
    builder().timeout(Duration::from_secs(60)).build().context("cannot set up HTTP")
}
