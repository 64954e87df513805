//! Plans of a release's next revision, beside what the tool then does with the whole of it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::case::*;
use crate::support::api::namespace;
use crate::support::lab::*;
use crate::support::leaves::changes_between;
use crate::support::tools::Pipeline;
use crate::support::tools::Tool::{self, *};
use crate::support::{Outcome, eventually, text};

const HELMS: [(Tool, u8); 2] = [(Helm3, 3), (Helm4ServerSide, 4)];

fn settings(name: &str) -> Value {
    config_map(name, json!({"a": "1"}))
}

fn inside(namespace: &str, mut manifest: Value) -> Value {
    manifest["metadata"]["namespace"] = namespace.into();
    manifest
}

/// A chart in the test's folder, and the Helm that deploys it.
struct Chart<'a> {
    case: &'a Case,
    pipeline: Pipeline<'a>,
    major: u8,
}

impl<'a> Chart<'a> {
    fn new(case: &'a Case, (tool, major): (Tool, u8)) -> Self {
        Self { case, pipeline: Pipeline::new(case, tool, &tool.to_string()), major }
    }

    fn named(&self, role: &str) -> String {
        format!("{}-{role}", self.pipeline.name)
    }

    fn render(&self, manifests: &[Value], flags: &str) -> String {
        let arguments = format!("template {} {} {flags}", self.pipeline.name, self.pipeline.write_chart(manifests));
        self.case.helm(self.major, &arguments).exits(0).stdout
    }

    /// `RELEASE` in the command stands for `--for` and this release.
    fn run(&self, command: &str, manifests: &[Value]) -> Outcome {
        let command =
            command.replace("RELEASE", &format!("--for helm/{} -n {}", self.pipeline.name, self.case.namespace));
        self.case.piping(self.render(manifests, "--include-crds"), &format!("{command} -f -"))
    }

    /// Holds a plan, with and without `--for`, and then the real upgrade to a refusal that each words in its own way.
    #[track_caller]
    fn is_refused(&self, manifests: &[Value], our_words: &str, helms_words: &str) {
        for command in ["plan", "plan RELEASE"] {
            self.run(command, manifests).exits(1).says("REFUSED, so Helm writes nothing").says(our_words);
            let refusal = text(&self.run(&format!("{command} -o json"), manifests).json()["releases"][0]["refusal"]);
            assert!(refusal.contains(our_words), "{command}: {refusal}");
        }
        let complaint = self.pipeline.try_deploy(manifests).unwrap_err();
        assert!(complaint.contains(helms_words), "{complaint}");
    }
}

/// Each plan's outcome, by the object's name.
fn outcomes(document: &Value) -> BTreeMap<String, String> {
    listed(&document["objects"]).map(|object| (text(&object["name"]), text(&object["plan"]["outcome"]))).collect()
}

fn definition(group: &str, property: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {property: {"type": "string"}}}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
    let names = json!({"plural": "gadgets", "kind": "Gadget"});
    let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("gadgets.{group}"), spec)
}

