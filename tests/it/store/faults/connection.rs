//! Servers and proxies that misbehave.

use serde_json::{Value, json};

use super::{cluster, item, page, status};
use crate::support::mock::*;
use crate::support::*;

#[track_caller]
fn fails_in_json(home: &Home, arguments: &str, objects: &[&str], message: &str) {
    let document = home.owners(&format!("{arguments} -o json")).exits(2).says(message).json();
    assert_eq!(column(&document["objects"], "name"), objects);
    assert!(column(&document["errors"], "message").join(" ").contains(message), "{document}");
}

#[test]
fn a_refusal_is_retried_only_on_retry_after_and_only_ten_times() {
    let (home, server) =
        cluster(|asked, _| if asked < 2 { reply(429, "Retry-After: 0\r\n", "slow down") } else { page("a", "") });
    home.owners("cm").exits(0).says("configmap/a");
    assert_eq!(server.count("configmaps"), 3);
    for (header, requests) in [("Retry-After: 0\r\n", 11), ("", 1), ("Retry-After: 3600\r\n", 1)] {
        let (home, server) = cluster(move |_, _| reply(503, header, status(503, "etcd is down")));
        fails_in_json(&home, "cm", &[], "etcd is down");
        assert_eq!(server.count("configmaps"), requests);
    }
}

#[test]
fn a_get_is_sent_again_when_its_connection_closes_and_a_dry_run_is_not() {
    let closed = || Some(Vec::new());
    let (home, server) = cluster(move |asked, _| if asked < 2 { closed() } else { page("a", "") });
    home.owners("cm").exits(0).says("configmap/a");
    assert_eq!(server.count("configmaps"), 3);

    // These retries and those that the server asks for are ten in all.
    let (home, server) =
        cluster(move |asked, _| if asked < 9 { reply(429, "Retry-After: 0\r\n", "slow down") } else { closed() });
    fails_in_json(&home, "cm", &[], "broke");
    assert_eq!(server.count("configmaps"), 11);

    let (home, server) = cluster(move |_, request| match request.line.split_once(' ') {
        Some(("PATCH", _)) => closed(),
        Some((_, path)) if path.contains("configmaps/a") => ok(item("a")),
        _ => reply(404, "", status(404, "not found")),
    });
    home.write("a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {b: '2'}}");
    home.owners("plan -f a.yaml --server-side").says("broke");
    assert_eq!(server.count("PATCH"), 1);
}

#[test]
fn a_get_is_sent_again_after_a_reset_in_or_after_the_tls_handshake() {
    for scheme in ["http", "https"] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        // A socket that is closed with bytes unread sends a reset.
        std::thread::spawn(move || listener.incoming().flatten().for_each(|socket| _ = socket.peek(&mut [0])));

        let flags = format!("-s {scheme}://{address} --insecure-skip-tls-verify --request-timeout 3s -v");
        let failed = Home::new().owners(&format!("cm a {flags}")).exits(2);
        assert!(failed.stderr.matches("/api failed in").count() > 1, "{}", failed.stderr);
    }
}

#[test]
fn a_servers_warning_and_an_empty_list_are_in_a_markdown_comment() {
    let empty = json!({"kind": "ConfigMapList", "apiVersion": "v1", "metadata": {}, "items": []});
    let (home, _) = cluster(move |_, request| {
        if request.line.contains("/configmaps") {
            reply(200, "Warning: 299 - \"this kind is old\"\r\n", &empty)
        } else {
            ok(json!({"kind": "Namespace", "apiVersion": "v1", "metadata": {"name": "default"}}))
        }
    });

    let comment = home.owners("drift cm -o markdown -v").stdout;
    assert!(comment.contains("Warning: this kind is old") && comment.contains("No resources found"), "{comment}");
    assert!(!comment.contains("GET"), "{comment}");
}

