//! Faults in an object's ownership. All but `untracked` need only its metadata.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::commands::Commands;
use super::drift::{Trust, trust};
use crate::apply::typed;
use crate::model::entry::{Entry, Operation, Owner, Owners, labels};
use crate::model::field_set::FieldSet;
use crate::model::lookup::Lookup;
use crate::model::manager::{Class, Globs};
use crate::model::object::{LAST_APPLIED, LAST_APPLIED_PATH, Object, is_declarable, is_tracked};
use crate::model::path::Path;
use crate::model::problem::counted;
use crate::model::schema::Type;
use crate::model::value::{has_contents, is_zero};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    HandEdit,
    SplitManager,
    MultipleDeployers,
    PlaceholderManager,
    DeadApiVersion,
    Untracked,
    StaleLastApplied,
    SecretInLastApplied,
    /// No fault: the answer to `--manager`.
    Holds,
}

impl Code {
    pub const ALL: [Code; 9] = [
        Self::HandEdit,
        Self::SplitManager,
        Self::MultipleDeployers,
        Self::PlaceholderManager,
        Self::DeadApiVersion,
        Self::Untracked,
        Self::StaleLastApplied,
        Self::SecretInLastApplied,
        Self::Holds,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::HandEdit => "hand-edit",
            Self::SplitManager => "split-manager",
            Self::MultipleDeployers => "multiple-deployers",
            Self::PlaceholderManager => "placeholder-manager",
            Self::DeadApiVersion => "dead-api-version",
            Self::Untracked => "untracked",
            Self::StaleLastApplied => "stale-last-applied",
            Self::SecretInLastApplied => "secret-in-last-applied",
            Self::Holds => "holds",
        }
    }
}

pub struct Finding {
    pub code: Code,
    pub message: String,
    pub managers: Owners,
    pub paths: Vec<Path>,
    /// The command to run next.
    pub next: String,
}

/// `--manager`, `--since`, `--only` and `--ignore`.
#[derive(Default)]
pub struct Narrowing {
    pub managers: Globs,
    pub since: Option<Timestamp>,
    pub only: Vec<Code>,
    pub ignore: Vec<Code>,
}

impl Narrowing {
    /// An entry with no time cannot be shown to be old, so it is kept.
    pub fn admits(&self, owner: &Owner) -> bool {
        self.managers.admits(owner) && owner.time.is_none_or(|time| Some(time) >= self.since)
    }

    pub fn wants(&self, code: Code) -> bool {
        let is_possible = match code {
            Code::Holds => !self.managers.is_empty(),
            Code::Untracked => self.managers.is_empty() && self.since.is_none(),
            _ => true,
        };
        is_possible && (self.only.is_empty() || self.only.contains(&code)) && !self.ignore.contains(&code)
    }
}

pub struct Inspection<'a> {
    pub object: &'a Object,
    /// The API versions in which the kind is served, best first. `None` if that is not known.
    pub served: Option<&'a [String]>,
    pub commands: &'a Commands,
}

fn owners(entries: &[&Entry]) -> Owners {
    entries.iter().map(|entry| entry.owner.clone()).collect()
}

