//! Who uses a release, as the API server has it now.

use kube::{
    Api,
    api::{DynamicObject, ListParams},
};
use reconcile_core::{Error, Key, Lean};

use super::{Context, caches::project};
use crate::{capi::Cluster, objects::inventory::some_of, server::optional};

impl Context {
    /// The Clusters that use any of these releases, as the API server has them now.
    pub async fn users(&self, releases: &[Key]) -> Result<Vec<Cluster>, Error> {
        for resource in &self.cluster_versions {
            let api = Api::<Lean<DynamicObject>>::all_with(self.client(), resource);
            let user = |object| project(object).filter(|cluster| releases.contains(&cluster.class.release()));
            if let Some((users, _)) =
                optional(Lean::list(&api, ListParams::default().limit(100), user).await)?
            {
                return Ok(users);
            }
        }
        Err(Error::transient(
            "KubernetesError",
            "Clusters are not served in a version that the operator uses",
        ))
    }
}

pub fn named(clusters: &[Cluster]) -> String {
    some_of(&clusters.iter().map(|cluster| format!("Cluster {}", cluster.key)).collect::<Vec<_>>())
}
