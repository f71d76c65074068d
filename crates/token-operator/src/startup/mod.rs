//! The start-up App and the default GitHub server, as files and the environment describe them.

mod settings;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::RwLock;
use reconcile_core::{Pass, Signal};
use settings::{SETTINGS, Settings};

use crate::{
    api::Provider,
    github::ApiUrl,
    keys::{CloudKey, LocalKey},
};

pub const FILE_NAMES: [&str; 4] = ["gtm.yaml", "gtm.yml", "gtm.json", "gtm.toml"];
const RELOAD_EVERY: Duration = Duration::from_secs(5);

pub fn help() -> String {
    let lines = SETTINGS.map(|(name, variables)| format!("  {name:<17}{}", variables.join(", ")));
    format!("Start-up App settings, and the variables that override the file:\n{}", lines.join("\n"))
}

/// An `Err` says what is wrong with that part.
#[derive(PartialEq)]
pub struct Config {
    pub server: Result<DefaultServer, String>,
    pub app: Result<Option<StartupApp>, String>,
}

#[derive(Clone, PartialEq)]
pub struct DefaultServer {
    pub url: ApiUrl,
    pub ca_bundle: Option<Arc<[u8]>>,
}

#[derive(PartialEq)]
pub struct StartupApp {
    pub app_id: i64,
    pub installation_id: Option<i64>,
    pub key: StartupKey,
    pub validate_key: bool,
}

#[derive(PartialEq)]
pub enum StartupKey {
    Local(Arc<LocalKey>),
    Cloud(CloudKey),
}

/// The current [`Config`], which follows its files.
pub struct Startup {
    directory: PathBuf,
    azure_hosts: Vec<String>,
    current: RwLock<Arc<Config>>,
    changed: Signal,
}

impl Startup {
    pub fn watch(directory: PathBuf, azure_hosts: Vec<String>, changed: Signal) -> Arc<Self> {
        let (config, unknown) = load(&directory, &azure_hosts);
        announce(&config, &unknown);
        let startup =
            Arc::new(Self { directory, azure_hosts, current: RwLock::new(Arc::new(config)), changed });
        tokio::spawn(startup.clone().follow());
        startup
    }

    pub fn config(&self, pass: &Pass) -> Arc<Config> {
        pass.listen(&self.changed);
        self.current.read().clone()
    }

    /// Polls, because the kubelet swaps mounted files by symbolic link.
    async fn follow(self: Arc<Self>) {
        loop {
            tokio::time::sleep(RELOAD_EVERY).await;
            let (mut config, unknown) = load(&self.directory, &self.azure_hosts);
            let current = self.current.read().clone();
            if config.server.is_err() && current.server.is_ok() {
                // A slip in the file must not stop the Apps that only borrow its server.
                config.server.clone_from(&current.server);
            }
            if config != *current {
                announce(&config, &unknown);
                *self.current.write() = Arc::new(config);
                self.changed.raise();
            }
        }
    }
}

fn announce(config: &Config, unknown: &[String]) {
    if !unknown.is_empty() {
        tracing::warn!(names = unknown.join(", "), "ignoring unknown start-up settings");
    }
    match &config.app {
        Ok(Some(app)) => tracing::info!(app_id = app.app_id, "loaded the start-up App"),
        Ok(None) => tracing::info!("there is no start-up App; every token needs an appRef"),
        Err(cause) => tracing::error!(cause, "the start-up configuration is unusable"),
    }
}

fn load(directory: &Path, azure_hosts: &[String]) -> (Config, Vec<String>) {
    let (parsed, may_name_server) = match read_file(directory) {
        Ok(None) => (Ok(Settings::default()), false),
        Ok(Some((name, text))) => (Settings::parse(name, &text), text.to_lowercase().contains("api_url")),
        Err(cause) => (Err(cause), true),
    };
    let fault = parsed.as_ref().err().cloned();
    let mut settings = parsed.unwrap_or_default();
    settings.override_from(|name| std::env::var(name).ok());
    let server = match &fault {
        // Guessing github.com would send it JWTs that were meant for another server.
        Some(fault) if may_name_server && settings.text("api_url").is_none() => Err(fault.clone()),
        _ => default_server(&settings),
    };
    let app = fault.or_else(|| server.clone().err()).map_or_else(|| startup_app(&settings, azure_hosts), Err);
    (Config { server, app }, settings.unknown)
}

fn read_file(directory: &Path) -> Result<Option<(&'static str, String)>, String> {
    for name in FILE_NAMES {
        match fs::read(directory.join(name)) {
            Ok(bytes) => return Ok(Some((name, encoding_rs::UTF_8.decode(&bytes).0.into_owned()))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(format!("cannot read {}: {error}", directory.join(name).display())),
        }
    }
    Ok(None)
}

fn default_server(settings: &Settings) -> Result<DefaultServer, String> {
    let url = settings
        .text("api_url")
        .unwrap_or(ApiUrl::GITHUB_COM)
        .parse()
        .map_err(|cause| format!("api_url: {cause}"))?;
    let ca_bundle = settings
        .text("ca_file")
        .map(fs::read)
        .transpose()
        .map_err(|error| format!("cannot read ca_file: {error}"))?;
    Ok(DefaultServer { url, ca_bundle: ca_bundle.map(Arc::from) })
}

fn startup_app(settings: &Settings, azure_hosts: &[String]) -> Result<Option<StartupApp>, String> {
    let Some(app_id) = settings.id("app_id")? else { return Ok(None) };
    let text = settings.text("key").ok_or("key is not set")?;
    let local = |pem: &[u8]| LocalKey::from_pem(pem).map(|key| StartupKey::Local(Arc::new(key)));
    let key = match settings.text("provider").unwrap_or("file").to_ascii_lowercase().as_str() {
        "file" if Path::new(text).is_file() => {
            fs::read(text).map_err(|error| format!("cannot read {text}: {error}")).and_then(|pem| local(&pem))
        }
        "file" if !text.contains("-----BEGIN") => Err("it is neither an existing file nor PEM text".into()),
        "file" | "secret" => local(text.as_bytes()),
        other => {
            let provider = serde_json::from_value::<Provider>(other.into())
                .map_err(|_| "provider must be file, aws, azure, gcp or vault")?;
            CloudKey::parse(provider, text, azure_hosts).map(StartupKey::Cloud)
        }
    };
    Ok(Some(StartupApp {
        app_id,
        installation_id: settings.id("installation_id")?,
        key: key.map_err(|cause| format!("key: {cause}"))?,
        validate_key: settings.flag("validate_key")?,
    }))
}
