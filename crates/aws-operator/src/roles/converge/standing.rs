//! What a cluster may do to the things that have the name that it wants.

use reconcile_core::Error;

use super::Setting;
use crate::{
    names::Name,
    roles::{
        Outcome,
        found::Named,
        tags::{Ownership, is_crossplanes},
        wanted::Wanted,
    },
};

#[derive(Debug, PartialEq)]
pub enum Standing {
    /// The role is ours, or is about to be.
    Owner,
    /// We keep our built-in policies on the role of the cluster named.
    Guest(String),
    /// We write nothing. With a stake, part of it is ours or may be handed to us.
    Outsider { outcome: Outcome, has_a_stake: bool },
}

pub fn is_to_be_adopted(name: &Name, setting: &Setting) -> bool {
    setting.adopt.iter().any(|listed| Name::from(listed) == *name)
}

pub fn judge(wanted: &Wanted, named: &Named, setting: &Setting) -> Standing {
    let (name, role_tags) = (wanted.name, named.role.as_ref().map(|role| &role.tags));
    let role = role_tags.map(|tags| setting.claimant.judge(tags));
    let profile =
        named.profile.as_ref().map(|profile| setting.claimant.judge_profile(&profile.tags, role_tags));
    let outsider = |outcome, has_a_stake| Standing::Outsider { outcome, has_a_stake };
    let shared =
        |owner: &str| outsider(Outcome::Shared(format!("It belongs to a cluster called {owner}")), true);
    let stalled = |reason, message| Outcome::Failed(Error::stalled(reason, message));
    match (role, profile) {
        (Some(Ownership::Ours), _) | (None, None | Some(Ownership::Ours)) => Standing::Owner,
        (None, Some(Ownership::Foreign)) => {
            outsider(Outcome::Foreign("Somebody else made an instance profile of this name".into()), false)
        }
        (None, Some(Ownership::Shared(owner))) => shared(&owner.name),
        (Some(Ownership::Shared(owner)), _) if !wanted.type_.is_for_instances() => {
            let message = format!(
                "Role {name} belongs to another cluster, called {}; rename one of the two",
                owner.name
            );
            outsider(stalled("RoleNameConflict", message), false)
        }
        (Some(Ownership::Shared(owner)), None) => {
            let message = format!(
                "Role {name} has no instance profile yet, which its cluster {} is to make",
                owner.name
            );
            outsider(Outcome::Failed(Error::transient("InstanceProfileMissing", message)), true)
        }
        (Some(Ownership::Shared(owner)), _) if owner.is_neighbour && wanted.recipe.joins_neighbours => {
            Standing::Guest(owner.name)
        }
        (Some(Ownership::Shared(owner)), _) => shared(&owner.name),
        (Some(Ownership::Foreign), profile) => {
            let has_our_profile = profile == Some(Ownership::Ours);
            let held = named.profile.as_ref().and_then(|profile| profile.role.as_ref());
            if is_to_be_adopted(name, setting) {
                let mut all_tags =
                    role_tags.into_iter().chain(named.profile.as_ref().map(|profile| &profile.tags));
                if !all_tags.any(is_crossplanes) {
                    return Standing::Owner;
                }
                let message = format!("Role {name} is Crossplane's; remove it from spec.adopt");
                return outsider(stalled("AdoptionRefused", message), has_our_profile);
            }
            if wanted.type_.is_for_instances()
                && (profile.is_none() || (has_our_profile && held != Some(name)))
            {
                let message = format!(
                    "Somebody else made role {name}, and it is in no instance profile of that name; put it in one, or list it in spec.adopt"
                );
                return outsider(stalled("InstanceProfileMissing", message), has_our_profile);
            }
            outsider(Outcome::Foreign("Somebody else made it".into()), has_our_profile)
        }
    }
}
