//! A pass over a deleted AKSCluster.

use std::collections::BTreeMap;

use reconcile_core::{Cleaned, Error, Pass};

use super::{
    Context,
    observe::{Observed, may_yet_appear},
    operation::DELETION,
    report,
    subject::Subject,
};
use crate::{
    api::{AksCluster, ClusterStatus},
    changes::{self, Change, found::Found},
    names::{self, DELETION_PROTECTION},
    ownership::{
        self, ALREADY_EXISTS,
        peer::{DELETED, Index},
    },
};

pub enum Fate {
    Keep(&'static str),
    Delete(Box<Observed>),
}

impl Context {
    pub(super) async fn fate(
        &self,
        subject: &mut Subject<'_>,
        status: &mut ClusterStatus,
        pass: &Pass,
    ) -> Result<Fate, Error> {
        let cluster = subject.cluster;
        if let Some(reason) = ownership::reason_to_keep(&cluster.spec, &subject.own.record) {
            return Ok(Fate::Keep(reason));
        }
        let group = self.references.resolve(cluster, pass)?.parameters.resource_group_name;
        let seen = match self.observe(subject, &group, status, pass).await {
            Err(error) if error.reason() == ALREADY_EXISTS => {
                return Ok(Fate::Keep("it is not this object's"));
            }
            seen => seen?,
        };
        if let Some(reason) = ownership::reason_to_keep(&cluster.spec, &subject.own.record) {
            return Ok(Fate::Keep(reason));
        }
        let is_on_its_way = |found: &Found| found.state.is("Deleting");
        if names::is_marked(&cluster.metadata, DELETION_PROTECTION)
            && seen.found.as_ref().is_some_and(|found| !is_on_its_way(found))
        {
            let message = format!(
                "Remove the annotation {DELETION_PROTECTION} to delete the cluster, or set spec.deletionPolicy to Orphan to keep it"
            );
            return Err(Error::stalled("DeletionProtected", message));
        }
        Ok(Fate::Delete(Box::new(seen)))
    }

    pub(super) async fn delete(
        &self,
        cluster: &AksCluster,
        status: &mut ClusterStatus,
        pass: &Pass,
    ) -> Result<Cleaned, Error> {
        let mut subject = Subject::new(cluster, status, &self.caches);
        report::follow_binding(status, &subject);
        if ownership::reason_to_keep(&cluster.spec, &subject.own.record).is_none() {
            self.begin(status).await?;
            // The status is about to lose the marks of a take-over.
            subject.store(serde_json::Map::new(), pass).await?;
        }
        let seen = match self.fate(&mut subject, status, pass).await? {
            Fate::Keep(reason) => {
                pass.event("Kept", format!("Nothing is deleted in Azure, since {reason}"));
                return Ok(Cleaned::gone());
            }
            Fate::Delete(seen) => seen,
        };
        let pending = |message: &str, recheck| {
            Ok(Cleaned::pending("Deleting", message).recheck_within(self.poll.min(recheck)))
        };
        if let Some(recheck) = self.follow(&subject, &seen, status) {
            return pending("Waiting for Azure to finish", recheck);
        }
        if seen.found.is_none() {
            if may_yet_appear(status) {
                return pending("Waiting to see whether Azure creates the cluster", self.poll);
            }
            self.revoke_roles(cluster, &seen, status, pass).await?;
            report::tell_of_application(status, pass);
            return Ok(Cleaned::gone());
        }
        let setback = status.setback.as_ref().filter(|setback| setback.target == DELETION);
        setback.and_then(|setback| setback.bars(subject.attempt(DELETION))).map_or(Ok(()), Err)?;
        let recheck = self.make(&Change::deletion(), &subject, &seen, status, pass).await?;

        pending("Waiting for Azure to finish", recheck)
    }

    /// Clusters with one identity and one subnet share an assignment, which goes with the last of them.
    async fn revoke_roles(
        &self,
        cluster: &AksCluster,
        seen: &Observed,
        status: &mut ClusterStatus,
        pass: &Pass,
    ) -> Result<(), Error> {
        // No other cluster has a system-assigned identity's principal.
        let may_share = cluster
            .spec
            .parameters
            .identity
            .as_ref()
            .is_some_and(|identity| !identity.resource_id.is_empty());
        for id in roles(cluster, status) {
            if may_share || !self.sharers(cluster, &id).is_empty() {
                // Of two that go at once, at least one sees that the other has said so.
                status.state = DELETED.into();
                pass.record(status).await?;
                if self.caches.is_role_needed(&id).await? {
                    continue;
                }
            }
            seen.session.make(&Change::revocation(id), &seen.id, None).await?;
        }
        Ok(())
    }

    pub(super) fn sharers(&self, cluster: &AksCluster, role: &str) -> Vec<String> {
        let names = self.caches.peers_in(Index::Resource(role)).into_iter().map(|peer| peer.name.clone());
        names.filter(|name| Some(name) != cluster.metadata.name.as_ref()).collect()
    }
}

/// Those on record, and those that a crash or a restore may have kept off it.
pub fn roles(cluster: &AksCluster, status: &ClusterStatus) -> Vec<String> {
    let implied = changes::role_assignments(&cluster.spec.parameters, &status.principal_id)
        .into_iter()
        .map(|(id, _)| id);
    // Each is deleted by its ID, and others can write a status.
    let recorded = status.role_assignments.iter().filter(|id| crate::names::is_role_assignment_id(id));
    let all: BTreeMap<_, _> = implied.chain(recorded.cloned()).map(|id| (id.to_lowercase(), id)).collect();
    all.into_values().collect()
}
