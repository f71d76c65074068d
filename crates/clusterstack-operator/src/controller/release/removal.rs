//! Deleting a release, with what it alone has applied.

use reconcile_core::{Cleaned, Error, Key, Pass};

use super::{Releases, is_inherited};
use crate::{
    api::{ClusterStackRelease, DeletionPolicy, Id, Policy, ReleaseStatus},
    capi,
    controller::{applier::Applier, users::named},
    objects::{is_labelled, secrets::Secrets},
};

impl Releases {
    pub(super) async fn uninstall(
        &self,
        release: &ClusterStackRelease,
        status: &mut ReleaseStatus,
        pass: &Pass,
    ) -> Result<Cleaned, Error> {
        let (key, context) = (Key::of(release), &self.context);
        let is_used = |key: &Key| !pass.group(&context.caches.clusters, &key.to_string()).is_empty();
        // The cache can hold a deletion up, but only a fresh list lets it go ahead.
        let cached = pass.group(&context.caches.clusters, &key.to_string());
        let users = match &cached[..] {
            [] => context.users(std::slice::from_ref(&key)).await?,
            cached => cached.iter().map(|(_, cluster)| (**cluster).clone()).collect(),
        };
        if !users.is_empty() {
            return Ok(Cleaned::pending("ReleaseInUse", format!("It is used by {}", named(&users)))
                .recheck_within(context.resync_period));
        }
        if release.spec.supply.deletion_policy == DeletionPolicy::Orphan {
            context.disown_provider(pass, release).await?;
            return Ok(Cleaned::gone());
        }
        let policy = Policy::new(&[])?;
        let applier = Applier {
            server: &context.home,
            pass,
            policy: &policy,
            namespace: key.namespace(),
            key: "",
            secrets: &Secrets::default(),
        };
        // The predecessor's inventory may be incomplete, and a restored one is empty.
        if is_inherited(&status.resources)
            && let Ok(obtained) = self.obtain(release, status, pass).await
            && let Ok(manifests) = self.render(release, &obtained, &applier, "").await
        {
            applier.adopt(&mut status.resources, &manifests, "").await?;
        }
        let mut others = pass.list(&context.caches.releases);
        others.retain(|(other, view)| {
            *other != key
                && (!view.is_deleted
                    || view.spec.supply.deletion_policy == DeletionPolicy::Orphan
                    || is_used(other))
        });
        let is_shared = |id: &Id| {
            let lists_it = |other: &Key, theirs: &Id| {
                theirs.matches(id)
                    && (theirs.namespace == id.namespace || other.namespace() == key.namespace())
            };
            others.iter().any(|(other, view)| view.objects.iter().any(|theirs| lists_it(other, theirs)))
        };
        let doomed = status
            .resources
            .iter()
            .filter(|entry| !is_shared(&entry.id))
            .map(|entry| (entry.id.clone(), entry.version.clone()));
        let (classes, rest) = doomed.partition(|(id, _)| id.is(capi::GROUP, &["ClusterClass"]));
        status.ready = false;
        for objects in [classes, rest] {
            applier.remove(&mut status.resources, objects, |_, live| is_labelled(live)).await?;
        }
        Ok(Cleaned::gone())
    }
}
