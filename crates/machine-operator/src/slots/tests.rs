use std::sync::Arc;

use k8s_openapi::{
    api::core::v1::Taint,
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::{SignedDuration, Timestamp},
};
use kube::core::Selector;
use serde_json::json;

use super::{
    pods::{Gate, Needs},
    *,
};
use crate::{
    api::{Index, Labels, Pod, SlotState, Usage, keys},
    nodes::Node,
    sizes::Size,
};

pub const GROUP: &str = "lab";
pub const TYPE: &str = "small";
pub const NAMESPACE: &str = "team";
const HOLD: i64 = 60;

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

pub fn offer(available: usize, fingerprint: &str) -> Offer {
    let size = Size { name: TYPE.into(), available, ..Size::default() };
    Offer { size, fingerprint: fingerprint.into(), has_nodes: true, lacks_class: false }
}

pub fn host(name: &str, is_member: bool) -> Host {
    let marks = is_member.then(|| (keys::of_type(TYPE), GROUP.into()));
    let labels = marks.into_iter().chain([(keys::HOSTNAME.into(), name.into())]).collect();
    let node = Arc::new(Node { name: name.into(), labels, ..Node::default() });
    Host { node, types: is_member.then(|| TYPE.into()).into_iter().collect(), ..Host::default() }
}

pub fn unreachable(host: &mut Host, since: i64) {
    let taint = Taint {
        key: "node.kubernetes.io/unreachable".into(),
        effect: "NoExecute".into(),
        ..Taint::default()
    };
    Arc::make_mut(&mut host.node).taints.push(taint);
    host.unready_since = Some(at(since));
}

pub fn gated(name: &str) -> Guest {
    let life = Life { name: name.into(), uid: name.into(), ..Life::default() };
    Guest {
        life,
        namespace: NAMESPACE.into(),
        type_: TYPE.into(),
        gate: Gate::Ours(Box::default()),
        ..Guest::default()
    }
}

fn running(name: &str, node: &str) -> Guest {
    let mut guest = Guest { gate: Gate::Open, ..gated(name) };
    guest.life.node = Some(node.into());
    guest
}

/// A group with the nodes `a` and `b`, and its stored ledger.
struct Scene {
    view: View,
    ledger: Vec<Slot>,
}

impl Scene {
    /// With one Reserved slot for each of `nodes`.
    fn with_slots_on(nodes: &[&str]) -> Self {
        let view = View {
            group: GROUP.into(),
            offers: vec![offer(nodes.len(), "now")],
            hosts: ["a", "b"].map(|name| (name.into(), host(name, true))).into(),
            tenants: [NAMESPACE, "other"]
                .map(|name| (name.into(), Arc::new(Labels::from([("name".into(), name.into())]))))
                .into(),
            now: at(1000),
            hold: SignedDuration::from_secs(HOLD),
            ..View::default()
        };
        let mut scene = Self { view, ledger: Vec::new() };
        (0..).zip(nodes).for_each(|(index, node)| scene.reserve(index, Some(node)));
        scene.step();
        scene
    }

    fn reserve(&mut self, index: Index, node: Option<&str>) {
        let life = Life { name: name_of(GROUP, TYPE, index), node: node.map(Into::into), ..Life::default() };
        let (type_, owner, fingerprint) = (TYPE.into(), Some("machine".into()), "now".into());
        let reservation =
            Reservation { life, type_, index, is_live: true, owner, fingerprint, ..Reservation::default() };
        self.view.reservations.insert((TYPE.into(), index), Arc::new(reservation));
    }

    fn reservation(&mut self, index: Index) -> &mut Reservation {
        Arc::make_mut(self.view.reservations.get_mut(&(TYPE.into(), index)).unwrap())
    }

    fn remove_reservation(&mut self, index: Index) {
        self.view.reservations.remove(&(TYPE.into(), index));
    }

    fn add(&mut self, guest: Guest) {
        self.view.guests.push(Arc::new(guest));
    }

    fn guest(&mut self, name: &str) -> &mut Guest {
        Arc::make_mut(self.view.guests.iter_mut().find(|guest| guest.life.name == name).unwrap())
    }

