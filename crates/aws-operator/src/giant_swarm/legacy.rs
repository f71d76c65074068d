//! What the predecessor's releases left on Kubernetes objects.

use reconcile_core::Key;

pub fn is_predecessors_finalizer(finalizer: &str) -> bool {
    let prefixes =
        ["capa-iam-operator.finalizers.giantswarm.io/", "capa-iam-controller.finalizers.giantswarm.io/"];
    prefixes.iter().any(|prefix| finalizer.starts_with(prefix))
}

/// A Secret that older releases held.
pub fn cloudfront_secret(cluster: &Key) -> Key {
    Key::new(cluster.namespace(), &format!("{}-irsa-cloudfront", cluster.name()))
}
