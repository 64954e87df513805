//! Time and memory against other tools, with the server close by.

use serde_json::{Value, json};

use crate::fixtures::HelmReleases;
use crate::job::Job;
use crate::objects::{client_side_applied, config_map, container_fields, deployment, key_fields, service};
use crate::report::{Figures, Report, Samples, mebibytes, milliseconds};
use crate::workspace::Workspace;
use crate::{Result, fixtures};

pub fn measure(workspace: &Workspace, report: &mut Report) {
    report.start_table(&["Work", "Ours", "Baseline", "Ratio", "Target", "Peak memory", "Target", "Through kubectl"]);
    let rows: [(&str, Prepare); 9] = [
        ("One Deployment, with drift", one_deployment),
        ("5,000 ConfigMaps of 20 keys", many_config_maps),
        ("The same ConfigMaps, against curl", config_maps_against_curl),
        ("`scan -A` of those ConfigMaps", scan),
        ("A saved List of 10,000 Deployments, JSON", saved_json),
        ("The same saved List, YAML", saved_yaml),
        ("One object with 50,000 env entries", many_variables),
        ("One object with 50,000 map keys", many_keys),
        ("`drift -A` of 200 releases and 10,000 objects", many_releases),
    ];
    for (title, prepare) in rows {
        report.row(title, || prepare(workspace)?.run(workspace));
    }
}

type Prepare = fn(&Workspace) -> Result<Race>;

struct Race {
    ours: Job,
    baseline: Job,
    pairs: usize,
    most_ratio: f64,
    /// `None` holds memory to the ratio too.
    most_mebibytes: Option<f64>,
}

impl Race {
    fn run(self, workspace: &Workspace) -> Result<Figures> {
        let peak = self.ours.check(workspace)?.peak_mebibytes;
        let baseline_peak = self.baseline.check(workspace)?.peak_mebibytes;

        let (mut ours, mut baseline, mut as_plugin) = (Samples::default(), Samples::default(), Samples::default());
        let mut order = fastrand::Rng::with_seed(1);
        for pair in 0..workspace.runs(self.pairs) {
            // A fixed order can fall in step with the server's garbage collection, which then slows only one side.
            let mut turns = [(&self.ours, &mut ours), (&self.baseline, &mut baseline)];
            order.shuffle(&mut turns);
            for (job, samples) in turns {
                samples.add(job.seconds(workspace)?);
            }
            // It has no target, so fewer runs will do.
            if pair % 2 == 0 {
                as_plugin.add(self.ours.through_kubectl().seconds(workspace)?);
            }
        }

        let ratio = ours.ratio_to(&baseline);
        let most_mebibytes = self.most_mebibytes.unwrap_or(baseline_peak * self.most_ratio);
        let cells = vec![
            milliseconds(ours.median()),
            milliseconds(baseline.median()),
            format!("{ratio:.2}"),
            self.most_ratio.to_string(),
            mebibytes(peak),
            mebibytes(most_mebibytes),
            milliseconds(as_plugin.median()),
        ];
        Ok(Figures { cells, meets_targets: ratio <= self.most_ratio && peak <= most_mebibytes })
    }
}

fn kubectl_get(target: &str, objects: usize) -> Job {
    Job::new(format!("kubectl get {target} -o json --show-managed-fields"), "managedFields", objects)
}

fn one_deployment(workspace: &Workspace) -> Result<Race> {
    fixtures::storefront(workspace)?;
    let ours = Job::owners("deploy storefront", "Drift from", 1);
    let baseline = kubectl_get("deploy storefront", 1);
    Ok(Race { ours, baseline, pairs: 41, most_ratio: 0.12, most_mebibytes: Some(20.0) })
}

fn many_config_maps(workspace: &Workspace) -> Result<Race> {
    let count = fixtures::many_config_maps(workspace)?;
    let ours = Job::owners("cm -A", ".data.key-19", count);
    Ok(Race { ours, baseline: kubectl_get("cm -A", count), pairs: 9, most_ratio: 0.25, most_mebibytes: Some(60.0) })
}

