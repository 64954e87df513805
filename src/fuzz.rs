//! The fuzz targets: properties of our own parsers that must hold for any input. `scripts/fuzz` drives them with
//! libFuzzer, and the seeded tests at the end of this file run them in every `cargo test`.

use serde_json::{Value, json};

use crate::commands::drift::{Baseline, Drift, DriftOptions};
use crate::commands::plan::{NextAutoscaler, Plan};
use crate::commands::scan::{FindingFilter, ObjectScan, ScanReport};
use crate::commands::watch;
use crate::commands::why::conflict_error;
use crate::deployers::{ClientOptions, Method, TOOLS};
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::ownership::{Ownership, TypedObject};
use crate::model::path::{Element, Path};
use crate::model::quantity::Quantity;
use crate::model::selector::{Candidate, Match, Selector};
use crate::model::value::is_unsafe_char;
use crate::output::report::Report;
use crate::output::{FormatName, PathStyle, TextOptions};
use crate::redact::Secrets;
use crate::report::{ClusterFlags, ReportBuilder, ownership_notes};
use crate::run::filter::Filter;
use crate::run::no_side_reads::{NoRecords, NoSideReads};
use crate::store::files;

/// Feeds `bytes` to the named parser, and panics if a property does not hold.
pub fn run(parser: &str, bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    match parser {
        "fields" => {
            if let Some(set) = serde_json::from_slice(bytes).ok().and_then(|value| FieldSet::decode(value).ok()) {
                assert_eq!(FieldSet::decode(set.encode()), Ok(set));
            }
        }
        "paths" => paths(&text),
        "quantities" => assert!(Quantity::parse(&text).is_none_or(|amount| amount.is_stored_as(amount.rounded_up(-3)))),
        "errors" => {
            for conflict in conflict_error::paths(&text) {
                assert!(conflict.path.starts_with('.') && !conflict.path.contains('\n'));
            }
        }
        "files" => {
            for object in files::objects("file", bytes) {
                object.map_or_else(|problem| assert!(problem.message.starts_with("file")), analyse);
            }
        }
        _ => panic!("no parser is called {parser}"),
    }
}

/// Uses the text as a selector, which must not panic. Then uses it as a name in a path, whose text must select that
/// path.
fn paths(text: &str) {
    let mut path = Path::of(&["spec", text]);
    path.extend([Element::key([(text.into(), json!(text)), ("port".into(), json!(80))]), Element::value(json!(text))]);
    let atomic = json!({"a": [{"b": 1}]});
    let candidate = Candidate { path: &path, atomic: Some(&atomic), root: &Value::Null };
    Selector::new(text).match_path(candidate);
    assert_eq!(Selector::new(&path.to_string()).match_path(candidate), Match::Full);
}

/// Any object that the reader accepts must pass through every analysis without a panic, and print no unsafe character.
fn analyse(object: Object) {
    let (no_side_reads, cluster_flags) = (NoSideReads::new(&object, None), ClusterFlags::default());
    let typed = TypedObject::new(object.into());
    let (tree, object) = (Ownership::of(&typed), &typed.object);
    let builder =
        ReportBuilder::new(object, Vec::new(), Secrets::Hidden, &cluster_flags).with_path_style(PathStyle::Brief);

    let (baseline, _) = Baseline::choose(object, None, None, &no_side_reads.detection);
    let drift = baseline.as_ref().map(|baseline| {
        let mut drift = Drift::of(&tree, baseline, &DriftOptions::default());
        drift.predict_next_apply(&tree, baseline);
        drift
    });
    let notes = ownership_notes::of_ownership(&typed, &tree);
    let findings = ObjectScan { object, related_objects: &no_side_reads }.findings(&FindingFilter::default());
    let drift = drift.unwrap_or_default();
    let show = || builder.show(&tree, &drift, &notes, &Filter::default(), true);

    let mut reports: Vec<Box<Report>> =
        vec![Box::new(show()), Box::new(builder.report(&[], ScanReport::new(&builder, &findings)))];
    let mut folded = show();
    folded.body.folded = builder.folded_table(&tree, &drift, baseline.as_ref());
    reports.push(Box::new(folded));

    let declared = baseline.and_then(|baseline| Object::new(Value::clone(&*baseline.declared?), None).ok());
    let manifest = declared.unwrap_or_else(|| object.with_state(object.body.clone(), Vec::new()));
    watch::analysis::changes_between(object, &manifest, typed.ty);
    let methods = [Method::ServerSide, Method::ClientSide, Method::Replace];
    for (client, method) in TOOLS.iter().flat_map(|client| methods.map(|method| (client, Some(method)))) {
        let deployer = client.assumed(&ClientOptions { manager: None, method }, object, &NoRecords);
        let plan = Plan::of_update(&manifest, TypedObject::new(object.clone()), &*deployer, &no_side_reads, &|| {
            NextAutoscaler::NotFound
        });
        if let Ok(plan) = plan {
            reports.push(Box::new(builder.plan(&plan, Some(&*deployer))));
        }
    }

    assert_prints_safely(&reports);
}

