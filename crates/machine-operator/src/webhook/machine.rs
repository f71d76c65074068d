use std::sync::Arc;

use kube::{
    Api,
    api::ListParams,
    core::{DeserializeGuard, admission::Operation},
};

use super::{Allowed, Request, Verdict, believable, decode, unreadable};
use crate::{
    api::{self, Machine, MachineNodePool},
    cluster::{self, Cluster},
    nodes::{Node, Pool},
    sizes::{Catalog, Surroundings, review},
    syntax,
};

/// A node that is not cached may have just joined, but each look costs a request.
const MOST_NODE_LOOKUPS: usize = 20;

pub(super) struct Validator(pub Arc<Cluster>);

impl Validator {
    pub async fn judge(&self, request: &Request) -> Verdict {
        let old = request.old_object.as_ref();
        // A stored Machine that cannot be read can still be let go of, and labelled.
        let is_same = |old| request.object.as_ref().is_some_and(|new| essence(new) == essence(old));
        if !matches!(request.operation, Operation::Create | Operation::Update) || old.is_some_and(is_same) {
            return Ok(Allowed::default());
        }
        let new = Catalog::read(&decode::<Machine>(request.object.as_ref())?.0);
        let old = decode::<Machine>(old).ok().map(|(old, _)| Catalog::read(&old));
        let review = review(&new, old.as_ref(), &self.surroundings(&new).await?);
        if review.faults.is_empty() {
            return Ok(Allowed { warnings: review.warnings, ..Allowed::default() });
        }
        Err(review
            .faults
            .iter()
            .fold("the Machine is invalid:".into(), |text, fault| format!("{text}\n* {fault}")))
    }

    /// Machines and pools are read live, since one `kubectl apply` can send several within a cache's lag.
    async fn surroundings(&self, new: &Catalog) -> Result<Surroundings, String> {
        let (client, all) = (&self.0.client, ListParams::default());
        let machines =
            Api::<DeserializeGuard<Machine>>::all(client.clone()).list(&all).await.map_err(unreadable)?;
        let pools = Api::<DeserializeGuard<MachineNodePool>>::all(client.clone())
            .list(&all)
            .await
            .map_err(unreadable)?;
        let mut nodes = cluster::by_name(cluster::values(believable(&self.0.nodes)?.list()));
        let unknown = new
            .listed
            .iter()
            .map(|member| &member.name)
            .filter(|name| !nodes.contains_key(*name) && syntax::is_dns_subdomain(name));
        for name in unknown.take(MOST_NODE_LOOKUPS).collect::<Vec<_>>() {
            let live = Api::<api::Node>::all(client.clone()).get_opt(name).await.map_err(unreadable)?;
            nodes.extend(live.map(|node| (name.clone(), Arc::new(Node::from(node)))));
        }
        Ok(Surroundings {
            machines: machines
                .into_iter()
                .filter_map(|machine| Some(Arc::new(Catalog::read(&machine.0.ok()?))))
                .collect(),
            pools: pools.into_iter().filter_map(|pool| Some(Arc::new(Pool::from(&pool.0.ok()?)))).collect(),
            nodes,
        })
    }
}

/// All that a fault can lie in.
fn essence(machine: &kube::api::DynamicObject) -> (Option<&String>, Option<&serde_json::Value>) {
    (
        machine.metadata.labels.as_ref().and_then(|labels| labels.get(api::keys::GROUP)),
        machine.data.get("spec"),
    )
}
