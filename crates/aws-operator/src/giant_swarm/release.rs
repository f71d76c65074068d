use reconcile_core::Error;
use semver::Version;

/// How much of a cluster's IAM Crossplane has taken over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Crossplane {
    Nothing,
    InstanceRoles,
    Everything,
}

impl Crossplane {
    pub fn at(release: Option<&str>) -> Result<Self, Error> {
        let Some(release) = release else { return Ok(Self::Nothing) };
        let text = release.strip_prefix('v').unwrap_or(release);
        let (numbers, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
        let padding = ".0".repeat(2_usize.saturating_sub(numbers.matches('.').count()));
        let version = Version::parse(&format!("{numbers}{padding}{rest}")).map_err(|_| {
            let message = format!(
                "The Cluster's label release.giantswarm.io/version is {release:?}; set it to a version"
            );
            Error::stalled("InvalidRelease", message)
        })?;
        Ok(match version {
            _ if version >= Version::new(35, 0, 0) => Self::Everything,
            _ if version >= Version::new(34, 0, 0) => Self::InstanceRoles,
            _ => Self::Nothing,
        })
    }
}
