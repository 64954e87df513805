//! The real Helm, with a chart that renders to the manifests as they are.

use serde_json::{Value, json};

use super::{Pipeline, verdict};

impl Pipeline<'_> {
    /// Returns the chart's folder. The manifests are a file and no template, so that `{{` in them stays text.
    pub fn write_chart(&self, manifests: &[Value]) -> String {
        let folder = format!("./charts/{}", self.name);
        let documents: String = manifests.iter().map(|manifest| format!("---\n{manifest}\n")).collect();
        self.lab.write(&format!("{folder}/Chart.yaml"), "{apiVersion: v2, name: chart, version: 1.0.0}");
        self.lab.write(&format!("{folder}/templates/all.yaml"), r#"{{ .Files.Get "manifests.yaml" }}"#);
        self.lab.write(&format!("{folder}/manifests.yaml"), documents);
        folder
    }

    pub fn helm_upgrade(&self, major: u8, flags: &str, manifests: &[Value]) -> Result<(), String> {
        let chart = self.write_chart(manifests);
        let quickly = "--disable-openapi-validation --qps 1000 --burst-limit 1000";
        let arguments = format!("upgrade --install {} {chart} {quickly} {flags}", self.name);
        verdict(self.lab.helm(major, &arguments))
    }

    pub fn release_records(&self, namespace: &str) -> Vec<Value> {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace}});
        self.api.list(&secret, &format!("owner%3Dhelm,name%3D{}", self.name))
    }
}
