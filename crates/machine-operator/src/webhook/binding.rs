//! The guard: keeps other pods off a node while a slot's capacity lies vacant there.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::{try_join, try_join_all};
use kube::{Api, ResourceExt, api::ListParams};
use parking_lot::Mutex;
use reconcile_core::Error;

use super::{Allowed, Request, Verdict, believable};
use crate::{
    api::{Machine, keys},
    cluster::Cluster,
    slots::guard::{Candidate, Post, Vacancy},
    syntax,
};

/// The API server waits 2 s, and then allows the binding too.
const PATIENCE: Duration = Duration::from_millis(1700);

pub(super) struct Guard {
    cluster: Arc<Cluster>,
    nodes: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Sighting>>>>,
}

/// The last read of one node.
#[derive(Default)]
struct Sighting {
    begun: Option<Instant>,
    posts: Vec<Post>,
    /// Each with when this replica first saw it, so that no other clock is trusted.
    vacancies: HashMap<Vacancy, Instant>,
}

impl Guard {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, nodes: Mutex::default() }
    }

    pub async fn judge(&self, request: &Request) -> Verdict {
        let Some(binding) = &request.object else { return Ok(Allowed::default()) };
        let node = binding.data["target"]["name"].as_str().filter(|node| syntax::is_dns_subdomain(node));
        let Some(node) = node.filter(|_| self.cluster.settings.slot_guard) else {
            return Ok(Allowed::default());
        };
        let pod = Candidate {
            namespace: request.namespace.as_deref().unwrap_or_default(),
            name: binding.metadata.name.as_deref().unwrap_or_default(),
            uid: binding.metadata.uid.as_deref().filter(|uid| !uid.is_empty()),
        };
        let cause = match tokio::time::timeout(PATIENCE, self.objection(node, &pod)).await {
            Ok(Ok(None)) => return Ok(Allowed::default()),
            Ok(Ok(Some(Vacancy { group, type_, index, .. }))) => {
                self.cluster.metrics.denied(&group, &type_);
                return Err(format!(
                    "node {node} is holding capacity for slot {index} of {group}/{type_}; the scheduler will try again"
                ));
            }
            Ok(Err(error)) => Error::from(error).message().to_owned(),
            Err(_) => "the API server did not answer in time".into(),
        };
        tracing::warn!(node, cause, "allowed a binding unchecked");
        Ok(Allowed::default())
    }

    async fn objection(&self, node: &str, pod: &Candidate<'_>) -> kube::Result<Option<Vacancy>> {
        let (arrived, machines) = (Instant::now(), self.machines_of(node));
        if machines.as_ref().is_some_and(BTreeSet::is_empty) {
            self.nodes.lock().remove(node);
            return Ok(None);
        }
        let shared = self.nodes.lock().entry(node.into()).or_default().clone();
        let mut sighting = shared.lock().await;
        // The scheduler saw the vacancy before it sent this binding, so any later read sees it too.
        if sighting.begun.is_none_or(|begun| begun < arrived) {
            *sighting = self.read(node, machines, &sighting).await?;
        }
        let settings = &self.cluster.settings;
        if sighting.posts.iter().any(|post| post.expects(pod, &settings.core_namespace)) {
            return Ok(None);
        }
        let held = sighting.vacancies.iter().filter(|(_, seen)| seen.elapsed() < settings.slot_hold);
        Ok(held.min_by_key(|(_, seen)| **seen).map(|(vacancy, _)| vacancy.clone()))
    }

    /// The Machines whose pool or ledger names the node; `None` while that is not known.
    fn machines_of(&self, node: &str) -> Option<BTreeSet<String>> {
        let (pools, stocks) =
            (believable(&self.cluster.pools).ok()?.list(), believable(&self.cluster.stocks).ok()?.list());
        let pooled =
            pools.iter().filter(|(_, record)| record.pool.members.iter().any(|member| member.name == node));
        let in_ledger = stocks
            .iter()
            .filter(|(_, stock)| stock.nodes.contains(node))
            .map(|(key, _)| key.name().to_owned());
        Some(pooled.filter_map(|(_, record)| record.pool.machine.clone()).chain(in_ledger).collect())
    }

    async fn read(
        &self,
        node: &str,
        names: Option<BTreeSet<String>>,
        last: &Sighting,
    ) -> kube::Result<Sighting> {
        let (begun, api) = (Instant::now(), Api::<Machine>::all(self.cluster.client.clone()));
        let machines = async {
            match &names {
                Some(names) => Ok(try_join_all(names.iter().map(|name| api.get_opt(name)))
                    .await?
                    .into_iter()
                    .flatten()
                    .collect()),
                None => Ok(api.list(&ListParams::default()).await?.items),
            }
        };
        let pods = self.cluster.list_pods(ListParams::default().fields(&format!("spec.nodeName={node}")));
        let (machines, pods): (Vec<Machine>, _) = try_join(machines, pods).await?;

        let mut posts = Vec::new();
        for machine in machines.into_iter().filter(|machine| machine.metadata.deletion_timestamp.is_none()) {
            let (group, uid) = (
                machine.labels().get(keys::GROUP).cloned().unwrap_or_default(),
                machine.uid().unwrap_or_default(),
            );
            let here = machine
                .status
                .into_iter()
                .flat_map(|status| status.slots)
                .filter(|slot| slot.node.as_deref() == Some(node));
            posts.extend(here.map(|slot| Post { group: group.clone(), machine_uid: uid.clone(), slot }));
        }
        let dated = |vacancy: Vacancy| {
            let seen = last.vacancies.get(&vacancy).copied().unwrap_or(begun);
            (vacancy, seen)
        };
        let vacancies = posts.iter().filter_map(|post| post.vacancy(&pods)).map(dated).collect();
        Ok(Sighting { begun: Some(begun), posts, vacancies })
    }
}
