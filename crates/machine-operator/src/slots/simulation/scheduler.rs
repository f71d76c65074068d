//! The scheduler, and the guard that it has to get past.

use std::collections::HashMap;

use fastrand::Rng;

use super::world::{NODES, Node, Pod, UNITS, World, node_name};
use crate::slots::{
    guard::{Candidate, Post, Vacancy},
    tests::{GROUP, NAMESPACE},
};

const CORE: &str = "core";

impl World {
    fn pods_on(&self, node: usize) -> impl Iterator<Item = &Pod> {
        self.pods.values().filter(move |pod| pod.life().node == Some(node_name(node)))
    }

    /// Rivals go first and ignore nominations, as those of higher priority do.
    pub fn schedule(&mut self, rng: &mut Rng) {
        let pending = self
            .pods
            .values()
            .filter(|pod| pod.life().node.is_none() && !matches!(pod, Pod::Guest(guest) if guest.is_gated()));
        let mut pending: Vec<_> = pending.cloned().map(Some).collect();
        rng.shuffle(&mut pending);
        for pod in self.has_rivals.then_some(None).into_iter().chain(pending) {
            let mut nodes: Vec<_> = (0..NODES).collect();
            rng.shuffle(&mut nodes);
            for node in nodes {
                let Node { is_member, unreachable_since, rivals, .. } = self.nodes[node];
                let pin = pod.as_ref().and_then(|pod| match pod {
                    Pod::Guest(guest) => self.pins.get(&guest.life.name),
                    Pod::Reservation(pod) => pod.pinned_to.as_ref(),
                });
                let is_pinned_away = pin.is_some_and(|pin| *pin != node_name(node));
                let fits = is_member
                    && unreachable_since.is_none()
                    && !is_pinned_away
                    && rivals + self.pods_on(node).filter(|pod| pod.takes_room()).count() < UNITS;
                if fits && self.guard_allows(node, pod.as_ref()) {
                    match &pod {
                        Some(pod) => {
                            self.change(&pod.life().name, |pod| pod.life_mut().node = Some(node_name(node)))
                        }
                        None => self.nodes[node].rivals += 1,
                    }
                    break;
                }
            }
        }
    }

    fn guard_allows(&mut self, node: usize, pod: Option<&Pod>) -> bool {
        let here = self.ledger.iter().filter(|slot| slot.node == Some(node_name(node)));
        let posts: Vec<_> = here
            .map(|slot| Post { group: GROUP.into(), machine_uid: GROUP.into(), slot: slot.clone() })
            .collect();
        let bound: Vec<_> = self.pods_on(node).map(Pod::tracked).collect();
        let known = std::mem::take(&mut self.nodes[node].vacancies);
        let dated = |vacancy: Vacancy| (vacancy.clone(), known.get(&vacancy).copied().unwrap_or(self.now));
        let vacancies: HashMap<_, _> =
            posts.iter().filter_map(|post| post.vacancy(&bound)).map(dated).collect();
        let candidate = match pod {
            Some(Pod::Guest(guest)) => {
                Candidate { namespace: NAMESPACE, name: &guest.life.name, uid: Some(&guest.life.uid) }
            }
            Some(Pod::Reservation(pod)) => {
                Candidate { namespace: CORE, name: &pod.life.name, uid: Some(&pod.life.uid) }
            }
            None => Candidate { namespace: NAMESPACE, name: "rival", uid: None },
        };
        let is_denied = self.is_guarded
            && vacancies.values().any(|seen| self.now < seen + Self::HOLD)
            && !posts.iter().any(|post| post.expects(&candidate, CORE));
        self.nodes[node].vacancies = vacancies;
        self.denials += u64::from(is_denied);
        !is_denied
    }
}
