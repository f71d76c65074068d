//! The helm binary, which does all templating.

mod cache;
mod charts;
mod dependencies;
mod values;

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

pub use cache::Owner;
use cache::Recent;
pub use charts::{Charts, Override, Unpacked};
use reconcile_core::Key;
use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
    sync::Semaphore,
};

use crate::{objects::Manifest, releases::digest, source::layout::Layout};

/// Each takes some 50 MiB.
const CHILDREN: usize = 2;
const TIME_LIMIT: Duration = Duration::from_secs(60);
const LARGEST_OUTPUT: u64 = 64 << 20;
const PASSED_ON: [&str; 8] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

#[derive(Clone, clap::Args)]
pub struct HelmFlags {
    /// The helm program
    #[arg(long, default_value = "helm", value_name = "FILE")]
    helm_binary: PathBuf,
    /// Fetch chart dependencies whose repository starts with FROM from TO instead; repeatable [default: none]
    #[arg(long, value_name = "FROM=TO", value_parser = mirror)]
    chart_mirror: Vec<(String, String)>,
}

fn mirror(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(from, to)| !from.is_empty() && !to.is_empty());
    pair.map(|(from, to)| (from.into(), to.into())).ok_or("expected FROM=TO")
}

pub struct Helm {
    binary: PathBuf,
    mirrors: Vec<(String, String)>,
    children: Semaphore,
    /// Apart from the rest, so that a slow chart repository holds up no render.
    downloads: Semaphore,
    renders: Recent<[Manifest]>,
    values: Recent<str>,
}

/// What makes one render differ from another, besides the values.
struct Template<'a> {
    release: &'a str,
    chart: &'a Path,
    /// Stands for the chart's contents.
    identity: &'a str,
    namespace: &'a str,
    kubernetes: &'a str,
    include_crds: bool,
}

fn scratch() -> Result<TempDir, String> {
    tempfile::Builder::new()
        .prefix("clusterstack-")
        .tempdir()
        .map_err(|error| format!("no temporary directory can be made: {error}"))
}

async fn read(stream: Option<impl AsyncRead + Unpin>) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        stream.take(LARGEST_OUTPUT).read_to_end(&mut bytes).await?;
    }
    if bytes.len() as u64 == LARGEST_OUTPUT {
        return Err(std::io::Error::other("its output exceeds 64 MiB"));
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

impl Helm {
    pub fn new(flags: HelmFlags) -> Self {
        // The child gets no PATH to find it by.
        let search = std::env::var_os("PATH")
            .filter(|_| flags.helm_binary.components().count() == 1)
            .unwrap_or_default();
        let found = std::env::split_paths(&search)
            .map(|directory| directory.join(&flags.helm_binary))
            .find(|path| path.is_file());
        Self {
            binary: found.unwrap_or(flags.helm_binary),
            mirrors: flags.chart_mirror,
            children: Semaphore::new(CHILDREN),
            downloads: Semaphore::new(1),
            renders: Recent::default(),
            values: Recent::default(),
        }
    }

    /// Returns what it printed, or else its complaint.
    async fn run(&self, home: &Path, arguments: &[&OsStr], input: &str) -> Result<String, String> {
        let mut command = Command::new(&self.binary);
        command.env_clear().env("HOME", home).env("TMPDIR", home).args(arguments).kill_on_drop(true);
        command.envs(PASSED_ON.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        let exchange = async {
            let mut child =
                command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
            let stdin = child.stdin.take();
            let feed = async {
                // A helm that has failed stops reading, and says why.
                if let Some(mut stdin) = stdin {
                    drop(stdin.write_all(input.as_bytes()).await);
                }
                Ok(())
            };
            let ((), output, complaint) =
                tokio::try_join!(feed, read(child.stdout.take()), read(child.stderr.take()))?;
            Ok::<_, std::io::Error>((child.wait().await?, output, complaint))
        };
        let result =
            tokio::time::timeout(TIME_LIMIT, exchange).await.map_err(|_| "helm took more than a minute")?;
        let (status, output, complaint) =
            result.map_err(|error| format!("{} cannot be run: {error}", self.binary.display()))?;
        if status.success() {
            return Ok(output);
        }
        let complaint = complaint
            .replace(&*home.to_string_lossy(), "")
            .replace("Use --debug flag to render out invalid YAML", "");
        let words: Vec<_> = complaint.split_whitespace().collect();
        Err(if words.is_empty() { format!("helm ended with {status}") } else { words.join(" ") })
    }

    pub fn forget(&self, owner: &Key) {
        self.renders.forget(owner);
        self.values.forget(owner);
    }

    async fn template(
        &self,
        template: &Template<'_>,
        values: &[&str],
        owner: &Owner,
    ) -> Result<Arc<[Manifest]>, String> {
        let inputs = [template.release, template.identity, template.namespace, template.kubernetes];
        let key = digest::keyed(&owner.salt, inputs.into_iter().chain(values.iter().copied()));
        if let Some(manifests) = self.renders.get(&key) {
            return Ok(manifests);
        }
        let (_turn, home) = (self.children.acquire().await, scratch()?);
        let mut arguments = vec![
            format!("--namespace={}", template.namespace),
            format!("--kube-version={}", template.kubernetes),
            format!("--include-crds={}", template.include_crds),
            "--skip-tests".into(),
        ];
        for (index, text) in values.iter().enumerate() {
            let file = if index == 0 { "-".into() } else { home.path().join(format!("values-{index}.yaml")) };
            if index > 0 {
                tokio::fs::write(&file, text)
                    .await
                    .map_err(|error| format!("values cannot be written: {error}"))?;
            }
            arguments.push(format!("--values={}", file.display()));
        }
        let head = ["template".as_ref(), template.release.as_ref(), template.chart.as_os_str()];
        let arguments: Vec<&OsStr> = head.into_iter().chain(arguments.iter().map(OsStr::new)).collect();
        let output = self.run(home.path(), &arguments, values.first().copied().unwrap_or_default()).await?;
        let manifests: Arc<[_]> = Manifest::parse_all(&output)?.into();
        self.renders.put(
            owner,
            key,
            manifests.clone(),
            manifests.iter().map(|manifest| manifest.json.len() + 200).sum(),
        );
        Ok(manifests)
    }

    /// `kubernetes` is the management cluster's version.
    pub async fn class(
        &self,
        layout: &Layout,
        namespace: &str,
        kubernetes: &str,
        owner: &Owner,
    ) -> Result<Arc<[Manifest]>, String> {
        let (release, chart) = (&layout.name.stem.to_string(), &layout.class_chart);
        let template =
            Template { release, chart, identity: &layout.digest, namespace, kubernetes, include_crds: false };
        let name = chart.file_name().unwrap_or_default().display();
        self.template(&template, &[], owner)
            .await
            .map_err(|fault| format!("{name} cannot be rendered: {fault}"))
    }
}
