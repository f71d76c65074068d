//! Carries out the ledger's actions.

use std::{
    future::ready,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use kube::{
    Api,
    api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions},
};
use reconcile_core::Error;
use serde_json::json;

use super::{
    Observed,
    memory::{Freshness, Memory},
    plan::describe,
};
use crate::{
    api::{Index, Pod},
    controller::{
        PARALLEL_WRITES,
        guest_writes::{GuestWriter, Promise, Written, unless_overtaken},
    },
    slots::{self, Action, Cause, Notice, Reservation},
};

/// A long list of writes must not hold up the next step of a hand-over.
const TIME_FOR_WRITES: Duration = Duration::from_millis(500);

/// Returns whether it is done for now; otherwise there is more to do at once.
pub(super) async fn carry_out(seen: &Observed<'_>, mut actions: Vec<Action>, memory: &mut Memory) -> bool {
    // Adopting for a Machine that has just been deleted would hand the pods to the garbage collector.
    if actions.iter().any(|action| matches!(action, Action::Adopt(_))) {
        match seen.is_current().await {
            Ok(true) => {}
            Ok(false) => return true,
            Err(error) => {
                memory.failure = Some(error);
                return true;
            }
        }
    }
    if memory.failure.is_some() {
        // Or writes that keep failing could use up the time of every pass.
        let urgent = actions.partition_point(|action| action.urgency() == 0);
        fastrand::shuffle(&mut actions[urgent..]);
    }
    let (started, wanted) = (Instant::now(), actions.len());
    let in_time = stream::iter(actions)
        .take_while(|action| ready(action.urgency() == 0 || started.elapsed() < TIME_FOR_WRITES));
    let attempt = async |action: Action| (write(seen, &action).await, action);
    let results: Vec<_> = in_time.map(attempt).buffered(PARALLEL_WRITES).collect().await;

    let is_cut_short = results.len() < wanted;
    memory.failure = None;
    for (written, action) in results {
        let (verb, target, detail) = describe(seen, &action);
        match written {
            Ok(None) => {}
            Ok(Some(version)) => {
                tracing::debug!(detail, "{verb} {target}");
                memory.freshness.wrote(&version);
            }
            Err(error) => {
                if !matches!(&error, kube::Error::Api(status) if status.code < 500) {
                    memory.freshness = Freshness::Unknown;
                }
                let is_reservation =
                    matches!(action, Action::Create { .. } | Action::Adopt(_) | Action::Delete(..));
                let reason = if is_reservation { "ReservationFailed" } else { "GuestWriteFailed" };
                memory
                    .failure
                    .get_or_insert(Error::from(error).context(reason, format!("cannot {verb} {target}")));
            }
        }
    }
    !is_cut_short || memory.failure.is_some()
}

async fn write(seen: &Observed<'_>, action: &Action) -> Written {
    let writer = |guest| GuestWriter::new(seen.cluster, guest);
    match action {
        Action::Promise { guest, index, node } => {
            writer(guest).tell(&Notice::Granted(*index, node.clone()), Promise::Made(*index, node)).await
        }
        Action::Ungate(guest) => writer(guest).ungate().await,
        Action::Withdraw(guest) => writer(guest).tell(&Notice::Revoked, Promise::Withdrawn).await,
        Action::Annotate { guest, index } => writer(guest).annotate(*index).await,
        Action::Tell(guest, notice) => writer(guest).tell(notice, Promise::Unchanged).await,
        Action::Create { type_, index, pinned_to } => create(seen, type_, *index, pinned_to.as_deref()).await,
        Action::Adopt(reservation) => {
            let life = &reservation.life;
            let patch =
                json!({"metadata": {"resourceVersion": life.version, "ownerReferences": [seen.owner()]}});
            unless_overtaken(
                reservations(seen).patch(&life.name, &PatchParams::default(), &Patch::Strategic(patch)).await,
            )
        }
        Action::Delete(reservation, cause) => delete(seen, reservation, *cause).await,
    }
}

fn reservations(seen: &Observed<'_>) -> Api<Pod> {
    Api::namespaced(seen.cluster.client.clone(), &seen.cluster.settings.core_namespace)
}

async fn create(seen: &Observed<'_>, type_: &str, index: Index, pinned_to: Option<&str>) -> Written {
    let (Some(size), settings) = (seen.catalog.size(type_), &seen.cluster.settings) else { return Ok(None) };
    let mut pod = slots::manifest(&seen.catalog.group, size, index, pinned_to);
    pod["metadata"]["ownerReferences"] = json!([seen.owner()]);
    pod["spec"]["containers"][0]["image"] = settings.reservation_image.as_str().into();
    pod["spec"]["imagePullSecrets"] =
        settings.reservation_pull_secrets.iter().map(|name| json!({"name": name})).collect();
    let pod: DynamicObject = serde_json::from_value(pod).map_err(kube::Error::SerdeError)?;
    let api = Api::namespaced_with(
        seen.cluster.client.clone(),
        &settings.core_namespace,
        &ApiResource::erase::<Pod>(&()),
    );
    Ok(api.create(&PostParams::default(), &pod).await?.metadata.resource_version)
}

async fn delete(seen: &Observed<'_>, reservation: &Reservation, cause: Cause) -> Written {
    let params = DeleteParams {
        // With no grace, the object would be gone while a kubelet still counted the pod against its guest.
        grace_period_seconds: Some(if cause == Cause::Stranded { 0 } else { 1 }),
        preconditions: Some(Preconditions {
            uid: Some(reservation.life.uid.clone()),
            resource_version: None,
        }),
        ..DeleteParams::default()
    };
    let deleted = reservations(seen).delete(&reservation.life.name, &params).await;
    unless_overtaken(deleted.map(|answer| answer.left().unwrap_or_default()))
}
