//! What kubectl and Helm do around their apply request, which no dry run shows.

use serde_json::Value;

use super::apply::{Apply, forget_changed};
use crate::analysis::drift::ReleaseName;
use crate::apply::stored::string_data;
use crate::apply::typed;
use crate::model::entry::{Entry, Operation, Owner, Owners};
use crate::model::field_set::FieldSet;
use crate::model::object::{LAST_APPLIED_PATH, Object, map_at};
use crate::model::path::Path;
use crate::model::problem::Note;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Kubectl,
    Helm,
    Raw,
}

impl Client {
    pub const ALL: [Client; 3] = [Self::Kubectl, Self::Helm, Self::Raw];

    pub fn name(self) -> &'static str {
        match self {
            Self::Kubectl => "kubectl",
            Self::Helm => "helm",
            Self::Raw => "raw",
        }
    }

    pub fn default_manager(self) -> &'static str {
        if self == Self::Helm { "helm" } else { "kubectl" }
    }

    /// The body that this client sends for `manifest`.
    pub fn request(self, manifest: &Object, live: Option<&Object>, notes: &mut Vec<Note>) -> Value {
        let mut body = manifest.body.clone();
        let Some(metadata) = body["metadata"].as_object_mut() else { return body };
        if !manifest.entries.is_empty() {
            metadata.insert("managedFields".into(), manifest.entries.iter().map(Entry::encode).collect());
        }
        if self == Self::Helm {
            map_at(metadata, "labels", |labels| {
                _ = labels.insert("app.kubernetes.io/managed-by".into(), "Helm".into())
            });
            match live.map(ReleaseName::of) {
                Some(Some(release)) => map_at(metadata, "annotations", |annotations| {
                    annotations.insert("meta.helm.sh/release-name".into(), release.name.into());
                    annotations.insert("meta.helm.sh/release-namespace".into(), release.namespace.into());
                }),
                Some(None) => notes.push(Note::new(
                    "helm-adoption",
                    "This object belongs to no release. Helm refuses it unless it is given --take-ownership.",
                )),
                None => {}
            }
        }
        body
    }
}

/// The object after the client has merged Update entries into its Apply entry and applied over that.
pub struct Migration {
    /// Not yet [settled](Apply::settle).
    pub object: Object,
    /// The entries that were merged.
    pub taken_over: Owners,
}

impl Apply<'_> {
    /// Helm merges its own Update entry before it applies, so it never conflicts with that.
    pub fn is_merged_first(&self, owner: &Owner) -> bool {
        self.client == Client::Helm && owner.is(self.manager, Operation::Update)
    }

    /// `applied` is the result of the one request that a dry run can show.
    pub fn migrate(&self, applied: &Object) -> Option<Migration> {
        let annotation = Path::of(&LAST_APPLIED_PATH);
        let holders = applied.owners_of(&annotation);
        let is_merged = |owner: &Owner| match self.client {
            // To kubectl, whoever updated the annotation is a client-side applier.
            Client::Kubectl => {
                holders.iter().any(|h| h.operation == Operation::Update && owner.is(&h.manager, Operation::Update))
            }
            Client::Helm => self.is_merged_first(owner),
            Client::Raw => false,
        };
        let (merged, mut entries): (Vec<_>, Vec<_>) =
            applied.entries.iter().cloned().partition(|entry| is_merged(&entry.owner));
        if merged.is_empty() {
            return None;
        }
        // An entry in another version is discarded, and its fields stay with no owner.
        let inherited = merged.iter().filter(|entry| entry.owner.api_version == applied.id.api_version);
        let own = entries.iter().filter(|entry| self.is_own(&entry.owner));
        let before = FieldSet::union_of(inherited.chain(own).map(|entry| &entry.fields));
        let mut holds = FieldSet::union_of(entries.iter().map(|entry| &entry.fields));
        if self.client == Client::Kubectl && self.manager == "kubectl" {
            holds = holds.union(&FieldSet::from_paths([&annotation]));
        }
        let mut body = typed::prune(&applied.body, &before, &holds, self.ty);
        // The data keys that were pruned come back with the manifest's stringData.
        if let Some(strings) = self.manifest.get("stringData").filter(|_| applied.id.is_core("Secret"))
            && let Some(fields) = body.as_object_mut()
        {
            fields.insert("stringData".into(), strings.clone());
            string_data::fold(&mut body);
        }
        forget_changed(&mut entries, &typed::compare(&applied.body, &body, self.ty));
        let taken_over = merged.into_iter().map(|entry| entry.owner).collect();
        Some(Migration { object: Object { body, entries, ..applied.clone() }, taken_over })
    }
}