    fn wait(&mut self, seconds: i64) {
        self.view.now += SignedDuration::from_secs(seconds);
    }

    fn host(&mut self, name: &str) -> &mut Host {
        self.view.hosts.get_mut(name).unwrap()
    }

    /// Stores the next ledger, and returns it in short.
    fn step(&mut self) -> Vec<String> {
        self.ledger = decide(&self.view, &self.ledger).ledger;
        let words = |slot: &Slot| {
            let guest = slot.guest.as_ref().map(|guest| guest.name.clone());
            let words = [format!("{} {:?}", slot.index, slot.state)]
                .into_iter()
                .chain(slot.node.clone())
                .chain(guest);
            words.collect::<Vec<_>>().join(" ")
        };
        self.ledger.iter().map(words).collect()
    }

    fn actions(&self) -> Vec<String> {
        let words = |action| match action {
            Action::Promise { guest, index, node } => format!("promise {} {index} {node}", guest.life.name),
            Action::Ungate { guest, hostname } => format!(
                "ungate {}{}",
                guest.life.name,
                hostname.map(|node| format!(" on {node}")).unwrap_or_default()
            ),
            Action::Withdraw(guest) => format!("withdraw {}", guest.life.name),
            Action::Annotate { guest, index } => format!("annotate {} {index}", guest.life.name),
            Action::Tell(guest, notice) => format!("tell {} {notice:?}", guest.life.name),
            Action::Create { index, pinned_to, .. } => {
                format!("create {index} {}", pinned_to.as_deref().unwrap_or("anywhere"))
            }
            Action::Adopt(pod) => format!("adopt {}", pod.index),
            Action::Delete(pod, cause) => format!("delete {} {cause:?}", pod.index),
        };
        decide(&self.view, &self.ledger).actions.into_iter().map(words).collect()
    }

    /// One slot on `a`, promised to `g`, with its reservation gone.
    fn about_to_ungate() -> Self {
        let mut scene = Self::with_slots_on(&["a"]);
        scene.add(gated("g"));
        scene.step();
        scene.guest("g").slot = Some("0".into());
        scene.remove_reservation(0);
        scene
    }
}

const NOTHING: [&str; 0] = [];

#[test]
fn a_slot_goes_round_one_step_at_a_time_and_the_ledger_goes_first() {
    let mut scene = Scene::with_slots_on(&["a"]);
    scene.add(gated("g"));
    assert_eq!(scene.actions(), NOTHING);
    assert_eq!(scene.step(), ["0 HandingOver a g"]);
    assert_eq!(scene.actions(), ["promise g 0 a"]);
    scene.guest("g").slot = Some("0".into());
    assert_eq!(scene.actions(), ["delete 0 HandOver"]);
    scene.reservation(0).life.deadline = Some(at(1001));
    assert_eq!(scene.actions(), NOTHING);
    scene.remove_reservation(0);
    assert_eq!(scene.actions(), ["ungate g"]);
    *scene.guest("g") = Guest { slot: Some("0".into()), ..running("g", "b") };
    assert_eq!(scene.step(), ["0 Used b g"]);

    scene.view.guests.clear();
    scene.wait(5);
    assert_eq!(scene.actions(), NOTHING);
    assert_eq!((scene.step(), &scene.ledger[0].since), (vec!["0 Refilling b".into()], &Time(at(1005))));
    assert_eq!(
        (scene.actions(), decide(&scene.view, &scene.ledger).due),
        (vec!["create 0 b".into()], Some(at(1065)))
    );
    scene.reserve(0, Some("b"));
    assert_eq!(scene.step(), ["0 Reserved b"]);
}

