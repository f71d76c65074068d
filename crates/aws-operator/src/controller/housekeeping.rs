//! The work that no ClusterIAM's pass can do, since there is none or it may be paused.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use reconcile_core::{Chore, Error, Pass, PlannedChange, Recorder};

use super::{Context, caches::Index, effects::Effects, view::View};
use crate::{
    capi::{Family, Kind, Member},
    giant_swarm::enrolment::{self, Enrolment},
    roles::holds::left_behind,
};

pub struct Housekeeping {
    pub context: Arc<Context>,
    pub recorder: Recorder,
}

impl Context {
    /// The clusters in scope that have no ClusterIAM.
    fn unmanaged(&self, view: View) -> impl Iterator<Item = Family> {
        let managed: BTreeSet<_> =
            view.pass.list(&self.caches.peers).into_iter().map(|(key, _)| key).collect();
        let anchors = Kind::ANCHORS.iter().filter_map(|kind| self.caches.members.get(kind));
        let homes = anchors.flat_map(|cache| view.pass.list(cache)).filter_map(|(_, anchor)| anchor.home());
        let mut keys: BTreeSet<_> =
            view.pass.list(&self.caches.clusters).into_iter().map(|(key, _)| key).chain(homes).collect();
        keys.retain(|key| self.namespaces.cover(key) && !managed.contains(key));
        keys.into_iter().map(move |key| view.family(&key, BTreeSet::new()))
    }

    fn enrolment(&self, view: View, family: &Family) -> Enrolment {
        if view.namespace(family.key.namespace()).is_none_or(|namespace| namespace.is_deleted) {
            return Enrolment::No;
        }
        enrolment::judge(family, self.flags, Timestamp::now())
    }

    /// The clusters that are to get a ClusterIAM, and when.
    pub fn enrolments(&self, view: View) -> Vec<(Family, Enrolment)> {
        if !self.flags.enable_giantswarm_profile {
            return Vec::new();
        }
        let judged = self.unmanaged(view).map(|family| {
            let enrolment = self.enrolment(view, &family);
            (family, enrolment)
        });
        judged.filter(|(_, enrolment)| *enrolment != Enrolment::No).collect()
    }
}

impl Housekeeping {
    /// One failure holds up nothing else.
    async fn tidy(&self, pass: &Pass, effects: &Effects<'_>) -> Result<Option<Duration>, Error> {
        let (context, view) = (&*self.context, View { caches: &self.context.caches, pass });
        view.check()?;
        let (mut result, mut waits) = (Ok(()), Vec::new());
        let has_crd = view.is_served(&context.caches.peers);
        if has_crd || effects.pass.is_plan() {
            for (family, enrolment) in context.enrolments(view) {
                match enrolment {
                    Enrolment::After(wait) => waits.push(wait),
                    _ => result = result.and(self.enrol(&family, effects).await),
                }
            }
        }
        if !has_crd {
            let is_marked = |family: &Family| family.members.iter().any(|member| member.is_marked());
            let families: Vec<_> =
                context.unmanaged(view).filter(|family| is_marked(family) && !family.is_paused()).collect();
            for family in families {
                result = result.and(self.let_go(&family, effects).await);
            }
        }
        for member in view.members(&Kind::HELD, &Index::Departing) {
            if context.namespaces.cover(&member.key) {
                result = result.and(self.see_off(&member, view, has_crd, effects).await);
            }
        }
        result.map(|()| waits.into_iter().min())
    }

    /// The caches may still show finalizers that we have just released, which would pass for the
    /// predecessor's, or an owner that is gone, which would have the new object collected.
    async fn enrol(&self, family: &Family, effects: &Effects<'_>) -> Result<(), Error> {
        self.context.live.confirm(family).await?;
        self.context.live.confirm_holds(family).await?;
        let (mut iam, labels) =
            (enrolment::cluster_iam(family), self.context.live.cluster_labels(&family.key).await?);
        iam.labels_mut().extend(self.context.scope_labels.among(&labels));
        effects.create(&iam).await
    }

    /// Removing the CRD took the cluster's ClusterIAM, and nothing else would release its objects.
    async fn let_go(&self, family: &Family, effects: &Effects<'_>) -> Result<(), Error> {
        if self.context.live.has_cluster_iam(&family.key).await? {
            return Ok(());
        }
        effects.release(family.members.iter().map(Arc::as_ref)).await
    }

    async fn see_off(
        &self,
        member: &Member,
        view: View<'_>,
        has_crd: bool,
        effects: &Effects<'_>,
    ) -> Result<(), Error> {
        if member.is_moving {
            return effects.release([member]).await;
        }
        if let Some(home) = view.home(member) {
            if view.peer(&home).is_some() {
                return Ok(());
            }
            let family = view.family(&home, BTreeSet::new());
            let is_ending = view.namespace(home.namespace()).is_some_and(|namespace| namespace.is_deleted);
            // Otherwise the finalizer may be that of a predecessor that is still running.
            let is_orphan = family.anchor().map_or(true, |(anchor, _)| anchor.is_marked()) || is_ending;
            let is_awaited = has_crd && self.context.enrolment(view, &family) != Enrolment::No;
            if !is_orphan
                || is_awaited
                || family.is_paused()
                || self.context.live.has_cluster_iam(&home).await?
            {
                return Ok(());
            }
        }
        effects.release([member]).await?;
        if let Some(message) = left_behind(member).filter(|_| !effects.pass.is_plan()) {
            self.recorder.warn(&member.for_events(), "RoleLeftBehind", message).await;
        }
        Ok(())
    }
}

impl Chore for Housekeeping {
    const NAME: &'static str = "housekeeping";

    async fn run(&self, pass: &Pass) -> Result<Option<Duration>, Error> {
        self.tidy(pass, &Effects::new(&self.context, pass)).await
    }

    async fn plan(&self, pass: &Pass) -> Result<Vec<PlannedChange>, Error> {
        let effects = Effects::new(&self.context, pass);
        self.tidy(pass, &effects).await?;
        Ok(pass.listed())
    }
}
