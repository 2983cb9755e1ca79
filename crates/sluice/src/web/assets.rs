//! The style sheet, script and icon, which are part of the program.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;
use sluice_core::digest::Digest;

use super::reply::Failure;

pub const STYLE: &str = include_str!("assets/cockpit.css");
const SCRIPT: &str = concat!(include_str!("assets/vendor/idiomorph.min.js"), "\n", include_str!("assets/cockpit.js"));
const ICON: &str = include_str!("assets/icon.svg");

/// An address that changes with the content, so that a browser may keep what it got for good.
pub fn address(name: &str) -> String {
    static EDITION: LazyLock<String> = LazyLock::new(|| Digest::of_fields([STYLE, SCRIPT, ICON]).short());
    format!("/assets/{name}?{}", *EDITION)
}

pub async fn serve(Path(name): Path<String>) -> Result<impl IntoResponse, Failure> {
    let (kind, content) = match name.as_str() {
        "cockpit.css" => ("text/css; charset=utf-8", STYLE),
        "cockpit.js" => ("text/javascript; charset=utf-8", SCRIPT),
        "icon.svg" => ("image/svg+xml", ICON),
        _ => return Err(Failure::missing("such file")),
    };
    Ok(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "private, max-age=31536000, immutable")], content))
}
