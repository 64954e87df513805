//! The manifests that `-f` or `-k` names. It reads them, pairs each with its live object, and takes a command through
//! the pairs.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use super::Run;
use super::charts::{StandsFor, renumber};
use super::context::ObjectContext;
use super::releases::NamedRelease;
use super::repeats::take_repeats;
use super::reporter::ObjectResults;
use crate::deployers::hook::Hook;
use crate::deployers::kubectl::kustomize;
use crate::deployers::release::next_deploy::InputObject;
use crate::deployers::{Caveat, ClientOptions};
use crate::model::object::{GroupKindName, Identity, Object};
use crate::model::problem::Problem;
use crate::output::notice::Notice;
use crate::redact::Secrets;
use crate::store::files::duplicates::read_declared;
use crate::store::pipeline::{self, Concurrency};
use crate::store::selection::{ManifestSource, Target};
use crate::store::{LiveStore, NewKinds, ReadError, files};

/// The manifests of a run.
pub struct Manifests<'r> {
    run: &'r Run,
    objects: Vec<Object>,
    /// Every object in the files.
    pub declared: ManifestIds,
    /// Those that `-l` selects.
    pub planned: ManifestIds,
    /// Those that the files declare more than once.
    pub repeated: ManifestIds,
    /// Those of them whose copies differ.
    pub differing: ManifestIds,
    /// Those whose files name their namespace.
    pub with_namespace: HashSet<GroupKindName>,
    /// Every document could be read.
    pub is_complete: bool,
    /// Chooses the number of threads from the number of manifests.
    pub concurrency: fn(usize) -> Concurrency,
    /// `Some` if each manifest has yet to get the revision of its live object's release.
    stands_for: Option<StandsFor>,
    new_kinds: NewKinds,
    namespaces: HashSet<String>,
    /// One for each of `objects`, once [`Self::pair_all`] has been called. `None` is a manifest to skip.
    pairs: Vec<Result<Option<ManifestAndLive>, Problem>>,
}

/// A manifest, and its live object if that exists.
#[derive(Clone)]
pub struct ManifestAndLive {
    /// It has the namespace in which it would be applied.
    pub manifest: Object,
    pub live: Option<Object>,
    /// That namespace comes from the file or the named release, and not from `-n` or the context.
    pub names_namespace: bool,
}

impl ManifestAndLive {
    pub fn namespace(&self) -> Option<&str> {
        self.manifest.id.namespace.as_deref()
    }

    pub fn as_input(&self) -> InputObject<'_> {
        InputObject { manifest: &self.manifest, live: self.live.as_ref() }
    }

    pub fn is_hook(&self) -> bool {
        Hook::is_declared_by(&self.manifest.body)
    }
}

impl<'r> Manifests<'r> {
    pub fn read(run: &'r Run) -> Result<Self, Problem> {
        let mut manifests = Self::read_as(run, Some(StandsFor::Deployed))?;

        // The first report must already hide the passwords of every live Secret.
        if manifests.objects.iter().any(|manifest| manifest.id.is_core("Secret")) {
            manifests.pair_all()?;
        }
        Ok(manifests)
    }

