//! Random manifests for one object, which differ in the fields where the ways of applying do.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::items;
use crate::support::lab::{config_map, deployment, secret};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    ConfigMap,
    Secret,
    Deployment,
    Service,
    Widget,
    RoleBinding,
}

pub struct Generator<'a> {
    pub rng: Rng,
    pub kind: Kind,
    pub name: String,
    pub widget_group: &'a str,
}

impl Generator<'_> {
    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    /// About half of these fields, each with one of its values.
    fn some_of(&mut self, options: Value) -> Value {
        let chosen: Vec<_> = options.as_object().unwrap().iter().filter(|_| self.rng.bool()).collect();
        chosen.into_iter().map(|(name, values)| (name, self.pick(items(values)))).collect()
    }

    /// About half of these items, each with one of the variants laid over it.
    fn some_items(&mut self, keys: Value, variants: Value) -> Value {
        let mut chosen = Vec::new();
        for key in items(&keys) {
            if self.rng.bool() {
                chosen.push(united(key.clone(), self.pick(items(&variants))));
            }
        }
        chosen.into()
    }

    pub fn manifest(&mut self) -> Value {
        let mut manifest = match self.kind {
            Kind::ConfigMap => config_map("", self.pairs()),
            Kind::Secret => self.secret(),
            Kind::Deployment => self.deployment(),
            Kind::Service => self.service(),
            Kind::Widget => self.widget(),
            Kind::RoleBinding => self.role_binding(),
        };
        manifest["metadata"] = self.some_of(json!({
            "labels": [{"team": "a"}, {"team": "b", "tier": "x"}],
            "annotations": [{"note": "1"}],
        }));
        manifest["metadata"]["name"] = self.name.clone().into();
        manifest
    }

    fn pairs(&mut self) -> Value {
        self.some_of(json!({"a": ["1", "2"], "b.c": ["1", "2"], "d": ["1", ""]}))
    }

    fn secret(&mut self) -> Value {
        if self.rng.bool() {
            return secret("", self.pairs());
        }
        let data = self.some_of(json!({"a": ["MQ==", "Mg=="], "e": ["MQ=="]}));
        json!({"apiVersion": "v1", "kind": "Secret", "data": data})
    }

    fn deployment(&mut self) -> Value {
        let mut spec = self.some_of(json!({
            "replicas": [0, 2],
            "minReadySeconds": [0, 5],
            "strategy": [{}, {"rollingUpdate": {"maxSurge": 2}}, {"type": "RollingUpdate"}, {"type": "Recreate"}],
        }));
        // A paused Deployment makes no ReplicaSets, which would only cost time.
        spec["paused"] = true.into();

        let volumes = self.some_items(
            json!([{"name": "data"}, {"name": "cache"}]),
            json!([
                {"emptyDir": {}},
                {"emptyDir": {}},
                {"emptyDir": {"medium": "Memory"}},
                {"secret": {"secretName": "s"}},
            ]),
        );
        let pod = self.some_of(json!({
            "volumes": [volumes],
            "nodeSelector": [{"disk": "ssd"}, {"disk": "hdd", "zone": "a"}],
            "tolerations": [[{"key": "a", "operator": "Exists"}], [{"key": "b", "operator": "Exists"}]],
        }));
        let mut container = self.container();
        if let Some(volume) = pod["volumes"].get(0).filter(|_| self.rng.bool()) {
            container["volumeMounts"] = json!([{"name": volume["name"], "mountPath": "/mnt"}]);
        }

        let mut manifest = deployment(&self.name, spec, container);
        let pod_spec = &mut manifest["spec"]["template"]["spec"];
        *pod_spec = united(pod_spec.take(), pod);
        manifest
    }

    fn container(&mut self) -> Value {
        let from_field = json!({"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
        let env = self.some_items(
            json!([{"name": "A"}, {"name": "B"}]),
            json!([{}, {"value": "1"}, {"value": "1"}, {"value": "2"}, {"value": "2"}, from_field]),
        );
        let ports = self.some_items(json!([{"containerPort": 80}]), json!([{}, {"name": "web"}, {"name": "http"}]));
        self.some_of(json!({
            "image": ["app:2", "app"],
            "env": [env],
            "ports": [ports],
            "args": [["a"], ["a", "b"], []],
            "resources": [{}, {"requests": {"cpu": "500m"}}, {"requests": {"cpu": 0.5, "memory": "1Gi"}}],
            "livenessProbe": [
                {"httpGet": {"port": 80}},
                {"httpGet": {"port": 80}, "periodSeconds": 5},
                {"tcpSocket": {"port": 80}},
            ],
        }))
    }

    fn service(&mut self) -> Value {
        let mut spec = self.some_of(json!({
            "selector": [{"app": "a"}, {"app": "a", "tier": "b"}],
            "sessionAffinity": ["ClientIP", "None"],
            "type": ["ClusterIP", "ClusterIP", "NodePort"],
        }));
        let mut ports = self.some_items(
            json!([
                {"port": 53, "name": "dns-tcp", "protocol": "TCP"},
                {"port": 53, "name": "dns", "protocol": "UDP"},
                {"port": 443, "name": "tls"},
            ]),
            json!([{}, {}, {"targetPort": 8000}, {"targetPort": "named"}]),
        );
        let web = json!({"port": self.pick(&[80, 80, 80, 81]), "name": self.pick(&["web", "http"])});
        ports.as_array_mut().unwrap().push(web);

        spec["ports"] = ports;
        json!({"apiVersion": "v1", "kind": "Service", "spec": spec})
    }

    /// The roles do not exist, so it grants nothing.
    fn role_binding(&mut self) -> Value {
        const GROUP: &str = "rbac.authorization.k8s.io";
        let role = self.pick(&[
            json!({"apiGroup": GROUP, "kind": "Role", "name": "one"}),
            json!({"apiGroup": GROUP, "kind": "Role", "name": "one"}),
            json!({"apiGroup": GROUP, "kind": "Role", "name": "two"}),
            json!({"kind": "Role", "name": "one"}),
        ]);
        let [alice, bob] = ["alice", "bob"].map(|name| json!({"apiGroup": GROUP, "kind": "User", "name": name}));
        let subjects = self.some_of(json!({"subjects": [[alice], [bob], [alice, bob]]}));
        united(json!({"apiVersion": format!("{GROUP}/v1"), "kind": "RoleBinding", "roleRef": role}), subjects)
    }

    fn widget(&mut self) -> Value {
        let pairs = self.pairs();
        let rules = self.some_items(
            json!([{"id": 1}, {"id": "1"}, {"id": 20_000_000}]),
            json!([{}, {"value": "x"}, {"value": "y"}, {"value": "x", "note": "n"}]),
        );
        let spec = self.some_of(json!({
            "size": [1, 2],
            "mode": ["auto", "fast"],
            "enabled": [true, false],
            "tags": [["a"], ["b", "a"]],
            "args": [["a"], []],
            "rules": [rules],
            "atomicMap": [{"a": "1"}, {"b": "1"}],
            "granularMap": [pairs],
            "defaulted": [{}, {"level": 5}],
            "free": [{"x": {"y": 1}}, {"x": {"z": [1]}}],
        }));
        json!({"apiVersion": format!("{}/v1", self.widget_group), "kind": "Widget", "spec": spec})
    }
}

fn united(mut fields: Value, more: Value) -> Value {
    fields.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    fields
}