#[test]
fn the_queue_goes_by_priority_then_age_and_a_misfit_blocks_nobody() {
    let mut scene = Scene::with_slots_on(&["a", "a", "b"]);
    let pod: Pod = serde_json::from_value(json!({"spec": {"nodeSelector": {"name": "c"}}})).unwrap();
    scene.add(Guest { priority: 9, gate: Gate::Ours(Box::new(Needs::of(&pod.spec))), ..gated("misfit") });
    scene.add(Guest { priority: 9, gate: Gate::Shared, ..gated("held-back") });
    scene.add(Guest { priority: 9, namespace: "not-opted-in".into(), ..gated("outsider") });
    for (name, priority, created) in [("young", 0, 3), ("second", 0, 2), ("first", 0, 2), ("urgent", 1, 4)] {
        scene.add(Guest { priority, created: at(created), ..gated(name) });
    }
    assert_eq!(scene.step(), ["0 HandingOver a urgent", "1 Reserved a", "2 HandingOver b first"]);
    assert_eq!(
        scene.actions()[2..],
        [
            "tell held-back OtherGates",
            "tell misfit NoMatchingNode",
            "tell second NextInLine",
            "tell young NoFreeSlot"
        ]
    );
}

#[test]
fn a_namespace_gets_no_more_than_its_first_matching_limit() {
    let mut scene = Scene::with_slots_on(&["a", "b", "b"]);
    scene.view.offers[0].size.namespace_limits =
        vec![(Selector::from_iter([("name", NAMESPACE)]), 1), (Selector::default(), 5)];
    ["one", "two"].into_iter().for_each(|name| scene.add(gated(name)));
    scene.add(Guest { namespace: "other".into(), created: at(5), ..gated("neighbour") });
    assert_eq!(scene.step(), ["0 HandingOver a one", "1 HandingOver b neighbour", "2 Reserved b"]);
    assert_eq!(scene.actions()[2..], ["tell two NamespaceLimit(1)"]);
}

#[test]
fn a_grant_is_withdrawn_before_its_slot_is_freed() {
    type Upset = fn(&mut Scene);
    let upsets: [(Upset, &[&str]); 6] = [
        (|scene| scene.view.benched = [("g".into(), at(1000))].into(), &["0 Refilling a"]),
        (|scene| scene.wait(HOLD), &["0 Refilling a"]),
        (|scene| scene.host("a").is_in_maintenance = true, &["0 Unplaced"]),
        (|scene| scene.guest("g").life.deadline = Some(at(1000)), &["0 Refilling a"]),
        (|scene| drop(scene.view.tenants.remove(NAMESPACE)), &["0 Refilling a"]),
        (|scene| scene.view.offers[0].size.available = 0, &[]),
    ];
    for (upset, freed) in upsets {
        let mut scene = Scene::about_to_ungate();
        upset(&mut scene);
        assert_eq!(
            (scene.step(), scene.actions()),
            (vec!["0 HandingOver a g".into()], vec!["withdraw g".into()])
        );
        scene.guest("g").slot = None;
        assert_eq!(scene.step(), freed);
    }
}

#[test]
fn an_ungated_guest_that_cannot_bind_keeps_its_slot_but_not_the_node() {
    let mut scene = Scene::about_to_ungate();
    (scene.guest("g").gate, scene.guest("g").told) = (Gate::Open, Some(("Granted".into(), String::new())));
    scene.wait(HOLD - 1);
    assert_eq!((scene.step(), scene.actions().len()), (vec!["0 HandingOver a g".into()], 0));
    scene.wait(1);
    assert_eq!(
        (scene.step(), scene.actions()),
        (vec!["0 HandingOver g".into()], vec!["tell g TimedOut".into()])
    );
}

#[test]
fn nothing_is_granted_or_ungated_while_a_guest_is_unaccounted_for() {
    let mut scene = Scene::about_to_ungate();
    scene.add(running("inherited", "b"));
    assert_eq!(scene.actions(), ["withdraw g"]);

    let mut scene = Scene::with_slots_on(&["a"]);
    scene.add(Guest { nominated: Some("a".into()), ..gated("stray") });
    scene.add(gated("next"));
    assert_eq!(scene.step(), ["0 Reserved a"]);
    assert_eq!(scene.actions(), ["withdraw stray", "tell next NextInLine"]);
}

#[test]
fn a_lost_ledger_is_rebuilt_before_anything_is_deleted() {
    let mut scene = Scene::with_slots_on(&["a", "a", "b"]);
    scene.ledger.clear();
    scene.reservation(0).owner = None;
    scene.reservation(1).life.node = None;
    scene.view.offers[0].size.available = 4;
    scene.add(running("unmarked", "b"));
    scene.add(Guest { slot: Some("7".into()), ..running("marked", "b") });
    assert_eq!(scene.actions(), NOTHING);
    assert_eq!(scene.step(), ["0 Reserved a", "2 Reserved b", "3 Used b unmarked", "7 Used b marked"]);
    assert_eq!(scene.actions(), ["adopt 0", "delete 1 Surplus", "annotate unmarked 3"]);
}

