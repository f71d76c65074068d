use std::{collections::HashSet, sync::Arc};

use kube::core::SelectorExt;

use super::{Nodes, Pool};
use crate::{
    api::Member,
    sizes::{Catalog, stronger_rival},
};

pub struct Members {
    /// The listed nodes, then the selected ones by name.
    pub entries: Vec<Member>,
    /// Selected nodes that are another group's, each with that group.
    pub skipped: Vec<(String, String)>,
}

/// The entries of a Machine's pool.
pub fn members(catalog: &Catalog, nodes: &Nodes, machines: &[Arc<Catalog>], pools: &[Arc<Pool>]) -> Members {
    let mut members = Members { entries: catalog.listed.clone(), skipped: Vec::new() };
    let listed: HashSet<_> = catalog.listed.iter().map(|member| &member.name).collect();
    // What another Machine merely selects is not here: both would give way, and then both come back.
    let hand_written =
        pools.iter().filter(|pool| pool.machine.is_none()).map(|pool| (&pool.group, &pool.members));
    let served = machines.iter().filter(|other| other.is_usable && stronger_rival(other, machines).is_none());
    let lists = served.map(|other| (&other.group, &other.listed)).chain(hand_written);
    let lists: Vec<_> = lists.filter(|(group, _)| **group != catalog.group).collect();

    for node in nodes.values().filter(|node| !listed.contains(&node.name)) {
        let Some((_, entry)) = catalog.selectors.iter().find(|(selector, _)| selector.matches(&node.labels))
        else {
            continue;
        };
        let is_ours = node.group.as_ref() == Some(&catalog.group);
        let listed_by =
            || lists.iter().find(|(_, list)| !is_ours && list.iter().any(|member| member.name == node.name));
        match node
            .held_against(&catalog.group, pools)
            .or_else(|| listed_by().map(|(group, _)| group.as_str()))
        {
            Some(group) => members.skipped.push((node.name.clone(), group.into())),
            None => members.entries.push(Member { name: node.name.clone(), ..entry.clone() }),
        }
    }
    members
}
