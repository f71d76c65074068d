//! The custom resources, and the parts of Pods and Nodes that the operator reads. Doc comments on
//! the custom resources are the CRDs' descriptions.
#![expect(clippy::duplicated_attributes, reason = "printer columns repeat their type")]

pub mod keys;
mod machine;
mod node;
mod pod;
mod pool;
mod status;

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
pub use machine::{Amount, Gpu, Machine, MachineType, WhenFull};
pub use node::Node;
pub use pod::{Container, Pod, PodSpec};
pub use pool::{
    Health, MachineNodePool, MachineNodePoolSpec, Member, MemberStatus, Mode, PoolStatus, TypeRef,
};
use reconcile_core::crd;
pub use status::{Availability, GuestRef, Index, MachineStatus, Slot, SlotState, Usage};

pub type Labels = BTreeMap<String, String>;

pub fn crds() -> Vec<CustomResourceDefinition> {
    let mut crds = vec![crd::<MachineNodePool>(), crd::<Machine>()];
    // The predecessor's schemas admit objects with no spec, so stored ones must stay valid.
    for version in crds.iter_mut().flat_map(|crd| &mut crd.spec.versions) {
        if let Some(root) = version.schema.as_mut().and_then(|schema| schema.open_api_v3_schema.as_mut()) {
            root.required = None;
        }
    }
    crds
}
