//! The server's audit log of a namespace whose writes are logged in full, at any level. `scripts/cluster` names those.

use serde_json::Value;

use super::lab::Lab;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Metadata,
    Request,
    RequestResponse,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Metadata, Self::Request, Self::RequestResponse];
}

/// Writes the lab's events to `LEVEL.log`, without the bodies that the server leaves out at that level. Returns the flag
/// that reads the file.
pub fn save_log(lab: &Lab, level: Level) -> String {
    let left_out: &[&str] = match level {
        Level::Metadata => &["requestObject", "responseObject"],
        Level::Request => &["responseObject"],
        Level::RequestResponse => &[],
    };

    // The server logs a request after answering it, so one more request lets it catch up.
    lab.sh(&format!("kubectl get --raw /api/v1/namespaces/{}", lab.namespace));
    let log = std::fs::read_to_string(lab.cluster.join("audit.log")).unwrap();
    let name = format!("\"{}\"", lab.namespace);

    let mut saved = String::new();
    for line in log.split_inclusive('\n').filter(|line| line.contains(&name) && line.ends_with('\n')) {
        if left_out.is_empty() {
            saved += line;
            continue;
        }
        let mut event: Value = serde_json::from_str(line).unwrap();
        event.as_object_mut().unwrap().retain(|key, _| !left_out.contains(&key.as_str()));
        saved += &format!("{event}\n");
    }
    lab.write(&format!("{level:?}.log"), saved);
    format!("--audit-log {level:?}.log")
}
