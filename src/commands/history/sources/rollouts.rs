//! A workload's pod templates in the order in which they rolled out, from its ReplicaSets or ControllerRevisions.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::commands::history::event::{self, Event, Moment, Predecessor, REVISION, RolloutMark};
use crate::model::change::ChangeKind;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::model::schema::Type;

const EARLIER_REVISIONS: &str = "deployment.kubernetes.io/revision-history";
/// Near this length the controller drops the oldest numbers from that annotation.
const FULL_ANNOTATION: usize = 1990;
const TEMPLATE_HASH: &str = "pod-template-hash";
const REVISION_HASH: &str = "controller-revision-hash";

/// The kind in which a workload's revisions are kept.
pub fn keeper_kind(workload: &Identity) -> Option<&'static str> {
    match (workload.group(), workload.kind.as_str()) {
        ("apps", "Deployment") => Some("ReplicaSet"),
        ("apps", "StatefulSet" | "DaemonSet") => Some("ControllerRevision"),
        _ => None,
    }
}

pub struct Rollout<'a> {
    pub number: u64,
    pub keeper: &'a Object,
    /// The number that its keeper has now, by which `kubectl rollout undo` finds it.
    pub kept_as: u64,
    pub moment: Moment,
}

impl Rollout<'_> {
    /// A workload with nothing but this template.
    pub fn state(&self) -> Value {
        let body = &self.keeper.body;
        let mut template = body.get("data").unwrap_or(body)["spec"]["template"].clone();

        if let Some(fields) = template.as_object_mut() {
            fields.remove("$patch");
        }
        if let Some(labels) = template.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
            labels.remove(TEMPLATE_HASH);
        }
        json!({"spec": {"template": template}})
    }

    pub fn is_run_by(&self, pod: &Object) -> bool {
        let keeper = self.keeper;
        let is_owner = keeper.controls(pod);
        // A StatefulSet's Pod has its revision's name, and a DaemonSet's only the hash.
        let has_hash = |hash: &str| hash == keeper.id.name || keeper.label(REVISION_HASH) == Some(hash);
        is_owner || pod.label(REVISION_HASH).is_some_and(has_hash)
    }
}

/// Oldest first.
pub fn in_order(keepers: &[Object]) -> Vec<Rollout<'_>> {
    let mut rollouts: Vec<_> = keepers.iter().flat_map(of_replica_set).collect();
    if rollouts.is_empty() {
        rollouts = of_controller_revisions(keepers);
    }
    rollouts.sort_by_key(|rollout| rollout.number);
    rollouts.dedup_by_key(|rollout| rollout.number);

    tighten(&mut rollouts.iter_mut().map(|rollout| &mut rollout.moment).collect::<Vec<_>>());
    rollouts
}

/// Each moment of a sequence lies between its neighbours.
pub fn tighten(moments: &mut [&mut Moment]) {
    let mut earliest = None;
    for moment in moments.iter_mut() {
        **moment = moment.within(earliest, None);
        earliest = moment.earliest().or(earliest);
    }

    let mut latest = None;
    for moment in moments.iter_mut().rev() {
        **moment = moment.within(None, latest);
        latest = moment.latest().or(latest);
    }
}

/// Going back reuses a ReplicaSet, so its creation dates only the first of its numbers.
fn of_replica_set(keeper: &Object) -> Vec<Rollout<'_>> {
    let number = keeper.annotation(REVISION).filter(|_| keeper.id.kind == "ReplicaSet");
    let Some(kept_as) = number.and_then(|number| number.parse().ok()) else { return Vec::new() };

    let earlier = keeper.annotation(EARLIER_REVISIONS).unwrap_or_default();
    let mut numbers: Vec<u64> = earlier.split(',').filter_map(|number| number.parse().ok()).collect();
    numbers.push(kept_as);
    let first = numbers.iter().min().copied().filter(|_| earlier.len() < FULL_ANNOTATION);

    let rollout = |number| {
        let created = keeper.created().filter(|_| Some(number) == first);
        let moment = created.map_or(Moment::Between(keeper.created(), last_write(keeper)), Moment::At);
        Rollout { number, keeper, kept_as, moment }
    };
    numbers.into_iter().map(rollout).collect()
}

