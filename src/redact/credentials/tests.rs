//! Tables of what is hidden and what stays. In a text, `«this»` is the credential.

use serde_json::{Value, json};

use super::names::likelihood;
use super::*;
use crate::model::arbitrary;
use crate::model::path::Path;

fn shown(value: &Value) -> Value {
    CredentialRedactor::new(vec![value]).value(&[], value)
}

/// The text as it is stored, and as it must be shown.
fn plain_and_masked(marked: &str) -> (String, String) {
    let parts = marked.split(['«', '»']).enumerate();
    (marked.replace(['«', '»'], ""), parts.map(|(at, part)| if at % 2 == 0 { part } else { HIDDEN }).collect())
}

#[track_caller]
fn assert_table(table: &[&str], masker: impl Fn(&str) -> String) {
    let results = table.iter().map(|row| plain_and_masked(row)).map(|(plain, expected)| (masker(&plain), expected));
    let wrong: Vec<_> = results.filter(|(masked, expected)| masked != expected).collect();
    assert!(wrong.is_empty(), "shown, and expected: {wrong:#?}");
}

fn masked_text(text: &str) -> String {
    shown(&text.into()).as_str().unwrap().into()
}

#[test]
fn a_name_says_how_likely_its_value_is_a_credential() {
    let certain = "DB_PASSWORD PGPASSWORD db.passwd MYSQL_PWD DB_PASS password2 PASSWORD_ADMIN adminPassword token \
        GITHUB_TOKEN GITHUB_TOKEN_PROD accesstoken clientSecret JWT_SECRET TOKEN_SECRET apiKey APIKey apikey STRIPE_KEY KEY \
        X-Api-Key AWS_SECRET_ACCESS_KEY SECRET_KEY_BASE tls.key client-key-data Authorization Cookie example.com/token \
        --token credentials apiKeys PASSWORD_B64";
    let doubtful = "key auth tlsSecret existingSecret imagePullSecrets passwordKey maxTokens --no-password TOKEN_GITHUB \
        secret_id nginx.ingress.kubernetes.io/auth-secret automountServiceAccountToken";
    let plain = "TOKEN_TTL secretName secretKeyRef topologyKey matchLabelKeys PASSWORD_FILE token_url publicKey keyword \
        monkey bypass tokenizer passwordMinLength AWS_ACCESS_KEY_ID --password-stdin secrets.io/owner rotate-password.sh";

    for (names, expected) in
        [(certain, Likelihood::Certain), (doubtful, Likelihood::Possible), (plain, Likelihood::None)]
    {
        let wrong: Vec<_> = names.split_whitespace().filter(|name| likelihood(name) != expected).collect();
        assert!(wrong.is_empty(), "not {expected:?}: {wrong:?}");
    }
}

