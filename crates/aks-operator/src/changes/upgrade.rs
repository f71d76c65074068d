//! The walk from one Kubernetes version to another.

use reconcile_core::Error;
use serde_json::{Value, json};

use super::{
    Change, Decision, Difference, Situation, Target,
    change::settle_pool_version,
    layout::{Declared, Layout},
};
use crate::{
    api::{Channel, Verb},
    changes::{
        found::{Found, FoundPool, Offer, Offers},
        version::Version,
    },
};

/// The minors by which a pool may lag behind the control plane.
const WIDEST_SKEW: u32 = 3;

pub fn check_region(situation: Situation, offers: &Offers, target: Version) -> Result<(), Error> {
    if offers.regional.iter().any(|version| version.is(target)) {
        return Ok(());
    }
    let mut minors: Vec<_> = offers.regional.iter().map(|version| version.series()).collect();
    minors.sort();
    minors.dedup();
    let near = offers.regional.iter().filter(|version| version.series() == target.series());
    let choices = if minors.contains(&target.series()) { list(near.copied()) } else { list(minors) };
    let message = format!(
        "spec.version is {target}, which {} does not offer; it has {choices}",
        situation.spec.location
    );
    Err(Error::stalled("VersionUnavailable", message))
}

/// The pools that a cluster is created with get its version, and no other may be newer.
pub fn check_first_pins(layout: &Layout, version: Version) -> Result<(), Error> {
    let is_impossible = |pool: &&Declared| {
        pool.pin.is_some_and(|pin| pin.is_past(version) || (pool.is_system() && !version.is(pin)))
    };
    match layout.declared.iter().find(is_impossible) {
        Some(pool) => Err(skew(format!(
            "spec.nodePools[{}].version does not fit a new cluster at {version}",
            pool.spec.name
        ))),
        None => Ok(()),
    }
}

/// An update repeats the version that a failed upgrade asked for, and so needs the pools that it needed.
pub fn resumed(update: Change, found: &Found) -> Change {
    let asked =
        found.body["properties"]["kubernetesVersion"].as_str().and_then(|text| text.parse::<Version>().ok());
    match asked.filter(|asked| {
        *asked > found.version && (found.upgrades_itself || asked.minors_ahead_of(found.version) > 1)
    }) {
        Some(asked) => update.setting("properties/agentPoolProfiles", all_pools_at(found, asked)),
        None => update,
    }
}

fn all_pools_at(found: &Found, version: Version) -> Value {
    let at_version = |pool: &FoundPool| {
        let mut profile = pool.profile.clone();
        profile["orchestratorVersion"] = json!(version.to_string());
        settle_pool_version(&mut profile);
        profile
    };
    found.pools.iter().map(at_version).collect()
}

fn list(versions: impl IntoIterator<Item = Version>) -> String {
    let texts: Vec<_> = versions.into_iter().map(|version| version.to_string()).collect();
    if texts.is_empty() { "none".into() } else { texts.join(", ") }
}

/// The pools that have to catch up, and then the control plane's next step.
pub fn steps(
    situation: Situation,
    layout: &Layout,
    target: Version,
    found: &Found,
    decision: &mut Decision,
) -> Vec<Change> {
    // The spec's channel is set before any upgrade.
    let channel = situation.spec.auto_upgrade.and_then(|channels| channels.channel);
    let upgrades_itself = channel.map_or(found.upgrades_itself, |channel| channel != Channel::None);
    let walk = Walk { layout, target, found, upgrades_itself };
    if let Err(obstacle) = walk.check_pins() {
        decision.obstruct(obstacle);
    }

    let mut managed: Vec<_> = found.pools.iter().filter(|pool| layout.manages(pool)).collect();
    managed.sort_by_key(|pool| !pool.is_system);
    let mut changes: Vec<_> = managed.iter().filter_map(|pool| walk.catch_up(pool)).collect();
    let is_halted = found.state.is_broken() || managed.iter().any(|pool| pool.state.is_broken());
    if is_halted {
        decision.later.extend(changes.drain(..).flat_map(|change| change.differences));
    }
    if found.version >= target {
        return changes;
    }
    let offers = situation.offers.filter(|_| !is_halted);
    let step = offers
        .map(|offers| check_region(situation, offers, target).and_then(|()| walk.next(&offers.upgrades)));
    let mut reached = found.version;
    match step {
        Some(Ok((version, change))) => {
            reached = version;
            changes.push(change);
        }
        Some(Err(obstacle)) => decision.obstruct(obstacle),
        None => {}
    }
    if reached < target {
        decision.later.push(Difference::between("spec.version", target, found.version));
    }
    changes
}

