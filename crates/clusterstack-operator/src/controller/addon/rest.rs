//! Between runs: new values, and drift.

use reconcile_core::{Applied, Error};

use super::visit::{Rendered, Visit};
use crate::{
    api::{
        DriftMode,
        conditions::{self, succeed},
    },
    controller::applier::upkeep::Findings,
    objects::inventory,
    server::UNREACHABLE,
};

impl Visit<'_> {
    pub async fn rest(&mut self) -> Result<Applied, Error> {
        (self.status.target, self.status.hook, self.status.stages) = (None, None, Vec::new());
        self.follow_values().await?;
        self.status.ready = true;
        succeed(&mut self.status.common, conditions::APPLIED);
        let mut applied = Applied::ready(
            "AddonsApplied",
            format!("The add-ons of {} are applied", self.spec.cluster_stack),
        );
        if self.applier.policy.drift == DriftMode::Off {
            self.status.common.remove(conditions::DRIFTED);
        } else {
            if self.checks.time_left(&self.key, self.applier.policy).is_zero() {
                self.check_drift().await?;
            }
            applied = applied.recheck_within(self.checks.time_left(&self.key, self.applier.policy));
        }
        Ok(applied)
    }

    /// A values template may read a status or the time, so its output alone sets nothing off.
    async fn follow_values(&mut self) -> Result<(), Error> {
        let recorded = self.status.inputs.clone().unwrap_or_default();
        if recorded.cluster == self.inputs.digest {
            return Ok(());
        }
        let charts = self.render_all(self.target, "").await?;
        let is_stale = |stage: &String| {
            recorded
                .values
                .get(stage)
                .zip(charts.get(stage))
                .is_some_and(|(values, chart)| *values != chart.values)
        };
        let stale: Vec<_> = charts.iter().filter(|(stage, _)| is_stale(stage)).collect();
        for (stage, chart) in &stale {
            // Until the pruning has worked too, the chart counts as having no known values.
            self.status.inputs.get_or_insert_default().cluster.clear();
            self.note_values(stage, "");
            self.apply_chart(stage, chart).await?;
        }
        self.prune(&charts, |entry| is_stale(&entry.stage)).await?;
        for (stage, chart) in stale {
            self.note_values(stage, &chart.values);
        }
        self.status.inputs.get_or_insert_default().cluster.clone_from(&self.inputs.digest);
        Ok(())
    }

    /// A template that reads a label or a status renders differently without being random, so such
    /// objects are compared with what is rendered now. A second render tells the two kinds apart.
    async fn follow_template(&mut self, stage: &str, chart: &Rendered) -> Result<(), Error> {
        let recorded = self.status.inputs.as_ref().and_then(|inputs| inputs.values.get(stage));
        if recorded.is_none_or(|values| *values == chart.values) {
            return Ok(());
        }
        let twin = self.render(self.target, stage, "twin").await?;
        for manifest in &chart.manifests {
            let is_listed = inventory::find(&self.status.resources, &manifest.id)
                .is_some_and(|entry| entry.stage == stage);
            if is_listed && twin.manifests.iter().any(|twin| twin.json == manifest.json) {
                inventory::enter(&mut self.status.resources, manifest, stage)
                    .succeed(self.applier.digest(manifest));
            }
        }
        Ok(())
    }

    async fn check_drift(&mut self) -> Result<(), Error> {
        let mut findings = Findings::default();
        for (stage, chart) in self.render_all(self.target, "").await? {
            self.follow_template(&stage, &chart).await?;
            match self
                .applier
                .keep_up(&mut self.status.resources, &chart.manifests, &stage, false, &mut findings)
                .await
            {
                Err(error) if error.reason() == UNREACHABLE => return Err(error),
                Err(error) => self.applier.pass.warn("DriftNotCorrected", error.message()),
                Ok(()) => {}
            }
        }
        self.applier.report(&findings, &mut self.status.common);
        self.checks.note(&self.key, self.applier.policy);
        Ok(())
    }
}
