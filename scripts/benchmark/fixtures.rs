//! What several tables put into the cluster, or save from it.

use std::io::{BufWriter, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::Result;
use crate::objects::{config_map, deployment};
use crate::workspace::Workspace;

/// Sends objects with a kubectl command such as `create`, into a namespace that is made first.
pub fn send(
    workspace: &Workspace,
    command: &str,
    namespace: &str,
    objects: impl IntoIterator<Item = Value>,
) -> Result<()> {
    if namespace != "default" {
        workspace.run(&format!("kubectl create namespace {namespace}"))?;
    }
    workspace.write_lines("sent.json", objects)?;
    workspace.run(&format!("kubectl {command} --validate=false -n {namespace} -f sent.json"))?;
    Ok(())
}

/// A Deployment with drift and four managers: the applier, two people and the controller.
pub fn storefront(workspace: &Workspace) -> Result<()> {
    workspace.once("storefront", || {
        send(workspace, "apply", "default", [deployment("storefront", 6)])?;
        workspace.run("kubectl set image deploy/storefront app=app:2")?;
        workspace.run("kubectl label deploy/storefront team=a")?;
        workspace.run("kubectl rollout status deploy/storefront")?;
        Ok(())
    })
}

/// Waits until the controller has finished with each Deployment, so that it takes no time from what is measured.
pub fn wait_for_deployments(workspace: &Workspace, namespace: &str, count: usize) -> Result<()> {
    for _ in 0..120 {
        let reasons = workspace.run(&format!("kubectl get deploy -n {namespace} -o jsonpath={{..reason}}"))?;
        if String::from_utf8(reasons)?.matches("NewReplicaSetAvailable").count() == count {
            return Ok(());
        }
        std::thread::sleep(std::time::Duration::from_secs(5));
    }
    Err("the Deployments did not come to rest".into())
}

pub fn config_maps(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|number| config_map(&format!("map-{number}"), 20))
}

/// Fills the default namespace with [`config_maps`], and returns how many.
pub fn many_config_maps(workspace: &Workspace) -> Result<usize> {
    let count = workspace.size(5000);
    workspace.once("many ConfigMaps", || send(workspace, "create", "default", config_maps(count)))?;
    Ok(count)
}

/// How kubectl lays a List out in one format.
pub struct ListLayout {
    format: &'static str,
    before_items: &'static str,
    between_items: &'static str,
    after_items: &'static str,
}

pub const JSON: ListLayout = ListLayout {
    format: "json",
    before_items: "\"items\": [\n",
    between_items: ",\n",
    after_items: "\n    ],\n    \"kind\"",
};
pub const YAML: ListLayout =
    ListLayout { format: "yaml", before_items: "items:\n", between_items: "", after_items: "kind: List" };
pub const KYAML: ListLayout =
    ListLayout { format: "kyaml", before_items: "items: [", between_items: ", ", after_items: "],\n  kind: \"List\"" };

/// Saves `list.FORMAT`, a List of copies of the [`storefront`], and returns how many.
pub fn saved_list(workspace: &Workspace, layout: &ListLayout) -> Result<usize> {
    let count = workspace.size(10_000);
    workspace.once(layout.format, || write_list(workspace, layout, count))?;
    Ok(count)
}

fn write_list(workspace: &Workspace, layout: &ListLayout, count: usize) -> Result<()> {
    storefront(workspace)?;
    let ListLayout { format, before_items, between_items, after_items } = layout;
    let list = String::from_utf8(workspace.run(&format!("kubectl get deploy -o {format} --show-managed-fields"))?)?;
    let (head, rest) = list.split_once(before_items).ok_or("no items")?;
    let (item, tail) = rest.rsplit_once(after_items).ok_or("no end of the items")?;
    let around_name: Vec<_> = item.split("storefront").collect();

    let mut file = BufWriter::new(workspace.create(&format!("list.{format}"))?);
    write!(file, "{head}{before_items}")?;
    for number in 0..count {
        let separator = if number == 0 { "" } else { between_items };
        write!(file, "{separator}{}", around_name.join(&format!("store-{number}")))?;
    }
    write!(file, "{after_items}{tail}")?;
    Ok(file.flush()?)
}

const CREATE_AS_HELM: &str = "create --field-manager helm";

pub struct HelmReleases<'a> {
    pub namespace: &'a str,
    pub count: usize,
    pub config_maps_in_each: usize,
    /// More of each release's manifest, for objects that are not created.
    pub padding: &'a str,
}

impl HelmReleases<'_> {
    /// Leaves what `helm install` would, far sooner.
    pub fn install(&self, workspace: &Workspace) -> Result<()> {
        self.install_each(workspace, |release| {
            (0..self.config_maps_in_each).map(|number| config_map(&format!("{release}-{number}"), 20)).collect()
        })
    }

    /// `declared` gives the objects of a release, from its name.
    pub fn install_each(&self, workspace: &Workspace, declared: impl Fn(&str) -> Vec<Value>) -> Result<()> {
        let mut created = Vec::new();
        for release in (0..self.count).map(|number| format!("release-{number}")) {
            created.extend(self.objects_of(workspace, &release, &declared(&release))?);
        }
        send(workspace, CREATE_AS_HELM, self.namespace, created)
    }

    pub fn install_one(&self, workspace: &Workspace, release: &str, declared: &[Value]) -> Result<()> {
        send(workspace, CREATE_AS_HELM, self.namespace, self.objects_of(workspace, release, declared)?)
    }

    fn objects_of(&self, workspace: &Workspace, release: &str, declared: &[Value]) -> Result<Vec<Value>> {
        let marked = declared.iter().map(|object| self.marked(object.clone(), release));
        Ok([self.record(workspace, release, declared)?].into_iter().chain(marked).collect())
    }

    fn marked(&self, mut object: Value, release: &str) -> Value {
        object["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
        object["metadata"]["annotations"] =
            json!({"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": self.namespace});
        object
    }

    fn record(&self, workspace: &Workspace, name: &str, declared: &[Value]) -> Result<Value> {
        let manifest: String = declared.iter().map(|object| format!("---\n{object}\n")).collect();
        let release = json!({
            "name": name, "namespace": self.namespace, "version": 1, "info": {"status": "deployed"},
            "chart": {"metadata": {"name": "chart", "version": "1.0.0"}}, "manifest": manifest + self.padding,
        });
        // This program is a debug build, in which compressing is slow.
        workspace.write_lines("release.json", [release])?;
        let packed = workspace.run("gzip -1 -c release.json")?;

        let labels = json!({"owner": "helm", "name": name, "status": "deployed", "version": "1"});
        Ok(json!({
            "apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1",
            "metadata": {"name": format!("sh.helm.release.v1.{name}.v1"), "labels": labels},
            "stringData": {"release": STANDARD.encode(packed)},
        }))
    }
}
