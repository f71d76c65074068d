//! Which roles a cluster has, and the changes that take AWS there. No I/O.

pub mod brief;
mod change;
pub mod converge;
pub mod found;
pub mod holds;
pub mod inventory;
pub mod issuers;
pub mod ledger;
mod outcome;
pub mod phase;
pub mod profile;
pub mod providers;
pub mod retire;
pub mod roster;
pub mod tags;
#[cfg(test)]
mod tests;
pub mod users;
pub mod verdict;
pub mod wanted;

pub use change::{Change, Tagged};
pub use outcome::{Decision, Outcome};
