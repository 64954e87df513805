//! kuberc's policy decides whether a kubeconfig's credential plugin runs.

use serde_json::{Value, json};

use crate::support::mock::{FOR_LOOPBACK, Mock, certificate, discovery, ok};
use crate::support::*;

const PLUGIN_API: &str = "client.authentication.k8s.io/v1beta1";
const DENY_ALL: &str = "credentialPluginPolicy: DenyAll";

/// A home with the plugin `login` in two folders. Only `bin` is on PATH.
struct PluginUser {
    home: Home,
    server: Mock,
}

impl PluginUser {
    fn new() -> Self {
        let home = Home::new();
        let answer = json!({"apiVersion": PLUGIN_API, "kind": "ExecCredential", "status": {"token": "t"}});
        for folder in ["bin", "other"] {
            home.write(
                &format!("{folder}/login"),
                format!("#!/bin/sh\necho {folder} >\"$HOME/ran\"\necho '{answer}'\n"),
            );
        }
        home.sh("chmod +x */login").exits(0);

        certificate(&home, "server", FOR_LOOPBACK);
        let server = Mock::https(&home, "server", |request| {
            discovery(request).or_else(|| ok(json!({"metadata": {"name": "a"}})))
        });

        let user = Self { home, server };
        user.use_plugin("login", json!([]));
        user
    }

    fn use_plugin(&self, command: &str, variables: Value) {
        let server = format!("https://127.0.0.1:{}", self.server.port);
        let config = json!({
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": server, "certificate-authority": "server.crt"}}],
            "users": [{"name": "a", "user": {"exec": {"apiVersion": PLUGIN_API, "command": command, "env": variables}}}],
        });
        self.home.write("kubeconfig", config.to_string());
    }

    fn prefer(&self, file: &str, fields: &str) {
        let fields = fields.replace("HOME", &self.home.path("").display().to_string());
        self.home.write(file, format!("apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n{fields}\n"));
    }

    fn get(&self, variables: &str, flags: &str) -> Outcome {
        self.home.sh(&format!("rm -f ran; PATH=$HOME/bin:$PATH {variables} kubectl-owners cm a {flags}"))
    }

    /// The folder of the plugin that the last command ran.
    fn ran(&self) -> Option<String> {
        std::fs::read_to_string(self.home.path("ran")).ok().map(|text| text.trim().into())
    }

    #[track_caller]
    fn is_let_in(&self, variables: &str, flags: &str) -> Outcome {
        let outcome = self.get(variables, flags).exits(0);
        assert!(self.ran().is_some());
        outcome
    }

    #[track_caller]
    fn is_refused(&self, variables: &str, flags: &str) -> Outcome {
        let outcome = self.get(variables, flags).exits(2);
        assert_eq!(self.ran(), None);
        outcome
    }
}

fn allowlist(entry: &str) -> String {
    format!("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{{name: unrelated}}, {{{entry}}}]")
}

#[test]
fn deny_all_stops_a_plugin_and_no_other_credential() {
    let user = PluginUser::new();
    user.is_let_in("", "");

    user.prefer(".kube/kuberc", DENY_ALL);
    user.is_refused("", "").says("login is not allowed").says("DenyAll");
    user.get("", "--token t").exits(0);
}

#[test]
fn the_file_is_the_flags_or_the_variables_or_the_default_unless_it_is_off() {
    let user = PluginUser::new();
    user.prefer(".kube/kuberc", DENY_ALL);
    user.prefer("deny", DENY_ALL);
    user.prefer("allow", "credentialPluginPolicy: AllowAll");

    user.is_let_in("KUBERC=allow", "");
    user.is_let_in("KUBERC=deny", "--kuberc allow");
    user.is_refused("KUBERC=allow", "--kuberc deny");
    user.is_let_in("KUBERC=off", "");
    user.is_let_in("KUBECTL_KUBERC=false", "");
    user.is_refused("KUBERC=off", "--kuberc allow").says("cannot be combined");
}

#[test]
fn an_unreadable_file_is_an_error_if_it_was_named_and_otherwise_a_warning() {
    let user = PluginUser::new();
    user.is_refused("KUBERC=missing", "").says("kuberc missing: cannot be read");

    user.home.write(".kube/kuberc", "kind: Other");
    user.is_refused("", "--kuberc .kube/kuberc").says("is not a valid Preference");
    user.is_let_in("", "").says("Warning: kuberc");
}

#[test]
fn an_entry_allows_the_same_command_or_the_same_file() {
    let user = PluginUser::new();
    let table = [
        ("login", "name: login", true),
        ("login", "command: login", true),
        ("login", "name: HOMEbin/login", true),
        ("./bin/login", "name: login", true),
        ("bin/../other/login", "name: HOMEother/login", true),
        ("other/login", "name: login", false),
        ("login", "name: HOMEother/login", false),
        ("login", "name: log", false),
    ];

    for (command, entry, is_allowed) in table {
        user.use_plugin(command, json!([]));
        user.prefer(".kube/kuberc", &allowlist(entry));
        let outcome = user.get("", "");
        assert_eq!(user.ran().is_some(), is_allowed, "{command} under {entry}: {}", outcome.stderr);
    }
}

#[test]
fn the_path_that_a_kubeconfig_sets_does_not_choose_the_plugin() {
    let user = PluginUser::new();
    user.use_plugin("login", json!([{"name": "PATH", "value": user.home.path("other")}]));
    user.prefer(".kube/kuberc", &allowlist("name: login"));

    user.is_let_in("", "");
    assert_eq!(user.ran().unwrap(), "bin");
}

#[test]
fn a_policy_that_makes_no_sense_is_an_error() {
    let user = PluginUser::new();
    let table = [
        ("credentialPluginPolicy: denyall".into(), "is not a credentialPluginPolicy"),
        ("credentialPluginPolicy: Allowlist".into(), "missing or empty"),
        ("credentialPluginAllowlist: [{name: login}]".into(), "needs `credentialPluginPolicy: Allowlist`"),
        (allowlist(""), "names no plugin"),
        (allowlist("name: login, command: other"), "a name and another command"),
    ];

    for (fields, message) in table {
        user.prefer(".kube/kuberc", &fields);
        user.is_refused("", "").says(message);
    }
}
