//! The team's file. `sample/web.yaml` has drifted in its replicas, its image and the variable DEBUG.

use serde_json::{Value, json};

use crate::support::saved::SavedObject;
use crate::support::*;

const FIRST_FORMAT: &str = include_str!("../configs/first-format.yaml");

fn home_with(config: impl AsRef<[u8]>) -> Home {
    let mut home = Home::new();
    home.write("web.yaml", include_str!("../../sample/web.yaml"));
    home.write("team.yaml", config);
    home.set("KUBECTL_OWNERS_NOW", "2027-01-15T23:59:59Z");
    home.set("KUBECTL_OWNERS_CONFIG", "team.yaml");
    home
}

/// The reasons for the replicas, DEBUG and the image.
fn reasons(outcome: &Outcome) -> Vec<String> {
    column(&outcome.object()["drift"]["changes"], "accepted")
}

#[test]
fn the_first_format_is_still_read_however_it_is_saved() {
    let utf16: Vec<u8> = format!("\u{feff}{FIRST_FORMAT}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let savings = [
        FIRST_FORMAT.into(),
        format!("\u{feff}{}", FIRST_FORMAT.replace('\n', "\r\n")).into_bytes(),
        format!("---\n{FIRST_FORMAT}---\n").into_bytes(),
        format!("{:#}", yaml(FIRST_FORMAT)).replace("  ", "\t").into_bytes(),
        utf16,
    ];
    for saved in savings {
        let shown = home_with(saved).owners("-i web.yaml -o json").exits(0).says("our control plane");
        assert_eq!(reasons(&shown), ["sale week", "chasing a leak in checkout", "null"]);
        assert_eq!(shown.object()["drift"]["changes"][0]["acceptedUntil"], "2027-01-15");
        assert_eq!(shown.stderr, "");
    }
}

#[test]
fn a_word_is_text_and_a_rules_own_key_wins_over_a_merged_one() {
    let rules = "accept:\n- &base {field: .spec.replicas, reason: nO}\n- {field: image, <<: *base}\n";
    let shown = home_with(rules).owners("-i web.yaml -o json").exits(0);
    assert_eq!(reasons(&shown), ["nO", "null", "nO"]);
}

