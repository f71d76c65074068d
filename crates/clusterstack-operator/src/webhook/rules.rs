//! What admission refuses. No I/O.

use serde_json::Value;

use crate::{
    api::{ClusterAddon, ClusterStackSpec, Policy},
    capi::Cluster,
    releases::subscription::Subscription,
};

const ALLOW_STACK_CHANGE: &str = "keelson.dev/allow-stack-change";

/// `known` is the Kubernetes version of the Cluster's release. Returns a warning, if any.
pub fn cluster(
    object: &Value,
    new: &Cluster,
    old: Option<&Cluster>,
    known: Option<&str>,
) -> Result<Option<String>, String> {
    if old.is_some_and(|old| (&old.class, &old.kubernetes) == (&new.class, &new.kubernetes)) {
        return Ok(None);
    }
    let (class, to) = (new.class.name.class(), &new.class.name.stem);
    if let Some(from) = old.map(|old| &old.class.name.stem) {
        if (&from.provider, &from.name) != (&to.provider, &to.name)
            && object["metadata"]["annotations"][ALLOW_STACK_CHANGE] != "true"
        {
            return Err(format!(
                "{class} is of another stack than {from}; to change stacks, set the annotation {ALLOW_STACK_CHANGE}: \"true\""
            ));
        }
        let ((major, minor), (new_major, new_minor)) = (from.kubernetes, to.kubernetes);
        if major != new_major || !matches!(new_minor.checked_sub(minor), Some(0 | 1)) {
            return Err(format!(
                "Kubernetes cannot go from {major}.{minor} to {new_major}.{new_minor}: the minor version stays or rises by one"
            ));
        }
    }
    match known {
        Some(known) if known != new.kubernetes => {
            Err(format!("spec.topology.version is {}, and class {class} needs {known}", new.kubernetes))
        }
        Some(_) => Ok(None),
        None => Ok(Some(format!(
            "The release of class {class} is not installed yet, so spec.topology.version was not checked"
        ))),
    }
}

pub fn stack(new: &ClusterStackSpec, old: Option<&ClusterStackSpec>) -> Result<(), String> {
    let Some(old) = old else { return Subscription::new(new).map(drop) };
    let changes = [
        ("provider", old.provider != new.provider),
        ("name", old.name != new.name),
        ("channel", old.channel != new.channel),
        ("kubernetesVersion", old.kubernetes_version != new.kubernetes_version),
    ];
    match changes.into_iter().find(|(_, has_changed)| *has_changed) {
        Some((field, _)) => Err(format!("spec.{field} cannot change; make another ClusterStack")),
        None => Subscription::check_the_rest(new).map(drop),
    }
}

pub fn addon(new: &ClusterAddon, old: Option<&ClusterAddon>, namespace: &str) -> Result<(), String> {
    let reference = &new.spec.cluster_ref;
    let has_one_source = |source: &crate::api::ValuesSource| {
        [source.inline.is_some(), source.config_map_key_ref.is_some(), source.secret_key_ref.is_some()]
            .into_iter()
            .filter(|is_set| *is_set)
            .count()
            == 1
    };
    let rules = [
        (reference.kind.as_deref() == Some("Cluster"), "spec.clusterRef.kind must be Cluster"),
        (
            reference.namespace.as_deref() == Some(namespace),
            "spec.clusterRef.namespace must be the ClusterAddon's own",
        ),
        (
            old.is_none_or(|old| old.spec.cluster_ref.name == reference.name),
            "spec.clusterRef.name cannot change",
        ),
        (
            new.spec.values.iter().all(has_one_source),
            "each of spec.values needs one of inline, configMapKeyRef and secretKeyRef",
        ),
    ];
    rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(rule.to_owned()))?;
    Policy::new(&[new.spec.policy.as_ref()])
        .map(drop)
        .map_err(|error| format!("spec.policy.{}", error.message()))
}
