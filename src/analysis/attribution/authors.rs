//! Which logged writes can have been made under an entry's name.

use std::collections::HashSet;

use crate::model::audit::LoggedWrite;
use crate::model::entry::{Entry, Owner};
use crate::tools::{AgentFit, agent_fit};

/// Scaling can leave a field with no entry.
pub fn possible<'w>(writes: &[&'w LoggedWrite], entry: Option<&Entry>) -> Vec<&'w LoggedWrite> {
    let subresource = entry.map_or(Some("scale"), |entry| entry.owner.subresource.as_deref());
    let mut writes: Vec<_> =
        writes.iter().copied().filter(|write| write.subresource.as_deref() == subresource).collect();

    if let Some(Entry { owner, .. }) = entry {
        let programs = programs_under_chosen_name(&writes, owner);
        writes.retain(|write| match fit(write, owner) {
            AgentFit::OwnName => true,
            AgentFit::ChosenName => programs.contains(write.program()),
            AgentFit::Never => false,
        });
    }
    writes
}

pub fn is_certain(write: &LoggedWrite, owner: &Owner) -> bool {
    write.manager.as_ref() == Some(&owner.manager) && write.subresource == owner.subresource
}

fn fit(write: &LoggedWrite, owner: &Owner) -> AgentFit {
    match &write.manager {
        Some(manager) if *manager == owner.manager => AgentFit::OwnName,
        Some(_) => AgentFit::Never,
        None => agent_fit(write.program(), owner),
    }
}

/// Most programs could choose most names. So one counts only if it wrote at the entry's time, and no write under the
/// entry's own name explains that time.
fn programs_under_chosen_name<'w>(writes: &[&'w LoggedWrite], owner: &Owner) -> HashSet<&'w str> {
    let Some(time) = owner.time else { return HashSet::new() };
    let at_that_time = writes.iter().filter(|write| write.seconds().contains(&time.as_second()));

    if at_that_time.clone().any(|write| fit(write, owner) == AgentFit::OwnName) {
        return HashSet::new();
    }
    at_that_time.map(|write| write.program()).collect()
}
