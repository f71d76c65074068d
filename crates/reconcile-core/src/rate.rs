//! Spaces requests as client-go does: a burst at once, and the rest at an even rate.

use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub(crate) struct Rate {
    pub gap: Duration,
    pub burst: u32,
}

#[derive(Default)]
pub(crate) struct Pacer {
    /// When all requests so far would be over at the even rate.
    clear_at: Option<Instant>,
}

impl Pacer {
    /// How long the next request has to wait.
    pub fn wait(&mut self, rate: Rate, now: Instant) -> Duration {
        let clear_at = self.clear_at.map_or(now, |at| at.max(now)) + rate.gap;
        self.clear_at = Some(clear_at);
        (clear_at - now).saturating_sub(rate.gap.saturating_mul(rate.burst))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_free_and_comes_back_after_a_rest() {
        let (rate, start, mut pacer) =
            (Rate { gap: Duration::from_secs(1), burst: 2 }, Instant::now(), Pacer::default());
        let waits = [0, 0, 0, 0, 60, 60, 60]
            .map(|second| pacer.wait(rate, start + Duration::from_secs(second)).as_secs());
        assert_eq!(waits, [0, 0, 1, 2, 0, 0, 1]);
    }
}
