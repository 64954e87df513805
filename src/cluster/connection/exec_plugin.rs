//! Runs a kubeconfig's credential plugin.
//!
//! Its standard output is never shown: it may hold a credential even when it is invalid.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use jiff::Timestamp;
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};

use super::non_empty;
use super::pem::ClientCertificate;
use super::plugin_policy::{PluginPolicy, PluginProgram};
use crate::model::problem::Problem;

/// Has a token, a certificate, or both.
pub struct IssuedCredential {
    pub token: Option<String>,
    pub certificate: Option<ClientCertificate>,
    pub expires: Option<Timestamp>,
}

pub fn run(plugin: &ExecConfig, cluster: &Cluster, policy: &PluginPolicy) -> Result<IssuedCredential, Problem> {
    let file = allowed_file(plugin, policy)?;
    let is_interactive = may_prompt(plugin)?;
    let info = exec_info(plugin, cluster, is_interactive)?;

    let output = Command::new(file)
        .args(plugin.args.iter().flatten())
        .envs(variables(plugin))
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| fault(plugin, &format!("cannot be run: {error}")))?;
    if !output.status.success() {
        return Err(fault(plugin, &format!("failed ({})", output.status)).hint("log in to your provider again"));
    }

    read_credential(plugin, &output.stdout)
}

fn program(plugin: &ExecConfig) -> &str {
    plugin.command.as_deref().unwrap_or_default()
}

fn allowed_file(plugin: &ExecConfig, policy: &PluginPolicy) -> Result<PathBuf, Problem> {
    let found = PluginProgram::find(program(plugin));
    if let Some(objection) = policy.objection_to(&found) {
        let hint = "if you trust this kubeconfig, allow the plugin in kuberc";
        return Err(fault(plugin, &format!("is not allowed: {objection}")).hint(hint));
    }
    found.file.ok_or_else(|| not_found(plugin))
}

fn may_prompt(plugin: &ExecConfig) -> Result<bool, Problem> {
    let has_terminal = io::stdin().is_terminal();
    match plugin.interactive_mode {
        Some(ExecInteractiveMode::Never) => Ok(false),
        Some(ExecInteractiveMode::Always) if !has_terminal => {
            Err(fault(plugin, "needs a terminal, and standard input is not one"))
        }
        _ => Ok(has_terminal),
    }
}

fn exec_info(plugin: &ExecConfig, cluster: &Cluster, is_interactive: bool) -> Result<Value, Problem> {
    let mut spec = json!({"interactive": is_interactive});
    if plugin.provide_cluster_info {
        let cluster = ExecAuthCluster::try_from(cluster)
            .map_err(|error| fault(plugin, &format!("cannot be told of the cluster: {error}")))?;
        spec["cluster"] = json!(cluster);
    }
    Ok(json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}))
}

fn variables(plugin: &ExecConfig) -> impl Iterator<Item = (&String, &str)> {
    plugin.env.iter().flatten().filter_map(|variable| {
        let value = variable.get("value").map_or("", String::as_str);
        Some((variable.get("name")?, value))
    })
}

fn read_credential(plugin: &ExecConfig, stdout: &[u8]) -> Result<IssuedCredential, Problem> {
    // client-go takes YAML too, of which JSON is a part.
    let answer = serde_saphyr::from_slice(stdout).ok().filter(Value::is_object);
    let answer =
        answer.ok_or_else(|| fault(plugin, "printed something that is not an ExecCredential in JSON or YAML"))?;
    if answer["apiVersion"].as_str() != plugin.api_version.as_deref() {
        return Err(fault(plugin, "answered in another apiVersion than the kubeconfig names"));
    }

    let status = &answer["status"];
    let token = non_empty(status["token"].as_str()).map(String::from);
    let chain = non_empty(status["clientCertificateData"].as_str());
    let key = non_empty(status["clientKeyData"].as_str());
    let certificate = chain.zip(key).map(|(chain, key)| ClientCertificate { chain: chain.into(), key: key.into() });
    if token.is_none() && certificate.is_none() {
        return Err(fault(plugin, "returned neither a token nor a certificate"));
    }

    let expires = status["expirationTimestamp"].as_str().and_then(|time| time.parse().ok());
    Ok(IssuedCredential { token, certificate, expires })
}

fn not_found(plugin: &ExecConfig) -> Problem {
    let advice = plugin.install_hint.as_deref().unwrap_or("install it, or put it on PATH");
    fault(plugin, "was not found, or is not executable").hint(advice.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn fault(plugin: &ExecConfig, what: &str) -> Problem {
    Problem::new(format!("the credential plugin {} {what}", program(plugin)))
}
