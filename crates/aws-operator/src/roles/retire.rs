//! The changes that take a cluster's hand off a role that it no longer wants.

use reconcile_core::Key;

use super::{
    Change, Decision, Outcome, Tagged,
    found::{InstanceProfile, Remains},
    inventory::Entry,
    profile::instance_policies,
    roster::{Fate, Listed},
    tags::{Claimant, Owner, Ownership, Tags, cluster_tag, owner_tags},
    users::Users,
};

pub struct Retirement<'a> {
    pub role: &'a Listed,
    pub recorded: Option<&'a Entry>,
    pub claimant: Claimant<'a>,
    pub remains: &'a Remains,
    pub is_teardown: bool,
    /// Whether it is still worth waiting for a new owner to put its own policy on the role.
    pub is_patient: bool,
    /// Whether it was written so lately that a read may not show the write.
    pub may_be_stale: bool,
}

impl Retirement<'_> {
    pub fn decide(&self, users: &Users) -> Decision {
        let role = self.remains.role.as_ref();
        let ownership = role.map(|role| self.claimant.judge(&role.tags));
        let is_ours = ownership == Some(Ownership::Ours);
        let owns_a_part = is_ours || self.own_profiles().next().is_some();
        // Naming a service account's role gives no machine the use of it.
        let is_usable = self.role.type_.is_for_instances() || self.own_profiles().next().is_some();
        let mut entry =
            self.recorded.cloned().unwrap_or_else(|| Entry::bare(&self.role.name, self.role.type_));
        let (changes, outcome) = match (&ownership, self.heir(users)) {
            (None | Some(Ownership::Foreign), _) if !owns_a_part => (self.disassociate(), Outcome::Gone),
            _ if is_usable && !users.own.is_empty() => {
                (Vec::new(), Outcome::Retiring("Machines or deleted objects still use it".into()))
            }
            (Some(Ownership::Shared(owner)), _) if !owns_a_part => self.leave_to(owner),
            (_, Some(heir)) => {
                entry.heir = Some(heir.to_string());
                (self.hand_over(heir), Outcome::Leaving(format!("It is being handed to cluster {heir}")))
            }
            _ if is_usable && !users.others.is_empty() => {
                (Vec::new(), self.in_use("objects outside this cluster name it"))
            }
            _ => match self
                .remains
                .profiles
                .iter()
                .find(|profile| is_ours && self.is_a_strangers_home(profile))
            {
                Some(profile) => (
                    Vec::new(),
                    self.in_use(&format!("it is in somebody else's instance profile {}", profile.name)),
                ),
                None => (self.delete(is_ours), Outcome::Gone),
            },
        };
        let is_in_doubt =
            self.may_be_stale && self.recorded.is_some_and(|entry| !(is_ours && self.shows_all_of(entry)));
        let outcome = if outcome.is_final() && is_in_doubt { Outcome::settling() } else { outcome };
        let is_dropped = outcome == Outcome::Gone || (outcome.is_final() && !owns_a_part);
        Decision {
            changes,
            entry: (!is_dropped).then_some(entry),
            arn: role.map(|role| role.arn.clone()),
            ..outcome.into()
        }
    }

    /// Only an instance role is passed on, since its heir's machines have its permissions already.
    fn heir<'u>(&self, users: &'u Users) -> Option<&'u Key> {
        // Two clusters that both retire a role under their own templates would pass it to and fro.
        let is_named = !self.is_teardown && matches!(self.role.fate, Fate::Retire { linger: true });
        users.heir(self.is_teardown).filter(|_| self.role.type_.is_for_instances() && !is_named)
    }

    /// IAM refuses to delete a role that has anything left on it, so only what is beside it counts.
    fn shows_all_of(&self, entry: &Entry) -> bool {
        (!entry.type_.is_for_instances() || self.own_profiles().next().is_some())
            && entry.associations.iter().all(|account| self.remains.associations.contains_key(account))
    }

    fn in_use(&self, why: &str) -> Outcome {
        Outcome::InUse(format!("Role {} is kept, because {why}", self.role.name))
    }

    fn is_own(&self, profile: &InstanceProfile) -> bool {
        let role_tags = self.remains.role.as_ref().map(|role| &role.tags);
        self.claimant.judge_profile(&profile.tags, role_tags) == Ownership::Ours
    }

    /// A profile of another name may be in use under that name, so it counts as somebody else's.
    fn own_profiles(&self) -> impl Iterator<Item = &InstanceProfile> {
        self.remains.profiles.iter().filter(|profile| profile.name == self.role.name && self.is_own(profile))
    }

    fn is_a_strangers_home(&self, profile: &InstanceProfile) -> bool {
        profile.role.as_ref() == Some(&self.role.name)
            && !(profile.name == self.role.name && self.is_own(profile))
    }

    fn disassociate(&self) -> Vec<Change> {
        let is_the_roles =
            |arn: &str| arn.rsplit('/').next().is_some_and(|name| self.role.name == name.into());
        let associations = self.remains.associations.iter();
        associations
            .filter(|(_, found)| {
                self.claimant.judge(&found.tags) == Ownership::Ours && is_the_roles(&found.role_arn)
            })
            .map(|(account, found)| Change::DeleteAssociation {
                account: account.clone(),
                id: found.id.clone(),
            })
            .collect()
    }

    /// The role goes last, so that its tags say whose the rest is for as long as any of it is left.
    fn delete(&self, with_the_role: bool) -> Vec<Change> {
        let mut changes = self.disassociate();
        for profile in self.own_profiles() {
            let held = profile.role.clone();
            changes
                .extend(held.map(|role| Change::RemoveFromProfile { profile: profile.name.clone(), role }));
            changes.push(Change::DeleteProfile(profile.name.clone()));
        }
        if with_the_role {
            changes.extend(self.remains.attachments.iter().cloned().map(Change::Detach));
            changes.extend(
                self.remains
                    .policies
                    .iter()
                    .map(|name| Change::DeletePolicy { name: name.clone(), old: None }),
            );
            changes.push(Change::DeleteRole);
        }
        changes
    }

    /// Each of the two changes owner in one write, once there is room for a tag. Our own tag goes in [`leave_to`](Self::leave_to).
    fn hand_over(&self, heir: &Key) -> Vec<Change> {
        let profiles = self.own_profiles().map(|profile| Tagged::Profile(profile.name.clone()));
        let role = self.remains.role.iter().filter(|role| self.claimant.judge(&role.tags) == Ownership::Ours);
        let additional: Vec<_> = self.recorded.iter().flat_map(|entry| &entry.tags).cloned().collect();
        let changes = |on: Tagged| {
            let untag = (!additional.is_empty()).then(|| Change::Untag(on.clone(), additional.clone()));
            untag.into_iter().chain([Change::Tag(on, owner_tags(heir))])
        };
        profiles.chain(role.map(|_| Tagged::Role)).flat_map(changes).collect()
    }

    /// Takes what is ours off a role that another cluster owns.
    fn leave_to(&self, owner: &Owner) -> (Vec<Change>, Outcome) {
        let cluster = self.claimant.key.name();
        if owner.name == cluster {
            // Its tag and its policies have the same names as ours.
            return (Vec::new(), Outcome::Gone);
        }
        let our_tag = cluster_tag(cluster);
        let is_marked = |tags: &Tags| self.recorded.is_some() && tags.contains_key(&our_tag);
        let profiles = self.remains.profiles.iter().filter(|profile| profile.name == self.role.name);
        let profiles = profiles.filter(|profile| {
            is_marked(&profile.tags) && self.claimant.judge(&profile.tags) != Ownership::Foreign
        });
        let role = self.remains.role.iter().filter(|role| is_marked(&role.tags)).map(|_| Tagged::Role);
        let marked = profiles.map(|profile| Tagged::Profile(profile.name.clone())).chain(role);
        let mut changes: Vec<_> = marked.map(|on| Change::Untag(on, vec![our_tag.clone()])).collect();

        let present = |cluster| {
            instance_policies(cluster).into_iter().filter(|name| self.remains.policies.contains(name))
        };
        let is_ours =
            |name: &_| owner.is_neighbour || self.recorded.is_some_and(|entry| entry.policies.contains(name));
        let ours: Vec<_> = present(cluster).filter(is_ours).collect();
        let outcome = if ours.is_empty() || present(&owner.name).next().is_some() {
            changes.extend(ours.into_iter().map(|name| Change::DeletePolicy { name, old: None }));
            Outcome::Gone
        } else if self.is_patient {
            Outcome::Leaving(format!("It is cluster {}'s now, whose own policy is not on it yet", owner.name))
        } else {
            Outcome::InUse(format!(
                "Role {} keeps this cluster's policy, because cluster {} has put none of its own on it",
                self.role.name, owner.name
            ))
        };
        (changes, outcome)
    }
}
