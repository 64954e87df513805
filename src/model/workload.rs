//! Where workloads keep their count of replicas and their Pod template.

use super::path::Path;

/// Where a Scale, and every built-in kind, keeps its count.
pub const REPLICAS: [&str; 2] = ["spec", "replicas"];
pub const TEMPLATE: [&str; 2] = ["spec", "template"];

pub fn is_in_template(path: &Path) -> bool {
    [path.name_at(0), path.name_at(1)] == TEMPLATE.map(Some)
}
