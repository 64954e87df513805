//! The manifest inside a Helm 3 or 4 release record.

use std::io::Read;

use serde::Deserialize;

use super::decoding::decoded;
use super::limits;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::release::Release;
use crate::model::value::from_base64;

#[derive(Deserialize)]
struct ReleaseRecordJson {
    version: u64,
    manifest: String,
}

/// `record` is the release's Secret, or its ConfigMap under Helm's other storage driver.
pub fn release(record: &Object) -> Result<Release, Problem> {
    let Some(stored) = decode(record) else {
        return Err(Problem::new(format!("{} is not a readable release", record.id.reference())));
    };

    let mut release = Release { revision: stored.version, objects: Vec::new(), unreadable: Vec::new() };
    for object in super::objects("the release's manifest", stored.manifest.as_bytes()) {
        match object {
            Ok(object) => release.objects.push(object),
            Err(problem) => release.unreadable.push(problem),
        }
    }
    Ok(release)
}

/// Helm stores gzipped JSON as base64, and a Secret adds a layer of its own.
fn decode(record: &Object) -> Option<ReleaseRecordJson> {
    let mut packed = from_base64(record.body["data"]["release"].as_str()?)?;
    if record.id.kind == "Secret" {
        packed = from_base64(std::str::from_utf8(&packed).ok()?)?;
    }

    let mut json = Vec::new();
    decoded(&packed[..]).ok()?.take(limits::MAX_BYTES as u64).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
