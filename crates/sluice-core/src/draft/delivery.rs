//! Posting exactly once, on services that have no idempotency key.
//!
//! A draft is stored as `sending` before its request leaves. A clear refusal posted nothing. Any other failure, a crash
//! included, leaves a doubt, and then the post is looked for: found, it was sent; absent from two full reads some time
//! apart, it may go again; otherwise a person decides. The engine asks [`Progress::next`] what to do, does it, and
//! reports back.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use super::Receipt;

/// Requests that may come to nothing, or reads that may fail, before a person is asked.
const TRIES: u32 = 5;
/// No service is left alone for longer, so a later time was stored before the clock was set back.
pub const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// It waits at its gate.
    #[default]
    Held,
    Queued,
    /// A request has left, and what became of it is not known.
    Sending,
    Sent,
    /// It waits for a person to retry, edit or discard it.
    Failed,
    Dropped,
}

impl Status {
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Sent | Self::Dropped)
    }
}

/// Why a draft was never sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Dropped {
    Discarded,
    Withdrawn,
    TaskEnded,
    DryRun,
    /// It was approved, and had nowhere to go.
    Nowhere,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub status: Status,
    /// Why it is where it is, for a person.
    pub reason: String,
    pub dropped: Option<Dropped>,
    /// It can never be posted, so approving it only drops it, like this.
    pub barred: Option<Dropped>,
    /// The draft that must be sent first: its turn's push.
    pub after: Option<i64>,
    pub receipt: Option<Receipt>,
    /// The service is left alone until then.
    not_before: Option<Timestamp>,
    /// When the first request left that may have posted it, by the service's clock.
    pub doubt_since: Option<Timestamp>,
    /// The request on its way is the only one in doubt.
    first_in_doubt: bool,
    /// A full read since the last request did not show the post.
    seen_absent: bool,
    /// A person has asked for it to be sent although it may be there.
    insisted: bool,
    requests: u32,
    failed_reads: u32,
}

/// What the engine should do with a draft, once its wait is over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Nothing,
    /// Read the unit again, store [`Progress::start`], and send.
    Send,
    /// Read the whole target for a post made since this time.
    Look(Timestamp),
}

/// What came of a request.
#[derive(Debug, Clone, PartialEq)]
pub enum Sent {
    Posted(Receipt),
    /// Nothing was posted, and asking again would not help.
    Refused(String),
    /// Nothing was posted: a rate limit, or no connection was made.
    Later {
        reason: String,
        until: Option<Timestamp>,
    },
    /// A timeout, a dropped connection or a 5xx.
    Unknown(String),
}

/// What a full read of the target showed.
#[derive(Debug, Clone, PartialEq)]
pub enum Sighting {
    Found(Receipt),
    Absent,
    /// There is a post that may or may not be this one.
    Unsure(String),
}

impl Progress {
    pub fn next(&self) -> Next {
        match self.status {
            Status::Held | Status::Sent | Status::Failed | Status::Dropped => Next::Nothing,
            Status::Queued => Next::Send,
            Status::Sending => Next::Look(self.doubt_since.unwrap_or_default()),
        }
    }

    /// When its wait ends or ended, if it has one.
    pub fn waits_until(&self, now: Timestamp, pause: SignedDuration) -> Option<Timestamp> {
        self.not_before.filter(|time| time.duration_since(now) <= LONGEST_WAIT.max(pause))
    }

    /// It was approved, or a person asked for another try. One that may be there already is looked for first.
    pub fn release(&mut self) {
        if let Some(why) = self.barred {
            return self.discard(why, &format!("nothing was posted: {}", self.reason));
        }
        let doubtful = self.doubt_since.is_some();
        self.insisted = doubtful && self.status == Status::Failed;
        (self.requests, self.failed_reads) = (0, 0);
        self.go(if doubtful { Status::Sending } else { Status::Queued }, "", None);
    }

    /// It needs a person's approval again.
    pub fn hold(&mut self, reason: &str) {
        self.go(Status::Held, reason, None);
    }

    pub fn bar(&mut self, why: Dropped, reason: &str) {
        self.barred = Some(why);
        self.hold(reason);
    }

    pub fn discard(&mut self, why: Dropped, reason: &str) {
        self.dropped = Some(why);
        self.go(Status::Dropped, reason, None);
    }

    /// This must be on disk before the request leaves. It is also the state that a crash leaves behind.
    pub fn start(&mut self, now: Timestamp) {
        self.first_in_doubt = self.doubt_since.is_none();
        self.doubt_since.get_or_insert(now);
        (self.seen_absent, self.insisted, self.failed_reads) = (false, false, 0);
        self.requests += 1;
        self.go(Status::Sending, "the request was cut short", None);
    }

    pub fn answered(&mut self, sent: Sent, now: Timestamp, pause: SignedDuration) {
        if self.first_in_doubt && matches!(sent, Sent::Refused(_) | Sent::Later { .. }) {
            self.doubt_since = None;
        }
        match sent {
            Sent::Posted(receipt) => self.arrive(receipt),
            Sent::Refused(reason) => self.go(Status::Failed, &reason, None),
            Sent::Later { reason, until } => {
                self.requests = self.requests.saturating_sub(1);
                self.go(Status::Queued, &reason, Some(until.filter(|until| *until > now).unwrap_or(after(now, pause))));
            }
            Sent::Unknown(reason) => self.go(Status::Sending, &reason, None),
        }
    }

