use k8s_openapi::api::core::v1::{Node as WholeNode, Taint};
use kube::{Resource, api::ObjectMeta};
use serde::Deserialize;

use super::Labels;

/// A Node without the images, addresses and conditions that make up most of one.
#[derive(Resource, Clone, Debug, Default, Deserialize)]
#[resource(inherit = WholeNode)]
#[serde(default)]
pub struct Node {
    pub metadata: ObjectMeta,
    pub spec: NodeSpec,
    pub status: NodeStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    pub taints: Vec<Taint>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeStatus {
    pub allocatable: Labels,
}
