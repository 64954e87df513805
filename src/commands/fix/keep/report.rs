//! Words what became of an object's edits and where the file goes, and gives the JSON its keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::file::ObjectPart;
use crate::commands::drift::keep::{Content, KeepForm, Keeper, LocalSource, Outcome};
use crate::commands::drift::{BaselineSource, DriftChange, HandEdits, LeftAlone, WayBack};
use crate::deployers::kubectl::generated::without_hash;
use crate::model::entry::Owner;
use crate::model::object::Identity;
use crate::model::path::{Element, Path};
use crate::model::problem::abridged;
use crate::model::selector::Selector;
use crate::output::notice::Notice;
use crate::output::report::{Body, Report};
use crate::output::{PathStyle, json};
use crate::report::next_step::NextStep;
use crate::run::Verdict;

/// How many paths a sentence names.
const MOST_LISTED: usize = 8;

/// In JSON it is the value of the key `keep`. The file itself is the run's summary.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KeepReport {
    form: KeepForm,
    kept: Vec<Path>,
    not_kept: Vec<PathWithReason>,
    left_alone: Vec<PathWithReason>,
    /// The other fields on which the next deploy still conflicts.
    conflicts: Vec<Path>,
    #[serde(rename = "verified")]
    is_verified: bool,
}

#[derive(Serialize)]
struct PathWithReason {
    path: Path,
    message: String,
}

impl Body for KeepReport {
    fn to_json(&self, report: &Report) -> String {
        #[derive(Serialize)]
        struct Keys<'a> {
            keep: &'a KeepReport,
        }
        json::object(report, &[], &Keys { keep: self })
    }
}

pub fn of(
    keeper: &Keeper,
    outcome: Outcome,
    left_out: &[(&DriftChange, LeftAlone)],
) -> (Report<KeepReport>, ObjectPart) {
    let context = keeper.edits.context;
    let builder = context.builder();
    let with_reason = |change: &DriftChange, message: String| PathWithReason {
        path: builder.redactor.path(change.path()),
        message: builder.redactor.hide_credentials(message),
    };

    let body = KeepReport {
        form: keeper.form,
        kept: outcome.kept.iter().map(|change| builder.redactor.path(change.path())).collect(),
        not_kept: outcome.not_kept.iter().map(|(change, reason)| with_reason(change, reason.clone())).collect(),
        left_alone: left_out.iter().map(|(change, reason)| with_reason(change, reason.message())).collect(),
        conflicts: builder.paths(&outcome.played.conflicts),
        is_verified: !outcome.kept.is_empty() && outcome.played.no_dry_run.is_none(),
    };
    let report = builder.report(&context.with_read_notes(outcome.notes.clone()), body);

    let verdict = if !outcome.not_kept.is_empty() || !outcome.played.conflicts.is_empty() {
        Verdict::Found
    } else if !outcome.if_declared.is_empty() || !outcome.may_conflict.is_empty() || !outcome.notes.is_empty() {
        Verdict::Incomplete
    } else {
        Verdict::Clean
    };

    let part = ObjectPart {
        id: context.object.id.clone(),
        file_description: keeper.file_description(),
        notices: notices(keeper, &outcome, left_out),
        advice: if outcome.content.is_some() { advice(keeper, &outcome) } else { Vec::new() },
        content: outcome.content,
        verdict,
    };
    (report, part)
}

/// It was deleted, or it is new in the source.
pub fn missing(id: &Identity) -> Notice {
    let consequence = match without_hash(id) {
        Some(_) => {
            "If its generator has changed, edits to the one that it replaces are NOT kept. `plan -k` names them."
        }
        None => "The next deploy creates it. To keep a deletion, take it out of the source.",
    };
    Notice::Warning(format!("{id} is declared, and does not exist. {consequence}"))
}

