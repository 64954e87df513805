//! What people do beside Argo CD: they sync by hand, apply and recreate its objects, and move a Helm release to it.

use super::*;
use crate::support::argocd::{Application, Source};
use crate::support::{Outcome, eventually};

fn synced<'a>(lab: &'a Lab, manifests: &[Value]) -> Application<'a> {
    let application = Application::new(lab, &lab.namespace, "shop", &[]);
    application.commit(Source::Plain, manifests);
    application.sync().unwrap();
    application
}

fn with_input(lab: &Lab, command: &str, manifests: &[Value]) -> Outcome {
    let input: String = manifests.iter().map(Value::to_string).collect();
    lab.piping(input, &format!("{command} -f - --for app/shop -n {}", lab.namespace))
}

fn sync_with(application: &Application, sync: Value) {
    application.start_sync(json!({"sync": sync}));
    _ = application.await_sync();
    application.refresh();
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_sync_by_hand_may_prune_and_a_child_takes_its_objects_along() {
    let lab = Lab::new("argo-hand-prune");
    let child = Application::new(&lab, &lab.namespace, "child", &[]);
    child.commit(Source::Plain, &[settings("of-child")]);
    child.sync().unwrap();
    let metadata = json!({"name": "child", "finalizers": ["resources-finalizer.argocd.argoproj.io"]});
    let declared = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": child.get()["spec"]});
    let (application, next) = (synced(&lab, &[settings("own"), declared]), [settings("own")]);

    with_input(&lab, "plan", &next).exits(1).says("What it has deployed is DELETED with it");
    application.configure(json!({"spec": {"syncPolicy": {"automated": null}}}));
    with_input(&lab, "plan", &next).exits(3).says("1 deletion if the sync prunes").never_says("is kept");
    with_input(&lab, "plan --fail-on conflicts", &next).exits(0);

    application.commit(Source::Plain, &next);
    sync_with(&application, json!({"prune": true}));
    eventually("the child's object is deleted", || lab.sh("kubectl get cm of-child").code != 0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_object_that_is_applied_or_made_again_by_hand_is_an_edit() {
    let lab = Lab::new("argo-hand-apply");
    let manifests = [settings("applied"), settings("remade")];
    let application = synced(&lab, &manifests);

    lab.csa(&config_map("applied", json!({"a": "hotfix", "b": "1"})));
    with_input(&lab, "plan --fail-on undoes", &manifests).exits(1).says("UNDOES configmap/applied");

    lab.sh("kubectl delete cm remade && kubectl create cm remade --from-literal a=9").exits(0);
    application.refresh();
    lab.owners("scan cm/remade").exits(1).says("hand-edit");
    lab.owners("fix --keep cm/remade").exits(2).says("lists it").never_says("no deploy undoes");

    let unsynced = [&manifests[..], &[settings("new")]].concat();
    with_input(&lab, "drift", &unsynced).exits(1).says("deleted, or not yet created");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_edit_that_a_sync_took_into_last_applied_is_not_passed_as_clean() {
    let lab = Lab::new("argo-hand-ignored");
    let application = synced(&lab, &[settings("own")]);
    lab.kubectl(r#"patch cm own -p '{"data": {"a": "hotfix"}}'"#);

    let rules = json!([{"kind": "ConfigMap", "jsonPointers": ["/data/a"]}]);
    application.configure(json!({"spec": {"ignoreDifferences": rules, "syncPolicy": {"syncOptions": [RESPECT]}}}));
    application.sync().unwrap();
    application.configure(json!({"spec": {"ignoreDifferences": null, "syncPolicy": {"syncOptions": null}}}));
    application.refresh();

    lab.owners("drift --for app/shop -n argo-hand-ignored").exits(3).says("a hand edit may not show");
    lab.owners("fix --revert cm/own").exits(3).says("a hand edit may not show");
    lab.owners("fix --keep cm/own").exits(3);
    with_input(&lab, "drift", &[settings("own")]).exits(1).says("hotfix").never_says("may not show");
}

#[test]
#[ignore = "live: run scripts/test"]
fn no_commit_is_named_for_a_sync_whose_record_is_gone() {
    let lab = Lab::new("argo-hand-partial");
    let application = synced(&lab, &[settings("first"), settings("second"), settings("third")]);
    let old = application.revision();
    std::thread::sleep(std::time::Duration::from_secs(2));

    application.commit(Source::Plain, &["first", "second", "third"].map(|name| config_map(name, json!({"a": "2"}))));
    for name in ["first", "second"] {
        sync_with(&application, json!({"resources": [{"kind": "ConfigMap", "name": name}]}));
    }
    lab.owners("why cm/first a").exits(0).never_says(&old[..7]);
    lab.owners("why cm/second a").exits(0).says(&application.revision()[..7]);
    lab.owners("why cm/third a").exits(0).says(&old[..7]);
}

#[test]
#[ignore = "live: run scripts/test"]
fn no_helm_rollback_is_offered_for_what_argo_has_taken_over() {
    let lab = Lab::new("argo-hand-moved");
    lab.chart(&[settings("moved"), settings("dropped")]);
    lab.helm(3, "install web chart").exits(0);
    std::thread::sleep(std::time::Duration::from_secs(1));
    synced(&lab, &[config_map("moved", json!({"a": "2"}))]);
    lab.kubectl("delete cm dropped");

    lab.owners("fix --revert --for helm/web").says("has taken configmap/moved over").never_says("helm rollback web");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_kept_patch_names_no_namespace_that_only_the_application_gives() {
    let lab = Lab::new("argo-hand-patch");
    let application = Application::new(&lab, &lab.namespace, "shop", &[]);
    let (manifest, plain) = (settings("own").to_string(), "resources: [own.json]");
    application.commit_files(&[("own.json", &manifest), ("kustomization.yaml", plain)]);
    application.sync().unwrap();
    lab.kubectl(r#"patch cm own -p '{"data": {"a": "hotfix"}}'"#);

    lab.write("app/own.json", &manifest);
    lab.write("app/kustomization.yaml", plain);
    let patch = lab.owners("fix --keep -k app --for app/shop -n argo-hand-patch").exits(0).stdout;

    let patched = format!("{plain}\npatches: [{{path: patch.yaml}}]");
    application.commit_files(&[("own.json", &manifest), ("kustomization.yaml", &patched), ("patch.yaml", &patch)]);
    application.sync().unwrap();
    assert_eq!(lab.get("cm/own")["data"]["a"], "hotfix");
}

#[test]
#[ignore = "live: run scripts/test"]
fn drift_is_said_to_stay_only_once_the_current_revision_has_been_synced() {
    let lab = Lab::new("argo-hand-unsynced");
    let application = synced(&lab, &[settings("own")]);
    application.configure(json!({"spec": {"syncPolicy": {"automated": {"selfHeal": false}}}}));
    application.commit(Source::Plain, &[settings("own")]);
    let edit = || lab.kubectl(r#"patch cm own -p '{"data": {"a": "hotfix"}}'"#);

    edit();
    application.refresh();
    lab.owners("drift cm/own").exits(1).says("drift can start a sync").never_says("drift stays");
    application.allow_automated_syncs();
    application.await_state("it syncs by itself", |now| {
        now["status"]["operationState"]["syncResult"]["revision"] == application.revision()
            && now["operation"].is_null()
    });

    edit();
    application.refresh();
    lab.owners("drift cm/own").exits(1).says("drift stays until a commit");
}

#[test]
#[ignore = "live: run scripts/test"]
fn an_object_that_awaits_a_sync_to_a_new_namespace_was_not_deleted() {
    let (lab, _other) = (Lab::new("argo-hand-from"), Lab::new("argo-hand-to"));
    let application = synced(&lab, &[settings("own")]);
    let move_to = |namespace: &str| {
        application.configure(json!({"spec": {"destination": {"namespace": namespace}}}));
        application.refresh();
    };

    move_to("argo-hand-to");
    lab.owners("drift --for app/shop -n argo-hand-from").exits(0).never_says("deleted");

    move_to("argo-hand-from");
    sync_with(&application, json!({"resources": [{"kind": "ConfigMap", "name": "own"}]}));
    move_to("argo-hand-to");
    lab.owners("drift --for app/shop -n argo-hand-from").exits(3).says("or its release has not created it yet");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_rule_keeps_a_password_that_the_source_has_in_string_data() {
    let lab = Lab::new("argo-hand-password");
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "old"}});
    let application = Application::new(&lab, &lab.namespace, "shop", &[]);
    application.commit(Source::Helm, &[secret]);
    application.sync().unwrap();
    lab.kubectl(r#"patch secret db -p '{"stringData": {"password": "rotated"}}'"#);

    lab.write("keep.yaml", lab.owners("fix --keep secret/db").exits(0).never_says("rotated").stdout);
    lab.kubectl("patch application shop --type merge --patch-file keep.yaml");
    application.sync().unwrap();
    lab.sh("kubectl get secret db -o jsonpath={.data.password} | base64 -d").says("rotated");
    assert_eq!(application.get()["status"]["sync"]["status"], "Synced");
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_undo_of_a_changed_parameter_is_not_to_sync_the_same_commit() {
    let lab = Lab::new("argo-hand-parameter");
    let application = Application::new(&lab, &lab.namespace, "shop", &[]);
    let workload = deployment("web", json!({}), json!({"image": "app:{{ .Values.tag }}"})).to_string();
    let chart = "{apiVersion: v2, name: chart, version: 1.0.0}";
    application.commit_files(&[("Chart.yaml", chart), ("templates/web.yaml", &workload)]);

    for tag in ["1", "2"] {
        let source = json!({"helm": {"parameters": [{"name": "tag", "value": tag}]}});
        application.configure(json!({"spec": {"source": source, "syncPolicy": {"automated": null}}}));
        application.sync().unwrap();
        std::thread::sleep(std::time::Duration::from_secs(3));
    }
    lab.owners("history deploy/web -o json").exits(0).says("status.history has the old ones").never_says("Check out");
}

#[test]
#[ignore = "live: run scripts/test"]
fn no_file_is_said_to_keep_an_image_that_the_application_sets() {
    let lab = Lab::new("argo-hand-images");
    let application = Application::new(&lab, &lab.namespace, "shop", &[]);
    application.commit(Source::Kustomize, &[deployment("web", json!({}), json!({"image": "app:1"}))]);
    application.configure(json!({"spec": {"source": {"kustomize": {"images": ["app:2"]}}}}));
    application.sync().unwrap();
    lab.kubectl("set image deploy/web '*=app:hotfix'");

    for form in ["manifest", "kustomize"] {
        let file = lab.owners(&format!("fix --keep={form} deploy/web")).exits(1);
        file.says("`images` in the Application").never_says("keeps image");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_release_that_is_left_over_hides_no_sync_and_is_no_drift() {
    let lab = Lab::new("argo-hand-left-over");
    let web = |image: &str| [deployment("web", json!({}), json!({"image": image}))];
    let pause = || std::thread::sleep(std::time::Duration::from_secs(3));
    lab.chart(&web("app:1"));
    lab.helm(3, "install web chart").exits(0);
    pause();
    let application = synced(&lab, &web("app:1"));
    pause();
    application.commit(Source::Plain, &web("app:2"));
    application.sync().unwrap();
    lab.settle("web");

    lab.owners("drift deploy/web").exits(0);
    lab.owners("scan deploy/web").exits(1).says("claimed-twice");
    lab.owners("history deploy/web").says(&application.revision()[..7]).never_says("rollout undo");
}

#[test]
#[ignore = "live: run scripts/test"]
fn writes_of_an_applications_status_do_not_bury_its_edits() {
    let lab = Lab::new("argo-hand-status");
    synced(&lab, &[settings("own")]);
    lab.kubectl("label application shop team=a");

    let log = lab.cluster.join("audit.log");
    let history = |target: &str| lab.owners(&format!("history {target} --audit-log {} -o json", log.display()));
    history("").says("kubectl-label").never_says(r#""manager":"argocd-application-controller""#);
    history("application/shop").says(r#""manager":"argocd-application-controller""#);
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_zero_values_that_argo_drops_from_an_application_are_no_edit() {
    let lab = Lab::new("argo-zero-values");
    let child = Application::new(&lab, &lab.namespace, "child", &[]);
    child.commit(Source::Plain, &[settings("of-child")]);
    let mut declared = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "child"}, "spec": child.get()["spec"]});
    lab.kubectl("delete application child");
    declared["spec"]["syncPolicy"] = json!({"syncOptions": []});
    declared["spec"]["source"]["directory"] = json!({"recurse": false});
    lab.csa(&declared);

    child.await_state("the spec is normalised", |application| application["spec"]["syncPolicy"].is_null());
    assert!(child.get()["spec"]["source"]["directory"].is_null());
    lab.owners("drift application/child").exits(0);
    lab.piping(declared.to_string(), "plan -f - --fail-on undoes").exits(0);

    declared["spec"]["syncPolicy"] = json!({"automated": {}});
    lab.csa(&declared);
    lab.sh(r#"kubectl patch application child --type merge -p '{"spec": {"syncPolicy": null}}'"#).exits(0);
    lab.owners("drift application/child").exits(1).says(".spec.syncPolicy").never_says("directory");
    lab.piping(declared.to_string(), "plan -f - --fail-on undoes").exits(1);
}
