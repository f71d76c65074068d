//! A decision, in words.

use reconcile_core::{Error, Pass, PlannedChange};

use super::{Keeper, Memory, observe::Observed};
use crate::{
    api::TokenStatus,
    tokens::{Issued, Spec, WriteKind, decide, revocation::is_retired, time},
};

impl Keeper {
    pub(super) async fn plan(
        &self,
        spec: &Spec<'_>,
        status: &TokenStatus,
        pass: &Pass,
    ) -> Result<Vec<PlannedChange>, Error> {
        let seen = self.observe(spec, status, &mut Memory::default(), false, pass).await?;
        let Observed { situation, permit, .. } =
            seen.ok_or_else(|| Error::transient("AppNotReady", "The App is still being set up"))?;
        let permit = permit?;
        situation.obstacle().map_or(Ok(()), Err)?;
        let decision = decide(&situation, true);

        let mut changes = Vec::new();
        if let Some(reason) = decision.mint {
            permit.judge(Some(permit.app.client.id_of(permit.installation()?).await?)).permits()?;
            self.rehearse(&decision.writes, pass).await?;
            changes.push(PlannedChange::new("mint", "token", format!("{reason}; {}", permit.scope)));
        }
        for write in &decision.writes {
            let action = match write.kind {
                WriteKind::Create => "create",
                WriteKind::Update => "update",
                WriteKind::Recreate => "recreate",
            };
            changes.push(PlannedChange::new(action, format!("Secret {}", write.key), write.parts.join(", ")));
        }
        for removal in &decision.removals {
            changes.push(PlannedChange::new("delete", format!("Secret {}", removal.key), ""));
        }
        if let (Some(old), Some(new)) = (situation.standing_token(), &decision.token)
            && old.life_left(situation.now).is_some()
            && is_retired(&old, new, situation.wanted.revocation)
        {
            changes.push(revocation(&old));
        }
        Ok(changes)
    }

    pub(super) async fn plan_deletion(
        &self,
        spec: &Spec<'_>,
        status: &TokenStatus,
        pass: &Pass,
    ) -> Result<Vec<PlannedChange>, Error> {
        Ok(self.recorded_tokens(spec, status, pass).await?.iter().map(|token| revocation(token)).collect())
    }
}

fn revocation(token: &Issued) -> PlannedChange {
    PlannedChange::new("revoke", "token", format!("issued at {}", time::rfc3339(token.issued_at)))
}
