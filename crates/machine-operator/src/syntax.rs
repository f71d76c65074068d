//! Kubernetes' rules for names.

fn is_word(text: &str, end: impl Fn(char) -> bool + Copy, inner: &[char]) -> bool {
    text.starts_with(end) && text.ends_with(end) && text.chars().all(|c| end(c) || inner.contains(&c))
}

fn is_lower_word(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), &['-'])
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_lower_word(text)
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_lower_word)
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), &['-', '_', '.']))
}

pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

pub fn is_extended_resource(text: &str) -> bool {
    text.contains('/')
        && !text.contains("kubernetes.io/")
        && !text.starts_with("requests.")
        && is_label_key(text)
        && is_label_key(&format!("requests.{text}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_has_its_own_alphabet() {
        let verdicts = |text: &str| {
            [is_dns_label, is_dns_subdomain, is_label_value, is_label_key, is_extended_resource]
                .map(|rule| u8::from(rule(text)))
        };
        assert_eq!(verdicts("a-1"), [1, 1, 1, 1, 0]);
        assert_eq!(verdicts("a.b"), [0, 1, 1, 1, 0]);
        assert_eq!(verdicts("A_b"), [0, 0, 1, 1, 0]);
        assert_eq!(verdicts(""), [0, 0, 1, 0, 0]);
        assert_eq!(verdicts(&"a".repeat(64)), [0, 1, 0, 0, 0]);
        assert_eq!(verdicts("nvidia.com/mig-1g.5gb"), [0, 0, 0, 1, 1]);
        assert_eq!(verdicts("kubernetes.io/gpu"), [0, 0, 0, 1, 0]);
        for text in ["-a", "a-", "a b", "a/", "/a", "a/b/c"] {
            assert_eq!(verdicts(text), [0; 5], "{text}");
        }
    }
}
