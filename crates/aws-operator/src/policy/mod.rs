//! IAM policy documents. No I/O.

mod check;
mod document;
pub mod permissions;
#[cfg(test)]
mod tests;
pub mod trust;

pub use document::Document;
use serde_json::Value;

use crate::roles::account::Account;

/// What the variables in a policy stand for.
pub struct Variables<'a> {
    pub account: &'a Account,
    pub region: &'a str,
    pub cluster: &'a str,
}

impl Variables<'_> {
    /// Any other `${…}` is one of IAM's own, and stays.
    pub fn fill_text(&self, text: &str) -> String {
        let values = [
            ("${partition}", &*self.account.partition),
            ("${accountID}", &self.account.id),
            ("${region}", self.region),
            ("${clusterName}", self.cluster),
        ];
        values.iter().fold(text.into(), |text, (variable, value)| text.replace(variable, value))
    }

    /// Only strings change, so no value can alter a document's structure.
    fn fill(&self, value: Value) -> Value {
        match value {
            Value::String(text) if text.contains('$') => self.fill_text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.fill(item)).collect(),
            Value::Object(members) => {
                members.into_iter().map(|(name, member)| (self.fill_text(&name), self.fill(member))).collect()
            }
            other => other,
        }
    }

    /// Reads a permission policy that a user wrote. The error says what is wrong with it.
    pub fn document(&self, json: &str) -> Result<Document, String> {
        let value = self.fill(check::parse(json)?);
        check::permission_policy(&value)?;
        Ok(Document::from(&value))
    }
}
