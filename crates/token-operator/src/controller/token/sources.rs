//! Reading the sources of `secret.extraData`.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use reconcile_core::{Error, Pass};

use super::Keeper;
use crate::{
    keys::LocalKey,
    startup::{FILE_NAMES, StartupApp, StartupKey},
    tokens::{Extras, Fetched, Source, SourceKind, Wanted},
};

type Data = BTreeMap<String, ByteString>;

impl Keeper {
    pub(super) async fn extras(&self, wanted: &Wanted, pass: &Pass) -> Extras {
        let mut extras = Extras::default();
        for (index, source) in Source::all(wanted).enumerate().collect::<Vec<_>>() {
            let contents = match &source {
                Some(source) => Some(self.fetch(source, pass).await),
                None => None,
            };
            extras.add(wanted, index, source.zip(contents));
        }
        extras
    }

    async fn fetch(&self, source: &Source, pass: &Pass) -> Fetched {
        let caches = &self.context.caches;
        let mut off_limits = None;
        let data: Result<Option<Data>, _> = match source.kind {
            SourceKind::ConfigMap => caches.config_map(&source.key).await.map(|map| {
                let map = map?;
                let texts = map.data.into_iter().flatten().map(|(key, text)| (key, ByteString(text.into())));
                Some(texts.chain(map.binary_data.into_iter().flatten()).collect())
            }),
            SourceKind::Secret => caches.secret(&source.key, pass).await.map(|secret| {
                let secret = secret?;
                if caches.is_an_apps_key(&source.key, pass) {
                    off_limits = Some("holds an App's key");
                } else if secret.type_.as_deref() == Some("kubernetes.io/service-account-token") {
                    off_limits = Some("is a service account's token");
                }
                Some(secret.data.unwrap_or_default())
            }),
        };
        match data {
            Ok(Some(data)) => {
                let startup = || {
                    self.holds_startup_app(&data, pass)
                        .then_some("holds the start-up App's configuration or key")
                };
                match off_limits.or_else(startup) {
                    Some(what) => Fetched::OffLimits(what, data.into_keys().collect()),
                    None => Fetched::Data(data),
                }
            }
            Ok(None) => Fetched::Unavailable("does not exist".into()),
            Err(kube::Error::Api(status)) if status.is_forbidden() => {
                Fetched::Unavailable("may not be read by the operator".into())
            }
            Err(error) => Fetched::Failed(Error::from(error).message().into()),
        }
    }

    fn holds_startup_app(&self, data: &Data, pass: &Pass) -> bool {
        let holds_key = |ours: &LocalKey| {
            data.values().any(|value| LocalKey::from_pem(&value.0).is_ok_and(|key| key == *ours))
        };
        FILE_NAMES.iter().any(|name| data.contains_key(*name))
            || matches!(&self.context.startup.config(pass).app, Ok(Some(StartupApp { key: StartupKey::Local(key), .. })) if holds_key(key))
    }
}
