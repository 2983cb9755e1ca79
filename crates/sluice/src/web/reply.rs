//! How a request ends: with what was done, or with why not.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use sluice_core::diagnostic::Problems;

#[derive(Debug)]
pub struct Failure {
    pub status: StatusCode,
    pub message: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn refused(why: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    pub fn missing(what: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what}"))
    }

    /// What the person saw is no longer what would be decided.
    pub fn changed(what: &str) -> Self {
        Self::new(StatusCode::CONFLICT, format!("{what} changed since you saw it, so nothing was decided; look again"))
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// `Problems` are the caller's to put right, as with exit status 2 on the command line.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| {
            let status =
                if error.is::<Problems>() { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR };
            Self::new(status, sluice_engine::secrets::mask(&format!("{error:#}")))
        })
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(serde_json::json!({ "error": self.message }))).into_response()
    }
}

/// Gives the refusals that the framework words itself, such as of a path or a body, the shape of all others.
pub async fn uniform(response: Response) -> Response {
    let is_text = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
    let status = response.status();
    if !(status.is_client_error() && is_text) {
        return response;
    }
    let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
    Failure::new(status, String::from_utf8_lossy(&body)).into_response()
}

/// The answer to a form: what to tell the person, and where to take them.
#[derive(Serialize)]
pub struct Done {
    message: String,
    go: Option<String>,
}

impl Done {
    pub fn saying(message: impl Into<String>) -> Self {
        Self { message: message.into(), go: None }
    }

    pub fn then(self, address: String) -> Self {
        Self { go: Some(address), ..self }
    }
}

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}
