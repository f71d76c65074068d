//! A recipe as documents, checked against IAM's rules.

use std::collections::{BTreeMap, BTreeSet};

use reconcile_core::Error;

use super::roster::{Listed, Recipe, Roster, Trust};
use crate::{
    api::{Extras, RoleType, ServiceAccount},
    names::{Name, is_iam_arn},
    policy::{Document, Variables},
};

/// For all of a role's inline policies together, without white space.
pub const INLINE_LIMIT: usize = 10_240;

#[derive(Debug)]
pub struct Wanted<'a> {
    pub name: &'a Name,
    pub type_: RoleType,
    pub recipe: &'a Recipe,
    pub built_in: BTreeMap<Name, Document>,
    pub extras: BTreeMap<Name, Document>,
    pub attachments: BTreeSet<Name>,
}

fn invalid_policy(message: String) -> Error {
    Error::stalled("InvalidPolicy", message)
}

/// All the roles that are kept, or the first reason why one cannot be.
pub fn all<'a>(roster: &'a Roster, variables: &Variables, is_eks: bool) -> Result<Vec<Wanted<'a>>, Error> {
    roster.fault.clone().map_or(Ok(()), Err)?;
    let wanted = roster.kept().map(|(role, recipe)| Wanted::new(role, recipe, variables));
    let wanted = wanted.collect::<Result<Vec<_>, _>>()?;
    let mut bound = BTreeMap::new();
    for role in &wanted {
        for account in role.associations() {
            if !is_eks {
                let message = format!("Role {} has podIdentity, which only EKS offers; remove it", role.name);
                return Err(Error::stalled("PodIdentityUnsupported", message));
            }
            if let Some(other) = bound.insert(account, role.name) {
                let message = format!(
                    "Pod Identity gives {account} one role, and both {other} and {} list it",
                    role.name
                );
                return Err(Error::stalled("AssociationConflict", message));
            }
        }
    }
    Ok(wanted)
}

impl<'a> Wanted<'a> {
    fn new(role: &'a Listed, recipe: &'a Recipe, variables: &Variables) -> Result<Self, Error> {
        let Listed { name, type_, .. } = role;
        if !name.suits_a_role() {
            let rule = "IAM takes up to 64 letters, digits or _+=,.@-";
            let message = format!("The {type_} role cannot be called {:?}: {rule}", name.as_str());
            return Err(Error::stalled("InvalidName", message));
        }
        let attachments = recipe.attachments.iter().map(|arn| variables.fill_text(arn).into()).collect();
        let mut wanted = Self {
            name,
            type_: *type_,
            recipe,
            built_in: BTreeMap::new(),
            extras: BTreeMap::new(),
            attachments,
        };
        for (policy, permissions) in &recipe.built_in {
            let document = permissions.document(variables);
            let document = document
                .map_err(|error| invalid_policy(format!("The built-in {policy} is broken: {error}")))?;
            wanted.built_in.insert(policy.clone(), document);
        }
        for (field, extras) in &recipe.extras {
            wanted.add(field, extras, variables)?;
        }
        if let Some((policy, _)) = wanted.policies().find(|(policy, _)| !policy.suits_a_policy()) {
            let rule = "IAM takes up to 128 letters, digits or _+=,.@-";
            let message = format!("A policy of role {name} cannot be called {:?}: {rule}", policy.as_str());
            return Err(Error::stalled("InvalidName", message));
        }
        let size: usize = wanted.policies().map(|(_, document)| document.size()).sum();
        if size > INLINE_LIMIT {
            return Err(invalid_policy(format!(
                "The inline policies of role {name} have {size} characters, and IAM takes {INLINE_LIMIT}; move some to managedPolicyARNs"
            )));
        }
        Ok(wanted)
    }

    fn add(&mut self, field: &str, extras: &Extras, variables: &Variables) -> Result<(), Error> {
        for arn in extras.managed.iter().map(|arn| variables.fill_text(arn)) {
            if !is_iam_arn(&arn, "policy") {
                return Err(invalid_policy(format!(
                    "{field}.managedPolicyARNs has {arn:?}, which is no policy's ARN"
                )));
            }
            // IAM may store it as its own partition's, which would then look like drift for ever.
            let partition = &variables.account.partition;
            if arn.split(':').nth(1) != Some(partition) {
                return Err(invalid_policy(format!(
                    "{field}.managedPolicyARNs has {arn}, which is not of partition {partition}"
                )));
            }
            self.attachments.insert(arn.into());
        }
        for (key, json) in &extras.inline {
            let invalid = |fault: &str| invalid_policy(format!("{field}.inlinePolicies.{key} {fault}"));
            let (name, document) =
                (Name::from(key), variables.document(json).map_err(|fault| invalid(&fault))?);
            if self.built_in.contains_key(&name) || self.recipe.dropped.contains(&name) {
                return Err(invalid("has the name of the built-in policy; rename it"));
            }
            if self.extras.insert(name, document.clone()).is_some_and(|other| !other.means(&document)) {
                return Err(invalid(&format!(
                    "has the name of another policy of role {}; rename it",
                    self.name
                )));
            }
        }
        Ok(())
    }

    /// The built-in ones first, so that a bad extra cannot keep them off the role.
    pub fn policies(&self) -> impl Iterator<Item = (&Name, &Document)> {
        self.built_in.iter().chain(&self.extras)
    }

    pub fn associations(&self) -> &'a [ServiceAccount] {
        if let Trust::PodIdentity(accounts) = &self.recipe.trust { accounts } else { &[] }
    }
}
