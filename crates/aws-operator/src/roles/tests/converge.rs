use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::*;
use crate::{
    api::ServiceAccount,
    capi::Kind,
    fixtures::*,
    names::Name,
    policy::Document,
    roles::{
        Decision, Outcome, Tagged,
        converge::{Case, Setting},
        found::{Association, Associations, Details, InstanceProfile, Named, Role},
        issuers::Issuers,
        wanted::Wanted,
    },
};

const POLICY: &str = r#"{"Statement": {"Effect": "Allow", "Action": "s3:*", "Resource": "*"}}"#;
const BOUNDARY: &str = "arn:aws:iam::1:policy/boundary";

/// One role's corner of an account.
#[derive(Clone, Debug, Default)]
struct Model {
    named: Named,
    policies: BTreeMap<Name, Document>,
    attachments: BTreeSet<Name>,
    associations: Associations,
}

fn role(tags: Tags) -> Role {
    Role { arn: "arn".into(), tags, trust: Document::of(Vec::new()), boundary: None, max_session: Some(3600) }
}

impl Model {
    fn tags(&mut self, on: &Tagged) -> &mut Tags {
        match on {
            Tagged::Role => &mut self.named.role.as_mut().unwrap().tags,
            Tagged::Profile(_) => &mut self.named.profile.as_mut().unwrap().tags,
        }
    }

    fn make(&mut self, change: Change) {
        let Named { role: found, profile } = &mut self.named;
        match change {
            Change::CreateRole { trust, tags, boundary, .. } => {
                assert!(found.replace(Role { trust, boundary, ..role(tags) }).is_none())
            }
            Change::CreateProfile { tags, .. } => {
                assert!(
                    profile
                        .replace(InstanceProfile { name: "r".into(), arn: String::new(), tags, role: None })
                        .is_none()
                );
            }
            Change::AddToProfile => {
                assert!(found.is_some() && profile.as_mut().unwrap().role.replace("r".into()).is_none())
            }
            Change::SetTrust { new, .. } => found.as_mut().unwrap().trust = new,
            Change::SetBoundary(arn) => found.as_mut().unwrap().boundary = Some(arn),
            Change::Tag(on, tags) => self.tags(&on).extend(tags),
            Change::Untag(on, keys) => self.tags(&on).retain(|key, _| !keys.contains(key)),
            Change::PutPolicy { name, new, .. } => drop(self.policies.insert(name, new)),
            Change::DeletePolicy { name, .. } => drop(self.policies.remove(&name)),
            Change::Attach(arn) => drop(self.attachments.insert(arn)),
            Change::Detach(arn) => drop(self.attachments.remove(&arn)),
            other => panic!("{other:?}"),
        }
    }

    /// For the roster's first role. It sees only what it asks for.
    fn decide(&self, family: &Family, brief: &Brief, inventory: &Inventory) -> Decision {
        let (account, anchor) = (account(), family.anchor().unwrap().1);
        let (wanted, tags) = brief.wanted(family, anchor, &account).unwrap();
        let setting = Setting {
            claimant: claimant(&family.key),
            account: &account,
            tags: &tags,
            rails: &Rails { boundary: Some(BOUNDARY.into()), ..Rails::default() },
            needs_bare_paths: false,
            associated: wanted.iter().flat_map(Wanted::associations).collect(),
            issuers: &Issuers::new(Err("unreadable".into()), &[], &[]),
            audience: "",
            eks_cluster_arn: "",
            adopt: &[],
            is_frozen: brief.is_frozen,
        };
        let case =
            Case::new(&wanted[0], &setting, self.named.clone(), inventory.entry(wanted[0].name), false);
        let (query, mut seen) = (case.query(), self.clone());
        seen.policies.retain(|name, _| query.policies.contains(name));
        seen.attachments.retain(|_| query.attachments);
        let details = Details {
            policies: seen.policies,
            attachments: seen.attachments,
            associations: Some(seen.associations),
        };
        case.decide(&details, &BTreeMap::new())
    }
}

fn with_a_pool(tags: Value) -> Family {
    let anchor =
        member(Kind::AwsCluster, "a", json!({}), json!({"region": "eu-west-1", "additionalTags": tags}));
    family(live(), [anchor, user(Kind::Pool, "p", "r", json!({}))])
}

