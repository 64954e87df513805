//! A printed command carries the connection flags that were typed. `printed_commands_live.rs` runs it against a server.

use std::net::TcpListener;

use crate::support::saved::SavedObject;
use crate::support::*;

/// The first command in the output that starts with `start`, as a user would copy it.
#[track_caller]
pub fn printed_command(outcome: &Outcome, start: &str) -> String {
    let all = format!("{}{}", outcome.stdout, outcome.stderr);
    let piece = all.split(['\n', '`']).find(|piece| piece.contains(start));
    let piece = piece.unwrap_or_else(|| panic!("no `{start}` in:\n{all}"));
    piece[piece.find("KUBECONFIG=").or(piece.find(start)).unwrap()..].into()
}

/// Stands in for kubectl, and prints the words that it is given.
const RECORDER: &str = r#"kubectl() { printf '%s\n' "$@"; }"#;

fn home_with_a_hand_edit() -> Home {
    let manifest = yaml("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}, data: {k: '1'}}");
    let mut edited = manifest.clone();
    edited["data"]["extra"] = "2".into();
    let live = SavedObject::new(edited).applied_by("ci", &["data k"]).updated_by("ci", &["data extra"]);

    let home = Home::new();
    home.write("live.json", live.to_string());
    home.write("manifest.json", manifest.to_string().replace(r#""k":"1""#, r#""extra":"3","k":"1""#));
    home
}

/// Each way to be given a command for that object, and its exit code.
const ADVISERS: [(&str, i32); 4] = [
    ("scan -i live.json", 1),
    ("why -i live.json .data.extra", 0),
    ("plan -i live.json -f manifest.json --field-manager ci", 1),
    ("fix -i live.json", 0),
];

#[test]
fn every_command_about_a_saved_object_has_every_flag_that_was_typed() {
    let home = home_with_a_hand_edit();
    let folder = home.sh("pwd -P").stdout;
    let typed = "--kubeconfig 'my config' --context \"it's\" --cluster c --user u -s https://name:word@127.0.0.1:1 \
                 --tls-server-name api --certificate-authority ca --client-certificate crt --client-key key \
                 --insecure-skip-tls-verify --as '$me' --as-uid 7 --as-group 'a b' --as-group c";
    let expected = [
        "--kubeconfig=HERE/my config",
        "--context=it's",
        "--cluster=c",
        "--user=u",
        "--server=https://127.0.0.1:1",
        "--tls-server-name=api",
        "--certificate-authority=HERE/ca",
        "--client-certificate=HERE/crt",
        "--client-key=HERE/key",
        "--insecure-skip-tls-verify=true",
        "--as=$me",
        "--as-uid=7",
        "--as-group=a b",
        "--as-group=c",
    ];

    let advice =
        |(adviser, code)| printed_command(&home.owners(&format!("{adviser} {typed}")).exits(code), "kubectl owners");
    let script = home.owners(&format!("fix -i live.json --transfer ci --to new {typed}")).exits(0).stdout;
    for command in ADVISERS.map(advice).into_iter().chain([script]) {
        let received = home.sh(&format!("{RECORDER}\n{command}")).exits(0).stdout.replace(folder.trim(), "HERE");
        for flag in expected {
            assert!(received.lines().any(|word| word == flag), "{command}\nlacks {flag}");
        }
    }
}

#[test]
fn a_token_is_asked_for_again_and_never_printed() {
    let home = home_with_a_hand_edit();
    for (adviser, code) in ADVISERS {
        home.owners(&format!("{adviser} --token hunter2 -o json")).exits(code).says("TOKEN").never_says("hunter2");

        let advice = home.owners(&format!("{adviser} --token hunter2")).exits(code).never_says("hunter2");
        let command = printed_command(&advice, "kubectl owners");
        home.sh(&format!("{RECORDER}; TOKEN='a b'; {command}")).exits(0).says("--token=a b");

        let without_token = home.sh(&format!("{RECORDER}; {command}"));
        assert!(without_token.code != 0 && without_token.stdout.is_empty(), "{command} ran with no token");
    }
}

#[test]
fn the_hint_for_a_failed_connection_names_the_context_that_failed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));

    let home = Home::new();
    let cluster = format!("{{name: c, cluster: {{server: '{server}', insecure-skip-tls-verify: true}}}}");
    home.write("other", format!("{{clusters: [{cluster}], contexts: [{{name: far, context: {{cluster: c}}}}]}}"));

    for command in ["cm", "drift cm", "why cm/a .data", "scan", "watch cm", "fix cm/a"] {
        let failure = home.owners(&format!("{command} --kubeconfig other --context far --token hunter2")).exits(2);
        let hint = printed_command(&failure, "kubectl config view");
        assert!(hint.contains("/other --context=far") && !hint.contains("hunter2"), "{command}: {hint}");
    }
}
