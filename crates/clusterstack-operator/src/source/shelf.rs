//! Keeps what was fetched for as long as it is used, and as far as there is room.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use reconcile_core::Error;

/// Long enough for those who waited for one attempt to share its failure.
const FAILURE_LIFETIME: Duration = Duration::from_secs(2);
const SWEEP_GAP: Duration = Duration::from_secs(60);

pub struct Slot<T> {
    pub value: T,
    pub used: Instant,
    /// On disk.
    pub bytes: u64,
    failure: Option<(Instant, Error)>,
}

type Shared<T> = Arc<tokio::sync::Mutex<Slot<T>>>;

pub struct Shelf<T> {
    lifetime: Duration,
    room: u64,
    slots: Mutex<HashMap<PathBuf, Shared<T>>>,
    swept: Mutex<Instant>,
}

impl<T> Slot<T> {
    /// Fails as the last attempt did, while that stands.
    pub fn enter(&mut self) -> Result<(), Error> {
        self.used = Instant::now();
        self.failure
            .as_ref()
            .filter(|(until, _)| self.used < *until)
            .map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    pub fn remember<V>(&mut self, result: Result<V, Error>) -> Result<V, Error> {
        let until = |error: &Error| Instant::now() + error.delay().unwrap_or(FAILURE_LIFETIME);
        // Another asker may have other keys.
        let shared = result.as_ref().err().filter(|error| error.reason() != super::UNVERIFIED);
        self.failure = shared.map(|error| (until(error), error.clone()));
        result
    }
}

impl<T: Default> Shelf<T> {
    pub fn new(lifetime: Duration, room: u64) -> Self {
        Self { lifetime, room, slots: Mutex::default(), swept: Mutex::new(Instant::now()) }
    }

    pub fn slot(&self, place: &Path) -> Shared<T> {
        let new = || Slot { value: T::default(), used: Instant::now(), bytes: 0, failure: None };
        self.slots.lock().entry(place.into()).or_insert_with(|| Arc::new(new().into())).clone()
    }

    pub fn is_sweep_due(&self) -> bool {
        self.swept.lock().elapsed() > SWEEP_GAP
    }

    /// Forgets what has long been unused and then, while there is too much, what was used longest
    /// ago. Returns where that was. A slot that somebody holds, or whose value `is_lent`, stays.
    /// `locked` are the bytes of one that the caller has locked.
    pub fn sweep(&self, locked: u64, is_lent: impl Fn(&T) -> bool) -> Vec<PathBuf> {
        *self.swept.lock() = Instant::now();
        let (mut slots, mut total, mut idle) = (self.slots.lock(), locked, Vec::new());
        for (place, shared) in slots.iter() {
            let Ok(slot) = shared.try_lock() else { continue };
            total += slot.bytes;
            if Arc::strong_count(shared) == 1 && !is_lent(&slot.value) {
                idle.push((slot.used, slot.bytes, place));
            }
        }
        idle.sort_unstable_by_key(|(used, ..)| *used);
        let is_surplus = |(used, bytes, _): &(Instant, u64, _)| {
            let is_too_much = total > self.room;
            total -= bytes;
            is_too_much || used.elapsed() > self.lifetime
        };
        let forgotten: Vec<_> =
            idle.into_iter().take_while(is_surplus).map(|(.., place)| place.clone()).collect();
        forgotten.iter().for_each(|place| drop(slots.remove(place)));
        forgotten
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_go_first_unless_they_are_in_use() {
        let (shelf, start) = (Shelf::<bool>::new(Duration::from_secs(600), 45), Instant::now());
        for (age, place) in (0..).zip(["lent", "held", "old", "middle", "new", "newest"]) {
            let shared = shelf.slot(place.as_ref());
            let mut slot = shared.try_lock().unwrap();
            (slot.value, slot.bytes, slot.used) = (place == "lent", 10, start + Duration::from_millis(age));
        }
        let _held = shelf.slot("held".as_ref());
        assert_eq!(shelf.sweep(0, |is_lent| *is_lent), ["old", "middle"].map(PathBuf::from));
        assert!(shelf.sweep(0, |is_lent| *is_lent).is_empty());
    }
}
