//! The `emulate` package: a GitHub and a Slack that other people wrote, as a second opinion on sluice's own fakes.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use reqwest::RequestBuilder;
use serde_json::Value;
use sluice_fakes::server::Reply;

use crate::tools::installed;

pub struct Emulate {
    process: Child,
    pub url: String,
}

impl Emulate {
    /// `service` is `github` or `slack`, and `seed` is the package's configuration.
    pub fn start(folder: &Path, service: &str, seed: &Value) -> Self {
        let file = folder.join("emulate.json");
        std::fs::write(&file, seed.to_string()).unwrap();
        // It does not take port 0.
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let mut command = Command::new(installed("emulate/node/bin/node"));
        command.arg(installed("emulate/node_modules/emulate/dist/index.js")).env_clear().current_dir(folder);
        command.args(["start", "--service", service, "--port", &port, "--seed"]).arg(file);
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains(&port)), "emulate did not start");
        Self { process, url: format!("http://127.0.0.1:{port}") }
    }

    /// One request, with no body if that is null. `path` may have a query.
    pub fn call(&self, token: &str, method: &str, path: &str, body: &Value) -> Reply {
        self.send(token, method, path, |request| if body.is_null() { request } else { request.json(body) })
    }

    pub fn post_form(&self, token: &str, path: &str, form: &BTreeMap<String, String>) -> Reply {
        self.send(token, "POST", path, |request| request.form(form))
    }

    fn send(
        &self,
        token: &str,
        method: &str,
        path: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Reply {
        let exchange = async {
            let request = sluice_engine::http::builder()
                .build()
                .unwrap()
                .request(method.parse().unwrap(), format!("{}{path}", self.url));
            let response = fill(request).bearer_auth(token).send().await.unwrap();
            let link =
                response.headers().get("link").map(|link| ("link".to_owned(), link.to_str().unwrap().to_owned()));
            let status = response.status().as_u16();
            Reply { status, headers: link.into_iter().collect(), body: response.json().await.unwrap_or_default() }
        };
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(exchange)
    }
}

impl Drop for Emulate {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