struct Walk<'a> {
    layout: &'a Layout,
    target: Version,
    found: &'a Found,
    upgrades_itself: bool,
}

fn skew(message: String) -> Error {
    Error::stalled("VersionSkew", message)
}

impl Walk<'_> {
    fn check_pins(&self) -> Result<(), Error> {
        // A cluster that is yet to reach x.y may get any of its patches.
        let is_too_new = |pin: Version| {
            pin > self.found.version
                && pin > self.target
                && !(self.found.version < self.target && pin.is(self.target))
        };
        self.layout.declared.iter().try_for_each(|pool| match pool.pin.filter(|pin| is_too_new(*pin)) {
            Some(pin) => Err(skew(format!(
                "spec.nodePools[{}].version is {pin}, which is newer than the cluster; raise spec.version too",
                pool.spec.name
            ))),
            None => Ok(()),
        })
    }

    /// Where a managed pool is to be before the control plane moves on, if it is not there.
    fn goal(&self, pool: &FoundPool) -> Option<Version> {
        let (version, control_plane) = (pool.version?, self.found.version);
        let floor = match self.layout.pin(pool) {
            Some(pin) => pin,
            // Azure brings the pools along by itself, a little later.
            None if self.upgrades_itself => self.target,
            None => control_plane,
        };
        let goal = self.layout.pin(pool).filter(|pin| control_plane.is_past(*pin)).unwrap_or(control_plane);
        (version < floor && version < goal).then_some(goal)
    }

    fn catch_up(&self, pool: &FoundPool) -> Option<Change> {
        let (version, goal) = (pool.version?, self.goal(pool)?);
        let change = Change::new(Verb::Upgrade, Target::Pool(pool.name.clone()))
            .setting("orchestratorVersion", json!(goal.to_string()));
        Some(change.because(
            format!("spec.nodePools[{}].version", pool.name),
            format!("goes from {version} to {goal}"),
        ))
    }

    fn next(&self, offers: &[Offer]) -> Result<(Version, Change), Error> {
        let (current, target) = (self.found.version, self.target);
        let Some(step) = choose(current, target, offers) else {
            let offered = list(offers.iter().map(|offer| offer.version));
            let message = format!(
                "spec.version is {target}, and no upgrade from {current} leads there; Azure offers {offered}"
            );
            return Err(Error::stalled("NoUpgradePath", message));
        };
        let mut change = Change::new(Verb::Upgrade, Target::Cluster)
            .setting("properties/kubernetesVersion", json!(step.to_string()))
            .because("spec.version", format!("goes from {current} to {step}"));
        if self.upgrades_itself || step.minors_ahead_of(current) > 1 {
            self.check_unpinned(step)?;
            change = change.setting("properties/agentPoolProfiles", all_pools_at(self.found, step));
        } else {
            self.found.pools.iter().try_for_each(|pool| self.check_skew(pool, step))?;
        }
        Ok((step, change))
    }

    fn check_skew(&self, pool: &FoundPool, step: Version) -> Result<(), Error> {
        let caught_up = self.goal(pool).filter(|_| self.layout.manages(pool));
        match caught_up.or(pool.version).filter(|version| step.minors_ahead_of(*version) > WIDEST_SKEW) {
            Some(version) => Err(skew(format!(
                "The step to {step} would leave pool {} at {version}, over {WIDEST_SKEW} minors behind; upgrade the pool first",
                pool.name
            ))),
            None => Ok(()),
        }
    }

    fn check_unpinned(&self, step: Version) -> Result<(), Error> {
        match self.found.pools.iter().find(|pool| self.layout.pin(pool).is_some()) {
            Some(pool) => Err(skew(format!(
                "Azure takes the step to {step} only with all pools, as auto-upgrade is on or a minor is skipped; \
                 remove spec.nodePools[{}].version",
                pool.name
            ))),
            None => Ok(()),
        }
    }
}

/// The target if it is offered, and otherwise the shortest step towards it. A preview is taken only
/// if it was asked for.
fn choose(current: Version, target: Version, offers: &[Offer]) -> Option<Version> {
    let offers = || offers.iter().filter(|offer| offer.version > current && !offer.version.is_past(target));
    let direct = offers()
        .filter(|offer| offer.version.is(target))
        .max_by_key(|offer| (!offer.is_preview, offer.version));
    let stops = offers().filter(|offer| !offer.is_preview && offer.version.series() > current.series());
    let nearest = stops.max_by_key(|offer| (std::cmp::Reverse(offer.version.series()), offer.version));
    direct.or(nearest).map(|offer| offer.version)
}
