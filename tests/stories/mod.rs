//! Stories of writes to one object, and what must then be true. The library's tests play them on the apply engine,
//! and `live::stories` plays the same ones on a real server, so that the expected values are the server's.
//!
//! A write is `WRITER: CONTENT`, where the content stands at the story's [`Spot`]. The writers:
//! - `apply NAME` and `force NAME`: one server-side apply request;
//! - `patch NAME`: a strategic merge patch, and `scale NAME`: one of the scale subresource;
//! - a tool: `kubectl-client`, `kubectl-server`, `helm3`, `helm4`, `flux`, `argocd-client` or `argocd-server`;
//! - `deploy`: each of the story's `tools` in turn, whose manager is then called `deployer`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

pub const SERVER_SIDE: &str = include_str!("server_side.yaml");
pub const CLIENT_SIDE: &str = include_str!("client_side.yaml");
pub const TOOLS: &str = include_str!("tools.yaml");
pub const DRIFT: &str = include_str!("drift.yaml");

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Story {
    pub story: String,
    #[serde(default, rename = "in")]
    pub spot: Spot,
    #[serde(default)]
    tools: Vec<String>,
    writes: Vec<BTreeMap<String, Value>>,
    /// `invalid`, or `conflicts` and the paths. It is about the last write; the others must go through.
    refused: Option<String>,
    /// By path: `VALUE by MANAGERS`, `VALUE by nobody` or `absent`.
    #[serde(default)]
    then: BTreeMap<String, String>,
    /// Every change since the last `deploy`, by path: its verb, and what the same deploy would now do to it.
    pub drift: Option<BTreeMap<String, String>>,
    /// The outcome of that deploy.
    pub plan: Option<String>,
    pub findings: Option<Vec<String>>,
    /// Its tool, method and manager.
    pub deployer: Option<String>,
}

/// The part of an object that a story writes.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Spot {
    /// Of a ConfigMap.
    #[default]
    Data,
    /// Of a Deployment.
    Spec,
    /// `app`, with the image `app:1`, in a Deployment.
    Container,
    /// Its spec.
    Service,
    /// The whole of one.
    Secret,
}

