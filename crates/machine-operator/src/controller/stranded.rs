//! Tells gated guests that their Machine or type is gone. No Machine's pass would.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use reconcile_core::{Chore, Error, Key, Pass, PlannedChange};

use super::{
    PARALLEL_WRITES,
    guest_writes::{GuestWriter, Promise, title},
};
use crate::{
    controller::{Context, caches::Index},
    sizes::serving,
    slots::{Guest, Notice, Role},
};

pub struct StrandedGuests(pub Arc<Context>);

impl StrandedGuests {
    fn untold(&self, pass: &Pass) -> Vec<(Arc<Guest>, Notice)> {
        let (mut machines, mut untold) = (HashMap::new(), Vec::new());
        for (_, pod) in &Index::GatedGuests.find(&self.0.pods, Some(pass)) {
            let Role::Guest(guest) = &pod.role else { continue };
            let serving = || serving(&pod.group, &self.0.contenders(&pod.group, Some(pass))).cloned();
            if machines
                .entry(pod.group.clone())
                .or_insert_with(serving)
                .as_ref()
                .is_some_and(|machine| machine.size(&guest.type_).is_some())
            {
                continue;
            }
            let notice = Notice::TypeGone(format!(
                "no Machine serves the type {} in the group {}",
                guest.type_, pod.group
            ));
            // A nomination that was left behind would keep other pods off the node.
            if (guest.is_promised() || !guest.was_told(&notice))
                && pass.get(&self.0.tenants, &Key::cluster(&guest.namespace)).is_some()
            {
                untold.push((guest.clone(), notice));
            }
        }
        untold
    }
}

impl Chore for StrandedGuests {
    const NAME: &'static str = "stranded-guests";

    async fn run(&self, pass: &Pass) -> Result<Option<Duration>, Error> {
        let tell = async |(guest, notice): (Arc<Guest>, Notice)| {
            let written = GuestWriter::new(&self.0, &guest).tell(&notice, Promise::Withdrawn).await;
            written.map(drop).map_err(|error| Error::from(error).context("GuestWriteFailed", title(&guest)))
        };
        let results: Vec<_> =
            stream::iter(self.untold(pass)).map(tell).buffered(PARALLEL_WRITES).collect().await;
        results.into_iter().collect::<Result<(), _>>().map(|()| None)
    }

    async fn plan(&self, pass: &Pass) -> Result<Vec<PlannedChange>, Error> {
        let promised = self.untold(pass).into_iter().filter(|(guest, _)| guest.is_promised());
        Ok(promised
            .map(|(guest, notice)| PlannedChange::new("revoke", title(&guest), notice.message()))
            .collect())
    }
}
