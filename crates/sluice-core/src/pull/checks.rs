//! The checks on a pull request's head, and what they add up to.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::{PullRequest, is_listed};
use crate::workflow::settings::Github;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub id: String,
    pub name: String,
    pub outcome: Outcome,
    /// When it finished or, until then, started.
    pub at: Option<Timestamp>,
    pub url: String,
    /// What it says of itself.
    pub summary: String,
}

/// From best to worst: a head's checks together are as bad as the worst of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Success,
    Expected,
    Pending,
    /// It was cancelled or waits for a person's action, which no change to the code would mend.
    #[strum(serialize = "error")]
    Stopped,
    Error,
    Failure,
}

impl Outcome {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Expected | Self::Pending)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Error | Self::Failure)
    }
}

impl PullRequest {
    /// The head's checks, less `ignore_checks`.
    pub(super) fn counted_checks<'a>(&'a self, settings: &'a Github) -> impl Iterator<Item = &'a Check> {
        self.checks.iter().flatten().filter(|check| !is_listed(&settings.ignore_checks, &check.name))
    }

    pub(super) fn combined_checks(&self, settings: &Github) -> Option<Outcome> {
        self.counted_checks(settings).map(|check| check.outcome).max()
    }

    /// None while any check is still to finish, so that one round sees every failure.
    pub(super) fn failed_checks<'a>(&'a self, settings: &'a Github) -> Vec<&'a Check> {
        let finished = self.counted_checks(settings).all(|check| check.outcome.is_finished());
        self.counted_checks(settings).filter(|check| finished && check.outcome.is_failure()).collect()
    }
}
