//! Cluster API's kinds, and CRDs for them that take any spec.

use serde_json::{Value, json};

pub const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1beta2";

const KINDS: [&str; 12] = [
    "Cluster",
    "MachinePool",
    "KubeadmControlPlane",
    "AWSManagedControlPlane",
    "AWSCluster",
    "AWSMachine",
    "AWSMachineTemplate",
    "AWSMachinePool",
    "KarpenterMachinePool",
    "AWSClusterControllerIdentity",
    "AWSClusterStaticIdentity",
    "AWSClusterRoleIdentity",
];

pub fn api_version(kind: &str) -> &'static str {
    match kind {
        "ClusterIAM" => "aws.keelson.dev/v1alpha1",
        "Cluster" | "MachinePool" => "cluster.x-k8s.io/v1beta2",
        "KubeadmControlPlane" | "AWSManagedControlPlane" => "controlplane.cluster.x-k8s.io/v1beta2",
        "KarpenterMachinePool" => "infrastructure.cluster.x-k8s.io/v1alpha1",
        "ConfigMap" | "Secret" => "v1",
        _ => INFRASTRUCTURE,
    }
}

pub fn open_crds() -> Vec<Value> {
    let crd = |kind: &str| {
        let (group, version) = api_version(kind).split_once('/').unwrap_or_default();
        let plural = format!("{}s", kind.to_lowercase()).replace("tys", "ties");
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "names": {"kind": kind, "plural": plural},
                "scope": if kind.ends_with("Identity") { "Cluster" } else { "Namespaced" },
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        })
    };
    KINDS.map(crd).into()
}
