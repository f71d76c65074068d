//! The leader's work: observe, decide, act.

mod guard;
mod guest_writes;
mod machine;
mod pool;
mod stranded;

use std::sync::Arc;

use reconcile_core::{Applied, Error, Manager};

use crate::cluster::Cluster;

/// Writes that one pass has on their way at once.
const PARALLEL_WRITES: usize = 8;

pub fn register(manager: &mut Manager, cluster: &Arc<Cluster>) {
    manager.reconcile(machine::Machines::new(cluster.clone()));
    manager.reconcile(pool::Pools(cluster.clone()));
    manager.chore(guard::GuardConfiguration(cluster.clone()));
    manager.chore(stranded::StrandedGuests(cluster.clone()));
}

/// However a pass ended, the next comes after `delay` at the latest.
fn again_within(
    result: Result<Applied, Error>,
    delay: Option<std::time::Duration>,
) -> Result<Applied, Error> {
    let Some(delay) = delay else { return result };
    result.map(|applied| applied.recheck_within(delay)).map_err(|error| error.retry_within(delay))
}
