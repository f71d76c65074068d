//! Which of two stored Machines that clash is served.

use std::{collections::BTreeSet, sync::Arc};

use super::{Catalog, stem};

/// What both Machines lay claim to, if anything.
fn clash(one: &Catalog, other: &Catalog) -> Option<String> {
    if one.group == other.group {
        return Some(format!("the group {}", one.group));
    }
    let shared = one.stock.iter().map(|(type_, _)| type_).find(|type_| other.yields(&one.group, type_))?;
    Some(format!("the pod names {}-*", stem(&one.group, shared)))
}

impl Catalog {
    /// Every group whose Machine could clash with this one: a pod's name starts with its group.
    pub fn rival_groups(&self) -> BTreeSet<String> {
        let starts = |stem: String| -> Vec<String> {
            stem.match_indices('-').map(|(end, _)| stem[..end].into()).collect()
        };
        let stems = self.stock.iter().map(|(type_, _)| stem(&self.group, type_));
        stems.flat_map(starts).chain([self.group.clone()]).collect()
    }

    pub fn is_served_among(&self, all: &[Arc<Self>]) -> bool {
        self.is_usable && !self.is_deleted && stronger_rival(self, all).is_none()
    }

    /// Whether this Machine's pods have the names that `type_` has in another group.
    pub(super) fn yields(&self, group: &str, type_: &str) -> bool {
        (group.starts_with(&self.group) || self.group.starts_with(group))
            && stem(group, type_)
                .strip_prefix(&format!("{}-", self.group))
                .is_some_and(|own| self.defines(own))
    }
}

/// Why `catalog` has to give way: the older Machine wins, then the first by name.
pub fn stronger_rival(catalog: &Catalog, all: &[Arc<Catalog>]) -> Option<String> {
    let mut older = all.iter().filter(|other| {
        other.machine != catalog.machine
            && (other.created, &other.machine) < (catalog.created, &catalog.machine)
    });
    older
        .find_map(|other| Some(format!("the older Machine {} has {}", other.machine, clash(catalog, other)?)))
}

/// The Machine that serves a group.
pub fn serving<'a>(group: &str, all: &'a [Arc<Catalog>]) -> Option<&'a Arc<Catalog>> {
    all.iter().find(|catalog| catalog.group == group && catalog.is_served_among(all))
}
