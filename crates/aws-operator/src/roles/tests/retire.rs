use serde_json::json;

use super::*;
use crate::{
    api::RoleType,
    capi::{CLUSTER_NAME, Kind},
    fixtures::*,
    policy::Document,
    roles::{
        Outcome,
        found::{InstanceProfile, Remains, Role},
        inventory::Entry,
        retire::Retirement,
        roster::{Fate, Listed},
        users::{Stranger, Users},
    },
};

const DELETION: &str =
    "RemoveRoleFromInstanceProfile DeleteInstanceProfile DetachRolePolicy DeleteRolePolicy DeleteRole";

struct Scene {
    type_: RoleType,
    linger: bool,
    is_teardown: bool,
    may_be_stale: bool,
    remains: Remains,
    others: Vec<Stranger>,
}

impl Scene {
    fn new(type_: RoleType) -> Self {
        let role = Role {
            arn: String::new(),
            tags: tags_of("a"),
            trust: Document::of(Vec::new()),
            boundary: None,
            max_session: None,
        };
        let profile = InstanceProfile {
            name: "r".into(),
            arn: String::new(),
            tags: tags_of("a"),
            role: Some("r".into()),
        };
        let remains = Remains {
            role: Some(role),
            profiles: Vec::from_iter(type_.is_for_instances().then_some(profile)),
            policies: vec!["nodes-a-policy".into()],
            attachments: ["arn".into()].into(),
            ..Remains::default()
        };
        Self { type_, linger: false, is_teardown: false, may_be_stale: false, remains, others: Vec::new() }
    }

    fn shared_with(type_: RoleType, other: Stranger) -> Self {
        Self { others: vec![other], ..Self::new(type_) }
    }

    /// The changes, and the outcome's name.
    fn play(self) -> (String, String) {
        let role = Listed { name: "r".into(), type_: self.type_, fate: Fate::Retire { linger: self.linger } };
        let (key, entry) = (key(), Entry::bare(&role.name, role.type_));
        let retirement = Retirement {
            role: &role,
            recorded: Some(&entry),
            claimant: claimant(&key),
            remains: &self.remains,
            is_teardown: self.is_teardown,
            is_patient: true,
            may_be_stale: self.may_be_stale,
        };
        let decision = retirement.decide(&Users { own: Vec::new(), others: self.others });
        assert_eq!(decision.entry.is_none(), decision.outcome == Outcome::Gone);
        (actions(&decision.changes), format!("{:?}", decision.outcome).split('(').next().unwrap().into())
    }
}

fn managed(name: &str) -> Stranger {
    Stranger {
        managed: Some(Key::new("team", name)),
        account: Some(account().id),
        has_recorded: true,
        ..Stranger::default()
    }
}

#[test]
fn a_role_is_handed_only_to_a_cluster_that_can_look_after_it() {
    let (handed, kept) =
        (("TagInstanceProfile TagRole".into(), "Leaving".into()), (String::new(), "InUse".into()));
    let nodes = |other| Scene::shared_with(RoleType::Nodes, other);
    let unplaced = || Stranger { has_recorded: false, ..managed("b") };
    assert_eq!(nodes(managed("b")).play(), handed);
    assert_eq!(nodes(Stranger::default()).play(), kept);
    assert_eq!(nodes(Stranger { is_barred: true, ..managed("b") }).play(), kept);
    assert_eq!(nodes(unplaced()).play(), kept);
    assert_eq!(Scene { is_teardown: true, ..nodes(unplaced()) }.play(), handed);
    assert_eq!(Scene { linger: true, ..nodes(managed("b")) }.play(), kept);

    let aged = |name, seconds| Stranger { created: Some(at(seconds)), ..managed(name) };
    let users = Users {
        own: Vec::new(),
        others: vec![aged("b", 2), Stranger { has_recorded: false, ..aged("c", 0) }, aged("d", 1)],
    };
    assert_eq!(users.heir(true), Some(&Key::new("team", "d")));
}

#[test]
fn naming_a_workloads_role_neither_wins_it_nor_keeps_it() {
    let deleted = ("DetachRolePolicy DeleteRolePolicy DeleteRole".into(), "Gone".into());
    assert_eq!(Scene::shared_with(RoleType::ServiceAccount, managed("b")).play(), deleted);
    // With the profile that the predecessor gave it, machines may really be using it.
    let with_profile = Scene { type_: RoleType::EbsCsi, ..Scene::shared_with(RoleType::Nodes, managed("b")) };
    assert_eq!(with_profile.play(), (String::new(), "InUse".into()));
}

#[test]
fn a_fresh_role_is_forgotten_only_if_all_of_it_was_seen() {
    let fresh = || Scene { may_be_stale: true, ..Scene::new(RoleType::Nodes) };
    assert_eq!(fresh().play(), (DELETION.into(), "Gone".into()));
    assert_eq!(Scene { remains: Remains::default(), ..fresh() }.play(), (String::new(), "Leaving".into()));
    let mut without_profile = fresh();
    without_profile.remains.profiles.clear();
    assert_eq!(without_profile.play().1, "Leaving");
}

#[test]
fn users_are_those_that_can_still_start_a_machine_in_the_account() {
    let family = family(live(), []);
    let theirs = |kind, mut metadata: Value| {
        metadata["labels"][CLUSTER_NAME] = "b".into();
        user(kind, "x", "r", metadata)
    };
    let counts = |namer, stranger: Stranger| {
        !Users::among([namer], &family, false, &account().id, |_| stranger.clone()).others.is_empty()
    };
    let ending = || Stranger { is_ending: true, ..managed("b") };
    let mut draining = deleted();
    draining["finalizers"] = json!(["provider.test/drain"]);
    let class = json!({"ownerReferences": [{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "ClusterClass", "name": "c", "uid": "c"}]});
    assert!(counts(theirs(Kind::Template, json!({})), Stranger::default()));
    assert!(counts(theirs(Kind::Pool, draining), managed("b")));
    assert!(counts(theirs(Kind::Machine, json!({})), ending()));
    assert!(!counts(theirs(Kind::Template, json!({})), ending()));
    assert!(!counts(theirs(Kind::Pool, deleted()), managed("b")));
    assert!(!counts(theirs(Kind::Pool, json!({})), Stranger { account: Some("2".into()), ..managed("b") }));
    assert!(!counts(user(Kind::Template, "x", "r", class), Stranger::default()));
}
