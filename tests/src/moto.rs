//! AWS, as moto simulates it.

use anyhow::{Result, ensure};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::{Cluster, free_port, process::Process};

/// The one that moto takes unless it is told another.
const USUAL_ACCOUNT: &str = "123456789012";

pub struct Moto {
    _process: Process,
    pub url: String,
    http: reqwest::Client,
}

impl Moto {
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        Self::start_with(cluster, false).await
    }

    pub(crate) async fn start_with(cluster: &Cluster, managed_policies: bool) -> Result<Self> {
        let port = free_port()?;
        let (url, http) = (format!("http://127.0.0.1:{port}"), cluster.pki.client()?);
        let mut command = cluster.command(&toolbox::program("moto_server")?);
        command.args(["-H", "127.0.0.1", "-p", &port.to_string()]);
        command.env("MOTO_IAM_LOAD_MANAGED_POLICIES", managed_policies.to_string());
        let mut process = Process::spawn(&mut command, cluster.path("moto.log"))?;
        process
            .started("moto", async || Ok(http.get(format!("{url}/moto-api/")).send().await.map(drop)?))
            .await?;
        Ok(Self { _process: process, url, http })
    }

    /// moto routes by the credential's scope, and checks no signature.
    pub(crate) fn request(
        &self,
        method: Method,
        path: &str,
        service: &str,
        region: &str,
        account: &str,
    ) -> RequestBuilder {
        let scope = format!(
            "AWS4-HMAC-SHA256 Credential=testbed/20260101/{region}/{service}/aws4_request, SignedHeaders=host, Signature=0"
        );
        let request = self.http.request(method, format!("{}{path}", self.url));
        request.header("authorization", scope).header("x-moto-account-id", account)
    }

    pub async fn kms(&self, region: &str, action: &str, body: Value) -> Result<Value> {
        let response = self
            .request(Method::POST, "/", "kms", region, USUAL_ACCOUNT)
            .header("x-amz-target", format!("TrentService.{action}"))
            .header("content-type", "application/x-amz-json-1.1")
            .body(body.to_string())
            .send()
            .await?;
        let (status, text) = (response.status(), response.text().await?);
        ensure!(status.is_success(), "{action}: {text}");
        Ok(serde_json::from_str(&text).unwrap_or_default())
    }
}
