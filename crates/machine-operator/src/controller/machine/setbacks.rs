//! The writes that went wrong, as later passes need to know them.

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::jiff::Timestamp;
use reconcile_core::Error;

use crate::slots::{Guest, View};

/// Failed writes that a guest is forgiven, unless one is refused outright.
const STRIKES: u32 = 5;

pub(super) struct Failure {
    pub target: String,
    /// `None` if there was no answer.
    pub code: Option<u16>,
    pub error: Error,
}

#[derive(Default)]
pub(super) struct Setbacks {
    failure: Option<Failure>,
    /// By the guest's UID.
    strikes: BTreeMap<String, u32>,
    benched: BTreeMap<String, Timestamp>,
}

impl Setbacks {
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref().map(|failure| &failure.error)
    }

    /// Keeps to the same failure for as long as it stands, so that the status does too.
    pub fn note(&mut self, failures: Vec<Failure>, mut untried: impl Iterator<Item = String>) {
        let stands = |old: &Failure| {
            failures.iter().any(|new| (&new.target, new.code) == (&old.target, old.code))
                || untried.any(|target| target == old.target)
        };
        self.failure = self.failure.take().filter(stands).or_else(|| failures.into_iter().next());
    }

    /// Counts a failed step of a guest's hand-over. Returns whether the guest is now benched.
    pub fn strike(&mut self, guest: &Guest, code: Option<u16>) -> bool {
        let strikes = self.strikes.entry(guest.life.uid.clone()).or_default();
        *strikes += 1;
        let is_out = *strikes >= STRIKES || matches!(code, Some(400 | 403 | 413 | 422));
        self.benched.extend(is_out.then(|| (guest.life.uid.clone(), Timestamp::now())));
        is_out
    }

    /// Forgets the guests that no longer wait, and says since when the others have been benched.
    pub fn benched(&mut self, view: &View) -> BTreeMap<String, Timestamp> {
        let waiting: HashSet<_> =
            view.guests.iter().filter(|guest| guest.is_gated()).map(|guest| &guest.life.uid).collect();
        self.strikes.retain(|uid, _| waiting.contains(uid));
        self.benched.retain(|uid, _| waiting.contains(uid));
        self.benched.clone()
    }
}
