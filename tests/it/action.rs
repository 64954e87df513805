//! The GitHub Action, run as a runner would run it, against a stand-in for GitHub on loopback.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::mock::{self, Mock, Reply, Request};
use crate::support::*;

const TOKEN: &str = "job-token-5f1c";
const COMMENTS: &str = "/repos/shop/deploy/issues/7/comments";
const PLAN: [(&str, &str); 2] = [("filename", "sample/manifest.yaml"), ("arguments", "-i\nsample/web.yaml\n")];

fn action() -> Value {
    yaml(&std::fs::read_to_string(project("action.yml")).unwrap())
}

/// A checkout of a pull request, and the GitHub that has its comments.
struct Runner {
    home: Home,
    github: Mock,
    comments: Arc<Mutex<Vec<Value>>>,
}

impl Runner {
    fn new() -> Self {
        Self::with(|_| None)
    }

    /// `special` may answer a request before GitHub does.
    fn with(special: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let comments = Arc::<Mutex<Vec<Value>>>::default();
        let held = comments.clone();
        let github = Mock::http(move |request| special(request).or_else(|| answer(request, &mut held.lock().unwrap())));

        let runner = Self { home: Home::new(), github, comments };
        runner.home.sh(&format!("cp -r {} . && mkdir temp", project("sample").display())).exits(0);
        runner.set_head("shop/deploy");
        runner
    }

    fn set_head(&self, repository: &str) {
        let head = json!({"sha": "0123456789abcdef", "repo": {"full_name": repository}});
        self.home.write("event.json", json!({"pull_request": {"number": 7, "head": head}}).to_string());
    }

    fn run(&self, inputs: &[(&str, &str)]) -> Outcome {
        self.run_after("", inputs)
    }

