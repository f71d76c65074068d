//! The MachineNodePool that is derived from a Machine.

use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams},
};
use reconcile_core::{Applied, Error, Key};
use serde_json::json;

use super::Observed;
use crate::{
    api::{Labels, MachineNodePool, MachineNodePoolSpec, TypeRef, keys},
    controller::caches::{self, Index, PoolRecord},
    sizes::pool_name,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    Create,
    Update,
}

fn wanted(seen: &Observed<'_>) -> MachineNodePoolSpec {
    MachineNodePoolSpec {
        machine_group_name: seen.catalog.group.clone(),
        node_pool: seen.members.entries.clone(),
        machine_type_stock: seen
            .catalog
            .stock
            .iter()
            .map(|(name, _)| TypeRef { name: name.clone() })
            .collect(),
    }
}

pub(super) fn change(seen: &Observed<'_>, present: Option<&PoolRecord>) -> Result<Option<Change>, Error> {
    let Some(PoolRecord { pool, types, group_label, owner, .. }) = present else {
        return Ok(Some(Change::Create));
    };
    let (group, is_ours) = (&seen.catalog.group, owner.as_deref() == Some(seen.uid()));
    // One of the group's is adopted: it was restored, or its Machine was replaced.
    if !is_ours && (pool.group != *group || (owner.is_some() && pool.machine.is_none())) {
        return Err(Error::stalled(
            "Conflict",
            format!("The MachineNodePool {} is somebody else's; delete it", pool.name),
        ));
    }
    let wanted = wanted(seen);
    let is_right = is_ours
        && (&pool.group, group_label.as_ref()) == (group, Some(group))
        && (&pool.members, types) == (&wanted.node_pool, &wanted.machine_type_stock);
    Ok((!is_right && !pool.is_deleted).then_some(Change::Update))
}

/// Pools of the Machine's from when it had another group.
pub(super) fn outgrown(seen: &Observed<'_>) -> Vec<String> {
    let own = caches::pools(Index::Owner(seen.uid()).find(&seen.context.pools, Some(seen.pass)));
    own.iter()
        .filter(|pool| !pool.is_deleted)
        .map(|pool| pool.name.clone())
        .filter(|name| *name != pool_name(&seen.catalog.group))
        .collect()
}

/// Brings the pool in line, and says how the Machine stands as far as its nodes go.
pub(super) async fn keep(seen: &Observed<'_>) -> Result<Applied, Error> {
    let (api, name) =
        (Api::<MachineNodePool>::all(seen.context.client.clone()), pool_name(&seen.catalog.group));
    let failed = |error: kube::Error| {
        Error::from(error).context("PoolWriteFailed", format!("keeping the MachineNodePool {name}"))
    };
    for outgrown in outgrown(seen) {
        seen.pass.confirm().await?;
        api.delete_opt(&outgrown, &DeleteParams::default()).await.map_err(failed)?;
    }
    let mut cached = seen.pass.get(&seen.context.pools, &Key::cluster(&name));
    if change(seen, cached.as_deref())?.is_some() {
        cached = None;
        let live = api.get_opt(&name).await.map_err(failed)?;
        if change(seen, live.as_ref().map(PoolRecord::from).as_ref())?.is_some()
            && seen.pass.is_current().await?
        {
            write(seen, &api, &name, live).await.map_err(failed)?;
        }
    }
    let Some(PoolRecord { ready: Some(ready), is_stalled, .. }) =
        cached.as_deref().filter(|record| !record.pool.is_deleted)
    else {
        return Ok(Applied::waiting("MarkingNodes", format!("Waiting for the MachineNodePool {name}")));
    };
    match (ready.holds(), is_stalled) {
        (true, _) => Ok(Applied::ready("Serving", "The nodes are marked and the slots are kept")),
        (false, true) => Err(Error::stalled(ready.reason.clone(), &ready.message)),
        (false, false) => Ok(Applied::waiting("MarkingNodes", &ready.message)),
    }
}

async fn write(
    seen: &Observed<'_>,
    api: &Api<MachineNodePool>,
    name: &str,
    live: Option<MachineNodePool>,
) -> kube::Result<()> {
    let labels = Labels::from([(keys::GROUP.into(), seen.catalog.group.clone())]);
    let Some(live) = live else {
        let mut pool = MachineNodePool::new(name, wanted(seen));
        (pool.metadata.labels, pool.metadata.owner_references) = (Some(labels), Some(vec![seen.owner()]));
        return api.create(&PostParams::default(), &pool).await.map(drop);
    };
    let others = live
        .owner_references()
        .iter()
        .filter(|owner| owner.controller != Some(true) && owner.uid != seen.uid());
    let owners: Vec<_> = others.cloned().chain([seen.owner()]).collect();
    let metadata =
        json!({"resourceVersion": live.resource_version(), "labels": labels, "ownerReferences": owners});
    api.patch(
        name,
        &PatchParams::default(),
        &Patch::Merge(json!({"metadata": metadata, "spec": wanted(seen)})),
    )
    .await
    .map(drop)
}
