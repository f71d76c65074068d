//! A role's inline policies and attachments.

use super::{Case, standing::Standing};
use crate::{
    names::Name,
    policy::Document,
    roles::{Change, found::Details, profile::instance_policies, wanted::INLINE_LIMIT},
};

impl Case<'_> {
    pub(super) fn wanted_policies(&self) -> impl Iterator<Item = (&Name, &Document)> {
        self.wanted
            .policies()
            .filter(|(name, _)| self.standing == Standing::Owner || self.wanted.built_in.contains_key(name))
    }

    /// The policies that we put there and no longer want.
    pub(super) fn surplus_policies(&self) -> impl Iterator<Item = &Name> {
        let built_in = instance_policies(self.setting.claimant.key.name());
        let may_remove_extras = self.standing == Standing::Owner && !self.setting.is_frozen;
        let unrecorded =
            self.wanted.recipe.dropped.iter().filter(|name| !self.recorded.policies.contains(name));
        self.recorded
            .policies
            .iter()
            .chain(unrecorded)
            .filter(move |name| name.suits_a_policy() && (may_remove_extras || built_in.contains(name)))
            .filter(|name| self.wanted.policies().all(|(wanted, _)| wanted != *name))
    }

    /// Grants come before removals, so that the role is never without what it needs.
    pub(super) fn policy_changes(&self, details: &Details) -> Vec<Change> {
        let old = |name: &Name| details.policies.get(name);
        let size = |document: Option<&Document>| document.map_or(0, Document::size);
        let mut puts: Vec<_> = self
            .wanted_policies()
            .filter(|(name, new)| old(name).is_none_or(|old| !old.means(new)))
            .collect();
        puts.sort_by_key(|(name, new)| new.size() > size(old(name)));
        let puts = puts.into_iter().map(|(name, new)| Change::PutPolicy {
            name: name.clone(),
            old: old(name).cloned(),
            new: new.clone(),
        });
        let surplus: Vec<_> = self
            .surplus_policies()
            .filter(|name| {
                old(name).is_some() || (self.may_be_stale && self.recorded.policies.contains(name))
            })
            .collect();
        let deletes = surplus
            .iter()
            .map(|name| Change::DeletePolicy { name: (*name).clone(), old: old(name).cloned() });
        let (attaches, detaches) = self.attachment_changes(details);

        let together: usize = self.wanted_policies().map(|(_, new)| new.size()).sum::<usize>()
            + surplus.iter().map(|name| size(old(name))).sum::<usize>();
        if together > INLINE_LIMIT {
            // The old and the new do not fit side by side.
            return attaches.into_iter().chain(deletes).chain(puts).chain(detaches).collect();
        }
        puts.chain(attaches).chain(deletes).chain(detaches).collect()
    }

    fn attachment_changes(&self, details: &Details) -> (Vec<Change>, Vec<Change>) {
        if self.standing != Standing::Owner {
            return Default::default();
        }
        let missing = self.wanted.attachments.difference(&details.attachments);
        let surplus = self.recorded.attachments.difference(&self.wanted.attachments);
        let surplus = surplus.filter(|arn| {
            !self.setting.is_frozen && (self.may_be_stale || details.attachments.contains(*arn))
        });
        (missing.cloned().map(Change::Attach).collect(), surplus.cloned().map(Change::Detach).collect())
    }
}