fn assert_prints_safely(reports: &[Box<Report>]) {
    let options = TextOptions {
        color: false,
        width: Some(60),
        wide: false,
        absolute_times: false,
        now: jiff::Timestamp::UNIX_EPOCH,
    };
    for name in [FormatName::Table, FormatName::Yaml, FormatName::Json, FormatName::Markdown] {
        let format = name.format(options, Secrets::Hidden);
        let chunks = reports.iter().map(|report| format.render(report));
        let printed: String = chunks.flat_map(|chunk| [chunk.text, chunk.deferred]).collect();
        assert!(!printed.contains(|c| c != '\n' && is_unsafe_char(c)));
    }
}

#[test]
fn damaged_input_breaks_no_parser() {
    let samples: [(&str, &[u8]); 8] = [
        ("fields", br#"{"f:a": {".": {}, "k:{\"n\":1}": {"f:b": {}}, "v:\"x\"": {}, "i:1": {}, "x:y": {}}}"#),
        ("paths", br#".spec.containers[name="app"].ports[port=80,protocol='TCP']["a.b"]"#),
        ("quantities", b"-99999999999999999999.99999999Ei"),
        ("errors", br#"conflicts with \"a\" using v1:\n- .a[b=\"c\"].d\n- .e"#),
        ("files", include_bytes!("../sample/web.yaml")),
        ("files", include_bytes!("../tests/objects/widget-odd-keys.json")),
        ("files", br#"{"items": [{"metadata": {"name": "a\""}}], "kind": "AList", "apiVersion": "v1"}"#),
        ("files", b"  kind: List\n  items:\n  - &a {apiVersion: v1, kind: A, metadata: {name: a}}\n  - <<: *a\n    b: |\n      c\n  ---\n"),
    ];
    crate::model::arbitrary::check(300, |rng| {
        samples.iter().for_each(|(parser, sample)| run(parser, &crate::model::arbitrary::damaged(rng, sample)));
    });
}

/// Damaged bytes seldom parse, so this damages the values: of the object, its entries and its last-applied.
#[test]
fn values_of_the_wrong_type_break_no_analysis() {
    use crate::model::arbitrary::{check, reshape};
    use crate::model::object::LAST_APPLIED;
    let samples = [
        include_str!("../tests/objects/deploy-csa-normalised.json"),
        include_str!("../tests/objects/secret-stringdata-csa.json"),
        include_str!("../tests/objects/hpa-read-as-v2.json"),
        include_str!("../tests/objects/service-default-keys.json"),
    ];
    check(600, |rng| {
        let mut object: Value = serde_json::from_str(samples[rng.usize(..samples.len())]).unwrap();
        let annotation = &mut object["metadata"]["annotations"][LAST_APPLIED];
        let mut declared = serde_json::from_str(annotation.as_str().unwrap_or("null")).unwrap();
        reshape(rng, &mut declared);
        *annotation = declared.to_string().into();
        (0..2).for_each(|_| reshape(rng, &mut object));
        run("files", object.to_string().as_bytes());
    });
}
