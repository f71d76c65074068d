//! Which of two stored Machines that clash is served.

use std::sync::Arc;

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
    all.iter()
        .find(|catalog| catalog.group == group && stronger_rival(catalog, all).is_none())
        .filter(|catalog| catalog.is_usable && !catalog.is_deleted)
}
