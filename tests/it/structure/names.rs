//! A deployer's names stay in `deployers/`.

use super::assert_none;
use super::source::{self, SourceFile};

const TOOL_NAMES: [&str; 7] = ["helm", "flux", "argo", "argocd", "argo cd", "kustomize", "kubectl"];
/// Parts of the labels, annotations and API groups that tools put on objects.
const TOOL_MARKS: [&str; 5] = ["helm.sh", "sh.helm.", "fluxcd.io", "argoproj.io", "app.kubernetes.io/managed-by"];
/// It skips a command that was pasted with its output.
const PLUMBING: [&str; 1] = ["store/files/noise.rs"];

/// The catalogue's names for people's and deployers' programs. The rest are the cluster's own, or common words.
fn manager_names() -> Vec<&'static str> {
    let rows =
        include_str!("../../../src/deployers/managers.tsv").lines().map(|row| row.split('\t').collect::<Vec<_>>());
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
        if file.layer() != Some("deployers") && !PLUMBING.contains(&file.path.as_str()) {
            found.extend(file.strings().into_iter().filter(names_a_tool).map(|text| format!("{}: {text}", file.path)));
        }
    }
    found
}

#[test]
fn only_deployers_spells_a_tools_name() {
    assert_none(stray_tool_names(&source::ours()));
}

#[test]
fn a_stray_tool_name_is_caught_and_prose_is_not() {
    for name in ["helm", "Flux", "kustomize-controller", "kubectl-client-side-apply", "meta.helm.sh/release-name"] {
        let code = format!(r#"fn f() {{ matches!(manager, "{name}") }}"#);
        let files =
            source::made_up(&[("commands/a.rs", &code), ("deployers/a.rs", &code), ("apply/tests/a.rs", &code)]);
        assert_eq!(stray_tool_names(&files), [format!("commands/a.rs: {name}")]);
    }

    let prose = r#"/** helm */ fn f() { "helm upgrade sets helm.sh/chart" } #[test] fn t() { "helm" }"#;
    assert_none(stray_tool_names(&source::made_up(&[("report/a.rs", prose)])));
}
