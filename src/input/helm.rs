//! The manifest inside a Helm 3 or 4 release record.

use std::io::Read;

use serde::Deserialize;

use super::decoding::decoded;
use super::limits;
use super::split::each_object;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::model::release::Revision;
use crate::model::value::from_base64;

#[derive(Deserialize)]
struct ReleaseRecordJson {
    version: u64,
    manifest: String,
    /// Helm 3 writes none.
    apply_method: Option<String>,
}

/// A revision that has not been decoded, which is most of the work of reading it.
pub struct SealedRevision {
    pub number: u64,
    pub status: String,
    began: Option<i64>,
    ended: Option<i64>,
    reference: String,
    packed: Option<Vec<u8>>,
}

impl SealedRevision {
    /// `record` is the revision's Secret, or its ConfigMap under Helm's other storage driver.
    pub fn of(record: &Object) -> Self {
        Self {
            number: record.label("version").and_then(|number| number.parse().ok()).unwrap_or(0),
            status: record.label("status").unwrap_or_default().into(),
            began: record.created().map(|time| time.as_second()),
            ended: end_of(record),
            reference: record.id.reference(),
            packed: packed(record),
        }
    }

    pub fn open(&self) -> Result<Revision, Problem> {
        let json = self.packed.as_deref().and_then(inflated);
        let Some(stored) = json.and_then(|json| serde_json::from_slice::<ReleaseRecordJson>(&json).ok()) else {
            return Err(Problem::new(format!("{} is not a readable release", self.reference)));
        };

        let is_server_side = stored.apply_method.as_deref() == Some("ssa");
        let mut revision = Revision::new(stored.version, self.status.clone(), is_server_side);
        (revision.began, revision.ended) = (self.began, self.ended);
        each_object("the release's manifest", stored.manifest.as_bytes(), |object| match object {
            Ok(object) => revision.add(object),
            Err(problem) => _ = revision.unreadable.get_or_insert(problem),
        });
        Ok(revision)
    }

    pub fn into_record(self) -> Vec<u8> {
        self.packed.unwrap_or_default()
    }
}

/// A record that was restored in one write has the restore's times, and only Helm's label has the revision's.
fn end_of(record: &Object) -> Option<i64> {
    let by_helm = record.label("modifiedAt")?.parse::<i64>().ok()?;
    let updates =
        record.entries.iter().filter_map(|entry| entry.owner.time).filter(|time| Some(*time) > record.created());
    updates.map(|time| time.as_second()).chain([by_helm]).max()
}

/// The JSON of a release record.
pub fn unpack(record: &Object) -> Option<Vec<u8>> {
    inflated(&packed(record)?)
}

/// Helm stores gzipped JSON as base64, and a Secret adds a layer of its own.
fn packed(record: &Object) -> Option<Vec<u8>> {
    let packed = from_base64(record.body["data"]["release"].as_str()?)?;
    if record.id.kind == "Secret" { from_base64(std::str::from_utf8(&packed).ok()?) } else { Some(packed) }
}

pub(super) fn inflated(packed: &[u8]) -> Option<Vec<u8>> {
    let mut json = Vec::new();
    decoded(packed).ok()?.take(limits::MAX_BYTES as u64).read_to_end(&mut json).ok()?;
    Some(json)
}
