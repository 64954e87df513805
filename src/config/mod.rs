//! The team's file of `--config`: the classes of the team's own managers, the drift that it accepts, and what may go
//! unchecked. This file defines the rules, `parse.rs` reads them, and `accept.rs` matches them against changes.

pub mod accept;
pub mod parse;

use std::sync::Arc;

use strum::{EnumString, IntoStaticStr, VariantArray};

use self::accept::Acceptance;
use crate::model::catalog::{Resource, term_matches};
use crate::model::entry::{Class, DeclaredClass, Owner};
use crate::model::globs::Globs;
use crate::model::object::{Identity, Object};
use crate::model::selector::{Candidate, Match, Selector};

/// The contents of the team's file.
#[derive(Default)]
pub struct Config {
    pub managers: Vec<ClassRule>,
    pub accept: Vec<AcceptRule>,
    pub accept_unseen: Vec<UnseenRule>,
}

/// Gives a class to the managers that match a glob. It comes from `managers` or from `--class`.
#[derive(Clone)]
pub struct ClassRule {
    pub managers: Globs,
    pub declared: Arc<DeclaredClass>,
}

impl ClassRule {
    pub fn of_flag(managers: Globs, class: Class) -> Self {
        Self { managers, declared: DeclaredClass { class, description: None, flag: "--class" }.into() }
    }

    pub fn of_file(managers: Globs, class: Class, description: Option<String>) -> Self {
        Self { managers, declared: DeclaredClass { class, description, flag: "--config" }.into() }
    }
}

/// Sets the declared class of each entry's manager. The last rule that matches wins. If it has no description, it takes
/// that of an earlier rule with the same class.
pub fn reclassify(object: &mut Object, rules: &[ClassRule]) {
    for entry in &mut object.entries {
        let mut matching = rules.iter().rev().filter(|rule| rule.managers.matches(&entry.owner));
        let Some(last) = matching.next() else { continue };

        let mut same_class =
            [last].into_iter().chain(matching).filter(|rule| rule.declared.class == last.declared.class);
        let declared = same_class.find(|rule| rule.declared.description.is_some()).unwrap_or(last).declared.clone();
        Arc::make_mut(&mut entry.owner).declared_class = Some(declared);
    }
}

/// A rule under `accept`, which marks drift as expected. A part that is left out matches anything.
pub struct AcceptRule {
    pub line: usize,
    pub kind: Option<KindPattern>,
    pub namespace: Option<Globs>,
    pub name: Option<Globs>,
    pub field: Option<Selector>,
    pub manager: Option<Globs>,
    /// With this, the rule accepts only that finding, and no drift.
    pub finding: Option<ObjectFinding>,
    pub acceptance: Acceptance,
}

/// The findings of `scan` that are about a whole object, and that a rule can accept.
#[derive(Clone, Copy, PartialEq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum ObjectFinding {
    HandMade,
    Orphan,
    ClaimedTwice,
}

impl AcceptRule {
    pub fn matches_object(&self, id: &Identity) -> bool {
        let is_in = |namespaces: &Globs| id.namespace.as_ref().is_some_and(|own| namespaces.matches_name(own));

        self.name.as_ref().is_none_or(|names| names.matches_name(&id.name))
            && self.namespace.as_ref().is_none_or(is_in)
            && self.kind.as_ref().is_none_or(|kind| kind.matches(id))
    }

    /// Whether the rule's `field` covers this path. Unlike in `--field`, a path that starts with a dot must match from
    /// the root.
    pub fn covers_field(&self, candidate: Candidate) -> bool {
        self.field.as_ref().is_none_or(|field| match field.match_path(candidate) {
            Match::Full => true,
            Match::Suffix => !field.text().starts_with('.'),
            Match::None => false,
        })
    }

    /// `None` is an author who is not recorded. Only a rule without `manager` allows that.
    pub fn allows_manager(&self, author: Option<&Owner>) -> bool {
        self.manager.as_ref().is_none_or(|managers| author.is_some_and(|author| managers.matches(author)))
    }
}

/// Something that `drift`, `plan` or `scan` needs for a whole answer, and may not get to see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum RequiredData {
    /// The objects of a kind.
    Objects,
    Baseline,
    HelmRelease,
    /// The object in another API version, or the versions that are served.
    ApiVersion,
    Schema,
    ManagedFields,
    /// The fields that a saved copy's managedFields list.
    Fields,
    Autoscalers,
    /// The Kustomization, HelmRelease or Application that deploys an object.
    DeployerSettings,
}

/// A rule under `acceptUnseen`, which lets a run pass although it could not see something. A part that is left out
/// matches anything.
pub struct UnseenRule {
    pub line: usize,
    pub what: RequiredData,
    pub kinds: Vec<KindPattern>,
    pub namespace: Option<Globs>,
    pub name: Option<Globs>,
    pub acceptance: Acceptance,
}

impl UnseenRule {
    pub fn matches_object(&self, id: &Identity) -> bool {
        self.name.as_ref().is_none_or(|names| names.matches_name(&id.name))
            && self.covers_namespace(id.namespace.as_deref())
            && (self.kinds.is_empty() || self.kinds.iter().any(|kind| kind.matches(id)))
    }

    /// `None` is the whole cluster, which a rule for some namespaces does not cover.
    pub fn covers_namespace(&self, namespace: Option<&str>) -> bool {
        self.namespace.as_ref().is_none_or(|globs| namespace.is_some_and(|name| globs.matches_name(name)))
    }

    pub fn names_resource(&self, resource: &Resource) -> bool {
        self.kinds.iter().any(|kind| kind.matches_resource(resource))
    }
}

/// A glob for a kind, or any of kubectl's names for a type.
pub struct KindPattern {
    term: String,
    glob: Globs,
}

impl KindPattern {
    pub fn new(text: &str) -> Self {
        let term = text.to_lowercase();
        Self { glob: Globs::new(&[&term]), term }
    }

    fn matches(&self, id: &Identity) -> bool {
        self.glob.matches_name(&id.kind.to_lowercase()) || term_matches(&self.term, id)
    }

    fn matches_resource(&self, resource: &Resource) -> bool {
        let (api_version, kind) = (resource.api_version.clone(), resource.kind.clone());
        let id = Identity { api_version, kind, namespace: None, name: String::new() };
        self.glob.matches_name(&resource.name()) || self.matches(&id)
    }
}