#[test]
fn a_refill_gives_up_its_node_after_the_hold_or_to_a_preemptor() {
    let mut scene = Scene::with_slots_on(&["a", "b"]);
    scene.reserve(0, None);
    scene.reservation(0).pinned_to = Some("a".into());
    scene.remove_reservation(1);
    scene.view.preempted.insert(name_of(GROUP, TYPE, 1), at(1000));
    assert_eq!(
        (scene.step(), scene.actions()),
        (vec!["0 Refilling a".into(), "1 Unplaced".into()], vec!["create 1 anywhere".into()])
    );
    scene.wait(HOLD);
    assert_eq!(scene.step()[0], "0 Unplaced");
    assert_eq!(scene.actions()[0], "delete 0 Misplaced");

    let mut scene = Scene::about_to_ungate();
    *scene.guest("g") = running("g", "a");
    scene.guest("g").life.is_preempted = true;
    assert_eq!(scene.step(), ["0 Used g"]);
    scene.view.guests.clear();
    assert_eq!(scene.step(), ["0 Unplaced"]);
}

#[test]
fn a_reservation_on_a_lost_node_stops_counting_then_moves() {
    let mut scene = Scene::with_slots_on(&["a", "b"]);
    scene.view.offers[0].size.available = 3;
    scene.add(Guest { slot: Some("2".into()), ..running("g", "a") });
    scene.step();
    unreachable(scene.host("a"), 1000);
    assert_eq!(scene.step(), ["0 Reserved a", "1 Reserved b", "2 Used a g"]);
    assert_eq!(
        usage(&scene.view, &scene.ledger, TYPE, 3),
        Usage { maximum: 3, reserved: 1, used: 1, waiting: 0 }
    );
    scene.wait(HOLD);
    assert_eq!(
        (scene.step()[0].as_str(), scene.actions()),
        ("0 Unplaced", vec!["delete 0 Misplaced".into()])
    );

    scene.reservation(0).life.deadline = Some(at(1061));
    scene.guest("g").life.deadline = Some(at(1061));
    assert_eq!((scene.step()[2].as_str(), scene.actions().len()), ("2 Used a g", 0));
    scene.wait(1);
    assert_eq!(scene.step()[2], "2 Unplaced");
    assert_eq!(scene.actions(), ["delete 0 Stranded", "create 2 anywhere"]);

    *scene.host("b") = host("b", false);
    assert_eq!(scene.step()[1], "1 Unplaced");
}

#[test]
fn a_decrease_drops_unplaced_slots_then_reserved_ones_and_never_a_guests() {
    let mut scene = Scene::with_slots_on(&["a", "a", "b"]);
    scene.view.offers[0].size.available = 4;
    scene.add(Guest { slot: Some("3".into()), ..running("g", "b") });
    scene.ledger.remove(0);
    scene.reserve(0, None);
    assert_eq!(scene.step()[0], "0 Unplaced");
    let mut after = |available| {
        scene.view.offers[0].size.available = available;
        scene.step()
    };
    assert_eq!(after(3), ["1 Reserved a", "2 Reserved b", "3 Used b g"]);
    assert_eq!(after(2), ["1 Reserved a", "3 Used b g"]);
    assert_eq!(after(0), ["3 Used b g"]);
    scene.view.offers.clear();
    assert_eq!(scene.step(), NOTHING);
    assert_eq!(scene.actions(), ["delete 0 Surplus", "delete 1 Surplus", "delete 2 Surplus"]);
}

