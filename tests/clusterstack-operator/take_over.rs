//! Objects as the predecessor leaves them.

use testbed::stack_world::API;

use crate::*;

const CAPI: &str = "v1beta1";

/// Applied by the predecessor's field manager, with its label.
async fn leave(world: &World, yaml: &str) -> Result<()> {
    let mut object = testbed::documents(yaml)?.remove(0);
    object["metadata"]["labels"][LABEL] = "owned".into();
    object
        .pointer_mut("/spec/template/metadata/labels")
        .into_iter()
        .for_each(|labels| labels[LABEL] = "owned".into());
    let file = world.workload()?.write("left.json", object.to_string())?.display().to_string();
    world
        .workload()?
        .run("kubectl", &["apply", "--server-side", "--namespace=kube-system", "-f", &file])
        .await
        .map(drop)
}

async fn leave_addon(
    world: &World,
    name: &str,
    draft: &Draft,
    hook: Option<&str>,
    is_applied: bool,
) -> Result<Object> {
    world.pack(draft)?;
    world.connect(&format!("team/{name}"), None).await?;
    let addon = world.put_cluster(&format!("team/{name}"), draft).await?;
    let spec = json!({"clusterRef": {"kind": "Cluster", "namespace": "team", "name": name}, "clusterStack": draft.class(), "version": "v1", "hook": hook.unwrap_or_default()});
    let metadata = json!({"namespace": "team", "name": format!("cluster-addon-{name}"), "finalizers": ["clusteraddon.clusterstack.x-k8s.io"]});
    world
        .cluster
        .apply(&json!({"apiVersion": API, "kind": "ClusterAddon", "metadata": metadata, "spec": spec}))
        .await?;
    let applied = json!({"type": "HelmChartApplied", "status": if is_applied { "True" } else { "False" }, "severity": "Info", "lastTransitionTime": "2025-01-01T00:00:00Z"});
    let resources =
        json!([{"version": "v1", "kind": "ConfigMap", "name": format!("{name}-listed"), "status": "synced"}]);
    addon.patch_status(json!({"ready": is_applied, "conditions": [applied], "resources": resources})).await?;
    Ok(addon)
}

#[tokio::test]
async fn finished_work_is_left_as_it_is_and_unfinished_work_is_done_again() -> Result<()> {
    let mut world = World::prepare(CAPI, testbed::stack_world::open_crds(CAPI), true).await?;
    let webhooks = world.cluster.object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "clusterstack-operator",
    );
    let configuration = webhooks.backup().await?;
    webhooks.delete().await?;
    let stages = json!({INSTALL: applying(&["cni"]), BEFORE: applying(&["cni"])});
    let staged = |version, templates: &[&str]| {
        Draft::new(version, "v1.33.0", CAPI).chart("cni", templates).stages(stages.clone())
    };
    let finished = staged(
        "v1",
        &[&deployment("dns", "dns"), &config_map("key", "{{ randAlpha 9 }}"), &config_map("unlisted", "1")],
    );
    for yaml in [
        deployment("dns", "dns"),
        config_map("key", "theirs"),
        config_map("unlisted", "1"),
        config_map("a-listed", "1"),
    ] {
        leave(&world, &yaml).await?;
    }
    let addon = eventually("the webhooks to be gone", async || {
        leave_addon(&world, "a", &finished, Some(INSTALL), true).await
    })
    .await?;
    let unfinished = simple("v2", CAPI);
    let other = leave_addon(&world, "b", &unfinished, None, false).await?;
    let (code, plan) = world.command(&["plan"]).await?;
    assert!(
        code == Some(1) && plan.contains("create ConfigMap kube-system/cni") && plan.contains("changes: 1,"),
        "{plan}"
    );
    let dns = placed(&world, "Deployment", "dns")?;
    let before = dns.read().await?;
    world.cluster.apply(&configuration).await?;
    world.run().await?;
    assert_eq!(
        wait_class(&addon, &finished.class()).await?["status"]["resources"].as_array().map(Vec::len),
        Some(4)
    );
    wait_class(&other, &unfinished.class()).await?;
    set_spec(&addon, json!({"policy": {"drift": {"mode": "Correct"}}})).await?;
    addon.wait_ready().await?;
    assert_eq!(
        (config_maps(&world).await?, dns.read().await?),
        ("a-listed=1 cni=v2 key=theirs unlisted=1".into(), before.clone())
    );

    // What it never listed is pruned all the same, and the same Deployment is not rolled.
    let next = staged("v3", &[&deployment("dns", "dns")]);
    world.pack(&next)?;
    wait_class(&world.put_cluster("team/a", &next).await?, &next.class()).await?;
    assert_eq!(
        (config_maps(&world).await?, &dns.read().await?["metadata"]["generation"]),
        ("cni=v2".into(), &before["metadata"]["generation"])
    );
    world.finish().await
}
