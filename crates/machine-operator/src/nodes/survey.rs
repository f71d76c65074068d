//! A pool against the nodes as they are.

use std::{collections::BTreeMap, sync::Arc};

use reconcile_core::Error;

use super::{Node, Nodes, Pool, Remark};
use crate::api::{Health, Member, MemberStatus};

#[derive(Default)]
pub struct Survey<'a> {
    /// The nodes to change, each with the entry that it has, if any.
    pub remarks: Vec<(Arc<Node>, Option<&'a Member>, Remark)>,
    pub health: Vec<MemberStatus>,
    missing: Vec<&'a str>,
    held: Vec<String>,
}

/// `nodes` holds those that the pool lists or last reported, and those annotated for its group.
pub fn survey<'a>(pool: &'a Pool, nodes: &Nodes, pools: &[Arc<Pool>]) -> Survey<'a> {
    let (mut survey, mut entries) = (Survey::default(), BTreeMap::new());
    for member in &pool.members {
        let member = *entries.entry(&member.name).or_insert(member);
        let node = nodes.get(&member.name);
        let health = match node.map(|node| (node, node.held_against(&pool.group, pools))) {
            Some((node, None)) => node.state(member.mode).health(),
            Some((_, Some(group))) => {
                survey.held.push(format!("node {} belongs to the group {group}", member.name));
                Health::Unhealthy
            }
            None => {
                survey.missing.push(&member.name);
                Health::Unhealthy
            }
        };
        survey.health.push(MemberStatus { name: member.name.clone(), condition: Some(health) });
    }
    for node in nodes.values().filter(|node| node.held_against(&pool.group, pools).is_none()) {
        let member = entries.get(&node.name).copied().filter(|_| !pool.is_deleted);
        survey
            .remarks
            .extend(Remark::of(node, &pool.group, member).map(|remark| (node.clone(), member, remark)));
    }
    survey
}

impl Survey<'_> {
    /// Why the pool is not ready, although its other nodes are served.
    pub fn obstacle(&self) -> Option<Error> {
        if !self.missing.is_empty() {
            let message = format!(
                "There is no node {}; bring it back, or take it out of spec.nodePool",
                self.missing.join(", ")
            );
            return Some(Error::stalled("NodeNotFound", message));
        }
        let message = format!("A node can be in one group only, and {}", self.held.join(", "));
        (!self.held.is_empty()).then(|| Error::stalled("Conflict", message))
    }
}

/// The pool that marks this one's group instead: one that is staying, then a Machine's, then the older.
pub fn stronger_pool<'a>(pool: &Pool, pools: &'a [Arc<Pool>]) -> Option<&'a Pool> {
    let rank = |pool: &Pool| (pool.is_deleted, pool.machine.is_none(), pool.created, pool.name.clone());
    let mut rivals =
        pools.iter().map(Arc::as_ref).filter(|other| other.group == pool.group && other.name != pool.name);
    rivals.find(|other| !other.is_deleted && rank(other) < rank(pool))
}
