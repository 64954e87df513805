//! Kubeconfigs and flags, each run through real kubectl and through us.

use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::*;

/// Half-filled entries that are not in use, as tools and people leave them.
const UNTIDY: &str = "\
kind: Config
kind: Config
extensions: [{name: x}]
contexts: [{name: b, context: {namespace: x}}, {name: c}]
users:
- {user: {token: x}}
- {name: b, user: {auth-provider: {name: oidc, config: null}}}
- {name: c, user: {exec: {command: x, interactiveMode: '', env: [{name: A, value: null}]}}}
";

/// What a credential plugin's script runs to print its answer.
const ANSWER: &str = "printf %s \"$ANSWER\"";

struct Bench {
    lab: Lab,
    server: String,
}

impl Bench {
    fn new(name: &str) -> Self {
        let lab = Lab::new(name);
        lab.csa(&config_map("probe", json!({"a": "1"})));
        lab.sh(&format!(
            "mkdir conf && cp {0}/certs/apiserver.crt conf/ca.crt && cp {0}/client-ca.* .",
            lab.cluster.display()
        ))
        .exits(0);
        Self { server: format!("https://127.0.0.1:{}", lab.port()), lab }
    }

    /// `cluster` is laid over a working one. Paths are relative to the kubeconfig's own folder.
    fn configure(&self, cluster: Value, user: Value) {
        let mut full = json!({"server": self.server, "certificate-authority": "ca.crt"});
        full.as_object_mut().unwrap().extend(cluster.as_object().unwrap().clone());
        full.as_object_mut().unwrap().retain(|_, value| !value.is_null());

        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "x",
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u", "namespace": self.lab.namespace}}],
            "clusters": [{"name": "c", "cluster": full}],
            "users": [{"name": "u", "user": user}, {"name": "admin", "user": admin()}],
        });
        self.lab.write("conf/config", serde_saphyr::to_string(&config).unwrap());
    }

    /// The plugin notes each run in the file `runs`, and then runs `script`.
    fn configure_plugin(&self, script: &str, status: Value, interactive_mode: &str) {
        let version = "client.authentication.k8s.io/v1";
        let answer = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
        let plugin = json!({
            "apiVersion": version,
            "command": "sh",
            "args": ["-c", format!("echo \"$KUBERNETES_EXEC_INFO\" >>runs; {script}")],
            "env": [{"name": "ANSWER", "value": answer.to_string()}],
            "interactiveMode": interactive_mode,
            "provideClusterInfo": true,
        });
        self.configure(json!({}), json!({"exec": plugin}));
    }

    /// `line` has `GET` where the command goes. Returns our outcome.
    #[track_caller]
    fn agree(&self, line: &str, works: bool) -> Outcome {
        let theirs = self.get_probe(line, "kubectl get --request-timeout 20s");
        let ours = self.get_probe(line, "kubectl-owners");

        let case = format!("{line}\n{}", self.read("conf/config"));
        assert_eq!(theirs.code == 0, works, "kubectl: {case}\n{}", theirs.stderr);
        assert_eq!(ours.code, if works { 0 } else { 2 }, "{case}\n{}", ours.stderr);
        ours.never_says("admin-token")
    }

    fn get_probe(&self, line: &str, command: &str) -> Outcome {
        self.lab.sh(&format!("export KUBECONFIG=conf/config; {} cm probe", line.replace("GET", command)))
    }

    /// With and without extensions, which makes it X.509 v3 or v1.
    fn issue_certificates(&self) {
        let request = "openssl req -newkey rsa:2048 -nodes -subj /O=system:masters/CN=holder -keyout conf/client.key -out client.csr";
        let sign = "openssl x509 -req -in client.csr -CA client-ca.crt -CAkey client-ca.key -set_serial 1";
        self.lab.write("extensions", "extendedKeyUsage=clientAuth");
        self.lab
            .sh(&format!("{request} && {sign} -out conf/v1.crt && {sign} -extfile extensions -out conf/v3.crt"))
            .exits(0);
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.lab.path(file)).unwrap()
    }

    fn inline(&self, file: &str) -> String {
        STANDARD.encode(self.read(file))
    }
}

fn admin() -> Value {
    json!({"token": "admin-token"})
}

