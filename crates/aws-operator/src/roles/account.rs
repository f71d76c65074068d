use std::fmt;

use reconcile_core::Error;

use crate::names::is_word;

/// An account within its partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    pub partition: String,
    pub id: String,
}

impl Account {
    pub fn iam_arn(&self, resource: impl fmt::Display) -> String {
        format!("arn:{}:iam::{}:{resource}", self.partition, self.id)
    }

    pub fn provider_arn(&self, issuer: &str) -> String {
        self.iam_arn(format_args!("oidc-provider/{issuer}"))
    }
}

/// The partition that an anchor states, or else its region's.
pub fn partition_of(region: &str, stated: Option<&str>) -> Result<String, Error> {
    const PREFIXES: [(&str, &str); 7] = [
        ("cn-", "aws-cn"),
        ("us-gov-", "aws-us-gov"),
        ("us-iso-", "aws-iso"),
        ("us-isob-", "aws-iso-b"),
        ("eu-isoe-", "aws-iso-e"),
        ("us-isof-", "aws-iso-f"),
        ("eusc-", "aws-eusc"),
    ];
    // The region becomes part of a host name.
    if !is_word(region, 63, "-") {
        let message = format!(
            "spec.region of the cluster's AWSCluster or AWSManagedControlPlane is {region:?}; set it to a region"
        );
        return Err(Error::stalled("InvalidRegion", message));
    }
    let by_region =
        PREFIXES.iter().find(|(prefix, _)| region.starts_with(prefix)).map(|(_, partition)| *partition);
    Ok(stated.or(by_region).unwrap_or("aws").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stated_partition_wins_over_the_regions() {
        let regions = ["eu-west-1", "cn-north-1", "us-gov-east-1", "us-isob-east-1", "eusc-de-east-1"];
        let partitions = ["aws", "aws-cn", "aws-us-gov", "aws-iso-b", "aws-eusc"];
        assert_eq!(regions.map(|region| partition_of(region, None).unwrap()), partitions);
        assert_eq!(partition_of("eu-west-1", Some("aws-cn")).unwrap(), "aws-cn");
        for region in ["", "example.com/", "eu west"] {
            assert_eq!(partition_of(region, None).unwrap_err().reason(), "InvalidRegion");
        }
    }
}
