//! Takes one list of stages to the target.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use reconcile_core::{Applied, Error};

use super::visit::{Rendered, Renders, Visit};
use crate::{
    api::{
        Hook, Id, Phase, Resource, StageStatus,
        conditions::{self, fail, note},
    },
    controller::supply::Obtained,
    objects::{Manifest, inventory},
    stages::{Action, Stage},
};

pub fn renders(chart: &Rendered, id: &Id) -> bool {
    chart.manifests.iter().any(|manifest| manifest.id.matches(id))
}

impl Visit<'_> {
    /// Returns what the run waits for, or nothing once it is through.
    pub async fn run(&mut self, hook: Hook, previous: Option<&Obtained>) -> Result<Option<Applied>, Error> {
        let list = self.stages.of(hook);
        if list.is_empty() && hook == Hook::AfterClusterUpgrade {
            return Ok(None);
        }
        self.status.ready = false;
        // Whatever is wrong with any chart shows before the first write.
        let (applied, mut deleted) = (self.render_all(self.target, "").await?, Renders::new());
        for stage in list.iter().filter(|stage| stage.action == Action::Delete) {
            let has_it = |release: &&Obtained| release.release.layout.has_chart(&stage.name);
            let chart = match [self.target].into_iter().chain(previous).find(has_it) {
                // The release before cannot be had any more, and the inventory stands in.
                None if previous.is_none() && !self.spec.cluster_stack.is_empty() => {
                    Rendered { manifests: Vec::new(), values: String::new() }
                }
                release => self.render(release.unwrap_or(self.target), &stage.name, "").await?,
            };
            deleted.insert(stage.name.clone(), chart);
        }
        self.begin(hook, list);
        for (index, stage) in list.iter().enumerate() {
            let charts = if stage.action == Action::Apply { &applied } else { &deleted };
            if let Some(chart) = charts.get(&stage.name)
                && let Some(waiting) = self.advance(list, index, chart, &applied).await?
            {
                return Ok(Some(waiting));
            }
        }
        self.status.common.remove(conditions::EVALUATED);
        if hook != Hook::AfterClusterUpgrade {
            self.catch_up(&applied, list).await?;
            self.prune(&applied, |_| true).await?;
            self.rebase(&applied, list);
        }
        // The next pass looks at values that have changed during the run.
        self.status.inputs.get_or_insert_default().cluster.clear();
        self.checks.note(&self.key, self.applier.policy);
        self.status.common.remove(conditions::DRIFTED);
        self.applier.pass.record(self.status).await?;
        Ok(None)
    }

    /// Progress counts only for the same target, hook and stages.
    fn begin(&mut self, hook: Hook, list: &[Stage]) {
        let (status, target) = (&mut *self.status, Some(self.cluster.class.name.class()));
        let is_same = status
            .stages
            .iter()
            .map(|stage| (&stage.name, stage.action.as_str()))
            .eq(list.iter().map(|stage| (&stage.name, stage.action.name())));
        if !is_same || status.target != target || status.hook != Some(hook) {
            if status.target != target {
                // What an abandoned run has touched is applied again, whether or not this list has it.
                let touched = status
                    .stages
                    .iter()
                    .filter(|stage| !matches!(stage.phase, Phase::Pending | Phase::WaitingForPreCondition));
                let values = &mut status.inputs.get_or_insert_default().values;
                values.extend(touched.map(|stage| (stage.name.clone(), String::new())));
            }
            let pending = |stage: &Stage| StageStatus {
                name: stage.name.clone(),
                action: stage.action.name().into(),
                ..StageStatus::default()
            };
            (status.target, status.hook, status.stages) =
                (target, Some(hook), list.iter().map(pending).collect());
            status.common.set(
                conditions::APPLIED,
                false,
                "ObjectsApplyingOngoing",
                &format!("The stages of {hook} are running"),
            );
        }
    }

    async fn advance(
        &mut self,
        list: &[Stage],
        index: usize,
        chart: &Rendered,
        applied: &Renders,
    ) -> Result<Option<Applied>, Error> {
        let Some(stage) = list.get(index) else { return Ok(None) };
        while let Some(phase) = self.status.stages.get(index).map(|status| status.phase) {
            let (obstacle, next) = match phase {
                Phase::Pending => (None, Phase::WaitingForPreCondition),
                Phase::WaitingForPreCondition => {
                    (self.condition(stage, stage.before(), "Pre").await?, Phase::ApplyingOrDeleting)
                }
                Phase::ApplyingOrDeleting if stage.action == Action::Delete => {
                    self.delete_chart(&stage.name, chart).await?;
                    (None, Phase::WaitingForPostCondition)
                }
                Phase::ApplyingOrDeleting => {
                    self.apply_chart(&stage.name, chart).await?;
                    self.note_values(&stage.name, &chart.values);
                    (None, Phase::WaitingForPostCondition)
                }
                Phase::WaitingForPostCondition => match self.condition(stage, stage.after(), "Post").await? {
                    None => (self.gate(list, index, applied).await?, Phase::Done),
                    obstacle => (obstacle, Phase::Done),
                },
                Phase::Done => break,
            };
            if let Some(obstacle) = obstacle {
                return self.hold(index, obstacle).map(Some);
            }
            if let Some(status) = self.status.stages.get_mut(index) {
                let waits = matches!(next, Phase::WaitingForPreCondition | Phase::WaitingForPostCondition);
                (status.phase, status.since) = (next, waits.then(|| Time(Timestamp::now())));
            }
        }
        Ok(None)
    }

    pub async fn apply_chart(&mut self, stage: &str, chart: &Rendered) -> Result<(), Error> {
        inventory::enter_all(&mut self.status.resources, &chart.manifests, stage);
        self.applier.pass.record(self.status).await?;
        let applied = self.applier.apply(&mut self.status.resources, &chart.manifests, stage).await;
        applied.map_err(|error| fail(&mut self.status.common, conditions::APPLIED, error))
    }

    pub fn note_values(&mut self, stage: &str, digest: &str) {
        self.status.inputs.get_or_insert_default().values.insert(stage.into(), digest.into());
    }

    /// Values that changed during a run may have renamed an object. The new one comes before the old one goes.
    async fn catch_up(&mut self, charts: &Renders, list: &[Stage]) -> Result<(), Error> {
        for (stage, chart) in charts {
            let last = list.iter().rfind(|listed| listed.name == *stage);
            let is_new =
                |manifest: &Manifest| inventory::find(&self.status.resources, &manifest.id).is_none();
            if last.is_some_and(|last| last.action == Action::Apply) && chart.manifests.iter().any(is_new) {
                self.apply_chart(stage, chart).await?;
                self.note_values(stage, &chart.values);
            }
        }
        Ok(())
    }

    async fn delete_chart(&mut self, stage: &str, chart: &Rendered) -> Result<(), Error> {
        self.applier.pass.record(self.status).await?;
        let rendered =
            chart.manifests.iter().rev().map(|manifest| (manifest.id.clone(), manifest.version.clone()));
        let listed = self
            .status
            .resources
            .iter()
            .rev()
            .filter(|entry| chart.manifests.is_empty() && entry.stage == stage);
        let doomed = rendered.chain(listed.map(|entry| (entry.id.clone(), entry.version.clone()))).collect();
        let deleted = self.applier.remove(&mut self.status.resources, doomed, |_, _| true).await;
        note(&mut self.status.common, conditions::DELETED, deleted)?;
        self.status.inputs.get_or_insert_default().values.remove(stage);
        Ok(())
    }

    /// Of the entries that `is_meant` picks, deletes those that no chart renders.
    pub async fn prune(
        &mut self,
        charts: &Renders,
        is_meant: impl Fn(&Resource) -> bool,
    ) -> Result<(), Error> {
        let dropped = self
            .status
            .resources
            .iter()
            .rev()
            .filter(|entry| is_meant(entry) && !charts.values().any(|chart| renders(chart, &entry.id)));
        let doomed: Vec<_> = dropped.map(|entry| (entry.id.clone(), entry.version.clone())).collect();
        let pruned = self.applier.remove(&mut self.status.resources, doomed, inventory::may_prune).await;
        pruned.map_err(|error| fail(&mut self.status.common, conditions::DELETED, error))?;
        self.status.common.remove(conditions::DELETED);
        Ok(())
    }

    /// What the list did not apply stays as it is, and now counts as part of the target's charts.
    fn rebase(&mut self, charts: &Renders, list: &[Stage]) {
        for entry in &mut self.status.resources {
            if !charts.get(&entry.stage).is_some_and(|chart| renders(chart, &entry.id)) {
                entry.stage = charts
                    .iter()
                    .find(|(_, chart)| renders(chart, &entry.id))
                    .map(|(stage, _)| stage.clone())
                    .unwrap_or_default();
            }
        }
        let recorded = std::mem::take(&mut self.status.inputs.get_or_insert_default().values);
        for (stage, chart) in charts {
            let is_listed = list.iter().any(|listed| listed.name == *stage);
            let is_there = self.status.resources.iter().any(|entry| entry.stage == *stage);
            match recorded.get(stage) {
                Some(values) if is_listed || values.is_empty() => self.note_values(stage, values),
                // A change to the cluster's own values is still to be followed.
                Some(values) if is_there => {
                    let (template, _) = chart.values.split_once(':').unwrap_or_default();
                    let (_, overrides) = values.split_once(':').unwrap_or_default();
                    self.note_values(stage, &format!("{template}:{overrides}"));
                }
                None if is_there => self.note_values(stage, &chart.values),
                _ => {}
            }
        }
    }
}
