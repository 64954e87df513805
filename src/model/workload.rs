//! Where workloads keep their count of replicas, their Pod template and its containers.

use super::path::Path;

/// Where a Scale, and every built-in kind, keeps its count.
pub const REPLICAS: [&str; 2] = ["spec", "replicas"];
pub const TEMPLATE: [&str; 2] = ["spec", "template"];
/// The lists of a PodSpec in which a manifest can declare containers.
pub const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

pub fn is_in_template(path: &Path) -> bool {
    [path.name_at(0), path.name_at(1)] == TEMPLATE.map(Some)
}
