//! Arithmetic on times that come from outside, and so must not overflow.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

/// Zero if `end` is not later than `start`.
pub fn between(start: Timestamp, end: Timestamp) -> Duration {
    Duration::try_from(end.duration_since(start)).unwrap_or_default()
}
