use std::{sync::Arc, time::Instant};

use k8s_openapi::jiff::Timestamp;
use reconcile_core::{Cleaned, Error, Pass};

use super::{
    Keeper,
    memory::{Known, Memory},
    observe::previous_primary,
};
use crate::{
    api::{Revocation, TokenStatus},
    tokens::{
        Found, Issued, Spec,
        revocation::{BATCH, PATIENCE, RETRY, is_retired},
    },
};

const REVOCATION_FAILED: &str = "RevocationFailed";

impl Keeper {
    /// Returns whether some are still to be revoked.
    pub(super) async fn revoke_retired(
        &self,
        published: &Issued,
        revocation: Revocation,
        memory: &mut Memory,
        pass: &Pass,
    ) -> bool {
        // Order in memory tells earlier from later; replicas' clocks may not.
        let place = memory.tokens.iter().position(|known| known.issued.digest == published.digest);
        let earlier = memory.tokens.iter().take(place.unwrap_or(0)).map(|known| &known.issued);
        let retired: Vec<_> = earlier
            .filter(|token| is_retired(token, published, revocation))
            .map(|token| token.digest.clone())
            .collect();
        self.revoke(|token| retired.contains(&token.digest), None, memory, pass).await.is_some()
    }

    pub(super) async fn revoke_all(
        &self,
        spec: &Spec<'_>,
        status: &TokenStatus,
        pass: &Pass,
    ) -> Result<Cleaned, Error> {
        let mut memory = self.memory(&spec.subject).await;
        memory.place = None;
        let recorded =
            if memory.gathered { Ok(Vec::new()) } else { self.recorded_tokens(spec, status, pass).await };
        memory.gathered = recorded.is_ok();
        for token in recorded.iter().flatten() {
            memory.saw(token.clone(), None);
        }
        if memory.tokens.iter().any(|known| known.server.is_none()) {
            match self.context.resolve_app(spec.app.as_ref(), pass).await.app {
                Ok(Some(app)) => {
                    for token in memory.tokens.iter().map(|known| known.issued.clone()).collect::<Vec<_>>() {
                        memory.saw(token, Some(&app.client.server));
                    }
                }
                Ok(None) => return Ok(pending("Waiting for the App".into())),
                Err(_) => {}
            }
        }
        Ok(self.revoke(|_| true, recorded.err(), &mut memory, pass).await.map_or_else(Cleaned::gone, pending))
    }

    /// The live tokens in the object's Secrets that match their recorded digest.
    pub(super) async fn recorded_tokens(
        &self,
        spec: &Spec<'_>,
        status: &TokenStatus,
        pass: &Pass,
    ) -> Result<Vec<Arc<Issued>>, Error> {
        let keys = previous_primary(status).into_iter().chain([spec.primary.clone()]).collect();
        let tokens = self.targets(keys, &spec.subject, pass).await?.into_iter().filter_map(|target| {
            match target.found {
                Found::Ours(secret) | Found::Orphaned(secret) => Issued::read(&secret),
                Found::Absent | Found::Foreign => None,
            }
        });
        Ok(tokens.filter(|token| token.life_left(Timestamp::now()).is_some()).map(Arc::new).collect())
    }

    /// Revokes and forgets a batch of the chosen tokens, newest first. Returns why another round is
    /// needed, if one is. `failure` is one that the caller has already met.
    async fn revoke(
        &self,
        chosen: impl Fn(&Issued) -> bool,
        mut failure: Option<Error>,
        memory: &mut Memory,
        pass: &Pass,
    ) -> Option<String> {
        let batch: Vec<_> =
            memory.tokens.iter().rev().filter(|known| chosen(&known.issued)).take(BATCH).collect();
        let (started, mut revoked) = (Instant::now(), Vec::new());
        if !batch.is_empty() {
            let attempts = batch.into_iter().map(|known| self.revoke_one(known, pass));
            for result in pass.outside(futures::future::join_all(attempts)).await {
                match result {
                    Ok(digest) => revoked.push(digest),
                    Err(error) => failure = Some(error),
                }
            }
        }
        memory.tokens.retain(|known| !revoked.contains(&known.issued.digest));
        let left = memory.tokens.iter().filter(|known| chosen(&known.issued)).count();
        if failure.is_none() || !revoked.is_empty() {
            memory.revocation_failing_since = None;
        }
        let Some(error) = failure else {
            return (left > 0).then(|| format!("Tokens still to revoke: {left}"));
        };
        if memory.revocation_failing_since.get_or_insert(started).elapsed() < PATIENCE {
            let message =
                format!("Cannot revoke, and will give up after {}s: {}", PATIENCE.as_secs(), error.message());
            pass.notice("RevocationDelayed", &message);
            return Some(message);
        }
        pass.warn(
            REVOCATION_FAILED,
            format!("Leaving tokens to expire within the hour: {}", error.message()),
        );
        memory.tokens.retain(|known| !chosen(&known.issued));
        memory.revocation_failing_since = None;
        None
    }

    /// Returns the token's digest once nothing more can be done about it.
    async fn revoke_one(&self, known: &Known, pass: &Pass) -> Result<String, Error> {
        let Known { issued, server, .. } = known;
        // The URL may come from an annotation, so it must still be one that the operator allows.
        match server.clone().map_or_else(|| self.context.server_at(&issued.grant.api_url, pass), Ok) {
            Ok(server) => {
                server.revoke(&issued.token).await?;
                tracing::info!(issued_at = %issued.issued_at, "revoked a token");
            }
            Err(error) => pass.warn(
                REVOCATION_FAILED,
                format!("Leaving a token to expire within the hour: {}", error.message()),
            ),
        }
        Ok(issued.digest.clone())
    }
}

fn pending(message: String) -> Cleaned {
    Cleaned::pending("Revoking", message).recheck_within(RETRY)
}
