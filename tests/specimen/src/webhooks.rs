use kube::core::{DynamicObject, admission::AdmissionRequest};
use reconcile_core::webhook::{Allowed, Configuration, Verdict, WebhookFlags, Webhooks};

pub fn behind(service: &str, flags: WebhookFlags) -> Webhooks {
    let configurations =
        vec![Configuration::Validating("specimen".into()), Configuration::Mutating("specimen".into())];
    Webhooks::new(flags, service, configurations).admit("/judge", judge)
}

#[expect(clippy::panic, reason = "it was asked to")]
async fn judge(request: AdmissionRequest<DynamicObject>) -> Verdict {
    match request.object.as_ref().and_then(|object| object.data["data"]["verdict"].as_str()) {
        Some("deny") => Err("as requested".into()),
        Some("panic") => panic!("as requested"),
        _ => Ok(Allowed::default()),
    }
}
