//! What one pass over a Machine leaves for the next. All of it can be lost.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Instant,
};

use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use reconcile_core::Error;

use super::{Observed, POLL, setbacks::Setbacks};
use crate::{
    api::{Slot, SlotState, keys},
    controller::{
        caches::{self, Index},
        metrics::Metrics,
    },
    slots::{Tracked, View},
};

#[derive(Default)]
pub(super) struct Memory {
    /// The Machine's UID and group.
    pub identity: (Option<String>, String),
    pub freshness: Freshness,
    /// Whether nothing of the predecessor's was left at the last look.
    pub is_taken_over: bool,
    pub unready_since: BTreeMap<String, Timestamp>,
    pub setbacks: Setbacks,
    /// By the guest's UID.
    granted_at: HashMap<String, Instant>,
}

impl Memory {
    pub fn new(identity: (Option<String>, String)) -> Self {
        Self { identity, ..Self::default() }
    }

    pub fn time_hand_overs(&mut self, metrics: &Metrics, view: &View, stored: &[Slot], next: &[Slot]) {
        let mut running = HashMap::new();
        for slot in next {
            let Some(guest) = &slot.guest else { continue };
            match (slot.state, self.granted_at.remove(&guest.uid)) {
                (SlotState::Used, Some(at)) => metrics.handed_over(&view.group, &slot.type_, at.elapsed()),
                (SlotState::HandingOver, at) if at.is_some() || stored.contains(slot) => {
                    running.insert(guest.uid.clone(), at.unwrap_or_else(Instant::now));
                }
                _ => {}
            }
        }
        self.granted_at = running;
    }
}

/// Whether the cache of pods knows as much as the operator does. A decision on less could grant a
/// slot twice.
#[derive(Default)]
pub(super) enum Freshness {
    /// At first, and after a write whose outcome is not known.
    #[default]
    Unknown,
    /// It must reach this version. That of a write is worth waiting for; that of a list may never come.
    Behind {
        version: u128,
        written_at: Option<Instant>,
    },
    Current,
}

impl Freshness {
    pub fn is_current(&self) -> bool {
        matches!(self, Self::Current)
    }

    pub fn wrote(&mut self, version: &str) {
        let written_at = Some(Instant::now());
        *self = match (&*self, version.parse::<u128>()) {
            (Self::Unknown, _) | (_, Err(_)) => Self::Unknown,
            (Self::Behind { version: earlier, .. }, Ok(version)) => {
                Self::Behind { version: version.max(*earlier), written_at }
            }
            (Self::Current, Ok(version)) => Self::Behind { version, written_at },
        };
    }

    /// The group's pods; `None` if the pass should wait for a watch to catch up.
    pub async fn pods(&mut self, seen: &Observed<'_>) -> Result<Option<Vec<Arc<Tracked>>>, Error> {
        let (cache, group) = (&seen.context.pods, &seen.catalog.group);
        // Read in any case, since that is what brings the pass back.
        let cached = caches::values(Index::Group(group).find(cache, Some(seen.pass)));
        match *self {
            Self::Current => return Ok(Some(cached)),
            Self::Behind { version, .. } if cache.has_reached(&version.to_string()) => {
                *self = Self::Current;
                return Ok(Some(cached));
            }
            Self::Behind { written_at: Some(at), .. } if at.elapsed() < POLL => return Ok(None),
            _ => *self = Self::Unknown,
        }
        if !seen.pass.is_current().await? {
            return Ok(None);
        }
        let (live, version) = seen
            .context
            .list_pods(ListParams::default().limit(200).labels(&format!("{}={group}", keys::GROUP)))
            .await?;
        let live: Vec<_> = live.into_iter().map(Arc::new).collect();
        if versions(&live) == versions(&caches::values(Index::Group(group).find(cache, None))) {
            *self = Self::Current;
        } else if let Some(version) = version.and_then(|version| version.parse().ok()) {
            *self = Self::Behind { version, written_at: None };
        }
        Ok(Some(live))
    }
}

fn versions(pods: &[Arc<Tracked>]) -> HashSet<(&str, &str)> {
    pods.iter().map(|pod| pod.role.life()).map(|life| (life.uid.as_str(), life.version.as_str())).collect()
}