#[test]
fn accepted_drift_is_marked_and_counted_and_fails_nothing() {
    let home = home_with(FIRST_FORMAT);
    let mark = "accepted until 2027-01-15: sale week";
    home.owners("-i web.yaml").exits(0).says(mark).says("(2 accepted)");
    home.owners("drift -i web.yaml").exits(1).says(mark).says("(2 accepted)");
    home.owners("why -i web.yaml replicas").exits(0).says(mark);
    assert_eq!(home.owners("why -i web.yaml .spec.replicas -o json").object()["fields"][0]["accepted"], "sale week");

    let scan = home.owners("scan -i web.yaml -o json").exits(1);
    let findings = &scan.object()["findings"];
    assert_eq!(column(findings, "accepted"), ["sale week", "null", "chasing a leak in checkout"]);
    assert_eq!(findings[1]["paths"], json!([r#".spec.template.spec.containers[name="app"].image"#]));
    assert_eq!(scan.json()["summary"]["accepted"], 2);

    home.write("team.yaml", format!("{FIRST_FORMAT}- {{field: image, reason: hotfix}}\n"));
    home.write("clean.json", captured("deploy-csa-normalised"));
    home.owners("drift -i web.yaml -i clean.json")
        .exits(0)
        .says("accepted: hotfix")
        .says("1 clean, 0 drifted, 1 accepted, 0 not compared; 3 changes accepted");
    home.owners("scan -i web.yaml").exits(0).says(mark).says("No findings in 1 object, beside 3 accepted.");
    home.owners("drift -i web.yaml --config ''").exits(1).never_says("accepted");
}

#[test]
fn a_rule_accepts_no_more_than_it_says() {
    let table = [
        ("kind: deploy", "yyy"),
        ("kind: 'Deploy*'", "yyy"),
        ("kind: deployments.apps", "yyy"),
        ("kind: StatefulSet", "---"),
        ("name: we", "---"),
        ("namespace: shop", "---"),
        ("field: replicas", "y--"),
        ("field: .replicas", "---"),
        ("field: .spec.template", "-yy"),
        ("field: 'env[DEBUG]'", "-y-"),
        ("field: 'env[DEBUG].value'", "---"),
        ("field: value", "---"),
        ("manager: kubectl/scale", "y--"),
        ("manager: kubectl-set, field: .spec.replicas", "---"),
    ];
    for (keys, expected) in table {
        let outcome = home_with(format!("accept: [{{{keys}, reason: 'y'}}]")).owners("drift -i web.yaml -o json");
        assert_eq!(reasons(&outcome).concat().replace("null", "-"), expected, "{keys}");
        outcome.exits(if expected == "yyy" { 0 } else { 1 });
    }

    let home = home_with("accept: [{field: 'env[DEBUG].value', reason: r}]");
    home.owners("drift -i web.yaml").says(r#"only a part of .spec.template.spec.containers[name="app"].env"#);
}

fn config_map(data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "n"}, "data": data})
}

#[test]
fn every_owner_needs_a_rule_and_an_unrecorded_author_is_no_manager() {
    let shared = SavedObject::new(config_map(json!({"a": "2", "c": "1"})))
        .last_applied(&config_map(json!({"a": "1", "b": "1", "c": "1"})))
        .updated_by("kubectl-edit", &["data a"])
        .updated_by("robot", &["data a"]);
    let drift = |rules: &str| home_with(format!("accept: [{rules}]")).piping(shared.to_string(), "drift -o json");

    let one = "{manager: kubectl-edit, reason: ours, until: 2027-03-01}";
    assert_eq!(reasons(&drift(one).exits(1).says(".data.a is also held by robot")), ["null", "null"]);

    let both = drift(&format!("{one}, {{manager: robot, reason: theirs, until: 2027-02-01}}")).never_says("Warning");
    assert_eq!(reasons(&both), ["ours; theirs", "null"]);
    assert_eq!(both.object()["drift"]["changes"][0]["acceptedUntil"], "2027-02-01");

    let removal = drift("{manager: '*', field: .data.b, reason: r}").says("nothing records who changed .data.b");
    assert_eq!(reasons(&removal), ["null", "null"]);
    assert_eq!(reasons(&drift("{field: .data.b, reason: r}")), ["null", "r"]);
}

#[test]
fn a_missing_object_needs_a_rule_for_all_of_it_and_faults_of_ownership_are_never_accepted() {
    let home = home_with("accept: [{name: a, field: .data, reason: r}]");
    home.write("a.json", config_map(json!({"a": "1"})).to_string());
    home.owners("drift -i web.yaml -f a.json").exits(1);

    home.write("team.yaml", "accept: [{reason: anything}]");
    home.owners("drift -i web.yaml -f a.json").exits(0).says("accepted: anything");
    home.piping(captured("secret-stringdata-csa"), "scan").exits(1).says("secret-in-last-applied");
}

#[test]
fn a_rule_ends_after_its_last_day_and_is_then_mentioned() {
    let mut home = home_with(FIRST_FORMAT);
    home.set("KUBECTL_OWNERS_NOW", "2027-01-16T00:00:00Z");
    assert_eq!(reasons(&home.owners("drift -i web.yaml -o json"))[0], "null");

    for command in ["show", "drift", "scan", "why replicas"] {
        let outcome = home.owners(&format!("{command} -i web.yaml")).never_says("accepted until");
        let expired =
            r#"config team.yaml: line 7: the rule "sale week" expired after 2027-01-15, and accepts nothing."#;
        assert_eq!(outcome.stderr, format!("Warning: {expired}\n"), "{command}");
    }
    home.piping(captured("configmap-shared"), "show").never_says("expired");
}

#[test]
fn what_matched_nothing_is_mentioned_once_unless_it_could_not_have() {
    let home =
        home_with("accept:\n- {kind: Deployment, field: .spec.paused, reason: r}\n- {field: .spec.x, reason: s}");
    let outcome = home.owners("drift -i web.yaml -i web.yaml").exits(1);
    assert_eq!(outcome.stderr.lines().count(), 2);
    outcome.says(r#"line 2: the rule "r" matched nothing"#).says(r#"line 3: the rule "s" matched nothing"#);

    home.owners("scan -i web.yaml").says("matched nothing");
    home.owners("scan -i web.yaml --only untracked").never_says("matched nothing");
    home.owners("-i web.yaml").never_says("matched nothing");
    for command in ["drift", "scan"] {
        home.piping(captured("configmap-shared"), command).never_says("matched nothing");
    }

    let flags = "--ignore-field replicas --ignore-field paused --ignore-manager 'kubectl-s*' --ignore-manager 'x*'";
    let said = home_with(FIRST_FORMAT).owners(&format!("drift -i web.yaml {flags} {flags}")).exits(0).stderr;
    let idle = ["--ignore-field paused", "--ignore-manager 'x*'"];
    assert_eq!(said, idle.map(|flag| format!("Warning: {flag} matched nothing among the changes.\n")).concat());
}

#[test]
fn a_class_comes_with_its_description_and_the_flag_wins() {
    let home = home_with("managers: [{name: 'kubectl-s*', class: controller, description: our release bot}]");
    let described = |flags: &str| {
        let shown = home.owners(&format!("-i web.yaml --manager kubectl-set -o json {flags}")).object();
        ["class", "description"].map(|key| text(&shown["managers"][0][key]))
    };
    assert_eq!(described(""), ["controller", "our release bot"]);
    assert_eq!(described("--class kubectl-set=controller"), ["controller", "our release bot"]);
    assert_eq!(described("--class kubectl-set=manual"), ["manual", "by hand: kubectl set"]);
    assert_eq!(described("--class kubectl-set=unknown"), ["unknown", "unknown (--class)"]);

    for command in ["-i web.yaml", "scan -i web.yaml", "why -i web.yaml image", "__complete -i web.yaml --manager ''"] {
        home.owners(command).says("our release bot");
    }
    home.owners("drift -i web.yaml").never_says("DEBUG");
}

#[test]
fn the_flag_wins_over_the_variable_and_printed_commands_repeat_it() {
    let home = home_with("not: valid");
    let file = home.write("our team.yaml", FIRST_FORMAT);
    let next = format!("kubectl owners drift deployment.apps/web -n default '--config={}'", file.display());
    home.owners("scan -i web.yaml --config 'our team.yaml'").exits(1).says(&next);
}

#[test]
fn a_mistake_is_an_error_with_its_file_and_line() {
    let table = [
        ("managers: []\nacept: []", r#"line 2, column 1: unknown key "acept" hint: the nearest is "accept""#),
        ("accept:\n- reason: r\n  feild: a", r#"line 3, column 3: unknown key "feild" hint: the nearest is "field""#),
        ("accept:\n- reason: r\n- name: a", "line 3: this rule has no reason"),
        ("accept:\n- reason: r\n  field:", "line 3: field is empty"),
        ("accept:\n- reason: ' '", "line 2: reason is empty"),
        ("accept:\n- reason: r\n  name: [a, b]", "line 3: name has to be text, and is a list"),
        ("accept:\n- reason: r\n  namespace: true", "line 3: namespace has to be text, and is true or false"),
        ("accept:\n- reason: r\n  until: 2027-02-30", "line 3: until is not a date"),
        ("accept:\n- reason: r\n  until: 01/02/2027", "line 3: until is not a date"),
        ("accept:\n- reason: r\n  until: 2027-01-15T10:00:00", "line 3: until is not a date"),
        ("accept:\n- reason: r\n  until:", "line 3: until is not a date"),
        ("accept:\n- reason: r\n  name: a\n  name: b", "line 4, column 3: duplicate mapping key `name`"),
        ("\naccept: {reason: r}", "line 2, column 9: this has to be a list"),
        ("accept:\n- web", "line 2, column 3: this has to be a map"),
        ("- reason: r", "line 1, column 1: this has to be a map"),
        ("accept: []\n---\naccept: []", "line 3: a second document"),
        ("managers:\n- name: a\n  class: controler", r#"line 3: unknown class "controler" hint: the nearest is "cont"#),
        ("managers:\n- name: a", "line 2: this manager has no class"),
        ("managers:\n- class: manual", "line 2: this manager has no name"),
        ("managers:\n- name: *-bot", "line 2, column"),
    ];
    for (config, error) in table {
        let outcome = home_with(config).owners("drift -i web.yaml -o json").exits(2);
        assert_eq!(outcome.says(&format!("config team.yaml: {error}")).json()["objects"], json!([]));
    }

    home_with(b"accept:\n- reason: caf\xe9").owners("-i web.yaml").exits(2).says("line 2: the text is not UTF-8");
    home_with(" ".repeat(1 << 21)).owners("-i web.yaml").exits(2).says("limit of 1 MiB");
    home_with("").owners("-i web.yaml --config gone").exits(2).says("config gone: cannot be read");
    for nothing in ["", "# later\n", "accept:\n# - reason: r\n"] {
        home_with(nothing).owners("drift -i web.yaml").exits(1);
    }
}

#[test]
fn a_rule_for_what_is_unseen_must_say_what_it_accepts() {
    let faults = [
        ("{reason: r}", "does not say what may go unseen"),
        ("{what: helm, reason: r}", r#"the nearest is "helm-release""#),
        ("{what: baseline}", "has no reason"),
        ("{what: objects, reason: r}", "names no kind"),
        ("{what: objects, kind: [], reason: r}", "kind is empty"),
        ("{what: objects, kind: [secrets, 1], reason: r}", "kind has to be text"),
        ("{what: objects, kind: secrets, name: a, reason: r}", "has no names to match"),
        ("{what: baseline, field: .spec, reason: r}", r#"unknown key "field""#),
    ];
    for (rule, complaint) in faults {
        home_with(format!("acceptUnseen:\n- {rule}\n"))
            .owners("drift -i web.yaml")
            .exits(2)
            .says("line 2")
            .says(complaint);
    }
}
