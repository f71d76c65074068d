//! Who still needs a role.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use reconcile_core::Key;

use crate::capi::{Family, Kind, Member};

/// What is known of the cluster that somebody else's object belongs to.
#[derive(Clone, Debug, Default)]
pub struct Stranger {
    /// Its Cluster's age, if that exists.
    pub created: Option<Timestamp>,
    /// Set if it has a ClusterIAM.
    pub managed: Option<Key>,
    pub account: Option<String>,
    /// Whether its identity refuses its namespace.
    pub is_barred: bool,
    /// Whether its inventory has the role, so that it would look after it.
    pub has_recorded: bool,
    /// Whether its Cluster and anchor are both deleted or gone.
    pub is_ending: bool,
}

#[derive(Debug, Default)]
pub struct Users {
    pub own: Vec<Arc<Member>>,
    pub others: Vec<Stranger>,
}

impl Users {
    /// Sorts the objects that name a role. With `linger`, the family's own templates do not count.
    pub fn among(
        namers: impl IntoIterator<Item = Arc<Member>>,
        family: &Family,
        linger: bool,
        account: &str,
        stranger: impl Fn(&Member) -> Stranger,
    ) -> Self {
        let mut users = Self::default();
        for namer in namers.into_iter().filter(|namer| !namer.is_spent() && !namer.is_of_a_class) {
            if family.contains(&namer) {
                users.own.extend((!linger || namer.kind != Kind::Template).then_some(namer));
                continue;
            }
            let stranger = stranger(&namer);
            let is_elsewhere = stranger.account.as_ref().is_some_and(|theirs| theirs != account);
            // Such a template only waits to be collected, and its cluster could not take the role over.
            let is_leftover = namer.kind == Kind::Template
                && stranger.is_ending
                && (stranger.managed.is_some() || namer.is_owned_by_cluster);
            users.others.extend((!is_elsewhere && !is_leftover).then_some(stranger));
        }
        users
    }

    /// Whether anything but `consumer` uses the role.
    pub fn outlast(&self, consumer: &Member) -> bool {
        !self.others.is_empty() || self.own.iter().any(|user| user.uid != consumer.uid)
    }

    /// The oldest managed cluster that would look after the role or, at the last chance, might.
    pub fn heir(&self, is_last_chance: bool) -> Option<&Key> {
        let is_fit = |user: &&Stranger| {
            user.managed.is_some() && !user.is_barred && (user.has_recorded || is_last_chance)
        };
        let rank = |user: &&Stranger| {
            (
                !user.has_recorded,
                user.account.is_none(),
                user.created.unwrap_or(Timestamp::MAX),
                user.managed.clone(),
            )
        };
        self.others.iter().filter(is_fit).min_by_key(rank)?.managed.as_ref()
    }
}
