//! Which roles were written lately. IAM's reads trail its writes.

use std::{
    collections::HashMap,
    sync::OnceLock,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use reconcile_core::Signal;

use crate::roles::account::Account;

/// How long a read may fail to show a write.
pub const SETTLING_TIME: Duration = Duration::from_secs(5);
/// How long a role's new owner is given to put its own policy on it.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Recent {
    /// When this process first asked. The one before it may have written until then.
    started: OnceLock<Instant>,
    writes: Mutex<HashMap<String, Instant>>,
    signal: Signal,
}

fn id(account: &Account, subject: &str) -> String {
    format!("{}/{}", account.id, subject.to_lowercase())
}

impl Recent {
    pub fn new(signal: Signal) -> Self {
        Self { started: OnceLock::new(), writes: Mutex::default(), signal }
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
        self.started.get_or_init(Instant::now);
        self.writes.lock().get(&id(account, subject)).copied()
    }

    pub fn was_just_written(&self, account: &Account, subject: &str) -> bool {
        self.last(account, subject).is_some_and(|at| at.elapsed() < SETTLING_TIME)
    }

    /// How long the role has surely not been written, by this process or the one before it.
    pub fn quiet_for(&self, account: &Account, subject: &str) -> Duration {
        self.last(account, subject).or(self.started.get().copied()).map_or(Duration::ZERO, |at| at.elapsed())
    }
}
