//! What has been spent, and whether a limit has been reached.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::document::Table;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub tokens: u64,
    /// In US dollars; 0 where the price is not known.
    pub cost: f64,
}

impl Usage {
    /// What a running total has gained. A total that went down gains nothing.
    pub fn since(self, earlier: Self) -> Self {
        Self { tokens: self.tokens.saturating_sub(earlier.tokens), cost: (self.cost - earlier.cost).max(0.0) }
    }

    /// The higher of two counts of the same total.
    pub fn max(self, other: Self) -> Self {
        Self { tokens: self.tokens.max(other.tokens), cost: self.cost.max(other.cost) }
    }

    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.tokens = self.tokens.saturating_add(more.tokens);
        self.cost = rounded(self.cost + more.cost);
    }
}

/// To a billionth, so that ten times 0.10 reaches a limit of 1.00.
fn rounded(cost: f64) -> f64 {
    (cost * 1e9).round() / 1e9
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl Limits {
    /// What holds when neither the command line, the pipeline nor the configuration sets a limit.
    pub const DEFAULT: Self = Self { tokens: Some(50_000_000), cost: Some(20.0) };

    /// Reads `tokens` and `cost` of a `[budget]` table.
    pub fn read(table: &Table) -> Self {
        Self {
            tokens: table.get("tokens").and_then(|field| field.integer(0..=i64::MAX as u64)),
            cost: table.get("cost").and_then(|field| field.number(0.0..=1e9)),
        }
    }

    /// These limits, with each one that is not set taken from `fallback`.
    pub fn or(self, fallback: Self) -> Self {
        Self { tokens: self.tokens.or(fallback.tokens), cost: self.cost.or(fallback.cost) }
    }

    /// What is left of them.
    pub fn less(self, used: Usage) -> Self {
        Self {
            tokens: self.tokens.map(|limit| limit.saturating_sub(used.tokens)),
            cost: self.cost.map(|limit| rounded(limit - used.cost).max(0.0)),
        }
    }

    pub fn reached_by(&self, used: Usage) -> Option<Reached> {
        let cost = self.cost.filter(|limit| used.cost >= *limit).map(Reached::Cost);
        cost.or(self.tokens.filter(|limit| used.tokens >= *limit).map(Reached::Tokens))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Reached {
    #[error("the budget of {0} tokens is spent; continue with a higher --max-tokens")]
    Tokens(u64),
    #[error("the budget of ${:.*} is spent; continue with a higher --max-cost", if *.0 > 0.0 && *.0 < 0.1 { 4 } else { 2 }, .0)]
    Cost(f64),
}
