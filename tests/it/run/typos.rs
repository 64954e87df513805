//! A mistyped name gets "did you mean", and a right one never does.

use crate::support::*;

fn home_with_the_sample() -> Home {
    let home = Home::new();
    home.write("web.yaml", std::fs::read(project("sample/web.yaml")).unwrap());
    home
}

#[test]
fn a_mistyped_command_type_field_manager_or_kind_of_release_is_mended() {
    let table = [
        ("drfit deploy/web", "did you mean the command drift?"),
        ("deplyo", "Did you mean deployments.apps?"),
        ("deplyo/web", "did you mean the type deployments.apps?"),
        ("--field imgae", "found no field imgae. Did you mean image?"),
        ("--field .spec.replcas -o manifest", "Did you mean .spec.replicas?"),
        ("--field 'env[DEBG]'", "Did you mean env[DEBUG]?"),
        ("--manager kubectl-sett", "found no manager kubectl-sett. Did you mean kubectl-set?"),
        ("why imgae", "did you mean .spec.template.spec.containers[name=\"app\"].image?"),
        ("drift --ignore-field replcas", "Did you mean replicas?"),
        ("drift --ignore-manager kubctl-set", "Did you mean kubectl-set?"),
        ("drift --for hlem/shop", "did you mean helm/shop?"),
        ("scan --manager kubectl-sett", "Did you mean kubectl-set?"),
        ("history deploy/web --by kubectl-sett", "Did you mean kubectl-set?"),
        ("fix --revert --field imgae", "did you mean image?"),
        ("fix --keep --field imgae", "did you mean image?"),
        ("fix --transfer kubectl-sett --to ci", "did you mean kubectl-set?"),
    ];
    let home = home_with_the_sample();
    for (arguments, question) in table {
        home.owners(&format!("{arguments} -i web.yaml")).says(question);
    }
}

#[test]
fn a_name_that_exists_or_is_like_no_other_gets_no_question() {
    let home = home_with_the_sample();
    for arguments in [
        "secrets",
        "--field image --manager kubectl/scale",
        "--field 'env[name=\"DEBUG\"].value'",
        "--field zebra --manager terraform",
        "--manager 'kubectl-se?'",
        "why zebra",
        "drift --ignore-manager kube-controller-manager",
    ] {
        home.owners(&format!("{arguments} -i web.yaml")).never_says("id you mean");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_mistyped_object_is_mended_from_the_cluster() {
    let lab = lab::Lab::new("typo-object");
    lab.csa(&lab::config_map("settings", serde_json::json!({})));

    lab.owners("cm/setings").exits(2).says("not found in namespace typo-object").says("did you mean settings?");
    lab.owners("cm/zebra").exits(2).says("lists them all").never_says("did you mean");

    lab.grant("get", "configmaps");
    lab.owners("cm/setings --context viewer").exits(2).says("not found").never_says("orbidden");
}
