//! Which roles were written lately. IAM's reads trail its writes.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use reconcile_core::Signal;

use crate::names::Account;

/// How long a read may fail to show a write.
pub const SETTLING_TIME: Duration = Duration::from_secs(5);
/// How long a role's new owner is given to put its own policy on it.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Recent {
    started: Instant,
    writes: Mutex<HashMap<String, Instant>>,
    signal: Signal,
}

fn id(account: &Account, subject: &str) -> String {
    format!("{}/{}", account.id, subject.to_lowercase())
}

impl Recent {
    pub fn new(signal: Signal) -> Self {
        Self { started: Instant::now(), writes: Mutex::default(), signal }
    }

    /// For a write that was sent, whatever the answer.
    pub fn note(&self, account: &Account, subject: &str) {
        let mut writes = self.writes.lock();
        writes.retain(|_, at| at.elapsed() < PATIENCE);
        writes.insert(id(account, subject), Instant::now());
    }

    /// Raised when a role has been changed, for the clusters that share it.
    pub fn signal(&self, account: &Account, subject: &str) -> Signal {
        self.signal.about(id(account, subject))
    }

    fn last(&self, account: &Account, subject: &str) -> Option<Instant> {
        self.writes.lock().get(&id(account, subject)).copied()
    }

    pub fn may_be_stale(&self, account: &Account, subject: &str) -> bool {
        self.last(account, subject).is_some_and(|at| at.elapsed() < SETTLING_TIME)
    }

    /// A hand-over may have come just before this process started.
    pub fn is_patient(&self, account: &Account, subject: &str) -> bool {
        self.last(account, subject).unwrap_or(self.started).elapsed() < PATIENCE
    }
}
