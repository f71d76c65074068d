//! Gives every Cluster of a cluster stack its ClusterAddon.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use reconcile_core::{Chore, Error, Pass, PlannedChange, metadata::with_owner};
use serde_json::json;

use super::Context;
use crate::{
    api::{ClusterAddon, ClusterAddonSpec},
    capi::Cluster,
    server::optional,
};

pub struct Enrolment(pub Arc<Context>);

fn reference(cluster: &Cluster) -> ObjectReference {
    ObjectReference {
        api_version: Some(cluster.api_version.clone()),
        kind: Some("Cluster".into()),
        namespace: Some(cluster.key.namespace().into()),
        name: Some(cluster.key.name().into()),
        uid: Some(cluster.uid.clone()),
        ..ObjectReference::default()
    }
}

impl Context {
    pub fn addon_for(&self, cluster: &Cluster) -> ClusterAddon {
        let spec = ClusterAddonSpec { cluster_ref: reference(cluster), ..ClusterAddonSpec::default() };
        let mut addon = ClusterAddon::new(cluster.addon().name(), spec);
        addon.metadata.namespace = Some(cluster.key.namespace().into());
        *addon.labels_mut() = self.inherited(&cluster.labels);
        addon.owner_references_mut().push(cluster.as_owner());
        addon
    }

    /// One that is being moved is paused, and its ClusterAddon may still be on its way.
    pub(super) fn clusters_to_enrol(&self, pass: &Pass) -> impl Iterator<Item = Arc<Cluster>> {
        let clusters = pass.list(&self.caches.own_clusters).into_iter().map(|(_, cluster)| cluster);
        clusters.filter(move |cluster| {
            self.namespaces.cover(&cluster.key) && !cluster.is_deleted && !cluster.is_paused
        })
    }
}

impl Enrolment {
    async fn enrol_all(&self, pass: &Pass) -> Result<(), Error> {
        pass.list(&self.0.caches.addons);
        let mut result = Ok(());
        for cluster in self.0.clusters_to_enrol(pass).collect::<Vec<_>>() {
            let enrolled = self.enrol(&cluster, pass).await;
            result = result.and(enrolled.map_err(|error| {
                error.context("FailedToCreateOrUpdate", format!("ClusterAddon {}", cluster.addon()))
            }));
        }
        result
    }

    async fn enrol(&self, cluster: &Cluster, pass: &Pass) -> Result<(), Error> {
        let (key, context) = (cluster.addon(), &self.0);
        let api = context.api::<ClusterAddon>(&key);
        let Some(addon) = context.caches.addons.get(&key) else {
            if pass.lists(|| PlannedChange::new("create", format!("ClusterAddon {key}"), "")) {
                return Ok(());
            }
            return match api.create(&PostParams::default(), &context.addon_for(cluster)).await {
                Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
                result => Ok(result.map(drop)?),
            };
        };
        let owners = with_owner(&addon.owners, cluster.as_owner());
        let labels = context.scope_labels.patch(&cluster.labels, &addon.labels);
        let is_whole =
            owners.is_none() && labels.is_none() && addon.cluster_uid.as_ref() == Some(&cluster.uid);
        if !is_whole && addon.cluster == cluster.key && !pass.is_plan() {
            let labels = labels.unwrap_or_else(|| json!(context.inherited(&cluster.labels)));
            let metadata =
                json!({"labels": labels, "ownerReferences": owners.as_ref().unwrap_or(&addon.owners)});
            let patch =
                Patch::Merge(json!({"metadata": metadata, "spec": {"clusterRef": reference(cluster)}}));
            optional(api.patch(key.name(), &PatchParams::default(), &patch).await)?;
        }
        Ok(())
    }
}

impl Chore for Enrolment {
    const NAME: &'static str = "clusteraddoncreate";

    async fn run(&self, pass: &Pass) -> Result<Option<Duration>, Error> {
        self.enrol_all(pass).await.map(|()| None)
    }

    async fn plan(&self, pass: &Pass) -> Result<Vec<PlannedChange>, Error> {
        self.enrol_all(pass).await?;
        Ok(pass.listed())
    }
}
