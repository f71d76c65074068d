use std::{borrow::Cow, fmt::Debug, sync::Arc};

use kube::{Api, Client, Resource, api::ApiResource, runtime::watcher};
use serde::de::DeserializeOwned;

use super::{Availability, Cache, GroupBy};
use crate::{Key, Lean, wake::Hub};

/// Small pages bound the memory of a list, whatever annotations unrelated objects carry.
const PAGE_SIZE: u32 = 50;

/// How much the operator depends on a watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Need {
    /// Nothing is reconciled, and the operator is not ready, until the kind has been listed, or
    /// while it is unreadable.
    Required,
    /// The CRD may be missing and appear later. If it is there, the operator must be able to read it.
    IfServed,
    /// Reconcilers check the [`Availability`] when they need the kind.
    Optional,
}

pub(crate) type OnChange<T> = Box<dyn Fn(&Key, Option<&T>) + Send + Sync>;

/// What to watch and what to keep of it. [`Manager::watch`](crate::Manager::watch) starts it.
///
/// Watch `PartialObjectMeta<K>` for metadata alone, and `DeserializeGuard<K>` for a custom
/// resource, so that one undecodable object cannot stop the rest.
pub struct Watch<K, T> {
    pub(super) api: Api<Lean<K>>,
    pub(super) resource: ApiResource,
    pub(super) config: watcher::Config,
    pub(super) project: Box<dyn Fn(K) -> Option<T> + Send + Sync>,
    group_by: GroupBy<T>,
    /// Every version that will do, the best first. Empty if only `resource`'s will.
    pub(super) versions: Vec<String>,
    pub(crate) on_change: Option<OnChange<T>>,
    pub(crate) need: Need,
}

impl<K, T> Watch<K, T>
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
    T: PartialEq + Send + Sync + 'static,
{
    /// Watches a kind in all namespaces, and keeps what `project` returns. A change that leaves the
    /// projection equal wakes nobody.
    pub fn all(client: &Client, project: impl Fn(K) -> Option<T> + Send + Sync + 'static) -> Self
    where
        K: Resource<DynamicType = ()>,
    {
        Self::new(Api::all(client.clone()), ApiResource::erase::<K>(&()), project)
    }

    /// Like [`all`](Self::all), for one namespace or a kind known only at run time.
    pub fn new(
        api: Api<K>,
        resource: ApiResource,
        project: impl Fn(K) -> Option<T> + Send + Sync + 'static,
    ) -> Self {
        Self {
            api: lean(api, &resource),
            resource,
            config: watcher::Config::default().page_size(PAGE_SIZE),
            project: Box::new(project),
            group_by: Arc::new(|_| Vec::new()),
            versions: Vec::new(),
            on_change: None,
            need: Need::Required,
        }
    }

    /// Watches only objects that match a label selector.
    #[must_use]
    pub fn labels(self, selector: &str) -> Self {
        Self { config: self.config.labels(selector), ..self }
    }

    /// Indexes the items for [`Pass::group`](crate::Pass::group).
    #[must_use]
    pub fn group_by(self, group_by: fn(&T) -> Option<&str>) -> Self {
        Self { group_by: Arc::new(move |item| group_by(item).map(Cow::from).into_iter().collect()), ..self }
    }

    /// Like [`group_by`](Self::group_by), for items that belong to several groups.
    #[must_use]
    pub fn group_by_each(self, groups: fn(&T) -> Vec<String>) -> Self {
        Self { group_by: Arc::new(move |item| groups(item).into_iter().map(Cow::from).collect()), ..self }
    }

    /// Falls back to another version of the kind while the ones named before are not served. `K`
    /// must decode them all.
    #[must_use]
    pub fn or_version(mut self, version: &str) -> Self {
        if self.versions.is_empty() {
            self.versions.push(self.resource.version.clone());
        }
        self.versions.push(version.into());
        self
    }

    /// Moves to the best of the `served` versions. Returns whether that is another one.
    pub(super) fn switch_version(&mut self, served: &[String]) -> bool {
        let best = self.versions.iter().find(|version| served.contains(version));
        let Some(version) = best.filter(|best| **best != self.resource.version) else { return false };
        self.resource.api_version = format!("{}/{version}", self.resource.group);
        self.resource.version = version.clone();
        self.api = lean(self.api.clone(), &self.resource);
        true
    }

    /// The default is [`Need::Required`].
    #[must_use]
    pub fn need(self, need: Need) -> Self {
        Self { need, ..self }
    }

    /// The kind as RBAC and CRD names spell it.
    pub(crate) fn name(&self) -> String {
        qualified_plural(&self.resource)
    }

    pub(crate) fn cache(&self, hub: Hub) -> Cache<T> {
        Cache::new(hub, self.group_by.clone())
    }
}

impl Need {
    /// What keeps the operator from being ready, if anything.
    pub(crate) fn problem(self, kind: &str, availability: &Availability) -> Option<String> {
        match (self, availability) {
            (Self::Optional, _) | (_, Availability::Synced) | (Self::IfServed, Availability::NotServed) => {
                None
            }
            (_, Availability::Loading) => Some(format!("still listing {kind}")),
            (_, Availability::NotServed) => Some(format!(
                "the CRD {kind} is not installed; `crds` prints those that are the operator's own"
            )),
            (_, Availability::Unreadable(cause)) => Some(cause.clone()),
        }
    }
}

fn lean<Any: Resource, K: Resource>(api: Api<Any>, resource: &ApiResource) -> Api<Lean<K>> {
    match api.namespace().map(str::to_owned) {
        Some(namespace) => Api::namespaced_with(api.into_client(), &namespace, resource),
        None => Api::all_with(api.into_client(), resource),
    }
}

pub(crate) fn qualified_plural(resource: &ApiResource) -> String {
    match resource.group.as_str() {
        "" => resource.plural.clone(),
        group => format!("{}.{group}", resource.plural),
    }
}
