//! A printed command reaches the cluster that the run reached, as the same user, wherever it is pasted.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::printed_commands::printed_command;
use crate::support::lab::*;
use crate::support::mock::{self, Mock};
use crate::support::*;

/// A real cluster, and a decoy that stands for another one.
struct Crossroads {
    lab: Lab,
    decoy: Mock,
}

/// A run, its exit code, and how the command that it prints starts.
const ADVISERS: [(&str, i32, &str); 7] = [
    ("scan cm", 1, "kubectl owners fix"),
    ("scan secret", 1, "kubectl owners fix"),
    ("why cm/a .data.extra", 0, "kubectl owners fix"),
    ("plan -f manifest.json --field-manager ci", 1, "kubectl owners fix"),
    ("fix cm/a", 0, "kubectl owners fix"),
    ("cm/missing", 2, "kubectl get configmaps"),
    ("zzzzzzzz", 2, "kubectl api-resources"),
];

impl Crossroads {
    /// The kubeconfig `both` has the decoy as its current context. In `decoy`, every name leads to it.
    fn new(namespace: &str) -> Self {
        let lab = Lab::new(namespace);
        lab.ssa("ci", &config_map("a", json!({"k": "1"})));
        lab.kubectl(r#"patch cm a --field-manager ci -p '{"data": {"extra": "2"}}'"#);
        lab.write("manifest.json", config_map("a", json!({"k": "1", "extra": "3"})).to_string());
        lab.csa(&secret("a", json!({"word": "x"})));

        let decoy = Mock::http(|_| mock::reply(404, "", ""));
        let decoy_cluster = json!({"server": format!("http://127.0.0.1:{}", decoy.port)});
        let mut config = yaml(&std::fs::read_to_string(lab.path("kubeconfig")).unwrap());
        add(&mut config["clusters"], json!({"name": "decoy", "cluster": decoy_cluster}));
        add(&mut config["users"], json!({"name": "nobody", "user": {}}));
        let context = json!({"cluster": "decoy", "user": "nobody", "namespace": namespace});
        add(&mut config["contexts"], json!({"name": "decoy", "context": context}));
        config["current-context"] = "decoy".into();
        lab.write("both", config.to_string());

        config["clusters"][0]["cluster"] = decoy_cluster;
        lab.write("decoy", config.to_string());
        lab.sh(&format!("mkdir elsewhere && cp {0}/certs/apiserver.crt {0}/client-ca.* .", lab.cluster.display()))
            .exits(0);
        Self { lab, decoy }
    }

    fn server(&self) -> String {
        format!("--server https://127.0.0.1:{}", self.lab.port())
    }

    /// `program` is our name, with the variables before it and the connection flags after it.
    fn commands_printed_by(&self, program: &str) -> BTreeSet<String> {
        let advice = |(adviser, code, start): (&str, i32, &str)| {
            let outcome = self.lab.sh(&format!("{program} {adviser}")).exits(code).never_says("bob-token");
            printed_command(&outcome, start)
        };
        ADVISERS.map(advice).into()
    }

    fn script_printed_by(&self, program: &str) -> String {
        let script = self.lab.sh(&format!("{program} fix cm/a --transfer ci --to new")).exits(0).stdout;
        let token = if program.contains("--token") { r#"--token="$TOKEN""# } else { "" };
        format!("sh {} --dry-run=server {token}", self.lab.write("fix.sh", script).display())
    }

    /// Pastes `commands` in another folder, after `setting`. `user` is who the server must then see.
    #[track_caller]
    fn assert_reach_the_cluster(&self, setting: &str, commands: &BTreeSet<String>, user: &str) {
        let earlier = self.callers().len();
        // Without this, a kubectl that has no kubeconfig would try a port that is not ours.
        let fallback = format!("export KUBERNETES_MASTER=http://127.0.0.1:{}", self.decoy.port);

        for command in commands {
            let pasted = self.lab.sh(&format!("{fallback} TOKEN=bob-token; {setting}; cd elsewhere; {command}"));
            assert_eq!(self.decoy.count(""), 0, "{command} went to the other cluster");
            assert_eq!(pasted.code, 0, "{command}\n{}", pasted.stderr);
        }

        eventually("the requests are audited", || self.callers().len() > earlier);
        assert_eq!(self.callers().split_off(earlier).into_iter().collect::<BTreeSet<_>>(), [user.into()].into());
    }

    /// Who made each request in the lab's namespace.
    fn callers(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.lab.cluster.join("audit.log")).unwrap();
        let mark = format!("/namespaces/{}/", self.lab.namespace);
        let events = log.lines().filter(|line| line.contains(&mark)).filter_map(|line| serde_json::from_str(line).ok());

        let caller = |event: Value| match event.get("impersonatedUser") {
            Some(other) => [&event["user"]["username"], &other["username"], &other["uid"]].map(text).join(" "),
            None => text(&event["user"]["username"]),
        };
        events.map(caller).collect()
    }

    #[track_caller]
    fn assert_all_aimed(&self, program: &str, user: &str) {
        let mut commands = self.commands_printed_by(program);
        commands.insert(self.script_printed_by(program));
        for setting in ["export KUBECONFIG=$HOME/decoy", "unset KUBECONFIG"] {
            self.assert_reach_the_cluster(setting, &commands, user);
        }
    }
}

fn add(list: &mut Value, item: Value) {
    list.as_array_mut().unwrap().push(item);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_printed_command_keeps_the_context_cluster_and_user() {
    let crossroads = Crossroads::new("aim-names");
    let impersonation = "--as carol --as-uid 7 --as-group 'night shift' --as-group system:masters";
    let table = [
        ("--context alice", "alice"),
        ("--cluster test --user bob", "bob"),
        (&format!("--context alice {impersonation}"), "alice carol 7"),
    ];
    for (flags, user) in table {
        crossroads.assert_all_aimed(&format!("KUBECONFIG=both kubectl-owners {flags}"), user);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_printed_command_keeps_the_server_and_its_credentials() {
    let crossroads = Crossroads::new("aim-server");
    let request = "openssl req -newkey rsa:2048 -nodes -subj /O=system:masters/CN=holder -keyout client.key";
    let sign = "openssl x509 -req -CA client-ca.crt -CAkey client-ca.key -set_serial 1 -out client.crt";
    crossroads.lab.sh(&format!("{request} | {sign}")).exits(0);

    let trust = "--certificate-authority apiserver.crt --tls-server-name kubernetes";
    let table = [
        (format!("{trust} --client-certificate client.crt --client-key client.key"), "holder"),
        ("--insecure-skip-tls-verify --token bob-token".into(), "bob"),
    ];
    for (flags, user) in table {
        crossroads.assert_all_aimed(&format!("KUBECONFIG=both kubectl-owners {} {flags}", crossroads.server()), user);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_printed_command_keeps_the_kubeconfig_files() {
    let crossroads = Crossroads::new("aim-files");
    crossroads.lab.write("choice", "{apiVersion: v1, kind: Config, current-context: bob}");
    crossroads.lab.sh("cp kubeconfig \"it's mine\"").exits(0);

    let table = [
        ("KUBECONFIG=decoy kubectl-owners --kubeconfig \"it's mine\"", "admin"),
        ("KUBECONFIG=kubeconfig kubectl-owners", "admin"),
        ("KUBECONFIG=\"choice:missing:it's mine\" kubectl-owners", "bob"),
    ];
    for (program, user) in table {
        crossroads.assert_all_aimed(program, user);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_printed_command_names_only_the_file_and_the_context_that_it_needs() {
    let crossroads = Crossroads::new("aim-least");
    let lab = &crossroads.lab;
    lab.sh("kubectl config view --minify --raw >only && echo '{contexts: [{name: other}]}' >unrelated").exits(0);

    let program = "KUBECONFIG=unrelated:only kubectl-owners";
    for command in crossroads.commands_printed_by(program) {
        assert!(
            command.ends_with("/only") && !command.contains("--context") && !command.contains("unrelated"),
            "{command}"
        );
    }
    crossroads.assert_all_aimed(program, "admin");
}

/// A command is for the shell that printed it, so it leaves the usual file unnamed. A script names it.
#[test]
#[ignore = "live: run scripts/test"]
fn a_printed_command_outlasts_a_switch_of_context() {
    let crossroads = Crossroads::new("aim-usual");
    let lab = &crossroads.lab;
    lab.sh("unset KUBECONFIG; mkdir -p .kube && cp both .kube/config && kubectl config use-context alice").exits(0);
    let program = "unset KUBECONFIG; kubectl-owners";
    let (commands, script) = (crossroads.commands_printed_by(program), crossroads.script_printed_by(program));

    lab.sh("cp both .kube/config").exits(0);
    crossroads.assert_reach_the_cluster("unset KUBECONFIG", &commands, "alice");
    crossroads.assert_reach_the_cluster("export KUBECONFIG=$HOME/decoy", &[script].into(), "alice");
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_hint_for_a_refusal_lists_the_rights_of_that_user_in_that_namespace() {
    let lab = Lab::new("aim-refusal");
    lab.grant("get", "limitranges");
    lab.sh("kubectl config set-context viewer --namespace default").exits(0);

    let refusal = lab.owners("cm/a -n aim-refusal --context viewer").exits(2);
    lab.sh(&printed_command(&refusal, "kubectl auth can-i")).exits(0).never_says("*.*").says("limitranges");
}
