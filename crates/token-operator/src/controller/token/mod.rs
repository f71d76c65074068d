//! The reconciler of Tokens and ClusterTokens.

mod memory;
mod mint;
mod observe;
mod plan;
mod publish;
mod revoke;
mod sources;

use std::{collections::HashMap, marker::PhantomData, sync::Arc, time::Instant};

use k8s_openapi::jiff::Timestamp;
use memory::Memory;
use observe::Observation;
use parking_lot::Mutex;
use reconcile_core::{Applied, Cleaned, Error, Finalizer, Key, Pass, PlannedChange, Reconciler};
use tokio::sync::OwnedMutexGuard;

use super::{
    Context,
    apps::RECHECK,
    metrics::{Metrics, Operation, Setback},
};
use crate::{
    api::{FINALIZER, Revocation, TokenStatus},
    tokens::{self, Found, Minting, Spec, Subject, TokenKind, decide, report, revocation},
};

pub struct TokenReconciler<K> {
    tokens: Tokens,
    kind: PhantomData<fn() -> K>,
}

/// The part that is the same for both kinds.
struct Tokens {
    context: Arc<Context>,
    metrics: Metrics,
    memories: Mutex<HashMap<Key, Arc<tokio::sync::Mutex<Memory>>>>,
}

impl<K: TokenKind> TokenReconciler<K> {
    pub(super) fn new(context: Arc<Context>) -> Self {
        let tokens = Tokens {
            metrics: context.metrics.for_tokens(K::CONTROLLER),
            context,
            memories: Mutex::default(),
        };
        Self { tokens, kind: PhantomData }
    }

    fn revokes_on_delete(&self, object: &K) -> bool {
        self.spec(object).revocation(self.tokens.context.flags.default_revocation) == Revocation::OnDelete
    }

    fn spec<'a>(&self, object: &'a K) -> Spec<'a> {
        TokenKind::spec(object, &self.tokens.context.namespace)
    }
}

impl<K: TokenKind> Reconciler for TokenReconciler<K> {
    type Object = K;
    const NAME: &'static str = K::CONTROLLER;
    const FINALIZER: Option<&'static str> = Some(FINALIZER);
    const ALARMS: &'static [&'static str] = tokens::ALARMS;

    fn finalizer(&self, object: &K, _: &Pass) -> Finalizer {
        if self.revokes_on_delete(object) { Finalizer::Add } else { Finalizer::Remove }
    }

    fn home_namespace<'a>(&self, object: &'a K) -> Option<&'a str> {
        object.home()
    }

    async fn apply(&self, object: &K, status: &mut TokenStatus, pass: &Pass) -> Result<Applied, Error> {
        self.tokens.apply(&self.spec(object), status, pass).await
    }

    async fn cleanup(&self, object: &K, status: &mut TokenStatus, pass: &Pass) -> Result<Cleaned, Error> {
        if !self.revokes_on_delete(object) {
            return Ok(Cleaned::gone());
        }
        self.tokens.revoke_all(&self.spec(object), status, pass).await
    }

    async fn plan(&self, object: &K, pass: &Pass) -> Result<Vec<PlannedChange>, Error> {
        let (spec, status) = (self.spec(object), object.status().cloned().unwrap_or_default());
        match object.meta().deletion_timestamp {
            None => self.tokens.plan(&spec, &status, pass).await,
            Some(_) if self.revokes_on_delete(object) => {
                self.tokens.plan_deletion(&spec, &status, pass).await
            }
            Some(_) => Ok(Vec::new()),
        }
    }

    fn forget(&self, key: &Key) {
        self.tokens.memories.lock().remove(key);
    }
}

impl Tokens {
    async fn memory(&self, subject: &Subject) -> OwnedMutexGuard<Memory> {
        let memory = self.memories.lock().entry(subject.key.clone()).or_default().clone();
        let mut memory = memory.lock_owned().await;
        if memory.uid != subject.uid {
            *memory = Memory { uid: subject.uid.clone(), ..Memory::default() };
        }
        memory.drop_expired(Timestamp::now());
        memory
    }

    async fn apply(&self, spec: &Spec<'_>, status: &mut TokenStatus, pass: &Pass) -> Result<Applied, Error> {
        let mut memory = self.memory(&spec.subject).await;
        // Whatever ends the pass early also gives up the object's place in the line.
        let place = memory.place.take();
        let Some(mut seen) = self.observe(spec, status, &mut memory, place.is_some(), pass).await? else {
            return Ok(Applied::deferred(RECHECK));
        };
        self.announce(&seen, status, pass);

        let started = Instant::now();
        let decision = decide(&seen.situation, true);
        let minting = match &seen.permit {
            Err(error) => Minting::Blocked(error.clone()),
            Ok(permit) if decision.mint.is_some() => {
                self.mint(permit, &seen.situation, &decision, place, &mut memory, pass).await
            }
            Ok(_) => Minting::Settled,
        };
        let minted = decision.mint.is_some() && matches!(minting, Minting::Settled);
        let situation = &mut seen.situation;
        let decision = if decision.mint.is_some() {
            (situation.remembered, situation.unpublished, situation.now) =
                (memory.newest(), memory.unpublished, Timestamp::now());
            decide(situation, false)
        } else {
            decision
        };

        let outcome = self.publish(decision, minting, pass).await;
        if minted {
            let operation = if matches!(situation.primary.found, Found::Absent) {
                Operation::Create
            } else {
                Operation::Update
            };
            self.metrics.refreshed(operation, outcome.failures.is_empty(), started.elapsed());
        }
        if let Some(token) = outcome.in_primary(situation) {
            memory.unpublished &= memory.newest().is_some_and(|newest| newest.digest != token.digest);
        }
        let mut revoking = false;
        memory.expiry = None;
        if let Some(token) = outcome.published(situation) {
            memory.expiry = Some(self.metrics.show_expiry(
                spec.primary.namespace(),
                spec.subject.key.name(),
                token.expires_at,
            ));
            revoking = self.revoke_retired(&token, situation.wanted.revocation, &mut memory, pass).await;
        }

        situation.now = Timestamp::now();
        match report(situation, &outcome, status) {
            Ok(applied) if revoking => Ok(applied.recheck_within(revocation::RETRY)),
            Err(error) if revoking => Err(error.retry_within(revocation::RETRY)),
            result => result,
        }
    }

    /// Tells of what was observed, whatever comes of it.
    fn announce(&self, seen: &Observation, status: &mut TokenStatus, pass: &Pass) {
        let situation = &seen.situation;
        seen.verdict.record(&mut status.common);
        for complaint in &situation.wanted.intervals.complaints {
            pass.notice("InvalidInterval", complaint);
        }
        for (reason, message) in &situation.extras.notices {
            pass.notice(reason, message);
        }
        if situation.targets().any(|target| matches!(target.found, Found::Foreign)) {
            self.metrics.setback(Setback::Ownership);
        }
    }
}
