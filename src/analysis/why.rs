//! One field, one answer: whose it is, and what an apply would do to it.

use std::sync::Arc;

use serde_json::Value;

use super::attribution::{self, Request};
use super::autoscaler::is_scale_field;
use super::commands::Commands;
use super::drift::{Baseline, Change, Drift};
use super::notes;
use super::ownership::{Node, Ownership};
use crate::apply::stored::string_data;
use crate::model::audit::Write;
use crate::model::entry::{Operation, Owner, Owners, labels};
use crate::model::lookup::Lookup;
use crate::model::manager::{CLIENT_SIDE_APPLY, Class};
use crate::model::path::Path;

pub struct Answer<'t> {
    pub path: Path,
    /// `None` for a declared field that is gone.
    pub node: Option<&'t Node<'t>>,
    pub owners: Owners,
    /// It has no owner that we can see, but may have one.
    pub is_owner_unknown: bool,
    pub declared: Option<Value>,
    /// The drift that this field is part of.
    pub change: Option<&'t Change>,
    pub advice: Vec<String>,
    /// `None` without an audit log.
    pub requests: Option<Vec<Request>>,
}

pub struct Inquiry<'t> {
    pub tree: &'t Ownership<'t>,
    pub baseline: Option<&'t Baseline>,
    pub drift: &'t Drift,
    pub history: Option<Vec<&'t Write>>,
    pub commands: &'t Commands,
    /// Names the HPA that targets the object. It is asked only about a scale field.
    pub autoscaler: &'t dyn Fn() -> Option<String>,
}

