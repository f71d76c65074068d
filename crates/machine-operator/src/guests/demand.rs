//! What a pod asks of a node, as the scheduler adds it up.

use std::collections::BTreeMap;

use crate::{
    api::{Amount, Container, PodSpec},
    sizes::quantity::{Quantity, Resources},
};

/// A limit with no request is the request too.
pub fn requests(container: &Container) -> Result<Resources, String> {
    let mut all = read(&container.resources.limits)?;
    all.extend(read(&container.resources.requests)?);
    Ok(all)
}

fn read(amounts: &BTreeMap<String, Amount>) -> Result<Resources, String> {
    let read = |(resource, amount): (&String, &Amount)| match Quantity::of(amount) {
        Ok(quantity) => Ok((resource.clone(), quantity)),
        Err(invalid) => Err(format!("{amount} of {resource} {invalid}")),
    };
    amounts.iter().map(read).collect()
}

fn combine(total: &mut Resources, other: &Resources, join: fn(Quantity, Quantity) -> Quantity) {
    for (resource, amount) in other {
        let entry = total.entry(resource.clone()).or_default();
        *entry = join(*entry, *amount);
    }
}

fn add(total: &mut Resources, other: &Resources) {
    combine(total, other, |one, other| one + other);
}

/// The pod's request once the container at `sized` has been given `size`.
pub(super) fn effective(spec: &PodSpec, sized: usize, size: &Resources) -> Result<Resources, String> {
    let (mut running, mut peak) = (Resources::new(), Resources::new());
    for container in &spec.init_containers {
        let mut with_sidecars = requests(container)?;
        add(&mut with_sidecars, &running);
        combine(&mut peak, &with_sidecars, Ord::max);
        if container.restart_policy.as_deref() == Some("Always") {
            running = with_sidecars;
        }
    }
    for (position, container) in spec.containers.iter().enumerate() {
        let mut own = requests(container)?;
        if position == sized {
            own.extend(size.clone());
        }
        add(&mut running, &own);
    }
    combine(&mut peak, &running, Ord::max);
    add(&mut peak, &read(&spec.overhead)?);
    Ok(peak)
}
