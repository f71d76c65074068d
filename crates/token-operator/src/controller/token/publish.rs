//! Writing and deleting Secrets.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    ResourceExt,
    api::{DeleteParams, ObjectMeta, PostParams, Preconditions},
};
use reconcile_core::{Error, Key, Pass};

use super::Keeper;
use crate::{
    controller::metrics::{ErrorReason, Operation},
    tokens::{Decision, Issued, Minting, Outcome, SECRET_WRITE_FAILED, Write, WriteKind},
};

const WRITES_AT_ONCE: usize = 8;

impl Keeper {
    /// Checks by dry run that a token, once minted, would have at least one place to go.
    pub(super) async fn rehearse(&self, writes: &[Write], pass: &Pass) -> Result<(), Error> {
        let mut first_failure = None;
        for write in writes {
            match self.dry_run(write).await {
                Ok(()) => return Ok(()),
                Err(error) => drop(first_failure.get_or_insert(self.write_failure(write, error, None, pass))),
            }
        }
        first_failure.map_or(Ok(()), Err)
    }

    async fn dry_run(&self, write: &Write) -> Result<(), kube::Error> {
        let (secrets, params) =
            (self.context.caches.api(&write.key), PostParams { dry_run: true, field_manager: None });
        if write.kind == WriteKind::Update {
            return secrets.replace(write.key.name(), &params, &write.secret).await.map(drop);
        }
        match secrets.create(&params, &as_new(&write.secret)).await {
            // The name is checked last, so everything else has passed.
            Err(kube::Error::Api(status))
                if status.is_already_exists() && write.kind == WriteKind::Recreate =>
            {
                Ok(())
            }
            result => result.map(drop),
        }
    }

    pub(super) async fn publish(&self, decision: Decision, minting: Minting, pass: &Pass) -> Outcome {
        let Decision { token, writes, removals, .. } = decision;
        let attempt = async |write: Write| {
            let result = async {
                if write.kind == WriteKind::Recreate {
                    pass.confirm().await?;
                }
                self.write(&write)
                    .await
                    .map_err(|error| self.write_failure(&write, error, token.as_deref(), pass))
            };
            let result = result.await;
            (write.key, result)
        };
        let results: Vec<_> = stream::iter(writes).map(attempt).buffered(WRITES_AT_ONCE).collect().await;
        let (mut written, mut failures) = (BTreeSet::new(), Vec::new());
        for (key, result) in results {
            match result {
                Ok(()) => drop(written.insert(key)),
                Err(error) => failures.push((key, error)),
            }
        }
        for removal in removals {
            let replaced = removal
                .after
                .as_ref()
                .is_none_or(|successor| failures.iter().all(|(key, _)| key != successor));
            let remove = async {
                pass.confirm().await?;
                Ok::<_, Error>(self.delete(&removal.key, removal.uid, removal.version).await?)
            };
            if replaced && let Err(error) = remove.await {
                let error =
                    error.context(SECRET_WRITE_FAILED, format!("Cannot delete Secret {}", removal.key));
                failures.push((removal.key, error));
            }
        }
        Outcome { minting, token, written, failures }
    }

    async fn write(&self, write: &Write) -> Result<(), kube::Error> {
        let Write { key, kind, secret, .. } = write;
        let (secrets, params) = (self.context.caches.api::<Secret>(key), PostParams::default());
        if *kind == WriteKind::Recreate {
            self.dry_run(write).await?;
            self.delete(key, secret.uid(), secret.resource_version()).await?;
        }
        let (operation, result) = match kind {
            WriteKind::Update => (Operation::Update, secrets.replace(key.name(), &params, secret).await),
            WriteKind::Create | WriteKind::Recreate => {
                (Operation::Create, secrets.create(&params, &as_new(secret)).await)
            }
        };
        self.metrics.wrote_secret(operation, result.is_ok());
        result.map(|_| tracing::info!(secret = %key, how = ?kind, "wrote the Secret"))
    }

    async fn delete(
        &self,
        key: &Key,
        uid: Option<String>,
        resource_version: Option<String>,
    ) -> Result<(), kube::Error> {
        let params = DeleteParams::default().preconditions(Preconditions { uid, resource_version });
        let result = self.context.caches.api::<Secret>(key).delete_opt(key.name(), &params).await;
        self.metrics.wrote_secret(Operation::Delete, result.is_ok());
        result.map(|_| tracing::info!(secret = %key, "deleted the Secret"))
    }

    fn write_failure(
        &self,
        write: &Write,
        mut error: kube::Error,
        token: Option<&Issued>,
        pass: &Pass,
    ) -> Error {
        self.metrics.count_error(if write.kind == WriteKind::Update {
            ErrorReason::SecretUpdate
        } else {
            ErrorReason::SecretCreate
        });
        self.context.caches.await_namespace(write.key.namespace(), pass);
        let doing = format!("Cannot write Secret {}", write.key);
        if let kube::Error::Api(status) = &mut error {
            // An admission webhook may quote what it refuses.
            if let Some(token) = token {
                status.message = redact(&status.message, token.token.expose(), &write.secret);
            }
            if status.is_invalid() {
                return Error::stalled(
                    SECRET_WRITE_FAILED,
                    format!("{doing}; correct spec.secret: {}", status.message),
                );
            }
        }
        Error::from(error).context(SECRET_WRITE_FAILED, doing)
    }
}

fn redact(message: &str, token: &str, secret: &Secret) -> String {
    use base64::Engine;
    let encoded =
        secret.data.iter().flatten().map(|(_, value)| base64::prelude::BASE64_STANDARD.encode(&value.0));
    let long_enough_to_hold_it = encoded.filter(|text| text.len() >= token.len());
    long_enough_to_hold_it
        .chain([token.into()])
        .fold(message.into(), |message, text: String| message.replace(&text, "[redacted]"))
}

fn as_new(secret: &Secret) -> Secret {
    let ObjectMeta { name, namespace, labels, annotations, owner_references, .. } = secret.metadata.clone();
    Secret {
        metadata: ObjectMeta {
            name,
            namespace,
            labels,
            annotations,
            owner_references,
            ..ObjectMeta::default()
        },
        ..secret.clone()
    }
}