fn config_maps_against_curl(workspace: &Workspace) -> Result<Race> {
    let race = many_config_maps(workspace)?;
    let url = format!("https://127.0.0.1:{}/api/v1/configmaps", workspace.read("cluster/port")?.trim());
    // The server indents what it sends to curl, unless it is told not to.
    let line = format!("curl -sf --cacert cluster/certs/apiserver.crt --oauth2-bearer admin-token {url}?pretty=false");
    // The server collects its garbage during about every second list, which slows that run by a third.
    let pairs = 41;
    Ok(Race { baseline: Job::new(line, "managedFields", workspace.size(5000)), pairs, most_ratio: 1.2, ..race })
}

/// Each release has ten applications, of a Deployment, a Service, a ServiceAccount and two ConfigMaps.
fn many_releases(workspace: &Workspace) -> Result<Race> {
    let count = workspace.size(200);
    let application = |name: String| {
        let mut headless = service(&name);
        headless["spec"]["clusterIP"] = "None".into();
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}});
        [deployment(&name, 6), headless, account, config_map(&name, 20), config_map(&format!("{name}-files"), 5)]
    };
    let declared = |release: &str| (0..10).flat_map(|number| application(format!("{release}-{number}"))).collect();
    HelmReleases { namespace: "fleet", count, config_maps_in_each: 0, padding: "" }
        .install_each(workspace, declared)?;
    fixtures::wait_for_deployments(workspace, "fleet", count * 10)?;

    // The storefront has drifted, so the exit code is the same whichever rows ran before.
    fixtures::storefront(workspace)?;
    let ours = Job::owners("drift -A", "no drift in 50 objects", count).finding_something();
    let baseline = kubectl_get("deploy,svc,sa,cm,secret -A", count * 40);
    Ok(Race { ours, baseline, pairs: 5, most_ratio: 1.0, most_mebibytes: Some(150.0) })
}

fn scan(workspace: &Workspace) -> Result<Race> {
    fixtures::storefront(workspace)?;
    let count = fixtures::many_config_maps(workspace)?;
    // The summary counts the fields that the ConfigMaps' creator holds.
    let ours = Job::owners("scan -A", format!(" {} ", count * 20), 1).finding_something();
    Ok(Race { ours, baseline: kubectl_get("cm -A", count), pairs: 9, most_ratio: 0.25, most_mebibytes: Some(60.0) })
}

fn saved_json(workspace: &Workspace) -> Result<Race> {
    let count = fixtures::saved_list(workspace, &fixtures::JSON)?;
    let ours = Job::owners("-i list.json", "Drift from", count);
    let baseline = Job::new("jq -c . list.json", "managedFields", count);
    Ok(Race { ours, baseline, pairs: 11, most_ratio: 0.15, most_mebibytes: Some(100.0) })
}

fn saved_yaml(workspace: &Workspace) -> Result<Race> {
    let baseline = saved_json(workspace)?.ours;
    let count = fixtures::saved_list(workspace, &fixtures::YAML)?;
    let ours = Job::owners("-i list.yaml", "Drift from", count);
    Ok(Race { ours, baseline, pairs: 5, most_ratio: 3.0, most_mebibytes: Some(100.0) })
}

fn many_variables(workspace: &Workspace) -> Result<Race> {
    against_a_tenth(workspace, "VARIABLE_", |count| {
        let keys = (0..count).map(|number| format!(r#"k:{{"name":"VARIABLE_{number}"}}"#));
        let variables: Value = keys.map(|key| (key, json!({".": {}, "f:name": {}, "f:value": {}}))).collect();
        client_side_applied(deployment("storefront", count), container_fields(json!({"f:env": variables})))
    })
}

fn many_keys(workspace: &Workspace) -> Result<Race> {
    against_a_tenth(workspace, ".data.key-", |count| {
        client_side_applied(config_map("big", count), json!({"f:data": key_fields("key", count)}))
    })
}

/// `proof` is printed for each part of the object.
fn against_a_tenth(workspace: &Workspace, proof: &str, object_with: fn(usize) -> Value) -> Result<Race> {
    let (large, small) = (workspace.size(50_000), workspace.size(5000));
    workspace.write_lines("large.json", [object_with(large)])?;
    workspace.write_lines("small.json", [object_with(small)])?;

    let ours = Job::owners("-i large.json", proof, large);
    let baseline = Job::owners("-i small.json", proof, small);
    Ok(Race { ours, baseline, pairs: 11, most_ratio: 14.0, most_mebibytes: None })
}