#[test]
fn a_new_size_replaces_reservations_in_turn_unless_its_class_is_missing() {
    let mut scene = Scene::with_slots_on(&["a", "b"]);
    (scene.view.offers[0].fingerprint, scene.view.offers[0].lacks_class) = ("new".into(), true);
    assert_eq!(
        (scene.step(), scene.actions().len()),
        (vec!["0 Reserved a".into(), "1 Reserved b".into()], 0)
    );
    scene.view.offers[0].lacks_class = false;
    scene.view.offers[0].size.reserved = [("cpu".into(), "2".parse().unwrap())].into();
    scene.add(gated("g"));
    assert_eq!(scene.step(), ["0 Refilling a", "1 Reserved b"]);
    assert_eq!(scene.actions(), ["delete 0 Stale", "tell g NoFreeSlot"]);
    scene.reservation(0).fingerprint = "new".into();
    assert_eq!(scene.step(), ["0 HandingOver a g", "1 Refilling b"]);
}

#[test]
fn a_shortfall_names_the_type_the_number_and_the_cause() {
    let mut scene = Scene::with_slots_on(&["a"]);
    assert_eq!(shortfall(&scene.view, &scene.ledger), None);
    scene.view.offers[0].size.available = 3;
    scene.view.taken.insert((TYPE.into(), 2));
    scene.reserve(1, None);
    scene.reservation(1).obstacle = Some("2 Insufficient cpu.".into());
    assert_eq!((scene.step().len(), scene.actions().len()), (3, 0));
    let message = "small is short of 2 of 3 slots: 2 Insufficient cpu";
    assert_eq!(shortfall(&scene.view, &scene.ledger), Some(("SlotsUnplaced", message.into())));
    scene.view.offers[0].has_nodes = false;
    assert_eq!((scene.step().len(), shortfall(&scene.view, &[]).unwrap().0), (0, "NoNodes"));
}

#[test]
fn a_reservation_is_read_back_as_it_was_made_and_only_under_its_own_name() {
    let size = Size {
        name: TYPE.into(),
        reserved: [("cpu".into(), "2".parse().unwrap())].into(),
        ..Size::default()
    };
    let read = |change: &dyn Fn(&mut serde_json::Value)| {
        let mut pod = manifest(GROUP, &size, 3, Some("a"));
        pod["metadata"]["namespace"] = "core".into();
        change(&mut pod);
        match Tracked::of(&serde_json::from_value(pod).unwrap(), "core")?.role {
            Role::Reservation(pod) => {
                Some((pod.index, pod.pinned_to.clone(), pod.fingerprint == size.fingerprint()))
            }
            Role::Guest(_) => None,
        }
    };
    assert_eq!(read(&|_| {}), Some((3, Some("a".into()), true)));
    assert!(read(&|pod| pod["metadata"]["annotations"] = json!({})).unwrap().2);
    assert_eq!(read(&|pod| pod["metadata"]["name"] = "lab-small-03".into()), None);
    assert_eq!(read(&|pod| pod["metadata"]["namespace"] = "team".into()), None);
}

#[test]
fn a_binding_without_a_uid_is_known_by_its_name() {
    let mut scene = Scene::with_slots_on(&["a"]);
    let long = "g".repeat(80);
    scene.add(gated(&long));
    scene.step();
    let post =
        guard::Post { group: GROUP.into(), machine_uid: "machine".into(), slot: scene.ledger.remove(0) };
    assert_eq!((post.slot.state, post.slot.guest.as_ref().unwrap().name.len()), (SlotState::HandingOver, 63));
    let expects = |namespace, name, uid| post.expects(&guard::Candidate { namespace, name, uid }, "core");
    assert!(expects(NAMESPACE, &long, None) && expects("core", "lab-small-0", None));
    assert!(!expects(NAMESPACE, &long, Some("other")) && !expects(NAMESPACE, "lab-small-0", None));
}

#[test]
fn a_guest_that_cannot_be_written_to_sits_out_a_hold_and_stops_no_other() {
    let mut scene = Scene::with_slots_on(&["a"]);
    scene.view.benched.insert("first".into(), at(1000));
    ["first", "second"].into_iter().for_each(|name| scene.add(gated(name)));
    assert_eq!(
        (scene.step(), scene.actions()),
        (vec!["0 HandingOver a second".into()], vec!["promise second 0 a".into()])
    );
    scene.wait(HOLD);
    assert_eq!(scene.step(), ["0 HandingOver a first"]);

    // Nor does one whose promise cannot be withdrawn.
    let mut scene = Scene::with_slots_on(&["a", "a"]);
    ["first", "second"].into_iter().for_each(|name| scene.add(gated(name)));
    scene.step();
    scene.guest("first").slot = Some("0".into());
    scene.wait(HOLD);
    assert_eq!(scene.step(), ["0 HandingOver a first", "1 HandingOver a second"]);
    scene.guest("second").slot = Some("1".into());
    scene.remove_reservation(1);
    assert_eq!(scene.actions(), ["withdraw first", "ungate second"]);
}

