//! Makes one object's part of the file. It drafts the part, plays the next deploy with it, and drafts it again without
//! the edits that did not survive. So the file holds only what works.

use std::rc::Rc;

use serde::Serialize;
use serde_json::Value;
use strum::{IntoStaticStr, VariantArray};

use super::kustomization::{LaterSettings, LocalSource};
use super::play::{DeployKind, DeployRequest, Played};
use super::values::{ChangedValues, ReleaseValues};
use super::{manifest, patch};
use crate::apply::defaults::is_assigned_by_cluster;
use crate::apply::dry_run::{DryRunner, NoDryRun, ObjectError};
use crate::commands::drift::baseline::Baseline;
use crate::commands::drift::changes::DriftChange;
use crate::commands::drift::hand_edits::{HandEdits, LeftAlone};
use crate::deployers::keeping::{IgnoreSyntax, SourceFormat};
use crate::deployers::kubectl::generated::without_hash;
use crate::deployers::release::Release;
use crate::deployers::{AnyDeployer, Method, possible_deployers};
use crate::model::Named;
use crate::model::field_set::FieldSet;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::model::references::configuration_of;
use crate::model::schema::{InferredSchema, Type};
use crate::model::value::same;
use crate::redact::{Redacted, Redactor, Secrets};
use crate::report::note::Note;
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;
use crate::store::cache::lock;

/// The values of `--keep`.
#[derive(Clone, Copy, PartialEq, IntoStaticStr, VariantArray, Serialize)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum KeepForm {
    Manifest,
    Kustomize,
    Values,
    Ignore,
}

/// An object's drift, sorted into what a file should keep and what it should not.
pub struct SortedEdits<'a> {
    pub to_keep: Vec<&'a DriftChange>,
    pub left_out: Vec<(&'a DriftChange, LeftAlone)>,
}

impl<'a> SortedEdits<'a> {
    pub fn of(edits: &HandEdits<'a>) -> Self {
        // Drift that the team accepts is what it most often wants in its source.
        let (accepted, mut left_out): (Vec<_>, Vec<_>) =
            edits.left_alone.iter().cloned().partition(|(_, reason)| *reason == LeftAlone::Accepted);
        let mut to_keep: Vec<_> = edits.edits.iter().copied().chain(accepted.into_iter().map(|(one, _)| one)).collect();
        to_keep.sort_by_key(|change| change.path());

        // A hand `kubectl apply` takes these off without meaning to.
        let deployer = edits.comparison.baseline.and_then(|baseline| baseline.deployer.as_deref());
        let marks = manifest::marks(deployer, edits.comparison.typed.ty);
        let removed_marks = to_keep.extract_if(.., |change| change.live().is_none() && marks.contains(change.path()));
        left_out.extend(removed_marks.map(|change| (change, LeftAlone::DeployersMark)));

        // Only whoever makes a Service again can own its address, and they copy its node ports with it.
        let is_allocation = |change: &DriftChange| is_allocation(&edits.context.object.id, change);
        if to_keep.iter().any(|change| change.path().name_at(1) == Some("clusterIPs") && is_allocation(change)) {
            let copied = to_keep.extract_if(.., |change| is_allocation(change));
            left_out.extend(copied.map(|change| (change, LeftAlone::Allocated)));
        }
        Self { to_keep, left_out }
    }
}

/// Whether the change adds what the server gives a Service that asks for no address.
fn is_allocation(id: &Identity, change: &DriftChange) -> bool {
    let is_given = match change.live().and_then(Value::as_str) {
        Some("None") => false,
        Some("SingleStack") => id.is_core("Service") && change.path().is(&["spec", "ipFamilyPolicy"]),
        _ => is_assigned_by_cluster(id, change.path()),
    };
    is_given && change.declared().is_none()
}

/// One object while its edits are put into a form.
pub struct Keeper<'a> {
    pub edits: &'a HandEdits<'a>,
    pub baseline: &'a Baseline,
    pub form: KeepForm,
    pub local: Option<&'a LocalSource>,
    values: &'a ReleaseValues,
    schema: Type<'static>,
    inferred: InferredSchema,
}

/// What one object adds to the file.
pub enum Content {
    /// A manifest or a patch.
    Document(Value),
    Values(ChangedValues),
    Rule {
        resource: Box<Object>,
        syntax: &'static IgnoreSyntax,
        rule: Value,
    },
}

