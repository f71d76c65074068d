//! Proofs of identity other than a secret.

use std::{fmt, path::PathBuf, sync::Arc};

use aws_lc_rs::{
    digest::{SHA256, digest},
    rand::SystemRandom,
    signature::{RSA_PSS_SHA256, RsaKeyPair},
};
use azure_core::{error::ErrorKind, http::ClientMethodOptions};
use azure_identity::ClientAssertion;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use k8s_openapi::jiff::Timestamp;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::json;
use uuid::Uuid;

#[derive(Clone)]
pub enum Assertion {
    Signed(Arc<Certificate>),
    /// Read for each sign-in, since the kubelet replaces it.
    Federated(PathBuf),
}

impl fmt::Debug for Assertion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Assertion")
    }
}

#[async_trait::async_trait]
impl ClientAssertion for Assertion {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        let assertion = match self {
            Self::Signed(certificate) => {
                certificate.sign(Timestamp::now()).ok_or_else(|| "clientCertificate cannot sign".into())
            }
            Self::Federated(file) => match tokio::fs::read_to_string(file).await {
                Ok(token) => Ok(token.trim().into()),
                Err(error) => Err(format!("AZURE_FEDERATED_TOKEN_FILE cannot be read: {error}")),
            },
        };
        assertion.map_err(|fault: String| azure_core::Error::with_message(ErrorKind::Credential, fault))
    }
}

pub struct Certificate {
    key: RsaKeyPair,
    thumbprint: String,
    client: String,
    audience: String,
}

impl Certificate {
    pub fn from_pem(pem: &str, client: &str, audience: String) -> Result<Self, &'static str> {
        let certificate =
            CertificateDer::from_pem_slice(pem.as_bytes()).map_err(|_| "holds no PEM certificate")?;
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes())
            .map_err(|_| "holds no unencrypted PEM private key")?;
        let key =
            RsaKeyPair::from_pkcs8(key.secret_der()).or_else(|_| RsaKeyPair::from_der(key.secret_der()));
        Ok(Self {
            key: key.map_err(|_| "needs an RSA key of 2048 bits or more")?,
            thumbprint: BASE64.encode(digest(&SHA256, &certificate)),
            client: client.into(),
            audience,
        })
    }

    fn sign(&self, now: Timestamp) -> Option<String> {
        let Self { key, thumbprint, client, audience } = self;
        let (now, id) = (now.as_second(), Uuid::new_v4().to_string());
        let header = json!({"alg": "PS256", "typ": "JWT", "x5t#S256": thumbprint});
        let claims =
            json!({"aud": audience, "iss": client, "sub": client, "jti": id, "nbf": now, "exp": now + 600});
        let message = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&RSA_PSS_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).ok()?;
        Some(format!("{message}.{}", BASE64.encode(signature)))
    }
}
