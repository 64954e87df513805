//! How far a failed revision got, which Helm records only in the words of its description.
//!
//! An upgrade writes its objects in the order of the manifest. It goes on past an object that it cannot update, stops
//! at one that it cannot create, and waits only after all are written. See `Update` in pkg/kube/client.go of helm/helm
//! v3.21.4 and v4.2.4. The description can quote a Secret, so nothing here is ever printed.

use crate::model::object::Identity;
use crate::model::path::Path;
use crate::model::server_syntax;

const CREATE_FAILED: &str = "failed to create resource: ";
/// How the errors of a wait or of a `post-` hook begin.
const LATE_ERRORS: [&str; 6] = [
    "context deadline exceeded",
    "timed out waiting",
    "client rate limiter Wait",
    "post-upgrade hooks failed",
    "failed post-install",
    "resource not ready",
];

/// Where a revision failed.
#[derive(Debug, PartialEq)]
pub(super) enum Failure {
    /// It wrote everything, and then a wait or a hook failed.
    AfterWrites,
    /// The server refused to update these objects, and the others were written.
    Updates(Vec<RefusedWrite>),
    /// The server refused to create this object, and those after it were not tried.
    Creation(RefusedWrite),
    Unknown,
}

/// An object that the server did not let Helm write.
#[derive(Debug, PartialEq)]
pub(super) struct RefusedWrite {
    /// Its kind or its plural.
    type_name: String,
    name: String,
    /// The fields that other managers held with other values, as the server spells them.
    conflicts: Vec<String>,
}

impl Failure {
    /// `None` unless the description is that of a failure, which it remains when the revision is `superseded`.
    pub fn of(description: &str) -> Option<Self> {
        let (action, error) = description.split_once("\" failed: ")?;

        let is_not_ready = error.starts_with("resource ") && error.contains(" not ready");
        if is_not_ready || LATE_ERRORS.iter().any(|start| error.starts_with(start)) {
            return Some(Self::AfterWrites);
        }
        // An install creates many objects at once, and its error need not name all that failed.
        if action.starts_with("Release ") {
            return Some(Self::Unknown);
        }

        let failure = match error.strip_prefix(CREATE_FAILED) {
            Some(error) => RefusedWrite::of(error).map(Self::Creation),
            None => error.split(" && ").map(RefusedWrite::of).collect::<Option<_>>().map(Self::Updates),
        };
        Some(failure.unwrap_or(Self::Unknown))
    }

    /// Whether the object was written. `ids` are those of the manifest, in its order.
    pub fn has_written(&self, id: &Identity, ids: &[Identity], is_server_side: bool) -> Option<bool> {
        let position_of = |refused: &RefusedWrite| {
            let mut positions = ids.iter().enumerate().filter(|(_, id)| refused.is(id));
            positions.next().filter(|_| positions.next().is_none()).map(|(position, _)| position)
        };

        match self {
            Self::AfterWrites => Some(true),
            Self::Updates(refused) => {
                let positions: Vec<_> = refused.iter().map(position_of).collect::<Option<_>>()?;
                Some(!positions.into_iter().any(|position| ids[position].declares(id)))
            }
            Self::Creation(refused) => {
                let is_earlier = ids[..position_of(refused)?].iter().any(|earlier| earlier.declares(id));
                // This error replaces those of earlier updates, and under server-side apply any of them can conflict.
                (!is_earlier || !is_server_side).then_some(is_earlier)
            }
            Self::Unknown => None,
        }
    }

    pub fn refusal_of(&self, id: &Identity) -> Option<&RefusedWrite> {
        match self {
            Self::Updates(refused) => refused.iter().find(|refused| refused.is(id)),
            Self::Creation(refused) => refused.is(id).then_some(refused),
            Self::AfterWrites | Self::Unknown => None,
        }
    }
}

impl RefusedWrite {
    fn of(error: &str) -> Option<Self> {
        let (type_name, name) =
            named_by_apply(error).or_else(|| named_by_patch(error)).or_else(|| named_by_server(error))?;

        let listed = error.split_once("Apply failed with").map_or("", |(_, listed)| listed);
        let conflicts = listed.lines().filter_map(|line| line.find(" .").map(|space| line[space + 1..].into()));
        Some(Self { type_name: type_name.into(), name: name.into(), conflicts: conflicts.collect() })
    }

    fn is(&self, id: &Identity) -> bool {
        self.name == id.name && (self.type_name == id.kind || id.has_plural(&self.type_name))
    }

    pub fn has_conflicts(&self) -> bool {
        !self.conflicts.is_empty()
    }

    pub fn conflicts_at(&self, path: &Path) -> bool {
        self.conflicts.contains(&server_syntax::path(path))
    }
}

/// `... object NAMESPACE/NAME GROUP/VERSION, Kind=KIND: ...`
fn named_by_apply(error: &str) -> Option<(&str, &str)> {
    let (before, after) = error.split_once(", Kind=")?;
    let (_, object) = before.split_once(" object ")?;
    let (_, name) = object.split(' ').next()?.split_once('/')?;
    Some((after.split(':').next()?, name))
}

/// `cannot patch "NAME" with kind KIND: ...`
fn named_by_patch(error: &str) -> Option<(&str, &str)> {
    let (name, after) = error.strip_prefix("cannot patch \"")?.split_once("\" with kind ")?;
    Some((after.split(':').next()?, name))
}

/// `KIND.GROUP "NAME" is invalid: ...`, or `PLURAL.GROUP "NAME" is forbidden: ...`
fn named_by_server(error: &str) -> Option<(&str, &str)> {
    let (before, after) = error.split_once(" \"")?;
    let (name, _) = after.split_once("\" is ")?;
    Some((before.rsplit(' ').next()?.split('.').next()?, name))
}

#[test]
fn a_description_says_which_objects_were_written() {
    let id = |api_version: &str, kind: &str, name: &str| Identity {
        api_version: api_version.into(),
        kind: kind.into(),
        namespace: None,
        name: name.into(),
    };
    let ids = [id("v1", "Secret", "login"), id("batch/v1", "Job", "bad"), id("v1", "ConfigMap", "settings")];
    let written = |error: &str, is_server_side| {
        let failure = Failure::of(&format!("Upgrade \"shop\" failed: {error}")).unwrap();
        ids.each_ref().map(|id| failure.has_written(id, &ids, is_server_side))
    };
    let (yes, no) = (Some(true), Some(false));

    let conflict = "conflict occurred while applying object shop/settings /v1, Kind=ConfigMap: Apply failed with 2 \
                    conflicts: conflicts with \"kubectl-patch\" using v1:\n- .data.a\n- .data.b";
    let invalid_job = "failed to create resource: Job.batch \"bad\" is invalid: spec: Required value";
    assert_eq!(written("cannot patch \"login\" with kind Secret: immutable", false), [no, yes, yes]);
    assert_eq!(written(conflict, true), [yes, yes, no]);
    assert_eq!(written(invalid_job, false), [yes, no, no]);
    assert_eq!(written(invalid_job, true), [None, no, no]);
    assert_eq!(written("context deadline exceeded", true), [yes; 3]);
    assert_eq!(written("failed to create resource: admission webhook denied the request", false), [None; 3]);
    assert_eq!(Failure::of("Upgrade complete"), None);

    let refused = RefusedWrite::of(conflict).unwrap();
    assert_eq!(["a", "b", "c"].map(|key| refused.conflicts_at(&Path::of(&["data", key]))), [true, true, false]);
}
