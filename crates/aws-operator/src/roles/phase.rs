//! Where a cluster is in its life.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use reconcile_core::time;

use crate::capi::{Family, Member};

/// Helm deletes a release's objects in any order, so the Cluster may follow this much later.
const GRACE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Paused,
    /// The Cluster vanished while paused: it lives on elsewhere.
    Moved,
    /// The ClusterIAM has come before its Cluster.
    Early,
    Live,
    /// The ClusterIAM is deleted, and the Cluster has this long to follow.
    Grace(Duration),
    /// The ClusterIAM is deleted, and the roles stay.
    Abandoned,
    /// The Cluster is going, and its anchor, pools or machines still need roles.
    Draining,
    Teardown,
}

/// What this very ClusterIAM has seen of its Cluster.
#[derive(Clone, Copy, Default)]
pub struct Past {
    pub had_cluster: bool,
    pub was_paused: bool,
}

/// What is left of `span` after `start`, if anything.
pub fn time_left(start: Timestamp, span: Duration, now: Timestamp) -> Option<Duration> {
    let passed = time::between(start, now);
    span.checked_sub(passed).filter(|left| !left.is_zero())
}

/// How much longer an object that is deleted under a live Cluster is held.
pub fn grace_left(member: &Member, now: Timestamp) -> Option<Duration> {
    time_left(member.deleted?, GRACE, now)
}

/// `deleted` is the ClusterIAM's own deletion time. Machines are asked about only when they matter.
pub fn phase(
    family: &Family,
    past: Past,
    deleted: Option<Timestamp>,
    has_machines: impl FnOnce() -> bool,
    now: Timestamp,
) -> Phase {
    if family.cluster.is_none() && past.was_paused {
        return Phase::Moved;
    }
    if family.is_paused() {
        return Phase::Paused;
    }
    if !family.is_cluster_leaving() {
        return deleted
            .map_or(Phase::Live, |at| time_left(at, GRACE, now).map_or(Phase::Abandoned, Phase::Grace));
    }
    // A Cluster that is absent is gone only if it was there. After a restore it may be on its way.
    let was_there = family.cluster.is_some()
        || past.had_cluster
        || family.anchor().is_ok_and(|(anchor, _)| anchor.is_deleted());
    if !was_there {
        return if deleted.is_some() { Phase::Abandoned } else { Phase::Early };
    }
    let has_pools = family.members.iter().any(|member| member.kind.is_pool() && !member.is_spent());
    if family.is_anchor_leaving() && !has_pools && !has_machines() {
        Phase::Teardown
    } else {
        Phase::Draining
    }
}
