//! Takes `--revert` and `--keep` through their objects: those that are named, those of `-f` or `-k`, or those of a
//! release. Each can mean an object that is declared and does not exist.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::apply::dry_run::ObjectError;
use crate::deployers::Deployer;
use crate::deployers::release::{Absence, ReleaseId};
use crate::model::object::{Identity, Object};
use crate::model::problem::{Problem, abridged};
use crate::output::notice::Notice;
use crate::output::report::{Body, Report};
use crate::run::context::ObjectContext;
use crate::run::manifests::Manifests;
use crate::run::objects::ObjectWork;
use crate::run::siblings::{Siblings, skip_hooks};
use crate::run::{ObjectResults, Run};
use crate::store::ReadError;
use crate::store::cache::lock;

/// An object that is declared and does not exist.
pub struct Missing<'a> {
    /// Its object is the manifest, or a stand-in if none is known.
    pub context: &'a ObjectContext<'a>,
    pub has_manifest: bool,
    /// The release that would create it.
    pub release: Option<&'a ReleaseId>,
    /// Who deploys the other manifests, where the user gave manifests.
    pub deployer: Option<&'a dyn Deployer>,
}

pub type MissingWork<'w, B> = &'w (dyn Fn(&Missing) -> Result<Option<Report<B>>, ObjectError> + Sync);

/// `on_read` sees the manifests, if there are any, before the first object.
pub fn for_each<B: Body>(
    run: &Run,
    on_read: &dyn Fn(&Manifests),
    on_live: ObjectWork<B>,
    on_missing: MissingWork<B>,
) -> Result<(), Problem> {
    let release = run.named_release()?.map(|release| release.id().clone());

    if !run.selection.manifests.is_empty() {
        for_each_manifest(run, release.as_ref(), on_read, on_live, on_missing)
    } else if let Some(release) = &release {
        for_each_of_release(run, release, on_live, on_missing)
    } else {
        let on_error = |problem| match run.deleted_target(&problem) {
            Some((id, release)) => process_missing(run, &id, &release, &|_| true, on_missing),
            None => ObjectResults::failed(problem),
        };
        run.for_each_selected_or(&|live| run.process_object(live, None, on_live), &on_error)
    }
}

fn for_each_manifest<B: Body>(
    run: &Run,
    release: Option<&ReleaseId>,
    on_read: &dyn Fn(&Manifests),
    on_live: ObjectWork<B>,
    on_missing: MissingWork<B>,
) -> Result<(), Problem> {
    let mut manifests = Manifests::read(run)?;
    manifests.pair_all()?;
    skip_hooks(run, &mut manifests)?;
    on_read(&manifests);
    let siblings = Siblings::new(run, &manifests);

    manifests.for_each(&|manifest, live| match live {
        Some(live) => run.process_object(live, Some(&manifest), on_live),
        None => run.process_object(manifest, None, &|context| {
            let deployer = siblings.deployer_of_new(context);
            let release = release.or(deployer.release_id());
            on_missing(&Missing { context, has_manifest: true, release, deployer: Some(&*deployer) })
        }),
    })
}

fn for_each_of_release<B: Body>(
    run: &Run,
    release: &ReleaseId,
    on_live: ObjectWork<B>,
    on_missing: MissingWork<B>,
) -> Result<(), Problem> {
    let labels = run.selection.label_selector()?;
    let is_selected = |object: &Object| labels.matches(&object.body["metadata"]["labels"]);

    run.for_each_listed(&run.selected_objects_of(&*run.release(release))?, &|_, id, live| match live {
        Ok(live) if is_selected(&live) => run.process_object(live, None, on_live),
        Err(ReadError::Absent) if run.release(release).absence_of(&id) == Absence::Deleted => {
            process_missing(run, &id, release, &is_selected, on_missing)
        }
        _ => ObjectResults::default(),
    })
}

/// The missing object has its manifest as its body, if the release has that.
fn process_missing<'r, B: Body>(
    run: &'r Run,
    id: &Identity,
    release: &ReleaseId,
    is_selected: &dyn Fn(&Object) -> bool,
    on_missing: MissingWork<B>,
) -> ObjectResults<'r> {
    let manifest = run.release(release).manifest_of(id);
    let has_manifest = manifest.is_some();

    let mut missing = Object::stand_in(id);
    missing.body = manifest.unwrap_or(missing.body);
    if !is_selected(&missing) {
        return ObjectResults::default();
    }
    run.process_object(missing, None, &|context| {
        on_missing(&Missing { context, has_manifest, release: Some(release), deployer: None })
    })
}

/// The objects that show no edit, and have no manifest that would show a removal.
#[derive(Default)]
pub struct NotCompared(Mutex<BTreeSet<Identity>>);

impl NotCompared {
    pub fn add(&self, id: &Identity) {
        lock(&self.0).insert(id.clone());
    }

    /// `None` if there are none.
    pub fn warning(&self) -> Option<Notice> {
        let names: Vec<_> = lock(&self.0).iter().map(Identity::reference).collect();
        let objects = abridged(&names, 3);
        let warning = format!("a removal from {objects} would not show. Give the manifests with -f or -k.");
        (!names.is_empty()).then_some(Notice::Warning(warning))
    }
}
