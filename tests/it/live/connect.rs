//! Kubeconfigs and flags, each run through real kubectl and through us.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::*;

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
        let context = json!({"cluster": "c", "user": "u", "namespace": self.lab.namespace});
        let users = json!([{"name": "u", "user": user}, {"name": "admin", "user": {"token": "admin-token"}}]);
        let config = json!({"apiVersion": "v1", "kind": "Config", "current-context": "x", "contexts": [{"name": "x", "context": context}], "clusters": [{"name": "c", "cluster": full}], "users": users});
        self.lab.write("conf/config", serde_saphyr::to_string(&config).unwrap());
    }

    /// `line` has `GET` where the command goes. Returns our outcome.
    #[track_caller]
    fn agree(&self, line: &str, works: bool) -> Outcome {
        let run = |command: &str| {
            self.lab.sh(&format!("export KUBECONFIG=conf/config; {} cm probe", line.replace("GET", command)))
        };
        let (theirs, ours) = (run("kubectl get --request-timeout 20s"), run("kubectl-owners"));
        let config = std::fs::read_to_string(self.lab.path("conf/config")).unwrap();
        assert_eq!(
            (theirs.code == 0, ours.code),
            (works, if works { 0 } else { 2 }),
            "{line}\n{config}\n{}\n{}",
            theirs.stderr,
            ours.stderr
        );
        ours.never_says("admin-token")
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
}

fn admin() -> Value {
    json!({"token": "admin-token"})
}

#[test]
#[ignore = "live: run scripts/test"]
fn kubeconfigs_and_flags_have_the_outcome_that_they_have_in_kubectl() {
    let bench = Bench::new("kubeconfigs");
    let (lab, server, none) = (&bench.lab, &bench.server, json!({}));
    bench.issue_certificates();
    mock::certificate(lab, "stranger", "");
    lab.write("conf/token", "admin-token\n");
    lab.write("conf/blank", "current-context: \"\"\n");
    let inline = |file| STANDARD.encode(bench.read(file));
    let no_ca = json!({"certificate-authority": null});
    let table = [
        (&none, admin(), "GET", true),
        (&none, admin(), "KUBECONFIG=missing:conf/blank::conf/config GET", true),
        (&none, admin(), "KUBECONFIG=missing GET --kubeconfig conf/config", true),
        (&none, admin(), "GET --kubeconfig missing", false),
        (&none, admin(), "GET --context typo", false),
        (&none, admin(), "GET --cluster typo", false),
        (&none, admin(), "GET --user typo", false),
        (&none, json!({"token": "wrong"}), "GET", false),
        (&none, json!({"token": "wrong"}), "GET --user admin --cluster c --context x", true),
        (&none, json!({"token": "wrong", "tokenFile": "token"}), "GET", true),
        (&none, json!({"token": "wrong"}), "GET --token admin-token", true),
        (
            &none,
            json!({"token": "", "tokenFile": "", "client-certificate": "v3.crt", "client-key": "client.key"}),
            "GET",
            true,
        ),
        (
            &none,
            json!({"client-certificate-data": inline("conf/v1.crt"), "client-key-data": inline("conf/client.key")}),
            "GET",
            true,
        ),
        (&none, json!({"client-certificate": "v3.crt"}), "GET", false),
        (&none, json!({"token": "wrong"}), "GET --client-certificate conf/v1.crt --client-key conf/client.key", true),
        (&none, admin(), "GET --as viewer", false),
        (&none, admin(), "GET --as viewer --as-uid 7 --as-group a --as-group system:masters", true),
        (&none, json!({"token": "admin-token", "as": "viewer"}), "GET", false),
        (
            &json!({"certificate-authority": null, "certificate-authority-data": inline("conf/ca.crt")}),
            admin(),
            "GET",
            true,
        ),
        (&json!({"certificate-authority-data": inline("conf/ca.crt")}), admin(), "GET", false),
        (&no_ca, admin(), "GET", false),
        (&no_ca, admin(), "SSL_CERT_FILE=conf/ca.crt GET", true),
        (&no_ca, admin(), "SSL_CERT_FILE=missing SSL_CERT_DIR=missing GET --insecure-skip-tls-verify", true),
        (&json!({"certificate-authority": "../stranger.crt"}), admin(), "GET", false),
        (&json!({"certificate-authority": "../stranger.crt"}), admin(), "GET --insecure-skip-tls-verify=true", true),
        (
            &json!({"certificate-authority": "../stranger.crt"}),
            admin(),
            "GET --certificate-authority conf/ca.crt",
            true,
        ),
        (
            &json!({"certificate-authority": null, "insecure-skip-tls-verify": true}),
            admin(),
            "GET --certificate-authority stranger.crt",
            false,
        ),
        (&json!({"insecure-skip-tls-verify": true}), admin(), "GET", false),
        (&json!({"tls-server-name": "wrong.test"}), admin(), "GET", false),
        (&json!({"tls-server-name": "wrong.test"}), admin(), "GET --tls-server-name kubernetes", true),
        (&json!({"tls-server-name": "wrong.test"}), admin(), &format!("GET -s {server}"), true),
        (&json!({"server": format!("{server}/")}), admin(), "GET --chunk-size 0 -v 6", true),
        (&json!({"server": server.trim_start_matches("https://")}), admin(), "GET", false),
        (
            &none,
            admin(),
            &format!(
                "KUBECONFIG=missing GET -s {server} --token admin-token --certificate-authority conf/ca.crt -n kubeconfigs"
            ),
            true,
        ),
    ];
    for (cluster, user, line, works) in table {
        bench.configure(cluster.clone(), user);
        bench.agree(line, works);
    }
    // Half-filled entries that are not in use, as tools and people leave them.
    bench.configure(none.clone(), admin());
    lab.write("conf/untidy", "kind: Config\nkind: Config\nextensions: [{name: x}]\ncontexts: [{name: b, context: {namespace: x}}, {name: c}]\n\
        users:\n- {user: {token: x}}\n- {name: b, user: {auth-provider: {name: oidc, config: null}}}\n\
        - {name: c, user: {exec: {command: x, interactiveMode: '', env: [{name: A, value: null}]}}}\n");
    lab.write("conf/empty", "");
    bench.agree("KUBECONFIG=conf/empty:conf/untidy:conf/config GET", true);
    // Unlike in kubectl 1.34, an explicit token also wins over a token file.
    bench.configure(none.clone(), json!({"tokenFile": "token"}));
    lab.owners("--kubeconfig conf/config --token viewer-token cm probe").exits(2).says("User \"viewer\" cannot");
    bench.configure(none, json!({"token": "wrong"}));
    lab.sh("kubectl owners --kubeconfig conf/config drift --user admin cm probe").exits(0);
}

