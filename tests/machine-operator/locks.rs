//! The Lease and the ConfigMap that is locked with it.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};
use testbed::{Harness, Object, Trouble, fleet::Fleet, machine_world::World};

pub const LOCK: &str = "keelson/c402a1f6.imperator.tenzen-y.io";
pub const LEADER: &str = "control-plane.alpha.kubernetes.io/leader";

async fn wait_renewed_after(lease: &Object, map: &Object, moment: Timestamp) -> Result<()> {
    let is_later = |record: &Value| {
        record["renewTime"].as_str().and_then(|time| time.parse().ok()).is_some_and(|at| moment < at)
    };
    lease.wait("to be renewed", |lease| is_later(&lease["spec"])).await?;
    map.wait("to be renewed", |map| {
        let record = map["metadata"]["annotations"][LEADER].as_str().unwrap_or_default();
        serde_json::from_str(record).is_ok_and(|record| is_later(&record))
    })
    .await
    .map(drop)
}

#[tokio::test]
async fn a_leader_outlasts_a_slow_api_server_and_changes_to_its_locks_but_not_a_rival() -> Result<()> {
    let mut world = World::set_up().await?;
    let mut leader = world.launch(&[]).await?;
    leader.wait_idle().await?;
    let (cluster, traffic) = (&world.cluster, &world.operator.traffic);
    let lease = cluster.object("coordination.k8s.io/v1", "Lease", LOCK);
    let map = cluster.object("v1", "ConfigMap", LOCK);

    for lock in [&lease, &map] {
        lock.annotate("note", "kept").await?;
        wait_renewed_after(&lease, &map, Timestamp::now()).await?;
        assert_eq!(lock.read().await?["metadata"]["annotations"]["note"], "kept");
        lock.delete().await?;
        wait_renewed_after(&lease, &map, Timestamp::now()).await?;
    }

    wait_renewed_after(&lease, &map, Timestamp::now()).await?;
    let mut renewals = 0;
    traffic.disturb(move |call| {
        let is_renewal = call.path.contains("/leases");
        renewals += usize::from(is_renewal);
        Some(if is_renewal && renewals == 2 {
            Trouble::Throttle
        } else {
            Trouble::Delay(Duration::from_millis(2500))
        })
    });
    wait_renewed_after(&lease, &map, Timestamp::now() + Duration::from_secs(11)).await?;
    traffic.heal();

    lease.patch(json!({"spec": {"holderIdentity": "rival"}})).await?;
    assert_eq!(leader.wait_exit().await?.code(), Some(1));
    assert!(leader.log().contains("another replica took the Lease"), "{}", leader.log());
    assert_eq!(lease.read().await?["spec"]["holderIdentity"], "rival");
    Ok(())
}
