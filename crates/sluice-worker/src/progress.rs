//! What an attempt on this worker has done so far, as its heartbeats tell it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use sluice_core::budget::Limits;
use sluice_engine::attempt::{Job, Signal};
use sluice_engine::remote::Meter;
use sluice_engine::remote::protocol::Beat;
use tokio_util::sync::CancellationToken;

/// How much of the transcript a heartbeat carries.
const TAIL: u64 = 4096;

pub struct Progress(Mutex<State>);

struct State {
    beat: Beat,
    /// The job's transcript and what it spends, once it has begun.
    job: Option<(PathBuf, Meter)>,
}

impl Progress {
    pub fn new(beat: Beat) -> Self {
        Self(Mutex::new(State { beat, job: None }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `stop` is cancelled once the job has spent its allowance.
    pub fn begin(&self, job: &Job, allowance: Limits, stop: CancellationToken) {
        let mut state = self.state();
        let meter = Meter::new(job, allowance, state.beat.used, stop);
        state.job = Some((job.transcript.clone(), meter));
    }

    pub fn note(&self, signal: Signal) {
        let State { beat, job } = &mut *self.state();
        if let Some((_, meter)) = job {
            meter.note(&signal);
            beat.used = meter.used;
        }
        match signal {
            Signal::Process(_) | Signal::Remark(_) => {}
            Signal::Session(session) => (beat.session, beat.spent) = (Some(session), None),
            Signal::Spent(total) => beat.spent = Some(total),
            Signal::Progress(action) => beat.action = action,
        }
    }

    pub fn beat(&self) -> Beat {
        let state = self.state();
        let (log, log_length) = state.job.as_ref().and_then(|(transcript, _)| tail(transcript)).unwrap_or_default();
        Beat { log, log_length, ..state.beat.clone() }
    }
}

/// The end of a file, and the file's length.
fn tail(path: &Path) -> Option<(String, u64)> {
    let file = File::open(path).ok()?;
    let length = file.metadata().ok()?.len();
    let mut tail = vec![0; length.min(TAIL) as usize];
    file.read_exact_at(&mut tail, length.saturating_sub(TAIL)).ok()?;
    // Its first character may be cut.
    let start = tail.iter().position(|byte| byte & 0xC0 != 0x80)?;
    Some((String::from_utf8_lossy(&tail[start..]).into_owned(), length))
}
