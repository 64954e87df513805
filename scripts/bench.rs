//! Measures the release binary against its baselines. `scripts/bench` starts the control plane and runs this.
//!
//! Each row is run in alternating pairs, and reports the median of the pairs' ratios.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

struct Bench {
    work: PathBuf,
    /// Only the rows whose titles contain this.
    filter: String,
    has_missed: bool,
}

struct Row<'a> {
    title: &'a str,
    ours: &'a str,
    baseline: &'a str,
    pairs: usize,
    most_ratio: f64,
    most_mebibytes: Option<f64>,
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Bench {
    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(&self.work).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn seconds(&self, line: &str) -> Result<f64> {
        let started = Instant::now();
        let status = self.command(line).status()?;
        // 1 only says that a scan found something.
        if matches!(status.code(), Some(0 | 1)) {
            Ok(started.elapsed().as_secs_f64())
        } else {
            Err(format!("{line}: {status}").into())
        }
    }

    fn mebibytes(&self, line: &str) -> Result<f64> {
        self.seconds(&format!("time -q -f %M -o peak {line}"))?;
        Ok(std::fs::read_to_string(self.work.join("peak"))?.trim().parse::<f64>()? / 1024.0)
    }

    fn measure(&mut self, row: Row) -> Result<()> {
        if !row.title.contains(&self.filter) {
            return Ok(());
        }
        let (direct, through_kubectl) =
            (format!("kubectl-owners {}", row.ours), format!("kubectl owners {}", row.ours));
        // These also warm the caches.
        let (peak, baseline_peak) = (self.mebibytes(&direct)?, self.mebibytes(row.baseline)?);
        let mut runs = Vec::new();
        for _ in 0..row.pairs {
            runs.push([self.seconds(&direct)?, self.seconds(row.baseline)?, self.seconds(&through_kubectl)?]);
        }
        let [ours, baseline, plugin] =
            [0, 1, 2].map(|column| median(runs.iter().map(|run| run[column] * 1000.0).collect()));
        let ratio = median(runs.iter().map(|run| run[0] / run[1]).collect());
        let most_mebibytes = row.most_mebibytes.unwrap_or(baseline_peak * row.most_ratio);
        let holds = ratio <= row.most_ratio && peak <= most_mebibytes;
        self.has_missed |= !holds;
        println!(
            "| {} | {ours:.0} ms | {baseline:.0} ms | {ratio:.2} | {} | {peak:.0} MiB | {most_mebibytes:.0} MiB | {plugin:.0} ms |{}",
            row.title,
            row.most_ratio,
            if holds { "" } else { " MISSED" }
        );
        Ok(())
    }

    fn wants_any(&self, titles: &[&str]) -> bool {
        titles.iter().any(|title| title.contains(&self.filter))
    }

    fn output(&self, line: &str) -> Result<String> {
        Ok(String::from_utf8(self.command(line).stdout(Stdio::piped()).output()?.stdout)?)
    }

    /// A List of copies of one Deployment, laid out as kubectl prints it.
    fn write_lists(&self, count: usize) -> Result<()> {
        let get = |format| self.output(&format!("kubectl get deploy -o {format} --show-managed-fields"));
        for (format, start, end, separator) in
            [("json", "\"items\": [\n", "\n    ],\n    \"kind\"", ",\n"), ("yaml", "items:\n", "kind: List", "")]
        {
            let list = get(format)?;
            let (head, rest) = list.split_once(start).ok_or("no items")?;
            let (item, tail) = rest.rsplit_once(end).ok_or("no end of the items")?;
            let mut file = BufWriter::new(File::create(self.work.join(format!("list.{format}")))?);
            write!(file, "{head}{start}")?;
            for number in 0..count {
                write!(
                    file,
                    "{}{}",
                    if number == 0 { "" } else { separator },
                    item.replace("storefront", &format!("store-{number}"))
                )?;
            }
            write!(file, "{end}{tail}")?;
        }
        Ok(())
    }
}

fn write(file: &Path, value: &Value) -> Result<()> {
    Ok(std::fs::write(file, value.to_string())?)
}

fn deployment(env: Value) -> Value {
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}});
    let resources = json!({"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}});
    let container = json!({"name": "app", "image": "app:1", "env": env, "ports": [{"containerPort": 8080}], "resources": resources, "readinessProbe": probe});
    let labels = json!({"app": "storefront"});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "storefront", "labels": labels}, "spec": spec})
}

fn variables(count: usize) -> Value {
    (0..count).map(|number| json!({"name": format!("VARIABLE_{number}"), "value": "value"})).collect()
}

