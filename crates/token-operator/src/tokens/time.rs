//! Arithmetic on times that come from outside, and so must not overflow.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
pub use reconcile_core::time::between;

pub fn after(start: Timestamp, length: Duration) -> Timestamp {
    start.checked_add(length).unwrap_or(Timestamp::MAX)
}

/// RFC 3339, to the second.
pub fn rfc3339(time: Timestamp) -> String {
    format!("{time:.0}")
}