#[test]
fn a_hanging_or_unreachable_server_is_a_clear_error() {
    let (home, _) = cluster(|_, _| None);
    fails_in_json(&home, "cm a --request-timeout 1", &[], "did not answer within 1s");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let refused = home.owners(&format!("cm,secret a b -s http://user:hunter2@{closed}")).exits(2).never_says("hunter2");
    assert_eq!(refused.says("cannot connect to").says("hint:").stderr.lines().count(), 2);
}

#[test]
fn a_list_that_breaks_off_is_never_passed_off_as_whole() {
    let cut = |mut bytes: Vec<u8>| bytes.drain(..bytes.len() - 40).collect();
    let (home, _) =
        cluster(
            move |_, request| {
                if request.line.contains("continue=") { page("b", "").map(cut) } else { page("a", "next") }
            },
        );
    fails_in_json(&home, "cm", &["a"], "incomplete after 1 object");
    fails_in_json(&home, "drift cm", &["a"], "incomplete after 1 object");
    fails_in_json(&home, "scan", &[], "incomplete after 1 object");
    let (home, _) = cluster(|_, _| page("a", "again"));
    fails_in_json(&home, "cm", &["a", "a"], "the same page twice");
}

#[test]
fn an_expired_continue_token_is_resumed_with_a_warning_or_is_an_error() {
    let expiring = |token: &'static str| {
        cluster(move |asked, _| match asked {
            0 => page("a", "old"),
            1 => reply(
                410,
                "",
                json!({"kind": "Status", "code": 410, "message": "too old", "metadata": {"continue": token}}),
            ),
            _ => page("b", ""),
        })
    };
    let (home, server) = expiring("new");
    home.owners("cm").exits(0).says("configmap/a").says("configmap/b").says("not one snapshot");
    assert_eq!(server.count("continue=new"), 1);
    fails_in_json(&expiring("").0, "cm", &["a"], "too old");
}

#[test]
fn pages_grow_while_they_are_small_unless_a_size_is_given() {
    const MEBIBYTES: [usize; 7] = [0, 3, 0, 0, 5, 0, 0];
    let limits = |flags: &str| {
        let (home, server) = cluster(|asked, _| {
            let token = if asked + 1 < MEBIBYTES.len() { asked.to_string() } else { String::new() };
            let metadata = json!({"continue": token, "padding": "x".repeat(MEBIBYTES[asked] << 20)});
            ok(json!({"kind": "ConfigMapList", "metadata": metadata, "items": [item(&format!("n{asked}"))]}))
        });
        home.owners(&format!("cm {flags}")).exits(0).says("configmap/n0").says("configmap/n6");

        let pages = server.requests().into_iter().filter(|request| discovery(request).is_none());
        let limit_of = |request: Request| {
            let limit = request.line.split(['?', '&', ' ']).find_map(|part| part.strip_prefix("limit="));
            limit.map(|limit| limit.parse::<u32>().unwrap())
        };
        pages.map(limit_of).collect::<Vec<_>>()
    };

    assert_eq!(limits(""), [500, 1000, 1000, 2000, 2000, 500, 1000].map(Some));
    assert_eq!(limits("--chunk-size 500"), [Some(500); 7]);
    assert_eq!(limits("--chunk-size 0"), [None; 7]);
}

#[test]
fn a_proxys_page_is_named_and_not_shown() {
    for code in [200, 403, 502] {
        let (home, _) = cluster(move |_, _| reply(code, "", "<html><body>echoed request</body></html>"));
        fails_in_json(&home, "cm", &[], "HTML page");
        home.owners("cm a").exits(2).says("HTML page").never_says("echoed");
    }
}

#[test]
fn requests_name_us_warnings_print_once_and_no_token_goes_in_clear() {
    let (home, server) = cluster(|_, _| reply(200, "Warning: 299 - \"v1 is \\\"old\\\"\"\r\n", item("a")));
    let shown = home.owners("-v cm a b").exits(0).says("GET http://127.0.0.1").never_says("top-secret");
    assert_eq!(shown.stderr.matches("Warning: v1 is \"old\"").count(), 1);
    for request in server.requests() {
        assert!(request.headers.contains(concat!("user-agent: kubectl-owners/", env!("CARGO_PKG_VERSION"))));
        assert!(!request.headers.contains("authorization"));
    }
}