impl<'t> Inquiry<'t> {
    pub fn answers(&self, paths: Vec<Path>) -> Vec<Answer<'t>> {
        let mut declared = self.baseline.and_then(|baseline| baseline.declared.clone()).unwrap_or_default();
        if self.tree.object.id.is_core("Secret") {
            string_data::fold(&mut declared);
        }
        let says_something = |path: &Path| self.tree.node(path).is_none_or(|node| !node.is_implied());
        let lookup = Lookup::default();
        let answer = |path: Path| self.answer(lookup.find(&declared, &path).cloned(), path);
        paths.into_iter().filter(says_something).map(answer).collect()
    }

    fn answer(&self, declared: Option<Value>, path: Path) -> Answer<'t> {
        let node = self.tree.node(&path);
        let owners = node.map(|node| self.tree.owners(&node.owners)).unwrap_or_default();
        let requests = self.history.as_ref().map(|history| {
            let entries =
                node.iter().flat_map(|node| &node.owners).map(|&index| &self.tree.object.entries[index as usize]);
            let value = node.and_then(|node| node.value.as_deref());
            // Unowned replicas can only have been written by scaling.
            let entries =
                entries.map(Some).chain((owners.is_empty() && is_scale_field(&path, &owners)).then_some(None));
            entries
                .flat_map(|entry| attribution::requests(history, entry, &path, value, self.tree.ty.at(&path)))
                .collect()
        });
        let mut advice = self.on_nature(&path, node);
        advice.extend(self.on_scaling(&path, &owners));
        advice.extend(self.on_applying(&path, node, &owners));
        let earlier = &self.drift.changes[..self.drift.changes.partition_point(|change| change.path <= path)];
        let change = earlier.last().filter(|change| path.starts_with(&change.path));
        let is_owner_unknown = node.is_some_and(|node| node.uncertain || !self.tree.knows_owners_of(node));
        Answer { declared, is_owner_unknown, node, owners, change, advice, requests, path }
    }

    /// What sort of field this is, where that is not plain from its value and owners.
    fn on_nature(&self, path: &Path, node: Option<&Node>) -> Vec<String> {
        let Some(node) = node else {
            return vec!["It is declared but absent. Nothing records who removed a field.".into()];
        };
        let stored_as =
            path.name_at(1).filter(|_| self.tree.object.id.is_core("Secret") && path.name_at(0) == Some("stringData"));
        let string_data_owners = self.tree.object.string_data_owners(path);
        let is_tracked = notes::untracked(self.tree.object).is_none();
        let facts = [
            (node.duplicated, "Several items have this key, and they are owned together.".into()),
            (
                node.atomic && !node.duplicated,
                "This is one atomic value: every path inside it has these owners, and an apply replaces it whole."
                    .into(),
            ),
            (node.is_container(), "Only the map, list or item itself is owned, and not what is in it.".into()),
            (node.uncertain, "This is uncertain: it cannot be settled without a schema or another API version.".into()),
            (
                node.is_absent(),
                match stored_as.map(|key| Path::of(&["data", key])) {
                    Some(data) => format!("It is owned but absent, because the server stores it as {data}."),
                    None => "It is owned but absent: it was applied, but the server does not store that value.".into(),
                },
            ),
            (
                !string_data_owners.is_empty(),
                format!(
                    "{} applies it as stringData, which overwrites it with no conflict.",
                    labels(&string_data_owners)
                ),
            ),
            (
                node.owners.is_empty() && !node.uncertain && is_tracked && string_data_owners.is_empty(),
                match is_scale_field(path, &Vec::new()) {
                    true => "Nobody owns it: it is a default, or was scaled. Scaling to 0 leaves no owner, and nor does any scaling after that.".into(),
                    false => "Nobody owns it: it is a default, or was added by admission, allocated by the server or released.".into(),
                },
            ),
        ];
        facts.into_iter().filter(|(applies, _)| *applies).map(|(_, fact)| fact).collect()
    }

    fn on_scaling(&self, path: &Path, owners: &Owners) -> Option<String> {
        let name = is_scale_field(path, owners).then(self.autoscaler).flatten()?;
        Some(format!("HPA {name} targets this object and sets this field, so manifests should omit it."))
    }

    fn on_applying(&self, path: &Path, node: Option<&Node>, owners: &Owners) -> Vec<String> {
        let object = self.tree.object;
        if path.is_status() {
            return vec!["It is status, which an apply of the object normally does not touch.".into()];
        }
        if node.is_none_or(|node| node.uncertain || !self.tree.knows_owners_of(node)) {
            return Vec::new();
        }
        if owners.is_empty() {
            return vec![match object.entries.is_empty() {
                true => "A server-side apply of another value conflicts with before-first-apply.".into(),
                false => "Applying another value takes it, with no conflict. Leaving it out keeps it, unless its parent is dropped.".into(),
            }];
        }
        let appliers: Vec<_> = owners.iter().filter(|owner| owner.operation == Operation::Apply).collect();
        let exception = match &appliers[..] {
            [only] if owners.len() == 1 => format!(", unless {} itself applies it", only.label()),
            _ if owners.iter().any(|owner| owner.manager == CLIENT_SIDE_APPLY) => {
                ", except as kubectl while the value is the last-applied one".into()
            }
            _ => String::new(),
        };
        let mut advice = vec![format!(
            "A server-side apply of another value conflicts with {}{exception}. Forcing it, or a client-side apply, takes the field.",
            labels(owners)
        )];
        let by_client = |owner: &Arc<Owner>| owner.deploys() && owner.operation == Operation::Update;
        advice.push(match &owners[..] {
            [only] if only.operation == Operation::Apply => {
                format!("If {} drops it from its manifest, it is removed, or reset to its default.", only.label())
            }
            [only] if by_client(only) => {
                format!("If it is dropped from the manifest that {} applies, it is removed.", only.label())
            }
            [only] => {
                format!("Dropping it from a server-side apply leaves it in place, as {} still holds it.", only.label())
            }
            _ => "If one owner drops it from its manifest it stays, as the others still hold it.".into(),
        });
        let applier = object
            .entries
            .iter()
            .map(|entry| &entry.owner)
            .find(|owner| owner.deploys() && owner.operation == Operation::Apply);
        if let (Some(applier), [holder]) = (applier, &owners[..])
            && holder.operation == Operation::Update
            && holder.role.class != Class::Controller
        {
            let command = self.commands.transfer(&object.id, holder, &applier.manager, std::slice::from_ref(path));
            advice.push(format!(
                "To give it to {}, whose next apply then sets or deletes it: `{command}`",
                applier.label()
            ));
        }
        advice
    }
}
