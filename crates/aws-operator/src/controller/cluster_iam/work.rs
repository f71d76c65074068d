//! A pass over a cluster whose roles are looked after.

use std::time::Duration;

use reconcile_core::Error;

use super::{record::Record, site::Site, visit::Visit};
use crate::{
    api::{AnchorStatus, ClusterIamStatus, ProfileName},
    aws::Client,
    capi::{Kind, NoAnchor, identity::Chain},
    controller::caches::Index,
    names::{Account, is_object_name, partition_of},
    roles::{
        Outcome,
        brief::Brief,
        holds::{Holds, left_behind},
        ledger::Ledger,
        phase::{Phase, grace_left},
        users::Users,
        verdict::{Progress, Verdict},
    },
};

impl Visit<'_> {
    pub async fn work(
        &mut self,
        mut record: Record,
        status: &mut ClusterIamStatus,
    ) -> Result<Verdict, Error> {
        if let Some(verdict) = self.await_restore(&record) {
            return Ok(verdict);
        }
        let mut ledger = Ledger::default();
        self.release_anchors(&mut ledger, status).await?;
        let Some(access) = status.anchor.clone() else {
            return self.do_without_anchor(&mut record, status).await.map(|verdict| ledger.hasten(verdict));
        };
        self.read_control_plane(&mut ledger).await?;
        let chain = self.view.chain(&access.identity_ref, self.family.key.namespace());
        let mut brief = self.brief(&record, status, chain.as_ref().ok())?;
        let tended = self.tend(&mut brief, chain, &access, &mut record, &mut ledger, status).await;
        let reported = std::mem::take(&mut status.roles);
        status.roles = ledger.statuses(&brief.roster, &self.family, &reported);
        let in_use = ledger
            .outcomes()
            .filter_map(|outcome| if let Outcome::InUse(message) = outcome { Some(message) } else { None });

        if self.phase == Phase::Teardown && tended.is_ok() && ledger.outcomes().all(Outcome::is_final) {
            let verdict = self.finish(&mut record, status).await?;
            in_use.for_each(|message| self.pass.warn("RoleInUse", message));
            return Ok(verdict);
        }
        in_use.for_each(|message| self.pass.notice("RoleInUse", message));
        brief.roster.notices.iter().for_each(|(reason, message)| self.pass.notice(reason, message));
        let released = if self.phase == Phase::Teardown {
            Ok(())
        } else {
            self.release_idle(&brief, &record, &ledger, status).await
        };
        let standing = tended.and(released).and(brief.refusal.clone().map_or(Ok(()), Err));
        match (ledger.verdict(standing)?, self.family.anchor()) {
            (verdict, Err(cause)) if self.phase == Phase::Live => {
                Ok(self.no_anchor(cause).recheck_within(verdict.recheck))
            }
            (verdict, _) if verdict.progress == Progress::Ready && self.phase == Phase::Teardown => {
                Ok(Verdict::new(Progress::Waiting, "TearingDown", "Some roles cannot be let go yet")
                    .recheck_within(verdict.recheck))
            }
            (verdict, _) => Ok(verdict),
        }
    }

    /// Roles derived from half of a cluster's objects would be narrowed or deleted.
    fn await_restore(&self, record: &Record) -> Option<Verdict> {
        let left = record
            .inventory
            .restoring(&self.iam.metadata, self.now)
            .filter(|_| !self.family.is_cluster_leaving())?;
        let is_watched = |id: &&String| {
            self.context.caches.members.keys().any(|kind| id.split('/').next() == Some(kind.name()))
        };
        let mut recorded = record.inventory.objects.iter().filter(is_watched);
        let missing = recorded.find(|id| !self.members().any(|member| member.to_string() == **id))?;
        let message =
            format!("This ClusterIAM was restored or moved, and waits up to 10 minutes for {missing}");
        Some(Verdict::new(Progress::Short, "Restoring", message).recheck_within(left))
    }

    /// An anchor that is deleted under a live Cluster takes no role with it.
    async fn release_anchors(&self, ledger: &mut Ledger, status: &mut ClusterIamStatus) -> Result<(), Error> {
        let anchors = self
            .members()
            .filter(|member| member.anchor.is_some() && member.is_deleted() && member.is_held());
        for anchor in anchors.filter(|_| self.phase == Phase::Live) {
            if let Some(left) = grace_left(anchor, self.now) {
                ledger.recheck_within(left);
                continue;
            }
            self.effects.record_status(status).await?;
            self.effects.release([anchor]).await?;
        }
        Ok(())
    }

    /// With no way to an account, holding a deleted object would hold it for ever.
    async fn do_without_anchor(
        &self,
        record: &mut Record,
        status: &mut ClusterIamStatus,
    ) -> Result<Verdict, Error> {
        let is_teardown = self.phase == Phase::Teardown;
        for member in self.members().filter(|member| {
            member.is_held() && member.anchor.is_none() && (is_teardown || member.is_deleted())
        }) {
            self.effects.release([member]).await?;
            left_behind(member).into_iter().for_each(|message| self.pass.warn("RoleLeftBehind", message));
        }
        if !is_teardown {
            return Ok(self.no_anchor(self.family.anchor().err().unwrap_or(NoAnchor::None)));
        }
        let left = record.inventory.holdings();
        if !left.is_empty() {
            self.pass.warn(
                "RoleLeftBehind",
                format!("With no identity to delete them, these stay: {}", left.join(", ")),
            );
        }
        self.finish(record, status).await
    }

    fn no_anchor(&self, cause: NoAnchor) -> Verdict {
        let message = match cause {
            NoAnchor::None => "The Cluster has no AWSCluster or AWSManagedControlPlane",
            NoAnchor::Several => {
                "Several AWSClusters or AWSManagedControlPlanes name the Cluster, and it refers to none"
            }
        };
        Verdict::new(Progress::Short, "AnchorNotFound", message)
    }

    async fn read_control_plane(&mut self, ledger: &mut Ledger) -> Result<(), Error> {
        let is_needed = self.iam.spec.profile == ProfileName::Standard
            && self.phase == Phase::Live
            && self.family.eks().is_none();
        let Some(cluster) = self.family.cluster.clone().filter(|_| is_needed) else { return Ok(()) };
        let Some(reference) = cluster.control_plane.as_ref().filter(|to| is_object_name(&to.name)) else {
            return Ok(());
        };
        // A new machine is the sign that the control plane has a new template.
        self.view.members(&[Kind::Machine], &Index::ControlPlaneOf(&cluster.key));
        let Some(control_plane) = self.context.live.control_plane(cluster.key.namespace(), reference).await?
        else {
            let age = Duration::try_from(self.now.duration_since(cluster.created)).unwrap_or_default();
            ledger.recheck_within(age.max(Duration::from_secs(1)));
            return Ok(());
        };
        let template = control_plane.machine_template();
        self.family.admit(template.as_ref().and_then(|to| self.view.find(cluster.key.namespace(), to)));
        self.family.control_plane_template = template;
        Ok(())
    }

    fn brief(
        &self,
        record: &Record,
        status: &ClusterIamStatus,
        chain: Option<&Chain>,
    ) -> Result<Brief, Error> {
        let rails = chain.map(|chain| &chain.rails);
        Brief::new(
            self.context.flags,
            &self.family,
            &self.iam.spec,
            &record.inventory,
            &status.roles,
            rails,
            self.phase,
        )
    }

    /// Everything that involves AWS.
    async fn tend(
        &self,
        brief: &mut Brief,
        chain: Result<Chain, Error>,
        access: &AnchorStatus,
        record: &mut Record,
        ledger: &mut Ledger,
        status: &mut ClusterIamStatus,
    ) -> Result<(), Error> {
        let has_removals = brief.roster.retired().next().is_some() || !record.inventory.providers.is_empty();
        let anchor =
            self.family.anchor().ok().map(|(_, anchor)| anchor).filter(|_| self.phase != Phase::Teardown);
        if anchor.is_none() && !has_removals {
            return Ok(());
        }
        let (chain, partition) = (chain?, partition_of(&access.region, access.partition.as_deref())?);
        // Every account's ID is as long as this one, so all is checked before the first call.
        let account = Account { partition, id: "0".repeat(12) };
        let checked = anchor.map_or(Ok(()), |anchor| brief.wanted(&self.family, anchor, &account).map(drop));
        if self.phase == Phase::Live {
            checked.clone()?;
        }
        let aws = self.sign_in(&chain, access, &account.partition).await?;
        (status.account_id, status.partition) = (Some(aws.account().id.clone()), Some(account.partition));
        if let Some(lost) = record.inventory.move_to(&aws.account().id) {
            record.save(self.effects).await?;
            self.pass.warn("AccountChanged", lost);
            *brief = self.brief(record, status, Some(&chain))?;
        }
        let site = async {
            let _turn = aws.turn().await;
            if self.view.family(&self.family.key, record.inventory.objects.clone()).is_paused() {
                return Err(Error::outdated("The cluster has been paused"));
            }
            let mut site = Site::new(self, &aws, brief, &chain.rails, record, ledger, status);
            if let Some(anchor) = anchor.filter(|_| checked.is_ok()) {
                Box::pin(site.keep(anchor)).await?;
            }
            Box::pin(site.retire()).await
        };
        self.pass.outside(site).await.and(checked)
    }

    async fn sign_in(&self, chain: &Chain, access: &AnchorStatus, partition: &str) -> Result<Client, Error> {
        let keys = async {
            let Some(secret) = self.view.secret_of(chain) else { return Ok(None) };
            self.context.live.keys(&secret).await.map(Some)
        };
        let aws = self.pass.outside(self.context.aws.sign_in(chain, &access.region, keys)).await?;
        let found = &aws.account().partition;
        if found != partition {
            let message = format!(
                "The cluster is in partition {partition}, and {} leads to {found}",
                access.identity_ref
            );
            return Err(Error::stalled("PartitionMismatch", message));
        }
        Ok(aws)
    }

    async fn release_idle(
        &self,
        brief: &Brief,
        record: &Record,
        ledger: &Ledger,
        status: &ClusterIamStatus,
    ) -> Result<(), Error> {
        let holds = Holds {
            family: &self.family,
            brief,
            ledger,
            inventory: record.stored(),
            reported: &status.roles,
        };
        let users = |role: &_| {
            let namers = self.view.members(&Kind::USERS, &Index::Role(role));
            Users::among(namers, &self.family, false, &record.inventory.account, |member| {
                self.view.stranger(member)
            })
        };
        self.effects.release(holds.idle(self.iam.spec.never_deletes(), users)).await?;
        if ledger.holds_are_in_place { self.release_secret().await } else { Ok(()) }
    }
}
