//! Slack's paged lists.

use serde::de::DeserializeOwned;
use sluice_core::slack::{Reading, Ts};

use super::client::{Client, Failure};
use super::wire::{self, Page};

/// A list with more pages than this is going round in a circle.
const MOST_PAGES: usize = 1_000;

impl Client {
    async fn page<T: DeserializeOwned>(
        &mut self,
        method: &'static str,
        arguments: &[(&str, &str)],
        cursor: &mut String,
    ) -> Result<Vec<T>, Failure> {
        let page: Page<T> = self.call(method, &[arguments, &[("limit", "200"), ("cursor", cursor)]].concat()).await?;
        let next = page.cursor().filter(|next| next.is_empty() || next != cursor);
        *cursor = next.ok_or_else(|| cut_short(method))?;
        Ok(page.entries)
    }

    pub async fn list<T: DeserializeOwned>(
        &mut self,
        method: &'static str,
        arguments: &[(&str, &str)],
    ) -> Result<Vec<T>, Failure> {
        let (mut all, mut cursor) = (Vec::new(), String::new());
        for _ in 0..MOST_PAGES {
            all.extend(self.page(method, arguments, &mut cursor).await?);
            if cursor.is_empty() {
                return Ok(all);
            }
        }
        Err(cut_short(method))
    }

    /// Reads a thread, or with no `parent` a conversation's own messages, to its end, oldest first. After an error
    /// `reading` holds the pages so far, and a second call goes on from there.
    pub async fn read(&mut self, channel: &str, parent: Option<Ts>, reading: &mut Reading) -> Result<(), Failure> {
        let method = method_for(parent);
        let ts = parent.map(String::from).unwrap_or_default();
        let oldest =
            Some(reading.oldest).filter(|oldest| *oldest > Ts::default()).map(String::from).unwrap_or_default();
        let arguments = [("channel", channel), ("ts", &ts), ("oldest", &oldest), ("include_all_metadata", "true")];
        for _ in 0..MOST_PAGES {
            let is_whole_thread = parent.is_some() && oldest.is_empty() && reading.cursor.is_empty();
            let page: Vec<wire::Message> = self.page(method, &arguments, &mut reading.cursor).await?;
            // A thread starts with its parent, so one with nothing in it was not really read.
            if is_whole_thread && page.is_empty() && reading.cursor.is_empty() {
                break;
            }
            reading.messages.extend(page.into_iter().filter_map(|message| message.said(&self.account.me)));
            if reading.cursor.is_empty() {
                reading.messages.sort_by_key(|message| message.ts);
                reading.messages.dedup_by_key(|message| message.ts);
                return Ok(());
            }
        }
        Err(cut_short(method))
    }
}

pub fn method_for(parent: Option<Ts>) -> &'static str {
    if parent.is_some() { "conversations.replies" } else { "conversations.history" }
}

fn cut_short(method: &'static str) -> Failure {
    Failure::Unknown { method, cause: "its list is cut short".to_owned() }
}
