//! Roles and bindings, which Argo CD sends through `kubectl auth reconcile` before it applies them.

use super::*;

const GROUP: &str = "rbac.authorization.k8s.io";

/// The role does not exist, so it grants nothing.
fn binding(name: &str, role: &str) -> Value {
    let role = json!({"apiGroup": GROUP, "kind": "Role", "name": role});
    json!({"apiVersion": format!("{GROUP}/v1"), "kind": "RoleBinding", "metadata": {"name": name}, "roleRef": role})
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_binding_to_another_role_is_recreated_unless_it_is_replaced_or_protected() {
    let case = Case::new("argo-role-ref");
    let variants = [
        (ArgoClientSide, "true", "applies"),
        (ArgoServerSide, "true", "applies"),
        (ArgoReplace, "true", "invalid"),
        (ArgoClientSide, "false", "invalid"),
    ];
    for (tool, updates, outcome) in variants {
        let bound_to = |role| annotated(binding(updates, role), "rbac.authorization.kubernetes.io/autoupdate", updates);
        let deployed = case.deploy(tool, &bound_to("one"));

        let plan = deployed.plan(&bound_to("two"));
        plan.gives(".plan.outcome", outcome).exits(i32::from(outcome == "invalid"));
        plan.has("a note on Argo CD's version", !plan.notes("unforeseeable").is_empty(), tool == ArgoServerSide);
        assert_eq!(deployed.changes_by_applying(&bound_to("two")).is_ok(), outcome == "applies", "{tool}");
        assert_eq!(deployed.live()["roleRef"]["name"] == "two", outcome == "applies", "{tool}");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_binding_whose_role_has_no_api_group_is_recreated_by_every_sync() {
    let case = Case::new("argo-role-group");
    let mut manifest = binding("a", "one");
    manifest["roleRef"].as_object_mut().unwrap().remove("apiGroup");
    let deployed = case.deploy(ArgoClientSide, &manifest);

    deployed.patch(json!({"subjects": [{"apiGroup": GROUP, "kind": "User", "name": "bob"}]}));
    deployed.expect(&[("added", ".subjects", "reverts")]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_sync_removes_an_aggregation_rule_that_the_manifest_lacks() {
    let case = Case::new("argo-aggregation");
    let role = json!({"apiVersion": format!("{GROUP}/v1"), "kind": "ClusterRole", "metadata": {"name": "aggregated"}});
    let deployed = case.deploy(ArgoClientSide, &role);

    deployed.patch(json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"matches": "nothing"}}]}}));
    deployed.drift().predicts(".aggregationRule", "reverts");
    assert_eq!(deployed.apply(&deployed.manifest).object["aggregationRule"], Value::Null);
}
