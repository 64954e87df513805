//! What a manager's name suggests. A name is self-declared, so this is a reading, not an identity.

use wildmatch::WildMatch;

use super::entry::{Operation, Owner};

pub const CLIENT_SIDE_APPLY: &str = "kubectl-client-side-apply";
/// Holds only the last-applied annotation, after kubectl has moved an object to server-side apply.
pub const LAST_APPLIED_KEEPER: &str = "kubectl-last-applied";
pub const BEFORE_FIRST_APPLY: &str = "before-first-apply";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Manual,
    Deployer,
    Controller,
    Placeholder,
    Unknown,
}

impl Class {
    pub const ALL: [Class; 5] = [Self::Manual, Self::Deployer, Self::Controller, Self::Placeholder, Self::Unknown];

    pub fn name(self) -> &'static str {
        match self {
            Self::Manual => "manual",
            Self::Deployer => "deployer",
            Self::Controller => "controller",
            Self::Placeholder => "placeholder",
            Self::Unknown => "unknown",
        }
    }
}

/// A manager's class, and the words that say what it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Role {
    pub class: Class,
    pub description: &'static str,
    /// The deployment tool behind the name. One tool can write under several names.
    pub tool: Option<&'static str>,
}

impl Role {
    pub fn of(name: &str, operation: Operation, subresource: Option<&str>) -> Self {
        let role = |class, description| Self { class, description, tool: None };
        let tool = |tool, description| Self { class: Class::Deployer, description, tool: Some(tool) };
        let by_hand = |description| role(Class::Manual, description);
        let controller = |description| role(Class::Controller, description);
        let scales = subresource == Some("scale");
        match name {
            "kubectl" if operation == Operation::Apply => tool("kubectl", "kubectl apply --server-side"),
            "kubectl" if scales => by_hand("by hand: kubectl scale"),
            "kubectl" => by_hand("by hand: kubectl"),
            "kubectl-create" => by_hand("by hand: kubectl create"),
            "kubectl-edit" => by_hand("by hand: kubectl edit"),
            "kubectl-patch" => by_hand("by hand: kubectl patch"),
            "kubectl-label" => by_hand("by hand: kubectl label"),
            "kubectl-annotate" => by_hand("by hand: kubectl annotate"),
            "kubectl-set" => by_hand("by hand: kubectl set"),
            "kubectl-replace" => by_hand("by hand: kubectl replace"),
            "kubectl-run" => by_hand("by hand: kubectl run"),
            "kubectl-expose" => by_hand("by hand: kubectl expose"),
            "kubectl-autoscale" => by_hand("by hand: kubectl autoscale"),
            "kubectl-taint" => by_hand("by hand: kubectl taint"),
            "kubectl-rollout" => by_hand("by hand: kubectl rollout"),
            "k9s" => by_hand("probably by hand: k9s"),
            "Mozilla" => by_hand("probably by hand: a browser"),
            "node-fetch" => by_hand("probably by hand: a desktop UI"),
            _ if name.starts_with("Headlamp") => by_hand("probably by hand: Headlamp"),
            CLIENT_SIDE_APPLY => tool("kubectl", "kubectl apply"),
            LAST_APPLIED_KEEPER => tool("kubectl", "keeps kubectl's annotation"),
            "helm" | "Helm" => tool("Helm", "Helm"),
            "helm-controller" => tool("Helm", "Flux (HelmRelease)"),
            "kustomize-controller" => tool("Flux", "Flux"),
            "argocd-controller" | "argocd-application-controller" => tool("Argo CD", "Argo CD"),
            "Terraform" | "HashiCorp" => tool("Terraform", "Terraform"),
            _ if name == "pulumi-kubernetes" || name.starts_with("pulumi-kubernetes-") => tool("Pulumi", "Pulumi"),
            "kube-controller-manager" if scales => controller("an autoscaler (HPA)"),
            "kube-controller-manager" => controller("built-in controller"),
            "kube-apiserver" => controller("the API server"),
            "kube-scheduler" => controller("the scheduler"),
            "kubelet" => controller("a node's kubelet"),
            "cloud-controller-manager" => controller("cloud provider's controller"),
            "service-cidr-controller" | "kubernetes-service-cidr-controller" => controller("built-in controller"),
            "clusterrole-aggregation-controller" => controller("role aggregation"),
            _ if name.starts_with("api-priority-and-fairness-") => controller("the API server"),
            _ if name.starts_with("cert-manager-") => controller("cert-manager"),
            BEFORE_FIRST_APPLY => role(Class::Placeholder, "untracked earlier writers"),
            "ancient-changes" => role(Class::Placeholder, "old writers, merged"),
            _ if operation == Operation::Apply => role(Class::Unknown, "unknown applier"),
            _ => role(Class::Unknown, "unknown"),
        }
    }

    /// What the user says that a manager is.
    pub fn declared(class: Class) -> Self {
        let description = match class {
            Class::Manual => "by hand (--class)",
            Class::Deployer => "deployer (--class)",
            Class::Controller => "controller (--class)",
            Class::Placeholder => "placeholder (--class)",
            Class::Unknown => "unknown (--class)",
        };
        Self { class, description, tool: None }
    }
}

/// Manager names with `*` and `?`. `NAME/SUBRESOURCE`, as tables show it, matches too.
#[derive(Clone, Debug, Default)]
pub struct Globs(Vec<WildMatch>);

impl Globs {
    pub fn new<S: AsRef<str>>(patterns: &[S]) -> Self {
        Self(patterns.iter().map(|pattern| WildMatch::new(pattern.as_ref())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, owner: &Owner) -> bool {
        self.0.iter().any(|glob| glob.matches(&owner.manager) || glob.matches(&owner.label()))
    }

    /// As a filter: no globs let everyone through.
    pub fn admits(&self, owner: &Owner) -> bool {
        self.is_empty() || self.matches(owner)
    }
}
