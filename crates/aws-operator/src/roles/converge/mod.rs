//! The changes that make a wanted role what it should be.

mod associations;
mod policies;
mod role;
mod standing;

use std::collections::{BTreeMap, BTreeSet};

use standing::Standing;

use super::{
    Change, Decision, Outcome,
    found::{Details, Named, Query},
    inventory::Entry,
    issuers::Issuers,
    tags::{Claimant, Tags, owner_tags},
    wanted::Wanted,
};
use crate::{api::ServiceAccount, capi::identity::Rails, names::Name, roles::account::Account};

/// What holds for all of a cluster's roles.
pub struct Setting<'a> {
    pub claimant: Claimant<'a>,
    pub account: &'a Account,
    pub tags: &'a Tags,
    pub rails: &'a Rails,
    /// CAPA's bucket policy and EKS's `aws-auth` both name instance roles without a path.
    pub needs_bare_paths: bool,
    /// The service accounts that some role is to be associated with.
    pub associated: BTreeSet<&'a ServiceAccount>,
    pub issuers: &'a Issuers,
    pub audience: &'a str,
    pub eks_cluster_arn: &'a str,
    pub adopt: &'a [String],
    /// Whether recorded extra policies stay although they are not wanted.
    pub is_frozen: bool,
}

/// One wanted role, and what has its name in AWS.
pub struct Case<'a> {
    wanted: &'a Wanted<'a>,
    setting: &'a Setting<'a>,
    named: Named,
    recorded: Entry,
    /// Whether it was written so lately that a read may not show the write.
    may_be_stale: bool,
    standing: Standing,
}

impl<'a> Case<'a> {
    pub fn new(
        wanted: &'a Wanted<'a>,
        setting: &'a Setting<'a>,
        named: Named,
        recorded: Option<&Entry>,
        may_be_stale: bool,
    ) -> Self {
        let recorded = recorded.cloned().unwrap_or_else(|| Entry::bare(wanted.name, wanted.type_));
        let standing = standing::judge(wanted, &named, setting);
        Self { wanted, setting, named, recorded, may_be_stale, standing }
    }

    pub fn query(&self) -> Query {
        let mut query = Query::default();
        if self.named.role.is_some() && !matches!(self.standing, Standing::Outsider { .. }) {
            query.policies = self
                .wanted_policies()
                .map(|(name, _)| name)
                .chain(self.surplus_policies())
                .cloned()
                .collect();
        }
        if self.standing == Standing::Owner {
            let has_attachments =
                !self.wanted.attachments.is_empty() || !self.recorded.attachments.is_empty();
            query.attachments = has_attachments && self.named.role.is_some();
            query.associations =
                self.wanted.associations().iter().chain(&self.recorded.associations).cloned().collect();
        }
        query
    }

    /// `arns` has the roles decided before this one: `None` for one that could not be read, and
    /// nothing for one that does not exist or is another cluster's.
    pub fn decide(&self, details: &Details, arns: &BTreeMap<Name, Option<String>>) -> Decision {
        let mut decision = Decision {
            arn: self.named.role.as_ref().map(|role| role.arn.clone()),
            profile_arn: self.named.profile.as_ref().map(|profile| profile.arn.clone()),
            ..Outcome::Ready.into()
        };
        match &self.standing {
            Standing::Outsider { outcome, has_a_stake } => {
                decision.outcome = outcome.clone();
                decision.entry =
                    has_a_stake.then(|| Entry { type_: self.wanted.type_, ..self.recorded.clone() });
            }
            Standing::Guest(owner) => {
                decision.outcome = Outcome::Shared(format!(
                    "It belongs to cluster {owner}, and has this cluster's policy too"
                ));
                decision.changes = self.policy_changes(details);
                let policies = self.wanted.built_in.keys().cloned().collect();
                decision.entry = Some(Entry { policies, ..Entry::bare(self.wanted.name, self.wanted.type_) });
            }
            Standing::Owner => self.decide_as_owner(&mut decision, details, arns),
        }
        decision
    }

    fn decide_as_owner(
        &self,
        decision: &mut Decision,
        details: &Details,
        arns: &BTreeMap<Name, Option<String>>,
    ) {
        let trust = match self.trust(arns) {
            Ok((trust, outcome)) => {
                decision.outcome = outcome;
                trust
            }
            Err(pending) => {
                decision.outcome = pending;
                let by_default = self.wanted.recipe.by_default;
                let own = self.named.role.as_ref().filter(|role| self.is_ours(&role.tags));
                let boundary =
                    own.and_then(|role| self.setting.rails.missing_boundary(role.boundary.as_deref()));
                decision.changes.extend(boundary.map(Change::SetBoundary));
                let is_held = own.is_some() || self.may_be_stale;
                decision.entry = is_held.then(|| Entry { by_default, ..self.recorded.clone() });
                return;
            }
        };
        let (first, last) = self.tag_changes();
        decision.changes.extend(first);
        self.shape_role(decision, trust);
        if self.wanted.type_.is_for_instances() {
            self.shape_profile(decision);
        }
        decision.changes.extend(self.policy_changes(details));
        self.associate(decision, details);
        decision.changes.extend(last);
        decision.entry = Some(self.owners_entry());
    }

    fn owners_entry(&self) -> Entry {
        let (wanted, own) = (self.wanted, owner_tags(self.setting.claimant.key));
        let surplus: Vec<_> = self.surplus_policies().collect();
        let frozen = self.recorded.policies.iter().filter(|name| !surplus.contains(name));
        let frozen_attachments = self.recorded.attachments.iter().filter(|_| self.setting.is_frozen);
        Entry {
            tags: self.setting.tags.keys().filter(|key| !own.contains_key(key)).cloned().collect(),
            policies: wanted.policies().map(|(name, _)| name).chain(frozen).cloned().collect(),
            attachments: wanted.attachments.iter().chain(frozen_attachments).cloned().collect(),
            associations: wanted.associations().iter().cloned().collect(),
            by_default: wanted.recipe.by_default,
            parameter_store: wanted.recipe.uses_parameter_store,
            ..Entry::bare(wanted.name, wanted.type_)
        }
    }

    fn is_ours(&self, tags: &Tags) -> bool {
        self.setting.claimant.judge(tags) == super::tags::Ownership::Ours
    }
}
