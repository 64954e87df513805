//! What a manager's name suggests. A name is self-declared, so this is a reading, not an identity.
//!
//! `managers.tsv` is the table. The first row that fits an entry decides, and a name may end in `*`.
//!
//! Which entries a program can have written, for logs that give a request's user agent and not its manager.
//!
//! What the name on a request says about the change that it made, and about who made it.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde_json::Value;
use strum::EnumString;

use crate::model::Named;
use crate::model::entry::{Class, DeclaredClass, Operation, Owner};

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
pub trait KnownManager {
    fn class(&self) -> Class;

    fn description(&self) -> Cow<'static, str>;

    fn creates(&self) -> bool;

    /// Whether it keeps the object to a manifest: a deployment tool, or any other applier.
    fn deploys(&self) -> bool;

    fn is_same_tool(&self, other: &Owner) -> bool;
}

impl KnownManager for Owner {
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

#[derive(Clone, Copy, PartialEq)]
pub enum AgentFit {
    /// The manager is named after the program, as `kubectl-edit` is.
    OwnName,
    /// The program can have chosen the name, as with `--field-manager`.
    ChosenName,
    Never,
}

/// `program` is the product in a user agent.
pub fn agent_fit(program: &str, owner: &Owner) -> AgentFit {
    if is_named_after(&owner.manager, program) {
        return AgentFit::OwnName;
    }

    let agent = Owner::new(program, Operation::Update, "");
    let is_same_family = family(owner).is_some() && family(owner) == family(&agent);
    let is_name_free = Owner::new(&owner.manager, Operation::Update, "").class() == Class::Unknown;
    let is_program_unknown = agent.class() == Class::Unknown;

    if is_same_family || (is_name_free && agent.class() != Class::Controller) || (is_program_unknown && owner.deploys())
    {
        AgentFit::ChosenName
    } else {
        AgentFit::Never
    }
}

fn is_named_after(manager: &str, program: &str) -> bool {
    let (manager, program) = (manager.trim_end_matches(".exe"), program.trim_end_matches(".exe"));
    manager.eq_ignore_ascii_case(program) || (program == "kubectl" && manager.starts_with("kubectl-"))
}

/// The annotation that `kubectl rollout restart` sets on a pod template.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
pub const RELEASE_MANAGER: &str = "helm";
const RECORD_PREFIX: &str = "sh.helm.release.v1.";
/// The names of Kubernetes' controllers. k3s and MicroK8s run all components as one program.
const CONTROL_PLANES: [&str; 3] = ["kube-controller-manager", "k3s", "kubelite"];
const MACHINE_PREFIXES: [&str; 2] = ["system:", "eks:"];
const MACHINE_NAMES: [&str; 3] = ["aksService", "hcpService", "kubelet"];

/// The parts of a workload that a program can change.
#[derive(Clone, Copy, PartialEq)]
pub enum WriterReach {
    Metadata,
    Template,
    /// It pauses, resumes or restarts. `kubectl rollout undo` names no manager, and so writes as plain `kubectl`.
    Rollouts,
    Anything,
}

pub fn reach_of(manager: &str) -> WriterReach {
    match manager {
        "kubectl-label" | "kubectl-annotate" => WriterReach::Metadata,
        _ if CONTROL_PLANES.contains(&manager) => WriterReach::Metadata,
        "kubectl-set" => WriterReach::Template,
        "kubectl-rollout" => WriterReach::Rollouts,
        _ => WriterReach::Anything,
    }
}

/// Whether a write to `scale` under this name is an HPA's.
pub fn is_horizontal_autoscaler(manager: &str) -> bool {
    CONTROL_PLANES.contains(&manager)
}

pub fn writes_releases(manager: &str) -> bool {
    family(&updater(manager)) == Some(RELEASE_MANAGER)
}

pub fn is_release_record(name: &str) -> bool {
    name.starts_with(RECORD_PREFIX)
}

/// Whether Helm leaves the object in place when its release drops it.
pub fn outlives_release(manifest: &Value) -> bool {
    manifest["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
}

/// Whether it writes without anyone running it.
pub fn runs_unattended(manager: &str) -> bool {
    let owner = updater(manager);
    owner.class() == Class::Controller || (owner.class() == Class::Deployer && manager.ends_with("-controller"))
}

/// Whether a user's name is one that Kubernetes or a cloud gives to its own programs.
pub fn is_machine(user: &str) -> bool {
    MACHINE_PREFIXES.iter().any(|prefix| user.starts_with(prefix)) || MACHINE_NAMES.contains(&user)
}

fn updater(manager: &str) -> Owner {
    Owner::new(manager, Operation::Update, "")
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

#[test]
fn a_program_fits_its_own_names_and_those_that_it_can_choose() {
    let cases = [
        ("kubectl", "kubectl-client-side-apply", AgentFit::OwnName),
        ("kubectl.exe", "kubectl-edit", AgentFit::OwnName),
        ("Helm", "helm", AgentFit::OwnName),
        ("kubectl", "ci", AgentFit::ChosenName),
        ("argocd-application-controller", "argocd-controller", AgentFit::ChosenName),
        ("Go-http-client", "helm", AgentFit::ChosenName),
        ("kubectl", "helm", AgentFit::Never),
        ("Helm", "kubectl-edit", AgentFit::Never),
        ("kube-controller-manager", "ci", AgentFit::Never),
    ];
    for (program, manager, fit) in cases {
        assert!(agent_fit(program, &Owner::new(manager, Operation::Update, "v1")) == fit, "{program} as {manager}");
    }
}
