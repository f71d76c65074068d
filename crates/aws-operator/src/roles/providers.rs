//! The IAM OIDC providers of a cluster's issuers.

use reconcile_core::{Error, Key};

use super::{
    Change, Decision, Outcome,
    found::Provider,
    issuers::Issuers,
    tags::{Claimant, Ownership, Tags, owner_tags},
};
use crate::capi::Anchor;

/// Another cluster in the account that lists an issuer.
pub struct Lister {
    pub cluster: Key,
    pub manages_the_provider: bool,
}

/// The issuers whose providers the cluster makes. The error is for when they cannot be told.
pub fn managed(issuers: &Issuers, anchor: &Anchor, manages_any: bool) -> Result<Vec<String>, Outcome> {
    if !manages_any {
        return Ok(Vec::new());
    }
    let unknown = |cause| Outcome::Pending {
        reason: "IssuerUnknown",
        message: format!("No OIDC provider is made: {cause}"),
    };
    // An EKS cluster's own issuer is the first.
    let is_capas = anchor.eks.as_ref().is_some_and(|eks| eks.associates_provider);
    Ok(issuers.known.as_ref().map_err(unknown)?.iter().skip(is_capas.into()).cloned().collect())
}

pub fn keep(
    issuer: &str,
    found: Option<&Provider>,
    claimant: Claimant,
    audience: &str,
    tags: &Tags,
) -> Decision {
    let Some(found) = found else {
        let changes = vec![Change::CreateProvider { audience: audience.into(), tags: tags.clone() }];
        return Decision { changes, ..Outcome::Ready.into() };
    };
    let mut missing = tags.clone();
    missing.retain(|key, value| found.tags.get(key) != Some(value));
    let is_due = !missing.is_empty() && claimant.judge(&found.tags) == Ownership::Ours;
    let outcome = if found.audiences.iter().any(|accepted| accepted == audience) {
        Outcome::Ready
    } else {
        let message =
            format!("The OIDC provider {issuer} does not accept {audience}; add that client ID to it");
        Outcome::Failed(Error::stalled("AudienceNotAccepted", message))
    };
    Decision {
        changes: is_due.then_some(Change::TagProvider(missing)).into_iter().collect(),
        ..outcome.into()
    }
}

/// `listers` come oldest first.
pub fn retire(issuer: &str, found: Option<&Provider>, claimant: Claimant, listers: &[Lister]) -> Decision {
    if found.is_none_or(|found| claimant.judge(&found.tags) != Ownership::Ours) {
        return Outcome::Gone.into();
    }
    let change = match listers.iter().find(|lister| lister.manages_the_provider) {
        Some(heir) => Change::TagProvider(owner_tags(&heir.cluster)),
        None if listers.is_empty() => Change::DeleteProvider,
        None => {
            return Outcome::InUse(format!(
                "The OIDC provider {issuer} is kept, because another cluster lists it"
            ))
            .into();
        }
    };
    Decision { changes: vec![change], ..Outcome::Gone.into() }
}