    /// Fills in the step's variables from `action.yml`, and runs its line after `prelude`.
    fn run_after(&self, prelude: &str, inputs: &[(&str, &str)]) -> Outcome {
        let action = action();
        let step = &action["runs"]["steps"][0];
        let mut command = self.home.command(&format!("{prelude}{}", text(&step["run"])));

        for (variable, expression) in step["env"].as_object().unwrap() {
            command.env(variable, evaluate(&text(expression), inputs, &action));
        }
        let address = format!("http://127.0.0.1:{}", self.github.port);
        command.envs([("GITHUB_API_URL", &address), ("GITHUB_SERVER_URL", &address)]);
        command.envs([("GITHUB_REPOSITORY", "shop/deploy"), ("GITHUB_WORKFLOW", "review"), ("GITHUB_JOB", "plan")]);
        command.envs([("GITHUB_EVENT_NAME", "pull_request"), ("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "X64")]);

        let files =
            [("GITHUB_EVENT_PATH", "event.json"), ("GITHUB_STEP_SUMMARY", "summary"), ("GITHUB_OUTPUT", "output")];
        command.envs(files.map(|(variable, file)| (variable, self.home.path(file))));
        command.env("RUNNER_TEMP", self.home.path("temp")).env("GITHUB_ACTION_PATH", project(""));
        run(&mut command, b"").never_says(TOKEN)
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path(name)).unwrap()
    }

    fn bodies(&self) -> Vec<String> {
        self.comments.lock().unwrap().iter().map(|comment| text(&comment["body"])).collect()
    }
}

fn evaluate(expression: &str, inputs: &[(&str, &str)], action: &Value) -> String {
    let Some(name) = expression.strip_prefix("${{ ").and_then(|rest| rest.strip_suffix(" }}")) else {
        return expression.into();
    };
    match name.split_once('.').unwrap() {
        ("github", "token") => TOKEN.into(),
        ("github", "action_repository") => "tools/kubectl-owners".into(),
        ("inputs", input) => match inputs.iter().find(|(given, _)| *given == input) {
            Some((_, value)) => (*value).into(),
            None => {
                evaluate(action["inputs"].get(input).unwrap()["default"].as_str().unwrap_or_default(), inputs, action)
            }
        },
        _ => panic!("{expression}"),
    }
}

/// As GitHub answers a job's own token.
fn answer(request: &Request, comments: &mut Vec<Value>) -> Reply {
    let (method, target) = request.line.split_once(' ').unwrap();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let body = || serde_json::from_slice::<Value>(&request.body).unwrap()["body"].take();

    match (method, path.strip_prefix("/repos/shop/deploy/issues/comments/")) {
        _ if !request.headers.contains(&format!("authorization: bearer {TOKEN}")) => mock::reply(401, "", "{}"),
        ("GET", _) if path == COMMENTS => {
            let page: usize = query.strip_prefix("per_page=100&page=").unwrap().parse().unwrap();
            mock::ok(comments.iter().skip((page - 1) * 100).take(100).cloned().collect())
        }
        ("POST", _) if path == COMMENTS => {
            let user = json!({"login": "github-actions[bot]", "type": "Bot"});
            comments.push(json!({"id": comments.len(), "user": user, "body": body()}));
            mock::reply(201, "", "{}")
        }
        ("PATCH", Some(id)) => {
            comments[id.parse::<usize>().unwrap()]["body"] = body();
            mock::ok(json!({}))
        }
        _ => mock::reply(403, "", "{}"),
    }
}

#[test]
fn it_writes_the_summary_and_keeps_one_comment_up_to_date() {
    let runner = Runner::new();
    runner.run(&PLAN).exits(0);
    let first = runner.bodies().remove(0);
    assert!(first.contains("plan passed") && first.contains("nginx:1.28 -> nginx:1.27") && first.contains("0123456"));
    assert_eq!(first.split_once('\n').unwrap().1, runner.file("summary"));
    assert!(runner.file("output").starts_with("exit-code=0\nreport="));

    // Ours is now on the second page, after copies that a person has posted.
    let mut comments = runner.comments.lock().unwrap();
    let ours = comments.remove(0);
    comments.extend((0..120).map(|id| json!({"id": id, "user": {"login": "dana", "type": "User"}, "body": first})));
    comments.push(json!({"id": 120, "user": ours["user"], "body": first}));
    drop(comments);

    runner.home.sh("sed -i.old s/nginx:1.27/nginx:1.29/ sample/manifest.yaml").exits(0);
    runner.run(&PLAN).exits(0);
    let bodies = runner.bodies();
    assert_eq!((bodies.len(), bodies.iter().position(|body| body.contains("nginx:1.29"))), (121, Some(120)));

    runner.run(&[("command", "drift"), ("arguments", "-i\r\nsample/web.yaml")]).exits(1);
    assert!(runner.bodies()[121].contains("drift found something") && runner.file("output").contains("exit-code=1"));
}

#[test]
fn inputs_are_never_read_as_code() {
    let action = action();
    let (line, variables) = (text(&action["runs"]["steps"][0]["run"]), action["runs"]["steps"][0]["env"].to_string());
    assert!(items(&action["runs"]["steps"]).len() == 1 && !line.contains("${{"));

    let runner = Runner::new();
    let hostile = "$(touch ran) `touch ran`; touch ran \"'\n::error::forged";
    for input in action["inputs"].as_object().unwrap().keys().filter(|input| *input != "token") {
        assert!(variables.contains(&format!("inputs.{input} ")), "{input} is not used");
        let log = runner.run(&[(input.as_str(), hostile), PLAN[0], PLAN[1]]).stdout;

        let obeyed = log.split_once("::stop-commands::").map_or(&*log, |(before, _)| before);
        assert!(!runner.home.path("ran").exists() && !obeyed.contains("forged"), "{input}: {log}");
    }

    runner.home.sh("cp sample/manifest.yaml './-a $b *.yaml'").exits(0);
    runner.run(&[("filename", "-a $b *.yaml"), PLAN[1]]).exits(0);
}

#[test]
fn a_failure_is_reported_and_never_passes() {
    let runner = Runner::new();
    runner.run(&[("arguments", "--no-such-flag")]).exits(2);
    assert!(runner.bodies()[0].contains("plan failed\n\n    error: unexpected argument"), "{:?}", runner.bodies());

    runner.run(&[("command", "fix")]).exits(2).says("must be plan or drift");
    runner.run(&[("arguments", "--show-secrets")]).exits(2).says("--show-secrets is refused");

    for (method, status, words) in [("POST", 403, "pull-requests: write"), ("GET /repos", 500, "may be out of date")] {
        let runner =
            Runner::with(move |request| mock::reply(status, "", "{}").filter(|_| request.line.starts_with(method)));
        runner.run(&PLAN).exits(2).says(words);
        assert!(runner.bodies().is_empty() && runner.file("summary").contains("plan passed"));
    }
}

#[test]
fn a_fork_a_push_and_a_run_with_no_comment_ask_nothing_of_github() {
    let runner = Runner::new();
    runner.run(&[PLAN[0], PLAN[1], ("comment", "false")]).exits(0);
    runner.set_head("somebody/deploy");
    runner.run(&PLAN).exits(0).says("from a fork");
    runner.home.write("event.json", "{}");
    runner.run(&PLAN).exits(0);

    assert_eq!((runner.github.count(""), runner.file("summary").matches("plan passed").count()), (0, 3));
}

#[test]
fn it_downloads_its_own_release_and_checks_the_sum() {
    let store = Home::new();
    store.write("program", format!("#!/bin/sh\nexec {BINARY} \"$@\"\n"));
    let copy = format!(
        "cd {} && cp -r scripts Cargo.toml LICENSE plugin.yaml ~ && cd && chmod +x program",
        project("").display()
    );
    let release = "scripts/release archive program linux amd64 && scripts/release manifest https://example.invalid/a";
    store.sh(&format!("{copy} && {release}")).exits(0);

    let (dist, folder) =
        (store.path("dist"), concat!("GET /tools/kubectl-owners/releases/download/v", env!("CARGO_PKG_VERSION"), "/"));
    let runner = Runner::with(move |request| {
        let file = std::fs::read(dist.join(request.line.strip_prefix(folder)?)).unwrap();
        Some(
            [format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", file.len()).into(), file]
                .concat(),
        )
    });

    let without_ours = "PATH=/usr/local/bin:/usr/bin:/bin; ";
    runner.run_after(without_ours, &PLAN).exits(0).says("nginx:1.27");
    assert_eq!(runner.github.count("/releases/download/"), 2);

    store.write("dist/owners.yaml", "sha256: another");
    runner.run_after(without_ours, &PLAN).exits(2).says("does not have the checksum");
}
