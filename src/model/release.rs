//! A Helm release, as its records in the cluster describe it.

use std::collections::BTreeSet;

use compact_str::CompactString;
use serde_json::Value;

use super::object::{Identity, Object};
use super::packed::Packed;
use super::problem::Problem;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReleaseName {
    pub namespace: String,
    pub name: String,
}

pub struct Release {
    /// What an upgrade starts from: the deployed revision, or else the newest.
    pub base: Revision,
    /// The newest revision, if it came after that one and so failed or is still under way.
    pub attempt: Option<Revision>,
    /// The other revisions that did not finish. What they wrote may still be there.
    pub failed: Vec<Revision>,
}

impl Release {
    pub fn newest(&self) -> &Revision {
        self.attempt.as_ref().unwrap_or(&self.base)
    }
}

#[derive(Default)]
pub struct Revision {
    pub number: u64,
    pub status: String,
    pub is_server_side: bool,
    /// The seconds since the epoch in which its record was created, and in which Helm last updated that.
    pub began: Option<i64>,
    pub ended: Option<i64>,
    /// In the manifest's order.
    pub ids: Vec<Identity>,
    /// One for each of `ids`.
    manifests: Vec<Packed>,
    positions_by_name: BTreeSet<(CompactString, usize)>,
    /// The first document of the manifest that could not be read.
    pub unreadable: Option<Problem>,
    /// As it is stored, compressed. Empty unless the command needs the chart in it.
    pub record: Vec<u8>,
}

impl Revision {
    pub fn new(number: u64, status: String, is_server_side: bool) -> Self {
        Self { number, status, is_server_side, ..Self::default() }
    }

    pub fn add(&mut self, object: Object) {
        self.positions_by_name.insert((object.id.name.as_str().into(), self.ids.len()));
        self.manifests.push(Packed::new(&object.body));
        self.ids.push(object.id);
    }

    pub fn manifest_of(&self, live: &Identity) -> Option<Value> {
        let at = |position| (CompactString::from(&live.name), position);
        let mut namesakes = self.positions_by_name.range(at(0)..=at(usize::MAX)).map(|(_, position)| *position);
        self.manifests[namesakes.rfind(|position| self.ids[*position].declares(live))?].unpack()
    }
}
