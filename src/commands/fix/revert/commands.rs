//! The shell commands that put one object back.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::commands::drift::{HandEdits, Revert};
use crate::deployers::kubectl::REVERT_MANAGER;
use crate::model::Named;
use crate::model::problem::Problem;
use crate::model::shell::quote;
use crate::output;
use crate::report::ReportBuilder;
use crate::report::command_line::absolute;

/// A patch is sent only if the one before it has succeeded.
pub fn send_patches(patches: &[Value], builder: &ReportBuilder) -> String {
    let command = format!("{} --field-manager={REVERT_MANAGER}", builder.patch_command());

    let mut text = String::from("\n");
    for (position, patch) in patches.iter().enumerate() {
        let ending = if position + 1 == patches.len() { "|| failed=1" } else { "&&" };
        text += &format!("{command} <<'PATCH' {ending}\n{}\nPATCH\n", output::json::line(patch));
    }
    text
}

/// Asks for the same revert again with `--show-secrets`, and pipes that to a shell, so the value is never in a file of
/// ours, an argument or the environment. The resourceVersion and the paths pin it to what this script describes.
pub fn rerun_with_secrets(edits: &HandEdits, revert: &Revert, builder: &ReportBuilder) -> Result<String, Problem> {
    let live = &edits.context.object;
    let version = live.metadata("resourceVersion").unwrap_or_default();
    let mut words = selecting_words(edits)?;
    words.push(format!("--resource-version={version}"));

    // With no --field it also restores last-applied, so the paths are named only where the two runs could differ.
    let is_narrowed = !edits.fields.is_empty() || !edits.left_alone.is_empty();
    let paths = revert.changes.iter().map(|change| &change.path).chain(&revert.reclaimed);
    for path in paths.filter(|_| is_narrowed) {
        if builder.redactor.hides_part_of_path(path) {
            return Err(builder.credential_in_path(path));
        }
        words.push(format!("--field={path}"));
    }

    let classed = live.entries.iter().filter_map(|entry| Some((&entry.owner, entry.owner.declared_class.as_ref()?)));
    let classes = classed.map(|(owner, declared)| format!("--class={}={}", owner.manager, declared.class.name()));
    words.extend(classes.collect::<BTreeSet<_>>());
    words.push("--config=".into());

    let arguments: Vec<_> = words.iter().map(|word| quote(word)).collect();
    let command = builder.cluster_flags.nested_command("kubectl owners fix --revert --show-secrets");
    let run = r#"printf '%s\n' "$script" | sh -s -- "$@""#;
    Ok(format!("\nscript=$({command} {}) &&\n  {run} || failed=1\n", arguments.join(" ")))
}

/// The arguments that select the object, and its manifest, from any folder.
fn selecting_words(edits: &HandEdits) -> Result<Vec<String>, Problem> {
    let (selection, id) = (&edits.context.run.selection, &edits.context.object.id);
    let release = selection.release.iter().map(|release| format!("--for={release}"));
    if selection.manifests.is_empty() {
        // With --for, the namespace is where the release is kept.
        let namespace = if selection.release.is_some() { &selection.namespace } else { &id.namespace };
        let namespace = namespace.iter().map(|name| format!("--namespace={name}"));
        return Ok([id.reference()].into_iter().chain(namespace).chain(release).collect());
    }

    if !selection.manifests.can_be_read_again() {
        let problem =
            Problem::new("the script would have to hold a hidden value, as it cannot read piped manifests again");
        return Err(problem
            .hint("save them to a file, or add --show-secrets and pipe the script to sh")
            .about("refused"));
    }
    Ok(selection.manifest_arguments(|path| absolute(path)).into_iter().chain(release).collect())
}
