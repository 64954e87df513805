//! Memory must not grow with what is only passed through.

use serde_json::json;

use super::clean_against;
use crate::Result;
use crate::fixtures::{self, HelmReleases};
use crate::job::Job;
use crate::objects::{audit_event, config_map, in_namespace, key_fields, server_side_applied};
use crate::report::{Figures, Report, mebibytes};
use crate::workspace::Workspace;

const MOST_MEBIBYTES: f64 = 60.0;

type Prepare = fn(&Workspace) -> Result<Job>;

pub fn measure(workspace: &Workspace, report: &mut Report) {
    report.start_table(&["Work", "Peak memory", "Target"]);
    let rows: [(&str, Prepare); 4] = [
        ("Memory: `drift` in 200 Helm releases of 200 KB", large_releases),
        ("Memory: `why` with an audit log of 20,000 bodies about other objects", audit_log_about_others),
        ("Memory: a KYAML List of 10,000 Deployments", kyaml_list),
        ("Memory: a live `drift -f` under `ulimit -v 1000000`", limited_address_space),
    ];
    for (title, prepare) in rows {
        report.row(title, || {
            let peak = prepare(workspace)?.check(workspace)?.peak_mebibytes;
            Ok(Figures {
                cells: vec![mebibytes(peak), mebibytes(MOST_MEBIBYTES)],
                meets_targets: peak < MOST_MEBIBYTES,
            })
        });
    }
}

fn large_releases(workspace: &Workspace) -> Result<Job> {
    let count = workspace.size(200);
    let padding = manifests_of(200_000);
    HelmReleases { namespace: "large", count, config_maps_in_each: 1, padding: &padding }.install(workspace)?;

    Ok(Job::owners("drift cm -n large -o json", clean_against("helm"), count))
}

/// ConfigMaps with partly random values, so that they compress no better than a real chart's output.
fn manifests_of(bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut manifests = String::new();
    while manifests.len() < bytes {
        let name = format!("part-{}", manifests.len());
        manifests += &format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n");
        manifests.extend((0..50).map(|key| format!("  setting-{key}: the value is {:08x}\n", random.u32(..))));
    }
    manifests
}

fn audit_log_about_others(workspace: &Workspace) -> Result<Job> {
    let object = in_namespace(config_map("settings", 50), "shop");
    let object = server_side_applied(object, json!({"f:data": key_fields("key", 50)}));
    workspace.write_lines("settings.json", [&object])?;

    let others = [
        audit_event("bob", "configmaps", "shop", "another-name"),
        audit_event("bob", "configmaps", "another-namespace", "settings"),
        audit_event("bob", "secrets", "shop", "settings"),
    ];
    let others = others.map(|mut event| {
        event["requestObject"] = object.clone();
        event["responseObject"] = object.clone();
        event.to_string()
    });
    let wanted = audit_event("alice", "configmaps", "shop", "settings").to_string();
    workspace.write_lines("others.log", others.iter().cycle().take(workspace.size(20_000)).chain([&wanted]))?;

    Ok(Job::owners("why -i settings.json .data.key-0 --audit-log others.log -o json", r#""user":"alice""#, 1))
}

fn kyaml_list(workspace: &Workspace) -> Result<Job> {
    let count = fixtures::saved_list(workspace, &fixtures::KYAML)?;
    Ok(Job::owners("-i list.kyaml", "Drift from", count))
}

/// Many objects, so that every thread is started.
fn limited_address_space(workspace: &Workspace) -> Result<Job> {
    let count = workspace.size(200);
    fixtures::send(workspace, "create", "limited", fixtures::config_maps(count))?;
    workspace.write_lines("limited.json", fixtures::config_maps(count))?;
    workspace.write_lines("limited.sh", [r#"ulimit -v 1000000 && exec "$@""#])?;

    let line = "bash limited.sh kubectl-owners drift -n limited -f limited.json -o json";
    Ok(Job::new(line, clean_against("file"), count))
}
