//! The manifest inside a Helm 3 or 4 release record.

use std::io::Read;

use serde::Deserialize;

use super::{files, limits};
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::value::from_base64;

pub struct Release {
    pub revision: u64,
    pub objects: Vec<Object>,
}

/// `record` is the release's Secret, or its ConfigMap under Helm's other storage driver.
pub fn release(record: &Object) -> Result<Release, Problem> {
    #[derive(Deserialize)]
    struct Stored {
        version: u64,
        manifest: String,
    }
    let decode = || {
        let mut text = record.body["data"]["release"].as_str()?.to_string();
        if record.id.kind == "Secret" {
            text = String::from_utf8(from_base64(&text)?).ok()?;
        }
        let packed = from_base64(&text)?;
        let mut json = Vec::new();
        files::decoded(Box::new(&packed[..])).ok()?.take(limits::MAX_BYTES as u64).read_to_end(&mut json).ok()?;
        serde_json::from_slice::<Stored>(&json).ok()
    };
    let stored =
        decode().ok_or_else(|| Problem::new(format!("{} is not a readable release", record.id.reference())))?;
    let objects = super::objects("the release's manifest", stored.manifest.as_bytes()).into_iter().flatten().collect();
    Ok(Release { revision: stored.version, objects })
}