    /// `pause` is how long a request may take to show, and so how far apart the two reads are.
    pub fn looked(&mut self, sighting: Sighting, now: Timestamp, pause: SignedDuration) {
        let reason = self.reason.clone();
        match sighting {
            Sighting::Found(receipt) => self.arrive(receipt),
            Sighting::Unsure(_) if self.insisted => self.go(Status::Queued, "", None),
            Sighting::Unsure(why) => self.go(Status::Failed, &format!("it may have been posted: {why}"), None),
            Sighting::Absent if !self.seen_absent => {
                self.seen_absent = true;
                self.go(Status::Sending, &reason, Some(after(now, pause)));
            }
            Sighting::Absent if self.requests >= TRIES => {
                self.go(Status::Failed, &format!("{TRIES} requests posted nothing; the last: {reason}"), None);
            }
            Sighting::Absent => self.go(Status::Queued, &reason, None),
        }
    }

    /// A post that is safe to repeat is not looked for: it goes again.
    pub fn repeat(&mut self, now: Timestamp, pause: SignedDuration) {
        self.seen_absent = true;
        self.looked(Sighting::Absent, now, pause);
        self.not_before = (self.status == Status::Queued && self.requests > 0).then(|| after(now, pause));
    }

    /// The service has asked to be left alone, which is no failure.
    pub fn postpone(&mut self, reason: &str, until: Timestamp) {
        self.go(self.status, reason, Some(until));
    }

    pub fn could_not_read(&mut self, error: &str, now: Timestamp, pause: SignedDuration) {
        let backoff = pause.saturating_mul(1 << self.failed_reads.min(TRIES)).min(LONGEST_WAIT);
        self.failed_reads += 1;
        match self.status {
            Status::Sending if self.failed_reads >= TRIES => {
                self.go(Status::Failed, &format!("it may have been posted, and sluice cannot look: {error}"), None);
            }
            status => self.go(status, error, Some(after(now, backoff))),
        }
    }

    fn arrive(&mut self, receipt: Receipt) {
        (self.receipt, self.doubt_since) = (Some(receipt), None);
        self.go(Status::Sent, "", None);
    }

    fn go(&mut self, status: Status, reason: &str, not_before: Option<Timestamp>) {
        (self.status, self.reason, self.not_before) = (status, reason.to_owned(), not_before);
    }
}

fn after(now: Timestamp, pause: SignedDuration) -> Timestamp {
    now.checked_add(pause).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAUSE: SignedDuration = SignedDuration::from_secs(30);
    const START: Timestamp = Timestamp::UNIX_EPOCH;

    fn in_doubt() -> Progress {
        let mut progress = Progress::default();
        progress.release();
        progress.start(START);
        progress
    }

    /// A service that shows a post up to `PAUSE` late, a process that dies at any step, and a person who retries.
    #[test]
    fn no_run_of_faults_posts_twice_or_loses_a_draft() {
        for seed in 0..20_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut stored, mut now, mut posts) = (Progress::default(), START, Vec::new());
            stored.release();
            while stored.status != Status::Sent {
                let mut progress = stored.clone();
                now = progress.waits_until(now, PAUSE).unwrap_or(now).max(now);
                match progress.next() {
                    Next::Nothing => {
                        assert!(progress.status == Status::Failed && !progress.reason.is_empty(), "seed {seed}");
                        progress.release();
                    }
                    Next::Send | Next::Look(_) if random.u8(..3) == 0 => progress.could_not_read("502", now, PAUSE),
                    Next::Send => {
                        progress.start(now);
                        stored = progress.clone();
                        let (posted, sent) = match random.u8(..6) {
                            0 => (true, Sent::Posted(Receipt::default())),
                            1 => (false, Sent::Refused("403".into())),
                            2 => (false, Sent::Later { reason: "429".into(), until: None }),
                            roll => (roll == 3, Sent::Unknown("502".into())),
                        };
                        posts.extend(posted.then(|| now + SignedDuration::from_secs(random.i64(0..=30))));
                        progress.answered(sent, now, PAUSE);
                    }
                    Next::Look(_) => {
                        let shows = posts.iter().any(|from| *from <= now);
                        let sighting = if shows { Sighting::Found(Receipt::default()) } else { Sighting::Absent };
                        progress.looked(sighting, now, PAUSE);
                    }
                }
                let crashed = random.u8(..4) == 0;
                if !crashed {
                    stored = progress;
                }
            }
            assert_eq!(posts.len(), 1, "seed {seed}");
        }
    }

    #[test]
    fn a_post_that_cannot_be_looked_for_waits_for_a_person() {
        let mut progress = in_doubt();
        (0..TRIES).for_each(|_| progress.could_not_read("502", START, PAUSE));
        assert_eq!(progress.reason, "it may have been posted, and sluice cannot look: 502");
        assert_eq!(progress.next(), Next::Nothing);
    }

    #[test]
    fn only_a_person_sends_past_a_post_that_may_be_the_same() {
        let mut progress = in_doubt();
        progress.looked(Sighting::Unsure("a message is much like it".into()), START, PAUSE);
        assert_eq!(progress.status, Status::Failed);
        progress.release();
        assert_eq!(progress.next(), Next::Look(START));
        progress.looked(Sighting::Unsure("a message is much like it".into()), START, PAUSE);
        assert_eq!(progress.next(), Next::Send);
    }

    #[test]
    fn a_service_that_never_takes_it_is_not_asked_for_ever() {
        let mut progress = in_doubt();
        for _ in 0..TRIES {
            progress.answered(Sent::Unknown("502".into()), START, PAUSE);
            (0..2).for_each(|_| progress.looked(Sighting::Absent, START, PAUSE));
            if progress.status == Status::Queued {
                progress.start(START);
            }
        }
        assert_eq!((progress.status, &*progress.reason), (Status::Failed, "5 requests posted nothing; the last: 502"));
    }
}
