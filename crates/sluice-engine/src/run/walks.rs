//! Shares one walk of a tree among the nodes that have the same `inputs`, for as long as the run has no news.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use anyhow::Result;
use sluice_core::pipeline::reading::{Inputs, Listing, Look};

/// How many listings are kept while nobody waits for them. Each may be as large as the project.
const KEPT: usize = 8;

/// The news that it began after, and what it found.
type LastWalk = tokio::sync::Mutex<Option<(u64, Inputs)>>;

#[derive(Default)]
pub struct Walks(Mutex<State>);

#[derive(Default)]
struct State {
    by_globs: HashMap<Vec<String>, Weak<LastWalk>>,
    recent: VecDeque<Arc<LastWalk>>,
    latest_news: u64,
}

impl Walks {
    /// What a node's `inputs` match. `walk` is awaited only if none has begun since the look's news.
    pub async fn inputs(&self, look: &Look, walk: impl Future<Output = Result<Listing>>) -> Result<Inputs> {
        if look.node.inputs.is_empty() {
            return Ok(Inputs::default());
        }
        let last = self.state().last_for(look);
        let mut last = last.lock().await;
        if let Some((_, found)) = last.as_ref().filter(|(news, _)| *news >= look.news) {
            return Ok(found.clone());
        }
        let news = self.state().latest_news;
        Ok(last.insert((news, walk.await?.into())).1.clone())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn last_for(&mut self, look: &Look) -> Arc<LastWalk> {
        self.latest_news = self.latest_news.max(look.news);
        self.by_globs.get(&look.node.inputs).and_then(Weak::upgrade).unwrap_or_else(|| {
            let last = Arc::default();
            self.by_globs.insert(look.node.inputs.clone(), Arc::downgrade(&last));
            self.recent.push_front(last.clone());
            self.recent.truncate(KEPT);
            last
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::future::join_all;
    use sluice_core::pipeline::definition::{Node, Work};

    use super::*;

    #[tokio::test]
    async fn a_tree_is_walked_again_only_after_news_and_once_for_all_who_wait() {
        let (walks, walked) = (Walks::default(), Cell::new(0));
        let ask = async |glob: &str, news| {
            let bare = Node::bare("n".into(), Default::default(), Work::Command("true".into()), Arc::default());
            let node = Arc::new(Node { inputs: vec![glob.to_owned()], ..bare });
            let walk = async {
                let number: u32 = walked.replace(walked.get() + 1);
                tokio::task::yield_now().await;
                Ok(Listing::from([(number.to_string(), number.into())]))
            };
            let look = Look { node, front: false, shielded: false, edited: Vec::new(), news };
            walks.inputs(&look, walk).await.unwrap().files().keys().cloned().collect::<String>()
        };
        assert_eq!([ask("src", 0).await, ask("src", 0).await, ask("docs", 0).await], ["0", "0", "1"]);
        assert_eq!(join_all([1, 1, 2, 3].map(|news| ask("src", news))).await, ["2", "2", "3", "3"]);
    }
}