#[test]
fn after_any_edits_and_crashes_only_the_last_spec_and_others_things_are_left() {
    for seed in 0..150 {
        let (mut random, mut model, mut inventory) =
            (fastrand::Rng::with_seed(seed), Model::default(), Inventory::default());
        model.policies.insert("theirs".into(), Document::of(Vec::new()));
        model.attachments.insert("arn:theirs".into());
        for is_last in [false, false, false, false, true] {
            let mut some = |form: &str| {
                Vec::from_iter(
                    ["x", "y"].map(|name| format!("{form}{name}")).into_iter().filter(|_| random.bool()),
                )
            };
            let (tags, inline, mut managed) = (some("tag-"), some("policy-"), some("arn:aws:iam::1:policy/"));
            let has_built_in = random.bool();
            let family = with_a_pool(tags.iter().map(|key| (key, "1")).collect());
            let policies: Value = inline.iter().map(|name| (name, POLICY)).collect();
            let spec = json!({"instanceRoles": {"nodes": {"builtInPolicy": has_built_in, "inlinePolicies": policies, "managedPolicyARNs": managed}}});
            let brief = brief(&family, spec, &inventory, true);
            let Decision { changes, entry, .. } = model.decide(&family, &brief, &inventory);
            inventory.widen(entry.clone().unwrap());
            let made = if is_last { changes.len() } else { random.usize(..=changes.len()) };
            if made == changes.len() {
                inventory.set(&"r".into(), entry);
            }
            changes.into_iter().take(made).for_each(|change| model.make(change));
            if is_last {
                assert_eq!(model.decide(&family, &brief, &inventory).changes, [], "seed {seed}");
                let expected = inline
                    .iter()
                    .map(String::as_str)
                    .chain(has_built_in.then_some("nodes-a-policy"))
                    .chain(["theirs"]);
                assert_eq!(
                    BTreeSet::from_iter(model.policies.keys().map(Name::as_str)),
                    expected.collect(),
                    "seed {seed}"
                );
                managed.push("arn:theirs".into());
                assert_eq!(model.attachments, managed.iter().map(Name::from).collect(), "seed {seed}");
                assert_eq!(
                    [Tagged::Role, Tagged::Profile("r".into())].map(|on| model.tags(&on).len()),
                    [3 + tags.len(); 2],
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn a_policys_arn_matches_in_any_case_and_only_in_its_partition() {
    let (family, inventory, mut model) = (with_a_pool(json!({})), Inventory::default(), Model::default());
    let attaching = |arn: &str| {
        brief(&family, json!({"instanceRoles": {"nodes": {"managedPolicyARNs": [arn]}}}), &inventory, true)
    };
    let changes = model.decide(&family, &attaching("arn:aws:iam::aws:policy/ReadOnly"), &inventory).changes;
    changes.into_iter().for_each(|change| model.make(change));
    assert_eq!(model.decide(&family, &attaching("arn:aws:iam::aws:policy/readonly"), &inventory).changes, []);
    let elsewhere = attaching("arn:aws-cn:iam::aws:policy/ReadOnly");
    assert_eq!(
        elsewhere.wanted(&family, family.anchor().unwrap().1, &account()).unwrap_err().reason(),
        "InvalidPolicy"
    );
}

#[test]
fn a_role_that_waits_for_its_issuer_still_gets_the_boundary() {
    let (family, inventory) = (family(live(), [anchor(json!({}))]), Inventory::default());
    let model = Model { named: Named { role: Some(role(tags_of("a"))), profile: None }, ..Model::default() };
    let decision = model.decide(
        &family,
        &brief(&family, json!({"addons": {"ebsCSI": {}}}), &inventory, false),
        &inventory,
    );
    assert!(matches!(decision.outcome, Outcome::Pending { reason: "IssuerUnknown", .. }));
    assert_eq!(decision.changes, [Change::SetBoundary(BOUNDARY.into())]);
}

#[test]
fn an_association_that_moves_to_another_role_is_not_deleted() {
    let family = family(live(), [member(Kind::ManagedControlPlane, "a", json!({}), json!({}))]);
    let accounts =
        |names: &[&str]| Value::from_iter(names.iter().map(|name| json!({"namespace": "n", "name": name})));
    let inventory = inventory(
        json!([{"name": "a-old", "type": "serviceAccount", "associations": accounts(&["stays", "moves", "goes"])}]),
    );
    let spec = json!({"serviceAccountRoles": [
        {"name": "old", "podIdentity": true, "serviceAccounts": accounts(&["stays"])},
        {"name": "new", "podIdentity": true, "serviceAccounts": accounts(&["moves"])},
    ]});
    let association = |name: &str| {
        (
            ServiceAccount::new("n", name),
            Association { id: name.into(), role_arn: "arn".into(), tags: tags_of("a") },
        )
    };
    let associations = ["stays", "moves", "goes"].map(association).into();
    let model = Model {
        named: Named { role: Some(role(tags_of("a"))), profile: None },
        associations,
        ..Model::default()
    };
    let changes = model.decide(&family, &brief(&family, spec, &inventory, true), &inventory).changes;
    assert_eq!(
        changes[2..],
        [Change::DeleteAssociation { account: ServiceAccount::new("n", "goes"), id: "goes".into() }]
    );
}