fn notices(keeper: &Keeper, outcome: &Outcome, left_out: &[(&DriftChange, LeftAlone)]) -> Vec<Notice> {
    let builder = keeper.edits.context.builder().with_path_style(PathStyle::Brief);
    let (id, conflicts) = (builder.id, &outcome.played.conflicts);
    let name = |change: &DriftChange| builder.value_name(change.path());
    let listed =
        |changes: &[&DriftChange]| abridged(&changes.iter().map(|one| name(one)).collect::<Vec<_>>(), MOST_LISTED);

    let mut lines = Vec::new();
    if !outcome.kept.is_empty() {
        let result = match outcome.played.no_dry_run {
            _ if !conflicts.is_empty() || !outcome.may_conflict.is_empty() => "",
            None => " In a dry run, the next deploy succeeds on this object.",
            Some(_) => " By our estimate, with no dry run, the next deploy succeeds on this object.",
        };
        let verb = if outcome.content.is_some() { "keeps" } else { "needs no rule to keep" };
        lines.push(format!("{verb} {}.{result}", listed(&outcome.kept)));
    }
    for (change, reason) in left_out {
        let outcome = if outcome.played.undoes(change) { " The next deploy sets it back." } else { "" };
        lines.push(format!("does not keep {}: {}.{outcome}", name(change), reason.message()));
    }

    for (owner, paths, step) in remaining_owners(keeper, outcome) {
        lines.push(format!(
            "{} will still share {}, so a later change there would conflict. After the deploy, run `{}` and its script.",
            owner.label(),
            builder.abridged_paths(&paths, MOST_LISTED),
            builder.command(&step)
        ));
    }

    let not_kept = outcome.not_kept.iter().map(|(change, reason)| format!("{} is not kept: {reason}.", name(change)));
    let mut warnings: Vec<_> = not_kept.collect();
    if !conflicts.is_empty() {
        let paths = builder.abridged_paths(conflicts, MOST_LISTED);
        warnings.push(format!("the next deploy still conflicts on {paths}. Keep that too, or put it back first."));
        warnings.extend(revert_of(conflicts, keeper).map(|step| format!("`{}` puts it back.", builder.command(&step))));
    }

    let limits = [
        (&outcome.may_conflict, "the next deploy conflicts on", " if the manifest declares that. -f or -k would tell"),
        (&outcome.if_declared, "the rule keeps", " only if the manifest declares that. -f or -k would tell"),
        (&outcome.until_upgrade, "the rule stops drift correction, but the next upgrade still undoes", ""),
    ];
    for (changes, before, after) in limits.into_iter().filter(|(changes, ..)| !changes.is_empty()) {
        warnings.push(format!("{before} {}{after}.", listed(changes)));
    }
    warnings.extend(builder.notes(&outcome.notes).into_iter().map(|note| note.message));

    let lines = lines.into_iter().map(|line| Notice::Advice(format!("{id}: {line}")));
    lines.chain(warnings.into_iter().map(|warning| Notice::Warning(format!("{id}: {warning}")))).collect()
}

/// `None` unless it works, and can be written without the run's manifests.
fn revert_of(paths: &[Path], keeper: &Keeper) -> Option<NextStep> {
    let HandEdits { context, comparison, .. } = keeper.edits;
    if context.manifest.is_some() || paths.len() > MOST_LISTED {
        return None;
    }

    let fields: Vec<_> = paths.iter().map(|path| Selector::new(&path.to_string())).collect();
    let works = matches!(WayBack::of(&HandEdits::of(context, comparison, &fields)), WayBack::Revert(_));
    works.then(|| NextStep::RevertFields(paths.to_vec()))
}

/// A server-side apply of an equal value only joins the editor as an owner. Each comes with the step that ends that.
fn remaining_owners(keeper: &Keeper, outcome: &Outcome) -> Vec<(Arc<Owner>, Vec<Path>, NextStep)> {
    let deployer = keeper.baseline.deployer.as_deref().filter(|one| !one.forces() && keeper.form != KeepForm::Ignore);

    let mut by_owner = BTreeMap::<_, (Arc<Owner>, Vec<Path>)>::new();
    for change in &outcome.kept {
        for owner in &change.owners {
            let key = (owner.label(), owner.applies());
            by_owner.entry(key).or_insert_with(|| (owner.clone(), Vec::new())).1.push(change.path().clone());
        }
    }
    let with_step = |(owner, paths): (Arc<Owner>, Vec<Path>)| {
        let step = NextStep::hand_over_edit(&owner, deployer, &paths)?;
        Some((owner, paths, step))
    };
    by_owner.into_values().filter_map(with_step).collect()
}

/// Where the file goes, and what to check there.
fn advice(keeper: &Keeper, outcome: &Outcome) -> Vec<String> {
    let has_manifest = keeper.baseline.declared.is_some();
    let mut sentences = match keeper.form {
        KeepForm::Manifest => vec![where_manifest_goes(keeper)],
        KeepForm::Kustomize => where_patch_goes(keeper, &outcome.kept),
        KeepForm::Values => vec![where_values_go(keeper)],
        KeepForm::Ignore => where_rule_goes(outcome.content.as_ref()),
    };

    if matches!(&outcome.content, Some(Content::Values(changed)) if changed.splits_digest()) {
        sentences.push("The image's digest is split over two keys. When you next set a tag, set both back.".into());
    }

    match keeper.form {
        _ if has_manifest => {}
        KeepForm::Manifest => sentences.push(
            "The cluster has no copy of your manifest, so this one is rebuilt from what its deployer owns. It lacks any \
             field that another manager has taken. -f edits yours."
                .into(),
        ),
        _ => sentences.push("The cluster has no copy of your manifest, so a removal does not show. -f or -k finds one.".into()),
    }
    sentences
}

