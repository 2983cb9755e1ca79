//! The cockpit and the JSON API. Pages are drawn whole on the server from one snapshot of the store; the browser is
//! only told that something changed, and fetches its page again.

mod api;
mod app;
mod assets;
mod guard;
mod html;
mod launch;
mod live;
mod metrics;
mod pages;
mod reply;
pub mod report;
mod run;
pub mod token;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Extension, Router, middleware};
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_engine::bell::Bell;
use sluice_engine::world::World;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::app::App;
use self::guard::Guard;
use self::token::Token;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7470";

pub struct Cockpit {
    listener: TcpListener,
    guard: Arc<Guard>,
    app: App,
}

impl Cockpit {
    pub async fn bind(
        address: SocketAddr,
        project: &Path,
        world: impl Fn() -> World + Send + Sync + 'static,
    ) -> Result<Self> {
        if !address.ip().is_loopback() {
            let problem =
                Diagnostic::new(format!("the cockpit listens only on loopback, which {} is not", address.ip()));
            return Err(Problems::from(problem.help("from another machine, reach it through `ssh -L`")).into());
        }
        let home = world().home;
        let token = Token::of(&home)?;
        let unavailable = || format!("cannot listen on {address} (choose another address with --listen)");
        let listener = TcpListener::bind(address).await.with_context(unavailable)?;
        let address = listener.local_addr()?;
        token::announce(&home, address)?;
        Ok(Self { listener, guard: Guard { token, address }.into(), app: App::new(project.to_owned(), world) })
    }

    pub fn url(&self) -> String {
        self.guard.token.url(self.guard.address)
    }

    /// Serves until `stop`, and then waits for the runs that were started here to be interrupted.
    pub async fn serve(self, stop: CancellationToken) -> Result<()> {
        let (changes, relay) = live::Changes::relay(Bell::of(&(self.app.world)().home));
        let routes = Router::new()
            .merge(pages::routes())
            .nest("/api", api::routes())
            .route("/metrics", get(metrics::serve))
            .route("/live", get(live::serve).layer(Extension(changes)))
            .route("/assets/{name}", get(assets::serve))
            .route("/healthz", get("ok\n"))
            .layer(middleware::map_response(reply::uniform))
            .layer(middleware::from_fn_with_state(self.guard, guard::check))
            .with_state(self.app.clone());
        // An event is a few bytes, which the kernel would otherwise hold back for more.
        let listener = self.listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let ended = tokio::select! {
            served = axum::serve(listener, routes).into_future() => served.map_err(Into::into),
            relayed = relay => relayed,
            () = stop.cancelled() => Ok(()),
        };
        stop.cancel();
        self.app.stop_runs().await;
        ended
    }
}
