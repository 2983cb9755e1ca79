//! One Slack message, and how a post of sluice's is recognised among others.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::draft::Receipt;
use crate::draft::delivery::Sighting;
use crate::task::item::ME;

/// `<@U0123>`, `<#C0123|general>`, `<!here>` or `<https://a.test|label>`.
static MARKUP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<([^<>|]*)(?:\|([^<>]*))?>").expect("the pattern is valid"));

/// A message's id within its conversation, which is also its time. As a float it would lose its last digits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Ts(Timestamp);

impl Ts {
    pub fn at(time: Timestamp) -> Self {
        Self(Timestamp::from_microsecond(time.as_microsecond().max(0)).unwrap_or_default())
    }

    pub fn time(self) -> Timestamp {
        self.0
    }

    pub fn minus(self, duration: SignedDuration) -> Self {
        Self::at(self.0.checked_sub(duration).unwrap_or_default())
    }

    /// For `oldest`, which leaves out the message that it names.
    pub fn just_before(self) -> Self {
        self.minus(SignedDuration::from_micros(1))
    }
}

impl FromStr for Ts {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = |(seconds, micros): (&str, &str)| {
            let micros = micros.parse::<u32>().ok().filter(|_| micros.len() == 6)?;
            Timestamp::new(seconds.parse().ok()?, i32::try_from(micros * 1000).ok()?).ok()
        };
        text.split_once('.').and_then(read).map(Self).ok_or_else(|| format!("{text:?} is not a Slack timestamp"))
    }
}

impl fmt::Display for Ts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:06}", self.0.as_second(), self.0.subsec_microsecond())
    }
}

impl TryFrom<String> for Ts {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Ts> for String {
    fn from(ts: Ts) -> Self {
        ts.to_string()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    pub ts: Ts,
    /// For a reply, the message that began its thread.
    pub parent: Option<Ts>,
    pub latest_reply: Option<Ts>,
    /// Empty for some bots.
    pub user: String,
    /// In Slack's markup.
    pub text: String,
    pub bot: bool,
    /// The draft's marker in its metadata.
    pub marker: Option<String>,
    /// sluice posted it, so it is not news.
    pub own: bool,
    /// Who put a check mark on it.
    pub checked_by: Vec<String>,
}

/// A Slack user's key among people.
pub fn key_of(user: &str, me: &str) -> String {
    if user == me { ME.to_owned() } else { format!("slack:{user}") }
}

impl Message {
    pub fn is_by_a_person(&self) -> bool {
        !self.bot && !self.own
    }

    /// Its author and the users it mentions.
    pub fn users(&self) -> impl Iterator<Item = &str> {
        let mentioned = self.markup().filter_map(|target| target.strip_prefix('@'));
        [self.user.as_str()].into_iter().chain(mentioned).filter(|user| !user.is_empty())
    }

    pub fn links(&self) -> impl Iterator<Item = String> {
        self.markup().filter(|target| target.starts_with("http")).map(unescape)
    }

    fn markup(&self) -> impl Iterator<Item = &str> {
        MARKUP.captures_iter(&self.text).filter_map(|found| Some(found.get(1)?.as_str()))
    }

    /// Its text without markup. `name` says how to write a mentioned user.
    pub fn plain(&self, name: impl Fn(&str) -> String) -> String {
        unescape(&MARKUP.replace_all(&self.text, |found: &Captures| {
            let (target, label) = (&found[1], found.get(2).map(|label| label.as_str()));
            match (target.split_at_checked(1), label) {
                (Some(("@", user)), _) => format!("@{}", name(user)),
                (Some(("#", _)), Some(label)) => format!("#{label}"),
                (Some(("!", group)), _) => label.map_or(format!("@{group}"), str::to_owned),
                (_, Some(label)) if !target.ends_with(label) => format!("{label} ({target})"),
                _ => target.to_owned(),
            }
        }))
    }

