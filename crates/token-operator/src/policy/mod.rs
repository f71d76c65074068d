//! What tenants may ask of the operator's own identities.

mod limits;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use kube::core::{Selector, SelectorExt};
pub use limits::Request;
use reconcile_core::{CommonStatus, Error, names::selector};

use crate::api::{Provider, StartupAppLimits, TokenPolicySpec};

pub const VIOLATION: &str = "PolicyViolation";
pub const DENIED: &str = "PolicyDenied";
const NAMESPACE: &str = "${namespace}";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    // Enforces once any policy exists.
    Auto,
    Audit,
    Enforce,
}

/// A TokenPolicy, or why it is unusable. An unusable one grants nothing.
#[derive(Debug, PartialEq)]
pub struct Policy {
    name: String,
    rules: Result<Rules, String>,
}

#[derive(Debug, PartialEq)]
struct Rules {
    selector: Selector,
    startup_app: Option<StartupAppLimits>,
    keys: Vec<(Provider, String)>,
}

impl Policy {
    pub fn new(name: String, spec: Result<TokenPolicySpec, String>) -> Self {
        let rules = spec.and_then(|spec| {
            let keys: Vec<_> = spec.keys.into_iter().map(|entry| (entry.provider, entry.key)).collect();
            let repositories = spec.startup_app.iter().flat_map(|limits| &limits.repositories);
            let mut patterns = repositories.chain(keys.iter().map(|(_, pattern)| pattern));
            if let Some(pattern) = patterns.find(|pattern| pattern.replace(NAMESPACE, "").contains('$')) {
                return Err(format!("pattern {pattern:?} has a placeholder other than {NAMESPACE}"));
            }
            let selector = selector(spec.namespace_selector)
                .map_err(|cause| format!("spec.namespaceSelector: {cause}"))?;
            Ok(Rules { selector, startup_app: spec.startup_app, keys })
        });
        Self { name, rules }
    }
}

pub fn wildcard_matches(pattern: &str, text: &str) -> bool {
    // NUL as the one-character wildcard turns that feature off.
    wildmatch::WildMatchPattern::<'*', '\0'>::new(pattern).matches(text)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    /// Allowed only because the mode is `audit`.
    Tolerated(String),
    Denied(String),
}

impl Verdict {
    pub fn permits(&self) -> Result<(), Error> {
        match self {
            Self::Denied(cause) => Err(Error::stalled(DENIED, cause)),
            _ => Ok(()),
        }
    }

    pub fn record(&self, status: &mut CommonStatus) {
        match self {
            Self::Tolerated(cause) => status.set(VIOLATION, true, DENIED, cause),
            _ => status.remove(VIOLATION),
        }
    }
}

/// Everything that a verdict about one namespace rests on. An `Err` says why that cannot be known.
pub struct Tenant {
    pub mode: Mode,
    pub namespace: String,
    pub labels: Result<Arc<BTreeMap<String, String>>, String>,
    pub policies: Result<Vec<Arc<Policy>>, String>,
}

impl Tenant {
    pub fn may_use_startup_app(&self, request: &Request<'_>) -> Verdict {
        self.judge("use the start-up App", |rules| match &rules.startup_app {
            Some(limits) => limits::excess(limits, request, &self.namespace),
            None => vec!["the start-up App (it has no startupApp)".into()],
        })
    }

    pub fn may_use_key(&self, provider: Provider, key: &str) -> Verdict {
        self.judge("sign with a cloud key", |rules| {
            let covers = |(listed, pattern): &(Provider, String)| {
                *listed == provider && wildcard_matches(&pattern.replace(NAMESPACE, &self.namespace), key)
            };
            if rules.keys.iter().any(covers) { Vec::new() } else { vec![format!("{provider} key {key}")] }
        })
    }

    fn judge(&self, deed: &str, excess: impl Fn(&Rules) -> Vec<String>) -> Verdict {
        if self.mode == Mode::Auto && self.policies.as_ref().is_ok_and(Vec::is_empty) {
            return Verdict::Allowed;
        }
        let Err(cause) = self.find_cover(excess) else { return Verdict::Allowed };
        let message = format!("Namespace {} may not {deed} this way: {cause}", self.namespace);
        if self.mode == Mode::Audit { Verdict::Tolerated(message) } else { Verdict::Denied(message) }
    }

    fn find_cover(&self, excess: impl Fn(&Rules) -> Vec<String>) -> Result<(), String> {
        let policies = self.policies.as_ref()?;
        let mut objections = Vec::new();
        for Policy { name, rules } in policies.iter().map(Arc::as_ref) {
            match rules {
                Err(fault) => objections.push(format!("TokenPolicy {name} is invalid ({fault})")),
                Ok(rules) if rules.selector.matches(self.labels.as_ref()?) => {
                    match excess(rules).as_slice() {
                        [] => return Ok(()),
                        excess => objections
                            .push(format!("TokenPolicy {name} does not allow {}", excess.join(", "))),
                    }
                }
                Ok(_) => {}
            }
        }
        if objections.is_empty() {
            objections.push("no TokenPolicy selects it".into());
        }
        Err(format!(
            "{}. Ask for less, or have an administrator allow it in one TokenPolicy",
            objections.join("; ")
        ))
    }
}
