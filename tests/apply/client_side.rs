//! Client-side apply, without a cluster.

use serde_json::{Value, json};

use super::support::yaml;
use crate::apply::client_side::{ClientPatch, PatchKind};
use crate::apply::validation::{Rule, ValidationError};
use crate::model::schema::Type;

/// What is shown, then the last manifest, the new one, the live value and the result.
type Row = [&'static str; 5];

/// Where in which kind the values of a table stand.
struct Spot {
    api_version: &'static str,
    kind: &'static str,
    wrap: fn(Value) -> Value,
}

const POD: Spot = Spot { api_version: "v1", kind: "Pod", wrap: |spec| json!({"spec": spec}) };
const METADATA: Spot = Spot { api_version: "v1", kind: "Pod", wrap: |metadata| json!({"metadata": metadata}) };
const ENV: Spot =
    Spot { api_version: "v1", kind: "Pod", wrap: |env| json!({"spec": {"containers": [{"name": "c", "env": env}]}}) };
const PORTS: Spot = Spot { api_version: "v1", kind: "Service", wrap: |ports| json!({"spec": {"ports": ports}}) };

impl Spot {
    fn ty(&self) -> Type<'static> {
        Type::built_in(self.api_version, self.kind)
    }

    fn object(&self, text: &str) -> Value {
        (self.wrap)(yaml(text))
    }

    fn patch(&self, kind: PatchKind, sides: [&str; 3]) -> Result<ClientPatch, ValidationError> {
        let [original, modified, live] = sides.map(|side| self.object(side));
        ClientPatch::three_way(kind, &original, &modified, &live, self.ty())
    }

    fn check(&self, kind: PatchKind, rows: &[Row]) {
        for &[shown, original, modified, live, expected] in rows {
            let patch = self.patch(kind, [original, modified, live]).unwrap();
            assert_eq!(patch.apply_to(&self.object(live), self.ty()), Ok(self.object(expected)), "{shown}");
        }
    }
}

#[test]
fn maps_merge_by_key_in_both_kinds_of_patch() {
    let rows = [
        ["drift is overwritten", "{labels: {a: x}}", "{labels: {a: x}}", "{labels: {a: z}}", "{labels: {a: x}}"],
        ["an addition stays", "{labels: {a: x}}", "{labels: {a: x}}", "{labels: {b: z}}", "{labels: {a: x, b: z}}"],
        ["a dropped map goes whole", "{labels: {a: x}}", "{}", "{labels: {a: x, b: z}}", "{}"],
        [
            "an emptied map keeps additions",
            "{labels: {a: x}}",
            "{labels: {}}",
            "{labels: {a: x, b: z}}",
            "{labels: {b: z}}",
        ],
        ["a new null deletes", "{}", "{labels: null}", "{labels: {b: z}}", "{}"],
    ];

    METADATA.check(PatchKind::Strategic, &rows);
    METADATA.check(PatchKind::Merge, &rows);
}