fn gadget(group: &str) -> Value {
    json!({"apiVersion": format!("{group}/v1"), "kind": "Gadget", "metadata": {"name": "one"}})
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_refuses_an_upgrade_that_gains_an_object_which_is_not_its_own() {
    let case = Case::new("next-owned");
    for helm in HELMS {
        let chart = Chart::new(&case, helm);
        let [own, created, applied, marked] =
            ["own", "created", "applied", "marked"].map(|one| settings(&chart.named(one)));
        chart.pipeline.deploy(std::slice::from_ref(&own));
        case.try_kubectl("create", &created).exits(0);
        case.csa(&applied);

        for existing in [&created, &applied] {
            chart.is_refused(
                &[own.clone(), existing.clone()],
                "exists without the label",
                "invalid ownership metadata",
            );
        }

        let mut others = settings(&chart.named("others"));
        Pipeline::new(&case, helm.0, &chart.named("other")).deploy(std::slice::from_ref(&others));
        others["metadata"]["labels"] = json!({"app.kubernetes.io/instance": chart.pipeline.name});
        let next = [own.clone(), others];
        chart
            .run("plan", &next)
            .exits(1)
            .says(&format!("belongs to the Helm release next-owned/{}", chart.named("other")));
        assert!(chart.pipeline.try_deploy(&next).unwrap_err().contains("invalid ownership metadata"));

        // Helm checks no object that it had before, and adopts one that has its marks.
        let marks =
            format!("meta.helm.sh/release-name={} meta.helm.sh/release-namespace=next-owned", chart.pipeline.name);
        case.try_kubectl("create", &marked).exits(0);
        case.try_kubectl(&format!("annotate {marks}"), &marked).exits(0);
        case.try_kubectl("label app.kubernetes.io/managed-by=Helm", &marked).exits(0);
        case.try_kubectl("replace --force", &own).exits(0);
        let next = [own.clone(), marked.clone()];
        chart.run("plan RELEASE", &next).exits(0);
        chart.pipeline.deploy(&next);

        let next = [own, marked, created, applied];
        for command in ["plan", "plan RELEASE"] {
            chart.run(&format!("{command} --take-ownership"), &next).exits(0).says("meta.helm.sh/release-name");
        }
        chart.pipeline.helm_upgrade(helm.1, "--take-ownership", &next).unwrap();
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_refuses_an_upgrade_while_another_is_pending() {
    let case = Case::new("next-pending");
    for helm in HELMS {
        let chart = Chart::new(&case, helm);
        let manifests = [settings(&chart.named("own"))];
        chart.pipeline.deploy(&manifests);
        chart.pipeline.leave_pending(helm.1, &manifests);

        chart.is_refused(&manifests, "Revision 2 is pending-upgrade", "another operation");
        chart.run("plan RELEASE --fail-on deletes", &manifests).exits(0).says("REFUSED");
        chart.run("plan --client kubectl", &manifests).exits(0).never_says("REFUSED");

        case.helm(helm.1, &format!("rollback {} 1", chart.pipeline.name)).exits(0);
        chart.run("plan RELEASE", &manifests).exits(0).says("revision 3 -> 4: no change");
        chart.pipeline.deploy(&manifests);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_sends_the_crds_folder_only_when_it_installs() {
    let case = Case::new("next-crds");
    for helm in HELMS {
        let chart = Chart::new(&case, helm);
        let [group, new_group] = ["a", "b"].map(|role| format!("{}.next-crds.example.com", chart.named(role)));
        let write_crds = |definitions: &[Value]| {
            let documents: String = definitions.iter().map(|one| format!("---\n{one}\n")).collect();
            case.write(&format!("charts/{}/crds/all.yaml", chart.pipeline.name), documents);
        };
        let install = format!("plan RELEASE --server-side={}", helm.1 == 4);
        let properties = || {
            let mut live = case.api.get(&definition(&group, "")).unwrap();
            live["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"].take()
        };

        let manifests = [settings(&chart.named("own")), gadget(&group)];
        write_crds(&[definition(&group, "old")]);
        chart.run(&install, &manifests).exits(0).says("first install: 3 creations");
        chart.pipeline.deploy(&manifests);
        chart.run("drift", &manifests).exits(0);
        chart.run("plan", &manifests).exits(0).never_says("crds/ folder");

        write_crds(&[definition(&group, "new"), definition(&new_group, "new")]);
        for command in ["plan", "plan RELEASE"] {
            let planned =
                outcomes(&chart.run(&format!("{command} --fail-on changes -o json"), &manifests).exits(0).json());
            assert_eq!([&group, &new_group].map(|group| &planned[&format!("gadgets.{group}")]), ["skips"; 2]);
            chart.run(command, &manifests).says("no Helm upgrade creates or changes");
        }
        let drift = chart.run("drift -o json", &manifests).exits(1).json();
        let changes = listed(&drift["objects"]).flat_map(|object| listed(&object["drift"]["changes"]));
        assert_eq!(changes.map(|change| text(&change["nextApply"])).collect::<Vec<_>>(), ["leaves"; 2], "{drift}");

        chart.pipeline.deploy(&manifests);
        assert!(properties().get("old").is_some() && case.api.get(&definition(&new_group, "")).is_none());
        let with_new_kind = [manifests[0].clone(), gadget(&new_group)];
        chart.is_refused(&with_new_kind, "does not install its CRD first", "no matches for kind");

        // A later install changes the CRD only if it is server-side.
        case.helm(helm.1, &format!("uninstall {}", chart.pipeline.name)).exits(0);
        chart.run(&format!("{install} --fail-on conflicts,invalid -o json"), &manifests).exits(0);
        let planned = outcomes(&chart.run(&format!("{install} -o json"), &manifests).json());
        chart.pipeline.deploy(&manifests);
        let real = if properties().get("new").is_some() { "applies" } else { "skips" };
        assert_eq!((planned[&format!("gadgets.{group}")].as_str(), real == "applies"), (real, helm.1 == 4));

        case.api.delete(&definition(&group, ""));
        eventually("the kind is gone", || !case.kubectl("api-versions").contains(&group));
        case.sh("rm -rf .kube .cache").exits(0);
        write_crds(&[]);
        chart.is_refused(&manifests[..1], "no longer has that kind", "current release manifest");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_named_helm_release_gives_the_plan_its_namespace_its_deletions_and_its_hooks() {
    let case = Case::new("next-whole");
    case.api.ensure(&namespace("next-whole-other"));
    for helm in HELMS {
        let chart = Chart::new(&case, helm);
        let of = |role: &str| settings(&chart.named(role));
        let hook = |role: &str, event: &str| annotated(of(role), "helm.sh/hook", event);
        let web = |image: &str| deployment(&chart.named("web"), json!({}), json!({"image": image}));
        let kept = annotated(of("kept"), "helm.sh/resource-policy", "keep");
        let hooks = [hook("install", "pre-install"), hook("upgrade", "pre-upgrade")];

        let first = [&[web("app:1"), of("dropped"), of("moved"), kept], &hooks[..]].concat();
        let planned = outcomes(&chart.run("plan RELEASE -o json", &first).exits(0).json());
        assert_eq!(["install", "upgrade"].map(|role| &planned[&chart.named(role)]), ["creates", "skips"]);
        chart.pipeline.deploy(&first);

        let next = [&[web("app:2"), inside("next-whole-other", of("moved"))], &hooks[..]].concat();
        let shown = chart.run("plan RELEASE", &next).exits(1).says("the namespace may be wrong");
        let heading = "revision 1 -> 2: 2 deletions, 1 restart, 1 creation, no conflict";
        assert_eq!(shown.stdout.lines().next().unwrap(), format!("Helm release next-whole/{}, {heading}", helm.0));
        for (findings, code) in [("conflicts,invalid", 0), ("deletes", 1), ("restarts", 1), ("changes", 1)] {
            chart.run(&format!("plan RELEASE --fail-on {findings}"), &next).exits(code);
        }
        chart.run("plan --fail-on deletes", &next).exits(3).says("only --for or --prune");

        let plan = chart.run("plan RELEASE -o json", &next).json();
        assert_eq!((&plan["releases"][0]["revision"], plan["releases"][0].get("refusal")), (&json!(1), None));
        chart.pipeline.deploy(&next);
        for object in listed(&plan["objects"]).filter(|object| object["kind"] == "ConfigMap") {
            let exists = case.api.get(&inside(&text(&object["namespace"]), settings(&text(&object["name"])))).is_some();
            assert_eq!(exists, object["plan"]["outcome"] != "deletes", "{object}");
        }
        assert_eq!(
            ["install", "upgrade"].map(|role| outcomes(&plan)[&chart.named(role)].clone()),
            ["skips", "creates"]
        );
        chart.run("plan RELEASE --fail-on changes,restarts,deletes", &next).exits(0).says("no change");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_release_is_found_when_only_helm_template_was_given_its_namespace() {
    let case = Case::new("next-lost");
    case.api.ensure(&namespace("next-shop"));
    for (_, major) in HELMS {
        let name = format!("next-lost-{major}");
        case.chart(&[settings(&name), idle(&name, json!({}))]);
        case.helm(major, &format!("install {name} ./chart -n next-shop")).exits(0);
        let rendered = case.helm(major, &format!("template {name} ./chart -n next-shop")).exits(0).stdout;

        case.piping(&rendered, "plan -f -").exits(2).says("the namespace may be wrong");
        let named = case.piping(&rendered, &format!("plan -f - --for helm/{name}")).exits(0);
        named.says(&format!("Helm release next-shop/{name}, revision 1 -> 2: no change")).says("give -n next-lost");

        let elsewhere = case.piping(&rendered, &format!("plan -f - --for helm/{name} -n next-lost")).exits(0);
        elsewhere.says("first install: 2 creations").says(&format!("helm/{name} -n next-shop"));
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_first_install_by_helm_is_named_as_one_and_has_its_own_refusals() {
    let case = Case::new("next-first");
    for helm in HELMS {
        let (chart, major) = (Chart::new(&case, helm), helm.1);
        let (name, manifests) = (&chart.pipeline.name, [settings(&chart.named("own"))]);
        let install = |arguments: &str| case.helm(major, &format!("upgrade --install {arguments} ./charts/{name}"));
        chart.run("plan RELEASE", &manifests).exits(0).says("first install: 1 creation");
        install(name).exits(0);

        let mistyped = chart.run("plan --for helm/hemp -n next-first", &manifests).exits(1);
        mistyped.says("this is the plan of a first install").says(&format!("helm/{name} -n next-first"));
        install("hemp").exits(1).says("invalid ownership metadata");
        chart.run("plan --for helm/Shop", &[settings("new")]).exits(1).says("lower-case");
        install("Shop").exits(1).says("invalid");

        let fresh = format!("-n next-first-{major}");
        chart.run(&format!("plan --for helm/{name} {fresh}"), &manifests).exits(2).says("--create-namespace");
        install(&format!("{name} {fresh}")).exits(1).says("not found");
        chart.run(&format!("plan --for helm/{name} {fresh} --create-namespace"), &manifests).exits(0);
        install(&format!("{name} {fresh} --create-namespace")).exits(0);

        // The failed revision is the newest that is neither superseded nor uninstalled.
        chart.pipeline.try_deploy(&[config_map("invalid", json!({"not a key": "1"}))]).unwrap_err();
        chart.pipeline.deploy(&manifests);
        case.helm(major, &format!("uninstall {name} --keep-history")).exits(0);
        chart.run("plan RELEASE", &manifests).exits(0).says("first install: 1 creation");
        install(name).exits(0).says("Installing it now");
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_helm_release_that_may_not_be_read_is_an_error() {
    let case = Case::new("next-unread");
    case.grant("get,list", "configmaps");
    let chart = Chart::new(&case, HELMS[1]);
    let (own, applied) = (settings("own"), settings("applied"));
    chart.pipeline.deploy(std::slice::from_ref(&own));
    case.ssa("kubectl", &applied);

    let as_viewer = "--context viewer";
    let named = chart.run(&format!("plan RELEASE {as_viewer}"), std::slice::from_ref(&own));
    named.exits(2).says("cannot read the Helm release").never_says("first install");
    // Only the record says whether the release had this object before.
    chart.run(&format!("plan {as_viewer}"), &[own.clone(), applied]).exits(2).says("helm-release");

    case.write("saved.json", case.kubectl("get cm -o json --show-managed-fields"));
    chart.run("plan RELEASE -i saved.json", std::slice::from_ref(&own)).exits(2).says("the input has no Helm release");
    case.write("saved.json", case.kubectl("get cm,secret -o json --show-managed-fields"));
    chart.run("plan RELEASE -i saved.json", &[settings("renamed")]).exits(1).says("1 deletion, 1 creation");
    chart.run("plan RELEASE --client kubectl", &[own]).exits(2).says("leave --client out");
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_flux_or_argo_release_deploys_every_object_of_its_next_revision() {
    let case = Case::new("next-gitops");
    for (tool, kind) in [(Flux, "kustomization"), (FluxHelm, "helmrelease"), (ArgoClientSide, "application")] {
        let (pipeline, of) =
            (Pipeline::new(&case, tool, kind), |role| inside("next-gitops", settings(&format!("{kind}-{role}"))));
        let plan = |manifests: &[Value]| case.ask(&format!("plan -f - --for {kind}/{kind} -n next-gitops"), manifests);
        plan(&[of("old")]).exits(0).gives(".plan.outcome", "creates").mentions_one_of(&["first install"]);
        pipeline.deploy(&[of("old")]);

        // No object of the input belongs to the release yet.
        case.ssa("terraform", &of("adopted"));
        let (next, before) = ([of("adopted"), of("new")], case.api.get(&of("adopted")).unwrap());
        let planned = plan(&next);
        let expected = [("adopted", "applies"), ("new", "creates"), ("old", "deletes")];
        let expected = BTreeMap::from(expected.map(|(role, outcome)| (format!("{kind}-{role}"), outcome.to_string())));
        planned.exits(1).has("the outcomes", outcomes(&planned.document), expected);

        pipeline.deploy(&next);
        planned.plans_changes(&changes_between(&before, &case.api.get(&of("adopted")).unwrap()));
        assert_eq!(case.api.get(&of("old")), None);
        plan(&next).exits(0).gives(".plan.changes", json!([]));

        let unknown = plan(&[of("adopted"), of("new"), gadget("none.example.com")]);
        unknown.exits(1).has("a refusal", unknown.document["releases"][0]["refusal"].is_string(), true);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn argo_refuses_a_sync_for_a_shared_object_or_one_with_no_namespace() {
    let case = Case::new("next-argo");
    let (ours, other) = (Pipeline::new(&case, ArgoClientSide, "ours"), Pipeline::new(&case, ArgoClientSide, "other"));
    ours.deploy(&[settings("own")]);
    other.deploy(&[settings("shared")]);
    let agrees = |manifests: &[Value], refusal: Option<&str>| {
        let plan = case.piping(manifests.iter().map(Value::to_string).collect::<String>(), "plan -f - --for app/ours");
        plan.exits(refusal.is_some().into()).says(refusal.unwrap_or("Application next-argo/ours"));
        ours.application().commit(ours.source, manifests);
        ours.application().refresh();
        assert_eq!(ours.application().sync().is_err(), refusal.is_some());
    };

    let mut hook = annotated(settings(""), "argocd.argoproj.io/hook", "PreSync");
    hook["metadata"] = json!({"generateName": "hook-", "annotations": hook["metadata"]["annotations"]});
    agrees(&[settings("own"), hook], None);

    let takes_shared = case.piping(settings("shared").to_string(), "plan -f - --for app/ours --fail-on conflicts");
    takes_shared.exits(0).says("The Application next-argo/other deploys this object now");

    ours.configure(json!({"spec": {"syncPolicy": {"syncOptions": ["FailOnSharedResource=true"]}}}));
    agrees(&[settings("own"), settings("shared")], Some("belongs to the Application next-argo/other"));

    ours.configure(json!({"spec": {"destination": {"namespace": null}, "syncPolicy": {"syncOptions": []}}}));
    agrees(&[inside("next-argo", settings("own")), settings("new")], Some("names a namespace"));

    let fresh =
        json!({"destination": {"namespace": "next-argo-new"}, "syncPolicy": {"syncOptions": ["CreateNamespace=true"]}});
    ours.configure(json!({"spec": fresh}));
    agrees(&[inside("next-argo", settings("own")), settings("new")], None);
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_fails_on_a_new_object_that_is_declared_twice_just_where_the_plan_says_so() {
    let case = Case::new("next-twice");
    for (helm, fails_install, fails_upgrade) in
        [((Helm3, 3), true, true), ((Helm4ClientSide, 4), true, false), ((Helm4ServerSide, 4), false, false)]
    {
        let chart = Chart::new(&case, helm);
        let [own, first, new] = ["own", "first", "new"].map(|role| settings(&chart.named(role)));
        let agrees = |flags: &str, manifests: &[Value], fails: bool| {
            let plan = chart.run(&format!("plan RELEASE {flags}"), manifests).exits(fails.into());
            assert_eq!(plan.stdout.contains("declared more than once"), fails, "{}", plan.stdout);
            assert_eq!(chart.pipeline.try_deploy(manifests).is_err(), fails, "{}", helm.0);
        };

        let method = format!("--server-side={}", helm.0 == Helm4ServerSide);
        agrees(&method, &[first.clone(), first], fails_install);
        case.helm(helm.1, &format!("uninstall {}", chart.pipeline.name)).exits(0);

        chart.pipeline.deploy(std::slice::from_ref(&own));
        agrees("", &[own.clone(), own.clone()], false);

        let changed = config_map(&chart.named("own"), json!({"a": "2"}));
        chart.run("plan RELEASE", &[changed, own.clone()]).exits(3).says("its copies differ").says("no change");
        agrees("", &[own, new.clone(), new], fails_upgrade);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn argo_deploys_the_last_copy_of_an_object_and_flux_refuses_a_second() {
    let case = Case::new("next-copies");
    let copies = |name| ["1", "2"].map(|value| inside("next-copies", config_map(name, json!({"a": value}))));

    let (argo, [first, last]) = (Pipeline::new(&case, ArgoClientSide, "argo"), copies("argo"));
    argo.deploy(std::slice::from_ref(&first));
    let (next, before) = ([first, last.clone()], case.api.get(&last).unwrap());
    let planned = case.ask("plan -f - --for application/argo -n next-copies", &next);
    argo.deploy(&next);
    planned.exits(0).plans_changes(&changes_between(&before, &case.api.get(&last).unwrap()));
    case.ask("drift -f -", &next).exits(0);

    let (flux, next) = (Pipeline::new(&case, Flux, "flux"), copies("flux"));
    flux.deploy(&next[..1]);
    let planned = case.ask("plan -f - --for kustomization/flux -n next-copies", &next);
    planned.exits(1).has("a refusal", planned.document["releases"][0]["refusal"].is_string(), true);
    assert!(flux.try_deploy(&next).unwrap_err().contains("already registered id"));
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_undoes_a_hand_edit_that_was_made_by_creating_the_object_again() {
    let case = Case::new("next-recreated");
    let chart = Chart::new(&case, HELMS[0]);
    let with_value = |value: &str| config_map("own", json!({"a": value}));
    chart.pipeline.deploy(&[with_value("1")]);

    for (by_hand, exit_code) in [("1", 0), ("5", 1)] {
        case.kubectl("delete cm own");
        case.try_kubectl("create", &with_value(by_hand)).exits(0);
        chart.run("plan RELEASE --fail-on undoes", &[with_value("2")]).exits(exit_code);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn flux_takes_over_both_entries_that_a_scaling_to_the_same_count_leaves() {
    let case = Case::new("next-shadowed");
    let with_replicas = |replicas: Value, image: &str| {
        let mut manifest = idle("web", json!({"image": image}));
        manifest["spec"]["paused"] = true.into();
        manifest["spec"]["replicas"] = replicas;
        manifest["spec"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
        manifest
    };
    let deployed = case.deploy(Flux, &with_replicas(2.into(), "app:1"));
    case.csa(&deployed.named(&with_replicas(0.into(), "app:2")));
    deployed.kubectl("scale OBJECT --replicas 0");

    let next = with_replicas(Value::Null, "app:1");
    let plan = deployed.plan(&next);
    plan.plans_changes(&deployed.changes_by_applying(&next).unwrap());
    assert_eq!(deployed.live()["spec"]["replicas"], 1);
}

#[test]
#[ignore = "live: run scripts/test"]
fn helm_fails_on_a_hook_that_runs_twice_just_where_the_plan_says_so() {
    let case = Case::new("next-hook-twice");
    let mut failures = 0;
    for helm in [(Helm3, 3), (Helm4ClientSide, 4), (Helm4ServerSide, 4)] {
        let chart = Chart::new(&case, helm);
        let own = settings(&chart.named("own"));
        chart.pipeline.deploy(std::slice::from_ref(&own));

        for policy in ["before-hook-creation", "hook-succeeded", "hook-failed"] {
            let hook = annotated(settings(&chart.named(policy)), "helm.sh/hook", "pre-upgrade,post-upgrade");
            let next = [own.clone(), annotated(hook, "helm.sh/hook-delete-policy", policy)];
            let plan = chart.run("plan RELEASE", &next);
            let fails = chart.pipeline.try_deploy(&next).is_err();
            plan.exits(fails.into());
            failures += usize::from(fails);
        }
    }
    assert_eq!(failures, 2);
}

#[test]
#[ignore = "live: run scripts/test"]
fn what_helm_template_renders_for_revision_1_is_planned_for_the_real_revision() {
    let case = Case::new("next-number");
    let mut web = deployment("NAME", json!({}), json!({"env": [{"name": "RUN", "value": "run-REVISION"}]}));
    web["spec"]["template"]["metadata"]["annotations"] =
        json!({"revision": "REVISION", "literal": "1", "next": "NEXT", "of-values": "OF_VALUES"});
    let documents = [web, settings("NAME-REVISION")].map(|one| serde_saphyr::to_string(&one).unwrap()).join("---\n");
    let template = documents.replace(": REVISION", ": {{ .Release.Revision | quote }}");
    let template = template.replace("NEXT", "{{ add .Release.Revision 1 | quote }}");
    let template = template.replace("OF_VALUES", "{{ tpl .Values.label . }}");
    case.write("numbered/values.yaml", "label: r{{ .Release.Revision }}");
    let template = template.replace("REVISION", "{{ .Release.Revision }}").replace("NAME", "{{ .Release.Name }}");
    case.write("numbered/Chart.yaml", "{apiVersion: v2, name: numbered, version: 1.0.0}");
    case.write("numbered/templates/all.yaml", template);

    for major in [3, 4] {
        let name = format!("helm{major}");
        let upgrade = || case.helm(major, &format!("upgrade --install {name} ./numbered")).exits(0);
        let rendered = case.helm(major, &format!("template {name} ./numbered --is-upgrade")).exits(0).stdout;
        let run = |command: &str| case.piping(&rendered, &format!("{command} -f - --for helm/{name}"));
        upgrade();

        for next in [2, 3] {
            run("drift").exits(0);
            case.piping(&rendered, "plan -f - --fail-on restarts").exits(1).says(&format!("run-{next}"));
            let plan = run("plan -o json").exits(1).json();
            let expected = [("", "applies"), (&format!("-{}", next - 1), "deletes"), (&format!("-{next}"), "creates")];
            assert_eq!(outcomes(&plan), expected.map(|(end, outcome)| (format!("{name}{end}"), outcome.into())).into());

            let before = case.get(&format!("deploy/{name}"));
            upgrade();
            case.get(&format!("cm/{name}-{next}"));
            let planned = listed(&plan["objects"]).find(|object| object["kind"] == "Deployment").unwrap();
            let mut changes = changes_between(&before, &case.get(&format!("deploy/{name}")));
            changes.retain(|change| change.contains(".spec."));
            assert_eq!((listed(&planned["plan"]["changes"]).count(), changes.len()), (4, 4), "{changes:?} {planned}");
            assert_eq!(planned["plan"]["restarts"], true);
        }

        // A rollback copies a manifest, and with it the number that it was rendered for.
        for target in [2, 4] {
            case.helm(major, &format!("rollback {name} {target}")).exits(0);
            run("drift").exits(0);
        }
    }
}