fn config_map(name: &str, keys: usize) -> Value {
    let data: Value = (0..keys).map(|key| (format!("key-{key}"), format!("the value of key {key}"))).collect();
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// As if client-side applied, with `fields` as its one entry, so that drift has its work too.
fn applied(mut object: Value, mut fields: Value) -> Value {
    fields["f:metadata"] = json!({"f:annotations": {"f:kubectl.kubernetes.io/last-applied-configuration": {}}});
    let entry = json!({"manager": "kubectl-client-side-apply", "operation": "Update", "apiVersion": object["apiVersion"], "fieldsV1": fields});
    object["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": object.to_string()});
    object["metadata"]["managedFields"] = json!([entry]);
    object
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let work = PathBuf::from(arguments.next().ok_or("run this with scripts/bench")?);
    let mut bench = Bench { work: work.clone(), filter: arguments.next().unwrap_or_default(), has_missed: false };
    println!(
        "| Work | Ours | Baseline | Ratio | Target | Peak memory | Target | Through kubectl |\n|---|---|---|---|---|---|---|---|"
    );

    // Four managers: the applier, two people and the controller.
    write(&work.join("deployment.json"), &deployment(variables(6)))?;
    for line in [
        "apply -f deployment.json",
        "set image deploy/storefront app=app:2",
        "label deploy/storefront team=a",
        "rollout status deploy/storefront",
    ] {
        bench.seconds(&format!("kubectl {line}"))?;
    }
    let baseline = "kubectl get deploy storefront -o json --show-managed-fields";
    bench.measure(Row {
        title: "One Deployment, with drift",
        ours: "deploy storefront",
        baseline,
        pairs: 41,
        most_ratio: 0.15,
        most_mebibytes: Some(20.0),
    })?;

    let titles = ["5,000 ConfigMaps of 20 keys", "`scan -A` of those ConfigMaps"];
    if bench.wants_any(&titles) {
        write(
            &work.join("maps.json"),
            &json!({"apiVersion": "v1", "kind": "List", "items": (0..5000).map(|n| config_map(&format!("map-{n}"), 20)).collect::<Value>()}),
        )?;
        bench.seconds("kubectl create --validate=false -f maps.json")?;
        for (title, ours) in titles.into_iter().zip(["cm -A", "scan -A"]) {
            let baseline = "kubectl get cm -A -o json --show-managed-fields";
            bench.measure(Row { title, ours, baseline, pairs: 9, most_ratio: 0.25, most_mebibytes: Some(60.0) })?;
        }
    }

    let [as_json, as_yaml] = ["A saved List of 10,000 Deployments, JSON", "The same saved List, YAML"];
    if bench.wants_any(&[as_json, as_yaml]) {
        bench.write_lists(10_000)?;
        eprintln!("list.json has {} MB", std::fs::metadata(work.join("list.json"))?.len() / 1_000_000);
        let most_mebibytes = Some(100.0);
        bench.measure(Row {
            title: as_json,
            ours: "-i list.json",
            baseline: "jq -c . list.json",
            pairs: 5,
            most_ratio: 0.35,
            most_mebibytes,
        })?;
        bench.measure(Row {
            title: as_yaml,
            ours: "-i list.yaml",
            baseline: "kubectl-owners -i list.json",
            pairs: 5,
            most_ratio: 3.0,
            most_mebibytes,
        })?;
    }

    for count in [5000, 50_000] {
        let env: Value = (0..count)
            .map(|n| (format!("k:{{\"name\":\"VARIABLE_{n}\"}}"), json!({".": {}, "f:name": {}, "f:value": {}})))
            .collect();
        let fields =
            json!({"f:spec": {"f:template": {"f:spec": {"f:containers": {"k:{\"name\":\"app\"}": {"f:env": env}}}}}});
        write(&work.join(format!("env-{count}.json")), &applied(deployment(variables(count)), fields))?;
        let keys: Value = (0..count).map(|n| (format!("f:key-{n}"), json!({}))).collect();
        write(&work.join(format!("keys-{count}.json")), &applied(config_map("big", count), json!({"f:data": keys})))?;
    }
    for (title, file) in [("One object with 50,000 env entries", "env"), ("One object with 50,000 map keys", "keys")] {
        let (ours, baseline) = (&format!("-i {file}-50000.json"), &format!("kubectl-owners -i {file}-5000.json"));
        bench.measure(Row { title, ours, baseline, pairs: 11, most_ratio: 14.0, most_mebibytes: None })?;
    }
    if bench.has_missed { Err("a target was missed".into()) } else { Ok(()) }
}
