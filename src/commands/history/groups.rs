//! Arranges events as people read them: oldest first, and all that one deploy did as one group.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::report::{EventReport, Headline};
use super::sources::EventGroup;
use crate::model::change::Change;
use crate::model::object::Identity;
use crate::model::path::Path;
use crate::redact::Redacted;

/// An apply leaves no record of itself. Writes by one applier that follow each other this closely are taken for one.
const LONGEST_PAUSE_SECONDS: i64 = 2;

/// An event with its object.
pub type Member<'e> = (&'e Identity, &'e EventReport);

/// The events of one deploy, or else a single event.
pub struct Group<'e> {
    /// Never empty. Those with the changes that matter most come first.
    pub members: Vec<Member<'e>>,
}

impl<'e> Group<'e> {
    /// The Helm revision or the sync, if it is one.
    pub fn deploy(&self) -> Option<&'e EventGroup> {
        self.members[0].1.group()
    }

    /// That of the member which knows most of who did it.
    pub fn headline(&self) -> &'e Headline {
        let headlines = self.members.iter().rev().map(|(_, event)| &event.headline);
        let best = headlines.max_by_key(|headline| (headline.author.user.is_some(), headline.manager.is_some()));
        best.unwrap_or(&self.members[0].1.headline)
    }

    /// Its earliest event.
    pub fn first(&self) -> &'e EventReport {
        let events = self.members.iter().map(|(_, event)| *event);
        events.min_by_key(|event| event.sort_time).unwrap_or(self.members[0].1)
    }

    pub fn is_undated(&self) -> bool {
        self.first().is_undated
    }
}

/// The undated groups, and then the others, oldest first. Each object's `events` come newest first.
pub fn of<'e>(events: impl DoubleEndedIterator<Item = Member<'e>>) -> Vec<Group<'e>> {
    let mut events: Vec<_> = events.rev().collect();
    events.sort_by_key(|(_, event)| (!event.is_undated, event.sort_time));

    let mut groups: Vec<Group> = Vec::new();
    let mut positions = HashMap::new();
    let mut objects_of_last = HashSet::new();
    for member @ (id, event) in events {
        let position = match event.group() {
            Some(deploy) => *positions.entry(deploy).or_insert(groups.len()),
            None if !objects_of_last.contains(id) && groups.last().is_some_and(|last| continues(last, event)) => {
                groups.len() - 1
            }
            None => groups.len(),
        };

        if position == groups.len() {
            groups.push(Group { members: Vec::new() });
            objects_of_last.clear();
        }
        groups[position].members.push(member);
        objects_of_last.insert(id);
    }

    for group in &mut groups {
        group.members.sort_by_cached_key(|(id, event)| (Weight::of_event(event), (*id).clone()));
    }
    groups
}

fn continues(group: &Group, event: &EventReport) -> bool {
    let Some((_, last)) = group.members.last().filter(|_| group.deploy().is_none()) else { return false };
    let second = |event: &EventReport| event.headline.time.exact().map(Timestamp::as_second);
    let is_prompt = second(last).zip(second(event)).is_some_and(|(last, next)| next - last <= LONGEST_PAUSE_SECONDS);

    let writer = |event: &EventReport| (event.headline.manager.clone(), event.headline.author.describe());
    is_prompt && last.summary.is_by_deployer && event.summary.is_by_deployer && writer(last) == writer(event)
}

/// How much a change matters to somebody who looks for the cause of an outage. The weightiest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Image,
    Deletion,
    Setting,
    Creation,
    Unknown,
    /// A label or an annotation, of the object or of its Pods.
    Metadata,
    Nothing,
}

impl Weight {
    pub fn of(change: &Redacted<Change>) -> Self {
        Self::of_path(&change.path)
    }

    fn of_path(path: &Path) -> Self {
        let names: Vec<_> = path.iter().map(|element| element.name()).collect();
        match names[..] {
            _ if names.contains(&Some("metadata")) => Self::Metadata,
            [.., Some("image")] => Self::Image,
            _ => Self::Setting,
        }
    }

    pub fn of_event(event: &EventReport) -> Self {
        if event.created {
            Self::Creation
        } else if event.object_change.is_some() {
            Self::Deletion
        } else if event.changes_unknown {
            Self::Unknown
        } else {
            event.changes.iter().map(Self::of).min().unwrap_or(Self::Nothing)
        }
    }
}

/// An event's changes, images first and labels last.
pub fn by_weight(event: &EventReport) -> Vec<&Redacted<Change>> {
    let mut changes: Vec<_> = event.changes.iter().collect();
    changes.sort_by_key(|change| Weight::of(change));
    changes
}

#[test]
fn an_image_outweighs_a_setting_and_a_label_called_image() {
    let weights = [&["spec", "image"][..], &["data", "mode"], &["spec", "template", "metadata", "labels", "image"]];
    assert_eq!(
        weights.map(|names| Weight::of_path(&Path::of(names))),
        [Weight::Image, Weight::Setting, Weight::Metadata]
    );
}
