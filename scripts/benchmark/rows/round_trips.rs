//! Time and requests against kubectl, with the server far away.

use serde_json::Value;

use super::clean_against;
use crate::fixtures::{self, HelmReleases};
use crate::job::Job;
use crate::objects::{config_map, deployment, old_autoscaler, service};
use crate::report::{Figures, Report, Samples, milliseconds};
use crate::workspace::Workspace;
use crate::{Result, delay};

const PAIRS: usize = 5;

type Prepare = fn(&Workspace) -> Result<Race>;

pub fn measure(workspace: &Workspace, report: &mut Report) -> Result<()> {
    let server_port = workspace.read("cluster/port")?.trim().parse()?;
    let far_server = format!("--server https://127.0.0.1:{}", delay::start(server_port)?);

    report.start_table(&["Work", "Ours", "kubectl", "Ratio", "Target", "Requests", "Target"]);
    let rows: [(&str, Prepare); 5] = [
        ("Far: `drift` of 200 objects in 20 Helm releases", helm_releases),
        ("Far: `drift --for` a Helm release of 100 objects", one_release),
        ("Far: `drift -f` of 200 manifests of 3 kinds", drift_of_manifests),
        ("Far: `plan -f` of 200 manifests", plan_of_manifests),
        ("Far: `drift` of 200 objects applied in another version", another_version),
    ];
    for (title, prepare) in rows {
        report.row(title, || prepare(workspace)?.run(workspace, &far_server));
    }
    Ok(())
}

enum Baseline {
    Paired(Job),
    /// Hundreds of requests in a row take long, and always as long.
    RunOnce(Job),
}

struct Race {
    ours: Job,
    baseline: Baseline,
    most_ratio: f64,
    most_requests: Option<usize>,
}

impl Race {
    fn run(self, workspace: &Workspace, far_server: &str) -> Result<Figures> {
        // Each address has its own cache.
        workspace.run(&format!("kubectl api-resources {far_server}"))?;
        let our_job = self.ours.with_flags(far_server);
        our_job.check(workspace)?;
        let requests = count_requests(&our_job.with_flags("-v").check(workspace)?.stderr)?;

        let (ours, baseline) = self.baseline.time_against(&our_job, workspace, far_server)?;

        let ratio = ours.ratio_to(&baseline);
        let cells = vec![
            milliseconds(ours.median()),
            milliseconds(baseline.median()),
            format!("{ratio:.2}"),
            self.most_ratio.to_string(),
            requests.to_string(),
            self.most_requests.map_or("None".into(), |most| most.to_string()),
        ];
        let meets_targets = ratio <= self.most_ratio && self.most_requests.is_none_or(|most| requests <= most);
        Ok(Figures { cells, meets_targets })
    }
}

impl Baseline {
    /// Returns our times, and kubectl's.
    fn time_against(&self, our_job: &Job, workspace: &Workspace, far_server: &str) -> Result<(Samples, Samples)> {
        let (mut ours, mut theirs) = (Samples::default(), Samples::default());
        match self {
            Self::Paired(job) => {
                let job = job.with_flags(far_server);
                job.check(workspace)?;
                for _ in 0..workspace.runs(PAIRS) {
                    ours.add(our_job.seconds(workspace)?);
                    theirs.add(job.seconds(workspace)?);
                }
            }
            Self::RunOnce(job) => {
                theirs.add(job.with_flags(far_server).check(workspace)?.seconds);
                for _ in 0..workspace.runs(3) {
                    ours.add(our_job.seconds(workspace)?);
                }
            }
        }
        Ok((ours, theirs))
    }
}

fn count_requests(log: &str) -> Result<usize> {
    match log.lines().filter(|line| line.starts_with("GET ") || line.starts_with("PATCH ")).count() {
        0 => Err("-v logged no request".into()),
        count => Ok(count),
    }
}

fn kubectl_get(target: &str, objects: usize) -> Baseline {
    Baseline::Paired(Job::new(format!("kubectl get {target} -o json --show-managed-fields"), "managedFields", objects))
}