impl Inspection<'_> {
    pub fn findings(&self, narrowing: &Narrowing) -> Vec<Finding> {
        let of = |code| match code {
            Code::HandEdit => self.hand_edits(),
            Code::SplitManager => self.split_managers(),
            Code::MultipleDeployers => self.multiple_deployers().into_iter().collect(),
            Code::PlaceholderManager => self.placeholders(),
            Code::DeadApiVersion => self.dead_versions(),
            Code::Untracked => self.untracked().into_iter().collect(),
            Code::StaleLastApplied => self.stale_last_applied().into_iter().collect(),
            Code::SecretInLastApplied => self.secret_in_last_applied().into_iter().collect(),
            Code::Holds => self.holdings(&narrowing.managers),
        };
        let is_admitted = |finding: &Finding| match &finding.managers[..] {
            [] => narrowing.managers.is_empty(),
            managers => managers.iter().any(|owner| narrowing.admits(owner)),
        };
        Code::ALL.into_iter().filter(|code| narrowing.wants(*code)).flat_map(of).filter(is_admitted).collect()
    }

    pub fn entries(&self, test: impl Fn(&Owner) -> bool) -> Vec<&Entry> {
        self.object.entries.iter().filter(|entry| test(&entry.owner)).collect()
    }

    fn command(&self, start: &str, arguments: &[&str]) -> String {
        self.commands.about(start, &self.object.id, arguments)
    }

    /// The server-side applier that wrote last.
    pub fn applier(&self) -> Option<&Owner> {
        let appliers = self.entries(|owner| owner.deploys() && owner.operation == Operation::Apply);
        appliers.into_iter().map(|entry| &*entry.owner).max_by_key(|owner| owner.time)
    }

    /// Hands an entry to the applier if there is one, and otherwise looks closer.
    fn transfer_or(&self, from: &Owner, start: &str) -> String {
        match self.applier() {
            Some(applier) => self.commands.transfer(&self.object.id, from, &applier.manager, &[]),
            None => self.command(start, &[]),
        }
    }

    fn hand_edits(&self) -> Vec<Finding> {
        let (deployers, people) =
            (self.entries(Owner::deploys), self.entries(|owner| owner.role.class == Class::Manual));
        if deployers.is_empty() || people.is_empty() {
            return Vec::new();
        }
        let deployed = FieldSet::union_of(deployers.iter().map(|entry| &entry.fields));
        let everyone = FieldSet::union_of(self.object.entries.iter().map(|entry| &entry.fields));
        let finding = |entry: &Entry| {
            // `kubectl create --save-config` is how the first apply was made.
            if entry.owner.creates() && entry.fields.contains(&Path::of(&LAST_APPLIED_PATH)) {
                return None;
            }
            let mut paths = entry.fields.difference(&deployed).leaves();
            paths.retain(|path| is_declarable(path) && everyone.at(path).children().is_empty());
            let message = format!(
                "{} holds {} of an object that {} manages.",
                entry.owner.label(),
                counted(paths.len(), "field"),
                labels(&owners(&deployers))
            );
            let next = self.transfer_or(&entry.owner, "kubectl owners drift");
            (!paths.is_empty()).then(|| Finding {
                code: Code::HandEdit,
                message,
                managers: owners(&[entry]),
                paths,
                next,
            })
        };
        people.into_iter().filter_map(finding).collect()
    }

    fn split_managers(&self) -> Vec<Finding> {
        let finding = |applied: &Entry| {
            let name = &applied.owner.manager;
            let updates = self.entries(|owner| owner.is(name, Operation::Update));
            Some(Finding {
                code: Code::SplitManager,
                next: self.commands.transfer(&self.object.id, &updates.first()?.owner, name, &[]),
                message: format!("{name} has both an Update and an Apply entry, so it can conflict with itself."),
                paths: FieldSet::union_of(updates.iter().map(|entry| &entry.fields)).leaves(),
                managers: owners(&[&[applied], &updates[..]].concat()),
            })
        };
        let applied = self.entries(|owner| owner.operation == Operation::Apply && owner.subresource.is_none());
        applied.into_iter().filter_map(finding).collect()
    }

    fn multiple_deployers(&self) -> Option<Finding> {
        let deployers = self.entries(|owner| owner.deploys() && owner.role.class == Class::Deployer);
        // The one that wrote last is taken for the tool in use, and the others' fields for leftovers.
        let current =
            &deployers.iter().max_by_key(|entry| (entry.owner.time, entry.owner.operation == Operation::Apply))?.owner;
        let others: Vec<_> = deployers.iter().filter(|entry| entry.owner.tool() != current.tool()).collect();
        let other = &others.first()?.owner;
        Some(Finding {
            code: Code::MultipleDeployers,
            message: format!("More than one deployment tool holds fields: {}.", labels(&owners(&deployers))),
            paths: FieldSet::union_of(others.iter().map(|entry| &entry.fields)).leaves(),
            next: match current.operation {
                Operation::Apply => self.commands.transfer(&self.object.id, other, &current.manager, &[]),
                Operation::Update => self.command("kubectl owners", &[]),
            },
            managers: owners(&deployers),
        })
    }

    fn placeholders(&self) -> Vec<Finding> {
        let finding = |entry: &Entry| Finding {
            code: Code::PlaceholderManager,
            message: format!(
                "{} holds {}, whose real writers are not known.",
                entry.owner.label(),
                counted(entry.fields.leaf_count(), "field")
            ),
            managers: owners(&[entry]),
            paths: entry.fields.leaves(),
            next: self.transfer_or(&entry.owner, "kubectl owners"),
        };
        self.entries(|owner| owner.role.class == Class::Placeholder).into_iter().map(finding).collect()
    }

    fn dead_versions(&self) -> Vec<Finding> {
        let Some(served @ [current, ..]) = self.served else { return Vec::new() };
        let mut dead = BTreeMap::<_, Vec<_>>::new();
        for entry in self.entries(|owner| !served.contains(&owner.api_version)) {
            dead.entry(&entry.owner.api_version).or_default().push(entry);
        }
        let finding = |(version, entries): (&String, Vec<&Entry>)| {
            let risk = match Type::built_in(current, &self.object.id.kind).is_native() {
                true => "The server drops such entries once it no longer knows the version.",
                false => "Once it is gone from the CRD, every apply fails and an update can wipe all entries.",
            };
            Finding {
                code: Code::DeadApiVersion,
                message: format!("{} wrote as {version}, which is no longer served. {risk}", labels(&owners(&entries))),
                paths: FieldSet::union_of(entries.iter().map(|entry| &entry.fields)).leaves(),
                managers: owners(&entries),
                next: self.commands.fix(&self.object.id, &["--rewrite-version", &format!("{version}={current}")]),
            }
        };
        dead.into_iter().map(finding).collect()
    }

    fn untracked(&self) -> Option<Finding> {
        let object = Some(self.object).filter(|object| object.entries.is_empty() && object.damage.is_empty())?;
        let mut paths =
            typed::all_paths(&object.body, Type::built_in(&object.id.api_version, &object.id.kind)).leaves();
        // Before 1.24 the server lists a token in every ServiceAccount, and nobody wrote that.
        let is_token_list = |path: &Path| object.id.is_core("ServiceAccount") && path.name_at(0) == Some("secrets");
        let lookup = Lookup::default();
        let is_set = |path: &Path| lookup.find(&object.body, path).is_some_and(|value| !is_zero(value));
        paths.retain(|path| is_tracked(path) && !path.is_status() && !is_token_list(path) && is_set(path));
        let message = match object.origin {
            Some(_) => "This copy has no managedFields: it is untracked, or was saved without --show-managed-fields.",
            None => "It has no managedFields, so nothing records who changes it until its first server-side apply.",
        };
        let next = self.command("kubectl owners", &[]);
        (!paths.is_empty()).then(|| Finding {
            code: Code::Untracked,
            message: message.into(),
            managers: Vec::new(),
            paths,
            next,
        })
    }

    fn stale_last_applied(&self) -> Option<Finding> {
        // Parsing the annotation is most of a scan's work, and with one owner nobody can have outdated it.
        let has_rival = self.object.entries.len() > 1
            || self.object.entries.iter().any(|entry| entry.owner.role.class == Class::Manual);
        let trust = trust(self.object, &has_rival.then(|| self.object.last_applied()).flatten()??);
        let (Trust::Stale(by) | Trust::Rewritten(by)) = &trust else { return None };
        Some(Finding {
            code: Code::StaleLastApplied,
            message: trust.complaint()?,
            managers: owners(by),
            paths: vec![Path::of(&LAST_APPLIED_PATH)],
            next: self.command("kubectl owners drift", &[]),
        })
    }

    fn secret_in_last_applied(&self) -> Option<Finding> {
        let declared = self.object.id.is_core("Secret").then(|| self.object.last_applied()).flatten()??;
        let path = Path::of(&LAST_APPLIED_PATH);
        (has_contents(&declared["data"]) || has_contents(&declared["stringData"])).then(|| Finding {
            code: Code::SecretInLastApplied,
            message: "Its values also stand in its last-applied annotation, where tools that hide data show them. \
                      Remove that, and apply it server-side from now on."
                .into(),
            managers: self.object.owners_of(&path),
            paths: vec![path],
            next: self.command("kubectl annotate", &[&format!("{LAST_APPLIED}-")]),
        })
    }

    fn holdings(&self, managers: &Globs) -> Vec<Finding> {
        let finding = |entry: &Entry| Finding {
            code: Code::Holds,
            message: format!(
                "{} ({}) holds {}.",
                entry.owner.label(),
                entry.owner.operation.name(),
                counted(entry.fields.leaf_count(), "field")
            ),
            managers: owners(&[entry]),
            paths: entry.fields.leaves(),
            next: self.command("kubectl owners", &["--manager", &entry.owner.label()]),
        };
        self.entries(|owner| managers.matches(owner)).into_iter().map(finding).collect()
    }
}
