//! The caches that the controllers and the webhooks share.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::{
    api::{core::v1::Namespace, scheduling::v1::PriorityClass},
    jiff::{SignedDuration, Timestamp},
};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, ListParams},
    core::{DeserializeGuard, PartialObjectMeta},
};
use parking_lot::Mutex;
use reconcile_core::{Cache, Condition, Key, Lean, Manager, Pass, Recorder, Watch};

use crate::{
    Settings,
    api::{self, Labels, Machine, MachineNodePool, Member, Pod, TypeRef, keys},
    guests::Supply,
    metrics::Metrics,
    nodes::{Node, Nodes, Pool},
    sizes::Catalog,
    slots::{Role, Tracked},
};

/// A preempted reservation is gone in a second, which can be before the ledger's next write.
const PREEMPTIONS_KEPT_FOR: SignedDuration = SignedDuration::from_secs(120);

pub struct Cluster {
    pub client: Client,
    pub recorder: Recorder,
    pub settings: Settings,
    pub metrics: Metrics,
    /// Like the stocks and the pools, grouped by [`Index`].
    pub catalogs: Cache<Catalog>,
    /// Apart from `catalogs`, so that one Machine's status does not wake every other Machine.
    pub stocks: Cache<Stock>,
    pub pools: Cache<PoolRecord>,
    /// Grouped by their annotation.
    pub nodes: Cache<Node>,
    /// Grouped by their label.
    pub pods: Cache<Tracked>,
    /// The namespaces that have opted in.
    pub tenants: Cache<Labels>,
    pub priority_classes: Cache<()>,
    preemptions: Arc<Mutex<BTreeMap<String, Timestamp>>>,
}

/// What Machines and pools are found by, so that no work on one grows with the number of the others.
pub enum Index<'a> {
    Group(&'a str),
    Node(&'a str),
    /// The UID of a pool's controller.
    Owner(&'a str),
}

impl Index<'_> {
    fn name(&self) -> String {
        match self {
            Self::Group(group) => format!("group {group}"),
            Self::Node(node) => format!("node {node}"),
            Self::Owner(uid) => format!("owner {uid}"),
        }
    }

    fn of(group: &str, members: &[Member]) -> impl Iterator<Item = String> {
        members.iter().map(|member| Index::Node(&member.name).name()).chain([Index::Group(group).name()])
    }

    /// With a pass, a change to what is found brings that back.
    pub fn find<T>(&self, cache: &Cache<T>, pass: Option<&Pass>) -> Vec<(Key, Arc<T>)> {
        pass.map_or_else(|| cache.group(&self.name()), |pass| pass.group(cache, &self.name()))
    }
}

/// What the webhooks need of a Machine's status.
#[derive(Default, PartialEq)]
pub struct Stock {
    pub supplies: BTreeMap<String, Supply>,
    /// Those that the ledger names.
    pub nodes: BTreeSet<String>,
}

#[derive(PartialEq)]
pub struct PoolRecord {
    pub pool: Arc<Pool>,
    pub types: Vec<TypeRef>,
    pub group_label: Option<String>,
    /// The UID of its controller.
    pub owner: Option<String>,
    /// Its Ready condition, if that describes its present spec.
    pub ready: Option<Condition>,
    pub is_stalled: bool,
}

impl Cluster {
    pub fn watch(manager: &mut Manager, settings: Settings) -> Self {
        let (client, preemptions) = (manager.client(), Arc::<Mutex<_>>::default());
        let (core_namespace, seen) = (settings.core_namespace.clone(), preemptions.clone());
        let pods = Watch::all(&client, move |pod: Pod| {
            Tracked::of(&pod, &core_namespace).inspect(|pod| note_preemption(&mut seen.lock(), pod))
        });
        let tenants =
            Watch::all(&client, |namespace: PartialObjectMeta<Namespace>| namespace.metadata.labels);
        let nodes = Watch::all(&client, |node: api::Node| Some(Node::from(node)));
        let catalogs = Watch::all(&client, |machine: DeserializeGuard<Machine>| {
            machine.0.ok().map(|machine| Catalog::read(&machine))
        });
        let stocks =
            Watch::all(&client, |machine: DeserializeGuard<Machine>| machine.0.ok().map(Stock::from));
        let pools = Watch::all(&client, |pool: DeserializeGuard<MachineNodePool>| {
            pool.0.ok().map(|pool| PoolRecord::from(&pool))
        });
        Self {
            catalogs: manager.watch(
                catalogs.group_by_each(|catalog| Index::of(&catalog.group, &catalog.listed).collect()),
            ),
            stocks: manager
                .watch(stocks.group_by_each(|stock| {
                    stock.nodes.iter().map(|node| Index::Node(node).name()).collect()
                })),
            pools: manager.watch(pools.group_by_each(|PoolRecord { pool, owner, .. }| {
                Index::of(&pool.group, &pool.members)
                    .chain(owner.iter().map(|uid| Index::Owner(uid).name()))
                    .collect()
            })),
            nodes: manager.watch(nodes.group_by(|node| node.group.as_deref())),
            pods: manager.watch(pods.labels(&tracked_pods()).group_by(|pod| Some(&pod.group))),
            tenants: manager.watch(tenants.labels(&format!("{}={}", keys::OPT_IN, keys::OPTED_IN))),
            priority_classes: manager
                .watch(Watch::all(&client, |_: PartialObjectMeta<PriorityClass>| Some(()))),
            recorder: manager.recorder(),
            metrics: Metrics::register(manager.registry()),
            client,
            settings,
            preemptions,
        }
    }

    /// The Machines that could clash with this one, among which it may be.
    pub fn rivals(&self, catalog: &Catalog, pass: Option<&Pass>) -> Vec<Arc<Catalog>> {
        let of_group = |group: &String| values(Index::Group(group).find(&self.catalogs, pass));
        catalog.rival_groups().iter().flat_map(of_group).collect()
    }

    /// The Machines that decide which one serves a group.
    pub fn contenders(&self, group: &str, pass: Option<&Pass>) -> Vec<Arc<Catalog>> {
        let own = values(Index::Group(group).find(&self.catalogs, pass));
        own.iter().flat_map(|catalog| self.rivals(catalog, pass)).collect()
    }

    /// The pools of a group, and of the groups that `nodes` are annotated for.
    pub fn pools_around(&self, group: &str, nodes: &Nodes, pass: Option<&Pass>) -> Vec<Arc<Pool>> {
        let groups: BTreeSet<_> =
            nodes.values().filter_map(|node| node.group.as_deref()).chain([group]).collect();
        groups.into_iter().flat_map(|group| pools(Index::Group(group).find(&self.pools, pass))).collect()
    }

    pub fn preemptions(&self) -> BTreeMap<String, Timestamp> {
        self.preemptions.lock().clone()
    }

    /// The pods of one namespace, or of all.
    pub fn pod_api(&self, namespace: Option<&str>) -> Api<Lean<Pod>> {
        let (client, resource) = (self.client.clone(), ApiResource::erase::<Pod>(&()));
        match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        }
    }

    /// Guests and reservations as the API server has them now, and the list's resource version.
    pub async fn list_pods(&self, params: ListParams) -> kube::Result<(Vec<Tracked>, Option<String>)> {
        let labels = params.label_selector.iter().fold(tracked_pods(), |roles, own| format!("{roles},{own}"));
        Lean::list(&self.pod_api(None), params.labels(&labels), |pod| {
            Tracked::of(&pod, &self.settings.core_namespace)
        })
        .await
    }
}