#[test]
fn a_corrupt_stale_or_unwritable_cache_only_costs_requests() {
    let (mut home, server) = cluster(|_, request| {
        if request.line.starts_with("GET /api/v1/namespaces/") { ok(item("a")) } else { reply(404, "", "404") }
    });
    let requests_of = |home: &Home| {
        let before = server.requests().len();
        home.owners("cm a").exits(0).says(".data.a m");
        server.requests().len() - before
    };
    assert_eq!([requests_of(&home), requests_of(&home)], [4, 1]);
    let file = format!(".kube/cache/owners/127.0.0.1_{}/discovery.json", server.port);
    let good = std::fs::read_to_string(home.path(&file)).unwrap();
    for (bad, requests) in [
        (good[..30].to_string(), 4),
        (good.replace("\"cm\"", "\"x\""), 4),
        (good.replace("\"namespaced\":true", "\"namespaced\":false"), 5),
    ] {
        home.write(&file, bad);
        assert_eq!([requests_of(&home), requests_of(&home)], [requests, 1]);
    }
    // Even root cannot make a folder below a file.
    home.set("HOME", home.path("kubeconfig"));
    assert_eq!([requests_of(&home), requests_of(&home)], [4, 4]);
}

#[test]
fn watch_lists_again_when_its_version_expires() {
    let (home, server) = cluster(|asked, _| match asked {
        0 => page("a", ""),
        1 => reply(200, "", json!({"type": "ERROR", "object": status(410, "too old")}).to_string() + "\n"),
        2 => page("b", ""),
        _ => reply(
            200,
            "",
            json!({"type": "MODIFIED", "object": item("c")}).to_string()
                + "\n"
                + &json!({"type": "DELETED", "object": item("c")}).to_string()
                + "\n",
        ),
    });
    let watched = home.sh("kubectl-owners watch cm -o json | head -n 2").says("may have missed changes");
    let changes: Value = watched.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert_eq!([column(&changes, "change"), column(&changes, "name")], [["created", "deleted"], ["b", "a"]]);
    assert!(
        server
            .requests()
            .iter()
            .filter(|request| request.line.contains("watch="))
            .all(|request| !request.headers.contains("gzip"))
    );
}

#[test]
fn a_self_signed_ca_certificate_is_trusted_but_still_checked() {
    let home = Home::new();
    let connect = |name: &str, trusted: &str| {
        let server = Mock::https(&home, name, |request| discovery(request).or_else(|| page("a", "")));
        home.owners(&format!("cm -s https://127.0.0.1:{} --certificate-authority {trusted}.crt", server.port))
    };
    certificate(&home, "good", FOR_LOOPBACK);
    connect("good", "good").exits(0).says("configmap/a");
    certificate(&home, "misnamed", "-addext subjectAltName=DNS:other.test");
    connect("misnamed", "misnamed").exits(2).says("not valid for name");
    connect("good", "misnamed").exits(2).says("certificate");
    certificate(&home, "client", &format!("{FOR_LOOPBACK} -addext extendedKeyUsage=clientAuth"));
    connect("client", "client").exits(2).says("InvalidPurpose");
    // The same certificate with its dates moved back a few years. Its own signature is never consulted.
    let pem = std::fs::read(home.path("good.crt")).unwrap();
    let mut der = <rustls::pki_types::CertificateDer as rustls::pki_types::pem::PemObject>::from_pem_slice(&pem)
        .unwrap()
        .to_vec();
    let dates = der.windows(4).position(|bytes| bytes == b"\x30\x1e\x17\x0d").unwrap();
    (der[dates + 4], der[dates + 19]) = (b'1', b'1');
    home.write("expired.der", der);
    home.sh("cp good.key expired.key; openssl x509 -inform DER -in expired.der -out expired.crt").exits(0);
    connect("expired", "expired").exits(2).says("Expired");
}
