//! Applies and removes rendered objects in one cluster, and keeps their inventory.

pub mod upkeep;

use std::time::Duration;

use kube::api::PatchParams;
use reconcile_core::{Error, Pass, PlannedChange};
use serde_json::Value;

use super::RETRY;
use crate::{
    api::{Id, OnImmutable, Policy, Resource},
    objects::{Manifest, drift, health, inventory, is_labelled, json::has_condition, secrets::Secrets},
    releases::digest,
    server::{INVALID, Server, UNREACHABLE},
};

/// The predecessor's. Under another name, the fields that a chart drops would stay for ever.
const FIELD_MANAGER: &str = "kubectl";
pub const APPLY_FAILED: &str = "FailedToApplyObjects";

pub struct Applier<'a> {
    pub server: &'a Server,
    pub pass: &'a Pass,
    pub policy: &'a Policy,
    /// For objects that name none.
    pub namespace: &'a str,
    /// Of the digests.
    pub key: &'a str,
    pub secrets: &'a Secrets,
}

/// The failures of a series of calls, of which each is tried unless the cluster has gone.
#[derive(Default)]
pub struct Failures(Vec<String>);

impl Failures {
    pub fn sift<T>(&mut self, id: &Id, result: Result<T, Error>) -> Result<Option<T>, Error> {
        match result {
            Err(error) if error.reason() == UNREACHABLE => Err(error.retry_within(RETRY)),
            result => Ok(result.map_err(|error| self.0.push(format!("{id}: {}", error.message()))).ok()),
        }
    }

    pub fn end(self, reason: &'static str) -> Result<(), Error> {
        if self.0.is_empty() {
            Ok(())
        } else {
            Err(Error::transient(reason, inventory::some_of(&self.0)).retry_within(RETRY))
        }
    }
}

