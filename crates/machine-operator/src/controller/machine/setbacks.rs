//! The writes that went wrong, as later passes need to know them.

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::jiff::Timestamp;
use reconcile_core::Error;

use crate::slots::{Change, View};

/// Steps of its hand-over that may fail before a guest is benched, unless one is refused outright.
const STRIKES: usize = 5;

pub(super) struct Failure {
    pub target: String,
    pub error: Error,
}

#[derive(Debug, PartialEq)]
pub(super) enum Benching {
    No,
    First,
    Again,
}

#[derive(Default)]
pub(super) struct Setbacks {
    failure: Option<Failure>,
    /// Whether the writes that can wait took long when they were last tried.
    pub was_slow: bool,
    /// By the guest's UID, the version that each failed write was for.
    strikes: BTreeMap<String, Vec<String>>,
    benched: BTreeMap<String, Timestamp>,
}

impl Setbacks {
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref().map(|failure| &failure.error)
    }

    /// Keeps to the same target for as long as it fails, so that the status stays the same too.
    pub fn note(&mut self, mut failures: Vec<Failure>, mut untried: impl Iterator<Item = String>) {
        let old = self.failure.take();
        let again = failures.iter().position(|new| old.as_ref().is_some_and(|old| old.target == new.target));
        self.failure = match again {
            Some(position) => Some(failures.swap_remove(position)),
            None => old
                .filter(|old| untried.any(|target| target == old.target))
                .or_else(|| failures.into_iter().next()),
        };
    }

    /// Counts a failed write against its guest. `code` is `None` if there was no answer.
    pub fn strike(&mut self, change: &Change, code: Option<u16>) -> Benching {
        let is_refused = matches!(code, Some(400 | 403 | 413 | 422));
        let life = match change {
            Change::Promise { guest, .. } | Change::Ungate { guest, .. } => &guest.life,
            Change::Tell(guest, _) | Change::Annotate { guest, .. } if is_refused => &guest.life,
            _ => return Benching::No,
        };
        let strikes = self.strikes.entry(life.uid.clone()).or_default();
        // Until the watch catches up, one change to the guest fails every write alike.
        if code != Some(409) || !strikes.contains(&life.version) {
            strikes.push(life.version.clone());
        }
        if strikes.len() < STRIKES && !is_refused {
            return Benching::No;
        }
        self.strikes.remove(&life.uid);
        self.benched.insert(life.uid.clone(), Timestamp::now()).map_or(Benching::First, |_| Benching::Again)
    }

    pub fn forgive(&mut self, change: &Change) {
        if let Change::Promise { guest, .. } | Change::Ungate { guest, .. } = change {
            self.strikes.remove(&guest.life.uid);
        }
    }

    /// Forgets the guests that have gone, and says since when the others have been benched.
    pub fn benched(&mut self, view: &View) -> BTreeMap<String, Timestamp> {
        let present: HashSet<_> = view.guests.iter().map(|guest| &guest.life.uid).collect();
        self.strikes.retain(|uid, _| present.contains(uid));
        self.benched.retain(|uid, _| present.contains(uid));
        self.benched.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slots::{Guest, Life, Notice};

    fn at_version(version: usize) -> std::sync::Arc<Guest> {
        Guest { life: Life { version: version.to_string(), ..Life::default() }, ..Guest::default() }.into()
    }

    #[test]
    fn a_guest_is_benched_for_a_refusal_or_five_failures_in_a_row() {
        let ungate = |version| Change::Ungate { guest: at_version(version), hostname: None };
        let mut setbacks = Setbacks::default();
        let mut fails = |change: Change, code| setbacks.strike(&change, code);
        assert!((0..9).all(|_| fails(ungate(0), Some(409)) == Benching::No));
        assert!(
            (0..9).all(|_| fails(Change::Tell(at_version(0), Notice::NoFreeSlot), Some(500)) == Benching::No)
        );
        assert_eq!(fails(Change::Withdraw(at_version(0)), Some(403)), Benching::No);
        let verdicts = [(1, Some(409)), (1, Some(500)), (1, None), (2, Some(409)), (3, Some(409))]
            .map(|(version, code)| fails(ungate(version), code));
        assert_eq!(verdicts, [Benching::No, Benching::No, Benching::No, Benching::First, Benching::No]);
        assert_eq!(fails(Change::Annotate { guest: at_version(3), index: 0 }, Some(422)), Benching::Again);
        for _ in 0..9 {
            assert_eq!(setbacks.strike(&ungate(0), None), Benching::No);
            setbacks.forgive(&ungate(0));
        }
    }

    #[test]
    fn one_failure_is_reported_until_its_target_is_cured() {
        let mut setbacks = Setbacks::default();
        let mut after = |failures: &[(&str, &str)], untried: &[&str]| {
            let failure = |(target, text): &(&str, &str)| Failure {
                target: target.to_string(),
                error: Error::transient("Failed", *text),
            };
            setbacks.note(failures.iter().map(failure).collect(), untried.iter().map(ToString::to_string));
            setbacks.failure().map(|error| error.message().to_owned()).unwrap_or_default()
        };
        assert_eq!(after(&[("a", "a: policy"), ("b", "b: policy")], &[]), "a: policy");
        assert_eq!(after(&[("b", "b: quota"), ("a", "a: quota")], &[]), "a: quota");
        assert_eq!(after(&[("b", "b: quota")], &["a"]), "a: quota");
        assert_eq!(after(&[("b", "b: quota")], &[]), "b: quota");
        assert_eq!(after(&[], &[]), "");
    }
}
