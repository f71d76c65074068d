use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};

/// A release of the stack `docker-lab` before it is packed. Files under `class/` and `addon/` go
/// into its two archives.
#[derive(Clone)]
pub struct Draft {
    pub files: BTreeMap<String, String>,
}

const CLASS: &str = "
apiVersion: cluster.x-k8s.io/CAPI
kind: ClusterClass
metadata: {name: '{{ .Release.Name }}-{{ .Chart.Version }}'}
spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: DockerClusterTemplate
metadata: {name: '{{ .Release.Name }}-{{ .Chart.Version }}', namespace: {{ .Release.Namespace }} }
spec: {size: small}
";

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Draft {
    /// With a class chart for that version of Cluster API, and no add-on yet. Its add-on version is its own.
    pub fn new(version: &str, kubernetes: &str, capi: &str) -> Self {
        Self { files: BTreeMap::new() }
            .file("metadata.yaml", &format!("versions:\n  clusterStack: {version}\n  kubernetes: {kubernetes}\n  components:\n    clusterAddon: {version}\n"))
            .file("class/class/Chart.yaml", &json!({"apiVersion": "v2", "name": "class", "version": version}).to_string())
            .file("class/class/templates/all.yaml", &CLASS.replace("CAPI", capi))
    }

    pub fn read(root: &Path) -> Result<Self> {
        let (mut files, mut directories) = (BTreeMap::new(), vec![root.to_owned()]);
        while let Some(directory) = directories.pop() {
            for entry in fs::read_dir(directory)? {
                let path = entry?.path();
                if path.is_dir() {
                    directories.push(path);
                } else {
                    files.insert(path.strip_prefix(root)?.display().to_string(), fs::read_to_string(&path)?);
                }
            }
        }
        Ok(Self { files })
    }

    #[must_use]
    pub fn file(mut self, name: &str, contents: &str) -> Self {
        self.files.insert(name.into(), contents.into());
        self
    }

    /// An add-on chart with these templates.
    #[must_use]
    pub fn chart(self, name: &str, templates: &[&str]) -> Self {
        self.file(
            &format!("addon/{name}/Chart.yaml"),
            &json!({"apiVersion": "v2", "name": name, "version": "1.0.0"}).to_string(),
        )
        .file(&format!("addon/{name}/templates/all.yaml"), &templates.join("\n---\n"))
    }

    #[must_use]
    pub fn stages(self, lists: Value) -> Self {
        self.file("clusteraddon.yaml", &json!({"addonStages": lists}).to_string())
    }

    fn versions(&self) -> Value {
        let metadata = self.files.get("metadata.yaml").and_then(|yaml| crate::documents(yaml).ok()?.pop());
        metadata.unwrap_or_default()["versions"].clone()
    }

    pub fn kubernetes(&self) -> String {
        text(&self.versions()["kubernetes"]).into()
    }

    fn stem(&self) -> String {
        format!("docker-lab-1-{}", self.kubernetes().split('.').nth(1).unwrap_or_default())
    }

    pub fn class(&self) -> String {
        format!("{}-{}", self.stem(), text(&self.versions()["clusterStack"]))
    }

    pub fn name(&self) -> String {
        self.class().replace('.', "-")
    }

    /// Writes the release's directory under `parent`, and returns it.
    pub fn pack(&self, parent: &Path) -> Result<PathBuf> {
        let (directory, versions) = (parent.join(self.name()), self.versions());
        drop(fs::remove_dir_all(&directory));
        fs::create_dir_all(&directory)?;
        for (kind, version) in
            [("class", &versions["clusterStack"]), ("addon", &versions["components"]["clusterAddon"])]
        {
            let file = fs::File::create(directory.join(format!(
                "{}-cluster-{kind}-{}.tgz",
                self.stem(),
                text(version)
            )))?;
            let mut archive =
                tar::Builder::new(flate2::write::GzEncoder::new(file, flate2::Compression::fast()));
            for (name, contents) in &self.files {
                if let Some(inside) = name.strip_prefix(&format!("{kind}/")) {
                    let mut header = tar::Header::new_gnu();
                    header.set_size(contents.len() as u64);
                    header.set_mode(0o644);
                    archive.append_data(&mut header, inside, contents.as_bytes())?;
                }
            }
            archive.into_inner()?.finish().context("the archive cannot be finished")?;
        }
        for (name, contents) in self.files.iter().filter(|(name, _)| !name.contains('/')) {
            fs::write(directory.join(name), contents)?;
        }
        Ok(directory)
    }
}