impl Applier<'_> {
    pub fn digest(&self, manifest: &Manifest) -> String {
        digest::keyed(self.key, [&*manifest.json])
    }

    /// A kind that is not served yet counts as namespaced.
    pub async fn place_id(&self, id: &mut Id, version: &str) -> Result<(), Error> {
        let served = Failures::default().sift(id, self.server.kind(id, version).await)?.flatten();
        id.place(served.is_none_or(|served| served.is_namespaced), self.namespace);
        Ok(())
    }

    pub async fn place(&self, manifests: &mut [Manifest]) -> Result<(), Error> {
        for manifest in manifests {
            self.place_id(&mut manifest.id, &manifest.version).await?;
        }
        Ok(())
    }

    pub async fn live(&self, manifest: &Manifest) -> Result<Option<Value>, Error> {
        Ok(self.server.get(&manifest.id, &manifest.version).await?.map(|(live, _)| live))
    }

    pub async fn send(&self, manifest: &Manifest, body: &Value, is_dry: bool) -> Result<Value, Error> {
        let params = PatchParams { dry_run: is_dry, ..PatchParams::apply(FIELD_MANAGER).force() };
        self.server
            .apply(&manifest.id, &manifest.version, body, &params)
            .await
            .map_err(|error| self.secrets.hide_in(error))
    }

    /// The objects must be in the stored inventory already.
    pub async fn apply(
        &self,
        resources: &mut Vec<Resource>,
        manifests: &[Manifest],
        stage: &str,
    ) -> Result<(), Error> {
        let mut failures = Failures::default();
        for manifest in manifests {
            let mut manifest = manifest.clone();
            // Its CRD may have come just before it.
            self.place_id(&mut manifest.id, &manifest.version).await?;
            let result = self.put(&manifest, &manifest.body()).await;
            let entry = inventory::enter(resources, &manifest, stage);
            match &result {
                Ok(()) => entry.succeed(self.digest(&manifest)),
                Err(error) => entry.fail(error.message()),
            }
            failures.sift(&manifest.id, result)?;
        }
        failures.end(APPLY_FAILED)
    }

    pub async fn put(&self, manifest: &Manifest, body: &Value) -> Result<(), Error> {
        let id = &manifest.id;
        let live = if self.pass.is_plan() { self.live(manifest).await? } else { None };
        if live.is_none() && self.pass.lists(|| PlannedChange::new("create", id.to_string(), "")) {
            return Ok(());
        }
        let is_expendable = manifest.is_job()
            || (self.policy.on_immutable == OnImmutable::Recreate
                && (health::is_workload(id) || id.is("", &["Service"])));
        let is_immutable = |error: &Error| {
            error.reason() == INVALID
                && ["immutable", "may not change", "updates to statefulset spec"]
                    .iter()
                    .any(|words| error.message().contains(words))
        };
        let applied = match self.send(manifest, body, self.pass.is_plan()).await {
            Err(error) if is_expendable && is_immutable(&error) => {
                if self.pass.lists(|| {
                    PlannedChange::new("recreate", id.to_string(), "an immutable field has changed")
                }) {
                    return Ok(());
                }
                if let Some((live, served)) = self.server.get(id, &manifest.version).await? {
                    self.pass.confirm().await?;
                    self.server.delete(&served, id, &live).await?;
                }
                self.send(manifest, body, false).await?
            }
            result => result?,
        };
        match live.map(|live| drift::differences(&live, &applied)) {
            Some(paths) if !paths.is_empty() => {
                _ = self.pass.lists(|| PlannedChange::new("update", id.to_string(), paths.join("\n")))
            }
            None if manifest.is_crd() && !has_condition(&applied, "Established") => {
                self.await_crd(manifest).await?
            }
            _ => {}
        }
        Ok(())
    }

    async fn await_crd(&self, manifest: &Manifest) -> Result<(), Error> {
        for _ in 0..50 {
            if self.live(manifest).await?.is_some_and(|crd| has_condition(&crd, "Established")) {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Err(Error::transient(APPLY_FAILED, "it is not established yet"))
    }

    /// Enters the objects that exist and bear the label, and writes to none. Returns whether there were any.
    pub async fn adopt(
        &self,
        resources: &mut Vec<Resource>,
        manifests: &[Manifest],
        stage: &str,
    ) -> Result<bool, Error> {
        let (mut failures, mut has_any) = (Failures::default(), false);
        for manifest in manifests {
            // Nothing says that an object whose API is down is not there.
            let live = failures.sift(&manifest.id, self.live(manifest).await)?;
            if live.map_or(inventory::find(resources, &manifest.id).is_some(), |live| {
                live.as_ref().is_some_and(is_labelled)
            }) {
                inventory::enter(resources, manifest, stage).succeed(self.digest(manifest));
                has_any = true;
            }
        }
        Ok(has_any)
    }

    /// Deletes those of the objects that `may_delete` picks, and forgets all that need no further try.
    pub async fn remove(
        &self,
        resources: &mut Vec<Resource>,
        doomed: Vec<(Id, String)>,
        may_delete: impl Fn(&Id, &Value) -> bool,
    ) -> Result<(), Error> {
        let mut failures = Failures::default();
        for (id, version) in doomed {
            let remove = async {
                let mut placed = id.clone();
                placed.place(true, self.namespace);
                let mut found = self.server.get(&placed, &version).await?;
                if found.is_none() {
                    self.server.forget(&id);
                    found = self.server.get(&placed, &version).await?;
                }
                match found.filter(|(live, _)| {
                    live["metadata"]["deletionTimestamp"].is_null() && may_delete(&id, live)
                }) {
                    Some((live, served))
                        if !self.pass.lists(|| PlannedChange::new("delete", id.to_string(), "")) =>
                    {
                        self.pass.confirm().await?;
                        self.server.delete(&served, &placed, &live).await
                    }
                    _ => Ok(()),
                }
            };
            if failures.sift(&id, remove.await)?.is_some() {
                resources.retain(|entry| !entry.id.matches(&id));
            }
        }
        failures.end("FailedToDeleteObjects")
    }
}
