//! Decides whether a request is the user's own, and tells the browser what a page may do.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::{StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use jiff::Timestamp;
use maud::{DOCTYPE, html};

use super::reply::Failure;
use super::token::Token;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const COOKIE_SECONDS: u32 = 30 * 24 * 3600;

pub struct Guard {
    pub token: Token,
    pub address: SocketAddr,
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.answer_instead(&request) {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

impl Guard {
    /// A refusal, or the trade of a token for a cookie. `None` lets the request through.
    fn answer_instead(&self, request: &Request) -> Option<Response> {
        let (headers, reads) = (request.headers(), request.method().is_safe());
        let refuse = |why: &str| Some(Failure::new(StatusCode::FORBIDDEN, why).into_response());
        // A site can point its own name at 127.0.0.1, but cannot keep that name out of this header.
        let Some(host) = text(headers, header::HOST).filter(|host| is_loopback(host)) else {
            return refuse("the cockpit answers only to localhost and loopback addresses");
        };
        if request.uri().path() == "/healthz" {
            return None;
        }
        let origin = headers.get(header::ORIGIN);
        if !reads && origin.is_some_and(|origin| *origin != format!("http://{host}")) {
            return refuse("a page from another origin cannot change anything here");
        }
        let bearer = text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        if bearer.is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && self.token.is(token.trim())) {
            return None;
        }
        let offered = request.uri().query().and_then(|query| query.split('&').find_map(|p| p.strip_prefix("token=")));
        let opens = |offered| self.token.is(offered) || self.token.is_ticket(offered, Timestamp::now());
        if reads && offered.is_some_and(opens) {
            return Some(self.trade(request.uri()));
        }
        match self.has_cookie(headers) {
            // Browsers name the origin of every write, so one without it is not from a page of ours.
            true if !reads && origin.is_none() => refuse("a script must send the token as `Authorization: Bearer`"),
            true => None,
            false => Some(([(header::WWW_AUTHENTICATE, "Bearer")], locked_out(headers)).into_response()),
        }
    }

    /// Sets the cookie, and takes the token out of the address bar.
    fn trade(&self, uri: &Uri) -> Response {
        let (name, value) = (self.cookie_name(), self.token.cookie());
        let cookie = format!("{name}={value}; Path=/; HttpOnly; SameSite=Strict; Max-Age={COOKIE_SECONDS}");
        // To a browser, `//x` and `/\x` name another host.
        let mut place = format!("/{}", uri.path().trim_start_matches(['/', '\\']));
        let rest: Vec<_> = uri.query().unwrap_or_default().split('&').filter(|p| !p.starts_with("token=")).collect();
        place.extend((!rest.is_empty()).then(|| format!("?{}", rest.join("&"))));
        ([(header::SET_COOKIE, cookie)], Redirect::to(&place)).into_response()
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        // Other programs on this host set cookies too, and theirs need not be ASCII.
        let (name, lines) = (self.cookie_name(), headers.get_all(header::COOKIE));
        lines.iter().map(|line| String::from_utf8_lossy(line.as_bytes())).any(|line| {
            let mut cookies = line.split(';').filter_map(|cookie| cookie.trim().split_once('='));
            cookies.any(|(key, value)| key == name && self.token.is_cookie(value))
        })
    }

    /// Cookies are kept by host and not by port, so two cockpits need two names.
    fn cookie_name(&self) -> String {
        format!("sluice-{}", self.address.port())
    }
}

/// Without the token a browser gets no style sheet either, so its page is bare.
fn locked_out(headers: &HeaderMap) -> Response {
    if !text(headers, header::ACCEPT).is_some_and(|accepted| accepted.contains("text/html")) {
        let why = "this needs the cockpit's token: run `sluice open`, or send it as `Authorization: Bearer`";
        return Failure::new(StatusCode::UNAUTHORIZED, why).into_response();
    }
    let page = html! {
        (DOCTYPE)
        meta name="color-scheme" content="light dark";
        title { "sluice" }
        p { "To get in, run " code { "sluice open" } " or use the URL that " code { "sluice serve" } " printed." }
    };
    (StatusCode::UNAUTHORIZED, page).into_response()
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Any port will do, since an SSH tunnel may use another.
fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    let address = name.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
    name.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_names_are_ours() {
        for host in ["localhost", "LOCALHOST:80", "127.0.0.1:7470", "[::1]:7470", "[::1]"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["", "example.com", "localhost.example.com:80", "127.0.0.1.example.com", "localhost:1@example.com"]
        {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
