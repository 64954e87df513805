//! A name means one thing, and a tool's names stay in `tools`.

use std::collections::BTreeMap;

use super::assert_none;
use super::source::{self, SourceFile};

fn namesakes(files: &[SourceFile]) -> Vec<String> {
    let mut homes = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        for name in file.types() {
            homes.entry(name).or_default().push(file.path.as_str());
        }
    }

    homes.retain(|_, files| files.len() > 1);
    homes.iter().map(|(name, files)| format!("{name}: {}", files.join(", "))).collect()
}

#[test]
fn no_two_types_share_a_name() {
    assert_none(namesakes(&source::ours()));
}

#[test]
fn namesakes_of_every_sort_are_caught() {
    let files = source::made_up(&[
        ("a.rs", "pub struct Change; trait Source {} impl Deref for A { type Target = u8; }"),
        ("b.rs", "fn f() { enum Change {} } type Source = u8; impl Deref for B { type Target = u8; }"),
    ]);
    assert_eq!(namesakes(&files), ["Change: a.rs, b.rs", "Source: a.rs, b.rs"]);
}

const TOOL_NAMES: [&str; 7] = ["helm", "flux", "argo", "argocd", "argo cd", "kustomize", "kubectl"];
/// Parts of the labels, annotations and API groups that tools put on objects.
const TOOL_MARKS: [&str; 5] = ["helm.sh", "sh.helm.", "fluxcd.io", "argoproj.io", "app.kubernetes.io/managed-by"];
/// They read the record of a Helm release, and skip a command that was pasted with its output.
const PLUMBING: [&str; 3] = ["input/helm.rs", "engine/releases.rs", "input/noise.rs"];

/// The catalogue's names for people's and deployers' programs. The rest are the cluster's own, or common words.
fn manager_names() -> Vec<&'static str> {
    let rows = include_str!("../../../src/tools/managers.tsv").lines().map(|row| row.split('\t').collect::<Vec<_>>());
    rows.filter(|row| ["manual", "deployer"].contains(&row[2])).map(|row| row[0].trim_end_matches('*')).collect()
}

fn stray_tool_names(files: &[SourceFile]) -> Vec<String> {
    let managers = manager_names();
    let names_a_tool = |text: &String| {
        let is_mark = !text.contains(' ') && TOOL_MARKS.iter().any(|mark| text.contains(mark));
        is_mark || managers.contains(&text.as_str()) || TOOL_NAMES.contains(&text.to_lowercase().as_str())
    };

    let mut found = Vec::new();
    for file in files {
        if file.layer() != Some("tools") && !PLUMBING.contains(&file.path.as_str()) {
            found.extend(file.strings().into_iter().filter(names_a_tool).map(|text| format!("{}: {text}", file.path)));
        }
    }
    found
}

#[test]
fn only_tools_spells_a_tools_name() {
    assert_none(stray_tool_names(&source::ours()));
}

#[test]
fn a_stray_tool_name_is_caught_and_prose_is_not() {
    for name in ["helm", "Flux", "kustomize-controller", "kubectl-client-side-apply", "meta.helm.sh/release-name"] {
        let code = format!(r#"fn f() {{ matches!(manager, "{name}") }}"#);
        let files = source::made_up(&[("analysis/a.rs", &code), ("tools/a.rs", &code), ("apply/tests/a.rs", &code)]);
        assert_eq!(stray_tool_names(&files), [format!("analysis/a.rs: {name}")]);
    }

    let prose = r#"/** helm */ fn f() { "helm upgrade sets helm.sh/chart" } #[test] fn t() { "helm" }"#;
    assert_none(stray_tool_names(&source::made_up(&[("report/a.rs", prose)])));
}