#[derive(Clone, Copy)]
pub enum Writer<'a> {
    Apply(&'a str),
    Force(&'a str),
    Patch(&'a str),
    Scale(&'a str),
    Tool(&'a str),
}

#[derive(Debug)]
pub enum Refused {
    Conflicts(Vec<String>),
    Invalid,
}

/// Where a story is played.
pub trait Stage {
    fn write(&mut self, writer: Writer, content: &Value) -> Result<(), Refused>;

    /// The value at a whole path, and its managers.
    fn field(&self, path: &str) -> Option<(Value, Vec<String>)>;
}

/// The stories of a table, with one for each tool of those that have several.
pub fn read(table: &str) -> Vec<Story> {
    let stories: Vec<Story> = serde_saphyr::from_str(table).unwrap();
    let for_each_tool = |story: Story| {
        let with = |tool: &String| Story {
            story: format!("{} ({tool})", story.story),
            tools: vec![tool.clone()],
            ..story.clone()
        };
        if story.tools.is_empty() { vec![story] } else { story.tools.iter().map(with).collect() }
    };
    stories.into_iter().flat_map(for_each_tool).collect()
}

pub fn manager_of(tool: &str) -> &'static str {
    match tool {
        "kubectl-client" => "kubectl-client-side-apply",
        "kubectl-server" => "kubectl",
        "helm3" | "helm4" => "helm",
        "flux" => "kustomize-controller",
        "argocd-client" | "argocd-server" => "argocd-controller",
        _ => panic!("no tool is called {tool}"),
    }
}

impl Story {
    /// Makes the writes, and returns each way in which the stage then differs from the story.
    pub fn play(&self, stage: &mut impl Stage) -> Vec<String> {
        let mut faults = Vec::new();
        for (number, (writer, content)) in (1..).zip(self.writes.iter().flatten()) {
            let writer = self.writer(writer);
            let refusal = stage.write(writer, &self.spot.request(writer, content)).err();

            let expected = self.refused.clone().filter(|_| number == self.writes.len());
            faults.extend(self.fault(&format!("write {number}"), refusal.map(|why| self.refusal(why)), expected));
        }

        for (path, expected) in &self.then {
            faults.extend(self.fault(path, &self.field(stage, path), expected));
        }
        faults
    }

    pub fn fault<T: PartialEq + std::fmt::Debug>(&self, what: &str, found: T, expected: T) -> Option<String> {
        (found != expected).then(|| format!("{}: {what} is {found:?}, not {expected:?}", self.story))
    }

    pub fn tool(&self) -> &str {
        &self.tools[0]
    }

    pub fn last_deployed(&self) -> Value {
        let content = self.writes.iter().rev().find_map(|write| write.get("deploy")).unwrap();
        self.spot.request(Writer::Tool(self.tool()), content)
    }

    fn writer<'a>(&'a self, words: &'a str) -> Writer<'a> {
        match words.split_once(' ') {
            Some(("apply", manager)) => Writer::Apply(manager),
            Some(("force", manager)) => Writer::Force(manager),
            Some(("patch", manager)) => Writer::Patch(manager),
            Some(("scale", manager)) => Writer::Scale(manager),
            _ if words == "deploy" => Writer::Tool(self.tool()),
            _ => Writer::Tool(words),
        }
    }

    fn refusal(&self, refused: Refused) -> String {
        let Refused::Conflicts(mut paths) = refused else { return "invalid".into() };
        paths.sort();
        paths.dedup();
        paths.iter().fold("conflicts".into(), |words, path| format!("{words} {}", self.spot.shortened(path)))
    }

    fn field(&self, stage: &impl Stage, path: &str) -> String {
        let Some((value, mut managers)) = stage.field(&self.spot.whole_path(path)) else { return "absent".into() };
        for manager in &mut managers {
            if self.tools.iter().any(|tool| manager_of(tool) == manager) {
                *manager = "deployer".into();
            }
        }
        managers.sort();

        let value = value.as_str().map_or(value.to_string(), String::from);
        format!("{value} by {}", if managers.is_empty() { "nobody".into() } else { managers.join(" ") })
    }
}

impl Spot {
    fn prefix(self) -> &'static str {
        match self {
            Self::Data => ".data",
            Self::Spec | Self::Service => ".spec",
            Self::Container => r#".spec.template.spec.containers[name="app"]"#,
            Self::Secret => "",
        }
    }

    /// A story's path starts at its spot, and writes `[name="A"]` as `[A]`.
    pub fn whole_path(self, path: &str) -> String {
        let named = if path.contains('=') { path.into() } else { path.replace('[', "[name=\"").replace(']', "\"]") };
        format!("{}{named}", self.prefix())
    }

    pub fn shortened(self, path: &str) -> String {
        let inner = path.strip_prefix(self.prefix()).unwrap_or(path);
        if inner.contains("[name=") { inner.replace("[name=\"", "[").replace("\"]", "]") } else { inner.into() }
    }

    /// A whole manifest, or for a patch only the way to the spot.
    fn request(self, writer: Writer, content: &Value) -> Value {
        let is_patch = matches!(writer, Writer::Patch(_) | Writer::Scale(_));
        let (mut request, pointer) = match self {
            Self::Data => (json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {}}), "/data"),
            Self::Spec => (deployment(is_patch), "/spec"),
            Self::Container => (deployment(is_patch), "/spec/template/spec/containers/0"),
            Self::Service => (json!({"apiVersion": "v1", "kind": "Service", "spec": {}}), "/spec"),
            Self::Secret => (json!({"apiVersion": "v1", "kind": "Secret"}), ""),
        };

        let spot = request.pointer_mut(pointer).and_then(Value::as_object_mut).unwrap();
        spot.extend(content.as_object().unwrap().clone());
        request["metadata"]["name"] = "sample".into();
        request
    }
}

fn deployment(is_patch: bool) -> Value {
    let template = json!({"spec": {"containers": [{"name": "app"}]}});
    let mut deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": template}});
    if !is_patch {
        let spec = &mut deployment["spec"];
        spec["selector"] = json!({"matchLabels": {"app": "web"}});
        spec["template"]["metadata"] = json!({"labels": {"app": "web"}});
        spec["template"]["spec"]["containers"][0]["image"] = "app:1".into();
    }
    deployment
}
