//! Turns a remote attempt's heartbeats into the signals and the transcript that a local one gives.

use sluice_core::budget::Usage;

use super::protocol::Beat;
use crate::attempt::{Job, Signal, Signals, Transcript};

pub struct Follower<'a> {
    signals: Signals<'a>,
    transcript: Transcript,
    last: Beat,
    /// Where the present worker's part of the transcript begins.
    offset: u64,
    /// Some of that part was in no heartbeat.
    has_gap: bool,
    /// The total that the attempt started from.
    start: Usage,
    /// What workers that were lost had spent. Where the session has no id of its own, the next one counts from the start.
    lost: Usage,
}

impl<'a> Follower<'a> {
    pub fn new(job: &'a Job, signals: Signals<'a>) -> Self {
        let start = super::resume_of(job).map(|resume| resume.spent).unwrap_or_default();
        let transcript = Transcript::new(&job.transcript);
        Self { signals, offset: 0, has_gap: false, transcript, last: Beat::default(), start, lost: Usage::default() }
    }

    pub fn notice(&self, notice: String) {
        (self.signals)(Signal::Remark(notice));
    }

    pub fn queued(&self, queue: &str) {
        (self.signals)(Signal::Progress(format!("waits for a worker on the queue `{queue}`")));
    }

    pub fn beat(&mut self, beat: &Beat) {
        if (&beat.worker, beat.lease) != (&self.last.worker, self.last.lease) {
            self.change_worker(beat);
        }
        if let Some(session) = beat.session.clone().filter(|_| beat.session != self.last.session) {
            self.lost = Usage::default();
            (self.signals)(Signal::Session(session));
        }
        if let Some(mut total) = beat.spent.filter(|_| beat.spent != self.last.spent) {
            total += self.lost;
            (self.signals)(Signal::Spent(total));
        }
        if beat.action != self.last.action || beat.log_length != self.last.log_length {
            (self.signals)(Signal::Progress(beat.action.clone()));
        }
        let new = beat.log_length.saturating_sub(self.last.log_length) as usize;
        // A transcript that shrank was cut at its cap.
        if new > beat.log.len() || beat.log_length < self.last.log_length {
            self.has_gap = true;
            self.write("\n[sluice] the output that is missing here arrives when the attempt ends\n");
        }
        self.write(&beat.log[beat.log.ceil_char_boundary(beat.log.len().saturating_sub(new))..]);
        self.last = beat.clone();
    }

    fn change_worker(&mut self, beat: &Beat) {
        let earlier = std::mem::take(&mut self.last);
        if !earlier.worker.is_empty() {
            self.lost += earlier.spent.unwrap_or_default().since(self.start);
            self.notice(format!(
                "the worker {} was lost; its attempt is done again and does not count",
                earlier.worker
            ));
        }
        self.write(&format!("[sluice] on the worker {}\n", beat.worker));
        (self.offset, self.has_gap) = (self.transcript.length(), false);
    }

    /// Whether the heartbeats carried all of the transcript.
    pub fn has_whole_log(&self) -> bool {
        !self.has_gap
    }

    /// Puts the worker's transcript in place of the pieces.
    pub fn replace_log(&mut self, log: &[u8]) {
        self.transcript.cut(self.offset);
        self.write(&String::from_utf8_lossy(log));
    }

    fn write(&mut self, text: &str) {
        if let Some(Err(problem)) = (!text.is_empty()).then(|| self.transcript.write(text)) {
            (self.signals)(Signal::Progress(problem));
        }
    }
}
