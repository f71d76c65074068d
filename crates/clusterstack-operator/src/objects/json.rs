//! Objects as JSON, and the YAML that they come from.

use serde_json::{Value, json};

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn has_condition(object: &Value, type_: &str) -> bool {
    items(&object["status"]["conditions"])
        .any(|condition| condition["type"] == type_ && condition["status"] == "True")
}

/// Reads YAML 1.1, as Kubernetes does. The error quotes none of the text.
pub fn yaml_documents(yaml: &str) -> Result<Vec<Value>, String> {
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_events: 20_000_000, max_nodes: 10_000_000, max_documents: 20_000, max_depth: 120, enforce_alias_anchor_ratio: false },
    };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(yaml, options).map_err(|error| {
        let fault = match error {
            serde_saphyr::Error::Budget { .. } => {
                "exceeds a limit (120 levels, 20,000 documents, 10 million values or 50,000 aliases)"
            }
            _ => "is not valid YAML",
        };
        error.location().map_or(fault.into(), |location| format!("{fault} at line {}", location.line()))
    })?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).map(whole_numbers).collect())
}

/// Go writes 1e+06, which is how a chart prints a large number, as an integer.
fn whole_numbers(value: Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 9e15);
            whole.map_or(Value::Number(number), |float| json!(float as i64))
        }
        Value::Array(items) => items.into_iter().map(whole_numbers).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(name, field)| (name, whole_numbers(field))).collect()
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_anchor_may_be_used_often_but_not_to_multiply_itself() {
        let often = format!("a: &a x\nb: [{}]", "*a, ".repeat(500));
        assert_eq!(items(&yaml_documents(&often).unwrap()[0]["b"]).count(), 500);
        let level = |n: usize| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n}, ").repeat(10));
        assert!(yaml_documents(&format!("a0: &a0 x\n{}", String::from_iter((0..12).map(level)))).is_err());
    }
}