#[test]
fn the_two_kinds_of_patch_differ_on_old_nulls_and_on_lists() {
    let old_null = ["a null that was there before", "{labels: null}", "{labels: null}", "{labels: {b: z}}"];
    let finalizers = ["finalizers", "{finalizers: [a, b]}", "{finalizers: [c, a]}", "{finalizers: [a, b, z]}"];
    let ends = |[shown, original, modified, live]: [&'static str; 4], result| [shown, original, modified, live, result];

    METADATA.check(PatchKind::Strategic, &[ends(old_null, "{}"), ends(finalizers, "{finalizers: [c, a, z]}")]);
    METADATA.check(PatchKind::Merge, &[ends(old_null, "{labels: {b: z}}"), ends(finalizers, "{finalizers: [c, a]}")]);
}

#[test]
fn keyed_lists_end_up_in_the_servers_order() {
    const AB: &str = "[{name: A}, {name: B}]";
    const AZ: &str = "[{name: A}, {name: Z}]";

    ENV.check(
        PatchKind::Strategic,
        &[
            ["a swap is undone", AB, AB, "[{name: B}, {name: A}]", AB],
            ["a new item overtakes an addition", "[{name: A}]", AB, AZ, "[{name: A}, {name: B}, {name: Z}]"],
            ["unless it replaces one", "[{name: A}]", "[{name: B}]", AZ, "[{name: Z}, {name: B}]"],
            ["an emptied list keeps additions", "[{name: A}]", "[]", AZ, "[{name: Z}]"],
        ],
    );
}

#[test]
fn ports_merge_by_their_number_alone() {
    const TCP: &str = "[{name: tcp, port: 53, protocol: TCP}]";
    const BOTH: &str = "[{name: tcp, port: 53, protocol: TCP}, {name: udp, port: 53, protocol: UDP}]";

    PORTS.check(
        PatchKind::Strategic,
        &[
            ["both stay", BOTH, BOTH, BOTH, BOTH],
            ["a removed one is not put back", BOTH, BOTH, TCP, TCP],
            ["a new one is not added", TCP, BOTH, TCP, TCP],
        ],
    );
}

#[test]
fn each_patch_strategy_is_followed() {
    const EMPTY_DIR: &str = "{volumes: [{name: v, emptyDir: {}}]}";
    const SELECTOR: &str = "{nodeSelector: {a: x}}";
    const TOLERATION: &str = "{tolerations: [{key: a}]}";
    POD.check(
        PatchKind::Strategic,
        &[
            ["retained keys", EMPTY_DIR, EMPTY_DIR, "{volumes: [{name: v, secret: {}}]}", EMPTY_DIR],
            ["an atomic map merges", SELECTOR, SELECTOR, "{nodeSelector: {b: z}}", "{nodeSelector: {a: x, b: z}}"],
            ["a plain list is replaced", TOLERATION, TOLERATION, "{tolerations: [{key: a}, {key: b}]}", TOLERATION],
        ],
    );

    const LABEL: &str = "{matchLabels: {a: x}}";
    let budget =
        Spot { api_version: "policy/v1", kind: "PodDisruptionBudget", wrap: |it| json!({"spec": {"selector": it}}) };
    budget.check(PatchKind::Strategic, &[["a replaced map", LABEL, LABEL, "{matchLabels: {a: x, b: z}}", LABEL]]);
}

#[test]
fn a_patch_has_the_directives_that_the_server_expects() {
    let patch = PORTS.patch(PatchKind::Strategic, ["[{port: 1}]", "[{port: 2}]", "[{port: 1}]"]).unwrap();
    let expected = "{spec: {$setElementOrder/ports: [{port: 2}], ports: [{port: 2}, {port: 1, $patch: delete}]}}";
    assert_eq!(patch.body, yaml(expected));

    assert!(!patch.is_empty());
    assert!(PORTS.patch(PatchKind::Strategic, ["[{port: 1}]"; 3]).unwrap().is_empty());
}

#[test]
fn an_item_without_its_merge_key_is_a_fault() {
    let error = ENV.patch(PatchKind::Strategic, ["[]", "[{value: x}]", "[{name: A}]"]).unwrap_err();

    assert_eq!(error.rule, Rule::MissingMergeKey { key: "name".into() });
    assert_eq!(error.path.to_string(), r#".spec.containers[name="c"].env"#);
}

#[test]
fn a_deletion_inside_an_item_that_is_gone_fails_only_strict_validation() {
    let (modified, live) = ("{containers: [{name: c, env: [{name: A}]}]}", "{containers: [{name: other}]}");
    let original = "{containers: [{name: c, env: [{name: A}, {name: B}]}]}";
    let patch = POD.patch(PatchKind::Strategic, [original, modified, live]).unwrap();

    let lenient = patch.apply_to(&POD.object(live), POD.ty()).unwrap();
    assert_eq!(lenient["spec"]["containers"][0], POD.object(original)["spec"]["containers"][0]);
    assert_eq!(patch.apply_strictly_to(&POD.object(live), POD.ty()).unwrap_err().rule, Rule::StrayDirective);
}

#[test]
fn a_two_way_patch_has_only_what_the_manifest_changed() {
    let patch =
        ClientPatch::two_way_merge(&yaml("{a: 1, b: [1], c: {d: 1, e: 1}}"), &yaml("{a: 1, b: [1, 2], c: {d: 1}}"));

    assert_eq!(patch, ClientPatch { kind: PatchKind::Merge, body: yaml("{b: [1, 2], c: {e: null}}") });
}
