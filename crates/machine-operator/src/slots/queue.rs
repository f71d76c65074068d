//! Which waiting guest gets which slot.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use super::{Guest, Notice, View, advance::Book, pods::Gate};
use crate::api::{Index, SlotState};

/// What one type has left while the queue is served.
struct Stock {
    /// By node, the lowest index first.
    free: BTreeMap<String, VecDeque<Index>>,
    /// Slots by namespace.
    held: HashMap<String, usize>,
    may_grant: bool,
}

impl Stock {
    fn of(book: &Book<'_>) -> Self {
        // A write that ungates such a guest may be on its way, and no slot counts it.
        let may_grant = !book.unrecorded().any(|guest| guest.is_promised());
        let mut stock = Self { free: BTreeMap::new(), held: HashMap::new(), may_grant };
        for slot in book.slots.values() {
            if let Some(guest) = &slot.guest {
                *stock.held.entry(guest.namespace.clone()).or_default() += 1;
            }
            // A reservation of an earlier size does not hold what its guest would need.
            let is_current = book.reservations.get(&slot.index).is_some_and(|pod| book.is_current(pod));
            let node = book.view.ready_host(slot.node.as_deref(), book.type_());
            if let Some(node) = node.filter(|_| slot.state == SlotState::Reserved && is_current) {
                stock.free.entry(node.name.clone()).or_default().push_back(slot.index);
            }
        }
        stock
    }

    /// Sets the best slot aside for a guest: on a node that is not busy if possible, then the lowest.
    fn take(
        &mut self,
        view: &View,
        guest: &Guest,
        size_limit: usize,
        busy: &HashSet<String>,
    ) -> Result<(String, Index), Notice> {
        let held = self.held.entry(guest.namespace.clone()).or_default();
        if *held >= size_limit {
            return Err(Notice::NamespaceLimit(size_limit));
        }
        let suits = |node: &String| view.suits(guest, Some(node));
        let suitable = self.free.iter_mut().filter(|(node, indexes)| !indexes.is_empty() && suits(node));
        let best = suitable.min_by_key(|(node, indexes)| (busy.contains(*node), indexes.front().copied()));
        if let Some(slot) = best.and_then(|(node, indexes)| Some((node.clone(), indexes.pop_front()?))) {
            *held += 1;
            return Ok(slot);
        }
        let is_full = self.free.values().all(VecDeque::is_empty) && view.hosts.keys().any(suits);
        Err(if is_full { Notice::NoFreeSlot } else { Notice::NoMatchingNode })
    }
}

/// Writes new grants into the books. Returns the guests that go on waiting, and why.
pub(super) fn grant<'a>(view: &View, books: &mut [Book<'a>]) -> Vec<(&'a Arc<Guest>, Notice)> {
    let slots = || books.iter().flat_map(|book| book.slots.values());
    // Of two guests that are nominated for one node at once, the scheduler finds that neither fits.
    let mut busy: HashSet<_> = slots()
        .filter(|slot| slot.state == SlotState::HandingOver)
        .filter_map(|slot| slot.node.clone())
        .collect();
    let seated: HashSet<_> = slots().filter_map(|slot| Some(slot.guest.as_ref()?.uid.as_str())).collect();
    let is_queued = |guest: &Guest| {
        matches!(guest.gate, Gate::Ours(_))
            && guest.life.deadline.is_none()
            && !guest.is_promised()
            && !seated.contains(guest.life.uid.as_str())
    };
    let guests = books
        .iter()
        .enumerate()
        .flat_map(|(position, book)| book.guests.values().map(move |guest| (position, *guest)));
    let mut queue: Vec<_> = guests.filter(|(_, guest)| is_queued(guest)).collect();
    queue.sort_by_key(|(_, guest)| {
        (Reverse(guest.priority), guest.created, &guest.namespace, &guest.life.name)
    });

    let mut stocks: Vec<_> = books.iter().map(Stock::of).collect();
    let mut waiting = Vec::new();
    for (position, guest) in queue {
        let (book, stock) = (&mut books[position], &mut stocks[position]);
        let Some(labels) = view.tenants.get(&guest.namespace) else { continue };
        match stock.take(view, guest, book.offer.size.limit_for(labels).unwrap_or(0), &busy) {
            Err(notice) => waiting.push((guest, notice)),
            // The slot stays set aside, so that no later guest overtakes this one.
            Ok((node, _)) if !stock.may_grant || busy.contains(&node) => {
                waiting.push((guest, Notice::NextInLine))
            }
            Ok((node, index)) => {
                let granted = book.slots.get(&index).map(|slot| {
                    book.moved(slot, SlotState::HandingOver, Some(&node), Some(guest.reference()))
                });
                book.slots.extend(granted.map(|slot| (index, slot)));
                busy.insert(node);
            }
        }
    }
    waiting
}