const TEXTS: &[&str] = &[
    "postgres://web:«hunter2»@db:5432/shop?sslmode=require",
    "redis://:«p@ss/w#rd»@cache:6379",
    "amqp://a:«one»@h1,amqp://b:«two»@h2",
    "https://«0123456789abcdef0123456789abcdef»@sentry.example.com/1",
    "https://example.com/hook?id=7&token=«abc»&page=2",
    "https://hooks.slack.com/services/«T00/B00/xyz»",
    "jdbc:sqlserver://db;user=web;password=«a;b»;encrypt=true",
    "Server=db;Password=«hunter2»;User Id=web",
    "host=db password=«hunter2» sslmode=off",
    "web:«hunter2»@tcp(db:3306)/shop",
    "--token=«abc»",
    "--password=«two words»",
    "-Djavax.net.ssl.keyStorePassword=«changeit»",
    "run --password «hunter2» --user web",
    "run --password \\\n  '«two words»' && echo ok",
    "sh -c \"run --api-key=\\\"«a b»\\\" -v\"",
    "PGPASSWORD=«hunter2» psql -h db",
    "export TOKEN=\"«abc»\"; run",
    "mysql -uroot -p«hunter2» shop; mkdir -p out",
    "redis-cli -a «hunter2» ping",
    "curl -u web:«hunter2» -H 'X-Api-Key: «abc»' -H \"Authorization: Bearer «abc»\" https://example.com",
    "CREATE USER web WITH PASSWORD '«hunter2»'; ALTER USER a IDENTIFIED BY '«x»';",
    "A=1\r\nDB_PASSWORD=«two words»\r\nB=2\r\n",
    "\u{feff}password: «pässwörd»\n",
    "[db]\nuser = web\npassword = «a b;c»\n; password = «old»\n",
    "port 6379\nrequirepass «hunter2»\n",
    "requirepass «hunter»",
    "password «Rds99PassX»",
    "db:\n  password: «hunter2» # rotate\n  host: db\n  token: '«it''s»'\n",
    "secret: |\n  «one\n  two»\nnext: 1\n",
    "password:\n  «hunter2»\nnext: 1\n",
    "password:\n  value: «hunter2»\n",
    "passwords:\n«- one\n- two»\nnext: 1\n",
    "annotations:\n  example.com/token: «abc»\n",
    "db: {user: web, password: «hunter2», port: 1}",
    "env:\n- name: DB_PASSWORD\n  value: «one»\n- value: «two»\n  name: TOKEN\n- name: MODE\n  value: fast\n",
    "args:\n- --password\n- «hunter2»\n- --verbose\n",
    "kind: Secret\ndata:\n  «a: YQ==\n  b: Yg==»\ntype: Opaque\n",
    "{\n  \"user\": \"web\",\n  \"password\": \"«a\\\"b»\",\n  \"pin_password\": «1234»,\n  \"apiKeys\": [«\"a\", \"b\"»]\n}",
    r#"{"args":["--token","«abc»"],"env":[{"name":"TOKEN","value":"«x»"},{"name":"A","value":"b"}]}"#,
    r#"{"file":"a: 1\npassword: «hunter2»\nurl: https://h/?a=1\u0026token=«abc»\n"}"#,
    r#"{"inner":"{\"password\":\"«hunter2»\"}"}"#,
    "<db><password>«hunter2»</password><add key=\"ApiKey\" value=\"«abc»\"/></db>",
    "$config['password'] = '«hunter2»';",
    "a\n-----BEGIN RSA PRIVATE KEY-----\n«AAAA\nBBBB»\n-----END RSA PRIVATE KEY-----\nb",
    "-----BEGIN OPENSSH PRIVATE KEY-----\n«cut short»",
    "use «ghp_abcdef123456», «glpat-abcdef123456» or «xoxb-12-34-abcdef».",
    "«AKIAIOSFODNN7EXAMPLE» «eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln»",
];

#[test]
fn only_the_credential_in_a_text_is_hidden() {
    assert_table(TEXTS, masked_text);
}

#[test]
fn ordinary_text_stays() {
    let table = [
        "https://example.com:8443/users/a@b.c",
        "ssh://git@github.com/org/repo",
        "docker://nginx:1.27@sha256:0123456789abcdef",
        "postgres://web:$(DB_PASSWORD)@db/shop",
        "registry.example.com/token:1.2",
        "system:controller:token:cleaner",
        "--token-ttl=5m --token-file /run/token --tls-private-key=/etc/tls/tls.key",
        "run --password --verbose --token \"$TOKEN\" --secret=$(cat /run/secret) --api-key ${KEY}",
        "docker login --password-stdin; mysql -p shop",
        "password: {{ .Values.password }}\ntoken: \"\"\nsecret: false # later\nkey: tls.key\n",
        "secret:\n  secretName: tls\ntolerations:\n- key: dedicated\n  value: gpu\n",
        "secret \"db-password\" not found",
        "failed to get secret \"db-password\": not found",
        "token expired",
        "Basic authentication needs a Bearer token",
        "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
        "npm_config_cache_directory sk-learn-notebook-server ASIA",
        "if token == other",
    ];
    assert_table(&table, masked_text);
}

#[test]
fn a_message_keeps_its_sense() {
    let table = [
        "secret/api-token: spec.password: Required value",
        "token: expired, so pass --token again, as in --token=... or --token=\"${TOKEN:?}\"",
        r#"no field .args[="--token=«abc»"]: it is absent"#,
        r#"Invalid value: "postgres://web:«hunter2»@db": too long"#,
        r#"got core.EnvVar{Name:"DB_PASSWORD", Value:"«hunter2»"} and {"token":"«abc»"}"#,
    ];
    assert_table(&table, without_credentials);
}