fn helm_releases(workspace: &Workspace) -> Result<Race> {
    let releases = workspace.size(20);
    HelmReleases { namespace: "charts", count: releases, config_maps_in_each: 10, padding: "" }.install(workspace)?;

    let ours = Job::owners("drift cm -n charts -o json", clean_against("helm"), releases * 10);
    let baseline = kubectl_get("cm,secret -n charts", releases * 11);
    Ok(Race { ours, baseline, most_ratio: 1.0, most_requests: Some(4) })
}

fn one_release(workspace: &Workspace) -> Result<Race> {
    let count = workspace.size(100).max(4);
    let declared: Vec<_> = applications(count).collect();
    let release = HelmReleases { namespace: "release", count: 1, config_maps_in_each: 0, padding: "" };
    release.install_one(workspace, "shop", &declared)?;
    workspace.write_lines("shop.json", declared.iter().cloned())?;

    let ours =
        Job::owners("drift --for helm/shop -n release -o json", r#""baseline":"helm","changes":[]"#, declared.len());
    let get =
        Job::new("kubectl get -n release -f shop.json -o json --show-managed-fields", "managedFields", declared.len());
    Ok(Race { ours, baseline: Baseline::RunOnce(get), most_ratio: 1.0, most_requests: Some(4) })
}

fn another_version(workspace: &Workspace) -> Result<Race> {
    let count = workspace.size(200);
    let autoscalers = (0..count).map(|number| old_autoscaler(&format!("scaler-{number}")));
    fixtures::send(workspace, "apply", "versions", [deployment("web", 0)].into_iter().chain(autoscalers))?;
    // Until the controller has written each status, the objects change between one list and the next.
    wait_for_statuses(workspace, count)?;

    let ours = Job::owners("drift hpa -n versions -o json", clean_against("last-applied"), count);
    Ok(Race { ours, baseline: kubectl_get("hpa -n versions", count), most_ratio: 1.0, most_requests: Some(4) })
}

fn wait_for_statuses(workspace: &Workspace, count: usize) -> Result<()> {
    for _ in 0..60 {
        let autoscalers = String::from_utf8(workspace.run("kubectl get hpa -n versions -o json")?)?;
        if autoscalers.matches("ScalingDisabled").count() == count {
            return Ok(());
        }
        std::thread::sleep(std::time::Duration::from_millis(500));
    }
    Err("the HPAs never got their statuses".into())
}

/// Half are ConfigMaps, and the rest Services and Deployments.
fn applications(count: usize) -> impl Iterator<Item = Value> {
    (0..count / 4).flat_map(|number| {
        let name = format!("app-{number}");
        [config_map(&name, 20), config_map(&format!("{name}-extra"), 20), service(&name), deployment(&name, 6)]
    })
}

/// Applies the [`applications`], and returns how many objects they are.
fn apply_applications(workspace: &Workspace) -> Result<usize> {
    let count = workspace.size(200);
    workspace.once("applications", || fixtures::send(workspace, "apply --server-side", "apps", applications(count)))?;
    Ok(count)
}

fn drift_of_manifests(workspace: &Workspace) -> Result<Race> {
    let count = apply_applications(workspace)?;
    workspace.write_lines("applied.json", applications(count))?;

    let ours = Job::owners("drift -n apps -f applied.json -o json", clean_against("file"), count);
    Ok(Race { ours, baseline: kubectl_get("cm,svc,deploy -n apps", count), most_ratio: 1.0, most_requests: None })
}

fn plan_of_manifests(workspace: &Workspace) -> Result<Race> {
    let count = apply_applications(workspace)?;
    let relabelled = applications(count).map(|mut object| {
        object["metadata"]["labels"]["tier"] = "newly-labelled".into();
        object
    });
    workspace.write_lines("relabelled.json", relabelled)?;

    let ours =
        Job::owners("conflicts -n apps -f relabelled.json -o json", r#""source":"server","outcome":"applies""#, count);
    let diff = Job::new("kubectl diff --server-side -n apps -f relabelled.json", "newly-labelled", count);
    Ok(Race { ours, baseline: Baseline::RunOnce(diff.finding_something()), most_ratio: 0.1, most_requests: None })
}