fn tracked_pods() -> String {
    format!("{} in ({},{})", keys::ROLE, keys::GUEST, keys::RESERVATION)
}

fn note_preemption(seen: &mut BTreeMap<String, Timestamp>, pod: &Tracked) {
    let now = Timestamp::now();
    seen.retain(|_, at| now.duration_since(*at) < PREEMPTIONS_KEPT_FOR);
    match &pod.role {
        Role::Guest(guest) if guest.life.is_preempted => seen.insert(guest.life.uid.clone(), now),
        Role::Reservation(pod) if pod.life.is_preempted => seen.insert(pod.life.name.clone(), now),
        // Its successor must not be taken for it.
        Role::Reservation(pod) => seen.remove(&pod.life.name),
        Role::Guest(_) => None,
    };
}

pub fn values<T>(items: Vec<(Key, Arc<T>)>) -> Vec<Arc<T>> {
    items.into_iter().map(|(_, item)| item).collect()
}

pub fn pools(records: Vec<(Key, Arc<PoolRecord>)>) -> Vec<Arc<Pool>> {
    records.iter().map(|(_, record)| record.pool.clone()).collect()
}

pub fn by_name(nodes: impl IntoIterator<Item = Arc<Node>>) -> Nodes {
    nodes.into_iter().map(|node| (node.name.clone(), node)).collect()
}

impl From<Machine> for Stock {
    fn from(machine: Machine) -> Self {
        let (status, mut stock) = (machine.status.unwrap_or_default(), Self::default());
        for size in status.available_machines {
            stock.supplies.entry(size.name).or_default().reserved = size.usage.unwrap_or_default().reserved;
        }
        for slot in status.slots {
            stock.nodes.extend(slot.node);
            if let Some(guest) = slot.guest {
                *stock.supplies.entry(slot.type_).or_default().held.entry(guest.namespace).or_default() += 1;
            }
        }
        stock
    }
}

impl From<&MachineNodePool> for PoolRecord {
    fn from(pool: &MachineNodePool) -> Self {
        let condition = |type_| pool.status.as_ref()?.common.condition(type_);
        let controller = pool.owner_references().iter().find(|owner| owner.controller == Some(true));
        Self {
            pool: Arc::new(pool.into()),
            types: pool.spec.machine_type_stock.clone(),
            group_label: pool.labels().get(keys::GROUP).cloned(),
            owner: controller.map(|owner| owner.uid.clone()),
            is_stalled: condition("Stalled").is_some_and(Condition::holds),
            ready: condition("Ready")
                .filter(|ready| ready.observed_generation == pool.metadata.generation)
                .cloned(),
        }
    }
}