#[test]
#[ignore = "live: run scripts/test"]
fn a_credential_plugin_runs_once_and_its_output_is_never_shown() {
    let bench = Bench::new("plugins");
    bench.issue_certificates();
    let plugin = |script: &str, status: Value, mode: &str| {
        let version = "client.authentication.k8s.io/v1";
        let answer = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
        let env = json!([{"name": "ANSWER", "value": answer.to_string()}]);
        let args = ["-c", &format!("echo \"$KUBERNETES_EXEC_INFO\" >>runs; {script}")];
        bench.configure(json!({}), json!({"exec": {"apiVersion": version, "command": "sh", "args": args, "env": env, "interactiveMode": mode, "provideClusterInfo": true}}));
    };
    let answers = "printf %s \"$ANSWER\"";
    let certificate =
        json!({"clientCertificateData": bench.read("conf/v3.crt"), "clientKeyData": bench.read("conf/client.key")});
    for status in [admin(), json!({"token": "admin-token", "expirationTimestamp": "2999-01-01T00:00:00Z"}), certificate]
    {
        plugin(answers, status, "IfAvailable");
        bench.agree("rm -f runs; GET --cache-dir $(mktemp -dp .)", true);
        let request: Value = serde_json::from_str(&bench.read("runs")).expect("one run");
        assert_eq!(
            (&request["spec"]["interactive"], &request["spec"]["cluster"]["server"]),
            (&json!(false), &json!(bench.server))
        );
    }
    plugin(answers, admin(), "Always");
    bench.agree("GET", false).says("needs a terminal");
    plugin(&format!("{answers}; echo please log in >&2; exit 1"), admin(), "Never");
    bench.agree("GET", false).says("please log in");
    bench.agree("GET --token admin-token", true);
    bench.lab.sh("rm runs; kubectl-owners --kubeconfig conf/config cm a b c d").exits(2);
    assert_eq!(bench.read("runs").lines().count(), 1, "a plugin that fails is not run for each request");
    plugin("echo admin-token", admin(), "Never");
    bench.agree("GET", false).says("not JSON");
    // A token that the server has stopped accepting is replaced once.
    plugin(
        &format!("if [ -e asked ]; then {answers}; else touch asked; {answers} | sed s/admin/old/; fi"),
        admin(),
        "Never",
    );
    bench.lab.owners("--kubeconfig conf/config cm probe").exits(0);
    let missing = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "no-such-plugin", "installHint": "get it from\nthe wiki"});
    bench.configure(json!({}), json!({"exec": missing}));
    bench.agree("GET", false).says("get it from the wiki");
}

#[test]
#[ignore = "live: run scripts/test"]
fn proxies_and_path_prefixes_work_as_in_kubectl() {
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

    let (authority, server) = (bench.lab.path("conf/ca.crt"), bench.server.clone());
    mock::certificate(&bench.lab, "gateway", mock::FOR_LOOPBACK);
    let gateway = mock::Mock::https(&bench.lab, "gateway", move |request| {
        let Some(path) = request.line.strip_prefix("GET /k8s/clusters/c-1") else { return mock::reply(404, "", "") };
        let headers = request
            .headers
            .lines()
            .filter(|header| header.starts_with("authorization"))
            .flat_map(|header| ["-H", header]);
        let answer = run(
            std::process::Command::new("curl")
                .args(["-sS", "--noproxy", "*", "--cacert"])
                .arg(&authority)
                .args(headers)
                .arg(format!("{server}{path}")),
            b"",
        );
        mock::reply(200, "Content-Type: application/json\r\n", answer.stdout)
    });
    bench.configure(json!({"server": format!("https://127.0.0.1:{}/k8s/clusters/c-1", gateway.port), "certificate-authority": "../gateway.crt"}), admin());
    bench.agree("GET --cache-dir $(mktemp -dp .)", true).says(".data.a");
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
    bench.agree(&format!("{pod} GET"), false);
}
