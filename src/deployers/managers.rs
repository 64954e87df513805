//! What a field manager's name suggests: a deployer, a controller or a person. Any client can choose any name, so this
//! is never proof.
//!
//! `managers.tsv` is the catalog. The first row that fits an entry decides, and a name may end in `*`. A tool in the
//! registry needs no row for its own names.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashMap;
use strum::EnumString;

use super::{TOOLS, Tool};
use crate::model::Named;
use crate::model::entry::{Class, DeclaredClass, Operation, Owner};

/// The names of Kubernetes' own controllers. k3s and MicroK8s run all components as one program.
const CONTROLLER_MANAGERS: [&str; 3] = ["kube-controller-manager", "k3s", "kubelite"];
const MACHINE_PREFIXES: [&str; 2] = ["system:", "eks:"];
const MACHINE_NAMES: [&str; 3] = ["aksService", "hcpService", "kubelet"];

static CATALOG: LazyLock<Vec<Row>> = LazyLock::new(|| catalog(TOOLS));
static ROWS_WITH_PREFIX: LazyLock<Vec<&Row>> =
    LazyLock::new(|| CATALOG.iter().filter(|row| row.prefix.is_some()).collect());
/// For each whole name in the catalog, the rows that can fit it. Each object asks about its managers dozens of times.
static ROWS_BY_NAME: LazyLock<HashMap<&str, Vec<&Row>>> = LazyLock::new(|| {
    let rows_of = |name| CATALOG.iter().filter(|row| row.has_name(name)).collect();
    CATALOG.iter().map(|row| (row.name, rows_of(row.name))).collect()
});

pub fn load_catalog() {
    LazyLock::force(&ROWS_BY_NAME);
}

/// What the catalog says of an owner. The user can override its class and description, but not its tool.
pub trait KnownManager {
    fn class(&self) -> Class;

    fn description(&self) -> Cow<'static, str>;

    /// Whether it only ever makes new objects, as `kubectl create` does.
    fn creates(&self) -> bool;

    /// Whether it keeps the object to a manifest: a deployment tool, or any other applier.
    fn deploys(&self) -> bool;

    fn is_same_tool(&self, other: &Owner) -> bool;
}

impl KnownManager for Owner {
    fn class(&self) -> Class {
        let declared = self.declared_class.as_ref().map(|declared| declared.class);
        declared.or_else(|| Some(Row::of(self)?.class)).unwrap_or(Class::Unknown)
    }

    fn description(&self) -> Cow<'static, str> {
        let row = Row::of(self).filter(|row| row.class == self.class());
        match (self.declared_class.as_deref(), row) {
            (Some(DeclaredClass { description: Some(description), .. }), _) => description.clone().into(),
            (Some(DeclaredClass { class: Class::Manual, flag, .. }), None) => format!("by hand ({flag})").into(),
            (Some(DeclaredClass { class, flag, .. }), None) => format!("{} ({flag})", class.name()).into(),
            (_, row) => row.map_or("unknown", |row| row.description).into(),
        }
    }

    fn creates(&self) -> bool {
        role(self) == Role::Creates
    }

    fn deploys(&self) -> bool {
        let keeps_a_manifest = match self.class() {
            Class::Deployer => true,
            Class::Unknown => self.applies(),
            Class::Manual | Class::Controller | Class::Placeholder => false,
        };
        keeps_a_manifest && self.subresource.is_none() && !self.only_reconciles && !keeps_annotation(self)
    }

    fn is_same_tool(&self, other: &Owner) -> bool {
        match (family(self), family(other)) {
            (None, None) => self.manager == other.manager,
            (one, other) => one == other,
        }
    }
}

fn role(owner: &Owner) -> Role {
    Row::of(owner).map_or(Role::General, |row| row.role)
}

/// Whether the entry holds only kubectl's own bookkeeping.
pub(super) fn keeps_annotation(owner: &Owner) -> bool {
    role(owner) == Role::KeepsAnnotation
}

/// The tool behind an entry. For a tool in the registry, that is its `Tool::name`.
pub(super) fn family(owner: &Owner) -> Option<&'static str> {
    Row::of(owner)?.family
}

/// Whether a name stands for one program when it applies and for another when it updates, as `kubectl` does.
pub fn has_two_meanings(manager: &str) -> bool {
    CATALOG.iter().any(|row| row.name == manager && row.when == When::Apply)
}

