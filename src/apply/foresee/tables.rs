//! The rules that concern the fields of one Go struct.
//! A choice that current servers drop while its feature gate is off, such as an `image` volume, clashes with nothing.

/// The struct may have at most one of these fields.
pub const AT_MOST_ONE: &[(&str, &[&str])] = &[
    ("DownwardAPIVolumeFile", &["fieldRef", "resourceFieldRef"]),
    ("EnvFromSource", &["configMapRef", "secretRef"]),
    ("EnvVar", &["value", "valueFrom"]),
    ("EnvVarSource", &["configMapKeyRef", "fieldRef", "resourceFieldRef", "secretKeyRef"]),
    ("IngressBackend", &["resource", "service"]),
    ("LifecycleHandler", &["exec", "httpGet", "sleep", "tcpSocket"]),
    ("PodDisruptionBudgetSpec", &["maxUnavailable", "minAvailable"]),
    ("Probe", &["exec", "grpc", "httpGet", "tcpSocket"]),
    ("ServiceBackendPort", &["name", "number"]),
    ("Volume", VOLUME_SOURCES),
    ("VolumeMount", &["subPath", "subPathExpr"]),
    ("VolumeProjection", &["configMap", "downwardAPI", "secret", "serviceAccountToken"]),
];

/// The struct must have at least one of these fields.
pub const AT_LEAST_ONE: &[(&str, &[&str])] = &[
    ("Container", &["image"]),
    ("EnvVarSource", &["configMapKeyRef", "fieldRef", "fileKeyRef", "resourceFieldRef", "secretKeyRef"]),
    ("LifecycleHandler", &["exec", "httpGet", "sleep", "tcpSocket"]),
    ("PodSpec", &["containers"]),
    ("Probe", &["exec", "grpc", "httpGet", "tcpSocket"]),
];

/// A field that the struct may not have while its `type` is one of some values.
pub struct TypeExcludes {
    pub go_type: &'static str,
    pub field: &'static str,
    pub types: &'static [&'static str],
}

const NO_LOAD_BALANCER: &[&str] = &["ClusterIP", "ExternalName", "NodePort"];
const NO_LOCAL_PROFILE: &[&str] = &["RuntimeDefault", "Unconfined"];

pub const TYPE_EXCLUDES: &[TypeExcludes] = &[
    TypeExcludes { go_type: "DeploymentStrategy", field: "rollingUpdate", types: &["Recreate"] },
    TypeExcludes { go_type: "SeccompProfile", field: "localhostProfile", types: NO_LOCAL_PROFILE },
    TypeExcludes { go_type: "ServiceSpec", field: "allocateLoadBalancerNodePorts", types: NO_LOAD_BALANCER },
    TypeExcludes { go_type: "ServiceSpec", field: "clusterIP", types: &["ExternalName"] },
    TypeExcludes { go_type: "ServiceSpec", field: "loadBalancerClass", types: NO_LOAD_BALANCER },
    TypeExcludes { go_type: "ServiceSpec", field: "loadBalancerSourceRanges", types: NO_LOAD_BALANCER },
    TypeExcludes { go_type: "StatefulSetUpdateStrategy", field: "rollingUpdate", types: &["OnDelete"] },
];

/// The items of some lists of a struct, which must differ in `field` or in one of `within`.
pub struct Unique {
    pub go_type: &'static str,
    pub lists: &'static [&'static str],
    pub field: &'static str,
    pub within: &'static [&'static str],
}

pub const UNIQUE: &[Unique] = &[
    Unique { go_type: "Container", lists: &["ports"], field: "name", within: &[] },
    Unique { go_type: "Container", lists: &["ports"], field: "hostPort", within: &["hostIP", "protocol"] },
    Unique { go_type: "Container", lists: &["volumeMounts"], field: "mountPath", within: &[] },
    Unique { go_type: "PodSpec", lists: &["containers", "initContainers"], field: "name", within: &[] },
    Unique {
        go_type: "PodSpec",
        lists: &["topologySpreadConstraints"],
        field: "topologyKey",
        within: &["whenUnsatisfiable"],
    },
    Unique { go_type: "PodSpec", lists: &["volumes"], field: "name", within: &[] },
    Unique { go_type: "ServiceSpec", lists: &["ports"], field: "name", within: &[] },
    Unique { go_type: "ServiceSpec", lists: &["ports"], field: "nodePort", within: &["protocol"] },
    Unique { go_type: "ServiceSpec", lists: &["ports"], field: "port", within: &["protocol"] },
];

const VOLUME_SOURCES: &[&str] = &[
    "awsElasticBlockStore",
    "azureDisk",
    "azureFile",
    "cephfs",
    "cinder",
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "fc",
    "flexVolume",
    "flocker",
    "gcePersistentDisk",
    "gitRepo",
    "glusterfs",
    "hostPath",
    "iscsi",
    "nfs",
    "persistentVolumeClaim",
    "photonPersistentDisk",
    "portworxVolume",
    "projected",
    "quobyte",
    "rbd",
    "scaleIO",
    "secret",
    "storageos",
    "vsphereVolume",
];