/// What became of an object's edits.
#[derive(Default)]
pub struct Outcome<'a> {
    /// `None` if no edit is kept, or if those that are need no rule.
    pub content: Option<Content>,
    pub kept: Vec<&'a DriftChange>,
    pub not_kept: Vec<(&'a DriftChange, String)>,
    /// The next deploy with the content.
    pub played: Played,
    /// The kept edits that an ignore rule does not save from an upgrade.
    pub until_upgrade: Vec<&'a DriftChange>,
    /// The kept edits that an ignore rule saves only if the manifest, which we lack, declares their fields.
    pub if_declared: Vec<&'a DriftChange>,
    /// The edits that are not kept, and on which the deploy conflicts if the manifest, which we lack, declares them.
    pub may_conflict: Vec<&'a DriftChange>,
    pub notes: Vec<Note>,
    /// The content may be printed only with `--show-secrets`.
    pub has_hidden_value: bool,
}

/// A part of the file, and the deploy that would follow it.
struct Draft {
    content: Option<Content>,
    manifest: Value,
    deployers: Vec<AnyDeployer>,
    /// The changes that come out of kustomize otherwise than the patch has them.
    rewritten: FieldSet,
}

/// For each change, the reason why the form cannot express it.
type Refusals = Vec<Option<String>>;

impl<'a> Keeper<'a> {
    pub fn new(
        edits: &'a HandEdits<'a>,
        baseline: &'a Baseline,
        form: Option<KeepForm>,
        local: Option<&'a LocalSource>,
        values: &'a ReleaseValues,
    ) -> Result<Self, ObjectError> {
        let live = &edits.context.object;
        let version = baseline.declared.as_ref().and_then(|manifest| manifest["apiVersion"].as_str());
        if let Some(version) = version.filter(|version| *version != live.id.api_version) {
            let problem = Problem::new(format!("it is declared as {version}, and cannot be read in that version"));
            return Err(ObjectError::Refused(problem.about(&live.id)));
        }

        let form = form.unwrap_or_else(|| default_form(live, baseline, local));
        let (schema, inferred) = (edits.context.typed_object().ty, InferredSchema::from(&live.entries));
        Ok(Self { edits, baseline, form, local, values, schema, inferred })
    }

    pub fn release(&self) -> Option<&Rc<dyn Release>> {
        self.baseline.deployer.as_ref()?.release()
    }

    /// Objects with the same description can share a file. A manifest and a rule name their place themselves.
    pub fn file_description(&self) -> String {
        let release = self.release().filter(|_| matches!(self.form, KeepForm::Values | KeepForm::Kustomize));
        let place = release.map(|release| format!(" for the {}", release.id().title())).unwrap_or_default();
        format!("--keep={}{place}", self.form.name())
    }

