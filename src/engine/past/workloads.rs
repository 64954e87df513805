//! From a Pod to the workload whose history it shares.

use crate::analysis::history::keeper_kind;
use crate::analysis::surroundings::Sought;
use crate::engine::case::Case;
use crate::model::object::Object;

pub fn workload_of(case: &Case) -> Option<Object> {
    let pod = Some(&*case.object).filter(|object| object.id.is_core("Pod"))?;
    let owner = controller_of(pod, case)?;

    let workload = if owner.id.kind == "ReplicaSet" { controller_of(&owner, case)? } else { owner };
    keeper_kind(&workload.id).is_some().then_some(workload)
}

fn controller_of(object: &Object, case: &Case) -> Option<Object> {
    let id = object.controller_id().filter(|id| id.group() == "apps")?;
    let owner = case.noting(|| Sought::Workload, case.run.source.look_up(&id)).ok()?;
    owner.controls(object).then_some(owner)
}
