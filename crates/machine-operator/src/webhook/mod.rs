//! The admission webhooks, which every replica serves.

mod binding;
mod guest;
mod machine;
mod neighbours;
mod shared_reads;

use std::sync::Arc;

use kube::core::{
    DynamicObject,
    admission::{AdmissionRequest, AdmissionResponse},
};
use reconcile_core::{
    Availability, Cache, Manager,
    webhook::{Configuration, WebhookFlags, Webhooks},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::cluster::Cluster;

const MUTATING_CONFIGURATION: &str = "imperator-mutating-webhook-configuration";
pub const VALIDATING_CONFIGURATION: &str = "imperator-validating-webhook-configuration";
pub const GUARD_CONFIGURATION: &str = "keelson-machine-guard";
pub const BINDING_PATH: &str = "/validate-binding";

type Request = AdmissionRequest<DynamicObject>;
/// An error is the reason for a refusal.
type Verdict = Result<Allowed, String>;

#[derive(Default)]
struct Allowed {
    patch: json_patch::Patch,
    warnings: Vec<String>,
}

pub fn register(manager: &mut Manager, cluster: Arc<Cluster>, flags: WebhookFlags, service: &str) {
    let configurations = vec![
        Configuration::Mutating(MUTATING_CONFIGURATION.into()),
        Configuration::Validating(VALIDATING_CONFIGURATION.into()),
        Configuration::Validating(GUARD_CONFIGURATION.into()),
    ];
    // The handlers live as long as the process, and each call borrows from them.
    let guests = &*Box::leak(Box::new(guest::Guests::new(cluster.clone())));
    let guard = &*Box::leak(Box::new(binding::Guard::new(cluster.clone())));
    let machines = &*Box::leak(Box::new(machine::Validator::new(cluster)));
    let webhooks = Webhooks::new(flags, service, configurations)
        .admit("/mutate-core-v1-pod", move |request| async move {
            answer(&request, guests.mutate(&request).await)
        })
        .admit(
            "/validate-guest",
            move |request| async move { answer(&request, guests.validate(&request).await) },
        )
        .admit(BINDING_PATH, move |request| async move { answer(&request, guard.judge(&request).await) })
        .admit("/validate-imperator-tenzen-y-io-v1alpha1-machine", move |request| async move {
            answer(&request, machines.judge(&request).await)
        })
        // The predecessor's configuration still calls this one.
        .admit("/mutate-imperator-tenzen-y-io-v1alpha1-machine", |request| async move { (&request).into() });
    manager.serve_webhooks(webhooks);
}

fn answer(request: &Request, verdict: Verdict) -> AdmissionResponse {
    let mut response = AdmissionResponse::from(request);
    match verdict {
        Err(reason) => response.deny(reason),
        Ok(Allowed { patch, warnings }) => {
            response.warnings = Some(warnings).filter(|warnings| !warnings.is_empty());
            if patch.is_empty() {
                return response;
            }
            response.with_patch(patch).unwrap_or_else(|error| AdmissionResponse::from(request).deny(error))
        }
    }
}

/// The object of a review, typed and as it came.
fn decode<T: DeserializeOwned>(object: Option<&DynamicObject>) -> Result<(T, Value), String> {
    let mut raw = json!(object.ok_or("the review holds no object")?);
    // Its absence reads better as the absence of its first field.
    if raw["spec"].is_null() {
        raw["spec"] = json!({});
    }
    Ok((serde_path_to_error::deserialize(&raw).map_err(|error| error.to_string())?, raw))
}

fn believable<T>(cache: &Cache<T>) -> Result<&Cache<T>, String> {
    match cache.availability() {
        Availability::Synced => Ok(cache),
        _ => Err("machine-operator cannot see the cluster yet; try again".into()),
    }
}

fn unreadable(error: kube::Error) -> String {
    format!(
        "machine-operator cannot read the cluster; try again: {}",
        reconcile_core::Error::from(error).message()
    )
}
