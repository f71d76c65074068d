use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reconcile_core::Error;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::turns::CALLS_AT_ONCE;

/// The limits on all calls of one App.
pub struct Throttle {
    calls: Semaphore,
    pause: Mutex<Pause>,
}

#[derive(Default)]
struct Pause {
    until: Option<Instant>,
    strikes: u32,
}

impl Default for Throttle {
    fn default() -> Self {
        Self { calls: Semaphore::new(CALLS_AT_ONCE), pause: Mutex::default() }
    }
}

impl Throttle {
    /// How much longer GitHub wants to be left alone.
    pub fn pause(&self) -> Option<Duration> {
        self.pause.lock().until?.checked_duration_since(Instant::now())
    }

    pub fn check(&self) -> Result<(), Error> {
        self.pause().map_or(Ok(()), |left| Err(rate_limited(left)))
    }

    pub(super) async fn admit(&self) -> Result<Option<SemaphorePermit<'_>>, Error> {
        let call = self.calls.acquire().await.ok();
        self.check().map(|()| call)
    }

    /// The pauses that GitHub has asked for in a row.
    pub(super) fn strikes(&self) -> u32 {
        self.pause.lock().strikes
    }

    pub(super) fn forgive(&self) {
        self.pause.lock().strikes = 0;
    }

    pub(super) fn strike(&self, wait: Duration) {
        let (mut pause, now) = (self.pause.lock(), Instant::now());
        // Calls that were in flight together are one strike.
        pause.strikes += u32::from(pause.until.is_none_or(|until| until <= now));
        pause.until = pause.until.max(Some(now + wait));
    }
}

pub(super) fn rate_limited(wait: Duration) -> Error {
    Error::transient("RateLimited", "GitHub has asked for a pause; calls resume when it ends")
        .retry_after(wait)
}