#[test]
fn a_reservation_that_its_kubelet_rejects_is_tried_again_only_after_the_hold() {
    let mut scene = Scene::with_slots_on(&["a"]);
    (scene.reservation(0).is_live, scene.reservation(0).rejected_at) = (false, Some(at(1000)));
    assert_eq!((scene.step(), scene.actions().len()), (vec!["0 Unplaced".into()], 0));
    assert_eq!(decide(&scene.view, &scene.ledger).due, Some(at(1000 + HOLD)));
    scene.wait(HOLD);
    assert_eq!(scene.actions(), ["delete 0 Ended"]);

    // One that had been running is simply lost.
    scene.reserve(0, Some("a"));
    scene.step();
    (scene.reservation(0).is_live, scene.reservation(0).rejected_at) = (false, Some(at(1000)));
    assert_eq!(scene.step(), ["0 Refilling a"]);
}

#[test]
fn after_a_size_shrinks_old_reservations_still_serve_and_old_guests_do_not() {
    let gpus = |number: &str| [("amd.com/gpu".to_owned(), number.parse().unwrap())].into();
    let mut scene = Scene::with_slots_on(&["a", "b"]);
    (scene.view.offers[0].fingerprint, scene.view.offers[0].size.reserved) = ("new".into(), gpus("1"));
    scene.reservation(1).holds = gpus("2");
    for (name, number) in [("before", "2"), ("since", "1")] {
        scene.add(Guest {
            gate: Gate::Ours(Box::new(Needs { devices: gpus(number), ..Needs::default() })),
            ..gated(name)
        });
    }
    assert_eq!(scene.step(), ["0 Refilling a", "1 HandingOver b since"]);
    assert_eq!(scene.actions()[2], "tell before SizeShrank");
}

#[test]
fn a_refill_that_could_preempt_never_overlaps_a_hand_over_on_its_node() {
    let mut scene = Scene::with_slots_on(&["a", "a", "a"]);
    scene.view.offers[0].size.priority_class = Some("high".into());
    ["first", "second"].into_iter().for_each(|name| scene.add(gated(name)));
    scene.step();
    scene.guest("first").slot = Some("0".into());
    scene.remove_reservation(2);
    assert_eq!(scene.step()[2], "2 Refilling a");
    assert_eq!(scene.actions(), ["delete 0 HandOver", "tell second NextInLine"]);
    scene.remove_reservation(0);
    *scene.guest("first") = Guest { slot: Some("0".into()), ..running("first", "a") };
    assert_eq!(scene.step(), ["0 Used a first", "1 Reserved a", "2 Refilling a"]);
    assert_eq!(scene.actions()[0], "create 2 a");
}

#[test]
fn only_the_next_guest_of_a_namespace_at_its_limit_waits_for_a_slot() {
    let mut scene = Scene::with_slots_on(&[]);
    scene.view.offers[0].size.namespace_limits = vec![(Selector::default(), 1)];
    ["one", "two"].into_iter().for_each(|name| scene.add(gated(name)));
    assert_eq!(scene.actions(), ["tell one NoFreeSlot", "tell two NamespaceLimit(1)"]);
}

#[test]
fn a_guest_is_pinned_only_while_another_vacancy_could_lead_it_astray() {
    let mut scene = Scene::with_slots_on(&["a", "b"]);
    scene.add(gated("g"));
    scene.step();
    scene.guest("g").slot = Some("0".into());
    scene.remove_reservation(0);
    assert_eq!(scene.actions(), ["ungate g"]);
    scene.remove_reservation(1);
    assert_eq!(scene.actions(), ["ungate g on a"]);
}