#[test]
#[ignore = "live: run scripts/test"]
fn kubeconfigs_are_found_and_merged_as_in_kubectl() {
    let bench = Bench::new("kubeconfigs");
    bench.configure(json!({}), admin());
    bench.lab.write("conf/blank", "current-context: \"\"\n");
    bench.lab.write("conf/empty", "");
    bench.lab.write("conf/untidy", UNTIDY);

    let flags_alone = format!("-s {} --token admin-token --certificate-authority conf/ca.crt", bench.server);
    let table = [
        ("GET", true),
        ("KUBECONFIG=missing:conf/blank::conf/config GET", true),
        ("KUBECONFIG=conf/empty:conf/untidy:conf/config GET", true),
        ("KUBECONFIG=missing GET --kubeconfig conf/config", true),
        (&format!("KUBECONFIG=missing GET {flags_alone} -n kubeconfigs"), true),
        ("GET --disable-compression", true),
        ("GET --kubeconfig missing", false),
        ("GET --kuberc missing", false),
        ("GET --context typo", false),
        ("GET --cluster typo", false),
        ("GET --user typo", false),
    ];
    for (line, works) in table {
        bench.agree(line, works);
    }

    bench.configure(json!({}), json!({"token": "wrong"}));
    bench.lab.sh("kubectl owners --kubeconfig conf/config drift --user admin cm probe").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn users_and_their_flags_have_the_outcome_that_they_have_in_kubectl() {
    let bench = Bench::new("users");
    bench.issue_certificates();
    bench.lab.write("conf/token", "admin-token\n");

    let wrong = json!({"token": "wrong"});
    let blank_tokens =
        json!({"token": "", "tokenFile": "", "client-certificate": "v3.crt", "client-key": "client.key"});
    let inline = json!({"client-certificate-data": bench.inline("conf/v1.crt"), "client-key-data": bench.inline("conf/client.key")});
    let table = [
        (&wrong, "GET", false),
        (&wrong, "GET --user admin --cluster c --context x", true),
        (&wrong, "GET --token admin-token", true),
        (&wrong, "GET --client-certificate conf/v1.crt --client-key conf/client.key", true),
        (&json!({"token": "wrong", "tokenFile": "token"}), "GET", true),
        (&blank_tokens, "GET", true),
        (&inline, "GET", true),
        (&json!({"client-certificate": "v3.crt"}), "GET", false),
        (&admin(), "GET --as viewer", false),
        (&admin(), "GET --as viewer --as-uid 7 --as-group a --as-group system:masters", true),
        (&json!({"token": "admin-token", "as": "viewer"}), "GET", false),
    ];
    for (user, line, works) in table {
        bench.configure(json!({}), user.clone());
        bench.agree(line, works);
    }

    // Unlike in kubectl 1.34, an explicit token also wins over a token file.
    bench.configure(json!({}), json!({"tokenFile": "token"}));
    bench.lab.owners("--kubeconfig conf/config --token viewer-token cm probe").exits(2).says("User \"viewer\" cannot");
}

#[test]
#[ignore = "live: run scripts/test"]
fn the_server_learns_the_impersonated_users_extra_information() {
    let bench = Bench::new("extras");
    let user = json!({"token": "admin-token", "as-user-extra": {"kept": ["1"], "scope": ["old"]}});
    bench.configure(json!({}), user);

    let flags = "--as ana --as-group system:masters --as-user-extra scope=a --as-user-extra scope=b";
    bench.lab.owners(&format!("--kubeconfig conf/config {flags} cm probe")).exits(0);

    let expected = json!({"kept": ["1"], "scope": ["a", "b"]});
    eventually("the request is audited", || {
        bench.lab.audited_requests().iter().any(|event| event["impersonatedUser"]["extra"] == expected)
    });
}

#[test]
#[ignore = "live: run scripts/test"]
fn clusters_and_their_flags_have_the_outcome_that_they_have_in_kubectl() {
    let bench = Bench::new("authorities");
    let server = &bench.server;
    mock::certificate(&bench.lab, "stranger", "");

    let no_ca = json!({"certificate-authority": null});
    let stranger = json!({"certificate-authority": "../stranger.crt"});
    let inline = json!({"certificate-authority": null, "certificate-authority-data": bench.inline("conf/ca.crt")});
    let insecure = json!({"certificate-authority": null, "insecure-skip-tls-verify": true});
    let misnamed = json!({"tls-server-name": "wrong.test"});
    let table = [
        (&inline, "GET", true),
        (&json!({"certificate-authority-data": bench.inline("conf/ca.crt")}), "GET", false),
        (&no_ca, "GET", false),
        (&no_ca, "SSL_CERT_FILE=conf/ca.crt GET", true),
        (&no_ca, "SSL_CERT_FILE=missing SSL_CERT_DIR=missing GET --insecure-skip-tls-verify", true),
        (&stranger, "GET", false),
        (&stranger, "GET --insecure-skip-tls-verify=true", true),
        (&stranger, "GET --certificate-authority conf/ca.crt", true),
        (&insecure, "GET --certificate-authority stranger.crt", false),
        (&json!({"insecure-skip-tls-verify": true}), "GET", false),
        (&misnamed, "GET", false),
        (&misnamed, "GET --tls-server-name kubernetes", true),
        (&misnamed, &format!("GET -s {server}"), true),
        (&json!({"server": format!("{server}/")}), "GET --chunk-size 0 -v 6", true),
        (&json!({"server": server.trim_start_matches("https://")}), "GET", false),
    ];
    for (cluster, line, works) in table {
        bench.configure(cluster.clone(), admin());
        bench.agree(line, works);
    }
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_credential_plugin_runs_once_and_is_told_of_the_cluster() {
    let bench = Bench::new("plugins");
    bench.issue_certificates();

    let lasting_token = json!({"token": "admin-token", "expirationTimestamp": "2999-01-01T00:00:00Z"});
    let certificate =
        json!({"clientCertificateData": bench.read("conf/v3.crt"), "clientKeyData": bench.read("conf/client.key")});
    for status in [admin(), lasting_token, certificate] {
        bench.configure_plugin(ANSWER, status, "IfAvailable");
        bench.agree("rm -f runs; GET --cache-dir $(mktemp -dp .)", true);

        let request: Value = serde_json::from_str(&bench.read("runs")).expect("one run");
        assert_eq!(request["spec"]["interactive"], false);
        assert_eq!(request["spec"]["cluster"]["server"], bench.server);
    }

    // A token that the server has stopped accepting is replaced once.
    let stale_at_first = format!("if [ -e asked ]; then {ANSWER}; else touch asked; {ANSWER} | sed s/admin/old/; fi");
    bench.configure_plugin(&stale_at_first, admin(), "Never");
    bench.lab.owners("--kubeconfig conf/config cm probe").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_credential_plugin_that_fails_is_explained_and_its_output_is_never_shown() {
    let bench = Bench::new("failing-plugins");
    bench.configure_plugin(ANSWER, admin(), "Always");
    bench.agree("GET", false).says("needs a terminal");

    bench.configure_plugin(&format!("{ANSWER}; echo please log in >&2; exit 1"), admin(), "Never");
    bench.agree("GET", false).says("please log in");
    bench.agree("GET --token admin-token", true);
    bench.lab.sh("rm runs; kubectl-owners --kubeconfig conf/config cm a b c d").exits(2);
    assert_eq!(bench.read("runs").lines().count(), 1, "a plugin that fails is not run for each request");

    bench.configure_plugin("echo admin-token", admin(), "Never");
    bench.agree("GET", false).says("not an ExecCredential");

    let missing = json!({
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": "no-such-plugin",
        "installHint": "get it from\nthe wiki",
    });
    bench.configure(json!({}), json!({"exec": missing}));
    bench.agree("GET", false).says("get it from the wiki");
}

#[test]
#[ignore = "live: run scripts/test"]
fn proxies_work_as_in_kubectl() {
    let bench = Bench::new("proxies");
    let proxy = format!("user:p%40ss@127.0.0.1:{}", proxy::start(bench.lab.port()));
    // Nothing listens on this port, so only the proxy can make it work.
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for scheme in ["http", "socks5"] {
        bench.configure(
            json!({"server": format!("https://{closed}"), "proxy-url": format!("{scheme}://{proxy}")}),
            admin(),
        );
        bench.agree("NO_PROXY='*' GET", true);
    }
    bench.configure(json!({"proxy-url": format!("http://{}", proxy.replace("p%40ss", "hunter2"))}), admin());
    bench.agree("GET", false).says("proxy").never_says("hunter2");
    bench.configure(json!({}), admin());
    bench.agree(&format!("HTTPS_PROXY=http://{closed} GET"), true);
    // Only the proxy is ever asked for this name.
    bench.configure(json!({"server": "https://api.cluster.invalid", "tls-server-name": "kubernetes"}), admin());
    bench.agree(&format!("HTTPS_PROXY={proxy} NO_PROXY=other.invalid, GET"), true);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_path_prefix_works_as_in_kubectl() {
    let bench = Bench::new("prefixes");
    let (authority, server) = (bench.lab.path("conf/ca.crt"), bench.server.clone());
    mock::certificate(&bench.lab, "gateway", mock::FOR_LOOPBACK);
    let gateway = mock::Mock::https(&bench.lab, "gateway", move |request| {
        match request.line.strip_prefix("GET /k8s/clusters/c-1") {
            Some(path) => forward(request, &format!("{server}{path}"), &authority),
            None => mock::reply(404, "", ""),
        }
    });

    let server = format!("https://127.0.0.1:{}/k8s/clusters/c-1", gateway.port);
    bench.configure(json!({"server": server, "certificate-authority": "../gateway.crt"}), admin());
    bench.agree("GET --cache-dir $(mktemp -dp .)", true).says(".data.a");
}

fn forward(request: &mock::Request, url: &str, authority: &Path) -> mock::Reply {
    let mut curl = Command::new("curl");
    curl.args(["-sS", "--noproxy", "*", "--cacert"]).arg(authority).arg(url);
    for header in request.headers.lines().filter(|header| header.starts_with("authorization")) {
        curl.args(["-H", header]);
    }
    mock::reply(200, "Content-Type: application/json\r\n", run(&mut curl, b"").stdout)
}

#[test]
#[ignore = "live: run scripts/test"]
#[cfg(target_os = "linux")]
fn in_a_pod_the_service_account_is_used() {
    let bench = Bench::new("in-pod");
    bench.configure(json!({}), json!({"token": "wrong"}));
    bench.lab.sh("mkdir -p run/secrets/kubernetes.io/serviceaccount && cd run/secrets/*/* && cp ~/conf/ca.crt . && echo admin-token >token && echo in-pod >namespace").exits(0);
    // A private mount namespace puts the files where a pod has them.
    let pod = format!(
        "KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT={} unshare -rm sh -c 'mount --bind run /var/run && exec \"$@\"' -",
        bench.lab.port()
    );
    bench.lab.sh(&format!("KUBECONFIG=missing {pod} kubectl get cm probe")).exits(0);
    bench.lab.sh(&format!("KUBECONFIG=missing {pod} kubectl-owners cm probe")).exits(0).says("in in-pod");
    bench
        .lab
        .write("serverless", "{current-context: c, contexts: [{name: c, context: {cluster: '', namespace: in-pod}}]}");
    bench
        .lab
        .sh(&format!("KUBECONFIG=serverless {pod} kubectl-owners cm probe -o json"))
        .exits(0)
        .never_says(r#""context""#);
    bench.agree(&format!("{pod} GET"), false);
}

#[test]
#[ignore = "live: run scripts/test"]
fn names_that_are_not_ascii_are_impersonated_as_kubectl_does() {
    let bench = Bench::new("accents");
    bench.configure(json!({}), admin());

    let flags = "--as zoë --as-uid ü7 --as-group 運用 --as-group system:masters";
    bench.agree(&format!("GET {flags}"), true);
    bench.agree("GET --as zoë", false).says("User \"zoë\" cannot");
    bench.agree("GET --as \"$(printf 'a\\nb')\"", false).says("Impersonate-User cannot be sent");

    let extra = "--as-user-extra 'example.com/é %=größe'";
    bench.lab.owners(&format!("--kubeconfig conf/config {flags} {extra} cm probe")).exits(0);
    eventually("the request is audited", || {
        bench.lab.audited_requests().iter().map(|event| &event["impersonatedUser"]).any(|user| {
            (&user["username"], &user["uid"], &user["groups"][0]) == (&json!("zoë"), &json!("ü7"), &json!("運用"))
                && user["extra"] == json!({"example.com/é %": ["größe"]})
        })
    });
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_credential_plugin_may_answer_in_yaml() {
    let bench = Bench::new("yaml-plugins");
    let head = "apiVersion: client.authentication.k8s.io/v1\nkind: ExecCredential";
    let answer = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": admin()});
    let table = [
        (format!("---\n{head}\nstatus:\n  token: admin-token\n  expirationTimestamp: 2999-01-01T00:00:00Z\n"), true),
        (format!("{answer:#}").replace("  ", "\t").replace('/', "\\/"), true),
        (format!("{head}beta\nstatus: [admin-token"), false),
        (format!("{head}\nstatus: {{token: admin-token}}").replace("/v1", "/v1beta1"), false),
    ];
    for (printed, works) in table {
        bench.lab.write("answer", printed);
        bench.configure_plugin("cat answer", admin(), "Never");
        bench.agree("GET", works);
    }
}
