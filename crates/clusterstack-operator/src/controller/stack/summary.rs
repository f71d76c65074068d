//! What a stack's status says of its releases.

use std::{collections::BTreeSet, sync::Arc};

use reconcile_core::{Applied, Error};

use super::Visit;
use crate::{
    api::{
        ReleaseSummary, StackStatus,
        conditions::{self, note},
    },
    controller::caches::ReleaseView,
    releases::{names::Version, subscription::Subscription},
};

impl Visit<'_> {
    pub(super) fn summarise(
        &self,
        subscription: &Subscription,
        kept: &BTreeSet<&Version>,
        wanted: &BTreeSet<Version>,
        status: &mut StackStatus,
    ) -> Applied {
        let view = |version: &Version| {
            self.pass
                .get(&self.context.caches.releases, &self.release_key(&subscription.stem.at(version.clone())))
        };
        let releases: Vec<_> = kept.iter().map(|version| (*version, view(version))).collect();
        let ready: Vec<_> = releases
            .iter()
            .filter_map(|(_, release)| release.as_ref())
            .filter(|release| release.is_ready && self.agrees_with(release))
            .collect();
        let summary = |(version, release): &(&Version, Option<Arc<ReleaseView>>)| ReleaseSummary {
            name: version.dashed(),
            ready: release.as_ref().is_some_and(|release| release.is_ready),
            message: release.as_ref().map(|release| release.reason.clone()).unwrap_or_default(),
            phase: release.as_ref().map_or("downloading release assets", |release| release.phase).into(),
        };
        status.summary = releases.iter().map(summary).collect();
        status.usable_versions =
            ready.iter().map(|release| release.name.version.to_string()).collect::<Vec<_>>().join(", ");
        status.latest_release = ready
            .last()
            .map(|release| format!("{} | {}", release.name.class(), release.kubernetes))
            .unwrap_or_default();
        let none = Error::transient("NoReleaseReady", "No release is ready");
        let is_available =
            note(&mut status.common, conditions::RELEASE_AVAILABLE, ready.first().ok_or(none)).is_ok();
        let lacking = releases.iter().find(|(version, release)| {
            wanted.contains(version) && release.as_ref().is_none_or(|release| !release.is_ready)
        });
        match lacking {
            Some((version, Some(release))) if !release.reason.is_empty() => Applied::waiting(
                "ReleaseNotReady",
                format!("Release {version}: {}: {}", release.reason, release.message),
            ),
            Some((version, _)) => {
                Applied::waiting("ReleaseNotReady", format!("Release {version} is being installed"))
            }
            None if is_available => {
                Applied::ready("ReleasesReady", format!("Usable versions: {}", status.usable_versions))
            }
            None => Applied::waiting(
                "NoReleaseFound",
                format!("spec.versions is empty, and no release of {} is followed", subscription.stem),
            ),
        }
    }
}