/// Whether this is the name of Kubernetes' own controllers. A write to `scale` under it is an HPA's.
pub fn is_controller_manager(manager: &str) -> bool {
    CONTROLLER_MANAGERS.contains(&manager)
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

/// The owner that an Update under this name would leave.
pub(super) fn updater(manager: &str) -> Owner {
    Owner::new(manager, Operation::Update, "")
}

/// The rows of the table, after one for each name of a tool that the table lacks.
fn catalog(tools: &[&Tool]) -> Vec<Row> {
    let table: Vec<_> = table_lines().filter_map(Row::parse).collect();

    let mut rows = Vec::new();
    for tool in tools {
        let unlisted = tool.own_names.iter().filter(|name| !table.iter().any(|row| row.name == **name));
        rows.extend(unlisted.map(|name| Row {
            name,
            prefix: name.strip_suffix('*'),
            when: When::Any,
            class: Class::Deployer,
            family: Some(tool.name),
            role: Role::General,
            description: tool.title,
        }));
    }
    rows.extend(table);
    rows
}

fn table_lines() -> impl Iterator<Item = &'static str> {
    include_str!("managers.tsv").lines().skip(1)
}

/// Which writes under a name a row is about.
#[derive(Clone, Copy, PartialEq, EnumString)]
#[strum(serialize_all = "kebab-case")]
enum When {
    #[strum(serialize = "-")]
    Any,
    Apply,
    Scale,
    /// The entry holds only finalizers or status.
    Reconciles,
}

impl When {
    fn fits(self, owner: &Owner) -> bool {
        match self {
            Self::Any => true,
            Self::Apply => owner.applies(),
            Self::Scale => owner.writes("scale"),
            Self::Reconciles => owner.only_reconciles,
        }
    }
}

/// What a manager does, where that is narrower than its class.
#[derive(Clone, Copy, PartialEq, EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Role {
    #[strum(serialize = "-")]
    General,
    /// It only ever makes new objects.
    Creates,
    /// It holds only kubectl's own records: last-applied after a move to server-side apply, or an ApplySet's labels.
    KeepsAnnotation,
}

/// One row of the catalog.
struct Row {
    name: &'static str,
    /// The name without its `*`, if it ends in one.
    prefix: Option<&'static str>,
    when: When,
    class: Class,
    /// One deployment tool can write under several names.
    family: Option<&'static str>,
    role: Role,
    description: &'static str,
}

impl Row {
    fn parse(line: &'static str) -> Option<Self> {
        let mut cells = line.split('\t');
        let name = cells.next()?;
        Some(Self {
            name,
            prefix: name.strip_suffix('*'),
            when: cells.next()?.parse().ok()?,
            class: cells.next()?.parse().ok()?,
            family: cells.next().filter(|family| *family != "-"),
            role: cells.next()?.parse().ok()?,
            description: cells.next()?,
        })
    }

    fn of(owner: &Owner) -> Option<&'static Self> {
        match ROWS_BY_NAME.get(owner.manager.as_str()) {
            Some(rows) => rows.iter().copied().find(|row| row.when.fits(owner)),
            None => ROWS_WITH_PREFIX.iter().copied().find(|row| row.has_name(&owner.manager) && row.when.fits(owner)),
        }
    }

    fn has_name(&self, manager: &str) -> bool {
        self.prefix.map_or_else(|| manager == self.name, |prefix| manager.starts_with(prefix))
    }
}

#[test]
fn every_row_is_read_and_can_be_reached() {
    assert_eq!(catalog(&[]).len(), table_lines().count());
    for row in CATALOG.iter() {
        let operation = if row.when == When::Apply { Operation::Apply } else { Operation::Update };
        let mut owner = Owner::new(&row.name.replace('*', "x"), operation, "v1");
        owner.subresource = (row.when == When::Scale).then(|| "scale".into());
        owner.only_reconciles = row.when == When::Reconciles;
        assert!(std::ptr::eq(Row::of(&owner).unwrap(), row), "an earlier row hides {}", row.name);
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
fn a_new_tool_is_a_deployer_without_a_row() {
    let tool = Tool { name: "new", own_names: &["new-controller"], ..*TOOLS[0] };
    let rows = catalog(&[&tool]);

    let row =
        rows.iter().find(|row| row.has_name("new-controller") && row.when.fits(&updater("new-controller"))).unwrap();
    assert_eq!((row.class, row.family), (Class::Deployer, Some("new")));
}