/// Going back renumbers a ControllerRevision, which only its entry's time shows.
fn of_controller_revisions(keepers: &[Object]) -> Vec<Rollout<'_>> {
    let mut numbered: Vec<_> =
        keepers.iter().filter_map(|keeper| Some((keeper.body["revision"].as_u64()?, keeper))).collect();
    numbered.sort_by_key(|(number, _)| *number);

    let mut rollouts = Vec::new();
    for ((number, keeper), position) in numbered.into_iter().zip(1..) {
        // Renumbering leaves a hole below, so without one it is still as it was created.
        let time = if number == position { keeper.created() } else { numbering_time(keeper) };
        let moment = time.map_or(Moment::Between(keeper.created(), None), Moment::At);
        rollouts.push(Rollout { number, keeper, kept_as: number, moment });
    }

    let forgotten = forgotten_rollouts(&rollouts);
    rollouts.extend(forgotten);
    rollouts
}

/// A renumbered revision first rolled out when it was created. Where such creations exactly fill a hole in the
/// numbers, those are their numbers.
fn forgotten_rollouts<'a>(kept: &[Rollout<'a>]) -> Vec<Rollout<'a>> {
    let renumbered = kept.iter().filter_map(|rollout| {
        let created = rollout.keeper.created()?;
        (created < rollout.moment.exact()?).then_some((created, rollout))
    });
    let mut renumbered: Vec<_> = renumbered.collect();
    renumbered.sort_by_key(|(created, _)| *created);

    let holes = NumberHole::all(kept);
    let mut forgotten = Vec::new();
    for hole in &holes {
        let inside: Vec<_> = renumbered.iter().filter(|(created, _)| hole.can_hold(*created)).collect();
        let fit_nowhere_else =
            inside.iter().all(|(created, _)| holes.iter().filter(|other| other.can_hold(*created)).count() == 1);
        let are_in_order = inside.windows(2).all(|pair| pair[0].0 < pair[1].0);

        if inside.len() as u64 == hole.size && fit_nowhere_else && are_in_order {
            let numbered = inside.into_iter().zip(hole.first..);
            forgotten.extend(numbered.map(|((created, rollout), number)| Rollout {
                number,
                moment: Moment::At(*created),
                ..**rollout
            }));
        }
    }
    forgotten
}

/// Numbers that no kept revision has.
struct NumberHole {
    first: u64,
    size: u64,
    after: Option<Timestamp>,
    before: Option<Timestamp>,
}

impl NumberHole {
    fn all(kept: &[Rollout]) -> Vec<Self> {
        let (mut holes, mut first, mut after) = (Vec::new(), 1, None);
        for rollout in kept {
            if rollout.number > first {
                holes.push(Self { first, size: rollout.number - first, after, before: rollout.moment.latest() });
            }
            (first, after) = (rollout.number.saturating_add(1), rollout.moment.earliest());
        }
        holes
    }

    fn can_hold(&self, time: Timestamp) -> bool {
        self.after <= Some(time) && self.before.is_none_or(|before| time <= before)
    }
}

fn numbering_time(keeper: &Object) -> Option<Timestamp> {
    let number = Path::of(&["revision"]);
    keeper.owners_of(&number).iter().filter_map(|owner| owner.time).max()
}

fn last_write(keeper: &Object) -> Option<Timestamp> {
    keeper.entries_where(|owner| owner.subresource.is_none()).iter().filter_map(|entry| entry.owner.time).max()
}

/// One for each rollout, in the same order.
pub fn events<'a>(rollouts: &[Rollout], ty: Type) -> Vec<Event<'a>> {
    let mut events = Vec::new();
    for (position, rollout) in rollouts.iter().enumerate() {
        let earlier = &rollouts[..position];
        let mark = RolloutMark {
            number: rollout.number,
            predecessor: Predecessor::of(rollout.number, earlier.last().map(|previous| previous.number)),
            repeats: earlier.iter().rfind(|other| other.kept_as == rollout.kept_as).map(|other| other.number),
        };

        events.push(Event {
            moment: rollout.moment,
            rollout: Some(mark),
            fate: (rollout.number == 1).then_some(ChangeKind::Created),
            changes: earlier.last().map(|previous| event::between(&previous.state(), &rollout.state(), ty)),
            ..Event::default()
        });
    }
    events
}
