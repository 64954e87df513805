//! Repairs as a POSIX shell script.
//!
//! Names and paths come from the cluster, so they only ever appear escaped in a comment, quoted
//! as one word, or as JSON in a quoted here-document.

use serde_json::Value;

use super::escape::escape;
use super::json;
use crate::analysis::commands::quote;
use crate::analysis::repair::Suggestion;
use crate::analysis::repair::{Move, Repair};
use crate::model::entry::Owner;
use crate::model::object::{Identity, split_api_version};
use crate::model::path::Path;

const WIDTH: usize = 100;

pub const OPENING: &str =
    "#!/bin/sh\n# Repairs field ownership. Nothing has been changed yet: read this, then run it with sh.\n";

/// One object's repair, ready to print.
pub struct Step<'a> {
    pub id: &'a Identity,
    pub repair: &'a Repair,
    pub patch: &'a Value,
    /// Why no dry run was made, if none was.
    pub unverified: Option<&'a str>,
}

/// How the script reaches the cluster that was read. It holds no credential.
#[derive(Default)]
pub struct Aim {
    /// The value for KUBECONFIG, which unlike the flag can name several files.
    pub kubeconfig: Option<String>,
    pub flags: Vec<String>,
    /// The cluster was reached with --token, which is not written down.
    pub needs_token: bool,
}

fn comment(out: &mut String, indent: usize, text: &str) {
    let mut line = format!("# {:indent$}", "");
    for (position, word) in escape(text).split(' ').enumerate() {
        // A command at the end of a sentence stays whole.
        if position > 0 && line.len() + word.len() >= WIDTH && !line.contains("kubectl owners ") && indent < 4 {
            *out += &format!("{line}\n");
            line = format!("# {:indent$}", "");
        } else if position > 0 {
            line.push(' ');
        }
        line += word;
    }
    *out += &format!("{}\n", line.trim_end());
}

fn list(out: &mut String, title: &str, paths: &[Path]) {
    if !paths.is_empty() {
        comment(out, 2, title);
        paths.iter().for_each(|path| comment(out, 4, &path.to_string()));
    }
}

/// The comments that open the script, for one object.
pub fn explanation(step: &Step) -> String {
    let (mut out, repair) = (String::from("#\n"), step.repair);
    comment(&mut out, 0, &step.id.to_string());
    let entry = |owner: &Owner| format!("{} ({}, {})", owner.label(), owner.operation.name(), owner.api_version);
    for Move { from, to, paths } in &repair.moves {
        let title = match to {
            Some(to) => format!("These move from {} to {}:", entry(from), entry(to)),
            None => format!("{} gives these up:", entry(from)),
        };
        list(&mut out, &title, paths);
    }
    let heir = repair.moves.iter().find_map(|step| step.to.as_ref()).map(|owner| owner.label()).unwrap_or_default();
    list(
        &mut out,
        &format!("The next apply by {heir} will DELETE these, unless its manifest has them:"),
        &repair.deleted_next,
    );
    list(
        &mut out,
        &format!("The next apply by {heir} will RESET these to defaults, unless its manifest has them:"),
        &repair.reset_next,
    );
    list(&mut out, "These will be unowned:", &repair.unowned);
    repair.warnings.iter().for_each(|warning| comment(&mut out, 2, &format!("Warning: {warning}")));
    let verdict = match step.unverified {
        None => "Verified by a dry run: the server keeps these entries, and nothing else changes.".into(),
        Some(why) => format!("This patch is unverified, because {why}."),
    };
    comment(&mut out, 2, &verdict);
    out
}

pub fn setup(aim: &Aim) -> String {
    let mut out =
        String::from("#\n# Each patch fails if its object has changed since. Arguments are passed on to kubectl.\n");
    if aim.needs_token {
        out += "# The token is not written here: pass it again, as in `sh SCRIPT --token=...`.\n";
    }
    match &aim.kubeconfig {
        Some(files) => out += &format!("\nKUBECONFIG={}\nexport KUBECONFIG\n", quote(files)),
        None if aim.flags.is_empty() => out += "# It names no cluster, so it uses kubectl's current context.\n\n",
        None => out += "\n",
    }
    out + "failed=0\n"
}

/// The patch comes from standard input, so it can be larger than a command line. Being JSON on one
/// line, it cannot end the here-document.
pub fn command(step: &Step, aim: &Aim) -> String {
    let id = step.id;
    let (group, version) = split_api_version(&id.api_version);
    let kind = if group.is_empty() { id.kind.to_lowercase() } else { format!("{}.{version}.{group}", id.kind) };
    let namespace = id.namespace.iter().map(|namespace| format!("--namespace={namespace}"));
    let flags: String = aim.flags.iter().cloned().chain(namespace).map(|flag| quote(&flag) + " ").collect();
    let (target, patch) = (quote(&format!("{kind}/{}", id.name)), json::line(step.patch));
    format!(
        "\nkubectl patch {flags}\"$@\" --type=json --patch-file=/dev/stdin {target} <<'PATCH' || failed=1\n{patch}\nPATCH\n"
    )
}

pub const CLOSING: &str = "\nexit \"$failed\"\n";

/// With no action, the repairs that suit an object. They are comments, so that piping them to a shell is harmless.
pub fn suggestions(id: &Identity, suggestions: &[Suggestion]) -> String {
    let mut out = String::new();
    comment(&mut out, 0, &id.to_string());
    for suggestion in suggestions {
        comment(&mut out, 2, &format!("{}: {}", suggestion.code, suggestion.message));
        comment(&mut out, 4, &suggestion.command);
    }
    out
}