    /// Whether it has the words and the time of a post that left at `since` or later.
    pub fn may_be(&self, sent: &str, since: Timestamp) -> bool {
        /// How far this machine's clock may be ahead of Slack's.
        const SKEW: SignedDuration = SignedDuration::from_mins(2);
        let has_its_words =
            || Some(essence(sent)).is_some_and(|words| !words.is_empty() && essence(&self.text) == words);
        self.ts >= Ts::at(since).minus(SKEW) && (self.text == sent || has_its_words())
    }
}

/// The conversation, the message and its thread in a message's address.
pub fn linked(url: &str) -> Option<(&str, Ts, Option<Ts>)> {
    let (channel, rest) = url.split_once("/archives/")?.1.split_once("/p")?;
    let (digits, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (seconds, micros) = digits.split_at_checked(digits.len().checked_sub(6)?)?;
    let parent = query.split('&').find_map(|pair| pair.strip_prefix("thread_ts=")?.parse().ok());
    Some((channel, format!("{seconds}.{micros}").parse().ok()?, parent))
}

fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// What is left of a text whatever Slack does to it: it marks up links and writes emoji by name.
fn essence(text: &str) -> String {
    static EMOJI: LazyLock<Regex> = LazyLock::new(|| Regex::new(r":[a-z0-9_+-]+:").expect("the pattern is valid"));
    let shown =
        MARKUP.replace_all(text, |found: &Captures| found.get(2).map_or(&found[1], |label| label.as_str()).to_owned());
    EMOJI.replace_all(&shown, "").replace(|c: char| !c.is_alphanumeric(), "")
}

/// Looks for a post among the user's own messages. A user token may lose the marker, and then the text and the time
/// decide.
pub fn sighting(
    mine: &[Message],
    marker: &str,
    sent: &str,
    since: Timestamp,
    receipt: impl Fn(Ts) -> Receipt,
) -> Sighting {
    let unmarked = || mine.iter().rev().filter(|message| message.marker.is_none());
    let marked = mine.iter().find(|message| message.marker.as_deref() == Some(marker));
    let same = || unmarked().find(|message| message.may_be(sent, since));
    if let Some(message) = marked.or_else(same) {
        return Sighting::Found(receipt(message.ts));
    }
    let start = |text: &str| essence(text).chars().take(300).collect::<String>();
    match unmarked().find(|message| strsim::normalized_levenshtein(&start(&message.text), &start(sent)) > 0.7) {
        Some(message) => Sighting::Unsure(format!("a message of yours is much like it: {}", receipt(message.ts).url)),
        None => Sighting::Absent,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_keep_every_digit_and_compare_as_numbers() {
        let ts = |text: &str| text.parse::<Ts>().unwrap();
        assert_eq!(ts("1799999999.000010").to_string(), "1799999999.000010");
        assert_eq!(ts("1800000000.000000").just_before(), ts("1799999999.999999"));
        assert!(ts("999999999.999999") < ts("1000000000.000001"));
        assert!(["", "12", "1.5", "1.-00001", "x.000001"].iter().all(|text| text.parse::<Ts>().is_err()));
    }

    #[test]
    fn markup_reads_as_plain_text_with_each_link_s_real_target() {
        let text =
            "<@U1> <!here> <#C1|ops> <https://a.test?a&amp;b|safe.test> <http://b.test|b.test> &lt;b&gt; &amp;lt;";
        let message = Message { text: text.into(), ..Message::default() };
        assert_eq!(
            message.plain(str::to_lowercase),
            "@u1 @here #ops safe.test (https://a.test?a&b) http://b.test <b> &lt;"
        );
    }

    #[test]
    fn a_post_is_known_by_its_marker_or_else_by_its_words_and_time() {
        let since = Timestamp::from_second(1000).unwrap();
        let look = |second, text: &str, marker: Option<&str>| {
            let ts = Ts::at(Timestamp::from_second(second).unwrap());
            let message = Message { ts, text: text.into(), marker: marker.map(Into::into), ..Message::default() };
            match sighting(&[message], "m", "Any news on a.test today? 🙂", since, |_| Receipt::default()) {
                Sighting::Found(_) => "found",
                Sighting::Unsure(_) => "unsure",
                Sighting::Absent => "absent",
            }
        };
        let rewritten = "Any news on <http://a.test|a.test> today? :slightly_smiling_face:";
        assert_eq!(look(1, "edited since", Some("m")), "found");
        assert_eq!(look(1001, rewritten, None), "found");
        assert_eq!(look(1001, rewritten, Some("another draft's")), "absent");
        assert_eq!(look(1, rewritten, None), "unsure");
        assert_eq!(look(1001, "Any news on b.test today?", None), "unsure");
        assert_eq!(look(1001, "Lunch?", None), "absent");
    }
}