fn where_manifest_goes(keeper: &Keeper) -> String {
    match (&keeper.baseline.source, keeper.release()) {
        (_, Some(release)) if release.helm_name().is_some() => {
            format!("Change the chart of the {} so that it renders this.", release.id().title())
        }
        _ if keeper.edits.context.has_left_source() => {
            let name = keeper.edits.context.object.id.reference();
            format!("Add {name} to {} again. It has left there, so a sync that prunes deletes it.", source_of(keeper))
        }
        _ if let Some(generator) = without_hash(&keeper.edits.context.object.id) => {
            format!("Copy the edited keys into your kustomization's generator {generator}. With -k, you get a patch.")
        }
        (BaselineSource::File(origin), _) => {
            format!("Put this in place of the manifest of {} in {origin}.", keeper.edits.context.object.id.reference())
        }
        (_, Some(_)) => format!("Put each manifest in place of its object's in {}.", source_of(keeper)),
        (_, None) => "Put each manifest in place of its object's in the files that you apply.".into(),
    }
}

fn where_patch_goes(keeper: &Keeper, kept: &[&DriftChange]) -> Vec<String> {
    let has_read_kustomization =
        keeper.local.is_some_and(|local| local.kustomization.as_ref().is_some_and(|file| !file.is_null()));
    let place = match keeper.release() {
        _ if has_read_kustomization => "the folder of -k".into(),
        Some(release) if release.helm_name().is_none() => source_of(keeper),
        _ => "your kustomization's folder".into(),
    };
    let mut sentences =
        vec![format!("Save this in {place}, and add `- path: FILE` as the last of the kustomization's `patches`.")];

    if !has_read_kustomization && keeper.release().is_some() {
        sentences.push(
            "If the folder has no kustomization file, `kustomize create --autodetect` writes one. Do that first."
                .into(),
        );
    }

    let is_overridable =
        |change: &&DriftChange| matches!(change.path().last().and_then(Element::name), Some("image" | "replicas"));
    if !has_read_kustomization && kept.iter().any(is_overridable) {
        sentences.push(
            "An entry under the kustomization's `images` or `replicas` overrides a patch. -k checks that.".into(),
        );
    }
    if !keeper.local.is_some_and(LocalSource::can_build) {
        sentences.push(
            "The patch was not built. If kustomize finds no target, give it the name and namespace that the object has \
             in your files. Kustomize can also rewrite names in it, which `kubectl owners plan -k` shows."
                .into(),
        );
    }
    if without_hash(&keeper.edits.context.object.id).is_some() {
        sentences
            .push("A generated object gets a new name with its new content, so the Pods that use it restart.".into());
    }
    sentences
}

fn where_values_go(keeper: &Keeper) -> String {
    let title = keeper.release().map(|release| release.id().title()).unwrap_or_default();
    match keeper.release().and_then(|release| release.values_resource()) {
        Some(_) => format!("Merge this into spec.values of the {title}, where that is declared."),
        None => format!(
            "Merge this into the values of the {title}, or give it as the last -f. A --set of the same key wins."
        ),
    }
}

fn where_rule_goes(content: Option<&Content>) -> Vec<String> {
    let Some(Content::Rule { resource, syntax, .. }) = content else { return Vec::new() };
    let place = format!(
        "Merge this into {}, where that is declared. Its lists replace the old ones. Later changes to these fields in the \
         source are not deployed.",
        resource.id
    );
    [place].into_iter().chain((syntax.remark)(&resource.body["spec"]).map(String::from)).collect()
}

/// Such as `the source of the Application argocd/shop (https://example.com/shop.git, prod)`.
fn source_of(keeper: &Keeper) -> String {
    let Some(release) = keeper.release() else { return String::new() };
    let steps = release.sources(&keeper.edits.context.object, None).steps;

    let only = steps.first().filter(|step| !step.is_guess);
    let repository = only.and_then(|step| step.repository.as_ref()).map(ToString::to_string);
    let parts: Vec<_> = repository.into_iter().chain(only.and_then(|step| step.directory.clone())).collect();
    let place = if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) };
    format!("the source of the {}{place}", release.id().title())
}
