//! The `findings` key, and a scan's top-level `summary`.

use serde_json::{Value, json};

use super::object;
use crate::analysis::census::Census;
use crate::analysis::findings::Finding;
use crate::model::object::Identity;
use crate::model::path::Path;

pub fn write(id: &Identity, findings: &[Finding]) -> String {
    let finding = |finding: &Finding| {
        let mut managers: Vec<_> = finding.managers.iter().map(|owner| &owner.manager).collect();
        managers.dedup();
        let paths: Vec<_> = finding.paths.iter().map(Path::to_string).collect();
        json!({"code": finding.code.name(), "message": finding.message, "managers": managers, "paths": paths, "next": finding.next})
    };
    object(id, [], json!({"findings": findings.iter().map(finding).collect::<Value>()}))
}

pub fn summary(census: &Census, unseen: &[String]) -> Value {
    let managers = census.managers().into_iter().map(|holdings| {
        let owner = &holdings.owner;
        let mut manager = json!({"manager": owner.manager, "class": owner.role.class.name(), "objects": holdings.objects, "fields": holdings.fields});
        if let Some(time) = owner.time {
            manager["time"] = time.to_string().into();
        }
        manager
    });
    json!({"objects": census.objects, "managers": managers.collect::<Value>(), "unseen": unseen})
}