    /// With `None`, another tool than Helm is to deploy them, so they are taken just as they were rendered.
    pub fn read_as(run: &'r Run, stands_for: Option<StandsFor>) -> Result<Self, Problem> {
        let labels = run.selection.label_selector()?;
        let (mut objects, mut problems) = read_files(run);
        let is_complete = problems.is_empty();
        run.share_credentials(objects.iter().map(|manifest| &manifest.body));
        if objects.iter().any(|manifest| manifest.chart_file.is_some()) {
            run.helm_storage().keep_charts();
        }

        let named = objects.iter().filter(|manifest| manifest.id.namespace.is_some());
        let with_namespace = named.map(|manifest| manifest.id.group_kind_name()).collect();

        // The store takes it off again where the kind has no namespaces.
        if let Some(namespace) = run.namespace_of_named_release()? {
            let without_namespace = objects.iter_mut().filter(|manifest| manifest.id.namespace.is_none());
            without_namespace.for_each(|manifest| manifest.set_namespace(Some(&namespace)));
        }

        check_names_are_final(run, &objects)?;

        // Only a named release is known before the live objects are, so only there can a name be corrected.
        let named_release = run.look_up_named_release()?;
        if let (Some(NamedRelease::Found(id)), Some(stands_for)) = (&named_release, stands_for)
            && let Some(name) = run.release(id).helm_name()
        {
            objects.iter_mut().for_each(|manifest| renumber(run, manifest, name, stands_for));
        }

        let declared = ManifestIds::new(objects.iter().map(|manifest| &manifest.id));
        objects.retain(|manifest| labels.matches(&manifest.body["metadata"]["labels"]));

        let repeats = take_repeats(&mut objects, run.namespace_in_scope());
        for id in repeats.differing.iter().rev() {
            let warning = format!("{id} is declared more than once, and its copies differ. The last one is used.");
            run.reporter.notice(Notice::Warning(warning));
        }

        problems.extend(run.store.prefetch(&objects).unwrap_or_else(|fatal| {
            objects.clear();
            fatal
        }));
        problems.into_iter().for_each(|problem| run.problem(problem));

        let new_kinds = objects.iter().filter_map(defined_kind).collect();
        let namespaces =
            objects.iter().filter(|one| one.id.is_core("Namespace")).map(|one| one.id.name.clone()).collect();
        let planned = ManifestIds::new(objects.iter().map(|manifest| &manifest.id));
        Ok(Self {
            run,
            objects,
            declared,
            planned,
            repeated: ManifestIds::new(&repeats.all),
            differing: ManifestIds::new(&repeats.differing),
            with_namespace,
            is_complete,
            concurrency: Concurrency::requests,
            stands_for: stands_for.filter(|_| named_release.is_none()),
            new_kinds,
            namespaces,
            pairs: Vec::new(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// Takes out the manifests that can have no live object, and would otherwise be errors: those of a kind that
    /// neither the server nor the input has, and hooks that leave their name to be generated.
    pub fn take_unpairable(&mut self) -> Vec<Object> {
        let objects = std::mem::take(&mut self.objects);
        let is_unpairable = |Object { id, body, .. }: &Object| {
            (id.name.is_empty() && Hook::is_declared_by(body)) || !(self.defines_kind_of(id) || self.run.is_served(id))
        };
        let (unpairable, others) = objects.into_iter().partition(is_unpairable);
        self.objects = others;
        unpairable
    }

    /// Whether the input has the CRD of an object's kind.
    pub fn defines_kind_of(&self, id: &Identity) -> bool {
        self.new_kinds.contains_key(&(id.group().into(), id.kind.clone()))
    }

    /// Takes a namespace as one that the input declares, because the deployer creates it.
    pub fn expect_namespace(&mut self, name: String) {
        self.namespaces.insert(name);
    }

    /// Finds every live object now, for work on one manifest that depends on the others.
    pub fn pair_all(&mut self) -> Result<(), Problem> {
        if !self.pairs.is_empty() {
            return Ok(());
        }
        let mut pairs = Vec::new();
        pipeline::run(
            Concurrency::requests(self.objects.len()),
            |emit| self.objects.iter().try_for_each(emit),
            |manifest| self.pair(manifest.clone()),
            |pair| {
                pairs.push(pair);
                if self.run.server_down().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            },
        )?;
        self.pairs = pairs;
        self.run.share_credentials(self.pairs().filter_map(|pair| Some(&pair.live.as_ref()?.body)));
        Ok(())
    }

    /// The pairs that [`Self::pair_all`] has found.
    pub fn pairs(&self) -> impl Iterator<Item = &ManifestAndLive> {
        self.pairs.iter().flatten().flatten()
    }

    pub fn has_hooks(&self) -> bool {
        self.objects.iter().any(|manifest| Hook::is_declared_by(&manifest.body))
    }

    pub fn has_files_of_crds_folder(&self) -> bool {
        self.objects.iter().any(|manifest| manifest.chart_file.as_ref().is_some_and(|file| file.is_in_crds))
    }

    /// Leaves all others out of [`Self::for_each`]. A target of a type that no manifest has changes nothing.
    pub fn pick(&mut self, target: &Target) -> Result<(), Problem> {
        if target.pick_from(&mut self.objects)? {
            self.pairs.clear();
        }
        Ok(())
    }

    /// Leaves these out of [`Self::for_each`], once they have been paired.
    pub fn skip(&mut self, ids: &HashSet<Identity>) {
        for pair in self.pairs.iter_mut().flatten() {
            pair.take_if(|pair| ids.contains(&pair.manifest.id));
        }
    }

    /// Whether the input itself declares a manifest's namespace.
    pub fn has_namespace_of(&self, manifest: &Object) -> bool {
        manifest.id.namespace.as_ref().is_some_and(|name| self.namespaces.contains(name))
    }

    /// Runs `work` on each manifest and its live object, and prints the results.
    pub fn for_each(&self, work: &(dyn Fn(Object, Option<Object>) -> ObjectResults<'r> + Sync)) -> Result<(), Problem> {
        let process = |index: usize| {
            let manifest = &self.objects[index];
            let pair = self.pairs.get(index).cloned().unwrap_or_else(|| self.pair(manifest.clone()));
            let mut results = match pair {
                Ok(Some(ManifestAndLive { manifest, live, .. })) => work(manifest, live),
                Ok(None) => ObjectResults::default(),
                Err(problem) => ObjectResults::failed(problem),
            };

            let origin = manifest.origin.as_deref().unwrap_or_default();
            results.problems = results.problems.into_iter().map(|problem| problem.about(origin)).collect();
            results
        };

        let (count, deliver) = (self.objects.len(), |results| self.run.print_results(results));
        pipeline::run((self.concurrency)(count), |emit| (0..count).try_for_each(emit), process, deliver)?;

        let missing = self.run.store.live().map(LiveStore::missing_namespaces);
        missing.into_iter().flatten().for_each(|problem| self.run.problem(problem));
        Ok(())
    }

    /// Runs `work` on each live object and its manifest. A missing live object is an error.
    pub fn for_each_live(&self, work: &(dyn Fn(Object, &Object) -> ObjectResults<'r> + Sync)) -> Result<(), Problem> {
        self.for_each(&|manifest, live| match live {
            Some(live) => work(live, &manifest),
            None => ObjectResults::failed(not_found(&manifest)),
        })
    }

    fn pair(&self, mut manifest: Object) -> Result<Option<ManifestAndLive>, Problem> {
        if manifest.id.name.is_empty() {
            return Err(
                Problem::new("the manifest has no metadata.name").hint("generateName cannot name an existing object")
            );
        }
        let names_namespace = manifest.id.namespace.is_some();
        let live = match self.run.store.live_object_of(&mut manifest, &self.new_kinds) {
            Err(_) if self.is_accepted_unseen(&manifest.id) => return Ok(None),
            live => live?,
        };
        if let Some((live_store, namespace)) = self.run.store.live().zip(manifest.id.namespace.as_deref()) {
            live_store.namespaces.note(namespace, live.is_some() || self.has_namespace_of(&manifest));
        }
        if let Some(live) = &live {
            self.renumber_by_live_object(&mut manifest, live);
        }
        Ok(Some(ManifestAndLive { manifest, live, names_namespace }))
    }

    fn renumber_by_live_object(&self, manifest: &mut Object, live: &Object) {
        let Some(stands_for) = self.stands_for.filter(|_| manifest.chart_file.is_some()) else { return };
        let context = ObjectContext::new(self.run, live.clone(), None);
        let deployer = context.initial_detection().deployer.as_ref();
        let Some(name) = deployer.and_then(|deployer| deployer.release()?.helm_name()) else { return };

        let mut renumbered = manifest.clone();
        renumber(self.run, &mut renumbered, name, stands_for);
        if renumbered.id == manifest.id {
            *manifest = renumbered;
        }
    }

    /// Whether the object is forbidden, as a Secret is to the `view` role, and the team's file accepts that. If so, it
    /// warns.
    fn is_accepted_unseen(&self, id: &Identity) -> bool {
        let resource = self.run.store.live().and_then(|live| live.resource(&id.api_version, &id.kind).ok());
        let acceptance = resource.and_then(|resource| self.run.unseen.accept_kind(&resource, id.namespace.as_deref()));
        let Some(acceptance) = acceptance.filter(|_| matches!(self.run.store.get(id), Err(ReadError::Forbidden(_))))
        else {
            return false;
        };

        let warning = format!("{id} was not checked, since you may not read it (accepted: {}).", acceptance.reason);
        self.run.reporter.final_notice(Notice::Warning(warning));
        true
    }
}

/// Fails if the release of `--for` first renames the manifests, since each would be paired with the wrong object.
fn check_names_are_final(run: &Run, manifests: &[Object]) -> Result<(), Problem> {
    let Some(NamedRelease::Found(id)) = run.look_up_named_release()? else { return Ok(()) };
    if !id.has_resource() {
        return Ok(());
    }

    let release = run.release(&id);
    for manifest in manifests {
        let deployer = release.deployer(InputObject { manifest, live: None }, &ClientOptions::default(), run);
        for caveat in deployer.caveats(&manifest.body, None) {
            if let Caveat::Transforms { settings, build_command: Some(command), .. } = caveat
                && let Some(setting) = settings.iter().find(|setting| matches!(**setting, "namePrefix" | "nameSuffix"))
            {
                let problem = Problem::new(format!("the {id} first renames its manifests, by {setting}"));
                return Err(problem.hint(format!("give the output of `{command}`, which does the same")));
            }
        }
    }
    Ok(())
}

fn read_files(run: &Run) -> (Vec<Object>, Vec<Problem>) {
    let mut warn = |warning| run.reporter.notice(Notice::Warning(warning));
    match &run.selection.manifests {
        ManifestSource::Files(paths) => {
            read_declared(|emit| files::read_manifests(paths, run.selection.recursive, emit, &mut warn))
        }
        ManifestSource::Kustomization(folder) => match kustomize::build(folder, run.secrets == Secrets::Hidden) {
            Ok(built) => {
                built.warnings.into_iter().for_each(warn);
                read_declared(|emit| files::read_output(&built.name, &built.text, emit))
            }
            Err(problem) => (Vec::new(), vec![problem]),
        },
    }
}

pub fn not_found(manifest: &Object) -> Problem {
    Problem::new(format!("{} not found", manifest.id)).hint("the command plan shows what applying it would do")
}

/// The group and kind that a CRD defines, and whether it is namespaced.
fn defined_kind(manifest: &Object) -> Option<((String, String), bool)> {
    let spec = Some(&manifest.body["spec"]).filter(|_| manifest.id.kind == "CustomResourceDefinition")?;
    let kind = (spec["group"].as_str()?.into(), spec["names"]["kind"].as_str()?.into());
    Some((kind, spec["scope"] != "Cluster"))
}

/// The identities of a set of manifests, whose namespace may be left open.
pub struct ManifestIds(HashMap<GroupKindName, Vec<Identity>>);

impl ManifestIds {
    pub fn new<'a>(ids: impl IntoIterator<Item = &'a Identity>) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        ids.into_iter().for_each(|id| by_name.entry(id.group_kind_name()).or_default().push(id.clone()));
        Self(by_name)
    }

    pub fn has(&self, id: &Identity) -> bool {
        self.0.get(&id.group_kind_name()).is_some_and(|same_name| same_name.iter().any(|one| one.declares(id)))
    }
}
