//! What a deleted claim gives up.

use std::collections::BTreeSet;

use kube::ResourceExt;
use reconcile_core::{Error, Key, Pass};

use super::{Change, Claims};
use crate::{
    api::Claim,
    claims::binding,
    names,
    ownership::peer::{Index, Peer},
};

pub struct Holding {
    pub cluster: Peer,
    pub version: String,
}

impl Holding {
    /// The deletion comes first: once released, nothing would tie the cluster to the claim after a crash.
    pub fn changes(&self) -> Vec<Change> {
        let deletion = (self.cluster.goes_with_claim && !self.cluster.is_deleted).then_some(Change::Delete);
        deletion.into_iter().chain([Change::Release]).collect()
    }
}

impl Claims {
    /// Every cluster that the claim was given, whatever its references say by now.
    pub(super) async fn holdings(&self, claim: &Claim, pass: &Pass) -> Result<Vec<Holding>, Error> {
        let key = Key::of(claim);
        let mut candidates: BTreeSet<_> =
            self.caches.peers_in(Index::Claim(&key)).iter().map(|peer| peer.name.clone()).collect();
        candidates.extend(claim.spec.cluster().map(|named| named.name.clone()));
        candidates.insert(names::provisioned_cluster(&key, &claim.uid().unwrap_or_default()));
        let mut holdings = Vec::new();
        for name in candidates {
            let held = self
                .caches
                .live_peer(&name, pass)
                .await?
                .filter(|(cluster, _)| binding::was_given_to(cluster, claim));
            holdings.extend(held.map(|(cluster, version)| Holding { cluster, version }));
        }
        Ok(holdings)
    }
}
