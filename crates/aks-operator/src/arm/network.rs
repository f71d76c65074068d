//! What all sessions share: connections, and each subscription's pause.

use std::{
    collections::{HashMap, hash_map::Entry},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use azure_core::http::{ClientOptions, RetryOptions, Transport};
use parking_lot::Mutex;
use reconcile_core::{Error, describe, net};
use url::Url;

pub struct Network {
    extra_roots: Vec<reqwest::Certificate>,
    transports: Mutex<HashMap<bool, Transport>>,
    /// By subscription: when Azure takes requests again.
    pauses: Mutex<HashMap<String, Instant>>,
}

impl Network {
    pub fn new(ca_file: Option<&Path>) -> anyhow::Result<Self> {
        let read = |file: &Path| net::roots(&std::fs::read(file)?).context("it holds no PEM certificate");
        let roots =
            ca_file.map(|file| read(file).with_context(|| format!("--azure-ca-file {}", file.display())));
        Ok(Self {
            extra_roots: roots.transpose()?.unwrap_or_default(),
            transports: Mutex::default(),
            pauses: Mutex::default(),
        })
    }

    pub(super) fn pause_of(&self, subscription: &str) -> Option<Duration> {
        self.pauses.lock().get(subscription)?.checked_duration_since(Instant::now())
    }

    pub(super) fn pause(&self, subscription: String, wait: Duration) {
        let (mut pauses, now) = (self.pauses.lock(), Instant::now());
        pauses.retain(|_, end| *end > now);
        pauses.entry(subscription).and_modify(|end| *end = (now + wait).max(*end)).or_insert(now + wait);
    }

    /// The driver does the retrying, with a fresh look at the cluster.
    pub(super) fn options(&self, service: &Url) -> Result<ClientOptions, Error> {
        let transport = match self.transports.lock().entry(net::is_loopback(service)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let client = net::client_for(service).tls_certs_merge(self.extra_roots.clone()).build();
                let client =
                    client.map_err(|error| Error::transient("AzureUnreachable", describe(&error)))?;
                place.insert(Transport::new(Arc::new(client))).clone()
            }
        };
        Ok(ClientOptions {
            transport: Some(transport),
            retry: RetryOptions::none(),
            ..ClientOptions::default()
        })
    }
}
