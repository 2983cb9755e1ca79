//! Where in Slack a draft goes, from what the store knows.

use anyhow::Result;
use async_trait::async_trait;
use sluice_core::draft::Post;
use sluice_core::slack::{Conversation, Thread, extraction, place};
use sluice_core::workflow::settings;
use sluice_core::workflow::step::Delivery;

use super::Slack;
use super::courier::SlackCourier;
use crate::outbox::outlet::{Courier, Outlet};
use crate::store::slack::{self, Members};
use crate::world::{Scene, World};

/// After this many posts that only bots answered, sluice is talking to a machine.
const MOST_ROUNDS_WITH_BOTS: usize = 2;

#[async_trait]
impl Outlet for Slack {
    fn aim(&self, scene: Scene, post: &mut Post, item: Option<&str>) -> Result<Option<String>> {
        let Some(thread) = slack::thread(scene.db, &post.unit)? else {
            return Ok(Some(format!("sluice has not read {}", post.unit)));
        };
        let aimed = aim(scene, &thread, post, item, &slack::account(scene.db)?.me);
        Ok(aimed.err().or_else(|| forbidden(&scene.world.config.workflows.slack, post)))
    }

    fn is_member(&self, scene: Scene, unit: &str, person: &str) -> Result<Option<bool>> {
        let (Some(thread), Some(user)) = (slack::outline(scene.db, unit)?, person.strip_prefix("slack:")) else {
            return Ok(None);
        };
        Ok(match thread.conversation {
            Conversation::Dm => Some(thread.other.as_deref() == Some(person)),
            _ => slack::get::<Members>(scene.db, &thread.channel)?.and_then(|all| Some(all.users?.contains(user))),
        })
    }

    fn items_lag(&self, scene: Scene, unit: &str) -> Result<bool> {
        Ok(slack::outline(scene.db, unit)?.is_some_and(|thread| thread.unread))
    }

    fn name(&self, scene: Scene, person: &str) -> Result<Option<String>> {
        Ok(person.strip_prefix("slack:").map(|user| super::name(scene.db, user)))
    }

    fn language(&self, scene: Scene, unit: &str) -> Result<Option<String>> {
        Ok(slack::outline(scene.db, unit)?.and_then(|thread| thread.language))
    }

    fn close(&self, scene: Scene, unit: &str) -> Result<()> {
        let Some(thread) = slack::thread(scene.db, unit)? else { return Ok(()) };
        super::report(scene, &Thread { closed_at: Some(scene.now), ..thread }, None)
    }

    async fn connect(&self, world: &World) -> Result<Box<dyn Courier>> {
        Ok(Box::new(SlackCourier::connect(world).await?))
    }
}

/// For a message, `post.message` becomes its `thread_ts`.
fn aim(scene: Scene, thread: &Thread, post: &mut Post, item: Option<&str>, me: &str) -> Result<(), String> {
    let named = match post.message.take() {
        Some(ts) => Some(thread.message(ts.parse()?).ok_or_else(|| format!("the thread has no message {ts}"))?),
        None => item.and_then(extraction::message_of).and_then(|ts| thread.message(ts)),
    };
    if thread.messages.is_empty() {
        return Err("the thread was deleted".to_owned());
    }
    let latest = |mine| thread.messages.iter().rfind(|message| (message.user == me) == mine);
    post.message = match post.delivery {
        Delivery::Message | Delivery::Comment if thread.rounds_with_bots() >= MOST_ROUNDS_WITH_BOTS => {
            return Err(format!(
                "only bots answered the last {MOST_ROUNDS_WITH_BOTS} posts; a person must write first"
            ));
        }
        Delivery::Message | Delivery::Comment => {
            (post.delivery, post.head) = (Delivery::Message, Some(thread.last().to_string()));
            let answered = named.or(thread.messages.last()).filter(|_| post.direct.is_none());
            answered.and_then(|message| thread.parent_for(message))
        }
        _ if post.direct.is_some() => return Err(format!("a {} cannot be a direct message", post.delivery)),
        Delivery::Reaction => named.or(latest(false)).or(latest(true)).map(|message| message.ts),
        Delivery::Edit | Delivery::Delete => {
            let mine = latest(true).ok_or("you have posted nothing in the thread")?;
            if post.delivery == Delivery::Delete {
                post.text = mine.plain(|user| super::name(scene.db, user));
            }
            Some(mine.ts)
        }
        Delivery::Review | Delivery::Push => return Err(format!("Slack takes no {}", post.delivery)),
    }
    .map(String::from);
    Ok(())
}

/// Why the configuration rules a post out.
pub fn forbidden(settings: &settings::Slack, post: &Post) -> Option<String> {
    let id = post.direct.as_deref().map_or(place(&post.unit)?.0, |person| person.trim_start_matches("slack:"));
    let is_listed = settings.post_allowlist.as_ref()?.iter().any(|allowed| allowed.trim().eq_ignore_ascii_case(id));
    (!is_listed).then(|| format!("{id} is not in plugins.slack.post_allowlist"))
}
