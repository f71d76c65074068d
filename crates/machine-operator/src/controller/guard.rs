//! Keeps the configuration through which the API server asks about bindings to the groups' nodes.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams},
};
use reconcile_core::{Chore, Error, Pass, PlannedChange};
use serde_json::{Value, json};

use crate::{
    controller::{Context, caches::Index},
    webhook::{BINDING_PATH, GUARD_CONFIGURATION, VALIDATING_CONFIGURATION},
};

const MACHINE_VALIDATOR: &str = "validator.machine.imperator.tenzen-y.io";
/// The rights are to named objects, which can be polled but not watched.
const POLL: Duration = Duration::from_secs(5);
/// Half of what CEL parses.
const LONGEST_CONDITION: usize = 50_000;

pub struct GuardConfiguration(pub Arc<Context>);

enum Change {
    Write { configuration: Value, nodes: usize },
    Delete,
}

impl GuardConfiguration {
    fn api(&self) -> Api<DynamicObject> {
        Api::all_with(self.0.client.clone(), &ApiResource::erase::<ValidatingWebhookConfiguration>(&()))
    }

    async fn change(&self, pass: &Pass) -> Result<Option<Change>, Error> {
        let (pools, catalogs) = (pass.list(&self.0.pools), pass.list(&self.0.catalogs));
        // The other ledgers add no node, and reading them would bring this back for each of their changes.
        // That holds while both caches show the same Machine, so nothing may be awaited between the reads.
        let stocks = Index::UnlistedNodes.find(&self.0.stocks, Some(pass));
        let members = pools
            .iter()
            .flat_map(|(_, record)| &record.pool.members)
            .chain(catalogs.iter().flat_map(|(_, catalog)| &catalog.listed));
        let nodes: BTreeSet<_> = members
            .map(|member| &member.name)
            .chain(stocks.iter().flat_map(|(_, stock)| &stock.nodes))
            .collect();

        // The guard is read first. A new CA reaches it last, so the one written here is never older.
        let present = self.api().get_opt(GUARD_CONFIGURATION).await?;
        if nodes.is_empty() || !self.0.settings.slot_guard {
            return Ok(present.map(|_| Change::Delete));
        }
        let validating = self.api().get_opt(VALIDATING_CONFIGURATION).await?;
        let mut configuration = validating.and_then(|validating| wanted(&validating, &nodes)).ok_or_else(|| {
            let message = format!("Slots are not guarded, because {VALIDATING_CONFIGURATION} has no webhook {MACHINE_VALIDATOR}; install the chart");
            Error::transient("WebhookMissing", message)
        })?;
        if present.as_ref().is_some_and(|present| covers(&json!(present), &configuration)) {
            return Ok(None);
        }
        configuration["metadata"]["resourceVersion"] =
            json!(present.and_then(|present| present.resource_version()));
        Ok(Some(Change::Write { configuration, nodes: nodes.len() }))
    }

    async fn keep(&self, pass: &Pass) -> Result<(), Error> {
        match self.change(pass).await? {
            None => {}
            Some(Change::Delete) => {
                drop(self.api().delete_opt(GUARD_CONFIGURATION, &DeleteParams::default()).await?)
            }
            // Unlike a POST, an apply has the name in its path, so the right to create can be limited to it.
            Some(Change::Write { configuration, nodes }) => {
                let params = PatchParams::apply(env!("CARGO_PKG_NAME")).force();
                self.api().patch(GUARD_CONFIGURATION, &params, &Patch::Apply(configuration)).await?;
                tracing::info!(nodes, "wrote {GUARD_CONFIGURATION}");
            }
        }
        Ok(())
    }
}

fn wanted(validating: &DynamicObject, nodes: &BTreeSet<&String>) -> Option<Value> {
    let validator = validating
        .data
        .get("webhooks")?
        .as_array()?
        .iter()
        .find(|webhook| webhook["name"] == MACHINE_VALIDATOR)?;
    let mut client = validator.get("clientConfig")?.clone();
    if let Some(Value::String(url)) = client.get_mut("url") {
        let host = url.strip_prefix("https://")?.split('/').next()?;
        *url = format!("https://{host}{BINDING_PATH}");
    } else {
        client.get_mut("service")?.as_object_mut()?.insert("path".into(), BINDING_PATH.into());
    }
    let condition = format!("object.target.name in {}", json!(nodes));
    // Without the condition every binding is asked about, which is slower but as safe.
    let conditions = (condition.len() <= LONGEST_CONDITION)
        .then(|| json!([{"name": "pooled-node", "expression": condition}]));
    let (api_version, kind) = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
    Some(json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {
            "name": GUARD_CONFIGURATION,
            // So that uninstalling takes it along.
            "ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": VALIDATING_CONFIGURATION, "uid": validating.uid()}],
        },
        "webhooks": [{
            "name": "binding.keelson.dev",
            "admissionReviewVersions": ["v1"],
            "clientConfig": client,
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding", "bindings"]}],
            "matchConditions": conditions,
            "failurePolicy": "Ignore",
            "sideEffects": "None",
            "timeoutSeconds": 2,
        }],
    }))
}

/// Whether `present` has all that is `wanted`. Defaults, and selectors that a platform adds, may stay.
fn covers(present: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(members) => members.iter().all(|(name, member)| covers(&present[name], member)),
        Value::Array(items) => {
            items.iter().all(|item| present.as_array().into_iter().flatten().any(|other| covers(other, item)))
        }
        _ => present == wanted,
    }
}

impl Chore for GuardConfiguration {
    const NAME: &'static str = "guard-configuration";

    async fn run(&self, pass: &Pass) -> Result<Option<Duration>, Error> {
        self.keep(pass).await.map(|()| Some(POLL)).map_err(|error| error.retry_within(POLL))
    }

    async fn plan(&self, pass: &Pass) -> Result<Vec<PlannedChange>, Error> {
        let target = format!("ValidatingWebhookConfiguration {GUARD_CONFIGURATION}");
        let planned = self.change(pass).await?.map(|change| match change {
            Change::Write { nodes, .. } => {
                PlannedChange::new("write", target, format!("guarded nodes: {nodes}"))
            }
            Change::Delete => PlannedChange::new("delete", target, ""),
        });
        Ok(planned.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn webhook_for(client: Value, nodes: &[String]) -> Value {
        let validating = json!({"metadata": {"uid": "u"}, "webhooks": [{"name": MACHINE_VALIDATOR, "clientConfig": client}]});
        wanted(&serde_json::from_value(validating).unwrap(), &nodes.iter().collect()).unwrap()["webhooks"][0]
            .take()
    }

    #[test]
    fn a_url_keeps_its_host_and_a_long_condition_is_left_out() {
        let webhook = webhook_for(
            json!({"url": "https://hooks.test:1/validate", "caBundle": "Q0E="}),
            &["a\"b".into()],
        );
        assert_eq!(
            webhook["clientConfig"],
            json!({"url": "https://hooks.test:1/validate-binding", "caBundle": "Q0E="})
        );
        assert_eq!(webhook["matchConditions"][0]["expression"], r#"object.target.name in ["a\"b"]"#);

        let many: Vec<_> = (0..5000).map(|number| format!("a-long-node-name-{number}")).collect();
        let unconditional = webhook_for(json!({"service": {"name": "hooks"}}), &many);
        assert!(unconditional["matchConditions"].is_null());
        let mut conditional = unconditional.clone();
        conditional["matchConditions"] = webhook["matchConditions"].clone();
        assert!(covers(&unconditional, &unconditional) && !covers(&conditional, &unconditional));
    }
}
