//! A workspace is a git worktree that sluice made, or a checkout that the user registered.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// On a branch whose commits are meant to be pushed: a pull request's, or a task's new one.
    Author,
    Review,
    #[default]
    None,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Workspace {
    pub id: i64,
    pub path: PathBuf,
    pub role: Role,
    /// It is the repository's primary checkout.
    pub main: bool,
    /// `owner/name` of its remote; empty if that is not known.
    pub repo: String,
    /// Its pull request, as a unit.
    pub pull: Option<String>,
    /// The task that it was made for, as a unit.
    pub task: Option<String>,
    /// The remote branch that its commits are meant for; empty if there is none.
    pub branch: String,
    pub created_at: Timestamp,
}

impl Workspace {
    pub fn unit(&self) -> String {
        format!("workspace:{}", self.id)
    }
}
