//! What the process knows of one object beyond what the cluster holds. All of it may be lost.

use std::{
    sync::{Arc, Weak},
    time::Instant,
};

use k8s_openapi::jiff::Timestamp;
use reconcile_core::Error;

use crate::{
    controller::metrics::ShownExpiry,
    github::{AppClient, Place, Server},
    tokens::Issued,
};

/// Tenants can put any number of tokens into their Secrets. Two cover both sides of a rename.
const MOST_FOUND_TOKENS: usize = 2;

#[derive(Default)]
pub(super) struct Memory {
    /// Unexpired tokens, oldest first, kept so that they can be revoked.
    pub tokens: Vec<Known>,
    /// Whether the newest has yet to reach the primary Secret.
    pub unpublished: bool,
    pub failure: Option<Failure>,
    pub place: Option<Place>,
    /// Whether the last pass found no primary Secret.
    pub was_absent: bool,
    /// Whether a deletion has read the Secrets. Reading them again would bring revoked tokens back.
    pub gathered: bool,
    pub revocation_failing_since: Option<Instant>,
    pub expiry: Option<ShownExpiry>,
}

pub(super) struct Known {
    pub issued: Arc<Issued>,
    /// The server that issued it, if its App was at hand.
    pub server: Option<Server>,
    minted_here: bool,
}

/// The last mint that failed. It is not tried again early unless the attempt would differ.
pub(super) struct Failure {
    pub attempt: Attempt,
    pub error: Error,
    pub in_a_row: u32,
    pub retry_at: Instant,
}

pub(super) struct Attempt {
    pub generation: Option<i64>,
    pub rotation: Option<String>,
    pub client: Weak<AppClient>,
}

impl PartialEq for Attempt {
    fn eq(&self, other: &Self) -> bool {
        (self.generation, &self.rotation) == (other.generation, &other.rotation)
            && self.client.ptr_eq(&other.client)
    }
}

impl Memory {
    pub fn newest(&self) -> Option<Arc<Issued>> {
        self.tokens.last().map(|known| known.issued.clone())
    }

    pub fn drop_expired(&mut self, now: Timestamp) {
        self.unpublished &= self.newest().is_some_and(|token| token.life_left(now).is_some());
        self.tokens.retain(|known| known.issued.life_left(now).is_some());
    }

    /// Notes the token that a Secret holds. It is the newest, unless one is waiting to replace it.
    pub fn saw(&mut self, issued: Arc<Issued>, server: Option<&Server>) {
        let server = server.filter(|server| server.url == issued.grant.api_url).cloned();
        match self.tokens.iter_mut().find(|known| known.issued.digest == issued.digest) {
            Some(known) => known.server = server.or(known.server.take()),
            None => {
                let found = |known: &Known| !known.minted_here;
                if self.tokens.iter().filter(|known| found(known)).count() >= MOST_FOUND_TOKENS
                    && let Some(oldest) = self.tokens.iter().position(found)
                {
                    self.tokens.remove(oldest);
                }
                let place = if self.unpublished { 0 } else { self.tokens.len() };
                self.tokens.insert(place, Known { issued, server, minted_here: false });
            }
        }
    }

    pub fn minted(&mut self, issued: Arc<Issued>, server: Server) {
        self.tokens.push(Known { issued, server: Some(server), minted_here: true });
        self.unpublished = true;
        self.failure = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tokens::fixtures::issued;

    #[test]
    fn tokens_found_in_secrets_do_not_pile_up() {
        let mut memory = Memory::default();
        for second in 0..10 {
            memory.saw(Arc::new(issued(&second.to_string(), second)), None);
        }
        assert_eq!(
            memory.tokens.iter().map(|known| known.issued.token.expose()).collect::<Vec<_>>(),
            ["8", "9"]
        );
    }
}