#[test]
fn a_field_is_judged_by_its_name_its_siblings_and_its_place() {
    let table = [
        r#"{"env":[{"name":"DB_PASSWORD","value":"«x»"},{"name":"TOKEN_TTL","value":"5m"}]}"#,
        r#"{"env":[{"name":"TOKEN","value":"$(OTHER)"},{"name":"KEY","value":"/etc/keys/a"}]}"#,
        r#"{"env":[{"name":"KEY","value":"«/K7MDENG/bPxRfiCY»"},{"name":"PASS","value":"«${A:-x}»"}]}"#,
        r#"{"httpHeaders":[{"name":"Authorization","value":"Bearer «x»"},{"name":"Accept","value":"a"}]}"#,
        r#"{"args":["--password","«x»","--token","--verbose","plain"],"command":["mysql","-p«x»"]}"#,
        r#"{"password":{"key":"word","name":"db"},"token":{"value":"«x»"},"tokens":{"alice":"«x»"}}"#,
        r#"{"key":"«a1b2c3d4e5»","secretKeyRef":{"key":"f6a7b8c9d0"},"tlsSecret":"web-tls"}"#,
        r#"{"tolerations":[{"key":"api-token","value":"yes-please"}],"topologyKey":"zone"}"#,
        r#"{"manifest":{"data":{"a":"«x»"},"kind":"Secret"},"secret":true}"#,
        r#"{"repos":{"https://a:«x»@h":"one"}}"#,
    ];
    assert_table(&table, |json| shown(&serde_json::from_str(json).unwrap()).to_string());
    assert_table(&table, |json| {
        let copy = masked_text(&format!(r#"{{"apiVersion":"v1","spec":{json}}}"#));
        serde_json::from_str::<Value>(&copy).unwrap()["spec"].to_string()
    });
    assert_eq!(shown(&json!({"password": 1234})), json!({"password": HIDDEN}));
}

#[test]
fn a_leaf_is_judged_by_neighbours_that_its_path_does_not_name() {
    let object = json!({"spec": {
        "header": {"name": "X-Token", "value": "one"},
        "args": ["--password", "two", "plain"],
        "env": [{"name": "MODE", "value": "fast"}, {"name": "TOKEN", "value": "three"}],
        "manifest": {"kind": "Secret", "data": {"a": "four"}},
    }});
    let redactor = CredentialRedactor::new(vec![&object]);
    let is_hidden = |field: &str, steps: &[Element], value: &str| {
        redactor.value(&[&Path::of(&["spec", field])[..], steps].concat(), &value.into()) == HIDDEN
    };
    let value = || Element::field("value");

    assert!(is_hidden("header", &[value()], "one"));
    assert!(is_hidden("args", &[Element::value(json!("two"))], "two"));
    assert!(is_hidden("args", &[Element::Index(1)], "an earlier one"));
    assert!(!is_hidden("args", &[Element::Index(2)], "plain"));
    assert!(is_hidden("env", &[Element::Index(1), value()], "three"));
    assert!(!is_hidden("env", &[Element::Index(0), value()], "fast"));
    assert!(is_hidden("env", &[Element::Index(0), value()], "from when the list was shorter"));
    assert!(is_hidden("manifest", &[Element::field("data"), Element::field("a")], "four"));

    assert!(is_hidden("args", &[Element::field("-")], "appended"));
    assert!(is_hidden("extraArgs", &[Element::value(json!("not read"))], "not read"));
    assert!(!is_hidden("extraArgs", &[Element::value(json!("--fast"))], "--fast"));
    assert!(!is_hidden("hosts", &[Element::value(json!("not read"))], "not read"));
}

#[test]
fn only_a_credential_that_changed_is_marked() {
    let table = [
        ("password=a\ntoken=b", "password=a\ntoken=c", "password=<hidden>\ntoken=<hidden, changed>"),
        ("token=a\ntoken=b", "token=b\ntoken=a", "token=<hidden, changed>\ntoken=<hidden, changed>"),
        ("token=a", "token=b\ntoken=a", "token=<hidden>\ntoken=<hidden>"),
        ("token=a\ntoken=b", "token=c", "token=<hidden, changed>"),
        ("pg://web:a@one", "pg://web:a@two", "pg://web:<hidden>@two"),
        ("pg://web:a@one", "pg://web:b@two", "pg://web:<hidden, changed>@two"),
    ];
    for (before, after, expected) in table {
        let [old, new] = CredentialRedactor::new(Vec::new()).change(&[], &before.into(), &after.into());
        assert_eq!((old, new), (masked_text(before).into(), expected.into()));
    }
}

#[test]
fn damaged_text_breaks_no_rule() {
    arbitrary::check(3000, |rng| {
        let spliced = [(); 2].map(|()| TEXTS[rng.usize(..TEXTS.len())]).concat();
        let text = String::from_utf8_lossy(&arbitrary::damaged(rng, spliced.as_bytes())).into_owned();
        for text_kind in [TextKind::Value, TextKind::Message] {
            let found = text::credentials_in(&text, text_kind);
            assert!(found.iter().all(|range| !text[range.clone()].is_empty()), "{text}");
            assert!(found.windows(2).all(|pair| pair[0].end < pair[1].start), "{text}");
        }
    });
}
