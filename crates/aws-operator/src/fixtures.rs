//! Objects for the unit tests. Their cluster is `team/a`.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use reconcile_core::Key;
use serde_json::{Value, json};

use crate::{
    capi::{CLUSTER_NAME, Cluster, Family, Kind, Member, Raw},
    giant_swarm::Flags,
    roles::account::Account,
};

pub const FLAGS: Flags = Flags {
    enable_giantswarm_profile: true,
    enable_route53_role: true,
    enable_kiam_role: false,
    enable_irsa_role: true,
};

pub fn key() -> Key {
    Key::new("team", "a")
}

pub fn account() -> Account {
    Account { partition: "aws".into(), id: "111111111111".into() }
}

/// Seconds after every object was created.
pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap()
}

pub fn deleted() -> Value {
    json!({"deletionTimestamp": at(0).to_string()})
}

pub fn raw(name: &str, mut metadata: Value, spec: Value) -> Raw {
    (metadata["name"], metadata["uid"], metadata["namespace"]) = (name.into(), name.into(), "team".into());
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

/// It is labelled as the cluster's, unless `metadata` has owners.
pub fn member(kind: Kind, name: &str, mut metadata: Value, spec: Value) -> Arc<Member> {
    if metadata["ownerReferences"].is_null() && metadata["labels"][CLUSTER_NAME].is_null() {
        metadata["labels"][CLUSTER_NAME] = "a".into();
    }
    Arc::new(Member::new(kind, raw(name, metadata, spec)))
}

pub fn anchor(metadata: Value) -> Arc<Member> {
    member(Kind::AwsCluster, "a", metadata, json!({"region": "eu-west-1"}))
}

/// A template, pool or machine that names `profile`.
pub fn user(kind: Kind, name: &str, profile: &str, metadata: Value) -> Arc<Member> {
    let named = json!({"iamInstanceProfile": profile});
    member(
        kind,
        name,
        metadata,
        json!({"template": {"spec": named}, "awsLaunchTemplate": named, "iamInstanceProfile": profile}),
    )
}

/// `cluster` is its metadata and spec.
pub fn family(cluster: Option<(Value, Value)>, members: impl IntoIterator<Item = Arc<Member>>) -> Family {
    let cluster = cluster.map(|(metadata, spec)| Arc::new(Cluster::new(raw("a", metadata, spec))));
    Family::gather(key(), cluster, members.into_iter().collect(), BTreeSet::new(), |_| None)
}

pub fn live() -> Option<(Value, Value)> {
    Some((json!({}), json!({})))
}
