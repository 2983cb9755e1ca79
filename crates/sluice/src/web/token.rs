//! The secret that opens the cockpit, and the note that tells `sluice open` where it listens.

use std::fs;
use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use sluice_engine::home::{Home, create_private};
use sluice_engine::process::ProcessId;
use subtle::ConstantTimeEq;
use tempfile::NamedTempFile;

const LENGTH: usize = 64;
const TICKET_SECONDS: i64 = 60;

/// It outlives the daemon, so that open tabs and scripts carry on after a restart.
pub struct Token(String);

impl Token {
    pub fn of(home: &Home) -> Result<Self> {
        let path = home.state().join("cockpit-token");
        if !path.exists() {
            let random = [(); 2].map(|()| uuid::Uuid::new_v4().simple().to_string()).concat();
            match private_file(home, &random)?.persist_noclobber(&path) {
                Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => return Err(lost.error.into()),
                _ => {}
            }
        }
        let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let token = text.trim_start_matches('\u{feff}').trim();
        let whole = token.len() == LENGTH && token.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(whole, "{} does not hold a token; delete it to get a new one", path.display());
        sluice_engine::secrets::remember(token);
        Ok(Self(token.to_owned()))
    }

    pub fn url(&self, address: SocketAddr) -> String {
        format!("http://{address}/?token={}", self.0)
    }

    /// A URL that works for a minute. It may go on a browser's command line, which other users can read.
    pub fn brief_url(&self, address: SocketAddr, now: Timestamp) -> String {
        format!("http://{address}/?token={}", self.ticket(now.as_second() + TICKET_SECONDS))
    }

    /// What a browser keeps in place of the token.
    pub fn cookie(&self) -> String {
        self.derive("cookie")
    }

    pub fn is(&self, offered: &str) -> bool {
        same(&self.0, offered)
    }

    pub fn is_cookie(&self, offered: &str) -> bool {
        same(&self.cookie(), offered)
    }

    pub fn is_ticket(&self, offered: &str, now: Timestamp) -> bool {
        let expiry = offered.split_once('.').and_then(|(expiry, _)| expiry.parse().ok());
        expiry.is_some_and(|expiry| now.as_second() < expiry && same(&self.ticket(expiry), offered))
    }

    fn ticket(&self, expiry: i64) -> String {
        format!("{expiry}.{}", self.derive(&expiry.to_string()))
    }

    fn derive(&self, purpose: &str) -> String {
        sluice_core::digest::Digest::of_fields([&self.0, purpose]).to_string()
    }
}

fn same(secret: &str, offered: &str) -> bool {
    secret.as_bytes().ct_eq(offered.as_bytes()).into()
}

fn private_file(home: &Home, content: &str) -> Result<NamedTempFile> {
    create_private(home.state())?;
    let mut file = NamedTempFile::new_in(home.state())?;
    writeln!(file, "{content}")?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn note(home: &Home) -> PathBuf {
    home.state().join("cockpit.json")
}

pub fn announce(home: &Home, address: SocketAddr) -> Result<()> {
    private_file(home, &serde_json::to_string(&(address, ProcessId::current()))?)?.persist(note(home))?;
    Ok(())
}

/// Where the cockpit listens, unless the process that said so has ended: its port may be anyone's by now.
pub fn announced(home: &Home) -> Option<SocketAddr> {
    let (address, process): (SocketAddr, ProcessId) = serde_json::from_slice(&fs::read(note(home)).ok()?).ok()?;
    process.is_alive().then_some(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_ends_after_a_minute_and_cannot_be_extended() {
        let (token, at) = (Token("a".repeat(LENGTH)), |second| Timestamp::from_second(second).unwrap());
        let url = token.brief_url(([127, 0, 0, 1], 1).into(), at(0));
        let ticket = url.split_once('=').unwrap().1;
        assert!(token.is_ticket(ticket, at(59)));
        assert!(!token.is_ticket(ticket, at(60)));
        assert!(!token.is_ticket(&ticket.replacen("60.", "99.", 1), at(60)));
        assert!(!token.is(ticket) && !token.is_cookie(ticket) && !token.is(&token.cookie()));
    }
}
