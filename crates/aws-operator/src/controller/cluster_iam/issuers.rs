//! Finds out whose tokens a cluster's roles accept.

use super::site::Site;
use crate::{
    api::ProfileName,
    capi::{Anchor, Eks},
    giant_swarm::issuers as giant_swarm,
    roles::issuers::{Issuers, of_provider},
};

impl Site<'_> {
    pub async fn find_issuers(&self, anchor: &Anchor) -> Issuers {
        let (family, spec, inventory) = (&self.visit.family, &self.visit.iam.spec, &self.record.inventory);
        let (listed, mut kept) = match self.brief.is_frozen {
            true => (&[][..], spec.oidc.issuers.clone()),
            false => (&spec.oidc.issuers[..], Vec::new()),
        };
        let is_needed = self.brief.roster.has_web_identities()
            || spec.oidc.manage_provider
            || !inventory.providers.is_empty();
        let derived = match &anchor.eks {
            Some(eks) if is_needed => self.eks_issuer(eks).await.map(|issuer| vec![issuer]),
            Some(eks) => Ok(of_provider(eks).into_iter().collect()),
            None if spec.profile == ProfileName::GiantSwarm && is_needed => {
                if giant_swarm::is_between_templates(family, inventory) {
                    kept.extend(inventory.issuers.iter().cloned());
                }
                let first = self.first_issuer(&anchor.access.region).await;
                first.map(|first| first.into_iter().chain(giant_swarm::from_annotations(family)).collect())
            }
            None => Ok(Vec::new()),
        };
        Issuers::new(derived, listed, &kept)
    }

    async fn eks_issuer(&self, eks: &Eks) -> Result<String, String> {
        if let Some(issuer) = of_provider(eks) {
            return Ok(issuer);
        }
        let issuer = self.aws.eks_issuer(&eks.name).await.map_err(|error| error.message().to_owned())?;
        issuer.ok_or_else(|| format!("the EKS cluster {} does not exist or has no issuer yet", eks.name))
    }

    async fn first_issuer(&self, region: &str) -> Result<Option<String>, String> {
        let family = &self.visit.family;
        if let Some(bucket) = giant_swarm::in_china(region, self.aws.account(), family.name()) {
            return Ok(Some(bucket));
        }
        let key = giant_swarm::values_of(&family.key);
        let map = self.visit.context.live.config_map(&key).await;
        let map = map.map_err(|error| format!("the ConfigMap {key} cannot be read: {}", error.message()))?;
        let issuer = match map.and_then(|map| map.data?.remove(giant_swarm::VALUES_KEY)) {
            Some(values) => giant_swarm::from_values(&values)
                .map_err(|fault| format!("the key values of ConfigMap {key} {fault}"))?,
            None => None,
        };
        if issuer.is_none() && self.visit.iam.spec.oidc.issuers.is_empty() {
            return Err(format!("the ConfigMap {key} is missing, or has no baseDomain under its key values"));
        }
        Ok(issuer)
    }
}
