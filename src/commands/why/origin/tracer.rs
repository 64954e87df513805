//! What the rules of a trail share: the object that the trail has reached, the field in it, and the questions that
//! more than one rule asks about them.

use std::cell::OnceCell;
use std::sync::Arc;

use serde_json::Value;

use super::controllers::CreatedBy;
use super::server_set::{self, ServerCause};
use super::{Link, OriginEnd, Step};
use crate::apply::defaults::compare::{Divergence, divergence};
use crate::apply::defaults::{LiveField, string_data};
use crate::audit::write::MutatingWebhook;
use crate::commands::drift::{Baseline, Drift};
use crate::deployers::KnownManager;
use crate::model::entry::{Class, Owner, Owners};
use crate::model::lookup::PathIndex;
use crate::model::object::{Identity, Object};
use crate::model::ownership::Ownership;
use crate::model::path::Path;
use crate::model::value;
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;

/// One object on a trail, with all that is needed to trace its fields.
pub(super) struct Tracer<'a> {
    pub context: &'a ObjectContext<'a>,
    pub object: &'a Object,
    pub tree: &'a Ownership<'a>,
    pub baseline: Option<&'a Baseline>,
    pub drift: &'a Drift,
    /// What was last applied, if the cluster keeps it.
    pub manifest: Option<&'a Value>,
    /// What the deployer adds to any manifest.
    pub deployer_metadata: Value,
    /// Those that an audit log shows changing the object.
    pub webhooks: &'a [MutatingWebhook],
    /// The objects on the trail so far, including this one.
    pub visited: &'a [Identity],
    /// Filled on first use, as it can cost a request.
    pub controller: &'a OnceCell<CreatedBy>,
    pub lookup: PathIndex<'a>,
}

/// A field of the tracer's object, and the steps of its trail so far.
pub(super) struct TracedField<'a> {
    pub path: Path,
    pub value: Option<&'a Value>,
    pub owners: Owners,
    /// A map or item, whose contents have trails of their own.
    pub is_container: bool,
    /// It is certain that nobody owns it.
    pub is_unowned: bool,
    /// How the trail came to this object. `None` in the object that was asked about.
    pub link: Option<Link>,
    pub steps: Vec<Step>,
}

/// Where a trail goes from one object.
pub(super) enum Next {
    End(OriginEnd),
    /// The value comes from `path` of another object.
    Object {
        link: Link,
        object: Arc<Object>,
        path: Path,
    },
}

impl<'a> Tracer<'a> {
    /// A path that comes from another object can point inside a value that is atomic here. Then it has the owners of
    /// that value.
    pub fn field(&self, path: Path, link: Option<Link>, steps: Vec<Step>) -> TracedField<'a> {
        let tree = self.tree;
        let exact = tree.node(&path);
        let enclosing = (1..path.len()).rev().find_map(|length| tree.node(&path[..length]));
        let node = exact.or(enclosing.filter(|node| !node.is_container()));

        let mut owners = node.map(|node| tree.owners(&node.owners)).unwrap_or_default();
        if owners.is_empty() {
            owners = string_data::appliers_of(self.object, &path);
        }
        let is_tracked = !self.object.entries.is_empty() && node.is_some_and(|node| tree.is_certain_of(node));
        let is_container = exact.is_some_and(|node| node.is_container());

        TracedField {
            value: exact.and_then(|node| node.value.as_deref()).or_else(|| self.lookup.find(&self.object.body, &path)),
            is_container,
            is_unowned: is_tracked && owners.is_empty() && !is_container,
            owners,
            path,
            link,
            steps,
        }
    }

    pub fn controller(&self) -> &'a CreatedBy {
        self.controller.get_or_init(|| CreatedBy::of(self.object, self.context))
    }

    /// Whether the field has owners, and all of them are people who edited the object.
    pub fn is_hand_edit(&self, field: &TracedField) -> bool {
        let edits_by_hand = |owner: &Owner| {
            (owner.class() == Class::Manual && !owner.creates())
                || self.context.detection().is_hand_apply(owner, self.object)
        };
        !field.owners.is_empty() && field.owners.iter().all(|owner| edits_by_hand(owner))
    }

    pub fn is_owned_by_deployer(&self, field: &TracedField) -> bool {
        self.context.deployer().is_some_and(|deployer| field.owners.iter().any(|owner| deployer.wrote(owner)))
    }

    /// Whether the live value is what the server makes of `written`. Each admission plugin that added to it becomes
    /// a step.
    pub fn is_made_from(&self, written: &Value, field: &mut TracedField) -> bool {
        let Some(live) = field.value else { return false };
        if field.is_container || value::same(written, live) {
            return true;
        }

        if let Some(causes) = server_set::additions(self.object, &field.path, Some(written), self.context) {
            let step = |cause: ServerCause| Step::ServerSet { is_guess: cause.is_unconfirmed(), cause };
            field.steps.extend(causes.into_iter().map(step));
            return true;
        }
        divergence(written, live, self.tree.ty.at(&field.path)) == Divergence::Same
    }

    /// What would have given the field its value if no client had sent it.
    pub fn server_cause(&self, field: &TracedField) -> Option<ServerCause> {
        server_set::cause(&self.live_field(field)?, self.context)
    }

    /// `None` if the field is absent.
    pub fn live_field<'l>(&'l self, field: &'l TracedField) -> Option<LiveField<'a, 'l>> {
        let (object, ty) = (self.object, self.tree.ty);
        Some(LiveField { object, ty, lookup: &self.lookup, path: &field.path, value: field.value? })
    }

    /// Ends the trail at admission. Each webhook that changed the object is a candidate, as no log names the field.
    pub fn end_at_admission(&self, field: &mut TracedField) -> OriginEnd {
        match self.webhooks {
            [] => field.end_at_server(ServerCause::UnknownAdmission, true),
            [only] => field.end_at_server(ServerCause::Webhook(only.clone()), true),
            several => {
                let causes = several.iter().cloned().map(ServerCause::Webhook);
                field.steps.extend(causes.map(|cause| Step::ServerSet { cause, is_guess: true }));
                OriginEnd::ServerSet(ServerCause::UnknownAdmission)
            }
        }
    }
}

impl TracedField<'_> {
    /// Adds `cause` as the last step, and returns the matching end.
    pub fn end_at_server(&mut self, cause: ServerCause, is_guess: bool) -> OriginEnd {
        self.steps.push(Step::ServerSet { cause: cause.clone(), is_guess: is_guess || cause.is_unconfirmed() });
        OriginEnd::ServerSet(cause)
    }
}
