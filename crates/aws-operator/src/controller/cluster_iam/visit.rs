//! What each phase of a cluster's life calls for.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use reconcile_core::{Error, Key, Pass};
use serde_json::{Map, json};

use super::{ClusterIams, record::Record};
use crate::{
    api::{ClusterIam, ClusterIamStatus, ProfileName},
    capi::{Family, Kind, Member},
    controller::{Context, caches::Index, effects::Effects, view::View},
    giant_swarm::cloudfront_secret,
    roles::{
        inventory::Inventory,
        phase::{Phase, phase},
        verdict::{Progress, Verdict},
    },
};

pub struct Visit<'a> {
    reconciler: &'a ClusterIams,
    pub context: &'a Context,
    pub view: View<'a>,
    pub pass: &'a Pass,
    pub effects: &'a Effects<'a>,
    pub iam: &'a ClusterIam,
    pub family: Family,
    pub phase: Phase,
    pub now: Timestamp,
    inventory: Result<Inventory, Error>,
}

impl<'a> Visit<'a> {
    pub fn new(
        reconciler: &'a ClusterIams,
        iam: &'a ClusterIam,
        status: &ClusterIamStatus,
        pass: &'a Pass,
        effects: &'a Effects<'a>,
    ) -> Result<Self, Error> {
        let context = &*reconciler.context;
        let (view, key, now) = (View { caches: &context.caches, pass }, Key::of(iam), Timestamp::now());
        view.check()?;
        let inventory = Inventory::read(&iam.metadata);
        let family = view
            .family(&key, inventory.as_ref().map(|inventory| inventory.objects.clone()).unwrap_or_default());
        let has_machines = || !view.members(&[Kind::Machine], &Index::Cluster(&key)).is_empty();
        let deleted = iam.metadata.deletion_timestamp.as_ref().map(|time| time.0);
        let phase = phase(&family, status, deleted, has_machines, now);
        Ok(Self { reconciler, context, view, pass, effects, iam, family, phase, now, inventory })
    }

    pub async fn run(mut self, status: &mut ClusterIamStatus) -> Result<Verdict, Error> {
        if let Some(cluster) = &self.family.cluster {
            status.paused = cluster.is_paused;
        }
        self.join_cluster().await?;
        if let (Ok((_, anchor)), Phase::Live | Phase::Grace(_) | Phase::Draining | Phase::Teardown) =
            (self.family.anchor(), self.phase)
        {
            status.anchor = Some(anchor.access.clone());
        }
        match self.phase {
            Phase::Paused => {
                let message =
                    "Nothing is done while the Cluster or its infrastructure is paused or being moved";
                Ok(Verdict::new(Progress::Waiting, "ClusterPaused", message))
            }
            Phase::Early => {
                let message =
                    format!("There is no Cluster {}; a ClusterIAM has its Cluster's name", self.family.key);
                Ok(Verdict::new(Progress::Short, "ClusterNotFound", message))
            }
            Phase::Moved => {
                self.release_all().await?;
                Ok(Verdict::new(
                    Progress::Released,
                    "ClusterMoved",
                    "The Cluster went while paused, so its roles stay",
                ))
            }
            Phase::Grace(left) => {
                let message =
                    "The roles are deleted if the Cluster is deleted within 30 s, and otherwise stay";
                Ok(Verdict::new(Progress::Waiting, "AwaitingCluster", message).recheck_within(left))
            }
            Phase::Abandoned => {
                self.release_all().await?;
                self.tell_of_kept(&self.inventory.clone().unwrap_or_default());
                Ok(Verdict::new(Progress::Released, "Released", "The roles stay"))
            }
            Phase::Teardown if self.iam.spec.never_deletes() => {
                let inventory = self.inventory.clone().unwrap_or_default();
                self.tell_of_kept(&inventory);
                self.finish(&mut Record::new(self.iam, inventory), status).await
            }
            Phase::Live | Phase::Draining | Phase::Teardown => {
                let record = Record::new(self.iam, self.inventory.clone()?);
                self.work(record, status).await
            }
        }
    }

    /// `clusterctl move` takes along what the Cluster owns.
    async fn join_cluster(&self) -> Result<(), Error> {
        let owners = self.iam.metadata.owner_references.as_deref().unwrap_or_default();
        let is_due = self
            .family
            .cluster
            .as_ref()
            .is_some_and(|cluster| !cluster.is_deleted && cluster.among(owners).is_some());
        if !is_due || self.iam.metadata.deletion_timestamp.is_some() {
            return Ok(());
        }
        // An owner that has been replaced meanwhile would have the ClusterIAM collected.
        let owners =
            self.context.live.cluster(&self.family.key).await?.and_then(|cluster| cluster.among(owners));
        let members = owners.map(|owners| ("ownerReferences".to_owned(), json!(owners)));
        self.effects.record_metadata(Map::from_iter(members)).await
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.family.members.iter().map(Arc::as_ref)
    }

    async fn release_all(&self) -> Result<(), Error> {
        self.release_secret().await?;
        self.effects.release(self.members()).await
    }

    /// Once in a process's life is enough, since nothing adds that finalizer any more.
    pub async fn release_secret(&self) -> Result<(), Error> {
        let (key, tidied) = (&self.family.key, &self.reconciler.tidied);
        if self.iam.spec.profile == ProfileName::GiantSwarm && !tidied.lock().contains(key) {
            self.effects.release_secret(&cloudfront_secret(key)).await?;
            tidied.lock().insert(key.clone());
        }
        Ok(())
    }

    fn tell_of_kept(&self, inventory: &Inventory) {
        let kept = inventory.holdings();
        if !kept.is_empty() {
            self.pass.event(
                "RolesKept",
                format!("These stay in account {}: {}", inventory.account, kept.join(", ")),
            );
        }
    }

    /// The end of a teardown.
    pub async fn finish(&self, record: &mut Record, status: &mut ClusterIamStatus) -> Result<Verdict, Error> {
        if self.family.holds_finalizers() {
            // Once the anchor is gone, only the status shows that there was a cluster.
            self.effects.record_status(status).await?;
        }
        self.release_all().await?;
        record.inventory.forget_holdings();
        record.close(self.effects).await?;
        status.roles.clear();
        status.issuers.clear();
        let is_stranded = self.family.cluster.is_none() && self.iam.metadata.deletion_timestamp.is_none();
        if is_stranded && self.context.live.cluster(&self.family.key).await?.is_none() {
            self.effects.delete(self.iam).await?;
            return Ok(Verdict::new(Progress::Deleted, "TornDown", ""));
        }
        Ok(Verdict::new(
            Progress::Released,
            "TornDown",
            "The cluster is being deleted, and nothing is left to do",
        ))
    }
}