    fn ty(&self) -> Type<'_> {
        self.inferred.as_fallback_for(self.schema)
    }

    pub fn keep(
        &self,
        changes: Vec<&'a DriftChange>,
        server: Result<&dyn DryRunner, NoDryRun>,
    ) -> Result<Outcome<'a>, ObjectError> {
        let _turn = (self.form == KeepForm::Values).then(|| lock(&self.values.turn));
        let context = self.edits.context;
        let mut outcome = Outcome { kept: changes, ..Outcome::default() };
        if self.form == KeepForm::Manifest && !outcome.kept.is_empty() && !self.unknown_others(&outcome.kept).is_empty()
        {
            let problem =
                Problem::new("the declared values of its other edits are not known").about(&context.object.id);
            return Err(ObjectError::Refused(problem.hint("give its manifest with -f, or leave --field out")));
        }

        // Each round either ends the loop or gives up at least one edit.
        while !outcome.kept.is_empty() {
            let draft = match self.draft(&outcome.kept) {
                Ok(draft) => draft,
                Err(refusals) => {
                    outcome.give_up(refusals);
                    continue;
                }
            };

            let (live, deployers, manifest) = (&*context.object, &draft.deployers[..], &draft.manifest);
            let kind = self.deploy_kind();
            // The server would refuse a part of a manifest.
            let server = if kind == DeployKind::PartialReconciliation { Err(NoDryRun::Offline) } else { server };
            let deploy = DeployRequest { live, ty: self.ty(), deployers, manifest, kind, server };
            let played = deploy.play()?;

            let refusals: Refusals = outcome.kept.iter().map(|change| self.failure(change, &draft, &played)).collect();
            if refusals.iter().any(Option::is_some) {
                outcome.give_up(refusals);
                continue;
            }

            self.find_limits_of_rule(deploy, &mut outcome)?;
            let caveats = deployers.iter().flat_map(|deployer| deployer.caveats(manifest, Some(live)));
            outcome.notes.extend(caveats.filter(|caveat| caveat.prevents_prediction()).map(Note::Caveat));
            let may_conflict = deployers.iter().any(|one| one.method() == Method::ServerSide && !one.forces());
            outcome.may_conflict = if may_conflict { self.unknown_others(&outcome.kept) } else { Vec::new() };
            (outcome.content, outcome.played) = (draft.content, played);
            break;
        }

        outcome.has_hidden_value = self.has_hidden_value(&outcome);
        if let Some(Content::Values(changed)) = &outcome.content
            && let Some(release) = self.release().and_then(|release| release.helm_name())
            && !outcome.has_hidden_value
        {
            self.values.commit(release, changed.clone());
        }
        Ok(outcome)
    }

    /// With no manifest, the hand edits other than `kept`. Nothing says what they replaced.
    fn unknown_others(&self, kept: &[&DriftChange]) -> Vec<&'a DriftChange> {
        if self.baseline.declared.is_some() {
            return Vec::new();
        }
        let kept = FieldSet::from_paths(kept.iter().map(|change| change.path()));
        let all = HandEdits::of(self.edits.context, self.edits.comparison, &[]).edits;
        all.into_iter().filter(|change| !kept.contains(change.path())).collect()
    }

    fn deploy_kind(&self) -> DeployKind {
        match self.form {
            KeepForm::Ignore if self.baseline.declared.is_none() => DeployKind::PartialReconciliation,
            KeepForm::Ignore => DeployKind::Reconciliation,
            KeepForm::Manifest | KeepForm::Kustomize | KeepForm::Values => DeployKind::Upgrade,
        }
    }

    fn failure(&self, change: &DriftChange, draft: &Draft, played: &Played) -> Option<String> {
        if let Some(rejection) = &played.rejection {
            let reason = self.edits.context.builder().rejection(rejection);
            return Some(format!("the next deploy would be refused: {reason}"));
        }

        let reason = match (played.conflicts_on(change), played.undoes(change)) {
            (false, false) => return None,
            _ if draft.rewritten.contains(change.path()) => {
                "the kustomization rewrites it after any patch, as `namespace`, `namePrefix` and `replacements` do"
            }
            (true, _) => "the next deploy would still conflict with its editor",
            (false, true) => "the next deploy would undo it all the same",
        };
        Some(reason.into())
    }

    /// A rule has survived a reconciliation. An upgrade takes no notice of some rules, and others do not save an added
    /// field, which without a manifest looks like a changed one.
    fn find_limits_of_rule(&self, deploy: DeployRequest, outcome: &mut Outcome<'a>) -> Result<(), ObjectError> {
        if self.form != KeepForm::Ignore {
            return Ok(());
        }
        let upgrade = DeployRequest { kind: DeployKind::Upgrade, server: Err(NoDryRun::Offline), ..deploy }.play()?;
        let undone = outcome.kept.iter().copied().filter(|change| upgrade.undoes(change)).collect();

        if self.baseline.declared.is_some() {
            outcome.until_upgrade = undone;
        } else {
            outcome.if_declared = undone;
        }
        Ok(())
    }

    fn draft(&self, changes: &[&DriftChange]) -> Result<Draft, Refusals> {
        let (context, ty) = (self.edits.context, self.ty());
        // Without the fields of the other edits, a rebuilt manifest may not be valid.
        let declared = manifest::declared(context, self.baseline, ty);
        let declared = match &self.unknown_others(changes)[..] {
            [] => declared,
            others => manifest::with_edits(&declared, &context.object, others, ty),
        };
        let edited = || manifest::with_edits(&declared, &context.object, changes, ty);

        match self.form {
            KeepForm::Manifest => {
                accept_all(changes.iter().map(|change| self.overridden_by_release(change)).collect())?;
                Ok(self.deploying(edited(), Content::Document(edited())))
            }
            KeepForm::Kustomize => self.draft_patch(edited(), changes),
            KeepForm::Values => self.draft_values(changes),
            KeepForm::Ignore => self.draft_rule(declared, changes),
        }
    }

    fn deploying(&self, manifest: Value, content: Content) -> Draft {
        let deployers = possible_deployers(self.baseline.deployer.as_ref());
        Draft { content: Some(content), manifest, deployers, rewritten: FieldSet::default() }
    }

    /// The settings that the release's resource adds to its kustomization.
    fn settings_of_release(&self) -> Value {
        match self.release().map(|release| release.source_format()) {
            Some(SourceFormat::Kustomize(settings)) => settings,
            _ => Value::Null,
        }
    }

    fn overridden_by_release(&self, change: &DriftChange) -> Option<String> {
        let (release, settings) = (self.release()?.id(), self.settings_of_release());
        let later = LaterSettings { settings: vec![&settings], local: self.local };
        let setting = later.overriding(&self.edits.context.object.id, change)?;
        Some(format!("`{setting}` in the {release} overrides its source, so change it there"))
    }

    fn draft_patch(&self, edited: Value, changes: &[&DriftChange]) -> Result<Draft, Refusals> {
        let (id, ty) = (&self.edits.context.object.id, self.ty());
        accept_all(changes.iter().map(|change| self.overridden_by_release(change)).collect())?;

        let of_release = self.settings_of_release();
        let of_file = self.local.and_then(|local| local.kustomization.as_ref());
        let later = LaterSettings { settings: [&of_release].into_iter().chain(of_file).collect(), local: self.local };

        let refusal = |change: &&DriftChange| match later.overriding(id, change) {
            Some(setting) => Some(format!("the kustomization's `{setting}` sets it, so change it there")),
            None if patch::can_patch(change.path(), ty) => None,
            None => Some("it is in a list that kustomize may not merge as the server does".into()),
        };
        accept_all(changes.iter().map(refusal).collect())?;

        let declared = self.baseline.declared.as_deref().unwrap_or(&edited);
        let paths: Vec<_> =
            changes.iter().map(|change| patch::path_to_patch(change, id, [declared, &edited], ty)).collect();
        let mut patch = patch::write(later.target(id), &edited, &FieldSet::from_paths(&paths), ty);
        later.unpin_generated_names(&mut patch, declared.clone());

        let built = match self.local.and_then(|local| local.build(id, &patch)) {
            None => return Ok(self.deploying(edited, Content::Document(patch))),
            Some(Ok(built)) => built,
            Some(Err(problem)) => {
                return Err(vec![Some(format!("no patch of it builds: {}", problem.message)); changes.len()]);
            }
        };
        let changed_paths = changes.iter().map(|change| change.path());
        let rewritten = FieldSet::from_paths(changed_paths.filter(|path| path.find(&built) != path.find(&edited)));
        Ok(Draft { rewritten, ..self.deploying(built, Content::Document(patch)) })
    }

    fn draft_values(&self, changes: &[&DriftChange]) -> Result<Draft, Refusals> {
        let refuse_all = |reason: String| vec![Some(reason); changes.len()];
        let release = self.release().and_then(|release| release.helm_name());
        let Some((release, declared)) = release.zip(manifest::stored(self.baseline)) else {
            return Err(refuse_all(
                "no record of a Helm release with its chart was read, so no key can be checked".into(),
            ));
        };

        let draft =
            self.values.draft(self.edits.context, release, &declared, changes, self.ty()).map_err(refuse_all)?;
        accept_all(draft.refusals)?;
        Ok(self.deploying(draft.manifest, Content::Values(draft.changed)))
    }

    /// The deployer is found again as if its resource had the rule, so the engine decides what the rule does.
    fn draft_rule(&self, declared: Value, changes: &[&DriftChange]) -> Result<Draft, Refusals> {
        let context = self.edits.context;
        let found = self.release().and_then(|release| release.resource().zip(release.ignore_syntax()));
        let Some((resource, syntax)) = found else {
            let reason = "no Application, Kustomization or HelmRelease that deploys it was read";
            return Err(vec![Some(reason.into()); changes.len()]);
        };

        let paths = self.paths_that_need_a_rule(&declared, changes);
        let rule = (syntax.rule)(&context.object, &paths, self.ty());
        let mut with_rule = resource.clone();
        rule.iter().for_each(|rule| (syntax.add)(&mut with_rule.body["spec"], rule.clone()));

        let assuming =
            ObjectContext::new(context.run, Object::clone(&context.object), context.manifest).assuming(with_rule);
        let deployers = possible_deployers(assuming.detection().deployer.as_ref());
        context.adopt_failed_reads(&assuming);

        let content = rule.map(|rule| Content::Rule { resource: Box::new(resource.clone()), syntax, rule });
        Ok(Draft { content, manifest: declared, deployers, rewritten: FieldSet::default() })
    }

    /// A rule for an addition that a deploy leaves anyway does harm. Argo CD then copies the addition into last-applied,
    /// and can see a difference for ever.
    fn paths_that_need_a_rule(&self, manifest: &Value, changes: &[&DriftChange]) -> Vec<Path> {
        let (live, deployers) = (&*self.edits.context.object, &possible_deployers(self.baseline.deployer.as_ref()));
        let (kind, server) = (DeployKind::Reconciliation, Err(NoDryRun::Offline));
        let played = DeployRequest { live, ty: self.ty(), deployers, manifest, kind, server }.play().ok();

        let played = played.filter(|played| played.rejection.is_none() && self.baseline.declared.is_some());
        let is_at_risk = |change: &&&DriftChange| played.as_ref().is_none_or(|played| played.undoes(change));
        changes.iter().filter(is_at_risk).map(|change| change.path().clone()).collect()
    }

    /// A placeholder in the file would be deployed in place of the real value.
    fn has_hidden_value(&self, outcome: &Outcome) -> bool {
        let context = self.edits.context;
        let builder = context.builder();
        let is_all_visible = match &outcome.content {
            Some(Content::Values(changed)) => self.shows_nothing_new(&changed.file(), &outcome.kept, &builder.redactor),
            _ => false,
        };
        let is_hidden = |change: &&DriftChange| {
            let hides = |value: &Value| {
                builder.redactor.value(change.path(), value).value().is_none_or(|shown| !same(shown, value))
            };
            let has_hidden_value = self.form != KeepForm::Ignore && change.live().is_some_and(hides) && !is_all_visible;
            has_hidden_value || builder.redactor.hides_part_of_path(change.path())
        };

        let has_hidden_document = match &outcome.content {
            Some(Content::Document(document)) => builder.redactor.manifest(document).value() != Some(document),
            Some(Content::Values(changed)) => printable(changed.file(), context.run.secrets).is_none(),
            Some(Content::Rule { .. }) | None => false,
        };
        has_hidden_document || outcome.kept.iter().any(is_hidden)
    }

    /// The values behind an edit of a text need not be those behind a credential elsewhere in that text. But a chart can
    /// make a credential of any value, so each must be one that the redacted edits or the file so far already show.
    fn shows_nothing_new(&self, file: &Value, kept: &[&DriftChange], redactor: &Redactor) -> bool {
        let redacted = kept.iter().filter_map(|change| redactor.value(change.path(), change.live()?).value().cloned());
        let shown: Vec<_> = redacted.chain(self.values.files()).flat_map(|value| texts_in(&value)).collect();
        texts_in(file).iter().all(|text| shown.iter().any(|shown| shown.contains(text)))
    }
}

