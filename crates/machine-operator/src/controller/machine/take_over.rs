//! The StatefulSet and the Service that the predecessor kept for each type.

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Service};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, Preconditions, PropagationPolicy},
};
use reconcile_core::{Error, metadata};

use super::{
    Observed,
    memory::{Freshness, Memory},
};
use crate::{api::keys, controller::caches::Index, sizes::stem, slots::Role};

pub(super) struct Leftover {
    api: Api<DynamicObject>,
    pub kind: String,
    pub name: String,
    pub uid: String,
    /// Its type still exists, so its pods are to be adopted.
    pub leaves_pods: bool,
    pub is_deleted: bool,
}

pub(super) async fn leftovers(seen: &Observed<'_>) -> Result<Vec<Leftover>, Error> {
    let (group, mut found) = (&seen.catalog.group, Vec::new());
    let params = ListParams::default().labels(&format!(
        "{}={group},{}={}",
        keys::GROUP,
        keys::ROLE,
        keys::RESERVATION
    ));
    for resource in [ApiResource::erase::<StatefulSet>(&()), ApiResource::erase::<Service>(&())] {
        let api = Api::<DynamicObject>::namespaced_with(
            seen.context.client.clone(),
            &seen.context.settings.core_namespace,
            &resource,
        );
        for object in api.list_metadata(&params).await.map_err(failed)? {
            let Some(type_) = object.labels().get(keys::TYPE) else { continue };
            // A restored one has no owner.
            let is_ours = metadata::controller(&object.metadata).is_none_or(|owner| owner.uid == seen.uid());
            if object.name_any() == stem(group, type_) && is_ours {
                found.push(Leftover {
                    api: api.clone(),
                    name: object.name_any(),
                    uid: object.uid().unwrap_or_default(),
                    leaves_pods: resource.kind == "StatefulSet" && seen.catalog.defines(type_),
                    is_deleted: object.metadata.deletion_timestamp.is_some(),
                    kind: resource.kind.clone(),
                });
            }
        }
    }
    Ok(found)
}

fn failed(error: kube::Error) -> Error {
    Error::from(error).context("TakeOverFailed", "removing the predecessor's StatefulSets and Services")
}

/// Returns whether no StatefulSet still holds pods that are to be adopted.
pub(super) async fn finish(seen: &Observed<'_>, memory: &mut Memory) -> Result<bool, Error> {
    let pods = Index::Group(&seen.catalog.group).find(&seen.context.pods, Some(seen.pass));
    let is_held =
        pods.iter().any(|(_, pod)| matches!(&pod.role, Role::Reservation(pod) if pod.is_in_stateful_set));
    if memory.is_taken_over && !is_held {
        return Ok(true);
    }
    let leftovers = leftovers(seen).await?;
    memory.is_taken_over = leftovers.iter().all(|leftover| !leftover.leaves_pods);
    if !memory.is_taken_over {
        // The cache may still show the old owner when the StatefulSet has gone.
        memory.freshness = Freshness::Unknown;
    }
    for Leftover { api, kind, name, uid, leaves_pods, .. } in
        leftovers.into_iter().filter(|leftover| !leftover.is_deleted)
    {
        let params = DeleteParams {
            propagation_policy: Some(if leaves_pods {
                PropagationPolicy::Orphan
            } else {
                PropagationPolicy::Background
            }),
            preconditions: Some(Preconditions { uid: Some(uid), resource_version: None }),
            ..DeleteParams::default()
        };
        api.delete_opt(&name, &params).await.map_err(failed).inspect_err(|_| memory.is_taken_over = false)?;
        seen.pass.event("TookOver", format!("Deleted the predecessor's {kind} {name}"));
    }
    Ok(memory.is_taken_over)
}
