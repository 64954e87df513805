//! What a manager's name suggests. A name is self-declared, so this is a reading, not an identity.
//!
//! `managers.tsv` is the table. The first row that fits an entry decides, and a name may end in `*`.

use std::borrow::Cow;
use std::sync::LazyLock;

use strum::EnumString;

use crate::model::entry::{Class, DeclaredClass, Owner};
use crate::model::named::Named;

pub(super) const CLIENT_SIDE: &str = "kubectl-client-side-apply";

static CATALOGUE: LazyLock<Vec<Listing>> = LazyLock::new(|| rows().filter_map(Listing::parse).collect());

fn rows() -> impl Iterator<Item = &'static str> {
    include_str!("managers.tsv").lines().skip(1)
}

#[derive(Clone, Copy, PartialEq, EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Occasion {
    #[strum(serialize = "-")]
    Any,
    Apply,
    Scale,
}

#[derive(Clone, Copy, PartialEq, EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Duty {
    #[strum(serialize = "-")]
    General,
    /// It only ever makes new objects.
    Creates,
    /// It holds only kubectl's own records: last-applied after a move to server-side apply, or an ApplySet's marks.
    KeepsAnnotation,
}

struct Listing {
    name: &'static str,
    occasion: Occasion,
    class: Class,
    /// One deployment tool can write under several names.
    family: Option<&'static str>,
    duty: Duty,
    description: &'static str,
}

impl Listing {
    fn parse(row: &'static str) -> Option<Self> {
        let mut cells = row.split('\t');
        Some(Self {
            name: cells.next()?,
            occasion: cells.next()?.parse().ok()?,
            class: cells.next()?.parse().ok()?,
            family: cells.next().filter(|family| *family != "-"),
            duty: cells.next()?.parse().ok()?,
            description: cells.next()?,
        })
    }

    fn of(owner: &Owner) -> Option<&'static Self> {
        CATALOGUE.iter().find(|listing| listing.fits(owner))
    }

    fn fits(&self, owner: &Owner) -> bool {
        let has_name = match self.name.strip_suffix('*') {
            Some(prefix) => owner.manager.starts_with(prefix),
            None => owner.manager == self.name,
        };
        has_name
            && match self.occasion {
                Occasion::Any => true,
                Occasion::Apply => owner.applies(),
                Occasion::Scale => owner.writes("scale"),
            }
    }
}

/// What the catalogue says of an owner. The user can change its class and its description, and never the tool behind it.
pub trait Catalogued {
    fn class(&self) -> Class;

    fn description(&self) -> Cow<'static, str>;

    fn creates(&self) -> bool;

    /// Whether it keeps the object to a manifest: a deployment tool, or any other applier.
    fn deploys(&self) -> bool;

    fn is_same_tool(&self, other: &Owner) -> bool;
}

impl Catalogued for Owner {
    fn class(&self) -> Class {
        let declared = self.declared_class.as_ref().map(|declared| declared.class);
        declared.or_else(|| Some(Listing::of(self)?.class)).unwrap_or(Class::Unknown)
    }

    fn description(&self) -> Cow<'static, str> {
        let listing = Listing::of(self).filter(|listing| listing.class == self.class());
        match (self.declared_class.as_deref(), listing) {
            (Some(DeclaredClass { description: Some(description), .. }), _) => description.clone().into(),
            (Some(DeclaredClass { class: Class::Manual, flag, .. }), None) => format!("by hand ({flag})").into(),
            (Some(DeclaredClass { class, flag, .. }), None) => format!("{} ({flag})", class.name()).into(),
            (_, listing) => listing.map_or("unknown", |listing| listing.description).into(),
        }
    }

    fn creates(&self) -> bool {
        duty(self) == Duty::Creates
    }

    fn deploys(&self) -> bool {
        let keeps_a_manifest = match self.class() {
            Class::Deployer => true,
            Class::Unknown => self.applies(),
            Class::Manual | Class::Controller | Class::Placeholder => false,
        };
        keeps_a_manifest && self.subresource.is_none() && !keeps_annotation(self)
    }

    fn is_same_tool(&self, other: &Owner) -> bool {
        match (family(self), family(other)) {
            (None, None) => self.manager == other.manager,
            (one, other) => one == other,
        }
    }
}

fn duty(owner: &Owner) -> Duty {
    Listing::of(owner).map_or(Duty::General, |listing| listing.duty)
}

pub(super) fn keeps_annotation(owner: &Owner) -> bool {
    duty(owner) == Duty::KeepsAnnotation
}

pub fn applies_client_side(owner: &Owner) -> bool {
    owner.is_named(CLIENT_SIDE)
}

pub(super) fn family(owner: &Owner) -> Option<&'static str> {
    Listing::of(owner)?.family
}

/// Whether a name stands for one program when it applies and for another when it updates, as `kubectl` does.
pub fn has_two_meanings(manager: &str) -> bool {
    CATALOGUE.iter().any(|listing| listing.name == manager && listing.occasion == Occasion::Apply)
}

#[test]
fn every_row_is_read_and_can_be_reached() {
    use crate::model::entry::Operation;

    assert_eq!(CATALOGUE.len(), rows().count());
    for listing in CATALOGUE.iter() {
        let operation = if listing.occasion == Occasion::Apply { Operation::Apply } else { Operation::Update };
        let mut owner = Owner::new(&listing.name.replace('*', "x"), operation, "v1");
        owner.subresource = (listing.occasion == Occasion::Scale).then(|| "scale".into());
        assert!(std::ptr::eq(Listing::of(&owner).unwrap(), listing), "an earlier row hides {}", listing.name);
    }
}

#[test]
fn distributions_and_command_lines_have_their_classes() {
    use crate::model::entry::Operation::{Apply, Update};

    let table = [
        ("k3s", Update, Class::Controller),
        ("kubelite", Update, Class::Controller),
        ("openshift-controller-manager", Update, Class::Controller),
        ("Reloader", Update, Class::Controller),
        ("gotk-kustomize-controller", Update, Class::Controller),
        ("flux-operator", Update, Class::Controller),
        ("flux-operator", Apply, Class::Deployer),
        ("kubectl-applyset", Apply, Class::Deployer),
        ("deploy@node-1", Update, Class::Deployer),
        ("flux", Apply, Class::Deployer),
        ("flux", Update, Class::Manual),
        ("flux-operator-web", Update, Class::Manual),
        ("kubectl.exe", Update, Class::Manual),
        ("oc", Update, Class::Manual),
    ];
    for (manager, operation, class) in table {
        assert_eq!(Owner::new(manager, operation, "v1").class(), class, "{manager} with {operation:?}");
    }
}