/// The strings and numbers in a value.
fn texts_in(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => fields.values().flat_map(texts_in).collect(),
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Bool(_) | Value::Null => Vec::new(),
    }
}

impl Outcome<'_> {
    fn give_up(&mut self, refusals: Refusals) {
        for (change, refusal) in std::mem::take(&mut self.kept).into_iter().zip(refusals) {
            match refusal {
                Some(reason) => self.not_kept.push((change, reason)),
                None => self.kept.push(change),
            }
        }
    }
}

fn accept_all(refusals: Refusals) -> Result<(), Refusals> {
    if refusals.iter().all(Option::is_none) { Ok(()) } else { Err(refusals) }
}

/// The form in which the deployer's source is written. Where a GitOps controller renders a chart and leaves no record
/// of it, only an ignore rule can be checked.
fn default_form(live: &Object, baseline: &Baseline, local: Option<&LocalSource>) -> KeepForm {
    if local.is_some_and(|local| local.kustomization.is_some()) {
        return KeepForm::Kustomize;
    }
    let Some(release) = baseline.deployer.as_ref().and_then(|deployer| deployer.release()) else {
        // A manifest with a generator's hash in it would stop following that generator.
        let is_generated = |id: &Identity| without_hash(id).is_some();
        let is_from_kustomize = is_generated(&live.id) || configuration_of(live).iter().any(is_generated);
        return if is_from_kustomize && local.is_none() { KeepForm::Kustomize } else { KeepForm::Manifest };
    };

    match release.source_format() {
        SourceFormat::Manifests => KeepForm::Manifest,
        SourceFormat::Kustomize(_) => KeepForm::Kustomize,
        SourceFormat::Templates if release.helm_name().is_some() => KeepForm::Values,
        SourceFormat::Templates => KeepForm::Ignore,
    }
}

/// `None` if the document has a hidden value. It is searched on its own: a list of values can hold a credential beside
/// the edit.
pub fn printable(document: Value, secrets: Secrets) -> Option<Redacted<Value>> {
    let id = Identity { api_version: String::new(), kind: String::new(), namespace: None, name: String::new() };
    let holder = Object::stand_in(&id);

    let redacted = Redactor::new(&holder, vec![&document], secrets).manifest(&document);
    (redacted.value() == Some(&document)).then_some(redacted)
}
