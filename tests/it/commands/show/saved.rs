//! Hard cases of managedFields, captured from a real server and read with no cluster.

use serde_json::{Value, json};

use crate::support::lab::APP;
use crate::support::*;

fn show(name: &str) -> Value {
    Home::new().piping(captured(name), "-o json").exits(0).object()
}

/// A field's owners, then its flags.
fn summary(object: &Value, path: &str) -> String {
    let field = field(object, path);
    let flags =
        ["atomic", "container", "absent", "uncertain", "redacted"].into_iter().filter(|flag| field[flag] == true);
    [column(&field["owners"], "manager").join(",")]
        .into_iter()
        .chain(flags.map(String::from))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn each_hard_case_has_the_right_owners() {
    let csa = "kubectl-client-side-apply";
    let table = [
        ("configmap-shared", ".data.both", "alice,bob"),
        ("configmap-shared", r#".data["app.properties"]"#, "alice,bob"),
        ("configmap-shared", r#".metadata.finalizers[="example.com/bob"]"#, "bob"),
        ("configmap-ancient-changes", ".data.first", "ancient-changes"),
        ("configmap-before-first-apply", ".data", "before-first-apply container"),
        ("configmap-before-first-apply", ".data.new", "gitops"),
        ("configmap-untracked", ".data.old", " uncertain"),
        ("controllerrevision-raw", ".data", "gitops atomic"),
        ("deploy-empty-maps", ".spec.selector", "gitops atomic"),
        ("deploy-empty-maps", ".spec.strategy", "gitops container"),
        ("deploy-empty-maps", ".spec.strategy.type", ""),
        ("deploy-empty-maps", "APP.resources.limits.cpu", "tuner"),
        ("deploy-empty-maps", "APP.args", "gitops atomic"),
        ("deploy-duplicate-keys", r#"APP.env[name="A"]"#, "kubectl-create atomic"),
        ("deploy-duplicate-keys", r#"APP.ports[containerPort=53,protocol="UDP"].protocol"#, "kubectl-create"),
        ("deploy-csa-drifted", ".spec.replicas", "kubectl"),
        ("deploy-migrated", "APP.imagePullPolicy", ""),
        ("service-default-keys", r#".spec.ports[port=53,protocol="TCP"].protocol"#, ""),
        ("service-default-keys", r#".spec.ports[port=53,protocol="UDP"].protocol"#, "gitops"),
        ("service-default-keys", ".spec.clusterIPs", " atomic"),
        ("pod-admission", ".spec.serviceAccountName", ""),
        ("pod-admission", ".spec.tolerations", &format!("{csa} atomic")),
        ("statefulset-atomic-defaults", ".spec.volumeClaimTemplates", &format!("{csa} atomic")),
        ("secret-stringdata-ssa", ".stringData.word", "gitops absent"),
        ("secret-stringdata-ssa", ".data.word", " redacted"),
        ("secret-stringdata-csa", ".data.word", &format!("{csa} redacted")),
        ("hpa-read-as-v2", ".spec.targetCPUUtilizationPercentage", &format!("{csa} uncertain")),
        ("hpa-read-as-v2", ".spec.metrics", " atomic uncertain"),
        ("hpa-read-as-v2", ".spec.scaleTargetRef", &format!("{csa} atomic")),
        ("hpa-read-as-v1", ".spec.behavior.scaleDown.selectPolicy", "tuner uncertain"),
        ("widget-odd-keys", r#".spec.granularMap["."]"#, "gitops"),
        ("widget-odd-keys", r#".spec.granularMap["line\nbreak"]"#, "gitops"),
        ("widget-odd-keys", r#".spec.rules[enabled=true,id="1",weight=1].value"#, "gitops"),
        ("widget-odd-keys", ".spec.rules[enabled=true,id=1,weight=1].weight", ""),
        ("widget-shapes", ".spec.atomicMap", "gitops uncertain"),
        ("widget-shapes", ".spec.defaulted", "gitops uncertain"),
        ("widget-shapes", ".spec.free.nested.deep.leaf", "gitops"),
    ];
    for (name, path, expected) in table {
        assert_eq!(summary(&show(name), &path.replace("APP", APP)), expected, "{name} {path}");
    }
    let odd = show("widget-odd-keys");
    assert!(items(&odd["fields"]).iter().all(|field| field.get("absent").is_none()), "every odd key finds its item");
}

#[test]
fn every_member_of_every_entry_is_listed_once() {
    fn members(set: &Value) -> usize {
        let steps = set.as_object().unwrap().iter();
        steps.map(|(step, below)| usize::from(step == "." || *below == json!({})) + members(below)).sum()
    }
    for file in std::fs::read_dir(project("tests/objects")).unwrap() {
        let name = file.unwrap().path().file_stem().unwrap().to_string_lossy().into_owned();
        let saved: Value = serde_json::from_str(&captured(&name)).unwrap();
        let recorded: usize =
            saved["metadata"]["managedFields"].as_array().into_iter().flatten().map(|e| members(&e["fieldsV1"])).sum();
        let listed: usize = items(&show(&name)["fields"]).iter().map(|field| items(&field["owners"]).len()).sum();
        assert_eq!(listed, recorded, "{name}");
    }
}

#[test]
fn untouched_objects_have_no_drift_and_edited_ones_have_exactly_theirs() {
    for name in [
        "deploy-csa-normalised",
        "pod-admission",
        "statefulset-atomic-defaults",
        "secret-stringdata-csa",
        "deploy-migrated",
    ] {
        assert_eq!(show(name)["drift"], json!({"baseline": "last-applied", "changes": []}), "{name}");
    }
    let expected = [
        format!(r#"added {APP}.env[name="C"] kubectl-set"#),
        "changed .spec.replicas kubectl".into(),
        format!("changed {APP}.image kubectl-set"),
        format!(r#"removed {APP}.env[name="B"]"#),
    ];
    assert_eq!(rows(&show("deploy-csa-drifted")["drift"]["changes"]), expected);
    let other_version = show("hpa-read-as-v2");
    assert_eq!(rows(&other_version["drift"]["changes"]), ["added .spec.behavior tuner"]);
    assert_eq!(other_version["drift"]["partial"], true);
}

#[test]
fn no_baseline_is_never_called_no_drift() {
    let home = Home::new();
    home.piping(captured("deploy-duplicate-keys"), "drift").exits(3).says("no baseline").never_says("No drift");
    home.piping(captured("configmap-untracked"), "").exits(0).says("--show-managed-fields").never_says("<none>");
    let objects = project("tests/objects");
    home.owners(&format!("drift -i {}", objects.display()))
        .exits(1)
        .says("5 drifted, 3 not compared")
        .never_says("normalised");
}

#[test]
fn a_pipe_gets_whole_paths_and_no_colour() {
    let home = Home::new();
    let piped = home.piping(captured("deploy-csa-drifted"), "").exits(0).never_says("\x1b");
    let image = piped.stdout.lines().find(|line| line.starts_with(&format!("{APP}.image "))).unwrap();
    assert_eq!(image.split_whitespace().skip(1).collect::<Vec<_>>(), ["kubectl-set", "app:2"]);
    piped.says("kubectl/scale Update 1 not recorded by hand: kubectl scale");
    home.piping(captured("deploy-csa-drifted"), "--color always").says("\x1b[");
    home.piping(captured("deploy-csa-drifted"), "-o wide")
        .says(".image kubectl-set Update 2026-12-25T02:44:39Z apps/v1 app:2");
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_gets_colour_and_lines_that_fit() {
    let home = Home::new();
    home.write("web.json", captured("deploy-csa-drifted"));
    let on_terminal = |width: usize, line: &str| {
        home.sh(&format!("script -qec 'stty cols {width} rows 50; {line}' /dev/null")).exits(0)
    };
    on_terminal(80, "kubectl-owners -i web.json").says("\x1b[38;5;");
    for width in [80, 140] {
        let shown = on_terminal(width, "NO_COLOR=1 kubectl-owners -i web.json").never_says("\x1b");
        assert!(shown.stdout.lines().all(|line| line.trim_end().chars().count() <= width), "{}", shown.stdout);
        shown.says(".image kubectl-set app:2").says("changed image app:1 -> app:2 kubectl-set");
    }
}

#[test]
fn filters_narrow_the_fields_and_the_drift() {
    let show =
        |flags: &str| Home::new().piping(captured("deploy-csa-drifted"), &format!("{flags} -o json")).exits(0).object();
    assert_eq!(
        column(&show("--field image --field spec.replicas")["fields"], "path"),
        [".spec.replicas".into(), format!("{APP}.image")]
    );
    assert_eq!(column(&show("--field .spec.selector.matchLabels.app")["fields"], "path"), [".spec.selector"]);
    let by_hand = show("--manager 'kubectl-s*' --field 'containers[app].env'");
    assert_eq!(column(&by_hand["managers"], "manager"), ["kubectl-set"]);
    assert_eq!(items(&by_hand["fields"]).len(), 3);
    assert_eq!(column(&by_hand["drift"]["changes"], "change"), ["added"]);
}

#[test]
fn a_damaged_entry_is_an_error_and_hides_nothing_else() {
    let damaged = captured("configmap-shared").replacen("\"f:data\"", "\"data\"", 1);
    let shown = Home::new().piping(damaged + &captured("service-default-keys"), "").exits(2);
    shown
        .says("entry 1 (alice) is damaged")
        .says("hint:")
        .says(".data.bob bob")
        .says(".data.alice <unknown>")
        .says("service/ports");
}

#[test]
fn the_yaml_view_reads_back_as_the_object() {
    const PIECES: [&str; 32] = [
        "a", "name", " ", "\n", "\n", "\t", ": ", " #", "- ", "\"", "'", "\\", "1", "0644", "1e3", "0x1f", "1_0",
        "12:30", ".5", "yes", "N", "null", "~", "*", "&", "{", "|", "---", "<<", "é", "\x1b", "\u{202e}",
    ];
    fn word(rng: &mut fastrand::Rng) -> String {
        (0..rng.usize(..5)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
    }
    fn value(rng: &mut fastrand::Rng, depth: u8) -> Value {
        match rng.u8(..if depth == 0 { 5 } else { 9 }) {
            0 => [json!(null), json!(true), json!(-7), json!(0.25), json!(1e-7), json!(1e21)][rng.usize(..6)].clone(),
            1..5 => word(rng).into(),
            5 | 6 => (0..rng.usize(..4)).map(|_| value(rng, depth - 1)).collect(),
            _ => (0..rng.usize(..4)).map(|_| (word(rng), value(rng, depth - 1))).collect(),
        }
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let random = (0..400).map(|_| {
        let entry = json!({"manager": word(&mut rng), "operation": "Apply", "apiVersion": "a/v1", "fieldsV1": {"f:spec": {"f:x": {}, "f:gone": {}}}});
        let spec = json!({"x": value(&mut rng, 4), "y": value(&mut rng, 4), "k".repeat(1200): [1]});
        json!({"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "a", "managedFields": [entry]}, "spec": spec})
    });
    let saved =
        ["deploy-duplicate-keys", "deploy-csa-drifted", "secret-stringdata-csa", "widget-shapes", "hpa-read-as-v2"];
    let mut objects: Vec<Value> =
        random.chain(saved.map(|name| serde_json::from_str(&captured(name)).unwrap())).collect();
    let printed = Home::new()
        .piping(json!(objects).to_string(), "-o yaml --show-secrets")
        .exits(0)
        .says("image: app:2 # kubectl-set");
    let documents: Vec<_> = printed.stdout.trim_start_matches("---\n").split("\n---\n").collect();
    assert_eq!(documents.len(), objects.len());
    for (document, object) in documents.iter().zip(&mut objects) {
        object["metadata"].as_object_mut().unwrap().remove("managedFields");
        assert_eq!(yaml(document), *object, "{document}");
    }
}

#[test]
fn two_files_are_compared_and_planned_offline() {
    let home = Home::new();
    let files = format!("-i {} -f {}", project("sample/web.yaml").display(), project("sample/manifest.yaml").display());
    let drift = home.owners(&format!("drift {files} --ignore-field replicas -o json")).exits(1).object();
    assert_eq!(drift["drift"]["baseline"], "file");
    assert_eq!(
        rows(&drift["drift"]["changes"]),
        [format!(r#"added {APP}.env[name="DEBUG"] kubectl-set"#), format!("changed {APP}.image kubectl-set")]
    );
    home.owners(&format!("drift {files} --ignore-manager 'kubectl*'")).exits(0).says("3 left out by your filters");
    let plan = home.owners(&format!("conflicts {files} -o json")).exits(1).object();
    assert_eq!(plan["plan"]["source"], "estimate");
    assert_eq!(rows(&plan["plan"]["conflicts"]), [".spec.replicas kubectl".into(), format!("{APP}.image kubectl-set")]);
    assert_eq!(
        rows(&plan["plan"]["changes"]),
        ["changed .spec.replicas kubectl".into(), format!("changed {APP}.image kubectl-set")]
    );
}

#[test]
fn why_explains_unowned_atomic_absent_and_unknown_paths() {
    let why = |name: &str, path: &str| Home::new().piping(captured(name), &format!("why {path}"));
    why("deploy-empty-maps", ".spec.strategy.type").exits(0).says("From the API server's default");
    why("deploy-empty-maps", ".spec.selector.matchLabels.app").exits(0).says("one atomic value");
    why("secret-stringdata-ssa", ".stringData.word").exits(0).says("the server stores it as .data.word");
    why("deploy-csa-drifted", "'env[B].value'").exits(0).says("declared but absent");
    why("deploy-csa-drifted", ".spec.replicas").exits(0).says("not recorded").says("Declared 2 in last-applied");
    why("deploy-csa-drifted", "image").exits(0).says("this manager last wrote at 2026-12-25T02:44:39Z");
    why("deploy-csa-drifted", ".spec.replcas").exits(2).says("did you mean .spec.replicas?");
    why("deploy-csa-drifted", ".metadata.uid").exits(2).says("never tracks it");
}

#[test]
fn mistakes_in_the_arguments_are_named() {
    let home = Home::new();
    let table = [
        ("", "nothing to look at"),
        ("cm/a b", "cannot be mixed"),
        ("cm a -A", "across all namespaces"),
        ("web.yaml", "`-i web.yaml` reads it"),
        ("drift cm --baseline file", "needs the manifests"),
        ("why deploy/web", "name an object and a field"),
        ("fix cm a --transfer x", "--to"),
        ("scan --class x=robot", "GLOB=CLASS"),
        ("cm", "no cluster is configured"),
    ];
    for (arguments, message) in table {
        assert_eq!(home.owners(arguments).exits(2).says(message).stdout, "");
    }
    assert!(text(&home.owners("-o json cm").exits(2).json()["errors"][0]["message"]).contains("no cluster"));
}
